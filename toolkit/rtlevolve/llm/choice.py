"""Chooses a run's mutators. No source leaves the machine unless a model or a command is named."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.errors import InputError
from rtlevolve.core.models import ModelMutator, Price
from rtlevolve.core.protocols import Mutator, Request
from rtlevolve.llm.briefing import Briefing
from rtlevolve.llm.channel import Channel
from rtlevolve.llm.command import Command
from rtlevolve.llm.mutator import MOST_SOURCE_CHARS, LanguageModel
from rtlevolve.llm.prompts import Prompter, as_plain_text
from rtlevolve.llm.spec import ModelSpec
from rtlevolve.search.settings import Caps, SearchSettings

_OPENAI = "https://api.openai.com/v1"
_KEY_VARIABLE = "OPENAI_API_KEY"
# About four lines of work, by a model that thinks for a minute.
_DEFAULT_SECONDS, _DEFAULT_CALLS = 1800.0, 40


@dataclass(frozen=True)
class MutatorChoice:
    kinds: tuple[str, ...] = ()
    """Of "rules", "llm" and "command". With none, the rules and whatever else is named."""
    models: tuple[ModelSpec, ...] = ()
    base_url: str | None = field(default=None, repr=False)
    command: str | None = field(default=None, repr=False)
    seconds: float = 600.0
    prompts: Path | None = None
    needs_prices: bool = False
    do_not_touch: tuple[str, ...] = ()
    replaying: bool = False

    @property
    def has_models(self) -> bool:
        return self.replaying or self._wants("llm") or self._wants("command")

    def budgeted(
        self, search: SearchSettings, seconds: float, candidates: int | None = None
    ) -> SearchSettings:
        """With these defaults if the user gave no budget, or with longer ones for a model."""
        if search.seconds is not None or search.candidates is not None:
            return search
        if not self.has_models:
            return replace(search, seconds=seconds, candidates=candidates)
        caps = Caps(calls=_DEFAULT_CALLS) if search.caps == Caps() else search.caps
        return replace(search, seconds=_DEFAULT_SECONDS, caps=caps)

    def destinations(self) -> list[str]:
        """One line for each place that the source will go to. Also checks the choice."""
        channels = [channel for _, channel in self._channels()]
        for channel in channels:
            channel.close()
        return [f"Parts of the source will be sent to {c.destination}." for c in channels]

    def mutators(
        self, rules: Sequence[Mutator], briefing: Briefing
    ) -> list[Mutator | ModelMutator]:
        chosen: list[Mutator | ModelMutator] = list(rules) if self._wants("rules") else []
        prompter = Prompter(briefing, self.prompts, self.do_not_touch)
        for spec, channel in self._channels():
            details = (spec.weight, spec.price or Price(), spec.reply_tokens, spec.tools)
            chosen.append(LanguageModel(spec.name, channel, briefing, prompter, *details))
        return chosen

    def dry_run(self, start: Candidate, briefing: Briefing, seed: int = 0) -> str:
        """A first prompt, as a model would get it. Needs no model, and sends nothing."""
        messages = Prompter(briefing, self.prompts, self.do_not_touch).first_turn(
            Request(start, seed),
            MOST_SOURCE_CHARS,
            with_tools=any(spec.tools for spec in self.models),
        )
        return as_plain_text(messages)

    def _wants(self, kind: str) -> bool:
        named = {"rules": True, "llm": bool(self.models), "command": self.command is not None}
        return kind in self.kinds if self.kinds else named[kind]

    def _channels(self) -> list[tuple[ModelSpec, Channel]]:
        if self.replaying:
            return []
        if not self.models and (self._wants("llm") or (self.base_url and not self.kinds)):
            raise InputError("no model is named", fix="give --model NAME")
        if self._wants("command") and self.command is None:
            raise InputError("no command is named", fix="give --mutator-command CMD")
        channels: list[tuple[ModelSpec, Channel]] = []
        if self._wants("llm"):
            channels += [(spec, self._endpoint(spec)) for spec in self.models]
        if self._wants("command") and self.command is not None:
            channels.append(
                (ModelSpec("command", tools=False), Command(self.command, self.seconds))
            )
        return channels

    def _endpoint(self, spec: ModelSpec) -> Channel:
        from rtlevolve.llm.endpoint import Endpoint  # The openai package is slow to import.

        if self.needs_prices and spec.price is None:
            fix = f"give it for a million tokens, as in --model {spec.name},price=0.25/2"
            raise InputError(f"--max-cost needs the price of {spec.name}", fix=fix)
        shared = self.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI
        url, variable = spec.base_url or shared, spec.key_variable or _KEY_VARIABLE
        # A model with an endpoint of its own is not handed the key of the shared one.
        has_key = spec.key_variable or url == shared
        key = os.environ.get(variable, "").strip() if has_key else ""
        if not key and (spec.key_variable or url == _OPENAI):
            fix = "set it, or give --base-url for a model that needs no key"
            raise InputError(f"{variable} is not set", fix=fix)
        name = variable if has_key else "key-variable=NAME, and NAME"
        return Endpoint(
            spec.name, url, key, name, self.seconds, spec.temperature, spec.reasoning_effort
        )
