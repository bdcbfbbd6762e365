"""A graph of gates that remembers its arithmetic.

Equal structure is stored once, so whatever two designs have in common is the same node. A
literal is twice a node's number, plus one if inverted. Fan-ins precede the nodes that read them.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Literal, NamedTuple

from rtlevolve.core.errors import InputError

Word = tuple[int, ...]
"""Literals, least significant first."""

FALSE, TRUE = 0, 1
CONSTANT, VARIABLE, AND, XOR, MUX, MAJORITY, RESULT = range(7)
MOST_NODES = 12_000_000

Operator = Literal["+", "-", "*"]
_LEAF_TABLES = (0xAA, 0xCC, 0xF0)
# Truth tables of a majority of three leaves, and which leaves are inverted.
_MAJORITIES = {
    (a & b | a & c | b & c): (i, j, k)
    for i, a in enumerate((0xAA, 0x55))
    for j, b in enumerate((0xCC, 0x33))
    for k, c in enumerate((0xF0, 0x0F))
}


class Number(NamedTuple):
    bits: Word
    signed: bool


class Operation(NamedTuple):
    """`result` is wide enough to hold `left operator right` exactly: it never wraps."""

    operator: Operator
    left: Number
    right: Number
    result: Number
    low: int
    high: int


class Graph:
    def __init__(self) -> None:
        # (AND, a, b, 0), (XOR, a, b, 0), (MUX, select, if low, if high), (MAJORITY, a, b, c), or
        # (RESULT, the same bit in gates, operation's index, position in its result).
        self.nodes: list[tuple[int, int, int, int]] = [(CONSTANT, 0, 0, 0)]
        self.operations: list[Operation] = []
        self.operation_results: dict[tuple[Operator, Number, Number], Number] = {}
        self.ranges: dict[Number, tuple[int, int]] = {}
        self.majority_inputs: set[frozenset[int]] = set()
        self._literals: dict[tuple[int, int, int, int], int] = {}

    def append(self, node: tuple[int, int, int, int]) -> int:
        if len(self.nodes) >= MOST_NODES:
            raise InputError(
                f"the design needs more than {MOST_NODES:,} gates",
                fix="name a smaller top, or set parts aside with --blackbox",
            )
        self.nodes.append(node)
        return 2 * len(self.nodes) - 2

    def variable(self) -> int:
        return self.append((VARIABLE, 0, 0, 0))

    def variables(self, width: int) -> Word:
        return tuple(self.variable() for _ in range(width))

    def and_(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a <= TRUE:
            return b if a else FALSE
        if a >> 1 == b >> 1:
            return a if a == b else FALSE
        node = (AND, a, b, 0)
        if known := self._literals.get(node):
            return known
        both_ands = self._both_ands(a, b)
        if both_ands and a & b & 1:
            # (x | y) & ~(x & y): adders are found by their XORs, however those are spelled.
            _, x, y, _ = self.nodes[a >> 1]
            if self.nodes[b >> 1] == (AND, x ^ 1, y ^ 1, 0):
                return self.xor(x, y)
        return self._add(node, may_be_carry=both_ands)

    def or_(self, a: int, b: int) -> int:
        return self.and_(a ^ 1, b ^ 1) ^ 1

    def xor(self, a: int, b: int) -> int:
        inverted = (a ^ b) & 1
        a, b = (a & ~1, b & ~1) if a < b else (b & ~1, a & ~1)
        if a == b:
            return inverted
        if a == FALSE:
            return b ^ inverted
        node = (XOR, a, b, 0)
        known = self._literals.get(node) or self._add(node, may_be_carry=self._both_ands(a, b))
        return known ^ inverted

    def mux(self, select: int, low: int, high: int) -> int:
        if select & 1:
            select, low, high = select ^ 1, high, low
        if select == FALSE or low == high:
            return low
        if low >> 1 == select >> 1:
            low &= 1
        if high >> 1 == select >> 1:
            high = high & 1 ^ 1
        if low <= TRUE:
            return self.or_(select ^ 1, high) if low else self.and_(select, high)
        if high <= TRUE:
            return self.or_(select, low) if high else self.and_(select ^ 1, low)
        if low == high ^ 1:
            return self.xor(select, low)
        inverted = low & 1
        node = (MUX, select, low ^ inverted, high ^ inverted)
        by_xor = self.nodes[select >> 1][0] == XOR
        return (self._literals.get(node) or self._add(node, may_be_carry=by_xor)) ^ inverted

    def majority(self, a: int, b: int, c: int) -> int:
        a, b, c = sorted((a, b, c))
        if a >> 1 == b >> 1:
            return a if a == b else c
        if b >> 1 == c >> 1:
            return b if b == c else a
        if a <= TRUE:
            return self.or_(b, c) if a else self.and_(b, c)
        inverted = a & 1
        node = (MAJORITY, a ^ inverted, b ^ inverted, c ^ inverted)
        if (known := self._literals.get(node)) is None:
            known = self._add(node, may_be_carry=False)
            self.majority_inputs.add(frozenset((a >> 1, b >> 1, c >> 1)))
        return known ^ inverted

    def gate(self, kind: int, a: int, b: int, c: int) -> int:
        if kind == AND:
            return self.and_(a, b)
        if kind == XOR:
            return self.xor(a, b)
        return self.mux(a, b, c) if kind == MUX else self.majority(a, b, c)

    def any(self, literals: Iterable[int]) -> int:
        level = [literal for literal in dict.fromkeys(literals) if literal != FALSE]
        while len(level) > 1:
            odd = level[-1:] if len(level) % 2 else []
            level = [*map(self.or_, level[::2], level[1::2]), *odd]
        return level[0] if level else FALSE

    def all(self, literals: Iterable[int]) -> int:
        return self.any(literal ^ 1 for literal in literals) ^ 1

    def differ(self, left: Sequence[int], right: Sequence[int]) -> int:
        return self.any(self.xor(a, b) for a, b in zip(left, right, strict=True))

    def fanins(self, number: int) -> Word:
        """The literals that a node reads, with arithmetic taken in gates."""
        kind, a, b, c = self.nodes[number]
        return (a,) if kind == RESULT else (a, b, c)

    def cone(
        self, roots: Iterable[int], stop: Container[int] = (), *, in_gates: bool = False
    ) -> list[int]:
        """The nodes that the literals depend on, in order, up to but without those in `stop`.

        Arithmetic is entered through its operands, or with `in_gates` through its gates.
        """
        nodes = self.nodes
        seen = {0}
        entered = set()
        pending = [root >> 1 for root in roots]
        for number in pending:
            if number in seen or number in stop:
                continue
            seen.add(number)
            kind, a, b, c = nodes[number]
            if kind != RESULT:
                pending += (a >> 1, b >> 1, c >> 1) if c else (a >> 1, b >> 1)
            elif in_gates:
                pending.append(a >> 1)
            elif b not in entered:
                entered.add(b)
                operation = self.operations[b]
                pending += [bit >> 1 for bit in operation.left.bits + operation.right.bits]
        return sorted(seen)[1:]

    def sequential_cone(self, roots: Iterable[int], reads: Callable[[int], Word]) -> set[int]:
        """The cone in any number of steps. `reads` gives what a variable's next value needs."""
        seen: set[int] = set()
        while found := self.cone(roots, seen):
            seen.update(found)
            roots = [bit for word in {reads(2 * number) for number in found} for bit in word]
        return seen

    def support(self, roots: Iterable[int]) -> list[int]:
        """The variables that the literals depend on, as literals."""
        return [2 * number for number in self.cone(roots) if self.nodes[number][0] == VARIABLE]

    def readers(self, variables: Container[int], roots: Iterable[int]) -> set[int]:
        """Of the nodes that the roots depend on, those that depend on one of these variables."""
        found: set[int] = set()
        for number in self.cone(roots, in_gates=True):
            if 2 * number in variables or any(bit >> 1 in found for bit in self.fanins(number)):
                found.add(number)
        return found

    def _both_ands(self, a: int, b: int) -> bool:
        return self.nodes[a >> 1][0] == AND == self.nodes[b >> 1][0]

    def _add(self, node: tuple[int, int, int, int], *, may_be_carry: bool) -> int:
        literal = self._as_majority(node) if may_be_carry else None
        if literal is None:
            literal = self.append(node)
        self._literals[node] = literal
        return literal

    def _as_majority(self, node: tuple[int, int, int, int]) -> int | None:
        """Recognise a full adder's carry, however it is spelled: algebra needs it in one piece."""
        kind, a, b, _ = node
        # However a majority is split in two, both parts read at least two of its leaves.
        if kind != MUX and len(self._near(a >> 1) & self._near(b >> 1)) < 2:
            return None
        for leaves in self._cuts(node, depth=2):
            if len(leaves) == 3:
                ordered = sorted(leaves)
                table = self._table(node, dict(zip(ordered, _LEAF_TABLES, strict=True)))
                if flips := _MAJORITIES.get(table):
                    return self.majority(*(2 * n ^ f for n, f in zip(ordered, flips, strict=True)))
        return None

    def _near(self, number: int) -> set[int]:
        """An AND, and the nodes up to two levels below it."""
        nodes = self.nodes
        _, a, b, _ = nodes[number]
        near = {number, a >> 1, b >> 1}
        for kind, x, y, _ in (nodes[a >> 1], nodes[b >> 1]):
            if kind in (AND, XOR):
                near.update((x >> 1, y >> 1))
        return near

    def _cuts(self, node: tuple[int, int, int, int], depth: int) -> set[frozenset[int]]:
        cuts: set[frozenset[int]] = {frozenset()}
        for literal in filter(None, node[1:]):
            options = {frozenset((literal >> 1,))}
            fanin = self.nodes[literal >> 1]
            if depth and fanin[0] in (AND, XOR):
                options |= self._cuts(fanin, depth - 1)
            cuts = {both for cut in cuts for more in options if len(both := cut | more) <= 3}
        return cuts

    def _table(self, node: tuple[int, int, int, int], tables: dict[int, int]) -> int:
        def of(literal: int) -> int:
            number = literal >> 1
            table = tables[number] if number in tables else self._table(self.nodes[number], tables)
            return table ^ 0xFF * (literal & 1)

        kind, a, b, c = node
        if kind == MUX:
            return of(a) & of(c) | of(a ^ 1) & of(b)
        return of(a) & of(b) if kind == AND else of(a) ^ of(b)
