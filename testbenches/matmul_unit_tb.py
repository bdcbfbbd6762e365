"""Whole matrix products on matmul_unit, at whatever parameters it was built with."""

import cocotb
import numpy as np

import numpy_models
from driving import cycle, random_int8
from matmul_driver import MatmulDriver


async def check_product(unit, a, w, scale, shift):
    y = await unit.multiply(a, w, scale, shift)
    np.testing.assert_array_equal(y, numpy_models.matmul(a, w, scale, shift))


@cocotb.test()
@cocotb.parametrize(stalling=[False, True])
async def products_of_ragged_shapes_match_numpy(dut, stalling):
    rng = np.random.default_rng(1)
    unit = MatmulDriver(dut, stalls=rng if stalling else None)
    await unit.reset()
    for _ in range(6):
        m, n, k = (rng.integers(1, 2 * side + 2) for side in (unit.depth, unit.cols, unit.rows))
        a, w = random_int8(rng, m, k), random_int8(rng, k, n)
        await check_product(unit, a, w, rng.integers(64, 256), rng.integers(14, 17))


@cocotb.test()
async def the_largest_sums_do_not_overflow(dut):
    unit = MatmulDriver(dut)
    await unit.reset()
    k = min(8 * unit.rows, (1 << int(dut.ACC_W.value) - 15) - 1)
    a = np.repeat([[-128], [127]], k, axis=1)
    await check_product(unit, a, a.T, scale=1, shift=8 + k.bit_length())


@cocotb.test()
async def small_sums_come_out_exactly_and_large_ones_saturate(dut):
    rng = np.random.default_rng(2)
    unit = MatmulDriver(dut)
    await unit.reset()
    m, n, k = unit.depth + 1, unit.cols + 1, unit.rows + 1
    await check_product(unit, rng.integers(-4, 5, (m, k)), rng.integers(-4, 5, (k, n)), 1, 0)
    await check_product(unit, random_int8(rng, m, k), random_int8(rng, k, n), 255, 3)


@cocotb.test()
async def reset_drops_the_rows_in_flight(dut):
    unit = MatmulDriver(dut)
    await unit.reset()
    for _ in range(unit.rows + unit.cols + 1):
        await cycle(dut, a_valid=1, a_row=0, a_addr=0, a_first=1, a_last=1)
    assert dut.y_valid.value
    await cycle(dut, rst_n=0, a_valid=0)
    for _ in range(unit.rows + unit.cols + 1):
        assert dut.w_ready.value and not dut.y_valid.value
        await cycle(dut, rst_n=1)
