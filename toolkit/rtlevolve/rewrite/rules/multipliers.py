"""Multipliers: fewer of them, and smaller ones."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.dataflow import Expr, Module
from rtlevolve.rewrite.view.numbers import (
    Addend,
    Number,
    Product,
    addends,
    as_product,
    is_sum_root,
    number,
    private,
    product_in,
)
from rtlevolve.rewrite.view.ranges import ranges_of
from rtlevolve.rewrite.view.sizes import Size, narrowest, widest
from rtlevolve.rewrite.writing.library import call
from rtlevolve.rewrite.writing.phrases import common_type, negation, product, shown, total, value
from rtlevolve.rewrite.writing.terms import Term, choose, concat, constant, repeat
from rtlevolve.rewrite.writing.writer import Writer, name_for


@dataclass(frozen=True)
class _SumOfProducts:
    expr: Expr
    products: tuple[tuple[Addend, Product], ...]
    others: tuple[Addend, ...]


@rule()
def fold_square(module: Module) -> Iterator[Rewrite]:
    """x * x  ->  each product of two different bits once, doubled"""
    for expr in module.find("*"):
        if (found := as_product(expr)).is_square and found.a.width > 3:
            yield Rewrite(
                f"Fold the squarer {shown(expr)}",
                "A square holds each product of two different bits twice, so half are spared.",
                found.area * 0.35,
                expr.span,
                functools.partial(_write_square, found),
                comment="Folded squarer",
            )


@rule()
def mask_before_multiplying(module: Module) -> Iterator[Rewrite]:
    """s ? a * b : 0  ->  a * (b & {W{s}})"""
    for expr in module.find("&", "?:"):
        if (masking := _masking(expr)) and (found := _only_product(masking[0], expr)):
            yield Rewrite(
                f"Mask a factor of {shown(found.expr)} and not the product",
                "A factor has fewer bits, and the multiplier then rests while it is masked.",
                max(found.a.width, found.b.width) * 0.3,
                expr.span,
                functools.partial(_write_masked, expr, found, *masking[1:]),
            )


@rule()
def three_multiplies(module: Module) -> Iterator[Rewrite]:
    """a*c - b*d, a*d + b*c  ->  k - b*(c+d), k + a*(d-c), with k = c*(a+b)"""
    sums = [each for each in _sums_of_products(module) if len(each.products) == 2][:24]
    for real, imaginary in itertools.permutations(sums, 2):
        if factors := _complex_factors(real, imaginary):
            a, _, c, _ = factors
            yield Rewrite(
                f"Form the complex product {shown(real.expr)} with three multipliers",
                "The real and imaginary parts share one product; three adders replace the fourth.",
                a.width * c.width - 3 * (a.width + c.width),
                real.expr.span,
                functools.partial(_write_complex, real, imaginary, factors),
                comment="Complex product with three multipliers",
            )


@rule()
def one_multiplier_for_lanes(module: Module) -> Iterator[Rewrite]:
    """s ? {ah*bh, al*bl} : a*b  ->  (s ? al : a) * bl + ((s ? {ah, 0} : a) * bh << h)"""
    for expr in module.choices():
        for when_true in (True, False):
            packed, whole = expr.args[1:] if when_true else expr.args[:0:-1]
            found = _only_product(whole, expr)
            if found and (lanes := _lanes(private(packed), found)):
                yield Rewrite(
                    f"Let the multiplier {shown(found.expr)} work out its two lanes too",
                    "With the cross terms masked, the wide multiplier's halves are the lanes.",
                    2 * lanes[0].area * (0.3 if found.a.signed else 1),
                    expr.span,
                    functools.partial(_write_lanes, expr, found, lanes[1].a.size, when_true),
                    comment="Each half of the multiplier serves the wide product, or its own lane",
                )


@rule()
def factor_out(module: Module) -> Iterator[Rewrite]:
    """a*b + a*c  ->  a * (b + c)"""
    for found in _sums_of_products(module):
        factors = [factor for _, each in found.products for factor in (each.a, each.b)]
        common = max(factors, key=lambda f: sum(each.has(f) for _, each in found.products))
        sharing = [each for _, each in found.products if each.has(common)]
        if len(sharing) > 1:
            yield Rewrite(
                f"Factor {shown(common.expr)} out of {shown(found.expr)}",
                "Adding the other factors first leaves one multiplier.",
                sum(each.area for each in sharing[1:]) * (0.3 if common.constant else 0.9),
                found.expr.span,
                functools.partial(_write_factored, found, common),
            )


def _write_square(found: Product, writer: Writer) -> None:
    room, stem = found.expr.room, name_for(found.a.expr)
    root = value(writer, found.a, narrowest(found.a.size, room))
    if found.a.signed and found.a.width < room.value:
        sign = writer.top_bit(root := writer.named(root, stem), stem)
        root = writer.wire(f"{stem}_abs", choose(sign, -root, root))
    result = narrowest(room, root.size * 2)
    writer.assume(root.size * 2, result)
    square = call(writer, "square", "square", [root], result, n=root.size)
    writer.replace(found.expr, writer.resize(square, room))


def _masking(expr: Expr) -> tuple[Expr, Expr, bool] | None:
    """The value, the test, and whether a true test lets the value through."""
    if expr.op == "?:":
        test, then, otherwise = expr.args
        if otherwise.core.value == 0 or then.core.value == 0:
            return (then, test, True) if otherwise.core.value == 0 else (otherwise, test, False)
        return None
    for masked, mask in (expr.args, expr.args[::-1]):
        fill = mask.core
        if fill.op == "repeat" and fill.args[0].width == 1 and fill.width >= expr.room.value:
            return masked, fill.args[0], True
    return None


def _only_product(masked: Expr, around: Expr) -> Product | None:
    inner = private(masked)
    found = as_product(inner) if inner.op == "*" else None
    found = found or product_in(number(masked), around.room.value, None)
    return None if found is None or found.has_constant else found


def _write_masked(expr: Expr, found: Product, test: Expr, passes: bool, writer: Writer) -> None:
    wide, narrow = sorted((found.a, found.b), key=lambda each: -each.width)
    enable = writer.truth(test) if passes else negation(writer.truth(test))
    name = f"{name_for(narrow.expr)}_masked"
    masked = writer.wire(name, value(writer, narrow) & repeat(enable, narrow.size), narrow.signed)
    factors = (value(writer, wide), wide.signed), (masked, narrow.signed)
    writer.replace(expr, product(writer, f"{name_for(expr)}_prod", *factors, expr.room))


def _lanes(packed: Expr, whole: Product) -> list[Product] | None:
    """The high and the low lane, if these are the products of the factors' halves."""
    width, half = whole.a.width, whole.a.width // 2
    if packed.op != "concat" or [each.width for each in packed.args] != [width, width]:
        return None
    lanes = [lane for each in packed.args if (lane := product_in(number(each), width, None))]
    for lane, low in zip(lanes, (half, 0), strict=False):
        parts = {(_half_of(each), each.signed) for each in (lane.a, lane.b)}
        if parts != {((f.expr.source.key, low, half), whole.a.signed) for f in (whole.a, whole.b)}:
            return None
    return lanes if len(lanes) == 2 and whole.b.width == width == 2 * half else None


