"""Builds a design's circuit from slang's elaborated tree.

Each item is first read by itself, over wires that stand for the signals. Then the wires are linked.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir import pieces
from rtlevolve.hdl.ir.circuit import Circuit, Flop
from rtlevolve.hdl.ir.link import Linker, part_name
from rtlevolve.hdl.ir.nodes import FALSE, TRUE, Const, Node
from rtlevolve.hdl.ir.operators import UnsupportedError, width_of
from rtlevolve.hdl.ir.pieces import Piece
from rtlevolve.hdl.ir.source import Bits, Context, Scope, Signal, Source
from rtlevolve.hdl.ir.statements import Block
from rtlevolve.hdl.slang import parse

_MOST_FRAMES = 200_000
_GATES: Mapping[str, tuple[Callable[[Node, Node], Node], bool]] = {
    "and": (ir.And, False),
    "nand": (ir.And, True),
    "or": (ir.Or, False),
    "nor": (ir.Or, True),
    "xor": (ir.Xor, False),
    "xnor": (ir.Xor, True),
    "buf": (ir.Or, False),
    "not": (ir.Or, True),
}


@functools.lru_cache(maxsize=8)
def build(design: Design, *, is_verbatim: bool = False) -> Circuit:
    """Raises InputError if the design does not compile. What is not modelled is a boundary."""
    with deep_recursion():
        return _Builder(Source(parse(design), is_verbatim)).circuit()


@contextlib.contextmanager
def deep_recursion() -> Iterator[None]:
    """For walks that follow the text's own nesting. Python keeps such frames on the heap."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(_MOST_FRAMES)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


