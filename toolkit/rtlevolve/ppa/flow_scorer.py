"""Scores the versions of one design in one flow, at three depths: quick, full and surveyed."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from rtlevolve.core.candidate import Score
from rtlevolve.core.details import Details, RecipeFigures
from rtlevolve.core.errors import ToolTimeoutError
from rtlevolve.hdl.design import Design
from rtlevolve.ppa import recipes
from rtlevolve.ppa.breakdown import break_down, uncounted
from rtlevolve.ppa.conditions import Conditions
from rtlevolve.ppa.cost_function import AIMS, CostFunction, Noise
from rtlevolve.ppa.flows.flow import Flow, Method
from rtlevolve.ppa.measure import Figures
from rtlevolve.ppa.miniature import Miniature
from rtlevolve.ppa.power.energy import Power
from rtlevolve.ppa.power.stimulus import Stimulus
from rtlevolve.ppa.settings import DelayLimit
from rtlevolve.ppa.timing import timer
from rtlevolve.ppa.trial import Trial, reorderings

_CONTENDING = 1.08
"""A recipe this far behind on the original is run on a candidate only if the others miss timing."""
_CLEAR_ESTIMATE = 0.95
_FEW_CELLS = 200
"""In a design this small one edit can change which recipe is best, and recipes cost little."""
_IF_SMALL = 1.35, 3
"""How far behind a recipe may then be, and how many contend in any case."""
_ROUNDING = 1e-9

LEAST_LOSS = Noise(area=0.01, power=0.02)
"""Rewording moves a figure more than reordering does, so less is no loss beside a real gain."""
MOST_LOSS = Noise(area=0.02, delay=0.05, power=math.inf)
"""More is a loss whatever the noise, since the user's own run will show it."""
_STAND_IN_NOISE = Noise(area=0.015, delay=0.05, power=0.04)
"""Typical of it. The real flow has the last word, so this is not worth measuring in each run."""
_STAND_IN_ALLOWANCE, _STAND_IN_LEEWAY = Noise(area=0.03, delay=0.05, power=0.08), 0.25
_TYPICAL_NOISE = Noise(area=0.01, delay=0.02, power=0.02)


@dataclass(frozen=True)
class Measured:
    """One design under some of a flow's methods, on one stimulus."""

    by_method: Mapping[str, Figures]
    method: str
    """The one that counts."""
    score: Score
    powers: Mapping[str, Power]
    input_delays: Mapping[str, float]
    slack: float | None

    @property
    def counted(self) -> Figures:
        return self.by_method[self.method]


