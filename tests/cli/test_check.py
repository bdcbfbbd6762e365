import json
import subprocess
from pathlib import Path

import pytest

from rtlevolve.tools.simulators import SIMULATORS
from support.commands import invoke, start

MAC = """
module {name} #(parameter W = 4) (input clk, rst, input [W-1:0] a, output reg [W+3:0] y);
  wire [W+3:0] t; triple #(W) u(a, t);
  always @(posedge clk) y <= rst ? 0 : {update};
endmodule"""
TRIPLE = """module triple #(parameter W = 1) (input [W-1:0] a, output [W+3:0] t);
  assign t = 3 * a;
endmodule"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("triple.v").write_text(TRIPLE)
    Path("gold.v").write_text(MAC.format(name="mac", update="y + t"))

    def check(update, *flags, name="mac"):
        Path("gate.v").write_text(MAC.format(name=name, update=update))
        return invoke("check", "gold.v", "gate.v", "--common", "triple.v", "--top", "mac", *flags)

    return check


def test_equivalent_names_its_assumptions_and_takes_another_top(check):
    result = check("t + y", "--gate-top", "mac2", "--reset-cycles", 2, name="mac2")
    assert result.exit_code == 0, result.output
    assert all(words in result.stdout for words in ("W=4", "reset rst (active high", "2 cycles"))
    assert not Path("rtlevolve-counterexample").exists()


def test_a_parameter_set_finds_what_the_default_hides_and_the_testbench_shows_it(check):
    assert check("y + t[7:0]").exit_code == 0
    result = check("y + t[7:0]", "--parameter-set", "W=8", "--json", "--out", "cex")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["verdict"], found["port"]) == (1, "different", "y")
    assert [each["verdict"] for each in found["parameter_sets"]] == ["equivalent", "different"]
    assert "$enddefinitions" in Path("cex/gate/trace.vcd").read_text()
    if not SIMULATORS["icarus"].fault():
        assert found["replay"] == "replayed in Icarus"
        sources = sorted(path.name for path in Path("cex/gate").glob("*.v"))
        subprocess.run(["iverilog", "-g2012", *sources], cwd="cex/gate", check=True)
        assert b"MISMATCH" in subprocess.check_output(["vvp", "a.out"], cwd="cex/gate")


@pytest.mark.parametrize(("step", "steps"), [("t + y", 2), ("y - t", 0)])
def test_a_wrong_step_between_equal_ends_is_never_called_a_difference(check, step, steps):
    Path("step.v").write_text(MAC.format(name="mac", update=step))
    found = json.loads(check("y + a + 2 * a", "--via", "step.v", "--json").stdout)
    assert (found["verdict"], len(found["parameter_sets"][0]["steps"])) == ("equivalent", steps)


def test_a_folder_of_the_users_costs_the_waveform_and_not_the_verdict(check):
    result = check("y - t", "--out", ".")
    assert result.exit_code == 1
    assert sorted(map(str, Path().iterdir())) == ["gate.v", "gold.v", "triple.v"]
    assert "was not saved" in result.stderr


@pytest.mark.parametrize(
    ("update", "flags", "message"),
    [
        ("y + $random", [], "refused: gate.v:4"),
        ("y +", [], "error: gate.v:4: expected expression"),
        ("y + t", ["--reset", "reset"], "the one-bit inputs are: clk, rst"),
        ("y + t", ["--parameter-set", "N=1"], "no parameter 'N'"),
        ("y + t", ["--hints", "gold.v"], "gold.v:2: bad JSON"),
    ],
)
def test_bad_or_refused_input_exits_with_2_and_one_message(check, update, flags, message):
    result = check(update, *flags)
    assert (result.exit_code, message in result.output) == (2, True), result.output


def test_a_closed_output_is_not_taken_for_a_difference(check):
    with start("check", "triple.v", "triple.v") as run:
        run.stdout.close()
        assert (run.wait(), run.stderr.read()) == (141, "")
