"""Static timing from the Liberty tables, with loads and slews.

Clocks are ideal. Inputs arrive with the clock's edge, and outputs are due at the next; `slack`
moves them as an SDC says. A latch ends one path and starts another, as a flip-flop does.
Asynchronous resets are not timed.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from rtlevolve.hdl.sim.compiled import compiled
from rtlevolve.ppa.circuit import CellGroup, Figures, GateCircuit, Indices
from rtlevolve.ppa.liberty.cell import Table
from rtlevolve.ppa.liberty.library import Library
from rtlevolve.ppa.netlist import UNKNOWN
from rtlevolve.ppa.timing.constraints import EDGES, Clock, Constraints, PortBit
from rtlevolve.ppa.timing.wires import NO_STRETCH, STRETCH_STEP, Wires, wires_of

_KINDS = {"logic": 0, "clock": 1, "untimed": 2}
_LOGIC, CLOCK = _KINDS["logic"], _KINDS["clock"]
NEVER = -1e30
_NUDGE = 1e-3
"""The step in load, in pF, over which a driver's resistance is measured."""
_MOST_FANOUT = 256
"""Any flow buffers a wider net. Unbuffered, one enable would hide every real path of an array."""

# The columns of an array of arcs. A node is twice a net, plus 1 for its falling edge.
SOURCE, TARGET, PIN, OUTPUT, INSTANCE, KIND, _DELAY, _SLEW = range(8)

ClockEdges = dict[int, dict[tuple[Clock, int], None]]


@dataclass(frozen=True)
class Timing:
    delay: float
    path: tuple[tuple[int, float], ...]
    """The critical path's nets, each with its arrival."""
    loads: Figures
    """By net and edge, as are the slews."""
    slews: Figures
    arrivals: Figures
    needs: Figures
    """What a path that ends there must leave before the clock: a setup time, or none."""
    arcs: Indices
    arc_delays: Figures
    clock_edges: ClockEdges
    """Under an SDC, the edges of clocks that make each node of the clock network switch."""
    setup_derate: float
    pin_delays: Figures
    """Of the wire to each input pin. An arc's delay and a setup time include it."""
    output_delays: dict[PortBit, float]


class Tables:
    """Tables end to end in one array: two lengths, two axes, then the values."""

    def __init__(self) -> None:
        self._flat: list[float] = []
        self._starts: dict[int, int] = {}

    def add(self, table: Table) -> int:
        if id(table) not in self._starts:
            self._starts[id(table)] = len(self._flat)
            self._flat += (len(table.slews), len(table.loads), *table.slews, *table.loads)
            for row in table.values:
                self._flat += row
        return self._starts[id(table)]

    def array(self) -> Figures:
        return np.array(self._flat, np.float64)


def look_up(table: Table, slews: Figures, loads: Figures) -> Figures:
    tables = Tables()
    tables.add(table)
    values: Figures = _look_up_all(tables.array(), slews.astype(float), loads.astype(float))
    return values


