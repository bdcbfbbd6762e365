"""The values that each expression can take, through registers and down the hierarchy."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from rtlevolve.rewrite.view.dataflow import Assignment, Expr, Instance, Module, Signal
from rtlevolve.rewrite.view.memo import memoised

_DEEPEST = 120


@dataclass(frozen=True)
class Range:
    """The expression's bits are those of some integer from `low` to `high`, cut to its width."""

    low: int
    high: int

    @classmethod
    def full(cls, width: int, signed: bool = False) -> Range:
        half = 1 << width - 1
        return cls(-half, half - 1) if signed else cls(0, 2 * half - 1)

    @classmethod
    def around(cls, values: Iterable[int]) -> Range:
        values = list(values)
        return cls(min(values), max(values))

    def read_as(self, width: int, signed: bool) -> Range:
        """The numbers that `width` bits of it stand for."""
        full = Range.full(width, signed)
        wraps = (self.low - full.low) >> width << width
        moved = Range(self.low - wraps, self.high - wraps)
        return moved if moved.high <= full.high else full

    def tightest(self, width: int) -> Range:
        """Read as signed or as unsigned, whichever takes fewer bits."""
        return min(self.read_as(width, False), self.read_as(width, True), key=lambda r: r.bits)

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def bits(self) -> int:
        """How many bits hold it, with a sign bit only if it can be negative."""
        if self.signed:
            return max((~self.low).bit_length(), max(self.high, 0).bit_length()) + 1
        return max(self.high.bit_length(), 1)

    def __or__(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))


@memoised
def ranges_of(module: Module) -> Ranges:
    """What holds in every use of the module, whatever drives its inputs."""
    return Ranges(module)


