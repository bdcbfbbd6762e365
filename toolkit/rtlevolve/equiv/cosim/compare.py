"""Sets one simulator's run of a source beside what a transition system predicts."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from rtlevolve.equiv.cosim.prediction import ANY, HIGH, LOW, X, predict
from rtlevolve.equiv.cosim.probes import Probe, ProbedPort, inner_probes, ports_of
from rtlevolve.equiv.cosim.steps import Bits, Steps, random_steps
from rtlevolve.equiv.cosim.testbench import SimulatorTrace, record
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.logic.graph import TRUE
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.reading.system import Freedom, StateBit, TransitionSystem
from rtlevolve.hdl.slang import Parsed, parse

POWER_UP = -1


class Kind(Enum):
    VALUE = "one gives 0 and the other 1"
    START = "only one has a value at power-up"
    READ_AS_X = "the reading gives x, which frees a rewrite, and the simulator a value"
    SIMULATED_AS_X = "the reading gives a value, and the simulator x or z"


@dataclass(frozen=True)
class Mismatch:
    kind: Kind
    probe: Probe
    step: int
    read: str
    simulated: str


@dataclass(frozen=True)
class TraceComparison:
    mismatches: tuple[Mismatch, ...]
    """The first of each kind in each signal, earliest first."""
    compared: Mapping[Probe, int]
    """How many of each signal's sampled bits the reading made a claim about."""


@dataclass(frozen=True)
class Plan:
    """What a simulator is to do with a design, and what its transition system then predicts."""

    system: TransitionSystem
    has_x: bool
    steps: Steps
    ports: Sequence[ProbedPort]
    probes: Sequence[Probe]
    registers: Mapping[Probe, Sequence[StateBit]]
    live: frozenset[int]
    """The state bits that an output depends on."""
    values: Mapping[int, int]
    """What each state bit holds at the start."""

    @property
    def deposits(self) -> dict[Probe, str]:
        """With a value in every register, no `if` meets an x that the circuit could not hold."""
        return {
            probe: "".join(str(self.values[flop.state]) for flop in flops)
            for probe, flops in (self.registers.items() if self.has_x else ())
        }


def compare(
    design: Design,
    system: TransitionSystem,
    clocking: Clocking,
    simulator: str,
    count: int,
    *,
    everywhere: bool = False,
) -> TraceComparison:
    """In `count` steps: the outputs and the registers that they depend on, or every signal."""
    plan = plan_for(parse(design), system, clocking, simulator, count, everywhere=everywhere)
    seen = record(design, simulator, plan.ports, plan.steps.rows, plan.probes, plan.deposits)
    return judge(plan, seen)


def plan_for(
    parsed: Parsed,
    system: TransitionSystem,
    clocking: Clocking,
    simulator: str,
    count: int,
    *,
    everywhere: bool = False,
) -> Plan:
    ports, inner = ports_of(parsed, system), inner_probes(parsed, system)
    outputs = [probe for port in ports if port.direction != "input" for probe in port.probes]
    registers = _registers(system, inner)
    live = frozenset(flop.state for flop in system.live(system.outputs).flops)
    stored = [p for p, flops in registers.items() if any(flop.state in live for flop in flops)]
    probes = list(dict.fromkeys([*outputs, *(inner if everywhere else stored)]))
    has_x, draw = simulator == "icarus", random.Random(1).getrandbits
    values = {f.state: draw(1) * has_x if f.initial is None else f.initial for f in system.flops}
    steps = random_steps(system, clocking, count)
    return Plan(system, has_x, steps, ports, probes, registers, live, values)


def judge(plan: Plan, seen: SimulatorTrace) -> TraceComparison:
    system, steps = plan.system, plan.steps
    is_settled = _starts_settled(system, steps, has_x=plan.has_x)
    start, first = (_start(plan, seen), 0) if is_settled else ({}, steps.every_edge_seen)
    predicted = predict(system, steps, start, seen.probes, first, has_x=plan.has_x)
    mismatches: list[Mismatch] = []
    compared, column = {}, 0
    for probe in seen.probes:
        span = slice(column, column := column + probe.width)
        read, flops = predicted[:, span], plan.registers.get(probe, ())
        if flops:
            read[:, [flop.state not in plan.live for flop in flops]] = ANY
        if plan.has_x and is_settled and any(flop.state in plan.live for flop in flops):
            mismatches += _at_power_up(probe, flops, steps, seen.power_up[span])
        mismatches += _in_steps(probe, read, seen.samples[:, span], has_x=plan.has_x)
        compared[probe] = int(np.count_nonzero(read != ANY))
    return TraceComparison(tuple(sorted(mismatches, key=lambda each: each.step)), compared)


def _start(plan: Plan, seen: SimulatorTrace) -> dict[int, int]:
    """The state bits whose value in the simulator is sure."""
    sure = [flop for probe in seen.deposited for flop in plan.registers[probe]]
    for flop in plan.system.flops:
        # Where both edges count, a clock's first value is an edge.
        is_untouched = len(plan.steps.edges.get(flop.domain.clock, ())) == 1
        if flop.tracks_unknown or (is_untouched and (flop.initial is not None or not plan.has_x)):
            sure.append(flop)
    return {flop.state: plan.values[flop.state] for flop in sure}


def _registers(system: TransitionSystem, probes: Sequence[Probe]) -> dict[Probe, list[StateBit]]:
    """The variables that are flops in every bit, with those flops, most significant first."""
    flops: defaultdict[str, dict[int, StateBit]] = defaultdict(dict)
    for flop in system.flops:
        if not flop.tracks_unknown:
            flops[flop.register][flop.position] = flop
    places = {probe: range(probe.low, probe.low + probe.width) for probe in probes}
    return {
        probe: [flops[probe.signal][position] for position in reversed(positions)]
        for probe, positions in places.items()
        if all(position in flops[probe.signal] for position in positions)
    }


def _starts_settled(system: TransitionSystem, steps: Steps, *, has_x: bool) -> bool:
    """Whether no reset can be active at the start: a simulator would wait for an edge of it."""
    pulses = [key.name for key in system.free if key.why is Freedom.PULSE]
    return not (
        len(pulses) > len(set(pulses))
        or any(key.why is Freedom.GLITCH for key in system.free)
        or any(flop.held <= TRUE for flop in system.flops)
        or (not has_x and any(len(edges) > 1 for edges in steps.edges.values()))
    )


def _at_power_up(
    probe: Probe, flops: Sequence[StateBit], steps: Steps, digits: Bits
) -> Iterator[Mismatch]:
    read = "".join("x" if flop.initial is None else str(flop.initial) for flop in flops)
    simulated = _text(digits)
    if read != simulated.replace("z", "x") and all(f.domain.clock in steps.edges for f in flops):
        yield Mismatch(Kind.START, probe, POWER_UP, read, simulated)


def _in_steps(probe: Probe, read: Bits, simulated: Bits, *, has_x: bool) -> Iterator[Mismatch]:
    if not ((read != simulated) & (read != ANY)).any():
        return
    is_read, is_simulated = (np.isin(each, (LOW, HIGH)) for each in (read, simulated))
    for kind, where in (
        (Kind.VALUE, is_read & is_simulated & (read != simulated)),
        (Kind.READ_AS_X, (read == X) & is_simulated & has_x),
        (Kind.SIMULATED_AS_X, is_read & ~is_simulated),
    ):
        for step in np.flatnonzero(where.any(axis=1))[:1].tolist():
            yield Mismatch(kind, probe, step, _text(read[step]), _text(simulated[step]))


def _text(digits: Bits) -> str:
    return digits.tobytes().decode()
