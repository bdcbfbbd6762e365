"""Proves two words equal by rewriting their difference, as a polynomial, back to the inputs.

Every step replaces bits by an expression that is exactly equal to them, so a remainder of zero
is a proof. Any other remainder says nothing.
"""

import heapq
from collections.abc import Callable

from rtlevolve.design.arithmetic import resize, shape_of, weights
from rtlevolve.design.graph import (
    AND,
    MAJORITY,
    MUX,
    RESULT,
    VARIABLE,
    XOR,
    Number,
    Operation,
    Word,
)
from rtlevolve.verify.logic.polynomial import (
    Polynomial,
    bounds,
    combine,
    of_bit,
    of_number,
    times,
)
from rtlevolve.verify.logic.problem import Answer, Holds, Problem, Workspace

Narrower = Callable[[Operation], Number]
"""The fewest low bits of an operation's result that are proved to hold its value."""

_LEAST_WORK = 4_000
_WORK_PER_NODE = 60


class _TooLargeError(Exception):
    pass


def by_algebra(problem: Problem, narrower: Narrower | None = None) -> Answer:
    shared = problem.cones[0] & problem.cones[1]
    own = [number for number in problem.nodes if number not in shared]
    size = len(own) + sum(len(o.left.bits) * len(o.right.bits) for o in problem.operations(own))
    rewriter = _Rewriter(problem.space, len(problem.left), _WORK_PER_NODE * size, narrower)
    try:
        rewriter.add(of_number(Number(problem.left, False)))
        rewriter.add(combine([(-1, of_number(Number(problem.right, False)))]))
        return Holds(frozenset({"algebra"})) if rewriter.vanishes() else None
    except _TooLargeError:
        return None


