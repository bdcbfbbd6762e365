"""Turns figures into a score: which recipe counts, what it costs, and whether it is allowed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from rtlevolve.core.candidate import Score
from rtlevolve.core.errors import InputError
from rtlevolve.score.measure import Figures
from rtlevolve.score.settings import Objective

_TINY = 1e-9
"""A design of bare wires has no area, and a cost must be positive."""


@dataclass(frozen=True)
class Noise:
    """How far harmless reorderings move each figure, as fractions. The defaults are the least."""

    area: float = 0.002
    delay: float = 0.005
    power: float = 0.005

    @classmethod
    def of(cls, samples: Sequence[Figures]) -> "Noise":
        """The spread of each figure. A few samples may agree by chance, hence the least."""
        spreads = {}
        for metric, least in asdict(cls()).items():
            values = [getattr(sample, metric) or 0.0 for sample in samples]
            spreads[metric] = max(least, (max(values) - min(values)) / (values[0] or 1.0))
        return cls(**spreads)

    def in_cost(self, objective: Objective) -> float:
        """Under "both", what a real gain in one figure alone must at least take off the cost."""
        by_objective = {"area": self.area, "power": self.power}
        return by_objective.get(objective, min(self.area, self.power) / 2)


@dataclass(frozen=True)
class Yardstick:
    objective: Objective
    limit: float | None
    original: Mapping[str, Figures]
    """By recipe."""
    noise: Noise = field(default_factory=Noise)

    @property
    def recipe(self) -> str:
        """The one that counts for the original."""
        return self.ranked(self.original)[0]

    def in_time(self, figures: Figures) -> bool:
        return self.limit is None or figures.delay <= self.limit * (1 + _TINY)

    def require_in_time(self) -> None:
        if not self.in_time(fastest := self.original[self.recipe]):
            raise InputError(
                f"the original cannot meet the delay limit of {self.limit:.3g} ns: "
                f"its fastest netlist, from recipe {self.recipe}, takes {fastest.delay:.3g} ns",
                fix="raise --max-delay, or give --max-delay none",
            )

    def measure(self, figures: Figures) -> float:
        """What recipes compete on. Under "both" the smallest netlist is the one that counts."""
        return figures.power or 0.0 if self.objective == "power" else figures.area

    def ranked(self, by_recipe: Mapping[str, Figures]) -> list[str]:
        """The best within the limit first. After those come the late ones, fastest first."""

        def rank(name: str) -> tuple[bool, float, float]:
            figures = by_recipe[name]
            if self.in_time(figures):
                return False, self.measure(figures), figures.delay
            return True, figures.delay, figures.area

        return sorted(by_recipe, key=rank)

    def credited_power(self, recipe: str, power: float) -> float:
        """An edit gets no credit for tipping the choice to a recipe that was cooler already."""
        counted = self.original[self.recipe].power or _TINY
        return power * max(1.0, counted / (self.original[recipe].power or counted))

    def score(self, recipe: str, figures: Figures) -> Score:
        base = self.original[self.recipe]
        power = self.credited_power(recipe, figures.power or 0.0)
        costs = {"area": figures.area, "power": power, "both": math.sqrt(figures.area * power)}
        faults = []
        if not self.in_time(figures):
            faults.append(
                f"its delay, {figures.delay:.2f} ns, is over the limit of {self.limit:.2f}"
            )
        if self.objective == "both":
            for name, now, before, noise in (
                ("area", figures.area, base.area, self.noise.area),
                ("power", power, base.power or 0.0, self.noise.power),
            ):
                if now > before * (1 + noise) + _TINY:
                    faults.append(f"its {name} is {now / max(before, _TINY) - 1:.1%} worse")
        metrics = {name: value for name, value in asdict(figures).items() if value is not None}
        details = {"recipe": recipe, "faults": faults}
        return Score(max(costs[self.objective], _TINY), metrics, not faults, details)
