"""Superfluous bits: results, operands and registers that are wider than their values."""

import functools
from collections.abc import Callable, Iterator

from rtlevolve.design.slang import Span
from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.dataflow import (
    COMPARISONS,
    SHIFTS,
    Expr,
    Instance,
    Module,
    Parameter,
    Signal,
)
from rtlevolve.rewrite.view.evaluation import Evaluation, cone
from rtlevolve.rewrite.view.formulas import Measure, adjustable, formula, twins
from rtlevolve.rewrite.view.memo import memoised
from rtlevolve.rewrite.view.numbers import is_index, is_sum_root, number
from rtlevolve.rewrite.view.observation import observed_under, used_size
from rtlevolve.rewrite.view.ranges import Range, Ranges, ranges_of
from rtlevolve.rewrite.view.sizes import Atom, Size
from rtlevolve.rewrite.writing.parameters import add_parameter, override
from rtlevolve.rewrite.writing.phrases import shown
from rtlevolve.rewrite.writing.terms import UnwritableError
from rtlevolve.rewrite.writing.writer import Writer, name_for

_ORDERINGS = ("<", "<=", ">", ">=")
_SAMPLES = 400
_ENOUGH = 12
"""A condition that held less often than this has shown too little."""

_Values = Callable[[Module, Expr], Range | None]


@rule()
def narrow_result(module: Module) -> Iterator[Rewrite]:
    """wire [31:0] s = a8 + b8  ->  nine bits are computed, and the rest copied"""
    for expr in filter(is_sum_root, module.find("+", "-")):
        values = _over_twins(module, expr, _computed)
        if values and (spare := used_size(expr).value - values.bits) > 1 and _is_named(expr):
            # Synthesis finds leading zeros by itself far more often than copies of a sign,
            # and makes little of the bits that only a comparison reads.
            compared = expr.parent is not None and expr.parent.op in COMPARISONS
            yield Rewrite(
                f"Compute {shown(expr)} in {values.bits} bits",
                f"Its value lies between {values.low} and {values.high}.",
                spare * (0.03 if compared else 0.5 if values.signed else 0.1),
                expr.span,
                functools.partial(_write_narrow, expr, _computed),
                variant="signed" * values.signed,
            )


@rule()
def narrow_operand(module: Module) -> Iterator[Rewrite]:
    """a < 16 ? a * b : c  ->  a < 16 ? a[3:0] * b : c"""
    for operator in module.find("*", "/", "%", "+", "-", *SHIFTS, *_ORDERINGS):
        for operand in operator.args:
            narrow = number(operand)
            written = narrow.expr if narrow.expr.owner is operand.owner else operand.written
            if written.op not in ("signal", "slice") or narrow.width < 4 or is_index(written):
                continue
            values = _over_twins(module, written, _while_observed)
            if values and (spare := min(narrow.width, written.room.value) - values.bits) > 0:
                other = number(operator.args[operand is operator.args[0]]).width
                weight = other if operator.op in ("*", "/", "%") else 0.4
                yield Rewrite(
                    f"Use only {values.bits} bits of {shown(written)} in {shown(operator)}",
                    "Whenever the result is used, the higher bits only extend these.",
                    spare * weight * 0.7,
                    written.span,
                    functools.partial(_write_narrow, written, _while_observed),
                    variant=name_for(written),
                )


@rule()
def narrow_working_width(module: Module) -> Iterator[Rewrite]:
    """localparam EW = 16  ->  as many bits as the wires of that width need"""
    for parameter in module.parameters:
        wires = _wires_of_width(module, parameter.name)
        bits = _working_width(module, parameter.name)
        if parameter.is_local and bits and (spare := parameter.amount.value - bits) > 0:
            yield Rewrite(
                f"Narrow `{parameter.name}` to {bits} bits",
                f"Each of the {len(wires)} signals of that width has a range that fits.",
                spare * len(wires) * 0.6,
                parameter.initializer,
                functools.partial(_write_working_width, parameter, bits),
                alone=True,
            )


@rule()
def narrow_in_context(module: Module) -> Iterator[Rewrite]:
    """A cell adds 32 bits, but its array never gives it more than 18  ->  a width parameter"""
    for name in dict.fromkeys(each.module.name for each in module.instances if each.module):
        instances = [each for each in module.instances if each.module and each.module.name == name]
        child = instances[0].module
        assert child is not None
        for expr in filter(_is_named, filter(is_sum_root, child.find("+", "-"))):
            places = {each.span: each for each in instances}
            found = {
                i: values for at, i in places.items() if (values := _in_context(module, at, expr))
            }
            alone = ranges_of(child).of(expr).tightest(used_size(expr).value).bits
            found = {each: values for each, values in found.items() if values.bits < alone - 2}
            if found:
                bits = max(values.bits for values in found.values())
                yield Rewrite(
                    f"Let `{module.name}` narrow {shown(expr)} in `{name}`",
                    f"There it needs at most {bits} bits; other uses keep the old default.",
                    (alone - bits) * sum(places[each.span] in found for each in instances) * 0.8,
                    instances[0].span,
                    functools.partial(_write_width_parameter, child, expr, found),
                    variant=str(expr.span),
                    alone=True,
                )


def _is_named(expr: Expr) -> bool:
    """It is data, and not an index or a distance that merely sits in a 32-bit context."""
    if is_index(expr):
        return False
    while expr.parent and expr.parent.op not in ("index", "element"):
        if expr.parent.op in SHIFTS and expr is expr.parent.args[1]:
            return False
        expr = expr.parent
    return expr.parent is None


def _computed(module: Module, expr: Expr) -> Range | None:
    return ranges_of(module).of(expr).tightest(expr.room.value)


