"""Indexes the code that a design's circuit is built from, by kind of node.

Left out is what no circuit comes of: constant expressions, branches that constants rule out,
routines that nothing calls, and the insides of assertions, system tasks and black boxes.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from pyslang import SVInt, ast

from rtlevolve.hdl.slang import Parsed

Symbol, Statement, Expression = ast.SymbolKind, ast.StatementKind, ast.ExpressionKind
NAMES = (Expression.NamedValue, Expression.HierarchicalValue)
SELECTS = (Expression.ElementSelect, Expression.RangeSelect, Expression.MemberAccess)
LOOPS = (
    Statement.ForLoop,
    Statement.ForeachLoop,
    Statement.WhileLoop,
    Statement.DoWhileLoop,
    Statement.RepeatLoop,
    Statement.ForeverLoop,
)
BOX = "black box"
"""A kind of our own, for the instances whose inside is not read."""
WILDCARDS = {"WildcardJustZ": "z", "WildcardXOrZ": "xz", "Inside": "xz"}
"""The digits of a label that match anything, by the kind of case."""
LOADS = ("$readmemh", "$readmemb")
_ASSERTIONS = (Statement.ImmediateAssertion, Statement.ConcurrentAssertion)
_ESCAPED = re.compile(r"\\(\S+) ")


class InstanceSite(NamedTuple):
    node: Any
    owner: Any
    """The block, assignment, declaration, instance or routine whose code this is."""
    at_start: bool = False
    """It gives power-up values: it is in an initial block or a declared value, or is called so."""


class Code:
    """Instances that slang takes to be alike are there once."""

    def __init__(self, parsed: Parsed) -> None:
        self.parsed = parsed
        self.sites: defaultdict[Any, list[InstanceSite]] = defaultdict(list)
        self.unknowns: list[InstanceSite] = []
        """The constants that hold an x or a z."""
        self._instances: defaultdict[Any, list[Any]] = defaultdict(list)
        self._called: set[tuple[Any, bool]] = set()
        self._prefixes = {parsed.top.body: [""]}

    def place(self, node: Any) -> str:
        is_symbol = isinstance(node, ast.Symbol)
        return self.parsed.place(node.location if is_symbol else node.sourceRange.start)

    def paths(self, symbol: Any) -> list[str]:
        """Its dotted name below the top, in each instance."""
        if (body := symbol.parentScope.containingInstance) is None:
            return []
        if body not in self._prefixes:
            above = self._instances[body] or [body.parentInstance]
            self._prefixes[body] = [f"{path}." for each in above for path in self.paths(each)]
        return [prefix + path_within(symbol, body) for prefix in self._prefixes[body]]

    def add_scope(self, scope: Any) -> None:
        members = list(scope)
        for member in members:
            kind = member.kind
            if kind in (Symbol.GenerateBlock, Symbol.GenerateBlockArray):
                members += () if member.isUninstantiated else member
            elif kind == Symbol.InstanceArray:
                members += member.elements
            elif kind != Symbol.Subroutine:
                self._add_member(member)

    def _add_member(self, member: Any) -> None:
        kind = member.kind
        self.sites[kind].append(InstanceSite(member, member))
        if kind == Symbol.ProceduralBlock and member.procedureKind.name != "Final":
            self._walk(member.body, member, member.procedureKind.name == "Initial")
        elif kind == Symbol.ContinuousAssign:
            self._walk(member.assignment, member)
        elif kind in (Symbol.Net, Symbol.Variable):
            self._walk(member.initializer, member, kind == Symbol.Variable)
        elif kind == Symbol.PrimitiveInstance:
            for connection in member.portConnections:
                self._walk(connection, member)
        elif kind == Symbol.Instance:
            for connection in member.portConnections:
                if connection.port.kind != Symbol.InterfacePort:
                    self._walk(connection.expression, member)
            if is_box(member, self.parsed.design.blackboxes):
                self.sites[BOX].append(InstanceSite(member, member))
                return
            body = member.body if member.canonicalBody is None else member.canonicalBody
            self._instances[body].append(member)
            if len(self._instances[body]) == 1:
                self.add_scope(body)

    def _walk(self, root: Any, owner: Any, at_start: bool = False) -> None:
        if root is None:
            return
        context = ast.EvalContext(owner)

        def enter(node: Any) -> Any:
            site = InstanceSite(node, owner, at_start)
            if isinstance(node, ast.Expression):
                goes_in = self._add_expression(site, context)
            else:
                goes_in = not isinstance(node, ast.Statement) or self._add_statement(site, context)
            return ast.VisitAction.Advance if goes_in else ast.VisitAction.Skip

        root.visit(enter)

    def _add_expression(self, site: InstanceSite, context: Any) -> bool:
        node = site.node
        if not node.type.isVoid and (value := node.eval(context)):
            self.unknowns += [site] * value.hasUnknown()
            return False
        self.sites[node.kind].append(site)
        is_call = node.kind == Expression.Call and not node.isSystemCall
        if is_call and (node.subroutine, site.at_start) not in self._called:
            routine = node.subroutine
            self._called.add((routine, site.at_start))
            self.sites[Symbol.Subroutine].append(InstanceSite(routine, routine, site.at_start))
            self._walk(routine.body, routine, site.at_start)
        return True

    def _add_statement(self, site: InstanceSite, context: Any) -> bool:
        node, kind = site.node, site.node.kind
        if kind == Statement.Conditional and len(node.conditions) == 1:
            value = node.conditions[0].expr.eval(context)
            if value and not value.hasUnknown() and node.conditions[0].pattern is None:
                self._walk(node.ifTrue if value.isTrue() else node.ifFalse, *site[1:])
                return False
        self.sites[kind].append(site)
        if kind == Statement.VariableDeclaration:
            self._walk(node.symbol.initializer, site.owner, site.at_start or is_static(node.symbol))
        return kind not in _ASSERTIONS and not is_system_task(node)


@functools.lru_cache(maxsize=8)
def code_of(parsed: Parsed) -> Code:
    code = Code(parsed)
    code.add_scope(parsed.top.body)
    for package in parsed.compilation.getPackages():
        values = (each for each in package if each.kind == Symbol.Parameter)
        code.sites[Symbol.Parameter] += (InstanceSite(each, each) for each in values)
    return code


def path_within(symbol: Any, body: Any) -> str:
    """As Yosys spells it, with no escapes."""
    return _ESCAPED.sub(r"\1", symbol.hierarchicalPath.removeprefix(f"{body.hierarchicalPath}."))


def is_box(instance: Any, blackboxes: tuple[str, ...]) -> bool:
    definition = instance.definition
    attributes = (spec for each in definition.syntax.attributes for spec in each.specs)
    marked = any(hasattr(a, "name") and a.name.valueText == "blackbox" for a in attributes)
    return marked or definition.name in blackboxes or bool(definition.cellDefine)


def is_static(variable: Any) -> bool:
    return bool(getattr(variable, "lifetime", None) != ast.VariableLifetime.Automatic)


def is_system_task(statement: Any) -> bool:
    """One that only a simulator runs, such as `$display`."""
    if statement.kind != Statement.ExpressionStatement:
        return False
    call = statement.expr
    return call.kind == Expression.Call and call.isSystemCall and call.subroutineName not in LOADS


def constant(node: Any, owner: Any) -> SVInt | None:
    value = node.eval(ast.EvalContext(owner)).value
    return value if isinstance(value, SVInt) else None


def bare(node: Any) -> Any:
    """Without the conversions that its context adds."""
    while node.kind == Expression.Conversion and node.isImplicit:
        node = node.operand
    return node


def nodes(root: Any, *kinds: Any) -> list[Any]:
    found: list[Any] = []
    root.visit(lookup_table=dict.fromkeys(kinds, found.append))
    return found


def labels_of(case: Any) -> list[Any]:
    return [label for item in case.items for label in item.expressions]


def index_of(select: Any) -> Any:
    """Of an element, or of the first end of a part."""
    return select.left if select.kind == Expression.RangeSelect else select.selector


def indices(bounds: Any) -> range:
    """From left to right."""
    step = 1 if bounds.left <= bounds.right else -1
    return range(bounds.left, bounds.right + step, step)


def target_of(node: Any) -> Any:
    """What an assignment, `++` or `--` sets; None for any other expression."""
    if node.kind == Expression.Assignment:
        return node.left
    return node.operand if node.kind == Expression.UnaryOp and "crement" in node.op.name else None


def updates(root: Any) -> list[Any]:
    """Every assignment, `++` and `--`."""
    found = nodes(root, Expression.Assignment, Expression.UnaryOp)
    return [each for each in found if target_of(each) is not None]


def names_set(update: Any) -> Iterator[Any]:
    """The name at the root of each part of its target."""
    parts = [target_of(update)]
    for part in parts:
        if part.kind in NAMES:
            yield part
        elif part.kind in SELECTS:
            parts.append(part.value)
        elif part.kind == Expression.Concatenation:
            parts += part.operands
        elif part.kind == Expression.Streaming:
            parts += [stream.operand for stream in part.streams]
        elif part.kind == Expression.SimpleAssignmentPattern:
            parts += [element.left for element in part.elements]
        elif part.kind == Expression.Conversion:
            parts.append(part.operand)


def variables_set(root: Any) -> set[Any]:
    return {name.symbol for update in updates(root) for name in names_set(update)}


def events(timing: Any) -> list[Any]:
    return list(timing.events) if timing.kind == ast.TimingControlKind.EventList else [timing]


def edges(block: Any) -> list[Any]:
    """The `posedge` and `negedge` events that an always block starts with."""
    if block.kind != Symbol.ProceduralBlock or block.body.kind != Statement.Timed:
        return []
    signals = (e for e in events(block.body.timing) if e.kind == ast.TimingControlKind.SignalEvent)
    return [event for event in signals if event.edge != ast.EdgeKind.None_]


def statements(statement: Any) -> list[Any]:
    """Those directly within `begin` and `end`, or else itself. Declarations are among them."""
    body = statement.body if statement.kind == Statement.Block else statement
    return list(body.list) if body.kind == Statement.List else [body]
