"""Spells out the extensions and truncations that an edit left implicit, where lint names them."""

import contextlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyslang import ast, syntax

from rtlevolve.core.text import line_of
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.ir.build import build
from rtlevolve.hdl.lexical import IDENTIFIER
from rtlevolve.hdl.slang import Span
from rtlevolve.rewrite.writer.draft import Draft, UnwritableError, member_of
from rtlevolve.rewrite.writer.sizes import Size, Sizes

_BITWISE = ("BinaryAnd", "BinaryOr", "BinaryXor")
_NO_WIRES = ("FunctionDeclaration", "TaskDeclaration", "ParameterDeclarationStatement")
_SIZED_LITERAL = re.compile(r"\d+\s*('[bodh]\s*[\da-f_]+)", re.IGNORECASE)


class WidthMismatch(NamedTuple):
    """On this line, a value of `has` bits stands where `needs` are expected."""

    path: str
    line: int
    has: int
    needs: int


def sized(design: Design, mismatches: Collection[WidthMismatch]) -> Design:
    """What has no good text stays as it is. The result is a proposal, for a proof to judge."""
    source = build(design).source
    assert source
    draft, seen = Draft(source), set[Any]()
    for scope in reversed(source.scopes):
        sizes = Sizes(source, scope)
        for tree, target in _expressions(scope.symbol):
            if tree not in seen:
                seen.update(_context(tree))
                with contextlib.suppress(UnwritableError):
                    _Context(draft, sizes, tree, target).mend(mismatches)
    return draft.result()


def _expressions(scope: Any) -> list[tuple[Any, Any]]:
    """Outermost first, each with the symbol or expression that it is assigned to, if any."""
    found = []

    def add(node: Any) -> Any:
        if isinstance(node, ast.AssignmentExpression):
            found.append((node.right, node.left))
        elif isinstance(node, ast.Expression):
            found.append((node, None))
        elif isinstance(node, ast.ValueSymbol) and node.initializer is not None:
            found.append((node.initializer, node))
        return ast.VisitAction.Advance

    scope.visit(add)
    return found


def _operands(tree: Any) -> list[Any]:
    """Those that are evaluated at one common width."""
    match tree.kind.name:
        case "Conversion" if tree.isImplicit:
            return [tree.operand]
        case "UnaryOp" if tree.op.name in ("Plus", "Minus", "BitwiseNot"):
            return [tree.operand]
        case "BinaryOp" if "Shift" in tree.op.name or tree.op.name == "Power":
            return [tree.left]
        case "BinaryOp" if not tree.op.name.startswith("Logical"):
            return [tree.left, tree.right]
        case "ConditionalOp":
            return [tree.left, tree.right]
    return []


def _context(tree: Any) -> Iterator[Any]:
    yield tree
    for operand in _operands(tree):
        yield from _context(operand)


def _written(tree: Any) -> Any:
    while tree.kind.name == "Conversion" and tree.isImplicit:
        tree = tree.operand
    return tree


def _syntax(tree: Any) -> Any:
    if (node := _written(tree).syntax) is None:
        raise UnwritableError("the value has no text of its own")
    return node


def _extended(tree: Any) -> tuple[Any, bool] | None:
    """An operand as narrow as the whole could be, and whether it is extended by its sign."""
    if tree.kind.name == "Conversion" and tree.isImplicit:
        if tree.operand.type.bitWidth >= tree.type.bitWidth:
            return None
        operand, by_context = _written(tree), tree.conversionKind.name == "Propagated"
        return operand, operand.type.isSigned and (tree.type.isSigned or not by_context)
    # Zeros may as well be put in front of a choice or a mask as in front of its operands.
    if tree.kind.name == "ConditionalOp" or (
        tree.kind.name == "BinaryOp" and tree.op.name in _BITWISE
    ):
        left, right = map(_extended, _operands(tree))
        if left and right and not left[1] and left[0].type.bitWidth == right[0].type.bitWidth:
            return left
    return None


def _is_signless(tree: Any, needs: dict[int, int]) -> bool:
    """Whether signs will not matter to it, once these widths are extended."""
    if found := _extended(tree):
        return bool(needs.get(found[0].type.bitWidth) == tree.type.bitWidth)
    is_modular = tree.kind.name != "BinaryOp" or tree.op.name in (*_BITWISE, "Add", "Subtract")
    return is_modular and all(_is_signless(each, needs) for each in _operands(tree))


