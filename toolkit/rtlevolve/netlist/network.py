"""A window's logic as functions of nets, before cells are chosen for it."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from rtlevolve.hdl.logic.graph import Graph
from rtlevolve.netlist.tables import inverted_at, literal_of
from rtlevolve.ppa.circuit import LoopError
from rtlevolve.ppa.liberty.logic import BUFFER, CARRY, INVERTER, SUM
from rtlevolve.ppa.netlist import HIGH, LOW


class Lut(NamedTuple):
    table: int
    inputs: tuple[int, ...]


Nodes = Mapping[int, Lut]
"""By the net that each gives. Negative nets exist only inside a window."""


class NetLiteral(NamedTuple):
    net: int
    inverted: bool = False

    def flipped(self, flip: bool = True) -> "NetLiteral":
        return NetLiteral(self.net, self.inverted != flip)

    def as_node(self) -> Lut:
        return Lut(INVERTER if self.inverted else BUFFER, (self.net,))


class Adder(NamedTuple):
    addends: tuple[NetLiteral, ...]
    """Three, of which one is constant in a half adder."""
    sum: NetLiteral
    carry: NetLiteral | None

    @property
    def results(self) -> list[NetLiteral]:
        return [self.sum, self.carry] if self.carry else [self.sum]

    @property
    def is_full(self) -> bool:
        return self.carry is not None and all(net not in (LOW, HIGH) for net, _ in self.addends)

    def nodes(self) -> dict[int, Lut]:
        inputs = tuple(net for net, _ in self.addends)
        flips = sum(inverted << pin for pin, (_, inverted) in enumerate(self.addends))
        return {
            net: Lut(inverted_at(table, 3, flips) ^ 0xFF * inverted, inputs)
            for (net, inverted), table in zip(self.results, (SUM, CARRY), strict=False)
        }


class SumLogic(NamedTuple):
    """New logic for the bits of a number."""

    bits: tuple[NetLiteral, ...]
    nodes: Nodes


class ProofRoute(NamedTuple):
    """Steps from a window to its patch, for the prover: these nodes, then new sums in them."""

    nodes: Nodes
    sums: tuple[SumLogic, ...]


def behind(nodes: Nodes, nets: Iterable[int]) -> set[int]:
    """These nets, and all that they depend on."""
    found, waiting = set(), list(nets)
    while waiting:
        if (net := waiting.pop()) not in found:
            found.add(net)
            if net in nodes:
                waiting += nodes[net].inputs
    return found


def in_order(nodes: Nodes, nets: Iterable[int]) -> list[int]:
    """The nodes that these nets depend on, each after its inputs. Raises LoopError."""
    is_done: dict[int, bool] = {}
    order, waiting = [], [(net, False) for net in nets]
    while waiting:
        net, leaving = waiting.pop()
        if leaving:
            is_done[net] = True
            order.append(net)
        elif net in nodes and net not in is_done:
            is_done[net] = False
            waiting += [(net, True), *((each, False) for each in nodes[net].inputs)]
        elif not is_done.get(net, True):
            raise LoopError
    return order


def literals(
    graph: Graph, nodes: Nodes, nets: Iterable[int], given: Callable[[int], int]
) -> tuple[int, ...]:
    """`given` has the literals of the nets that no node gives."""
    nets, found = tuple(nets), dict[int, int]()

    def of(net: int) -> int:
        return found[net] if net in nodes else given(net)

    for net in in_order(nodes, nets):
        found[net] = literal_of(graph, nodes[net].table, list(map(of, nodes[net].inputs)))
    return tuple(map(of, nets))
