"""A flat netlist of library cells, read from Yosys's JSON."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from rtlevolve.core.edit import Json
from rtlevolve.score.liberty.cell import Cell

LOW, HIGH, UNKNOWN = 0, 1, 2
"""The nets that stand for constants. Undriven nets are unknown."""
BOX = "$__box_"
"""Marks a cell type as a black box, so that Yosys leaves it alone."""

Nets = list[int]


class UnpricedError(Exception):
    """The netlist holds cells whose area is not known."""


@dataclass(frozen=True)
class Netlist:
    """A black box is cut out: its outputs join the inputs, as `instance/port`, and vice versa."""

    nets: int
    inputs: dict[str, Nets]
    outputs: dict[str, Nets]
    signed: list[str]
    kinds: list[str]
    """The cell of each instance."""
    pins: list[Nets]
    """The nets of each instance, in the order of its cell's pins."""
    sources: list[str]
    """Where Yosys says that each instance came from. Often empty."""
    boxes: dict[str, str]
    """The module of each black box."""

    def encode(self) -> bytes:
        return json.dumps([getattr(self, field.name) for field in fields(self)]).encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return cls(*json.loads(data))


def read_netlist(design: Json, top: str, cells: Mapping[str, Cell]) -> Netlist:
    if top not in design["modules"]:
        raise UnpricedError(f"it leaves no module '{top}'")
    module = design["modules"][top]
    instances, boxes = _sort_instances(design, module, cells)
    numbers: dict[int | str, int] = {"0": LOW, "1": HIGH, "x": UNKNOWN}

    def drive(bits: list[Any]) -> Nets:
        return [numbers.setdefault(bit, len(numbers)) for bit in bits]

    def read(bits: list[Any]) -> Nets:
        return [numbers.get(bit, UNKNOWN) for bit in bits]

    def own(bits: list[Any], place: str) -> Nets:
        """A second driver of a net, or an open output, gets a net to itself."""
        return drive([f"{place}[{i}]" if b in numbers else b for i, b in enumerate(bits)])

    ports = module["ports"]
    inputs = {n: own(p["bits"], n) for n, p in ports.items() if p["direction"] == "input"}
    driven = [
        own([(cell["connections"].get(pin) or "x")[0] for pin in cells[cell["type"]].outputs], name)
        for name, cell in instances.items()
    ]
    # An inout, or a port of an undefined module, is an output if something here drives it.
    either = {n: p["bits"] for n, p in ports.items() if p["direction"] == "inout"}
    outputs = {n: p["bits"] for n, p in ports.items() if p["direction"] == "output"}
    for name, cell in sorted(boxes.items()):
        for port, bits in sorted(cell["connections"].items()):
            is_read = cell.get("port_directions", {}).get(port) == "input"
            (outputs if is_read else either)[f"{name}/{port}"] = bits
    for name, bits in either.items():
        if all(bit in numbers or bit == "z" for bit in bits):
            outputs[name] = bits
        else:
            inputs[name] = own(bits, name)
    pins = [
        read([(cell["connections"].get(pin) or "x")[0] for pin in cells[cell["type"]].inputs]) + out
        for cell, out in zip(instances.values(), driven, strict=True)
    ]
    return Netlist(
        nets=len(numbers),
        inputs=inputs,
        outputs={name: read(bits) for name, bits in outputs.items()},
        signed=[name for name, port in ports.items() if port.get("signed")],
        kinds=[cell["type"] for cell in instances.values()],
        pins=pins,
        sources=[cell["attributes"].get("src", "") for cell in instances.values()],
        boxes={name: cell["type"].removeprefix(BOX) for name, cell in boxes.items()},
    )


def _sort_instances(
    design: Json, module: Json, cells: Mapping[str, Cell]
) -> tuple[dict[str, Any], dict[str, Any]]:
    instances, boxes = {}, {}
    unpriced: Counter[str] = Counter()
    for name, cell in module["cells"].items():
        kind = cell["type"]
        if kind in cells and cells[kind].behaviour is not None:
            instances[name] = cell
        elif kind.startswith(BOX) or kind in cells or kind in design["modules"]:
            boxes[name] = cell
        else:
            unpriced[kind] += 1
    if unpriced:
        listed = ", ".join(f"{count} {kind}" for kind, count in unpriced.most_common(3))
        raise UnpricedError(f"it leaves cells that the library does not price ({listed})")
    return instances, boxes
