"""Icarus and Verilator. Each only supplies command lines, which other modules run."""

import functools
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from rtlevolve.core.errors import ToolError
from rtlevolve.tools.process import run
from rtlevolve.tools.scratch import scratch_folder

INSTALL_HINT = (
    "install one: 'apt install iverilog', 'brew install icarus-verilog' or "
    "'conda install -c conda-forge iverilog'"
)
VCD = "dump.vcd"
_TIMESCALE = "1ns/1ps"
_WARNING = re.compile(r"^%Warning-(\w+): ([^:\n]+):(\d+):\d+: (.*)$", re.MULTILINE)

Command = list[str]


@dataclass(frozen=True)
class Model:
    """What a simulator compiles."""

    files: Sequence[str | Path]
    """In compile order: absolute, or relative to the build folder."""
    top: str
    parameters: Mapping[str, str | int] = field(default_factory=dict)
    record: bool = False
    """Whether a run writes every signal to `VCD` in the build folder."""
    systemverilog: bool = True
    """False reads Verilog-2005, where `logic` and `bit` are ordinary names."""
    assertions: bool = True
    """False lets a run go on where inputs break a `unique case`, as random ones do."""


class Simulator(Protocol):
    name: str
    environment: Mapping[str, str]

    def version(self) -> str | None:
        """None if it is not installed."""

    def fault(self) -> str | None:
        """Why cocotb cannot use it, if it cannot."""

    def build_commands(self, model: Model, folder: Path) -> list[Command]:
        """`folder` holds cocotb's `libs`, and its `main.cpp` for Verilator."""

    def run_command(self, model: Model, folder: Path) -> Command: ...


class Icarus:
    name = "icarus"
    environment: Mapping[str, str] = {}

    def version(self) -> str | None:
        return _version(shutil.which("iverilog"), "-V", r"version (\d[\d.]*)")

    def fault(self) -> str | None:
        return None if self.version() and shutil.which("vvp") else "iverilog is not on PATH"

    def build_commands(self, model: Model, folder: Path) -> list[Command]:
        command = [*icarus_command(model, folder), "-DCOCOTB_SIM=1"]
        files = [str(file) for file in model.files]
        if model.record:
            dump = f'initial begin $dumpfile("{VCD}"); $dumpvars(0, {model.top}); end'
            (folder / "record.v").write_text(f"module rtlevolve_record; {dump} endmodule\n")
            command += ["-s", "rtlevolve_record"]
            # First, since a simulation keeps the first dump file that it is given.
            files.insert(0, "record.v")
        return [command + files]

    def run_command(self, model: Model, folder: Path) -> Command:
        library = next((folder / "libs").glob("libcocotbvpi_icarus.*"))
        waves = "-vcd" if model.record else "-none"
        return ["vvp", "-n", "-m", str(library), str(folder / "model.vvp"), waves]


class Verilator:
    name = "verilator"
    environment: Mapping[str, str] = {"COCOTB_TRUST_INERTIAL_WRITES": "1"}
    _OLDEST = "5.036"

    def version(self) -> str | None:
        return _version(shutil.which("verilator"), "--version", r"Verilator (\d+\.\d+)")

    def fault(self) -> str | None:
        if (version := self.version()) is None:
            return "verilator is not on PATH"
        if float(version) < float(self._OLDEST):
            return f"cocotb needs Verilator {self._OLDEST} or later, not {version}"
        if not (shutil.which("make") and shutil.which(compiler())):
            return "Verilator needs make and a C++ compiler on PATH"
        return None

    def build_commands(self, model: Model, folder: Path) -> list[Command]:
        verilate = ["verilator", "--cc", "--exe", "--vpi", "--public-flat-rw", "--no-timing"]
        verilate += ["-Mdir", "obj", "--prefix", "Vtop", "-o", "model", "-DCOCOTB_SIM=1"]
        verilate += ["-Wno-fatal", "-Wno-lint", "-Wno-style", "--trace" if model.record else "-O3"]
        verilate += ["--assert" if model.assertions else "--no-assert"]
        verilate += ["-LDFLAGS", f"-Wl,-rpath,{folder}/libs -L../libs -lcocotbvpi_verilator"]
        verilate += [str(folder / "main.cpp"), *verilator_sources(model)]
        return [verilate, make_command()]

    def run_command(self, model: Model, folder: Path) -> Command:
        waves = ["--trace", "--trace-file", str(folder / VCD)] if model.record else []
        return [str(folder / "obj" / "model"), *waves]


