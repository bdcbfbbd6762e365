"""What a rule is, and the list of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from rtlevolve.design.slang import Span
from rtlevolve.rewrite.view.dataflow import Module
from rtlevolve.rewrite.writing.writer import Writer

Goal = Literal["area", "power", "both"]


@dataclass(frozen=True, eq=False)
class Rewrite:
    """One chance that a rule has seen. Nothing is written unless it is chosen."""

    title: str
    """A commit subject."""
    reason: str
    """One line on why it is safe and should pay."""
    gain: float
    """The expected saving in full adders, scaled down by any doubt that the rewrite is sound."""
    at: Span | None
    write: Callable[[Writer], None]
    comment: str = ""
    """Goes into the source, above the new lines."""
    variant: str = ""
    """Tells apart the ways in which one rule can rewrite one place."""
    alone: bool = False
    """A guess that may well be refuted, so it is never joined with its like at other places."""


Finder = Callable[[Module], Iterator[Rewrite]]


@dataclass(frozen=True)
class Rule:
    name: str
    saves: Goal
    find: Finder

    def serves(self, objective: str) -> bool:
        return "both" in (objective, self.saves) or objective == self.saves


_RULES: dict[str, Rule] = {}


def rule(saves: Goal = "both") -> Callable[[Finder], Finder]:
    """Register a rule under its function's name, to be tried for the objective that it serves."""

    def register(find: Finder) -> Finder:
        _RULES[find.__name__] = Rule(find.__name__, saves, find)
        return find

    return register


def registered() -> Mapping[str, Rule]:
    return _RULES
