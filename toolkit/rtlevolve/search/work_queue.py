"""Shares the candidates among merges, the models and the rules, and takes in what comes back."""

import math
import random
from collections.abc import Sequence

from rtlevolve.core.candidate import Candidate
from rtlevolve.search.breeding import Breeding
from rtlevolve.search.dialogue import Dialogue
from rtlevolve.search.events import (
    Answered,
    Attempt,
    Billed,
    Confirmed,
    Evaluated,
    Event,
    Retired,
)
from rtlevolve.search.planner import Ask, Check, Plan, Planner, attempts_in
from rtlevolve.search.settings import SearchSettings

_PRUNE_EVERY = 200
_LEAST_SHARE = 0.3


class WorkQueue:
    """Everything here follows from the seed and the order of events."""

    def __init__(
        self,
        start: Candidate,
        settings: SearchSettings,
        mutators: Sequence[str],
        models: Sequence[str],
        window: int,
        *,
        can_estimate: bool = False,
    ) -> None:
        self.breeding = Breeding(start, settings.chosen_method(bool(models)), settings)
        self.dialogue = Dialogue(self.breeding, models)
        self.window = window
        self._rng = random.Random(f"queue {settings.seed}")
        self.planner = Planner(
            self.breeding, mutators, window, self._rng, can_estimate=can_estimate
        )
        self._budget = math.inf if settings.candidates is None else settings.candidates
        self._models_share = self._budget / 2 if mutators else self._budget
        self._pruned_at = 0

    def resumed(self, models: Sequence[str]) -> None:
        tally = self.breeding.tally
        self._rng.seed(f"queue {self.breeding.settings.seed} {tally.candidates}")
        self.dialogue.reinstate(models)
        self.dialogue.used = sum(tally.origins[name].tried for name in models)
        tally.notices.clear()
        tally.latest = None
        tally.repeatable = False

    def absorb(self, event: Event, under_way: Sequence[Plan] = ()) -> None:
        match event:
            case Evaluated():
                self.dialogue.evaluated(event, self.breeding.evaluated(event))
                self._prune(under_way)
            case Confirmed():
                self.breeding.confirmed(event)
            case Answered():
                self.dialogue.answered(event)
            case Retired():
                self.dialogue.retired(event)
            case Billed(usage):
                self.dialogue.usage += usage

    def left(self, under_way: Sequence[Plan]) -> float:
        return self._budget - self.breeding.tally.candidates - len(attempts_in(under_way))

    def check(self, under_way: Sequence[Plan]) -> Check | None:
        """One at a time, so that a leader that is soon overtaken costs no confirmation."""
        leader = self.breeding.population.leader
        if leader.confirmed or not leader.score.feasible:
            return None
        return None if any(isinstance(plan, Check) for plan in under_way) else Check(leader)

    def plan(self, under_way: Sequence[Plan], closing: bool) -> Plan | None:
        if check := self.check(under_way):
            return check
        left = self.left(under_way)
        # The last candidate waits for the others, to put together what they have gained.
        if left <= 0 or (left == 1 and attempts_in(under_way)):
            return None
        dialogue = self.dialogue
        plan: Plan | None = (
            dialogue.plan() if dialogue.backlog and self._models_go_first() else None
        )
        plan = plan or self.planner.plan(under_way, closing or self._rules_must_wait(left), left)
        plan = plan or dialogue.plan()
        for attempt in attempts_in([plan] if plan else []):
            self.breeding.begin(attempt)
        return plan

    def close(self, seconds: float) -> None:
        for entry in self.planner.shortlist.passed_over():
            if self.left(()) > 0:
                reason = f"others promised more than its estimate, {entry.ratio - 1:+.1%}"
                origin, title = entry.attempt.origin, entry.attempt.title
                self.breeding.tally.count(seconds, origin, title, ("score", reason))

    def room_for_calls(self, under_way: Sequence[Plan]) -> int:
        """No reply is paid for that the budget could not judge, or that would only queue up."""
        dialogue, left = self.dialogue, self.left(under_way)
        due = self._models_share - dialogue.used
        if not under_way:
            due = max(due, 1)
        # A reply holds its place until it is judged, so that the next prompt can learn from it.
        judged = {plan.talk for plan in under_way if isinstance(plan, Attempt)} | dialogue.talks
        places = self.breeding.settings.calls_at_once - len(judged - {None})
        return math.ceil(min(min(due, left) - dialogue.backlog, places))

    def _models_go_first(self) -> bool:
        origins = self.breeding.origins
        rates = {name: origins.sample(name, self._rng) for name in self.breeding.tally.origins}
        models = [rate for name, rate in rates.items() if name in self.dialogue.active]
        if not models:
            return True
        return self._rng.random() < max(max(models) / max(rates.values()), _LEAST_SHARE)

    def _rules_must_wait(self, left: float) -> bool:
        """They leave the models' share, and keep half of their own for polishing its results."""
        if not self.dialogue.active or math.isinf(self._budget):
            return False
        used = self._budget - left - self.dialogue.used
        is_ahead = used >= (self._budget - self._models_share + self.dialogue.used) / 2
        return is_ahead or left <= self._models_share - self.dialogue.used

    def _prune(self, under_way: Sequence[Plan]) -> None:
        breeding = self.breeding
        if breeding.tally.accepted - self._pruned_at < _PRUNE_EVERY:
            return
        self._pruned_at = breeding.tally.accepted
        busy = [plan.member for plan in under_way if isinstance(plan, Ask | Check)]
        busy += (breeding.population.member(attempt.parent) for attempt in attempts_in(under_way))
        breeding.population.prune([*busy, *breeding.merger.finders, *self.dialogue.parents])
