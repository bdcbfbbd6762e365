"""Chooses which adders work on inverted signals.

An adder with all its inputs inverted gives its outputs inverted. A wrong choice costs inverters
between adders, and an AND cell where a NAND would do.
"""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rtlevolve.netlist.network import Adder, Lut, NetLiteral, Nodes
from rtlevolve.ppa.liberty.logic import INVERTER
from rtlevolve.ppa.netlist import HIGH, LOW

_ROUNDS = 6
# In inverters.
_UNNATURAL = 0.6

_Ties = Mapping[int, list[tuple[int, bool, float]]]


def choose_flips(
    adders: Sequence[Adder], nodes: Nodes, outputs: Sequence[int], rng: random.Random
) -> list[bool]:
    """Meets the heaviest ties first, and then flips groups that are joined without inverters."""
    ties = _ties(adders, nodes, outputs)
    ground = len(adders)
    flips = _spanned(ties, ground, rng)

    def cost(group: set[int]) -> float:
        """What flipping the whole group adds."""
        return sum(
            weight if (flips[one] != flips[other]) == unlike else -weight
            for one in group
            for other, unlike, weight in ties[one]
            if other not in group
        )

    for _ in range(_ROUNDS):
        for seed in range(ground):
            members, most = [seed], 1 << rng.choice((0, 0, 1, 2, 3, 5)) if seed else ground
            for one in members:
                for other, unlike, _ in ties[one]:
                    is_content = (flips[one] != flips[other]) == unlike
                    if (
                        is_content
                        and len(members) < most
                        and other != ground
                        and other not in members
                    ):
                        members.append(other)
            if cost(set(members)) <= 0:
                for one in members:
                    flips[one] ^= True
    return flips[:ground]


def _spanned(ties: _Ties, ground: int, rng: random.Random) -> list[bool]:
    """Flips that meet every tie of a heaviest spanning forest."""
    flips, groups = [False] * (ground + 1), [[one] for one in range(ground + 1)]
    edges = [(one, *tie) for one in range(ground) for tie in ties[one]]
    rng.shuffle(edges)
    for one, other, unlike, _ in sorted(edges, key=lambda edge: (edge[1] == ground, -edge[3])):
        if groups[one] is not groups[other]:
            must_flip = (flips[one] != flips[other]) != unlike
            small, large = sorted((groups[one], groups[other]), key=len)
            for member in small:
                flips[member] ^= must_flip
                groups[member] = large
            large += small
    return [flip != flips[ground] for flip in flips]


def _ties(adders: Sequence[Adder], nodes: Nodes, outputs: Sequence[int]) -> _Ties:
    """For each adder: another, whether their flips should be unlike, and what it costs if not.

    The index past the last adder stands for all that never flips.
    """
    ground = len(adders)
    # A half adder is cheapest as a NAND and an XNOR made from it, which invert.
    makers = {
        net: (index, inverted == adder.is_full)
        for index, adder in enumerate(adders)
        for net, inverted in adder.results
    }
    readers = defaultdict(list)
    for index, read in enumerate([*(a.addends for a in adders), map(NetLiteral, outputs)]):
        for net, inverted in (_source(signal, nodes) for signal in read):
            if net not in (LOW, HIGH):
                readers[net].append((index, inverted))
    ties = defaultdict(list)
    for net, reading in readers.items():
        if net in makers or net not in nodes:
            source, weight = makers.get(net, (ground, False)), 1.0
        elif (natural := _natural_inversion(nodes[net], nodes)) is not None:
            source, weight = (ground, natural), _UNNATURAL
        else:
            source, weight = reading[0], 1.0
        for index, inverted in reading:
            if index != source[0]:
                ties[index].append((source[0], inverted != source[1], weight / len(reading)))
                ties[source[0]].append((index, inverted != source[1], weight / len(reading)))
    return ties


def _source(signal: NetLiteral, nodes: Nodes) -> NetLiteral:
    """Behind any buffers and inverters."""
    while (node := nodes.get(signal.net)) and len(node.inputs) == 1:
        signal = NetLiteral(node.inputs[0], signal.inverted != (node.table == INVERTER))
    return signal


def _natural_inversion(node: Lut, nodes: Nodes) -> bool | None:
    """Whether the node's inverse is the cheaper cell: one that falls as its inputs rise."""
    count = len(node.inputs)
    flips = sum(_source(NetLiteral(net), nodes).inverted << i for i, net in enumerate(node.inputs))
    at_zeros, at_ones = (node.table >> (row ^ flips) & 1 for row in (0, (1 << count) - 1))
    is_parity = node.table.bit_count() * 2 == 1 << count
    return None if at_zeros == at_ones or is_parity else bool(at_ones)
