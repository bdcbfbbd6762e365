"""Decides a problem with the logic engines, cheapest first."""

import functools
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from rtlevolve.equiv.combinational.abc_sweep import by_abc
from rtlevolve.equiv.combinational.cuts import Cuts, parting_signal
from rtlevolve.equiv.combinational.exhaustive import by_enumeration
from rtlevolve.equiv.combinational.generalising import generalised
from rtlevolve.equiv.combinational.problem import (
    Answer,
    Engine,
    Fails,
    Holds,
    OutOfTimeError,
    Problem,
    Workspace,
)
from rtlevolve.equiv.combinational.sat import by_sat, with_multipliers_hidden
from rtlevolve.equiv.combinational.shapes import shape
from rtlevolve.equiv.combinational.split import best_split, lanes
from rtlevolve.equiv.combinational.sweep import Sweep
from rtlevolve.hdl.logic.graph import Word
from rtlevolve.hdl.logic.signatures import Signatures, satisfying
from rtlevolve.hdl.logic.solver import Solver

QUICK: Sequence[Engine] = (by_enumeration, by_sat)
THOROUGH: Sequence[Engine] = (
    functools.partial(by_enumeration, most_work=1 << 32),
    functools.partial(by_sat, conflicts=20_000),
    by_abc,
    functools.partial(by_enumeration, most_work=1 << 36),
    functools.partial(by_sat, conflicts=10_000_000),
)
_MOST_SPLITS = 64
_CHEAP_SPLIT = 1.4
"""The joint size of the cases, as a share of the first problem's."""
_MOST_CUTS = 12
"""How often cut points are sought in one problem, with its cases and its parts."""
_DEEPEST_PART = 2
_PART_SHARE = 0.5
"""Of the time that is left. A part may be harder than the whole, which then needs the rest."""
_PART_CONFLICTS = 20_000

Lemmas = dict[int, Holds]
"""Problems that are proved, by the hash of their shape. They hold in any design."""


