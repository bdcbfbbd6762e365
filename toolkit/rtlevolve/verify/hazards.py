"""Finds procedural code that a simulator runs differently from what synthesis builds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pyslang import ast, syntax

from rtlevolve.design import lexical

_Kind = syntax.SyntaxKind
_NAMES = (_Kind.IdentifierName, _Kind.IdentifierSelectName)
_BLOCKS = (_Kind.AlwaysBlock, _Kind.AlwaysCombBlock, _Kind.AlwaysFFBlock)
_LITERAL_SELECT = re.compile(r"\[(\d{1,4})(?::(\d{1,4}))?\]")
_EDGE = re.compile(r"\b(?:pos|neg)?edge\b\W*(\w*)")
_DECLARATIONS = (_Kind.NetDeclaration, _Kind.DataDeclaration, _Kind.PortDeclaration)


@dataclass(frozen=True)
class Hazard:
    what: str
    text: str
    """Tells this one from others of its kind, wherever in the file it stands."""
    location: Any = field(compare=False)


def plain_text(node: Any) -> str:
    return " ".join(lexical.without_comments(str(node)).split())


def nodes_of(root: Any, *kinds: Any) -> list[Any]:
    found: list[Any] = []
    root.visit(lookup_table=dict.fromkeys(kinds, found.append))
    return found


def hazards_in(module: Any) -> Iterator[Hazard]:
    signals = _declared(module)
    blocks = [(block, _Flow(block.statement)) for block in nodes_of(module, *_BLOCKS)]
    events = nodes_of(module, _Kind.SignalEventExpression)
    edges = {name for event in events for name in _EDGE.findall(plain_text(event))}
    for block, flow in blocks:
        start = block.sourceRange.start
        timing = getattr(block.statement, "timingControl", None)
        if timing is not None and _EDGE.search(plain_text(timing)):
            for name in sorted(flow.blocking & signals - _declared(block)):
                if readers := _other_readers(module, name, block, blocks):
                    what = f"a race: {name} is set by a blocking assignment at a clock edge"
                    yield Hazard(what, " ".join(readers), start)
            continue
        for name in sorted(flow.nonblocking & edges):
            yield Hazard(f"a race: the clock {name} is set by a nonblocking assignment", "", start)
        inputs = flow.early_reads & signals - flow.blocking
        if timing is not None and timing.kind != _Kind.ImplicitEventControl:
            whole = {n.identifier.valueText for n in nodes_of(timing, _Kind.IdentifierName)}
            if missing := sorted(inputs - whole):
                yield Hazard(f"an event list that lacks {missing[0]}", plain_text(block), start)
        elif timing is not None and not inputs and flow.blocking:
            yield Hazard(
                "an always @* that reads nothing, and so never runs", plain_text(block), start
            )
    for routine in nodes_of(module, _Kind.FunctionDeclaration, _Kind.TaskDeclaration):
        own = _declared(routine) | {d.name.valueText for d in nodes_of(routine, _Kind.Declarator)}
        used = {name.identifier.valueText for name in nodes_of(routine, *_NAMES)}
        if hidden := sorted(used & signals - own):
            what = (
                f"a function or task that uses {', '.join(hidden)} without taking it as an argument"
            )
            yield Hazard(what, plain_text(routine), routine.sourceRange.start)


def _declared(scope: Any) -> set[str]:
    """Nets, variables and ports. A function's own do not count for the module around it."""
    names: set[str] = set()

    def declare(node: Any) -> None:
        declarators = [node.declarator] if hasattr(node, "declarator") else node.declarators
        names.update(d.name.valueText for d in declarators if isinstance(d, syntax.SyntaxNode))

    def enter(node: Any) -> Any:
        return ast.VisitAction.Advance if node is scope else ast.VisitAction.Skip

    table = dict.fromkeys((*_DECLARATIONS, _Kind.ImplicitAnsiPort), declare)
    routines = dict.fromkeys((_Kind.FunctionDeclaration, _Kind.TaskDeclaration), enter)
    scope.visit(lookup_table=table | routines)
    return names


