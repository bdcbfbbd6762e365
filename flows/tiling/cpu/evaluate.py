"""Judges an edited matmul.c, for `rtlevolve evolve`.

    python evaluate.py check RESULT FILE       right products, and no access out of bounds
    python evaluate.py training RESULT FILE    run time on the shapes that steered the tiling
    python evaluate.py holdout RESULT FILE     run time on the other half

RESULT is the result.json of `rtlevolve tile`. The cost is the time of FILE with the evolved tiling,
as a share of the time of the unmodified kernel with the starting one.
"""

import json
import math
import os
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

ROUNDS = 10
STUDENT_95 = 2.262
"""For the nine degrees of freedom that ten rounds have."""


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build(source, program, *flags):
    compiler = shlex.split(f"{os.environ['CC']} {os.environ['CFLAGS']}")
    output_of(*compiler, *flags, source, "-o", program)
    return program


def check(candidate):
    flags = (f'-DKERNEL="{Path(candidate).absolute()}"', "-O1", "-fsanitize=address")
    output_of(build(Path(__file__).with_name("check.c"), "./check", *flags))
    return {}


def arguments(row, side):
    tiling = [row[side][key] for key in ("tm", "tn", "tk", "order")]
    return [str(word) for word in (row["m"], row["n"], row["k"], *tiling)]


def compare_times(rows, candidate):
    programs = {
        "start": build(os.environ["RTLEVOLVE_ORIGINAL"], "./original"),
        "best": build(candidate, "./candidate"),
    }

    def in_turn(row, turn):
        sides = ("start", "best") if turn % 2 else ("best", "start")
        return {side: float(output_of(programs[side], *arguments(row, side))) for side in sides}

    rounds = [[in_turn(row, turn + at) for at, row in enumerate(rows)] for turn in range(ROUNDS)]
    counts = [row["count"] for row in rows]
    log_ratios = [
        statistics.fmean([math.log(pair["best"] / pair["start"]) for pair in pairs], counts)
        for pairs in rounds
    ]
    ratio = math.exp(statistics.fmean(log_ratios))
    spread = STUDENT_95 * statistics.stdev(log_ratios) / math.sqrt(ROUNDS)
    lines = ["m n k tm tn tk order: GFLOP/s at the start, and now"]
    for row, pairs in zip(rows, zip(*rounds, strict=True), strict=True):
        work = 2e-9 * row["m"] * row["n"] * row["k"]
        rates = [work / statistics.geometric_mean(p[side] for p in pairs) for side in programs]
        lines.append(f"{' '.join(arguments(row, 'best'))}: {rates[0]:.0f}, {rates[1]:.0f}")
    return {"cost": ratio, "noise": ratio * math.expm1(spread), "feedback": "\n".join(lines)}


def main():
    stage, result, candidate = sys.argv[1:]
    try:
        if stage == "check":
            verdict = check(candidate)
        else:
            verdict = compare_times(json.loads(Path(result).read_text())[stage], candidate)
    except subprocess.CalledProcessError as error:
        verdict = {"error": error.stderr[:1500] or str(error)}
    print(json.dumps(verdict))


if __name__ == "__main__":
    main()
