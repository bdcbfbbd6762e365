"""Chooses the next job for the rules. It reads no clock, so a seed decides everything."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from rtlevolve.core.candidate import Rejected
from rtlevolve.core.errors import InputError
from rtlevolve.core.protocols import Proposal, Request
from rtlevolve.core.rebase import rebase_chain
from rtlevolve.search.breeding import DUPLICATE, Breeding
from rtlevolve.search.events import Attempt, Source
from rtlevolve.search.ideas import Offer
from rtlevolve.search.jobs import Proposed
from rtlevolve.search.member import Member, PaidEdit
from rtlevolve.search.merging import bundles

_PATIENCE = 12
_HALVING_RANK = 6
_DONORS = 6


@dataclass(frozen=True)
class Ask:
    member: Member
    mutator: str
    request: Request
    wanted: int


@dataclass(frozen=True)
class Check:
    member: Member


Plan = Ask | Attempt | Check


class Planner:
    def __init__(
        self, breeding: Breeding, mutators: Sequence[str], window: int, rng: random.Random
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

    def plan(self, under_way: Sequence[Plan], merges_only: bool) -> Ask | Attempt | None:
        self._asks = [plan for plan in under_way if isinstance(plan, Ask)]
        self._attempts = [plan for plan in under_way if isinstance(plan, Attempt)]
        self._busy = {idea for attempt in self._attempts for idea in attempt.ideas}
        if merge := self._merge():
            return merge
        if merges_only or not self._mutators:
            return None
        for member, island in self._parents():
            if plan := self._work_on(member, island):
                return plan
        return self._retry()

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
            try:
                moved = rebase_chain(offer.proposal, donor.candidate.texts, member.candidate.texts)
            except InputError:
                moved = None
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
