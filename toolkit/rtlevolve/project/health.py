"""Whether this installation works: each tool's release, and a tiny design through them all."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from packaging.specifiers import SpecifierSet

from rtlevolve.core.errors import RtlevolveError, ToolError, crash_report
from rtlevolve.tools import versions, yosys
from rtlevolve.tools.cache import bypassed
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.simulators import INSTALL_HINT, SIMULATORS

State = Literal["ok", "missing", "too old", "too new", "broken"]

_TINY = """module tiny (input clk, input [3:0] a, b, output reg [7:0] y);
  always @(posedge clk) y <= {};
endmodule
"""
_USES = {"pyslang": "reads and edits Verilog", "cocotb": "runs testbenches"}
_SIMULATORS = {
    "icarus": ("simulates for cocotb, and replays counterexamples", INSTALL_HINT),
    "verilator": (
        "lints each edit, and simulates what Icarus cannot",
        "install it: 'conda install -c conda-forge verilator'",
    ),
}


@dataclass(frozen=True)
class ToolStatus:
    tool: str
    version: str | None
    required: bool
    use: str
    fault: str | None = None
    state: State = "ok"


def findings() -> list[ToolStatus]:
    found = [*_packages(), _yosys(), _tried("abc", "maps and proves", _abc_version)]
    # One broken tool would be named again by each check that needs it.
    can_try = not any(each.state in ("missing", "broken") for each in found)
    if can_try:
        found.append(_tried("proof", "a tiny rewrite is proved, and a wrong one refuted", _prove))
        found.append(_tried("score", "a tiny design is synthesised and scored", _score))
    for name, (use, hint) in _SIMULATORS.items():
        version, fault = SIMULATORS[name].version(), SIMULATORS[name].fault()
        if fault:
            state: State = "too old" if "or later" in fault else "broken" if version else "missing"
            found.append(ToolStatus(name, version, False, use, f"{fault}; {hint}", state))
        elif can_try and name == "icarus":  # Verilator takes ten seconds to build anything.
            found.append(replace(_tried(name, use, _simulate), version=version, required=False))
        else:
            found.append(ToolStatus(name, version, False, use))
    return found


def _packages() -> Iterator[ToolStatus]:
    python = platform.python_version()
    yield _release("python", python, versions.supported("python"), "runs rtlevolve", "")
    for each in versions.requirements():
        name, fix = each.name, versions.pip_line(f"{each.name}{each.specifier}")
        use = _USES.get(name, "a library")
        found = _release(name, versions.installed(name), each.specifier, use, fix)
        if found.fault or name in _USES:
            yield found


def _yosys() -> ToolStatus:
    found = _tried("yosys", "elaborates and synthesises", yosys.yosys_version)
    if found.version is None:
        return found
    fix = "set RTLEVOLVE_YOSYS to such a one, or unset it"
    return _release("yosys", found.version, SpecifierSet(yosys.SUPPORTED), found.use, fix)


def _release(tool: str, version: str, wanted: SpecifierSet, use: str, fix: str) -> ToolStatus:
    if version == versions.NOT_INSTALLED:
        return ToolStatus(tool, None, True, use, f"it is not installed; {fix}", "missing")
    if state := versions.misfit(version, wanted):
        fault = "; ".join(filter(None, [f"rtlevolve is tested with {wanted}", fix]))
        return ToolStatus(tool, version, True, use, fault, state)
    return ToolStatus(tool, version, True, use)


def _tried(tool: str, use: str, work: Callable[[], str | None]) -> ToolStatus:
    try:
        with bypassed():
            return ToolStatus(tool, work(), True, use)
    except Exception as error:
        fault = str(error) if isinstance(error, RtlevolveError) else crash_report(error)
        return ToolStatus(tool, None, True, use, fault, "broken")


def _abc_version() -> str:
    with scratch_folder() as folder:
        return yosys.run_abc("version", folder, 60).partition("ABC ")[2].partition(" ")[0]


# These import late, so that a library that is missing or broken is a finding too.
def _prove() -> None:
    from rtlevolve.equiv.check import check
    from rtlevolve.equiv.verdict import Different, Proved
    from rtlevolve.hdl.design import Design
    from rtlevolve.hdl.reading.clocking import find_clocking

    gold = Design.from_text(_TINY.format("a * b + a"), "tiny")
    for value, wanted in (("a * (b + 8'd1)", Proved), ("a * b + b", Different)):
        verdict = check(gold, Design.from_text(_TINY.format(value), "tiny"), find_clocking(gold))
        if not isinstance(verdict, wanted):
            raise ToolError(f"the check gave the wrong verdict: {verdict.describe()}")


def _score() -> None:
    from rtlevolve.hdl.design import Design
    from rtlevolve.hdl.reading.clocking import find_clocking
    from rtlevolve.ppa.scorer import Scorer
    from rtlevolve.ppa.settings import ScoreSettings

    design = Design.from_text(_TINY.format("a * b"), "tiny")
    settings = ScoreSettings(max_delay="none", recipes=("logic",))
    figures = Scorer.of(design, settings, find_clocking(design)).original.metrics
    if not all(figures.get(name, 0) > 0 for name in ("area", "delay", "power")):
        raise ToolError(f"a multiplier was scored as {dict(figures)}")


def _simulate() -> None:
    from rtlevolve.equiv.cocotb.generated import GeneratedTest
    from rtlevolve.hdl.design import Design
    from rtlevolve.hdl.reading.clocking import find_clocking

    design = Design.from_text(_TINY.format("a * b"), "tiny")
    GeneratedTest.prepare(design, find_clocking(design), "icarus")
