"""Inputs that look for faults: random values, corners, and corners held for many cycles."""

import copy
import functools

import numpy as np

from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.reading.system import TransitionSystem
from rtlevolve.hdl.sim.bits import ALL_LANES, Planes

# The low bits of the 64 lanes in each word decide a lane's kind of values.
_ODD = np.uint64(0xAAAA_AAAA_AAAA_AAAA)
_TWOS = np.uint64(0xCCCC_CCCC_CCCC_CCCC)
_FOURS = np.uint64(0xF0F0_F0F0_F0F0_F0F0)


def random_stimulus(
    system: TransitionSystem, clocking: Clocking, cycles: int, words: int, seed: int
) -> dict[str, Planes]:
    """Every input, with the resets asserted first. Clocks are left low."""
    widths = tuple(map(len, system.inputs.values()))
    data, generator = copy.deepcopy(_data(widths, cycles, words, seed))
    stimulus = dict(zip(system.inputs, data, strict=True))
    places = {
        bit: (name, position)
        for name, bits in system.inputs.items()
        for position, bit in enumerate(bits)
    }
    for clock in clocking.clocks:
        name, position = places[system.input_bits[clock.name]]
        stimulus[name][:, position] = 0
    for reset in clocking.resets:
        name, position = places[system.input_bits[reset.name]]
        asserted = rarely(generator, cycles, words)
        asserted[: clocking.reset_cycles] = ALL_LANES
        stimulus[name][:, position] = asserted if reset.active else ~asserted
    return stimulus


@functools.lru_cache(maxsize=8)
def _data(
    widths: tuple[int, ...], cycles: int, words: int, seed: int
) -> tuple[list[Planes], np.random.Generator]:
    """Every edit of a module gets the same."""
    generator = np.random.default_rng(seed)
    return [varied(generator, cycles, width, words) for width in widths], generator


def uniform(generator: np.random.Generator, *shape: int) -> Planes:
    return generator.integers(0, 1 << 64, shape, np.uint64)


def rarely(generator: np.random.Generator, cycles: int, words: int) -> Planes:
    """One cycle in 32, in a quarter of the lanes; the others are left to run long."""
    often = np.bitwise_and.reduce(uniform(generator, 5, cycles, words), axis=0)
    result: Planes = often & np.uint64(0xFFFF_0000_0000_0000)
    return result


def varied(generator: np.random.Generator, cycles: int, width: int, words: int) -> Planes:
    """Uniform values, corners, near misses of corners and held corners, lane by lane."""
    noise = uniform(generator, cycles, width, words)
    edges = corners(generator, cycles, width, words)
    sparse = uniform(generator, cycles, width, words) & uniform(generator, cycles, width, words)
    edges ^= noise & sparse & _FOURS
    # Ports turn to corners independently, so that one extreme meets many ordinary values.
    cornered = _ODD & (uniform(generator, cycles, 1, words) | uniform(generator, 1, 1, words))
    mixed = cornered & edges | ~cornered & noise
    held = _ODD & _TWOS & ~_FOURS
    return held & corners(generator, 1, width, words) | ~held & mixed


def corners(generator: np.random.Generator, cycles: int, width: int, words: int) -> Planes:
    """Zero, one, all ones and the signed extremes: of the whole port, or of each field in it."""
    top, body, flip_low, also = uniform(generator, 4, cycles, 1, words)
    planes = np.repeat(body, width, axis=1)
    planes[:, :1] ^= flip_low & also & uniform(generator, cycles, 1, words)
    planes[:, -1:] = top
    packed = uniform(generator, cycles, 1, words)
    for field in (16, 8, 4):
        if width > field and width % field == 0:
            ends = planes[:, field - 1 :: field]
            planes[:, field - 1 :: field] = packed & top | ~packed & ends
            packed &= uniform(generator, cycles, 1, words) | uniform(generator, cycles, 1, words)
    return planes
