"""Judges a StableHLO module against the unmodified one, for `rtlevolve evolve`.

    python evaluate.py check FILE    same results, on inputs that are new in every call
    python evaluate.py time FILE     run time on the CPU, as a share of the original's

The original is the file that RTLEVOLVE_ORIGINAL names.
"""

import json
import os
import sys
import time
from pathlib import Path

import jax
import numpy as np
from jax.extend.backend import get_backend, get_compile_options
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

TOLERANCE = 1e-4
"""The largest error allowed, as a share of the original's largest result."""
INPUT_SCALES = (1e-3, 1.0, 1.0, 30.0, 1e3)
COMPILATIONS, CALLS = 8, 15
STUDENT_99 = 3.499
"""For the seven degrees of freedom that eight compilations have."""


class Module:
    def __init__(self, path):
        text, backend = Path(path).read_text(), get_backend("cpu")
        with make_ir_context():
            functions = ir.Module.parse(text).body.operations
            main = next(function for function in functions if function.name.value == "main")
            self.shapes = [ir.RankedTensorType(operand).shape for operand in main.type.inputs]
        options = get_compile_options(num_replicas=1, num_partitions=1)
        self.executable = backend.compile_and_load(text, backend.devices()[:1], options)

    def __call__(self, inputs):
        return jax.block_until_ready(self.executable.execute(inputs))

    def random_inputs(self, scale):
        rng, cpu = np.random.default_rng(), jax.devices("cpu")[0]
        arrays = (rng.standard_normal(shape, np.float32) * scale for shape in self.shapes)
        return [jax.device_put(array, cpu) for array in arrays]


def check(original_path, candidate_path):
    original, candidate = Module(original_path), Module(candidate_path)
    worst = 0.0
    for scale in INPUT_SCALES:
        inputs = original.random_inputs(scale)
        for expected, got in zip(original(inputs), candidate(inputs), strict=True):
            error = float(np.abs(got - expected).max() / np.abs(expected).max())
            if not error <= TOLERANCE:
                return {
                    "error": f"on inputs of scale {scale:g}, results differ from the original's "
                    f"by {error:.2g} of the largest; the tolerance is {TOLERANCE:g}"
                }
            worst = max(worst, error)
    return {"largest_error": worst}


def compare_times(original_path, candidate_path):
    """Each sample is a fresh pair of executables, as where one lies in memory affects its speed."""
    if Path(candidate_path).read_text() == Path(original_path).read_text():
        return {"cost": 1.0, "noise": 0.0}
    log_ratios = []
    for _ in range(COMPILATIONS):
        modules = (Module(original_path), Module(candidate_path))
        inputs = modules[0].random_inputs(1.0)
        seconds = np.zeros((CALLS + 1, 2))
        for call in range(CALLS + 1):
            for side in (call % 2, 1 - call % 2):
                start = time.process_time()
                modules[side](inputs)
                seconds[call, side] = time.process_time() - start
        log_ratios.append(np.median(np.log(seconds[1:, 1] / seconds[1:, 0])))
    ratio = np.exp(np.mean(log_ratios))
    spread = STUDENT_99 * np.std(log_ratios, ddof=1) / np.sqrt(COMPILATIONS)
    return {"cost": float(ratio), "noise": float(ratio * np.expm1(spread))}


def main():
    stage, candidate = sys.argv[1:]
    if hasattr(os, "sched_setaffinity"):
        # On one core, XLA's threads do not spin while they wait, which would swamp the timing.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    judge = {"check": check, "time": compare_times}[stage]
    try:
        verdict = judge(os.environ["RTLEVOLVE_ORIGINAL"], candidate)
    except (ir.MLIRError, jax.errors.JaxRuntimeError) as error:
        verdict = {"error": f"XLA refuses the module: {error}"}
    print(json.dumps(verdict))


if __name__ == "__main__":
    main()
