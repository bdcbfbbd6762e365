"""Decides what a run delivers, and measures it in the real flows."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rtlevolve.core.candidate import Score
from rtlevolve.core.edit import Texts
from rtlevolve.core.errors import ToolTimeoutError
from rtlevolve.core.protocols import Evaluator
from rtlevolve.core.wording import one_line, percent
from rtlevolve.optimize.patches.minimise import Minimised, minimise
from rtlevolve.report.result import Metrics
from rtlevolve.report.run import ByFlow, Ending, Flows, Run
from rtlevolve.report.series import Idea, candidate_of, ideas_of, tidied, title_of

MOST_POINTS = 4
SEARCH = "search"


def gain_of(before: Score, after: Score) -> float:
    return 1 - after.cost / before.cost if before.cost else 0.0


def conclude(run: Run, evaluator: Evaluator, seconds: float | None) -> Ending:
    """Minimise the winner within `seconds`. After an interrupt it stays as it stands."""
    deadline = math.inf if seconds is None else time.monotonic() + seconds
    gained = gain_of(run.start.score, run.best.score)
    is_gain = run.best.score.feasible and gained > run.noise_floor
    series = Minimised(tidied(ideas_of(run.start, run.best)) if is_gain else [], is_gain)
    notes = []
    if 0 < gained <= run.noise_floor:
        notes.append(f"The best edit gained {percent(gained)}, which is within the noise floor.")
    interrupted = run.stopped == "interrupted"
    try:
        if series.ideas:
            floor = min(run.noise_floor, run.flows.measure_noise_floor() if run.flows else 1)
            left = None if seconds is None else deadline - time.monotonic()
            series = minimise(run.start, run.best, evaluator, floor, left)
    except KeyboardInterrupt:
        interrupted, deadline = True, 0
    ideas = list(series.ideas)
    kept = {edit.title for idea in ideas for edit in idea.edits}
    if ideas and (spare := [s.edit.title for s in run.best.steps if s.edit.title not in kept]):
        titles = "; ".join(f"'{one_line(title)}'" for title in dict.fromkeys(spare))
        notes.append(f"Left out, as the gain stays within noise without: {titles}.")
    while ideas and (found := run.contradiction(run.design.with_texts(ideas[-1].after))):
        notes.append(f"The patch '{title_of(ideas.pop())}' was dropped: {found}.")
    ending = _estimated(run, ideas)
    try:
        ending = _measured(run, run.flows, ideas) if run.flows else ending
        ending = _with_points(run, ending, deadline)
    except (KeyboardInterrupt, ToolTimeoutError) as error:
        interrupted |= isinstance(error, KeyboardInterrupt)
        if not ending.flows:
            notes.append("The flows did not finish, so the figures are the search's estimates.")
    if ending.ideas and series.cut_short:
        notes.append("There was no time to shorten the series fully: it may hold a needless patch.")
    return replace(ending, notes=[*notes, *ending.notes], interrupted=interrupted)


def _estimated(run: Run, ideas: list[Idea]) -> Ending:
    scores = [candidate_of(run.start, ideas[:count]).score for count in range(len(ideas) + 1)]
    stages: list[ByFlow] = [{SEARCH: dict(score.metrics)} for score in scores]
    return Ending(ideas, scores[0], scores[-1], stages, gain_of(scores[0], scores[-1]))


def _measured(run: Run, flows: Flows, ideas: Sequence[Idea]) -> Ending:
    """The longest start of the series that holds in the flows, which the search only estimates."""
    ideas, notes = list(ideas), []
    versions = [run.design, *(run.design.with_texts(idea.after) for idea in ideas)]
    while ideas and (fault := flows.compare(versions[len(ideas)]).why_not):
        notes.append(f"The patch '{title_of(ideas.pop())}' was dropped: {fault}.")
    # Against the whole, since patches that are each within the noise may not be so together.
    whole = versions[len(ideas)]
    while len(ideas) > 1:
        earlier = versions[len(ideas) - 1]
        if flows.pays(earlier, whole) or not flows.compare(earlier).holds:
            break
        title = title_of(ideas.pop())
        notes.append(f"The patch '{title}' was dropped: it adds nothing beyond noise.")
    design = versions[len(ideas)]
    comparison = flows.compare(design)
    first, last = (
        {flow.name: getattr(flow, side).metrics for flow in comparison.flows}
        for side in ("before", "after")
    )
    between = [_figures(run, idea.after) for idea in ideas[:-1]]
    return Ending(
        ideas,
        flows.final(run.design),
        flows.final(design),
        [first, *between, last][: len(ideas) + 1],
        comparison.gain,
        comparison.flows,
        notes=notes,
        warnings=tuple(map(str, comparison.slower_inputs)),
    )


def _figures(run: Run, texts: Texts, *, first_only: bool = False) -> ByFlow:
    assert run.flows is not None
    found = run.flows.figures(run.design.with_texts(texts), first_only=first_only)
    return {name: figures.metrics for name, figures in found.items()}


def _with_points(run: Run, ending: Ending, deadline: float) -> Ending:
    """Designs on the front that beat the original in some figure, and the winner in some."""

    def is_trade_off(figures: Mapping[str, float], *rivals: Mapping[str, float]) -> bool:
        return all(
            any(new < (1 - run.noise_floor) * rival[name] for name, new in figures.items())
            for rival in rivals
        )

    winner = candidate_of(run.start, ending.ideas)
    distinct = {c.key: c for c in run.front if c.key not in (run.start.key, winner.key)}
    found = sorted(
        (
            each
            for each in distinct.values()
            if is_trade_off(each.score.metrics, run.start.score.metrics, winner.score.metrics)
        ),
        key=lambda each: (each.score.cost, each.key),
    )
    if len(found) > MOST_POINTS:
        found = [found[i * (len(found) - 1) // (MOST_POINTS - 1)] for i in range(MOST_POINTS)]
    ends = [first_flow(ending.stages[end]) for end in (0, -1)]
    points, notes = [], list(ending.notes)
    for each in found:
        if run.flows and time.monotonic() > deadline:
            notes.append("There was no time to measure every trade-off: go on with --resume.")
            break
        figures = dict(each.score.metrics)
        if run.flows:
            figures = first_flow(_figures(run, each.texts, first_only=True))
        if not is_trade_off(figures, *ends):
            continue
        if fault := run.contradiction(run.design.with_texts(each.texts)):
            notes.append(f"A trade-off point was dropped: {fault}.")
        else:
            points.append((each, figures))
    return replace(ending, points=points, notes=notes)


def first_flow(figures: ByFlow) -> Metrics:
    return next(iter(figures.values()))
