"""Runs both designs on random inputs, to learn how their registers are related."""

import functools
import operator
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from rtlevolve.equiv.product import ProductMachine
from rtlevolve.hdl.logic.graph import Word
from rtlevolve.hdl.reading.system import Freedom
from rtlevolve.hdl.sim.bits import ALL_LANES, Planes
from rtlevolve.hdl.sim.kernel import Table
from rtlevolve.hdl.sim.stimulus import random_stimulus, rarely, uniform

_CYCLES, _WORDS = 96, 2
LANES = 64 * _WORDS
"""The bits that one cycle takes in a sample."""
_UNFLUSHED_SHARE = 0.25


def stimulus_for(product: ProductMachine, cycles: int, words: int, seed: int) -> Planes:
    """For `product.program`, reset first."""
    generator = np.random.default_rng([seed, 1])
    cycles += product.reset_steps
    clocking = replace(product.clocking, reset_cycles=product.reset_steps)
    ports = random_stimulus(product.gold.system, clocking, cycles, words, seed)
    free = uniform(generator, cycles, len(product.free), words)
    for row, key in enumerate(product.free):
        if key.why in (Freedom.PULSE, Freedom.GLITCH):
            free[:, row] = rarely(generator, cycles, words) if key.why is Freedom.PULSE else 0
    ticks = uniform(generator, cycles, len(product.ticks), words)
    ticks[: product.reset_steps] = ALL_LANES
    after_reset = np.zeros((cycles, 1, words), np.uint64)
    after_reset[product.reset_steps :] = ALL_LANES
    return np.concatenate(
        [*map(ports.__getitem__, product.ports), free, ticks, after_reset], axis=1
    )


def random_start(product: ProductMachine, words: int) -> Table:
    """The two sides power up unrelated, but for what they declare."""
    start = uniform(np.random.default_rng(0), len(product.following), words)
    for row, state in enumerate(product.following):
        if state in product.declared:
            start[row] = ALL_LANES if product.declared[state] else 0
    return start


def constant_start(product: ProductMachine, words: int, ones: Container[int] = ()) -> Table:
    """What declares no value starts at zero, unless it is among `ones`."""
    bits = [product.declared.get(state, state in ones) for state in product.following]
    return np.outer(np.array(bits, np.uint64), np.full(words, ALL_LANES))


def sample(
    product: ProductMachine, watched: Word, *, from_zero: bool, ones: Word = ()
) -> dict[int, int]:
    """Each literal's values, over cycles and lanes, as one integer.

    From zero, every cycle after reset counts. Otherwise the two sides power up unrelated, and
    only late cycles count: what agrees then has been flushed, whatever it held before.
    `ones` start at one in place of zero.
    """
    stimulus = stimulus_for(product, _CYCLES, _WORDS, seed=0)
    start = (
        constant_start(product, _WORDS, set(ones)) if from_zero else random_start(product, _WORDS)
    )
    watched = tuple(dict.fromkeys((0, 1, *watched)))
    program = product.program.watching(watched)
    seen = program.run(stimulus, start).value[-_CYCLES if from_zero else -_CYCLES // 2 :]
    rows = np.ascontiguousarray(seen.swapaxes(0, 1))
    return {bit: int.from_bytes(row.tobytes()) for bit, row in zip(watched, rows, strict=True)}


def disagreement(samples: dict[int, int], left: Sequence[int], right: Sequence[int]) -> int:
    """The samples in which two words differ."""
    found = 0
    for a, b in zip(left, right, strict=True):
        found |= samples[a] ^ samples[b]
    return found


def is_settled(wrong: int, among: int) -> bool:
    """Whether few lanes are ever wrong. Some never flush, as their enable is held low."""

    def lanes(samples: int) -> int:
        cycles = (samples >> shift for shift in range(0, samples.bit_length(), LANES))
        return (functools.reduce(operator.or_, cycles, 0) % (1 << LANES)).bit_count()

    return lanes(wrong & among) <= lanes(among) * _UNFLUSHED_SHARE
