import pytest

from rtlevolve.core.errors import InputError, ToolError
from rtlevolve.equiv.cocotb.generated import GeneratedTest
from rtlevolve.equiv.cocotb.routes import routes
from rtlevolve.equiv.cocotb.supplied import UserTests
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import find_clocking
from rtlevolve.tools.simulators import SIMULATORS

pytestmark = pytest.mark.skipif(bool(SIMULATORS["icarus"].fault()), reason="needs Icarus")

ACCUMULATOR = """
module top(input clk, rst_n, input [3:0] a, output reg [7:0] sum, output [1:0] tag);
  always @(posedge clk) if (!rst_n) sum <= 0; else sum <= #1 sum + a;
  assign tag = {1'bx, a[0]};
endmodule
"""
BENCH = """
import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

@cocotb.test()
async def sums(dut):
    Clock(dut.clk, 10, "ns").start(start_high=False)
    dut.rst_n.value, dut.a.value = 0, int(open("step.txt").read())
    await cocotb.triggers.RisingEdge(dut.clk)
    await FallingEdge(dut.clk)
    dut.rst_n.value = 1
    await FallingEdge(dut.clk)
    await FallingEdge(dut.clk)
    assert dut.total.value == 6, "two steps of three"
"""
HARNESS = "module tb; reg clk, rst_n; reg [3:0] a; wire [7:0] total; top u(clk, rst_n, a, total, ); endmodule"  # noqa: E501


def edited(old="", new=""):
    return Design.from_text(ACCUMULATOR.replace(old, new))


def test_the_generated_test_allows_what_was_x_and_nothing_else():
    comparison = GeneratedTest.prepare(edited(), find_clocking(edited()), "auto")
    assert comparison.failure(edited("1'bx", "a[1]")) is None
    assert "sum is " in comparison.failure(edited("sum + a", "sum + $signed(a) + (a == 15)"))
    assert "tag is xx" in comparison.failure(edited("a[0]", "1'bx"))


def test_the_users_tests_run_through_a_harness_with_their_data(tmp_path):
    for name, text in {"bench.py": BENCH, "tb.v": HARNESS, "step.txt": "3"}.items():
        (tmp_path / name).write_text(text)
    files = (str(tmp_path / "bench.py"), str(tmp_path / "tb.v"))
    tests = UserTests.prepare(edited(), *files, "auto", tmp_path / "waves.vcd")
    assert "b110 " in (tmp_path / "waves.vcd").read_text()
    wrong = edited("sum + a", "sum - a")
    assert tests.failure(wrong) == "bench.py: sums: two steps of three"
    with pytest.raises(InputError, match="the original design fails this testbench"):
        UserTests.prepare(wrong, *files, "auto", None)


def test_with_no_simulator_the_error_says_how_to_install_one(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolError, match="apt install iverilog"):
        list(routes(edited(), "auto", views=(True,)))
