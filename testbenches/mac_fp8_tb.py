"""mac_fp8 against NumPy. Float64 holds these sums exactly."""

import cocotb
import numpy as np

from driving import cycle
from numpy_models import FP8_ACCUMULATOR_LSB, fp8_value


@cocotb.test()
async def sums_of_products_are_exact_and_nan_is_sticky(dut):
    rng = np.random.default_rng(1)
    every_code = np.stack([np.arange(256), rng.permutation(256)], axis=1)
    pairs = np.concatenate([every_code, rng.integers(0, 256, (768, 2))])
    for run in pairs.reshape(-1, 16, 2):
        await cycle(dut, clear=1, valid=1)
        total = 0.0
        for a, b in run:
            valid = rng.random() < 0.9
            await cycle(dut, clear=0, valid=valid, a=a, b=b)
            total += fp8_value(a) * fp8_value(b) if valid else 0
            assert bool(dut.nan.value) == np.isnan(total)
            if not np.isnan(total):
                assert dut.acc.value.to_signed() * FP8_ACCUMULATOR_LSB == total
