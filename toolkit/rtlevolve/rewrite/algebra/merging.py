"""Builds one datapath that does the work of two, by moving a select towards the operands."""

import itertools
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from rtlevolve.hdl.facts import Facts
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.nodes import Const, Extend, Node, Not, Select, Slice, cone
from rtlevolve.rewrite.algebra.sums import Signed, Sum, as_sum, common_terms, operands_of, shortest
from rtlevolve.rewrite.library import Mirror

_MOST_PAIRS = 300
_MOST_PERMUTED = 3
_LEAST_GAIN = 0.3


class DatapathMerger:
    """`private` is the logic that goes if the two datapaths do. Only that is looked into."""

    def __init__(self, facts: Facts, private: Set[Node]) -> None:
        self._facts, self._private = facts, private
        self._known: dict[tuple[Node, Node, Node], Node] = {}

    def __contains__(self, node: object) -> bool:
        """Whether a node stays in the circuit in any case."""
        return node in self._facts.order and node not in self._private

    def area(self, root: Node) -> float:
        return sum(map(self._facts.area, cone([root], self)))

    def merged(self, test: Node, first: Node, second: Node) -> Node:
        """The cheapest form found of `test ? first : second`."""
        key = (test, first, second)
        if key not in self._known:
            best: Node = Select(test, first, second)
            self._known[key] = best
            if len(self._known) < _MOST_PAIRS and first is not second:
                least = self.area(best) - _LEAST_GAIN
                for option in self._options(test, first, second):
                    if (area := self.area(option)) < least:
                        best, least = option, area
            self._known[key] = best
        return self._known[key]

    def _options(self, test: Node, first: Node, second: Node) -> Iterator[Node]:
        match Select(test, first, second):
            case Extend(Select(inner_test, a, b), width, signed):
                yield Extend(self.merged(inner_test, a, b), width, signed)
        if first.width > 1:
            yield from self._sums(test, first, second)
        yield from self._products(test, first, second)
        for condition, a, b in ((test, first, second), (Not(test), second, first)):
            if a not in self:
                yield from self._bypassed(condition, a, b)
        if first not in self and second not in self:
            yield from self._shifts(test, first, second)
            yield from self._alike(test, first, second)

    def _alike(self, test: Node, first: Node, second: Node) -> Iterator[Node]:
        match first, second:
            case ir.Lt(a, b, signed), ir.Lt(c, d, other):
                width = max(a.width, c.width) + (signed != other)
                ours = [Extend(each, width, signed) for each in (a, b)]
                theirs = [Extend(each, width, other) for each in (c, d)]
                left, right = self._each(test, ours, theirs)
                yield ir.Lt(left, right, signed or other)
            case _ if first.operands and _shape(first) == _shape(second):
                commutes = isinstance(first, ir.Binary) and first.commutes
                for operands in (second.operands, second.operands[::-1])[: 1 + commutes]:
                    yield first.with_operands(self._each(test, first.operands, operands))

    def _each(self, test: Node, ours: Sequence[Node], theirs: Sequence[Node]) -> list[Node]:
        return [self.merged(test, a, b) for a, b in zip(ours, theirs, strict=True)]

    def _bypassed(self, test: Node, node: Node, other: Node) -> Iterator[Node]:
        """An operator passes on one operand, or zero, if the other is chosen to suit."""
        zero = Const(0, node.width)
        match node:
            case ir.Shl(value, amount) | ir.Shr(value, amount) if other is value:
                yield node.with_operands([value, self.merged(test, amount, Const(0, amount.width))])
            case ir.Shl(value, amount) | ir.Shr(value, amount) if other is zero:
                # The amount is masked too, or an x on it would spread.
                places = Select(test, amount, Const(0, amount.width))
                yield node.with_operands([self.merged(test, value, zero), places])
            case ir.Xor(a, b) if other in (a, b):
                yield ir.Xor(other, self.merged(test, b if other is a else a, zero))

    def _products(self, test: Node, first: Node, second: Node) -> Iterator[Node]:
        ours, theirs = (self._factors(each) for each in (first, second))
        if not ours and theirs:
            test, ours, theirs, second = Not(test), theirs, ours, first
        for a, b in itertools.permutations(ours, 2):
            if theirs:
                yield ir.Mul(*self._each(test, (a, b), theirs))
            elif second is a:
                # Not so for zero: a simulator takes `x * 0` for x.
                yield ir.Mul(a, self.merged(test, b, Const(1, b.width)))

    def _factors(self, node: Node) -> list[Node]:
        is_open = all(each not in self for each in (node, ir.unextended(node)[0]))
        return (is_open and operands_of(node, ir.Mul, self._facts)) or []

    def _shifts(self, test: Node, first: Node, second: Node) -> Iterator[Node]:
        """Shifts of different kinds become one to the right, with a bit that says what fills it."""
        if not (ours := _as_shift(first)) or not (theirs := _as_shift(second)):
            return
        places = max(ours.amount.width, theirs.amount.width)
        amount = self.merged(test, *(Extend(n.amount, places, False) for n in (ours, theirs)))
        if isinstance(first, ir.Shl) and isinstance(second, ir.Shl):
            yield ir.Shl(self.merged(test, first.value, second.value), amount)
            return
        value = self.merged(test, ours.value, theirs.value)
        fill = _either(test, ours.fill, theirs.fill)
        if fill is ir.FALSE or all(n.fill is ir.top_bit(n.value) for n in (ours, theirs)):
            moved: Node = ir.Shr(value, amount, fill is not ir.FALSE)
        else:
            moved = Slice(ir.Shr(ir.concat(fill, value), amount, True), 0, first.width)
        yield Select(_either(test, ours.is_left, theirs.is_left), Mirror(moved), moved)

    def _sums(self, test: Node, first: Node, second: Node) -> Iterator[Node]:
        ours, theirs = (as_sum(each, self._facts, self._private) for each in (first, second))
        if not ours.operators and not theirs.operators:
            return
        common, left, right = common_terms(ours, theirs)
        is_common_first = all(each.terms[0] in common for each in (ours, theirs) if each.terms)
        count, zero = max(len(left), len(right)), Const(0, first.width)
        for rest in (left, right):
            rest.sort(key=lambda term: -self._facts.value(term[0]).narrowest[0])
            rest += [(zero, 0)] * (count - len(rest))
        orders = itertools.permutations(right) if count <= _MOST_PERMUTED else [tuple(right)]
        for order in dict.fromkeys(orders):
            pairs = [self._term(test, a, b) for a, b in zip(left, order, strict=True)]
            a, b = (
                Const(each.constant + sum(pair[1][side] for pair in pairs), first.width)
                for side, each in enumerate((ours, theirs))
            )
            carry = Extend(test if a.value else Not(test), first.width, False)
            constant = carry if {a.value, b.value} == {0, 1} else Select(test, a, b)
            chosen = [pair[0] for pair in pairs]
            terms = (*common, *chosen) if is_common_first else (*chosen, *common)
            yield Sum(first.width, (*terms, (constant, 1))).node

    def _term(self, test: Node, ours: Signed, theirs: Signed) -> tuple[Signed, tuple[int, int]]:
        """Also the carry that each side still needs, where its term is only inverted."""
        (a, a_sign), (b, b_sign) = ours, theirs
        chosen = self.merged(test, a, b)
        if a_sign * b_sign >= 0:
            return (chosen, a_sign or b_sign), (0, 0)
        minus = test if a_sign < 0 else Not(test)
        match ir.unextended(chosen):
            case ir.Shl(value, amount), _ if chosen is a is b and chosen not in self:
                core = self._with_sign(value)
                if isinstance(chosen, ir.Shl) and 3 * core.width < value.width:
                    negated = Select(minus, ir.negative(core), core)
                    return (ir.Shl(Extend(negated, value.width, True), amount), 1), (0, 0)
        core = self._with_sign(chosen, spare=0)
        flipped = Extend(ir.Xor(core, Extend(minus, core.width, True)), chosen.width, True)
        return (flipped, 1), (a_sign < 0, b_sign < 0)

    def _with_sign(self, node: Node, spare: int = 1) -> Node:
        """Its low bits, as a signed number. With a bit to spare, its negative fits too."""
        core, signed = shortest(node, self._facts)
        return Slice(node, 0, min(core.width + (spare if signed else 1), node.width))


