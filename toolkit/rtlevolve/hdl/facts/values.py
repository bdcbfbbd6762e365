"""Ranges and known bits, by abstract interpretation: one case for each operator."""

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Circuit
from rtlevolve.hdl.ir.nodes import Node, cone

Interval = tuple[int, int]

_PLAIN_ROUNDS = 4
"""A register's range grows this often before it jumps to the next power of two."""
_MOST_ROUNDS = 16
_REFINED_DEPTH = 4


@dataclass(frozen=True)
class Value:
    """Its bits are those of some integer from `low` to `high`, so one range serves both signs."""

    width: int
    low: int
    high: int
    zeros: int = 0
    ones: int = 0
    """Masks of the bits that are always 0, and always 1."""

    @staticmethod
    def of(width: int, low: int, high: int, zeros: int = 0, ones: int = 0) -> "Value":
        """Each of the range and the known bits is tightened by the other."""
        mask = (1 << width) - 1
        zeros, ones = zeros & mask, ones & mask
        if high - low > (mask & ~zeros) - ones:
            low, high = ones, mask & ~zeros
        turns = (low + (1 << width - 1)) >> width << width
        low, high = low - turns, high - turns
        if low >= 0 or high < 0:
            same = mask & -1 << (low ^ high).bit_length()
            zeros, ones = zeros | same & ~low, ones | same & low
        return Value(width, low, high, zeros, ones)

    @staticmethod
    def anything(width: int) -> "Value":
        return Value(width, 0, (1 << width) - 1)

    def range(self, signed: bool) -> Interval:
        least = -(1 << self.width - 1) if signed else 0
        turns = (self.low - least) >> self.width << self.width
        if self.high - turns < least + (1 << self.width):
            return self.low - turns, self.high - turns
        if signed:
            return least, -least - 1
        return self.ones, (1 << self.width) - 1 & ~self.zeros

    def bits(self, signed: bool) -> int:
        """How many low bits hold it: the rest are zeros, or with `signed` copies of the sign."""
        low, high = self.range(signed)
        return (
            max(
                (high if high >= 0 else 0).bit_length(), (~low).bit_length() * (low < 0), not signed
            )
            + signed
        )

    @property
    def narrowest(self) -> tuple[int, bool]:
        """The fewest bits that hold it, and whether they are read with a sign."""
        return min((self.bits(False), False), (self.bits(True), True))

    @property
    def constant(self) -> int | None:
        return self.ones if self.zeros | self.ones == (1 << self.width) - 1 else None

    @property
    def trailing_zeros(self) -> int:
        return (~self.zeros & self.zeros + 1).bit_length() - 1

    def join(self, other: "Value") -> "Value":
        pairs = ((self.range(signed), other.range(signed)) for signed in (False, True))
        hulls = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in pairs]
        low, high = min(hulls, key=lambda hull: hull[1] - hull[0])
        return Value.of(self.width, low, high, self.zeros & other.zeros, self.ones & other.ones)

    def within(self, low: int, high: int, signed: bool) -> "Value":
        own = self.range(signed)
        low, high = max(low, own[0]), min(high, own[1])
        is_tighter = 0 <= high - low < self.high - self.low
        return Value.of(self.width, low, high, self.zeros, self.ones) if is_tighter else self


