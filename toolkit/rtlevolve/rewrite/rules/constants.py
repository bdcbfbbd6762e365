"""Constants: multiplying and dividing by them."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from rtlevolve.rewrite.adder_graph import Adder, Graph, adder_graphs, cost, odd_part
from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.dataflow import Expr, Module
from rtlevolve.rewrite.view.numbers import Number, is_index, number, operand
from rtlevolve.rewrite.view.sizes import Size, narrowest, widest
from rtlevolve.rewrite.writing.library import call
from rtlevolve.rewrite.writing.phrases import shown, value
from rtlevolve.rewrite.writing.terms import Term, concat, constant
from rtlevolve.rewrite.writing.writer import Writer, name_for

_MOST_GRAPHS, _RIVAL = 3, 1.15


@dataclass(frozen=True)
class _Scaling:
    expr: Expr
    operand: Number
    factor: int
    written: Expr
    """The constant."""


@rule()
def shift_and_add(module: Module) -> Iterator[Rewrite]:
    """x * 45, x * 85  ->  x5 = x + 4x, x45 = x5 + 8 x5, x85 = x5 + 16 x5"""
    groups: dict[object, list[_Scaling]] = {}
    for expr in module.find("*"):
        if (scaling := _scaling(expr)) and expr.owner:
            groups.setdefault((scaling.operand.key, expr.owner.item.scope), []).append(scaling)
    for group in groups.values():
        width = group[0].operand.width
        targets = tuple(sorted({odd_part(each.factor)[0] for each in group}))
        before = sum((target.bit_count() - 1) * (width + 3) for target in targets)
        factors = " and ".join(str(each.factor) for each in group[:3])
        # The smallest may be late, and its rivals differ more in delay than in area.
        graphs = adder_graphs(targets, width)[:_MOST_GRAPHS]
        rivals = (each for each in graphs if cost(each, width) < _RIVAL * cost(graphs[0], width))
        for rank, graph in enumerate(rivals):
            yield Rewrite(
                f"Multiply {shown(group[0].operand.expr)} by {factors} with shifts and adds",
                "Each adder builds on earlier multiples, and bits below its shift pass through.",
                max(before - cost(graph, width), 1) / (1 + rank),
                group[0].expr.span,
                functools.partial(_write_graph, group, graph),
                comment="Shift and add; the low bits of each step pass through unchanged",
                variant=str(rank),
            )


@rule()
def long_division(module: Module) -> Iterator[Rewrite]:
    """x / 10, x % 10  ->  one four-bit trial subtraction for each bit of x"""
    for expr in module.find("/", "%"):
        x, y = (operand(arg) for arg in expr.args)
        if x.signed or (y.signed and y.constant is None) or is_index(expr) or x.width < 4:
            continue
        if y.constant is None or (y.constant > 0 and odd_part(y.constant)[0] > 1):
            bits = y.constant.bit_length() if y.constant else y.width
            yield Rewrite(
                f"Work out {shown(expr)} by long division",
                f"The running remainder never needs more than {bits} bits.",
                x.width * max(x.width - bits, 1) * 0.2,
                expr.span,
                functools.partial(_write_division, expr, x, y),
                comment="Long division, one bit of the dividend at a time",
            )


def _write_division(expr: Expr, x: Number, y: Number, writer: Writer) -> None:
    divisor = value(writer, y)
    if y.constant:
        writer.pin(y.expr.source.amount or Size())
        divisor = constant(y.constant, y.constant.bit_length())
    args = [writer.exact(term, name_for(expr)) for term in (value(writer, x), divisor)]
    name, size = ("quotient_of", x.size) if expr.op == "/" else ("remainder_of", divisor.size)
    shape = {"n": x.size, "m": divisor.size, "quotient": expr.op == "/"}
    result = call(writer, "divide", name, args, size, **shape)
    writer.replace(expr, writer.resize(result, expr.room, name=f"{name_for(expr)}_full"))


def _scaling(expr: Expr) -> _Scaling | None:
    for fixed, other in (expr.args, expr.args[::-1]):
        factor, scaled = number(fixed), number(other)
        if factor.constant and scaled.constant is None and expr.span and expr.room.value > 2:
            half = 1 << expr.room.value - 1
            wrapped = (factor.constant + half) % (2 * half) - half
            if wrapped and odd_part(wrapped)[0] > 1 and not is_index(expr):
                return _Scaling(expr, scaled, factor.constant, factor.expr.source)
    return None


def _write_graph(group: list[_Scaling], graph: Graph, writer: Writer) -> None:
    x, stem = group[0].operand, name_for(group[0].operand.expr)
    room = widest(*(each.expr.room for each in group))
    multiples = {1: writer.named(value(writer, x, narrowest(x.size, room)), stem + "_in")}
    for adder in graph:
        size = narrowest(x.size + adder.value.bit_length(), room)
        term = _adder(writer, adder, multiples, size, x.signed)
        multiples[adder.value] = writer.wire(f"{stem}_x{adder.value}", term)
    for each in group:
        writer.pin(each.written.amount or Size())
        odd, shift = odd_part(each.factor)
        body = writer.resize(multiples[odd], each.expr.room - shift, x.signed)
        writer.replace(each.expr, concat(-body if each.factor < 0 else body, constant(0, shift)))


def _adder(
    writer: Writer, adder: Adder, multiples: dict[int, Term], size: Size, signed: bool
) -> Term:
    plain, shift = multiples[adder.plain], adder.shift
    if shift >= size.value:
        whole = writer.resize(plain, size, signed)
        return -whole if adder.minus_plain else whole
    upper = writer.resize(multiples[adder.shifted], size - shift, signed)
    if adder.minus_plain:
        return concat(upper, constant(0, shift)) - writer.resize(plain, size, signed)
    if shift < plain.width:
        low, high = writer.bits(plain, 0, shift), writer.bits(plain, shift, plain.size - shift)
    else:
        low = writer.resize(plain, shift, signed)
        high = writer.top_bit(plain) if signed else constant(0, 1)
    high = writer.resize(high, size - shift, signed)
    return concat(high - upper if adder.minus_shifted else high + upper, low)
