"""Part of a graph, laid out for the simulation kernel."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rtlevolve.hdl.logic.graph import RESULT, VARIABLE, Graph
from rtlevolve.hdl.sim import kernel
from rtlevolve.hdl.sim.bits import ALL_LANES, Planes


@dataclass(frozen=True)
class Wave:
    value: Planes
    unknown: Planes
    """Set where the value is x, and means nothing."""


class Program:
    """Computes the `watched` literals from `inputs` and from state, given as variable: next."""

    def __init__(
        self, graph: Graph, inputs: Sequence[int], state: Mapping[int, int], watched: Sequence[int]
    ) -> None:
        self._graph, self._variables, self._input_count = graph, (*inputs, *state), len(inputs)
        self._rows = {0: 0} | {bit >> 1: 2 * row for row, bit in enumerate(self._variables, 1)}
        self.gates = np.zeros((0, 4), np.int32)
        self._following = self._lay_out([*state.values()])
        self.watched = self._lay_out(watched)

    def watching(self, watched: Sequence[int]) -> Self:
        """The same state machine, for the price of the gates that only these literals need."""
        other = copy.copy(self)
        other._rows = dict(self._rows)
        other.watched = other._lay_out(watched)
        return other

    def _lay_out(self, literals: Sequence[int]) -> kernel.Rows:
        rows, nodes, gates = self._rows, self._graph.nodes, list[int]()
        free_row = 2 * (1 + len(self._variables) + len(self.gates))
        for number in self._graph.cone(literals, rows, in_gates=True):
            kind, a, b, c = nodes[number]
            if kind == VARIABLE:
                raise ValueError("the logic reads a variable that is neither input nor state")
            a = rows[a >> 1] ^ (a & 1)
            if kind == RESULT:
                rows[number] = a
            else:
                gates += (kind, a, rows[b >> 1] ^ (b & 1), rows[c >> 1] ^ (c & 1))
                rows[number], free_row = free_row, free_row + 2
        self.gates = np.concatenate([self.gates, np.array(gates, np.int32).reshape(-1, 4)])
        return np.array([rows[bit >> 1] ^ (bit & 1) for bit in literals], np.int32)

    def table(self, words: int) -> kernel.Table:
        """One row for constant false, then for each input, state bit and gate."""
        return np.zeros((1 + len(self._variables) + len(self.gates), words), np.uint64)

    def run(self, stimulus: Planes, start: kernel.Table, unknown: Sequence[int] = ()) -> Wave:
        """The variables in `unknown` are x: inputs in every cycle, state at the start."""
        return self._run(stimulus, start, unknown, len(stimulus), rows=len(stimulus))[1]

    def first_true(
        self, stimulus: Planes, start: kernel.Table, unknown: Sequence[int], cycles: int
    ) -> tuple[int, int] | None:
        """The cycle and a lane where a watched literal is first true and not x."""
        cycle, wave = self._run(stimulus, start, unknown, cycles, rows=1, until_true=True)
        if cycle < 0:
            return None
        hits = np.bitwise_or.reduce(wave.value[0] & ~wave.unknown[0], axis=0)
        lanes = int.from_bytes(hits.tobytes(), "little")
        return cycle, (lanes & -lanes).bit_length() - 1

    def last(
        self, stimulus: Planes, start: kernel.Table, unknown: Sequence[int], cycles: int
    ) -> str:
        """The first lane in the last cycle: 0, 1 or x for each watched literal."""
        wave = self._run(stimulus, start, unknown, cycles, rows=1)[1]
        digits = np.where(wave.unknown[0, :, 0] & 1, 2, wave.value[0, :, 0] & 1)
        return "".join("01x"[digit] for digit in digits.tolist())

    def _run(
        self,
        stimulus: Planes,
        start: kernel.Table,
        unknown: Sequence[int],
        cycles: int,
        *,
        rows: int,
        until_true: bool = False,
    ) -> tuple[int, Wave]:
        words = stimulus.shape[2]
        values = self.table(words)
        values[1 + self._input_count : 1 + len(self._variables)] = start
        doubts = self.table(words) if unknown else np.zeros((0, words), np.uint64)
        if doubtful := set(unknown):
            doubts[[row for row, bit in enumerate(self._variables, 1) if bit in doubtful]] = (
                ALL_LANES
            )
        shape = (rows, len(self.watched), words)
        wave = Wave(np.zeros(shape, np.uint64), np.zeros(shape, np.uint64))
        cycle = kernel.run_cycles(
            self.gates,
            self._following,
            self.watched,
            np.array(stimulus, np.uint64, order="C"),
            values,
            doubts,
            wave.value,
            wave.unknown,
            cycles,
            until_true,
        )
        return cycle, wave
