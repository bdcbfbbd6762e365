"""Runs given tilings on matmul_unit, and writes down what each came to.

PRODUCTS names a JSON file with a list of {"shape": [m, n, k], "tiles": [tm, tn, tk], "order":
"mnk"}. OUTCOMES names the file to write, with {"matches_numpy", "cycles"} for each.
"""

import json
import os
from pathlib import Path

import cocotb
import numpy as np

import numpy_models
from driving import random_int8
from matmul_driver import MatmulDriver

SCALE, SHIFT = 181, 16


@cocotb.test()
async def run_products(dut):
    rng = np.random.default_rng(0)
    unit = MatmulDriver(dut)
    await unit.reset()
    outcomes = []
    for product in json.loads(Path(os.environ["PRODUCTS"]).read_text()):
        m, n, k = product["shape"]
        a, w = random_int8(rng, m, k), random_int8(rng, k, n)
        y = await unit.multiply(a, w, SCALE, SHIFT, product["tiles"], product["order"])
        matches = np.array_equal(y, numpy_models.matmul(a, w, SCALE, SHIFT))
        outcomes.append({"matches_numpy": matches, "cycles": unit.cycles})
    Path(os.environ["OUTCOMES"]).write_text(json.dumps(outcomes))
