"""Multipliers with one row for each two bits of a factor, each bit picked by one and-or gate."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.dataflow import Expr, Module
from rtlevolve.rewrite.view.memo import memoised
from rtlevolve.rewrite.view.numbers import Product, as_product
from rtlevolve.rewrite.view.observation import observed_under, parting
from rtlevolve.rewrite.view.sizes import narrowest
from rtlevolve.rewrite.writing.library import call
from rtlevolve.rewrite.writing.phrases import shown, value
from rtlevolve.rewrite.writing.writer import Writer, name_for

_FEWEST_ROWS = 4
_MOST_COMPARED = 48
_FEWEST_TO_RECODE = 9
"""With fewer bits in a factor, the recoding costs what the smaller gates save."""


@dataclass(frozen=True)
class _Multiplier:
    """A product, with its copies: synthesis builds them once, so they change together."""

    found: Product
    copies: Sequence[Expr]
    shares: bool
    """Another product never matters together with it, so synthesis may build only one of them."""

    @property
    def signs(self) -> int:
        return self.found.a.signed + self.found.b.signed

    @property
    def rows(self) -> int:
        return min(self.found.a.width, self.found.b.width)

    def rewrite(self, title: str, reason: str, share: float, function: str) -> Rewrite:
        picks = "-1, 0, 1 or 2" if function == "multiply_recoded" else "0, 1, 2 or 3"
        # The rows' fixed costs weigh more where the top of the product is cut off.
        share *= (self.found.area / (self.found.a.width * self.found.b.width)) ** 2
        return Rewrite(
            title.format(shown(self.found.expr)),
            reason,
            self.found.area * share * (0.05 if self.shares else 1),
            self.found.expr.span,
            functools.partial(_write_rows, self, function),
            comment=f"Radix-4 multiplier: each two bits pick {picks} times the multiplicand",
            variant="shares" * self.shares,
        )


@rule()
def multiply_in_radix_4(module: Module) -> Iterator[Rewrite]:
    """a * b  ->  one adder row for each two bits of b, which pick 0, a, 2a or 3a"""
    for each in _multipliers(module):
        # Booth's recoding already halves the rows where both factors are signed.
        share = 0.3 if each.signs < 2 else 0.1 if each.rows >= _FEWEST_TO_RECODE else 0.02
        yield each.rewrite(
            "Build the multiplier {} from radix-4 rows",
            "With three times one factor worked out once, half as many rows need adding.",
            share,
            "multiply",
        )


@rule()
def multiply_in_radix_4_tree(module: Module) -> Iterator[Rewrite]:
    """The same rows for unsigned factors, in one sum that is as fast as a * b"""
    for each in _multipliers(module):
        if not each.signs and each.rows > _FEWEST_ROWS:
            yield each.rewrite(
                "Build the multiplier {} from a tree of radix-4 rows",
                "Half as many rows need adding, and one sum of them keeps the delay.",
                0.25,
                "multiply_in_tree",
            )


@rule()
def recode_multiplier(module: Module) -> Iterator[Rewrite]:
    """Signed a * b  ->  one row for each two bits of b, recoded to pick -a, 0, a or 2a"""
    for each in _multipliers(module):
        if each.signs == 2 and each.rows >= _FEWEST_TO_RECODE:
            yield each.rewrite(
                "Recode the multiplier {} to digits from -1 to 2",
                "A row then picks among three multiples, where Booth's picks among four.",
                0.12,
                "multiply_recoded",
            )


@memoised
def _multipliers(module: Module) -> list[_Multiplier]:
    alike: dict[object, list[Product]] = {}
    for found in map(as_product, module.find("*")):
        plain = not (found.has_constant or found.is_square)
        if plain and min(found.a.width, found.b.width) >= _FEWEST_ROWS:
            # A variable may have another value each time that a block reads it.
            steady = all(len(each.drivers) < 2 or each.is_register for each in found.expr.signals())
            alike.setdefault(found.expr.key if steady else found.expr, []).append(found)
    guards = {key: observed_under(copies[0].expr) for key, copies in alike.items()}
    guarded = [key for key in guards if guards[key]][:_MOST_COMPARED]
    return [
        _Multiplier(
            copies[0],
            list({each.expr.span: each.expr for each in reversed(copies)}.values()),
            any(parting(guards[key], guards[other]) for other in guarded if other is not key),
        )
        for key, copies in alike.items()
    ]


def _write_rows(multiplier: _Multiplier, function: str, writer: Writer) -> None:
    for expr in multiplier.copies:
        _write_product(as_product(expr), function, writer)


def _write_product(found: Product, function: str, writer: Writer) -> None:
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
