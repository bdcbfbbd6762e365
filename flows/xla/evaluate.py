"""Judges a StableHLO module against the unmodified one, for `rtlevolve evolve`.

    python evaluate.py check SIZES FILE    same results, on inputs that are new in every call
    python evaluate.py time SIZES FILE     run time on the CPU, as a share of the original's

SIZES is `training` or `holdout`. The original is the file that RTLEVOLVE_ORIGINAL names.
"""

import json
import os
import re
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from string import Template

import jax
import numpy as np
from jax.extend.backend import get_backend, get_compile_options
from scipy.special import stdtrit

SIZES = {
    "training": ((512, 4), (256, 8), (1024, 2)),
    "holdout": ((128, 12), (384, 6), (768, 3), (1536, 2)),
}
"""Tokens and heads."""
WIDTH, BLOCK = 32, 128
TOLERANCE = 1e-4
"""The largest error allowed, as a share of the original's largest result."""
INPUT_SCALES = (1e-3, 1.0, 1.0, 30.0, 1e3)
COMPILATIONS, CALLS = 4, 11
KERNELS_SHOWN = 8


class Module:
    def __init__(self, path, tokens, heads):
        text = Template(Path(path).read_text()).safe_substitute(
            TOKENS=tokens, BLOCKS=tokens // BLOCK, HEADS=heads, FEATURES=heads * WIDTH
        )
        backend, options = get_backend("cpu"), get_compile_options(1, 1)
        self.executable = backend.compile_and_load(text, backend.devices()[:1], options)

    def __call__(self, inputs):
        return jax.block_until_ready(self.executable.execute(inputs))

    def profile(self, inputs):
        """The costliest of the kernels that XLA made, each with the operations fused into it."""
        with tempfile.TemporaryDirectory() as folder:
            with jax.profiler.trace(folder):
                for _ in range(CALLS):
                    self(inputs)
            trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
        durations = defaultdict(list)
        for event in (e for plane in trace.planes for line in plane.lines for e in line.events):
            durations[event.name].append(event.duration_ns / 1000)
        hlo, kernels = self.executable.hlo_modules()[0].to_string(), []
        for name, shape, operation, rest in re.findall(
            r"%(\S+) = (\w+\[.*?\])\S* (\S+?)\((.*)", hlo
        ):
            if called := re.search(r"calls=(%[\w.-]+)", rest):
                body = hlo.partition(f"\n{called[1]} (")[2].partition("\n}")[0]
                fused = dict.fromkeys(re.findall(r" = \S+ (?!parameter|constant)(\S+?)\(", body))
                operation = ", ".join(fused)
            if each := durations.get(name):
                kernels.append((np.median(each) * len(each) / CALLS, f"{shape} {operation}"))
        return [f"{us:6.0f} us  {what}" for us, what in sorted(kernels)[::-1][:KERNELS_SHOWN]]


def random_inputs(tokens, heads, scale=1.0):
    """Queries, keys, values and gates."""
    arrays = np.random.default_rng().standard_normal((4, tokens, heads * WIDTH), np.float32) * scale
    return [jax.device_put(array, jax.devices("cpu")[0]) for array in arrays]


def test_inputs(size):
    for scale in INPUT_SCALES:
        yield f"inputs of scale {scale:g}", random_inputs(*size, scale)
    # Independent queries and keys never reach the largest scores, or the least.
    queries, _, *rest = random_inputs(*size)
    yield "keys equal to the queries", [queries, queries, *rest]
    yield "keys opposite to the queries", [queries, -queries, *rest]


def check(original_path, candidate_path, sizes):
    worst = 0.0
    for size in sizes:
        original, candidate = Module(original_path, *size), Module(candidate_path, *size)
        for name, inputs in test_inputs(size):
            (expected,), (got,) = np.asarray(original(inputs)), np.asarray(candidate(inputs))
            error = float(np.abs(got - expected).max() / np.abs(expected).max())
            if not error <= TOLERANCE:
                return {
                    "error": f"for {describe(size)}, on {name}, results differ from the "
                    f"original's by {error:.2g} of the largest; the tolerance is {TOLERANCE:g}"
                }
            worst = max(worst, error)
    return {"largest_error": worst}


def log_ratio(original_path, candidate_path, size):
    """Of a fresh pair of executables, as where one lies in memory affects its speed."""
    modules = (Module(original_path, *size), Module(candidate_path, *size))
    inputs, seconds = random_inputs(*size), np.zeros((CALLS + 1, 2))
    for call in range(CALLS + 1):
        for side in (call % 2, 1 - call % 2):
            start = time.process_time()
            modules[side](inputs)
            seconds[call, side] = time.process_time() - start
    return np.median(np.log(seconds[1:, 1] / seconds[1:, 0]))


def compare_times(original_path, candidate_path, sizes):
    logs = np.zeros((COMPILATIONS, len(sizes)))
    if Path(candidate_path).read_text() != Path(original_path).read_text():
        logs[:] = [[log_ratio(original_path, candidate_path, s) for s in sizes] for _ in logs]
    ratio, freedom = np.exp(logs.mean()), logs.size - len(sizes)
    spread = stdtrit(freedom, 0.995) * np.sqrt(logs.var(axis=0, ddof=1).mean() / logs.size)
    shares = zip(sizes, np.exp(logs.mean(axis=0)), strict=True)
    lines = [f"{describe(size)}: {share:.3f} of the original's time" for size, share in shares]
    lines.append(f"Where the time goes, for {describe(sizes[0])}:")
    lines += Module(candidate_path, *sizes[0]).profile(random_inputs(*sizes[0]))
    return {
        "cost": float(ratio),
        "noise": float(ratio * np.expm1(spread)),
        "feedback": "\n".join(lines),
    }


def describe(size):
    return "{} tokens and {} heads".format(*size)


def main():
    stage, half, candidate = sys.argv[1:]
    if hasattr(os, "sched_setaffinity"):
        # On one core, XLA's threads do not spin while they wait, which would swamp the timing.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    judge = {"check": check, "time": compare_times}[stage]
    try:
        verdict = judge(os.environ["RTLEVOLVE_ORIGINAL"], candidate, SIZES[half])
    except jax.errors.JaxRuntimeError as error:
        verdict = {"error": f"XLA refuses the module: {error}"}
    print(json.dumps(verdict))


if __name__ == "__main__":
    main()
