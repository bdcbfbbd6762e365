"""Static timing from the Liberty tables, with loads and slews.

Clocks are ideal. Inputs arrive with the clock's edge, and outputs are due at the next. A latch
ends one path and starts another, as a flip-flop does. Asynchronous resets are not timed.
"""

from dataclasses import dataclass

import numpy as np

from rtlevolve.score.circuit import Circuit, Figures, Indices
from rtlevolve.score.liberty.cell import Table
from rtlevolve.score.liberty.library import Library
from rtlevolve.score.netlist import UNKNOWN
from rtlevolve.sim.compiled import compiled

_KINDS = {"logic": 0, "clock": 1, "untimed": 2}
_LOGIC, _CLOCK = _KINDS["logic"], _KINDS["clock"]
_NEVER = -1e30
_MOST_FANOUT = 256
"""Any flow buffers a wider net. Unbuffered, one enable would hide every real path of an array."""

# The columns of an array of arcs. A node is twice a net, plus 1 for its falling edge.
SOURCE, TARGET, PIN, OUTPUT, INSTANCE, _KIND, _DELAY, _SLEW = range(8)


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


def analyse(circuit: Circuit, library: Library) -> Timing:
    netlist = circuit.netlist
    loads = _loads(circuit, library)
    arcs, tables = _arcs(circuit)
    ideal = np.zeros((netlist.nets, 2), bool)
    ideal[list(circuit.clock_pin_nets())] = True
    arrivals = np.full((netlist.nets, 2), _NEVER)
    arrivals[[net for nets in netlist.inputs.values() for net in nets]] = 0.0
    slews = np.zeros((netlist.nets, 2))
    slews[ideal | (circuit.driver < 0)[:, None]] = library.slew
    causes = np.full(2 * netlist.nets, -1, np.int64)
    driven = loads / np.maximum(1, np.diff(circuit.wiring.first_reader) / _MOST_FANOUT)[:, None]
    delays = _propagate(
        arcs, tables, driven.ravel(), ideal.ravel(), slews.ravel(), arrivals.ravel(), causes
    )

    needs = np.full((netlist.nets, 2), _NEVER)
    needs[[net for nets in netlist.outputs.values() for net in nets]] = 0.0
    for cell, _, nets in circuit.groups:
        for setup in cell.setups:
            ends = nets[:, setup.pin]
            times = look_up(setup.time, slews[ends, setup.edge], np.full(len(ends), library.slew))
            np.maximum.at(needs[:, setup.edge], ends, times)
    finishes = (arrivals + needs).ravel()
    node = int(finishes.argmax())
    delay = max(0.0, float(finishes[node]))
    path = []
    while delay and node >= 0:
        path.append((node // 2, float(arrivals.ravel()[node])))
        node = int(causes[node])
    return Timing(delay, tuple(reversed(path)), loads, slews, arrivals, needs, arcs, delays)


def longest_paths(timed: Timing) -> Figures:
    """The delay of the longest path through each net."""
    rests = timed.needs.copy()
    _propagate_back(timed.arcs, timed.arc_delays, rests.ravel())
    longest: Figures = (timed.arrivals + rests).max(axis=1).clip(min=0)
    return longest


def _loads(circuit: Circuit, library: Library) -> Figures:
    netlist = circuit.netlist
    loads = np.zeros((netlist.nets, 2))
    fanouts = np.diff(circuit.wiring.first_reader)
    for cell, _, nets in circuit.groups:
        for pin, capacitances in enumerate(cell.capacitances):
            np.add.at(loads, nets[:, pin], capacitances)
    outputs = [net for nets in netlist.outputs.values() for net in nets]
    np.add.at(loads, outputs, library.load)
    np.add.at(fanouts, outputs, 1)
    if library.wire_loads:
        loads += look_up(library.wire_loads, np.zeros(netlist.nets), fanouts)[:, None]
    loads[: UNKNOWN + 1] = 0.0
    return loads


def _arcs(circuit: Circuit) -> tuple[Indices, Figures]:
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
    loads: Figures,
    ideal: Indices,
    slews: Figures,
    arrivals: Figures,
    causes: Indices,
) -> Figures:
    """Fills in each node's worst slew, latest arrival and its cause. Returns each arc's delay."""
    delays = np.zeros(len(arcs))
    for i in range(len(arcs)):
        source, target, kind = arcs[i, SOURCE], arcs[i, TARGET], arcs[i, _KIND]
        delays[i] = _look_up(tables, arcs[i, _DELAY], slews[source], loads[target])
        if kind != _LOGIC and kind != _CLOCK:
            continue
        if not ideal[target]:
            slew = _look_up(tables, arcs[i, _SLEW], slews[source], loads[target])
            slews[target] = max(slews[target], slew)
        arrival = delays[i] + (arrivals[source] if kind == _LOGIC else 0.0)
        if arrival > arrivals[target]:
            arrivals[target] = arrival
            causes[target] = source if kind == _LOGIC else -1
    return delays


@compiled
def _propagate_back(arcs: Indices, delays: Figures, rests: Figures) -> None:
    for i in range(len(arcs) - 1, -1, -1):
        if arcs[i, _KIND] == _LOGIC:
            rests[arcs[i, SOURCE]] = max(rests[arcs[i, SOURCE]], delays[i] + rests[arcs[i, TARGET]])
