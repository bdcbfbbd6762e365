"""One flow's verdict on a rewrite: what it gains beyond noise and luck, and what it loses."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace

from rtlevolve.hdl.design import Design
from rtlevolve.ppa.cost_function import AIMS, Noise
from rtlevolve.ppa.flow_scorer import LEAST_LOSS, MOST_LOSS, FlowScorer, Measured
from rtlevolve.ppa.gains import Gain, Survey, area_on_curve
from rtlevolve.ppa.results import CurvePoint, FlowFigures, FlowResult, SlowerInput

CLEAR_GAIN = 0.08
"""More than luck has been seen to give."""
_MOST_LUCK = Noise(delay=0.1)
_MUCH_SLOWER, _SHARE_OF_DELAY = 1.5, 0.2


def flow_figures(scorer: FlowScorer, design: Design) -> FlowFigures:
    survey = scorer.survey(design)
    points = [CurvePoint(name, one.area, one.delay) for name, one in survey.by_method.items()]
    # A pinned flow's one netlist says nothing of how fast the design can be built.
    least = (
        None
        if scorer.flow.is_pinned and scorer.flow.name != "command"
        else min(point.delay for point in points)
    )
    return replace(
        counted_figures(scorer, design),
        fastest_delay=scorer.fastest(survey) or least,
        curve=tuple(sorted(points, key=lambda point: point.delay)),
    )


def counted_figures(scorer: FlowScorer, design: Design) -> FlowFigures:
    """Without the curve, whose fast netlists take the longest."""
    measured = scorer.checked(design, held_out=True)
    return FlowFigures(measured.method, **asdict(measured.counted), slack=measured.slack)


def objection(scorer: FlowScorer, design: Design) -> str | None:
    """The first loss, found with as little synthesis as can show it."""
    after = scorer.checked(design)
    found = _losses(scorer, design, scorer.original, after, held_out=False)
    return next(found, None)


def flow_result(scorer: FlowScorer, design: Design) -> FlowResult:
    flow, original = scorer.flow, scorer.conditions.original
    unchanged = FlowResult(
        flow.name,
        flow.title,
        before=flow_figures(scorer, original),
        after=flow_figures(scorer, design),
        limit=scorer.cost_function.limit,
        gates_clocks=flow.gates_clocks,
    )
    if design == original:
        return unchanged
    before, after = scorer.survey(original), scorer.survey(design)
    found = gains(scorer, design)
    real = tuple(metric for metric, gain in found.items() if gain.is_real)
    old, new = before.powers.get(before.method), after.powers.get(after.method)
    return replace(
        unchanged,
        noise=scorer.noise(),
        gains=real,
        losses=tuple(_losses(scorer, design, before, after, held_out=True)),
        gain=_gain(scorer, before, after, found),
        needs_clock_gating=bool("power" in real and old and new and new.needs_clock_gating(old)),
    )


def gains(scorer: FlowScorer, design: Design) -> dict[str, Gain]:
    original, noise = scorer.conditions.original, scorer.noise()
    before, after = scorer.survey(original), scorer.survey(design)
    was, now = before.counted.metrics, after.counted.metrics
    metrics = [metric for metric in now if metric in was]
    falls = {m: 1 - now[m] / was[m] for m in metrics if now[m] < was[m] * (1 - getattr(noise, m))}
    aims = AIMS[scorer.cost_function.objective]
    may_be_luck = any(falls[m] < max(CLEAR_GAIN, 2 * getattr(noise, m)) for m in aims if m in falls)
    noise = scorer.noise(however_slow=may_be_luck)

    def surveyed(version: Design, measured: Measured) -> Survey:
        samples = scorer.samples(version, measured, held_out=True) if may_be_luck else None
        return Survey(measured.by_method, measured.method, samples or [measured.counted])

    first, last = surveyed(original, before), surveyed(design, after)
    found = {m: Gain.between(first, last, m, getattr(noise, m)) for m in metrics}
    limit = scorer.cost_function.limit
    if limit is not None and before.method != after.method and scorer.limit.ns is not None:
        # Tipping over the clock into a smaller netlist is worth the slope, and not the step.
        old, new = (area_on_curve(side.by_method.values(), limit) for side in (before, after))
        found["area"] = found["area"].at_most(1 - new / old if old else 0.0)
    rival = scorer.cost_function.rival(after.method)
    if "power" in found and rival != after.method and found["area"].is_real:
        found["power"] = Gain.between(first, last, "power", noise.power, may_tip=True)
    if doubt := scorer.power_doubt(before.powers.get(rival), after.powers.get(after.method)):
        found["power"] = replace(found["power"], doubt=doubt)
    return found


def pays(scorer: FlowScorer, earlier: Design, later: Design) -> bool:
    """As written, `later` beats `earlier` by more than the noise, in something that counts."""
    before, after = (scorer.checked(design, held_out=True) for design in (earlier, later))
    was, now = before.counted.metrics, after.counted.metrics
    rival = scorer.cost_function.rival(after.method)
    if scorer.power_doubt(before.powers.get(rival), after.powers.get(after.method)):
        del now["power"]
    noise, cost_function = scorer.noise(), scorer.cost_function
    misses_timing = cost_function.limit is not None and was["delay"] > cost_function.limit
    aims = (*AIMS[cost_function.objective], *["delay"] * misses_timing)
    return any(now[m] < was[m] * (1 - getattr(noise, m)) for m in aims if m in now)


def slower_inputs(scorer: FlowScorer, design: Design) -> tuple[SlowerInput, ...]:
    before, after = scorer.survey(scorer.conditions.original), scorer.survey(design)
    least = _SHARE_OF_DELAY * max(before.input_delays.values(), default=0.0)
    return tuple(
        SlowerInput(port, was, now)
        for port, now in after.input_delays.items()
        if now > max(_MUCH_SLOWER * (was := before.input_delays.get(port, 0.0)), was + least)
    )


def _gain(
    scorer: FlowScorer, before: Measured, after: Measured, found: Mapping[str, Gain]
) -> float:
    cost_function = scorer.held_to(before.by_method)
    if cost_function.chases_limit and found["delay"].is_real:
        return found["delay"].fraction
    if not any(found[metric].is_real for metric in AIMS[cost_function.objective]):
        return 0.0
    plain = replace(cost_function, towards_limit=False)
    is_doubted = "power" in found and found["power"].doubt is not None
    unearned = 1 / (1 - max(found["power"].fraction, 0.0)) if is_doubted else 1.0
    old = plain.score(before.method, before.counted).cost
    return max(0.0, 1 - plain.score(after.method, after.counted, unearned).cost / old)


def _losses(
    scorer: FlowScorer, design: Design, before: Measured, after: Measured, *, held_out: bool
) -> Iterator[str]:
    """Lazily, and the cheapest first: reorderings and fast netlists are made only if needed."""
    cost_function, was, now = scorer.cost_function, before.counted.metrics, after.counted.metrics
    is_second = cost_function.is_shared and scorer.flow.is_pinned

    def growth(metric: str) -> float:
        return now[metric] / was[metric] - 1 if was[metric] else float(now[metric] > 0)

    def is_worse(metric: str, allowed: Callable[[Noise], Noise] = scorer.allowance) -> bool:
        if growth(metric) <= getattr(allowed(Noise()), metric):
            return False
        return bool(growth(metric) > getattr(allowed(scorer.noise()), metric))

    if cost_function.chases_limit:
        if is_worse("delay"):
            yield f"it misses the clock by more: its delay is {growth('delay'):.1%} longer"
        if growth("delay") < 0 and -growth("delay") > scorer.noise().delay:
            return
    elif not cost_function.in_time(after.counted):
        # With no clock, the delay of an unbuffered netlist is largely luck.
        may_be_luck = is_second and scorer.limit.ns is None
        if not may_be_luck or is_worse("delay", _MOST_LUCK.at_most):
            limit = cost_function.limit
            yield f"its delay, {now['delay']:.2f} ns, is over the limit of {limit:.2f}"
    for metric in AIMS[cost_function.objective]:
        if is_worse(metric):
            yield f"its {metric} is {growth(metric):.1%} worse"
    is_for_area = is_second and "area" in AIMS[cost_function.objective]
    is_close = growth("area") > -(CLEAR_GAIN if held_out else MOST_LOSS.area)
    if is_for_area and is_close and not is_worse("area"):
        # Another version of Yosys draws other luck, so the mean must hold too.
        old, new = (
            statistics.fmean(one.area for one in scorer.samples(version, side, held_out=held_out))
            for version, side in ((scorer.conditions.original, before), (design, after))
        )
        if new > old * (1 + LEAST_LOSS.area):
            yield f"its area is {new / old - 1:.1%} worse, on average over harmless reorderings"
    if (used := scorer.fastest_used(design)) > 1:
        yield f"its fastest attainable delay is {used * (scorer.limit.factor or 1) - 1:.1%} longer"