class Values:
    """`values[node]`, for any node. A leaf that is not given may be anything; an x is 0."""

    def __init__(self, leaves: Mapping[Node, Value] | None = None) -> None:
        self._known = dict(leaves or {})

    def __getitem__(self, root: Node) -> Value:
        known = self._known
        for node in cone([root], known):
            if isinstance(node, ir.Select):
                known[node] = self._selected(node, {}, _REFINED_DEPTH)
            elif isinstance(node, ir.Call) and not isinstance(node, ir.Verbatim):
                known[node] = self[node.meaning]
            else:
                known[node] = _transfer(node, [known[operand] for operand in node.operands])
        return known[root]

    def given(self, node: Node, condition: Node) -> Value:
        """Where the bit `condition` is 1, as far as its comparisons tell."""
        self[node], self[condition]
        return self._under(node, dict(self._implied(condition, {})), _REFINED_DEPTH)

    def of_inputs(self, condition: Node) -> dict[Node, Value]:
        """Where the bit `condition` is 1."""
        self[condition]
        return {n: v for n, v in self._implied(condition, {}) if isinstance(n, ir.Input)}

    def _selected(self, node: ir.Select, assumed: Mapping[Node, Value], depth: int) -> Value:
        decided = assumed.get(node.condition, self._known[node.condition]).constant
        arms = ((node.otherwise, ir.Not(node.condition)), (node.then, node.condition))
        first, *rest = (
            self._under(arm, {**assumed, **dict(self._implied(condition, assumed))}, depth)
            for taken, (arm, condition) in enumerate(arms)
            if decided in (None, taken)
        )
        return first.join(*rest) if rest else first

    def _under(self, node: Node, assumed: Mapping[Node, Value], depth: int) -> Value:
        if node in assumed:
            return assumed[node]
        if not depth or not node.operands or all(each.width == 1 for each in assumed):
            return self._known[node]
        if isinstance(node, ir.Select):
            found = self._selected(node, assumed, depth - 1)
        else:
            found = _transfer(node, [self._under(o, assumed, depth - 1) for o in node.operands])
        return min(found, self._known[node], key=lambda each: each.high - each.low)

    def _implied(
        self, condition: Node, assumed: Mapping[Node, Value], depth: int = _REFINED_DEPTH
    ) -> Iterator[tuple[Node, Value]]:
        def now(node: Node) -> Value:
            return assumed.get(node) or self._known[node]

        def bounded(node: Node, low: int, high: int, signed: bool) -> Iterator[tuple[Node, Value]]:
            value = now(node).within(low, high, signed)
            yield node, value
            if isinstance(node, ir.Extend):
                yield node.value, now(node.value).within(*value.range(node.signed), node.signed)

        holds = not isinstance(condition, ir.Not)
        test = condition.value if isinstance(condition, ir.Not) else condition
        match test:
            case ir.And() | ir.Or() if depth and holds == isinstance(test, ir.And):
                for side in test.operands:
                    side = side if holds else ir.Not(side)
                    assumed = {**assumed, **dict(self._implied(side, assumed, depth - 1))}
                yield from assumed.items()
            case ir.Lt(left, right, signed):
                small, large = (left, right) if holds else (right, left)
                (least, _), (_, most) = now(small).range(signed), now(large).range(signed)
                yield from bounded(small, least, most - holds, signed)
                yield from bounded(large, least + holds, most, signed)
            case ir.Eq(left, ir.Const(number)):
                low, high = now(left).range(False)
                ends = (
                    (number, number) if holds else (low + (low == number), high - (high == number))
                )
                yield from bounded(left, *ends, False)
            case ir.Slice(word, low, 1) if low == word.width - 1:
                yield from bounded(word, *((-(1 << low), -1) if holds else (0, 1 << low)), True)


def register_invariants(circuit: Circuit) -> dict[Node, Value]:
    """The least ranges that hold 0, the reset value and whatever a register loads."""
    held = Values().of_inputs(circuit.assumed)
    for register, flop in circuit.registers.items():
        start = flop.initial or ir.Const(flop.reset_value, register.width)
        held[register] = Values()[start].join(Values()[ir.Const(flop.reset_value, register.width)])
    for rounds in itertools.count():
        values = Values(held)
        grown = {r: held[r].join(values[flop.next]) for r, flop in circuit.registers.items()}
        changed = {r: value for r, value in grown.items() if value != held[r]}
        if not changed:
            break
        for register, value in changed.items():
            if rounds >= _MOST_ROUNDS:
                value = Value.anything(register.width)
            elif rounds >= _PLAIN_ROUNDS:
                value = _widened(value, register, circuit)
            held[register] = value
    return held


def _widened(value: Value, register: Node, circuit: Circuit) -> Value:
    """To the next constant that the register is compared with, or else to a power of two."""
    bits, signed = value.narrowest
    low, high = value.range(signed)
    readers = [register, *(n for n in circuit.users[register] if isinstance(n, ir.Extend))]
    tests = (n for each in readers for n in circuit.users[each] if isinstance(n, ir.Eq | ir.Lt))
    marks = [o.value for test in tests for o in test.operands if isinstance(o, ir.Const)]
    if not signed and (above := [mark for mark in marks if high <= mark <= register.mask]):
        return Value.of(value.width, low, min(above), value.zeros & (1 << value.trailing_zeros) - 1)
    ends = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    return Value.of(value.width, *ends, (1 << value.trailing_zeros) - 1)