def _other_readers(
    module: Any, name: str, block: Any, blocks: list[tuple[Any, "_Flow"]]
) -> list[str]:
    readers = [other for other, flow in blocks if other is not block and name in flow.early_reads]
    wiring = (_Kind.ContinuousAssign, _Kind.NetDeclaration, _Kind.HierarchyInstantiation)
    ports = (_Kind.ImplicitAnsiPort, _Kind.PortDeclaration)
    for node in nodes_of(module, *wiring, *ports, _Kind.PrimitiveInstantiation):
        text = plain_text(node)
        if name in lexical.IDENTIFIER.findall(text) or ".*" in text:
            readers.append(node)
    return sorted(map(plain_text, readers))


class _Flow:
    """What one pass through a block reads and writes."""

    def __init__(self, statement: Any) -> None:
        self.early_reads: set[str] = set()
        """Read on some path before the block sets them."""
        self.blocking: set[str] = set()
        self.nonblocking: set[str] = set()
        self._walk(getattr(statement, "statement", statement), frozenset())

    def _walk(self, node: Any, assigned: frozenset[str]) -> frozenset[str]:
        if not isinstance(node, syntax.SyntaxNode):
            return assigned
        kind = node.kind.name
        if node.kind in _NAMES:
            name = node.identifier.valueText
            if name not in assigned and _parts(node) - assigned:
                self.early_reads.add(name)
        elif kind.endswith("AssignmentExpression"):
            assigned = self._walk(node.right, assigned)
            if kind not in ("AssignmentExpression", "NonblockingAssignmentExpression"):
                self._walk(node.left, assigned)
            return self._write(node.left, assigned, blocking=not kind.startswith("Nonblocking"))
        elif node.kind == _Kind.ConditionalStatement:
            assigned = self._walk(node.predicate, assigned)
            return self._either([node.statement, node.elseClause], assigned)
        elif node.kind == _Kind.CaseStatement:
            has_default = any(item.kind == _Kind.DefaultCaseItem for item in node.items)
            branches = [*node.items, *[None] * (not has_default)]
            return self._either(branches, self._walk(node.expr, assigned))
        elif node.kind == _Kind.ForLoopStatement:
            for part in (*node.initializers, node.stopExpr, node.statement, *node.steps):
                assigned = self._walk(part, assigned)
            return assigned
        elif node.kind == _Kind.Declarator and node.initializer:
            return self._walk(node.initializer, assigned) | {node.name.valueText}
        for child in node:
            assigned = self._walk(child, assigned)
        return assigned

    def _either(self, branches: list[Any], assigned: frozenset[str]) -> frozenset[str]:
        results = [self._walk(branch, assigned) for branch in branches]
        return frozenset.intersection(*results) if results else assigned

    def _write(self, target: Any, assigned: frozenset[str], *, blocking: bool) -> frozenset[str]:
        if target.kind == _Kind.ConcatenationExpression:
            for part in target.expressions:
                if isinstance(part, syntax.SyntaxNode):
                    assigned = self._write(part, assigned, blocking=blocking)
            return assigned
        if target.kind == _Kind.ScopedName:
            return self._write(target.left, assigned, blocking=blocking)
        if target.kind not in _NAMES:
            return self._walk(target, assigned)
        for selector in getattr(target, "selectors", ()):
            self._walk(selector, assigned)
        name = target.identifier.valueText
        if not blocking:
            self.nonblocking.add(name)
            return assigned
        self.blocking.add(name)
        return assigned | _parts(target)


def _parts(name: Any) -> set[str]:
    """The bits that literal indices select, or else the whole name."""
    whole = name.identifier.valueText
    selects = "".join(map(plain_text, getattr(name, "selectors", ()))).replace(" ", "")
    if not (found := _LITERAL_SELECT.fullmatch(selects)):
        return {whole}
    low, high = sorted((int(found[1]), int(found[2] or found[1])))
    return {f"{whole}[{index}]" for index in range(low, high + 1)}
