"""Widths as the source states them: sums of parameters, with their present value."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rtlevolve.hdl.ir.source import Scope, Source
from rtlevolve.hdl.lexical import IDENTIFIER
from rtlevolve.rewrite.writer.draft import nodes_in


@dataclass(frozen=True)
class Size:
    value: int
    terms: tuple[tuple[str, int], ...] = ()
    """Texts and their factors."""
    constant: int = 0
    """What is added to them. It means nothing if there are none."""

    def __add__(self, other: Size | int) -> Size:
        other = Size(other) if isinstance(other, int) else other
        factors = Counter(dict(self.terms))
        factors.update(dict(other.terms))
        constant = sum(each.constant if each.terms else each.value for each in (self, other))
        return Size(self.value + other.value, tuple(t for t in factors.items() if t[1]), constant)

    def __sub__(self, other: Size | int) -> Size:
        return self + other * -1

    def __mul__(self, factor: int) -> Size:
        terms = tuple((text, own * factor) for text, own in self.terms if factor)
        return Size(self.value * factor, terms, self.constant * factor)

    def __str__(self) -> str:
        if not self.terms:
            return str(self.value)
        parts = [
            f"{'-' if factor < 0 else '+'}{f'{abs(factor)}*' * (abs(factor) > 1)}{text}"
            for text, factor in self.terms
        ]
        parts += [f"{self.constant:+}"] * bool(self.constant)
        return "".join(sorted(parts, key=lambda part: part[0] == "-")).removeprefix("+")

    @property
    def log2(self) -> Size:
        """Rounded up."""
        return Size((self.value - 1).bit_length(), ((f"$clog2({self})", 1),) if self.terms else ())

    @property
    def operand(self) -> str:
        """As the count of a replication or a cast."""
        text = str(self)
        return text if text.isdigit() or IDENTIFIER.fullmatch(text) else f"({text})"


class Sizes:
    """Of what one scope can see."""

    def __init__(self, source: Source, scope: Scope) -> None:
        self._source, self._scope = source, scope

    def of_symbol(self, symbol: Any) -> Size:
        """Of one word, if it is an unpacked array."""
        dimensions = self._dimensions(symbol)
        shape = symbol.type
        while shape.isUnpackedArray:
            shape = shape.arrayElementType
        return self._product(dimensions, shape.bitstreamWidth)

    def of_tree(self, tree: Any) -> Size:
        width, depth, base = tree.type.bitstreamWidth, 0, tree
        if tree.kind.name == "Concatenation":
            return sum(map(self.of_tree, tree.operands), Size(0))
        if tree.kind.name == "Call" and tree.subroutineName in ("$signed", "$unsigned"):
            return self.of_tree(tree.arguments[0])
        if tree.kind.name == "Call" and not tree.isSystemCall:
            stated = tree.subroutine.declaredType.typeSyntax
            return self._product(self._stated_dimensions(stated, tree.subroutine.returnType), width)
        if tree.kind.name == "Conversion" and tree.syntax and not tree.isImplicit:
            is_sign = tree.syntax.kind.name == "SignedCastExpression"
            count = getattr(tree.syntax, "left", None)
            is_count = count is not None and not tree.type.isAlias
            return (
                self.of_tree(tree.operand)
                if is_sign
                else self._stated(is_count and self._linear(count), width)
            )
        if tree.kind.name == "RangeSelect" and tree.right.syntax and tree.left.syntax:
            count = self._linear(tree.right.syntax)
            if tree.selectionKind.name == "Simple":
                count = self._between(tree.left.syntax, tree.right.syntax, tree.type.fixedRange)
            return self._stated(count * (width // tree.type.fixedRange.width), width)
        while base.kind.name == "ElementSelect":
            depth, base = depth + (not base.value.type.isUnpackedArray), base.value
        symbol = getattr(base, "symbol", None) or getattr(base, "member", None)
        return self._product(self._dimensions(symbol)[depth:] if symbol else [], width)

    def _dimensions(self, symbol: Any) -> list[Size]:
        """The packed ones, through any typedefs."""
        stated, shape = symbol.declaredType and symbol.declaredType.typeSyntax, symbol.type
        if symbol.kind.name == "Field":
            stated = symbol.syntax.parent.type
        elif self._scope.is_call and symbol is self._scope.symbol.returnValVar:
            stated = self._scope.symbol.declaredType.typeSyntax
        return self._stated_dimensions(stated, shape)

    def _stated_dimensions(self, stated: Any, shape: Any) -> list[Size]:
        while shape.isUnpackedArray:
            shape = shape.arrayElementType
        found = []
        for dimension in nodes_in(getattr(stated, "dimensions", None)):
            ends: Any = getattr(dimension.specifier, "selector", None)
            if not hasattr(ends, "right") or not shape.isPackedArray:
                return []
            count = self._between(ends.left, ends.right, shape.fixedRange)
            found.append(self._stated(count, shape.fixedRange.width))
            shape = shape.arrayElementType
        if stated and stated.kind.name == "NamedType" and shape.isAlias and shape.bitWidth > 1:
            inner = self._stated_dimensions(shape.targetType.typeSyntax, shape.targetType.type)
            found += inner or [Size(shape.bitWidth)]
        return found

    def _between(self, left: Any, right: Any, bounds: Any) -> Size:
        difference = self._linear(left) - self._linear(right)
        return difference * (1 if bounds.left >= bounds.right else -1) + 1

    def _product(self, dimensions: list[Size], width: int) -> Size:
        varying = [each for each in dimensions if each.terms]
        if len(varying) == 1:
            return varying[0] * (width // varying[0].value)
        text = "*".join(each.operand for each in dimensions)
        return Size(width, ((text, 1),) if varying else ())

    def _stated(self, size: Size | bool, value: int) -> Size:
        """With its true value, if this scope knows all its names."""
        if not isinstance(size, Size):
            return Size(value)
        for text, _ in size.terms:
            names = [
                n for n in IDENTIFIER.findall(text) if f"${n}" not in text and f"`{n}" not in text
            ]
            if "::" not in text and not all(map(self._scope.find, names[:1])):
                return Size(value)
        return Size(value, size.terms, size.constant)

    def _linear(self, node: Any) -> Size:
        """Its value is left open."""
        if self._source.parsed.span(node.sourceRange) is None:
            whole = self._source.expanded(node.sourceRange)
            sides = [getattr(node, side, None) for side in ("left", "right")]
            if not all(sides) or whole in [
                self._source.expanded(s.sourceRange) for s in sides if s
            ]:
                text = self._source.text(whole) if whole else ""
                return Size(
                    0, ((text if IDENTIFIER.fullmatch(text[1:]) else f"({str(node).strip()})", 1),)
                )
        match node.kind.name:
            case "IntegerLiteralExpression":
                return Size(int(node.literal.value))
            case "ParenthesizedExpression":
                return self._linear(node.expression)
            case "AddExpression":
                return self._linear(node.left) + self._linear(node.right)
            case "SubtractExpression":
                return self._linear(node.left) - self._linear(node.right)
            case "MultiplyExpression":
                a, b = sorted(
                    map(self._linear, (node.left, node.right)), key=lambda s: len(s.terms)
                )
                return Size(0, ((f"{a.operand}*{b.operand}", 1),)) if a.terms else b * a.value
        span = self._source.expanded(node.sourceRange)
        text = " ".join((self._source.text(span) if span else str(node)).split())
        is_plain = node.kind.name in ("IdentifierName", "ScopedName", "InvocationExpression")
        return Size(0, ((text if is_plain else f"({text})", 1),))


def guess(value: int, known: Iterable[Size], *, is_bold: bool) -> Size:
    """The likeliest formula for a number, from the sizes around it.

    A bold one is no size that the file has. It may be a coincidence, and must be tried.
    """
    known = list(dict.fromkeys(known))
    if value <= 2 or not any(each.terms for each in known):
        return Size(value)
    varying = [each for each in known if each.terms][:8]
    pairs = list(itertools.product(varying, varying))
    bold = itertools.chain(
        (each + step for step in (1, -1) for each in varying),
        (each * (value // each.value) for each in varying if each.value > 2),
        (a + b for a, b in pairs),
        (a - b for a, b in pairs),
        (each + step for step in (2, -2) for each in varying),
    )
    options = itertools.chain(known, bold) if is_bold else known
    return next((each for each in options if each.value == value), Size(value))
