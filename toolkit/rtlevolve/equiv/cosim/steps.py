"""Inputs for an event-driven simulator, in which data never changes together with a clock."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.reading.system import Freedom, TransitionSystem
from rtlevolve.hdl.sim.bits import to_bits
from rtlevolve.hdl.sim.stimulus import varied

Bits = NDArray[np.uint8]

# One lane of each kind of values that `varied` gives, the uniform one the most often.
_LANES = [0, 1, 2, 5, 4, 7, 6, 3]
_RESET_CHANCE = 1 / 8
_RESET = slice(8, 12)


@dataclass(frozen=True)
class Steps:
    rows: Bits
    """A row for each step, and a column for each bit of `TransitionSystem.inputs`."""
    columns: Mapping[int, int]
    """By the bit's literal."""
    edges: Mapping[str, frozenset[bool]]
    """For each clock port, whether the edges that it is used at rise."""

    @property
    def every_edge_seen(self) -> int:
        """The step by which each clock has risen and fallen."""
        return 4 * len(self.edges)

    @property
    def after_reset(self) -> int:
        return int(2 * _RESET.stop)


def random_steps(system: TransitionSystem, clocking: Clocking, count: int, seed: int = 1) -> Steps:
    """Data changes in even steps, and one clock in odd ones. Nothing is active in the first."""
    generator = np.random.default_rng(seed)
    literals = [bit for bits in system.inputs.values() for bit in bits]
    columns = {bit: column for column, bit in enumerate(literals)}
    length = -(-count // (2 * len(_LANES)))
    ports = [
        to_bits(varied(generator, length, len(bits), 1))[:, :, _LANES]
        for bits in system.inputs.values()
    ]
    lanes = np.concatenate([np.zeros((length, 0, len(_LANES)), np.uint8), *ports], axis=1)
    data = lanes.transpose(2, 0, 1).reshape(length * len(_LANES), len(literals))

    resets = {reset.name: reset.active for reset in clocking.resets}
    resets |= {key.name: int(key.detail) for key in system.free if key.why is Freedom.PULSE}
    for name, active in sorted(resets.items()):
        # After a while from power-up, for long enough that a synchronous one acts; then not for
        # a long stretch, in which counters can count; and at the end now and then.
        asserted = generator.random(len(data)) < _RESET_CHANCE
        asserted[: len(data) * 3 // 4] = False
        asserted[_RESET] = True
        data[:, columns[system.input_bits[name]]] = asserted == active

    rows = np.repeat(data, 2, axis=0)
    edges = _edges(system)
    turns = generator.integers(0, max(len(edges), 1), len(data))
    turns[: 2 * len(edges)] = np.resize(np.arange(len(edges)), turns[: 2 * len(edges)].shape)
    for number, (name, rising) in enumerate(edges.items()):
        toggles = np.zeros(len(rows), np.uint8)
        toggles[0], toggles[1::2] = rising == {False}, turns == number
        rows[:, columns[system.input_bits[name]]] = np.bitwise_xor.accumulate(toggles)
    return Steps(rows, columns, edges)


def _edges(system: TransitionSystem) -> dict[str, frozenset[bool]]:
    edges: defaultdict[str, frozenset[bool]] = defaultdict(frozenset)
    for clock, rising in sorted({flop.domain for flop in system.flops} | system.boundary_clocks):
        if clock in system.input_bits:
            edges[clock] |= {rising}
    return dict(edges)
