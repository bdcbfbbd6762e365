"""Where a version stands in the flows that count, and by which path it misses timing."""

import statistics
from dataclasses import dataclass

from rtlevolve.core.edit import Json
from rtlevolve.hdl.design import Design
from rtlevolve.optimize.briefing import critical_path, every_line
from rtlevolve.ppa import verdict
from rtlevolve.ppa.cost_function import Noise
from rtlevolve.ppa.flow_scorer import FlowScorer
from rtlevolve.ppa.scorer import Scorer


@dataclass(frozen=True)
class TimingMiss:
    """A netlist that misses timing."""

    recipe: str
    is_fastest: bool
    """It is the one that is built for speed, and not the one whose area counts."""
    metrics: dict[str, float]
    limit: float
    path: list[Json]


@dataclass(frozen=True)
class InFlow:
    title: str
    metrics: dict[str, float]
    """With "fastest delay", where that is limited too."""
    limits: dict[str, float]
    ratio: float
    """Its cost over the original's."""
    gains: bool
    objection: str | None = None
    late: TimingMiss | None = None


@dataclass(frozen=True)
class Standing:
    flows: list[InFlow]
    fault: str | None = None
    """What the testbench found."""

    @property
    def ratio(self) -> float:
        return statistics.geometric_mean(flow.ratio for flow in self.flows)

    @property
    def objection(self) -> str | None:
        return next((f"in {f.title}, {f.objection}" for f in self.flows if f.objection), None)

    @property
    def is_allowed(self) -> bool:
        return not (self.fault or self.objection)

    @property
    def gains(self) -> bool:
        return any(flow.gains for flow in self.flows)

    @property
    def is_near_miss(self) -> bool:
        """It would gain, were it not for timing."""
        return self.gains and any(flow.late and flow.objection for flow in self.flows)


def standing_of(scorer: Scorer, design: Design) -> Standing:
    return Standing([_in_flow(judge, design) for judge in scorer.judges])


def _in_flow(judge: FlowScorer, design: Design) -> InFlow:
    measured, cost_function = judge.checked(design), judge.cost_function
    is_original = design == judge.conditions.original
    metrics = dict(measured.counted.metrics)
    limits = {} if cost_function.limit is None else {"delay": cost_function.limit}
    objection = None if is_original else verdict.objection(judge, design)
    late, usual = None, measured.by_method.get(judge.method)
    if allowed := judge.fastest_allowed:
        fastest = judge.fastest(measured) if is_original else judge.fastest_delay(design, allowed)
        metrics["fastest delay"], limits["fastest delay"] = fastest or 0.0, allowed
    pays_for_it = objection or measured.method != judge.method
    if pays_for_it and usual and not cost_function.in_time(usual):
        late = _timing_miss(judge, design, judge.method, limits["delay"], is_fastest=False)
    if allowed and not late and metrics["fastest delay"] > allowed:
        known = [m.name for m in judge.flow.for_speed if m.name in judge.original.by_method]
        name = min(known, key=lambda name: judge.original.by_method[name].delay)
        late = _timing_miss(judge, design, name, allowed, is_fastest=True)
    ratio = measured.score.cost / judge.original.score.cost
    gains = ratio < 1 - Noise().in_cost(cost_function.objective)
    return InFlow(judge.flow.title, metrics, limits, ratio, gains, objection, late)


def _timing_miss(
    judge: FlowScorer, design: Design, name: str, limit: float, *, is_fastest: bool
) -> TimingMiss:
    measured = judge.under(name, design)
    path = critical_path(every_line(design.texts), measured.score)
    return TimingMiss(name, is_fastest, dict(measured.counted.metrics), limit, path)
