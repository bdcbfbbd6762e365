"""The last word on a rewrite: how much it gains, and how far that can be believed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from rtlevolve.core.candidate import Score
from rtlevolve.core.edit import Json
from rtlevolve.design.design import Design
from rtlevolve.score.scorer import Scorer

Label = Literal["every recipe", "some recipes", "no gain", "worse"]


@dataclass(frozen=True)
class Gain:
    fraction: float
    """Of the original. Negative for a loss."""
    noise: float
    by_recipe: Mapping[str, float]

    @property
    def label(self) -> Label:
        if abs(self.fraction) <= self.noise:
            return "no gain"
        if self.fraction < 0:
            return "worse"
        return "some recipes" if self._doubters() else "every recipe"

    def describe(self) -> str:
        change = f"{-self.fraction:+.1%}"
        return {
            "every recipe": f"{change}, which holds under every recipe",
            "some recipes": f"{change}, which holds only under some recipes: "
            f"not under {', '.join(self._doubters())}",
            "no gain": f"{change}, which is within the noise of {self.noise:.1%}",
            "worse": f"{change}, which is worse",
        }[self.label]

    def _doubters(self) -> list[str]:
        return [name for name, gain in self.by_recipe.items() if gain <= self.noise]


@dataclass(frozen=True)
class Comparison:
    before: Score
    after: Score
    gains: Mapping[str, Gain]
    """For area and, on the held-out stimulus, power."""
    is_gain: bool
    """Within the limits, and better in the objective by more than its noise."""
    advice: str | None
    """Set where a change of recipe alone gives more than the rewrite does."""

    @property
    def recipe(self) -> str:
        """The one that the advice is about: `Scorer.export_recipe` writes it out."""
        return str(self.before.details["recipe"])

    def notes(self) -> list[str]:
        """Sentences for a report."""
        gains = [f"{metric} {gain.describe()}" for metric, gain in self.gains.items()]
        changed = gains if self.before != self.after else []
        return [*changed, *filter(None, [self.advice]), *self.after.details["notes"]]

    def to_json(self) -> Json:
        return {
            "gains": {
                metric: {
                    "fraction": gain.fraction,
                    "noise": gain.noise,
                    "label": gain.label,
                    "by_recipe": dict(gain.by_recipe),
                }
                for metric, gain in self.gains.items()
            },
            "advice": self.advice,
        }


def compare(scorer: Scorer, design: Design) -> Comparison:
    before = scorer.final(scorer.design)
    after = before if design == scorer.design else scorer.final(design)
    gains = {
        metric: _gain(before, after, metric, getattr(scorer.noise, metric))
        for metric in ("area", "power")
        if metric in before.metrics
    }
    is_gain = after.feasible and 1 - after.cost / before.cost > scorer.noise_floor
    advice = None if scorer.settings.recipes else recipe_advice(before, gains["area"].fraction)
    return Comparison(before, after, gains, is_gain, advice)


def recipe_advice(original: Score, rewrite_gain: float = 0.0) -> str | None:
    stock = original.details["stock"]
    if not stock or not stock["area"] or not stock["delay"]:
        return None
    gain = 1 - original.metrics["area"] / stock["area"]
    if gain <= max(rewrite_gain, original.details["noise"]["area"]):
        return None
    slower = original.metrics["delay"] / stock["delay"] - 1
    return (
        f"with no edit at all, recipe {original.details['recipe']} takes {gain:.0%} off the area "
        f"that stock Yosys gives, with {slower:+.0%} delay"
    ) + (": more than the rewrite gains" if rewrite_gain > 0 else "")


def _gain(before: Score, after: Score, metric: str, noise: float) -> Gain:
    old, new = (
        {**score.details["recipes"], "stock Yosys": score.details["stock"]}
        for score in (before, after)
    )

    def saved(was: float, now: float) -> float:
        return 1 - now / was if was else 0.0

    # A recipe that drops out on the rewrite alone shows no gain. One that fails on both is silent.
    by_recipe = {
        name: saved(figures[metric], new[name][metric]) if new.get(name) else 0.0
        for name, figures in old.items()
        if figures
    }
    fraction = saved(before.metrics[metric], after.metrics[metric])
    if metric == "power" and after.details["recipe"] in by_recipe:
        fraction = min(fraction, by_recipe[after.details["recipe"]])
    return Gain(fraction, noise, by_recipe)
