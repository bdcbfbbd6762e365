"""Lists what runs in an elaborated design: blocks, wiring, and the routines that they call."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyslang import ast, syntax

from rtlevolve.design.lexical import IDENTIFIER
from rtlevolve.design.slang import Parsed
from rtlevolve.verify.flow import Effects, Flow
from rtlevolve.verify.places import Bits, Evaluator, add, without

_BLOCKS = ("AlwaysBlock", "AlwaysCombBlock", "AlwaysFFBlock", "AlwaysLatchBlock")
_EDGES = (ast.EdgeKind.PosEdge, ast.EdgeKind.NegEdge, ast.EdgeKind.BothEdges)


@dataclass(eq=False)
class Process:
    """An always block, a continuous assignment, a gate, or one connection of an instance."""

    symbol: Any
    code: Sequence[Any]
    effects_of: Callable[[Any], Effects]
    timing: Any = None
    """The event control that a block starts with."""
    drives: Any = None
    """What it sets and reads that its code does not show: a declared net, or an instance's port."""
    reads: Any = None

    @functools.cached_property
    def effects(self) -> Effects:
        effects = Flow(self.symbol, self.effects_of).through(self.code)
        if self.drives is not None:
            effects.always_driven[self.drives] = -1
        if self.reads is not None:
            effects.reads[self.reads] = -1
        return effects

    @functools.cached_property
    def kind(self) -> str:
        is_block = self.symbol.kind == ast.SymbolKind.ProceduralBlock
        return str(self.symbol.procedureKind.name) if is_block else "Wiring"

    @functools.cached_property
    def events(self) -> list[Any]:
        events = getattr(self.timing, "events", [self.timing])
        return [each for each in events if isinstance(each, ast.SignalEventControl)]

    @functools.cached_property
    def edges(self) -> Bits:
        edges = [each.expr for each in self.events if each.edge in _EDGES]
        return Flow(self.symbol, self.effects_of).through(edges).reads if edges else {}

    @property
    def is_clocked(self) -> bool:
        return any(each.edge in _EDGES for each in self.events)

    def listed(self) -> Bits:
        """The bits of which every change is an event. `a | b` is one event, which may hide both."""
        values, bits = Evaluator(self.symbol), Bits()
        parts = [each.expr for each in self.events if each.iffCondition is None]
        for part in parts:
            if isinstance(part, ast.ConcatenationExpression):
                parts += part.operands
            elif (place := values.place(part)) and place.is_exact:
                add(bits, {place.variable: place.bits})
        return bits

    def has_calls(self) -> bool:
        calls: list[Any] = []
        for code in self.code:
            code.visit(lookup_table={ast.ExpressionKind.Call: calls.append})
        return not all(call.isSystemCall for call in calls)


