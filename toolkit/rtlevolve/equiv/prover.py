"""Decides a product machine: relates its registers, then tries each kind of proof in turn."""

import functools
import time
from collections.abc import Iterator
from dataclasses import dataclass

from rtlevolve.core.errors import InputError
from rtlevolve.equiv.combinational.portfolio import EnginePortfolio, Lemmas
from rtlevolve.equiv.combinational.problem import Holds, OutOfTimeError, Workspace
from rtlevolve.equiv.hints import Hints
from rtlevolve.equiv.product import ProductMachine
from rtlevolve.equiv.sequential.induction import Induction, Suspect
from rtlevolve.equiv.sequential.invariants import (
    Invariants,
    best_relation,
    by_phase,
    matched_facts,
    with_correspondences,
    with_ranges,
    with_signals,
)
from rtlevolve.equiv.sequential.reachability import by_reachability, with_proved_control
from rtlevolve.equiv.sequential.relation import Clue, Relation
from rtlevolve.equiv.simulation import MiterSimulation
from rtlevolve.equiv.starts import starts
from rtlevolve.equiv.verdict import (
    Different,
    Refused,
    Undecided,
)

_CONTROL_SHARE = 0.4
"""Of the time that is left."""


@dataclass(frozen=True)
class Pair:
    product: ProductMachine
    relation: Relation
    hints: Hints
    others: tuple["Pair", ...] = ()
    """The same two designs, from each further start."""
    overhead: float = 0.0
    """The seconds that building it took. A proof copies it again, however easy its questions."""

    @functools.cached_property
    def simulation(self) -> MiterSimulation:
        return MiterSimulation(self.product, self.relation)


def pair_up(
    product: ProductMachine, hints: Hints, clue: Clue = Clue.READERS, *, as_patch: bool = False
) -> Pair:
    first, *others = starts(product, best_relation(product, hints, clue), as_patch=as_patch)
    return Pair(*first, hints, tuple(Pair(*start, hints) for start in others))


def decide(
    pair: Pair, seconds: float, lemmas: Lemmas | None = None
) -> Holds | Different | Refused | Undecided:
    """From every start, within one time limit, which an array's mere size does not use up."""
    deadline = time.monotonic() + seconds + pair.overhead * (seconds > 0)
    lemmas = {} if lemmas is None else lemmas
    engines: frozenset[str] = frozenset()
    for start in (pair, *pair.others):
        if not isinstance(outcome := _decided(start, deadline, seconds, lemmas), Holds):
            return outcome
        engines |= outcome.engines
    return Holds(engines)


def _decided(
    pair: Pair, deadline: float, seconds: float, lemmas: Lemmas
) -> Holds | Different | Refused | Undecided:
    """Try the provers, cheapest first, replaying whatever they suspect."""
    space = Workspace(pair.product.graph, deadline)
    portfolio = EnginePortfolio(space, lemmas)
    induction = Induction(pair.product, pair.relation, portfolio, pair.hints.cuts)
    try:
        for outcome in _attempts(pair, induction, space):
            if isinstance(outcome, Suspect):
                found = pair.simulation.replay(outcome.power_up, outcome.steps)
                return found or Undecided(
                    pair.simulation.doubt or "a counterexample did not replay"
                )
            if outcome:
                return outcome
        space.seconds_left()
        timed_out = induction.hard != "" or space.seconds_left() < seconds / 2
    except OutOfTimeError:
        timed_out = True
    except (MemoryError, InputError):
        return Undecided(f"the proof of {induction.pending} outgrew its memory limit")
    part = induction.hard or induction.pending
    limit = f" within {round(seconds, 1):g} s" * timed_out
    reason = (
        pair.simulation.doubt
        or f"{part} was neither proved nor refuted{limit}{pair.relation.hint_fates}"
    )
    if unknown := pair.hints.unknown_cuts(pair.product):
        reason += f"; of the hinted cut points, no output reads {', '.join(unknown)}"
    return Undecided(reason, timed_out)


def _attempts(
    pair: Pair, induction: Induction, space: Workspace
) -> Iterator[Holds | Suspect | Different | Refused | None]:
    product, relation = pair.product, pair.relation
    matched = matched_facts(product, relation)
    if not product.following:
        yield induction.prove(matched, 1, thorough=True) or induction.search(matched, 1)
        return

    def attempt(facts: Invariants, depth: int, *, thorough: bool = False) -> Holds | Suspect | None:
        outcome = induction.prove(facts, depth, thorough=thorough)
        name = "induction" if depth == 1 else f"{depth}-step induction"
        return Holds(outcome.engines | {name}) if isinstance(outcome, Holds) else outcome

    proved = matched.copy()
    yield attempt(proved, 1)
    if induction.hard:
        yield attempt(matched.copy(), 1, thorough=True)
    if (meeting := with_signals(matched, product)).signals:
        yield attempt(meeting, 1)
    yield induction.search(proved, 2)
    if phased := by_phase(matched, product, relation):
        yield attempt(phased, 1)
    bounded = with_ranges(matched, product, pair.hints)
    if bounded.bounds:
        yield attempt(bounded.copy(), 1)
    yield pair.simulation.held()
    anything = {state: state for state in product.following}
    reduced, share = induction.reduced(proved, anything), _CONTROL_SHARE * space.seconds_left()
    if steered := with_proved_control(product, relation, matched, proved, reduced, share):
        outcome = attempt(steered, 1)
        yield Holds(outcome.engines | {"ABC"}) if isinstance(outcome, Holds) else outcome
    yield attempt(bounded.copy(), 2)
    guessed = with_correspondences(bounded, product, relation)
    proved = guessed.copy()
    yield attempt(proved, 1)
    for depth in (3, 5):
        yield attempt(bounded.copy(), depth)
    yield attempt(guessed.copy(), 2)
    reduced = induction.reduced(proved, anything)
    yield by_reachability(product, relation, reduced, space.seconds_left())
