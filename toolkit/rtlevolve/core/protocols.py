"""The two protocols through which a task meets the search engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from rtlevolve.core.candidate import Candidate, Estimate, NearMiss, Outcome, Rejected
from rtlevolve.core.edit import Edit

Proposal = tuple[Edit, ...]
"""A chain of edits, each relative to the one before. Each is checked; the last is scored."""


@dataclass(frozen=True)
class Request:
    """What a mutator is given. The same request must get the same answer from rules."""

    parent: Candidate
    seed: int
    round: int = 0
    """How often this mutator has been asked about this parent before."""
    relatives: tuple[Candidate, ...] = ()
    """Other members of the population, the best first."""
    failures: tuple[tuple[Edit, Rejected], ...] = ()
    """For models: recent rejections, the latest last."""
    advice: tuple[str, ...] = ()
    """For models: what earlier replies advised."""


class Mutator(Protocol):
    """Picklable, since it may run in a worker process."""

    @property
    def name(self) -> str: ...

    def propose(self, request: Request) -> Sequence[Proposal]:
        """The most promising first. An empty answer says that this parent is exhausted."""


WRITTEN, UNREACHED = "written", "not reached"


@dataclass(frozen=True)
class Account:
    """What became of the edits that a mutator has found."""

    fates: Mapping[str, str] = field(default_factory=dict)
    """By a key for each edit: WRITTEN, UNREACHED, or why it was dropped."""
    crashes: tuple[str, ...] = ()


@runtime_checkable
class AccountingMutator(Mutator, Protocol):
    """One that finds more edits than it can write."""

    def account(self, request: Request) -> Account:
        """Of the rounds up to and including this one."""


class Evaluator(Protocol):
    """Picklable, since it runs in worker processes."""

    def evaluate(self, parent: Candidate, proposal: Proposal, bar: float) -> Outcome:
        """Check and score a child. One that will cost more than `bar` may be dropped early.

        The child's steps are the parent's, and then the proposal's.
        """

    def confirm(self, candidate: Candidate) -> Rejected | None:
        """The costly last check, for each new best and for what is delivered."""


@runtime_checkable
class Estimator(Evaluator, Protocol):
    """One whose last stages cost so much more than its first that it pays to rank in between."""

    def estimate(self, parent: Candidate, proposal: Proposal) -> Estimate | Rejected:
        """The cheap stages alone. `parent` may be a near miss."""

    def contend(self, parent: Candidate, proposal: Proposal, bar: float) -> Outcome | NearMiss:
        """As `evaluate`, but a child is proved only if it is a clear gain within the limits."""
