"""Flattens Yosys's modules into word-level cells, with one driver for each net."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.reading.rtlil import (
    FIRST_NET,
    UNKNOWN,
    RtlilCell,
    RtlilModule,
    RtlilWire,
    integer,
)

MOST_CELLS = 1_000_000
SHORTED = "$shorted"
"""Stands for a net with several drivers, or for an inout port. Its input A holds the drivers."""

FROZEN = "$frozen"
"""Stands for a block that is not judged. Pin A takes what it was read to give, and B its inputs."""

_OUTPUT_PINS = ("Y", "Q", "RD_DATA")
_IN_UNNAMED_BLOCK = re.compile(r"\$\d+\.")
# They have no outputs, and the screen keeps their text from changing.
_OBSERVERS = ("$print", "$check", "$assert", "$assume", "$cover", "$scopeinfo", "$spec")


@dataclass(eq=False)
class WordCell:
    kind: str
    name: str
    scope: str = ""
    source: str = ""
    parameters: Mapping[str, str] = field(default_factory=dict)
    inputs: dict[str, list[int]] = field(default_factory=dict)
    outputs: dict[str, list[int]] = field(default_factory=dict)
    targets: list[int] = field(default_factory=list)
    """The nets that pin Q is wired to, which name a register."""

    def number(self, parameter: str) -> int:
        return integer(self.parameters.get(parameter, "0"))


@dataclass(frozen=True)
class NetName:
    wire: str
    index: int
    position: int
    initial: int | None


@dataclass(frozen=True)
class FrozenBlock:
    """By the dotted names of signals."""

    what: str
    place: str = field(compare=False)
    sets: tuple[str, ...]
    reads: tuple[str, ...]


@dataclass
class WordNetlist:
    """Cells and signals refer to driving nets only: assignments are followed to their source."""

    ports: dict[str, RtlilWire]
    inputs: dict[str, list[int]] = field(default_factory=dict)
    signals: dict[str, list[int]] = field(default_factory=dict)
    cells: list[WordCell] = field(default_factory=list)
    wires: dict[int, tuple[str, RtlilWire, int]] = field(default_factory=dict)
    """For each net of a named wire: the wire's path, the wire, and the position in it."""
    unloaded: dict[int, tuple[str, str]] = field(default_factory=dict)
    """The word and the position of each bit of a memory that nothing writes or loads."""
    size: int = FIRST_NET

    def new_nets(self, count: int) -> list[int]:
        self.size += count
        return list(range(self.size - count, self.size))

    def name_of(self, net: int) -> NetName | None:
        if net not in self.wires:
            return None
        path, wire, position = self.wires[net]
        declared = wire.initial[position : position + 1]
        initial = declared[0] if declared in ([0], [1]) else None
        return NetName(path, wire.indices[position], position, initial)

    def label(self, net: int) -> str:
        name = self.name_of(net)
        return f"{name.wire}[{name.index}]" if name else "a net with no name"


def flatten(
    modules: Mapping[str, RtlilModule],
    top: str,
    written_x: Mapping[str, int] | None = None,
    frozen: Sequence[FrozenBlock] = (),
) -> WordNetlist:
    """With `written_x`, any other bits of a signal that are tied to x are taken as undriven."""
    return _Flattener(modules, modules["\\" + top], written_x, frozen).netlist


