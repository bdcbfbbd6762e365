"""Clocking, packing and stimulus that the testbenches share."""

import numpy as np
from cocotb.triggers import Timer


async def settle(dut, **inputs):
    for name, value in inputs.items():
        dut[name].value = int(value) % (1 << len(dut[name]))
    await Timer(1, "step")


async def cycle(dut, **inputs):
    """Apply the inputs, then a rising edge. Registers show their new values on return."""
    await settle(dut, clk=0, **inputs)
    await settle(dut, clk=1)


def pack(elements):
    """int8 elements as one word, the first in the low byte."""
    return int.from_bytes(np.asarray(elements, np.int8).tobytes(), "little")


def unpack(port):
    return np.frombuffer(int(port.value).to_bytes(len(port) // 8, "little"), np.int8)


def random_int8(rng, *shape):
    """A quarter are corner values, which uniform draws would rarely bring together."""
    corners = rng.choice([-128, -1, 0, 1, 127], shape)
    return np.where(rng.random(shape) < 0.25, corners, rng.integers(-128, 128, shape))
