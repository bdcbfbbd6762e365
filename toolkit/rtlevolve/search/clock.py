"""When to stop: the time limit, with room kept for the last merge and check, and Ctrl-C."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

_SMOOTHING = 0.2
_MOST_RESERVED = 0.25
_LEAST_GRACE = 20.0


class Timekeeper:
    def __init__(self, seconds: float | None) -> None:
        self._began = time.monotonic()
        self._limit = math.inf if seconds is None else seconds
        self._evaluation = 0.0
        self._confirmation: float | None = None
        self.earlier = 0.0
        """Seconds that the run had before it was resumed."""
        self.kept_back = 0.0
        self.interrupts = 0

    @property
    def seconds(self) -> float:
        return self.earlier + time.monotonic() - self._began

    @property
    def left(self) -> float:
        return self._limit - self.kept_back - (time.monotonic() - self._began)

    @property
    def share_spent(self) -> float:
        return (time.monotonic() - self._began) / (self._limit or 1.0)

    def note_evaluation(self, seconds: float) -> None:
        self._evaluation += _SMOOTHING * (seconds - self._evaluation)

    def note_confirmation(self, seconds: float) -> None:
        self._confirmation = max(seconds, 0.8 * (self._confirmation or 0.0))

    def is_closing(self) -> bool:
        """A new candidate would end too late to be confirmed."""
        return self.left <= self._reserve(self._evaluation)

    def is_up(self, needs_confirming: bool) -> bool:
        return self.left <= (self._reserve(0.0) if needs_confirming else 0.0)

    def grace(self) -> float:
        """How long the last check may take. A proved gain is worth a short overrun."""
        return max(3 * (self._confirmation or 0.0), _LEAST_GRACE)

    def _reserve(self, more: float) -> float:
        confirmation = self._evaluation if self._confirmation is None else self._confirmation
        return min(1.2 * confirmation + more, _MOST_RESERVED * self._limit)

    @contextlib.contextmanager
    def catching_interrupts(self, wake: Callable[[], None]) -> Iterator[None]:
        """Counts them, so that none can strike in the middle of a change to the run's state."""

        def count(*_: object) -> None:
            self.interrupts += 1
            wake()

        numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
        if threading.current_thread() is not threading.main_thread():
            numbers = []
        before = {
            n: signal.signal(n, count) for n in numbers if signal.getsignal(n) != signal.SIG_IGN
        }
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
