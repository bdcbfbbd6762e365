"""Shifting, rounding and saturation: move only the bits that are kept."""

import functools
from collections.abc import Iterator

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.dataflow import Expr, Module
from rtlevolve.rewrite.view.numbers import Number, number, operand, operator_of
from rtlevolve.rewrite.view.observation import used_size
from rtlevolve.rewrite.view.rounding import Saturation, Shift, as_shift, saturations
from rtlevolve.rewrite.view.sizes import Size, narrowest
from rtlevolve.rewrite.writing.library import call
from rtlevolve.rewrite.writing.phrases import all_of, any_of, negation, shown, value
from rtlevolve.rewrite.writing.terms import Term, choose, concat, constant, repeat
from rtlevolve.rewrite.writing.writer import Writer, name_for


@rule()
def saturate_while_shifting(module: Module) -> Iterator[Rewrite]:
    """clip(round(x >> n))  ->  shift only the bits kept, watch those dropped, round last"""
    for found in saturations(module):
        shift = as_shift(found.number.expr, module)
        if shift and (shift.operand.signed or not found.signed):
            spared = shift.operand.width - found.expr.room.value
            yield Rewrite(
                f"Shift, round and saturate {shown(found.expr)} on the kept bits only",
                "Overflow shows in the bits that each stage drops, so the rest need not be moved.",
                spared * (shift.distance.width * 0.4 + 1.5 * bool(shift.up)),
                found.expr.span,
                functools.partial(_write_clipped_shift, found, shift),
                comment="Shift by large steps first, keeping only what can reach the result",
            )


@rule()
def round_after_shifting(module: Module) -> Iterator[Rewrite]:
    """(x + half) >> n  ->  (x >> n) + the first bit dropped, and so for any way of rounding"""
    for expr in module.find(">>", ">>>", "+", "?:"):
        if expr.width > 3 and (shift := as_shift(expr, module)) and shift.up:
            yield Rewrite(
                f"Round {shown(expr)} after the shift",
                "The shifter itself yields the dropped bits that rounding needs.",
                shift.operand.width * 0.7,
                expr.span,
                functools.partial(_write_rounded_shift, expr, shift),
                comment="Shift by large steps first, then round on the bits that were dropped",
                alone=True,
            )


@rule()
def shift_by_large_steps_first(module: Module) -> Iterator[Rewrite]:
    """y8 = x40 >> n  ->  stages of 24, 16, 12, 10 and 9 bits"""
    for expr in module.find(">>", ">>>"):
        shifted = operand(expr.args[0], expr.signed and expr.op == ">>>")
        distance, kept = operand(expr.args[1], False).expr, used_size(expr)
        if (
            distance.source.op != "const"
            and 2 < distance.width <= 8
            and 2 * kept.value <= shifted.width
        ):
            yield Rewrite(
                f"Shift {shown(expr)} by its large steps first",
                f"Only {kept.value} bits are used, so each stage can be narrower than the last.",
                (shifted.width - kept.value) * (distance.width - 2) * 0.15,
                expr.span,
                functools.partial(_write_rounded_shift, expr, Shift(shifted, distance)),
                comment="Shift by large steps first, keeping only what can reach the result",
            )


@rule()
def saturate_on_top_bits(module: Module) -> Iterator[Rewrite]:
    """x > 127 ? 127 : x < -128 ? -128 : x  ->  test that the dropped bits copy the sign"""
    for found in saturations(module):
        if any(test.op in ("<", "<=", ">", ">=") for test in found.expr.args[0].source.walk()):
            yield Rewrite(
                f"Saturate {shown(found.expr)} by its dropped bits",
                "A value fits if the bits above the result only extend it.",
                found.number.width * 0.15,
                found.expr.span,
                functools.partial(_write_saturation, found),
            )


@rule()
def negate_before_shifting(module: Module) -> Iterator[Rewrite]:
    """s ? a - (x << n) : a + (x << n)  ->  a + ((s ? -x : x) << n)"""
    for expr in module.choices():
        if not (found := _signed_addend(expr)):
            continue
        base, magnitude, _ = found
        shift = operator_of(Number(magnitude, False), shared=True)
        if shift.op != "<<" or min(magnitude.core.room.value, shift.width) < expr.room.value:
            continue
        narrow = number(shift.args[0])
        if shift.args[1].source.op != "const" and 2 * narrow.width < expr.room.value:
            yield Rewrite(
                f"Apply the sign of {shown(expr)} before the shift",
                f"Negating {narrow.width} bits costs less than {expr.room.value}.",
                expr.room.value * (2.2 if base else 0.8) - narrow.width,
                expr.span,
                functools.partial(_write_negated_first, expr, found, shift),
                comment="The sign goes on before the shift, where there are fewer bits",
            )


def _signed_addend(choice: Expr) -> tuple[Expr | None, Expr, bool] | None:
    """For `s ? a - m : a + m` or `s ? -m : m`: a, m, and whether a true test subtracts."""
    test_arms = [operator_of(Number(arm, False)) for arm in choice.args[1:]]
    for when_true, (minus, plus) in ((True, test_arms), (False, test_arms[::-1])):
        if minus.op == "neg" and minus.args[0].core.key == plus.core.key:
            return None, minus.args[0], when_true
        if minus.op == "-" and plus.op == "+":
            keys = [arg.source.key for arg in plus.args]
            if [arg.source.key for arg in minus.args] in (keys, keys[::-1]):
                return minus.args[0], minus.args[1], when_true
    return None


