"""The last word on a rewrite: how much it gains, and how far that can be believed."""

import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rtlevolve.core.edit import Json
from rtlevolve.ppa.measure import Figures

STOCK = "stock Yosys"

Label = Literal["every recipe", "some recipes", "no gain", "worse"]


@dataclass(frozen=True)
class Survey:
    """One design under every recipe."""

    by_recipe: Mapping[str, Figures]
    recipe: str
    """The one that counts."""
    reordered: Sequence[Figures]
    """Under that recipe."""

    @property
    def counted(self) -> Figures:
        return self.by_recipe[self.recipe]


@dataclass(frozen=True)
class Gain:
    """Fractions of the original. A loss is negative."""

    fraction: float
    steady: float
    """What is left of it over reorderings, and under one recipe: a search also selects for luck."""
    noise: float
    by_recipe: Mapping[str, float]
    doubt: str | None = None
    """For power: how it fares under another stimulus, if that is much worse."""

    @classmethod
    def between(
        cls, before: Survey, after: Survey, metric: str, noise: float, *, may_tip: bool = False
    ) -> "Gain":
        """With `may_tip`, a change of recipe is the rewrite's own merit."""

        def saved(was: Sequence[Figures], now: Sequence[Figures]) -> float:
            old, new = (statistics.fmean(getattr(f, metric) for f in side) for side in (was, now))
            return 1 - new / old if old else 0.0

        # A recipe that drops out on the rewrite alone shows no gain.
        by_recipe = {
            name: saved([figures], [after.by_recipe.get(name, figures)])
            for name, figures in before.by_recipe.items()
        }
        fraction = saved([before.counted], [after.counted])
        steady = min(fraction, saved(before.reordered, after.reordered))
        if metric == "power" and not may_tip:
            steady = min(steady, by_recipe.get(after.recipe, steady))
        return cls(fraction, steady, noise, by_recipe)

    def at_most(self, steady: float) -> "Gain":
        return replace(self, steady=min(self.steady, steady))

    def beside(self, recipe: str, before: Figures, after: Figures, metric: str) -> "Gain":
        """With one more recipe's opinion."""
        old, new = (side.metrics.get(metric, 0.0) for side in (before, after))
        return replace(self, by_recipe={**self.by_recipe, recipe: 1 - new / old if old else 0.0})

    @property
    def is_real(self) -> bool:
        return self.steady > self.noise and self.doubt is None

    @property
    def label(self) -> Label:
        if self.is_real:
            return "some recipes" if self._doubters() else "every recipe"
        return "worse" if self.fraction < -self.noise else "no gain"

    def describe(self) -> str:
        doubt = f"is within the noise of {self.noise:.1%}"
        if self.fraction > self.noise:
            doubt = "is luck: it does not survive harmless reordering, or the same recipe"
            doubt = f"rests on one stimulus: it {self.doubt}" if self.doubt else doubt
        everywhere = "holds under every recipe" if len(self.by_recipe) > 2 else "is beyond noise"
        somewhere = f"holds only under some recipes: not under {', '.join(self._doubters())}"
        if len(self._doubters()) == len(self.by_recipe):
            somewhere = "comes from a smaller netlist that now meets the limit"
        verdicts = {
            "every recipe": everywhere,
            "some recipes": somewhere,
            "no gain": doubt,
            "worse": "is worse",
        }
        return f"{-self.fraction + 0.0:+.1%}, which {verdicts[self.label]}"

    def to_json(self) -> Json:
        return {"label": self.label, **vars(self)}

    def _doubters(self) -> list[str]:
        return [name for name, gain in self.by_recipe.items() if gain <= self.noise]


def area_on_curve(netlists: Collection[Figures], delay: float) -> float:
    """Between the smallest netlist within `delay`, and the fastest of those that are smaller."""
    timely = [one for one in netlists if one.delay <= delay]
    if not timely:
        return min(netlists, key=lambda one: one.delay).area
    best = min(timely, key=lambda one: (one.area, one.delay))
    smaller = [one for one in netlists if one.area < best.area]
    if not smaller:
        return best.area
    slow = min(smaller, key=lambda one: one.delay)
    return best.area + (slow.area - best.area) * (delay - best.delay) / (slow.delay - best.delay)


def recipe_advice(recipe: str, counted: Figures, stock: Figures, to_beat: float) -> str | None:
    """Where a change of recipe alone takes more than the fraction `to_beat` off the area."""
    if not stock.area or not stock.delay:
        return None
    gain = 1 - counted.area / stock.area
    if gain <= to_beat:
        return None
    return (
        f"with no edit at all, recipe {recipe} takes {gain:.0%} off the area that "
        f"stock Yosys gives, at {counted.delay / stock.delay - 1:+.0%} delay"
    )
