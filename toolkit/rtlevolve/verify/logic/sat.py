"""Bit-level SAT, first with multipliers hidden, since most edits do not depend on their insides."""

from dataclasses import replace
from functools import cached_property

from rtlevolve.design.arithmetic import within
from rtlevolve.design.graph import FALSE, Number, Word
from rtlevolve.design.solver import Solver
from rtlevolve.design.substitution import Substitution
from rtlevolve.verify.logic.problem import Answer, Fails, Holds, Problem

_PROVED = Holds(frozenset({"SAT"}))


def by_sat(problem: Problem, conflicts: int = 3000) -> Answer:
    return Sat(problem).equal(problem.left, problem.right, conflicts)


def with_multipliers_hidden(problem: Problem) -> Problem | None:
    """Free variables, within range, in place of the multipliers that both sides share."""
    graph = problem.graph
    left, right = map(problem.multipliers, problem.cones)
    free: dict[int, int] = {}
    ranges = []
    for operation in (operation for operation in left if operation in right):
        bits, signed = operation.result
        free.update(zip(bits, graph.variables(len(bits)), strict=True))
        hidden = Number(tuple(free[bit] for bit in bits), signed)
        ranges.append(within(graph, hidden, operation.low, operation.high))
    if not free:
        return None
    hide = Substitution(graph, free)
    return replace(problem.substituted(hide), assumed=(*hide.word(problem.assumed), *ranges))


class Sat:
    """Answers many questions about the logic of one problem, under its assumptions."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def equal(self, left: Word, right: Word, conflicts: int) -> Answer:
        space, assumed = self._problem.space, self._problem.assumed
        differs = space.graph.differ(left, right)
        if differs == FALSE:
            return Holds()
        # A hidden multiplier may give any value in its range, so this can prove but not refute.
        for solver, ranges in self._abstractions:
            if not (answer := space.satisfiable(solver, (*assumed, *ranges, differs), conflicts)):
                return None if answer is None else _PROVED
        answer = space.satisfiable(self._exact, (*assumed, differs), conflicts)
        if answer is None:
            return None
        return Fails(self._exact.true_variables()) if answer else _PROVED

    @cached_property
    def _exact(self) -> Solver:
        return Solver(self._problem.graph)

    @cached_property
    def _abstractions(self) -> list[tuple[Solver, Word]]:
        problem, graph = self._problem, self._problem.graph
        left, right = map(problem.multipliers, problem.cones)
        every = dict.fromkeys(left + right)
        shared = dict.fromkeys(operation for operation in left if operation in right)
        return [
            (
                Solver(graph, {bit >> 1 for operation in hidden for bit in operation.result.bits}),
                tuple(within(graph, o.result, o.low, o.high) for o in hidden),
            )
            for hidden in dict.fromkeys((tuple(every), tuple(shared)))
            if hidden
        ]
