"""Names a design's signals as a testbench must: one vector or array element at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rtlevolve.hdl.elaboration.elaborated import Symbol, indices, nodes
from rtlevolve.hdl.reading.system import TransitionSystem
from rtlevolve.hdl.slang import Parsed

_PATH = re.compile(r"[A-Za-z_][\w$]*(\[-?\d+\])*(\.[A-Za-z_][\w$]*(\[-?\d+\])*)*")


@dataclass(frozen=True)
class Probe:
    signal: str
    """Its key in `TransitionSystem.signals`."""
    select: str
    """What follows that name in Verilog, such as `[2][0]`."""
    low: int
    width: int
    symbol: Any = field(default=None, compare=False)

    @property
    def path(self) -> str:
        return self.signal + self.select

    @property
    def span(self) -> slice:
        return slice(self.low, self.low + self.width)


@dataclass(frozen=True)
class ProbedPort:
    name: str
    direction: str
    dimensions: str
    """The unpacked ones, as declared."""
    probes: tuple[Probe, ...]
    """Most significant first."""


def ports_of(parsed: Parsed, system: TransitionSystem) -> list[ProbedPort]:
    symbols = {port.name: port for port in parsed.top.body.portList}
    ports = []
    for name, wire in system.ports.items():
        inner = getattr(symbols.get(name), "internalSymbol", None)
        ranges = _unpacked_ranges(inner.type) if inner else []
        dimensions = "".join(f"[{each.left}:{each.right}]" for each in ranges)
        probes = tuple(_elements(name, len(wire.bits), ranges, inner))
        ports.append(ProbedPort(name, wire.direction, dimensions, probes))
    return ports


def inner_probes(parsed: Parsed, system: TransitionSystem) -> list[Probe]:
    """Every variable and net that has a hierarchical name, and that the reading knows."""
    named: dict[str, Any] = {}
    for symbol in nodes(parsed.top, Symbol.Variable, Symbol.Net):
        # A variable of an unnamed block has the path of its namesake outside.
        path = symbol.hierarchicalPath.partition(".")[2]
        named[path] = None if path in named else symbol
    return [
        probe
        for path, symbol in named.items()
        if symbol and _PATH.fullmatch(path)
        for probe in _probes(path, symbol.type.canonicalType, symbol, system)
    ]


def _probes(path: str, kind: Any, symbol: Any, system: TransitionSystem) -> Iterator[Probe]:
    ranges = _unpacked_ranges(kind)
    if path in system.signals:
        if (width := len(system.signals[path])) == kind.bitstreamWidth:
            yield from _elements(path, width, ranges, symbol)
    elif ranges and f"{path}[{ranges[0].left}]" in system.signals:
        for index in indices(ranges[0]):
            yield from _probes(f"{path}[{index}]", kind.elementType.canonicalType, symbol, system)


def _elements(signal: str, width: int, ranges: list[Any], symbol: Any) -> Iterator[Probe]:
    selects = [""]
    for bounds in ranges:
        selects = [f"{outer}[{index}]" for outer in selects for index in indices(bounds)]
    each = width // len(selects)
    for number, select in enumerate(selects, 1):
        yield Probe(signal, select, width - number * each, each, symbol)


def _unpacked_ranges(kind: Any) -> list[Any]:
    ranges = []
    while (kind := kind.canonicalType).kind == Symbol.FixedSizeUnpackedArrayType:
        ranges.append(kind.fixedRange)
        kind = kind.elementType
    return ranges
