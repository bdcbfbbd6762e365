"""Reads what an evaluator prints."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rtlevolve.core.candidate import Score
from rtlevolve.core.edit import Json
from rtlevolve.core.errors import did_you_mean

_USUAL_GOALS = (("cost", False), ("score", True), ("combined_score", True))
_MOST_LINES = 1000
_MOST_FEEDBACK = 4000


class VerdictError(Exception):
    """The evaluator's output holds no score."""


@dataclass(frozen=True)
class Goal:
    key: str
    higher_is_better: bool = False

    @classmethod
    def usual(cls, printed: Json) -> "Goal":
        for key, higher_is_better in _USUAL_GOALS:
            if key in printed:
                return cls(key, higher_is_better)
        raise VerdictError(
            'its JSON has no "cost" and no "score"; name a key with --minimize or --maximize'
        )

    def score(self, printed: Json) -> Score:
        figures = {key: float(value) for key, value in printed.items() if _is_number(value)}
        if self.key not in figures:
            if self.key in printed:
                raise VerdictError(
                    f'"{self.key}" is {printed[self.key]!r:.60}, not a finite number'
                )
            raise VerdictError(f'its JSON has no "{self.key}"; {did_you_mean(self.key, figures)}')
        noise = printed.get("noise", 0)
        if not _is_number(noise) or noise < 0:
            raise VerdictError(f'"noise" is {noise!r:.60}, not a number of 0 or more')
        cost = -figures[self.key] if self.higher_is_better else figures[self.key]
        feedback = str(printed.get("feedback") or "")[:_MOST_FEEDBACK]
        details = {"figures": figures, "noise": noise, "feedback": feedback}
        # Which way the other figures should go is not known, so they are no metrics.
        return Score(cost, {}, details=details)

    def value(self, score: Score) -> str:
        noise = score.details["noise"]
        return f"{score.details['figures'][self.key]:.6g}" + f" ± {noise:.2g}" * bool(noise)


def last_object(output: str) -> Json | None:
    """The JSON object that ends last, on one line or on many. Any other output is passed over."""
    lines = output.splitlines(keepends=True)[-_MOST_LINES:]
    found, end = None, 0
    text, offset = "".join(lines), 0
    for line in lines:
        start, offset = offset + len(line) - len(line.lstrip()), offset + len(line)
        if start >= end and line.lstrip().startswith("{"):
            try:
                found, end = json.JSONDecoder().raw_decode(text, start)
            except (ValueError, RecursionError):
                # An earlier object must not stand in for one that is broken.
                found = None
    return found if isinstance(found, Mapping) else None


def beats_beyond_noise(score: Score, other: Score) -> bool:
    return bool(
        other.cost - score.cost > math.hypot(score.details["noise"], other.details["noise"])
    )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -1e300 < value < 1e300