@dataclass(eq=False)
class FlowScorer:
    """Picklable. `of` makes one, by running the flow on the original."""

    flow: Flow
    conditions: Conditions
    methods: Mapping[str, Method]
    """All that work on the original. Those in the cost function compete to count."""
    cost_function: CostFunction
    limit: DelayLimit
    seconds: Mapping[str, float]
    notes: list[str]
    timed_out: bool
    """A time limit dropped a method, so another run may score differently."""
    stated_noise: float | None
    is_simulated: bool
    """Its netlist was held to the RTL."""
    original: Measured = field(init=False)
    small: tuple[Miniature, "FlowScorer"] | None = None
    """The same flow on a miniature, where the noise and the fastest delay are measured instead."""
    _surveys: dict[str, Measured] = field(default_factory=dict)
    _latest: dict[tuple[str, bool], Measured] = field(default_factory=dict)
    _samples: dict[tuple[str, str, bool], list[Figures]] = field(default_factory=dict)
    _fastest: dict[tuple[str, float], float] = field(default_factory=dict)

    @classmethod
    def of(cls, flow: Flow, conditions: Conditions, limit: DelayLimit, *, is_shared: bool) -> Self:
        settings, stimulus = conditions.settings, conditions.stimulus()
        trial = conditions.trial(conditions.original, flow.slowness, settings.jobs)
        _run_first(trial, flow, conditions, limit, is_shared=is_shared)
        figures = _among(trial.figures(stimulus), flow.methods)
        if not figures:
            raise trial.failure() if len(flow.methods) > 1 else trial.faults[flow.methods[0].name]
        smallest = min(figures.values(), key=lambda one: (one.area, one.delay))
        ns = None if settings.objective == "delay" else limit.resolve(smallest.delay)
        cost_function = CostFunction(
            settings.objective,
            ns,
            figures,
            towards_limit=True,
            leeway=_STAND_IN_LEEWAY * flow.is_stand_in,
            is_shared=is_shared,
        )
        if not cost_function.in_time(smallest):
            trial.run(flow.for_a_clock)
            figures |= _among(trial.figures(stimulus), flow.for_a_clock)
            cost_function = replace(cost_function, original=figures)
        if flow.is_pinned:
            cost_function = replace(
                cost_function, original={cost_function.recipe: figures[cost_function.recipe]}
            )
        every = {m.name: m for m in (*flow.for_speed, *flow.for_a_clock, *flow.methods)}
        counted = trial.outcomes[cost_function.recipe]
        notes = trial.notes()
        is_simulated = False
        if counted.mapped and trial.checker:
            notes += uncounted(counted.mapped, conditions.synthesiser.kept)
            is_simulated = not trial.checker.has_built_memories(counted.mapped)
            if not is_simulated:
                notes.append(f"{flow.title} builds the memories, so its netlist is not simulated")
        scorer = cls(
            flow,
            conditions,
            {name: every[name] for name in trial.outcomes},
            cost_function,
            limit,
            {name: outcome.seconds for name, outcome in trial.outcomes.items()},
            notes,
            trial.timed_out,
            counted.reported.noise,
            is_simulated,
        )
        scorer.original = scorer._measured(trial, cost_function, stimulus)
        return scorer

    @property
    def method(self) -> str:
        """The one that counts for the original."""
        return self.cost_function.recipe

    @property
    def cells(self) -> int:
        return int(self.original.score.details.get("cells", 0))

    @property
    def fastest_allowed(self) -> float | None:
        """With no clock, a margin binds the fastest attainable delay too."""
        factor, first = self.limit.factor or 0.0, self.fastest(self.original)
        binds = factor >= 1 and self.limit.ns is None and self.cost_function.limit is not None
        return factor * first * (1 + _ROUNDING) if binds and first else None

    def fastest(self, measured: Measured) -> float | None:
        found = (measured.by_method.get(method.name) for method in self.flow.for_speed)
        return min((figures.delay for figures in found if figures), default=None)

    def ready_to_steer(self) -> Self:
        """With the noise in its cost function, as the search's scores depend on it."""
        allowed = _STAND_IN_ALLOWANCE if self.flow.is_stand_in else self.allowance(self.noise())
        self.cost_function = replace(self.cost_function, noise=allowed)
        return self

    def allowance(self, noise: Noise) -> Noise:
        """How much worse each figure may get."""
        return (noise.at_least(LEAST_LOSS) if self.cost_function.is_shared else noise).at_most(
            MOST_LOSS
        )

    def noise(self, *, however_slow: bool = False) -> Noise:
        """Measured, unless that would take too much of --time. It is then what is typical."""
        return self._measured_noise(however_slow) or _TYPICAL_NOISE

    def noise_notes(self) -> list[str]:
        guess = f"the noise of {self.flow.title} is not measured, and is taken as 1% of area"
        return [] if self._measured_noise(however_slow=False) else [guess]

    def _measured_noise(self, however_slow: bool) -> Noise | None:
        if self.flow.is_stand_in:
            return _STAND_IN_NOISE
        if self.small:
            return self.small[1]._measured_noise(however_slow)
        if self.stated_noise is not None:
            return Noise(*[self.stated_noise] * 3).at_least(Noise())
        if not (however_slow or self._is_noise_known or self._is_noise_cheap):
            return None
        samples = self.samples(self.conditions.original, self.original, held_out=False)
        return Noise.of(samples) if len(samples) > 1 else None

    @property
    def _is_noise_known(self) -> bool:
        return (self.conditions.original.key, self.original.method, False) in self._samples

    @property
    def _is_noise_cheap(self) -> bool:
        patience = self.conditions.settings.patience
        return patience is None or self._reordering_seconds <= patience / 2

    def samples(self, design: Design, measured: Measured, *, held_out: bool) -> list[Figures]:
        """The figures as written, and after each harmless reordering."""
        key = design.key, measured.method, held_out
        if self.small:
            return [measured.counted]
        if key not in self._samples:
            trial = self._trial(design, self.conditions.settings.jobs, checked=False)
            stimulus = self.conditions.stimulus(held_out=held_out)
            found = trial.reordered(self.methods[measured.method], self.cells, stimulus)
            self._samples[key] = found
        return [measured.counted, *self._samples[key]]

    def survey_seconds(self) -> float:
        """About what a survey, and the noise if that is still to come, add to a full score."""
        done = self._contenders()
        done += [method.name for method in self.flow.for_speed[:1] if self.fastest_allowed]
        left = self._side_by_side([time for name, time in self.seconds.items() if name not in done])
        return left + self._reordering_seconds * (self._is_noise_cheap and not self._is_noise_known)

    def luck_seconds(self) -> float:
        """What it takes besides, to tell a small gain from luck."""
        return self._reordering_seconds * (1 if self._is_noise_cheap or self._is_noise_known else 2)

    @property
    def _reordering_seconds(self) -> float:
        count = 0 if self.small else reorderings(self.cells)
        return self._side_by_side([self.seconds[self.method]] * count)

    def _side_by_side(self, times: Sequence[float]) -> float:
        return max(sum(times) / self.conditions.settings.jobs, *times, 0.0)

    def quick(self, design: Design, parent: Score | None = None) -> Score:
        """A screen: the recipe that counted for the parent, and no check of its netlist.

        If this misses timing, the full score may still find a faster and larger netlist in time. A
        design with no clear gain under that recipe is tried under others that it may now suit.
        """
        figures = self.cost_function.original
        name = str(parent.details.get("recipe")) if parent else ""
        name = name if name in figures else self.method
        score = self._screen(design, name, parent)
        pace = score.metrics["delay"] / (figures[name].delay or 1.0)
        limit = self.cost_function.limit or math.inf
        others = [n for n in self._contenders(name) if figures[n] != figures[name]]
        timely = [n for n in others if min(pace, 1.0) * figures[n].delay <= limit]
        for other in timely[: 1 + (self.cells <= _FEW_CELLS)]:
            if (
                not parent
                or score.cost <= _CLEAR_ESTIMATE * parent.cost
                or score.cost == parent.cost
            ):
                break
            second = self._screen(design, other, parent)
            score = min(score, second, key=lambda each: (not each.feasible, each.cost))
        return score

    def full(self, design: Design, parent: Score | None = None) -> Score:
        """The best checked netlist of the recipes in contention, and its breakdown."""
        measured = self.checked(design)
        name = measured.method
        score = self._scored(name, measured.counted, measured.powers.get(name), parent)
        return replace(score, details={**measured.score.details, **score.details})

    def checked(self, design: Design, *, held_out: bool = False) -> Measured:
        """Under the methods in contention alone."""
        if held_out and design.key in self._surveys:
            return self._surveys[design.key]
        if design == self.conditions.original and not held_out:
            return self.original
        if (design.key, held_out) not in self._latest:
            self._latest = {(design.key, held_out): self._checked(design, held_out)}
        return self._latest[design.key, held_out]

    def _checked(self, design: Design, held_out: bool) -> Measured:
        cost_function, trial = self.cost_function, self._trial(design, 1)
        trial.run(self.methods[name] for name in self._contenders())
        stimulus = self.conditions.stimulus(held_out=held_out)
        ranking = stimulus if cost_function.objective == "power" else None
        best = min(trial.figures(ranking).values(), key=cost_function.measure, default=None)
        if best is None or not cost_function.in_time(best):
            self._fall_back(trial, ranking)
        return self._measured(trial, cost_function, stimulus, lazily=True)

    def survey(self, design: Design) -> Measured:
        """For reports: every method, and power on the held-out stimulus."""
        if design.key not in self._surveys:
            trial = self._trial(design, self.conditions.settings.jobs)
            trial.run(self.methods.values())
            stimulus = self.conditions.stimulus(held_out=True)
            first = design == self.conditions.original
            known = trial.figures(stimulus) if first else self._first_survey().by_method
            self._surveys[design.key] = self._measured(trial, self.held_to(known), stimulus)
        return self._surveys[design.key]

    def held_to(self, original: Mapping[str, Figures]) -> CostFunction:
        """The cost function, with the original's figures on another stimulus."""
        known = self.cost_function.original
        return replace(self.cost_function, original={n: original.get(n, known[n]) for n in known})

    def fastest_delay(self, design: Design, enough: float) -> float:
        """The first that is within `enough`, or else the least."""
        if (design.key, enough) not in self._fastest:
            self._fastest = {(design.key, enough): self._built_for_speed(design, enough)}
        return self._fastest[design.key, enough]

    def _built_for_speed(self, design: Design, enough: float) -> float:
        trial, by_method = self._trial(design, 1), self.original.by_method
        names = [method.name for method in self.flow.for_speed if method.name in self.methods]
        for name in sorted(names, key=lambda name: by_method[name].delay):
            trial.run([self.methods[name]])
            if name in trial.outcomes and trial.outcomes[name].figures(None).delay <= enough:
                break
        if not trial.outcomes:
            raise trial.failure()
        return min(figures.delay for figures in trial.figures(None).values())

    def under(self, method: str, design: Design) -> Measured:
        """One method's netlist, with its breakdown, whether or not it is in time."""
        only = {method: self.original.by_method[method]}
        alone = replace(self.cost_function, limit=None, original=only)
        trial = self._trial(design, 1)
        trial.run([self.methods[method]])
        return self._measured(trial, alone, self.conditions.stimulus(), lazily=True)

    def time_used(self, design: Design) -> float:
        """The larger of its two delays, each as a share of its limit. Above 1, it misses timing."""
        limit = self.cost_function.limit
        if not limit or self.cost_function.chases_limit:
            return 0.0
        used = self.checked(design).counted.delay / limit
        return used if used > 1 else max(used, self.fastest_used(design))

    def fastest_used(self, design: Design) -> float:
        """Its fastest attainable delay, as a share of what is allowed. 0 where that is free."""
        if self.small:
            return self.small[1].fastest_used(self.small[0].of(design))
        allowed = self.fastest_allowed
        return self.fastest_delay(design, allowed) / allowed if allowed else 0.0

    def _first_survey(self) -> Measured:
        return self.survey(self.conditions.original)

    def _screen(self, design: Design, name: str, parent: Score | None) -> Score:
        trial = self._trial(design, 1, checked=False)
        trial.run([self.methods[name]])
        if fault := trial.faults.get(name):
            if isinstance(fault, ToolTimeoutError) or len(self.cost_function.original) == 1:
                raise fault
            return self.full(design)
        outcome = trial.outcomes[name]
        needs_power = "power" in AIMS[self.cost_function.objective]
        stimulus = self.conditions.stimulus() if needs_power else None
        return self._scored(name, outcome.figures(stimulus), outcome.power(stimulus), parent)

    def _scored(
        self, name: str, figures: Figures, power: Power | None, parent: Score | None
    ) -> Score:
        parent = parent or self.original.score
        # Each step answers for its own fall in power, so that none rides on another's gain.
        earlier, unearned = self.original.powers.get(self.cost_function.rival(name)), 1.0
        if power and parent.details.get("recipe") == name and "stimuli" in parent.details:
            earlier = replace(power, by_stimulus=parent.details["stimuli"])
            unearned = parent.details["unearned"]
        counts = "power" in AIMS[self.cost_function.objective]
        if counts and power and earlier and figures.power and self.power_doubt(earlier, power):
            was = statistics.fmean(earlier.by_stimulus.values())
            unearned *= max(1.0, was / figures.power)
        score = self.cost_function.score(name, figures, unearned)
        kept = Details(stimuli=power.by_stimulus, unearned=unearned) if power else Details()
        return replace(score, details={**score.details, **kept})

    def power_doubt(self, before: Power | None, after: Power | None) -> str | None:
        """Why a fall in power may not be believed: it rests on one guess at the workload."""
        if before is None or after is None:
            return None
        return after.doubt(before, self.noise().power)

    def _fall_back(self, trial: Trial, stimulus: Stimulus | None) -> None:
        """The next best recipes, until one is in time and the rest are too far behind it."""
        cost_function = self.cost_function
        figures = cost_function.original
        for name in sorted(figures, key=lambda each: cost_function.measure(figures[each])):
            timely = [n for n, one in trial.figures(stimulus).items() if cost_function.in_time(one)]
            if all(name in self._contenders(rival) for rival in timely):
                trial.run([self.methods[name]])

    def _contenders(self, rival: str | None = None) -> list[str]:
        """Those that the original shows near to `rival` or the one that counts, the best first."""
        measure, original = self.cost_function.measure, self.cost_function.original
        lag, fewest = _IF_SMALL if self.cells <= _FEW_CELLS else (_CONTENDING, 0)
        bar = lag * measure(original[rival or self.method])
        ranked = sorted(original, key=lambda name: measure(original[name]))
        return [
            n for place, n in enumerate(ranked) if place < fewest or measure(original[n]) <= bar
        ]

    def _trial(self, design: Design, jobs: int, *, checked: bool = True) -> Trial:
        return self.conditions.trial(design, self.flow.slowness, jobs, checked=checked)

    def _measured(
        self,
        trial: Trial,
        cost_function: CostFunction,
        stimulus: Stimulus | None,
        *,
        lazily: bool = False,
    ) -> Measured:
        """`lazily`, power is estimated only where it counts."""
        ranking = None if lazily and cost_function.objective != "power" else stimulus
        by_method = trial.figures(ranking)
        competing = {name: by_method[name] for name in by_method if name in cost_function.original}
        if not competing:
            raise trial.failure()
        name = cost_function.ranked(competing)[0]
        outcome = trial.outcomes[name]
        by_method[name] = outcome.figures(stimulus)
        estimated = competing if ranking else [name]
        powers = {n: found for n in estimated if (found := trial.outcomes[n].power(stimulus))}
        score = cost_function.score(name, by_method[name])
        shown = {
            n: RecipeFigures(
                area=f.area, delay=f.delay, power=f.power, in_time=cost_function.in_time(f)
            )
            for n, f in by_method.items()
        }
        details = Details(recipes=shown, notes=trial.notes(), timed_out=trial.timed_out)
        delays = {}
        if outcome.mapped and trial.checker:
            details |= break_down(trial.design, trial.checker, outcome.mapped, powers.get(name))
            delays = timer.input_delays(outcome.mapped.circuit, outcome.mapped.timing)
        score = replace(score, details={**score.details, **details})
        slack = None if self.limit.ns is None else self.limit.ns - by_method[name].delay
        if slack and not by_method[name].delay and outcome.mapped:
            slack = outcome.mapped.slack
        return Measured(by_method, name, score, powers, delays, slack)


