"""Compares search methods on the rules alone, at equal candidates, over five seeds.

    python benchmarks/search_methods.py OUT DESIGN.v... [--candidates 24] [--config FILE]

Greedy always edits the best so far, in the rules' order, and remembers nothing. Best-of-N tries
single edits of the original. Each cell is the mean change in cost, and its range over the seeds.
"""

import argparse
import statistics
from pathlib import Path

from rtl_search import LEAST_GAIN, RtlProblem
from rtlevolve.search.engine import evolve
from rtlevolve.search.settings import METHODS, Method, SearchSettings

SEEDS = range(5)
CONTENDERS = {
    **METHODS,
    "greedy": Method(learns=False),
    "best-of-N": Method(learns=False, climbs=False),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("designs", type=Path, nargs="+")
    parser.add_argument("--candidates", type=int, default=24)
    parser.add_argument("--config", help="an rtlevolve.toml with the scoring settings")
    options = parser.parse_args()
    print(f"| Design | {' | '.join(CONTENDERS)} |\n|---|{'--:|' * len(CONTENDERS)}")
    means = []
    for source in options.designs:
        problem = RtlProblem.of(source, options.out, options.config)
        ratios = [
            [search(problem, method, seed, options.candidates) for seed in SEEDS]
            for method in CONTENDERS.values()
        ]
        means.append([statistics.geometric_mean(each) for each in ratios])
        print(f"| {problem.briefing.design.top} | {' | '.join(map(cell, ratios))} |", flush=True)
    overall = (f"{statistics.geometric_mean(each) - 1:+.1%}" for each in zip(*means, strict=True))
    print(f"| **Geometric mean** | {' | '.join(overall)} |")


def search(problem, method, seed, candidates):
    settings = SearchSettings(
        candidates=candidates, seed=seed, jobs=0, method=method, least_gain=LEAST_GAIN
    )
    result = evolve(problem.start, problem.evaluator, problem.rules, settings)
    if result.stopped == "interrupted":
        raise KeyboardInterrupt
    return result.best.score.cost / problem.start.score.cost


def cell(ratios):
    mean, best, worst = (f"{f(ratios) - 1:+.1%}" for f in (statistics.geometric_mean, min, max))
    return mean if best == worst else f"{mean} ({best} to {worst})"


if __name__ == "__main__":
    main()