@dataclass(frozen=True)
class _Context:
    draft: Draft
    sizes: Sizes
    root: Any
    target: Any

    def mend(self, mismatches: Collection[WidthMismatch]) -> None:
        whole = _syntax(self.root)
        while isinstance(whole.parent, syntax.ExpressionSyntax | syntax.EqualsValueClauseSyntax):
            whole = whole.parent
        span = self.draft.span(whole)
        text = self.draft.design.texts[span.path]
        if not (here := [each for each in mismatches if each.path == span.path]):
            return
        lines = range(line_of(text, span.start), line_of(text, span.end) + 1)
        needs = {each.has: each.needs for each in here if each.line in lines}
        wide, narrow = _written(self.root).type.bitWidth, self.root.type.bitWidth
        if wide > narrow == needs.get(wide):
            self._truncate(_written(self.root), self._size(narrow))
        elif needs:
            self._extend(self.root, needs)

    def _extend(self, tree: Any, needs: dict[int, int]) -> None:
        if (found := _extended(tree)) is None:
            for operand in _operands(tree):
                self._extend(operand, needs)
            return
        operand, signed = found
        has = self.sizes.of_tree(operand)
        if not has.value < needs.get(has.value, 0) <= tree.type.bitWidth:
            return
        size, (span, text) = self._size(needs[has.value]), self._text(tree)
        more = size - has
        if (literal := _SIZED_LITERAL.fullmatch(text)) and not size.terms:
            new = f"{size}{literal[1]}"
        elif not signed:
            zeros = f"{{{more.operand}{{1'b0}}}}" if more.terms else f"{more}'d0"
            new = f"{{{zeros}, {text}}}"
        elif self._has_casts:
            new = f"{size.operand}'({text})"
        else:
            new = f"{{{{{more.operand}{{{self._sign(operand)}}}}}, {text}}}"
            new = new if _is_signless(self.root, needs) else f"$signed({new})"
        self.draft.replace(span, new)

    def _truncate(self, tree: Any, size: Size) -> None:
        span, text = self._text(tree)
        if self._has_casts:
            self.draft.replace(span, f"{size.operand}'({text})")
        elif _SIZED_LITERAL.fullmatch(text) and not size.terms:
            self.draft.replace(span, f"{size}'d{int(tree.value) % (1 << size.value)}")
        elif tree.kind.name == "NamedValue" and tree.type.fixedRange.right == 0:
            self.draft.replace(span, f"{text}[{size - 1}:0]")
        elif (member := member_of(_syntax(tree))).kind.name not in _NO_WIRES and self.target:
            is_symbol = isinstance(self.target, ast.Symbol)
            stem = IDENTIFIER.search(self.target.name if is_symbol else self._text(self.target)[1])
            name = self.draft.fresh(f"{stem[0] if stem else 'value'}_full", span.path)
            self.draft.replace(span, f"{name}[{size - 1}:0]")
            self.draft.add(
                member, f"wire [{self._size(tree.type.bitWidth) - 1}:0] {name} = {text};"
            )

    @property
    def _has_casts(self) -> bool:
        return self.draft.style(_syntax(self.root)).systemverilog

    def _size(self, width: int) -> Size:
        """As the source states it for whatever makes the context this wide."""
        known = [self.sizes.of_tree(each) for each in _context(self.root) if not _operands(each)]
        if isinstance(self.target, ast.Symbol):
            known.insert(0, self.sizes.of_symbol(self.target))
        elif self.target is not None:
            known.insert(0, self.sizes.of_tree(self.target))
        return next((each for each in known if each.value == width), Size(width))

    def _text(self, tree: Any) -> tuple[Span, str]:
        """Its place with any parentheses round it, and its text without them."""
        inner = outer = _syntax(tree)
        while inner.kind.name == "ParenthesizedExpression":
            inner = inner.expression
        while outer.parent.kind.name == "ParenthesizedExpression":
            outer = outer.parent
        return self.draft.span(outer), self.draft.source.text(self.draft.span(inner))

    def _sign(self, tree: Any) -> str:
        tree = _written(tree)
        match tree.kind.name:
            case "Call" if tree.subroutineName == "$signed":
                return self._sign(tree.arguments[0])
            case "Concatenation":
                return self._sign(tree.operands[0])
            case "RangeSelect" if tree.selectionKind.name == "Simple":
                return f"{self._text(tree.value)[1]}[{self._text(tree.left)[1]}]"
            case _ if tree.type.bitWidth == 1:
                return self._text(tree)[1]
            case "NamedValue" | "ElementSelect" if tree.type.fixedRange.right == 0:
                return f"{self._text(tree)[1]}[{self.sizes.of_tree(tree) - 1}]"
        raise UnwritableError("its sign bit has no name")
