"""requant against NumPy, at every shift."""

import cocotb
import numpy as np

from driving import cycle
from numpy_models import requantise


@cocotb.test()
async def rounds_and_saturates_at_every_shift(dut):
    rng = np.random.default_rng(1)
    limit = 1 << len(dut.acc) - 1
    for shift in range(32):
        for scale in (0, 1, 128, 255, *rng.integers(2, 255, 2).tolist()):
            # Sums that land on a tie or on the edge of saturation, and their neighbours.
            targets = np.array([-128.5, -0.5, 0.5, 127.5, rng.uniform(-128, 127)])
            near = (targets * 2**shift / max(scale, 1)).astype(np.int64)
            for acc in np.clip([*near, *near - 1, -limit, limit], -limit, limit - 1):
                await cycle(dut, valid=1, acc=acc, scale=scale, shift=shift)
                expected = requantise(acc, scale, shift)
                assert dut.y.value.to_signed() == expected, f"{acc} * {scale} >> {shift}"


@cocotb.test()
async def holds_its_result_while_not_valid(dut):
    await cycle(dut, valid=1, acc=21, scale=2, shift=0)
    await cycle(dut, valid=0, acc=5)
    assert dut.y.value.to_signed() == 42
