"""Builds a model and runs cocotb tests on it.

cocotb's own runner has no time limit and hands every environment variable, keys included, to
the simulator, so the commands go through tools.process instead.
"""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from rtlevolve.core.errors import ToolError
from rtlevolve.tools.process import run
from rtlevolve.tools.simulators import VCD, Model, Simulator

_RESULTS = "results.xml"
# Most of a Verilator build is its own runtime, which a process therefore compiles once.
_reusable: dict[tuple[str, bool], dict[Path, bytes]] = {}


class BuildError(ToolError):
    """The simulator does not compile the model."""


@dataclass(frozen=True)
class Built:
    simulator: Simulator
    model: Model
    folder: Path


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


def build(simulator: Simulator, model: Model, folder: Path, seconds: float = 600) -> Built:
    if fault := simulator.fault():
        raise ToolError(fault, fix="'rtlevolve doctor' says how to install it")
    folder = folder.resolve()
    kept = _reusable.setdefault((simulator.name, model.record), {})
    for step, command in enumerate(simulator.build_commands(model, folder)):
        # After the first step, so that they are newer than the makefile that it writes.
        for name, data in kept.items() if step else ():
            (folder / name).write_bytes(data)
        finished = run(command, folder, seconds)
        if finished.status != 0:
            raise BuildError(f"{simulator.name} cannot compile it: {_complaint(finished.output)}")
    for path in folder.glob(simulator.reusable) if simulator.reusable else ():
        kept[path.relative_to(folder)] = path.read_bytes()
    return Built(simulator, model, folder)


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
    variables = {
        **_embedding(testbench.resolve().parent),
        **built.simulator.environment,
        "COCOTB_TOPLEVEL": built.model.top,
        "COCOTB_TEST_MODULES": testbench.stem,
        "COCOTB_RANDOM_SEED": str(seed),
        "COCOTB_RESULTS_FILE": str(results),
        **(environment or {}),
    }
    command = built.simulator.run_command(built.model, built.folder)
    log = run(command, built.folder, seconds, environment=variables).output
    passes, failures = _read_results(results)
    if not passes and not failures:
        failures = [f"no test ran: {_complaint(log)}"]
    return CocotbRun(tuple(passes), tuple(failures), log, vcd if vcd.exists() else None)


def _embedding(import_folder: Path) -> dict[str, str]:
    """What the simulator needs to load this very Python."""
    from cocotb_tools import config
    from find_libpython import find_libpython

    library = os.environ.get("LIBPYTHON_LOC") or find_libpython()
    if library is None:
        raise ToolError(
            "cocotb needs Python's shared library, which was not found",
            fix="install it (Debian: libpython3-dev), or give its path in LIBPYTHON_LOC",
        )
    return {
        "GPI_USERS": f"{library};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(
            [str(import_folder), *(str(Path(p).resolve()) for p in sys.path)]
        ),
        "PYTHONDONTWRITEBYTECODE": "1",
        "TOPLEVEL_LANG": "verilog",
        "COCOTB_ANSI_OUTPUT": "0",
        "OPENBLAS_NUM_THREADS": "1",
        # Rewriting assertions in every imported library would take seconds.
        "COCOTB_REWRITE_ASSERTION_FILES": f"{import_folder}/*.py",
    }


def _read_results(path: Path) -> tuple[list[str], list[str]]:
    """A failed test leaves the simulator's status at 0, so only this file tells."""
    try:
        cases = ElementTree.parse(path).iter("testcase")
    except (OSError, ElementTree.ParseError):
        return [], []
    passes, failures = [], []
    for case in cases:
        name = case.get("name", "")
        if faults := [*case.iter("failure"), *case.iter("error")]:
            message = faults[0].get("message") or faults[0].get("type") or "failed"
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
