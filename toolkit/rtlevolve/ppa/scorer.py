"""Scores the versions of one design in the flows that count, all against the original.

`quick` is an estimate, perhaps a stand-in's. `full` spends the real flows on a contender, and
`figures`, `compare` and `final` give what is reported.
"""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from rtlevolve.core.candidate import Score
from rtlevolve.core.details import Details
from rtlevolve.core.digest import digest
from rtlevolve.core.errors import InputError, ToolError, ToolTimeoutError
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.ppa import recipes, verdict
from rtlevolve.ppa.circuit import GateCircuit
from rtlevolve.ppa.combining import (
    combined,
    faults_of,
    relative_cost,
    scaled,
    stored,
    with_miniature,
)
from rtlevolve.ppa.conditions import Conditions
from rtlevolve.ppa.cost_function import AIMS
from rtlevolve.ppa.final_score import final_score, stock_figures, stock_seconds
from rtlevolve.ppa.flow_scorer import FlowScorer
from rtlevolve.ppa.flows.choice import Choice, choose_flows, flow_name, liberty_files
from rtlevolve.ppa.flows.config_file import ConfigFile
from rtlevolve.ppa.flows.flow import Flow
from rtlevolve.ppa.flows.project import Project
from rtlevolve.ppa.liberty.library import Library, load_library
from rtlevolve.ppa.measure import Figures
from rtlevolve.ppa.miniature import Miniature, find_miniature
from rtlevolve.ppa.power.activity import Activity, plan_activity
from rtlevolve.ppa.power.workload import Workload
from rtlevolve.ppa.results import FlowComparison, FlowFigures
from rtlevolve.ppa.settings import DelayLimit, ScoreSettings
from rtlevolve.ppa.synthesis import LARGE, Synthesiser
from rtlevolve.ppa.timing.target import Target, find_target
from rtlevolve.tools.threads import side_by_side

_QUICK_SECONDS = 3.0
"""A user's script that takes no longer than this needs no stand-in."""
_PLAIN_LOSS = 1.05
"""A screen that is this much worse in one flow need not be run in another."""
_MEASURING = 1.25
"""Checking a netlist and finding its power add to the time that it took to make."""
_STAND_IN_ERROR = 0.015
_ONE_RECIPE_ERROR = 0.05
"""An estimate runs the recipe that counted for the parent, and an edit may suit another."""


