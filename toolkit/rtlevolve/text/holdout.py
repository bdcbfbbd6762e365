"""Judges a search's winner on cases that neither the search nor a model has seen."""

from dataclasses import dataclass

from rtlevolve.core.candidate import Candidate, Rejected, Score
from rtlevolve.core.errors import InputError
from rtlevolve.text.evaluator import Stages
from rtlevolve.text.verdict import Goal


@dataclass(frozen=True)
class HoldoutResult:
    delivered: Candidate
    before: Score
    after: Score
    failure: str | None
    """Why the winner gave way to an ancestor."""


@dataclass(frozen=True)
class Holdout:
    stages: Stages
    goal: Goal
    start: Candidate
    before: Score

    @classmethod
    def of(cls, stages: Stages, goal: Goal, start: Candidate) -> "Holdout":
        """Runs it on the start, so that a broken command does not wait for the search's end."""
        before = stages.score(start.texts, goal)
        if isinstance(before, Rejected):
            cause = f"it fails on the file as it is: {before.reason}"
            raise InputError(cause, "--holdout", f'it must print "{goal.key}" as an evaluator does')
        return cls(stages, goal, start, before)

    def judge(self, winner: Candidate) -> HoldoutResult:
        """Only a failure has a say in what is delivered, so the figure is not a chosen one."""
        failure = None
        for candidate in winner.lineage(self.start.texts):
            if candidate.score.cost >= self.start.score.cost:
                continue
            after = self.stages.score(candidate.texts, self.goal)
            if not isinstance(after, Rejected):
                return HoldoutResult(candidate, self.before, after, failure)
            failure = failure or after.reason
        return HoldoutResult(self.start, self.before, self.before, failure)
