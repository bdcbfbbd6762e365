"""Parts a netlist into the logic that may change and the fixed part that stays."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import networkx

from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError
from rtlevolve.core.wording import first_few
from rtlevolve.netlist.logic import FixedPart, Gate, GateLogic
from rtlevolve.netlist.reader import NetlistFile, is_kept
from rtlevolve.ppa.circuit import GateCircuit, LoopError
from rtlevolve.ppa.liberty.cell import Cell
from rtlevolve.ppa.liberty.library import Library
from rtlevolve.ppa.netlist import HIGH, LOW, UNKNOWN, Netlist, module_name

_MOST_NAMED = 4


@dataclass(frozen=True)
class Partition:
    logic: GateLogic
    names: Mapping[Gate, str]
    """The instance that each gate of the logic is in the source."""
    clocks: frozenset[str]


def net_of(bit: int | str) -> int:
    """Yosys numbers its bits from 2, and spells constants."""
    return bit + 1 if isinstance(bit, int) else {"0": LOW, "1": HIGH}.get(bit, UNKNOWN)


def partition(source: NetlistFile, library: Library) -> Partition:
    module = source.module
    wires = [net_of(bit) for wire in module["netnames"].values() for bit in wire["bits"]]
    spare = itertools.count(max([UNKNOWN, *wires]) + 1)
    gates, boxes = {}, {}
    for name, instance in module["cells"].items():
        if cell := _cell(source, library, name):
            gates[name] = _gate(instance, cell, spare)
        else:
            boxes[name] = instance
    inputs, outputs = _boundary(source, gates, boxes)
    signed = [name for name, port in module["ports"].items() if port.get("signed")]
    # A name that Yosys made for a set of parameters is escaped once it has been through Verilog.
    box_kinds = {name: module_name(box["type"].lstrip("\\")) for name, box in boxes.items()}
    nets = next(spare)

    def netlist_of(chosen: list[Gate]) -> Netlist:
        kinds, pins = [g.kind for g in chosen], [[*g.inputs, *g.outputs] for g in chosen]
        return Netlist(nets, inputs, outputs, signed, kinds, pins, [], box_kinds, {})

    try:
        circuit = GateCircuit(netlist_of(list(gates.values())), library)
    except LoopError:
        raise _loop(source, library, gates) from None
    sensitive = _glitch_sensitive_nets(circuit, boxes)
    names = {
        gate: name
        for name, gate in gates.items()
        if _may_move(gate, library[gate.kind], sensitive) and not is_kept(module["cells"][name])
    }
    staying = [gate for gate in gates.values() if gate not in names]
    kept = [wire["bits"] for wire in module["netnames"].values() if is_kept(wire)]
    read = [*outputs.values(), *(gate.inputs for gate in staying), *(map(net_of, b) for b in kept)]
    fixed = FixedPart(library, netlist_of(staying), frozenset(itertools.chain(*read)))
    ordered = tuple(sorted(names, key=lambda gate: gate.outputs))
    return Partition(GateLogic(fixed, ordered), names, _clocks(circuit))


def _cell(source: NetlistFile, library: Library, name: str) -> Cell | None:
    """None for a black box: a module of the file's own, or a cell whose function is not known."""
    instance = source.module["cells"][name]
    kind, place = instance["type"], source.place(instance)
    if kind not in library:
        if kind in source.modules:
            return None
        fix = "give its Liberty file with --liberty, or declare it as a (* blackbox *) module"
        if kind.startswith("$"):
            fix = "map the design first, with dfflibmap and abc; for RTL use rtlevolve optimize"
        raise InputError(f"the cell {kind} is not in the library {library.name}", place, fix)
    cell = library[kind]
    if cell.behaviour is None:
        return None
    for pin, bits in instance["connections"].items():
        if pin not in cell.pins or len(bits) > 1:
            cause = f"{name} connects '{pin}', which is no one-bit signal pin of {kind}"
            fix = f"connect {', '.join(cell.pins)} by name, and write no power pins"
            raise InputError(cause, place, fix)
    return cell


def _gate(instance: Json, cell: Cell, spare: Iterator[int]) -> Gate:
    nets = {pin: net_of(bits[0]) for pin, bits in instance["connections"].items() if bits}
    inputs = tuple(nets.get(pin, UNKNOWN) for pin in cell.inputs)
    driven = (nets.get(pin, UNKNOWN) for pin in cell.outputs)
    return Gate(cell.name, inputs, tuple(next(spare) if net == UNKNOWN else net for net in driven))


