"""Scores the versions of one design, all against the original and on the same stimulus."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from rtlevolve.core.candidate import Score
from rtlevolve.core.errors import InputError, ToolError, ToolTimeoutError
from rtlevolve.design.clocking import Clocking
from rtlevolve.design.design import Design
from rtlevolve.score import recipes
from rtlevolve.score.activity import plan_activity
from rtlevolve.score.breakdown import break_down, uncounted
from rtlevolve.score.circuit import Circuit
from rtlevolve.score.gains import STOCK, Gain, Survey, recipe_advice
from rtlevolve.score.liberty.library import load_library
from rtlevolve.score.measure import Checker, Figures, Mapped
from rtlevolve.score.power import CLOCK_MHZ
from rtlevolve.score.settings import DelayLimit, ScoreSettings
from rtlevolve.score.stimulus import Stimulus
from rtlevolve.score.synthesis import Synthesiser
from rtlevolve.score.trial import Trial
from rtlevolve.score.yardstick import Noise, Yardstick

_CONTENDING = 1.08
"""A recipe this far behind on the original is run on a candidate only if the others are late."""
_FEW_CELLS = 200
"""In a design this small one edit can change which recipe is best, and recipes cost little."""
_CONTENDING_IF_SMALL = 1.35
_OPINIONS_IF_SMALL = 3
_STOCK_SHARE = 1 / 3
"""Of a recipe's time limit. Stock Yosys is only shown, and is the likeliest to stall."""


