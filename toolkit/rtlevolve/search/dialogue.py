"""What becomes of the models' replies: their candidates, repair turns, advice and standing.

Like the planner it reads no clock, so the same replies at the same moments give the same run.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

from rtlevolve.core.candidate import Rejected
from rtlevolve.core.edit import Edit
from rtlevolve.core.models import Usage
from rtlevolve.core.protocols import Proposal
from rtlevolve.search.bandit import Bandit
from rtlevolve.search.breeding import DUPLICATE, Breeding
from rtlevolve.search.events import Answered, Attempt, Evaluated, Retired
from rtlevolve.search.ideas import Recent, idea_of
from rtlevolve.search.jobs import FAULT
from rtlevolve.search.member import Member
from rtlevolve.search.splitting import from_start, split

_MOST_BARREN_REPLIES = 12
_MOST_ADVICE = 8
_MOST_TALKS = 256
_NO_EDIT = Rejected("reply", "the reply is empty")


@dataclass(frozen=True)
class _Waiting:
    parent: Member
    proposal: Proposal
    island: int
    talk: int


class Dialogue:
    def __init__(self, breeding: Breeding, models: Sequence[str]) -> None:
        self._breeding = breeding
        self.active = list(models)
        self.used = 0
        """Candidates that the models have had."""
        self.usage = Usage()
        self.replies = 0
        self.standing = Bandit()
        self.advice: list[str] = []
        self.advice_standing = Bandit()
        self.repairs: deque[tuple[Answered, Rejected]] = deque()
        self._waiting: deque[_Waiting] = deque()
        self._talks: Recent[Answered] = Recent(_MOST_TALKS)
        self._followed: Recent[bool] = Recent(_MOST_TALKS)
        self._barren: Counter[str] = Counter()

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    @property
    def parents(self) -> list[Member]:
        return [waiting.parent for waiting in self._waiting]

    def answered(self, event: Answered) -> None:
        answer, breeding = event.answer, self._breeding
        self.replies = max(self.replies, event.number + 1)
        self.usage += answer.usage
        self._talks[str(event.number)] = event
        self.standing.record(event.model, 0.0, self._relative_cost(answer.usage))
        self._note_advice(event)
        parent = breeding.population.member(event.parent)
        problem, backlog = answer.problem, self.backlog
        for proposal in answer.proposals:
            waiting = _Waiting(parent, proposal, event.island, event.number)
            if isinstance(attempt := self._attempt(waiting), Attempt):
                self._waiting.append(waiting)
            else:
                problem = attempt
                breeding.tally.duplicates += attempt is DUPLICATE
        if self.backlog > backlog:
            self._barren[event.model] = 0
        else:
            self._came_to_nothing(event, problem or _NO_EDIT)

    def retired(self, event: Retired) -> None:
        if event.model in self.active:
            self.active.remove(event.model)
            self._breeding.tally.notice(f"{event.model} is asked no more: {event.reason}")

    def reinstate(self, models: Sequence[str]) -> None:
        """For a resumed run, in which the outage may be over and the caps raised."""
        self.active = list(models)
        self._barren.clear()
        self.repairs.clear()

    def plan(self) -> Attempt | None:
        while self._waiting:
            waiting = self._waiting.popleft()
            attempt = self._attempt(waiting)
            if isinstance(attempt, Attempt) and not waiting.parent.banished:
                self.used += 1
                return attempt
        return None

    def evaluated(self, event: Evaluated, reward: float) -> None:
        attempt, outcome = event.attempt, event.outcome
        if (talk := self._talks.get(str(attempt.talk))) is None:
            return
        self.standing.record(talk.model, reward, 0.0)
        for advice in (*talk.advice_shown, talk.answer.advice):
            if advice in self.advice:
                self.advice_standing.record(advice, reward, 0.0)
        # A missed bar is no mistake to mend: the next prompt lists it among the failures.
        if isinstance(outcome, Rejected) and outcome.stage not in ("score", FAULT):
            if outcome.undecided:
                self._try_smaller(attempt, talk)
            self._ask_for_repair(talk, outcome)

    def _attempt(self, waiting: _Waiting) -> Attempt | Rejected:
        """A rewrite that discards its parent's edits is proved from the start, without them."""
        parent, proposal, start = waiting.parent, waiting.proposal, self._breeding.population.start
        ideas = (idea_of(proposal, parent.candidate.texts),)
        attempt = self._breeding.attempt(
            parent, proposal, "model", waiting.island, ideas, waiting.talk
        )
        if isinstance(attempt, Attempt) and len(proposal) == 1:
            direct = from_start(proposal, parent.candidate.texts, start.candidate.texts)
            if direct is not None:
                return self._attempt(_Waiting(start, direct, waiting.island, waiting.talk))
        return attempt

    def _try_smaller(self, attempt: Attempt, talk: Answered) -> None:
        parent = self._breeding.population.member(attempt.parent)
        for part in split(attempt.proposal, attempt.parent.texts):
            self._waiting.append(_Waiting(parent, part, attempt.island, talk.number))

    def _came_to_nothing(self, event: Answered, problem: Rejected) -> None:
        """It counts as a candidate, so that a model that only sends junk still ends the run."""
        edits = [edit for proposal in event.answer.proposals for edit in proposal]
        edit = edits[-1] if edits else Edit((), "A reply with no usable edit")
        self.used += 1
        self._breeding.tally.count(
            event.seconds, event.model, edit.title, (problem.stage, problem.reason)
        )
        if problem is not _NO_EDIT:
            self._breeding.failures.append((edit, problem))
        if problem is not _NO_EDIT and problem is not DUPLICATE:
            self._ask_for_repair(event, problem)
        self._barren[event.model] += 1
        if self._barren[event.model] >= _MOST_BARREN_REPLIES:
            reason = f"its last {_MOST_BARREN_REPLIES} replies held no new edit"
            self.retired(Retired(event.model, reason, event.commits))

    def _ask_for_repair(self, talk: Answered, rejection: Rejected) -> None:
        key = str(talk.number)
        if talk.turn < self._breeding.settings.repairs and key not in self._followed:
            self._followed[key] = True
            self.repairs.append((talk, rejection))

    def _note_advice(self, event: Answered) -> None:
        """Advice costs a little each time it is shown, and earns what those replies earn."""
        for advice in event.advice_shown:
            if advice in self.advice:
                self.advice_standing.record(advice, 0.0, 1.0)
        if event.answer.advice and event.answer.advice not in self.advice:
            if len(self.advice) == _MOST_ADVICE:
                worst = min(self.advice, key=self.advice_standing.mean)
                self.advice.remove(worst)
                self.advice_standing.forget(worst)
            self.advice.append(event.answer.advice)

    def _relative_cost(self, usage: Usage) -> float:
        """Against the run's average call: by money where there are prices, or else by tokens."""
        total = self.usage
        if total.money > 0:
            return max(usage.money * total.calls / total.money, 0.1)
        return max(usage.tokens * total.calls / total.tokens, 0.1) if total.tokens else 1.0
