"""What each of Yosys's combinational cells computes, with Verilog's rules for x."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import NamedTuple

from rtlevolve.hdl.logic.arithmetic import (
    add_in_gates,
    constant,
    inverted,
    less_than,
    resize,
    trimmed,
    wrapped,
)
from rtlevolve.hdl.logic.graph import FALSE, TRUE, Graph, Operator, Word
from rtlevolve.hdl.reading.netlist import WordCell


class FourStateWord(NamedTuple):
    bits: Word
    unknown: Word
    """True where the bit is x. Its entry in `bits` then means nothing."""

    def resized(self, width: int, signed: bool) -> "FourStateWord":
        return FourStateWord(resize(self.bits, width, signed), resize(self.unknown, width, signed))

    def part(self, start: int, width: int) -> "FourStateWord":
        return FourStateWord(self.bits[start : start + width], self.unknown[start : start + width])


Pins = Mapping[str, FourStateWord]
Meaning = Callable[[Graph, WordCell, Pins, int], FourStateWord]
"""From a cell's inputs and its output's width to its output."""

MEANINGS: dict[str, Meaning] = {}


def known(bits: Word) -> FourStateWord:
    return FourStateWord(bits, (FALSE,) * len(bits))


def all_unknown(width: int) -> FourStateWord:
    return FourStateWord((FALSE,) * width, (TRUE,) * width)


def choose(
    graph: Graph, select: int, unsure: int, low: FourStateWord, high: FourStateWord
) -> FourStateWord:
    """`select ? high : low`. Where the select is x, the bits that agree stay known."""
    if not (unsure or any(low.unknown) or any(high.unknown)):
        return known(tuple([graph.mux(select, a, b) for a, b in zip(low[0], high[0], strict=True)]))
    bits, unknown = [], []
    for a, a_unknown, b, b_unknown in zip(*low, *high, strict=True):
        # An arm that is always x needs no logic, which keeps the other arm's structure plain.
        bits.append(b if a_unknown == TRUE else a if b_unknown == TRUE else graph.mux(select, a, b))
        flag = graph.mux(select, a_unknown, b_unknown)
        if unsure:
            flag = graph.mux(unsure, flag, graph.any((a_unknown, b_unknown, graph.xor(a, b))))
        unknown.append(flag)
    return FourStateWord(tuple(bits), tuple(unknown))


def pick(graph: Graph, index: FourStateWord, choices: list[FourStateWord]) -> FourStateWord:
    """`choices[index]`, which is x past the end."""
    width = len(choices[0].bits)
    for select in index.bits:
        padded = [*choices, all_unknown(width)]
        choices = [
            choose(graph, select, FALSE, padded[i], padded[i + 1])
            for i in range(0, len(choices), 2)
        ]
    return spoiled(graph, choices[0], graph.any(index.unknown))


def spoiled(graph: Graph, value: FourStateWord, when: int) -> FourStateWord:
    return FourStateWord(value.bits, tuple(graph.or_(flag, when) for flag in value.unknown))


def _means(*kinds: str) -> Callable[[Meaning], Meaning]:
    def register(meaning: Meaning) -> Meaning:
        MEANINGS.update(dict.fromkeys(kinds, meaning))
        return meaning

    return register


def _is_signed(cell: WordCell) -> bool:
    return all(cell.number(f"{pin}_SIGNED") for pin in cell.inputs)


def _operands(cell: WordCell, pins: Pins, width: int) -> list[FourStateWord]:
    return [pins[pin].resized(width, _is_signed(cell)) for pin in sorted(pins)]


def _any_unknown(graph: Graph, pins: Pins) -> int:
    return graph.any(flag for value in pins.values() for flag in value.unknown)


def _not(value: FourStateWord) -> FourStateWord:
    return FourStateWord(inverted(value.bits), value.unknown)


def _and(graph: Graph, left: FourStateWord, right: FourStateWord) -> FourStateWord:
    unknown = tuple(
        (a_x or b_x) and graph.all((graph.or_(a_x, b_x), graph.or_(a, a_x), graph.or_(b, b_x)))
        for a, a_x, b, b_x in zip(*left, *right, strict=True)
    )
    return FourStateWord(tuple(map(graph.and_, left.bits, right.bits)), unknown)


def _or(graph: Graph, left: FourStateWord, right: FourStateWord) -> FourStateWord:
    return _not(_and(graph, _not(left), _not(right)))


def _xor(graph: Graph, left: FourStateWord, right: FourStateWord) -> FourStateWord:
    unknown = tuple(map(graph.or_, left.unknown, right.unknown))
    return FourStateWord(tuple(map(graph.xor, left.bits, right.bits)), unknown)


def _any_set(graph: Graph, value: FourStateWord) -> FourStateWord:
    unknown = graph.any(value.unknown)
    if unknown:
        surely = graph.any(map(graph.and_, value.bits, inverted(value.unknown)))
        unknown = graph.and_(unknown, surely ^ 1)
    return FourStateWord((graph.any(value.bits),), (unknown,))


@_means("$pos", "$buf", "$not")
def _unary(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    (value,) = _operands(cell, pins, width)
    return _not(value) if cell.kind == "$not" else value


@_means("$and", "$or", "$xor", "$xnor")
def _bitwise(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    left, right = _operands(cell, pins, width)
    value = {"$and": _and, "$or": _or}.get(cell.kind, _xor)(graph, left, right)
    return _not(value) if cell.kind == "$xnor" else value


@_means("$reduce_or", "$reduce_bool", "$reduce_and", "$logic_not")
def _reduce(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    value = _any_set(graph, _not(pins["A"]) if cell.kind == "$reduce_and" else pins["A"])
    negated = cell.kind in ("$reduce_and", "$logic_not")
    return (_not(value) if negated else value).resized(width, False)


@_means("$reduce_xor", "$reduce_xnor")
def _parity(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    bit = functools.reduce(graph.xor, pins["A"].bits, int(cell.kind == "$reduce_xnor"))
    return FourStateWord((bit,), (_any_unknown(graph, pins),)).resized(width, False)


@_means("$logic_and", "$logic_or")
def _logical(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    combine = _and if cell.kind == "$logic_and" else _or
    value = combine(graph, _any_set(graph, pins["A"]), _any_set(graph, pins["B"]))
    return value.resized(width, False)


@_means("$eq", "$ne", "$eqx", "$nex")
def _equality(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    left, right = _operands(cell, pins, max(len(value.bits) for value in pins.values()))
    differ = _any_set(graph, _xor(graph, left, right))
    return (differ if cell.kind.startswith("$ne") else _not(differ)).resized(width, False)


@_means("$lt", "$le", "$gt", "$ge")
def _order(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    signed = _is_signed(cell)
    numbers = [trimmed(pins[pin].bits, signed) for pin in "AB"]
    needed = max(len(number.bits) for number in numbers) + signed
    left, right = (resize(number.bits, needed, number.signed) for number in numbers)
    if cell.kind in ("$gt", "$le"):
        left, right = right, left
    bit = less_than(graph, left, right, signed) ^ (cell.kind in ("$le", "$ge"))
    return FourStateWord((bit,), (_any_unknown(graph, pins),)).resized(width, False)


@_means("$add", "$sub", "$mul", "$neg")
def _arithmetic(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    words = [value.bits for value in _operands(cell, pins, width)]
    left, right = [constant(0, width), *words][-2:]
    operator: Operator = "+" if cell.kind == "$add" else "*" if cell.kind == "$mul" else "-"
    bits = wrapped(graph, operator, left, right, _is_signed(cell))
    return FourStateWord(bits, (_any_unknown(graph, pins),) * width)


@_means("$div", "$mod")
def _division(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    signed = _is_signed(cell)
    dividend, divisor = (trimmed(pins[pin].bits, signed) for pin in "AB")
    negative = [number.bits[-1] if number.signed else FALSE for number in (dividend, divisor)]
    subtrahend = (*_negated_if(graph, divisor.bits, negative[1]), FALSE)
    quotient: Word = ()
    remainder = constant(0, len(divisor.bits))
    for bit in reversed(_negated_if(graph, dividend.bits, negative[0])):
        shifted = (bit, *remainder)
        *difference, fits = add_in_gates(graph, shifted, inverted(subtrahend), TRUE)
        remainder = tuple(graph.mux(fits, a, b) for a, b in zip(shifted, difference, strict=True))
        quotient, remainder = (fits, *quotient), remainder[:-1]
    if cell.kind == "$div":
        bits = _negated_if(graph, (*quotient, FALSE), graph.xor(*negative))
    else:
        bits = _negated_if(graph, (*remainder, FALSE), negative[0])
    return FourStateWord(resize(bits, width, signed), (_any_unknown(graph, pins),) * width)


def _negated_if(graph: Graph, bits: Word, negate: int) -> Word:
    flipped = tuple(graph.xor(bit, negate) for bit in bits)
    return add_in_gates(graph, flipped, constant(0, len(bits)), negate)[:-1]


@_means("$pow")
def _power(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    signed = bool(cell.number("A_SIGNED"))
    exponent = trimmed(pins["B"].bits, bool(cell.number("B_SIGNED")))
    base = resize(pins["A"].bits, max(width, len(pins["A"].bits)), signed)
    result, square = known(constant(1, width)), base[:width]
    for position, bit in enumerate(exponent.bits):
        square = wrapped(graph, "*", square, square, signed) if position else square
        product = known(wrapped(graph, "*", result.bits, square, signed))
        result = choose(graph, bit, FALSE, result, product)
    if exponent.signed:
        # To a negative power, 1 and -1 behave as ever, 0 gives x and all else gives 0.
        is_one = graph.differ(base, constant(1, len(base))) ^ 1
        is_unit = graph.or_(is_one, graph.all(base) if signed else FALSE)
        vanishes = graph.and_(exponent.bits[-1], is_unit ^ 1)
        zero = FourStateWord(constant(0, width), (graph.any(base) ^ 1,) * width)
        result = choose(graph, vanishes, FALSE, result, zero)
    return spoiled(graph, result, _any_unknown(graph, pins))


@_means("$shl", "$sshl", "$shr", "$sshr", "$shift", "$shiftx")
def _shift(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    value, amount = pins["A"], pins["B"].bits
    signed = bool(cell.number("A_SIGNED"))
    span = max(width, len(value.bits))
    fill = known((FALSE,))
    if cell.kind == "$shiftx":
        fill = all_unknown(1)
        value = _moved(value, 0, span, fill)
    else:
        value = value.resized(span, signed)
    if cell.kind == "$sshr" and signed:
        fill = value.part(span - 1, 1)
    result = _barrel(graph, value, amount, -1 if cell.kind.endswith("shl") else 1, fill)
    if cell.kind.startswith("$shift") and cell.number("B_SIGNED") and amount[-1] != FALSE:
        leftwards = _barrel(graph, value, _negated_if(graph, amount, TRUE), -1, fill)
        result = choose(graph, amount[-1], FALSE, result, leftwards)
    return spoiled(graph, result.part(0, width), graph.any(pins["B"].unknown))


def _barrel(
    graph: Graph, value: FourStateWord, amount: Word, direction: int, fill: FourStateWord
) -> FourStateWord:
    width = len(value.bits)
    stages = (width - 1).bit_length()
    for position, select in enumerate(amount[:stages]):
        moved = _moved(value, direction << position, width, fill)
        value = choose(graph, select, FALSE, value, moved)
    return choose(graph, graph.any(amount[stages:]), FALSE, value, fill.resized(width, True))


def _moved(value: FourStateWord, start: int, width: int, fill: FourStateWord) -> FourStateWord:
    def window(bits: Word, filler: int) -> Word:
        return tuple(bits[i] if 0 <= i < len(bits) else filler for i in range(start, start + width))

    return FourStateWord(window(value.bits, fill.bits[0]), window(value.unknown, fill.unknown[0]))


@_means("$mux", "$pmux")
def _select(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    result = pins["A"]
    for position, (select, unsure) in enumerate(zip(*pins["S"], strict=True)):
        result = choose(graph, select, unsure, result, pins["B"].part(position * width, width))
    return result


@_means("$bwmux")
def _select_bitwise(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    bits, unknown = Word(), Word()
    for (select, unsure), run in itertools.groupby(zip(*pins["S"], strict=True)):
        span = len(bits), len(list(run))
        part = choose(graph, select, unsure, pins["A"].part(*span), pins["B"].part(*span))
        bits, unknown = bits + part.bits, unknown + part.unknown
    return FourStateWord(bits, unknown)


@_means("$bmux")
def _index(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    starts = range(0, len(pins["A"].bits), width)
    return pick(graph, pins["S"], [pins["A"].part(start, width) for start in starts])


@_means("$demux")
def _distribute(graph: Graph, cell: WordCell, pins: Pins, width: int) -> FourStateWord:
    index, data = pins["S"].bits, pins["A"]
    hits = [graph.differ(index, constant(i, len(index))) ^ 1 for i in range(1 << len(index))]
    bits, unknown = (tuple(graph.and_(hit, bit) for hit in hits for bit in word) for word in data)
    return spoiled(graph, FourStateWord(bits, unknown), graph.any(pins["S"].unknown))