class Scorer:
    """Picklable. Building one runs every recipe on the original."""

    def __init__(
        self,
        original: Design,
        settings: ScoreSettings = ScoreSettings(),  # noqa: B008
        clocking: Clocking | None = None,
    ) -> None:
        limit = DelayLimit.parse(settings.max_delay)
        self.design = original
        self.settings = settings
        wanted = recipes.load_recipes(settings.recipes)
        self.library = load_library(settings.liberty)
        self.synthesiser = Synthesiser.fitted_to(original, self.library)
        plain = self.synthesiser.plain(original)
        self.notes = self._check_library(plain)
        """What the user should know: recipes that dropped out, parts that are not counted."""
        self.activity = plan_activity(original, plain, clocking, settings.waveform)

        trial = self._trial(original, settings.jobs, plain)
        # Only a limit that follows the smallest netlist can do without the fast recipes.
        if settings.patience is not None and limit.ns is None and (limit.factor or 1) >= 1:
            slow = [r for r in wanted if r in map(recipes.built_in, recipes.FOR_SPEED)]
            trial.run(recipe for recipe in wanted if recipe not in slow)
            trial.run_in_haste(slow, settings.patience)
        trial.run(wanted)
        if not trial.mapped and settings.recipes and not trial.timed_out:
            fix = "correct the recipe, or score without --recipe"
            raise InputError(trial.failure().cause, fix=fix)
        figures = _figures(trial, self._stimulus())
        self.timed_out = trial.timed_out
        """A time limit dropped a recipe, so another run may score differently."""
        # A recipe that fails on the original has nothing to compare a candidate with.
        self.recipes = {recipe.name: recipe for recipe in wanted if recipe.name in figures}
        smallest = min(figures.values(), key=lambda one: (one.area, one.delay))
        self.max_delay = limit.resolve(smallest.delay)
        yardstick = Yardstick(settings.objective, self.max_delay, figures)
        yardstick.require_in_time()
        self.recipe = yardstick.recipe
        # Only there does a score depend on the noise: neither figure may get worse by more.
        if settings.objective == "both":
            self.noise = self._noise_in(trial)
            yardstick = replace(yardstick, noise=self.noise)
        self._yardstick = yardstick
        self.notes += [*trial.notes(), *uncounted(trial.mapped[self.recipe], self.synthesiser.kept)]
        self.original = _described(trial, self._yardstick, figures, self._stimulus())
        patience = settings.patience or math.inf
        self._stock_seconds = min(_STOCK_SHARE * self.synthesiser.seconds, patience)
        self._skips_stock = settings.patience is not None and trial.is_slow(patience)
        left = [trial.seconds(name) for name in self.recipes if name not in self._contenders()]
        again = [trial.seconds(self.recipe)] * trial.reorderings(self.recipe)
        self.final_seconds = _at_once(left, settings.jobs) + _at_once(again, settings.jobs)
        """About how long the synthesis for `final` takes on a rewrite that has its full score."""
        self._before: tuple[Survey, Score] | None = None

    @functools.cached_property
    def noise(self) -> Noise:
        trial = self._trial(self.design, self.settings.jobs)
        trial.run([self.recipes[self.recipe]])
        return self._noise_in(trial)

    def _noise_in(self, trial: Trial) -> Noise:
        recipe = self.recipes[self.recipe]
        samples = trial.reordered(recipe, self._stimulus()) if trial.mapped else []
        if len(samples) < 2:
            self.notes.append("no reordering could be synthesised, so the noise floor is a guess")
            return Noise()
        return Noise.of(samples)

    @property
    def noise_floor(self) -> float:
        """As a fraction of the cost. A smaller gain is no gain."""
        return self.noise.in_cost(self.settings.objective)

    def quick(self, design: Design, parent: Score | None = None) -> Score:
        """A screen: one recipe, the one that counted for the parent, and no check of its netlist.

        If this is late, the full score may still find a faster and larger netlist in time. A
        small design that gains nothing under that recipe is tried under the next best too.
        """
        name = parent.details.get("recipe") if parent else None
        name = name if name in self.recipes else self.recipe
        score = self._screen(design, name)
        if parent and self._is_small:
            figures = self._yardstick.original
            ranked = sorted(figures, key=lambda each: self._yardstick.measure(figures[each]))
            for other in [each for each in ranked if each != name][: _OPINIONS_IF_SMALL - 1]:
                if score.cost < parent.cost:
                    break
                score = min(score, self._screen(design, other), key=lambda each: each.cost)
        return score

    @property
    def _is_small(self) -> bool:
        return bool(self.original.details["cells"] <= _FEW_CELLS)

    def _screen(self, design: Design, name: str) -> Score:
        try:
            mapped = Mapped(self.synthesiser.mapped(design, self.recipes[name]), self.library)
        except ToolTimeoutError:
            raise
        except ToolError:
            return self.full(design)
        stimulus = None if self.settings.objective == "area" else self._stimulus()
        return self._yardstick.score(name, mapped.figures(stimulus))

    def full(self, design: Design) -> Score:
        """The best checked netlist of the recipes in contention, and its breakdown."""
        if design == self.design:
            return self.original
        yardstick, trial = self._yardstick, self._trial(design, 1)
        trial.run(self.recipes[name] for name in self._contenders())
        ranking = self._stimulus() if self.settings.objective == "power" else None
        best = min(trial.figures(ranking).values(), key=yardstick.measure, default=None)
        if best is None or not yardstick.in_time(best):
            self._fall_back(trial, ranking)
        return _described(trial, yardstick, _figures(trial, ranking), self._stimulus())

    def _fall_back(self, trial: Trial, stimulus: Stimulus | None) -> None:
        """The next best recipes, until one is in time and the rest are too far behind it."""
        yardstick = self._yardstick
        for name in sorted(self.recipes, key=lambda n: yardstick.measure(yardstick.original[n])):
            timely = [n for n, one in trial.figures(stimulus).items() if yardstick.in_time(one)]
            if all(name in self._contenders(rival) for rival in timely):
                trial.run([self.recipes[name]])

    def _contenders(self, rival: str | None = None) -> list[str]:
        """Those that the original shows near to `rival`, or else to the recipe that counts."""
        measure, original = self._yardstick.measure, self._yardstick.original
        lag = _CONTENDING_IF_SMALL if self._is_small else _CONTENDING
        bar = lag * measure(original[rival or self.recipe])
        return [name for name, figures in original.items() if measure(figures) <= bar]

    def final(self, design: Design) -> Score:
        """For reports: every recipe and stock Yosys, and power on the held-out stimulus.

        A rewrite that gains nothing beyond noise and luck costs no less than the original.
        """
        self._before = self._before or self._survey(self.design, None)
        before, first = self._before
        after, score = self._before if design == self.design else self._survey(design, before)
        gains = {
            metric: Gain.between(before, after, metric, getattr(self.noise, metric))
            for metric in ("area", "power")
            if metric in score.metrics and after is not before
        }
        aims = [gain for name, gain in gains.items() if self.settings.objective in (name, "both")]
        cost = score.cost if any(gain.is_real for gain in aims) else max(score.cost, first.cost)
        to_beat = max(self.noise.area, gains["area"].fraction if gains else 0.0)
        advice = None if self.settings.recipes else recipe_advice(before, to_beat)
        stock = after.by_recipe.get(STOCK)
        notes = [f"{metric} {gain.describe()}" for metric, gain in gains.items()]
        beside = {
            "stock": stock and asdict(stock),
            "stock_area": stock and stock.area,
            "fastest_delay": min(figures.delay for figures in after.by_recipe.values()),
            "max_delay": self.max_delay,
            "noise": asdict(self.noise),
            "gains": {metric: gain.to_json() for metric, gain in gains.items()},
            "advice": advice,
            "library": self.library.name,
            "stimulus": self.activity.description,
            "clock_mhz": CLOCK_MHZ,
            "notes": list(dict.fromkeys([*notes, *self.notes, *score.details["notes"]])),
        }
        return replace(score, cost=cost, details={**score.details, **beside})

    def export_recipe(self) -> Mapping[str, str]:
        """Files by name, with which plain Yosys runs the recipe that counts for the original."""
        return recipes.export(self.recipes[self.recipe], self.library, self.design.top)

    def _survey(self, design: Design, before: Survey | None) -> tuple[Survey, Score]:
        held_out, trial = self._stimulus(held_out=True), self._trial(design, self.settings.jobs)
        stock = replace(recipes.built_in("stock"), name=STOCK)
        if self._skips_stock:
            trial.give_up([stock])
        elif before is None or STOCK in before.by_recipe:
            trial.run([*self.recipes.values(), stock], {stock: self._stock_seconds})
        trial.run(self.recipes.values())
        by_recipe = trial.figures(held_out)
        competing = _without_stock(by_recipe)
        if not competing:
            raise trial.failure()
        baseline = _without_stock(before.by_recipe) if before else competing
        yardstick = replace(self._yardstick, original={**self._yardstick.original, **baseline})
        score = _described(trial, yardstick, competing, held_out)
        name = score.details["recipe"]
        return Survey(by_recipe, name, trial.reordered(self.recipes[name], held_out)), score

    def _trial(self, design: Design, jobs: int, plain: Circuit | None = None) -> Trial:
        checker = Checker(plain or self.synthesiser.plain(design), self.activity.checking)
        return Trial(design, self.synthesiser, checker, jobs)

    def _stimulus(self, *, held_out: bool = False) -> Stimulus | None:
        if not self.library.has_power:
            return None
        return self.activity.held_out if held_out else self.activity.search

    def _check_library(self, plain: Circuit) -> list[str]:
        path = str(self.settings.liberty)
        for kind, what in (("$_DFFSR_PPP_", "flip-flop"), ("$_DLATCHSR_PPP_", "latch")):
            if kind in plain.netlist.kinds and what not in self.library.storage:
                cause = f"the library has no usable {what}, and the design needs one"
                raise InputError(cause, path, "give a library that holds its sequential cells too")
        if self.library.has_power:
            return []
        cause = "the library has no internal_power tables"
        if not self.library.voltage:
            cause = "the library states no supply voltage (nom_voltage)"
        if self.settings.objective != "area":
            fix = "give a library with power figures, or use --objective area"
            raise InputError(f"{cause}, so power cannot be estimated", path, fix)
        return [f"{cause}, so power is not estimated"]


def _figures(trial: Trial, stimulus: Stimulus | None) -> dict[str, Figures]:
    if not trial.mapped:
        raise trial.failure()
    return trial.figures(stimulus)


def _at_once(seconds: Sequence[float], jobs: int) -> float:
    return max(sum(seconds) / jobs, *seconds, 0.0)


def _without_stock(by_recipe: Mapping[str, Figures]) -> dict[str, Figures]:
    return {name: figures for name, figures in by_recipe.items() if name != STOCK}


def _described(
    trial: Trial, yardstick: Yardstick, figures: Mapping[str, Figures], stimulus: Stimulus | None
) -> Score:
    """The score of the recipe that counts, with its breakdown."""
    name = yardstick.ranked(figures)[0]
    mapped = trial.mapped[name]
    score = yardstick.score(name, mapped.figures(stimulus))
    power = mapped.power(stimulus) if stimulus else None
    details = {
        **score.details,
        "recipes": {n: {**asdict(f), "in_time": yardstick.in_time(f)} for n, f in figures.items()},
        **break_down(trial.design, trial.checker, mapped, power),
        "notes": trial.notes(),
        "timed_out": trial.timed_out,
    }
    return replace(score, details=details)
