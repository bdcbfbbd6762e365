"""The state of a search: who is in the population, and what has been learnt from each result."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from rtlevolve.core.candidate import Candidate, Rejected
from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Edit, Texts
from rtlevolve.core.errors import InputError
from rtlevolve.core.protocols import Proposal
from rtlevolve.search.bandit import Bandit, effort_of, reward_for
from rtlevolve.search.events import Attempt, Confirmed, Evaluated, Source
from rtlevolve.search.ideas import IdeaMemory, Offer, Recent, idea_of
from rtlevolve.search.jobs import is_lost
from rtlevolve.search.member import Member, cost_ratio
from rtlevolve.search.merging import Merger
from rtlevolve.search.population import BOLDNESS, Population
from rtlevolve.search.result import Tally
from rtlevolve.search.settings import Method, SearchSettings

DUPLICATE = Rejected("duplicate", "this gives a text that has been tried already")
_MOST_FAILURES = 6
_MOST_LOSERS = 96


class Breeding:
    def __init__(self, start: Candidate, method: Method, settings: SearchSettings) -> None:
        self.method = method
        self.settings = settings
        self.population = Population(start, method, settings)
        self.ideas = IdeaMemory()
        self.merger = Merger(settings.least_gain)
        self.origins = Bandit()
        self.tally = Tally()
        self.failures: deque[tuple[Edit, Rejected]] = deque(maxlen=_MOST_FAILURES)
        self._seen: Recent[bool] = Recent()
        """Keys of texts. False for one that only missed a strict bar, and may be tried again."""
        self._seen[start.key] = True
        self._dead_ends: Recent[bool] = Recent()
        self._blamed: list[Member] = []

    def attempt(
        self,
        parent: Member,
        proposal: Proposal,
        source: Source,
        island: int,
        ideas: tuple[str, ...],
        talk: int | None = None,
    ) -> Attempt | Rejected:
        """Rejects, at no cost, what is malformed, crosses the fence or has been seen."""
        versions: list[Texts] = [parent.candidate.texts]
        try:
            for edit in proposal:
                versions.append(edit.apply(versions[-1]))
        except InputError as error:
            return Rejected("reply", str(error))
        key = digest(dict(versions[-1]))
        if key in self._seen and (self._seen[key] or source not in ("retried", "model", "split")):
            return DUPLICATE
        if self._dead_ends and _route(parent.candidate, proposal) in self._dead_ends:
            return DUPLICATE
        for before, after in pairwise(versions):
            if breach := self.settings.fence.breach(before, after):
                return breach
        bar = self._bar(parent, source)
        return Attempt(parent.candidate, proposal, bar, source, island, key, ideas, talk)

    def begin(self, attempt: Attempt) -> None:
        self._seen[attempt.child] = True

    def offer(self, member: Member, proposals: Sequence[Proposal]) -> int:
        """Queue a mutator's ranked answer, and return how much of it was new to this member."""
        self._shed_losers(member)
        waiting = {offer.proposal for offer in member.offers}
        twins: dict[str, int] = {}
        count = len(member.offers)
        for rank, proposal in enumerate(filter(None, proposals), member.offered):
            idea = idea_of(proposal, member.candidate.texts)
            twins[idea] = twins.get(idea, 0) + 1
            idea += f"#{twins[idea]}"
            if proposal not in waiting and idea not in member.taken:
                waiting.add(proposal)
                member.offers.append(Offer(proposal, idea, rank))
        member.offered += len(proposals)
        return len(member.offers) - count

    def screen(self, attempt: Attempt, child: Candidate) -> Candidate | Rejected:
        """An evaluator may reword an edit, so what it accepted faces the fence again."""
        if child.key == attempt.child:
            return child
        return self.settings.fence.breach(attempt.parent.texts, child.texts) or child

    def evaluated(self, event: Evaluated) -> float:
        """Returns the reward that the attempt has earned."""
        attempt, outcome = event.attempt, event.outcome
        parent = self.population.member(attempt.parent)
        self._seen[attempt.child] = True
        if isinstance(outcome, Candidate) and outcome in self.population:
            outcome = DUPLICATE
        if isinstance(outcome, Rejected):
            self._rejected(attempt, parent, outcome, event.seconds)
            return 0.0
        from_model = parent.from_model or self._has_model_text(attempt)
        island = min(attempt.island or int(from_model), self.method.islands - 1)
        child = Member(outcome, parent, island, attempt.ideas, from_model, banished=parent.banished)
        self._seen[outcome.key] = True
        self.merger.credit(child, parent, attempt)
        self.population.add(child)

        gained = child.beats(parent, self.settings.least_gain)
        ratio = cost_ratio(child.cost, parent.cost)
        reward = reward_for(1 - ratio) if gained else 0.0
        self.origins.record(attempt.origin, reward, effort_of(None))
        if attempt.source != "merged":
            self.ideas.record(attempt.ideas[0], attempt.proposal, ratio, gained)
        elif not gained:
            self.merger.failed(attempt.ideas)
        if attempt.source == "model" and not gained:
            faults = child.score.details.get("faults") or ["it breaks the limits"]
            told = _no_gain(ratio, () if child.score.feasible else faults)
            self.failures.append((attempt.proposal[-1], told))
        leads = self.population.leader is child and child.score.feasible
        self.tally.count(event.seconds, attempt.origin, attempt.title, child.score, gained, leads)
        return reward

    def confirmed(self, event: Confirmed) -> None:
        member, rejection = self.population.member(event.candidate), event.rejection
        if rejection is None:
            self.population.confirm(member)
            return
        member.objection = rejection
        self.population.banish(member)
        self.tally.rejections[rejection.stage] += 1
        self.tally.repeatable &= not rejection.timed_out
        steps = member.candidate.steps
        title = f"'{steps[-1].edit.title}'" if steps else "a candidate"
        dropped = f"{title} was dropped at the {rejection.stage} stage"
        if is_lost(rejection):
            self.tally.lose(dropped, rejection)
        else:
            self.tally.notice(f"{dropped}: {rejection.reason}")
        self.merger.failed(member.ideas)
        if steps:
            self.failures.append((steps[-1].edit, rejection))
        if len(member.ideas) == 1:
            self.ideas.condemn(member.ideas[0])
        # Confirmation can skip a generation, so a descendant may have been blamed for this one.
        for blamed in self._blamed:
            if member in blamed.ancestors():
                for idea in blamed.ideas:
                    self.ideas.pardon(idea)
        self._blamed = [*self._blamed[-_MOST_FAILURES:], member]

    def _rejected(
        self, attempt: Attempt, parent: Member, rejection: Rejected, seconds: float
    ) -> None:
        self.tally.count(
            seconds, attempt.origin, attempt.title, (rejection.stage, rejection.reason)
        )
        self.tally.repeatable &= not rejection.timed_out
        self.origins.record(attempt.origin, 0.0, effort_of(rejection))
        if is_lost(rejection):
            self.tally.lose("a candidate was lost", rejection)
        is_of_the_route = rejection.undecided or rejection.stage == "screen"
        if is_of_the_route or (len(attempt.proposal) > 1 and rejection.stage != "score"):
            # The way failed, and not the text: other steps may still get there.
            self._seen.pop(attempt.child, None)
            self._dead_ends[_route(attempt.parent, attempt.proposal)] = True
        if attempt.source == "merged":
            self.merger.failed(attempt.ideas)
            return
        idea, missed_bar = attempt.ideas[0], rejection.stage == "score"
        ratio = math.inf if rejection.cost is None else cost_ratio(rejection.cost, parent.cost)
        if attempt.source == "model":
            told = rejection if rejection.cost is None else _no_gain(ratio)
            self.failures.append((attempt.proposal[-1], told))
        # A borrowed edit may have failed only for being out of date.
        stale = attempt.source == "borrowed" and not rejection.undecided
        self.ideas.record(idea, attempt.proposal, ratio, False, final=not (missed_bar or stale))
        if missed_bar and attempt.bar <= parent.cost and ratio <= 1 + self.settings.slack:
            self._seen[attempt.child] = False
            parent.offers.append(Offer(attempt.proposal, idea, 0))

    def _shed_losers(self, member: Member) -> None:
        """Keep the nearest misses only: under a random mutator they pile up without end, and
        planning reads them all for every job."""
        ideas = self.ideas
        losers = [o for o in member.offers if not ideas.is_new(o) and not ideas.has_gained(o)]
        losers.sort(key=lambda offer: ideas.near_miss(offer) or math.inf)
        if shed := {offer.idea for offer in losers[_MOST_LOSERS:]}:
            member.offers = [offer for offer in member.offers if offer.idea not in shed]
            member.taken.update(dict.fromkeys(sorted(shed), True))

    def _has_model_text(self, attempt: Attempt) -> bool:
        return attempt.source in ("model", "split") or any(
            map(self.merger.is_from_model, attempt.ideas)
        )

    def _bar(self, parent: Member, source: Source) -> float:
        if not parent.score.feasible:
            return math.inf
        if source in ("model", "split"):
            allowed = BOLDNESS
        elif source == "retried" or (self.method.keeps_variety and source != "merged"):
            allowed = self.settings.slack if parent.drift < self.method.drift else 0.0
        else:
            allowed = -self.settings.least_gain
        return parent.cost + abs(parent.cost) * allowed


def _no_gain(ratio: float, faults: Sequence[str] = ()) -> Rejected:
    return Rejected("score", ", and ".join([f"it changes the cost by {ratio - 1:+.1%}", *faults]))


def _route(parent: Candidate, proposal: Proposal) -> str:
    return digest(parent.key, [[list(map(vars, e.replacements)), e.hints] for e in proposal])
