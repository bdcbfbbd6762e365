"""Finds adders in a window by what its nets compute, however they were mapped.

Simulation suggests each and SAT confirms it. So a carry that lookahead logic makes is found too,
and a fast adder turns into a chain of full adders.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from rtlevolve.hdl.logic.graph import FALSE, TRUE, Graph
from rtlevolve.hdl.logic.signatures import EVERY_LANE, Signatures
from rtlevolve.hdl.logic.solver import Solver
from rtlevolve.netlist.logic import FixedPart, Window
from rtlevolve.netlist.network import Adder, Lut, NetLiteral, behind
from rtlevolve.netlist.tables import literal_of, parts
from rtlevolve.ppa.netlist import HIGH, LOW

_MOST_NEAR = 28
"""Signals behind a sum that are tried as two of its three addends."""
_CONFLICTS = 200


class _Value(NamedTuple):
    literal: int
    lanes: int
    own_bit: int = 0
    cone: int = 0
    """The `own_bit` of each net that it was made from, and its own."""


class Finder:
    def __init__(self, fixed: FixedPart, window: Window) -> None:
        self.nodes: dict[int, Lut] = {}
        """The window's function, with the adders that are adopted in place of their old logic."""
        self.adopted: dict[int, Adder] = {}
        """By the net of its sum, and of its carry."""
        self.copies: dict[int, NetLiteral] = {}
        self.own_nets = itertools.count(-1, -1)
        self._graph = graph = Graph()
        self._solver, self._signatures = Solver(graph), Signatures(graph)
        self._values = {LOW: _Value(FALSE, 0), HIGH: _Value(TRUE, EVERY_LANE)}
        self._first = {0: LOW}
        """The first net with each pattern of lanes, or its inverse."""
        self._behind: dict[int, list[int]] = {}
        self._guesses: dict[int, list[Adder]] = {}
        for net in window.inputs:
            self._note(net, graph.variable(), ())
        for net, (table, inputs) in fixed.nodes(window.gates).items():
            # An addend or a carry may have vanished into a larger cell.
            inner = []
            for pins, part, _ in parts(table, len(inputs)):
                inner.append(next(self.own_nets))
                self._add(inner[-1], Lut(part, tuple(inputs[pin] for pin in pins)), [])
            self._add(net, Lut(table, inputs), inner)

    def signal(self, net: int) -> NetLiteral:
        return self.copies.get(net) or NetLiteral(net)

    def adopt_full_adders(self, may_be_slow: Callable[[int], bool]) -> None:
        for net in [net for net in self.nodes if net > 0 and may_be_slow(net)]:
            any(self.adopt(each) for each in self.guesses(self.signal(net).net) if each.is_full)

    def guesses(self, net: int) -> list[Adder]:
        """Adders that seem to have this sum: full ones, half ones, and then those with no carry."""
        if net not in self._guesses:
            found = self._guess(net) if net in self.nodes else ()
            self._guesses[net] = sorted(found, key=self._rank)
        return self._guesses[net]

    def adopt(self, adder: Adder) -> bool:
        """If it is right, makes no loop, and no other adder has its results."""
        if self.adopted.get(adder.sum.net) == adder:
            return True
        results, graph = [net for net, _ in adder.results], self._graph
        a, b, c = map(self._literal, adder.addends)
        is_sound = (
            self.adopted.keys().isdisjoint(results)
            and behind(self.nodes, (net for net, _ in adder.addends)).isdisjoint(results)
            and (not adder.carry or self._equals(graph.majority(a, b, c), adder.carry))
            and self._equals(graph.xor(graph.xor(a, b), c), adder.sum)
        )
        if is_sound:
            self.adopted |= dict.fromkeys(results, adder)
            self.nodes |= adder.nodes()
        return is_sound

    def _add(self, net: int, node: Lut, inner: list[int]) -> None:
        inputs = [self._values[each].literal for each in node.inputs]
        self._note(net, literal_of(self._graph, node.table, inputs), node.inputs)
        self.nodes[net] = self.copies[net].as_node() if net in self.copies else node
        near = self._behind.setdefault(self.signal(net).net, [])
        near += [self.signal(each).net for each in (*node.inputs, *inner)]

    def _note(self, net: int, literal: int, inputs: tuple[int, ...]) -> None:
        (lanes,) = self._signatures.of([literal])
        own_bit = 1 << len(self._values)
        self._values[net] = _Value(literal, lanes, own_bit, own_bit | self._cone(inputs))
        if (first := self._first.setdefault(_plain(lanes), net)) != net:
            same = NetLiteral(first, self._values[first].lanes != lanes)
            if self._equals(literal, same):
                self.copies[net] = same

    def _cone(self, nets: Iterable[int]) -> int:
        cones = (self._values[self.signal(net).net].cone for net in nets)
        return functools.reduce(operator.or_, cones, 0)

    def _rank(self, adder: Adder) -> tuple[bool, bool, int]:
        """Where addends are correlated, later signals fit too. The true ones are the earliest."""
        behind_addends = sum(self._cone([net]).bit_count() for net, _ in adder.addends)
        return not adder.carry, not adder.is_full, behind_addends

    def _near(self, net: int) -> list[int]:
        near = [net]
        for each in near:
            near += [n for n in dict.fromkeys(self._behind.get(each, ())) if n not in near]
            if len(near) > _MOST_NEAR:
                break
        return [each for each in near[1:] if each not in (LOW, HIGH)]

    def _guess(self, net: int) -> Iterator[Adder]:
        near = [(other, _plain(self._values[other].lanes)) for other in self._near(net)]
        wanted, first = _plain(self._values[net].lanes), self._first
        matches = (
            tuple(sorted((a, b, c)))
            for (a, x), (b, y) in itertools.combinations([(LOW, 0), *near], 2)
            if (c := first.get(wanted ^ x ^ y)) not in (None, a, b, net)
        )
        for leaves in dict.fromkeys(matches):
            if (cone := self._cone(leaves)) & self._values[net].own_bit:
                continue
            for inverted in (None, *leaves):
                addends = tuple(NetLiteral(leaf, leaf == inverted) for leaf in leaves)
                x, y, z = (self._values[n].lanes ^ EVERY_LANE * flip for n, flip in addends)
                total = NetLiteral(net, self._values[net].lanes != x ^ y ^ z)
                if inverted is None:
                    yield Adder(addends, total, None)
                carry = first.get(_plain(lanes := x & y | z & (x | y)))
                if carry in self.nodes and carry != net and not cone & self._values[carry].own_bit:
                    yield Adder(
                        addends, total, NetLiteral(carry, self._values[carry].lanes != lanes)
                    )

    def _literal(self, signal: NetLiteral) -> int:
        return self._values[signal.net].literal ^ signal.inverted

    def _equals(self, literal: int, signal: NetLiteral) -> bool:
        differs = self._graph.xor(literal, self._literal(signal))
        return differs == FALSE or self._solver.satisfiable([differs], _CONFLICTS) is False


def _plain(lanes: int) -> int:
    """The same for a pattern and its inverse, and still linear under XOR."""
    return lanes ^ EVERY_LANE if lanes & 1 else lanes
