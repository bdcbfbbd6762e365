"""One score from those of several flows. It keeps theirs, for the next edit to build on."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from rtlevolve.core.candidate import Score
from rtlevolve.core.details import Details
from rtlevolve.core.edit import Json
from rtlevolve.ppa.flow_scorer import MOST_LOSS, FlowScorer

_LOSS = 1 + MOST_LOSS.area
_INHERITED = ("recipe", "faults", "stimuli", "unearned", "judges", "guides", "time_used")


def combined(
    judges: Sequence[FlowScorer], judged: Sequence[Score], guided: Sequence[Score]
) -> Score:
    """In the first judge's units, with what the next edit needs of each flow's score."""
    faults = faults_of(judges, judged)
    details: Details = {
        **judged[0].details,
        "faults": faults,
        "judges": _kept(judged),
        "guides": _kept(guided),
    }
    cost = judges[0].original.score.cost * relative_cost(judges, judged)
    return Score(cost, judged[0].metrics, not faults, details)


def _kept(scores: Sequence[Score]) -> list[Json]:
    return [
        {**vars(s), "details": {k: v for k, v in s.details.items() if k in _INHERITED}}
        for s in scores
    ]


def with_miniature(score: Score, small: Score) -> Score:
    used = max(each.details.get("time_used", 0.0) for each in (score, small))
    return replace(score, details={**score.details, "miniature": _kept([small]), "time_used": used})


def scaled(parent: Score, ratio: float, was: Score, now: Score, faults: Sequence[str]) -> Score:
    """The parent's figures, each changed as it changes from `was` to `now`."""
    metrics = {
        name: value * (now.metrics[name] / old if (old := was.metrics[name]) else 1.0)
        for name, value in parent.metrics.items()
        if name in now.metrics and name in was.metrics
    }
    return Score(parent.cost * ratio, metrics, not faults, Details(faults=faults))


def stored(score: Score, role: Literal["judges", "guides", "miniature"]) -> list[Score]:
    return [Score(**each) for each in score.details[role]]


def relative_cost(flows: Sequence[FlowScorer], scores: Sequence[Score]) -> float:
    """To the original's cost. A loss in one flow is not offset by a gain in another."""
    ratios = [s.cost / flow.original.score.cost for flow, s in zip(flows, scores, strict=True)]
    losses = [r for r, s in zip(ratios, scores, strict=True) if r > _LOSS and not s.feasible]
    return max(losses, default=statistics.geometric_mean(ratios))


def faults_of(flows: Sequence[FlowScorer], scores: Sequence[Score]) -> list[str]:
    pairs = zip(flows, scores, strict=True)
    return [f"in {f.flow.title}, {fault}" for f, s in pairs for fault in s.details["faults"]]
