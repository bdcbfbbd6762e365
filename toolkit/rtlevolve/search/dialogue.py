"""What becomes of the models' replies: their candidates, lines of work, advice and standing.

Like the planner it reads no clock, so the same replies at the same moments give the same run.
"""

from collections import Counter, deque
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from rtlevolve.core.candidate import Candidate, Rejected
from rtlevolve.core.edit import Edit
from rtlevolve.core.models import ENDPOINT, MOST_TURNS, PATIENCE, Feedback, Line, Usage, Version
from rtlevolve.core.protocols import Proposal
from rtlevolve.search.bandit import Bandit
from rtlevolve.search.breeding import DUPLICATE, Breeding
from rtlevolve.search.events import Answered, Attempt, Evaluated, Retired, Source
from rtlevolve.search.ideas import Recent, idea_of
from rtlevolve.search.member import Member, cost_ratio
from rtlevolve.search.splitting import from_start, split

_MOST_BARREN_REPLIES = 12
_MOST_ADVICE = 8
_MOST_TALKS = 256
_EMPTY = Rejected("reply", "the reply is empty")
_ON_A_DROPPED_VERSION = Rejected("reply", "the version that it edits was dropped: go back")


@dataclass(eq=False)
class Talk:
    """One turn of a line of work."""

    reply: Answered
    line: Line
    stalled: int
    """Turns in a row without progress, this one included."""
    feedback: list[Feedback] = field(default_factory=list)
    pending: int = 0
    """Its edits that have yet to be judged."""