class Ranges:
    def __init__(self, module: Module, inputs: Mapping[str, Range] | None = None) -> None:
        self._module = module
        self._inputs = {} if inputs is None else inputs
        self._known: dict[object, Range] = {}
        self._children: dict[Instance, Ranges] = {}
        self._depth = 0

    def number(self, expr: Expr) -> Range:
        """As the expression's own type reads it."""
        return self.of(expr).read_as(expr.width, expr.signed)

    def unsigned(self, expr: Expr) -> Range:
        return self.of(expr).read_as(expr.width, False)

    def of(self, expr: Expr) -> Range:
        if expr not in self._known:
            self._known[expr] = Range.full(expr.width)  # the answer within a feedback loop
            if self._depth < _DEEPEST:
                self._depth += 1
                self._known[expr] = self._derive(expr)
                self._depth -= 1
        return self._known[expr]

    def of_signal(self, signal: Signal, low: int = 0, width: int | None = None) -> Range:
        """Of a whole signal, or of a field that is driven as one."""
        width = width or signal.size.value
        if signal.direction in ("input", "inout"):
            whole = self._inputs.get(signal.name, Range.full(signal.size.value))
            return _field(whole, signal.size.value, low, width)
        found = [self.of(signal.initial)] if signal.initial else []
        sources: list[tuple[Expr, Expr | tuple[Instance, str]]] = [
            (driver.target, driver.value) for driver in self._drivers(signal)
        ]
        sources += [(target, (instance, port)) for instance, port, target in signal.ports]
        for target, source in sources:
            start = target.low.value if target.op == "slice" else 0
            if target.op not in ("signal", "element", "slice"):
                return Range.full(width)
            if start >= low + width or start + target.width <= low:
                continue
            if start > low or start + target.width < low + width:
                return Range.full(width)
            if isinstance(source, Expr) and source.op == "signal" and source.signal is signal:
                continue  # it holds its value
            whole = self.of(source) if isinstance(source, Expr) else self._output(*source, target)
            found.append(_field(whole, target.width, low - start, width))
        return _join(found, width) if found else Range.full(width)

    def inside(self, instance: Instance) -> Ranges | None:
        """The child's ranges with this instance's inputs."""
        if instance.module and instance not in self._children:
            self._children[instance] = Ranges(instance.module, _Connections(self, instance))
        return self._children.get(instance)

    def _drivers(self, signal: Signal) -> list[Assignment]:
        if signal.is_array:
            elements = (each for each in self._module.signals if each.array is signal)
            return [*signal.drivers, *(driver for each in elements for driver in each.drivers)]
        return [*signal.drivers, *(signal.array.drivers if signal.array else ())]

    def _output(self, instance: Instance, port: str, target: Expr) -> Range:
        child = self.inside(instance)
        signal = instance.module.ports.get(port) if instance.module else None
        if child is None or signal is None or signal.size.value != target.width:
            return Range.full(target.width)
        child._depth = self._depth
        return child.of_signal(signal)

    def _derive(self, expr: Expr) -> Range:
        args, width = expr.args, expr.width
        match expr.op:
            case "const" if expr.number is not None:
                return Range(expr.number, expr.number)
            case "element" if expr.signal:
                return self._of_array(expr.signal)
            case "signal" if expr.signal:
                return self.of_signal(expr.signal)
            case "slice" if args[0].op == "signal" and args[0].signal:
                return self.of_signal(args[0].signal, expr.low.value, width)
            case "resize" if args[0].width >= width:
                return self.of(args[0])
            case "resize":
                return self.of(args[0]).read_as(args[0].width, expr.fills_sign)
            case "concat":
                return self._concatenation(expr)
            case "repeat" if args[0].width == 1:
                return Range(-self.unsigned(args[0]).high, 0)
            case "+" | "-" | "*":
                a, b = (self._operand(arg) for arg in args)
                if expr.op == "*":
                    return Range.around(x * y for x in (a.low, a.high) for y in (b.low, b.high))
                b = b if expr.op == "+" else Range(-b.high, -b.low)
                return Range(a.low + b.low, a.high + b.high)
            case "neg" | "~":
                a, less = self._operand(args[0]), int(expr.op == "~")
                return Range(-a.high - less, -a.low - less)
            case "&" | "|" | "^":
                return self._bitwise(expr)
            case "?:":
                return _join([self.of(args[1]), self.of(args[2])], width)
            case "<<" if (by := self.unsigned(args[1])).high < width:
                a = self._operand(args[0])
                return Range.around(x << n for x in (a.low, a.high) for n in (by.low, by.high))
            case ">>" | ">>>":
                a = self.of(args[0]).read_as(width, expr.signed and expr.op == ">>>")
                by = self.unsigned(args[1])
                shifts = (min(by.low, width), min(by.high, width))
                return Range.around(x >> n for x in (a.low, a.high) for n in shifts)
            case "/" | "%" if (a := self.number(args[0])).low >= 0 <= self.number(args[1]).low:
                b = self.number(args[1])
                if expr.op == "%":
                    return Range(0, min(a.high, max(b.high - 1, 0)))
                return Range(0, a.high // max(b.low, 1))
        return Range.full(width)

    def _of_array(self, array: Signal) -> Range:
        """A delay line's elements only copy one another, which adds no new values."""
        values = [
            self.of(driver.value)
            for driver in self._drivers(array)
            if not ((read := driver.value.signal) and array in (read, read.array))
        ]
        whole = all(each.target.op in ("signal", "element") for each in self._drivers(array))
        driven_here = not any(each.ports for each in self._module.signals if each.array is array)
        if values and whole and driven_here and not array.direction:
            return _join(values, array.size.value)
        return Range.full(array.size.value)

    def _operand(self, expr: Expr) -> Range:
        known = self.of(expr)
        return known if known.bits < expr.width else known.tightest(expr.width)

    def _concatenation(self, expr: Expr) -> Range:
        if (extended := sign_extended(expr)) is not None:
            return self.of(extended).read_as(extended.width, True)
        total = (
            self._operand(expr.args[0]) if expr.args[0].width > 1 else self.unsigned(expr.args[0])
        )
        for part in expr.args[1:]:
            low = self.unsigned(part)
            total = Range(
                (total.low << part.width) + low.low, (total.high << part.width) + low.high
            )
        return total

    def _bitwise(self, expr: Expr) -> Range:
        a, b = (self._operand(arg) for arg in expr.args)
        if expr.op == "&" and not (a.signed and b.signed):
            return Range(0, min(each.high for each in (a, b) if not each.signed))
        if expr.op == "&" and Range(-1, 0) in (a, b):
            return a | b
        both = a | b
        return Range.full(both.bits, both.signed)


class _Connections(Mapping[str, Range]):
    """Asks the parent only for the inputs that matter, so an array is no feedback loop."""

    def __init__(self, parent: Ranges, instance: Instance) -> None:
        self._parent = parent
        self._inputs = instance.inputs

    def __getitem__(self, port: str) -> Range:
        return self._parent.of(self._inputs[port])

    def __iter__(self) -> Iterator[str]:
        return iter(self._inputs)

    def __len__(self) -> int:
        return len(self._inputs)


def sign_extended(expr: Expr) -> Expr | None:
    """`x`, if the expression is `{{n{x[msb]}}, x}`."""
    if expr.op != "concat" or len(expr.args) != 2:
        return None
    fill, body = expr.args
    sign = fill.args[0] if fill.op == "repeat" else fill
    if sign.op != "slice" or sign.width != 1:
        return None
    base, low = (body.args[0], body.low.value) if body.op == "slice" else (body, 0)
    return body if base.key == sign.args[0].key and sign.low.value == low + body.width - 1 else None


def _join(ranges: list[Range], width: int) -> Range:
    options = (
        functools.reduce(Range.__or__, (each.read_as(width, signed) for each in ranges))
        for signed in (False, True)
    )
    return min(options, key=lambda option: option.high - option.low)


def _field(whole: Range, whole_width: int, low: int, width: int) -> Range:
    if low == 0 and width == whole_width:
        return whole
    whole = whole.tightest(whole_width)
    return Range(whole.low >> low, whole.high >> low).tightest(width)
