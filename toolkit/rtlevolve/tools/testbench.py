"""Compiles and runs a plain Verilog testbench, which needs neither cocotb nor Python's library."""

import shutil
from pathlib import Path

from rtlevolve.core.errors import ToolError
from rtlevolve.tools.process import run
from rtlevolve.tools.simulators import (
    SIMULATORS,
    Model,
    compiler,
    icarus_command,
    make_command,
    verilator_sources,
)
from rtlevolve.tools.verilator_runtime import reusing_runtime

_BUILD_SECONDS = 600


class CompileError(ToolError):
    """The simulator does not compile the model. `cause` is its whole log."""


def installed() -> list[str]:
    """In order of preference."""
    helpers = {"icarus": ("vvp",), "verilator": ("make", compiler())}
    return [
        name
        for name, simulator in SIMULATORS.items()
        if simulator.version() and all(map(shutil.which, helpers[name]))
    ]


def run_testbench(simulator: str, model: Model, folder: Path, seconds: float) -> None:
    """`model.top` is the testbench, which leaves its results in `folder`."""
    program = (_with_icarus if simulator == "icarus" else _with_verilator)(model, folder)
    if (status := run(program, folder, seconds).status) != 0:
        raise ToolError(f"the simulation stopped with status {status}")


def _with_icarus(model: Model, folder: Path) -> list[str]:
    program, *arguments = icarus_command(model, folder)
    _compile([program, "-gno-assertions", *arguments, *map(str, model.files)], folder)
    return ["vvp", "-n", "model.vvp", "-none"]


def _with_verilator(model: Model, folder: Path) -> list[str]:
    flags = ["--cc", "--exe", "--main", "--timing", "--no-assert", "-Mdir", "obj", "-o", "model"]
    flags += ["--prefix", "Vtop", "--x-assign", "0", "--x-initial", "0", "--output-split", "0"]
    flags += ["-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-BLKANDNBLK", "-Wno-ENUMVALUE"]
    # That optimizer stops with internal errors on some legal code.
    flags += ["-fno-dfg"]
    # It runs delayed assignments out of order, so only the testbench, which is last, keeps time.
    rules = "".join(f'timing_off -file "{name}"\n' for name in model.files[:-1])
    (folder / "timing.vlt").write_text(f"`verilator_config\n{rules}")
    _compile(["verilator", *flags, "timing.vlt", *verilator_sources(model)], folder)
    with reusing_runtime(folder, flags):
        _compile(make_command(), folder)
    return [str(folder / "obj" / "model")]


def _compile(command: list[str], folder: Path) -> None:
    if (finished := run(command, folder, _BUILD_SECONDS)).status != 0:
        raise CompileError(finished.output)
