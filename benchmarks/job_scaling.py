"""Times one search at one job and at two, in turns. It needs idle cores.

    python benchmarks/job_scaling.py FILE [--candidates 60] [--objective power] [--rounds 3]

Each run has a process of its own and an empty cache, and all judge the same candidates. The
search is timed from the start of its workers to its last result.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from rtlevolve.api import Observer, Settings, optimize


class Stopwatch(Observer):
    seconds = 0.0

    def searching(self, progress):
        self.seconds = progress.seconds


def timed(jobs, **settings):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RTLEVOLVE_CACHE"] = f"{folder}/cache"
        watch, began = Stopwatch(), time.monotonic()
        result = optimize(Settings.of(out=f"{folder}/run", jobs=jobs, **settings), observer=watch)
        return result.candidates, watch.seconds, time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--candidates", type=int, default=60)
    parser.add_argument("--objective", default="power")
    parser.add_argument("--rounds", type=int, default=3)
    settings = vars(parser.parse_args())
    print("| Jobs | Candidates | Search (s) | Whole run (s) |\n|--:|--:|--:|--:|")
    rates = {1: [], 2: []}
    for jobs in (1, 2) * settings.pop("rounds"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            count, search, whole = fresh.submit(timed, jobs, **settings).result()
        rates[jobs].append((count / search, count / whole))
        print(f"| {jobs} | {count} | {search:.1f} | {whole:.1f} |", flush=True)
    for index, part in enumerate(("Search", "Whole run")):
        one, two = (statistics.median(rate[index] for rate in rates[jobs]) for jobs in rates)
        print(f"{part}: two jobs judge {two / one:.2f} times as many candidates a second")


if __name__ == "__main__":
    main()