@dataclass(eq=False)
class Scorer:
    """Picklable. `of` makes one, by running each flow on the original."""

    design: Design
    settings: ScoreSettings
    flow_name: str | None
    library: Library
    project: Project
    synthesiser: Synthesiser
    activity: Activity
    target: Target
    inputs: tuple[str, ...]
    """The files that decide the figures, besides the sources, recipes and waveform."""
    _notes: list[str]
    _stock: dict[str, Figures | ToolError | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        original: Design,
        settings: ScoreSettings = ScoreSettings(),  # noqa: B008
        clocking: Clocking | None = None,
        *,
        searches: bool = True,
    ) -> "Scorer":
        DelayLimit.parse(settings.max_delay)
        name = flow_name(settings)
        config = ConfigFile.read(settings.flow_config) if settings.flow_config else None
        liberty = liberty_files(settings, config)
        library = load_library(liberty, settings.dont_use)
        project = Project.load(original, library, liberty, config)
        synthesiser = Synthesiser.fitted_to(original, library)
        plain = synthesiser.plain(original)
        notes = list(_check_library(library, plain, settings))
        if name in ("librelane", "open") and not liberty:
            notes.append("the figures are on the bundled library: give --liberty for yours")
        activity = plan_activity(original, plain, clocking, settings.workload)
        target = find_target(original, plain.netlist, activity.checking.clocks, settings, project)
        notes += [*activity.notes, *target.notes]
        inputs = tuple(dict.fromkeys((*map(str, liberty), *project.inputs, *target.inputs)))
        scorer = Scorer(
            original, settings, name, library, project, synthesiser, activity, target, inputs, notes
        )
        if searches and len(plain.netlist.kinds) > LARGE:
            scorer = scorer._with_miniature(clocking)
        choice = scorer.choose(project)
        scorer._start(choice if searches else replace(choice, guides=()), target.limit)
        return scorer

    def _with_miniature(self, clocking: Clocking | None) -> "Scorer":
        settings = self.settings
        # A recording and a user's script each fit the design at its own size alone.
        needs_workload = settings.workload.path and "power" in AIMS[settings.objective]
        if needs_workload or settings.flow_command or not (found := find_miniature(self.design)):
            return self
        try:
            small = Scorer.of(
                found.of(self.design), replace(settings, workload=Workload()), clocking
            )
        except (InputError, ToolError) as error:
            self._notes.append(f"edits cannot be ranked at {found.values}: {error.cause}")
            return self
        self._notes.append(
            f"edits were ranked, and the noise and the fastest delay measured, at {found.values}"
        )
        return ArrayScorer(**vars(self), miniature=found, small=small)

    def choose(self, project: Project) -> Choice:
        return choose_flows(self.settings, project, self.target.limit.ns, self.target.sdc)

    def retuned(self, project: Project, limit: DelayLimit) -> Self:
        """The same run, with other settings of its flow."""
        other = copy.copy(self)
        other.project = project
        other._start(self.choose(project), limit)
        return other

    def _start(self, choice: Choice, limit: DelayLimit) -> None:
        self.conditions = Conditions(
            self.design, self.settings, self.synthesiser, self.activity, self.target.clock
        )
        self._start_flows(choice, limit)

    def _start_flows(self, choice: Choice, limit: DelayLimit) -> None:
        self.judges = [self._first_judge(choice, limit)]
        first = self.judges[0]
        is_quick = first.flow.name == "command" and first.seconds[first.method] <= _QUICK_SECONDS
        guides = [first.flow] if is_quick else choice.guides
        self.guides: list[FlowScorer] = []
        for flow in choice.judges[1:]:
            self.judges += self._unless_it_fails(flow, limit)
        for flow in guides:
            if flow is first.flow:
                self.guides.append(first)
                continue
            # A guide's delays are not its judge's, so it gets the same share of room.
            judge = self.judges[-1]
            bound, delay = judge.cost_function.limit, judge.original.counted.delay
            room = DelayLimit(factor=bound / delay) if bound and delay else DelayLimit()
            has_twin = len(self.judges) == len(choice.judges)
            self.guides += self._unless_it_fails(flow, room if has_twin else limit)
        if len(self.judges) < len(choice.judges) and len(self.guides) > 1:
            self.judges.append(self.guides[-1])
        self.guides = [guide.ready_to_steer() for guide in self.guides or [first]]
        self.original = first.original.score
        if not self.steers_itself:
            starts = (
                [each.original.score for each in flows] for flows in (self.judges, self.guides)
            )
            self.original = combined(self.judges, *starts)
        used = max(judge.time_used(self.design) for judge in self.judges)
        self.original = replace(self.original, details={**self.original.details, "time_used": used})

    def _first_judge(self, choice: Choice, limit: DelayLimit) -> FlowScorer:
        flow, is_shared = choice.judges[0], len(choice.judges) > 1
        try:
            judge = FlowScorer.of(flow, self.conditions, limit, is_shared=is_shared)
        except ToolError as error:
            if flow.name == "recipes" and not isinstance(error, ToolTimeoutError):
                fix = "correct the recipe, or score without --recipe"
                raise InputError(error.cause, fix=fix) from None
            if flow.is_pinned and not error.place:
                fix = "a netlist must be of the cells of --liberty, and behave as the RTL does"
                cause = f"{flow.title} gives no figures for the original: {error.cause}"
                raise type(error)(
                    cause, fix=fix * ("netlist" in cause or "cells" in cause)
                ) from None
            raise
        if judge.original.counted.power is not None or "power" not in AIMS[self.settings.objective]:
            return judge
        if self.settings.objective == "power":
            fix = "have it write a netlist or a power figure, or use --objective area"
            raise InputError(f"{flow.title} gives no power", "--flow-command", fix)
        self._notes.append(f"{flow.title} gives no power, so the objective is area")
        self.settings = replace(self.settings, objective="area")
        self.conditions = replace(self.conditions, settings=self.settings)
        return self._first_judge(choice, limit)

    def _unless_it_fails(self, flow: Flow, limit: DelayLimit) -> list[FlowScorer]:
        try:
            return [FlowScorer.of(flow, self.conditions, limit, is_shared=self.flow_name is None)]
        except ToolError as error:
            self._notes.append(f"{flow.title} is left out: {error.cause}")
            return []

    @property
    def steers_itself(self) -> bool:
        """One flow is quick enough both to estimate and to judge."""
        return self.guides == self.judges[:1]

    @property
    def max_delay(self) -> float | None:
        return self.judges[0].cost_function.limit

    @property
    def flows(self) -> tuple[Flow, ...]:
        return tuple(judge.flow for judge in self.judges)

    @property
    def notes(self) -> list[str]:
        """What the user should know: methods that dropped out, parts that are not counted."""
        own = [note for judge in self.judges for note in judge.notes]
        return list(dict.fromkeys([*self._notes, *own]))

    @property
    def noise_floor(self) -> float:
        """As a fraction of the search's cost. A smaller gain is no gain."""
        return self._floor(self.guides)

    def measure_noise_floor(self) -> float:
        """The same, in the real flows."""
        return self._floor(self.judges)

    def _floor(self, flows: list[FlowScorer]) -> float:
        return min(each.noise().in_cost(self.settings.objective) for each in flows) / len(flows)

    @property
    def final_seconds(self) -> float:
        """About how long `final` takes on a rewrite that has its full score."""
        syntheses = sum(judge.survey_seconds() for judge in self.judges)
        return _MEASURING * (syntheses + 2 * stock_seconds(self.judges[0]))

    @property
    def luck_seconds(self) -> float:
        """What `final` takes besides, on a gain that is small enough to be luck."""
        return sum(judge.luck_seconds() for judge in self.judges)

    @property
    def identity(self) -> str:
        """Differs if the search's scores would."""
        return digest([each.original.score.metrics for each in (*self.judges, *self.guides)])

    @property
    def summary(self) -> str:
        lines = []
        for judge in self.judges:
            figures, limit = judge.original.counted, judge.cost_function.limit
            bound = "no limit" if limit is None else f"limit {limit:.2f}"
            if limit is not None and judge.cost_function.chases_limit:
                bound = f"misses the limit of {limit:.2f}, so speed comes first"
            where = f"{figures.delay:.2f} ns ({bound}) in {judge.flow.title}"
            lines.append(f"area {figures.area:,.0f}, delay {where}")
        return f"original: {'; '.join(lines)}"

    @property
    def estimate_error(self) -> float:
        """The share by which `quick` may well overstate a cost."""
        if not self.steers_itself:
            return _STAND_IN_ERROR
        return _ONE_RECIPE_ERROR * (len(self.guides[0].cost_function.original) > 1)

    def quick(self, design: Design, parent: Score | None = None) -> Score:
        """The parent's figures, changed as one unchecked synthesis for each guide changes."""
        parent = parent or self.original
        if self.steers_itself:
            return self.guides[0].quick(design, parent)
        old, new = stored(parent, "guides"), self._guided(design, parent)
        ratio = relative_cost(self.guides, new) / relative_cost(self.guides, old)
        return scaled(parent, ratio, old[0], new[0], faults_of(self.guides, new))

    def full(self, design: Design, parent: Score | None = None, bar: float = math.inf) -> Score:
        """By the real flows, with the cost traced to source lines.

        The limits that take more synthesis to check are checked only on a gain within `bar`.
        """
        if design == self.design:
            return self.original
        return self._judged(design, parent or self.original, bar)

    def is_slow_but_sure(self, design: Design, parent: Score, bar: float) -> bool:
        """Its full score will take long and all but surely hold, so other work need not wait."""
        return False

    def _judged(self, design: Design, parent: Score, bar: float) -> Score:
        if self.steers_itself:
            return self._held_to_limits(design, self.judges[0].full(design, parent), bar)
        if bar < parent.cost and (refused := self._refused_at_once(design, parent)):
            return refused
        found = self._in_each_flow(design, parent, 1)
        if self.guides and "lines" not in found.details:
            traced = self.guides[0].checked(design).score.details
            found = replace(found, details={**traced, **found.details})
        return self._held_to_limits(design, found, bar)

    def _refused_at_once(self, design: Design, parent: Score) -> Score | None:
        """If the quick first flow objects, the slow one's stand-in says enough of a near miss."""
        first = self.judges[0]
        if self.guides[0] is not first or len(self.guides) != len(self.judges):
            return None
        judged, guided = stored(parent, "judges"), stored(parent, "guides")
        if (own := first.full(design, judged[0])).feasible:
            return None
        now = self._guided(design, parent)
        others = zip(judged[1:], guided[1:], now[1:], strict=True)
        estimates = (scaled(was, new.cost / old.cost, old, new, ()) for was, old, new in others)
        found = combined(self.judges, [own, *estimates], now)
        return replace(found, details={**found.details, "time_used": first.time_used(design)})

    def _in_each_flow(self, design: Design, parent: Score, jobs: int) -> Score:
        pairs = list(zip(self.judges, stored(parent, "judges"), strict=True))
        scores = side_by_side(lambda pair: pair[0].full(design, pair[1]), pairs, jobs)
        return combined(self.judges, scores, self._guided(design, parent))

    def _held_to_limits(self, design: Design, found: Score, bar: float) -> Score:
        if found.cost > bar or found.cost >= self.original.cost:
            return found
        used = 0.0
        for judge in reversed(self.judges):
            used = max(used, judge.time_used(design)) if used <= 1 else used
        faults = list(filter(None, [self.objection(design)]))
        if self.steers_itself and not found.feasible:
            faults = list(found.details["faults"])
        details: Details = {**found.details, "faults": faults, "time_used": used}
        return replace(found, feasible=not faults, details=details)

    def objection(self, design: Design) -> str | None:
        """Why the users of one of the flows would regret this rewrite."""
        if design == self.design:
            return None
        # The open flow has the most to add to what the search has seen.
        for judge in reversed(self.judges):
            if loss := verdict.objection(judge, design):
                return f"in {judge.flow.title}, {loss}"
        return None

    def figures(self, design: Design, *, first_only: bool = False) -> dict[str, FlowFigures]:
        """Of the netlist that counts in each flow. `compare` adds the curves."""
        judges = self.judges[:1] if first_only else self.judges
        return {judge.flow.name: verdict.counted_figures(judge, design) for judge in judges}

    def pays(self, earlier: Design, later: Design) -> bool:
        """The step between two versions gains more than the noise, in some flow."""
        return any(verdict.pays(judge, earlier, later) for judge in self.judges)

    def compare(self, design: Design) -> FlowComparison:
        flows = tuple(verdict.flow_result(judge, design) for judge in self.judges)
        return FlowComparison(flows, verdict.slower_inputs(self.judges[0], design))

    def final(self, design: Design) -> Score:
        """The first flow's figures and breakdown. The cost falls by the comparison's gain."""
        score = final_score(self.judges[0], design, self.compare(design), self._stock_figures)
        notes = list(dict.fromkeys([*score.details["notes"], *self.notes]))
        return replace(score, details={**score.details, "notes": notes})

    def export_recipe(self) -> Mapping[str, str]:
        """Files by name, with which plain Yosys runs the recipe that counts for the original.

        There are none for a user's own script.
        """
        method = self.judges[0].methods[self.judges[0].method]
        recipe = method if isinstance(method, recipes.Recipe) else method.twin
        return recipes.export(recipe, self.library, self.design.top) if recipe else {}

    def _guided(self, design: Design, parent: Score) -> list[Score]:
        scores: list[Score] = []
        for guide, was in zip(self.guides, stored(parent, "guides"), strict=True):
            is_lost = scores and scores[0].cost > _PLAIN_LOSS * self.guides[0].original.score.cost
            scores.append(was if is_lost and self.flow_name is None else guide.quick(design, was))
        return scores

    def _stock_figures(self, design: Design) -> Figures | ToolError | None:
        if design.key not in self._stock:
            self._stock[design.key] = stock_figures(self.judges[0], design)
        return self._stock[design.key]


