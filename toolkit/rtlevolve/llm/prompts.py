"""Fills the prompt templates."""

import copy
import random
import threading
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from rtlevolve.core.candidate import Candidate, Score
from rtlevolve.core.diff import changes
from rtlevolve.core.edit import Edit, Texts
from rtlevolve.core.errors import InputError, did_you_mean
from rtlevolve.core.fence import has_markers
from rtlevolve.core.models import MOST_TURNS, PATIENCE, Feedback, Line, Message
from rtlevolve.core.protocols import Request
from rtlevolve.core.text import line_of, read_text
from rtlevolve.core.wording import code_fence
from rtlevolve.llm.briefing import Brief, Briefing, Excerpt

_GENERAL = Path(__file__).with_name("templates")
# Calls run on threads, and a briefing may fill caches as it analyses.
_BRIEFING = threading.Lock()
_RELATIVES_SHOWN = 2
_STEPS_SHOWN = 12


class Prompter:
    def __init__(
        self,
        briefing: Briefing,
        own_templates: Path | None = None,
        do_not_touch: Sequence[str] = (),
    ) -> None:
        self._do_not_touch = do_not_touch
        self._briefing = briefing
        folders = [folder for folder in (briefing.templates, _GENERAL) if folder]
        self._files = {path.name: path for f in reversed(folders) for path in f.glob("*.md")}
        if own_templates is not None:
            self._files.update(_overrides(own_templates, list(self._files)))
        self._environment = SandboxedEnvironment(
            loader=jinja2.FunctionLoader(self._load),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._environment.filters.update(fenced=_fenced, figures=_figures, clip=_clip)

    def brief(self, request: Request, most_chars: int) -> Brief:
        """The same for the same request, so that a repair turn sees what the first turn saw."""
        with _BRIEFING:
            return self._briefing.brief(request, random.Random(request.seed), most_chars)

    def showing(self, names: Sequence[str]) -> Self:
        other = copy.copy(self)
        other._briefing = self._briefing.showing(names)
        return other

    def first_turn(
        self, request: Request, most_chars: int, *, with_tools: bool = False, outcome: str = ""
    ) -> tuple[Message, ...]:
        """With an `outcome`, it takes a line of work up again on a new version."""
        values = {**self._values(request, most_chars), "with_tools": with_tools}
        return (
            Message("system", self._render("system.md", values)),
            Message("user", f"{self._render('user.md', values)}\n{outcome}".rstrip() + "\n"),
        )

    def render(self, template: str, request: Request, most_chars: int) -> str:
        return self._render(template, self._values(request, most_chars))

    def _values(self, request: Request, most_chars: int) -> dict[str, Any]:
        parent, brief = request.parent, self.brief(request, most_chars)
        relatives = [
            _relative(parent, other, brief, most_chars // 8) for other in request.relatives
        ]
        held = {s.edit.title for each in (parent, *request.relatives) for s in each.steps}
        return {
            "turns": MOST_TURNS,
            "patience": PATIENCE,
            "task": self._briefing.task,
            "language": self._briefing.language,
            "score": parent.score,
            "excerpts": [_excerpt(parent.texts, excerpt) for excerpt in brief.focus],
            "has_markers": any(map(has_markers, parent.texts.values())),
            "do_not_touch": self._do_not_touch,
            "steps": [step.edit.title for step in parent.steps[-_STEPS_SHOWN:]],
            "relatives": [other for other in relatives if other["diff"]][:_RELATIVES_SHOWN],
            "failures": [
                {"title": edit.title, "wrote": _written(edit), **vars(rejection)}
                for edit, rejection in request.failures
                if edit.title not in held or rejection.stage == "flow"
            ],
            "advice": request.advice,
            "pick": random.Random(f"wording {request.seed}").choice,
            **brief.facts,
        }

    def outcome(self, line: Line, feedback: Sequence[Feedback], *, with_tools: bool) -> str:
        versions = line.versions
        remarks = {
            number: self._briefing.remarks(version.candidate, versions[version.parent].candidate)
            for number, version in enumerate(versions)
            if version.parent is not None and any(item.version == number for item in feedback)
        }
        values = {"feedback": feedback, "remarks": remarks, "with_tools": with_tools}
        return self._render("repair.md", {**values, "versions": versions, "current": line.current})

    def _load(self, name: str) -> tuple[str, str, None] | None:
        path = self._files.get(name)
        return None if path is None else (read_text(path), str(path), None)

    def _render(self, name: str, values: dict[str, Any]) -> str:
        try:
            text = self._environment.get_template(name).render(values)
        except InputError:
            raise
        except Exception as error:
            # Jinja puts the template's own file and line into the traceback.
            known = set(map(str, self._files.values()))
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in known]
            place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else name
            cause = getattr(error, "message", None) or str(error)
            raise InputError(f"the template fails: {cause}", place, "correct it") from None
        return text.strip() + "\n"


def as_plain_text(messages: Sequence[Message]) -> str:
    """A conversation for a reader that takes no roles: a program's stdin, or a person."""
    headings = {"system": "", "user": "", "tool": "", "assistant": "# Your earlier reply\n\n"}
    return "\n".join(headings[message.role] + message.text.rstrip() + "\n" for message in messages)


def _overrides(folder: Path, known: list[str]) -> dict[str, Path]:
    found = {path.name: path for path in folder.glob("*.md")}
    if not found:
        fix = f"put any of these there: {', '.join(sorted(known))}"
        raise InputError("there are no prompt templates in this folder", str(folder), fix)
    if not found.keys() & set(known):
        name, path = min(found.items())
        raise InputError("no prompt has this name", str(path), did_you_mean(name, known))
    return found


def _excerpt(texts: Texts, excerpt: Excerpt) -> dict[str, Any]:
    text = texts[excerpt.path]
    shown = text[excerpt.start : excerpt.end]
    return {
        "path": excerpt.path,
        "name": excerpt.name,
        "text": shown.replace("\r\n", "\n"),
        "is_whole": shown.strip() == text.strip(),
        "first_line": line_of(text, excerpt.start),
        "last_line": line_of(text, max(excerpt.end - 1, 0)),
    }


def _relative(parent: Candidate, other: Candidate, brief: Brief, most_chars: int) -> dict[str, Any]:
    """How it differs inside the focus: no source is sent that the briefing did not choose."""
    hunks = []
    for excerpt in brief.focus:
        text = parent.texts[excerpt.path]
        first, last = line_of(text, excerpt.start) - 1, line_of(text, excerpt.end)
        old, new = text.split("\n"), other.texts[excerpt.path].split("\n")
        for change in changes(old, new):
            if first <= change.old.start and change.old.stop <= last:
                lines = [*(f"-{old[i]}" for i in change.old), *(f"+{new[i]}" for i in change.new)]
                hunk = "\n".join([f"@@ line {change.old.start + 1}", *lines])
                hunks.append(hunk.replace("\r", ""))
    own = {step.edit.title for step in parent.steps}
    titles = [step.edit.title for step in other.steps if step.edit.title not in own]
    diff = _clip("\n".join(hunks), most_chars) if other.score.cost < parent.score.cost else ""
    return {"score": other.score, "titles": titles[-4:], "diff": diff}


def _written(edit: Edit) -> str:
    return "\n".join(part.text.rstrip() for part in edit.replacements if part.text.strip()).replace(
        "\r", ""
    )


def _fenced(text: str, language: str = "") -> str:
    fence = code_fence(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _figures(score: Score) -> str:
    figures = score.metrics or {"cost": score.cost}
    listed = ", ".join(f"{name} {value:.6g}" for name, value in figures.items())
    return listed if score.feasible else f"{listed} (outside the limits)"


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most].rstrip()} [...]"
