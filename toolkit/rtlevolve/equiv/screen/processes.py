"""Lists what runs in an elaborated design: its blocks and its wiring, module by module."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyslang import ast, syntax

from rtlevolve.equiv.screen.dataflow import DataFlow, Effects
from rtlevolve.equiv.screen.lvalues import NAMES, SELECTS, Bits, ConstantFolder, add
from rtlevolve.equiv.screen.routines import Routines
from rtlevolve.hdl.elaboration.elaborated import Expression, nodes, statements
from rtlevolve.hdl.lexical import IDENTIFIER
from rtlevolve.hdl.reading.respell_blocks import first_wait
from rtlevolve.hdl.slang import Parsed

_Kind = syntax.SyntaxKind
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
        effects = DataFlow(self.symbol, self.effects_of).through(self.code)
        if self.drives is not None:
            effects.blocking[self.drives] = effects.always_driven[self.drives] = -1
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
        return DataFlow(self.symbol, self.effects_of).through(edges).reads if edges else {}

    @property
    def is_clocked(self) -> bool:
        return any(each.edge in _EDGES for each in self.events)

    @property
    def is_combinational(self) -> bool:
        return self.kind != "Wiring" and not self.is_clocked

    def listed(self) -> Bits:
        """The bits of which every change is an event. `a | b` is one event, which may hide both."""
        values, bits = ConstantFolder(self.symbol), Bits()
        parts = [each.expr for each in self.events if each.iffCondition is None]
        for part in parts:
            if isinstance(part, ast.ConcatenationExpression):
                parts += part.operands
            elif (place := values.place(part)) and place.is_exact:
                add(bits, {place.variable: place.bits})
        return bits

    def targets(self) -> list[Any]:
        """What it assigns to, found without following its paths."""
        lefts = (each.left for each in self._nodes(Expression.Assignment))
        names = (_root(part) for left in lefts for part in getattr(left, "operands", [left]))
        return [name.symbol for name in names if isinstance(name, NAMES)]

    def has_calls(self) -> bool:
        return not all(call.isSystemCall for call in self._nodes(Expression.Call))

    def _nodes(self, kind: Any) -> Iterator[Any]:
        return (node for code in self.code for node in nodes(code, kind))


def _root(target: Any) -> Any:
    while isinstance(target, SELECTS):
        target = target.value
    return target


@dataclass(eq=False)
class ModuleBody:
    """One instance's body, which stands for all those with its parameter values."""

    body: Any
    processes: list[Process] = field(default_factory=list)
    instances: list["Instance"] = field(default_factory=list)
    generate_blocks: list[Any] = field(default_factory=list)


@dataclass(eq=False)
class Instance:
    symbol: Any
    module: ModuleBody
    effects_of: Callable[[Any], Effects]

    @functools.cached_property
    def connections(self) -> list[Process]:
        """Made on demand, since a large array has so many."""
        found = []
        for port, twin in zip(self.symbol.body.portList, self.module.body.portList, strict=True):
            connection = port.kind == ast.SymbolKind.Port and self.symbol.getPortConnection(port)
            if connection and (code := connection.expression) is not None:
                inner, way = twin.internalSymbol, port.direction.name
                drives, reads = (None if way == each else inner for each in ("Out", "In"))
                found.append(Process(self.symbol, [code], self.effects_of, None, drives, reads))
        return found


class Processes:
    def __init__(self, parsed: Parsed) -> None:
        self.parsed = parsed
        self.modules: dict[object, ModuleBody] = {}
        self.ports: set[Any] = set()
        self.variables: list[Any] = []
        self.parameters: list[Any] = []
        self.routines = Routines()
        dotted: list[Any] = []
        functions: list[Any] = []
        wanted = {_Kind.ScopedName: dotted.append, _Kind.FunctionDeclaration: functions.append}
        parsed.tree.root.visit(lookup_table=wanted)
        self._has_functions = bool(functions)
        self._dotted = {name for each in dotted for name in IDENTIFIER.findall(str(each.left))}
        self.top_down: list[ModuleBody] = []
        """Each module after all those that instantiate it."""
        self.top = self._module(parsed.top)

    @functools.cached_property
    def all(self) -> list[Process]:
        found = []
        for module in self.modules.values():
            found += module.processes
            found += [each for instance in module.instances for each in instance.connections]
        return found

    @functools.cached_property
    def blocks(self) -> list[Process]:
        inside = (each for module in self.modules.values() for each in module.processes)
        return [each for each in inside if each.kind != "Wiring"]

    def wiring_with_calls(self) -> list[Process]:
        processes = self.all if self._has_functions else []
        return [each for each in processes if each.kind == "Wiring" and each.has_calls()]

    def _module(self, instance: Any) -> ModuleBody:
        body = instance.body
        values = (getattr(p, "value", None) or p.declaredType.type for p in body.parameters)
        # An instance that shares variables with others, and not just ports, stands for itself.
        is_shared = (
            instance.isModule
            and (instance.name or instance.arrayName) not in self._dotted
            and not any(port.kind == ast.SymbolKind.InterfacePort for port in body.portList)
        )
        key = (body.name, *map(str, values)) if is_shared else body
        if key in self.modules:
            return self.modules[key]
        self.modules[key] = module = ModuleBody(body)
        self.ports.update(getattr(port, "internalSymbol", None) for port in body.portList)
        members = list(body)
        for member in members:
            match member.kind.name:
                case "InstanceArray":
                    members += member.elements
                case "GenerateBlockArray":
                    members += member
                case "GenerateBlock":
                    module.generate_blocks.append(member)
                    members += member
                case "Variable":
                    self.variables.append(member)
                case "Parameter":
                    self.parameters.append(member)
                case "Instance":
                    inside = self._module(member)
                    module.instances.append(Instance(member, inside, self.routines.effects_of))
                case _:
                    module.processes += self._processes(member)
        self.top_down.insert(0, module)
        return module

    def _processes(self, member: Any) -> Iterator[Process]:
        process = functools.partial(Process, member, effects_of=self.routines.effects_of)
        match member.kind.name:
            # A branch that is not taken may make no sense at these parameter values.
            case "ProceduralBlock" if member.syntax.kind.name in _BLOCKS and not member.body.bad:
                if isinstance(member.body, ast.TimedStatement):
                    yield process([member.body.stmt], timing=member.body.timing)
                elif (wait := first_wait(member)) is not None:
                    parts = (s.stmt if s is wait else s for s in statements(member.body))
                    yield process(list(parts), timing=wait.timing)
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


@functools.lru_cache(maxsize=4)
def processes_of(parsed: Parsed) -> Processes:
    return Processes(parsed)
