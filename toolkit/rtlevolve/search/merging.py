"""Crossover: gains that were found on different parents are put together on one."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from rtlevolve.core.edit import ENDS_IDEA
from rtlevolve.core.protocols import Proposal
from rtlevolve.core.rebase import apply_chain, rebase_chain
from rtlevolve.search.events import Attempt
from rtlevolve.search.ideas import Recent
from rtlevolve.search.member import Member, PaidEdit, cost_ratio

_MOST_PENDING = 32
_MOST_CARRIED = 12


@dataclass(frozen=True)
class Merge:
    base: Member
    proposal: Proposal
    gains: tuple[PaidEdit, ...]


@dataclass
class _Pending:
    gain: PaidEdit
    finder: Member
    alone: bool = False
    """It was in a merge that failed."""
    reversed: bool = False


class Merger:
    def __init__(self, least_gain: float) -> None:
        self._least_gain = least_gain
        self._pending: Recent[_Pending] = Recent(_MOST_PENDING)
        self._known: Recent[PaidEdit] = Recent(8 * _MOST_PENDING)

    @property
    def finders(self) -> list[Member]:
        return [pending.finder for pending in self._pending.values()]

    def awaits(self, idea: str) -> bool:
        return idea in self._pending

    def is_from_model(self, idea: str) -> bool:
        return idea in self._known and self._known[idea].from_model

    def credit(self, child: Member, parent: Member, attempt: Attempt) -> None:
        """Work out which gains a new member holds, and how long it has been drifting."""
        anchor = parent
        for _ in range(parent.drift):
            anchor = anchor.parent or anchor
        child.gains = parent.gains
        if not child.beats(anchor, self._least_gain):
            # A model's rewrite begins a line of its own, however it scores.
            child.drift = 0 if attempt.source == "model" else parent.drift + 1
        elif attempt.source == "merged":
            child.gains += tuple(self._known[idea] for idea in attempt.ideas if idea in self._known)
        elif edits := tuple(
            step.edit for step in child.candidate.steps[len(anchor.candidate.steps) :]
        ):
            ratio = cost_ratio(child.cost, anchor.cost)
            from_model = attempt.source == "model"
            gain = PaidEdit(attempt.ideas[0], anchor.candidate.texts, edits, ratio, from_model)
            child.gains += (gain,)
            self._known[gain.idea] = gain
            self._pending[gain.idea] = _Pending(gain, child)

    def failed(self, ideas: tuple[str, ...]) -> None:
        for idea in ideas:
            if len(ideas) == 1:
                self._pending.pop(idea, None)
            elif idea in self._pending:
                self._pending[idea].alone = True

    def merges(self, target: Member, busy: Iterable[str], with_models: bool) -> Iterator[Merge]:
        """Merges that should beat `target`: all gains at once, then singly, then the reverse."""
        excluded = {*busy, *target.moved, *(gain.idea for gain in target.gains)}
        wanted = [
            pending
            for idea, pending in self._pending.items()
            if idea not in excluded and (with_models or not pending.gain.from_model)
        ]
        wanted.sort(key=lambda pending: pending.gain.ratio)
        together = [pending for pending in wanted if not pending.alone][:_MOST_CARRIED]
        for group in (together, *([pending] for pending in wanted)):
            merge = _carry([p.gain for p in group if p.gain.idea not in target.moved], target)
            if len(group) == 1:
                target.moved.add(group[0].gain.idea)
            if merge.gains:
                yield merge
        for pending in list(self._pending.values()):
            idea, finder = pending.gain.idea, pending.finder
            if idea in target.moved and not pending.reversed and not target.holds(idea):
                if finder.banished or (finder.from_model and not with_models):
                    continue
                pending.reversed = True
                if reverse := self._onto_rival(finder, target):
                    yield reverse

    def _onto_rival(self, rival: Member, target: Member) -> Merge | None:
        """Where two gains rewrite one place, the later may be the better: give it the rest."""
        missing = [gain for gain in target.gains if not rival.holds(gain.idea)]
        merge = _carry(missing[-_MOST_CARRIED:], rival)
        won = math.prod(gain.ratio for gain in rival.gains if not target.holds(gain.idea))
        lost = math.prod(gain.ratio for gain in missing if gain not in merge.gains)
        if not merge.gains or won >= lost * (1 - self._least_gain):
            return None
        for gain in merge.gains:
            self._known[gain.idea] = gain
        return merge


def bundles(base: Member, small: list[PaidEdit]) -> Iterator[Merge]:
    """Edits that each gain too little to count, as one: all of them, and then the better half."""
    small = sorted(small, key=lambda gain: gain.ratio)[:_MOST_CARRIED]
    while len((merge := _carry(small, base, are_patches=False)).gains) > 1:
        yield merge
        small = list(merge.gains[: (len(merge.gains) + 1) // 2])


def _carry(gains: list[PaidEdit], base: Member, *, are_patches: bool = True) -> Merge:
    """As many of the gains as move onto `base`, one after the other."""
    merge, texts = Merge(base, (), ()), base.candidate.texts
    for gain in gains:
        if edits := rebase_chain(gain.edits, gain.before, texts):
            texts = apply_chain(edits, texts)
            if are_patches:
                edits = (
                    *edits[:-1],
                    replace(edits[-1], hints={**edits[-1].hints, ENDS_IDEA: True}),
                )
            merge = replace(merge, proposal=merge.proposal + edits, gains=(*merge.gains, gain))
    return merge