def _boundary(
    source: NetlistFile, gates: Mapping[str, Gate], boxes: Json
) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """A bit of a black box or an inout is an output if something here drives it."""
    ports = source.module["ports"]
    inputs = {
        n: list(map(net_of, p["bits"])) for n, p in ports.items() if p["direction"] == "input"
    }
    drivers = dict.fromkeys((LOW, HIGH, UNKNOWN), "a constant")
    claims = [(f"the input {n}", nets, source.module["netnames"][n]) for n, nets in inputs.items()]
    claims += [(n, list(gate.outputs), source.module["cells"][n]) for n, gate in gates.items()]
    for name, nets, item in claims:
        for net in nets:
            if net in drivers:
                cause = f"{name} and {drivers[net]} drive one net"
                raise InputError(cause, source.place(item), "remove one")
            drivers[net] = name
    outputs = {}
    others: dict[str, Any] = {n: p["bits"] for n, p in ports.items() if n not in inputs}
    for name, box in boxes.items():
        others |= {f"{name}/{pin}": bits for pin, bits in box["connections"].items()}
    for name, bits in sorted(others.items(), key=lambda item: item[0] in ports):
        nets = list(map(net_of, bits))
        # Each net once: the simulators take every input bit for a net of its own.
        if undriven := dict.fromkeys((net for net in nets if net not in drivers), name):
            inputs[name] = list(undriven)
            drivers |= undriven
        if not undriven.keys() >= set(nets):
            outputs[name] = nets
    return inputs, outputs


def _may_move(gate: Gate, cell: Cell, sensitive: set[int]) -> bool:
    """Tie cells have no inputs, and special cells do a job beside their function."""
    is_plain = bool(gate.inputs) and not (cell.has_state or cell.special)
    return is_plain and UNKNOWN not in gate.inputs and sensitive.isdisjoint(gate.outputs)


def _glitch_sensitive_nets(circuit: GateCircuit, boxes: Json) -> set[int]:
    """All that reaches a clock pin or an asynchronous pin, where a new glitch would do harm."""
    waiting = list(circuit.clock_pin_nets())
    # Nothing says which pins of a box those are, so any of one bit may be.
    pins = (bits for box in boxes.values() for bits in box["connections"].values())
    waiting += [net_of(bits[0]) for bits in pins if len(bits) == 1]
    for cell, _, nets in circuit.groups:
        waiting += nets[:, _asynchronous_pins(cell)].ravel().tolist()
    sensitive = set()
    while waiting:
        if (net := waiting.pop()) not in sensitive:
            sensitive.add(net)
            if (driver := circuit.driver[net]) >= 0 and not circuit.is_register[driver]:
                waiting += circuit.input_nets(driver).tolist()
    return sensitive


def _asynchronous_pins(cell: Cell) -> list[int]:
    if cell.behaviour is None or (held := cell.behaviour.held) is None:
        return []
    timed, rows = {setup.pin for setup in cell.setups}, range(2 << len(cell.inputs))
    pins = (pin for pin in range(len(cell.inputs)) if cell.behaviour.clock or pin not in timed)
    return [p for p in pins if any((held >> row ^ held >> (row ^ 1 << p)) & 1 for row in rows)]


def _clocks(circuit: GateCircuit) -> frozenset[str]:
    """The inputs that reach clock pins through buffers and inverters alone."""
    roots = set()
    for net in set(circuit.clock_pin_nets()):
        while (driver := circuit.driver[net]) >= 0 and len(circuit.input_nets(driver)) == 1:
            net = circuit.input_nets(driver)[0]
        roots.add(net)
    return frozenset(name for name, nets in circuit.netlist.inputs.items() if roots >= set(nets))


def _loop(source: NetlistFile, library: Library, gates: Mapping[str, Gate]) -> InputError:
    plain = {name: gate for name, gate in gates.items() if not library[gate.kind].has_state}
    for chosen in (plain, gates):
        drivers = {net: name for name, gate in chosen.items() for net in gate.outputs}
        edges = [(drivers[n], name) for name, g in chosen.items() for n in g.inputs if n in drivers]
        if not networkx.is_directed_acyclic_graph(graph := networkx.DiGraph(edges)):
            break
    names = [name for name, *_ in networkx.find_cycle(graph)]
    listed = first_few(names, _MOST_NAMED)
    place = source.place(source.module["cells"][names[0]])
    fix = "break it, or move it into a (* keep_hierarchy *) module"
    return InputError(f"the netlist has a combinational loop, through {listed}", place, fix)