class _Rewriter:
    """Holds a polynomial modulo 2^width, sorted by the latest node of each monomial."""

    def __init__(self, space: Workspace, width: int, work: int, narrower: Narrower | None) -> None:
        self._space, self._graph = space, space.graph
        self._width, self._mask = width, (1 << width) - 1
        self._work = _LEAST_WORK + work
        self._narrower = narrower
        self._terms: dict[int, Polynomial] = {}
        self._latest: list[int] = []

    def add(self, polynomial: Polynomial) -> None:
        for monomial, coefficient in polynomial.items():
            head = monomial[0] if monomial else 0
            if (group := self._terms.get(head)) is None:
                group = self._terms[head] = {}
                heapq.heappush(self._latest, -head)
            tail = monomial[1:]
            if total := group.get(tail, 0) + coefficient & self._mask:
                group[tail] = total
            else:
                group.pop(tail, None)

    def vanishes(self) -> bool:
        while (number := self._next()) is not None:
            kind = self._graph.nodes[number][0]
            if number == 0 or kind == VARIABLE:
                return False
            if kind == RESULT:
                self._rewrite_operation(self._graph.operations[self._graph.nodes[number][2]])
            else:
                self._add_product(self._terms.pop(number), self._gate(number))
        return True

    def _next(self) -> int | None:
        while self._latest:
            if self._terms.get(number := -heapq.heappop(self._latest)):
                self._space.seconds_left()
                return number
            self._terms.pop(number, None)
        return None

    def _add_product(self, left: Polynomial, right: Polynomial) -> None:
        self._work -= len(left) * len(right)
        if self._work < 0:
            raise _TooLargeError
        self.add(times(left, right))

    def _reduced(self, parts: list[tuple[int, Polynomial]]) -> Polynomial:
        return {m: c & self._mask for m, c in combine(parts).items() if c & self._mask}

    def _gate(self, number: int) -> Polynomial:
        kind, *fanins = self._graph.nodes[number]
        a, b, c = map(of_bit, fanins)
        if kind == AND:
            return times(a, b)
        if kind == MUX:
            return combine([(1, b), (1, times(a, combine([(1, c), (-1, b)])))])
        if kind == MAJORITY:
            return combine([(1, times(a, b)), (1, times(c, _xor(a, b)))])
        # A full adder's sum is rewritten whole, so that it cancels against its carry at once.
        for inner, outer in (fanins[:2], fanins[1::-1]):
            inner_kind, x, y, _ = self._graph.nodes[inner >> 1]
            inputs = frozenset((x >> 1, y >> 1, outer >> 1))
            if inner_kind == XOR and inputs in self._graph.majority_inputs:
                return _xor(_xor(of_bit(x), of_bit(y)), of_bit(outer))
        return _xor(a, b)

    def _rewrite_operation(self, operation: Operation) -> None:
        bits = operation.result.bits
        factors = [self._terms.pop(bit >> 1, {}) for bit in bits]
        first = bits[0] >> 1
        entangled = any(monomial[:1] >= (first,) for factor in factors for monomial in factor)
        if not entangled:
            word, rest = self._as_word(operation.result, factors)
            if any(rest[len(rest) // 2 :]) and (narrow := self._narrowed(operation)):
                factors = self._folded(factors, bits, narrow)
                word, rest = self._as_word(narrow, factors)
            self._add_product(word, _meaning(operation))
            factors = rest
        for bit, factor in zip(bits, factors, strict=False):
            self._add_product(factor, of_bit(self._graph.nodes[bit >> 1][1]))

    def _as_word(
        self, number: Number, factors: list[Polynomial]
    ) -> tuple[Polynomial, list[Polynomial]]:
        """Split the bits' factors into a factor of the whole word, and what is left of each."""
        scales = weights(number)
        lowest = next((position for position, factor in enumerate(factors) if factor), 0)
        half = 1 << self._width - 1
        # Dividing loses the top bits of a factor; the smallest in magnitude is the likely one.
        word = {m: ((c ^ half) - half) // scales[lowest] for m, c in factors[lowest].items()}
        rest = [self._reduced([(1, f), (-s, word)]) for f, s in zip(factors, scales, strict=True)]
        if sum(map(len, rest)) >= sum(map(len, factors)):
            return {}, factors
        return word, rest

    def _folded(self, factors: list[Polynomial], bits: Word, narrow: Number) -> list[Polynomial]:
        """Hand the factors of the upper bits to the sign that they copy."""
        places = resize(narrow.bits, len(bits), narrow.signed)
        pairs = list(zip(places, factors, strict=True))
        return [
            self._reduced([(1, f) for place, f in pairs if place == bit]) for bit in narrow.bits
        ]

    def _narrowed(self, operation: Operation) -> Number | None:
        result = operation.result
        width, signed = shape_of(*self._range(operation))
        options = [Number(result.bits[:width], signed)]
        if self._narrower:
            options.append(self._narrower(operation))
        best = min(options, key=lambda number: len(number.bits))
        return best if 0 < len(best.bits) < len(result.bits) else None

    def _range(self, operation: Operation) -> tuple[int, int]:
        """Tighter than intervals where operands share inputs, as in 16x - x."""
        total, nodes = _meaning(operation), self._graph.nodes
        low, high = operation.low, operation.high
        for _ in range(32):
            low, high = max(low, bounds(total)[0]), min(high, bounds(total)[1])
            results = [m[0] for m in total if len(m) == 1 and nodes[m[0]][0] == RESULT]
            if not results:
                break
            inner = self._graph.operations[nodes[max(results)][2]]
            factor = total.get((inner.result.bits[0] >> 1,), 0)
            if not factor or inner.operator == "*":
                break
            total = combine(
                [(1, total), (-factor, of_number(inner.result)), (factor, _meaning(inner))]
            )
        return low, high


def _xor(a: Polynomial, b: Polynomial) -> Polynomial:
    return combine([(1, a), (1, b), (-2, times(a, b))])


def _meaning(operation: Operation) -> Polynomial:
    left, right = of_number(operation.left), of_number(operation.right)
    if operation.operator == "*":
        return times(left, right)
    return combine([(1, left), (1 if operation.operator == "+" else -1, right)])
