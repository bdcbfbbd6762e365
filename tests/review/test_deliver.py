import json
import subprocess
from pathlib import Path

import pytest

from rtlevolve.core.candidate import Score
from rtlevolve.review.summary import advice
from rtlevolve.review.terminal import print_summary
from support.runs import NARROW, SHARE, SHIFT, UNIT, PriceList, make_run

MENDED = UNIT.replace(*SHARE[:2]).replace(*SHIFT[:2]).replace(*NARROW[:2])
SPELLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mixed, unended": lambda text: text.replace(";\n", ";\r\n").rstrip().encode(),
    "latin-1": lambda text: text.replace("Room", "Größe").encode("latin-1"),
    "shift-jis": lambda text: text.replace("Room", "かけ算").encode("cp932"),
    "utf-16": lambda text: text.encode("utf-16"),
    "marked": lambda text: text.encode("utf-8-sig"),
}


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shell(command, folder="."):
    identity = 'git() { command git -c user.name=T -c user.email=t@example.com "$@"; }; '
    done = subprocess.run(["sh", "-ec", identity + command], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_way_of_taking_the_patches_gives_the_same_bytes(spelling):
    saved, source = SPELLINGS[spelling], Path("my rtl/unit.v")
    make_run({str(source): saved(UNIT)})
    assert source.read_bytes() == saved(UNIT)
    assert Path("run/optimized", source).read_bytes() == saved(MENDED)
    for command in (
        "git apply run/changes.patch",
        "patch -p1 < run/changes.patch",
        "git apply run/patches/*",
        "cat run/patches/* | patch -p1",
    ):
        shell(command)
        assert source.read_bytes() == saved(MENDED), command
        source.write_bytes(saved(UNIT))


def test_git_am_makes_one_commit_of_each_idea_with_its_whole_message():
    make_run({"unit.v": SPELLINGS["crlf"](UNIT)}, parameter_sets=[{}, {"W": "1"}, {"W": "9"}])
    shell("git init -q; git add .; git commit -qm First; git am --keep-cr run/patches/*")
    assert shell("git log --format=%s").splitlines() == [NARROW[2], SHIFT[2], SHARE[2], "First"]
    assert shell("git status --short") == ""
    assert Path("unit.v").read_bytes() == SPELLINGS["crlf"](MENDED)
    message = " ".join(shell("git log -1 --format=%b").split())
    for fact in (
        "It computes the same.",
        "area -7.4% (108 -> 100 µm²)",
        "delay +8.0%",
        "power -7.4%",
        "unit at W=4, and with W=1; W=9 (by SAT)",
        "held starts as the low bits",
        "can power up in a state that the original could not",
        "clock clk (rising), no reset",
        "held narrowed from 8 to 4 bits",
    ):
        assert fact in message


def test_a_models_words_cannot_add_to_a_patch():
    reason = "x" * 72 + " --- a/unit.v\n+++ b/unit.v\n@@ -1 +1 @@\n-// Three things to mend.\n+oops"
    make_run({"unit.v": UNIT}, [(*SHIFT[:2], "Shift\nFrom: else\x1b[2J", reason)])
    shell("git init -q; git add .; git commit -qm First; git am run/patches/*")
    assert Path("unit.v").read_text() == UNIT.replace(*SHIFT[:2])
    assert shell("git log -1 --format=%an:%s") == "rtlevolve:Shift From: else\\x1b[2J\n"
    assert "Registers:" in shell("git log -1 --format=%b")


def test_patches_apply_in_a_subfolder_of_a_repository(monkeypatch):
    shell("git init -q; mkdir block")
    monkeypatch.chdir("block")
    make_run()
    for patches in ("changes.patch", "patches/*"):
        Path("rtl/unit.v").write_text(UNIT)
        shell(f"git apply run/{patches}")
        assert Path("rtl/unit.v").read_text() == MENDED


def test_a_source_outside_the_working_folder_is_patched_from_the_root_given(monkeypatch):
    shell("git init -q; mkdir sim")
    monkeypatch.chdir("sim")
    result = make_run({"../rtl/unit.v": UNIT})
    shell("git apply sim/run/changes.patch", result.patch_root)
    assert Path("../rtl/unit.v").read_text() == Path("run/optimized/unit.v").read_text() == MENDED


def test_a_gain_within_the_noise_is_no_gain(capsys):
    result = make_run(changes=[NARROW], noise_floor=0.06)
    stored = json.loads(Path("run/result.json").read_text())
    assert (stored["version"], stored["status"], stored["gain"]) == (1, "no-gain", 0)
    assert stored["after"] == stored["before"]
    assert Path("run/changes.patch").read_bytes() == b""
    assert list(Path("run/patches").iterdir()) == []
    assert Path("run/optimized/rtl/unit.v").read_text() == UNIT
    print_summary(result, Path("run"))
    assert "no gain found" in (printed := capsys.readouterr().out)
    assert "gained 5.8%, which is within the noise floor" in printed


@pytest.mark.parametrize(("cost", "gain", "patches"), [(150, 0.25, 1), (200, 0, 0)])
def test_the_last_scoring_decides_the_gain(cost, gain, patches):
    def rescore(design):
        area = 200 if design.texts["rtl/unit.v"] == UNIT else cost
        return Score(area, {"area": area}, details={"stock_area": 2 * area, "advice": "take r"})

    result = make_run(changes=[SHIFT], rescore=rescore, recipe={"r.ys": "abc"})
    assert (result.gain, len(result.patches)) == (gain, patches)
    assert list(result.beside.values()) == [(400, 2 * cost)]
    assert result.notes[-1] == "Take r: its script is in recipe/."
    assert Path("run/recipe/r.ys").read_text() == "abc"


def test_the_summary_has_the_diff_and_the_table_in_plain_text(capsys):
    print_summary(make_run(changes=[(*SHIFT[:2], "[red]Shift\x1b[0m")]), Path("run"))
    printed = capsys.readouterr().out
    assert "-    assign scaled = a * 2;\n+    assign scaled = a << 1;\n" in printed
    assert "area (µm²) 138 118 -14.5%" in " ".join(printed.split())
    assert "[red]Shift" in printed
    assert "\x1b" not in printed


def test_an_interrupt_while_minimising_still_writes_the_winner(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(PriceList, "confirm", interrupt)
    assert make_run(changes=[("Room", "Space"), SHIFT]).stopped == "interrupted"
    assert len(json.loads(Path("run/result.json").read_text())["patches"]) == 2


def test_registers_that_come_go_or_change_name_are_listed_once_for_an_array():
    array = """\
module cell_(input clk, input [3:0] d, output [3:0] q);
    reg [3:0] twin;
    always @(posedge clk) twin <= d;

    reg [3:0] one;
    always @(posedge clk) one <= d;
    assign q = one;
endmodule
module top(input clk, input [7:0] d, output [7:0] q);
    genvar i;
    for (i = 0; i < 2; i = i + 1) begin : g cell_ u(clk, d[4*i +: 4], q[4*i +: 4]); end
endmodule
"""
    body = array[array.index("    reg") : array.index("endmodule")]
    new = body.partition("\n\n")[2].replace("one", "only")
    result = make_run({"a.v": array}, [(body, new)], prices={"twin": 9})
    assert result.patches[0].registers == [
        "g[*].u.one renamed to g[*].u.only, in 2 places",
        "g[*].u.twin removed (4 bits), in 2 places",
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("assign scaled = a * 2; // @[Pe.scala 12:3]", ["Pe.scala 12:3"]),
        ("assign scaled = a * 2\n  ;\t// src/Pe.scala:12:3, :14:9", ["src/Pe.scala:12:3, :14:9"]),
        ('assign scaled = a * 2 + (* src = "pe.py:7" *) 0;', ["pe.py:7"]),
        (
            '(* src = "pe.py:7|top.py:2" *)\nwire [3:0] t;\nassign scaled = t;\nassign t = a * 2;',
            ["pe.py:7", "top.py:2"],
        ),
        ("wire t = s; // @[Other.scala 1:1]\n assign scaled = a * 2;", []),
    ],
)
def test_a_generators_locations_reach_the_message_and_both_reports(line, expected):
    result = make_run({"unit.v": UNIT.replace("assign scaled = a * 2;", line)}, [SHIFT])
    assert result.patches[0].generator_sources == expected
    for name in (result.patches[0].file, "report.md", "report.html"):
        text = Path("run", name).read_text()
        assert ("enerated from" in text) == bool(expected)
        assert all(place in text.partition("enerated from")[2] for place in expected)


def test_a_model_is_advised_only_where_none_was_used():
    for settings, advised in (({}, True), ({"models": ["m"]}, False)):
        result = make_run(changes=[], settings=settings)
        assert any("--model NAME" in line for line in advice(result)) == advised
