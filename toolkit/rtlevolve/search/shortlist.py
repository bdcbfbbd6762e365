"""Proposals whose estimate is good, waiting for the costly stages; and near misses, for a repair.

Nothing here is proved, so nothing here is in the population.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rtlevolve.core.candidate import Candidate, Estimate, NearMiss, Step
from rtlevolve.core.protocols import Proposal
from rtlevolve.core.rebase import apply_chain, rebase_chain
from rtlevolve.search.breeding import Breeding
from rtlevolve.search.events import Attempt
from rtlevolve.search.ideas import Recent
from rtlevolve.search.member import Member, cost_ratio

_SPREAD = 0.01
"""About how far an estimate of cost is out."""
_UNLIKELY, _HOPELESS = -0.02, -0.15
_MOST_CAUTION = 4
_MOST_ENTRIES = 64
_LUCK = 0.3
"""A near miss may be in time on another parent, but that is less likely than a repair."""
_HALVING_REPAIRS = 4
_LONGEST_CHAIN = 3
_LEAST_TRADE = 0.03


@dataclass(frozen=True)
class _Placement:
    """An entry on a champion's line: on the champion, or else where it last fits."""

    champion: Member
    base: Member
    rival: Member
    """What it has to beat: the champion, or the member that rewrote the same place."""
    proposal: Proposal


@dataclass(eq=False)
class Entry:
    attempt: Attempt
    ratio: float
    """Its cost over its parent's."""
    chance: float
    missed: Member | None = None
    """Its result, if that has missed a limit. Repairs are proposed for this."""
    repairs: int = 0
    may_move: bool = True
    tried_on: set[str] = field(default_factory=set)
    placement: _Placement | None = None

    @property
    def gain(self) -> float:
        assert self.placement
        return 1 - cost_ratio(self.placement.base.cost * self.ratio, self.placement.rival.cost)

    @property
    def is_likely(self) -> bool:
        return self.gain > _UNLIKELY

    def promise(self, misses: int) -> float:
        """The gain to expect. An estimate of no gain may be wrong, so it is a little above 0.

        Each of the `misses` so far shows that timing is tight, and favours a safer edit.
        """
        surplus = _SPREAD * math.log1p(math.exp(-abs(self.gain) / _SPREAD))
        chance = math.pow(self.chance, 1 + min(misses, _MOST_CAUTION) * 3 / 4)
        return (max(self.gain, 0.0) + surplus) * chance * (_LUCK if self.missed else 1)


