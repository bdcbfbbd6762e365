"""A whole design as nodes, flattened across its instances."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from rtlevolve.hdl.ir.nodes import (
    FALSE,
    TRUE,
    Input,
    Node,
    Opaque,
    Register,
    cone,
    substitute,
    unextended,
)
from rtlevolve.hdl.ir.source import Expression, Source


@dataclass(frozen=True)
class Flop:
    """How a register gets its value."""

    next: Node
    """At the clock's edge. It holds every reset and enable, as selects."""
    clock: Node
    rising: bool = True
    reset: Node = FALSE
    """Asynchronous: while it is 1, the register shows `reset_value`."""
    reset_value: int = 0
    initial: Node | None = None
    """The declared power-up value: a constant, in which some bits may be `Unknown`."""


@dataclass(frozen=True)
class UnreadPart:
    """Something that the IR does not look into. What it reads is always observed."""

    description: str
    inputs: tuple[Node, ...]
    outputs: tuple[Opaque, ...]


@dataclass(frozen=True)
class Change:
    """What a rule makes of a circuit. New nodes are built from the circuit's present nodes."""

    values: Mapping[Node, Node] = field(default_factory=dict)
    """Every use of a key gets its value. A register that is a key is dropped."""
    registers: Mapping[Register, Flop] = field(default_factory=dict)
    """New registers, and present ones that load something else. To narrow `r`, add a register
    of the same name, and map `r` to its extension."""

    def settled(self) -> dict[Node, Node]:
        """The values, with none reading a register that is dropped."""
        dropped: dict[Node, Node] = {
            old: new for old, new in self.values.items() if isinstance(old, Register)
        }
        others = {old: new for old, new in self.values.items() if old not in dropped}
        others = dict(zip(others, substitute(others.values(), dropped), strict=True))
        return (
            dict(zip(dropped, substitute(dropped.values(), others | dropped), strict=True)) | others
        )


@dataclass(frozen=True, eq=False)
class Circuit:
    inputs: Mapping[str, Input]
    outputs: Mapping[str, Node]
    registers: Mapping[Register, Flop] = field(default_factory=dict)
    """Those that an output or a boundary depends on. Each word of a small memory is one, and so
    is each part of a variable that is assigned by itself."""
    boundaries: tuple[UnreadPart, ...] = ()
    signals: Mapping[str, Node] = field(default_factory=dict)
    """Every net and variable by its path, whether or not anything depends on it."""
    source: Source | None = None
    assumed: Node = TRUE
    """One bit of the inputs, which the designer promises to be 1 in every cycle."""

    @cached_property
    def observed(self) -> tuple[Node, ...]:
        """What the world outside sees."""
        return (*self.outputs.values(), *(n for each in self.boundaries for n in each.inputs))

    @cached_property
    def roots(self) -> tuple[Node, ...]:
        """What is observed, and what registers read."""
        pins = (pin for f in self.registers.values() for pin in (f.next, f.clock, f.reset))
        return tuple(dict.fromkeys((*self.observed, *pins)))

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Operands come before the nodes that read them."""
        return tuple(cone(self.roots))

    @cached_property
    def users(self) -> Mapping[Node, list[Node]]:
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for operand in dict.fromkeys(node.operands):
                users[operand].append(node)
        return users

    def name(self, node: Node) -> str | None:
        """The designer's name for a node, as a path. That of the outermost module is preferred."""
        return self._names.get(node)

    @cached_property
    def lookups(self) -> frozenset[Node]:
        """The selects that an index into an array makes. Their number follows its size."""
        texts = self.source.occurrences if self.source else ()
        reads = (each for each in texts if isinstance(each, Expression) and each.read)
        return frozenset(
            unextended(each.node)[0]
            for each in reads
            if each.read and each.inputs and each.read.width > each.node.width
        )

    def instance_outputs(self) -> list[tuple[str, Node]]:
        """Of the top's own instances: each as `module.port`, with its value."""
        scopes = [each for each in self.source.scopes if each.parent is None] if self.source else []
        ports = ((s, p) for s in scopes if len(s.callers) == 2 for p in s.symbol.portList)
        return [
            (f"{scope.symbol.name}.{port.name}", self.signals[self.source.signals[symbol].path])
            for scope, port in ports
            if self.source and (symbol := getattr(port, "internalSymbol", None))
            if port.direction.name == "Out"
        ]

    def changed(self, change: Change) -> "Circuit":
        """For simulating, proving or costing a change before it is written. It has no source."""
        flops = {**self.registers, **change.registers}
        pins = [pin for f in flops.values() for pin in (f.next, f.clock, f.reset)]
        old = [*self.observed, *pins, *self.signals.values()]
        values = change.settled()
        new = dict(zip(old, substitute(old, values), strict=True))
        return Circuit(
            self.inputs,
            {name: new[node] for name, node in self.outputs.items()},
            {
                register: replace(f, next=new[f.next], clock=new[f.clock], reset=new[f.reset])
                for register, f in flops.items()
            },
            tuple(replace(b, inputs=tuple(new[n] for n in b.inputs)) for b in self.boundaries),
            {name: new[node] for name, node in self.signals.items()},
        ).pruned()

    def pruned(self) -> "Circuit":
        """Without the registers that nothing observed depends on."""
        seen: set[Node] = set()
        roots = list(self.observed)
        while found := cone(roots, seen):
            seen.update(found)
            flops = [self.registers[node] for node in found if isinstance(node, Register)]
            roots = [pin for flop in flops for pin in (flop.next, flop.clock, flop.reset)]
        return replace(self, registers={r: f for r, f in self.registers.items() if r in seen})

    @cached_property
    def _names(self) -> Mapping[Node, str]:
        paths = sorted(self.signals, key=lambda path: path.count("."))
        return {self.signals[path]: path for path in reversed(paths)}
