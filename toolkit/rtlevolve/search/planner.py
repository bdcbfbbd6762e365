"""Chooses the next job for the rules. It reads no clock, so a seed decides everything."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from rtlevolve.core.candidate import Candidate, Estimate, Rejected
from rtlevolve.core.protocols import Proposal, Request
from rtlevolve.core.rebase import rebase_chain
from rtlevolve.search.breeding import DUPLICATE, Breeding
from rtlevolve.search.events import Attempt, Source
from rtlevolve.search.ideas import Offer
from rtlevolve.search.jobs import Proposed
from rtlevolve.search.member import Member, PaidEdit
from rtlevolve.search.merging import bundles
from rtlevolve.search.shortlist import Shortlist

_PATIENCE = 12
_HALVING_RANK = 6
_DONORS = 6
_FIRST_ESTIMATES, _ESTIMATES_BETWEEN = 10, 2
"""Rival rewrites of the dearest place are among the first, and only the best is worth a proof."""
_PROMISING = 0.01
_WORTH_A_TRY = 0.0025
_REPAIRING_SHARE = 0.35
_REPAIR_ODDS = 4
"""A repair seldom works, so its near miss must be worth this many times another edit's promise."""
_MOST_TRIES_AS_REPAIR = 2


@dataclass(frozen=True)
class Ask:
    member: Member
    mutator: str
    request: Request
    wanted: int


@dataclass(frozen=True)
class Check:
    member: Member


@dataclass(frozen=True)
class Appraisal:
    """The cheap stages of an attempt. It counts as a candidate only if it falls at one."""

    attempt: Attempt
    near_miss: Candidate | None = None
    """What all but the last offer in the attempt's proposal gives, if that is a repair."""


Plan = Ask | Appraisal | Attempt | Check


def attempts_in(plans: Sequence[Plan]) -> list[Attempt]:
    each = (plan.attempt if isinstance(plan, Appraisal) else plan for plan in plans)
    return [plan for plan in each if isinstance(plan, Attempt)]


