"""Refuses a design whose source, in a simulator, is not the circuit that the proofs are about."""

import functools
from dataclasses import dataclass
from typing import Any

from rtlevolve.core.errors import InputError, RtlevolveError, ToolError
from rtlevolve.equiv.cosim.compare import POWER_UP, Kind, Mismatch, compare
from rtlevolve.equiv.cosim.in_range import with_selects_in_range
from rtlevolve.equiv.reading import as_simulated
from rtlevolve.equiv.screen.two_state import two_state_place
from rtlevolve.equiv.second_reading import second_opinion
from rtlevolve.equiv.verdict import Proved, Refused, Verdict
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import Expression, nodes
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.reading.system import TransitionSystem
from rtlevolve.hdl.slang import Parsed, parse
from rtlevolve.tools.testbench import installed

_STEPS = range(128, 1025)
_WORK = 20_000_000
"""Gates times steps, which keeps a run under a second or so."""
_FIX = "no proof of it would be safe: write that logic another way, or use --blackbox"


class MisreadError(InputError):
    """A simulator contradicts the circuit that was read."""


@dataclass(frozen=True)
class ReadingCheck:
    simulator: str | None
    """The one that agrees with the reading, if one could say."""
    note: str
    """One line for the user, in either case."""


def check_reading(design: Design, clocking: Clocking, simulator: str = "auto") -> ReadingCheck:
    """Raises MisreadError where a simulator disagrees. `simulator` is a name, "auto" or "none"."""
    present = [name for name in installed() if simulator != "none"]
    # A named one goes first. The other may still show that it alone departs from the standard.
    return _checked(design, clocking, tuple(sorted(present, key=lambda name: name != simulator)))


def confirmed(
    verdict: Verdict, gold: Design, gate: Design, clocking: Clocking, simulator: str = "auto"
) -> Verdict:
    """The same verdict, unless it is a proof and a simulator contradicts the reading of a side."""
    for design in (gold, gate) if isinstance(verdict, Proved) else ():
        if found := contradiction(design, clocking, simulator):
            return Refused(found)
    return verdict


def contradiction(design: Design, clocking: Clocking, simulator: str = "auto") -> str | None:
    """What `check_reading` would raise, as one line."""
    try:
        check_reading(design, clocking, simulator)
    except MisreadError as error:
        return error.headline
    return None


@functools.lru_cache(maxsize=32)
def _checked(design: Design, clocking: Clocking, simulators: tuple[str, ...]) -> ReadingCheck:
    system, parsed = as_simulated(design), parse(design)
    count = min(max(_WORK // len(system.graph.nodes), _STEPS[0]), _STEPS[-1])
    excuses = []
    against: dict[str, Mismatch] = {}
    for simulator in simulators:
        try:
            comparison = compare(design, system, clocking, simulator, count)
        except ToolError as error:
            excuses.append(error.cause)
            continue
        found = [each for each in comparison.mismatches if counts(each, design)]
        if found and simulator == "verilator" and not against and _lacks_x(design, clocking, count):
            found = []
        if found:
            against[simulator] = found[0]
            # Verilator has no x, so it has no second opinion on where there is one.
            if all(each.kind is not Kind.VALUE for each in found):
                break
        elif any(comparison.compared.values()):
            alone = "".join(f", though not {name.title()}'s" for name in against)
            return ReadingCheck(simulator, f"the reading matches {simulator.title()}'s run{alone}")
        else:
            excuses.append("no output is known from the inputs alone")
            break
    if against:
        simulator, mismatch = next(iter(against.items()))
        origin = _origin(design, system, clocking, simulator, count, mismatch)
        raise _refusal(parsed, simulator, origin)
    why = "; ".join(dict.fromkeys(excuses)) or "none is in use"
    doubt, is_sure = second_opinion(design)
    if doubt and is_sure:
        raise MisreadError(doubt, design.roots[-1], _FIX)
    second = doubt or "it is proved equal to slang's"
    return ReadingCheck(None, f"the reading was not compared with a simulator's: {why}; {second}")


def _lacks_x(design: Design, clocking: Clocking, count: int) -> bool:
    """Whether Verilator differs only by what it makes up where the standard has an x."""
    if (twin := with_selects_in_range(design)) == design:
        return False
    try:
        return not compare(twin, as_simulated(twin), clocking, "verilator", count).mismatches
    except RtlevolveError:
        return False


def counts(mismatch: Mismatch, design: Design) -> bool:
    """Whether a proof could go wrong by it."""
    if mismatch.kind is Kind.READ_AS_X:
        # A two-state type turns x into 0, and the proof then takes no x as a licence.
        return two_state_place(design) is None
    # A simulator spreads the x of a boundary, or of a register that it cannot name, more widely.
    return mismatch.kind is not Kind.SIMULATED_AS_X


def _origin(
    design: Design,
    system: TransitionSystem,
    clocking: Clocking,
    simulator: str,
    count: int,
    seen: Mismatch,
) -> Mismatch:
    """Of all signals that are wrong by then, the one nearest to the inputs."""
    try:
        everywhere = compare(design, system, clocking, simulator, count, everywhere=True)
    except ToolError:
        return seen

    def depth(each: Mismatch) -> tuple[int, int, bool]:
        bits = system.signals[each.probe.signal][each.probe.span]
        return each.step, max(bits), each.probe.signal in system.ports

    wrong = (each for each in everywhere.mismatches if each.kind is seen.kind)
    return min((each for each in wrong if each.step <= seen.step), key=depth, default=seen)


def _refusal(parsed: Parsed, simulator: str, mismatch: Mismatch) -> MisreadError:
    when = "at power-up" if mismatch.step == POWER_UP else f"after {mismatch.step} input changes"
    read, simulated = (
        f"{len(digits)}'b{digits.replace('-', '?')}"
        for digits in (mismatch.read, mismatch.simulated)
    )
    return MisreadError(
        f"the circuit that Yosys reads is not the one that {simulator.title()} runs: "
        f"{when}, {mismatch.probe.path} is {read} in the first and {simulated} in the second",
        _place(parsed, mismatch.probe.symbol),
        _FIX,
    )


def _place(parsed: Parsed, symbol: Any) -> str:
    """Where the signal is first assigned, or else declared."""
    if symbol is None:
        return ""
    assignments = nodes(parsed.top, Expression.Assignment)
    own = (each for each in assignments if each.left.getSymbolReference() is symbol)
    return parsed.place(next((each.sourceRange.start for each in own), symbol.location))
