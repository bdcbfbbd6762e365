"""Searches LibreLane's own settings, which often gain more than any edit of the RTL does."""

import json
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from rtlevolve.core.errors import ToolError
from rtlevolve.core.text import TextFile
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.ppa import verdict
from rtlevolve.ppa.cost_function import AIMS
from rtlevolve.ppa.flow_scorer import FlowScorer
from rtlevolve.ppa.flows import open_flow
from rtlevolve.ppa.flows.config_file import Setting
from rtlevolve.ppa.flows.flow import Method
from rtlevolve.ppa.flows.variables import STRATEGIES
from rtlevolve.ppa.measure import Figures
from rtlevolve.ppa.results import FlowFigures
from rtlevolve.ppa.scorer import Scorer
from rtlevolve.ppa.settings import DelayLimit

_FEWEST_GATED = 4
_LEAST_GAIN = 0.01
_FINALISTS = 2

Changes = Mapping[str, Setting]


@dataclass(frozen=True)
class Tuning:
    """Settings that gain beyond noise with no edit. Their netlist matched the RTL in simulation."""

    changes: Changes
    before: FlowFigures
    after: FlowFigures
    gain: float
    """As that of a flow's result."""
    config: TextFile | None
    """As it was read. With none, the settings are only advice."""
    text: str | None
    """The config with the changes made."""

    @property
    def title(self) -> str:
        return f"Set {_listed(self.changes)}"

    @property
    def advice(self) -> str:
        was, now = self.before.metrics, self.after.metrics
        moves = ", ".join(f"{m} {now[m] / was[m] - 1:+.1%}" for m in now if was.get(m))
        return (
            f"with no edit at all, setting {_listed(self.changes)} in LibreLane's config gives "
            f"{moves}; the figures here leave that out, and --flow-config makes it a patch"
        )


def tune(scorer: Scorer, seconds: float | None = None) -> tuple[Scorer, Tuning | None]:
    """One setting at a time, each on top of those that have paid, for about `seconds` at most.

    The scorer that comes back has the new settings only if there is a config to patch.
    """
    if scorer.flow_name not in ("librelane", "open"):
        return scorer, None
    subject = scorer.small[1] if scorer.small else scorer
    search = _SettingSearch(subject, time.monotonic() + (math.inf if seconds is None else seconds))
    for alternatives in _alternatives(subject):
        search.step(alternatives)
    if not search.changes:
        return scorer, None
    project, judge, kept, best = scorer.project, subject.judges[0], search.changes, search.best
    before, after = (verdict.flow_figures(one, subject.design) for one in (judge, best))
    if project.config is None:
        return scorer, Tuning(kept, before, after, _gain(judge, best), None, None)
    tuned = scorer.retuned(project.with_settings(kept), _what_is_left(judge, before, after))
    if scorer.small:
        judge, best = scorer.judges[0], tuned.judges[0]
        before, after = (verdict.flow_figures(one, scorer.design) for one in (judge, best))
        if _gain(judge, best) <= _LEAST_GAIN or not judge.cost_function.in_time(
            best.original.counted
        ):
            return scorer, None
    variables = project.variables
    edited = project.config.with_settings(kept, variables.PDK, variables.STD_CELL_LIBRARY)
    return tuned, Tuning(
        kept, before, after, _gain(judge, best), project.config.file, edited.file.text
    )


def _gain(judge: FlowScorer, tuned: FlowScorer) -> float:
    before, after = (each.survey(judge.conditions.original).counted for each in (judge, tuned))
    if judge.cost_function.chases_limit and after.delay < before.delay:
        return 1 - after.delay / before.delay
    plain = replace(judge.cost_function, towards_limit=False)
    return 1 - plain.score(plain.recipe, after).cost / plain.score(plain.recipe, before).cost


