"""Searches LibreLane's own settings, which often gain more than any edit of the RTL does."""

import itertools
import json
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from rtlevolve.core.errors import ToolError
from rtlevolve.core.text import TextFile
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.ppa import verdict
from rtlevolve.ppa.cost_function import AIMS, Noise
from rtlevolve.ppa.flow_scorer import FlowScorer
from rtlevolve.ppa.flows import open_flow
from rtlevolve.ppa.flows.config_file import Setting
from rtlevolve.ppa.flows.flow import Method
from rtlevolve.ppa.flows.variables import STRATEGIES
from rtlevolve.ppa.results import FlowFigures
from rtlevolve.ppa.scorer import ArrayScorer, Scorer
from rtlevolve.ppa.settings import DelayLimit

_GATED_WIDTHS = 4, 16
"""The fewest registers behind one gate. Fewer gates gain less, but may keep the delay."""
_HOLD_DEPTH = 4
"""Gates between a register and its own input, in an enable under a reset."""
_LEAST_GAIN = 0.01
_FEW_TRIALS, _SOME_TRIALS, _MANY_TRIALS = 4, 10, 25
_BEYOND_LUCK = Noise(area=verdict.CLEAR_GAIN, delay=0.2, power=verdict.CLEAR_GAIN)
_LEAST_ESTIMATED_GAIN = 0.02
_PRICE_OF_DELAY = 0.5
"""A setting that is 2% slower must gain 1% more, as it takes that margin from the edits."""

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
    ahead: tuple[Scorer, Changes] | None = None
    """Gating that finds nothing to gate until an edit lets it, and the scorer that has it on."""
    is_estimate: bool = False

    def needed_by(self, designs: Iterable[Design]) -> "Tuning | None":
        """Without the gating, if none of these versions came to use it."""
        if self.ahead is None:
            return self
        (tuned, gating), judge = self.ahead, self.ahead[0].judges[0]
        if any(_has_gates(tuned, judge.methods[judge.method], each) for each in designs):
            return self
        rest = {name: value for name, value in self.changes.items() if name not in gating}
        return replace(self, changes=rest, text=_edited(tuned, rest), ahead=None) if rest else None

    @property
    def title(self) -> str:
        return f"Set {_listed(self.changes)}"

    @property
    def advice(self) -> str:
        was, now = self.before.metrics, self.after.metrics
        moves = ", ".join(f"{m} {now[m] / was[m] - 1:+.1%}" for m in now if was.get(m))
        moves += ", by a quick estimate" * self.is_estimate
        return (
            f"with no edit at all, setting {_listed(self.changes)} in LibreLane's config gives "
            f"{moves}; the figures here leave that out, and --flow-config makes it a patch"
        )


def tune(scorer: Scorer, seconds: float | None = None) -> tuple[Scorer, Tuning | None]:
    """For about `seconds`, or twice that while a config has no gain yet.

    The scorer that comes back has the new settings only if there is a config to patch.
    """
    if scorer.flow_name not in ("librelane", "open"):
        return scorer, None
    subject = scorer.small if isinstance(scorer, ArrayScorer) else scorer
    search = _SettingSearch(subject, math.inf if seconds is None else seconds)
    search.run()
    if not search.changes:
        return scorer, None
    project, judge, kept, best = scorer.project, search.judge, search.changes, search.best
    before, after = (verdict.flow_figures(one, subject.design) for one in (judge, best))
    if project.config is None:
        advice = Tuning(kept, before, after, _gain(judge, best), None, None)
        return scorer, replace(advice, is_estimate=judge.flow.is_stand_in)
    tuned = scorer.retuned(project.with_settings(kept), _what_is_left(judge, before, after))
    if subject is not scorer:
        judge, best = scorer.judges[0], tuned.judges[0]
        before, after = (verdict.flow_figures(one, scorer.design) for one in (judge, best))
        pays = kept == search.ahead or _gain(judge, best) > _LEAST_GAIN
        if not pays or not judge.cost_function.in_time(best.original.counted):
            return scorer, None
    ahead = (tuned, search.ahead) if search.ahead else None
    gain, text = _gain(judge, best), _edited(scorer, kept)
    return tuned, Tuning(kept, before, after, gain, project.config.file, text, ahead)


