import pytest

from rtlevolve.core.errors import ToolTimeoutError
from rtlevolve.tools.cocotb import BuildError, build, run_tests
from rtlevolve.tools.simulators import SIMULATORS, Model, verilator_lint

ADDER = """
module adder #(parameter W = 4) (input [W-1:0] a, b, output [W:0] y);
  assign y = a + b;
endmodule
"""
BENCH = """
import os
import cocotb
from cocotb.triggers import Timer

@cocotb.test()
async def adds(dut):
    dut.a.value, dut.b.value = 200, 100
    await Timer(1, "ns")
    assert dut.y.value == 300

@cocotb.test()
async def sees_no_key(dut):
    assert "OPENAI_API_KEY" not in os.environ

@cocotb.test()
async def fails(dut):
    assert len(dut.y) == 1, "as planned"
"""


def built(folder, simulator="icarus", text=ADDER, **options):
    if fault := SIMULATORS[simulator].fault():
        pytest.skip(fault)
    (folder / "adder.v").write_text(text)
    return build(SIMULATORS[simulator], Model(["adder.v"], "adder", {"W": 8}, **options), folder)


def bench(folder, text):
    (folder / "bench.py").write_text(text)
    return folder / "bench.py"


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_a_run_reports_each_test_hides_keys_and_records_waves(tmp_path, monkeypatch, simulator):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    ran = run_tests(built(tmp_path, simulator, record=True), bench(tmp_path, BENCH))
    assert ran.passes == ("adds", "sees_no_key")
    assert ran.failures == ("fails: as planned",)
    assert "b100101100 " in ran.vcd.read_text()


def test_a_testbench_that_cannot_be_imported_fails_with_the_cause(tmp_path):
    ran = run_tests(built(tmp_path), bench(tmp_path, "import no_such_model\n"))
    assert not ran.passed
    assert "No module named 'no_such_model'" in ran.failures[0]


def test_a_testbench_that_hangs_is_ended(tmp_path):
    with pytest.raises(ToolTimeoutError):
        run_tests(built(tmp_path), bench(tmp_path, "import time\ntime.sleep(600)\n"), seconds=1)


def test_a_compile_error_names_the_line(tmp_path):
    with pytest.raises(BuildError, match=r"adder\.v:3"):
        built(tmp_path, text=ADDER.replace("a + b", "a +"))


def test_lint_gives_the_code_and_line_of_each_warning(tmp_path):
    if SIMULATORS["verilator"].version() is None:
        pytest.skip("verilator is not on PATH")
    (tmp_path / "adder.v").write_text(ADDER.replace("a + b", "{1'b0, a}"))
    warnings = verilator_lint(Model(["adder.v"], "adder"), tmp_path, 120)
    assert [(warning.code, warning.line) for warning in warnings] == [("UNUSEDSIGNAL", 2)]
