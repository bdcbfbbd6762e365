"""Judges an edit of Verilog: the cheap stages first, and a proof only for one worth keeping."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NoReturn, Protocol

from rtlevolve.core.candidate import (
    Accepted,
    Candidate,
    Estimate,
    NearMiss,
    Outcome,
    Rejected,
    Score,
    Step,
)
from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Edit, Json
from rtlevolve.core.errors import InputError, ToolTimeoutError
from rtlevolve.core.protocols import Proposal
from rtlevolve.core.rebase import apply_chain, difference
from rtlevolve.equiv.screen.extent import overreach
from rtlevolve.equiv.uses import every_use
from rtlevolve.equiv.uses.cases import Case, Contract
from rtlevolve.equiv.uses.sampling import samples
from rtlevolve.equiv.verdict import Different, Proved, Refused, Undecided, Verdict
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.sources.limits import refuse_oversized
from rtlevolve.optimize import lint, repair
from rtlevolve.optimize.patches.proofs import proof_record
from rtlevolve.optimize.verdicts import verdict_on
from rtlevolve.ppa.scorer import Scorer
from rtlevolve.report.series import lines_changed
from rtlevolve.tools.threads import both
from rtlevolve.tools.yosys import ScriptError

_FIRST_TRY_SECONDS = 2.0
_EARLY_SAMPLES = 3
_PRICE_OF_A_GUARD = 0.015
"""The share of the cost that an edit must save, to be worth keeping the old code beside it."""
_PRICE_OF_A_LINE = 0.0004
"""The same for each line that its owner has to review."""
_UNCHANGED = 1e-4
_LEAST_SPEED_UP = 0.01
_TIMING_SPREAD, _REPAIR_SPREAD, _LEAST_CHANCE = 0.07, 0.12, 0.15
"""How far an estimate of delay is out, and how much time a repair finds."""
_LARGE_GAIN = 0.05
_LEAST_SHARE = 0.2


class Bench(Protocol):
    def describe(self) -> str: ...

    def failure(self, design: Design) -> str | None: ...


class _RejectionError(Exception):
    def __init__(
        self, rejected: Rejected, at_other_values: tuple[Edit, Case] | None = None
    ) -> None:
        self.rejected = rejected
        self.at_other_values = at_other_values


class _NearMissError(Exception):
    def __init__(self, miss: NearMiss) -> None:
        self.miss = miss


@dataclass(frozen=True)
class _Move:
    edit: Edit
    parent: Design
    child: Design
    is_one_of_several: bool = False

    def refute(self, case: Case) -> None:
        if found := every_use.refute(case, self.child, self.edit.hints):
            raise self.rejection(case, found)

    def prove(self, case: Case, rewrite: Design, seconds: float) -> Verdict:
        return verdict_on(case.gold, rewrite, case.clocking, self.edit.hints, seconds, case.in_use)

    def rejection(self, case: Case, verdict: Different | Refused | Undecided) -> _RejectionError:
        is_own = case.gold == self.parent
        reason = verdict.reason if is_own else f"in {case.describe()}: {verdict.reason}"
        if self.is_one_of_several and isinstance(verdict, Undecided):
            reason = f"the step '{self.edit.title}': {reason}"
        is_other = bool(case.variant) or not case.in_use
        if is_other and not isinstance(verdict, Undecided) and not verdict.at_power_up:
            reason += "; write it for any values, or guard it"
        if isinstance(verdict, Undecided):
            rejected = Rejected("proof", reason, undecided=True, timed_out=verdict.timed_out)
        elif is_other:
            rejected = Rejected("parameters", reason)
        else:
            rejected = Rejected("screen" if isinstance(verdict, Refused) else "simulation", reason)
        return _RejectionError(rejected, (self.edit, case) if is_other else None)


@dataclass(frozen=True)
class RtlEvaluator:
    contract: Contract
    scorer: Scorer
    bench: Bench | None
    proof_seconds: float
    thrifty: bool = False
    """Against a clock, a small gain gets less of `proof_seconds` than a large one."""
    guards: bool = False
    """An edit is repaired, by sizing, cleanup or a guard, so a step may not be as proposed."""

    only_leaders: bool = False
    """A child that breaks a limit, or gains too little for a patch, is not proved."""

    def evaluate(self, parent: Candidate, proposal: Proposal, bar: float) -> Outcome:
        try:
            return Accepted(self._child(parent, proposal, bar))
        except _RejectionError as error:
            repaired = self._repaired(parent, proposal, bar, error) if self.guards else None
            return Accepted(repaired) if repaired else error.rejected

    def contend(self, parent: Candidate, proposal: Proposal, bar: float) -> Outcome | NearMiss:
        bar = min(bar, parent.score.cost * (1 - self.scorer.noise_floor / 2))
        try:
            return replace(self, only_leaders=True).evaluate(parent, proposal, bar)
        except _NearMissError as error:
            return error.miss

    def estimate(self, parent: Candidate, proposal: Proposal) -> Estimate | Rejected:
        was, start = parent.score, self.contract.design.with_texts(parent.texts)
        try:
            end = self._moves(start, proposal)[-1].child
            with _stage("score"):
                score = self.scorer.quick(end, was)
            pace = score.metrics["delay"] / was.metrics["delay"] if was.metrics["delay"] else 1.0
            if abs(score.cost / was.cost - 1) + abs(pace - 1) < _UNCHANGED:
                return Rejected("score", "synthesis gives the same netlist", cost=was.cost)
            if was.feasible or pace > 1 - _LEAST_SPEED_UP:
                _hold_to(was.cost * (1 + self.scorer.estimate_error - _UNCHANGED), score)
        except _RejectionError as error:
            # It fails at the values that it is used with elsewhere, where a guard may mend it.
            if error.at_other_values and self.guards:
                return Estimate(was.cost, _LEAST_CHANCE)
            return error.rejected
        chance = _chance(was.details.get("time_used", 0.0) * pace, _TIMING_SPREAD)
        cost = score.cost + was.cost * _price(start, end)
        chance = max(chance * score.feasible, _LEAST_CHANCE)
        return Estimate(cost, chance, digest(parent.key, dict(score.metrics)))

    def confirm(self, candidate: Candidate) -> Rejected | None:
        try:
            design = self.contract.design.with_texts(candidate.texts)
            with _stage("flow"):
                _refuse("flow", self.scorer.objection(design))
            with _stage("cocotb"):
                _refuse("cocotb", self.bench.failure(design) if self.bench else None)
        except _RejectionError as error:
            return error.rejected
        return None

    def _child(self, parent: Candidate, proposal: Proposal, bar: float) -> Candidate:
        start = self.contract.design.with_texts(parent.texts)
        moves = self._moves(start, proposal)
        end = moves[-1].child
        if self.guards and bar < parent.score.cost:
            bar = min(bar, parent.score.cost * (1 - _price(start, end)))
        with _stage("score"):
            estimate = self.scorer.quick(end, parent.score)
            _hold_to(bar * (1 + 3 * self.scorer.estimate_error), estimate)
        # Most proofs take less time than a full score, but one that fails takes far more.
        if not self.only_leaders:
            self._prove_briefly(moves)
        # A guard changes the text, so the slow flows would have to run again.
        if not (self.only_leaders and self.scorer.steers_itself):
            self._refute_at_other_values(moves)
        with _stage("score"):
            is_sure = self.scorer.is_slow_but_sure(end, parent.score, bar)
        if is_sure:
            steps, score = both(
                lambda: self._proved(moves, self._allowance(parent.score, estimate)),
                lambda: self._scored(end, parent.score, bar),
                self.scorer.settings.jobs,
            )
        else:
            score = self._scored(end, parent.score, bar)
            steps = self._proved(moves, self._allowance(parent.score, score))
        _refuse("lint", lint.new_lint_warning(start, end))
        steps[-1] = replace(steps[-1], score=score)
        return Candidate(end.texts, score, (*parent.steps, *steps))

    def _scored(self, design: Design, parent: Score, bar: float) -> Score:
        with _stage("score"):
            _hold_to(bar, score := self.scorer.full(design, parent, bar))
        if self.only_leaders and not score.feasible:
            _miss(parent, score)
        return score

    def _proved(self, moves: list[_Move], seconds: float) -> list[Step]:
        with _stage("proof"):
            return [Step(move.edit, self._evidence(move, seconds), None) for move in moves]

    def _moves(self, start: Design, proposal: Proposal) -> list[_Move]:
        """Screened, simulated and linted."""
        moves = list(self._screened(start, proposal))
        if self.guards:
            moves[-1] = self._tidied(start, moves[-1])
        with _stage("style"):
            _refuse("style", lint.raised_language(start, moves[-1].child))
            warning = lint.new_lint_warning(start, moves[-1].child)
            # An edit that drops a parameter's last use is one that a guard may well mend.
            if not (self.guards and "UNUSEDPARAM" in (warning or "")):
                _refuse("lint", warning)
        return moves

    def _tidied(self, start: Design, move: _Move) -> _Move:
        """The repaired text takes the edit's place in every later stage, the proofs included."""
        with _stage("style"):
            tidy = repair.tidied(start, move.child)
        if tidy == move.child:
            return move
        edit = replace(move.edit, replacements=difference(move.parent.texts, tidy.texts))
        try:
            (repaired,) = self._screened(move.parent, (edit,))
        except _RejectionError:
            # That fault is ours. The author is told what lint says of their own text.
            return move
        return repaired

    def _repaired(
        self, parent: Candidate, proposal: Proposal, bar: float, error: _RejectionError
    ) -> Candidate | None:
        """From the step that failed on, as one under a guard.

        The guard grows by each value that the edit turns out to lean on.
        """
        if (failure := error.at_other_values) is None:
            return None
        failed = next((n for n, e in enumerate(proposal) if e is failure[0]), len(proposal) - 1)
        earlier, rest = proposal[:failed], proposal[failed:]
        design = self.contract.design.with_texts(apply_chain(earlier, parent.texts))
        bar = min(bar, parent.score.cost * (1 - _PRICE_OF_A_GUARD))
        # It may have been tidied, and the guard goes round the text that failed.
        edit, pinned = failure[0], list[str]()
        if len(rest) > 1:
            edit = replace(
                edit,
                replacements=difference(design.texts, apply_chain(rest, design.texts)),
                reason=" ".join(dict.fromkeys(each.reason for each in rest)),
            )
        while failure and not any(failure[0] is step for step in earlier):
            case = failure[1]
            more = [name for name in repair.to_pin(design, edit, case) if name not in pinned]
            failure, pinned = None, pinned + more
            if not more or len(pinned) > repair.MOST_PINNED:
                break
            for guarded in repair.with_guard(design, edit, pinned, case):
                try:
                    return self._child(parent, (*earlier, guarded), bar)
                except _RejectionError as again:
                    if again.rejected.stage == "score":
                        return None
                    failure = failure or again.at_other_values
        return None

    def _screened(self, design: Design, proposal: Proposal) -> Iterator[_Move]:
        """Each step is read, screened and simulated before any other tool sees its text."""
        for edit in proposal:
            with _stage("compile"):
                child = design.with_texts(edit.apply(design.texts))
                move = _Move(edit, design, child, len(proposal) > 1)
                refuse_oversized(move.child)
                for file in set(move.child.files) - set(design.files):
                    file.encode()  # Raises if the file's own encoding cannot hold the new text.
            with _stage("screen"):
                _refuse("screen", overreach(design, move.child))
                move.refute(self._required(move)[0])
            yield move
            design = move.child

    def _required(self, move: _Move) -> list[Case]:
        return self.contract.required(move.parent, move.child)

    def _prove_briefly(self, moves: list[_Move]) -> None:
        for move in moves:
            with _stage("proof"):
                case, seconds = self._required(move)[0], min(_FIRST_TRY_SECONDS, self.proof_seconds)
                verdict = move.prove(case, case.rewrite(move.child), seconds)
                if not isinstance(verdict, Proved) and not _ran_out(verdict):
                    raise move.rejection(case, verdict)

    def _refute_at_other_values(self, moves: list[_Move]) -> None:
        for move in moves:
            with _stage("proof"):
                every = samples(self.contract, move.parent, move.child)
                concrete = (s for s in every if s.why not in ("free", "instance", "branches"))
                for sample in islice(concrete, _EARLY_SAMPLES):
                    for case in islice(sample.cases(self.contract), 1):
                        move.refute(case)

    def _allowance(self, parent: Score, child: Score) -> float:
        if not self.thrifty:
            return self.proof_seconds
        gain = 1 - child.cost / parent.cost if child.feasible else 0.0
        return self.proof_seconds * min(max(gain / _LARGE_GAIN, _LEAST_SHARE), 1)

    def _evidence(self, move: _Move, seconds: float) -> Json:
        proofs, variants = {}, []
        parent, child = move.parent, move.child
        for case, verdict in every_use.prove_every_use(
            self.contract, parent, child, seconds, move.prove
        ):
            if not isinstance(verdict, Proved):
                raise move.rejection(case, verdict)
            if case.is_plain:
                proofs[case.gold] = proof_record(case.gold, case.clocking, verdict)
            else:
                variants.append(case.describe())
        return {"proofs": [proofs.pop(parent), *proofs.values()], "variants": variants}


