"""The compiled inner loops of simulation. Row 0 of every value table is constant false."""

import numpy as np
from numpy.typing import NDArray

from rtlevolve.hdl.logic.graph import AND, MAJORITY, MUX, XOR
from rtlevolve.hdl.sim.compiled import compiled

Table = NDArray[np.uint64]
Rows = NDArray[np.int32]
_FEW_WORDS = 4


@compiled
def _flip(literal: int) -> np.uint64:
    return np.uint64(0) - np.uint64(literal & 1)


@compiled
def settle(gates: Rows, values: Table) -> None:
    """Evaluate gates (kind, a, b, c) into the last rows of the table."""
    first, words = values.shape[0] - gates.shape[0], values.shape[1]
    for gate in range(gates.shape[0]):
        kind, a, b, c = gates[gate, 0], gates[gate, 1], gates[gate, 2], gates[gate, 3]
        out, x, y, z = values[first + gate], values[a >> 1], values[b >> 1], values[c >> 1]
        fx, fy, fz = _flip(a), _flip(b), _flip(c)
        if kind == AND:
            for w in range(words):
                out[w] = (x[w] ^ fx) & (y[w] ^ fy)
        elif kind == XOR:
            for w in range(words):
                out[w] = x[w] ^ y[w] ^ fx ^ fy
        elif kind == MUX:
            for w in range(words):
                select = x[w] ^ fx
                out[w] = select & (z[w] ^ fz) | ~select & (y[w] ^ fy)
        else:
            for w in range(words):
                p, q = x[w] ^ fx, y[w] ^ fy
                out[w] = p & q | (p | q) & (z[w] ^ fz)


@compiled
def _settle_few(gates: Rows, values: Table) -> None:
    """As `settle`, for rows so short that making a view of each would cost more than its gate."""
    first, words = np.uint64(values.shape[0] - gates.shape[0]), np.uint64(values.shape[1])
    for gate in range(np.uint64(gates.shape[0])):
        kind, a, b, c = gates[gate, 0], gates[gate, 1], gates[gate, 2], gates[gate, 3]
        x, y, z = np.uint64(a >> 1), np.uint64(b >> 1), np.uint64(c >> 1)
        fx, fy, fz = _flip(a), _flip(b), _flip(c)
        # Masks choose the kind, since a branch on it would often be mispredicted.
        is_xor, is_mux = _flip(kind == XOR), _flip(kind == MUX)
        is_majority = _flip(kind == MAJORITY)
        for w in range(words):
            p, q, r = values[x, w] ^ fx, values[y, w] ^ fy, values[z, w] ^ fz
            other = (p ^ q) & (is_xor | is_majority & r) ^ is_mux & (q ^ p & r)
            values[first + gate, w] = p & q & ~is_xor ^ other


@compiled
def _spread_unknown(gates: Rows, values: Table, unknown: Table) -> None:
    first, words = np.uint64(values.shape[0] - gates.shape[0]), np.uint64(values.shape[1])
    for gate in range(np.uint64(gates.shape[0])):
        kind, a, b, c = gates[gate, 0], gates[gate, 1], gates[gate, 2], gates[gate, 3]
        x, y, z = np.uint64(a >> 1), np.uint64(b >> 1), np.uint64(c >> 1)
        for w in range(words):
            p, q, r = values[x, w] ^ _flip(a), values[y, w] ^ _flip(b), values[z, w] ^ _flip(c)
            up, uq, ur = unknown[x, w], unknown[y, w], unknown[z, w]
            if kind == AND:
                result = (up | uq) & (p | up) & (q | uq)
            elif kind == XOR:
                result = up | uq
            elif kind == MUX:
                result = up & (uq | ur | q ^ r) | p & ur | ~p & uq
            else:
                result = (up | uq | p ^ q) & (up | ur | p ^ r) & (uq | ur | q ^ r)
            unknown[first + gate, w] = result


@compiled
def _clock(table: Table, following: Rows, first: int, scratch: Table, invert: int) -> None:
    for flop in range(following.shape[0]):
        for w in range(table.shape[1]):
            scratch[flop, w] = table[following[flop] >> 1, w] ^ _flip(following[flop] & invert)
    for flop in range(following.shape[0]):
        for w in range(table.shape[1]):
            table[first + flop, w] = scratch[flop, w]


@compiled
def run_cycles(
    gates: Rows,
    following: Rows,
    watched: Rows,
    stimulus: Table,
    values: Table,
    unknown: Table,
    seen: Table,
    seen_unknown: Table,
    cycles: int,
    until_true: bool,
) -> int:
    """Step the state in the tables. Past its end, the stimulus holds its last row.

    `unknown` has no rows for two-valued runs. With `until_true`, return the first cycle in
    which a watched literal is surely true in some lane; else -1. The last row of `seen` is reused.
    """
    inputs, words = stimulus.shape[1], values.shape[1]
    scratch = np.empty((following.shape[0], words), np.uint64)
    three_valued = unknown.shape[0] > 0
    for cycle in range(cycles):
        row = min(cycle, stimulus.shape[0] - 1)
        for bit in range(inputs if row == cycle else 0):
            for w in range(words):
                values[1 + bit, w] = stimulus[row, bit, w]
        if words > _FEW_WORDS:
            settle(gates, values)
        else:
            _settle_few(gates, values)
        if three_valued:
            _spread_unknown(gates, values, unknown)
        slot, hits = min(cycle, seen.shape[0] - 1), np.uint64(0)
        for place in range(watched.shape[0]):
            for w in range(words):
                value = values[watched[place] >> 1, w] ^ _flip(watched[place])
                doubt = unknown[watched[place] >> 1, w] if three_valued else np.uint64(0)
                seen[slot, place, w], seen_unknown[slot, place, w] = value, doubt
                hits |= value & ~doubt
        if until_true and hits:
            return cycle
        _clock(values, following, 1 + inputs, scratch, 1)
        if three_valued:
            _clock(unknown, following, 1 + inputs, scratch, 0)
    return -1


@compiled
def sweep(gates: Rows, values: Table, target: int, lane_bits: int, start: int, stop: int) -> int:
    """Count the variables above `lane_bits` from `start`; return where `target` is first true."""
    variables = values.shape[0] - gates.shape[0] - 1
    for count in range(start, stop):
        for bit in range(lane_bits, variables):
            for w in range(values.shape[1]):
                values[1 + bit, w] = _flip(count >> (bit - lane_bits))
        settle(gates, values)
        for w in range(values.shape[1]):
            if values[target >> 1, w] ^ _flip(target):
                return count
    return -1


def load() -> None:
    """The first compiled call of a process takes half a second, whichever it is."""
    settle(np.zeros((0, 4), np.int32), np.zeros((1, 1), np.uint64))
