"""Measures a mapped netlist, and checks it against the design as written."""

import functools
import math
from dataclasses import asdict, dataclass

from rtlevolve.ppa import settle
from rtlevolve.ppa.circuit import GateCircuit
from rtlevolve.ppa.liberty.library import Library
from rtlevolve.ppa.power import energy
from rtlevolve.ppa.power.stimulus import Stimulus
from rtlevolve.ppa.timing import timer
from rtlevolve.ppa.timing.constraints import Constraints
from rtlevolve.ppa.timing.slack import analyse_slack


@dataclass(frozen=True)
class Figures:
    area: float
    delay: float
    power: float | None = None

    @property
    def metrics(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class TargetClock:
    period: float
    constraints: Constraints | None = None
    """Without them, the longest path must fit the period."""

    @property
    def mhz(self) -> float:
        return 1000 / self.period


class Mapped:
    """A design's netlist under one recipe."""

    def __init__(
        self, circuit: GateCircuit, library: Library, clock: TargetClock | None = None
    ) -> None:
        constraints = clock.constraints if clock else None
        self.circuit = circuit
        self.area = round(float(circuit.areas.sum()), 6)
        self.timing = timer.analyse(circuit, library, constraints)
        self.delay, self.path = self.timing.delay, self.timing.path
        """Under constraints, the period less the worst slack, and the path that has it."""
        self.slack = clock.period - self.delay if clock else None
        self.unconstrained: tuple[str, ...] = ()
        if clock and constraints:
            slack = analyse_slack(circuit, library, constraints, self.timing)
            self.unconstrained = slack.unconstrained
            if math.isfinite(slack.worst):
                # Paths of several cycles can have more slack than a period.
                self.delay, self.path = max(clock.period - slack.worst, 0.0), slack.path
                self.slack = slack.worst
        self._mhz = clock.mhz if clock else energy.CLOCK_MHZ
        self._library = library
        self._powers: dict[Stimulus, energy.Power] = {}

    def power(self, stimulus: Stimulus) -> energy.Power:
        if stimulus not in self._powers:
            used = energy.estimate(self.circuit, self.timing, self._library, stimulus, self._mhz)
            self._powers[stimulus] = used
        return self._powers[stimulus]

    def figures(self, stimulus: Stimulus | None) -> Figures:
        used = self.power(stimulus).total if stimulus else None
        return Figures(self.area, self.delay, used)


class Checker:
    """Holds netlists to the design as written, since a miscompile can look like a gain."""

    def __init__(self, plain: GateCircuit, stimulus: Stimulus) -> None:
        self.plain = plain
        self.stimulus = stimulus
        self.trace = functools.cache(lambda mapped: settle.settle(mapped.circuit, stimulus))
        self._expected = settle.settle(plain, stimulus, unknowns=True)

    def fault(self, mapped: Mapped) -> str | None:
        written, got = self.plain.netlist, mapped.circuit.netlist
        if stray := sorted(set(got.boxes.values()) - set(written.boxes.values())):
            return f"it leaves cells that the library does not price ({', '.join(stray[:3])})"
        if self.has_built_memories(mapped):
            return None
        return settle.first_difference(self._expected, self.trace(mapped), self.stimulus)

    def has_built_memories(self, mapped: Mapped) -> bool:
        """Of flip-flops, where we take a macro, so that the two cannot be simulated alike."""
        written, got = self.plain.netlist.boxes.values(), mapped.circuit.netlist.boxes.values()
        return "memory" in written and "memory" not in got and bool(mapped.circuit.netlist.kinds)
