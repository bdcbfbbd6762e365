import json
import shutil
import sys

import pytest

from rtlevolve.core.data import data_folder
from support.commands import invoke

EXAMPLE = data_folder("flows") / "tiling" / "cpu"
pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

FAULTS = {
    "Keep C": ("memset(c, 0, size[M] * size[N] * sizeof(float));", ""),
    "Round A": ("r < rows ? from[r * size[K] + p]", "r < rows ? (int)from[r * size[K] + p]"),
    "Read past A": ("r < rows ? from[r * size[K] + p] : 0", "from[r * size[K] + p]"),
}


def test_the_check_passes_the_recorded_kernel_and_no_wrong_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edit = "EDIT: {}\n<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE\n"
    (tmp_path / "0.txt").write_text("".join(edit.format(t, *e) for t, e in FAULTS.items()))
    shutil.copy(EXAMPLE / "model_written" / "kernel.txt", tmp_path / "1.txt")
    (tmp_path / "model.sh").write_text("cat 0.txt && cp 1.txt 0.txt")
    (tmp_path / "cost.sh").write_text("""echo "{\\"cost\\": $(grep -c pack_a "$1")}" """)
    check = f"env CC=cc CFLAGS=-DSEED=1 {sys.executable} {EXAMPLE / 'evaluate.py'} check none"
    judges = ("--evaluator", check, "--evaluator", "sh cost.sh", "--evaluator-memory", 0)
    model = ("--mutator-command", "sh model.sh", "--max-calls", 2, "--model-jobs", 1)
    done = invoke("evolve", EXAMPLE / "matmul.c", *judges, *model, "--out", "run", "--json")
    assert done.exit_code == 0, done.stderr
    result = json.loads(done.stdout)
    reasons = {trial["title"]: trial["reason"] for trial in result["last_rejections"]}
    assert "the product is wrong" in reasons["Keep C"]
    assert "the product is wrong" in reasons["Round A"]
    assert "heap-buffer-overflow" in reasons["Read past A"]
    assert result["edits"] == ["Widen the register block, and read A where it lies"]
