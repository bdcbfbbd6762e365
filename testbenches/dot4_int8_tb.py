"""dot4_int8 against NumPy, with gaps in the stream."""

import cocotb
import numpy as np

from driving import cycle, pack, random_int8


@cocotb.test()
async def dot_products_arrive_two_cycles_later_and_hold(dut):
    rng = np.random.default_rng(1)
    await cycle(dut, rst_n=0, valid_in=0)
    extremes = np.full((2, 2, 4), -128)
    extremes[1, 1] = 127
    in_flight = held = None
    for index, (a, b) in enumerate([*extremes, *random_int8(rng, 500, 2, 4)]):
        valid = index < len(extremes) or rng.random() < 0.7
        await cycle(dut, rst_n=1, valid_in=valid, a=pack(a), b=pack(b))
        assert bool(dut.valid_out.value) == (in_flight is not None)
        held = held if in_flight is None else in_flight
        if held is not None:
            assert dut.y.value.to_signed() == held
        in_flight = np.dot(a, b) if valid else None
