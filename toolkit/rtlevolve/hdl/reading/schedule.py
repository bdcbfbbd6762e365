"""Orders cells so that each follows its inputs, and cuts the loops that prevent it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from rtlevolve.hdl.reading.netlist import WordCell, WordNetlist

LOOP = "$loop"
"""Stands for one bit of a combinational loop. Its input A is what comes back round."""

_BITWISE = ("$not", "$pos", "$buf", "$and", "$or", "$xor", "$xnor", "$mux", "$pmux")

Reads = Callable[[WordCell], Iterable[int]]


def schedule(netlist: WordNetlist, reads: Reads) -> list[WordCell]:
    """`reads` gives the nets that reach a cell's outputs within a cycle."""
    ordered, stuck = _in_order(netlist.cells, reads)
    if stuck:
        # A word that feeds its own upper bits, as a ripple carry does, is no loop bit by bit.
        looped = set().union(*_loops(stuck, reads))
        cells = [part for cell in stuck for part in (_bits(cell) if cell in looped else [cell])]
        cuts = _cut(netlist, _loops(cells, reads), reads)
        ordered += _in_order([*cuts, *cells], reads)[0]
    return ordered


def _readers(cells: list[WordCell], reads: Reads) -> dict[WordCell, list[WordCell]]:
    driver = {net: cell for cell in cells for nets in cell.outputs.values() for net in nets}
    readers: dict[WordCell, list[WordCell]] = {cell: [] for cell in cells}
    for cell in cells:
        for source in dict.fromkeys(driver[net] for net in reads(cell) if net in driver):
            readers[source].append(cell)
    return readers


def _in_order(cells: list[WordCell], reads: Reads) -> tuple[list[WordCell], list[WordCell]]:
    readers = _readers(cells, reads)
    waiting = dict.fromkeys(cells, 0)
    for following in readers.values():
        for cell in following:
            waiting[cell] += 1
    ready = deque(cell for cell in cells if not waiting[cell])
    ordered = []
    while ready:
        ordered.append(ready.popleft())
        for cell in readers[ordered[-1]]:
            waiting[cell] -= 1
            if not waiting[cell]:
                ready.append(cell)
    return ordered, [cell for cell in cells if waiting[cell]]


def _loops(cells: list[WordCell], reads: Reads) -> list[set[WordCell]]:
    import networkx as nx  # Slow to import, and few designs have a loop.

    readers = _readers(cells, reads)
    edges = [(cell, reader) for cell, following in readers.items() for reader in following]
    groups: Iterable[set[WordCell]] = nx.strongly_connected_components(nx.DiGraph(edges))
    return [group for group in groups if len(group) > 1 or any(c in readers[c] for c in group)]


def _bits(cell: WordCell) -> Iterator[WordCell]:
    if cell.kind not in _BITWISE:
        yield cell
        return
    width = len(cell.outputs["Y"])
    signed = all(cell.number(f"{pin}_SIGNED") for pin in cell.inputs)
    for position, net in enumerate(cell.outputs["Y"]):
        inputs = {}
        for pin, nets in cell.inputs.items():
            fill = nets[-1:] if signed and nets else [0]
            inputs[pin] = nets[position::width] if cell.kind == "$pmux" else nets[position:][:1]
            inputs[pin] = nets if pin == "S" else inputs[pin] or fill
        yield replace(cell, inputs=inputs, outputs={"Y": [net]})


def _cut(netlist: WordNetlist, loops: list[set[WordCell]], reads: Reads) -> list[WordCell]:
    names: dict[int, str] = {}
    for name, nets in sorted(netlist.signals.items(), reverse=True):
        names.update({net: f"{name}[{position}]" for position, net in enumerate(nets)})
    cuts = []
    for loop in loops:
        read = {net for cell in loop for net in reads(cell)}
        # Every loop runs through a named wire, and a name finds the same cut in a rewrite.
        for nets in (nets for cell in loop for nets in cell.outputs.values()):
            for position, net in enumerate(nets):
                if net in read and net in names:
                    (nets[position],) = returning = netlist.new_nets(1)
                    cuts.append(
                        WordCell(LOOP, names[net], "", "", {}, {"A": returning}, {"Y": [net]})
                    )
    return sorted(cuts, key=lambda cell: cell.name)
