"""Proposes the rules' rewrites, the most promising first."""

import contextlib
import functools
import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import rtlevolve.rewrite.rules  # noqa: F401  (registers them)
from rtlevolve.core.candidate import Candidate
from rtlevolve.core.edit import Edit
from rtlevolve.core.errors import InputError
from rtlevolve.core.protocols import Proposal, Request
from rtlevolve.core.rebase import difference
from rtlevolve.core.text import line_of
from rtlevolve.design.design import Design
from rtlevolve.rewrite.registry import Rewrite, Rule, registered
from rtlevolve.rewrite.view.cones import area
from rtlevolve.rewrite.view.dataflow import Module
from rtlevolve.rewrite.view.elaborate import elaborate
from rtlevolve.rewrite.view.memo import memoised
from rtlevolve.rewrite.writing.draft import Draft
from rtlevolve.rewrite.writing.terms import UnwritableError
from rtlevolve.rewrite.writing.tidy import tidied
from rtlevolve.rewrite.writing.writer import Writer

_LOG = logging.getLogger(__name__)
_REPORTED: set[tuple[str, str]] = set()
_BATCH = 24
_BATCH_CHARACTERS = 2_000_000
_PRICE_OF_A_GUARD = 0.015
"""The share of a design that an edit must promise for each generate block that it adds."""
_MOST_ALONE = 4
"""Of many like sites, only this many are also tried one at a time."""


@dataclass(frozen=True, eq=False)
class Chance:
    """One rewrite, or the same rewrite at several places of a module."""

    rule: Rule
    module: Module
    rewrites: tuple[Rewrite, ...]
    gain: float

    def edit(self) -> Edit | None:
        """None if it cannot be written."""
        try:
            draft = Draft(self.module)
            written = [each for each in self.rewrites if _write(draft, each)]
            if len(written) < min(len(self.rewrites), 2):
                return None
            if self.gain < draft.guards * _PRICE_OF_A_GUARD * _size(self.module.design):
                return None
            replacements, notes = draft.finish()
        except UnwritableError:
            return None
        first, others = written[0], len(written) - 1
        title = f"{first.title}, and likewise in {others} more place{'s' * (others > 1)}"
        reason = " ".join([first.reason, *notes])
        return Edit(replacements, title if others else first.title, reason, self.rule.name)


@dataclass(frozen=True)
class RuleMutator:
    design: Design
    objective: str = "area"
    rules: tuple[str, ...] = ()
    """The only rules to use, if any are named."""

    @property
    def name(self) -> str:
        return "rules"

    def propose(self, request: Request) -> Sequence[Proposal]:
        design = self.design.with_texts(request.parent.texts)
        chances = _ranked(
            find_chances(design, self.objective, self.rules), request.parent, self.objective
        )
        # Each proposal is compiled before it is offered, so a large design gets fewer at a time.
        batch = max(3, min(_BATCH, _BATCH_CHARACTERS // sum(map(len, design.texts.values()))))
        start = request.round * batch
        return list(itertools.islice(proposals(design, chances), start, start + batch))


@functools.lru_cache(maxsize=4)
def find_chances(
    design: Design, objective: str = "both", only: tuple[str, ...] = ()
) -> tuple[Chance, ...]:
    """Every chance that the rules see, by falling gain."""
    rules = [rule for rule in registered().values() if rule.name in only]
    rules = rules or [rule for rule in registered().values() if rule.serves(objective)]
    chances = [
        chance
        for module in elaborate(design)
        for rule in rules
        for chance in _chances(rule, module)
    ]
    return tuple(sorted(chances, key=lambda chance: -chance.gain))


def proposals(design: Design, chances: Sequence[Chance]) -> Iterator[Proposal]:
    """The chances that can be written and still compile, each once."""
    seen = {design.key}
    for chance in chances:
        if (step := _applied(design, chance)) is None or step[1].key in seen:
            continue
        edit, child = step
        seen.add(child.key)
        yield (edit,)


def _chances(rule: Rule, module: Module) -> Iterator[Chance]:
    # A generate loop shows one place several times, and a rewrite of it pays as often.
    places: dict[object, Rewrite] = {}
    found: list[Rewrite] = []
    with _excused(rule, module):
        found.extend(rule.find(module))
    for rewrite in found:
        if rewrite.at is not None:
            key = (rewrite.at, rewrite.variant)
            earlier = places.get(key)
            places[key] = replace(earlier, gain=earlier.gain + rewrite.gain) if earlier else rewrite
    for variant in dict.fromkeys(rewrite.variant for rewrite in places.values()):
        like = [each for each in places.values() if each.variant == variant]
        sure = [each for each in like if not each.alone]
        if len(sure) > 1:
            yield Chance(rule, module, tuple(sure), module.copies * sum(each.gain for each in sure))
        best = sorted(sure, key=lambda each: -each.gain)[:_MOST_ALONE]
        for rewrite in like:
            if rewrite.alone or any(rewrite is each for each in best):
                # Where the joined edit has been tried, its parts are seldom news.
                share = 0.4 if len(sure) > 1 and not rewrite.alone else 1.0
                yield Chance(rule, module, (rewrite,), module.copies * rewrite.gain * share)


@functools.lru_cache(maxsize=4)
def _size(design: Design) -> float:
    """Roughly, in full adders."""
    return sum(each.copies * sum(map(area, each.find())) for each in elaborate(design))


def _write(draft: Draft, rewrite: Rewrite) -> bool:
    names, functions = set(draft.names), dict(draft.functions)
    try:
        writer = Writer(draft, rewrite.comment, rewrite.at)
        rewrite.write(writer)
        writer.commit()
    except UnwritableError:
        draft.names, draft.functions = names, functions
        return False
    return True


@memoised
def _applied(design: Design, chance: Chance) -> tuple[Edit, Design] | None:
    with _excused(chance.rule, chance.module), contextlib.suppress(InputError, UnwritableError):
        if (edit := chance.edit()) is not None:
            child = design.with_texts(edit.apply(design.texts))
            tidy = tidied(design, child)
            if tidy.key != child.key:
                edit = replace(edit, replacements=difference(design.texts, tidy.texts))
            return edit, tidy
    return None


@contextlib.contextmanager
def _excused(rule: Rule, module: Module) -> Iterator[None]:
    """A rule that trips over unforeseen code must not cost the run the other rules."""
    try:
        yield
    except Exception as error:
        if (rule.name, module.name) not in _REPORTED:
            _REPORTED.add((rule.name, module.name))
            _LOG.warning("rule %s skipped part of module %s: %r", rule.name, module.name, error)


def _ranked(chances: Sequence[Chance], parent: Candidate, objective: str) -> list[Chance]:
    """By expected gain, raised by up to half on the lines that the score finds dearest."""
    metric = "power" if objective == "power" else "area"
    lines = parent.score.details.get("lines", ())
    costs = {(each["path"], each["line"]): each.get(metric, 0.0) for each in lines}
    dearest = max(costs.values(), default=0.0) or 1.0

    def promise(chance: Chance) -> float:
        places = (each.at for each in chance.rewrites if each.at)
        cost = max(
            costs.get((at.path, line_of(parent.texts[at.path], at.start)), 0) for at in places
        )
        return chance.gain * (1 + float(cost) / dearest / 2)

    return sorted(chances, key=promise, reverse=True)
