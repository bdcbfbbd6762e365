"""Tells the steps in which registers hold from those in which they load."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from rtlevolve.hdl.logic.graph import AND, MUX, TRUE, Graph, Word
from rtlevolve.hdl.logic.substitution import Substitution

_DEEPEST = 5


class Transition(NamedTuple):
    """What some registers hold before and after a step in which all of `when` are true."""

    before: Word
    after: Word
    when: Word = ()


def by_enables(graph: Graph, step: Transition) -> Iterator[Transition]:
    """Cases that cover the step. Within one, no enable stands between a register and its logic."""
    pairs = zip(step.before, step.after, strict=True)
    paths = (_hold_path(graph, old, new, _DEEPEST) for old, new in pairs if old > TRUE)
    votes = Counter(path[0] for path in paths if path)
    if not votes or len(step.when) == _DEEPEST:
        yield step
        return
    select = votes.most_common(1)[0][0]
    for literal in (select, select ^ 1):
        case = Substitution(graph, {literal: TRUE}).word
        narrowed = Transition(case(step.before), case(step.after), (*step.when, literal))
        yield from by_enables(graph, narrowed)


def without_enables(graph: Graph, state: int, following: int) -> int:
    """What a register loads."""
    kind, _, *arms = graph.nodes[following >> 1]
    arms = [arm ^ (following & 1) for arm in arms]
    if kind == MUX and state in arms:
        return without_enables(graph, state, arms[arms[0] == state])
    return following


def _hold_path(graph: Graph, old: int, new: int, depth: int) -> Word | None:
    """Literals under which `new` is `old`, the outermost first."""
    if new == old:
        return ()
    kind, a, b, c = graph.nodes[new >> 1]
    ways = {MUX: ((a ^ 1, b), (a, c)), AND: ((a, b), (b, a))}
    for literal, arm in ways.get(kind, ()) if depth else ():
        if (rest := _hold_path(graph, old, arm ^ (new & 1), depth - 1)) is not None:
            return (literal, *rest)
    return None
