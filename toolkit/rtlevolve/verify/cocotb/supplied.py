"""The user's own cocotb tests."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rtlevolve.core.errors import InputError, ToolError
from rtlevolve.core.text import TextFile, read_text_file
from rtlevolve.design import lexical
from rtlevolve.design.design import Design
from rtlevolve.tools.cocotb import BuildError, CocotbRun, run_tests
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.verify.cocotb.routes import Route, routes

_SECONDS = 1800
_DATA = (".bin", ".csv", ".dat", ".hex", ".json", ".mem", ".npy", ".npz", ".txt", ".yaml")
_LARGEST_DATA = 16 << 20


@dataclass(frozen=True)
class UserTests:
    path: Path
    harness: TextFile | None
    """A Verilog module that wraps the top, and is the tests' `dut`."""
    route: Route
    tests: int = 0

    @classmethod
    def prepare(
        cls, design: Design, path: str, harness: str | None, simulator: str, vcd: Path | None
    ) -> Self:
        """Run the tests on the original, which must pass them. Its waves are saved to `vcd`."""
        read_text_file(path)
        if Path(path).suffix != ".py" or "." in Path(path).stem:
            raise InputError("a testbench must be a Python module", path, "name a cocotb test file")
        wrapper = read_text_file(harness) if harness else None
        complaints = []
        for route in routes(design, simulator, views=(False, True)):
            bench = cls(Path(path).resolve(), wrapper, route)
            try:
                ran = bench._run(design, vcd)
            except BuildError as error:
                complaints.append(error.cause)
                continue
            if not ran.passed:
                cause = f"the original design fails this testbench: {ran.failures[0]}"
                raise InputError(cause, path, "make it pass, or leave the testbench out")
            return replace(bench, tests=len(ran.passes))
        raise ToolError(complaints[0], path, "'rtlevolve doctor' lists the simulators")

    def describe(self) -> str:
        tests = f"{self.tests} test{'s' * (self.tests != 1)}"
        return f"passes {self.path.name} ({tests}), on {self.route.simulator.title()}"

    def failure(self, design: Design) -> str | None:
        ran = self._run(design, None)
        return None if ran.passed else f"{self.path.name}: {ran.failures[0]}"

    def _run(self, design: Design, vcd: Path | None) -> CocotbRun:
        with scratch_folder() as folder:
            # Tests open their data by bare names, and must not write among the user's files.
            for file in self.path.parent.iterdir():
                if file.suffix in _DATA and file.is_file() and file.stat().st_size < _LARGEST_DATA:
                    shutil.copyfile(file, folder / file.name)
            built = self.route.build(self._wrapped(design), folder, record=vcd is not None)
            ran = run_tests(built, self.path, _SECONDS)
            if vcd and ran.vcd:
                shutil.move(ran.vcd, vcd)
            return ran

    def _wrapped(self, design: Design) -> Design:
        if self.harness is None:
            return design
        names = re.findall(r"\bmodule\s+(\w+)", lexical.without_comments(self.harness.text))
        if len(names) != 1:
            fix = "put any others among the design's files"
            raise InputError("a harness must hold one module", self.harness.path, fix)
        files, roots = (*design.files, self.harness), (*design.roots, self.harness.path)
        return replace(design, files=files, roots=roots, top=names[0], parameters=())
