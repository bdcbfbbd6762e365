"""The program database: islands that breed apart, and now and then trade their champions.

Island 0 takes in nothing that a model wrote, so the rules always keep a line of their own.
"""

from dataclasses import dataclass, field
from itertools import islice

from rtlevolve.core.candidate import Candidate
from rtlevolve.search.archive import Front, Grid
from rtlevolve.search.member import Member
from rtlevolve.search.settings import Method, SearchSettings

BOLDNESS = 0.15
"""How much worse a model's rewrite may be and still be kept, for the rules to polish."""
_MIGRATE_EVERY = 24
_MOST_STONES = 24
_ANCESTORS_REVISITED = 8


@dataclass
class Island:
    champion: Member
    grid: Grid = field(default_factory=Grid)
    stones: list[Member] = field(default_factory=list)
    """Close to the champion in cost, the best first."""


class Population:
    def __init__(self, start: Candidate, method: Method, settings: SearchSettings) -> None:
        self._method = method
        self._settings = settings
        self.start = Member(start, confirmed=True)
        self.leader = self.start
        """The best that is proved."""
        self.best = self.start
        """The best that is also confirmed."""
        self.islands = [Island(self.start) for _ in range(method.islands)]
        self.front = Front([self.start])
        self._members = {start.key: self.start}
        self._births = 0

    def member(self, candidate: Candidate) -> Member:
        """One that was dropped while a job on it was under way comes back without its past."""
        if candidate.key not in self._members:
            return Member(candidate, self.start, len(self.islands) - 1, from_model=True)
        return self._members[candidate.key]

    def __contains__(self, candidate: Candidate) -> bool:
        return candidate.key in self._members

    def add(self, member: Member) -> None:
        self._members[member.candidate.key] = member
        if member.banished:
            return
        self._place(member)
        self._births += 1
        if self._births % _MIGRATE_EVERY == 0:
            self._migrate()

    def confirm(self, member: Member) -> None:
        member.confirmed = True
        if member.rank < self.best.rank or member is self.leader:
            self.best = member

    def banish(self, failed: Member) -> None:
        """With its descendants, but for those that have passed on their own."""
        for member in self._members.values():
            if not member.confirmed and (member is failed or failed in member.ancestors()):
                member.banished = True
        self.leader = self.best
        self.islands = [Island(self.start) for _ in self.islands]
        self.front = Front()
        for member in self._members.values():
            if not member.banished:
                self._place(member)

    def others(self, index: int) -> list[Member]:
        """Parents worth a try on an island, beside its champion. The most promising first."""
        island = self.islands[index]
        elites = island.grid.elites if self._method.keeps_variety else []
        near = [m for m in (*island.stones, *elites) if m.drift <= self._method.drift]
        # An ancestor may still hold a better rewrite of the place that its child rewrote.
        ancestors = islice(island.champion.ancestors(), _ANCESTORS_REVISITED)
        found = dict.fromkeys((*ancestors, *sorted(near, key=lambda member: member.rank)))
        return [m for m in found if m is not island.champion and not m.banished]

    def also_rans(self) -> list[Member]:
        """Members that gained and were overtaken. A gain on one may suit the leader as well."""
        gainers = [m for m in self._members.values() if m.gains and not (m.drift or m.banished)]
        return sorted(gainers, key=lambda member: member.rank)[:_MOST_STONES]

    def relatives(self, parent: Member) -> tuple[Candidate, ...]:
        champions = [island.champion for island in self.islands]
        elites = sorted(self.islands[parent.island].grid.elites, key=lambda member: member.rank)
        found = dict.fromkeys((self.leader, *champions, *elites[:3], *self.front.members[:3]))
        chosen = [member for member in found if member not in (parent, self.start)][:4]
        return tuple(member.candidate for member in sorted(chosen, key=lambda m: m.rank))

    def prune(self, busy: list[Member]) -> None:
        """Drop what can no longer be chosen. Ancestors stay, without their proposals."""
        wanted = {self.start, self.best, self.leader, *busy, *self.front.members}
        for index, island in enumerate(self.islands):
            wanted.update((island.champion, *island.stones, *island.grid.elites))
            wanted.update(self.others(index))
        kept = set(wanted)
        for member in wanted:
            for ancestor in member.ancestors():
                if ancestor in kept:
                    break
                kept.add(ancestor)
                ancestor.offers.clear()
                ancestor.taken.clear()
                ancestor.moved.clear()
        self._members = {key: member for key, member in self._members.items() if member in kept}

    def _place(self, member: Member) -> None:
        if member.beats(self.leader, self._settings.least_gain):
            self.leader = member
        self.front.add(member)
        self._settle(member, self.islands[member.island])

    def _settle(self, member: Member, island: Island) -> None:
        island.grid.add(member)
        if member is self.leader or member.beats(island.champion, self._settings.least_gain):
            island.champion = member
        slack = BOLDNESS if member.from_model else self._settings.slack
        limit = island.champion.cost + abs(island.champion.cost) * slack
        stones = [m for m in dict.fromkeys((member, *island.stones)) if m.cost <= limit]
        island.stones = sorted(stones, key=lambda stone: stone.rank)[:_MOST_STONES]

    def _migrate(self) -> None:
        """One hop round the ring, so that a strong line takes its time to reach every island."""
        champions = [island.champion for island in self.islands]
        for index, island in enumerate(self.islands):
            migrant = champions[index - 1]
            if index > 0 or not migrant.from_model:
                self._settle(migrant, island)
