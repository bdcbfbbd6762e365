"""The CPU time of a quick score, against that of scoring with stock Yosys on the whole library.

    python benchmarks/score_speed.py DESIGN.v TOP LIB

LIB is plain Liberty text. Every quick score is of a new text, so that no cache can answer it.
"""

import argparse
import os
import statistics
import uuid
from pathlib import Path

from cpu import cpu_seconds
from rtlevolve.design.design import Design
from rtlevolve.score.scorer import Scorer
from rtlevolve.score.settings import ScoreSettings
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.yosys import run_yosys

STOCK = """
libcache -scl -dir converted
read_verilog -sv {design}
synth -flatten -top {top}
dfflibmap -liberty {liberty}
abc -liberty {liberty} -dont_use *lpflow* -dont_use *probe*
opt_clean -purge
stat -liberty {liberty}
"""


def cost_of(work):
    start = cpu_seconds()
    work()
    return cpu_seconds() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("design", type=lambda path: Path(path).resolve())
    parser.add_argument("top")
    parser.add_argument("liberty", type=lambda path: Path(path).resolve())
    parser.add_argument("--runs", type=int, default=15)
    arguments = parser.parse_args()

    def fresh():
        text = f"{arguments.design.read_text()}// {uuid.uuid4()}\n"
        return Design.from_text(text, arguments.top)

    with scratch_folder() as folder:
        os.environ["RTLEVOLVE_CACHE"] = str(folder)
        area, both = (
            Scorer(fresh(), ScoreSettings(arguments.liberty, objective=objective))
            for objective in ("area", "both")
        )
        jobs = {
            "stock Yosys": lambda: run_yosys(STOCK.format(**vars(arguments)), folder, 600),
            "quick, area": lambda: area.quick(fresh()),
            "quick, with power": lambda: both.quick(fresh()),
            "full": lambda: both.full(fresh()),
        }
        rounds = [[cost_of(job) for job in jobs.values()] for _ in range(arguments.runs)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(jobs, medians, strict=True):
        print(f"{name:18} {seconds:.3f} s  {seconds / medians[0]:.2f} of stock")


if __name__ == "__main__":
    main()
