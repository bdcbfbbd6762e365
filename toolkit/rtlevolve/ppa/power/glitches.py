"""Counts each net's toggles in an event-driven simulation with cell delays, so glitches count."""

import numpy as np

from rtlevolve.hdl.sim.compiled import compiled
from rtlevolve.ppa.circuit import (
    CLOCK,
    DATA,
    HELD,
    MOST_OUTPUTS,
    Bits,
    GateCircuit,
    Indices,
    Wiring,
)
from rtlevolve.ppa.netlist import HIGH
from rtlevolve.ppa.power.stimulus import UNCOUNTED, Stimulus
from rtlevolve.ppa.timing import timer

_TICKS_PER_SLEW = 32
"""Time advances in ticks of about 2 ps on a 130 nm library, and in proportion on others."""
_WHEEL = 1 << 14
_IDLE = -1
_MOST_EVENTS_PER_NET = 1000
"""In one step. Latches in a ring may never settle."""


def count_toggles(
    circuit: GateCircuit, timed: timer.Timing, slew: float, stimulus: Stimulus
) -> Indices:
    """By net."""
    toggles: Indices = toggles_by_part(circuit, timed, slew, stimulus).sum(axis=0)
    return toggles


def toggles_by_part(
    circuit: GateCircuit, timed: timer.Timing, slew: float, stimulus: Stimulus
) -> Indices:
    """By part of the stimulus, and net. A pulse shorter than a cell's delay does not pass it."""
    wiring, arcs = circuit.wiring, timed.arcs
    delays = np.ones((len(wiring.pin_net), MOST_OUTPUTS, 2), np.int64)
    ticks = np.rint(timed.arc_delays * _TICKS_PER_SLEW / max(slew, 1e-6)).astype(np.int64)
    # The last index is the new level, where an arc's is 1 for a fall.
    place = arcs[:, timer.PIN], arcs[:, timer.OUTPUT], 1 - arcs[:, timer.TARGET] % 2
    np.maximum.at(delays, place, ticks.clip(max=_WHEEL - 1))
    # Clocks are ideal, so logic and gates in the clock tree take no time.
    gates = circuit.by_instance([bool(g.cell.clock_gate_enables) for g in circuit.groups]) > 0
    ideal = circuit.clock_nets[wiring.outputs[:, 0]] & ~circuit.is_register | gates
    delays[ideal[wiring.pin_cell]] = 0
    nets, clocks, levels = stimulus.drive(circuit.netlist)
    # A last row takes what is UNCOUNTED.
    toggles = np.zeros((len(stimulus.names) + 1, circuit.netlist.nets), np.int64)
    _run(wiring, toggles, delays, nets, clocks, levels, stimulus.part_by_step)
    return toggles[:UNCOUNTED]


@compiled
def _link(following: Indices, previous: Indices, net: int, head: int) -> None:
    following[net], previous[net] = head, previous[head]
    following[previous[head]] = net
    previous[head] = net


@compiled
def _unlink(following: Indices, previous: Indices, net: int) -> None:
    following[previous[net]] = following[net]
    previous[following[net]] = previous[net]
    following[net] = _IDLE


@compiled
def _run(
    wiring: Wiring,
    toggles: Indices,
    delays: Indices,
    inputs: Indices,
    clocks: int,
    levels: Bits,
    parts: Indices,
) -> None:
    net_count = toggles.shape[1]
    order, registers, first_pin, pin_net, pin_cell, first_reader, readers = wiring[:7]
    outputs, table_start, tables = wiring[7:]
    values = np.zeros(net_count, np.uint8)
    values[HIGH] = 1
    for cell in order:
        row = 0
        for pin in range(first_pin[cell], first_pin[cell + 1]):
            row |= values[pin_net[pin]] << (pin - first_pin[cell])
        for output in range(MOST_OUTPUTS):
            if outputs[cell, output] >= 0:
                values[outputs[cell, output]] = tables[table_start[cell] + row] >> output & 1
    rows = np.zeros(len(order), np.int64)
    for pin in range(len(pin_net)):
        rows[pin_cell[pin]] |= values[pin_net[pin]] << (pin - first_pin[pin_cell[pin]])
    state_bits = np.zeros(len(order), np.int64)
    for cell in registers:
        state_bits[cell] = 1 << (first_pin[cell + 1] - first_pin[cell])

    # A timing wheel. Each slot is a ring of the nets that are to flip then, linked through a head.
    following = np.arange(net_count + _WHEEL)
    previous = np.arange(net_count + _WHEEL)
    for net in range(net_count):
        following[net] = _IDLE

    for step in range(len(levels)):
        now = pending = 0
        counts = toggles[parts[step]]
        for column in range(len(inputs)):
            if values[inputs[column]] != levels[step, column]:
                _link(following, previous, inputs[column], net_count + (column >= clocks))
                pending += 1
        allowance = _MOST_EVENTS_PER_NET * net_count
        while pending:
            net = following[net_count + now % _WHEEL]
            if net >= net_count:
                now += 1
                continue
            _unlink(following, previous, net)
            pending -= 1
            allowance -= 1
            if allowance < 0:
                continue
            values[net] ^= 1
            counts[net] += 1
            for reader in range(first_reader[net], first_reader[net + 1]):
                pin = readers[reader]
                cell = pin_cell[pin]
                start, row = table_start[cell], rows[cell] ^ 1 << (pin - first_pin[cell])
                bit = state_bits[cell]
                if bit:
                    was = tables[start + rows[cell]]
                    if tables[start + row] & CLOCK and not was & CLOCK:
                        row = row | bit if was & DATA else row & ~bit
                    row = row | bit if tables[start + row] & HELD else row & ~bit
                rows[cell] = row
                for output in range(MOST_OUTPUTS):
                    driven = outputs[cell, output]
                    if driven < 0:
                        break
                    level = tables[start + row] >> output & 1
                    if level != values[driven] and following[driven] == _IDLE:
                        slot = (now + delays[pin, output, level]) % _WHEEL
                        _link(following, previous, driven, net_count + slot)
                        pending += 1
                    elif level == values[driven] and following[driven] != _IDLE:
                        _unlink(following, previous, driven)
                        pending -= 1
