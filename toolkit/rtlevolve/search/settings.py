"""How a search is run, and when it stops."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.fence import Fence


@dataclass(frozen=True)
class Method:
    islands: int = 1
    explore: float = 0.0
    """The share of candidates that come from other parents than the leader."""
    drift: int = 0
    """How many steps in a row may gain nothing."""
    keeps_variety: bool = False
    """Children a little worse than their parent are proved at once, not as a last resort."""
    learns: bool = True
    """Remembers how each edit and origin fared, and carries gains from parent to parent."""
    climbs: bool = True
    """If not, every candidate is a child of the start."""


METHODS = {
    "climb": Method(explore=0.1, drift=2),
    "islands": Method(islands=4, explore=0.35, drift=3, keeps_variety=True),
}


@dataclass(frozen=True)
class Caps:
    """For all models together, over the whole run."""

    calls: int | None = None
    tokens: int | None = None
    money: float | None = None


@dataclass(frozen=True)
class SearchSettings:
    seconds: float | None = None
    """Counted from the call, the last confirmation included."""
    kept_back: Callable[[Candidate], float] | None = None
    """Of `seconds`, what the caller will need to deliver this leader."""
    candidates: int | None = None
    """Counted over the whole run, however often it is resumed."""
    seed: int = 0
    jobs: int | None = None
    """None for all cores. With 0, work is done in this process and has no hard limits."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the work."""
    resume: bool = False
    method: Literal["climb", "islands"] | Method | None = None
    """None for "islands" with a model, and "climb" without."""
    least_gain: float = 0.0
    """The share of the cost that a child must save to count as better."""
    slack: float = 0.02
    """How much worse than its parent a stepping stone may be."""
    plans_ahead: bool = True
    """Keeps jobs waiting for the workers. Where most children gain, those would be out of date."""
    job_seconds: float = 900.0
    worker_memory: int = 4 << 30
    fence: Fence = Fence()  # noqa: RUF009

    caps: Caps = Caps()
    calls_at_once: int = 2
    replay: Path | None = None
    """The store of an earlier run, whose replies stand in for the models."""

    def chosen_method(self, has_models: bool) -> Method:
        if isinstance(self.method, Method):
            return self.method
        return METHODS[self.method or ("islands" if has_models else "climb")]

    def local_jobs(self) -> int:
        if self.jobs is not None:
            return self.jobs
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1

    def local_workers(self) -> int:
        """More than the window would only sit idle."""
        jobs = self.local_jobs()
        return 0 if self.scheduler is not None else min(jobs, self.window(jobs))

    def window(self, slots: int) -> int:
        """How many jobs may be under way. Under `candidates` it must not depend on the machine."""
        if not self.plans_ahead:
            return max(slots, 1) if self.candidates is None else 2
        if self.candidates is None:
            return max(6, 2 * slots)
        return min(max(math.isqrt(self.candidates // 2), 4), 64)
