"""Optimizes each unit with a clock for power, and measures the patches' energy from outside.

    python benchmarks/energy_gains.py JUDGE.py OUT --units FILE.json --root DIR --liberty FILE \\
        [--with-config]

The run is `--objective power --flow librelane`, with a waveform of the workload that
busy_and_idle.py states. LibreLane's netlists from before and after the patches then get that
workload with another seed, in Icarus, as icarus_energy.py describes. They must give the same
outputs, of which a quarter must toggle. OUT/energy.csv gets each change as a ratio of after to
before. Needs `sta`, `iverilog` and LibreLane's package.
"""

import functools

import busy_and_idle
from icarus_energy import has_registers, input_widths, measure
from judged_runs import (
    Judge,
    LeftOutError,
    NotJudgedError,
    Version,
    argument_parser,
    given_folder,
    optimized,
    tabulate,
)

RATIOS = ("claimed_energy", "judged_energy", "judged_area", "judged_delay")
OTHERS = (
    *("pj_a_cycle", "claimed_pj_a_cycle", "outputs_toggling", "output_changes"),
    *("patches", "lines_changed", "candidates", "seconds", "settings"),
)
GIVEN_SEED, JUDGED_SEED = 1, 2
LEAST_TOGGLING, FEWEST_CHANGES = 1 / 4, 2 * busy_and_idle.ROUNDS


def main():
    options, flags = argument_parser(__doc__).parse_known_args()
    judge = Judge(options.judge, options.out.parent / "judged")
    tabulate(
        options, functools.partial(judged, options, flags, judge), RATIOS, OTHERS, "energy.csv"
    )


def judged(options, flags, judge, unit):
    original = judge.netlist(Version(unit))
    if not has_registers(original, judge.liberty):
        raise LeftOutError("no clock")
    widths = input_widths(original)
    given, values = (busy_and_idle.workload(widths, seed) for seed in (GIVEN_SEED, JUDGED_SEED))
    before = measured(original, judge, values)
    if before.share_toggling < LEAST_TOGGLING or before.changes < FEWEST_CHANGES:
        moves = f"{before.share_toggling:.0%} of the outputs toggle, in {before.changes} cycles"
        raise NotJudgedError(f"the workload does not exercise it: {moves}")
    waveform = given_folder(unit, options.out) / "workload.vcd"
    waveform.write_text(busy_and_idle.as_vcd(unit.top, widths, given))
    own = ["--objective", "power", "--flow", "librelane", "--waveform", str(waveform)]
    run = optimized(unit, options, [*own, "--waveform-window", busy_and_idle.window(), *flags])
    ratios = [1.0] * len(RATIOS)
    if run.result["patches"]:
        patched = judge.of(run)
        after = measured(patched.netlist(run.after), patched, values)
        if after.outputs != before.outputs:
            pairs = zip(before.outputs, after.outputs, strict=True)
            cycle = next(at for at, (old, new) in enumerate(pairs) if old != new)
            raise NotJudgedError(f"the netlists' outputs differ in counted cycle {cycle}")
        pairs = zip(judge.figures(Version(unit)), patched.figures(run.after), strict=True)
        ratios = [run.claim("power"), after.energy / before.energy, *(b / a for a, b in pairs)]
    return {
        **dict(zip(RATIOS, ratios, strict=True)),
        "pj_a_cycle": f"{before.energy:.2f}",
        # Its power is in µW, at 100 MHz.
        "claimed_pj_a_cycle": f"{run.result['before']['power'] / 100:.2f}",
        "outputs_toggling": f"{before.share_toggling:.0%}",
        "output_changes": before.changes,
        **run.effort,
    }


def measured(netlist, judge, values):
    try:
        found = measure(netlist, judge.liberty, values, busy_and_idle.UNCOUNTED)
    except LookupError as error:
        raise NotJudgedError(str(error)) from None
    if any(set(levels) - {"0", "1"} for levels in found.outputs):
        raise NotJudgedError("an output of the netlist is unknown")
    return found


if __name__ == "__main__":
    main()
