"""rtl/ against the testbenches in testbenches/, on both simulators."""

import shutil

import pytest
from pyverilog.vparser.parser import VerilogParser

from rtlevolve.core.data import data_folder
from rtlevolve.tools.cocotb import build, run_tests
from rtlevolve.tools.simulators import Icarus, Model, Verilator, verilator_lint

FILES = sorted(data_folder("rtl").glob("*.v"))
ODD_SIZES = {"ROWS": 5, "COLS": 3, "DEPTH": 7, "ACC_W": 32}
UNITS = [
    ("matmul_unit", {}),
    ("matmul_unit", ODD_SIZES),
    ("matmul_unit", {"ROWS": 1, "COLS": 1, "ACC_W": 18}),
    ("requant", {}),
    ("dot4_int8", {}),
    ("mac_fp8", {}),
    ("mul_bf16", {}),
]


class VerilatorKeepingItsRuntime(Verilator):
    """Builds in one folder then share Verilator's own library, which is most of a build."""

    def build_commands(self, model, folder):
        verilate, make = super().build_commands(model, folder)
        return [verilate, [*make, "--old-file=Vtop.mk"]]


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("verilator")


def simulate(simulator, top, parameters, folder, files=FILES):
    if fault := simulator.fault():
        pytest.skip(fault)
    built = build(simulator, Model(files, top, parameters, systemverilog=False), folder)
    return run_tests(built, data_folder("testbenches") / f"{top}_tb.py")


@pytest.mark.parametrize(("top", "parameters"), UNITS)
def test_each_unit_matches_numpy_on_icarus(top, parameters, tmp_path):
    assert simulate(Icarus(), top, parameters, tmp_path).failures == ()


@pytest.mark.parametrize(("top", "parameters"), UNITS[1:2] + UNITS[4:])
def test_each_unit_matches_numpy_on_verilator(top, parameters, shared_folder):
    """requant is tested as a part of the matrix unit."""
    assert simulate(VerilatorKeepingItsRuntime(), top, parameters, shared_folder).failures == ()


@pytest.mark.parametrize(
    ("top", "file", "right", "wrong"),
    [
        ("matmul_unit", "systolic_array.v", "|wave[LATENCY-1:0]", "wave[0]"),
        ("requant", "requant.v", "(prod + half)", "(prod + half - 1)"),
        ("mul_bf16", "mul_bf16.v", "(sticky || norm[8])", "sticky"),
    ],
)
def test_a_planted_fault_fails_the_testbench(top, file, right, wrong, tmp_path):
    files = [shutil.copy(source, tmp_path) for source in FILES]
    text = (tmp_path / file).read_text()
    assert right in text
    (tmp_path / file).write_text(text.replace(right, wrong))
    run = simulate(Icarus(), top, {"ROWS": 3} if top == "matmul_unit" else {}, tmp_path, files)
    assert run.failures and "no test ran" not in run.failures[0]


@pytest.mark.parametrize(("top", "parameters"), UNITS)
def test_verilator_has_no_warning(top, parameters, tmp_path):
    if Verilator().version() is None:
        pytest.skip("verilator is not on PATH")
    assert verilator_lint(Model(FILES, top, parameters, systemverilog=False), tmp_path, 120) == []


def test_a_strict_verilog_2005_parser_reads_every_file(tmp_path):
    parser = VerilogParser(outputdir=str(tmp_path), debug=False)
    tree = parser.parse("\n".join(file.read_text() for file in FILES))
    assert [module.name for module in tree.description.definitions] == [f.stem for f in FILES]
