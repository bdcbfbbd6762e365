"""Is a rewrite equivalent to its original? Unproved means rejected."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError
from rtlevolve.equiv import reading
from rtlevolve.equiv.combinational.portfolio import Lemmas
from rtlevolve.equiv.combinational.problem import Holds
from rtlevolve.equiv.hints import Hints
from rtlevolve.equiv.product import ProductMachine, Side
from rtlevolve.equiv.promise import Promise, promise_of
from rtlevolve.equiv.prover import Pair, decide, pair_up
from rtlevolve.equiv.screen import rewrites
from rtlevolve.equiv.screen.crossings import Crossings, screen_crossings
from rtlevolve.equiv.screen.glitches import screen_glitches
from rtlevolve.equiv.screen.interface import differences
from rtlevolve.equiv.screen.portability import screen_portability
from rtlevolve.equiv.screen.two_state import two_state_place
from rtlevolve.equiv.sequential.relation import Clue
from rtlevolve.equiv.simulation import differs_from_any_start
from rtlevolve.equiv.starts import screen_recovery
from rtlevolve.equiv.verdict import (
    Assumptions,
    Different,
    Proved,
    Refused,
    Trace,
    Undecided,
    Verdict,
)
from rtlevolve.equiv.x_propagation.check import screen_unknown_data
from rtlevolve.hdl.design import MOST_REMEMBERED, Design
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.reading.system import TransitionSystem
from rtlevolve.hdl.slang import parse

# Every edit of one parent is held against the same.
_crossings_of_original = functools.lru_cache(maxsize=2)(Crossings)


def refute(
    gold: Design,
    gate: Design,
    clocking: Clocking,
    hints: Json | None = None,
    *,
    as_patch: bool = False,
) -> Different | Refused | None:
    """The screen and a short simulation. None is no proof of anything."""
    found = _screened(gold, gate, clocking, Hints.from_json(hints or {}), as_patch)
    return None if isinstance(found, Pair) else found


def check(
    gold: Design,
    gate: Design,
    clocking: Clocking,
    hints: Json | None = None,
    seconds: float = 30,
    earlier: Sequence[Trace] = (),
    lemmas: Lemmas | None = None,
    *,
    as_synthesised: bool = True,
    as_patch: bool = False,
) -> Verdict:
    """`earlier` holds counterexamples to other rewrites, which are tried before any proof.

    `lemmas` holds what other calls have proved, and gets what this one proves. With
    `as_synthesised`, the proof is made again where synthesis reads with another front end. With
    `as_patch`, the rewrite must also fit wherever the original is instantiated.
    """
    given, lemmas = Hints.from_json(hints or {}), {} if lemmas is None else lemmas

    def verdict(original: Design) -> Verdict:
        return _check(
            original, gate, clocking, given, seconds, earlier, lemmas, as_synthesised, as_patch
        )

    # A verdict names the assumptions only if it needs them.
    if gold.assumed and isinstance(plain := verdict(replace(gold, assumptions=())), Proved):
        return plain
    return verdict(gold)


def _check(
    gold: Design,
    gate: Design,
    clocking: Clocking,
    given: Hints,
    seconds: float,
    earlier: Sequence[Trace],
    lemmas: Lemmas,
    as_synthesised: bool,
    as_patch: bool,
) -> Verdict:
    began = time.monotonic()
    pair = _screened(gold, gate, clocking, given, as_patch)
    if not isinstance(pair, Pair):
        return pair
    if found := next(filter(None, map(pair.simulation.repeat, earlier)), None):
        return found
    deadline = time.monotonic() + seconds + pair.overhead

    def left() -> float:
        return min(seconds, deadline - time.monotonic())

    outcome = decide(pair, seconds, lemmas)
    clues = tuple(Clue)
    # Simulation may have missed that the registers were related wrongly.
    while isinstance(outcome, Different) and outcome.at_power_up and (clues := clues[1:]):
        other = _screened(gold, gate, clocking, given, as_patch, clues)
        if isinstance(other, Pair) and other.relation.matches != pair.relation.matches:
            pair, second = other, decide(other, left(), lemmas)
            outcome = second if isinstance(second, Holds) else outcome
    if not isinstance(outcome, Holds):
        return outcome
    spare = left()
    if refused := screen_unknown_data(pair.product):
        return refused
    assumptions = _assumptions(gold, pair)
    del pair
    paired = functools.partial(
        _paired, gold, clocking=clocking, hints=given, as_patch=as_patch, clues=clues
    )
    if as_synthesised and (misread := _in_synthesis(gold, gate, paired, spare, lemmas)):
        return misread
    engines = tuple(sorted(outcome.engines, key=str.lower)) or ("structure",)
    spent = round(time.monotonic() - began, 3)
    return Proved(engines, spent, assumptions, tuple(differences(gold, gate)))


def _in_synthesis(
    gold: Design,
    gate: Design,
    paired: Callable[[TransitionSystem, TransitionSystem], Pair | Different | Refused],
    seconds: float,
    lemmas: Lemmas,
) -> Refused | Undecided | None:
    """A rewrite that synthesis misreads would have a false score, and break its owner's chip."""
    prefix = "as synthesis by Yosys reads them"
    try:
        systems = reading.as_synthesised(gold, gate)
    except InputError as error:
        return Refused(f"{prefix}: {error.cause}")
    if systems is None:
        return None
    pair = paired(*systems)
    outcome = decide(pair, seconds, lemmas) if isinstance(pair, Pair) else pair
    if isinstance(outcome, Holds):
        return None
    if isinstance(outcome, Undecided):
        return replace(outcome, reason=f"{prefix}, {outcome.reason}")
    reason = f"they are equal by the standard, but not {prefix}: {outcome.reason}"
    return Refused(reason, outcome.at_power_up)


