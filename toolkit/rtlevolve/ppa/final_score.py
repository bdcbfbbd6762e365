"""The score that is reported: one flow's figures on held-out stimulus, and their context."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace

from rtlevolve.core.candidate import Score
from rtlevolve.core.details import Details
from rtlevolve.core.errors import ToolError
from rtlevolve.hdl.design import Design
from rtlevolve.ppa import recipes, verdict
from rtlevolve.ppa.cost_function import AIMS
from rtlevolve.ppa.flow_scorer import FlowScorer
from rtlevolve.ppa.gains import STOCK, recipe_advice
from rtlevolve.ppa.measure import Figures
from rtlevolve.ppa.power.energy import CLOCK_MHZ
from rtlevolve.ppa.results import FlowComparison

_STOCK_SHARE = 1 / 3
"""Of a recipe's time limit. Stock Yosys is only shown, and is the likeliest to stall."""


def final_score(
    judge: FlowScorer,
    design: Design,
    comparison: FlowComparison,
    stock_of: Callable[[Design], Figures | ToolError | None],
) -> Score:
    conditions = judge.conditions
    before, after = judge.survey(conditions.original), judge.survey(design)
    gains = {} if design == conditions.original else verdict.gains(judge, design)
    noise, first_stock = judge.noise(), stock_of(conditions.original)
    stock = stock_of(design) if isinstance(first_stock, Figures) else first_stock
    notes = [*after.score.details["notes"], *map(str, comparison.slower_inputs)]
    notes += judge.noise_notes()
    if isinstance(stock, ToolError):
        notes.append(f"recipe {STOCK} dropped out: {stock.cause}")
    advice = None
    if isinstance(first_stock, Figures) and isinstance(stock, Figures):
        gains = {m: gain.beside(STOCK, first_stock, stock, m) for m, gain in gains.items()}
    if isinstance(first_stock, Figures) and judge.flow.name == "portfolio":
        to_beat = max(noise.area, gains["area"].fraction if gains else 0.0)
        advice = recipe_advice(before.method, before.counted, first_stock, to_beat)
    told = [m for m in gains if m != "delay" or m in AIMS[conditions.settings.objective]]
    where = f"in {judge.flow.title}, " * (len(comparison.flows) > 1)
    beside: Details = {
        "stock": asdict(stock) if isinstance(stock, Figures) else None,
        "stock_area": stock.area if isinstance(stock, Figures) else None,
        "fastest_delay": comparison.flows[0].after.fastest_delay,
        "slack": comparison.flows[0].after.slack,
        "max_delay": judge.cost_function.limit,
        "noise": asdict(noise),
        "gains": {metric: gain.to_json() for metric, gain in gains.items()},
        "advice": advice,
        "flow": judge.flow.name,
        "flows": {f.name: {"title": f.title, **asdict(f.after)} for f in comparison.flows},
        "library": conditions.library.name,
        "stimulus": conditions.activity.description,
        "clock_mhz": conditions.clock.mhz if conditions.clock else CLOCK_MHZ,
        "notes": [*(f"{where}{m} {gains[m].describe()}" for m in told), *notes],
    }
    return Score(
        before.score.cost * (1 - comparison.gain),
        after.counted.metrics,
        not any(flow.losses for flow in comparison.flows),
        {**after.score.details, **beside},
    )


def stock_seconds(judge: FlowScorer) -> float:
    """About what `stock_figures` takes: as long as the slowest recipe, if it runs."""
    is_run = not (judge.flow.is_pinned or judge.small or _is_too_slow(judge))
    return max(judge.seconds.values()) * is_run


def stock_figures(judge: FlowScorer, design: Design) -> Figures | ToolError | None:
    """Shown beside a portfolio or the user's recipes."""
    if judge.flow.is_pinned or judge.small:
        return None
    conditions = judge.conditions
    trial = conditions.trial(design, _STOCK_SHARE, 1)
    stock = replace(recipes.built_in("stock"), name=STOCK)
    if _is_too_slow(judge):
        trial.give_up([stock])
    trial.run([stock], {STOCK: conditions.settings.patience or math.inf})
    return trial.figures(conditions.stimulus(held_out=True)).get(STOCK) or trial.faults[STOCK]


def _is_too_slow(judge: FlowScorer) -> bool:
    patience = judge.conditions.settings.patience
    return bool(patience and (judge.timed_out or max(judge.seconds.values()) > patience))
