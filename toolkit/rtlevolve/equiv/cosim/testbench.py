"""Plays steps to a design's source in Icarus or Verilator, and records what it does."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pyslang import syntax

from rtlevolve.core.errors import ToolError
from rtlevolve.equiv.cosim.probes import Probe, ProbedPort
from rtlevolve.equiv.cosim.steps import Bits
from rtlevolve.hdl import lexical
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.adapt import without_unused_modules
from rtlevolve.hdl.slang import parse
from rtlevolve.hdl.stage import Stage
from rtlevolve.hdl.templates import template
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.simulators import Model
from rtlevolve.tools.testbench import CompileError, run_testbench

_SECONDS = 60
_FILE = "rtlevolve_testbench.v"
# Every tool must take the same branches, so none may see its own macro.
_OWN_MACROS = ("__ICARUS__", "VERILATOR", "verilator", "verilator3", "VERILATOR_TIMING")
# These would end the run or write files. As `$display` they take the same arguments.
_MUTED = re.compile(r"(?<![\w$])\$(?:finish|stop|fatal|error|dump\w+|writemem[bh])\b")
_REACHES_OUT = re.compile(r'(?<![\w$])\$(?:fopen\w*|system|c\d*|table_model)\b|(?<=")DPI|`systemc_')


class UnrunnableError(ToolError):
    """The simulator cannot, or must not, run this source."""

    log = ""
    """The errors in its own words, where it does not compile it."""


@dataclass(frozen=True)
class SimulatorTrace:
    probes: tuple[Probe, ...]
    """Those that the simulator could name."""
    deposited: frozenset[Probe]
    power_up: Bits
    """A digit of "01xz" for each of the probes' bits, before any input is driven."""
    samples: Bits
    """The same, after each step."""


def record(
    design: Design,
    simulator: str,
    ports: Sequence[ProbedPort],
    rows: Bits,
    probes: Sequence[Probe],
    deposits: Mapping[Probe, str],
) -> SimulatorTrace:
    """Raises ToolError where the simulator cannot. `deposits` are stored before the first step."""
    staged, name = _harmless(design), simulator.title()
    is_plain = not any(root.endswith(".sv") for root in staged.roots)
    model = Model(("undefine.v", *staged.roots, _FILE), "rtlevolve_testbench")
    refusal = None
    with scratch_folder() as folder:
        staged.write(folder)
        (folder / "undefine.v").write_text("".join(f"`undef {each}\n" for each in _OWN_MACROS))
        (folder / "rows.hex").write_text("\n".join(map(_hexadecimal, rows)) + "\n")
        while True:
            text = _render(design, simulator, ports, rows, probes, deposits)
            (folder / _FILE).write_text(text)
            try:
                run_testbench(simulator, model, folder, _SECONDS)
                break
            except CompileError as error:
                lines, blamed = text.split("\n"), _blamed_lines(error.cause)
                unnamed = {_name_in(lines[number - 1]) for number in blamed} - {""}
                if unnamed:
                    probes = [probe for probe in probes if probe.path not in unnamed]
                    deposits = {p: value for p, value in deposits.items() if p.path not in unnamed}
                    continue
                refusal = refusal or _refusal(name, error.cause, staged)
                if not (is_plain and model.systemverilog):
                    raise refusal from None
                model = replace(model, systemverilog=False)
        log = folder / "samples.txt"
        data = log.read_bytes() if log.exists() else b""
    width = sum(probe.width for probe in probes)
    if len(data) != (len(rows) + 1) * (width + 1):
        raise UnrunnableError(f"{name} did not run the testbench to its end")
    digits = np.frombuffer(data, np.uint8).reshape(-1, width + 1)[:, :-1]
    return SimulatorTrace(tuple(probes), frozenset(deposits), digits[0], digits[1:])


def _harmless(design: Design) -> Stage:
    """A run folder may come from anyone, so its source gets no way to act outside the run."""
    staged, parsed = without_unused_modules(design), parse(design)
    texts = {name: _MUTED.sub("$display", text) for name, text in staged.texts.items()}
    if any("`" in text for text in design.texts.values()):
        printer = syntax.SyntaxPrinter(parsed.sources).setIncludeComments(False)
        active = printer.setExpandMacros(True).setExpandIncludes(True).print(parsed.tree).str()
    else:
        active = lexical.without_comments("\n".join(texts.values()))
    pasted = any("$``" in text or re.search(r"\$\w+``", text) for text in texts.values())
    if found := _REACHES_OUT.search(active) or (pasted and _MUTED.search(active)):
        raise UnrunnableError(f"the source uses {found[0]}, so it is not run")
    return replace(staged, texts=texts)


def _render(
    design: Design,
    simulator: str,
    ports: Sequence[ProbedPort],
    rows: Bits,
    probes: Sequence[Probe],
    deposits: Mapping[Probe, str],
) -> str:
    wires = {port.name: f"port{number}" for number, port in enumerate(ports)}
    drivers, column = [], 0
    for port in (port for port in ports if port.direction != "output"):
        for probe in port.probes if port.direction == "input" else ():
            low = column + probe.low
            drivers.append((wires[port.name] + probe.select, low + probe.width - 1, low))
        column += sum(probe.width for probe in port.probes)
    return template("rtlevolve.equiv.cosim", "testbench.v.j2").render(
        design=design,
        ports=ports,
        drivers=drivers,
        width=max(column, 1),
        count=len(rows),
        first_row=_hexadecimal(rows[0]) if simulator == "verilator" else "",
        watched=[wires.get(p.signal, f"under_test.{p.signal}") + p.select for p in probes],
        deposits=[(f"under_test.{probe.path}", digits) for probe, digits in deposits.items()],
    )


def _hexadecimal(row: Bits) -> str:
    return f"{int.from_bytes(np.packbits(row, bitorder='little').tobytes(), 'little'):x}"


def errors_in(log: str) -> str:
    """Verilator quotes the source, and other places, on indented lines."""
    lines = (line for line in log.splitlines() if not line.startswith(" "))
    return "\n".join(line for line in lines if "warning" not in line.lower())


def _blamed_lines(log: str) -> set[int]:
    return set(map(int, re.findall(rf"{_FILE}:(\d+)", errors_in(log))))


def _name_in(line: str) -> str:
    return found[1] if (found := re.search(r"under_test\.([^\s)]+)", line)) else ""


def _refusal(simulator: str, log: str, staged: Stage) -> UnrunnableError:
    errors = staged.in_user_terms(errors_in(log))
    place = re.search(rf"(?:{'|'.join(map(re.escape, staged.origins.values()))}):\d+", errors)
    refusal = UnrunnableError(f"{simulator} cannot read {place[0] if place else 'the design'}")
    refusal.log = errors
    return refusal
