"""Runs many modules in one simulation: starting a simulator costs more than a module does."""

import re
from dataclasses import replace

import numpy as np

from rtlevolve.core.errors import ToolError
from rtlevolve.core.text import TextFile
from rtlevolve.equiv.cosim.compare import judge
from rtlevolve.equiv.cosim.testbench import SimulatorTrace, record
from rtlevolve.hdl.design import Design

_FILE = re.compile(r"\b(g\d+)\.s?v\b")


def alone(module):
    return Design.from_text(module.text, module.name, module.path)


def comparisons(simulator, units):
    """`units` are (module, plan). Each is an instance with inputs and clocks of its own."""
    header, body, ports, inner, deposits = [], [], [], [], {}
    outer = [
        {probe: _outside(probe, number, plan) for probe in (*plan.probes, *plan.deposits)}
        for number, (_, plan) in enumerate(units)
    ]
    for number, (module, plan) in enumerate(units):
        for port in plan.ports:
            (probe,) = port.probes
            probe = _outside(probe, number, plan)
            ports.append(replace(port, name=probe.signal, probes=(probe,)))
            header.append(f"{port.direction} [{probe.width - 1}:0] {probe.signal}")
        connections = ", ".join(f".{port.name}(u{number}_{port.name})" for port in plan.ports)
        body.append(f"  {module.name} u{number} ({connections});")
        inner += [outer[number][probe] for probe in plan.probes]
        deposits |= {outer[number][probe]: digits for probe, digits in plan.deposits.items()}
    files = {module.path: module.text for module, _ in units}
    files["top.v"] = "\n".join([f"module top ({', '.join(header)});", *body, "endmodule\n"])
    design = Design(tuple(TextFile(*file) for file in files.items()), tuple(files), "top")
    rows = np.concatenate([plan.steps.rows for _, plan in units], axis=1)
    seen = record(design, simulator, ports, rows, inner, deposits)

    starts = dict(zip(seen.probes, np.cumsum([0, *(p.width for p in seen.probes)]), strict=False))
    for (_, plan), names in zip(units, outer, strict=True):
        probes = tuple(probe for probe in plan.probes if names[probe] in starts)
        columns = np.concatenate([starts[names[p]] + np.arange(p.width) for p in probes])
        deposited = frozenset(probe for probe in plan.deposits if names[probe] in seen.deposited)
        own = SimulatorTrace(probes, deposited, seen.power_up[columns], seen.samples[:, columns])
        yield judge(plan, own)


def _outside(probe, number, plan):
    joint = "_" if probe.signal in plan.system.ports else "."
    return replace(probe, signal=f"u{number}{joint}{probe.signal}")


def sifted(items, attempt, name_of):
    """Yields each item that `attempt` gets through with its result, in few calls."""
    try:
        yield from zip(items, list(attempt(items)) if items else (), strict=True)
    except ToolError as error:
        if len(items) == 1:
            return
        named = _FILE.findall(getattr(error, "log", ""))
        # A syntax error may spill into the next file.
        named = named[:1] if "syntax error" in getattr(error, "log", "") else named
        rest = [each for each in items if name_of(each) not in named]
        for part in [rest] if len(rest) < len(items) else chunks(items, -(-len(items) // 3)):
            yield from sifted(part, attempt, name_of)


def chunks(items, size):
    count = -(-len(items) // size)
    return [items[number::count] for number in range(count)]
