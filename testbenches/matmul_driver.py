"""Runs whole matrix products on matmul_unit, tile by tile, as its controller would."""

import itertools

import numpy as np

from driving import cycle, pack, settle, unpack


class MatmulDriver:
    def __init__(self, dut, stalls=None):
        """With a random generator as `stalls`, idle cycles with junk inputs are mixed in."""
        self.dut = dut
        self.stalls = stalls
        self.rows = len(dut.a_row) // 8
        self.cols = len(dut.w_row) // 8
        self.depth = int(dut.DEPTH.value)
        self.cycles = 0
        self.results = []

    async def reset(self):
        await cycle(self.dut, rst_n=0, w_valid=0, a_valid=0)
        await cycle(self.dut, rst_n=1)

    async def multiply(self, a, w, scale, shift, tiles=None, order="mnk"):
        """The requantised product. `cycles` then counts up to its last result."""
        (m, k), n = a.shape, w.shape[1]
        size = {"m": m, "n": n, "k": k}
        step = dict(zip("mnk", tiles or (self.depth, self.cols, k), strict=True))
        a = np.pad(a, ((0, 0), (0, -k % self.rows)))
        w = np.pad(w, ((0, -k % self.rows), (0, -n % self.cols)))
        await settle(self.dut, scale=scale, shift=shift)
        self.cycles, self.results, places = 0, [], []

        for corner in itertools.product(*(range(0, size[d], step[d]) for d in order)):
            span = {
                d: range(first, min(first + step[d], size[d]))
                for d, first in zip(order, corner, strict=True)
            }
            for fold, col in enumerate(span["n"][:: self.cols]):
                for inner in span["k"][:: self.rows]:
                    last = inner + self.rows >= k
                    await self._load(w[inner : inner + self.rows, col : col + self.cols])
                    block = a[span["m"], inner : inner + self.rows]
                    await self._stream(block, fold * len(block), inner == 0, last)
                    places += [(row, col) for row in span["m"] if last]

        for _ in range(self.rows + self.cols):
            if len(self.results) < len(places):
                await self._cycle()
        y = np.zeros((m, w.shape[1]), np.int8)
        for (row, col), values in zip(places, self.results, strict=True):
            y[row, col : col + self.cols] = values
        return y[:, :n]

    async def _load(self, block):
        for row in block[::-1]:
            await self._stall()
            for _ in range(self.rows + self.cols):
                if await self._cycle(w_valid=1, w_row=pack(row)):
                    break
            else:
                raise AssertionError("w_ready stayed low after the array should have drained")

    async def _stream(self, block, base, first, last):
        assert base + len(block) <= self.depth, "the tile is larger than the accumulators"
        for address, row in enumerate(block, base):
            await self._stall()
            await self._cycle(
                a_valid=1, a_row=pack(row), a_addr=address, a_first=first, a_last=last
            )

    async def _stall(self):
        while self.stalls is not None and self.stalls.random() < 0.3:
            ports = ("w_row", "a_row", "a_addr", "a_first", "a_last")
            await self._cycle(**{name: self.stalls.integers(1 << 62) for name in ports})

    async def _cycle(self, w_valid=0, a_valid=0, **inputs):
        """Collects any result, and says whether the unit was ready for weights."""
        await settle(self.dut, clk=0, w_valid=w_valid, a_valid=a_valid, **inputs)
        ready = bool(self.dut.w_ready.value)
        await settle(self.dut, clk=1)
        self.cycles += 1
        if self.dut.y_valid.value:
            self.results.append(unpack(self.dut.y_row))
        return ready
