"""Finds a design's clocks and resets, and the starts from which it is compared."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.logic.graph import AND, MUX, VARIABLE
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.resets import says_power_up_reset, says_reset, tied_off
from rtlevolve.hdl.reading.system import Freedom, StateBit, TransitionSystem

MOST_RESET_CYCLES = 1000


@dataclass(frozen=True)
class ClockInput:
    name: str
    edges: tuple[str, ...]
    """"rising", "falling" or both."""


@dataclass(frozen=True)
class Reset:
    name: str
    active: int
    asynchronous: bool


@dataclass(frozen=True)
class Clocking:
    """A bit of a wider port is named as in Verilog, such as `control[3]`."""

    clocks: tuple[ClockInput, ...] = ()
    resets: tuple[Reset, ...] = ()
    reset_cycles: int = 0
    stated: bool = False
    """The user named the resets, and so vouches that they are asserted at power-up."""
    declared: bool = False
    """Some register declares its power-up value, so the design may run before any reset."""
    tied_off: str = ""
    """The place of an instance that drives a reset by no reset."""

    def describe(self) -> str:
        parts = [f"clock {c.name} ({' and '.join(c.edges)})" for c in self.clocks] or ["no clock"]
        for reset in self.resets:
            timing = "asynchronous" if reset.asynchronous else "synchronous"
            parts.append(f"reset {reset.name} (active {('low', 'high')[reset.active]}, {timing})")
        if self.resets:
            plural = "s" * (self.reset_cycles != 1)
            parts.append(f"compared after {self.reset_cycles} cycle{plural} of reset")
            if self.tied_off:
                parts.append(f"and with none, as the instance at {self.tied_off} may get none")
            elif self.declared:
                parts.append("and with none, from the declared power-up values")
        elif self.clocks:
            parts.append("no reset, compared from cycle 0")
        return ", ".join(parts)

    def to_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        clocks = tuple(
            ClockInput(clock["name"], tuple(clock["edges"])) for clock in stored["clocks"]
        )
        resets = tuple(Reset(**reset) for reset in stored["resets"])
        return cls(**{**stored, "clocks": clocks, "resets": resets})


def find_clocking(
    design: Design,
    clocks: Sequence[str] = (),
    resets: Sequence[str] = (),
    reset_cycles: int | None = None,
) -> Clocking:
    """`clocks` adds to those found. `resets` replaces them: NAME, NAME=0, NAME=1 or "none"."""
    system = build_system(design)
    flops = [flop for flop in system.live(system.outputs).flops if not flop.tracks_unknown]
    edges: dict[str, set[str]] = {_input(system, name, "clock"): set() for name in clocks}
    for clock, rising in {flop.domain for flop in system.flops} | system.boundary_clocks:
        if clock in system.input_bits:
            edges.setdefault(clock, set()).add("rising" if rising else "falling")
    found = tuple(
        ClockInput(name, tuple(sorted(edges[name] or ["rising"], reverse=True)))
        for name in sorted(edges)
    )
    pulses = {(k.name, int(k.detail)) for k in system.free if k.why is Freedom.PULSE}
    forced = _forced_flops(system, flops, exclude=set(edges))
    if not resets:
        levels = _found_resets(pulses, forced)
    elif list(resets) == ["none"]:
        levels = []
    else:
        levels = [_stated_reset(system, text, pulses, forced) for text in resets]
    if clash := next((name for name, _ in levels if name in edges), None):
        raise InputError(f"'{clash}' is a clock, so it cannot be a reset", fix="correct --reset")
    if reset_cycles is not None and not 1 <= reset_cycles <= MOST_RESET_CYCLES:
        fix = f"give 1 to {MOST_RESET_CYCLES}, or --reset none"
        raise InputError(f"the reset cannot last {reset_cycles} cycles", fix=fix)
    chosen = tuple(Reset(*level, level in pulses) for level in sorted(set(levels)))
    if not chosen:
        return Clocking(found)
    declared = any(flop.initial is not None for flop in flops)
    places = (tied_off(design, reset.name.partition("[")[0]) for reset in chosen if not resets)
    return Clocking(
        found, chosen, reset_cycles or 1, bool(resets), declared, next(filter(None, places), "")
    )


_Level = tuple[str, int]


def _input(system: TransitionSystem, name: str, role: str) -> str:
    if name not in system.input_bits:
        single = ", ".join(name for name, bits in system.inputs.items() if len(bits) == 1)
        fix = f"the one-bit inputs are: {single or 'none'}"
        raise InputError(f"the {role} '{name}' is not a one-bit input of the top", fix=fix)
    return name


def _stated_reset(
    system: TransitionSystem, text: str, pulses: set[_Level], forced: dict[_Level, set[int]]
) -> _Level:
    name, _, level = text.partition("=")
    _input(system, name, "reset")
    if level in ("0", "low", "1", "high"):
        return name, int(level in ("1", "high"))
    options = [found for found in pulses | set(forced) if found[0] == name]
    if level or len(options) != 1:
        fix = f"say --reset {name}=0 or --reset {name}=1"
        raise InputError(f"cannot tell at which level '{name}' resets", fix=fix)
    return options[0]


def _found_resets(pulses: set[_Level], forced: dict[_Level, set[int]]) -> list[_Level]:
    """Those that are asynchronous, or that both force registers and are named as resets."""

    def is_reset(level: _Level) -> bool:
        name, active = level
        rival = forced.get((name, 1 - active), ())
        if (name, 1 - active) in pulses or len(rival) >= len(forced.get(level, [0])):
            return False
        return level in pulses or (says_reset(name) and _outranks_all(level, forced))

    found = list(filter(is_reset, pulses | set(forced)))
    # Beside a reset that is plainly one, any other is a command that may never come.
    return [level for level in found if says_power_up_reset(level[0])] or found


def _outranks_all(level: _Level, forced: dict[_Level, set[int]]) -> bool:
    return not any(forced[level] < other for other in forced.values())


def _forced_flops(
    system: TransitionSystem, flops: list[StateBit], exclude: set[str]
) -> dict[_Level, set[int]]:
    """For each level of each one-bit input, the flops whose next state it alone decides."""
    names = [name for name, bits in system.inputs.items() if len(bits) == 1 and name not in exclude]
    levels = [(name, level) for name in names for level in (0, 1)]
    # For each literal, a mask of the levels that make it true.
    true = {1: (1 << len(levels)) - 1}
    for place, (name, level) in enumerate(levels):
        true[system.input_bits[name] ^ 1 ^ level] = 1 << place
    for number in system.graph.cone(flop.loaded for flop in flops):
        kind, a, b, c = system.graph.nodes[number]
        if kind == VARIABLE:
            continue
        high, low = true.get(a, 0), true.get(a ^ 1, 0)
        if kind == AND:
            true[2 * number], true[2 * number + 1] = high & true.get(b, 0), low | true.get(b ^ 1, 0)
        elif kind == MUX:
            for flip in (0, 1):
                if_low, if_high = true.get(b ^ flip, 0), true.get(c ^ flip, 0)
                true[2 * number + flip] = low & if_low | high & if_high | if_low & if_high
    forced: dict[_Level, set[int]] = {}
    for flop in flops:
        mask = true.get(flop.loaded, 0) | true.get(flop.loaded ^ 1, 0) if flop.loaded > 1 else 0
        for place, level_of_input in enumerate(levels if mask else ()):
            # A flop that reads nothing else is a copy of the input, or a constant: it is not reset.
            trivial = {0, flop.state >> 1, system.input_bits[level_of_input[0]] >> 1}
            fanins = {bit >> 1 for bit in system.graph.nodes[flop.loaded >> 1][1:]}
            if mask >> place & 1 and not fanins <= trivial:
                forced.setdefault(level_of_input, set()).add(flop.state)
    return forced