def _alternatives(scorer: Scorer) -> Iterator[list[Changes]]:
    """For each setting, the values to try. Those that decide the structure come first."""
    variables, library = scorer.project.variables, scorer.library
    if any(each.operator == "*" for each in build_system(scorer.design).graph.operations):
        yield [{"SYNTH_MUL_BOOTH": not variables.SYNTH_MUL_BOOTH}]
    adders = {"YOSYS": True, "RCA": variables.SYNTH_RCA_MAP, "CSA": variables.SYNTH_CSA_MAP}
    yield [{"SYNTH_ADDER_TYPE": kind} for kind, is_there in adders.items() if is_there]
    gate = library[library.clock_gate] if library.clock_gate else None
    if variables.SYNTH_CLOCKGATE_MIN_WIDTH is None:
        gating: dict[str, Setting] = {"SYNTH_CLOCKGATE_MIN_WIDTH": _FEWEST_GATED}
        if variables.SYNTH_CLOCKGATE_POSEDGE_ICG:
            yield [gating]
        # LibreLane would leave a test enable open.
        elif gate and len(gate.clock_gate_enables) == 1:
            pins = (gate.inputs[i] for i in (*gate.clock_gate_enables, gate.clock_pins[0]))
            cell = "/".join((gate.name, *pins, gate.outputs[0]))
            yield [gating | {"SYNTH_CLOCKGATE_POSEDGE_ICG": cell}]
    needs_speed = (
        scorer.judges[0].cost_function.chases_limit or scorer.settings.objective == "delay"
    )
    if needs_speed or variables.is_buffered:
        yield [{"SYNTH_STRATEGY": name} for name in STRATEGIES]
    # They differ by little, which is worth a patch but not advice. The others are never smaller.
    elif scorer.project.config is not None:
        yield [{"SYNTH_STRATEGY": name} for name in STRATEGIES[:3]]


class _SettingSearch:
    """Our own recipes pick among the values, and then the flow itself must agree."""

    def __init__(self, scorer: Scorer, deadline: float) -> None:
        self._scorer = scorer
        self._judge = scorer.judges[0]
        self._deadline = deadline
        self.best = self._judge
        self.changes: Changes = {}

    def step(self, alternatives: list[Changes]) -> None:
        now, tried = self._scorer.project.with_settings(self.changes), []
        for changes in alternatives:
            project = now.with_settings(changes)
            if project == now or time.monotonic() > self._deadline:
                continue
            was: Figures | None
            if "SYNTH_STRATEGY" in changes:
                was, found = self.best.original.counted, self._try(open_flow.recipe(project))
            else:
                was, found = (self._try(open_flow.stand_in(p).methods[0]) for p in (now, project))
            if was and found and (ratio := self._cost(found) / self._cost(was)) < 1 - _LEAST_GAIN:
                tried.append((ratio, {**self.changes, **changes}))
        for _, changes in sorted(tried, key=lambda each: each[0])[:_FINALISTS]:
            if tuned := self._confirmed(changes):
                self.best, self.changes = tuned, changes
                return

    def _cost(self, figures: Figures) -> float:
        return self._judge.cost_function.score(self._judge.method, figures).cost

    def _try(self, method: Method) -> Figures | None:
        conditions = self._scorer.conditions
        trial = conditions.trial(conditions.original, open_flow.SLOWNESS, 1, checked=False)
        trial.run([method])
        return trial.figures(conditions.stimulus()).get(method.name)

    def _confirmed(self, changes: Changes) -> FlowScorer | None:
        """The flow with those settings, if its netlist is right, within the limits, and better."""
        scorer, judge = self._scorer, self._judge
        flow = scorer.choose(scorer.project.with_settings(changes)).judges[0]
        # Advice is about the strategy in use, and is not worth the fastest netlist's time.
        for_speed = () if scorer.project.config is None else flow.for_speed
        flow = replace(flow, for_a_clock=(), for_speed=for_speed)
        try:
            tuned = FlowScorer.of(flow, scorer.conditions, judge.limit, is_shared=False)
        except ToolError:
            # The flow fails or miscompiles under these settings, which rules them out.
            return None
        noise, figures = judge.measure_noise(), tuned.original.counted
        cost_function = replace(judge.cost_function, noise=judge.allowance(noise))
        aims = (*AIMS[cost_function.objective], *["delay"] * cost_function.chases_limit)
        was, now = self.best.original.counted.metrics, figures.metrics
        is_real = any(now[m] < was[m] * (1 - getattr(noise, m)) for m in aims)
        is_better = is_real and self._cost(figures) < self._cost(self.best.original.counted)
        allowed = judge.fastest_allowed if for_speed else None
        is_fast = allowed is None or (tuned.fastest(tuned.original) or math.inf) <= allowed
        is_in_limits = is_fast and cost_function.score(judge.method, figures).feasible
        return tuned if is_better and is_in_limits and tuned.is_simulated else None


def _what_is_left(judge: FlowScorer, before: FlowFigures, after: FlowFigures) -> DelayLimit:
    """A margin is of the design as it came, so the settings and the edits share it."""
    if judge.limit.factor is None:
        return judge.limit
    pairs = (before.delay, after.delay), (before.fastest_delay, after.fastest_delay)
    used = max((new / old for old, new in pairs if old and new), default=1.0)
    return replace(judge.limit, factor=max(judge.limit.factor / used, min(judge.limit.factor, 1)))


def _listed(changes: Changes) -> str:
    return " and ".join(f"{name} to {json.dumps(value)}" for name, value in changes.items())