def _edited(scorer: Scorer, changes: Changes) -> str:
    config, variables = scorer.project.config, scorer.project.variables
    assert config is not None
    return config.with_settings(changes, variables.PDK, variables.STD_CELL_LIBRARY).file.text


def _has_gates(scorer: Scorer, method: Method, design: Design) -> bool:
    trial = scorer.conditions.trial(design, scorer.judges[0].flow.slowness, 1, checked=False)
    trial.run([method])
    netlists = [each.mapped.circuit for each in trial.outcomes.values() if each.mapped]
    return not netlists or any(group.cell.clock_gate_enables for group in netlists[0].groups)


def _gating_ahead(scorer: Scorer) -> Changes:
    """Yosys gates no register whose synchronous reset overrides its enable, but edits mend that."""
    if scorer.project.config is None or not (gating := _gating(scorer)):
        return {}
    system, holding = build_system(scorer.design), 0
    for flop in system.flops:
        near = {flop.loaded >> 1}
        for _ in range(_HOLD_DEPTH):
            near |= {bit >> 1 for number in near for bit in system.graph.fanins(number)}
        holding += flop.state >> 1 in near
    (method,) = open_flow.stand_in(scorer.project.with_settings(gating[0])).methods
    is_ahead = holding >= _GATED_WIDTHS[0] and not _has_gates(scorer, method, scorer.design)
    return gating[0] if is_ahead else {}


def _gain(judge: FlowScorer, tuned: FlowScorer) -> float:
    before, after = (each.survey(judge.conditions.original).counted for each in (judge, tuned))
    if judge.cost_function.chases_limit and after.delay < before.delay:
        return 1 - after.delay / before.delay
    plain = replace(judge.cost_function, towards_limit=False)
    return 1 - plain.score(plain.recipe, after).cost / plain.score(plain.recipe, before).cost


def _alternatives(scorer: Scorer, *, gates: bool) -> Iterator[list[Changes]]:
    """For each setting that decides the structure, the other values to try."""
    variables = scorer.project.variables
    if any(each.operator == "*" for each in build_system(scorer.design).graph.operations):
        yield [{"SYNTH_MUL_BOOTH": not variables.SYNTH_MUL_BOOTH}]
    adders = {"YOSYS": True, "RCA": variables.SYNTH_RCA_MAP, "CSA": variables.SYNTH_CSA_MAP}
    kinds = (kind for kind, is_there in adders.items() if is_there)
    yield [{"SYNTH_ADDER_TYPE": kind} for kind in kinds if kind != variables.SYNTH_ADDER_TYPE]
    yield _gating(scorer) if gates else []


def _gating(scorer: Scorer) -> list[Changes]:
    variables, library = scorer.project.variables, scorer.library
    if variables.SYNTH_CLOCKGATE_MIN_WIDTH is not None:
        return []
    cell = {}
    if not variables.SYNTH_CLOCKGATE_POSEDGE_ICG:
        gate = library[library.clock_gate] if library.clock_gate else None
        # LibreLane would leave a test enable open.
        if not gate or len(gate.clock_gate_enables) != 1:
            return []
        pins = (gate.inputs[i] for i in (*gate.clock_gate_enables, gate.clock_pins[0]))
        cell["SYNTH_CLOCKGATE_POSEDGE_ICG"] = "/".join((gate.name, *pins, gate.outputs[0]))
    widths = _GATED_WIDTHS if scorer.project.config else _GATED_WIDTHS[:1]
    flops = len(build_system(scorer.design).flops)
    return [{"SYNTH_CLOCKGATE_MIN_WIDTH": width, **cell} for width in widths if width <= flops]