@memoised
def _sampled(module: Module) -> Evaluation:
    return Evaluation(_SAMPLES, {}, ranges_of(module))


def _while_observed(module: Module, expr: Expr) -> Range | None:
    """The values that simulation shows while the conditions around its use hold."""
    own = {node.signal for node in cone(expr, 3)} - {None}
    guards = observed_under(expr)
    tests = (node for guard in guards for node in cone(guard.condition, 2) if _bounds(node))
    if not any(node.signal in own for test in tests for node in test.walk()):
        return None
    samples = _sampled(module)
    matters = samples.holds(guards)
    options = []
    for signed in (False, True):
        always = samples.numbers(expr, signed)
        seen = [value for value, counts in zip(always, matters, strict=True) if counts]
        if len(seen) < _ENOUGH:
            return None
        values = Range.around(seen)
        # A bound cuts the values off sharply; mere rarity thins them out.
        at_edge = sum(Range(min(value, -signed), value).bits >= values.bits for value in seen)
        if values.bits < Range.around(always).bits - 1 and 10 * at_edge >= len(seen):
            options.append(values)
    return min(options, key=lambda each: each.bits, default=None)


def _bounds(test: Expr) -> bool:
    """Whether it compares a value with a constant, or looks at a run of its top bits."""
    if test.op == "slice":
        return 1 < test.width == test.args[0].width - test.low.value
    return test.op in _ORDERINGS and any(arg.core.op == "const" for arg in test.args)


def _over_twins(module: Module, expr: Expr, values: _Values) -> Range | None:
    found = [values(module, each) for each in twins(module, expr)]
    known = [each for each in found if each]
    return functools.reduce(Range.__or__, known) if known and known == found else None


def _size(writer: Writer, bits: int, measure: Measure) -> Size:
    """A width as a formula, or else as a number that holds at these parameter values only."""
    if (size := formula(writer.module, bits, measure)) is not None:
        return size
    for parameter in adjustable(writer.module):
        writer.pin(parameter.amount)
    return Size(bits)


def _bits(values: Range | None, signed: bool) -> int | None:
    """As many bits as the values need when they are extended in the given way."""
    if values is None or (values.signed and not signed):
        return None if values is None else 1 << 16
    return values.bits + (signed and not values.signed)


def _write_narrow(expr: Expr, values_of: _Values, writer: Writer) -> None:
    values = _over_twins(writer.module, expr, values_of)
    assert values is not None

    def measure(module: Module) -> int | None:
        there = _over_twins(module, expr, values_of)
        whole = max((each.width for each in twins(module, expr)), default=None)
        return _bits(there, values.signed) if there else whole

    size = _size(writer, values.bits, measure)
    writer.assume(expr.room, size)
    low = writer.named(writer.term(expr, size), f"{name_for(expr)}_narrow")
    writer.replace(expr, writer.resize(low, expr.room, values.signed))


def _wires_of_width(module: Module, name: str) -> list[Signal]:
    return [each for each in module.signals if str(each.size) == name]


def _working_width(module: Module, name: str) -> int | None:
    wires = _wires_of_width(module, name)
    if not wires or any(each.direction for each in wires):
        return None
    ranges = ranges_of(module)
    found = [(each, ranges.of_signal(each).tightest(each.size.value)) for each in wires]
    return max(values.bits + (each.signed and not values.signed) for each, values in found)


def _write_working_width(parameter: Parameter, bits: int, writer: Writer) -> None:
    module = writer.module
    size = formula(module, bits, lambda each: _working_width(each, parameter.name))
    text = str(size)
    if size is None and parameter.initializer:
        stated = " && ".join(f"{each.name} == {each.amount.value}" for each in adjustable(module))
        text = f"({stated}) ? {bits} : {module.text_of(parameter.initializer)}"
    writer.replace_text(parameter.initializer, text)


def _in_context(module: Module, place: Span | None, expr: Expr) -> Range | None:
    """The range of a child's expression over all the instances that are written at one place."""
    found = []
    for instance in (each for each in module.instances if each.span == place):
        inside: Ranges | None = ranges_of(module).inside(instance)
        if inside and instance.module:
            found += [inside.of(e).tightest(e.room.value) for e in twins(instance.module, expr)]
    return functools.reduce(Range.__or__, found) if found else None


def _write_width_parameter(
    child: Module, expr: Expr, found: dict[Instance, Range], writer: Writer
) -> None:
    signed, stem, room = any(each.signed for each in found.values()), name_for(expr), expr.room
    inner = writer.inside(
        child, f"Only the low bits of {stem} are significant; the rest extend them"
    )
    name, used = inner.fresh(f"{stem.upper()}_BITS"), inner.fresh(f"{stem.upper()}_W")
    add_parameter(inner, name, room, f"significant bits of {stem}")

    def needed(instance: Instance, module: Module) -> int | None:
        bits = _bits(_in_context(module, instance.span, expr), signed)
        children = (each.module for each in module.instances if each.span == instance.span)
        rooms = [twin.room.value for each in children if each for twin in twins(each, expr)]
        # Where no bit is spare, the child takes no more than it has, whatever the formula says.
        return bits if bits and bits < max(rooms, default=0) else None

    sizes = {each: needed(each, writer.module) or 0 for each in found}
    for instance, bits in sizes.items():
        if (size := formula(writer.module, bits, functools.partial(needed, instance))) is None:
            raise UnwritableError("no formula gives the width")
        override(writer, instance, name, size)
    inner.lines([f"localparam {used} = {name} < {room} ? {name} : {room};"])
    width = Size.of(Atom(used, max(sizes.values())))
    inner.know(room, width)
    whole = inner.wire(f"{stem}_next", inner.term(expr, room))
    inner.replace(expr, inner.resize(inner.bits(whole, 0, width), room, signed))