def _write_negated_first(
    expr: Expr, found: tuple[Expr | None, Expr, bool], shift: Expr, writer: Writer
) -> None:
    base, _, when_true = found
    narrow, room = number(shift.args[0]), expr.room
    stem, test = name_for(narrow.expr), writer.truth(expr.args[0])
    sign = writer.named(test if when_true else negation(test), f"{stem}_negative")
    size = narrow.size + 1
    flipped = (value(writer, narrow, size) ^ repeat(sign, size)) + writer.resize(sign, size)
    signed = writer.resize(writer.wire(f"{stem}_signed", flipped), room, signed=True)
    term = signed.binary("<<", writer.amount(shift.args[1]))
    writer.replace(expr, writer.term(base, room) + term if base else term)


def _shifted(
    shift: Shift, kept: Size, fitting: Size | None, stem: str, writer: Writer
) -> tuple[Term, Term | None, Term | None]:
    """The kept bits; whether to round them up; and whether the result exceeds `fitting` bits."""
    x = writer.named(value(writer, shift.operand), f"{stem}_in")
    distance = writer.named(writer.term(shift.distance), f"{stem}_distance")
    guarded, sticks = shift.needs("guard") or shift.needs("sticky"), shift.needs("sticky")
    writer.assume(x.size, kept)
    result = kept + int(guarded) + int(sticks) + int(fitting is not None)
    staged = call(
        writer,
        "shift_right",
        f"{stem}_shifter",
        [x, distance],
        result,
        n=x.size,
        m=distance.size,
        signed=shift.operand.signed,
        kept=kept,
        guarded=guarded,
        sticks=sticks,
        checked=fitting is not None,
        fitting=(fitting or kept) + int(guarded),
    )
    if result.same(kept) and not shift.up:
        return staged, None, None
    names = (
        ["overflow"] * (fitting is not None) + ["floor"] + ["guard"] * guarded + ["sticky"] * sticks
    )
    fields = writer.fields(
        staged, {f"{stem}_{n}": kept if n == "floor" else Size(1) for n in names}
    )
    parts = dict(zip(names, fields, strict=True))
    if shift.needs("negative"):
        parts["negative"] = writer.top_bit(x)
    parts["odd"] = writer.bits(parts["floor"], 0, 1)
    parts["shifting"] = distance.unary("|")
    wide = Term(str(x.size), distance.size)
    parts["beyond"] = distance.binary(">", wide) if x.size.fixed else _beyond(distance, x, writer)
    cubes = [
        all_of([parts[name] if wanted else negation(parts[name]) for name, wanted in cube])
        for cube in shift.up
    ]
    up = writer.named(any_of(cubes), f"{stem}_round_up") if cubes else None
    return parts["floor"], up, parts.get("overflow")


def _beyond(distance: Term, x: Term, writer: Writer) -> Term:
    """Whether the distance exceeds the operand's width, with no width to match against."""
    ones = repeat(constant(1, 1), x.size + 1)
    return ones.binary(">>", distance).unary("~|")


def _write_rounded_shift(expr: Expr, shift: Shift, writer: Writer) -> None:
    used = used_size(expr)
    kept = narrowest(used, shift.operand.size)
    floor, up, _ = _shifted(shift, kept, None, name_for(expr), writer)
    rounded = writer.resize(floor, used, shift.operand.signed)
    rounded = rounded + writer.resize(up, used) if up else rounded
    writer.replace(expr, writer.resize(rounded, expr.room))


def _write_clipped_shift(found: Saturation, shift: Shift, writer: Writer) -> None:
    kept, stem = found.expr.room, name_for(found.expr)
    floor, up, overflow = _shifted(shift, kept, kept - int(found.signed), stem, writer)
    assert overflow is not None
    sign = writer.top_bit(value(writer, shift.operand), stem) if shift.operand.signed else None
    if shift.operand.signed and not found.signed and sign:
        overflow = overflow.binary("||", sign)
    if up:
        largest = _limit(constant(0, 1), kept, found.signed)
        overflow = overflow.binary("||", floor.binary("==", largest))
        floor = floor + writer.resize(up, kept)
    writer.replace(found.expr, choose(overflow, _limit(sign, kept, found.signed), floor))


def _limit(sign: Term | None, size: Size, signed: bool) -> Term:
    """The largest value of `size` bits, or the smallest if `sign` is set."""
    positive = constant(1, 1) if sign is None or sign.value == 0 else negation(sign)
    return concat(sign, repeat(positive, size - 1)) if signed and sign else repeat(positive, size)


def _write_saturation(found: Saturation, writer: Writer) -> None:
    kept, x = found.expr.room, writer.named(value(writer, found.number), name_for(found.expr))
    fitting = kept - int(found.signed)
    dropped = writer.bits(x, fitting, x.size - fitting)
    overflow = dropped.unary("|")
    if found.signed:
        overflow = overflow.binary("&&", dropped.unary("~&"))
    sign = writer.top_bit(x) if found.number.signed else None
    limit = _limit(sign, kept, found.signed)
    writer.replace(found.expr, choose(overflow, limit, writer.bits(x, 0, kept)))
