"""The members worth keeping for their trade-offs: a MAP-Elites grid, and the Pareto front."""

import math
from collections.abc import Iterable

from rtlevolve.core.candidate import Score
from rtlevolve.search.member import Member

_CELL_WIDTH = math.log(1.02)
_MOST_CELLS = 24
_MOST_ON_FRONT = 32


def dominates(one: Score, other: Score) -> bool:
    """At least as good in every metric, and in cost."""
    figures = ((value, other.metrics.get(name, math.inf)) for name, value in one.metrics.items())
    return one.cost <= other.cost and all(ours <= theirs for ours, theirs in figures)


class Grid:
    """The best member in each cell, where a cell spans 2% of each metric."""

    def __init__(self) -> None:
        self._cells: dict[tuple[int, ...], Member] = {}

    @property
    def elites(self) -> list[Member]:
        return list(self._cells.values())

    def add(self, member: Member) -> None:
        cell = tuple(_band(value) for _, value in sorted(member.score.metrics.items()))
        # A tie goes to the newcomer, which lets the search drift across a plateau.
        if cell not in self._cells or member.rank <= self._cells[cell].rank:
            self._cells[cell] = member
        if len(self._cells) > _MOST_CELLS:
            del self._cells[max(self._cells, key=self._dispensability)]

    def _dispensability(self, cell: tuple[int, ...]) -> tuple[bool, tuple[bool, float]]:
        member = self._cells[cell]
        others = (other for other in self._cells.values() if other is not member)
        return any(dominates(other.score, member.score) for other in others), member.rank


class Front:
    def __init__(self, members: Iterable[Member] = ()) -> None:
        self.members: list[Member] = []
        for member in members:
            self.add(member)

    def add(self, member: Member) -> None:
        if any(dominates(other.score, member.score) for other in self.members):
            return
        kept = [other for other in self.members if not dominates(member.score, other.score)]
        self.members = sorted([*kept, member], key=lambda other: other.rank)
        if len(self.members) > _MOST_ON_FRONT:
            costs = [other.cost for other in self.members]
            crowded = min(range(1, len(costs) - 1), key=lambda i: abs(costs[i + 1] - costs[i - 1]))
            del self.members[crowded]


def _band(value: float) -> int:
    return math.floor(math.log(value) / _CELL_WIDTH) if 0 < value < math.inf else -(1 << 30)
