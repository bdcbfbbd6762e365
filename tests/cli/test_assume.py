import json
import shutil
import subprocess
from pathlib import Path

import pytest

from rtlevolve import api
from support.commands import invoke

UNIT = """module unit (input clk, input [7:0] a, b, output reg [15:0] y);
  wire [7:0] half = a >> 1;
  always @(posedge clk) y <= a * b;
endmodule
"""
TESTS = """import cocotb
from cocotb.triggers import Timer

@cocotb.test()
async def drive(dut):
    for cycle in range(20):
        dut.a.value, dut.b.value = {largest} - cycle % 8, cycle
        for level in (0, 1):
            await Timer(1, "step")
            dut.clk.value = level
        await Timer(1, "step")
"""
QUICK = ("--objective", "area", "--max-delay", "none", "--recipe", "logic", "--jobs", 1)
needs_icarus = pytest.mark.skipif(not shutil.which("iverilog"), reason="iverilog is not on PATH")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("unit.v").write_text(UNIT)
    Path("narrow.v").write_text(UNIT.replace("a * b", "a[3:0] * b"))


def verdict(gate, *assumed):
    flags = [f"--assume={each}" for each in assumed]
    return json.loads(invoke("check", "unit.v", gate, *flags, "--json").stdout)


def test_a_verdict_names_the_assumption_just_when_it_needs_it():
    assert verdict("narrow.v")["verdict"] == "different"
    assert verdict("narrow.v", "a < 16")["assumptions"]["assumed"] == ["a < 16"]
    assert verdict("narrow.v", "a <= b", "b < 11")["verdict"] == "equivalent"
    assert verdict("unit.v", "a < 16")["assumptions"]["assumed"] == []


def test_a_counterexample_keeps_the_promise():
    found = api.check("unit.v", "narrow.v", api.Settings.of(assumptions=["a < 17"])).verdict
    assert max(moment.inputs["a"] for moment in found.trace.moments) == 16


@pytest.mark.parametrize(
    ("assumed", "message"),
    [
        ("a > 300", "no input satisfies it"),
        ("half < 8", "'half' is neither an input nor a parameter"),
        ("y == 0", "it reads a register"),
        ("clk", "a clock or a reset"),
        ("a[b]", "it may be x"),
        ("c < 3", "'c'"),
        ("1); initial $finish(", "is not one expression"),
    ],
)
def test_what_is_no_promise_about_the_inputs_is_refused(assumed, message):
    ran = invoke("check", "unit.v", "narrow.v", "--assume", assumed)
    assert (ran.exit_code, "--assume" in ran.stderr, message in ran.stderr) == (2, True, True)


@needs_icarus
def test_a_testbench_that_breaks_it_is_an_error():
    Path("tests.py").write_text(TESTS.format(largest=16))
    ran = invoke("optimize", "unit.v", *QUICK, "--assume", "a < 16", "--testbench", "tests.py")
    assert (ran.exit_code, "inputs that break a < 16" in ran.stderr) == (2, True)


@needs_icarus
@pytest.mark.parametrize("bench", [(), ("--testbench", "tests.py")])
def test_the_rules_use_it_and_the_patch_says_so(bench):
    Path("tests.py").write_text(TESTS.format(largest=15))
    ran = invoke("optimize", "unit.v", *QUICK, "--assume", "a < 16", "--candidates", 2, *bench)
    assert ran.exit_code == 0, ran.stderr
    first = min(Path("rtlevolve-out/patches").iterdir()).read_text()
    assert "holds only if a < 16" in " ".join(first.split())
    for told in (ran, invoke("verify"), applied := invoke("apply")):
        assert "Patch 1 holds only if a < 16 in every cycle." in told.stdout
    assert "git apply rtlevolve-out/assertion.patch" in applied.stdout
    subprocess.run(["git", "apply", "rtlevolve-out/assertion.patch"], check=True)
    assert "a[3:0]" in Path("unit.v").read_text()
    assert "$fatal" in Path("unit.v").read_text()
