"""Finds legal expressions that some simulator is known to read otherwise than the standard says."""

from collections.abc import Iterator
from typing import Any

from pyslang import ast

from rtlevolve.equiv.screen.lvalues import NAMES, SELECTS, ConstantFolder
from rtlevolve.equiv.screen.processes import Process, Processes
from rtlevolve.hdl.elaboration.elaborated import Code, bare, index_of, nodes, target_of, updates

Found = Iterator[tuple[str, Any, Any]]
"""What it is, the syntax that tells it from others, and the symbol where it stands."""

_Expression = ast.ExpressionKind
_SELECTS = (_Expression.ElementSelect, _Expression.RangeSelect)
_INTEGER_BITS = 32
_SPILL = "a block whose write may spill out of a packed element"
_SHIFTS = ("LogicalShiftLeft", "LogicalShiftRight", "ArithmeticShiftLeft", "ArithmeticShiftRight")
_GROWING = ("Add", "Subtract", "Multiply", "Power", "BinaryXnor", "Minus", "BitwiseNot")
_KEEPING = ("Divide", "Mod", "BinaryAnd", "BinaryOr", "BinaryXor", "Plus")


def narrow_connections(design: Processes) -> Iterator[tuple[Process, str]]:
    for instance in (each for module in design.modules.values() for each in module.instances):
        for connection in (each for each in instance.connections if each.reads is None):
            if _is_extended_in_doubt(connection.code[0], instance.symbol):
                yield (
                    connection,
                    f"an expression that is narrower than its port {connection.drives.name}",
                )


def sliding_updates(code: Any) -> Iterator[str]:
    for update in (each for each in updates(code) if getattr(each, "isCompound", True)):
        parts = nodes(target_of(update), _Expression.RangeSelect)
        if any(_varies(part.left, _counters(code)) for part in parts):
            yield "an update of a part that may lie partly out of range"
    for part in (part for each in updates(code) for part in nodes(target_of(each), *_SELECTS)):
        if _may_spill(part, code) and _reaches_past(part):
            yield _SPILL


def _reaches_past(select: Any) -> bool:
    """Whether its index is narrow, and some value of it leaves the element."""
    is_part = select.kind == _Expression.RangeSelect
    if (width := _own_width(index_of(select))) >= _INTEGER_BITS:
        return False
    spare = select.type.fixedRange.width - 1 if is_part else 0
    low = -spare if is_part and select.selectionKind.name == "IndexedDown" else 0
    bounds = select.value.type.fixedRange
    return bool(low < bounds.lower or low + spare + (1 << width) - 1 > bounds.upper)


def widths_in_doubt(code: Code) -> Iterator[tuple[Any, str]]:
    """With the block, assignment or routine that holds each."""
    for site in (site for kind in _SELECTS for site in code.sites[kind]):
        if _wraps_into_range(site.node, site.owner):
            yield site.owner, "an unsigned index that simulators let go below zero"
    for site in code.sites[_Expression.Conversion]:
        value, kind = site.node.operand, site.node.type
        is_widened = kind.isEnum and site.node.isImplicit and value.type.bitWidth < kind.bitWidth
        if is_widened and _sized_with(value):
            yield site.owner, "an expression that is narrower than the enum that it sets"
    for site in (each for each in code.sites[_Expression.BinaryOp] if each.node.op.name == "Power"):
        power, counters = site.node.right, _counters(getattr(site.owner, "body", site.node))
        if power.type.isSigned and _own_width(power) < _INTEGER_BITS and _varies(power, counters):
            yield site.owner, "a power that may be negative"
    # Tools work what is tested out in its own width, in each member's, or in the widest.
    for site in code.sites[_Expression.Inside]:
        if _grows(tested := site.node.left) and _own_width(tested) < tested.type.bitWidth:
            yield site.owner, "arithmetic that is narrower than the set that it is tested against"


def _wraps_into_range(select: Any, owner: Any) -> bool:
    """By the standard `v[i - 1 +: 2]` is all x at i = 0, but simulators give it `v[0]`."""
    is_part = select.kind == _Expression.RangeSelect
    index = bare(index_of(select))
    is_difference = isinstance(index, ast.BinaryExpression) and index.op.name == "Subtract"
    if not is_difference or index.type.isSigned or index.type.bitWidth < _INTEGER_BITS:
        return False
    if (taken := ConstantFolder(owner).number(index.right)) is None:
        return False
    is_up = is_part and select.selectionKind.name == "IndexedUp"
    reach = select.type.fixedRange.width - 1 if is_up else 0
    lands = select.value.type.hasFixedRange and reach - taken >= select.value.type.fixedRange.lower
    return taken > 0 and lands and _varies(index, _counters(getattr(owner, "body", select)))