def analyse(
    circuit: GateCircuit, library: Library, constraints: Constraints | None = None
) -> Timing:
    """An SDC's constraints give the loads, drives and derates; `slack` takes in the rest.

    Under any constraints, wires have their resistance as well.
    """
    netlist = circuit.netlist
    sdc = constraints if constraints and constraints.files else None
    wires = wires_of(library) if constraints else None
    stretches = wires.stretches if wires else NO_STRETCH
    loads, pin_delays, output_delays = _loads(circuit, library, sdc, wires)
    driven = loads / np.maximum(1, np.diff(circuit.wiring.first_reader) / _MOST_FANOUT)[:, None]
    arcs, tables = _arcs(circuit)
    ideal = np.zeros((netlist.nets, 2), bool)
    ideal[list(circuit.clock_pin_nets())] = True
    arrivals = np.full((netlist.nets, 2), NEVER)
    arrivals[[net for nets in netlist.inputs.values() for net in nets]] = 0.0
    slews = np.zeros((netlist.nets, 2))
    edges = _clock_edges(circuit, arcs, sdc) if sdc else {}
    if sdc:
        _drive_inputs(circuit, library, sdc, stretches, driven, slews, arrivals)
        for node, reaching in edges.items():
            slews.ravel()[node] = max(clock.transition for clock, _ in reaching)
    else:
        slews[ideal | (circuit.driver < 0)[:, None]] = library.slew
    derate, setup_derate = (sdc.delay_derate, sdc.setup_derate) if sdc else (1.0, 1.0)
    causes = np.full(2 * netlist.nets, -1, np.int64)
    delays = pin_delays[arcs[:, PIN]] * (arcs[:, KIND] == _LOGIC)
    nodes = driven.ravel(), ideal.ravel(), slews.ravel(), arrivals.ravel(), causes
    _propagate(arcs, tables, stretches, derate, delays, *nodes)

    needs = np.full((netlist.nets, 2), NEVER)
    for (port, position), wire in output_delays.items():
        needs[netlist.outputs[port][position]] = wire
    timed = Timing(
        0.0,
        (),
        loads,
        slews,
        arrivals,
        needs,
        arcs,
        delays,
        edges,
        setup_derate,
        pin_delays,
        output_delays,
    )
    for group in circuit.groups:
        for setup, times in zip(group.cell.setups, setup_times(circuit, group, timed), strict=True):
            np.maximum.at(needs[:, setup.edge], group.nets[:, setup.pin], times)
    finishes = (arrivals + needs).ravel()
    node = int(finishes.argmax())
    delay = max(0.0, float(finishes[node]))
    return replace(timed, delay=delay, path=trace(arrivals.ravel(), causes, node) if delay else ())


def setup_times(circuit: GateCircuit, group: CellGroup, timed: Timing) -> Figures:
    """By the cell's setup check, and by instance."""
    cell, instances, nets = group
    times = np.zeros((len(cell.setups), len(nets)))
    for row, setup in enumerate(cell.setups):
        clock_slews = timed.slews[nets[:, list(cell.clock_pins)]].max(axis=(1, 2), initial=0.0)
        times[row] = look_up(setup.time, timed.slews[nets[:, setup.pin], setup.edge], clock_slews)
        wire = timed.pin_delays[circuit.wiring.first_pin[instances] + setup.pin]
        times[row] = times[row] * timed.setup_derate + wire
    return times


def propagate_arrivals(timed: Timing, arrivals: Figures) -> Indices:
    """From those that are given, by node, to all the others. Returns each one's cause."""
    causes = np.full(len(arrivals), -1, np.int64)
    _propagate_forward(timed.arcs, timed.arc_delays, arrivals, causes)
    return causes


