"""Cells' truth tables, taken apart into simple gates."""

import functools
import itertools
from collections.abc import Sequence

from rtlevolve.hdl.logic.graph import FALSE, TRUE, Graph
from rtlevolve.ppa.liberty.logic import CARRY, ones

Pins = tuple[int, ...]


def literal_of(graph: Graph, table: int, inputs: Sequence[int]) -> int:
    count = len(inputs)
    if table in (0, ones(count)):
        return TRUE if table else FALSE
    if count == 3 and table in _MAJORITIES:
        return graph.majority(
            *(bit ^ _MAJORITIES[table] >> pin & 1 for pin, bit in enumerate(inputs))
        )
    if count > 2 and (found := parts(table, count)):
        pins, inner, outer = found[0]
        part = literal_of(graph, inner, [inputs[pin] for pin in pins])
        rest = [bit for pin, bit in enumerate(inputs) if pin not in pins]
        return literal_of(graph, outer, [*rest, part])
    high, low = divmod(table, 1 << (1 << count - 1))
    return graph.mux(inputs[-1], *(literal_of(graph, half, inputs[:-1]) for half in (low, high)))


@functools.cache
def parts(table: int, count: int) -> tuple[tuple[Pins, int, int], ...]:
    """Each few pins that act only through one function of theirs, as the AND in an AND-OR.

    With that function, and the whole as a function of the other pins and then of it.
    """
    found = []
    for size in range(2, min(count, 4)):
        for pins in itertools.combinations(range(count), size):
            rest = [pin for pin in range(count) if pin not in pins]
            moved, width = permuted(table, (*rest, *pins)), 1 << len(rest)
            cofactors = [moved >> row * width & ones(len(rest)) for row in range(1 << size)]
            if len(distinct := list(dict.fromkeys(cofactors))) == 2:
                inner = sum(distinct.index(each) << row for row, each in enumerate(cofactors))
                found.append((pins, inner, distinct[0] | distinct[1] << width))
    return tuple(found)


@functools.cache
def permuted(table: int, order: Pins) -> int:
    """The table whose input `i` is this one's input `order[i]`."""
    rows = range(1 << len(order))
    sources = (sum((row >> i & 1) << pin for i, pin in enumerate(order)) for row in rows)
    return sum((table >> source & 1) << row for row, source in enumerate(sources))


@functools.cache
def inverted_at(table: int, count: int, flips: int) -> int:
    """The table with each input inverted whose bit is set in `flips`."""
    return sum((table >> (row ^ flips) & 1) << row for row in range(1 << count))


_MAJORITIES = {inverted_at(CARRY, 3, flips): flips for flips in range(8)}


@functools.cache
def symmetries(tables: tuple[int, ...], count: int) -> tuple[Pins, ...]:
    """The orders of its inputs that a cell cannot tell apart."""
    orders = itertools.permutations(range(count))
    return tuple(order for order in orders if all(permuted(t, order) == t for t in tables))