def _price(start: Design, end: Design) -> float:
    added, removed = lines_changed(start.texts, end.texts)
    return max(_PRICE_OF_A_LINE * (added - removed / 2), 0.0)


def _chance(time_used: float, spread: float) -> float:
    return (1 - math.tanh((time_used - 1) / spread / 2)) / 2


def _miss(parent: Score, score: Score) -> NoReturn:
    saving, used = 1 - score.cost / parent.cost, score.details.get("time_used", 0.0)
    reason = f"it would save {saving:.1%}, but {', and '.join(score.details['faults'])}"
    if used <= 1:
        raise _RejectionError(Rejected("flow", reason))
    raise _NearMissError(
        NearMiss(
            Rejected("flow", reason), score, max(2 * _chance(used, _REPAIR_SPREAD), _LEAST_CHANCE)
        )
    )


def _ran_out(verdict: Verdict) -> bool:
    return isinstance(verdict, Undecided) and verdict.timed_out


def _refuse(stage: str, reason: str | None) -> None:
    if reason is not None:
        raise _RejectionError(Rejected(stage, reason))


def _hold_to(bar: float, score: Score) -> None:
    if score.cost > bar:
        reason = f"it would cost {score.cost / bar - 1:.1%} more than is worth keeping"
        raise _RejectionError(Rejected("score", reason, cost=score.cost))


@contextlib.contextmanager
def _stage(name: str) -> Iterator[None]:
    """What a tool refuses, or takes too long over, is this edit's fault. A crash is not."""
    try:
        yield
    except (InputError, ScriptError, ToolTimeoutError) as error:
        timed_out = isinstance(error, ToolTimeoutError)
        raise _RejectionError(Rejected(name, error.headline, timed_out=timed_out)) from None
