"""The one place that shares --time between the flow's settings, the search and the closing."""

import time
from dataclasses import dataclass, field

DEFAULT_SECONDS = 300.0
_TUNING_SHARE, _ADVICE_SHARE = 0.25, 0.08
_MINIMISING_SHARE = 0.06
_AMPLE_MINIMISING_SECONDS, _AMPLE_MINIMISING_SCORES = 90.0, 30
_MOST_CLOSING_SHARE = 1 / 3
_WRITING_SECONDS = 1.0
_RECIPE_SHARE, _LEAST_RECIPE_SECONDS = 1 / 15, 4.0


@dataclass(frozen=True)
class Budget:
    """Each answer is None where the run has a budget of candidates, and no clock."""

    seconds: float | None
    began: float = field(default_factory=time.monotonic)
    closing: float = 0.0
    """About what the flows take to measure a winner."""

    @property
    def spent(self) -> float:
        return time.monotonic() - self.began

    @property
    def notes(self) -> list[str]:
        if self.seconds is None or self.seconds > 3 * self.closing:
            return []
        return [f"A full scoring takes {self.closing:.0f} s: give --time much more than that."]

    def for_a_recipe(self) -> float | None:
        return self.seconds and max(_RECIPE_SHARE * self.seconds, _LEAST_RECIPE_SECONDS)

    def for_tuning(self, *, has_config: bool) -> float | None:
        return self.seconds and self.seconds * (_TUNING_SHARE if has_config else _ADVICE_SHARE)

    def for_minimising(self) -> float:
        # It takes no longer after a night's search than after an hour's.
        ample = max(_AMPLE_MINIMISING_SECONDS, _AMPLE_MINIMISING_SCORES * self.closing)
        return min(_MINIMISING_SHARE * (self.seconds or 0), ample)

    def for_delivering(self, steps: int, reordering: float) -> float:
        """Beyond the closing: to shorten a series, and to tell a small gain from luck."""
        most = _MOST_CLOSING_SHARE / 2 * (self.seconds or 0)
        return self.for_minimising() * (steps > 1) + min(reordering, most)

    def left(self) -> float | None:
        """Until the last scoring must begin."""
        if self.seconds is None:
            return None
        # An overrun with a result is better than a run that is on time and has tried nothing.
        closing = min(self.closing, _MOST_CLOSING_SHARE * self.seconds)
        return max(self.seconds - self.spent - closing - _WRITING_SECONDS, 0)