class _Builder:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._linker = Linker(source)

    def circuit(self) -> Circuit:
        top = self._source.parsed.top
        scope = self._members(Scope(top.body))
        block = Block(self._source, Context(scope, top))
        inputs, outputs = {}, {}
        for port in top.body.portList:
            if (symbol := getattr(port, "internalSymbol", None)) not in self._source.signals:
                continue
            signal = block.signal(symbol)
            if port.direction.name == "In":
                inputs[port.name] = ir.Input(port.name, signal.width)
                signal.drivers.append(Piece(0, inputs[port.name], None))
                continue
            outputs[port.name], signal.read_bits = signal.wire, signal.wire.mask
            signal.is_opaque |= port.direction.name != "Out"
        return self._linker.circuit(inputs, outputs)

    def _members(self, scope: Scope) -> Scope:
        self._source.scopes.append(scope)
        for member in scope.symbol:
            self._member(member, scope)
        return scope

    def _member(self, member: Any, scope: Scope) -> None:
        match member.kind.name:
            case "GenerateBlock" if not member.isUninstantiated:
                self._members(Scope(member, scope))
            case "GenerateBlockArray" | "InstanceArray":
                for each in member.elements if hasattr(member, "elements") else member.entries:
                    self._member(each, scope)
            case kind if read := getattr(self, f"_read_{kind.lower()}", None):
                block, first = (
                    Block(self._source, Context(scope, member)),
                    len(self._source.occurrences),
                )
                try:
                    read(member, block)
                except UnsupportedError as error:
                    del self._source.occurrences[first:]
                    block = Block(self._source, Context(scope, member))
                    block.observe(
                        member, f"{error} at {self._source.parsed.place(member.location)}"
                    )
                self._linker.boundaries += block.boundaries

    def _read_net(self, symbol: Any, block: Block) -> None:
        signal = block.signal(symbol)
        signal.scope = block.context.scope
        if symbol.initializer is not None:
            block.assign(signal, symbol.initializer)
        if symbol.netType.name in ("supply0", "supply1"):
            signal.drivers.append(
                Piece(0, Const(-int(symbol.netType.name[-1]), signal.width), None)
            )
        _drive(block)

    def _read_variable(self, symbol: Any, block: Block) -> None:
        if symbol.type.bitstreamWidth:
            signal = block.signal(symbol)
            signal.scope = block.context.scope
            if symbol.initializer is not None:
                self._linker.initial[signal] = (Piece(0, block.value(symbol.initializer), None),)

    def _read_continuousassign(self, symbol: Any, block: Block) -> None:
        block.context = block.context._replace(statement=symbol.assignment)
        block.step(symbol.assignment)
        _drive(block)

    def _read_uninstantiateddef(self, symbol: Any, block: Block) -> None:
        for tree in filter(None, (getattr(each, "expr", None) for each in symbol.portConnections)):
            block.observe(tree, f"the black box {symbol.name}")

    def _read_primitiveinstance(self, symbol: Any, block: Block) -> None:
        if symbol.primitiveType.name not in _GATES:
            raise UnsupportedError(f"the primitive {symbol.primitiveType.name}")
        combine, inverts = _GATES[symbol.primitiveType.name]
        pins = symbol.portConnections
        values = [block.value(pin, 1) for pin in pins if pin.kind.name != "Assignment"]
        value = functools.reduce(combine, values)
        for pin in (pin for pin in pins if pin.kind.name == "Assignment"):
            block.connect(pin, ir.Not(value) if inverts else value)
        _drive(block)

    def _read_instance(self, symbol: Any, block: Block) -> None:
        definition = symbol.definition
        is_marked = any("blackbox" in str(each) for each in definition.syntax.attributes)
        connections = [
            each for each in symbol.portConnections if each.port.kind.name != "InterfacePort"
        ]
        plain = all(
            getattr(each.port, "internalSymbol", None) and each.port.direction.name in ("In", "Out")
            for each in connections
        )
        if is_marked or definition.name in self._source.parsed.design.blackboxes or not plain:
            for tree in filter(None, (each.expression for each in connections)):
                block.observe(tree, f"the black box {symbol.name}")
            return
        scope = self._members(Scope(symbol.body, caller=block.context.scope))
        for connection in connections:
            port, tree = connection.port, connection.expression
            signal = block.signal(port.internalSymbol)
            if port.direction.name == "Out":
                signal.read_bits = signal.wire.mask
            if tree is not None:
                is_input = port.direction.name == "In"
                made = block.assign(signal, tree) if is_input else block.connect(tree, signal.wire)
                made.inputs += [p.origin for p in signal.drivers if p.origin]
                scope.ports.append(made)
                _drive(block)

    def _read_proceduralblock(self, symbol: Any, block: Block) -> None:
        body, edges = symbol.body, []
        if symbol.procedureKind.name == "Initial":
            block.run(body)
            self._linker.initial.update({key[0]: held for key, held in block.state.items()})
            return
        if body.kind.name == "Timed":
            timing, body = body.timing, body.stmt
            for event in timing.events if timing.kind.name == "EventList" else [timing]:
                if event.kind.name == "SignalEvent" and event.edge.name in ("PosEdge", "NegEdge"):
                    if event.iffCondition is not None:
                        raise UnsupportedError("an event with `iff`")
                    bit = block.value(event.expr, 1)
                    edges.append(bit if event.edge.name == "PosEdge" else ir.Not(bit))
                elif event.kind.name not in ("SignalEvent", "ImplicitEvent"):
                    raise UnsupportedError("a block that waits")
        if symbol.procedureKind.name == "Final":
            raise UnsupportedError("a final block")
        block.run(body)
        if edges:
            self._clocked(block, edges)
        else:
            _drive(block)

    def _clocked(self, block: Block, edges: list[Node]) -> None:
        stored = [
            (signal, part) for signal, piece in _assigned(block) for part in _words(signal, piece)
        ]
        resets = []
        if len(edges) > 1:
            tested = set(ir.cone(piece.node for _, piece in stored))
            resets = [edge for edge in edges if _uninverted(edge) in tested]
        clocks = [edge for edge in edges if edge not in resets]
        if len(clocks) != 1 or len(resets) > 1:
            raise UnsupportedError("a block with several clocks or asynchronous resets")
        clock, reset = _uninverted(clocks[0]), next(iter(resets), FALSE)
        in_reset = [piece.node for _, piece in stored]
        if resets:
            level = FALSE if isinstance(reset, ir.Not) else TRUE
            in_reset = ir.substitute(in_reset, {_uninverted(reset): level})
        for (signal, piece), forced in zip(stored, in_reset, strict=True):
            bits = Bits(signal, piece.low, piece.node.width)
            register = ir.Register(part_name(bits), bits.width)
            is_reset = bool(resets) and forced is not ir.Slice(signal.wire, bits.low, bits.width)
            flop = Flop(piece.node, clock, clock is clocks[0], reset if is_reset else FALSE)
            self._linker.flops[register] = flop, forced
            self._source.bits[register] = bits
            if piece.origin:
                self._source.setters[register] = piece.origin
            signal.drivers.append(piece._replace(node=register))


def _assigned(block: Block) -> list[tuple[Signal, Piece]]:
    return [
        (signal, piece)
        for (signal, _), held in block.state.items()
        for piece in held
        if piece.origin and not signal.is_temporary
    ]


def _drive(block: Block) -> None:
    for signal, piece in _assigned(block):
        signal.drivers.append(piece)
    block.state = {}


def _words(signal: Signal, piece: Piece) -> list[Piece]:
    """Cut where the words of an unpacked array meet."""
    word = signal.symbol.type
    while word.isUnpackedArray:
        word = word.arrayElementType
    size = width_of(word)
    lows = range(piece.low // size * size, piece.low + piece.node.width, size)
    return [part for low in lows for part in pieces.cut([piece], low, size)]


def _uninverted(bit: Node) -> Node:
    return bit.value if isinstance(bit, ir.Not) else bit
