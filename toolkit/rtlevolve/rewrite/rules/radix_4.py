"""Multipliers with one row for each two bits of a factor, each bit picked by one and-or gate."""

import functools
from collections.abc import Iterator

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.dataflow import Module
from rtlevolve.rewrite.view.numbers import Product, as_product
from rtlevolve.rewrite.view.sizes import narrowest
from rtlevolve.rewrite.writing.library import call
from rtlevolve.rewrite.writing.phrases import shown, value
from rtlevolve.rewrite.writing.writer import Writer, name_for

_PICKS = "Radix-4 multiplier: each two bits pick {} times the multiplicand"
_FEWEST_TO_RECODE = 9
"""With fewer bits in a factor, the recoding costs what the smaller gates save."""


@rule(family="multipliers")
def multiply_in_radix_4(module: Module) -> Iterator[Rewrite]:
    """a * b  ->  one adder row for each two bits of b, which pick 0, a, 2a or 3a"""
    for found in _products(module, 4):
        # Booth's recoding already halves the rows where both factors are signed.
        share = 0.1 if found.a.signed and found.b.signed else 0.3
        yield Rewrite(
            f"Build the multiplier {shown(found.expr)} from radix-4 rows",
            "With three times one factor worked out once, half as many rows need adding.",
            found.area * share,
            found.expr.span,
            functools.partial(_write_rows, found, "multiply"),
            comment=_PICKS.format("0, 1, 2 or 3"),
        )


@rule(family="multipliers")
def multiply_in_radix_4_tree(module: Module) -> Iterator[Rewrite]:
    """The same rows for unsigned factors, in one sum that is as fast as a * b"""
    for found in _products(module, 5):
        if not (found.a.signed or found.b.signed):
            yield Rewrite(
                f"Build the multiplier {shown(found.expr)} from a tree of radix-4 rows",
                "Half as many rows need adding, and one sum of them keeps the delay.",
                found.area * 0.25,
                found.expr.span,
                functools.partial(_write_rows, found, "multiply_in_tree"),
                comment=_PICKS.format("0, 1, 2 or 3"),
            )


@rule(family="multipliers")
def recode_multiplier(module: Module) -> Iterator[Rewrite]:
    """Signed a * b  ->  one row for each two bits of b, recoded to pick -a, 0, a or 2a"""
    for found in _products(module, _FEWEST_TO_RECODE):
        if found.a.signed and found.b.signed:
            yield Rewrite(
                f"Recode the multiplier {shown(found.expr)} to digits from -1 to 2",
                "A row then picks among three multiples, where Booth's picks among four.",
                found.area * 0.12,
                found.expr.span,
                functools.partial(_write_rows, found, "multiply_recoded"),
                comment=_PICKS.format("-1, 0, 1 or 2"),
            )


def _products(module: Module, fewest_bits: int) -> Iterator[Product]:
    for found in map(as_product, module.find("*")):
        plain = not (found.has_constant or found.is_square)
        if plain and min(found.a.width, found.b.width) >= fewest_bits:
            yield found


def _write_rows(found: Product, function: str, writer: Writer) -> None:
    # Rows cost more than columns, and a signed multiplier more than a signed multiplicand.
    x, y = sorted((found.a, found.b), key=lambda each: -each.width - each.signed / 2)
    room = found.expr.room
    n, m = narrowest(x.size, room), narrowest(y.size, room)
    result = narrowest(room, n + m)
    writer.assume(n + m, result)
    padded = not m.fixed or m.value % 2 == 1
    shape = f"_{n}x{m}" if n.fixed and m.fixed else ""
    rows = call(
        writer,
        function,
        f"multiply{shape}",
        [writer.exact(value(writer, x, n), "factor"), writer.exact(value(writer, y, m), "factor")],
        result,
        n=n,
        m=m,
        n_signed=x.signed,
        m_signed=y.signed,
        padded=padded,
        sum_size=n + m + int(padded),
    )
    name = f"{name_for(found.expr)}_prod"
    writer.replace(found.expr, writer.resize(rows, room, x.signed or y.signed, name))
