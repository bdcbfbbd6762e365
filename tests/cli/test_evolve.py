import json
import subprocess

import pytest

from support.commands import invoke

START = "fixed = 1\r\n# EVOLVE-BLOCK-START\r\nsize = 100\r\n# EVOLVE-BLOCK-END\r\n"
SIZE = "size=$(sed -n 's/size = \\([0-9]*\\).*/\\1/p' \"$1\")\n"
COST = SIZE + 'echo "{\\"cost\\": $size}"'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "knob.txt").write_bytes(START.encode())
    return tmp_path


@pytest.fixture
def evolve(here):
    def run(stages, sizes, *flags, calls=1):
        for number, script in enumerate(stages):
            (here / f"stage{number}.sh").write_text(script)
            flags += ("--evaluator", f"sh stage{number}.sh")
        edit = "EDIT: Try {0}\n<<<<<<< SEARCH\nsize = 100\n=======\nsize = {0}\n>>>>>>> REPLACE\n"
        (here / "reply.txt").write_text("".join(map(edit.format, sizes)))
        mutator = ("--mutator-command", "sh -c 'cat >> prompts.txt; cat reply.txt'")
        budget = ("--max-calls", calls, "--model-jobs", 1)
        return invoke("evolve", "knob.txt", "--out", "run", *mutator, *budget, *flags)

    return run


def result_of(done):
    assert done.exit_code == 0, done.stderr
    with open("run/result.json") as stream:  # noqa: PTH123
        return json.load(stream)


def test_the_best_edit_that_passes_every_stage_becomes_a_patch(here, evolve):
    check = SIZE + """[ $size -ge 10 ] && echo '{}' || echo '{"error": "<b>too small"}'"""
    costly = f'{COST}; echo $size >> "{here}/timed.txt"'
    done = evolve([check, costly], [5, 40, 200], "--task", "Mind the gap.", calls=2)
    result = result_of(done)
    assert (result["before"], result["after"]) == ({"cost": 100}, {"cost": 40})
    assert "5" not in (here / "timed.txt").read_text().split()
    assert "too small" in (here / "prompts.txt").read_text()
    assert "Mind the gap." in (here / "prompts.txt").read_text()
    assert "tested, not proved" in done.stdout
    assert "<b>" not in (here / "run" / "report.html").read_text()

    assert (here / "knob.txt").read_bytes() == START.encode()
    subprocess.run(["git", "apply", "run/changes.patch"], check=True, capture_output=True)
    assert (here / "knob.txt").read_bytes() == START.replace("100", "40").encode()
    assert (here / "run/optimized/knob.txt").read_bytes() == (here / "knob.txt").read_bytes()


def test_maximize_turns_the_search_around(evolve):
    assert result_of(evolve([COST], [40, 200], "--maximize", "cost"))["after"] == {"cost": 200}


def test_a_gain_within_the_noise_is_not_kept(here, evolve):
    result = result_of(evolve([COST.replace("$size}", '$size, \\"noise\\": 5}')], [96]))
    assert result["search"]["rejections"] == {"noise": 1}
    assert (here / "run" / "changes.patch").read_bytes() == b""


def test_a_model_gets_the_feedback_on_an_edit_that_did_not_pay(here, evolve):
    told = COST.replace("$size}", '$size, \\"noise\\": 5, \\"feedback\\": \\"$size misses\\"}')
    evolve([told], [120], calls=2)
    assert "120 misses" in (here / "prompts.txt").read_text()


def test_held_out_cases_judge_only_the_start_and_the_result(here, evolve):
    slower = f'{SIZE}echo $size >> "{here}/judged.txt"; echo "{{\\"cost\\": $((977 - size))}}"'
    (here / "other.sh").write_text(slower)
    done = evolve([COST], [60, 40], "--holdout", "sh other.sh", calls=2)
    result = result_of(done)
    assert (result["after"], result["holdout"]["after"]) == ({"cost": 40}, {"cost": 937})
    assert "held-out cases from 877 to 937" in done.stdout
    assert (here / "judged.txt").read_text().split() == ["100", "40"]
    assert "877" not in (here / "prompts.txt").read_text()


@pytest.mark.parametrize(("least", "delivered"), [(50, 60), (70, 100)])
def test_a_winner_that_fails_held_out_cases_gives_way_to_an_ancestor(here, least, delivered):
    (here / "cost.sh").write_text(COST)
    (here / "other.sh").write_text(f"{COST}; [ $size -ge {least} ]")
    (here / "model.sh").write_text(
        "size=$(sed -n 's/^size = \\([0-9]*\\).*/\\1/p' | head -1)\n"
        "printf 'EDIT: Shrink\\n```\\nsize = %s\\n```\\n' $((size - 40))"
    )
    judges = ("--evaluator", "sh cost.sh", "--holdout", "sh other.sh")
    model = ("--mutator-command", "sh model.sh", "--max-calls", 2, "--model-jobs", 1)
    done = invoke("evolve", "knob.txt", "--out", "run", *judges, *model)
    result = result_of(done)
    assert (result["after"], result["improved"]) == ({"cost": delivered}, delivered < 100)
    assert f"size = {delivered}" in (here / "run/optimized/knob.txt").read_text()
    assert "The winner gave way" in done.stdout
    assert "The winner gave way" in (here / "run/report.md").read_text()


def test_a_holdout_that_fails_on_the_start_is_refused_before_any_search(here, evolve):
    done = evolve([COST], [40], "--holdout", "false")
    assert (done.exit_code, "--holdout: it fails on the file" in done.stderr) == (2, True)
    assert not (here / "prompts.txt").exists()


def test_a_gain_that_does_not_repeat_is_not_kept(here, evolve):
    lucky_once = f'{SIZE}mkdir "{here}/seen$size" || size=100\necho "{{\\"cost\\": $size}}"'
    assert not result_of(evolve([lucky_once], [40]))["improved"]


def test_an_evaluator_runs_apart_with_limits_and_no_keys(here, evolve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    spy = f'{{ env; ulimit -v; ls; cat "$RTLEVOLVE_ORIGINAL"; }} > "{here}/saw.txt"\n{COST}'
    result_of(evolve([spy], [40], "--evaluator-memory", 6))
    saw = (here / "saw.txt").read_bytes().decode()
    assert "sk-made-up" not in saw
    assert saw.endswith(f"\n{6 << 20}\nknob.txt\n{START}")


@pytest.mark.parametrize(
    ("text", "script", "flags", "message"),
    [
        ("size = 100\n", COST, (), "knob.txt: nothing in this file is marked"),
        (START.replace("END", "START"), COST, (), "knob.txt:2: this EVOLVE-BLOCK-START has no"),
        (START, "echo oops >&2; exit 1", (), "as it is: it ended with status 1: oops"),
        (START, "echo 1.5", (), "it printed no JSON object: '1.5'"),
        (START, "sleep 60", ("--evaluator-time", "0.2"), "ran past 0.2 s"),
        (START, """echo '{"ms": 1}'""", (), "name a key with --minimize"),
        (START, COST, ("--minimize", "costs"), "did you mean 'cost'"),
    ],
)
def test_bad_input_is_refused_before_any_search(here, evolve, text, script, flags, message):
    (here / "knob.txt").write_text(text)
    done = evolve([script], [40], *flags)
    assert done.exit_code == 2
    assert message in done.stderr
    assert not (here / "prompts.txt").exists()
    assert not (here / "run").exists()


def test_a_mutator_must_be_named():
    done = invoke("evolve", "knob.txt", "--evaluator", "true")
    assert done.exit_code == 2
    assert "--model NAME or --mutator-command" in done.stderr
