"""Proves two words equal by rewriting their difference, as a polynomial, back to the inputs.

Every step replaces bits by an expression that is exactly equal to them, so a remainder of zero
is a proof. Any other remainder says nothing.
"""

import contextlib
import heapq
from collections import Counter
from collections.abc import Collection, Container

from rtlevolve.equiv.combinational.polynomial import (
    Polynomial,
    bounds,
    combine,
    of_bit,
    of_number,
    times,
)
from rtlevolve.equiv.combinational.problem import Answer, Holds, Problem, Workspace
from rtlevolve.equiv.combinational.ranges import Ranges
from rtlevolve.hdl.logic.arithmetic import resize, shape_of, weights
from rtlevolve.hdl.logic.graph import (
    AND,
    MAJORITY,
    MOST_NODES,
    MUX,
    RESULT,
    TRUE,
    VARIABLE,
    XOR,
    Number,
    Operation,
    Word,
)
from rtlevolve.hdl.logic.substitution import Substitution

_HIGHEST_DEGREE = 12
_SELECT_WORK = 200


class _StuckError(Exception):
    pass


def by_algebra(problem: Problem, ranges: Ranges | None = None) -> Answer:
    return Holds(frozenset({"algebra"})) if _vanishes(problem, ranges, None) else None


def cancels(problem: Problem, word: Word) -> bool:
    """Whether the sides' difference is the same for every value of a word, such as an addend."""
    # Fresh variables, so that nothing known of the word's real values can take part.
    graph = problem.graph
    fresh = {bit & ~1: graph.variable() for bit in dict.fromkeys(word) if bit > TRUE}
    freed = Substitution(graph, fresh)
    problem = problem.about(freed.word(problem.left), freed.word(problem.right))
    # Whatever depends on them was made after them.
    return bool(fresh) and _vanishes(problem, None, range(min(fresh.values()) >> 1, MOST_NODES))


def expanded(
    problem: Problem, word: Word, nodes: Collection[int], ranges: Ranges
) -> Polynomial | None:
    """The word's value, modulo its width, in terms of what these nodes read."""
    gates = {number for number in nodes if problem.graph.nodes[number][0] != VARIABLE}
    rewriter = _Rewriter(
        problem.space, len(word), _work(problem), ranges, gates, _read_once(problem)
    )
    try:
        rewriter.add(of_number(Number(word, False)))
        return rewriter.remainder() if rewriter.vanishes() else None
    except _StuckError:
        return None


def _vanishes(problem: Problem, ranges: Ranges | None, focus: Container[int] | None) -> bool:
    """With a `focus`, only those nodes are rewritten, and need vanish."""
    rewriter = _Rewriter(
        problem.space, len(problem.left), _work(problem), ranges, focus, _read_once(problem)
    )
    try:
        rewriter.add(of_number(Number(problem.left, False)))
        rewriter.add(combine([(-1, of_number(Number(problem.right, False)))]))
        return rewriter.vanishes()
    except _StuckError:
        return False


def _work(problem: Problem) -> int:
    own = problem.cones[0] ^ problem.cones[1]
    adders = sum(problem.graph.nodes[number][0] in (MAJORITY, RESULT) for number in own)
    products = sum(len(o.left.bits) * len(o.right.bits) for o in problem.multipliers(own))
    # A proof's work follows the arithmetic in it; a failure's grows without bound.
    return 3000 + 8 * len(own) + 40 * adders + 40 * products


def _read_once(problem: Problem) -> set[int]:
    """The ANDs and XORs that one gate of one side reads."""
    own, nodes = problem.cones[0] ^ problem.cones[1], problem.graph.nodes
    reads = Counter(bit >> 1 for n in own if nodes[n][0] != RESULT for bit in nodes[n][1:])
    reads.update(bit >> 1 for o in problem.operations(own) for bit in o.left.bits + o.right.bits)
    return {n for n in own if reads[n] == 1 and nodes[n][0] in (AND, XOR)}