def by_simulators(design: Processes) -> Found:
    for connection, what in narrow_connections(design):
        yield what, bare(connection.code[0]).syntax, connection.symbol
    for owner, code in _code(design):
        for select in _variable_selects(code, owner):
            if select.value.type.isUnpackedArray and (fault := _index_fault(select)):
                yield fault, bare(select.selector).syntax, owner
        for assignment in nodes(code, _Expression.Assignment):
            if getattr(assignment.left, "sliceSize", 0) > 1:
                yield "an assignment to a stream of slices", assignment.left.syntax, owner
            if any(_may_spill(part, code) for part in nodes(assignment.left, *_SELECTS)):
                yield _SPILL, owner.syntax, owner


def _may_spill(select: Any, code: Any) -> bool:
    """By the standard such a write is dropped; simulators let it reach the element beside."""
    outer = getattr(select.value, "value", None) if isinstance(select.value, SELECTS) else None
    if outer is None or not outer.type.isIntegral:
        return False
    is_part = select.kind == _Expression.RangeSelect
    if not _varies(index := index_of(select), _counters(code)):
        return False
    bounds = select.value.type.fixedRange
    is_inside = bounds.lower == 0 and 1 << _own_width(index) <= bounds.width
    return is_part or index.type.isSigned or not is_inside


def _counters(code: Any) -> set[Any]:
    loops = nodes(code, ast.StatementKind.ForLoop)
    found = {name.symbol for loop in loops for step in loop.steps for name in _names(step)[:1]}
    each = nodes(code, ast.StatementKind.ForeachLoop)
    return found | {
        dim.loopVar for loop in each for dim in loop.loopDims if dim.loopVar is not None
    }


def _varies(index: Any, counters: set[Any]) -> bool:
    """Even when the loops are unrolled."""
    signals = {name.symbol for name in _names(index) if name.symbol.kind.name != "Parameter"}
    return bool(signals - counters)


def _code(design: Processes) -> Iterator[tuple[Any, Any]]:
    yield from ((process.symbol, code) for process in design.all for code in process.code)
    yield from ((routine, routine.body) for routine in design.routines.called)


def _variable_selects(code: Any, owner: Any) -> Iterator[Any]:
    """All but those of one bit from a plain vector."""
    for select in nodes(code, _Expression.ElementSelect):
        whole = select.value
        is_plain = isinstance(whole, NAMES) and whole.type.isIntegral and select.type.bitWidth == 1
        if not is_plain and not ConstantFolder(owner).is_constant(select.selector):
            yield select


def _index_fault(select: Any) -> str | None:
    width = _own_width(select.selector)
    if select.selector.type.isSigned and width <= select.value.type.fixedRange.upper.bit_length():
        return "a signed index whose negative values look like addresses"
    if width < _INTEGER_BITS and _grows(select.selector):
        return "an index that wraps round in some simulators only"
    return None


def _is_extended_in_doubt(value: Any, owner: Any) -> bool:
    """Some tools work such a value out in its own width first, and fill the rest with zeros."""
    if not value.type.isIntegral or isinstance(inner := bare(value), NAMES):
        return False
    if (width := _own_width(value)) >= value.type.bitWidth:
        return False
    if (number := ConstantFolder(owner).number(value)) is not None:
        return (
            not 0 <= number < 1 << width - (inner.kind == _Expression.UnbasedUnsizedIntegerLiteral)
        )
    return _grows(value) or all(leaf.type.isSigned for leaf in _leaves(value))


def _sized_with(node: Any) -> list[Any]:
    """The operands that take their width from this operator's context."""
    if isinstance(node, ast.ConditionalExpression):
        return [node.left, node.right]
    name = node.op.name if isinstance(node, ast.BinaryExpression | ast.UnaryExpression) else ""
    if name in (*_SHIFTS, "Power"):
        return [node.left]
    if name not in (*_GROWING, *_KEEPING):
        return []
    return [node.operand] if isinstance(node, ast.UnaryExpression) else [node.left, node.right]


def _tree(node: Any) -> list[Any]:
    found = [bare(node)]
    for each in found:
        found += map(bare, _sized_with(each))
    return found


def _leaves(node: Any) -> list[Any]:
    return [each for each in _tree(node) if not _sized_with(each)]


def _own_width(node: Any) -> int:
    unsized = _Expression.UnbasedUnsizedIntegerLiteral
    return max(1 if leaf.kind == unsized else int(leaf.type.bitWidth) for leaf in _leaves(node))


def _grows(node: Any) -> bool:
    """Whether more width could give it another value."""
    names = (each.op.name for each in _tree(node) if _sized_with(each) and hasattr(each, "op"))
    return any(name in _GROWING or name.endswith("ShiftLeft") for name in names)


def _names(node: Any) -> list[Any]:
    return nodes(node, _Expression.NamedValue, _Expression.HierarchicalValue)
