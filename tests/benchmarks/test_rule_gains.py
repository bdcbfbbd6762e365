import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "rule_gains.py"


def test_a_design_that_fails_gets_a_row_and_counts_as_no_gain(tmp_path):
    for name in ("broken", "broken_ref", "unpaired"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "top.v").write_text("module top(; endmodule\n")
    command = [sys.executable, SCRIPT, tmp_path, tmp_path / "out"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    _, _, row, mean = ran.stdout.splitlines()
    assert ran.returncode == 1
    assert row.startswith("| broken | exit 2: ")
    assert mean.startswith("| **Geometric mean of 1** | 0 | 0 | 0 |")
