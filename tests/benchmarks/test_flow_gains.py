import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "flow_gains.py"
GATING = {"SYNTH_CLOCKGATE_POSEDGE_ICG": "gate/EN/CLK/GCLK", "SYNTH_STRATEGY": "AREA 1"}
# Its area is the length of the source, halved by a gate that the library has, and its delay the
# number in the strategy's name, plus one.
JUDGE = """
import json, tempfile
from pathlib import Path
HERE = Path(__file__).parent
LIBERTY = HERE / "whole.lib.gz"
def script(): pass
def trimmed_liberty(): return HERE / "trimmed.lib"
def longest_path(folder, top): return int((folder / "strategy").read_text()[-1]) + 1
def synthesise(files, top, strategy, include_dirs, defines, parameters, **settings):
    gate = settings.get("SYNTH_CLOCKGATE_POSEDGE_ICG", "").partition("/")[0]
    if gate not in trimmed_liberty().read_text():
        return None
    with tempfile.TemporaryDirectory() as name:
        Path(name, "strategy").write_text(strategy)
        modules = {top: {"ports": {}, "cells": {}}}
        Path(name, "net.v.json").write_text(json.dumps({"modules": modules}))
        return len(files[0].read_text()) / (1 + bool(gate)), longest_path(Path(name), top)
"""


def finished_run(folder):
    """Of the unit `patched`, beside one that does not parse."""
    for name, text in (("broken", "module broken(; endmodule\n"), ("patched", "x" * 100)):
        (folder / "designs" / name).mkdir(parents=True)
        (folder / "designs" / name / "design.v").write_text(text)
    (optimized := folder / "out/patched/optimized").mkdir(parents=True)
    (optimized / "design.v").write_text("x" * 80)
    (optimized / "librelane.json").write_text(json.dumps({"DESIGN_NAME": "patched", **GATING}))
    source = str((folder / "designs/patched/design.v").resolve())
    result = {
        "sources": [{"path": source, "optimized": "optimized/design.v"}],
        "patches": [{"added": 2, "removed": 0}, {"added": 3, "removed": 4}],
        "flows": [{"name": "f", "gain": 0.5, "before": {"area": 2}, "after": {"area": 1}}],
        **{"stopped": "time", "seconds": 12.2, "candidates": 5},
    }
    (optimized.parent / "result.json").write_text(json.dumps(result))


def judged(folder, table, *flags):
    finished_run(folder)
    (folder / "judge.py").write_text(JUDGE)
    (folder / "trimmed.lib").write_text('library (a) {\ncell ("inv") {}\n}\n')
    whole = b'library (a) {\ncell ("gate2") {}\ncell ("gate") {}\ncell ("inv") {}\n}\n'
    (folder / "whole.lib.gz").write_bytes(gzip.compress(whole))
    command = [sys.executable, SCRIPT, "judge.py", "out", "--designs", "designs", *flags]
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return said, list(csv.DictReader((folder / "out" / table).read_text().splitlines()))


def test_a_patched_config_is_judged_with_its_gate_and_a_failure_counts_as_no_gain(tmp_path):
    said, (broken, patched) = judged(tmp_path, "figures.csv", "--side-by-side", "2")
    assert broken["failure"].startswith("exit 2: ")
    assert list(patched.values())[:9] == [
        *("patched", "0.5000", "0.4000", "2.0000", "1.0000", "2", "9", "5", "12")
    ]
    assert "over 2, with failures as no gain: claimed area -29.3%, judged area -36.8%" in said


def test_finished_runs_are_judged_again_on_the_other_librarys_gate_and_strategy(tmp_path):
    (tmp_path / "other.lib").write_text("library (b) { cell (sg13g2_lgcp_1) {} }")
    said, (broken, patched) = judged(tmp_path, "figures_sg13g2.csv", "--sg13g2", "other.lib")
    assert broken["failure"] == "not run"
    assert (patched["judged_area"], patched["judged_delay"]) == ("0.4000", "1.0000")
    assert "over 1, with failures as no gain: judged area -60.0%" in said