@dataclass(frozen=True)
class _Waiting:
    parent: Member
    proposal: Proposal
    island: int
    talk: int
    source: Source = "model"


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
        self._judged: deque[Talk] = deque(maxlen=_MOST_TALKS)
        self._waiting: deque[_Waiting] = deque()
        self._talks: Recent[Talk] = Recent(_MOST_TALKS)
        self._barren: Counter[str] = Counter()

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    @property
    def talks(self) -> set[int | None]:
        """The replies that have yet to be judged, or to be confirmed."""
        held = (talk.reply.number for talk in self._judged if self._awaits_confirming(talk))
        return {*(waiting.talk for waiting in self._waiting), *held}

    @property
    def parents(self) -> list[Member]:
        return [waiting.parent for waiting in self._waiting]

    def next_turn(self, models: Container[str]) -> Talk | None:
        """A line of work that one of these can go on with."""
        ready = (t for t in self._judged if t.reply.model in models)
        if (talk := next((t for t in ready if not self._awaits_confirming(t)), None)) is None:
            return None
        self._judged.remove(talk)
        return replace(talk, feedback=[self._with_objection(talk.line, f) for f in talk.feedback])

    def answered(self, event: Answered) -> None:
        answer, breeding = event.answer, self._breeding
        self.replies = max(self.replies, event.number + 1)
        self.usage += answer.usage
        talk = self._talks[str(event.number)] = self._talk_for(event)
        self.standing.record(event.model, 0.0, self._relative_cost(answer.usage))
        self._note_advice(event)
        if answer.notice:
            breeding.tally.notice(f"{event.model}: {answer.notice}")
        parent = breeding.population.member(event.parent)
        refused = [(Edit((), "A reply"), answer.problem)] if answer.problem else []
        for proposal in answer.proposals:
            waiting = _Waiting(parent, proposal, event.island, event.number)
            if isinstance(attempt := self._attempt(waiting), Attempt):
                self._waiting.append(waiting)
                talk.pending += 1
            else:
                refused.append((proposal[-1], attempt))
                breeding.tally.duplicates += attempt is DUPLICATE
        breeding.failures.extend(refused)
        talk.feedback += [Feedback(edit.title, rejection) for edit, rejection in refused]
        if talk.pending:
            self._barren[event.model] = 0
            return
        is_an_order = answer.finished or answer.went_back or answer.inspects is not None
        if refused or not is_an_order:
            self._came_to_nothing(event, *refused[-1] if refused else (Edit((), ""), _EMPTY))
        self._barren[event.model] += 1
        if self._barren[event.model] >= _MOST_BARREN_REPLIES:
            reason = f"its last {_MOST_BARREN_REPLIES} replies held no new edit"
            self.retired(Retired(event.model, reason, event.commits))
        if refused or is_an_order:
            self._review(talk)

    def retired(self, event: Retired) -> None:
        if event.model in self.active:
            self.active.remove(event.model)
            self._breeding.tally.notice(f"{event.model} is asked no more: {event.reason}")

    def reinstate(self, models: Sequence[str]) -> None:
        """For a resumed run, in which the outage may be over and the caps raised."""
        self.active = list(models)
        self._barren.clear()
        self._judged.clear()

    def plan(self) -> Attempt | None:
        while self._waiting:
            waiting = self._waiting.popleft()
            attempt = self._attempt(waiting)
            if isinstance(attempt, Attempt) and not waiting.parent.banished:
                self.used += 1
                return attempt
            if talk := self._talks.get(str(waiting.talk)):
                talk.pending -= 1
                if waiting.source == "model":
                    why = _ON_A_DROPPED_VERSION if isinstance(attempt, Attempt) else attempt
                    talk.feedback.append(Feedback(waiting.proposal[-1].title, why))
                self._review(talk)
        return None

    def evaluated(self, event: Evaluated, reward: float) -> None:
        attempt, outcome = event.attempt, event.outcome
        if (talk := self._talks.get(str(attempt.talk))) is None:
            return
        self.standing.record(talk.reply.model, reward, 0.0)
        for advice in (*talk.reply.advice_shown, talk.reply.answer.advice):
            if advice in self.advice:
                self.advice_standing.record(advice, reward, 0.0)
        if isinstance(outcome, Candidate):
            self._extend(talk, attempt.title, outcome)
        elif attempt.source == "model":
            talk.feedback.append(Feedback(attempt.title, _in_figures(outcome, attempt.parent)))
        # A chain's last step is often a guess, which should not take the others down with it.
        is_chain = len(attempt.proposal) > 1
        if (is_chain and not reward) or (isinstance(outcome, Rejected) and outcome.undecided):
            parent = self._breeding.population.member(attempt.parent)
            source: Source = "model" if is_chain else "split"
            for part in split(attempt.proposal, attempt.parent.texts):
                waiting = _Waiting(parent, part, attempt.island, talk.reply.number, source)
                self._waiting.append(waiting)
                talk.pending += 1
        talk.pending -= 1
        self._review(talk)

    def _talk_for(self, event: Answered) -> Talk:
        earlier, on = self._talks.get(str(event.follows)), event.answer.on
        # A replay under other settings may have lost the line.
        if earlier and [v.candidate.key for v in earlier.line.versions[on:][:1]] == [
            event.parent.key
        ]:
            return Talk(event, replace(earlier.line, current=on), earlier.stalled + 1)
        return Talk(event, Line.of(event.parent), stalled=1)

    def _extend(self, talk: Talk, title: str, child: Candidate) -> None:
        """The cheapest of a turn becomes current even if it breaks a limit, to be repaired."""
        line, score = talk.line, child.score
        rivals = [version.candidate.score for version in line.versions]
        if all(score.cost < r.cost or (score.feasible and not r.feasible) for r in rivals):
            talk.stalled = 0
        is_first = all(item.version is None for item in talk.feedback)
        base = line.current if is_first else line.versions[line.current].parent
        number = len(line.versions)
        current = number if is_first or score.cost < line.head.score.cost else line.current
        talk.line = Line((*line.versions, Version(child, base)), current)
        talk.feedback.append(Feedback(title, None, number))

    def _awaits_confirming(self, talk: Talk) -> bool:
        """So that the next turn can tell of a fault that only the last check shows."""
        leader = self._breeding.population.leader
        is_its_own = talk.line.current and leader.candidate.key == talk.line.head.key
        return bool(is_its_own and leader.score.feasible and not leader.confirmed)

    def _with_objection(self, line: Line, item: Feedback) -> Feedback:
        if item.version is None:
            return item
        member = self._breeding.population.member(line.versions[item.version].candidate)
        return replace(item, objection=member.objection.reason) if member.objection else item

    def _attempt(self, waiting: _Waiting) -> Attempt | Rejected:
        """A rewrite that discards its parent's edits is proved from the start, without them."""
        parent, proposal, start = waiting.parent, waiting.proposal, self._breeding.population.start
        ideas = (idea_of(proposal, parent.candidate.texts),)
        attempt = self._breeding.attempt(
            parent, proposal, waiting.source, waiting.island, ideas, waiting.talk
        )
        if isinstance(attempt, Attempt) and len(proposal) == 1:
            direct = from_start(proposal, parent.candidate.texts, start.candidate.texts)
            if direct is not None:
                return self._attempt(replace(waiting, parent=start, proposal=direct))
        return attempt

    def _came_to_nothing(self, event: Answered, edit: Edit, problem: Rejected) -> None:
        """It counts as a candidate, so that a model that only sends junk still ends the run."""
        title = edit.title if edit.replacements else "A reply with no usable edit"
        self.used += 1
        self._breeding.tally.count(
            event.seconds, event.model, title, (problem.stage, problem.reason)
        )

    def _review(self, talk: Talk) -> None:
        """Once all of a reply is judged, its line goes on, unless it has ended or stalled."""
        answer = talk.reply.answer
        is_lost = answer.problem is not None and answer.problem.stage == ENDPOINT
        is_spent = talk.reply.turn + 1 >= MOST_TURNS or talk.stalled >= PATIENCE
        is_spent |= len(talk.line.versions) > 1 and not self._breeding.method.climbs
        if talk.pending == 0 and not (answer.finished or is_lost or is_spent):
            self._judged.append(talk)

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


def _in_figures(rejection: Rejected, parent: Candidate) -> Rejected:
    if rejection.cost is None:
        return rejection
    change = cost_ratio(rejection.cost, parent.score.cost) - 1
    return replace(rejection, reason=f"it changes the cost by {change:+.1%}")
