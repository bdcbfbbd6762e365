"""Turns a counterexample into a testbench and waveforms, and replays it in Icarus."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core.errors import ToolError
from rtlevolve.equiv.verdict import Different, Trace
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.system import Freedom
from rtlevolve.hdl.stage import stage
from rtlevolve.hdl.templates import template
from rtlevolve.tools.process import run
from rtlevolve.tools.simulators import Icarus

_SECONDS = 120
_PATH = re.compile(r"[A-Za-z_][\w$]*(\[\d+\])*(\.[A-Za-z_][\w$]*(\[\d+\])*)*")


@dataclass(frozen=True)
class WitnessRun:
    confirmed: bool | None
    """None where Icarus is missing or cannot run these sources."""
    note: str
    testbench: Path
    waveform: Path
    """The rewrite's. The original's lies beside its own testbench."""


def replay(gold: Design, gate: Design, different: Different, folder: Path) -> WitnessRun | None:
    """Write `gold/` and `gate/` under `folder`. None if there is no trace: the ports differ."""
    if (trace := different.trace) is None:
        return None
    logs = [
        _run(design, trace, start, folder / name)
        for name, design, start in (
            ("gold", gold, trace.gold_start),
            ("gate", gate, trace.gate_start),
        )
    ]
    files = folder / "gate" / "testbench.v", folder / "gate" / "trace.vcd"
    if problem := next((log for log in logs if not re.search("^(MIS)?MATCH", log, re.M)), None):
        return WitnessRun(None, f"replayed in the built-in simulator only: {problem}", *files)
    if "MISMATCH" not in logs[0] and "MISMATCH" in logs[1]:
        return WitnessRun(True, "replayed in Icarus", *files)
    return WitnessRun(False, "Icarus does not show this difference", *files)


def _run(design: Design, trace: Trace, start: Mapping[str, str], folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    staged = stage(design)
    staged.write(folder)
    (folder / "testbench.v").write_text(_testbench(design, trace, start))
    (folder / "trace.vcd").write_text(_inputs_as_vcd(design, trace))
    if fault := Icarus().fault():
        return fault
    try:
        for generation in ("-g2012", "-g2005"):
            command = ["iverilog", generation, "-s", "testbench", "-o", "model.vvp", "testbench.v"]
            if (built := run([*command, *staged.roots], folder, _SECONDS)).status == 0:
                return run(["vvp", "-n", "model.vvp"], folder, _SECONDS).output or "no output"
    except ToolError as error:
        return error.cause
    finally:
        (folder / "model.vvp").unlink(missing_ok=True)
    return "Icarus says: " + staged.in_user_terms(built.output.strip().partition("\n")[0])


def _testbench(design: Design, trace: Trace, start: Mapping[str, str]) -> str:
    system = build_system(design)
    return template("rtlevolve.equiv", "testbench.v.j2").render(
        design=design,
        sources=stage(design).roots,
        ports=system.ports,
        trace=trace,
        start={name: value for name, value in start.items() if _PATH.fullmatch(name)},
        asynchronous=[
            key.name
            for key in system.free
            if key.why is Freedom.PULSE and trace.moments[0].inputs.get(key.name) == int(key.detail)
        ],
        clocks=sorted({c for m in trace.moments for c in m.ticks if c in system.input_bits}),
    )


def _inputs_as_vcd(design: Design, trace: Trace) -> str:
    """Stands in where Icarus cannot write the full waveform: the inputs, a cycle a step."""
    widths = {name: len(bits) for name, bits in build_system(design).inputs.items()}
    codes = {name: f"i{number}" for number, name in enumerate(widths)}
    lines = ["$timescale 1ns $end", f"$scope module {design.top} $end"]
    lines += [f"$var wire {widths[name]} {code} {name} $end" for name, code in codes.items()]
    lines += ["$upscope $end", "$enddefinitions $end"]
    for cycle, moment in enumerate(trace.moments):
        lines += [f"#{cycle}", *(f"b{value:b} {codes[n]}" for n, value in moment.inputs.items())]
    return "\n".join([*lines, f"#{trace.cycle + 1}", ""])
