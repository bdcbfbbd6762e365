"""A variable as adjoining pieces, so that parts which are assigned apart stay apart."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from rtlevolve.hdl.ir.nodes import Concat, Node, Slice

_LOW = attrgetter("low")


class Piece(NamedTuple):
    """Some bits of a signal, and the occurrence that set them, if any did."""

    low: int
    node: Node
    origin: Any


def cut(pieces: Sequence[Piece], low: int, width: int) -> list[Piece]:
    """Those that overlap the range, trimmed to it."""
    found, end = [], low + width
    if len(pieces) > 1:
        pieces = pieces[max(_index(pieces, low), 0) : _index(pieces, end - 1) + 1]
    for start, node, origin in pieces:
        first, last = max(start, low), min(start + node.width, end)
        if first < last:
            found.append(Piece(first, Slice(node, first - start, last - first), origin))
    return found


def read(pieces: Sequence[Piece], low: int, width: int) -> Node:
    if len(pieces) == 1 and not pieces[0].low and low + width <= pieces[0].node.width:
        return Slice(pieces[0].node, low, width)
    return Concat(tuple(piece.node for piece in reversed(cut(pieces, low, width))))


def written(pieces: tuple[Piece, ...], new: Piece) -> tuple[Piece, ...]:
    end = new.low + new.node.width
    first, last = _index(pieces, new.low), _index(pieces, end - 1)
    below = cut(pieces, pieces[first].low, new.low - pieces[first].low)
    above = cut(pieces, end, pieces[last].low + pieces[last].node.width - end)
    return (*pieces[:first], *below, new, *above, *pieces[last + 1 :])


def aligned(versions: Sequence[tuple[Piece, ...]]) -> list[tuple[Piece, ...]]:
    """For each range in which no version has a boundary, every version's piece."""
    if all(len(each) == len(versions[0]) for each in versions):
        rows = list(zip(*versions, strict=True))
        if all(piece.low == row[0].low for row in rows for piece in row):
            return rows
    last = versions[0][-1]
    lows = sorted({piece.low for version in versions for piece in version})
    ranges = zip(lows, [*lows[1:], last.low + last.node.width], strict=True)
    return [tuple(cut(each, low, end - low)[0] for each in versions) for low, end in ranges]


def _index(pieces: Sequence[Piece], position: int) -> int:
    return bisect_right(pieces, position, key=_LOW) - 1
