"""Superfluous bits: results and operands that are wider than their values."""

import functools
from collections.abc import Iterator

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.dataflow import Expr, Module
from rtlevolve.rewrite.view.ranges import Range, ranges_of
from rtlevolve.rewrite.writing.phrases import shown
from rtlevolve.rewrite.writing.writer import Writer, name_for


@rule(family="superfluous bits")
def narrow_result(module: Module) -> Iterator[Rewrite]:
    """wire [31:0] s = a8 + b8  ->  nine bits are computed, and the rest copied"""
    ranges = ranges_of(module)
    for expr in module.find("+", "-", "neg"):
        if (expr.parent and expr.parent.op in ("+", "-", "neg")) or not expr.room.fixed:
            continue
        values = ranges.of(expr).tightest(expr.room.value)
        if (spare := expr.room.value - values.bits) > 1 and values.signed:
            yield Rewrite(
                f"Compute {shown(expr)} in {values.bits} bits",
                f"Its value lies between {values.low} and {values.high}.",
                spare * 0.5,
                expr.span,
                functools.partial(_write_narrow, expr, values),
            )


def _write_narrow(expr: Expr, values: Range, writer: Writer) -> None:
    low = writer.wire(f"{name_for(expr)}_low", writer.term(expr, values.bits))
    writer.replace(expr, writer.resize(low, expr.room, values.signed))
