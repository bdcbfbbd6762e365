"""Refuses at once a design so large that a tool would take hours or all the memory to read it."""

import contextlib
from typing import Any

from pyslang import ast

from rtlevolve.core.errors import InputError
from rtlevolve.design.design import Design
from rtlevolve.design.hierarchy import module_uses
from rtlevolve.design.slang import parse

MOST_INSTANCES = 200_000
MOST_VECTOR_BITS = 1 << 20
MOST_LOOP_TRIPS = 1 << 18
"""Over all the loops that nest in one another."""
MOST_OPERAND_BITS = 1024
"""Of a multiplier or divider, whose cells grow with the square of it."""

_SQUARE_LAW = (ast.BinaryOperator.Multiply, ast.BinaryOperator.Divide, ast.BinaryOperator.Mod)
_FIX = "choose smaller parameters with -G, a smaller --top, or set the module aside with --blackbox"


def refuse_oversized(design: Design) -> None:
    """Raises InputError, also for a design that does not elaborate."""
    parsed = parse(design)
    if (instances := sum(module_uses(design).values())) > MOST_INSTANCES:
        cause = f"{design.top} holds {instances:,} instances; the limit is {MOST_INSTANCES:,}"
        raise InputError(cause, design.roots[0], _FIX)
    faults: list[tuple[Any, str, int, int]] = []
    seen: set[object] = set()

    def instance(symbol: Any) -> Any:
        values = tuple(str(getattr(p, "value", "")) for p in symbol.body.parameters)
        is_new = (key := (symbol.definition.name, values)) not in seen
        seen.add(key)
        judged = is_new and symbol.definition.name not in design.blackboxes
        return ast.VisitAction.Advance if judged else ast.VisitAction.Skip

    def block(symbol: Any) -> Any:
        return ast.VisitAction.Skip if symbol.isUninstantiated else ast.VisitAction.Advance

    def vector(symbol: Any) -> None:
        faults.append((symbol.location, "bits in a vector", symbol.type.bitWidth, MOST_VECTOR_BITS))

    def loop(statement: Any) -> None:
        trips = _nested_trips(statement, parsed.top)
        faults.append((statement.sourceRange.start, "loop passes", trips, MOST_LOOP_TRIPS))

    def operator(expression: Any) -> None:
        if expression.op in _SQUARE_LAW:
            sides = (expression.left, expression.right)
            bits = min(side.effectiveWidth or side.type.bitWidth for side in sides)
            place = expression.sourceRange.start
            faults.append((place, "bits in both operands", bits, MOST_OPERAND_BITS))

    parsed.top.visit(
        lookup_table={
            ast.SymbolKind.Instance: instance,
            ast.SymbolKind.GenerateBlock: block,
            ast.SymbolKind.Net: vector,
            ast.SymbolKind.Variable: vector,
            ast.StatementKind.ForLoop: loop,
            ast.ExpressionKind.BinaryOp: operator,
        }
    )
    for location, what, size, limit in faults:
        if size > limit:
            raise InputError(
                f"{size:,} {what}; the limit is {limit:,}", parsed.place(location), _FIX
            )


def _nested_trips(loop: Any, scope: Any) -> int:
    inner = [1]

    def nested(statement: Any) -> Any:
        inner.append(_nested_trips(statement, scope))
        return ast.VisitAction.Skip

    loop.body.visit(lookup_table={ast.StatementKind.ForLoop: nested})
    return _trips(loop, scope) * max(inner)


def _trips(loop: Any, scope: Any) -> int:
    """Of a loop that counts between constants in equal steps; 1 for any other."""

    def number(expression: Any) -> int:
        return int(expression.eval(ast.EvalContext(scope)).value)

    with contextlib.suppress(AttributeError, IndexError, TypeError, ValueError):
        first = loop.loopVars[0].initializer if loop.loopVars else loop.initializers[0].right
        step = loop.steps[0]
        stride = 1
        if step.kind == ast.ExpressionKind.Assignment:
            step = step.right
            while step.kind == ast.ExpressionKind.Conversion:
                step = step.operand
            if step.op not in (ast.BinaryOperator.Add, ast.BinaryOperator.Subtract):
                return 1
            stride = abs(number(step.right)) or 1
        return max(abs(number(loop.stopExpr.right) - number(first)) // stride, 1)
    return 1
