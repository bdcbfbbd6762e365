"""Turns figures into a score: which recipe counts, what it costs, and whether it is allowed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field

from rtlevolve.core.candidate import Score
from rtlevolve.core.details import Details
from rtlevolve.ppa.measure import Figures
from rtlevolve.ppa.settings import Objective

_TINY = 1e-9
"""A design of bare wires has no area, and a cost must be positive."""
_MISS_PENALTY, _MISS_EXPONENT = 1.5, 8
"""Where the original misses its clock, so that speed outweighs area until the clock is met."""
AIMS: dict[Objective, tuple[str, ...]] = {
    "area": ("area",),
    "power": ("power",),
    "both": ("area", "power"),
    "delay": ("delay",),
}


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
        aims = AIMS[objective]
        return float(min(getattr(self, metric) for metric in aims)) / len(aims)

    def at_least(self, other: "Noise") -> "Noise":
        return Noise(*map(max, astuple(self), astuple(other)))

    def at_most(self, other: "Noise") -> "Noise":
        return Noise(*map(min, astuple(self), astuple(other)))


@dataclass(frozen=True)
class CostFunction:
    objective: Objective
    limit: float | None
    original: Mapping[str, Figures]
    """By recipe."""
    noise: Noise = field(default_factory=Noise)
    towards_limit: bool = False
    """If the original misses timing, so may a rewrite, at a cost that falls with its delay."""
    leeway: float = 0.0
    """The fraction by which an estimate of delay may pass the limit."""
    is_shared: bool = False
    """The gain may be another flow's, so the cost alone does not stop a loss here."""

    @property
    def recipe(self) -> str:
        """The one that counts for the original."""
        return self.ranked(self.original)[0]

    def in_time(self, figures: Figures) -> bool:
        return self.limit is None or figures.delay <= self.limit * (1 + _TINY)

    @property
    def chases_limit(self) -> bool:
        return self.towards_limit and not self.in_time(self.original[self.recipe])

    def measure(self, figures: Figures) -> float:
        """What recipes compete on. Under "both" the smallest netlist is the one that counts."""
        return getattr(figures, AIMS[self.objective][0]) or 0.0

    def ranked(self, by_recipe: Mapping[str, Figures]) -> list[str]:
        """The best within the limit first. After those come the others, fastest first."""

        def rank(name: str) -> tuple[bool, float, float]:
            figures = by_recipe[name]
            if self.in_time(figures):
                return False, self.measure(figures), figures.delay
            return True, figures.delay, figures.area

        return sorted(by_recipe, key=rank)

    def credited_power(self, recipe: str, power: float) -> float:
        """An edit gets no credit for tipping the choice to a recipe of lower power."""
        counted = self.original[self.recipe].power or _TINY
        return power * max(1.0, counted / (self.original[self.rival(recipe)].power or counted))

    def rival(self, recipe: str) -> str:
        """Whose netlist of the original a rewrite's must beat: the same recipe's, if in time."""
        return recipe if self.in_time(self.original[recipe]) else self.recipe

    def score(self, recipe: str, figures: Figures, unearned: float = 1.0) -> Score:
        """Power is multiplied by `unearned`, to take back a fall that may not be believed."""
        base = self.original[self.recipe]
        power = self.credited_power(recipe, unearned * (figures.power or 0.0))
        credited = {"area": figures.area, "delay": figures.delay, "power": power}
        aims = AIMS[self.objective]
        cost = math.prod(credited[metric] for metric in aims) ** (1 / len(aims))
        allowed, is_faster = self.limit, False
        if self.limit is not None and self.chases_limit:
            allowed = base.delay * (1 + self.noise.delay)
            is_faster = figures.delay < base.delay * (1 - self.noise.delay)
            delay = figures.delay if is_faster else max(figures.delay, base.delay)
            delay = base.delay if base.delay < delay <= allowed else delay
            cost *= (
                _MISS_PENALTY * (delay / self.limit) ** _MISS_EXPONENT if delay > self.limit else 1
            )
        faults = []
        if allowed is not None and figures.delay > allowed * (1 + self.leeway + _TINY):
            faults.append(f"its delay, {figures.delay:.2f} ns, is over the limit of {allowed:.2f}")
        for name in aims if (len(aims) > 1 or self.is_shared) and not is_faster else ():
            before = getattr(base, name) or 0.0
            if credited[name] > before * (1 + getattr(self.noise, name)) + _TINY:
                faults.append(f"its {name} is {credited[name] / max(before, _TINY) - 1:.1%} worse")
        details = Details(recipe=recipe, faults=faults)
        return Score(max(cost, _TINY), figures.metrics, not faults, details)
