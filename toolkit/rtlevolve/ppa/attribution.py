"""Traces a netlist's cost back to source lines, whatever recipe made it.

Mapping loses source lines, but a net that toggles as one in the plain design does is that net.
Such pairs are anchors. Every cell, on both sides, belongs to the first anchor downstream of it,
and what an anchor's mapped cells cost is shared among the lines of its plain gates.
"""

import functools
import re
from bisect import bisect
from collections import Counter, defaultdict

from rtlevolve.core.text import line_of
from rtlevolve.hdl import lexical
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.stage import stage
from rtlevolve.ppa.circuit import Figures, GateCircuit
from rtlevolve.ppa.measure import Checker, Mapped
from rtlevolve.ppa.settle import settle

Line = tuple[str, int]

_SOURCE = re.compile(r"([^|:/]+):([1-9]\d*)\.\d+-(\d+)")
_MODULE = re.compile(r"\b(?:macro)?module\s+(?:(?:automatic|static)\s+)?(\S+?)(?=[\s(#;])")


class Attribution:
    def __init__(self, design: Design, checker: Checker, mapped: Mapped) -> None:
        self._design = design
        plain = checker.plain
        plain_marks = _marks(plain, settle(plain, checker.stimulus).signatures.tolist())
        mapped_marks = _marks(mapped.circuit, checker.trace(mapped).signatures.tolist())
        shared = set(plain_marks) & set(mapped_marks) - {0}
        origins = stage(design).origins

        @functools.cache
        def line(source: str) -> Line | None:
            """A gate may name a whole block as well as its own expression: take the narrowest."""
            spans = [
                (int(last) - int(first), origins[name], int(first))
                for name, first, last in _SOURCE.findall(source)
                if name in origins
            ]
            return min(spans)[1:] if spans else None

        lines = _downstream(plain, [line(source) for source in plain.netlist.sources])
        anchors = {
            mark: lines[cell]
            for cell in plain.wiring.order[::-1]
            if (mark := plain_marks[cell]) in shared
        }
        self._anchors = _downstream(mapped.circuit, [anchors.get(mark) for mark in mapped_marks])
        plain_anchors = _downstream(plain, [anchors.get(mark) for mark in plain_marks])
        self._weights: dict[Line, Counter[Line]] = defaultdict(Counter)
        for anchor, own, area in zip(plain_anchors, lines, plain.areas.tolist(), strict=True):
            if anchor and own and area:
                self._weights[anchor][own] += area

    def line_of(self, instance: int) -> Line | None:
        """The line that has the most logic behind this cell's anchor."""
        anchor = self._anchors[instance]
        weights = self._weights.get(anchor) if anchor else None
        return weights.most_common(1)[0][0] if weights else anchor

    def by_line(self, costs: Figures) -> dict[Line, float]:
        """Cells that lead to no anchor are shared out in proportion, so that the sum is whole."""
        anchored: dict[Line, float] = defaultdict(float)
        for anchor, cost in zip(self._anchors, costs.tolist(), strict=True):
            if anchor:
                anchored[anchor] += cost
        scale = float(costs.sum()) / (sum(anchored.values()) or 1.0)
        spread: dict[Line, float] = defaultdict(float)
        for anchor, cost in anchored.items():
            weights = self._weights.get(anchor) or Counter([anchor])
            for line, weight in weights.items():
                spread[line] += scale * cost * weight / weights.total()
        return spread

    def module_of(self, line: Line) -> str:
        """A line outside every module, as in a package's function, goes by its file."""
        starts, names = _modules(self._design.texts[line[0]])
        return (line[0], *names)[bisect(starts, line[1])]


@functools.lru_cache(maxsize=64)
def _modules(text: str) -> tuple[list[int], list[str]]:
    found = list(_MODULE.finditer(lexical.without_comments(text)))
    return [line_of(text, module.start()) for module in found], [module[1] for module in found]


def _marks(circuit: GateCircuit, signatures: list[int]) -> list[int]:
    """A cell is known by its last output: the sum, on most adders."""
    return [signatures[nets[-1]] for nets in circuit.netlist.pins]


def _downstream(circuit: GateCircuit, known: list[Line | None]) -> list[Line | None]:
    """Gives each cell that has no line the one of the nearest cell that it feeds."""
    lines = list(known)
    drivers = circuit.driver[circuit.wiring.pin_net].tolist()
    first = circuit.wiring.first_pin.tolist()
    reached = [cell for cell in circuit.wiring.order.tolist() if lines[cell]]
    for cell in reached:
        for driver in drivers[first[cell] : first[cell + 1]]:
            if driver >= 0 and not lines[driver]:
                lines[driver] = lines[cell]
                reached.append(driver)
    return lines
