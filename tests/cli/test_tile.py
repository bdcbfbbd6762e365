import json
import shutil
import statistics
import subprocess

import pytest

from rtlevolve.core.data import data_folder
from rtlevolve.tiling.accelerator import Accelerator
from rtlevolve.tiling.cycles import CycleModel
from rtlevolve.tiling.legality import Shape, legal_tiling
from rtlevolve.tiling.workload import read_workload, split
from support.commands import invoke

MODELS = data_folder("flows") / "tiling" / "models.csv"
FOUR = "name,m,n,k\n<b>a</b>|,900,500,700\nb,1000,600,800\nc,1100,700,900\nd,1200,800,1000\n"
FIXED = 'def tile(m, n, k):\n    return 64, 64, 64, "mnk"\n'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "four.csv").write_text(FOUR)
    (tmp_path / "fixed.py").write_text(FIXED)
    return tmp_path


def tile(*arguments):
    done = invoke("tile", *arguments, "--out", "run", "--jobs", 1, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def replying(here, *edits):
    blocks = (f"EDIT: e\n<<<<<<< SEARCH\n{a}\n=======\n{b}\n>>>>>>> REPLACE\n" for a, b in edits)
    (here / "reply.txt").write_text("".join(blocks))
    command = "sh -c 'cat >> prompts.txt; cat reply.txt'"
    return "--mutator", "command", "--mutator-command", command, "--max-calls", 1


def test_the_delivered_file_alone_gives_the_reported_gain(here):
    tile("--candidates", 300)
    result = json.loads((here / "run" / "result.json").read_text())
    source = (here / "run" / "heuristic.py").read_text()
    exec(source, namespace := {})
    assert "import" not in source
    chip, speedups = Accelerator(), []
    for row in result["holdout"]:
        shape = Shape(row["m"], row["n"], row["k"])
        tiling = legal_tiling(namespace["tile"](*shape), shape, chip)
        speedups.append(row["start"]["time"] / CycleModel(chip).costs([(shape, tiling)])[0])
        speedups += speedups[-1:] * (row["count"] - 1)
    assert result["holdout_speedup"] == pytest.approx(statistics.geometric_mean(speedups))
    assert result["holdout_speedup"] > 1.05
    assert 1 <= result["holdout_gap_to_optimum"] < 1.06
    assert "(modelled)" in (here / "run" / "report.md").read_text()


def test_other_held_out_shapes_change_nothing_in_the_search(here):
    _, holdout = split(read_workload(MODELS), seed=3)
    held_out, rows = {product.shape for product in holdout}, ["m,n,k,count"]
    for product in read_workload(MODELS):
        m, n, k = product.shape
        changed = product.shape in held_out
        rows.append(f"{m},{n},{k + changed},{product.count + 50 * changed}")
    (here / "other.csv").write_text("\n".join(rows))
    first, second = (tile(file, "--candidates", 100, "--seed", 3) for file in (MODELS, "other.csv"))
    assert first["improved"]
    assert [row["best"] for row in first["training"]] == [row["best"] for row in second["training"]]
    assert first["holdout_speedup"] != second["holdout_speedup"]


def test_a_model_edits_the_heuristic_and_sees_only_the_training_half(here):
    line = '    return 64, 64, 64, "mnk"'
    edits = [(line, line.replace("64, 64, 64", "512, 128, 256")), (line, "    return eval('1')")]
    result = tile("four.csv", "--start", "fixed.py", *replying(here, *edits))
    assert {(row["best"]["tm"], row["best"]["tk"]) for row in result["holdout"]} == {(512, 256)}
    assert "the tiles are aligned and fit" in (here / "run" / "heuristic.py").read_text()
    assert result["search"]["rejections"] == {"subset": 1}
    prompts = (here / "prompts.txt").read_text()
    assert all(f"m={row['m']} " in prompts for row in result["training"])
    assert not any(f"m={row['m']} " in prompts for row in result["holdout"])
    assert "<b>" not in (here / "run" / "report.html").read_text()


def test_a_winner_that_is_illegal_for_a_held_out_shape_is_not_delivered(here):
    unseen = split(read_workload("four.csv"), seed=0)[1][0].shape.m
    line = '    return 64, 64, 64, "mnk"'
    trap = f'    return 512, 100 if m == {unseen} else 128, 256, "mnk"'
    result = tile("four.csv", "--start", "fixed.py", *replying(here, (line, trap)))
    assert (here / "run" / "heuristic.py").read_text() == FIXED
    assert "fails a held-out shape" in result["notes"][0]


def test_measured_times_take_the_place_of_the_model(here):
    """This kernel likes small tiles, which the model does not."""
    measure = "sh -c 'echo $(($4 + 1000))' kernel"
    result = tile("four.csv", "--measure", measure, "--repeats", 1, "--candidates", 25)
    assert (result["cost"], result["holdout_gap_to_optimum"]) == ("measured", None)
    assert result["holdout_speedup"] > 1.01
    assert all(
        row["best"]["time"] == pytest.approx(row["best"]["tm"] + 1000) for row in result["holdout"]
    )


def test_a_model_is_told_of_the_kernel_and_of_each_training_shapes_time(here):
    (here / "own.py").write_text(FIXED)
    (here / "reply.txt").write_text(f"```\n{FIXED.replace('64, 64, 64', '32, 64, 64')}```\n")
    kernel = ("--measure", "sh -c 'echo $4' kernel", "--task", "L1 holds 32 KiB.")
    model = ("--mutator", "command", "--mutator-command", "sh -c 'cat > prompt; cat reply.txt'")
    budget = ("--max-calls", 2, "--model-jobs", 1, "--repeats", 1)
    result = tile("four.csv", "--start", "own.py", *kernel, *model, *budget)
    prompt = (here / "prompt").read_text()
    assert "L1 holds 32 KiB." in prompt
    for half, is_told in (("training", True), ("holdout", False)):
        for row in result[half]:
            told = "m={m} n={n} k={k}: 32 x 64 x 64 mnk takes 0.50 of".format(**row)
            assert (told in prompt) == is_told


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: no such file"),
        (["four.csv", "--start", "four.csv"], "four.csv:2: invalid syntax"),
        (["four.csv", "--start", "huge.py"], "huge.py: for m=900 n=500 k=700, tm * tk"),
        (["four.csv", "--measure", "false"], "--measure: `false "),
        (["four.csv", "--measure", "./absent"], "cannot run './absent'"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(here, arguments, message):
    (here / "huge.py").write_text(FIXED.replace("64, 64, 64", "m, n, k"))
    done = invoke("tile", *arguments, "--out", "run")
    assert done.exit_code == 2
    assert message in done.stderr
    assert not (here / "run").exists()


def test_a_folder_with_other_files_is_left_alone(here):
    (here / "run").mkdir()
    (here / "run" / "heuristic.py").write_text("mine")
    assert invoke("tile", "four.csv", "--out", "run").exit_code == 2
    assert (here / "run" / "heuristic.py").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_cpu_example_multiplies_rightly_in_every_order(here):
    source = data_folder("flows") / "tiling" / "cpu" / "matmul.c"
    (here / "wrong.c").write_text(source.read_text().replace("+= edge[r][s]", "= edge[r][s]"))
    for name, file in (("right", source), ("wrong", "wrong.c")):
        subprocess.run(["cc", "-Wall", "-Werror", "-Wno-psabi", file, "-o", name], check=True)

    def status(program, order):
        sizes = ["41", "70", "37", "12", "32", "16"]
        return subprocess.run([here / program, *sizes, order], capture_output=True).returncode

    assert {status("right", order) for order in ("mnk", "nmk", "mkn", "nkm", "kmn", "knm")} == {0}
    assert status("wrong", "mnk") == 1


def test_a_start_that_gives_a_helper_another_meaning_is_refused(tmp_path):
    own = "def fit(size, most):\n    return min(size, most)\n"
    (tmp_path / "own.py").write_text(f"{own}def tile(m, n, k):\n    return 1, 64, 64, 'mnk'\n")
    (tmp_path / "few.csv").write_text("m,n,k\n" + "".join(f"{m},64,64\n" for m in range(1, 9)))
    done = invoke("tile", tmp_path / "few.csv", "--start", tmp_path / "own.py")
    assert (done.exit_code, "own.py:1" in done.stderr, "'fit'" in done.stderr) == (2, True, True)
