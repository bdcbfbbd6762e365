"""One design under several recipes: the netlists that count, and why the others dropped out."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from rtlevolve.core.errors import ToolError, ToolTimeoutError
from rtlevolve.design.design import Design
from rtlevolve.score.measure import Checker, Figures, Mapped
from rtlevolve.score.recipes import Recipe
from rtlevolve.score.stimulus import Stimulus
from rtlevolve.score.synthesis import Synthesiser
from rtlevolve.tools.threads import side_by_side

_REORDERINGS = 4
_MANY_CELLS = 3000
"""A larger design averages over its parts, so half as many reorderings show its noise."""


@dataclass(frozen=True)
class _Run:
    recipe: Recipe
    synthesiser: Synthesiser
    order: int = 0


class Trial:
    def __init__(
        self, design: Design, synthesiser: Synthesiser, checker: Checker, jobs: int = 1
    ) -> None:
        self.design = design
        self.checker = checker
        self.mapped: dict[str, Mapped] = {}
        self.timed_out = False
        self._synthesiser = synthesiser
        self._jobs = jobs
        self._faults: dict[str, str] = {}

    def run_in_haste(self, recipes: Sequence[Recipe], patience: float) -> None:
        """In order, until one is too slow. Each is taken to be slower than all before it."""
        for start in range(0, len(recipes), self._jobs):
            wave = recipes[start : start + self._jobs]
            if not self.mapped:
                self.run(wave)
                continue
            if not self.is_slow(patience):
                self.run(wave, dict.fromkeys(wave, patience))
            for name in self.mapped.keys() & {recipe.name for recipe in wave}:
                # It came from the cache, and would not for a rewrite.
                if self.seconds(name) > patience:
                    del self.mapped[name]
                    self.timed_out = True
            if self.is_slow(patience):
                self.give_up(recipes[start:])
                return

    def is_slow(self, patience: float) -> bool:
        return self.timed_out or any(self.seconds(name) > patience for name in self.mapped)

    def give_up(self, recipes: Iterable[Recipe]) -> None:
        for name in (recipe.name for recipe in recipes if recipe.name not in self.mapped):
            self._faults[name] = "it is too slow for this --time"
            self.timed_out = True

    def seconds(self, name: str) -> float:
        """What that recipe's netlist took to make, were it not cached."""
        return self.mapped[name].circuit.netlist.seconds

    def run(self, recipes: Iterable[Recipe], limits: Mapping[Recipe, float] | None = None) -> None:
        """Each recipe that has not been tried. `limits` gives some of them less time."""
        usual = self._synthesiser
        runs = [
            _Run(r, replace(usual, seconds=min(usual.seconds, (limits or {}).get(r, math.inf))))
            for r in recipes
        ]
        runs = [run for run in runs if run.recipe.name not in {*self.mapped, *self._faults}]
        # The slowest come last in a portfolio, and should start first.
        outcomes = side_by_side(self._map, runs[::-1], self._jobs)[::-1]
        for run, outcome in zip(runs, outcomes, strict=True):
            if isinstance(outcome, ToolError):
                self.timed_out |= isinstance(outcome, ToolTimeoutError)
                self._faults[run.recipe.name] = outcome.cause
            elif fault := self.checker.fault(outcome):
                self._faults[run.recipe.name] = fault
            else:
                self.mapped[run.recipe.name] = outcome

    def figures(self, stimulus: Stimulus | None) -> dict[str, Figures]:
        return {name: mapped.figures(stimulus) for name, mapped in self.mapped.items()}

    def reordered(self, recipe: Recipe, stimulus: Stimulus | None) -> Sequence[Figures]:
        """The figures as written, and after each harmless reordering that synthesises."""
        count = self.reorderings(recipe.name)
        runs = [_Run(recipe, self._synthesiser, order + 1) for order in range(count)]
        outcomes = [self.mapped[recipe.name], *side_by_side(self._map, runs, self._jobs)]
        return [one.figures(stimulus) for one in outcomes if isinstance(one, Mapped)]

    def reorderings(self, name: str) -> int:
        return _REORDERINGS // (1 + (len(self.mapped[name].circuit.areas) > _MANY_CELLS))

    def notes(self) -> list[str]:
        return [f"recipe {name} dropped out: {fault}" for name, fault in self._faults.items()]

    def failure(self) -> ToolError:
        by_cause: dict[str, list[str]] = {}
        for name, fault in self._faults.items():
            by_cause.setdefault(fault, []).append(name)
        causes = "; ".join(f"{', '.join(names)}: {cause}" for cause, names in by_cause.items())
        kind = ToolTimeoutError if self.timed_out else ToolError
        return kind(f"no recipe gives a netlist that counts ({causes})")

    def _map(self, run: _Run) -> Mapped | ToolError:
        try:
            circuit = run.synthesiser.mapped(self.design, run.recipe, run.order)
        except ToolError as error:
            return error
        return Mapped(circuit, run.synthesiser.library)
