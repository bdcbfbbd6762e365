"""Traces an x back through the rewrite, to where it parts from the original."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from rtlevolve.equiv.x_propagation.taint import Spread
from rtlevolve.hdl.logic.graph import MUX, VARIABLE, Graph
from rtlevolve.hdl.logic.signatures import Signatures


class Run(NamedTuple):
    values: Mapping[int, int]
    """Variables, with a bit for each cycle. Any other is 0."""
    flags: Collection[int]
    """Those that say that something is x."""
    following: Mapping[int, int]


class Parting(NamedTuple):
    cycle: int
    source: str
    """A signal that is x on both sides, if there is one."""
    signal: str
    """The first after it that is x in the rewrite alone."""


def parting(
    graph: Graph, spreads: tuple[Spread, Spread], run: Run, leak: int, last: int
) -> Parting:
    """The earliest of those that make `leak` true in the cycle `last`."""
    variables = (2 * n for n, node in enumerate(graph.nodes) if node[0] == VARIABLE)
    values = {bit: run.values.get(bit, 0) for bit in variables}
    seen = Signatures(graph, values)
    without_x = Signatures(graph, values | dict.fromkeys(run.flags, 0))
    old, names = spreads[0].signals(), defaultdict(list)
    for name, word in spreads[1].signals().items():
        for bit in set(word):
            names[bit].append(name)

    def is_set(bit: int, cycle: int, among: Signatures = seen) -> bool:
        return bool(among.where([bit]) >> cycle & 1)

    pending, visited, ends = [(leak, last, Parting(last, "", ""))], set(), []
    for flag, cycle, found in pending:
        if (flag, cycle) in visited:
            continue
        visited.add((flag, cycle))
        shared = [n for n in names[flag] if any(is_set(bit, cycle) for bit in old.get(n, ()))]
        own = [name for name in names[flag] if name not in shared]
        first = Parting(cycle, "", own[0]) if own and not (shared and found.signal) else found
        kind, a, b, c = graph.nodes[flag >> 1]
        if shared or (kind == VARIABLE and not (flag in run.following and cycle)):
            ends.append(first._replace(source=shared[0] if shared else ""))
        elif kind == VARIABLE:
            pending.append((run.following[flag], cycle - 1, first))
        else:
            fanins = (c if is_set(a, cycle) else b, a) if kind == MUX else (a, b, c)
            either = (bit ^ flip for bit in fanins for flip in (0, 1))
            causes = (x for x in either if is_set(x, cycle) and not is_set(x, cycle, without_x))
            pending += [(cause, cycle, first) for cause in causes]
    return min(ends, key=lambda end: end.cycle, default=pending[0][2])
