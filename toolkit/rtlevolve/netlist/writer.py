"""Puts new logic back into the netlist that it came from, and has Yosys write that out."""

import itertools
import json
from collections.abc import Iterable
from typing import Any

from rtlevolve.core.edit import Json
from rtlevolve.netlist.logic import Gate, GateLogic
from rtlevolve.netlist.partition import Partition, net_of
from rtlevolve.netlist.reader import JSON, YOSYS_SECONDS, NetlistFile, json_text
from rtlevolve.ppa.netlist import HIGH
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.yosys import run_yosys

# What our own reading added. With `reprocess_after`, a Yosys that knows the cell never ends.
_OF_THE_READER = {"src", "cells_not_processed", "module_not_derived", "reprocess_after"}


def write_netlist(source: NetlistFile, parted: Partition, logic: GateLogic) -> str:
    """In the source's own form. A net that keeps its name has kept its function."""
    modules = {**source.modules, source.top: _module(source, parted, logic)}
    # Yosys leaves out black boxes when it writes Verilog, and the file would not stand alone.
    stubs = [f"{source.form.write} -blackboxes stubs.v"] * source.form.file.endswith(".v")
    with scratch_folder() as folder:
        text = json.dumps(_tidied({"modules": modules}), ensure_ascii=False)
        (folder / "new.json").write_text(text, "utf-8")
        (folder / "stubs.v").touch()
        script = ["read_json new.json", f"{source.form.write} {source.form.file}", *stubs]
        run_yosys("\n".join(script), folder, YOSYS_SECONDS)
        data = (folder / source.form.file).read_bytes()
        written = json_text(data) if source.form == JSON else data.decode()
        declared = (folder / "stubs.v").read_text("utf-8")
    return written + declared * ("module" in declared)


def _module(source: NetlistFile, parted: Partition, logic: GateLogic) -> Json:
    module, library = source.module, logic.fixed.library
    gone = {parted.names[gate] for gate in parted.names.keys() - set(logic.gates)}
    cells = {name: cell for name, cell in module["cells"].items() if name not in gone}
    names = (f"$new${n}" for n in itertools.count() if f"$new${n}" not in module["cells"])
    for gate in logic.gates:
        if gate not in parted.names:
            pins = zip(library[gate.kind].pins, gate.inputs + gate.outputs, strict=True)
            connections = {pin: [str(net) if net <= HIGH else net - 1] for pin, net in pins}
            cells[next(names)] = {"type": gate.kind, "connections": connections}
    lost = _driven(parted.logic.gates) - _driven(logic.gates)
    wires = {}
    for name, wire in module["netnames"].items():
        bits = ["x" if net_of(bit) in lost else bit for bit in wire["bits"]]
        if name in module["ports"] or bits.count("x") < len(bits):
            wires[name] = {**wire, "bits": bits}
    return {**module, "cells": cells, "netnames": wires}


def _driven(gates: Iterable[Gate]) -> set[int]:
    return {net for gate in gates for net in gate.outputs}


def _tidied(value: Any, key: str = "") -> Any:
    if not isinstance(value, dict):
        return value
    kept = (name for name in value if key != "attributes" or name not in _OF_THE_READER)
    return {name: _tidied(value[name], name) for name in kept}