@dataclass(eq=False)
class ArrayScorer(Scorer):
    """Estimates are of a large array's miniature, and only a contender is synthesised whole."""

    miniature: Miniature = field(kw_only=True)
    small: Scorer = field(kw_only=True)

    def retuned(self, project: Project, limit: DelayLimit) -> Self:
        return Scorer.retuned(
            replace(self, small=self.small.retuned(project, limit)), project, limit
        )

    def _start_flows(self, choice: Choice, limit: DelayLimit) -> None:
        """With no clock to meet, each flow runs only the method that counts in miniature."""

        def judge_like(model: FlowScorer) -> FlowScorer:
            flow = replace(model.flow, for_speed=())
            if limit.ns is None:
                flow = replace(flow, methods=(model.methods[model.method],), for_a_clock=())
            judge = FlowScorer.of(flow, patient, limit, is_shared=model.cost_function.is_shared)
            judge.small = self.miniature, model
            return judge

        patient = replace(self.conditions, settings=replace(self.settings, patience=None))
        self.judges = side_by_side(judge_like, self.small.judges, self.settings.jobs)
        self.guides = []
        start = combined(self.judges, [judge.original.score for judge in self.judges], [])
        self.original = with_miniature(start, self.small.original)

    @property
    def noise_floor(self) -> float:
        return self.small.noise_floor

    def quick(self, design: Design, parent: Score | None = None) -> Score:
        parent = parent or self.original
        was = stored(parent, "miniature")[0]
        now = self.small.quick(self.miniature.of(design), was)
        return scaled(parent, now.cost / was.cost, was, now, now.details["faults"])

    def is_slow_but_sure(self, design: Design, parent: Score, bar: float) -> bool:
        return self._in_miniature(design, parent, bar)[1]

    def _in_miniature(self, design: Design, parent: Score, bar: float) -> tuple[Score, bool]:
        """Its full score there, and whether that is worth synthesising the whole."""
        was = stored(parent, "miniature")[0]
        small_bar = bar * (1 + _STAND_IN_ERROR) * was.cost / parent.cost
        now = self.small.full(self.miniature.of(design), was, small_bar)
        return now, now.cost <= small_bar and (now.feasible or bar >= parent.cost)

    def _judged(self, design: Design, parent: Score, bar: float) -> Score:
        now, holds = self._in_miniature(design, parent, bar)
        if not holds:
            was = stored(parent, "miniature")[0]
            score = scaled(parent, now.cost / was.cost, was, now, now.details["faults"])
            inherited = Details(judges=parent.details["judges"], guides=[])
            return with_miniature(replace(score, details={**now.details, **inherited}), now)
        # Its few contenders each take long, and little else is left to do meanwhile.
        found = self._in_each_flow(design, parent, self.settings.jobs)
        return with_miniature(self._held_to_limits(design, found, bar), now)


def _check_library(library: Library, plain: GateCircuit, settings: ScoreSettings) -> list[str]:
    for kind, what in (("$_DFFSR_PPP_", "flip-flop"), ("$_DLATCHSR_PPP_", "latch")):
        if kind in plain.netlist.kinds and what not in library.storage:
            cause = f"the library has no usable {what}, and the design needs one"
            fix = "give a library that holds its sequential cells too"
            raise InputError(cause, library.place, fix)
    if library.has_power:
        return library.notes
    cause = "the library has no internal_power tables"
    if not library.voltage:
        cause = "the library states no supply voltage (nom_voltage)"
    if "power" in AIMS[settings.objective]:
        fix = "give a library with power figures, or use --objective area"
        raise InputError(f"{cause}, so power cannot be estimated", library.place, fix)
    return [f"{cause}, so power is not estimated", *library.notes]