def _half_of(factor: Number) -> object:
    part = factor.expr.source
    return part.op == "slice" and (part.args[0].source.key, part.low.value, part.width)


def _write_lanes(expr: Expr, whole: Product, half: Size, when_true: bool, writer: Writer) -> None:
    stem, signed, size = name_for(expr), whole.a.signed, whole.a.size
    test = writer.truth(expr.args[0])
    split = writer.named(test if when_true else negation(test), f"{stem}_split")
    a, b = (writer.named(value(writer, each), f"{stem}_factor") for each in (whole.a, whole.b))
    a_low, b_low = (writer.bits(each, 0, half) for each in (a, b))
    a_high, b_high = (writer.bits(each, half, size - half) for each in (a, b))
    for_low = writer.wire(f"{stem}_low_in", choose(split, writer.resize(a_low, size, signed), a))
    for_high = writer.wire(f"{stem}_high_in", concat(a_high, a_low & repeat(negation(split), half)))
    if signed:
        b_low = concat(split.binary("&&", writer.top_bit(b_low)), b_low)
    low = product(writer, f"{stem}_low", (for_low, signed), (b_low, signed), size + half)
    high = product(writer, f"{stem}_high", (for_high, signed), (b_high, signed), size * 2 - half)
    carried = writer.resize(writer.bits(low, half, size), high.size, signed)
    if signed:  # a negative low lane must not borrow from the high one
        carried &= concat(repeat(negation(split), size), constant(-1, high.size - size))
    writer.replace(expr, concat(high + carried, writer.bits(low, 0, half)))