def _strategies(scorer: Scorer) -> list[Changes]:
    """The one in use comes first.

    ABC's own switches are left alone. SYNTH_ABC_DFF may merge or move registers unproved,
    SYNTH_ABC_USE_MFS3 names a command that Yosys 0.71 lacks, and the rest only draw other luck.
    """
    variables, names = scorer.project.variables, STRATEGIES
    needs_speed = (
        scorer.judges[0].cost_function.chases_limit or scorer.settings.objective == "delay"
    )
    if needs_speed:
        names = names[::-1]
    elif not variables.is_buffered:
        # These differ by little, which is worth a patch but not advice. The rest are never smaller.
        names = names[:3] if scorer.project.config else ()
    return [{}, *({"SYNTH_STRATEGY": n} for n in names if n != variables.SYNTH_STRATEGY)]


class _SettingSearch:
    """The stand-in ranks the structures, and the flow itself runs the best under each strategy.

    Settings are judged together, since one alone may be within the noise, or miss the delay limit.
    """

    def __init__(self, scorer: Scorer, seconds: float) -> None:
        self._scorer = scorer
        self._has_config = scorer.project.config is not None
        self.judge = scorer.judges[0]
        self._trials = seconds / max(self.judge.seconds[self.judge.method], 0.001)
        """How many runs of the flow there is time for."""
        if self._trials < _FEW_TRIALS and not self._has_config and scorer.guides:
            # Advice is not worth the search's time.
            self.judge = scorer.guides[0]
        self._began, self._seconds = time.monotonic(), seconds
        self.best = self.judge
        self.changes: Changes = {}
        self.ahead: Changes = {}

    def run(self) -> None:
        self.ahead = _gating_ahead(self._scorer)
        self._try_structures()
        if self.ahead and not self.changes and (tuned := self._if_fast(self.ahead)):
            self.best, self.changes = tuned, self.ahead

    def _try_structures(self) -> None:
        for rank, structure in enumerate(self._structures()):
            for strategy in _strategies(self._scorer):
                if self._is_late():
                    return
                changes, tried = {**self.ahead, **structure, **strategy}, None
                if changes != self.ahead:
                    # The likeliest gets its fastest netlist at once, on a core that would be idle.
                    at_once = not strategy and self._has_config and self._scorer.settings.jobs > 1
                    tried = self._flow(changes, for_speed=at_once)
                if self._is_better(tried):
                    # No strategy changes the fastest delay.
                    if (tuned := self._if_fast(changes)) is None:
                        break
                    self.best, self.changes = tuned, changes
                if not self._is_worth_another_strategy(None if rank else tried):
                    break
            if self.changes:
                return

    def _is_worth_another_strategy(self, tried: FlowScorer | None) -> bool:
        """Another one for area gains only a percent or two, but may mend a miss of timing."""
        scorer, cost_function = self._scorer, self.judge.cost_function
        is_for_speed = cost_function.chases_limit or cost_function.objective == "delay"
        if is_for_speed or scorer.project.variables.is_buffered or self._trials >= _MANY_TRIALS:
            return True
        if tried is None or self._trials < _SOME_TRIALS:
            return False
        figures = tried.original.counted
        cost = cost_function.score(self.judge.method, figures).cost
        gains = cost < (1 - verdict.CLEAR_GAIN) * self.judge.original.score.cost
        return gains and not cost_function.in_time(figures)

    def _is_late(self) -> bool:
        is_patient = self._has_config and not self.changes
        return time.monotonic() - self._began > self._seconds * (1 + is_patient)

    def _structures(self) -> list[Changes]:
        """Each combination of the values that pay alone, the likeliest first."""
        choices = []
        for values in _alternatives(self._scorer, gates=not self.ahead):
            by_ratio: dict[float, Changes] = {1.0: {}}
            for each in values:
                if (
                    not self._is_late()
                    and (ratio := self._estimate(each)) < 1 - _LEAST_ESTIMATED_GAIN
                ):
                    # An equal cost is the same netlist.
                    by_ratio.setdefault(ratio, each)
            choices.append(by_ratio.items())
        ranked = sorted(itertools.product(*choices), key=lambda c: math.prod(r for r, _ in c))
        return [{k: v for _, each in pairs for k, v in each.items()} for pairs in ranked]

    def _estimate(self, changes: Changes) -> float:
        conditions, project, judge = self._scorer.conditions, self._scorer.project, self.judge
        costs = []
        for each in (project, project.with_settings(changes)):
            trial = conditions.trial(conditions.original, open_flow.SLOWNESS, 1, checked=False)
            trial.run(open_flow.stand_in(each).methods)
            found = trial.figures(conditions.stimulus()).values()
            costs += [judge.cost_function.score(judge.method, one).cost for one in found]
        return costs[1] / costs[0] if len(costs) == 2 else math.inf

    def _flow(self, changes: Changes, *, for_speed: bool) -> FlowScorer | None:
        """None if the flow fails or miscompiles under these settings, which rules them out."""
        scorer = self._scorer
        choice = scorer.choose(scorer.project.with_settings(changes))
        flow = (choice.guides if self.judge.flow.is_stand_in else choice.judges)[0]
        flow = replace(flow, for_a_clock=(), for_speed=flow.for_speed if for_speed else ())
        try:
            tuned = FlowScorer.of(flow, scorer.conditions, self.judge.limit, is_shared=False)
        except ToolError:
            return None
        return tuned if tuned.is_simulated else None

    def _if_fast(self, changes: Changes) -> FlowScorer | None:
        # Advice is about the strategy in use, and is not worth the fastest netlist's time.
        tuned, allowed = self._flow(changes, for_speed=self._has_config), self.judge.fastest_allowed
        if tuned is None or allowed is None or not self._has_config:
            return tuned
        return tuned if (tuned.fastest(tuned.original) or math.inf) <= allowed else None

    def _is_better(self, tuned: FlowScorer | None) -> bool:
        """Than the best so far; and within the limits, and beyond noise from the original."""
        judge, cost_function = self.judge, self.judge.cost_function
        if tuned is None or self._price(tuned) > self._price(self.best) * (1 - _LEAST_GAIN):
            return False
        figures = tuned.original.counted
        if not (cost_function.chases_limit or cost_function.in_time(figures)):
            return False
        aims = (*AIMS[cost_function.objective], *["delay"] * cost_function.chases_limit)
        was, now = judge.original.counted.metrics, figures.metrics

        def holds(least_gain: Noise, most_loss: Noise) -> bool:
            is_real = any(now[m] < was[m] * (1 - getattr(least_gain, m)) for m in aims)
            allowing = replace(cost_function, noise=judge.allowance(most_loss))
            return is_real and allowing.score(judge.method, figures).feasible

        return holds(_BEYOND_LUCK, Noise()) or holds(*[judge.noise(however_slow=True)] * 2)

    def _price(self, tuned: FlowScorer) -> float:
        judge, figures = self.judge, tuned.original.counted
        cost, delay = judge.cost_function.score(judge.method, figures).cost, figures.delay
        before = judge.original.counted.delay
        is_margin_used = judge.limit.factor is not None and delay > before > 0
        return cost * math.pow(delay / before, _PRICE_OF_DELAY) if is_margin_used else cost


@dataclass(frozen=True)
class _LimitLeft(DelayLimit):
    """`factor` binds the fastest attainable delay, and `counted` the netlist that counts."""

    counted: float = 1.0

    def resolve(self, smallest_delay: float) -> float | None:
        return DelayLimit(self.ns, self.counted).resolve(smallest_delay)


def _what_is_left(judge: FlowScorer, before: FlowFigures, after: FlowFigures) -> DelayLimit:
    """A margin is of the design as it came, so the settings and the edits share it."""
    if (factor := judge.limit.factor) is None:
        return judge.limit

    def left(old: float | None, new: float | None) -> float:
        return max(factor * old / new, min(factor, 1)) if old and new else factor

    fastest = left(before.fastest_delay, after.fastest_delay) if factor >= 1 else factor
    return _LimitLeft(judge.limit.ns, fastest, left(before.delay, after.delay))


def _listed(changes: Changes) -> str:
    return " and ".join(f"{name} to {json.dumps(value)}" for name, value in changes.items())
