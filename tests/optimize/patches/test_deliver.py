import json
import subprocess
from pathlib import Path

import pytest

from rtlevolve.core.candidate import Score
from rtlevolve.core.text import TextFile
from rtlevolve.ppa.results import FlowComparison, FlowFigures, FlowResult
from rtlevolve.ppa.tuning import Tuning
from rtlevolve.report.summary import advice
from rtlevolve.report.terminal import print_summary
from support.commands import invoke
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


class Flows:
    """Two flows, in which each phrase that is left in the text has its own price."""

    def __init__(self, open_prices):
        self.prices = {"portfolio": {}, "open": open_prices}

    def figures(self, design, first_only=False):
        text = design.texts["rtl/unit.v"]
        areas = {n: 100 + sum(p[k] for k in p if k in text) for n, p in self.prices.items()}
        return {
            name: FlowFigures("r", area, 2.0, fastest_delay=1.0) for name, area in areas.items()
        }

    def compare(self, design):
        before, after = self.figures(design.with_texts({"rtl/unit.v": UNIT})), self.figures(design)
        gains = {name: 1 - after[name].area / before[name].area for name in before}
        return FlowComparison(
            tuple(
                FlowResult(
                    n,
                    f"the {n} flow",
                    before[n],
                    after[n],
                    gain=max(gain, 0),
                    losses=("it grows",) * (gain < 0),
                )
                for n, gain in gains.items()
            )
        )

    def measure_noise_floor(self):
        return 0.01

    def pays(self, earlier, later):
        return self.figures(later)["open"].area < self.figures(earlier)["open"].area

    def final(self, design):
        return Score(1, self.figures(design)["portfolio"].metrics, details={"advice": "take r"})


def test_the_real_flows_give_every_figure_and_say_whose_gain_it_is():
    flows = Flows({"a + b": 60, "a * 2": 40})
    result = make_run(flows=flows, recipe={"r.ys": "abc"})
    assert [patch.title for patch in result.patches] == [SHARE[2], SHIFT[2]]
    assert "The patch 'Narrow held' was dropped: it adds nothing beyond noise." in result.notes
    assert (result.gain, result.before["area"], result.after["area"]) == (0.5, 100, 100)
    areas = [[side["area"] for side in patch.flows["open"]] for patch in result.patches]
    assert areas == [[200, 140], [140, 100]]
    assert "(140 -> 100 µm²)" in Path("run", result.patches[1].file).read_text()
    page = Path("run/report.md").read_text().replace("\\", "")
    assert "area -50.0%, fastest delay 0% in the open flow" in page
    assert "The gain is in the open flow" in page
    assert Path("run/recipe/r.ys").read_text() == "abc"


def test_a_patch_that_loses_in_a_real_flow_is_not_delivered():
    result = make_run(changes=[SHIFT], flows=Flows({"a << 1": 5}))
    assert (result.status, result.gain) == ("no-gain", 0)
    assert "was dropped: in the open flow, it grows" in " ".join(result.notes)


@pytest.mark.parametrize(("only", "booth", "shifted"), [("1,2", 1, 1), ("1", 1, 0), ("2", 0, 1)])
def test_a_flows_settings_come_first_as_a_patch_to_its_config(only, booth, shifted):
    old, new = '{\n  "A": 1\n}\n', '{\n  "A": 1,\n  "SYNTH_MUL_BOOTH": true\n}\n'
    Path("config.json").write_text(old)
    before, after = FlowFigures("r", 200, 2.0), FlowFigures("r", 100, 2.0)
    tuning = Tuning(
        {"SYNTH_MUL_BOOTH": True}, before, after, 0.5, TextFile("config.json", old), new
    )
    result = make_run(changes=[SHIFT], flows=Flows({"a * 2": 100}), tuning=tuning)
    assert [patch.title for patch in result.patches] == ["Set SYNTH_MUL_BOOTH to true", SHIFT[2]]
    assert (result.gain, result.before["area"]) == (0.75, 200)
    subprocess.run(["git", "apply", "--check", "run/changes.patch"], check=True)
    assert (
        invoke("verify", "run").exit_code == invoke("apply", "run", "--only", only).exit_code == 0
    )
    assert Path("config.json").read_text() == (old, new)[booth]
    assert ("a << 1" in Path("rtl/unit.v").read_text()) == shifted
    assert invoke("apply", "run", "--undo").exit_code == 0
    assert Path("config.json").read_text() == old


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


def test_patches_that_are_each_within_the_noise_stay_if_together_they_are_not():
    class Noisy(Flows):
        def pays(self, earlier, later):
            return self.figures(later)["open"].area < self.figures(earlier)["open"].area - 4

    flows = Noisy({"a + b": 60, "a * 2": 3, NARROW[0]: 3})
    assert [patch.title for patch in make_run(flows=flows).patches] == [SHARE[2], SHIFT[2]]
