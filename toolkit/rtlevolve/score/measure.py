"""Measures one design under any recipe. Each costly figure is worked out when first needed."""

import functools
from dataclasses import dataclass

from rtlevolve.core.errors import InputError, ToolError
from rtlevolve.design.design import Design
from rtlevolve.score import glitches, power, settle, timing
from rtlevolve.score.circuit import Circuit, LoopError
from rtlevolve.score.liberty.library import Library, generic_cells
from rtlevolve.score.recipes import Recipe
from rtlevolve.score.stimulus import Stimulus
from rtlevolve.score.synthesis import as_written, synthesise


@dataclass(frozen=True)
class Figures:
    area: float
    delay: float
    power: float | None = None


class Mapped:
    """A design's netlist under one recipe."""

    def __init__(self, circuit: Circuit, library: Library) -> None:
        self.circuit = circuit
        self.area = float(circuit.areas.sum())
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


def map_design(
    design: Design, recipe: Recipe, library: Library, seconds: float, order: int = 0
) -> Mapped:
    try:
        return Mapped(
            Circuit(synthesise(design, recipe, library, seconds, order), library), library
        )
    except LoopError:
        raise ToolError("its netlist has a combinational loop") from None


def plain_circuit(design: Design, seconds: float) -> Circuit:
    try:
        return Circuit(as_written(design, seconds), generic_cells())
    except LoopError:
        fix = "break the loop, or set its module aside with --blackbox"
        raise InputError(
            "the design has a combinational loop, so it has no delay", fix=fix
        ) from None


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