def _run_first(
    trial: Trial, flow: Flow, conditions: Conditions, limit: DelayLimit, *, is_shared: bool
) -> None:
    """Against the clock, it does not wait long for what the figures can do without."""
    settings, wanted = conditions.settings, (*flow.methods, *flow.for_speed)
    # Only a limit that follows the smallest netlist can do without the fast recipes.
    needs_speed = limit.ns is not None or (limit.factor or 1) < 1 or settings.objective == "delay"
    if settings.patience is not None and flow.is_pinned:
        patience = flow.slowness * settings.patience
        # On a core that would be idle, there is nothing to lose by starting at once.
        at_once = wanted if settings.jobs > 1 else flow.methods
        trial.run(
            at_once, {m.name: patience for m in at_once if is_shared or m not in flow.methods}
        )
        if trial.outcomes:
            trial.run_in_haste(flow.for_speed, patience)
        return
    if settings.patience is not None and not needs_speed:
        for_speed = list(map(recipes.built_in, recipes.FOR_SPEED))
        trial.run(method for method in flow.methods if method not in for_speed)
        trial.run_in_haste([m for m in flow.methods if m in for_speed], settings.patience)
    trial.run(wanted)


def _among(figures: Mapping[str, Figures], methods: Sequence[Method]) -> dict[str, Figures]:
    return {method.name: figures[method.name] for method in methods if method.name in figures}
