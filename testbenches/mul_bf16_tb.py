"""mul_bf16 against NumPy."""

import itertools

import cocotb
import numpy as np

from driving import settle
from numpy_models import bf16_product


async def check_products(dut, a, b):
    for x, y, expected in zip(a, b, bf16_product(a, b), strict=True):
        await settle(dut, a=x, b=y)
        assert int(dut.y.value) == expected, f"{x:#06x} * {y:#06x}"


@cocotb.test()
async def special_values_and_the_edges_of_the_range(dut):
    exponents, fractions = (0, 1, 63, 64, 126, 127, 190, 191, 254, 255), (0, 0x35, 0x7F)
    codes = [exponent << 7 | fraction for exponent in exponents for fraction in fractions]
    a, b = np.array(list(itertools.product(codes, codes))).T
    signs = np.random.default_rng(1).integers(0, 2, (2, len(a))) << 15
    await check_products(dut, a | signs[0], b | signs[1])


@cocotb.test()
async def ties_round_to_even(dut):
    one_and_a_half = np.full(128, 0x3FC0)
    await check_products(dut, 0x3F80 + np.arange(128), one_and_a_half)


@cocotb.test()
async def random_operands(dut):
    await check_products(dut, *np.random.default_rng(2).integers(0, 1 << 16, (2, 1000)))