def trace(arrivals: Figures, causes: Indices, node: int) -> tuple[tuple[int, float], ...]:
    path = []
    while node >= 0:
        path.append((node // 2, float(arrivals[node])))
        node = int(causes[node])
    return tuple(reversed(path))


def longest_paths(timed: Timing) -> Figures:
    """The delay of the longest path through each net."""
    rests = timed.needs.copy()
    _propagate_back(timed.arcs, timed.arc_delays, rests.ravel())
    longest: Figures = (timed.arrivals + rests).max(axis=1).clip(min=0)
    return longest


def input_delays(circuit: GateCircuit, timed: Timing) -> dict[str, float]:
    """The longest path from each input to an output or a register, with its setup time."""
    longest = longest_paths(timed)
    return {
        name: float(longest[nets].max(initial=0.0)) for name, nets in circuit.netlist.inputs.items()
    }


def _loads(
    circuit: GateCircuit, library: Library, sdc: Constraints | None, wires: Wires | None
) -> tuple[Figures, Figures, dict[PortBit, float]]:
    """Each node's load, and the wires' delays to each input pin and each output."""
    netlist, wiring = circuit.netlist, circuit.wiring
    pins = np.zeros((len(wiring.pin_net), 2))
    for cell, instances, _ in circuit.groups:
        for pin, capacitances in enumerate(cell.capacitances):
            pins[wiring.first_pin[instances] + pin] = capacitances
    given = dict(sdc.loads) if sdc else {}
    outputs = {
        (port, at): net for port, nets in netlist.outputs.items() for at, net in enumerate(nets)
    }
    outside = np.array([given.get(bit, 0.0 if sdc else library.load) for bit in outputs])
    nets = np.concatenate([wiring.pin_net, np.array(list(outputs.values()), np.int64)])
    pins = np.concatenate([pins, np.repeat(outside, 2).reshape(-1, 2)])
    fanouts = np.bincount(nets, minlength=netlist.nets)
    wire = np.zeros(netlist.nets)
    if library.wire_loads:
        wire = look_up(library.wire_loads, wire, fanouts.astype(float))
    loads = np.stack([wire + np.bincount(nets, edge, netlist.nets) for edge in pins.T], axis=1)
    for (port, position), load in given.items():
        loads[netlist.inputs.get(port, [])[position : position + 1]] += load
    loads[: UNKNOWN + 1] = 0.0
    delays = wires.delays(wire[nets], fanouts[nets], pins.mean(axis=1)) if wires else 0.0 * nets
    inside = len(wiring.pin_net)
    return loads, delays[:inside], dict(zip(outputs, delays[inside:].tolist(), strict=True))


def _drive_inputs(
    circuit: GateCircuit,
    library: Library,
    sdc: Constraints,
    stretches: Figures,
    loads: Figures,
    slews: Figures,
    arrivals: Figures,
) -> None:
    """An input delay covers its driving cell unloaded, so only what the load adds counts."""
    for drive in sdc.drives:
        port, position = drive.port
        for net in circuit.netlist.inputs.get(port, [])[position : position + 1]:
            if drive.cell is None:
                slews[net, drive.edge] = drive.transitions[drive.edge]
                continue
            cell, load = library[drive.cell], loads[net, drive.edge]
            pin = cell.pins.index(drive.pin or cell.outputs[0])
            arcs = [arc for arc in cell.arcs if (arc.target, arc.target_edge) == (pin, drive.edge)]
            first = (
                cell.pins.index(drive.from_pin)
                if drive.from_pin
                else min((a.source for a in arcs), default=0)
            )
            for arc in (arc for arc in arcs if arc.source == first):
                slew = drive.transitions[arc.source_edge]
                added = (arc.delay.at(slew, load) - arc.delay.at(slew, 0.0)) * sdc.delay_derate
                arrivals[net, drive.edge] = max(arrivals[net, drive.edge], added)
                slope = arc.delay.at(slew, load + _NUDGE) - arc.delay.at(slew, load)
                stretched = _stretched(arc.slew.at(slew, load), slope / _NUDGE * load, stretches)
                slews[net, drive.edge] = max(slews[net, drive.edge], stretched)


def _clock_edges(circuit: GateCircuit, arcs: Indices, sdc: Constraints) -> ClockEdges:
    """Clocks pass through logic and clock gates, in the sense of each arc."""
    netlist = circuit.netlist
    edges: ClockEdges = {}
    for clock in sdc.clocks:
        ports = [
            net for name, at in clock.ports for net in netlist.inputs.get(name, [])[at : at + 1]
        ]
        for net, edge in itertools.product(
            [*ports, *netlist.nets_of(sdc.spellings(clock.registers))], EDGES
        ):
            edges.setdefault(2 * net + edge, {})[clock, edge] = None
    sources = set(edges)
    is_gate = circuit.by_instance([bool(g.cell.clock_gate_enables) for g in circuit.groups]) > 0
    passing = (arcs[:, KIND] == _LOGIC) | is_gate[arcs[:, INSTANCE]]
    passing &= circuit.clock_nets[arcs[:, TARGET] // 2]
    pairs = [pair for pair in arcs[passing][:, [SOURCE, TARGET]].tolist() if pair[1] not in sources]
    for source, target in pairs:
        if source in edges:
            edges.setdefault(target, {}).update(edges[source])
    return edges


def _arcs(circuit: GateCircuit) -> tuple[Indices, Figures]:
    """Every arc of every instance, in an order in which each source is final when it is read."""
    tables = Tables()
    blocks = [np.zeros((0, 8), np.int64)]
    for cell, instances, nets in circuit.groups:
        arcs = np.array(
            [
                (
                    *(arc.source_edge, arc.target_edge, arc.source, arc.target, 0),
                    *(_KINDS[arc.kind], tables.add(arc.delay), tables.add(arc.slew)),
                )
                for arc in cell.arcs
            ],
            np.int64,
        ).reshape(-1, 8)
        block = np.tile(arcs, (len(instances), 1, 1))
        block[..., SOURCE] += 2 * nets[:, arcs[:, PIN]]
        block[..., TARGET] += 2 * nets[:, arcs[:, OUTPUT]]
        block[..., PIN] += circuit.wiring.first_pin[instances, None]
        block[..., OUTPUT] -= len(cell.inputs)
        block[..., INSTANCE] = instances[:, None]
        blocks.append(block.reshape(-1, 8))
    every = np.concatenate(blocks)
    ranks = np.argsort(circuit.wiring.order)
    return every[np.argsort(ranks[every[:, INSTANCE]], kind="stable")], tables.array()


@compiled
def _look_up(tables: Figures, start: int, slew: float, load: float) -> float:
    rows, columns = int(tables[start]), int(tables[start + 1])
    slews = start + 2
    loads = slews + rows
    i = j = 0
    while i < rows - 2 and slew > tables[slews + i + 1]:
        i += 1
    while j < columns - 2 and load > tables[loads + j + 1]:
        j += 1
    down = (slew - tables[slews + i]) / (tables[slews + i + 1] - tables[slews + i])
    along = (load - tables[loads + j]) / (tables[loads + j + 1] - tables[loads + j])
    at = loads + columns + i * columns + j
    above = tables[at] + along * (tables[at + 1] - tables[at])
    below = tables[at + columns] + along * (tables[at + columns + 1] - tables[at + columns])
    return above + down * (below - above)  # type: ignore[no-any-return]


@compiled
def _look_up_all(table: Figures, slews: Figures, loads: Figures) -> Figures:
    values = np.zeros(len(slews))
    for i in range(len(slews)):
        values[i] = _look_up(table, 0, slews[i], loads[i])
    return values


@compiled
def _propagate(
    arcs: Indices,
    tables: Figures,
    stretches: Figures,
    derate: float,
    delays: Figures,
    loads: Figures,
    ideal: Indices,
    slews: Figures,
    arrivals: Figures,
    causes: Indices,
) -> None:
    """Fills in each node's worst slew, latest arrival and its cause. Adds to each arc's delay."""
    for i in range(len(arcs)):
        source, target, kind = arcs[i, SOURCE], arcs[i, TARGET], arcs[i, KIND]
        delay = _look_up(tables, arcs[i, _DELAY], slews[source], loads[target])
        delays[i] = derate * (delays[i] + delay)
        if kind != _LOGIC and kind != CLOCK:
            continue
        if not ideal[target]:
            slew = _look_up(tables, arcs[i, _SLEW], slews[source], loads[target])
            if len(stretches):
                more = _look_up(tables, arcs[i, _DELAY], slews[source], loads[target] + _NUDGE)
                slew = _stretched(slew, (more - delay) / _NUDGE * loads[target], stretches)
            slews[target] = max(slews[target], slew)
        arrival = delays[i] + (arrivals[source] if kind == _LOGIC else 0.0)
        if arrival > arrivals[target]:
            arrivals[target] = arrival
            causes[target] = source if kind == _LOGIC else -1


@compiled
def _stretched(slew: float, load_delay: float, stretches: Figures) -> float:
    """Past the last stretch no ramp fits the table, and its slew stands."""
    step = abs(load_delay) / max(slew, 1e-9) / STRETCH_STEP + 0.5
    return slew * stretches[int(step)] if step < len(stretches) else slew


@compiled
def _propagate_forward(arcs: Indices, delays: Figures, arrivals: Figures, causes: Indices) -> None:
    for i in range(len(arcs)):
        source, target = arcs[i, SOURCE], arcs[i, TARGET]
        if arcs[i, KIND] == _LOGIC and arrivals[source] + delays[i] > arrivals[target]:
            arrivals[target] = arrivals[source] + delays[i]
            causes[target] = source


@compiled
def _propagate_back(arcs: Indices, delays: Figures, rests: Figures) -> None:
    for i in range(len(arcs) - 1, -1, -1):
        if arcs[i, KIND] == _LOGIC:
            rests[arcs[i, SOURCE]] = max(rests[arcs[i, SOURCE]], delays[i] + rests[arcs[i, TARGET]])
