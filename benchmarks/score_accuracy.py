"""Delay against OpenSTA, energy against a timed Icarus run, and the bundled library against LIB.

    python benchmarks/score_accuracy.py DESIGNS LIB

DESIGNS holds a folder for each top module, with design.v and variants/*.v in it.
LIB is plain Liberty text. Needs `sta` and `iverilog` on PATH.
"""

import argparse
from pathlib import Path

import numpy as np

from rtlevolve.design.design import Design
from rtlevolve.score.measure import Mapped
from rtlevolve.score.power import add_up
from rtlevolve.score.scorer import Scorer
from rtlevolve.score.settings import ScoreSettings
from rtlevolve.tools.process import scratch_folder
from score_witnesses import icarus_toggles, opensta_delay


def rank_correlation(first, second):
    """Spearman's, with tied values sharing their mean rank."""
    ranks = [[(v < x).sum() + (v == x).sum() / 2 for x in v] for v in np.round([first, second], 6)]
    return np.corrcoef(ranks)[0, 1]


def measure(design, scorer, bundled):
    """Our figures and the second opinions, for the netlist that counts."""
    score, library, stimulus = scorer.full(design), scorer.library, scorer.activity.search
    mapped = Mapped(
        scorer.synthesiser.mapped(design, scorer.recipes[score.details["recipe"]]), library
    )
    with scratch_folder() as folder:
        delay = opensta_delay(mapped, library, scorer.settings.liberty, stimulus, folder)
        toggles = icarus_toggles(mapped, library, stimulus, folder)
    return {
        **score.metrics,
        **{f"bundled {name}": value for name, value in bundled.full(design).metrics.items()},
        "OpenSTA": delay,
        "Icarus": add_up(mapped.circuit, mapped.timing, library, toggles, stimulus.cycles).total,
    }


def report(title, rows):
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    cells = [title, len(rows)]
    for ours, theirs in (("delay", "OpenSTA"), ("power", "Icarus")):
        cells.append(f"{np.abs(column[ours] / column[theirs] - 1).max():.1%}")
    for ours, theirs in (("power", "Icarus"), ("bundled area", "area"), ("bundled power", "power")):
        cells.append(f"{rank_correlation(column[ours], column[theirs]):.3f}")
    print(*cells, sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", type=Path)
    parser.add_argument("liberty", type=lambda path: Path(path).resolve())
    arguments = parser.parse_args()
    print(
        "design | netlists | worst delay error | worst energy error | energy rank | "
        "bundled area rank | bundled power rank"
    )
    everything = []
    for folder in sorted(path.parent for path in arguments.designs.glob("*/design.v")):
        paths = [folder / "design.v", *sorted(folder.glob("variants/*.v"))]
        designs = [Design.from_text(path.read_text(), folder.name) for path in paths]
        scorer, bundled = (
            Scorer(designs[0], ScoreSettings(liberty, "none", "area"))
            for liberty in (arguments.liberty, None)
        )
        rows = [measure(design, scorer, bundled) for design in designs]
        report(folder.name, rows)
        everything += rows
    report("all", everything)


if __name__ == "__main__":
    main()