class _Flattener:
    def __init__(
        self,
        modules: Mapping[str, RtlilModule],
        top: RtlilModule,
        written_x: Mapping[str, int] | None,
        frozen: Sequence[FrozenBlock],
    ) -> None:
        self._modules, self._written_x = modules, written_x
        self._drivers: dict[int, int] = {}
        self._rivals: defaultdict[int, list[int]] = defaultdict(list)
        """The drivers of a net after its first."""
        self._undefined: list[WordCell] = []
        ports = {name[1:]: wire for name, wire in top.wires.items() if wire.direction}
        netlist = self.netlist = WordNetlist(ports)
        self._place(top, "", {})
        for name, wire in ports.items():
            if wire.direction != "output":
                netlist.inputs[name] = self._driving(netlist.signals[name])
        for cell in sorted(self._undefined, key=lambda cell: cell.name):
            self._infer_outputs(cell)
        self._cut_shorted_nets()
        for block in frozen:
            self._freeze(block)
        self._follow_assignments()

    def _place(self, module: RtlilModule, scope: str, shared: Mapping[int, int]) -> list[int]:
        """Add one instance of a module, and return the flat net for each of its own."""
        netlist = self.netlist
        nets = [*range(FIRST_NET), *netlist.new_nets(module.size - FIRST_NET)]
        for inner, outer in shared.items():
            nets[inner] = outer
        for name, wire in module.wires.items():
            if name[0] == "\\" or _IN_UNNAMED_BLOCK.match(name):
                path = scope + name.removeprefix("\\")
                bits = netlist.signals[path] = nets[wire.bits.start : wire.bits.stop]
                for position, net in enumerate(bits):
                    netlist.wires.setdefault(net, (path, wire, position))
        for target, value in module.assignments:
            self._assign([nets[bit] for bit in target], [nets[bit] for bit in value])
        for instance in module.instances:
            pins = {pin: [nets[bit] for bit in bits] for pin, bits in instance.pins.items()}
            child = self._modules.get(instance.kind)
            if child and not child.opaque:
                self._place_child(child, f"{scope}{instance.name[1:]}.", pins)
            elif instance.kind == "$buf" and UNKNOWN in pins["A"]:
                self._assign(pins["Y"], pins["A"])
            elif not instance.kind.startswith(_OBSERVERS):
                self._add_cell(instance, child, scope, pins)
        return nets

    def _place_child(self, child: RtlilModule, scope: str, pins: dict[str, list[int]]) -> None:
        ports = {pin: child.wires["\\" + pin] for pin in pins}
        shared = {
            inner: outer
            for pin, wire in ports.items()
            if wire.direction == "inout"
            for inner, outer in zip(wire.bits, pins[pin], strict=False)
        }
        nets = self._place(child, scope, shared)
        for pin, wire in ports.items():
            inside = nets[wire.bits.start : wire.bits.stop]
            if wire.direction == "input":
                self._assign(inside, pins[pin])
            elif wire.direction == "output":
                self._assign(pins[pin], inside)

    def _add_cell(
        self, instance: RtlilCell, box: RtlilModule | None, scope: str, pins: dict[str, list[int]]
    ) -> None:
        if len(self.netlist.cells) >= MOST_CELLS:
            fix = "name a smaller top, or set parts aside with --blackbox"
            raise InputError(f"the design has more than {MOST_CELLS:,} operators", fix=fix)
        name = scope + instance.name.removeprefix("\\")
        cell = WordCell(instance.kind, name, scope, instance.source, instance.parameters)
        self.netlist.cells.append(cell)
        cell.targets = pins.get("Q", [])
        built_in = box is None and instance.kind[0] == "$"
        if box is None and not built_in:
            self._undefined.append(cell)
        for pin, bits in pins.items():
            port = box.wires.get("\\" + pin) if box else None
            if (port and port.direction != "input") or (built_in and pin in _OUTPUT_PINS):
                cell.outputs[pin] = self._driving(bits)
            else:
                cell.inputs[pin] = bits

    def _assign(self, targets: list[int], values: list[int]) -> None:
        drivers = self._drivers
        for target, value in zip(targets, values, strict=False):
            if target < FIRST_NET or (value == UNKNOWN and self._is_filler(target)):
                continue
            if target in drivers:
                self._rivals[target].append(value)
            else:
                drivers[target] = value

    def _is_filler(self, net: int) -> bool:
        """read_slang ties to x each bit of a variable for which it finds no driver."""
        if self._written_x is None or net not in self.netlist.wires:
            return False
        path, _, position = self.netlist.wires[net]
        return not self._written_x.get(path, 0) >> position & 1

    def _driving(self, targets: list[int]) -> list[int]:
        sources = self.netlist.new_nets(len(targets))
        self._assign(targets, sources)
        return sources

    def _infer_outputs(self, cell: WordCell) -> None:
        """A module with no definition is taken to drive whatever nothing else drives."""
        for pin, bits in sorted(cell.inputs.items()):
            if all(bit >= FIRST_NET and bit not in self._drivers for bit in bits):
                cell.outputs[pin] = self._driving(cell.inputs.pop(pin))

    def _cut_shorted_nets(self) -> None:
        for net in filter(self._rivals.__contains__, self._drivers) if self._rivals else ():
            output = self.netlist.new_nets(1)
            inputs = {"A": [self._drivers[net], *self._rivals[net]]}
            label = self.netlist.label(net)
            cell = WordCell(SHORTED, label, inputs=inputs, outputs={"Y": output})
            self.netlist.cells.append(cell)
            (self._drivers[net],) = output

    def _freeze(self, block: FrozenBlock) -> None:
        signals = self.netlist.signals
        for name in (name for name in block.sets if name not in signals):
            fix = "correct the block, or set its module aside with --blackbox"
            raise InputError(f"the memory {name} is set by {block.what}", block.place, fix)
        nets = [net for name in block.sets for net in signals[name] if net in self._drivers]
        drivers = [self._drivers.pop(net) for net in nets]
        inputs = {"A": drivers, "B": [net for name in block.reads for net in signals.get(name, ())]}
        name = ", ".join(block.sets)
        cell = WordCell(FROZEN, name, inputs=inputs, outputs={"Y": self._driving(nets)})
        self.netlist.cells.append(cell)

    def _follow_assignments(self) -> None:
        drivers = self._drivers
        # Most nets are driven straight by a cell, or by nothing.
        sources = {net: driver for net, driver in drivers.items() if driver not in drivers}

        def source(net: int) -> int:
            path: dict[int, None] = {}
            # A ring of assignments has no source, so one of its nets is left undriven.
            while net not in sources and net in drivers and net not in path:
                path[net] = None
                net = drivers[net]
            found = sources.get(net, net)
            sources.update(dict.fromkeys(path, found))
            return found

        for pins in (self.netlist.signals, *(cell.inputs for cell in self.netlist.cells)):
            for name, bits in pins.items():
                pins[name] = [
                    sources[bit] if bit in sources else source(bit) if bit in drivers else bit
                    for bit in bits
                ]
