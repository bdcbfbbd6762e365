"""Finds a cheap graph of shifts and additions that multiplies by several constants at once."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

_BRANCHES = 3
_EFFORT = 1500
"""Decompositions tried for one constant before the search turns greedy."""


@dataclass(frozen=True)
class ShiftAdd:
    """`value = ±plain ± (shifted << shift)`, with at most one minus."""

    plain: int
    shifted: int
    shift: int
    minus_plain: bool = False
    minus_shifted: bool = False

    @property
    def value(self) -> int:
        a, b = self.plain, self.shifted << self.shift
        return (-a if self.minus_plain else a) + (-b if self.minus_shifted else b)

    def cost(self, width: int) -> float:
        """In full adders. Bits below the shift pass through, unless they must be negated."""
        above = width + self.value.bit_length() - self.shift
        inverters = 0.2 * width * (self.minus_plain or self.minus_shifted)
        return max(above, width) + inverters + 0.6 * self.shift * self.minus_plain


Graph = tuple[ShiftAdd, ...]
"""Each adder uses only 1 and the values of those before it."""


def odd_part(value: int) -> tuple[int, int]:
    """`(odd, shift)` such that `abs(value) == odd << shift`."""
    shift = (value & -value).bit_length() - 1
    return abs(value) >> shift, shift


def digits(value: int) -> int:
    """How many signed powers of two add up to it, at the least."""
    return (3 * value ^ value).bit_count()


def signed_digits(number: int) -> Iterator[tuple[int, int]]:
    """The places and signs of those that are not 0, in the form with the fewest."""
    for place in range(number.bit_length() + 1):
        if number & 1:
            yield place, (digit := 2 - (number & 3))
            number -= digit
        number >>= 1


def cost(graph: Graph, width: int) -> float:
    return sum(adder.cost(width) for adder in graph)


@functools.lru_cache(maxsize=256)
def adder_graphs(targets: tuple[int, ...], width: int) -> list[Graph]:
    """For odd, positive targets and an operand of `width` bits. The cheapest first."""
    hard = sum(map(digits, targets)) > 4
    few = len(targets) <= 3 and max(targets) < 1 << 24
    seeds: list[Graph] = [()]
    if hard and few:
        # A small multiple, built first, often serves twice.
        seeds += [(ShiftAdd(1, 1, k, minus),) for k in range(1, 8) for minus in (False, True)][2:]
        seeds.append((ShiftAdd(1, 1, 1),))
    orders = itertools.permutations(targets) if few else [tuple(sorted(targets, key=digits))]
    graphs = []
    for order, seed in itertools.product(orders, seeds):
        for target in order:
            seed += _Peeler(seed, width, _EFFORT // len(seeds)).build(target)
        graphs.append(_without_spares(seed, targets))
    distinct: dict[frozenset[ShiftAdd], Graph] = {}
    for graph in graphs:
        distinct.setdefault(frozenset(graph), graph)
    return sorted(distinct.values(), key=lambda graph: cost(graph, width))


class _Peeler:
    """Peels one adder at a time off a target, until what is left is already built."""

    def __init__(self, built: Graph, width: int, effort: int) -> None:
        self._ready = [1, *(adder.value for adder in built)]
        self._width = width
        self._effort = effort
        self._best: dict[int, Graph] = dict.fromkeys(self._ready, ())

    def build(self, target: int) -> Graph:
        if target not in self._best:
            self._effort -= 1
            options = sorted(self._last_steps(target), key=self._promise)
            tried = options[: _BRANCHES if self._effort > 0 else 1]
            graphs = [(*self.build(rest), adder) for rest, adder in tried]
            self._best[target] = min(graphs, key=lambda graph: cost(graph, self._width))
        return self._best[target]

    def _promise(self, option: tuple[int, ShiftAdd]) -> float:
        rest, adder = option
        ahead = 0 if rest in self._ready else (digits(rest) - 0.9) * (self._width + 2)
        return ahead + adder.cost(self._width)

    def _last_steps(self, target: int) -> Iterator[tuple[int, ShiftAdd]]:
        limit = digits(target)
        for rest, adder in self._all_steps(target):
            if rest in self._ready or digits(rest) < limit:
                yield rest, adder

    def _all_steps(self, target: int) -> Iterator[tuple[int, ShiftAdd]]:
        shifts = range(1, target.bit_length() + 1)
        for known in self._ready:
            for minus in (False, True):
                left = target + known if minus else target - known
                rest, shift = odd_part(left)
                yield rest, ShiftAdd(known, rest, shift, minus, left < 0)
                for shift in shifts:
                    left = target + (known << shift) * (1 if minus else -1)
                    yield abs(left), ShiftAdd(abs(left), known, shift, left < 0, minus)
        for shift, minus in itertools.product(shifts, (False, True)):
            rest, remainder = divmod(target, (1 << shift) + (-1 if minus else 1))
            if not remainder:
                yield rest, ShiftAdd(rest, rest, shift, minus)


def _without_spares(graph: Graph, targets: tuple[int, ...]) -> Graph:
    needed, kept = set(targets), []
    for adder in reversed(graph):
        if adder.value in needed:
            needed |= {adder.plain, adder.shifted}
            kept.append(adder)
    return tuple(reversed(kept))
