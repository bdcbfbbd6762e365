"""Finds the operands of an adder that is spelled out in gates, whatever its carry network."""

from collections.abc import Iterator

from rtlevolve.equiv.combinational.problem import Workspace
from rtlevolve.hdl.logic.arithmetic import wrapped
from rtlevolve.hdl.logic.graph import FALSE, TRUE, XOR, Graph, Word
from rtlevolve.hdl.logic.signatures import EVERY_LANE, Signatures
from rtlevolve.hdl.logic.solver import Solver

_STEPS_PER_BIT = 30


def as_sum(space: Workspace, word: Word) -> Word | None:
    """The same word as a `+` of two others, proved by SAT with those operands left free."""
    graph = space.graph
    if sum(graph.nodes[bit >> 1][0] == XOR for bit in word) < max(4, len(word) // 2):
        return None
    for left, right in _operands(graph, space.signatures, word):
        total = wrapped(graph, "+", left, right, signed=False)
        solver = Solver(graph, {bit >> 1 for bit in left + right})
        if space.satisfiable(solver, [graph.differ(word, total)], 20_000) is False:
            return total
    return None


def _operands(graph: Graph, signatures: Signatures, word: Word) -> Iterator[tuple[Word, Word]]:
    """Search upwards for operand bits whose simulated sum, with the carry so far, fits."""
    pending: list[tuple[Word, Word, int]] = [((), (), 0)]
    found = 0
    for _ in range(_STEPS_PER_BIT * len(word)):
        if not pending or found == 2:
            return
        left, right, carry = pending.pop()
        if len(left) == len(word):
            if sum(bit > TRUE for bit in right) >= len(word) // 3:
                found += 1
                yield left, right
            continue
        bit = word[len(left)]
        (wanted,) = signatures.of([bit])
        for u, v in reversed(list(_pairs(graph, bit))):
            x, y = signatures.of((u, v))
            if x ^ y ^ carry == wanted ^ EVERY_LANE:
                v, y = v ^ 1, y ^ EVERY_LANE
            if x ^ y ^ carry == wanted:
                # Inverting both operands keeps this bit and changes the carry.
                for flip, lanes in ((1, EVERY_LANE), (0, 0)):
                    out = (x ^ lanes) & (y ^ lanes) | (x ^ y) & carry
                    pending.append(((*left, u ^ flip), (*right, v ^ flip), out))


def _pairs(graph: Graph, bit: int) -> Iterator[tuple[int, int]]:
    """Likeliest first: a sum bit is (u ^ v) ^ carry, less whichever of them is constant."""
    kind, a, b, _ = graph.nodes[bit >> 1]
    halves = (a, b) if kind == XOR else ()
    for half in (*halves, bit):
        inner, u, v, _ = graph.nodes[half >> 1]
        if inner == XOR:
            yield u, v
    for half in (*halves, bit):
        yield half, FALSE
    yield FALSE, FALSE
