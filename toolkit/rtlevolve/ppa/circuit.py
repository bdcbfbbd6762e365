"""A netlist as arrays, for the compiled timer and simulators."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtlevolve.hdl.sim.compiled import compiled
from rtlevolve.ppa.liberty.cell import Cell
from rtlevolve.ppa.netlist import Netlist

Indices = NDArray[np.int64]
Bits = NDArray[np.uint8]
Figures = NDArray[np.float64]

CLOCK, DATA, HELD = 16, 32, 64
"""Bits of a row in a cell's truth table, above those of its outputs."""
MOST_OUTPUTS = 4


class Wiring(NamedTuple):
    """Input pins are numbered across the netlist. A cell's row is its inputs, then its state."""

    order: Indices
    """Each cell after those whose outputs pass through it."""
    registers: Indices
    first_pin: Indices
    pin_net: Indices
    pin_cell: Indices
    first_reader: Indices
    readers: Indices
    """Pins, sorted by net."""
    outputs: Indices
    """The nets that each cell drives, padded with -1."""
    table_start: Indices
    tables: Bits


class CellGroup(NamedTuple):
    """The instances of one cell."""

    cell: Cell
    instances: Indices
    nets: Indices
    """By instance and pin."""


class LoopError(Exception):
    """The netlist has a combinational loop."""


class GateCircuit:
    def __init__(self, netlist: Netlist, cells: Mapping[str, Cell]) -> None:
        self.netlist = netlist
        members: dict[str, list[int]] = {}
        for instance, kind in enumerate(netlist.kinds):
            members.setdefault(kind, []).append(instance)
        self.groups = [
            CellGroup(
                cells[kind], _indices(same), np.array([netlist.pins[i] for i in same], np.int64)
            )
            for kind, same in members.items()
        ]
        self.areas = self.by_instance([group.cell.area for group in self.groups])
        self.wiring = self._wire()
        self.driver = np.full(netlist.nets + 1, -1, np.int64)
        """The instance that drives each net, or -1."""
        self.driver[self.wiring.outputs] = np.arange(len(netlist.kinds))[:, None]
        self.driver = self.driver[:-1]

    def by_instance(self, by_group: Sequence[float]) -> Figures:
        figures = np.zeros(len(self.netlist.kinds))
        for group, figure in zip(self.groups, by_group, strict=True):
            figures[group.instances] = figure
        return figures

    def input_nets(self, instance: int) -> Indices:
        first = self.wiring.first_pin
        return self.wiring.pin_net[first[instance] : first[instance + 1]]

    @functools.cached_property
    def is_register(self) -> NDArray[np.bool_]:
        return self.by_instance([group.cell.has_state for group in self.groups]) > 0

    @functools.cached_property
    def clock_nets(self) -> NDArray[np.bool_]:
        """Nets on clock pins, and all that reaches them through logic."""
        marked = np.zeros(self.netlist.nets, bool)
        waiting = list(set(self.clock_pin_nets()))
        while waiting:
            net = waiting.pop()
            marked[net] = True
            if (instance := self.driver[net]) >= 0 and not self.is_register[instance]:
                waiting.extend(n for n in self.input_nets(instance) if not marked[n])
        return marked

    def clock_pin_nets(self) -> Iterator[int]:
        for group in self.groups:
            yield from group.nets[:, list(group.cell.clock_pins)].ravel().tolist()

    def _wire(self) -> Wiring:
        count, nets = len(self.netlist.kinds), self.netlist.nets
        widths = self.by_instance([len(group.cell.inputs) for group in self.groups]).astype(
            np.int64
        )
        first_pin = np.concatenate([[0], np.cumsum(widths)])
        pin_net = np.zeros(first_pin[-1], np.int64)
        passes = np.zeros(first_pin[-1], np.bool_)
        outputs = np.full((count, MOST_OUTPUTS), -1, np.int64)
        table_start = np.zeros(count, np.int64)
        tables = [np.zeros(0, np.uint8)]
        for cell, instances, connected in self.groups:
            inputs = len(cell.inputs)
            pins = first_pin[instances, None] + np.arange(inputs)
            pin_net[pins] = connected[:, :inputs]
            outputs[instances, : len(cell.outputs)] = connected[:, inputs:]
            table_start[instances] = sum(map(len, tables))
            tables.append(table := _truth_table(cell))
            rows = np.arange(len(table))
            passes[pins] = [
                not cell.has_state or ((table ^ table[rows ^ 1 << pin]) % CLOCK).any()
                for pin in range(inputs)
            ]
        pin_cell = np.repeat(np.arange(count), widths)
        readers = np.argsort(pin_net, kind="stable")
        first_reader = np.searchsorted(pin_net[readers], np.arange(nets + 1))
        order = _sort(pin_cell, first_reader, readers, outputs, passes)
        if len(order) < count:
            raise LoopError
        return Wiring(
            order,
            np.flatnonzero(self.is_register),
            first_pin,
            pin_net,
            pin_cell,
            first_reader,
            readers,
            outputs,
            table_start,
            np.concatenate(tables),
        )


def _indices(values: Sequence[int]) -> Indices:
    return np.array(values, np.int64)


def _truth_table(cell: Cell) -> Bits:
    behaviour = cell.behaviour
    assert behaviour is not None
    columns = {1 << index: table for index, table in enumerate(behaviour.outputs)}
    columns |= {CLOCK: behaviour.clock, DATA: behaviour.data, HELD: behaviour.held or 0}
    rows = range(1 << len(cell.inputs) + cell.has_state)
    return np.array(
        [sum(bit for bit, table in columns.items() if table >> row & 1) for row in rows], np.uint8
    )


@compiled
def _sort(
    pin_cell: Indices,
    first_reader: Indices,
    readers: Indices,
    outputs: Indices,
    passes: NDArray[np.bool_],
) -> Indices:
    """Kahn's topological sort. Cells on or behind a loop are left out."""
    waiting = np.zeros(len(outputs), np.int64)
    for cell in range(len(outputs)):
        for net in outputs[cell]:
            if net >= 0:
                for pin in readers[first_reader[net] : first_reader[net + 1]]:
                    waiting[pin_cell[pin]] += passes[pin]
    order = np.zeros(len(outputs), np.int64)
    found = 0
    for cell in range(len(outputs)):
        if not waiting[cell]:
            order[found] = cell
            found += 1
    done = 0
    while done < found:
        for net in outputs[order[done]]:
            if net >= 0:
                for pin in readers[first_reader[net] : first_reader[net + 1]]:
                    waiting[pin_cell[pin]] -= passes[pin]
                    if passes[pin] and not waiting[pin_cell[pin]]:
                        order[found] = pin_cell[pin]
                        found += 1
        done += 1
    return order[:found]