class _Shift(NamedTuple):
    """To the right. Where `is_left` is 1, the value is mirrored and so is the result."""

    value: Node
    amount: Node
    fill: Node = ir.FALSE
    is_left: Node = ir.FALSE


def _as_shift(node: Node) -> _Shift | None:
    match node:
        case ir.Shl(value, amount):
            return _Shift(Mirror(value), amount, is_left=ir.TRUE)
        case ir.Shr(value, amount, signed):
            return _Shift(value, amount, ir.top_bit(value) if signed else ir.FALSE)
        case Slice(ir.Shr(filled, amount, True), 0, width) if filled.width == width + 1:
            return _Shift(Slice(filled, 0, width), amount, ir.top_bit(filled))
        case Select(test, a, b):
            for is_left, mirror, moved in ((test, a, b), (Not(test), b, a)):
                if mirror is Mirror(moved) and (shift := _as_shift(moved)):
                    return shift._replace(is_left=is_left)
    return None


def _either(test: Node, first: Node, second: Node) -> Node:
    """A choice of one bit, as gates where it can be."""
    for condition, a, b in ((test, first, second), (Not(test), second, first)):
        if isinstance(a, Const) and a is not b:
            return ir.Or(condition, b) if a.value else ir.And(Not(condition), b)
    return Select(test, first, second)


def _shape(node: Node) -> tuple[object, ...]:
    fields = (getattr(node, name) for name in node.__match_args__[len(node.operands) :])
    settings = () if isinstance(node, ir.Concat) else tuple(fields)
    return type(node), settings, [each.width for each in node.operands]
