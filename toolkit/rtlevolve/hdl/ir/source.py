"""Where in the text each node comes from, so that a changed node can be written back."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from rtlevolve.hdl.ir.nodes import Leaf, Node, cone
from rtlevolve.hdl.ir.pieces import Piece, cut
from rtlevolve.hdl.lexical import names_in, spelled, without_comments
from rtlevolve.hdl.slang import Parsed, Span


class Wire(Leaf):
    """A signal's value while its drivers are still being read. No finished circuit has one."""


@dataclass(eq=False)
class Scope:
    """One instance of a module, one turn of a generate block, or one call."""

    symbol: Any
    parent: Scope | None = None
    """The scope around a generate block. An instance or a call has none."""
    caller: Scope | None = None
    """Where an instance or a call stands."""
    ports: list[Assignment] = field(default_factory=list)
    """Its connections or arguments."""

    @property
    def outward(self) -> list[Scope]:
        return [self, *(self.parent.outward if self.parent else ())]

    def find(self, name: str) -> Any:
        """The symbol that a name means here, or None."""
        return self.symbol.lookupName(spelled(name))

    @property
    def callers(self) -> list[Scope]:
        """Its instance or call, and each around that, up to the top."""
        body = self.outward[-1]
        return [body, *(body.caller.callers if body.caller else ())]

    @property
    def is_call(self) -> bool:
        return bool(self.symbol.kind.name == "Subroutine")


@dataclass(eq=False)
class Signal:
    """A net or variable as one vector. The first element or member is the most significant."""

    symbol: Any
    path: str
    wire: Wire
    is_temporary: bool
    """It has no value outside one run of a block or call."""
    scope: Scope | None = None
    drivers: list[Piece] = field(default_factory=list)
    read_bits: int = 0
    is_exposed: bool = False
    """Text that is not modelled names it, and may drive it."""
    is_opaque: bool = False
    """An inout port, or a large memory. Its drivers do not tell its value."""

    @property
    def width(self) -> int:
        return self.wire.width


class Bits(NamedTuple):
    signal: Signal
    low: int
    width: int

    def overlaps(self, low: int, width: int) -> bool:
        return self.low < low + width and low < self.low + self.width


State = Mapping[tuple[Signal, bool], tuple[Piece, ...]]
"""What a block has assigned so far, by signal and whether the assignment is nonblocking."""


class Context(NamedTuple):
    scope: Scope
    item: Any
    """The symbol of the always block, assign, net or instance."""
    statement: Any = None
    state: State = MappingProxyType({})
    """Before the statement. It holds the counters of loops, so it tells their turns apart."""


@dataclass(eq=False)
class Occurrence:
    """Text that has a node's value. One text has an occurrence in each instance, turn and call."""

    node: Node
    tree: Any
    """slang's expression or statement."""
    context: Context
    inputs: list[Occurrence] = field(default_factory=list)
    parent: Occurrence | None = None

    @property
    def has_text(self) -> bool:
        is_implied = self.tree.kind.name in ("LValueReference", "EmptyArgument")
        return not (is_implied and isinstance(self, Expression))

    def within(self) -> Iterator[Occurrence]:
        """Itself and the expressions that its text holds."""
        pending = [self]
        while pending:
            yield (each := pending.pop())
            pending += [inner for inner in each.inputs if inner.parent is each]


@dataclass(eq=False)
class Expression(Occurrence):
    """Where only its low bits are used, the node has only those."""

    read: Bits | None = None
    """For a name with any selects: the bits that it may read."""
    call: Scope | None = None


@dataclass(eq=False)
class Assignment(Occurrence):
    """Also a connection, an argument or a return. `tree` is the value, at the target's width."""

    target: Any = None
    written: list[Bits] = field(default_factory=list)
    nonblocking: bool = False

    @property
    def is_output(self) -> bool:
        """Of an instance or a task."""
        return any(each.tree.kind.name == "EmptyArgument" for each in self.inputs)


@dataclass(eq=False)
class Phi(Occurrence):
    """Some bits of a variable after an `if`, a `case`, a loop, or a block with several exits."""

    written: list[Bits] = field(default_factory=list)
    nonblocking: bool = False
    arms: list[tuple[Node, Piece]] = field(default_factory=list)
    """The first whose condition holds is taken, or else the last. These nodes are over wires."""
    after: State = field(default_factory=dict)


