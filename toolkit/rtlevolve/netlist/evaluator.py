"""Makes the moves that an edit adds to a candidate's list."""

from collections import Counter
from dataclasses import dataclass

from rtlevolve.core.candidate import Accepted, Candidate, Outcome, Rejected, Step
from rtlevolve.core.edit import Texts
from rtlevolve.core.errors import InputError
from rtlevolve.core.protocols import Proposal
from rtlevolve.netlist.logic import GateLogic
from rtlevolve.netlist.measure import MeasuredNetlist, NetlistGoal, as_mapped
from rtlevolve.netlist.moves import Move, make
from rtlevolve.netlist.mutator import MOVES
from rtlevolve.ppa.measure import Checker
from rtlevolve.ppa.power.stimulus import Stimulus

GATES = "gates"


@dataclass(frozen=True)
class NetlistEvaluator:
    original: GateLogic
    goal: NetlistGoal
    checking: Stimulus
    proof_seconds: float

    def start(self) -> Candidate:
        texts = {MOVES: "", GATES: self.original.text()}
        return Candidate(texts, MeasuredNetlist(self.original, self.goal).score)

    def measured(self, candidate: Candidate) -> MeasuredNetlist:
        return MeasuredNetlist(
            GateLogic.parse(self.original.fixed, candidate.texts[GATES]), self.goal
        )

    def evaluate(self, parent: Candidate, proposal: Proposal, bar: float) -> Outcome:
        now, listed, steps = self.measured(parent), parent.texts[MOVES], []
        written = parent.texts
        for edit in proposal:
            before, written, proofs = written, edit.apply(written), Counter[str]()
            try:
                moves = _added(before, written)
            except InputError as error:
                return Rejected("reply", str(error))
            for move in moves:
                now, made = make(move, now, self.proof_seconds)
                listed += f"{move}\n" if made else ""
                proofs += made
            steps.append(Step(edit, {"proofs": dict(proofs)}, now.score))
        if listed == parent.texts[MOVES]:
            return Rejected("score", "no window gains", cost=now.score.cost)
        texts = {MOVES: listed, GATES: now.logic.text()}
        return Accepted(Candidate(texts, now.score, (*parent.steps, *steps)))

    def confirm(self, candidate: Candidate) -> Rejected | None:
        """A guard on how proved windows are put together: the whole is simulated."""
        original = as_mapped(self.original).circuit
        fault = Checker(original, self.checking).fault(self.measured(candidate).mapped)
        return Rejected("simulation", fault.replace("RTL", "input")) if fault else None


def _added(before: Texts, after: Texts) -> list[Move]:
    if after[GATES] != before[GATES] or not after[MOVES].startswith(before[MOVES]):
        raise InputError("moves can only be added, at the end of the list")
    lines = after[MOVES].removeprefix(before[MOVES]).splitlines()
    return [Move.parse(line) for line in lines if line.strip()]
