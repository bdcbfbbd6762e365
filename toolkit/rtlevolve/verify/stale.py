"""Finds combinational blocks that read a bit before they set it, with their loops unrolled.

A simulator then sees the value from the block's last pass, and synthesis that from this one.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from pyslang import SVInt, ast

from rtlevolve.design.slang import Parsed
from rtlevolve.verify.hazards import Hazard, plain_text

_MOST_TURNS = 1 << 16
"""Of all the loops in one block."""
_NAMES = (ast.NamedValueExpression, ast.HierarchicalValueExpression)
_EDGES = (ast.EdgeKind.PosEdge, ast.EdgeKind.NegEdge, ast.EdgeKind.BothEdges)
_SELECTS = (ast.ElementSelectExpression, ast.RangeSelectExpression, ast.MemberAccessExpression)

_Bits = dict[Any, int]
"""A mask for each variable."""


def stale_reads(parsed: Parsed) -> Iterator[Hazard]:
    found: dict[tuple[str, str, str], Any] = {}
    for body, block in _blocks(parsed.top.body, set()):
        flow = _Flow(block)
        flow.run(block.body)
        for name in sorted(flow.stale):
            found[body.name, name, plain_text(block.syntax)] = block.location
    for (_, name, text), location in found.items():
        yield Hazard(f"a combinational block that reads {name} before it sets it", text, location)


def _blocks(body: Any, seen: set[object]) -> Iterator[tuple[Any, Any]]:
    """Those without a clock, in one instance of each module at each set of values."""
    values = (getattr(each, "value", None) or each.declaredType.type for each in body.parameters)
    if (key := (body.name, *map(str, values))) in seen:
        return
    seen.add(key)
    members = list(body)
    for member in members:
        match member.kind.name:
            case "Instance":
                yield from _blocks(member.body, seen)
            case "InstanceArray":
                members += member.elements[:1]
            case "GenerateBlockArray":
                members += member.entries
            case "GenerateBlock" if not member.isUninstantiated:
                members += member
            case "ProceduralBlock" if member.procedureKind.name.startswith("Always"):
                timing = getattr(member.body, "timing", None)
                events = getattr(timing, "events", [timing])
                if not any(getattr(each, "edge", None) in _EDGES for each in events):
                    yield body, member


class _Flow:
    def __init__(self, block: Any) -> None:
        self.stale: set[str] = set()
        self._context = ast.EvalContext(block, ast.EvalFlags.IsScript)
        self._context.pushEmptyFrame()
        self._counters: set[Any] = set()
        self._set: _Bits = {}
        """On every path to here."""
        self._early: _Bits = {}
        """Read on some path to here, while not set."""
        self._at_breaks: list[_Bits] = []
        self._at_disables: list[_Bits] = []
        self._turns_left = _MOST_TURNS

    def run(self, node: Any) -> None:
        if node is not None:
            node.visit(self._enter)

    def _enter(self, node: Any) -> Any:
        if isinstance(node, ast.AssignmentExpression):
            self.run(node.right)
            if node.isCompound:
                self.run(node.left)
            self._write(node.left, blocking=not node.isNonBlocking)
        elif isinstance(node, ast.UnaryExpression) and "crement" in node.op.name:
            self.run(node.operand)
            self._write(node.operand, blocking=True)
        elif isinstance(node, (*_NAMES, *_SELECTS)):
            variable, bits, _ = self._place(node)
            self._early[variable] = self._early.get(variable, 0) | bits & ~self._set.get(
                variable, 0
            )
        elif isinstance(node, ast.VariableDeclStatement) and node.symbol.initializer is not None:
            self.run(node.symbol.initializer)
            # A static variable takes its first value once, and not in each pass.
            if node.symbol.lifetime == ast.VariableLifetime.Automatic:
                self._set[node.symbol] = -1
        elif isinstance(node, ast.CallExpression) and not node.isSystemCall:
            self._call(node)
        elif isinstance(node, ast.BreakStatement | ast.ContinueStatement):
            self._at_breaks.append(dict(self._set))
        elif isinstance(node, ast.DisableStatement):
            self._at_disables.append(dict(self._set))
        elif isinstance(node, ast.BlockStatement):
            earlier = len(self._at_disables)
            self.run(node.body)
            self._join(self._at_disables[earlier:])
        elif isinstance(node, ast.ConditionalStatement) and len(node.conditions) == 1:
            self.run(test := node.conditions[0].expr)
            known = self._value(test)
            arms = [node.ifTrue, node.ifFalse]
            self._either(arms if known is None else [arms[not known]])
        elif isinstance(node, ast.CaseStatement):
            for test in (node.expr, *(label for item in node.items for label in item.expressions)):
                self.run(test)
            self._either([*(item.stmt for item in node.items), node.defaultCase])
        elif isinstance(node, ast.ForLoopStatement):
            self._unroll(node)
        elif isinstance(node, ast.Statement) and node.kind.name.endswith("Loop"):
            self.run(getattr(node, "cond", None) or getattr(node, "count", None))
            self._repeat([node.body])
        else:
            return ast.VisitAction.Advance
        return ast.VisitAction.Skip

    def _either(self, arms: Sequence[Any]) -> None:
        before, sets, early = (self._set, self._early), [], dict(self._early)
        for arm in arms:
            self._set, self._early = map(dict, before)
            self.run(arm)
            sets.append(self._set)
            early |= {name: bits | early.get(name, 0) for name, bits in self._early.items()}
        self._set, self._early = sets[0], early
        self._join(sets[1:])

    def _join(self, other_paths: Sequence[_Bits]) -> None:
        for other in other_paths:
            self._set = {name: bits & other.get(name, 0) for name, bits in self._set.items()}

    def _call(self, call: Any) -> None:
        """Every argument is copied in before any is copied out."""
        places = [
            each.left if isinstance(each, ast.AssignmentExpression) else each
            for each in call.arguments
        ]
        passed = list(zip(call.subroutine.arguments, places, strict=True))
        for formal, place in passed:
            if formal.direction != ast.ArgumentDirection.Out:
                self.run(place)
        for formal, place in passed:
            if formal.direction != ast.ArgumentDirection.In:
                self._write(place, blocking=True)

    def _unroll(self, loop: Any) -> None:
        starts = {each: each.initializer for each in loop.loopVars}
        for each in loop.initializers:
            self.run(each)
            if isinstance(getattr(each, "left", None), _NAMES):
                starts[each.left.symbol] = each.right
        for counter, start in starts.items():
            self._set[counter] = -1
            if self._value(start) is not None:
                self._context.createLocal(counter, start.eval(self._context))
                self._counters.add(counter)
        outer, self._at_breaks = self._at_breaks, []
        while (going := self._value(loop.stopExpr)) and self._turns_left > 0:
            self._turns_left -= 1
            self.run(loop.body)
            # What follows a jump may never run, in this turn or a later one.
            self._join(self._at_breaks)
            self._at_breaks = [dict(self._set)] if self._at_breaks else []
            is_counted = self._counters.issuperset(starts)
            if not is_counted or None in [self._value(step) for step in loop.steps]:
                going = None
                break
        for counter in starts:
            self._forget(counter)
        if going != 0:
            self._repeat([loop.stopExpr, loop.body, *loop.steps])
        self._at_breaks = outer

    def _repeat(self, parts: Sequence[Any]) -> None:
        """For turns that cannot be counted. A second one shows what the first has read."""
        before, earlier = dict(self._set), len(self._at_breaks)
        for _ in range(2):
            for part in parts:
                self.run(part)
            self._set = dict(before)
        del self._at_breaks[earlier:]

    def _forget(self, variable: Any) -> None:
        if variable in self._counters:
            self._counters.remove(variable)
            self._context.deleteLocal(variable)

    def _write(self, target: Any, *, blocking: bool) -> None:
        if isinstance(target, ast.ConcatenationExpression):
            for part in target.operands:
                self._write(part, blocking=blocking)
            return
        variable, bits, is_exact = self._place(target)
        if blocking and variable is not None:
            self._forget(variable)
            if bits & self._early.get(variable, 0):
                self.stale.add(variable.name)
            self._set[variable] = self._set.get(variable, 0) | bits * is_exact

    def _place(self, node: Any) -> tuple[Any, int, bool]:
        """The variable, the bits of it that may be meant, and whether all of those are."""
        if isinstance(node, _NAMES):
            return node.symbol, _ones(node), True
        if not isinstance(node, _SELECTS):
            self.run(node)
            return None, 0, False
        variable, bits, is_exact = self._place(node.value)
        if (offset := self._offset(node)) is None or not is_exact:
            return variable, bits, False
        return variable, bits & _ones(node) * (bits & -bits) << offset, True

    def _offset(self, select: Any) -> int | None:
        """In bits, within what it selects from. It reads any indices."""
        whole = select.value.type
        if isinstance(select, ast.MemberAccessExpression):
            return getattr(select.member, "bitOffset", None)
        is_element = isinstance(select, ast.ElementSelectExpression)
        indices = [select.selector] if is_element else [select.left, select.right]
        for index in indices:
            self.run(index)
        values = [value for value in map(self._value, indices) if value is not None]
        if len(values) < len(indices) or not whole.hasFixedRange:
            return None
        kind = "Simple" if is_element else select.selectionKind.name
        low = {"Simple": min(values), "IndexedUp": values[0]}.get(kind, values[0] - values[-1] + 1)
        bounds = whole.fixedRange
        offset: int = (low - bounds.lower) * (whole.selectableWidth // bounds.width)
        return offset if 0 <= offset < whole.selectableWidth else None

    def _value(self, node: Any) -> int | None:
        value = None if node is None else node.eval(self._context).value
        return int(value) if isinstance(value, SVInt) and not value.hasUnknown else None


def _ones(node: Any) -> int:
    width: int = node.type.selectableWidth
    return (1 << width) - 1
