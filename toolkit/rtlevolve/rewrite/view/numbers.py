"""Reads expressions as integer arithmetic: operands at their own width, and sums of terms."""

from dataclasses import dataclass

from rtlevolve.rewrite.view.dataflow import Expr
from rtlevolve.rewrite.view.ranges import Range, Ranges, sign_extended
from rtlevolve.rewrite.view.sizes import Size


@dataclass(frozen=True)
class Number:
    """The bits of `expr`, read as signed or not."""

    expr: Expr
    signed: bool

    @property
    def size(self) -> Size:
        return self.expr.size

    @property
    def width(self) -> int:
        return self.expr.width

    @property
    def key(self) -> object:
        return (self.expr.source.key, self.signed)

    @property
    def constant(self) -> int | None:
        value = self.expr.source.value
        return None if value is None else Range(value, value).read_as(self.width, self.signed).low

    def range(self, ranges: Ranges) -> Range:
        return ranges.of(self.expr).read_as(self.width, self.signed)


@dataclass(frozen=True)
class Addend:
    number: Number
    negative: bool = False


@dataclass(frozen=True)
class Product:
    expr: Expr
    a: Number
    b: Number

    @property
    def has_constant(self) -> bool:
        return self.a.constant is not None or self.b.constant is not None

    @property
    def is_square(self) -> bool:
        return self.a.key == self.b.key

    @property
    def area(self) -> float:
        """The products of two bits that reach the result."""
        room = self.expr.room.value
        return sum(min(self.a.width, room - row) for row in range(min(self.b.width, room)))

    def has(self, factor: Number) -> bool:
        return factor.key in (self.a.key, self.b.key)

    def other(self, factor: Number) -> Number:
        return self.b if factor.key == self.a.key else self.a


def as_product(expr: Expr) -> Product:
    return Product(expr, number(expr.args[0]), number(expr.args[1]))


def product_in(part: Number, width: int, ranges: Ranges | None) -> Product | None:
    """The product that has the number's low `width` bits, if nothing else needs it."""
    inner = operator_of(part)
    if inner.op == "*" and (part.width >= width or (ranges and exact(part, ranges))):
        return as_product(inner)
    return None


def number(expr: Expr, signed: bool | None = None) -> Number:
    """The narrowest operand that the expression only extends, through any wires."""
    signed = expr.signed if signed is None else signed
    source = expr.source
    if source.op == "resize" and source.args[0].width < source.width:
        return operand(source.args[0], source.fills_sign)
    if (body := sign_extended(source)) is not None:
        return operand(body, True)
    if source.op == "concat" and len(source.args) == 2 and source.args[0].value == 0:
        return operand(source.args[1], False)
    while expr.op == "resize" and expr.args[0].width == expr.width:
        expr = expr.args[0]
    return Number(expr, signed)


def operand(expr: Expr, signed: bool | None = None) -> Number:
    """As `number`, but sure to have the same value and not only the same bits."""
    signed = expr.signed if signed is None else signed
    found = number(expr, signed)
    return Number(expr, False) if found.signed and not signed else found


def private(expr: Expr) -> Expr:
    """As `Expr.source`, but only through wires that nothing else reads."""
    if expr.op in ("resize", "slice") and expr.width == expr.args[0].width:
        return private(expr.args[0])
    signal = expr.signal if expr.op == "signal" else None
    if signal is None or signal.definition is None or signal.direction or signal.array:
        return expr
    return private(signal.definition) if all(_inside(r, expr) for r in signal.reads) else expr


def addends(expr: Expr, ranges: Ranges, shared: bool = False) -> list[Addend]:
    """The terms whose sum has the expression's low `room` bits.

    It looks through a wire only if no carry is lost there, and, unless `shared`, only if nothing
    else reads that wire.
    """
    return _addends(Addend(Number(expr, expr.signed)), expr.room.value, ranges, shared)


def exact(part: Number, ranges: Ranges) -> bool:
    """Whether the arithmetic that computes a number never wraps round."""
    computed = ranges.of(part.expr)
    wrapped = computed.high - computed.low + 1 >= 1 << part.width
    return not wrapped and computed == computed.read_as(part.width, part.signed)


def operator_of(part: Number, shared: bool = False) -> Expr:
    """What computes a number, below wires and truncation."""
    inner = part.expr.source if shared else private(part.expr)
    while inner.op == "resize" and inner.args[0].width >= inner.width:
        inner = inner.args[0].source if shared else private(inner.args[0])
    return inner


def is_sum_root(expr: Expr) -> bool:
    """A `+` or `-` that is not itself an operand of one."""
    return expr.op in ("+", "-") and not (expr.parent and expr.parent.op in ("+", "-", "neg"))


def is_index(expr: Expr) -> bool:
    """Arithmetic on loop counters, such as `i * WIDTH`, is worked out before synthesis."""
    return all(any(driver.counts_loop for driver in each.drivers) for each in expr.signals())


def _inside(read: Expr, use: Expr) -> bool:
    """Whether a read is this use, or the sign bit that extends it."""
    around = use.parent
    return read is use or bool(around and sign_extended(around) and read in set(around.walk()))


def _addends(term: Addend, width: int, ranges: Ranges, shared: bool) -> list[Addend]:
    part = term.number
    if part.width >= width:
        part = number(part.expr, part.signed)
    else:
        part = operand(part.expr, part.signed)
    inner = operator_of(part, shared)
    if inner.op not in ("+", "-", "neg") or not (part.width >= width or exact(part, ranges)):
        return [Addend(part, term.negative)]
    flips = {"+": (False, False), "-": (False, True), "neg": (True,)}[inner.op]
    found = []
    for arg, flip in zip(inner.args, flips, strict=True):
        below = number(arg)
        if below.width < width and below.width == arg.width:
            below = Number(below.expr, ranges.of(arg).tightest(arg.width).signed)
        found += _addends(Addend(below, term.negative != flip), width, ranges, shared)
    return found
