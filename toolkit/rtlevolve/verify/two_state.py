"""Finds values of a two-state type, such as `int` or `bit`, in which a simulator turns x into 0."""

import functools
from typing import Any

from pyslang import ast

from rtlevolve.design.design import Design
from rtlevolve.design.slang import parse

_Symbol, _Expression = ast.SymbolKind, ast.ExpressionKind
_SIGNALS = (_Symbol.Variable, _Symbol.Net, _Symbol.FormalArgument, _Symbol.ModportPort)
_NAMES = (_Expression.NamedValue, _Expression.HierarchicalValue)


@functools.lru_cache(maxsize=8)
def two_state_place(design: Design) -> str | None:
    """Of the first such value that may change as the design runs. Loop counters do not count."""
    parsed = parse(design)
    search = _Search()
    parsed.top.visit(search.look)
    return None if search.found is None else parsed.place(search.found) or design.top


class _Search:
    def __init__(self) -> None:
        self.found: Any = None
        self._counters: set[Any] = set()
        self._seen: set[object] = set()

    def look(self, node: Any) -> Any:
        if isinstance(node, ast.InstanceBodySymbol):
            values = tuple(
                str(p.value if hasattr(p, "value") else p.targetType.type) for p in node.parameters
            )
            return self._once((node.name, values))
        if isinstance(node, ast.SubroutineSymbol | ast.ParameterSymbol):
            return ast.VisitAction.Skip
        if isinstance(node, ast.ForLoopStatement):
            for step in node.steps:
                self._counters.update(_signals(getattr(step, "left", step))[:1])
        if isinstance(node, ast.Expression):
            return self._expression(node)
        return ast.VisitAction.Advance

    def _expression(self, node: Any) -> Any:
        is_call = node.kind == _Expression.Call and not node.isSystemCall
        if is_call and self._once(node.subroutine) == ast.VisitAction.Advance:
            node.subroutine.body.visit(self.look)
        is_two_state = not (node.type.isFourState or node.type.isVoid)
        if self.found is None and is_two_state and set(_signals(node)) - self._counters:
            self.found = node.sourceRange.start
        return ast.VisitAction.Advance if self.found is None else ast.VisitAction.Interrupt

    def _once(self, key: object) -> Any:
        if key in self._seen:
            return ast.VisitAction.Skip
        self._seen.add(key)
        return ast.VisitAction.Advance


def _signals(expression: Any) -> list[Any]:
    names: list[Any] = []
    expression.visit(lookup_table=dict.fromkeys(_NAMES, names.append))
    return [name.symbol for name in names if name.symbol.kind in _SIGNALS]
