"""The calls that run in workers, and what they send back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from rtlevolve.core.candidate import Candidate, Estimate, NearMiss, Rejected, Score, Step
from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.core.errors import RtlevolveError, ToolError, ToolTimeoutError, crash_report
from rtlevolve.core.protocols import (
    Account,
    AccountingMutator,
    Estimator,
    Evaluator,
    Mutator,
    Proposal,
    Request,
)
from rtlevolve.core.rebase import difference

FAULT = "tool"
"""The stage of a rejection that says nothing about the edit."""
CRASH = "crash"
"""The same, where the fault is in rtlevolve itself."""
_MOST_ROUNDS = 8


@dataclass(frozen=True)
class Toolbox:
    """Sent to each worker once."""

    evaluator: Evaluator
    mutators: Mapping[str, Mutator]


@dataclass(frozen=True)
class Growth:
    """What a child adds to its parent: all that has to be sent and stored."""

    changes: tuple[Replacement, ...]
    shared_steps: int
    steps: tuple[Step, ...]
    score: Score

    @classmethod
    def between(cls, parent: Candidate, child: Candidate) -> Self:
        shared = len(parent.steps) if child.steps[: len(parent.steps)] == parent.steps else 0
        return cls(difference(parent.texts, child.texts), shared, child.steps[shared:], child.score)

    def on(self, parent: Candidate) -> Candidate:
        texts = Edit(self.changes, "").apply(parent.texts)
        return Candidate(texts, self.score, parent.steps[: self.shared_steps] + self.steps)


@dataclass(frozen=True)
class Proposed:
    batches: tuple[tuple[Proposal, ...], ...]
    account: Account


Output = Proposed | Growth | Estimate | NearMiss | Rejected | None


@dataclass(frozen=True)
class Propose:
    mutator: str
    request: Request
    wanted: int
    """Further rounds follow at once while there are fewer proposals than this."""

    def run(self, toolbox: Toolbox) -> Output:
        first, mutator = self.request, toolbox.mutators[self.mutator]
        batches: list[tuple[Proposal, ...]] = []
        for more in range(_MOST_ROUNDS):
            request = replace(first, seed=first.seed + more, round=first.round + more)
            batches.append(tuple(map(tuple, mutator.propose(request))))
            if not batches[-1] or sum(map(len, batches)) >= self.wanted:
                break
        account = mutator.account(request) if isinstance(mutator, AccountingMutator) else Account()
        return Proposed(tuple(batches), account)


@dataclass(frozen=True)
class Evaluate:
    parent: Candidate
    proposal: Proposal
    bar: float
    only_to_lead: bool = False
    """A child that cannot take the lead is of no use."""

    def run(self, toolbox: Toolbox) -> Output:
        evaluator, given = toolbox.evaluator, (self.parent, self.proposal, self.bar)
        if self.only_to_lead and isinstance(evaluator, Estimator):
            outcome = evaluator.contend(*given)
        else:
            outcome = evaluator.evaluate(*given)
        if isinstance(outcome, Rejected | NearMiss):
            return outcome
        if not outcome.candidate.score.cost < float("inf"):
            return Rejected("score", f"the cost is {outcome.candidate.score.cost}")
        return Growth.between(self.parent, outcome.candidate)


@dataclass(frozen=True)
class Appraise:
    parent: Candidate
    proposal: Proposal

    def run(self, toolbox: Toolbox) -> Output:
        assert isinstance(toolbox.evaluator, Estimator)
        return toolbox.evaluator.estimate(self.parent, self.proposal)


@dataclass(frozen=True)
class Confirm:
    candidate: Candidate

    def run(self, toolbox: Toolbox) -> Output:
        return toolbox.evaluator.confirm(self.candidate)


Job = Propose | Appraise | Evaluate | Confirm


def perform(job: Job, toolbox: Toolbox) -> Output:
    """Whatever goes wrong costs this job alone."""
    try:
        return job.run(toolbox)
    except Exception as error:
        return fault(error)


def fault(error: Exception) -> Rejected:
    if not isinstance(error, RtlevolveError):
        return Rejected(CRASH, crash_report(error))
    stage = FAULT if isinstance(error, ToolError) else "error"
    return Rejected(stage, str(error), timed_out=isinstance(error, ToolTimeoutError))


def is_lost(output: Output) -> bool:
    return isinstance(output, Rejected) and output.stage in (FAULT, CRASH)
