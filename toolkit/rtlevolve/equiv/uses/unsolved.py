"""The code that an edit changes under a condition that calls a function.

No values are sought for such a condition, so some proof must happen to take each of these arms.
"""

from collections.abc import Iterator
from typing import Any

from pyslang import ast, syntax

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.closure import closure, expanded, tokens_of
from rtlevolve.hdl.elaboration.conditions import PathConditions
from rtlevolve.hdl.elaboration.elaborated import (
    Expression,
    Statement,
    Symbol,
    bare,
    constant,
    nodes,
)
from rtlevolve.hdl.elaboration.symbols import is_node, symbols
from rtlevolve.hdl.slang import Parsed

_Kind = syntax.SyntaxKind
_CHOICES = (
    _Kind.IfGenerate,
    _Kind.CaseGenerate,
    _Kind.LoopGenerate,
    _Kind.ConditionalStatement,
    _Kind.CaseStatement,
    _Kind.ForLoopStatement,
    _Kind.ConditionalExpression,
)
_JOINS = (_Kind.LogicalAndExpression, _Kind.LogicalOrExpression)
"""Their arms are the two outcomes of each operand."""

Arm = tuple[str, int, int]
"""The `path:line` of a choice, its number among those on that line, and which arm it is."""


def changed_arms(design: Design, other: Design, module: str) -> set[Arm]:
    """Those that `other` lacks, or has under other conditions."""
    if not (own := _unsolved(design, module)):
        return set()
    kept = set(_unsolved(other, module).values())
    return {arm for arm, code in own.items() if code not in kept}


def taken_arms(design: Design) -> set[Arm]:
    """Those that constants do not rule out."""
    found, taken = closure(design), set[tuple[Any, int]]()

    def enter(node: Any) -> Any:
        if isinstance(node, ast.Symbol) and node.kind == Symbol.GenerateBlock:
            taken.update(_generated(node))
            if node.conditionExpression is not None:
                node.conditionExpression.visit(enter)
            return ast.VisitAction.Skip if node.isUninstantiated else ast.VisitAction.Advance
        if (arms := _open_arms(node, found.parsed.top)) is None:
            return ast.VisitAction.Advance
        written = node.syntax
        while written is not None and written.kind == _Kind.ParenthesizedExpression:
            written = written.expression
        taken.update((written, number) for number in arms)
        tests = (each.expr for each in getattr(node, "conditions", ()))
        for part in dict.fromkeys(each for each in (*tests, *arms.values()) if each is not None):
            part.visit(enter)
        return ast.VisitAction.Skip

    found.parsed.top.visit(enter)
    every = (_choices(found.parsed, module) for module in found.modules.values())
    places = {choice: place for each in every for choice, place in each.items()}
    return {(*places[choice], number) for choice, number in taken if choice in places}


def _unsolved(design: Design, module: str) -> dict[Arm, tuple[str, ...]]:
    """Each with the conditions over it that call a function, its own, and its code."""
    found = closure(design)
    if (root := found.modules.get(module)) is None:
        return {}
    conditions = PathConditions(design, symbols(design, (module,)), module)
    places, arms = _choices(found.parsed, root), dict[Arm, tuple[str, ...]]()
    declared = nodes(root, _Kind.FunctionDeclaration, _Kind.TaskDeclaration)
    routines = {expanded(each.prototype.name): each for each in declared}
    pending: list[tuple[Any, tuple[str, ...]]] = [(root, ())]
    while pending:
        node, above = pending.pop()
        if node.kind == _Kind.VariableDimension:
            continue
        if node.kind in _JOINS:
            for number, operand in enumerate((node.left, node.left, node.right, node.right)):
                if operand.kind not in _JOINS and conditions.calls_a_function(operand):
                    arms[*places[node], number] = (*above, f"{number % 2} of {expanded(operand)}")
        if node not in places or node.kind in _JOINS:
            pending += ((child, above) for child in node if is_node(child))
            continue
        tests, bodies = _parts(node)
        is_unsolved = any(map(conditions.calls_a_function, tests))
        if node.kind in (_Kind.IfGenerate, _Kind.ConditionalStatement, _Kind.ConditionalExpression):
            pending.append((tests[0], above))
        for number, body in enumerate(bodies):
            path = (*above, f"{number} of {' '.join(map(expanded, tests))}")
            if above or is_unsolved:
                arms[*places[node], number] = (*path, *_code(body, routines))
            pending += [(body, path if is_unsolved else above)] if body is not None else []
    return arms


def _code(body: Any, routines: dict[str, Any]) -> Iterator[str]:
    """With that of the routines that it calls."""
    parts = [] if body is None else [body]
    for part in parts:
        yield expanded(part)
        names = sorted({token.valueText for token in tokens_of(part)} & routines.keys())
        parts += [routines[name] for name in names if routines[name] not in parts]


def _choices(parsed: Parsed, module: Any) -> dict[Any, tuple[str, int]]:
    found, counts = {}, dict[str, int]()
    for choice in nodes(module, *_CHOICES, *_JOINS):
        place = parsed.place(choice.sourceRange.start)
        counts[place] = counts.get(place, 0) + 1
        found[choice] = place, counts[place]
    return found


