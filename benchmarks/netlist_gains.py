"""Synthesises each design, runs `rtlevolve netlist` on it, and has ABC check the whole result.

    python benchmarks/netlist_gains.py DESIGNS OUT --liberty LIB [--start stock|smallest] [FLAG...]

DESIGNS holds a folder for each top module, with design.v in it. Other flags go to `rtlevolve
netlist`. A design that already has a result in OUT is not run again.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from rtlevolve.core.errors import ToolTimeoutError
from rtlevolve.hdl.design import Design
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.ppa.recipes import built_in, export
from rtlevolve.ppa.scorer import Scorer
from rtlevolve.ppa.settings import ScoreSettings
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.yosys import ScriptError, run_abc, run_yosys

METRICS = ("area", "power", "delay")
# Registers become ports, which pair up by name, so this shares nothing with our own proofs.
TO_LOGIC = """
design -reset
read_liberty -ignore_miss_func cells.lib
read_verilog {side}.v
hierarchy -top {top}
expose -evert t:{registers}
flatten
techmap
aigmap
opt_clean
write_aiger -symbols {side}.aig
"""


def synthesise(text, recipe_files):
    with scratch_folder() as folder:
        for name, content in {**recipe_files, "design.v": text}.items():
            (folder / name).write_text(content)
        run_yosys("read_verilog -sv design.v\nscript synth.ys", folder, 600)
        return (folder / "netlist.v").read_text()


def abc_verdict(gold, gate, top, library, seconds=20):
    kinds = [name for name in library if f"{name} " in gold and library[name].has_state]
    script = "".join(
        TO_LOGIC.format(side=side, top=top, registers=" t:".join(kinds or ["none"]))
        for side in ("gold", "gate")
    )
    with scratch_folder() as folder:
        files = {"gold.v": gold, "gate.v": gate, "cells.lib": library.files["all.lib"]}
        for name, text in files.items():
            (folder / name).write_text(text)
        try:
            run_yosys(script, folder, 600)
        except ScriptError as error:
            if "Unsupported cell type" not in str(error):
                raise
            return "cannot read it"  # A clock gate has no function in a Liberty file.
        try:
            log = run_abc("cec gold.aig gate.aig", folder, seconds)
        except ToolTimeoutError:
            return "undecided"
    if "Networks are equivalent" in log:
        return "equivalent"
    return "undecided" if "undecided" in log.lower() else "DIFFERENT"


def measure(source, options, flags):
    top, library = source.parent.name, load_library(options.liberty)
    start, out = options.out / f"{top}.v", options.out / top
    if not start.exists():
        files = export(built_in("stock"), library, top)
        if options.start == "smallest":
            design = Design.from_text(source.read_text(), top)
            files = Scorer.of(
                design, ScoreSettings(options.liberty, "none", "area")
            ).export_recipe()
        start.write_text(synthesise(source.read_text(), files))
    if not (out / "result.json").exists():
        command = [sys.executable, "-m", "rtlevolve", "netlist", start, "--out", out, *flags]
        subprocess.run([*command, "--liberty", options.liberty], capture_output=True, check=True)
    result = json.loads((out / "result.json").read_text())
    if not options.cec_seconds:
        return result, "not run"
    if not (verdict := options.out / f"{top}.verdict").exists():
        optimized = (out / result["optimized"]).read_text()
        verdict.write_text(
            abc_verdict(start.read_text(), optimized, top, library, options.cec_seconds)
        )
    return result, verdict.read_text()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], allow_abbrev=False)
    parser.add_argument("designs", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--liberty", required=True)
    parser.add_argument("--start", choices=("stock", "smallest"), default="stock")
    parser.add_argument("--cec-seconds", type=int, default=20, help="for ABC's check; 0 for none")
    options, flags = parser.parse_known_args()
    options.out.mkdir(parents=True, exist_ok=True)
    print("| Design | Area before | Area | Power | Delay | Moves | Windows | ABC's `cec` |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    ratios, verdicts = [], []
    for source in sorted(options.designs.glob("*/design.v")):
        result, verdict = measure(source, options, flags)
        ratios.append([result["after"][name] / result["before"][name] for name in METRICS])
        verdicts.append(verdict)
        cells = [result["top"], f"{result['before']['area']:,.0f}"]
        cells += [f"{ratio - 1:+.1%}" for ratio in ratios[-1]]
        cells += [len(result["moves"]), sum(result["proofs"].values()), verdict]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    means = (
        f"{statistics.geometric_mean(column) - 1:+.1%}" for column in zip(*ratios, strict=True)
    )
    print(f"| **Geometric mean** | | {' | '.join(means)} | | | |")
    return int("DIFFERENT" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
