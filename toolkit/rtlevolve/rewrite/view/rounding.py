"""Recognises rounding and saturation by what they compute, however they are spelt."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

from rtlevolve.rewrite.view.dataflow import Expr, Module
from rtlevolve.rewrite.view.evaluation import Evaluation, UndeterminedError, cone, draw
from rtlevolve.rewrite.view.memo import memoised
from rtlevolve.rewrite.view.numbers import Number, addends, operand
from rtlevolve.rewrite.view.ranges import Range, Ranges, ranges_of

FEATURES = ("guard", "sticky", "negative", "odd", "beyond", "shifting")
"""What rounding may depend on: the first bit dropped; any later one; the sign; the last bit kept;
a distance greater than the operand's width; and a distance other than zero."""

Cube = tuple[tuple[str, bool], ...]
"""A conjunction of features, each wanted true or false."""


@dataclass(frozen=True)
class Shift:
    """`operand >> distance`, plus one where any cube of `up` holds."""

    operand: Number
    distance: Expr
    up: tuple[Cube, ...] = ()

    def needs(self, feature: str) -> bool:
        return any(name == feature for cube in self.up for name, _ in cube)


@dataclass(frozen=True)
class Saturation:
    """`expr` is `number`, held within what its `room` can hold."""

    expr: Expr
    number: Number
    signed: bool


@memoised
def as_shift(expr: Expr, module: Module) -> Shift | None:
    """The right shift by a variable distance, rounded or not, that the expression computes."""
    ranges = ranges_of(module)
    for shift in [node for node in cone(expr, 3) if node.op in (">>", ">>>")][:3]:
        distance = operand(shift.args[1], False).expr
        if distance.source.op == "const" or distance.width > 8:
            continue
        for shifted in _operands(shift, ranges):
            if (up := _rounding(expr, shifted, distance, ranges)) is not None:
                return Shift(shifted, distance, up)
    return None


def saturations(module: Module) -> Iterator[Saturation]:
    for expr in module.choices():
        if expr.parent and expr.parent.op == "?:":
            continue
        tests = [node for node in cone(expr, 2) if node.op in ("<", "<=", ">", ">=", "slice")]
        compared = (operand(arg) for test in tests for arg in test.args)
        wide = {n.key: n for n in compared if n.constant is None and n.width > expr.room.value}
        for number, signed in itertools.product(list(wide.values())[:2], (True, False)):
            if (number.signed or not signed) and _saturates(expr, number, signed):
                yield Saturation(expr, number, signed)


def _operands(shift: Expr, ranges: Ranges) -> Iterator[Number]:
    """What is shifted, or one term of it, the others being the rounding."""
    whole = operand(shift.args[0], shift.signed and shift.op == ">>>")
    terms = [each.number for each in addends(shift.args[0], ranges, shared=True)]
    if len(terms) > 1:
        yield from (Number(n.expr, n.signed and whole.signed) for n in terms if n.constant is None)
    yield whole


def _rounding(
    expr: Expr, shifted: Number, distance: Expr, ranges: Ranges
) -> tuple[Cube, ...] | None:
    samples = list(_samples(shifted.range(ranges), ranges.unsigned(distance)))
    mask = (1 << shifted.width) - 1
    given = {
        shifted.expr.key: [x & mask for x, _ in samples],
        distance.key: [n for _, n in samples],
    }
    given |= {
        shifted.expr.source.key: given[shifted.expr.key],
        distance.source.key: given[distance.key],
    }
    try:
        results = Evaluation(len(samples), given).of(expr)
    except UndeterminedError:
        return None
    table: dict[tuple[bool, ...], int] = {}
    for (x, n), result in zip(samples, results, strict=True):
        step = (result - (x >> n)) % (1 << expr.room.value)
        features = (x * 2 >> n & 1, x * 2 % (1 << n), x < 0, x >> n & 1, n > shifted.width, n)
        if step > 1 or table.setdefault(tuple(map(bool, features)), step) != step:
            return None
    return _cover(table)


def _samples(values: Range, distances: Range) -> Iterator[tuple[int, int]]:
    """Each distance, with ties, near ties and anything else in the dropped bits."""
    chance = random.Random(0)
    for n in range(distances.low, distances.high + 1, 1 + distances.high // 80):
        half = 1 << n >> 1
        yield from ((x, n) for x in (values.low, values.high, 0, -1) if values.low <= x)
        for dropped in (0, half, half + 1, half - 1, chance.getrandbits(n)) * 2:
            x = draw(values, chance) >> n << n | dropped % (1 << n)
            yield min(max(x, values.low), values.high), n


def _cover(table: dict[tuple[bool, ...], int]) -> tuple[Cube, ...]:
    """A short sum of products; combinations that never occurred may go either way."""

    def matching(cube: Cube) -> set[tuple[bool, ...]]:
        return {row for row in table if all(row[FEATURES.index(f)] == v for f, v in cube)}

    cubes = [
        tuple(zip(names, wanted, strict=True))
        for count in range(1, len(FEATURES) + 1)
        for names in itertools.combinations(FEATURES, count)
        for wanted in itertools.product((True, False), repeat=count)
    ]
    covered = {cube: matching(cube) for cube in cubes}
    allowed = {cube: rows for cube, rows in covered.items() if all(table[row] for row in rows)}
    waiting, cover = {row for row, step in table.items() if step}, []
    while waiting:
        cover.append(max(allowed, key=lambda cube: len(allowed[cube] & waiting)))
        waiting -= allowed[cover[-1]]
    return tuple(cover)


def _saturates(expr: Expr, number: Number, signed: bool) -> bool:
    width, chance = expr.room.value, random.Random(0)
    limits, values = Range.full(width, signed), Range.full(number.width, number.signed)
    edges = [edge + step for edge in (limits.low, limits.high) for step in (-1, 0, 1)]
    inputs = [x for x in edges if x >= values.low] + [draw(values, chance) for _ in range(40)]
    bits = [x % (1 << number.width) for x in inputs]
    try:
        given = {number.expr.key: bits, number.expr.source.key: bits}
        results = Evaluation(len(inputs), given).of(expr)
    except UndeterminedError:
        return False
    return all(
        (result - min(max(x, limits.low), limits.high)) % (1 << width) == 0
        for x, result in zip(inputs, results, strict=True)
    )