def _parts(choice: Any) -> tuple[list[Any], list[Any]]:
    """What it tests, and its arms. An `else` or a `default` is the last, and None if left out."""
    match choice.kind:
        case _Kind.IfGenerate:
            return [choice.condition], [choice.block, choice.elseClause]
        case _Kind.ConditionalStatement:
            return [choice.predicate], [choice.statement, choice.elseClause]
        case _Kind.ConditionalExpression:
            return [choice.predicate], [choice.left, choice.right]
        case _Kind.LoopGenerate:
            return [choice.initialExpr, choice.stopExpr], [choice.block]
        case _Kind.ForLoopStatement:
            tests = (*choice.initializers, choice.stopExpr)
            return [each for each in tests if is_node(each)], [choice.statement]
    items = [item for item in choice.items if item.kind == _Kind.StandardCaseItem]
    labels = [label for item in items for label in item.expressions if is_node(label)]
    default = next((item for item in choice.items if item.kind == _Kind.DefaultCaseItem), None)
    selector = choice.condition if choice.kind == _Kind.CaseGenerate else choice.expr
    return [selector, *labels], [*items, default]


def _generated(block: Any) -> Iterator[tuple[Any, int]]:
    """The arms that lead to it. An arm that is left out is taken if no other is."""
    node = block.syntax
    is_taken = not block.isUninstantiated
    if is_taken and node.kind == _Kind.LoopGenerate:
        yield node, 0
    while node.parent.kind in (*_CHOICES, _Kind.ElseClause) or "CaseItem" in node.parent.kind.name:
        inner, node = node, node.parent
        if node.kind not in _CHOICES:
            continue
        bodies = _parts(node)[1]
        if is_taken:
            yield node, bodies.index(inner)
        elif bodies[-1] is None and not _generates(node, block.parentScope):
            is_taken = True
            yield node, len(bodies) - 1
        else:
            return


def _generates(choice: Any, scope: Any) -> bool:
    """Whether a block of this choice is made, or of an `if` whose `else` it is."""
    while choice.parent.kind == _Kind.ElseClause:
        choice = choice.parent.parent
    for block in (each for each in scope if each.kind == Symbol.GenerateBlock):
        node = None if block.isUninstantiated else block.syntax
        while node is not None and node is not choice:
            node = node.parent
        if node is not None:
            return True
    return False


def _open_arms(node: Any, top: Any) -> dict[int, Any] | None:
    """Of a choice in procedural code or an expression, numbered as by `_parts`."""
    kind = getattr(node, "kind", None)
    if kind is Statement.Conditional or kind is Expression.ConditionalOp:
        is_if = kind is Statement.Conditional
        arms = (node.ifTrue, node.ifFalse) if is_if else (node.left, node.right)
        holds = _holds(node.conditions[0].expr, top)
        return {number: arm for number, arm in enumerate(arms) if holds is not bool(number)}
    if kind is Expression.BinaryOp and node.op.name in ("LogicalAnd", "LogicalOr"):
        operands = enumerate((node.left, node.left, node.right, node.right))
        return {n: each for n, each in operands if _holds(each, top) is not bool(n % 2)}
    if kind is Statement.ForLoop:
        return {} if _never_runs(node, top) else {0: node.body}
    return _open_items(node, top) if kind is Statement.Case else None


def _open_items(case: Any, top: Any) -> dict[int, Any]:
    selector, arms = constant(case.expr, top), dict[int, Any]()
    for number, item in enumerate(case.items):
        matches = {_matches(selector, label, top) for label in item.expressions}
        arms |= {number: item.stmt} if matches != {False} else {}
        if True in matches:
            return arms
    return arms | {len(case.items): case.defaultCase}


def _matches(selector: Any, label: Any, top: Any) -> bool | None:
    if selector is None:
        return None
    if label.kind == Expression.ValueRange:
        low, high = constant(label.left, top), constant(label.right, top)
        return None if low is None or high is None else int(low) <= int(selector) <= int(high)
    if (value := constant(label, top)) is None:
        return False if int(selector) and _holds(label, top) is False else None
    digits = ((str(value[bit]), str(selector[bit])) for bit in range(value.bitWidth))
    return all(own == other or own in "xz" for own, other in digits)


def _holds(test: Any, top: Any) -> bool | None:
    """None where signals decide."""
    if value := test.eval(ast.EvalContext(top)):
        return bool(value.isTrue())
    node = bare(test)
    name = node.op.name if node.kind in (Expression.UnaryOp, Expression.BinaryOp) else ""
    is_bit = node.type.bitWidth == 1
    if name == "LogicalNot" or (name == "BitwiseNot" and is_bit):
        holds = _holds(node.operand, top)
        return None if holds is None else not holds
    if name in ("LogicalOr", "LogicalAnd", "BinaryOr", "BinaryAnd"):
        ruling = name.endswith("Or")
        return ruling if ruling in (_holds(node.left, top), _holds(node.right, top)) else None
    return None


def _never_runs(loop: Any, top: Any) -> bool:
    context = ast.EvalContext(top)
    context.pushEmptyFrame()
    starts = [(each, each.initializer) for each in loop.loopVars]
    assigned = (each for each in loop.initializers if each.kind == Expression.Assignment)
    starts += [(each.left.getSymbolReference(), each.right) for each in assigned]
    for counter, start in starts:
        if counter is None or start is None or not (value := start.eval(context)):
            return False
        context.createLocal(counter, value)
    first = None if loop.stopExpr is None else loop.stopExpr.eval(context)
    return first is not None and bool(first) and not first.isTrue()
