"""New expressions, as Verilog text of an exact width."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from rtlevolve.rewrite.view.sizes import Size

PRIMARY, UNARY, CHOICE = 13, 12, 0
PRECEDENCE = {
    "*": 10, "/": 10, "%": 10, "+": 9, "-": 9, "<<": 8, ">>": 8, ">>>": 8,
    "<": 7, "<=": 7, ">": 7, ">=": 7, "==": 6, "!=": 6,
    "&": 5, "^": 4, "~^": 4, "|": 3, "&&": 2, "||": 1, "?:": CHOICE,
}  # fmt: skip
_ARITHMETIC = (PRECEDENCE["*"], PRECEDENCE["+"])
_LOGICAL = (PRECEDENCE["&&"], PRECEDENCE["||"])


class UnwritableError(Exception):
    """A rewrite cannot be written at this place. It is dropped, and the run goes on."""


@dataclass(frozen=True)
class Term:
    """A vector of bits. `+ - * & | ^ ~` take terms of one width, and wrap round at it."""

    text: str
    size: Size
    precedence: int = PRIMARY
    signed: bool = False
    """Whether Verilog takes the text as signed. The writer minds this, so that rules need not."""
    loose: bool = False
    """It holds an unsized number, so Verilog may work it out wider than `size`."""
    vector: str | None = None
    """The signal that it is a part of, if bits can be selected from it."""
    lsb: Size = field(default_factory=Size)
    value: int | None = None

    def __str__(self) -> str:
        return self.text

    @property
    def width(self) -> int:
        return self.size.value

    def within(self, precedence: int) -> str:
        """As an operand. Brackets go wherever a reader might doubt the order."""
        evident = (
            self.precedence >= UNARY
            or (self.precedence > precedence and self.precedence in _ARITHMETIC and precedence > 8)
            or (self.precedence in (*_ARITHMETIC, 7, 6) and precedence in (*_LOGICAL, CHOICE))
            or (self.precedence in _ARITHMETIC and precedence in (7, 6))
        )
        return self.text if evident else f"({self.text})"

    def binary(self, op: str, other: Term) -> Term:
        level = PRECEDENCE[op]
        chains = self.precedence == level and level not in (8, 7, 6)
        text = f"{self.text if chains else self.within(level)} {op} {other.within(level)}"
        if level in (7, 6, *_LOGICAL):
            return Term(text, Size(1), level)
        if level == 8:
            return Term(text, self.size, level, self.signed, self.loose)
        return Term(text, self.size, level, self.signed and other.signed, self.loose or other.loose)

    def unary(self, op: str) -> Term:
        """`~` and `-` keep the width; `!` and the reductions give one bit."""
        operand = self.text if self.precedence == PRIMARY else f"({self.text})"
        if op in ("~", "-"):
            return Term(op + operand, self.size, UNARY, self.signed, self.loose)
        return Term(op + operand, Size(1), UNARY)

    def as_signed(self, signed: bool = True) -> Term:
        if self.signed == signed:
            return self
        cast = "$signed" if signed else "$unsigned"
        return replace(self, text=f"{cast}({self.text})", precedence=PRIMARY, signed=signed)

    def __add__(self, other: Term) -> Term:
        return self.binary("+", other)

    def __sub__(self, other: Term) -> Term:
        return self.binary("-", other)

    def __mul__(self, other: Term) -> Term:
        return self.binary("*", other)

    def __and__(self, other: Term) -> Term:
        return self.binary("&", other)

    def __or__(self, other: Term) -> Term:
        return self.binary("|", other)

    def __xor__(self, other: Term) -> Term:
        return self.binary("^", other)

    def __invert__(self) -> Term:
        return self.unary("~")

    def __neg__(self) -> Term:
        return self.unary("-")


def constant(value: int, size: Size | int) -> Term:
    size = Size.of(size)
    if value in (0, -1) and not size.fixed:
        return replace(repeat(constant(-value, 1), size), value=value % (1 << size.value))
    if not size.fixed:
        if not 0 <= value < 1 << 31:
            raise UnwritableError("no literal has this value at every width")
        return Term(str(value), size, loose=True, signed=True, value=value)
    value %= 1 << size.value
    digits = f"b{value}" if size.value == 1 else f"d{value}" if value < 1000 else f"h{value:X}"
    return Term(f"{size.value}'{digits}", size, value=value)


def repeat(part: Term, count: Size | int) -> Term:
    count = Size.of(count)
    if count.same(1):
        return part
    size = count * part.width if part.size.fixed else part.size * count.value
    return Term(f"{{{count.grouped}{{{part}}}}}", size)


def concat(*parts: Term) -> Term:
    """Most significant first. Parts with no bits at any parameter value are left out."""
    parts = tuple(part for part in parts if not part.size.same(0))
    if any(part.loose for part in parts):
        raise UnwritableError("an unsized number cannot be concatenated")
    if len(parts) == 1:
        return parts[0]
    size = sum((part.size for part in parts), Size())
    return Term("{" + ", ".join(map(_spliced, parts)) + "}", size)


def choose(condition: Term, then: Term, otherwise: Term) -> Term:
    tail = otherwise.text if otherwise.precedence == CHOICE else otherwise.within(CHOICE)
    test = condition.text if condition.precedence >= UNARY else f"({condition})"
    signed, loose = then.signed and otherwise.signed, then.loose or otherwise.loose
    return Term(f"{test} ? {then.within(CHOICE)} : {tail}", then.size, CHOICE, signed, loose)


def _spliced(part: Term) -> str:
    """A concatenation inside another needs no braces of its own."""
    if part.precedence != PRIMARY or not part.text.startswith("{"):
        return part.text
    depth = 0
    for character in part.text:
        depth += (character in "{(") - (character in "})")
        if depth == 1 and character == ",":
            return part.text[1:-1]
    return part.text
