"""Arithmetic that open flows build badly, as Verilog functions. Each has a template here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.nodes import Const, Extend, Node, Slice

Form = Literal["booth_multiply", "radix4_multiply", "radix4_array_multiply", "dadda_multiply"]
Tree = Literal["", "^", "|"]
"""The gate by which a tree's full adders pass a carry on. With no tree, `+` adds the rows.

A wide tree of the second kind ends in a carry-select adder.
"""
FUNCTIONS = (
    *(form + end for form in get_args(Form) for end in ("", "_add")),
    *("folded_square", "long_divide", "long_remainder", "staged_shift"),
    *("checked_shift_left", "mirrored", "one_hot", "leading_zeros"),
    *("normalised", "staged_shift_left", "less_than", "prefix_add", "carry_select_add"),
    "weighted_sum",
)
_PRODUCT_AREAS = {
    "booth_multiply": (0.70, 1.9),
    "radix4_multiply": (0.79, 1.8),
    "radix4_array_multiply": (0.72, 1.7),
    "dadda_multiply": (1.17, 0.0),
}
"""For each product of two bits, and for each bit of the multiplicand: fitted to LibreLane."""


@dataclass(frozen=True, eq=False, repr=False)
class Masked(ir.Call):
    """`{W{condition}} & value`, which as plain nodes would be a select again. It is no function."""

    value: Node
    condition: Node

    @property
    def meaning(self) -> Node:
        return ir.Select(self.condition, self.value, Const(0, self.width))


@dataclass(frozen=True, eq=False, repr=False)
class Pattern(ir.Call):
    """A constant that is written in binary, and never by a name that has the same value."""

    value: int
    width: int

    @property
    def meaning(self) -> Node:
        return Const(self.value, self.width)


@dataclass(frozen=True, eq=False, repr=False)
class WidthOf(ir.Call):
    """A constant that is written as the declaration of `word` has it."""

    word: Node
    width: int

    @property
    def meaning(self) -> Node:
        return Const(self.word.width, self.width)


class Function(ir.Call):
    """Its template sees it as `call`, and the sizes of its operands as `n` and `m`."""

    role: ClassVar[str]
    """What a wire that holds the result is called."""

    @property
    def function(self) -> str:
        raise NotImplementedError

    @property
    def template(self) -> str:
        return self.function


@dataclass(frozen=True, eq=False, repr=False)
class Product(Function):
    multiplicand: Node
    multiplier: Node
    """Its bits pick the rows."""
    width: int
    signs: tuple[bool, bool]
    form: Form
    tree: Tree

    @property
    def template(self) -> str:
        return self.form

    @property
    def meaning(self) -> Node:
        pairs = zip((self.multiplicand, self.multiplier), self.signs, strict=True)
        return ir.Mul(*(ir.resize(each, self.width, signed) for each, signed in pairs))

    @property
    def area(self) -> float:
        n, m = self.multiplicand.width, self.multiplier.width
        bits = sum(max(min(n, self.width - place), 0) for place in range(m))
        per_bit, per_column = _PRODUCT_AREAS[self.form]
        if self.form == "booth_multiply":
            # A factor with no sign takes a bit more, and a row more if it then has an odd number.
            per_column += 0.7 * (not self.signs[0]) + 0.9 * (not self.signs[1] and m % 2 == 0)
            per_bit *= 1 if self.tree else 1.04
        return (per_bit + per_column / m) * bits


@dataclass(frozen=True, eq=False, repr=False)
class Multiplier(Product):
    role = "product"
    addend = None

    @property
    def function(self) -> str:
        return self.form


@dataclass(frozen=True, eq=False, repr=False)
class MultiplyAdder(Product):
    """The addend is one more row of the tree."""

    addend: Node
    role = "sum"

    @property
    def function(self) -> str:
        return f"{self.form}_add"

    @property
    def meaning(self) -> Node:
        return ir.Add(super().meaning, self.addend)

    @property
    def area(self) -> float:
        return super().area + self.width


@dataclass(frozen=True, eq=False, repr=False)
class Square(Function):
    root: Node
    width: int
    signed: bool
    role = "square"
    function = "folded_square"

    @property
    def meaning(self) -> Node:
        return ir.Mul(*[ir.resize(self.root, self.width, self.signed)] * 2)

    @property
    def area(self) -> float:
        return 0.55 * self.root.width * min(self.root.width, self.width / 2)


@dataclass(frozen=True, eq=False, repr=False)
class Divider(Function):
    """Unsigned. The quotient is as wide as the dividend, and the remainder as the divisor."""

    dividend: Node
    divisor: Node
    width: int
    for_remainder: bool
    role = "divided"

    @property
    def function(self) -> str:
        return "long_remainder" if self.for_remainder else "long_divide"

    @property
    def meaning(self) -> Node:
        width = max(each.width for each in self.operands)
        a, b = (Extend(each, width, False) for each in self.operands)
        result = (ir.Mod if self.for_remainder else ir.Div)(a, b, False)
        # The operators give x for a divisor of 0. This is what the steps then leave.
        left = a if self.for_remainder else Const(-1, width)
        return Slice(ir.Select(ir.any_set(b), result, left), 0, self.width)

    @property
    def area(self) -> float:
        share = 0.5 if isinstance(self.divisor, Const) else 1.0
        return share * self.dividend.width * self.divisor.width


@dataclass(frozen=True, eq=False, repr=False)
class Shifter(Function):
    """The low bits of `value >> amount`, with a flag above them and one below, where wanted.

    Overflow is set if a higher bit is no copy of the fill. Sticky, if a 1 was shifted out.
    """

    value: Node
    amount: Node
    width: int
    signed: bool
    has_overflow: bool
    has_sticky: bool
    role = "shifted"
    function = "staged_shift"

    @property
    def kept(self) -> Node:
        return Slice(self, int(self.has_sticky), self.width - self.has_overflow - self.has_sticky)

    @property
    def overflow(self) -> Node:
        return ir.top_bit(self)

    @property
    def sticky(self) -> Node:
        return Slice(self, 0, 1)

    @property
    def meaning(self) -> Node:
        value, kept = self.value, self.kept.width
        moved = Extend(ir.Shr(value, self.amount, self.signed), value.width + 1, self.signed)
        above = Slice(moved, kept, moved.width - kept)
        overflow = ir.Not(ir.Eq(above, Extend(ir.top_bit(moved), above.width, True)))
        sticky = ir.any_set(ir.And(value, ir.Not(ir.Shl(Const(-1, value.width), self.amount))))
        parts = [overflow] * self.has_overflow, [sticky] * self.has_sticky
        return ir.concat(*parts[0], Slice(moved, 0, kept), *parts[1])

    @property
    def area(self) -> float:
        bits, steps = self.value.width, [1 << stage for stage in range(self.amount.width)]
        selects = sum(min(self.kept.width + step - 1, bits) for step in steps)
        flags = self.has_overflow * (1 + self.signed) + self.has_sticky
        return 0.3 * selects + 0.1 * flags * min(bits, sum(steps))


@dataclass(frozen=True, eq=False, repr=False)
class LeftShifter(Function):
    """The low bits of `value << amount`, and above them whether any other was no copy of the fill.

    `value` is at least as wide as the whole.
    """

    value: Node
    amount: Node
    width: int
    signed: bool
    role = "shifted"
    function = "checked_shift_left"

    @property
    def meaning(self) -> Node:
        kept, fill = self.width - 1, ir.top_bit(self.value) if self.signed else ir.FALSE

        def is_significant(word: Node, low: int) -> Node:
            bits = Slice(word, low, word.width - low)
            return ir.Not(ir.Eq(bits, Extend(fill, bits.width, True)))

        moved: Node = Slice(self.value, 0, kept)
        overflow = is_significant(self.value, kept)
        for stage in range(self.amount.width):
            taken, step = Slice(self.amount, stage, 1), min(1 << stage, kept)
            overflow = ir.Or(overflow, ir.And(taken, is_significant(moved, kept - step)))
            moved = ir.Select(taken, ir.Shl(moved, Const(step, 32)), moved)
        return ir.concat(overflow, moved)

    @property
    def area(self) -> float:
        return self.width * (0.3 * self.amount.width + 0.2 * (1 + self.signed))


@dataclass(frozen=True, eq=False, repr=False)
class Mirror(Function):
    value: Node
    role = "mirror"
    function = "mirrored"

    @property
    def meaning(self) -> Node:
        return ir.concat(*(Slice(self.value, place, 1) for place in range(self.width)))


@dataclass(frozen=True, eq=False, repr=False)
class Decoder(Function):
    index: Node
    width: int
    role = "decoded"
    function = "one_hot"

    @property
    def meaning(self) -> Node:
        return ir.Shl(Const(1, self.width), self.index)

    @property
    def area(self) -> float:
        return 0.2 * self.width


@dataclass(frozen=True, eq=False, repr=False)
class LeadingZeros(Function):
    """0 has as many as 1."""

    word: Node
    width: int
    role = "zeros"
    function = "leading_zeros"

    @property
    def meaning(self) -> Node:
        top = self.word.width - 1
        count: Node = Const(top, self.width)
        for place in range(1, top + 1):
            count = ir.Select(Slice(self.word, place, 1), Const(top - place, self.width), count)
        return count

    @property
    def area(self) -> float:
        return 0.4 * self.word.width


@dataclass(frozen=True, eq=False, repr=False)
class Normaliser(Function):
    """The count of leading zeros, all ones for 0. Below it, if wanted, the shifted word."""

    word: Node
    width: int
    has_word: bool
    role = "normal"
    function = "normalised"

    @property
    def count(self) -> Node:
        low = self.word.width * self.has_word
        return Slice(self, low, self.width - low)

    @property
    def meaning(self) -> Node:
        moved, count, bits = self.word, list[Node](), self.word.width
        for step in (1 << stage for stage in reversed(range(self.count.width))):
            count.append(ir.Not(ir.any_set(Slice(moved, max(bits - step, 0), min(step, bits)))))
            moved = ir.Select(count[-1], ir.Shl(moved, Const(step, 32)), moved)
        return ir.concat(*count, *[moved] * self.has_word)

    @property
    def area(self) -> float:
        return self.word.width * (0.1 + 0.3 * self.count.width if self.has_word else 0.35)


@dataclass(frozen=True, eq=False, repr=False)
class StagedLeftShifter(Function):
    value: Node
    amount: Node
    role = "shifted"
    function = "staged_shift_left"

    @property
    def meaning(self) -> Node:
        return ir.Shl(self.value, self.amount)

    @property
    def area(self) -> float:
        return 0.3 * self.width * self.amount.width


@dataclass(frozen=True, eq=False, repr=False)
class Comparator(Function):
    lower: Node
    upper: Node
    signed: bool
    role = "less"
    function = "less_than"

    @staticmethod
    def width_of(operands: tuple[Node, ...]) -> int:
        return 1

    @property
    def meaning(self) -> Node:
        return ir.Lt(self.lower, self.upper, self.signed)

    @property
    def area(self) -> float:
        return 0.25 * self.lower.width


@dataclass(frozen=True, eq=False, repr=False)
class FastAdder(Function):
    augend: Node
    addend: Node
    carry: Node
    selects: bool
    role = "sum"

    @property
    def function(self) -> str:
        return "carry_select_add" if self.selects else "prefix_add"

    @property
    def meaning(self) -> Node:
        return ir.Add(ir.Add(self.augend, self.addend), Extend(self.carry, self.width, False))

    @property
    def area(self) -> float:
        return (1.3 if self.selects else 1.05) * self.width