SIMULATORS: Mapping[str, Simulator] = {"icarus": Icarus(), "verilator": Verilator()}
"""In order of preference: Icarus builds at once, and knows x."""


def usable_simulators() -> list[Simulator]:
    return [simulator for simulator in SIMULATORS.values() if simulator.fault() is None]


@dataclass(frozen=True)
class LintWarning:
    code: str
    file: str
    line: int
    message: str


def verilator_lint(
    model: Model, folder: Path, seconds: float, *, has_gaps: bool = False
) -> list[LintWarning] | None:
    """Every `-Wall` warning; None if Verilator is absent or cannot read the model.

    With `has_gaps`, it may instantiate modules that it does not define.
    """
    if SIMULATORS["verilator"].version() is None:
        return None
    flags = ["--lint-only", "-Wall", "-Wno-fatal", "--no-timing", *verilator_sources(model)]
    flags += ["-Wno-MODMISSING"] * has_gaps
    # `verilator` is a Perl script that takes longer to start than the program behind it to lint.
    # Where that fails alone, it may have lacked the stack or the variables that the script sets.
    binary = Path(shutil.which("verilator") or "verilator").resolve().with_name("verilator_bin")
    for program in [str(binary)] * binary.is_file() + ["verilator"]:
        if (finished := run([program, *flags], folder, seconds)).status == 0:
            found = _WARNING.findall(finished.stderr)
            return [LintWarning(code, file, int(line), text) for code, file, line, text in found]
    return None


def icarus_command(model: Model, folder: Path) -> Command:
    """It lacks only the files."""
    (folder / "options.f").write_text(f"+timescale+{_TIMESCALE}\n")
    return [
        *("iverilog", "-o", "model.vvp", "-f", "options.f", "-s", model.top),
        "-g2012" if model.systemverilog else "-g2005",
        *(f"-P{model.top}.{name}={value}" for name, value in model.parameters.items()),
    ]


def make_command() -> Command:
    """Compiling takes far longer than a test runs, so the compiler does not optimize.

    A model is one file to it, as Verilator's headers cost more than most of its parts.
    """
    return [
        *("make", "-s", "-C", "obj", "-f", "Vtop.mk", f"-j{min(os.cpu_count() or 1, 4)}"),
        *("OPT_FAST=-O0", "OPT_SLOW=-O0", "OPT_GLOBAL=-O0", "VM_PARALLEL_BUILDS=0"),
        *(f"CXX={compiler()}", f"LINK={compiler()}", "AR=ar"),
    ]


def verilator_sources(model: Model) -> Command:
    return [
        *("--top-module", model.top, "--timescale", _TIMESCALE),
        # It would stop at a comment for another tool, such as `synopsys sync_set_reset`.
        *("-Wfuture-BADVLTPRAGMA", "-Wno-BADVLTPRAGMA"),
        *([] if model.systemverilog else ["--default-language", "1364-2005"]),
        *(f"-G{name}={value}" for name, value in model.parameters.items()),
        *map(str, model.files),
    ]


def compiler() -> str:
    return os.environ.get("CXX", "c++")


@functools.cache
def _version(program: str | None, flag: str, pattern: str) -> str | None:
    if program is None:
        return None
    try:
        with scratch_folder() as folder:
            found = re.search(pattern, run([program, flag], folder, 60).output)
    except ToolError:
        return None
    return found[1] if found else None