def _transfer(node: Node, operands: list[Value]) -> Value:
    width = node.width
    subject: tuple[Any, ...] = (node, *operands)
    match subject:
        case (ir.Const(number),):
            return Value.of(width, number, number)
        case (ir.Unknown(),):
            return Value.of(width, 0, 0)
        case ir.Slice(_, low), a:
            return Value.of(width, a.low >> low, a.high >> low, a.zeros >> low, a.ones >> low)
        case ir.Extend(_, _, signed), a:
            low, high = a.range(signed)
            return Value.of(width, low, high, a.zeros, a.ones)
        case ir.Concat(), first, *rest:
            low, high, zeros, ones = first.low, first.high, first.zeros, first.ones
            for part in rest:
                least, most = part.range(False)
                low, high = (low << part.width) + least, (high << part.width) + most
                zeros, ones = zeros << part.width | part.zeros, ones << part.width | part.ones
            return Value.of(width, low, high, zeros, ones)
        case ir.Not(), a:
            return Value.of(width, ~a.high, ~a.low, a.ones, a.zeros)
        case ir.Bitwise(), a, b:
            return _bitwise(node, a, b)
        case ir.Add() | ir.Sub(), a, b:
            ends = (
                (a.low + b.low, a.high + b.high)
                if isinstance(node, ir.Add)
                else (a.low - b.high, a.high - b.low)
            )
            return Value.of(width, *ends, (1 << min(a.trailing_zeros, b.trailing_zeros)) - 1)
        case ir.Mul(left, right), a, b:
            low, high = _corners(operator.mul, (a.low, a.high), (b.low, b.high))
            low = max(low, 0) if left is right else low
            return Value.of(width, low, high, (1 << a.trailing_zeros + b.trailing_zeros) - 1)
        case ir.Eq(), a, b:
            (a_low, a_high), (b_low, b_high) = a.range(False), b.range(False)
            differ = a.zeros & b.ones or a.ones & b.zeros or a_high < b_low or b_high < a_low
            return Value.of(
                1, int(not differ and a.constant is not None is not b.constant), int(not differ)
            )
        case ir.Lt(_, _, signed), a, b:
            (a_low, a_high), (b_low, b_high) = a.range(signed), b.range(signed)
            return Value.of(1, int(a_high < b_low), int(a_low < b_high))
        case ir.Division(_, _, signed), a, b:
            (a_low, a_high), (b_low, b_high) = a.range(signed), b.range(signed)
            most = max(a_high, -a_low)
            if isinstance(node, ir.Mod):
                most = min(most, max(b_high, -b_low, 1) - 1)
            else:
                most //= max(b_low, 1)
            return Value.of(width, -most if min(a_low, b_low) < 0 else 0, most)
        case ir.Shl(), a, amount:
            least, most = (min(places, width) for places in amount.range(False))
            ends = _corners(operator.lshift, (a.low, a.high), (least, most))
            return Value.of(width, *ends, (1 << a.trailing_zeros + least) - 1)
        case ir.Shr(_, _, signed), a, amount:
            least, most = (min(places, width) for places in amount.range(False))
            return Value.of(width, *_corners(operator.rshift, a.range(signed), (least, most)))
    return Value.anything(width)


def _bitwise(node: Node, a: Value, b: Value) -> Value:
    if isinstance(node, ir.And):
        zeros, ones = a.zeros | b.zeros, a.ones & b.ones
    elif isinstance(node, ir.Or):
        zeros, ones = a.zeros & b.zeros, a.ones | b.ones
    else:
        zeros, ones = a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros
    half = 1 << max(a.bits(True), b.bits(True)) - 1
    return Value.of(node.width, -half, half - 1, zeros, ones)


def _corners(apply: Callable[[int, int], int], left: Interval, right: Interval) -> Interval:
    results = [apply(a, b) for a in left for b in right]
    return min(results), max(results)
