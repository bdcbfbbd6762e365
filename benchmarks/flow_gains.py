"""Optimizes each unit, and has LibreLane's script and OpenSTA judge the patches from outside.

    python benchmarks/flow_gains.py JUDGE.py OUT --units FILE.json --root DIR --liberty FILE \\
        [--flow librelane --objective area] [--with-config]
    python benchmarks/flow_gains.py JUDGE.py OUT --units FILE.json --root DIR --sg13g2 FILE

Area and delay are those of AREA 0, or of the strategy in a patched config. The fastest delay is
that of DELAY 4. OUT/figures.csv gets each change as a ratio of after to before.

--sg13g2 judges the runs that OUT holds again, on IHP's SG13G2 cells and under AREA 2, into
OUT/figures_sg13g2.csv.
"""

import functools
from pathlib import Path

from judged_runs import CLOCK_GATE, Judge, argument_parser, optimized, percent, tabulate, unzipped

RATIOS = ("claimed_area", "judged_area", "judged_delay", "judged_fastest_delay")
OTHERS = ("patches", "lines_changed", "candidates", "seconds", "settings", "gains_in")
SG13G2 = {
    "SYNTH_STRATEGY": "AREA 2",
    "PDK": "ihp-sg13g2",
    "STD_CELL_LIBRARY": "sg13g2_stdcell",
    "OUTPUT_CAP_LOAD": 6.0,
    "SYNTH_DRIVING_CELL": "sg13g2_buf_4",
    "SYNTH_BUFFER_CELL": "sg13g2_buf_1/A/X",
    "SYNTH_TIEHI_CELL": "sg13g2_tiehi/L_HI",
    "SYNTH_TIELO_CELL": "sg13g2_tielo/L_LO",
}
SG13G2_CLOCK_GATE = "sg13g2_lgcp_1/GATE/CLK/GCLK"


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--sg13g2", type=Path, metavar="FILE", help="that library's Liberty file")
    options, flags = parser.parse_known_args()
    judge = Judge(options.judge, options.out.parent / "judged")
    if options.sg13g2:
        options.report = True
        measure = functools.partial(judged_again, options, judge.on(unzipped(options.sg13g2)))
        tabulate(options, measure, RATIOS[1:3], ["patches"], "figures_sg13g2.csv")
        return
    measure = functools.partial(judged, options, flags, judge)
    if rows := tabulate(options, measure, RATIOS, OTHERS, "figures.csv"):
        error = max(abs(row["claimed_area"] - row["judged_area"]) for row in rows)
        print(f"The worst claim is {100 * error:.1f} points from the judge's figure.")
        for column in RATIOS[1:]:
            worst = max(row[column] for row in rows)
            print(f"The worst {column.replace('_', ' ')} is {percent(worst)}.")


def judged(options, flags, judge, unit):
    run = optimized(unit, options, flags)
    if not run.result["patches"]:
        return dict.fromkeys(RATIOS, 1.0) | run.effort
    after = judge.of(run)
    area, delay = ratios(judge.figures(run.before), after.figures(run.after))
    old, new = (version.under(SYNTH_STRATEGY="DELAY 4") for version in (run.before, run.after))
    _, fastest = ratios(judge.figures(old), after.figures(new))
    return {
        **dict(zip(RATIOS, (run.claim("area"), area, delay, fastest), strict=True)),
        **run.effort,
        "gains_in": " ".join(flow["name"] for flow in run.result["flows"] if flow["gain"] > 0),
    }


def judged_again(options, judge, unit):
    run, area, delay = optimized(unit, options, []), 1.0, 1.0
    if run.result["patches"]:
        gate = {CLOCK_GATE: SG13G2_CLOCK_GATE} if CLOCK_GATE in run.after.settings else {}
        before, after = run.before.under(**SG13G2), run.after.under(**SG13G2, **gate)
        area, delay = ratios(judge.figures(before), judge.figures(after))
    return {"judged_area": area, "judged_delay": delay, "patches": len(run.result["patches"])}


def ratios(before, after):
    return [new / old for old, new in zip(before, after, strict=True)]


if __name__ == "__main__":
    main()
