"""Builds a model and runs cocotb tests on it.

cocotb's own runner has no time limit and hands every environment variable, keys included, to
the simulator, so the commands go through tools.process instead.
"""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from rtlevolve.core.errors import ToolError
from rtlevolve.tools.cocotb_installs import Install, own_install
from rtlevolve.tools.process import run
from rtlevolve.tools.simulators import VCD, Model, Simulator
from rtlevolve.tools.verilator_runtime import reusing_runtime

NO_TEST_RAN = "no test ran"
_RESULTS = "results.xml"
_OLD_NAMES = {"TEST_MODULES": "MODULE"}


class BuildError(ToolError):
    """The simulator does not compile the model."""


@dataclass(frozen=True)
class Built:
    simulator: Simulator
    model: Model
    folder: Path
    install: Install


@dataclass(frozen=True)
class CocotbRun:
    passes: tuple[str, ...]
    """The names of the tests that passed."""
    failures: tuple[str, ...]
    """A line for each failed test, or one line on why no test ran."""
    log: str
    vcd: Path | None

    @property
    def passed(self) -> bool:
        return not self.failures


def build(
    simulator: Simulator,
    model: Model,
    folder: Path,
    seconds: float = 600,
    install: Install | None = None,
) -> Built:
    """For the cocotb of `install`, or else ours."""
    if fault := simulator.fault():
        raise ToolError(fault, fix="'rtlevolve doctor' says how to install it")
    folder, install = folder.resolve(), install or own_install()
    # Simulators find cocotb's parts here: a makefile cannot name a path that holds a space.
    package = Path(install.package)
    shutil.copyfile(package / "share/lib/verilator/verilator.cpp", folder / "main.cpp")
    (folder / "libs").unlink(missing_ok=True)
    (folder / "libs").symlink_to(package / "libs")
    first, *compiling = simulator.build_commands(model, folder)
    _compile(simulator, first, folder, seconds)
    for command in compiling:
        with reusing_runtime(folder, "cocotb", model.record):
            _compile(simulator, command, folder, seconds)
    return Built(simulator, model, folder, install)


def _compile(simulator: Simulator, command: list[str], folder: Path, seconds: float) -> None:
    if (finished := run(command, folder, seconds)).status != 0:
        raise BuildError(f"{simulator.name} cannot compile it: {_complaint(finished.output)}")


def run_tests(
    built: Built,
    testbench: Path,
    seconds: float = 600,
    *,
    seed: int = 1,
    environment: Mapping[str, str] | None = None,
) -> CocotbRun:
    """Run the tests of a Python file, which may import its neighbours."""
    results, vcd = built.folder / _RESULTS, built.folder / VCD
    results.unlink(missing_ok=True)
    install, beside = built.install, testbench.resolve().parent
    chosen = {"TOPLEVEL": built.model.top, "TEST_MODULES": testbench.stem, "RANDOM_SEED": str(seed)}
    variables = {
        **install.embedding(),
        **built.simulator.environment,
        **{
            _OLD_NAMES.get(name, name) if install.is_old else f"COCOTB_{name}": value
            for name, value in chosen.items()
        },
        "COCOTB_RESULTS_FILE": str(results),
        "PYTHONPATH": os.pathsep.join([str(beside), install.path]),
        "PYTHONDONTWRITEBYTECODE": "1",
        "TOPLEVEL_LANG": "verilog",
        "COCOTB_ANSI_OUTPUT": "0",
        "OPENBLAS_NUM_THREADS": "1",
        # Rewriting assertions in every imported library would take seconds.
        "COCOTB_REWRITE_ASSERTION_FILES": f"{beside}/*.py",
        **(environment or {}),
    }
    command = built.simulator.run_command(built.model, built.folder)
    log = run(command, built.folder, seconds, environment=variables).output
    passes, failures = _read_results(results, log if install.is_old else "")
    if not passes and not failures:
        failures = [f"{NO_TEST_RAN}: {_complaint(log)}"]
    return CocotbRun(tuple(passes), tuple(failures), log, vcd if vcd.exists() else None)


def _read_results(path: Path, log: str) -> tuple[list[str], list[str]]:
    """A failed test leaves the simulator's status at 0, so only this file tells.

    cocotb 1 writes the cause of a failure to its `log` alone.
    """
    try:
        cases = ElementTree.parse(path).iter("testcase")
    except (OSError, ElementTree.ParseError):
        return [], []
    passes, failures = [], []
    for case in cases:
        name = case.get("name", "")
        if faults := [*case.iter("failure"), *case.iter("error")]:
            message = faults[0].get("message") or faults[0].get("type") or "failed"
            if told := re.search(rf"(?s) {re.escape(name)} failed.*?\n *(\w*Error\b[^\n]*)", log):
                message = told[1].removeprefix("AssertionError: ")
            failures.append(f"{name}: {message.strip().partition(chr(10))[0]}")
        elif case.find("skipped") is None:
            passes.append(name)
    return passes, failures


def _complaint(log: str) -> str:
    """The line of a log that best says what went wrong."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    raised = [line for line in lines if re.match(r"\w+(Error|Exception): ", line)]
    blamed = [line for line in lines if re.search(r"(?i)\b(error|sorry|fatal)\b", line)]
    return (raised[-1:] or blamed or lines[-1:] or ["it printed nothing"])[0]
