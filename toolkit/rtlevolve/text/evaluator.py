"""Runs the user's evaluators on a candidate, the cheapest first."""

from dataclasses import dataclass, replace
from typing import Any

from rtlevolve.core.candidate import Accepted, Candidate, Outcome, Rejected, Score
from rtlevolve.core.edit import Json, Texts
from rtlevolve.core.errors import InputError, ToolError, ToolTimeoutError
from rtlevolve.core.protocols import Proposal
from rtlevolve.core.rebase import apply_chain
from rtlevolve.core.text import TextFile
from rtlevolve.text.verdict import Goal, VerdictError, beats_beyond_noise, last_object
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.user_command import UserCommand, last_words

_MOST_REASON = 4000


@dataclass(frozen=True)
class Stages:
    original: TextFile
    """Its path is the file's name alone."""
    commands: tuple[UserCommand, ...]

    def score(self, texts: Texts, goal: Goal) -> Score | Rejected:
        printed = self.run(texts)
        try:
            return printed if isinstance(printed, Rejected) else goal.score(printed)
        except VerdictError as error:
            return Rejected("evaluator", str(error))

    def run(self, texts: Texts) -> Json | Rejected:
        """All that the stages print, merged; or the first failure."""
        try:
            candidate = replace(self.original, text=texts[self.original.path]).encode()
        except InputError as error:
            return Rejected("reply", error.cause)
        printed: dict[str, Any] = {}
        for number, command in enumerate(self.commands, 1):
            name = f"evaluator {number}" if len(self.commands) > 1 else "evaluator"
            verdict = self._stage(name, command, candidate)
            if isinstance(verdict, Rejected):
                return verdict
            printed |= verdict
        return printed

    def _stage(self, name: str, command: UserCommand, candidate: bytes) -> Json | Rejected:
        """Each has fresh copies, whatever a candidate did to those of the stage before."""
        with scratch_folder() as folder, scratch_folder() as aside:
            given, original = folder / self.original.path, aside / self.original.path
            given.write_bytes(candidate)
            original.write_bytes(self.original.encode())
            try:
                finished = command.run([str(given)], folder, {"RTLEVOLVE_ORIGINAL": str(original)})
            except ToolError as error:
                return Rejected(name, error.cause, timed_out=isinstance(error, ToolTimeoutError))
        verdict = last_object(finished.stdout)
        if verdict is not None and verdict.get("error"):
            reason = str(verdict["error"])
        elif finished.status != 0:
            reason = f"it {last_words(finished)}"
        elif verdict is None:
            reason = f"it printed no JSON object: {finished.output.strip()[-300:]!r}"
        else:
            return verdict
        return Rejected(name, reason.replace(f"{folder}/", "")[:_MOST_REASON])


@dataclass(frozen=True)
class TextEvaluator:
    stages: Stages
    goal: Goal
    start: Score

    def evaluate(self, parent: Candidate, proposal: Proposal, bar: float) -> Outcome:
        texts = apply_chain(proposal, parent.texts)
        score = self.stages.score(texts, self.goal)
        if isinstance(score, Rejected):
            return score
        is_noisy = score.details["noise"] or parent.score.details["noise"]
        if is_noisy and not beats_beyond_noise(score, parent.score):
            # The feedback is often all that tells a model why its idea did not pay.
            reason = f"{self._no_gain(score, parent.score)}\n{score.details['feedback']}"
            return Rejected("noise", reason.strip())
        return Accepted(parent.child(proposal, texts, score))

    def confirm(self, candidate: Candidate) -> Rejected | None:
        """Once more: the best of many is often the luckiest, in its inputs or in its timing."""
        score = self.stages.score(candidate.texts, self.goal)
        if isinstance(score, Rejected):
            return score
        if not beats_beyond_noise(score, self.start):
            return Rejected("noise", f"judged a second time, {self._no_gain(score, self.start)}")
        return None

    def _no_gain(self, score: Score, other: Score) -> str:
        new, old = self.goal.value(score), self.goal.value(other)
        return f"{self.goal.key} {new} against {old} is no gain beyond the noise"
