"""What a search reports, while it runs and at its end."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

from rtlevolve.core.candidate import Candidate, Rejected, Score
from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InternalError, ToolError
from rtlevolve.core.models import Usage
from rtlevolve.core.protocols import UNREACHED, WRITTEN, Account
from rtlevolve.search.jobs import CRASH

Stop = Literal["candidates", "time", "exhausted", "interrupted", "replayed"]

_STOPS: Mapping[Stop, str] = {
    "candidates": "it had tried as many candidates as it was given",
    "time": "its time was up",
    "exhausted": "nothing new was left to try",
    "interrupted": "it was interrupted",
    "replayed": "it had taken every step that it was given",
}
_MOST_HISTORY = 4000
_MOST_NOTICES = 20
_MOST_REASON = 1000


@dataclass(frozen=True)
class HistoryEntry:
    """One candidate, and what came of it."""

    number: int
    seconds: float
    origin: str
    title: str
    stage: str = "accepted"
    """Or the stage that rejected it."""
    reason: str = ""
    cost: float | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    leads: bool = False
    """It was the best so far."""


@dataclass
class Yield:
    tried: int = 0
    accepted: int = 0
    gained: int = 0


@dataclass(frozen=True)
class Progress:
    seconds: float
    candidates: int
    accepted: int
    start: Score
    best: Score
    usage: Usage
    trial: HistoryEntry | None = None
    """The one that has just ended; None when only the clock has moved."""
    notices: tuple[str, ...] = ()
    """New since the last call, for the user to read."""


@dataclass(frozen=True)
class SearchResult:
    start: Candidate
    best: Candidate
    """Proved, confirmed and feasible; or else the start."""
    front: tuple[Candidate, ...]
    """Proved, and beaten by no other in every metric. The best first."""
    history: tuple[HistoryEntry, ...]
    """Thinned in a run of thousands, but for the trials that led."""
    candidates: int
    duplicates: int
    rejections: Mapping[str, int]
    """By stage."""
    origins: Mapping[str, Yield]
    stopped: Stop
    repeatable: bool
    """No clock, crash or live model had a say, so the same seed gives the same result."""
    seconds: float
    usage: Usage
    notices: tuple[str, ...]
    fates: Mapping[str, int] = field(default_factory=dict)
    """How many of the rules' edits were written, not reached, or dropped for each cause."""
    crashes: tuple[str, ...] = ()
    """Faults in rtlevolve itself."""
    losses: tuple[str, ...] = ()
    """Jobs that a broken tool or worker lost. A time limit is no such fault."""
    silence: str = ""
    """Set if models were asked, and none ever answered."""

    @classmethod
    def replayed(
        cls, start: Candidate, best: Candidate, steps: int, seconds: float
    ) -> "SearchResult":
        """For steps that were given, and not searched for."""
        return cls(
            start, best, (best,), (), steps, 0, {}, {}, "replayed", True, seconds, Usage(), ()
        )

    @property
    def improved(self) -> bool:
        return self.best.key != self.start.key

    def failure(self, gained: bool) -> ToolError | None:
        """To be raised once the run folder is written. A search that broke has not shown that
        there is no gain."""
        if self.crashes:
            more = f" (and {len(self.crashes) - 1} more)" * (len(self.crashes) > 1)
            fix = "this is a fault in rtlevolve: please report it; what the run did prove is kept"
            return InternalError(self.crashes[0] + more, fix=fix)
        if self.silence and self.stopped != "interrupted":
            fix = "check the model, its rate limit and --time; what the run did prove is kept"
            return ToolError(self.silence, fix=fix)
        if self.losses and not gained:
            fix = "run 'rtlevolve doctor'; once the cause is gone, go on with --resume"
            return ToolError(f"the search was cut short, as {self.losses[0]}", fix=fix)
        return None

    def require_whole(self) -> None:
        if failure := self.failure(self.improved):
            raise failure

    def why_stopped(self) -> str:
        return f"The search stopped because {_STOPS[self.stopped]}."

    def to_json(self) -> Json:
        """All but the candidates and the history."""
        return {
            "candidates": self.candidates,
            "duplicates": self.duplicates,
            "rejections": dict(self.rejections),
            "origins": {origin: asdict(counts) for origin, counts in self.origins.items()},
            "stopped": self.stopped,
            "repeatable": self.repeatable,
            "seconds": round(self.seconds, 2),
            "usage": asdict(self.usage),
            "notices": list(self.notices),
        }


class Tally:
    """The counts behind a Result. It stays small however long the run."""

    def __init__(self) -> None:
        self.candidates = 0
        self.accepted = 0
        self.duplicates = 0
        self.latest: HistoryEntry | None = None
        self.history: list[HistoryEntry] = []
        self.rejections: Counter[str] = Counter()
        self.origins: defaultdict[str, Yield] = defaultdict(Yield)
        self.notices: list[str] = []
        self.fates: dict[str, str] = {}
        self.crashes: list[str] = []
        self.losses: list[str] = []
        self.silence = ""
        self.repeatable = True
        self._stride = 1

    def count(
        self,
        seconds: float,
        origin: str,
        title: str,
        outcome: Score | tuple[str, str],
        gained: bool = False,
        leads: bool = False,
    ) -> None:
        """`outcome` is a score, or the stage and the reason of a rejection."""
        self.candidates += 1
        counts = self.origins[origin]
        counts.tried += 1
        counts.gained += gained
        common = (self.candidates, seconds, origin, title)
        if isinstance(outcome, Score):
            self.accepted += 1
            counts.accepted += 1
            self.latest = HistoryEntry(
                *common, cost=outcome.cost, metrics=outcome.metrics, leads=leads
            )
        else:
            self.rejections[outcome[0]] += 1
            self.latest = HistoryEntry(*common, outcome[0], outcome[1][:_MOST_REASON])
        if leads or self.candidates % self._stride == 0:
            self.history.append(self.latest)
        if self.candidates > _MOST_HISTORY * self._stride:
            self._stride *= 2
            self.history = [t for t in self.history if t.leads or t.number % self._stride == 0]

    def notice(self, text: str) -> None:
        _note(self.notices, text)

    def add(self, account: Account) -> None:
        for key, fate in account.fates.items():
            if self.fates.get(key, UNREACHED) == UNREACHED or fate == WRITTEN:
                self.fates[key] = fate
        for crash in account.crashes:
            _note(self.crashes, crash)
            self.notice(crash)

    def lose(self, what: str, rejection: Rejected) -> None:
        """A job failed for a cause that says nothing about any edit."""
        self.repeatable = False
        self.notice(text := f"{what}: {rejection.reason}")
        if not rejection.timed_out:
            _note(self.crashes if rejection.stage == CRASH else self.losses, text)


def _note(texts: list[str], text: str) -> None:
    if text not in texts and len(texts) < _MOST_NOTICES:
        texts.append(text)