class Shortlist:
    def __init__(self, breeding: Breeding) -> None:
        self._breeding = breeding
        self._entries: list[Entry] = []
        self._netlists: Recent[bool] = Recent()
        self._moved: Recent[Entry] = Recent(_MOST_ENTRIES)
        self._dropped: deque[Entry] = deque(maxlen=_MOST_ENTRIES)

    def add(self, attempt: Attempt, estimate: Estimate) -> None:
        self._breeding.ideas.reserve(attempt.ideas[0])
        ratio = cost_ratio(estimate.cost, attempt.parent.score.cost)
        self._entries.append(Entry(attempt, ratio, estimate.chance))
        if estimate.netlist in self._netlists:
            self._drop(self._entries[-1])
        elif estimate.netlist:
            self._netlists[estimate.netlist] = True
        if len(self._entries) > _MOST_ENTRIES:
            self._drop(max(self._entries, key=lambda entry: entry.ratio))

    def add_miss(self, attempt: Attempt, miss: NearMiss) -> None:
        parent = attempt.parent
        steps = (*parent.steps, *(Step(edit, {}, None) for edit in attempt.proposal))
        member = Member(Candidate(apply_chain(attempt.proposal, parent.texts), miss.score, steps))
        ratio = cost_ratio(miss.score.cost, parent.score.cost)
        entry = Entry(attempt, ratio, miss.chance, member, tried_on={parent.key})
        for earlier in (each for each in self._entries if each.attempt.ideas == attempt.ideas):
            entry.chance, entry.repairs = min(entry.chance, earlier.chance / 2), earlier.repairs
            entry.tried_on |= earlier.tried_on
        self._entries = [each for each in self._entries if each.attempt.ideas != attempt.ideas]
        self._entries.append(entry)

    def waiting(self, busy: set[str], least: float = 0.0) -> list[Entry]:
        """Those that promise that much, the most first."""
        placed = list(self._placed(busy))
        misses = sum(entry.missed is not None for entry in placed)
        entries = (
            entry
            for entry in placed
            if entry.placement
            and entry.placement.base.candidate.key not in entry.tried_on
            and entry.promise(misses) >= least
        )
        return sorted(entries, key=lambda entry: -entry.promise(misses))

    def best_promise(self, busy: set[str]) -> float:
        misses = sum(entry.missed is not None for entry in self._entries)
        return max((entry.promise(misses) for entry in self.waiting(busy)), default=0.0)

    def take(self, entry: Entry) -> Attempt | None:
        """None if the same text has been reached another way."""
        first, at = entry.attempt, entry.placement
        assert at
        entry.tried_on.add(at.base.candidate.key)
        if not entry.missed:
            self._entries.remove(entry)
        attempt = first
        if at.base.candidate.key != first.parent.key:
            moved = self._breeding.attempt(
                at.base, at.proposal, "borrowed", first.island, first.ideas
            )
            if not isinstance(moved, Attempt):
                return None
            attempt = moved
            if not entry.missed:
                self._moved[attempt.child] = entry
        return replace(attempt, bar=at.rival.cost * (1 - self._breeding.settings.least_gain))

    def refused(self, attempt: Attempt) -> None:
        """A later edit may rule it out with no clash of text. It is then that edit's rival."""
        if entry := self._moved.pop(attempt.child, None):
            entry.may_move, entry.placement = False, None
            self._entries.append(entry)

    def to_repair(self, least: float) -> list[Entry]:
        """The near misses whose repair should gain that much, the best first."""

        def worth(entry: Entry) -> float:
            return entry.gain * entry.chance / (1 + entry.repairs / _HALVING_REPAIRS)

        misses = (e for e in self._placed(set()) if e.missed and worth(e) >= least)
        short = (entry for entry in misses if len(entry.attempt.proposal) < _LONGEST_CHAIN)
        return sorted(short, key=lambda entry: -worth(entry))

    def trade_off(self) -> Attempt | None:
        """The near miss that saves most, to be proved for those who can spare the time."""
        misses = [each for each in self._placed(set()) if each.missed and each.gain > _LEAST_TRADE]
        if not misses:
            return None
        best = max(misses, key=lambda entry: entry.gain)
        self._entries = [each for each in self._entries if not each.missed]
        return replace(best.attempt, source="retried", bar=math.inf)

    def passed_over(self) -> list[Entry]:
        """Those that got an estimate and no more."""
        return [entry for entry in (*self._dropped, *self._entries) if not entry.missed]

    def _drop(self, entry: Entry) -> None:
        self._entries.remove(entry)
        self._dropped.append(entry)

    def _placed(self, busy: set[str]) -> Iterator[Entry]:
        for entry in list(self._entries):
            champion = self._breeding.population.islands[entry.attempt.island].champion
            if entry.placement is None or entry.placement.champion is not champion:
                entry.placement = _place(entry, champion)
                if entry.placement is None or entry.placement.base is not champion:
                    # The champion's own proposals may hold a form of it that fits.
                    self._breeding.ideas.pardon(entry.attempt.ideas[0])
            if entry.placement is None or entry.gain < _HOPELESS:
                self._drop(entry)
            elif busy.isdisjoint(entry.attempt.ideas):
                yield entry


def _place(entry: Entry, champion: Member) -> _Placement | None:
    attempt, rival = entry.attempt, champion
    for base in (champion, *champion.ancestors()):
        is_open = entry.may_move or base.candidate.key == attempt.parent.key
        if (
            is_open
            and not base.holds(attempt.ideas[0])
            and (
                moved := rebase_chain(attempt.proposal, attempt.parent.texts, base.candidate.texts)
            )
        ):
            return _Placement(champion, base, rival, moved)
        rival = base
    return None