class EnginePortfolio:
    """Remembers each shape of problem that it has settled, so an array costs one cell's proof."""

    def __init__(self, space: Workspace, proved: Lemmas | None = None) -> None:
        self.space = space
        self._proved = {} if proved is None else proved
        self._undecided: set[tuple[bool, int, int]] = set()
        self._support = functools.cache(lambda bit: frozenset(space.graph.support([bit])))
        self._splits_left = self._cuts_left = self._depth = 0
        self._left_over: list[Problem] = []

    def decide(self, left: Word, right: Word, assumed: Word, *, thorough: bool) -> Answer:
        engines = frozenset[str]()
        for lane in lanes(Problem(self.space, left, right, assumed)):
            self._splits_left, self._cuts_left, self._left_over = _MOST_SPLITS, _MOST_CUTS, []
            if not isinstance(answer := self._remembered(lane, thorough), Holds):
                return answer
            engines |= answer.engines
        return Holds(engines)

    def parting_signal(self) -> str | None:
        """Where the sides of the last problem still differed, when work on it ended."""
        return next(filter(None, map(parting_signal, reversed(self._left_over))), None)

    def _remembered(self, problem: Problem, thorough: bool) -> Answer:
        if problem.left == problem.right:
            return Holds()
        assumed = problem.assumed
        variables = {2 * number for number in problem.nodes}
        # Dropping an assumption is sound, and those about other inputs only get in the way.
        related = (bit for bit in assumed if not variables.isdisjoint(self._support(bit)))
        problem = replace(problem, assumed=tuple(related))
        key = shape(problem)
        if key in self._proved or (thorough, self._depth, key) in self._undecided:
            return self._proved.get(key)
        answer = self._decide(problem, 1.0, thorough)
        if isinstance(answer, Holds):
            self._proved[key] = answer
        elif answer is None:
            self._undecided.add((thorough, self._depth, key))
        return answer

    def _decide(self, problem: Problem, growth: float, thorough: bool) -> Answer:
        if problem.left == problem.right:
            return Holds()
        self._note(problem)
        signatures = self._signatures(problem)
        if signatures is None:
            return Holds(frozenset({"SAT"}))
        if fails := problem.refuted_by(signatures):
            return fails
        sweep, unswept = Sweep(problem, signatures), Sweep(problem, signatures)
        answer = sweep.by_algebra(problem.left, problem.right)
        answer = answer or by_enumeration(problem, most_work=1 << 25)
        # Tightening may succeed on one side only, and so part logic that a merge would make one.
        first = [] if problem.own_multipliers else [sweep.merge]
        for simplify in (*first, sweep.tighten, sweep.merge, sweep.cancel_addends):
            if answer is None:
                simplify()
                if sweep.counterexample:
                    return sweep.counterexample
                if sweep.problem is not problem:
                    problem = sweep.problem
                    same = problem.left == problem.right
                    answer = Holds() if same else sweep.by_algebra(problem.left, problem.right)
        answer = answer or self._search(sweep, unswept, growth, thorough)
        return Holds(answer.engines | sweep.engines) if isinstance(answer, Holds) else answer

    def _note(self, problem: Problem) -> None:
        if not self._depth:
            self._left_over.append(problem)

    def _part(self, problem: Problem, is_worth_all: bool, *, thorough: bool) -> Answer:
        space, deadline = self.space, self.space.deadline
        space.deadline = time.monotonic() + _PART_SHARE * space.seconds_left()
        self._depth += 1
        try:
            if (answer := _first(QUICK, problem)) or (len(problem.left) == 1 and not is_worth_all):
                return answer
            answer = self._remembered(problem, thorough and is_worth_all)
            if answer or problem.own_multipliers:
                return answer
            return by_sat(problem, _PART_CONFLICTS)
        except OutOfTimeError:
            return None
        finally:
            space.deadline, self._depth = deadline, self._depth - 1

    def _by_cuts(
        self, sweep: Sweep, unswept: Sweep, growth: float, thorough: bool
    ) -> Answer | Literal[False]:
        """False if no cut point was found."""
        if self._depth >= _DEEPEST_PART or not self._cuts_left:
            return False
        self._cuts_left -= 1
        prove = functools.partial(self._part, thorough=thorough)
        # A sum whose low bits have been merged is no longer a polynomial, so it is lifted unswept.
        for step in (Cuts.lift, Cuts.share_multipliers, Cuts.merge, Cuts.share_words):
            each = unswept if step is Cuts.lift else sweep
            problem = each.problem
            step(Cuts(each, prove))
            if each.problem is not problem:
                sweep.engines |= {*each.engines, "cut points"}
                return self._decide(each.problem, growth, thorough)
        for freed, _ in generalised(sweep.problem):
            if not isinstance(answer := self._decide(freed, growth, thorough), Fails):
                sweep.engines.add("cut points")
                return answer
        return False

    def _search(self, sweep: Sweep, unswept: Sweep, growth: float, thorough: bool) -> Answer:
        """Cases that shrink the problem come before SAT, and those that grow it come after."""
        self._note(problem := sweep.problem)
        has_products = bool(problem.own_multipliers)
        if not has_products and (answer := _first(QUICK, problem)):
            return answer
        split = functools.cache(lambda: (self._splits_left and best_split(problem)) or (2.0, []))
        # Datapaths that were merged meet only within a case, so the search for cuts waits for it.
        waits = not unswept.problem.own_multipliers and split()[0] * growth <= _CHEAP_SPLIT
        if not waits and (cut := self._by_cuts(sweep, unswept, growth, thorough)) is not False:
            return cut
        # A difference that shows only with multipliers hidden may not be a real one.
        if not has_products and (hidden := with_multipliers_hidden(problem)):
            answer = self._decide(hidden, growth, thorough)
            if not isinstance(answer, Fails):
                return answer
        share, cases = split()
        if has_products and share > 1.05 and (answer := _first(QUICK, problem)):
            return answer
        if not cases or share > 1.7 or growth * share > 2.5:
            return _first(THOROUGH if thorough else (), problem)
        self._splits_left = max(self._splits_left - 1, 0)
        engines = frozenset({"case splits"})
        for case in cases:
            answer = self._decide(case, growth * max(share, 1), thorough)
            if not isinstance(answer, Holds):
                return answer
            engines |= answer.engines
        return Holds(engines)

    def _signatures(self, problem: Problem) -> Signatures | None:
        """None if the assumptions contradict one another."""
        space = self.space
        if space.signatures.where(problem.assumed).bit_count() >= 128:
            return space.signatures
        solver = Solver(space.graph)
        possible = space.satisfiable(solver, problem.assumed, 2000)
        if possible:
            return satisfying(space.graph, problem.assumed, solver.true_variables())
        return None if possible is False else space.signatures


def _first(engines: Sequence[Engine], problem: Problem) -> Answer:
    return next(filter(None, (engine(problem) for engine in engines)), None)
