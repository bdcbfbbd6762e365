"""Puts in place of each wire what drives it. Latches, loops and clashes become opaque."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

from rtlevolve.hdl.elaboration.elaborated import indices
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir import pieces
from rtlevolve.hdl.ir.circuit import Circuit, Flop, UnreadPart
from rtlevolve.hdl.ir.nodes import FALSE, Const, Node, Opaque, Register
from rtlevolve.hdl.ir.operators import width_of
from rtlevolve.hdl.ir.pieces import Piece
from rtlevolve.hdl.ir.source import Bits, Signal, Source, Wire


class Linker:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.flops: dict[Register, tuple[Flop, Node]] = {}
        """Over wires, each with the value that its reset gives."""
        self.initial: dict[Signal, tuple[Piece, ...]] = {}
        self.boundaries: list[UnreadPart] = []
        self._signals: dict[Node, Signal] = {}
        self._drivers: dict[Signal, list[Piece]] = {}
        self._cuts: dict[Node, UnreadPart] = {}
        self._linked: dict[Node, Node] = {}

    def circuit(self, inputs: Mapping[str, ir.Input], outputs: Mapping[str, Node]) -> Circuit:
        source, link = self._source, self.link
        self._signals = {signal.wire: signal for signal in source.signals.values()}
        for register, (flop, forced) in self.flops.items():
            if flop.reset is not FALSE and not isinstance(link(forced), Const):
                pins = (flop.next, flop.clock, flop.reset)
                self._linked[register] = self._cut(source.bits[register], "the storage", *pins)
        for signal in self._signals.values():
            if signal.is_opaque and (values := tuple(piece.node for piece in signal.drivers)):
                self.boundaries.append(UnreadPart(f"what drives {signal.path}", values, ()))
        outputs = {name: link(wire) for name, wire in outputs.items()}
        boundaries = [self._boundary(each) for each in self.boundaries]
        registers: dict[Register, Flop] = {}
        seen: set[Node] = set()
        roots = [*outputs.values(), *(node for each in boundaries for node in each.inputs)]
        while found := ir.cone(roots, seen):
            seen.update(found)
            roots = []
            for node in found:
                if isinstance(node, Register):
                    flop = registers[node] = self._flop(node)
                    roots += (flop.next, flop.clock, flop.reset)
                elif node in self._cuts:
                    boundaries.append(self._boundary(self._cuts[node]))
                    roots += boundaries[-1].inputs
        lasting = (signal for signal in source.signals.values() if not signal.is_temporary)
        signals = {signal.path: link(signal.wire) for signal in lasting}
        for occurrence in source.occurrences:
            occurrence.node = link(occurrence.node)
        source.resolve = link
        return Circuit(inputs, outputs, registers, tuple(boundaries), signals, source)

    def link(self, root: Node) -> Node:
        linked = self._linked
        if root in linked:
            return linked[root]
        # Each node on the path from the root, and what it still needs.
        path: dict[Node, tuple[Node, ...]] = {root: self._needs(root)}
        while path:
            node, needs = next(reversed(path.items()))
            missing = next((each for each in needs if each not in linked), None)
            if missing is None:
                values = [linked[each] for each in needs]
                linked[node] = values[0] if self._read(node) else node.with_operands(values)
                path.popitem()
            elif missing not in path:
                path[missing] = self._needs(missing)
            else:
                while not (bits := self._read(node := next(reversed(path)))):
                    path.popitem()
                linked[node] = self._cut(bits, "the latch or loop through", *path.pop(node))
        return linked[root]

    def _read(self, node: Node) -> Bits | None:
        match node:
            case Wire():
                return Bits(self._signals[node], 0, node.width)
            case ir.Slice(Wire() as wire, low, width):
                return Bits(self._signals[wire], low, width)
        return None

    def _needs(self, node: Node) -> tuple[Node, ...]:
        if not (bits := self._read(node)):
            return node.operands
        if bits.signal not in self._drivers:
            self._drivers[bits.signal] = self._driven(bits.signal)
        return (pieces.read(self._drivers[bits.signal], bits.low, bits.width),)

    def _driven(self, signal: Signal) -> list[Piece]:
        """Pieces that cover the signal."""
        drivers = sorted(signal.drivers, key=lambda piece: piece.low)
        if signal.is_opaque or any(
            a.low + a.node.width > b.low for a, b in itertools.pairwise(drivers)
        ):
            whole = Bits(signal, 0, signal.width)
            opaque = self._cut(whole, "the memory or shared net", *(p.node for p in drivers))
            return [Piece(0, opaque, None)]
        covered, end = [], 0
        for piece in [*drivers, Piece(signal.width, FALSE, None)]:
            if piece.low > end:
                gap = Bits(signal, end, piece.low - end)
                fixed = None if signal.is_exposed else self._initial(gap)
                value = fixed or self._cut(gap, "the undriven or frozen signal")
                covered.append(Piece(end, value, None))
            covered.append(piece)
            end = piece.low + piece.node.width
        return covered[:-1]

    def _initial(self, bits: Bits) -> Node | None:
        if bits.signal not in self.initial:
            return None if bits.signal.symbol.type.isFourState else Const(0, bits.width)
        value = pieces.read(self.initial[bits.signal], bits.low, bits.width)
        return None if any(isinstance(node, ir.Leaf) for node in ir.cone([value])) else value

    def _cut(self, bits: Bits, what: str, *inputs: Node) -> Node:
        opaque = Opaque(part_name(bits), bits.width)
        self._cuts[opaque] = UnreadPart(f"{what} {opaque.name}", inputs, (opaque,))
        self._source.bits[opaque] = bits
        return opaque

    def _boundary(self, boundary: UnreadPart) -> UnreadPart:
        return replace(boundary, inputs=tuple(map(self.link, boundary.inputs)))

    def _flop(self, register: Register) -> Flop:
        flop, forced = self.flops[register]
        value = self.link(forced)
        return Flop(
            self.link(flop.next),
            self.link(flop.clock),
            flop.rising,
            self.link(flop.reset),
            value.value if isinstance(value, Const) and flop.reset is not FALSE else 0,
            self._initial(self._source.bits[register]),
        )


def part_name(bits: Bits) -> str:
    """Such as `acc`, `words[3]` or `q[7:4]`."""
    name, shape, low, width = bits.signal.path, bits.signal.symbol.type, bits.low, bits.width
    while (whole := width_of(shape)) > width:
        if shape.isStruct and not shape.isUnpackedStruct:
            fields = (f for f in shape.canonicalType if f.kind.name == "Field")
            field = next(f for f in fields if f.bitOffset <= low)
            if low + width > field.bitOffset + width_of(field.type):
                break
            name, shape, low = f"{name}.{field.name}", field.type, low - field.bitOffset
            continue
        if not shape.hasFixedRange:
            break
        order = indices(shape.fixedRange)[::-1]
        size = whole // len(order)
        first, last = order[low // size], order[(low + width - 1) // size]
        if first == last and size > 1:
            name, shape, low = f"{name}[{first}]", shape.arrayElementType, low % size
        elif low % size or width % size:
            break
        else:
            return f"{name}[{first}]" if first == last else f"{name}[{last}:{first}]"
    return name if whole == width else f"{name}[{low} +: {width}]"
