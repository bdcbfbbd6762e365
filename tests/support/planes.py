"""Integers to bit planes, and back."""

import numpy as np

from rtlevolve.hdl.sim.bits import from_bits, to_bits


def pack(values, width):
    """From integers of shape (cycles, lanes). Negative ones become two's complement."""
    numbers = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
    if numbers.dtype != object:
        numbers = numbers.astype(np.int64 if width < 64 else object)
    planes = [((numbers >> position) & 1).astype(np.uint8) for position in range(width)]
    return from_bits(np.stack(planes, axis=1))


def unpack(planes, *, signed=False):
    """To integers of shape (cycles, lanes): Python's own above 62 bits."""
    bits = to_bits(planes)
    width = bits.shape[1]
    kind = np.int64 if width <= 62 else object
    weights = np.array([1 << position for position in range(width)], dtype=kind)
    if signed:
        weights[-1] = -weights[-1]
    return (bits.astype(kind) * weights[:, None]).sum(axis=1)
