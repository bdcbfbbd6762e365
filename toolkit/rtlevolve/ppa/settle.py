"""Simulates a netlist without delays, to check it against the design as written."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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
from rtlevolve.ppa.netlist import HIGH, LOW, UNKNOWN
from rtlevolve.ppa.power.stimulus import UNCOUNTED, Stimulus

_SHIFT = 16
_KNOWN = (1 << _SHIFT) - 1
_MOST_ROUNDS = 64
"""Latches in a ring may never settle."""


@dataclass(frozen=True)
class SettledValues:
    outputs: dict[str, Bits]
    """By step and bit: LOW, HIGH or UNKNOWN."""
    signatures: NDArray[np.int64]
    """A hash of each net's waveform, the same for its inverse, and 0 if it never changes."""
    toggles: Indices
    """Of all cells' outputs, by step."""


def settle(circuit: GateCircuit, stimulus: Stimulus, *, unknowns: bool = False) -> SettledValues:
    """With `unknowns`, registers power up unknown and x stays x. Otherwise both are 0."""
    netlist = circuit.netlist
    nets, clocks, levels = stimulus.drive(netlist)
    watched = np.array([net for bus in netlist.outputs.values() for net in bus], np.int64)
    weights = np.random.default_rng(0).integers(1, 1 << 62, len(levels))
    # Nets are told apart once what they powered up with has mostly been flushed out.
    weights[: len(levels) // 4] = 0
    values = np.full(netlist.nets, UNKNOWN if unknowns else LOW, np.int64)
    values[LOW], values[HIGH] = LOW, HIGH
    samples, sums, toggles = _run(circuit.wiring, values, nets, clocks, levels, watched, weights)
    ends = np.cumsum([len(bus) for bus in netlist.outputs.values()], dtype=np.int64)
    outputs = dict(zip(netlist.outputs, np.split(samples, ends, axis=1), strict=False))
    return SettledValues(outputs, np.minimum(sums, sums ^ np.bitwise_xor.reduce(weights)), toggles)


def settled_toggles(circuit: GateCircuit, stimulus: Stimulus) -> float:
    """In a mean counted cycle, without glitches."""
    toggles = settle(circuit, stimulus).toggles
    return float(toggles[stimulus.part_by_step != UNCOUNTED].sum() / stimulus.cycles)


def first_difference(
    written: SettledValues, mapped: SettledValues, stimulus: Stimulus
) -> str | None:
    for name, expected in written.outputs.items():
        got = mapped.outputs.get(name)
        if got is None and "/" in name:
            continue  # A black box whose outputs nothing reads may be swept away.
        if got is None or got.shape != expected.shape:
            return f"its netlist lacks the output '{name}'"
        wrong = ((expected != UNKNOWN) & (expected != got)).any(axis=1)
        if (steps := np.flatnonzero(wrong[stimulus.warm_up :])).size:
            cycle = (stimulus.warm_up + steps[0]) // 2
            return f"its netlist differs from the RTL in simulation, on '{name}' in cycle {cycle}"
    return None


@compiled
def _evaluate(tables: Bits, start: int, row: int) -> int:
    """Rows and results hold the bits that are surely 1, and above them those that are unknown."""
    known, unknown = row & _KNOWN, row >> _SHIFT
    surely = maybe = int(tables[start + known]) & _KNOWN
    choice = unknown
    while choice:
        surely &= tables[start + (known | choice)]
        maybe |= tables[start + (known | choice)]
        choice = (choice - 1) & unknown
    return surely | (maybe ^ surely) << _SHIFT


@compiled
def _get(row: int, bit: int) -> int:
    return HIGH if row & bit else UNKNOWN if row >> _SHIFT & bit else LOW


@compiled
def _put(row: int, bit: int, level: int) -> int:
    return row & ~(bit | bit << _SHIFT) | (bit << _SHIFT if level == UNKNOWN else bit * level)


@compiled
def _run(
    wiring: Wiring,
    values: Indices,
    inputs: Indices,
    clocks: int,
    levels: Bits,
    watched: Indices,
    weights: Indices,
) -> tuple[Bits, Indices, Indices]:
    """`values` holds each net's level at power-up. Registers start as the unknown net does."""
    order, registers, first_pin, pin_net, pin_cell, first_reader, readers = wiring[:7]
    outputs, table_start, tables = wiring[7:]
    rows = np.zeros(len(order), np.int64)
    stale = np.ones(len(order), np.bool_)
    # What each register's table gave when last looked at: its clock, and the data before an edge.
    was = np.full(len(order), CLOCK, np.int64)
    for cell in registers:
        rows[cell] = _put(rows[cell], 1 << (first_pin[cell + 1] - first_pin[cell]), values[UNKNOWN])
    samples = np.zeros((len(levels), len(watched)), np.uint8)
    signatures = np.zeros(len(values), np.int64)
    toggles = np.zeros(len(levels), np.int64)

    for phase in range(2 * len(levels)):
        step = phase // 2
        for column in range(len(inputs) if phase % 2 else clocks):
            net = inputs[column]
            if values[net] != levels[step, column]:
                values[net] = levels[step, column]
                for reader in range(first_reader[net], first_reader[net + 1]):
                    stale[pin_cell[readers[reader]]] = True
        for _ in range(_MOST_ROUNDS):
            for cell in order:
                if not stale[cell]:
                    continue
                stale[cell] = False
                for pin in range(first_pin[cell], first_pin[cell + 1]):
                    rows[cell] = _put(
                        rows[cell], 1 << (pin - first_pin[cell]), values[pin_net[pin]]
                    )
                result = _evaluate(tables, table_start[cell], rows[cell])
                for output in range(MOST_OUTPUTS):
                    net = outputs[cell, output]
                    if net >= 0 and values[net] != _get(result, 1 << output):
                        values[net] = _get(result, 1 << output)
                        toggles[step] += 1
                        for reader in range(first_reader[net], first_reader[net + 1]):
                            stale[pin_cell[readers[reader]]] = True
            # Registers change together, once the logic before them has settled.
            settled = True
            for cell in registers:
                row = rows[cell]
                for pin in range(first_pin[cell], first_pin[cell + 1]):
                    row = _put(row, 1 << (pin - first_pin[cell]), values[pin_net[pin]])
                bit = 1 << (first_pin[cell + 1] - first_pin[cell])
                result = _evaluate(tables, table_start[cell], row)
                before, after = _get(was[cell], CLOCK), _get(result, CLOCK)
                data, state = _get(was[cell], DATA), _get(row, bit)
                was[cell] = result
                if before == LOW and after == HIGH:
                    row = _put(row, bit, data)
                elif before != HIGH and after != LOW and data != state:
                    row = _put(row, bit, UNKNOWN)
                held = _get(_evaluate(tables, table_start[cell], row), HELD)
                if held != state:
                    rows[cell], stale[cell], settled = _put(row, bit, held), True, False
            if settled:
                break
        if phase % 2:
            for column in range(len(watched)):
                samples[step, column] = values[watched[column]]
            for net in range(len(values)):
                signatures[net] ^= weights[step] * (values[net] == HIGH)
    return samples, signatures, toggles
