"""Scores the versions of one design, all against the original and on the same stimulus."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from rtlevolve.core.candidate import Score
from rtlevolve.core.errors import InputError, ToolError, ToolTimeoutError
from rtlevolve.design.clocking import Clocking
from rtlevolve.design.design import Design
from rtlevolve.score import recipes
from rtlevolve.score.activity import plan_activity
from rtlevolve.score.breakdown import break_down, uncounted
from rtlevolve.score.circuit import Circuit
from rtlevolve.score.liberty.library import load_library
from rtlevolve.score.measure import Checker, Figures, Mapped, map_design, plain_circuit
from rtlevolve.score.power import CLOCK_MHZ
from rtlevolve.score.settings import DelayLimit, ScoreSettings
from rtlevolve.score.stimulus import Stimulus
from rtlevolve.score.yardstick import Noise, Yardstick

_READ_SECONDS = 600
_REORDERINGS = 4
_LEAST_NOISE = Noise(area=0.002, delay=0.005, power=0.005)
"""A few samples may all agree by chance."""
_CONTENDING = 1.08
"""A recipe this far behind on the original is run on a candidate only if the others are late."""


class Scorer:
    """Picklable. Building one runs every recipe on the original, and measures the noise."""

    def __init__(
        self,
        original: Design,
        settings: ScoreSettings = ScoreSettings(),  # noqa: B008
        clocking: Clocking | None = None,
    ) -> None:
        limit = DelayLimit.parse(settings.max_delay)
        self.design = original
        self.settings = settings
        self.recipes = {recipe.name: recipe for recipe in recipes.load_recipes(settings.recipes)}
        self.library = load_library(settings.liberty)
        plain = plain_circuit(original, _READ_SECONDS)
        self.notes = self._check_library(plain)
        """What the user should know: recipes that dropped out, parts that are not counted."""
        self.timed_out = False
        """A time limit dropped a recipe, so another run may score differently."""
        self._seconds = 30 + len(plain.areas) / 100
        self.activity = plan_activity(original, plain, clocking, settings.waveform)

        trial = _Trial(self, original, plain)
        figures = trial.checked(self.recipes, self._stimulus())
        self.timed_out = trial.timed_out
        self.notes += trial.notes()
        if not figures:
            raise self._failure(trial)
        # A recipe that fails on the original has nothing to compare a candidate with.
        self.recipes = {name: self.recipes[name] for name in figures}
        smallest = min(figures.values(), key=lambda one: (one.area, one.delay))
        self.max_delay = limit.resolve(smallest.delay)
        self._yardstick = Yardstick(settings.objective, self.max_delay, figures, _LEAST_NOISE)
        self._check_limit()
        self.recipe = self._yardstick.recipe
        self.noise = self._measure_noise()
        self._yardstick = replace(self._yardstick, noise=self.noise)
        self.notes += uncounted(trial.mapped[self.recipe])
        self.original = trial.describe(self._yardstick, figures, self.recipe, self._stimulus())

    @property
    def noise_floor(self) -> float:
        """As a fraction of the cost. A smaller gain is no gain."""
        return self.noise.of(self.settings.objective)

    def quick(self, design: Design, parent: Score | None = None) -> Score:
        """A screen: one recipe, the one that counted for the parent, and no check of its netlist.

        If this is late, the full score may still find a faster and larger netlist in time.
        """
        name = parent.details.get("recipe") if parent else None
        name = name if name in self.recipes else self.recipe
        try:
            mapped = map_design(design, self.recipes[name], self.library, self._seconds)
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
        yardstick, trial = self._yardstick, _Trial(self, design)
        bar = _CONTENDING * yardstick.measure(yardstick.original[self.recipe])
        near = [n for n, one in yardstick.original.items() if yardstick.measure(one) <= bar]
        ranking = self._stimulus() if self.settings.objective == "power" else None
        figures = trial.checked(near, ranking)
        if not figures or not yardstick.in_time(min(figures.values(), key=yardstick.measure)):
            figures = trial.checked(self.recipes, ranking)
        if not figures:
            raise trial.failure()
        return trial.describe(yardstick, figures, yardstick.ranked(figures)[0], self._stimulus())

    def final(self, design: Design) -> Score:
        """For reports: every recipe and stock Yosys, with power on the held-out stimulus."""
        held_out = self._stimulus(held_out=True)
        first = _Trial(self, self.design)
        trial = first if design == self.design else _Trial(self, design)
        figures = trial.checked(self.recipes, held_out)
        if not figures:
            raise trial.failure()
        baseline = first.checked(self.recipes, held_out)
        yardstick = replace(self._yardstick, original={**self._yardstick.original, **baseline})
        score = trial.describe(yardstick, figures, yardstick.ranked(figures)[0], held_out)
        stock = trial.stock(held_out)
        timed = [*figures.values(), *filter(None, [stock])]
        beside = {
            "stock": stock and asdict(stock),
            "stock_area": stock and stock.area,
            "fastest_delay": min(one.delay for one in timed),
            "max_delay": self.max_delay,
            "noise": asdict(self.noise),
            "library": self.library.name,
            "stimulus": self.activity.description,
            "clock_mhz": CLOCK_MHZ,
            "notes": list(dict.fromkeys([*self.notes, *trial.notes()])),
        }
        return replace(score, details={**score.details, **beside})

    def export_recipe(self, name: str) -> Mapping[str, str]:
        """Files by name, with which plain Yosys runs that recipe."""
        return recipes.export(self.recipes[name], self.library, self.design.top)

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

    def _failure(self, trial: "_Trial") -> Exception:
        failure = trial.failure()
        if self.settings.recipes and not trial.timed_out:
            return InputError(failure.cause, fix="correct the recipe, or score without --recipe")
        return failure

    def _check_limit(self) -> None:
        name = self._yardstick.recipe
        fastest = self._yardstick.original[name]
        if not self._yardstick.in_time(fastest):
            raise InputError(
                f"the original cannot meet the delay limit of {self.max_delay:.3g} ns: "
                f"its fastest netlist, from recipe {name}, takes {fastest.delay:.3g} ns",
                fix="raise --max-delay, or give --max-delay none",
            )

    def _measure_noise(self) -> Noise:
        """The spread of each figure over the original and its reorderings."""
        base = self._yardstick.original[self.recipe]
        samples = [base]
        for order in range(1, _REORDERINGS + 1):
            recipe = self.recipes[self.recipe]
            with contextlib.suppress(ToolError):
                mapped = map_design(self.design, recipe, self.library, self._seconds, order)
                samples.append(mapped.figures(self._stimulus()))
        if len(samples) <= _REORDERINGS:
            self.notes.append(f"the noise floor rests on only {len(samples) - 1} reorderings")
        spreads = {}
        for metric, least in asdict(_LEAST_NOISE).items():
            values = [getattr(sample, metric) or 0.0 for sample in samples]
            spreads[metric] = max(least, (max(values) - min(values)) / (values[0] or 1.0))
        return Noise(**spreads)


class _Trial:
    """One design's netlists, and why each recipe that dropped out did."""

    def __init__(self, scorer: Scorer, design: Design, plain: Circuit | None = None) -> None:
        self._scorer = scorer
        self._design = design
        plain = plain or plain_circuit(design, _READ_SECONDS)
        self._checker = Checker(plain, scorer.activity.checking)
        self._faults: dict[str, str] = {}
        self.mapped: dict[str, Mapped] = {}
        self.timed_out = False

    def checked(self, names: Iterable[str], stimulus: Stimulus | None) -> dict[str, Figures]:
        """The figures of those recipes whose netlists count."""
        passed = [name for name in names if self._run(self._scorer.recipes[name])]
        return {name: self.mapped[name].figures(stimulus) for name in passed}

    def stock(self, stimulus: Stimulus | None) -> Figures | None:
        recipe = replace(recipes.built_in(recipes.STOCK), name="stock Yosys")
        return self.mapped[recipe.name].figures(stimulus) if self._run(recipe) else None

    def describe(
        self,
        yardstick: Yardstick,
        figures: Mapping[str, Figures],
        name: str,
        stimulus: Stimulus | None,
    ) -> Score:
        mapped = self.mapped[name]
        score = yardstick.score(name, mapped.figures(stimulus))
        details: dict[str, Any] = {
            "recipes": {
                recipe: {**asdict(one), "in_time": yardstick.in_time(one)}
                for recipe, one in figures.items()
            },
            "notes": self.notes(),
            "timed_out": self.timed_out,
        }
        power = mapped.power(stimulus) if stimulus else None
        details |= break_down(self._design, self._checker, mapped, power)
        return replace(score, details={**score.details, **details})

    def notes(self) -> list[str]:
        return [f"recipe {name} dropped out: {fault}" for name, fault in self._faults.items()]

    def failure(self) -> ToolError:
        causes = "; ".join(f"{name}: {fault}" for name, fault in self._faults.items())
        kind = ToolTimeoutError if self.timed_out else ToolError
        return kind(f"no recipe gives a netlist that counts ({causes})")

    def _run(self, recipe: recipes.Recipe) -> bool:
        if recipe.name not in self.mapped and recipe.name not in self._faults:
            scorer = self._scorer
            try:
                mapped = map_design(self._design, recipe, scorer.library, scorer._seconds)
            except ToolError as error:
                self.timed_out |= isinstance(error, ToolTimeoutError)
                self._faults[recipe.name] = error.cause
                return False
            if fault := self._checker.fault(mapped):
                self._faults[recipe.name] = fault
            else:
                self.mapped[recipe.name] = mapped
        return recipe.name in self.mapped
