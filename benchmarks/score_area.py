"""The portfolio's area against the best of a folder of other recipes, and each reference's gain.

    python benchmarks/score_area.py DESIGNS --liberty LIB [--rivals RECIPES]

DESIGNS holds a folder for each top module, with design.v and reference.v in it.
"""

import argparse
from pathlib import Path

from rtlevolve.design.design import Design
from rtlevolve.score.scorer import Scorer
from rtlevolve.score.settings import ScoreSettings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", type=Path)
    parser.add_argument("--liberty")
    parser.add_argument("--rivals", type=Path, help="a folder of Yosys scripts")
    arguments = parser.parse_args()
    print("design | stock | rivals | portfolio | recipe | delay | fastest | noise | the reference")
    for folder in sorted(path.parent for path in arguments.designs.glob("*/design.v")):
        design, reference = (
            Design.from_text((folder / name).read_text(), folder.name)
            for name in ("design.v", "reference.v")
        )
        rival = "-"
        if arguments.rivals:
            scripts = tuple(sorted(arguments.rivals.glob("*.ys")))
            theirs = Scorer(design, ScoreSettings(arguments.liberty, "none", "area", scripts))
            rival = f"{theirs.original.metrics['area']:.0f}"
        scorer = Scorer(design, ScoreSettings(arguments.liberty, "none", "area"))
        before, after = scorer.final(design), scorer.final(reference)
        metrics, details = before.metrics, before.details
        row = [
            *(folder.name, f"{details['stock_area']:.0f}", rival, f"{metrics['area']:.0f}"),
            *(details["recipe"], f"{metrics['delay']:.1f}", f"{details['fastest_delay']:.1f}"),
            f"{details['noise']['area']:.1%}",
        ]
        print(*row, *after.details["notes"], sep=" | ", flush=True)


if __name__ == "__main__":
    main()