class Processes:
    """Of one instance of each module at each set of parameter values."""

    def __init__(self, parsed: Parsed) -> None:
        self.all: list[Process] = []
        self.ports: set[Any] = set()
        self.variables: list[Any] = []
        self.routines: dict[Any, Effects] = {}
        """Those called by the processes followed so far, with what they do outside themselves."""
        self._calling: list[Any] = []
        self._bodies: dict[object, Any] = {}
        dotted: list[Any] = []
        parsed.tree.root.visit(lookup_table={syntax.SyntaxKind.ScopedName: dotted.append})
        self._dotted = {name for each in dotted for name in IDENTIFIER.findall(str(each.left))}
        self._body(parsed.top)

    def _body(self, instance: Any) -> Any:
        """The body that stands for this instance's."""
        body = instance.body
        values = (
            getattr(each, "value", None) or each.declaredType.type for each in body.parameters
        )
        # An instance that shares variables with others, and not just ports, stands for itself.
        is_shared = (
            instance.isModule
            and (instance.name or instance.arrayName) not in self._dotted
            and not any(port.kind == ast.SymbolKind.InterfacePort for port in body.portList)
        )
        key = (body.name, *map(str, values)) if is_shared else body
        if key not in self._bodies:
            self._bodies[key] = body
            self.ports.update(getattr(port, "internalSymbol", None) for port in body.portList)
            members = list(body)
            for member in members:
                match member.kind.name:
                    case "InstanceArray":
                        members += member.elements
                    case "GenerateBlockArray" | "GenerateBlock":
                        members += member
                    case "Variable":
                        self.variables.append(member)
                    case _:
                        self.all += list(self._processes(member))
        return self._bodies[key]

    def _processes(self, member: Any) -> Iterator[Process]:
        process = functools.partial(Process, member, effects_of=self._effects_of)
        match member.kind.name:
            case "ProceduralBlock" if member.syntax.kind.name in _BLOCKS:
                if isinstance(member.body, ast.TimedStatement):
                    yield process([member.body.stmt], timing=member.body.timing)
                else:
                    yield process([member.body])
            case "ContinuousAssign":
                yield process([member.assignment])
            case "Net" if member.initializer is not None:
                yield process([member.initializer], drives=member)
            case "PrimitiveInstance":
                yield process(list(member.portConnections))
            case "UninstantiatedDef":
                yield process(
                    [each.expr for each in member.portConnections if hasattr(each, "expr")]
                )
            case "Instance":
                body = self._body(member)
                for port, twin in zip(member.body.portList, body.portList, strict=True):
                    if port.kind != ast.SymbolKind.Port:
                        continue
                    connection = member.getPortConnection(port)
                    if connection is not None and (code := connection.expression) is not None:
                        inner, way = twin.internalSymbol, port.direction.name
                        drives, reads = (None if way == each else inner for each in ("Out", "In"))
                        yield process([code], drives=drives, reads=reads)

    def _effects_of(self, routine: Any) -> Effects:
        if routine in self._calling:
            is_plain = routine is self._calling[-1] and _is_automatic(routine)
            if not is_plain:
                self.routines[routine].faults.add("a recursion that is static or indirect")
        elif routine not in self.routines:
            self.routines[routine] = found = Effects()
            self._calling.append(routine)
            self.routines[routine] = self._follow(routine)
            self.routines[routine].faults |= found.faults
            self._calling.pop()
        return self.routines[routine]

    def _follow(self, routine: Any) -> Effects:
        given = [each for each in routine.arguments if each.direction.name != "Out"]
        results = [each for each in routine.arguments if each not in given]
        results += filter(None, [routine.returnValVar])
        defaults = [each.defaultValue for each in given]
        inside = Flow(routine, self._effects_of).through([*defaults, routine.body], given)
        declared = [*routine.arguments, *results]
        kinds = (ast.SymbolKind.Variable, ast.SymbolKind.Iterator)
        routine.visit(lookup_table=dict.fromkeys(kinds, declared.append))
        own = dict.fromkeys(declared, -1)

        left = without(dict.fromkeys(results, -1), inside.always_set)
        add(left, inside.reads)
        for variable in own:
            written = inside.blocking.get(variable, 0) | inside.nonblocking.get(variable, 0)
            is_static = getattr(variable, "lifetime", None) == ast.VariableLifetime.Static
            if is_static and left.get(variable, 0) & written:
                inside.faults.add(f"a function or task that keeps {variable.name} between calls")
        outside = _outside(inside, own)
        if routine.subroutineKind == ast.SubroutineKind.Function:
            for variable in outside.blocking | outside.nonblocking:
                outside.faults.add(f"a function that sets {variable.name}, which is not its own")
        return outside


def _is_automatic(routine: Any) -> bool:
    return bool(routine.defaultLifetime == ast.VariableLifetime.Automatic)


def _outside(effects: Effects, own: Bits) -> Effects:
    return replace(
        effects,
        reads=without(effects.reads, own),
        blocking=without(effects.blocking, own),
        nonblocking=without(effects.nonblocking, own),
        always_set=without(effects.always_set, own),
        always_driven=without(effects.always_driven, own),
        stale=effects.stale - own.keys(),
        idle=[_outside(each, own) for each in effects.idle],
    )