def _sums_of_products(module: Module) -> Iterator[_SumOfProducts]:
    ranges = ranges_of(module)
    for expr in filter(is_sum_root, module.find("+", "-")):
        terms = [(t, product_in(t.number, expr.room.value, ranges)) for t in addends(expr, ranges)]
        products = tuple((term, found) for term, found in terms if found)
        if len(products) > 1:
            yield _SumOfProducts(expr, products, tuple(term for term, found in terms if not found))


def _complex_factors(real: _SumOfProducts, imaginary: _SumOfProducts) -> tuple[Number, ...] | None:
    """a, b, c and d, if the sums hold a*c - b*d and a*d + b*c."""
    (plus, first), (minus, second) = sorted(real.products, key=lambda each: each[0].negative)
    if plus.negative or not minus.negative or any(t.negative for t, _ in imaginary.products):
        return None
    crossed = {frozenset((each.a.key, each.b.key)) for _, each in imaginary.products}
    a, c = first.a, first.b
    for b, d in ((second.a, second.b), (second.b, second.a)):
        if crossed == {frozenset((a.key, d.key)), frozenset((b.key, c.key))}:
            return a, b, c, d
    return None


def _factor_sum(writer: Writer, name: str, terms: list[Addend], room: Size) -> tuple[Term, bool]:
    """A wire with the exact sum, or as much of it as the result can use."""
    size, signed = common_type([term.number for term in terms])
    size = size + (len(terms) - 1).bit_length()
    negative = any(term.negative for term in terms)
    size = size + int(negative and not signed and len(terms) > 2)
    signed = signed or negative
    return writer.wire(name, total(writer, terms, narrowest(size, room)), signed), signed


def _write_complex(
    real: _SumOfProducts, imaginary: _SumOfProducts, factors: tuple[Number, ...], writer: Writer
) -> None:
    a, b, c, d = factors
    room = widest(real.expr.room, imaginary.expr.room)

    def times(name: str, factor: Number, first: Number, second: Number, minus: bool) -> Term:
        joined = f"{name_for(first.expr)}_{'minus' if minus else 'plus'}_{name_for(second.expr)}"
        pair = _factor_sum(writer, joined, [Addend(first), Addend(second, minus)], room)
        return product(writer, name, pair, (value(writer, factor), factor.signed), room)

    common = times(f"{name_for(real.expr)}_common", c, a, b, False)
    parts = (
        (real, "-", times(f"{name_for(real.expr)}_part", b, c, d, False)),
        (imaginary, "+", times(f"{name_for(imaginary.expr)}_part", a, d, c, True)),
    )
    for found, op, part in parts:
        size = found.expr.room
        result = writer.resize(common, size).binary(op, writer.resize(part, size))
        writer.replace(found.expr, total(writer, found.others, size, result))


def _write_factored(found: _SumOfProducts, common: Number, writer: Writer) -> None:
    room, stem = found.expr.room, name_for(found.expr)
    inside = [Addend(p.other(common), t.negative) for t, p in found.products if p.has(common)]
    outside = [*found.others, *(term for term, each in found.products if not each.has(common))]
    factor = _factor_sum(writer, f"{stem}_factor", inside, room)
    result = product(writer, f"{stem}_prod", (value(writer, common), common.signed), factor, room)
    writer.replace(found.expr, total(writer, outside, room, result))
