"""Bit-level SAT, first with multipliers hidden, since most edits do not depend on their insides."""

from functools import cached_property

from rtlevolve.design.arithmetic import within
from rtlevolve.design.graph import FALSE, Number, Operation, Word
from rtlevolve.design.solver import Solver
from rtlevolve.verify.logic.problem import Answer, Fails, Holds, Problem

_PROVED = Holds(frozenset({"SAT"}))
_SMALLEST_HIDDEN = 16


def by_sat(problem: Problem, conflicts: int = 3000) -> Answer:
    return Sat(problem).equal(problem.left, problem.right, conflicts)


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
            if space.satisfiable(solver, (*assumed, *ranges, differs), conflicts) is False:
                return _PROVED
        answer = space.satisfiable(self._exact, (*assumed, differs), conflicts)
        if answer is None:
            return None
        return Fails(self._exact.true_variables()) if answer else _PROVED

    def narrowed(self, operation: Operation, values: list[int]) -> Number:
        """Drop top bits of a result that `values` suggest are idle, as far as that is proved."""
        bits, signed = operation.result
        while len(bits) > 1:
            top = len(bits) - 1
            if not values[top] and self._is_same(bits[top], FALSE):
                signed = False
            elif not (signed and values[top] == values[top - 1] and self._is_same(*bits[-2:])):
                break
            bits = bits[:top]
        return Number(bits, signed)

    def _is_same(self, a: int, b: int) -> bool:
        return isinstance(self.equal((a,), (b,), 500), Holds)

    @cached_property
    def _exact(self) -> Solver:
        return Solver(self._problem.graph)

    @cached_property
    def _abstractions(self) -> list[tuple[Solver, Word]]:
        problem, graph = self._problem, self._problem.graph
        left, right = (
            [
                operation
                for operation in problem.operations(cone)
                if operation.operator == "*"
                and len(operation.left.bits) * len(operation.right.bits) >= _SMALLEST_HIDDEN
            ]
            for cone in problem.cones
        )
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
