import json

import pytest

from support.commands import invoke
from support.scoring import MAC, written

IDLE_BENCH = """
import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles

@cocotb.test()
async def rests(dut):
    dut.rst_n.value = dut.valid.value = dut.a.value = dut.w.value = 0
    Clock(dut.clk, 10).start()
    await ClockCycles(dut.clk, 40)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, MAC, "mac.v")


def test_score_prints_the_figures_their_breakdown_and_the_advised_recipe(tmp_path):
    figures = json.loads(invoke("score", "mac.v", "--json").stdout)
    printed = invoke("score", "mac.v", "--write-recipe", "flow").stdout
    assert figures["area"] == min(one["area"] for one in figures["recipes"].values())
    assert figures["area"] < 0.9 * figures["stock"]["area"]
    assert figures["fastest_delay"] < figures["delay"] < figures["max_delay"]
    assert figures["notes"] == []
    assert f"{figures['power']:.1f} µW" in printed
    assert "mac.v:6" in printed
    assert f"recipe {figures['recipe']} takes" in printed
    assert "clockgate" in (tmp_path / "flow" / "synth.ys").read_text()


def test_a_testbench_that_only_rests_spends_power_on_clocks_alone(tmp_path):
    written(tmp_path, IDLE_BENCH, "idle.py")
    result = invoke("score", "mac.v", "--json", "--recipe", "array", "--testbench", "idle.py")
    parts = json.loads(result.stdout)["power_parts"]
    assert parts["switching"] == parts["internal"] == 0 < parts["clock"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--liberty", "gone.lib"], "gone.lib: no such file"),
        (["--liberty", "mac.v"], "mac.v:1: expected a Liberty attribute or group"),
        (["--max-delay", "soon"], "--max-delay cannot be 'soon'"),
        (["--recipe", "gone.ys"], "gone.ys: there is no such recipe"),
        (["--waveform", "mac.v"], "mac.v: the waveform cannot be read"),
        (["--write-recipe", "."], "this holds other files"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(flags, message):
    result = invoke("score", "mac.v", *flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