class _Rewriter:
    """Holds a polynomial modulo 2^width, sorted by the latest node of each monomial."""

    def __init__(
        self,
        space: Workspace,
        width: int,
        work: int,
        ranges: Ranges | None,
        focus: Container[int] | None,
        lone: Container[int],
    ) -> None:
        self._space, self._graph = space, space.graph
        self._width, self._mask = width, (1 << width) - 1
        self._work = work
        self._ranges, self._focus, self._lone = ranges, focus, lone
        self._terms: dict[int, Polynomial] = {}
        self._latest: list[int] = []
        self._apart: dict[tuple[int, int], bool] = {}

    def add(self, polynomial: Polynomial) -> None:
        for monomial, coefficient in polynomial.items():
            if self._focus is not None:
                # Negated, the nodes out of focus sort last and are never reached.
                renamed = {n if n in self._focus else -abs(n) for n in monomial}
                monomial = tuple(sorted(renamed, reverse=True))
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
            if number <= 0:
                return self._focus is not None
            kind = self._graph.nodes[number][0]
            if kind == VARIABLE:
                return False
            if kind == RESULT:
                self._rewrite_operation(self._graph.operations[self._graph.nodes[number][2]])
            else:
                self._add_product(self._terms.pop(number), self._gate(number))
        return True

    def remainder(self) -> Polynomial:
        return {
            tuple(sorted((-n for n in (head, *tail) if n), reverse=True)): coefficient
            for head, group in self._terms.items()
            for tail, coefficient in group.items()
        }

    def _next(self) -> int | None:
        while self._latest:
            if self._terms.get(number := -heapq.heappop(self._latest)):
                self._space.seconds_left()
                return number
            self._terms.pop(number, None)
        return None

    def _add_product(self, left: Polynomial, right: Polynomial) -> None:
        self._work -= len(left) * len(right)
        if self._work < 0 or max(map(len, left), default=0) > _HIGHEST_DEGREE:
            raise _StuckError
        self.add(times(left, right))

    def _reduced(self, parts: list[tuple[int, Polynomial]]) -> Polynomial:
        return {m: c & self._mask for m, c in combine(parts).items() if c & self._mask}

    def _gate(self, number: int) -> Polynomial:
        kind, *fanins = self._graph.nodes[number]
        a, b, c = map(of_bit, fanins)
        if kind == AND and self._exclusive(fanins[0] ^ 1, fanins[1] ^ 1):
            # The OR of a one-hot select is a plain sum, and leaves no product to cancel later.
            return combine([(1, a), (1, b), (-1, of_bit(TRUE))])
        if kind == AND:
            return times(self._early_input(fanins[0]), b)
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

    def _early_input(self, literal: int) -> Polynomial:
        """In `s & t & carry`, `s & t` must not wait its turn while the carry chain unfolds."""
        kind, a, b, _ = self._graph.nodes[number := literal >> 1]
        if number not in self._lone or (self._focus is not None and number not in self._focus):
            return of_bit(literal)
        value = (times if kind == AND else _xor)(of_bit(a), of_bit(b))
        return combine([(1, of_bit(TRUE)), (-1, value)]) if literal & 1 else value

    def _exclusive(self, a: int, b: int, depth: int = 0) -> bool:
        """Whether the gates near them show that two literals are never both true."""
        if self._width == 1 or self._space.signatures.where((a, b)):
            return False
        if self._have_selects_apart(self._implied(a), self._implied(b)):
            return True
        for either, other in ((a, b), (b, a)) if depth < 8 else ():
            kind, x, y, _ = self._graph.nodes[either >> 1]
            if kind == AND and either & 1:
                return all(self._exclusive(bit ^ 1, other, depth + 1) for bit in (x, y))
        return False

    def _have_selects_apart(self, one: set[int], other: set[int]) -> bool:
        """Of the pairs that simulation never sees together, the earliest serves a whole row."""
        if not one.isdisjoint(bit ^ 1 for bit in other):
            return True
        seen = dict(zip(bits := (*one, *other), self._space.signatures.of(bits), strict=True))
        pairs = ((max(x, y), min(x, y)) for x in one for y in other if not seen[x] & seen[y])
        if (pair := min(pairs)) not in self._apart:
            # A product of bits is 0 or 1, so it is zero if it is even.
            product = _Rewriter(self._space, 1, _SELECT_WORK, None, None, self._lone)
            product.add(times(*map(of_bit, pair)))
            self._apart[pair] = False
            with contextlib.suppress(_StuckError):
                self._apart[pair] = product.vanishes()
        return self._apart[pair]

    def _implied(self, literal: int, depth: int = 4) -> set[int]:
        kind, x, y, _ = self._graph.nodes[literal >> 1]
        if kind != AND or literal & 1 or not depth:
            return {literal}
        return {literal} | self._implied(x, depth - 1) | self._implied(y, depth - 1)

    def _rewrite_operation(self, operation: Operation) -> None:
        bits = operation.result.bits
        factors = [self._terms.pop(bit >> 1, {}) for bit in bits]
        first = bits[0] >> 1
        entangled = any(monomial[:1] >= (first,) for factor in factors for monomial in factor)
        if not entangled:
            factors = self._rewrite_word(operation, factors)
        for bit, factor in zip(bits, factors, strict=False):
            self._add_product(factor, of_bit(self._graph.nodes[bit >> 1][1]))

    def _rewrite_word(self, operation: Operation, factors: list[Polynomial]) -> list[Polynomial]:
        """Replace the result, as far as it is used as a word. Returns what is left of each bit."""
        bits, meant = operation.result.bits, meaning(operation)
        word, rest = self._as_word(operation.result, factors)
        used = max(position for position, factor in enumerate(factors) if factor) + 1
        if any(rest[used - 1 :]) and self._ranges and used > 1:
            for kept in (Number(bits[:used], False), Number(bits[:used], True)):
                whole, left_over = self._as_word(kept, factors[:used])
                if whole and not left_over[-1] and (wrap := self._ranges.wrap(operation, kept)):
                    parts = [(1, of_bit(bit)) for bit in wrap.added]
                    parts += [(-1, of_bit(bit)) for bit in wrap.subtracted]
                    wraps = combine([(wrap.constant, of_bit(TRUE)), *parts])
                    self._add_product(whole, combine([(1, meant), (-1 << used, wraps)]))
                    return left_over
        if any(rest[len(rest) // 2 :]) and (narrow := self._narrowed(operation)):
            word, rest = self._as_word(narrow, self._folded(factors, bits, narrow))
        self._add_product(word, meant)
        return rest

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
        if self._ranges:
            options.append(self._ranges.narrowest(operation))
        best = min(options, key=lambda number: len(number.bits))
        return best if 0 < len(best.bits) < len(result.bits) else None

    def _range(self, operation: Operation) -> tuple[int, int]:
        """Tighter than intervals where operands share inputs, as in 16x - x."""
        total, nodes = meaning(operation), self._graph.nodes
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
                [(1, total), (-factor, of_number(inner.result)), (factor, meaning(inner))]
            )
        return low, high


def _xor(a: Polynomial, b: Polynomial) -> Polynomial:
    return combine([(1, a), (1, b), (-2, times(a, b))])


def meaning(operation: Operation) -> Polynomial:
    left, right = of_number(operation.left), of_number(operation.right)
    if operation.operator == "*":
        return times(left, right)
    return combine([(1, left), (1 if operation.operator == "+" else -1, right)])
