"""Finds values of a two-state type, such as `int` or `bit`, in which a simulator turns x into 0."""

import functools
from typing import Any

from pyslang import SVInt, ast

from rtlevolve.design.design import Design
from rtlevolve.design.slang import parse
from rtlevolve.verify.places import SELECTS

_Symbol, _Expression = ast.SymbolKind, ast.ExpressionKind
_SIGNALS = (_Symbol.Variable, _Symbol.Net, _Symbol.FormalArgument, _Symbol.ModportPort)
_NAMES = (_Expression.NamedValue, _Expression.HierarchicalValue)


@functools.lru_cache(maxsize=8)
def two_state_place(design: Design) -> str | None:
    """Of the first such value that may change as the design runs, loop arithmetic aside."""
    parsed = parse(design)
    search = _Search(ast.EvalContext(parsed.top))
    parsed.top.visit(search.look)
    return None if search.found is None else parsed.place(search.found) or design.top


class _Search:
    def __init__(self, context: Any) -> None:
        self._context = context
        self.found: Any = None
        self._counters: set[Any] = set()
        self._seen: set[object] = set()

    def look(self, node: Any) -> Any:
        if isinstance(node, ast.InstanceBodySymbol):
            if any(port.kind == _Symbol.InterfacePort for port in node.portList):
                return ast.VisitAction.Advance  # Its types also depend on what it is joined to.
            values = tuple(
                str(p.value if hasattr(p, "value") else p.targetType.type) for p in node.parameters
            )
            return self._once((node.name, values))
        if isinstance(node, ast.SubroutineSymbol | ast.ParameterSymbol):
            return ast.VisitAction.Skip
        if isinstance(node, ast.ForLoopStatement):
            for step in node.steps:
                counters = _signals(getattr(step, "left", step))[:1]
                self._counters.update(each for each in counters if not each.type.isFourState)
        # A walk of statements, as in a function, does not enter their declared values.
        if isinstance(node, ast.VariableDeclStatement) and node.symbol.initializer is not None:
            node.symbol.initializer.visit(self.look)
        if isinstance(node, ast.Expression):
            return self._expression(node)
        return ast.VisitAction.Advance

    def _expression(self, node: Any) -> Any:
        is_call = node.kind == _Expression.Call and not node.isSystemCall
        if is_call and self._once(node.subroutine) == ast.VisitAction.Advance:
            node.subroutine.body.visit(self.look)
        is_two_state = not (node.type.isFourState or node.type.isVoid)
        if self.found is None and is_two_state and self._may_hide_x(node):
            self.found = node.sourceRange.start
        return ast.VisitAction.Advance if self.found is None else ast.VisitAction.Interrupt

    def _may_hide_x(self, expression: Any) -> bool:
        if not (signals := set(_signals(expression))):
            return False
        if signals - self._counters:
            return True
        parts: list[Any] = []
        expression.visit(parts.append)
        return any(self._may_make_x(part) for part in parts if isinstance(part, ast.Expression))

    def _may_make_x(self, node: Any) -> bool:
        """Out of operands that have none."""
        if isinstance(node, ast.BinaryExpression) and node.op.name in ("Divide", "Mod", "Power"):
            value = (node.left if node.op.name == "Power" else node.right).eval(self._context).value
            return not isinstance(value, SVInt) or value.hasUnknown or int(value) == 0
        constant = node.eval(self._context)
        if constant.value is None:
            return isinstance(node, (*SELECTS, ast.CallExpression))
        return bool(constant.hasUnknown())

    def _once(self, key: object) -> Any:
        if key in self._seen:
            return ast.VisitAction.Skip
        self._seen.add(key)
        return ast.VisitAction.Advance


def _signals(expression: Any) -> list[Any]:
    names: list[Any] = []
    expression.visit(lookup_table=dict.fromkeys(_NAMES, names.append))
    return [name.symbol for name in names if name.symbol.kind in _SIGNALS]
