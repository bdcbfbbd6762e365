"""One design under several methods: the netlists that count, and why the others dropped out."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from rtlevolve.core.errors import ToolError, ToolTimeoutError
from rtlevolve.hdl.design import Design
from rtlevolve.ppa.flows.flow import Method
from rtlevolve.ppa.measure import Checker, Figures, Mapped, TargetClock
from rtlevolve.ppa.power.energy import Power
from rtlevolve.ppa.power.stimulus import Stimulus
from rtlevolve.ppa.recipes import Recipe
from rtlevolve.ppa.reported import FIGURES, Reported
from rtlevolve.ppa.synthesis import Synthesiser
from rtlevolve.tools.threads import side_by_side

_REORDERINGS = 4
_MANY_CELLS = 1000
"""A larger design averages over its parts, so half as many reorderings show its noise."""


@dataclass(frozen=True)
class Synthesised:
    """A netlist, or the figures that a program states, or both."""

    mapped: Mapped | None
    seconds: float
    """What it took to make, were it not cached."""
    reported: Reported = Reported()  # noqa: RUF009

    def figures(self, stimulus: Stimulus | None) -> Figures:
        measured = self.mapped.figures(stimulus).metrics if self.mapped else {}
        return Figures(**measured | self.reported.metrics)

    def power(self, stimulus: Stimulus | None) -> Power | None:
        """Our own estimate, where that is what the figures give."""
        is_ours = self.reported.power is None
        return self.mapped.power(stimulus) if self.mapped and stimulus and is_ours else None


@dataclass(frozen=True)
class _Synthesis:
    method: Method
    synthesiser: Synthesiser
    order: int = 0


class Trial:
    def __init__(
        self,
        design: Design,
        synthesiser: Synthesiser,
        checker: Checker | None,
        jobs: int = 1,
        clock: TargetClock | None = None,
    ) -> None:
        self.design = design
        self.checker = checker
        """None for a screen, whose netlists are not checked."""
        self.outcomes: dict[str, Synthesised] = {}
        self.faults: dict[str, ToolError] = {}
        self._synthesiser = synthesiser
        self._jobs = jobs
        self._clock = clock

    @property
    def timed_out(self) -> bool:
        return any(isinstance(fault, ToolTimeoutError) for fault in self.faults.values())

    def run_in_haste(self, methods: Sequence[Method], patience: float) -> None:
        """In order, until one is too slow. Each is taken to be slower than all before it."""
        for start in range(0, len(methods), self._jobs):
            wave = methods[start : start + self._jobs]
            if not self.outcomes:
                self.run(wave)
                continue
            if not self.is_slow(patience):
                self.run(wave, {method.name: patience for method in wave})
            # One that came from the cache would not for a rewrite.
            slow = [m for m in wave if m.name in self.outcomes and self.seconds(m.name) > patience]
            for method in slow:
                del self.outcomes[method.name]
            if slow or self.is_slow(patience):
                self.give_up(methods[start:])
                return

    def is_slow(self, patience: float) -> bool:
        return self.timed_out or any(one.seconds > patience for one in self.outcomes.values())

    def give_up(self, methods: Iterable[Method]) -> None:
        for name in (method.name for method in methods if method.name not in self.outcomes):
            self.faults[name] = ToolTimeoutError("it is too slow for this --time")

    def seconds(self, name: str) -> float:
        return self.outcomes[name].seconds

    def run(self, methods: Iterable[Method], limits: Mapping[str, float] | None = None) -> None:
        """Each method that has not been tried. `limits` gives some of them less time."""
        usual, tried = self._synthesiser, {*self.outcomes, *self.faults}
        runs = [
            _Synthesis(
                m, replace(usual, seconds=min(usual.seconds, (limits or {}).get(name, math.inf)))
            )
            for name, m in {method.name: method for method in methods}.items()
            if name not in tried
        ]
        # The slowest come last in a portfolio, and should start first.
        outcomes = side_by_side(self._map, runs[::-1], self._jobs)[::-1]
        for run, outcome in zip(runs, outcomes, strict=True):
            if isinstance(outcome, ToolError):
                self.faults[run.method.name] = outcome
            elif fault := self.checker and outcome.mapped and self.checker.fault(outcome.mapped):
                self.faults[run.method.name] = ToolError(fault)
            else:
                self.outcomes[run.method.name] = outcome

    def figures(self, stimulus: Stimulus | None) -> dict[str, Figures]:
        return {name: outcome.figures(stimulus) for name, outcome in self.outcomes.items()}

    def reordered(self, method: Method, cells: int, stimulus: Stimulus | None) -> list[Figures]:
        """The figures after each harmless reordering that synthesises."""
        recipe = method if isinstance(method, Recipe) else method.twin
        if recipe is None:
            return []
        runs = [
            _Synthesis(recipe, self._synthesiser, order + 1) for order in range(reorderings(cells))
        ]
        outcomes = side_by_side(self._map, runs, self._jobs)
        return [one.figures(stimulus) for one in outcomes if isinstance(one, Synthesised)]

    def notes(self) -> list[str]:
        return [f"recipe {name} dropped out: {fault.cause}" for name, fault in self.faults.items()]

    def failure(self) -> ToolError:
        by_cause: dict[str, list[str]] = {}
        for name, fault in self.faults.items():
            by_cause.setdefault(fault.cause, []).append(name)
        causes = "; ".join(f"{', '.join(names)}: {cause}" for cause, names in by_cause.items())
        kind = ToolTimeoutError if self.timed_out else ToolError
        return kind(f"no recipe gives a netlist that counts ({causes})")

    def _map(self, run: _Synthesis) -> Synthesised | ToolError:
        method, library = run.method, run.synthesiser.library
        try:
            if isinstance(method, Recipe):
                circuit = run.synthesiser.mapped(self.design, method, run.order)
                return Synthesised(Mapped(circuit, library, self._clock), circuit.netlist.seconds)
            made = run.synthesiser.produced(self.design, method)
        except ToolError as error:
            return error
        if made.circuit is None and not made.reported.metrics.keys() >= {"area", "delay"}:
            return ToolError(f"with no netlist, its {FIGURES} must give area and delay")
        mapped = Mapped(made.circuit, library, self._clock) if made.circuit else None
        return Synthesised(mapped, made.seconds, made.reported)


def reorderings(cells: int) -> int:
    return _REORDERINGS // (1 + (cells > _MANY_CELLS))
