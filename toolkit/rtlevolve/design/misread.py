"""Finds legal code that one of Yosys's front ends accepts, and builds into another circuit."""

import re
from collections.abc import Iterator
from typing import Any

from pyslang import SVInt, ast

from rtlevolve.core.errors import InputError
from rtlevolve.design import lexical
from rtlevolve.design.design import Design
from rtlevolve.design.frontend import Reader
from rtlevolve.design.slang import parse

_Kind = ast.ExpressionKind
_CONSTANTS = (_Kind.IntegerLiteral, _Kind.UnbasedUnsizedIntegerLiteral, _Kind.NamedValue)
# Most designs have none of these, and are spared the walk.
_SIGNS = re.compile(r"\bref\b|'[sS]?(?:[bodhBODH]\s*)?[\da-fA-FxX_]*[zZ?]|(?:[-+*/%&|^]|<<|>>)=")


def misreading(design: Design, reader: Reader) -> str | None:
    """The first such place, and what stands there."""
    texts = (text for text in design.texts.values() if _SIGNS.search(text))
    if not any(_SIGNS.search(lexical.without_comments(text)) for text in texts):
        return None
    try:
        parsed = parse(design)
    except InputError:
        return None
    nodes = _Nodes(parsed.top, design.blackboxes)
    found = [*_side_effects(nodes), *(_floating(nodes) if reader == "read_slang" else ())]
    for node, what in found:
        return f"{parsed.place(node.sourceRange.start)}: {reader} misreads {what}"
    return None


class _Nodes(dict[Any, list[Any]]):
    """By kind, for the code that is built: each module once for each set of parameter values."""

    def __init__(self, top: Any, blackboxes: tuple[str, ...]) -> None:
        kinds = (*_CONSTANTS, _Kind.Call, _Kind.Assignment, _Kind.Inside, _Kind.BinaryOp)
        symbols = (ast.SymbolKind.ContinuousAssign, ast.SymbolKind.Net)
        super().__init__({kind: [] for kind in (*kinds, *symbols, ast.StatementKind.Case)})
        self.context = ast.EvalContext(top)
        seen: set[object] = set()

        def instance(symbol: Any) -> Any:
            values = tuple(str(getattr(p, "value", "")) for p in symbol.body.parameters)
            name = symbol.definition.name
            is_new = (name, values) not in seen and name not in blackboxes
            seen.add((name, values))
            for port in () if is_new else symbol.portConnections:
                if port.expression is not None:
                    port.expression.visit(lookup_table=table)
            return ast.VisitAction.Advance if is_new else ast.VisitAction.Skip

        def block(symbol: Any) -> Any:
            return ast.VisitAction.Skip if symbol.isUninstantiated else ast.VisitAction.Advance

        table: dict[Any, Any] = {kind: found.append for kind, found in self.items()}
        table[ast.SymbolKind.Instance], table[ast.SymbolKind.GenerateBlock] = instance, block
        table[ast.SymbolKind.Parameter] = lambda _: ast.VisitAction.Skip
        top.visit(lookup_table=table)


def _side_effects(nodes: _Nodes) -> Iterator[tuple[Any, str]]:
    for call in (each for each in nodes[_Kind.Call] if not each.isSystemCall):
        if any(each.direction == ast.ArgumentDirection.Ref for each in call.subroutine.arguments):
            yield call, "a call with a ref argument"
    for update in (each for each in nodes[_Kind.Assignment] if each.isCompound):
        if any(map(_sets_something, _parts(update.left))):
            yield update, "an update whose index has a side effect"


def _sets_something(node: Any) -> bool:
    if isinstance(node, ast.UnaryExpression):
        return "crement" in node.op.name
    return isinstance(node, ast.AssignmentExpression)


def _floating(nodes: _Nodes) -> Iterator[tuple[Any, str]]:
    """It takes z for x, which any value may replace, but in `assign y = on ? d : 'z`."""
    patterns = [e for c in nodes[ast.StatementKind.Case] for i in c.items for e in i.expressions]
    patterns += [each for inside in nodes[_Kind.Inside] for each in inside.rangeList]
    patterns += [each.right for each in nodes[_Kind.BinaryOp] if "Wildcard" in each.op.name]
    drivers = [each.assignment.right for each in nodes[ast.SymbolKind.ContinuousAssign]]
    drivers += [net.initializer for net in nodes[ast.SymbolKind.Net]]
    for choice in (each for each in drivers if isinstance(each, ast.ConditionalExpression)):
        arms = (choice.left, choice.right)
        patterns += [arm for arm in arms if _z_bits(arm, nodes) == choice.type.bitWidth][:1]
    understood = {part for pattern in patterns for part in _parts(pattern)}
    for node in (each for kind in _CONSTANTS for each in nodes[kind]):
        is_signal = node.kind == _Kind.NamedValue and node.symbol.kind != ast.SymbolKind.Parameter
        if not is_signal and node not in understood and _z_bits(node, nodes):
            yield node, "this z"


def _z_bits(node: Any, nodes: _Nodes) -> int:
    value = node.eval(nodes.context).value
    return int(value.countZs()) if isinstance(value, SVInt) and value.hasUnknown else 0


def _parts(root: Any) -> list[Any]:
    parts: list[Any] = []
    root.visit(parts.append)
    return parts
