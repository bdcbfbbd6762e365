"""Recognises an edit from one parent to the next, and remembers how it fared."""

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import Generic, TypeVar

from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Replacement, Texts
from rtlevolve.core.protocols import Proposal

_CONTEXT = 16
_MOST_REMEMBERED = 20_000
_MOST_TRIES = 2

_Value = TypeVar("_Value")


class Recent(OrderedDict[str, _Value], Generic[_Value]):
    """A table that forgets its oldest entries, so that a long run does not grow."""

    def __init__(self, size: int = _MOST_REMEMBERED) -> None:
        super().__init__()
        self._size = size

    def __setitem__(self, key: str, value: _Value) -> None:
        super().__setitem__(key, value)
        if len(self) > self._size:
            self.popitem(last=False)


@dataclass(frozen=True)
class Offer:
    """A proposal that waits for its turn."""

    proposal: Proposal
    idea: str
    rank: int

    @property
    def origin(self) -> str:
        return self.proposal[-1].origin


def idea_of(proposal: Proposal, texts: Texts) -> str:
    """The same for the same edit of the same code, wherever that has moved to in the file."""
    sites = [_site(part, texts) for part in proposal[0].replacements]
    written = [[edit.origin, edit.title, *(r.text for r in edit.replacements)] for edit in proposal]
    return digest(sites, written)


def _site(part: Replacement, texts: Texts) -> str:
    text = texts.get(part.path, "")
    if part.start == part.end:
        return part.path
    left = text[max(part.start - _CONTEXT, 0) : part.start].rpartition("\n")[2]
    right = text[part.end : part.end + _CONTEXT].partition("\n")[0]
    return f"{part.path}:{left}{text[part.start : part.end]}{right}"


def _kin(proposal: Proposal) -> str:
    return f"{proposal[-1].origin}:{proposal[-1].title}"


@dataclass(frozen=True)
class _Record:
    ratio: float
    """The child's cost over its parent's. Infinite if it had none."""
    tries: int
    gained: bool


class IdeaMemory:
    def __init__(self) -> None:
        self._records: Recent[_Record] = Recent()
        self._kin_gained: Recent[bool] = Recent()

    def record(
        self, idea: str, proposal: Proposal, ratio: float, gained: bool, final: bool = False
    ) -> None:
        tries = self._records[idea].tries if idea in self._records else 0
        self._records[idea] = _Record(ratio, _MOST_TRIES if final else tries + 1, gained)
        self._kin_gained[_kin(proposal)] = gained

    def condemn(self, idea: str) -> None:
        self._records[idea] = _Record(math.inf, _MOST_TRIES, gained=False)

    def reserve(self, idea: str) -> None:
        """It waits for its result, and is not news meanwhile."""
        self._records[idea] = _Record(math.inf, 0, gained=False)

    def pardon(self, idea: str) -> None:
        self._records.pop(idea, None)

    def is_new(self, offer: Offer) -> bool:
        return offer.idea not in self._records

    def has_gained(self, offer: Offer) -> bool:
        return offer.idea in self._records and self._records[offer.idea].gained

    def promise(self, offer: Offer) -> float:
        """A factor on its priority, from how it and edits of the same name have fared."""
        if self.has_gained(offer):
            return 20.0
        return {None: 1.0, True: 2.0, False: 0.4}[self._kin_gained.get(_kin(offer.proposal))]

    def known_ratio(self, offer: Offer) -> float:
        """Its cost over its parent's, where it has been judged. Otherwise 1."""
        record = self._records.get(offer.idea)
        return record.ratio if record and record.tries else 1.0

    def near_miss(self, offer: Offer) -> float | None:
        """For one that lost but deserves another try: its cost over its parent's."""
        record = self._records.get(offer.idea)
        if record is None or record.gained or not 0 < record.tries < _MOST_TRIES:
            return None
        return record.ratio