@dataclass(eq=False)
class Source:
    parsed: Parsed
    is_verbatim: bool = False
    """Whether the operands of adders are `Verbatim` nodes."""
    signals: dict[Any, Signal] = field(default_factory=dict)
    """By slang's symbol."""
    occurrences: list[Occurrence] = field(default_factory=list)
    """In the order of execution within a block."""
    scopes: list[Scope] = field(default_factory=list)
    bits: dict[Node, Bits] = field(default_factory=dict)
    """What each register and opaque value is part of."""
    setters: dict[Node, Occurrence] = field(default_factory=dict)
    """The statement that settles each register's next value."""
    calls: Counter[Any] = field(default_factory=Counter)
    functions: dict[Any, Node | None] = field(default_factory=dict)
    """The result of each that is called often, over the wires of its arguments."""
    resolve: Any = None
    """From a node over wires, as in a `Piece`, to the circuit's node."""

    def of(self, node: Node) -> list[Occurrence]:
        return self._by_node.get(node, [])

    def text(self, span: Span) -> str:
        return self.parsed.design.texts[span.path][span.start : span.end]

    def span(self, occurrence: Occurrence) -> Span | None:
        """None for text that lies inside a macro."""
        tree, around = occurrence.tree, occurrence.parent
        if plain := self.parsed.span(tree.sourceRange):
            return plain
        span = self.expanded(tree.sourceRange)
        outer = around.tree if isinstance(around, Expression) else occurrence.context.statement
        return None if outer and self.expanded(outer.sourceRange) == span else span

    def expanded(self, source_range: Any) -> Span | None:
        """With each macro at an end taken whole."""
        sources, start, end = self.parsed.sources, source_range.start, source_range.end
        while sources.isMacroLoc(start):
            start = sources.getExpansionRange(start).start
        while sources.isMacroLoc(end):
            end = sources.getExpansionRange(end).end
        return self.parsed.span(type(source_range)(start, end))

    def feeding(self, occurrence: Occurrence, *, this_cycle: bool = False) -> list[Occurrence]:
        """Its inputs, and for a name, the text that drives it."""
        if not (isinstance(occurrence, Expression) and (read := occurrence.read)):
            return occurrence.inputs
        held = []
        if assigned := occurrence.context.state.get((read.signal, False)):
            held = cut(assigned, read.low, read.width)
        if not held or not all(piece.origin for piece in held):
            held += self._drivers(read)
        if this_cycle:
            held = [piece for piece in held if piece.node not in self.setters]
        return [*occurrence.inputs, *(piece.origin for piece in held if piece.origin)]

    def is_shared(self, occurrence: Occurrence) -> bool:
        """Whether its text serves another instance, turn or call too."""
        return len(self._lanes[_place(occurrence)]) > 1

    def fed_by(self, occurrence: Occurrence) -> list[Occurrence]:
        return self._consumers.get(occurrence, [])

    def downstream(self, node: Node) -> dict[Node, None]:
        """The node and all that depends on it in this cycle, whether observed or not."""
        found, pending = {node: None}, [node]
        while pending:
            for user in self._users.get(pending.pop(), ()):
                if user not in found:
                    found[user] = None
                    pending.append(user)
        return found

    def makers(self, node: Node) -> list[Occurrence]:
        """The texts that compute a node, and do not just pass it on. Of a register, its reads."""
        above = self.downstream(node)
        holders = [each for value in above for each in self.of(value) if each.has_text]
        if bits := self.bits.get(node):
            reads = (each for each in holders if isinstance(each, Expression))
            setter = self.setters.get(node)
            ports = (each for each in holders if isinstance(each, Assignment) and each.is_output)
            found: list[Occurrence] = [e for e in reads if e.read and e.read.signal is bits.signal]
            return found + [each for each in ports if setter in each.inputs]
        fed = ((each, self.feeding(each, this_cycle=True)) for each in holders)
        return [each for each, inputs in fed if not any(i.node in above for i in inputs)]

    def symbols(self, node: Node) -> set[str]:
        """The parameters and macros that decide a node's constants and widths in this cycle."""
        found: set[str] = set()
        for occurrence in (each for inner in cone([node]) for each in self.of(inner)):
            trees = [occurrence.tree]
            if isinstance(occurrence, Expression) and occurrence.read:
                declared = occurrence.read.signal.symbol.declaredType
                trees += filter(None, [declared.typeSyntax])
            for span in filter(None, (self.expanded(tree.sourceRange) for tree in trees)):
                found |= self._symbols_in(span, occurrence.context.scope)
        return found

    def _symbols_in(self, span: Span, scope: Scope) -> set[str]:
        code, found = without_comments(self.text(span)), set()
        for name, offset in names_in(code):
            if code[offset - 1 : offset] == "`":
                found.add(f"`{name}")
            elif (symbol := scope.find(name.strip("\\ "))) and symbol.kind.name == "Parameter":
                found.add(name)
        return found

    @cached_property
    def _drivers(self) -> Callable[[Bits], list[Piece]]:
        return cache(
            lambda bits: [p for p in bits.signal.drivers if bits.overlaps(p.low, p.node.width)]
        )

    @cached_property
    def _lanes(self) -> Mapping[object, set[tuple[Scope, int]]]:
        found = defaultdict(set)
        for each in self.occurrences:
            found[_place(each)].add((each.context.scope, id(each.context.state)))
        return found

    @cached_property
    def _users(self) -> Mapping[Node, list[Node]]:
        found = defaultdict(list)
        for node in cone(self._by_node):
            for operand in node.operands:
                found[operand].append(node)
        return found

    @cached_property
    def _consumers(self) -> Mapping[Occurrence, list[Occurrence]]:
        found = defaultdict(list)
        for occurrence in self.occurrences:
            for each in dict.fromkeys(self.feeding(occurrence, this_cycle=True)):
                found[each].append(occurrence)
        return found

    @cached_property
    def _by_node(self) -> Mapping[Node, list[Occurrence]]:
        found = defaultdict(list)
        for occurrence in self.occurrences:
            found[occurrence.node].append(occurrence)
        return found


def _place(occurrence: Occurrence) -> object:
    start, end = occurrence.tree.sourceRange.start, occurrence.tree.sourceRange.end
    return type(occurrence), start.buffer.id, start.offset, end.offset