def product_of(
    gold: TransitionSystem,
    gate: TransitionSystem,
    clocking: Clocking,
    kept: Mapping[str, str] | None = None,
    promise: Promise | None = None,
) -> ProductMachine | Different | Refused:
    if found := rewrites.screen_ports(gold, gate):
        return found
    kept = {name: why for name, why in (kept or {}).items() if rewrites.is_alike(name, gold, gate)}
    old, new = (Side(system, [*system.ports, *kept]) for system in (gold, gate))
    return rewrites.screen_structure(old, new) or ProductMachine(old, new, clocking, kept, promise)


def _screened(
    gold: Design,
    gate: Design,
    clocking: Clocking,
    hints: Hints,
    as_patch: bool,
    clues: Sequence[Clue] = tuple(Clue),
) -> Pair | Different | Refused:
    original = reading.as_simulated(gold)
    try:
        if refused := rewrites.screen_text(gold, gate):
            return refused
        if as_patch and (changes := differences(gold, gate, as_patch=True)):
            return Refused(f"{changes[0]}; a patch must keep the interface")
        rewrite = reading.as_simulated(gate)
        if as_patch and (refused := screen_portability(gold, gate)):
            return refused
    except InputError as error:
        return Refused(error.headline)
    return _paired(gold, original, rewrite, clocking, hints, as_patch, clues)


def _paired(
    gold: Design,
    original: TransitionSystem,
    rewrite: TransitionSystem,
    clocking: Clocking,
    hints: Hints,
    as_patch: bool,
    clues: Sequence[Clue],
) -> Pair | Different | Refused:
    original = reading.with_simulated_branches(original, rewrite)
    original, rewrite = (rewrites.with_kept_memories(gold, each) for each in (original, rewrite))
    crossings = _crossings_of_original(original, clocking)
    kept = rewrites.kept_signals(gold, crossings)
    began = time.monotonic()
    product = product_of(original, rewrite, clocking, kept, promise_of(gold, clocking))
    if not isinstance(product, ProductMachine):
        return product
    if any(any(c.gold.unknown) for c in product.comparisons) and (place := two_state_place(gold)):
        product.forbid_x(place)
    # The search for moved registers is longest where a wrong edit has set them apart.
    if product.following and (different := differs_from_any_start(product)):
        return different
    overhead = time.monotonic() - began

    def screened(clue: Clue) -> Pair | Different | Refused:
        pair = replace(pair_up(product, hints, clue, as_patch=as_patch), overhead=overhead)
        machine, relation = pair.product, pair.relation
        # A difference says more than a refusal, so simulation goes first.
        runs = (start.simulation.random() for start in (pair, *pair.others))
        found = (
            next(filter(None, runs), None)
            or rewrites.screen_declared_values(machine, relation)
            or screen_crossings(crossings, Crossings(rewrite, clocking))
            or rewrites.screen_kept(kept, original, rewrite)
        )
        if as_patch and not found:
            found = screen_glitches(machine, relation) or screen_recovery(machine, relation)
        return found or pair

    first, *others = clues
    if not _starts_apart(found := screened(first)):
        return found
    pairs = (each for each in map(screened, others) if isinstance(each, Pair))
    return next((pair for pair in pairs if not _starts_apart(pair)), found)


def _starts_apart(found: Pair | Different | Refused) -> bool:
    """Whether the fault may lie with how the registers were related."""
    if isinstance(found, Pair):
        return any(start.simulation.doubt for start in (found, *found.others))
    return isinstance(found, Different) and found.at_power_up


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def _parameter_values(design: Design) -> Mapping[str, str]:
    parameters = [p for p in parse(design).top.body.parameters if not p.isLocalParam]
    return {p.name: str(p.value if hasattr(p, "value") else p.targetType.type) for p in parameters}


def _assumptions(gold: Design, pair: Pair) -> Assumptions:
    return Assumptions(
        gold.top,
        _parameter_values(gold),
        dict(gold.defines),
        pair.product.clocking.describe(),
        pair.relation.notes,
        tuple(dict.fromkeys(b.description for b in pair.product.gold.live.boundaries.values())),
        pair.relation.new_power_up_states,
        assumed=gold.assumed if promise_of(gold, pair.product.clocking) else (),
    )
