"""Random values of every node, which suggest what is worth proving."""

import random
from collections.abc import Iterable, Mapping

from rtlevolve.hdl.logic.graph import AND, MUX, RESULT, VARIABLE, XOR, Graph, Word

LANES = 1024
EVERY_LANE = (1 << LANES) - 1
_EIGHTHS = [((1 << LANES // 8) - 1) << start for start in range(0, LANES, LANES // 8)]
_MOST_WALK_STEPS = 300_000


class Signatures:
    """Each literal's values in all lanes, as one integer."""

    def __init__(self, graph: Graph, given: Mapping[int, int] | None = None) -> None:
        self._graph = graph
        self._values = {0: 0} | {bit >> 1: value for bit, value in (given or {}).items()}
        self._random = random.Random(0)
        self._previous = 0

    def of(self, literals: Iterable[int]) -> list[int]:
        literals, values, nodes = tuple(literals), self._values, self._graph.nodes
        flips = (0, EVERY_LANE)
        for number in self._graph.cone(literals, values, in_gates=True):
            kind, a, b, c = nodes[number]
            if kind == VARIABLE:
                values[number] = self._pattern()
                continue
            x = values[a >> 1] ^ flips[a & 1]
            if kind == RESULT:
                values[number] = x
                continue
            y = values[b >> 1] ^ flips[b & 1]
            if kind == AND:
                values[number] = x & y
            elif kind == XOR:
                values[number] = x ^ y
            else:
                z = values[c >> 1] ^ flips[c & 1]
                values[number] = y ^ x & (y ^ z) if kind == MUX else x & y | (x | y) & z
        return [values[bit >> 1] ^ flips[bit & 1] for bit in literals]

    def where(self, literals: Iterable[int]) -> int:
        """The lanes in which all are true."""
        lanes = EVERY_LANE
        for value in self.of(literals):
            lanes &= value
        return lanes

    def true_variables(self, roots: Word, lanes: int) -> frozenset[int]:
        """The assignment in the first of these lanes."""
        variables = self._graph.support(roots)
        values = zip(variables, self.of(variables), strict=True)
        return frozenset(bit for bit, value in values if value & lanes & -lanes)

    def _pattern(self) -> int:
        """Uniform in some lanes; in others mostly zeros, mostly ones, or runs along a word."""
        uniform, a, b, c, d = (self._random.getrandbits(LANES) for _ in range(5))
        seldom, rare = a & b & c, a & b & c & d & uniform
        styles = (uniform, uniform, uniform, seldom, ~seldom)
        styles_of_runs = (self._previous ^ a & b, self._previous ^ seldom, self._previous ^ rare)
        parts = zip((*styles, *styles_of_runs), _EIGHTHS, strict=True)
        # Runs start from uniform values, or else the first word would be all zeros.
        self._previous = sum(style & lanes for style, lanes in parts) if self._previous else uniform
        return self._previous


def satisfying(graph: Graph, assumed: Word, example: frozenset[int]) -> Signatures:
    """Signatures for a rare condition: from one example, a random walk that stays inside it."""
    variables = graph.support(assumed)
    values = {bit: EVERY_LANE * (bit in example) for bit in variables}
    generator = random.Random(0)
    steps = _MOST_WALK_STEPS // (len(graph.cone(assumed, in_gates=True)) + 1)
    for bit in (variables[::-1] * 2)[:steps]:
        flips = generator.getrandbits(LANES)
        values[bit] ^= flips
        values[bit] ^= flips & ~Signatures(graph, values).where(assumed)
    return Signatures(graph, values)
