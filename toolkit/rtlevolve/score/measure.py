"""Measures a mapped netlist, and checks it against the design as written."""

import functools
from dataclasses import dataclass

from rtlevolve.score import glitches, power, settle, timing
from rtlevolve.score.circuit import Circuit
from rtlevolve.score.liberty.library import Library
from rtlevolve.score.stimulus import Stimulus


@dataclass(frozen=True)
class Figures:
    area: float
    delay: float
    power: float | None = None


class Mapped:
    """A design's netlist under one recipe."""

    def __init__(self, circuit: Circuit, library: Library) -> None:
        self.circuit = circuit
        self.area = round(float(circuit.areas.sum()), 6)
        self.timing = timing.analyse(circuit, library)
        self._library = library
        self._powers: dict[Stimulus, power.Power] = {}

    def power(self, stimulus: Stimulus) -> power.Power:
        if stimulus not in self._powers:
            circuit, library = self.circuit, self._library
            toggles = glitches.count_toggles(circuit, self.timing, library.slew, stimulus)
            added = power.add_up(circuit, self.timing, library, toggles, stimulus.cycles)
            self._powers[stimulus] = added
        return self._powers[stimulus]

    def figures(self, stimulus: Stimulus | None) -> Figures:
        used = self.power(stimulus).total if stimulus else None
        return Figures(self.area, self.timing.delay, used)


class Checker:
    """Holds netlists to the design as written, since a miscompile can look like a gain."""

    def __init__(self, plain: Circuit, stimulus: Stimulus) -> None:
        self.plain = plain
        self.stimulus = stimulus
        self.trace = functools.cache(lambda mapped: settle.settle(mapped.circuit, stimulus))
        self._expected = settle.settle(plain, stimulus, unknowns=True)

    def fault(self, mapped: Mapped) -> str | None:
        written, got = self.plain.netlist, mapped.circuit.netlist
        if stray := sorted(set(got.boxes.values()) - set(written.boxes.values())):
            return f"it leaves cells that the library does not price ({', '.join(stray[:3])})"
        return settle.first_difference(self._expected, self.trace(mapped), self.stimulus)
