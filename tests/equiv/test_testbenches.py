"""The user's tests: which cocotb runs them, and the workload that they give."""

import os
from pathlib import Path

import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.equiv.cocotb.generated import GeneratedTest
from rtlevolve.equiv.cocotb.supplied import UserTests
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import find_clocking
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.ppa.power.activity import plan_activity
from rtlevolve.ppa.power.workload import Workload
from rtlevolve.ppa.synthesis import Synthesiser
from rtlevolve.tools import cocotb
from rtlevolve.tools.cocotb_installs import named_install
from rtlevolve.tools.simulators import SIMULATORS
from support.scoring import numbers_in, written

pytestmark = pytest.mark.skipif(bool(SIMULATORS["icarus"].fault()), reason="needs Icarus")

OLD = Path(os.environ.get("COCOTB1_VENV") or Path(__file__).parents[2] / ".tools/cocotb1")
needs_old = pytest.mark.skipif(not OLD.exists(), reason="needs a venv with cocotb 1.9")

SUM = """module top(input clk, input [3:0] a [2], output reg [4:0] y);
    always @(posedge clk) y <= a[0] + a[1];
endmodule"""
HARNESS = """`define WAVES(scope) $dumpvars(1, \\
    scope)
module tb; reg clk; reg [3:0] a; wire [4:0] y; wire [3:0] both [2];
    assign both[0] = a; assign both[1] = 4'd7;
    initial begin $dumpfile("a(1.vcd"); `WAVES(tb); #30 $dumpoff; end
    top dut (.clk(clk), .a(both), .y(y));
endmodule"""
BENCH = """import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge
{imports}
@cocotb.test()
async def sums(dut):
    cocotb.start_soon(Clock(dut.clk, 10, "ns").start())
    await FallingEdge(dut.clk)
    for a in range({cycles}):
        dut.a.value = a
        await FallingEdge(dut.clk)
        assert dut.y.value == a + 7, "seven more"
"""
ONLY_OLD = "from cocotb.binary import BinaryValue"


def design(text=SUM):
    return Design.from_text(text, path="top.sv")


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test").mkdir()

    def prepared(imports="", cycles=12, python=None):
        written(tmp_path, BENCH.format(imports=imports, cycles=cycles), "test/bench.py")
        written(tmp_path, HARNESS, "test/tb.sv")
        files = "test/bench.py", "test/tb.sv"
        return UserTests.prepare(design(), *files, "icarus", tmp_path / "waves.vcd", python)

    return prepared


def activity():
    workload = Workload().or_recording(Path("waves.vcd"), "test/bench.py")
    return plan_activity(design(), Synthesiser(load_library()).plain(design()), None, workload)


def test_a_harness_that_dumps_still_gives_the_whole_workload_with_its_array_inputs(prepare):
    prepare()
    found = activity()
    assert found.description == "all 12 cycles of bench.py (scope tb.dut)"
    assert numbers_in(found.held_out.levels["a"][1::2]) == [a << 4 | 7 for a in range(12)]


def test_tests_too_short_for_a_workload_are_said_to_be(prepare):
    prepare(cycles=2)
    (note,) = activity().notes
    assert note.startswith("in test/bench.py the tests run for 2 clock cycles, too few")


@needs_old
@pytest.mark.parametrize("where", ["named", "on PATH", "active", "in the project"])
def test_tests_run_under_the_projects_own_cocotb(prepare, monkeypatch, where):
    if where == "on PATH":
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{OLD}/bin")
    elif where == "active":
        monkeypatch.setenv("VIRTUAL_ENV", str(OLD))
    elif where == "in the project":
        Path("env").symlink_to(OLD)
    tests = prepare(ONLY_OLD, python=str(OLD) if where == "named" else None)
    assert "with cocotb 1.9" in tests.describe()
    assert tests.failure(design(SUM.replace("+", "|"))) == "bench.py: sums: seven more"


@needs_old
def test_tests_that_the_projects_cocotb_cannot_run_get_ours(prepare, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(OLD))
    assert "with cocotb 2." in prepare("from cocotb.triggers import SimTimeoutError").describe()


@needs_old
def test_the_generated_test_runs_where_our_own_cocotb_is_the_old_one(monkeypatch):
    monkeypatch.setattr(cocotb, "own_install", lambda: named_install(str(OLD)))
    comparison = GeneratedTest.prepare(design(), find_clocking(design()), "icarus")
    assert comparison.failure(design(SUM.replace("a[0] + a[1]", "a[1] + a[0]"))) is None
    assert "y is " in comparison.failure(design(SUM.replace("+", "|")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"imports": ONLY_OLD}, r"need another cocotb than cocotb 2\..*\n.*install 'cocotb<2'"),
        ({"imports": "import no_model"}, "cannot be imported by .*'no_model'.*\n.*-python"),
        ({"python": "gone/python"}, "gone/python: there is no such Python"),
        ({"python": "true"}, "cocotb cannot be loaded"),
    ],
)
def test_tests_that_cannot_start_say_which_python_they_need(prepare, options, message):
    with pytest.raises(InputError, match=message):
        prepare(**options)
