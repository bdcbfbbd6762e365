"""Bit planes: many lanes of a value, side by side in machine words."""

import numpy as np
from numpy.typing import NDArray

Planes = NDArray[np.uint64]
"""Shape (cycles, width, words). Bit `l % 64` of word `l // 64` belongs to lane `l`."""

ALL_LANES = np.uint64(0xFFFF_FFFF_FFFF_FFFF)


def from_bits(bits: NDArray[np.uint8]) -> Planes:
    """From zeros and ones of shape (cycles, width, lanes). Spare lanes are zero."""
    padded = np.pad(bits, ((0, 0), (0, 0), (0, -bits.shape[2] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=2, bitorder="little")).view(np.uint64)


def to_bits(planes: Planes) -> NDArray[np.uint8]:
    return np.unpackbits(np.ascontiguousarray(planes).view(np.uint8), axis=2, bitorder="little")
