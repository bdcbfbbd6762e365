"""Guesses the range of each register of the original, by interval arithmetic to a fixed point."""

from rtlevolve.equiv.product import ProductMachine
from rtlevolve.hdl.logic.arithmetic import combine_ranges, range_of, trimmed
from rtlevolve.hdl.logic.graph import RESULT, Graph, Number, Word
from rtlevolve.hdl.logic.substitution import peeled

Interval = tuple[int, int]

_MOST_ROUNDS = 70
_NARROWEST = 4


def register_ranges(product: ProductMachine) -> dict[str, Interval]:
    """Only where that says more than the register's width and its copies of the sign do."""
    words = {
        name: tuple(bits.values())
        for name, bits in product.gold.registers.items()
        if len(bits) >= _NARROWEST
    }
    known: dict[Word, Interval] = dict.fromkeys(words.values(), (0, 0))
    growing = set(known)
    for round_ in range(2 * _MOST_ROUNDS):
        if round_ == _MOST_ROUNDS:
            known = {word: ends for word, ends in known.items() if word not in growing}
        analysis, growing = _Analysis(product.graph, known), set()
        for word, (low, high) in list(known.items()):
            found = analysis.modular(tuple(product.following[bit] for bit in word))
            known[word] = min(low, found[0]), max(high, found[1])
            growing |= {word} if known[word] != (low, high) else set()
            if known[word][1] - known[word][0] >= (1 << len(word)) - 1:
                del known[word]
        if not growing:
            break
    return {
        name: known[word]
        for name, word in words.items()
        if word in known and (size := known[word][1] - known[word][0] + 1) & size - 1
    }


class _Analysis:
    def __init__(self, graph: Graph, registers: dict[Word, Interval]) -> None:
        self._graph = graph
        self._known = dict(registers)

    def modular(self, word: Word, depth: int = 0) -> Interval:
        """An interval that holds a value whose low bits are the word."""
        if word not in self._known:
            self._known[word] = self._derive(word, depth + 1)
        return self._known[word]

    def _exact(self, number: Number, depth: int) -> Interval:
        whole = range_of(self._graph, number)
        low, high = self.modular(number.bits, depth) if number.bits else whole
        least = -(1 << len(number.bits) - 1) if number.signed else 0
        return (low, high) if least <= low and high < least + (1 << len(number.bits)) else whole

    def _derive(self, word: Word, depth: int) -> Interval:
        graph = self._graph
        narrow = trimmed(word, signed=True)
        if depth > 100 or not narrow.bits:
            return range_of(graph, narrow)
        if len(narrow.bits) < len(word):
            return self._exact(narrow, depth)
        kind, _, index, _ = graph.nodes[word[0] >> 1]
        if kind == RESULT and graph.operations[index].result.bits[: len(word)] == word:
            operator, left, right, *_ = graph.operations[index]
            a, b = (
                self.modular(n.bits, depth) if len(n.bits) >= len(word) else self._exact(n, depth)
                for n in (left, right)
            )
            return combine_ranges(operator, a, b)
        if arms := peeled(graph, word):
            a, b = (self.modular(arm, depth) for arm in arms)
            return min(a[0], b[0]), max(a[1], b[1])
        return range_of(graph, narrow)