class Planner:
    def __init__(
        self,
        breeding: Breeding,
        mutators: Sequence[str],
        window: int,
        rng: random.Random,
        *,
        can_estimate: bool,
    ) -> None:
        self._breeding = breeding
        self._population = breeding.population
        self._method = breeding.method
        self._mutators = mutators
        self._most_asks = max(2, window // 3)
        self._wanted = max(24, window)
        self._rng = rng
        self._asks: list[Ask] = []
        self._attempts: list[Attempt] = []
        self._busy: set[str] = set()
        self._appraises = can_estimate and self._method.learns and self._method.climbs
        self._estimates_due = _FIRST_ESTIMATES
        self._tries_as_repair = Counter[str]()
        self.shortlist = Shortlist(breeding)

    def plan(self, under_way: Sequence[Plan], merges_only: bool, left: float) -> Plan | None:
        """`left` is how many more candidates the budget allows."""
        self._asks = [plan for plan in under_way if isinstance(plan, Ask)]
        self._attempts = attempts_in(under_way)
        self._busy = {idea for attempt in self._attempts for idea in attempt.ideas}
        if merge := self._merge():
            return merge
        if merges_only or not self._mutators:
            return None
        costly = sum(isinstance(plan, Attempt) and plan.talk is None for plan in under_way)
        # One at a time while there is other work, as each winner changes what is worth trying.
        is_due = not costly and self._estimates_due <= 0
        if is_due and (due := self._shortlisted(_PROMISING)):
            return due
        waiting = self.shortlist.waiting(self._busy)
        if left > sum(entry.is_likely for entry in waiting) and (
            found := self._explore(may_contend=not costly)
        ):
            return found
        if waiting:
            has_news_coming = (
                self._estimates_due > _ESTIMATES_BETWEEN and len(self._attempts) > costly
            )
            if costly >= self._most_asks or has_news_coming:
                return None
            if attempt := self._shortlisted(0.0):
                return attempt
        return self._retry()

    def hurry(self) -> None:
        """The next contender waits for no estimates: if each is slow, they would fill the run."""
        self._estimates_due = min(self._estimates_due, 0)

    def appraised(self, appraisal: Appraisal, estimate: Estimate | Rejected) -> None:
        self._estimates_due -= 1
        if isinstance(estimate, Estimate):
            self.shortlist.add(appraisal.attempt, estimate)

    def answered(self, ask: Ask, output: Proposed | Rejected) -> None:
        member, tally = ask.member, self._breeding.tally
        if isinstance(output, Rejected):
            tally.lose(f"the mutator '{ask.mutator}' failed", output)
            member.barren[ask.mutator] += _PATIENCE // 2
        else:
            member.rounds[ask.mutator] = ask.request.round + len(batches := output.batches)
            tally.add(output.account)
            is_news = self._breeding.offer(member, [each for batch in batches for each in batch])
            # News may still be of no use: edits that lost elsewhere, or that cross the fence.
            member.barren[ask.mutator] += 1 if is_news else _PATIENCE // 3
            if not batches[-1]:
                member.exhausted.add(ask.mutator)
        if member.barren[ask.mutator] >= _PATIENCE:
            member.exhausted.add(ask.mutator)

    def _shortlisted(self, least: float) -> Attempt | None:
        entries = self.shortlist.waiting(self._busy, least)
        if attempt := next(filter(None, map(self.shortlist.take, entries)), None):
            self._estimates_due = _ESTIMATES_BETWEEN
        return attempt

    def _explore(self, *, may_contend: bool) -> Plan | None:
        """The next cheap job, or with no estimates the next attempt.

        Once the first parent has nothing new, what waits is worth more than a lesser parent.
        """
        repairs_first = self._appraises and self._rng.random() < _REPAIRING_SHARE
        if repairs_first and (repair := self._repair(_REPAIR_ODDS * _PROMISING)):
            return repair
        for member, island in self._parents():
            if plan := self._work_on(member, island):
                return Appraisal(plan) if self._appraises and isinstance(plan, Attempt) else plan
            rival = self.shortlist.best_promise(self._busy) if may_contend else 0.0
            if repair := self._repair(max(_REPAIR_ODDS * rival, _WORTH_A_TRY)):
                return repair
            if may_contend and not self._asks and (due := self._shortlisted(_WORTH_A_TRY)):
                return due
        return None

    def _repair(self, least: float) -> Ask | Appraisal | None:
        """An offer for a near miss, as one attempt with it: neither stands alone."""
        for entry in self.shortlist.to_repair(least):
            first, missed = entry.attempt, entry.missed
            assert missed
            if ask := self._ask(missed, first_only=True):
                return replace(ask, wanted=1)
            while missed.offers:
                offer, parent = missed.offers.pop(0), self._population.member(first.parent)
                # It has failed, or is known to give back most of what the near miss saves.
                if (
                    self._breeding.ideas.known_ratio(offer) ** 2 * entry.ratio > 1
                    or self._tries_as_repair[offer.idea] >= _MOST_TRIES_AS_REPAIR
                ):
                    continue
                chain, ideas = first.proposal + offer.proposal, (first.ideas[0] + offer.idea,)
                if attempt := self._attempt(parent, chain, "offered", first.island, ideas):
                    entry.repairs += 1
                    self._tries_as_repair[offer.idea] += 1
                    return Appraisal(attempt, missed.candidate)
            if any(ask.member is missed for ask in self._asks):
                return None
        return None

    def _climbers(self) -> list[tuple[Member, int]]:
        """The leader, and the head of the rules' own line."""
        leader, own = self._population.leader, self._population.islands[0].champion
        if not self._method.climbs:
            return [(self._population.start, 0)]
        return [(leader, leader.island), *[(own, 0)] * leader.from_model]

    def _parents(self) -> Iterator[tuple[Member, int]]:
        """Every member that may breed, in the order to try them for this job."""
        climbers = self._climbers()
        if len(climbers) > 1 and self._rng.random() < 0.4:
            climbers.reverse()
        if not self._method.explore:
            yield from climbers
            return
        islands = list(range(len(self._population.islands)))
        self._rng.shuffle(islands)
        if self._rng.random() < self._method.explore:
            yield self._tournament(islands[0]), islands[0]
        yield from climbers
        yield from ((self._population.islands[index].champion, index) for index in islands)
        # While the leader's own proposals are on their way, the budget is better kept for them.
        if not any(ask.member is member for ask in self._asks for member, _ in climbers):
            for index in islands:
                yield from ((member, index) for member in self._population.others(index))
            yield from ((member, member.island) for member in self._population.also_rans())

    def _tournament(self, index: int) -> Member:
        champion, others = self._population.islands[index].champion, self._population.others(index)
        if not others or (len(self._population.islands) > 1 and self._rng.random() < 0.5):
            return champion
        return min(self._rng.choices(others, k=2), key=lambda member: member.rank)

    def _merge(self) -> Attempt | None:
        if not self._method.learns or any(a.source == "merged" for a in self._attempts):
            return None
        for target, island in self._climbers():
            with_models = target is self._population.leader
            for merge in self._breeding.merger.merges(target, self._busy, with_models):
                ideas = tuple(gain.idea for gain in merge.gains)
                if attempt := self._attempt(merge.base, merge.proposal, "merged", island, ideas):
                    return attempt
        return None

    def _work_on(self, member: Member, island: int) -> Ask | Attempt | None:
        # Proposing can cost as much as several candidates, so a member that is about to be
        # overtaken lives on its ancestors' proposals.
        overtaken = self._method.learns and (
            any(attempt.source == "merged" for attempt in self._attempts)
            or any(ask.member in islice(member.ancestors(), _DONORS) for ask in self._asks)
        )
        if not overtaken and (ask := self._ask(member, first_only=True)):
            return ask
        return self._take(member, island) or self._borrow(member, island) or self._ask(member)

    def _ask(self, member: Member, first_only: bool = False) -> Ask | None:
        if len(self._asks) >= self._most_asks:
            return None
        asked = {ask.mutator for ask in self._asks if ask.member is member}
        names = [
            name
            for name in self._mutators
            if name not in asked
            and name not in member.exhausted
            and not (first_only and member.rounds[name])
        ]
        if not names:
            return None
        name = min(names, key=lambda name: member.rounds[name])
        relatives = self._population.relatives(member)
        request = Request(
            member.candidate, self._rng.getrandbits(32), member.rounds[name], relatives
        )
        member.rounds[name] += 1
        return Ask(member, name, request, self._wanted)

    def _take(self, member: Member, island: int) -> Attempt | None:
        for offer in self._ranked(member, member):
            member.offers.remove(offer)
            member.taken[offer.idea] = True
            if attempt := self._attempt(member, offer.proposal, "offered", island, (offer.idea,)):
                member.barren.clear()
                return attempt
        return None

    def _borrow(self, member: Member, island: int) -> Attempt | None:
        """Until its own proposals arrive, a new champion tries those of its nearest ancestor."""
        is_champion = member is self._population.islands[island].champion
        if not self._method.learns or not is_champion or member.offered or member.exhausted:
            return None
        donor = next((m for m in islice(member.ancestors(), _DONORS) if m.offered), None)
        if donor is None:
            return None
        for offer in self._ranked(donor, member):
            moved = rebase_chain(offer.proposal, donor.candidate.texts, member.candidate.texts)
            member.moved.add(offer.idea)
            if moved and (plan := self._attempt(member, moved, "borrowed", island, (offer.idea,))):
                return plan
        return None

    def _ranked(self, holder: Member, parent: Member) -> list[Offer]:
        """The offers of `holder` that are worth a first try on `parent`, the best first."""
        if not self._method.learns:
            return list(holder.offers)
        ideas, merger = self._breeding.ideas, self._breeding.merger
        is_own = holder is parent
        is_champion = any(parent is island.champion for island in self._population.islands)

        def is_wanted(offer: Offer) -> bool:
            if offer.idea in self._busy or (not is_own and offer.idea in parent.moved):
                return False
            if ideas.is_new(offer):
                return True
            if not (is_own and is_champion and ideas.has_gained(offer)):
                return False
            # A merge will bring it to the leader, unless that has been tried or it has a twin.
            awaited = merger.awaits(offer.idea) and parent is self._population.leader
            return not awaited or offer.idea in parent.moved or parent.holds(offer.idea)

        offers = list(filter(is_wanted, holder.offers))
        origins = dict.fromkeys(offer.origin for offer in offers)
        rates = {origin: self._breeding.origins.sample(origin, self._rng) for origin in origins}
        return sorted(
            offers, key=lambda o: -rates[o.origin] * ideas.promise(o) / (_HALVING_RANK + o.rank)
        )

    def _retry(self) -> Attempt | None:
        """The last resort: what lost before, small gains at once, and then as stepping stones."""
        if not self._method.learns or self._asks:
            return None
        if any(attempt.source not in ("retried", "model") for attempt in self._attempts):
            return None
        if trade_off := self.shortlist.trade_off():
            return trade_off
        for member, island in self._climbers():
            misses = [(self._breeding.ideas.near_miss(offer), offer) for offer in member.offers]
            ranked = [(miss, o) for miss, o in misses if miss and o.idea not in self._busy]
            texts = member.candidate.texts
            small = [
                PaidEdit(o.idea, texts, o.proposal, miss, False) for miss, o in ranked if miss < 1
            ]
            for bundle in bundles(member, small):
                ideas = tuple(gain.idea for gain in bundle.gains)
                if (name := " ".join(ideas)) not in member.moved:
                    member.moved.add(name)
                    if plan := self._attempt(member, bundle.proposal, "merged", island, ideas):
                        return plan
            for _, offer in sorted(ranked, key=lambda pair: pair[0]):
                member.offers.remove(offer)
                if plan := self._attempt(member, offer.proposal, "retried", island, (offer.idea,)):
                    return plan
        return None

    def _attempt(
        self,
        parent: Member,
        proposal: Proposal,
        source: Source,
        island: int,
        ideas: tuple[str, ...],
    ) -> Attempt | None:
        attempt = self._breeding.attempt(parent, proposal, source, island, ideas)
        self._breeding.tally.duplicates += attempt is DUPLICATE
        return attempt if isinstance(attempt, Attempt) else None
