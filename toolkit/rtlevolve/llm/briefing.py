"""What a task tells the models. The default suits any text; a task that knows more extends it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from rtlevolve.core.candidate import Candidate, Score
from rtlevolve.core.edit import Json, Texts
from rtlevolve.core.fence import has_markers, marked_blocks
from rtlevolve.core.protocols import Request


@dataclass(frozen=True)
class Excerpt:
    """`texts[path][start:end]`"""

    path: str
    start: int
    end: int
    name: str = ""


@dataclass(frozen=True)
class Brief:
    focus: tuple[Excerpt, ...]
    """All of the source that the model is shown."""
    facts: Json = field(default_factory=dict)
    """Variables for the task's templates."""


@dataclass(frozen=True, kw_only=True)
class Briefing:
    task: str = ""
    """The goal and the rules, where the task has no task.md among its templates."""
    language: str = ""
    """For code fences."""
    templates: Path | None = None
    """Files here outrank the general ones: task.md, facts.md and nudges.md above all."""
    indentation_matters: bool = True

    def brief(self, request: Request, rng: random.Random, most_chars: int) -> Brief:
        """Choose what to show, in about `most_chars` characters."""
        texts = request.parent.texts
        paths = [path for path, text in texts.items() if has_markers(text)] or list(texts)
        if sum(len(texts[path]) for path in paths) <= most_chars:
            return Brief(tuple(Excerpt(path, 0, len(texts[path])) for path in paths))
        path = rng.choice(paths)
        start, end = rng.choice(marked_blocks(path, texts[path]) or [(0, len(texts[path]))])
        centre = (start + end) // 2 if end - start <= most_chars else rng.randrange(start, end)
        return Brief((around(texts, Excerpt(path, 0, len(texts[path])), centre, most_chars),))

    def showing(self, names: Sequence[str]) -> Self:
        """One that shows these units, where a model asks for them."""
        return self

    def remarks(self, child: Candidate, parent: Candidate) -> list[str]:
        """What a model is told of an edit that was accepted."""
        details = child.score.details
        faults = details.get("faults") or ["it breaks the limits"] * (not child.score.feasible)
        return [
            moved(parent.score, child.score),
            *(f"It is kept to be repaired, since {fault}." for fault in faults),
            *filter(None, [details.get("feedback")]),
        ]

    def units(self, path: str, text: str) -> Sequence[Excerpt]:
        """Named parts, such as modules, that a reply may give whole."""
        return ()

    def clean(self, written: str, texts: Texts) -> str:
        """A reply's code as the sources can hold it."""
        return written


def moved(before: Score, after: Score) -> str:
    were, are = (score.metrics or {"cost": score.cost} for score in (before, after))
    return ", ".join(
        f"{name} {now:.6g}"
        + (f" ({(now - was) / abs(was):+.1%})" if (was := were.get(name)) else "")
        for name, now in are.items()
    )


def around(texts: Texts, within: Excerpt, centre: int, most_chars: int) -> Excerpt:
    """Whole lines of an excerpt, about `most_chars` characters of them."""
    text = texts[within.path]
    start = max(min(centre - most_chars // 2, within.end - most_chars), within.start)
    end = min(start + most_chars, within.end)
    start = max(text.rfind("\n", 0, start) + 1, within.start)
    line_end = text.find("\n", end - 1, min(within.end, end + most_chars))
    return Excerpt(within.path, start, end if line_end < 0 else line_end + 1, within.name)
