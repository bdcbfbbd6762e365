"""Reads a network of adders as one weighted sum of bits, and builds that with the fewest adders.

This sheds what synthesis leaves in a multiplier: half adders, and rows that extend their signs.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rtlevolve.netlist.adders import Finder
from rtlevolve.netlist.network import Adder, Lut, NetLiteral, Nodes, SumLogic, behind, in_order
from rtlevolve.ppa.circuit import LoopError
from rtlevolve.ppa.netlist import HIGH, LOW

_FEWEST_BITS = 3
_MOST_TRIED = 24
_BALANCE = (1, 1, 1, -1, -2)
"""Addends, sum and carry, at these weights, add up to nothing."""


@dataclass(frozen=True)
class Rebuilt:
    sum: SumLogic
    adders: list[Adder]
    last: list[Adder]
    """Those of them that give the sum's bits, through which its carries ripple."""


def rebuilt_sums(finder: Finder, outputs: Sequence[int]) -> list[Rebuilt]:
    """Those that seem to pay, the widest first."""
    found: list[Rebuilt] = []
    new: dict[int, Lut] = {}
    needed = behind(finder.nodes, outputs)
    waiting, tried = list(_numbers(finder, needed))[::-1], 0
    while waiting and tried < _MOST_TRIED:
        bits = waiting.pop()
        nets = {net for net, _ in bits}
        if not _FEWEST_BITS < len(nets) == len(bits) or not nets <= needed or nets & new.keys():
            continue
        weights = _Weights(len(bits))
        for position, bit in enumerate(bits):
            weights.add(bit, 1 << position)
        used = weights.expand(finder, new)
        tried += 1
        if stuck := [position for position, bit in enumerate(bits) if bit.net in weights.by_net]:
            waiting += [bits[: stuck[-1]], bits[stuck[-1] + 1 :]][stuck[-1] < len(bits) - 1 :]
            continue
        rebuilt = _ColumnCompressor(finder, weights).build(bits)
        try:
            before, after = (
                _cost(nodes, in_order(nodes, outputs))
                for nodes in (finder.nodes | new, {**finder.nodes, **new, **rebuilt.sum.nodes})
            )
        except LoopError:
            continue
        if after < before and all(map(finder.adopt, used)):
            found.append(rebuilt)
            new |= rebuilt.sum.nodes
            needed = behind(finder.nodes | new, outputs)
    return found


def _numbers(finder: Finder, needed: set[int]) -> Iterator[tuple[NetLiteral, ...]]:
    """The sums along each chain of carries, topped by its last carry or by XORs of that."""
    adders = [
        adder
        for net in finder.nodes
        if net in needed and net not in finder.copies
        for adder in _ways(finder, net)
    ]
    likeliest = {adder.sum.net: adder for adder in reversed(adders)}
    added = {net for adder in likeliest.values() if adder.carry for net in _leaves(adder)}
    by_carry, readers = defaultdict(list), defaultdict(list)
    for adder in adders:
        if adder.carry and _leaves(adder) == _leaves(likeliest[adder.sum.net]):
            by_carry[adder.carry.net].append(adder)
        for net, _ in adder.addends:
            readers[net].append(adder)

    chains: dict[int, tuple[NetLiteral, ...]] = {}

    def chain(carry: NetLiteral) -> tuple[NetLiteral, ...]:
        """The bits under a carry. Sums that nothing adds again make the best chain."""
        if carry.net not in chains:
            chains[carry.net] = ()
            options = (
                [
                    bit.flipped(adder.carry != NetLiteral(carry.net))
                    for bit in (*chain(fed), adder.sum)
                ]
                for adder in by_carry.get(carry.net, ())
                for fed in adder.addends
            )
            chains[carry.net] = tuple(max(options, key=worth, default=()))
        return tuple(bit.flipped(carry.inverted) for bit in chains[carry.net])

    def worth(bits: Sequence[NetLiteral]) -> tuple[int, int]:
        return sum(net not in added for net, _ in bits), len(bits)

    # In order, so that the recursion stays shallow.
    found = {net: chain(NetLiteral(net)) for net in finder.nodes if net in by_carry}
    continued = {bits[:-1] for bits in found.values()}
    continued |= {tuple(bit.flipped() for bit in bits) for bits in continued}
    for carry, bits in sorted(found.items(), key=lambda item: worth(item[1]), reverse=True):
        if len(bits) >= _FEWEST_BITS and bits not in continued:
            tops = [carry]
            for net in tops:
                tops += {r.sum.net for r in readers[net] if not r.carry} - set(tops)
            # Inverting the top bit only adds a constant, so its polarity is of no account.
            yield from ((*bits, NetLiteral(net)) for net in tops[::-1][:2])


def _leaves(adder: Adder) -> list[int]:
    return [net for net, _ in adder.addends]


def _ways(finder: Finder, net: int) -> list[Adder]:
    adopted = finder.adopted.get(net)
    return finder.guesses(net) if adopted is None else [adopted] * (adopted.sum.net == net)


@dataclass
class _Weights:
    """A number as a sum of nets, modulo 2 to its width. The constant is the weight of HIGH."""

    width: int
    by_net: Counter[int] = field(default_factory=Counter)

    def add(self, signal: NetLiteral, weight: int) -> None:
        for net, part in ((signal.net, -weight if signal.inverted else weight), (HIGH, weight)):
            self.by_net[net] = (self.by_net[net] + part) % (1 << self.width)
            if net == LOW or not self.by_net[net]:
                del self.by_net[net]
            if not signal.inverted:
                break

    def expand(self, finder: Finder, fixed: Container[int]) -> list[Adder]:
        """Put an adder's addends in place of its sum and carry, wherever both then vanish."""
        used: dict[int, Adder] = {}

        def fits(adder: Adder) -> bool:
            carried = self._weight(adder.carry) if adder.carry else 0
            return not (2 * self._weight(adder.sum) - carried) % (1 << self.width) and all(
                net not in fixed and used.get(net, adder) == adder for net, _ in adder.results
            )

        def ways(with_carry: bool) -> Iterator[Adder]:
            for net in list(self.by_net):
                offered = _ways(finder, net) if net in self.by_net else ()
                yield from [a for a in offered if bool(a.carry) == with_carry and fits(a)][:1]

        for _ in finder.nodes:
            # A carry into the top bit may look like an XOR too, so XORs wait for the adders.
            before = dict(self.by_net)
            for with_carry in (True, False):
                for adder in ways(with_carry) if dict(self.by_net) == before else ():
                    used |= {net: adder for net, _ in adder.results}
                    weight = self._weight(adder.sum)
                    for signal, times in zip(
                        (*adder.addends, *adder.results), _BALANCE, strict=False
                    ):
                        self.add(signal, times * weight)
                    if not with_carry:
                        break
            if dict(self.by_net) == before:
                break
        return list(used.values())

    def _weight(self, signal: NetLiteral) -> int:
        return -self.by_net[signal.net] if signal.inverted else self.by_net[signal.net]


class _ColumnCompressor:
    """Column by column, the earliest bits first, with at most one half adder in each."""

    def __init__(self, finder: Finder, weights: _Weights) -> None:
        self._own_nets = finder.own_nets
        self._adders: list[Adder] = []
        self._depths = _depths(finder.nodes, list(weights.by_net))
        self._columns: list[list[tuple[float, NetLiteral]]] = [[] for _ in range(weights.width)]
        self._constant = weights.by_net[HIGH]
        for net, weight in weights.by_net.items():
            for position, digit in _digits(weight, weights.width) if net != HIGH else ():
                self._put(position, NetLiteral(net, digit < 0), self._depths.get(net, 0))
                self._constant -= (digit < 0) << position

    def build(self, bits: tuple[NetLiteral, ...]) -> Rebuilt:
        nodes, last = {}, []
        for position, bit in enumerate(bits):
            made = len(self._adders)
            nodes[bit.net] = self._reduce(position).flipped(bit.inverted).as_node()
            last += self._adders[made:][-1:]
        for adder in self._adders:
            nodes |= adder.nodes()
        return Rebuilt(SumLogic(bits, nodes), self._adders, last)

    def _reduce(self, position: int) -> NetLiteral:
        column, has_one = self._columns[position], bool(self._constant >> position & 1)
        if not column:
            return NetLiteral(LOW, has_one)
        if len(column) % 2 == 0:
            self._add(position, 2, [NetLiteral(LOW, has_one)])
        elif has_one:
            depth, first = heapq.heappop(column)
            self._put(position, first.flipped(), depth)
            self._put(position + 1, first, depth)
        while len(column) > 1:
            self._add(position, 3, [])
        return column[0][1]

    def _add(self, position: int, count: int, constant: list[NetLiteral]) -> None:
        taken = [heapq.heappop(self._columns[position]) for _ in range(count)]
        total, carry = (NetLiteral(next(self._own_nets)) for _ in range(2))
        self._adders.append(Adder((*(bit for _, bit in taken), *constant), total, carry))
        self._put(position, total, taken[-1][0] + count - 1)
        self._put(position + 1, carry, taken[-1][0] + count - 1)

    def _put(self, position: int, bit: NetLiteral, depth: float) -> None:
        if position < len(self._columns):
            heapq.heappush(self._columns[position], (depth, bit))


def _digits(weight: int, width: int) -> Iterator[tuple[int, int]]:
    """The places and signs of the fewest powers of two that add up to it."""
    for position in range(width):
        if weight & 1:
            digit = 2 - weight % 4 if position < width - 1 else 1
            yield position, digit
            weight -= digit
        weight >>= 1


def _depths(nodes: Nodes, nets: Sequence[int]) -> Mapping[int, float]:
    depths: dict[int, float] = {}
    for net in in_order(nodes, nets):
        inputs = nodes[net].inputs
        depths[net] = max(depths.get(each, 0) for each in inputs) + (len(inputs) - 1) / 2
    return depths


def _cost(nodes: Nodes, nets: Sequence[int]) -> float:
    """Roughly, in NAND gates."""
    total = 0.0
    for table, inputs in map(nodes.__getitem__, nets):
        joins = max(sum(net not in (LOW, HIGH) for net in inputs) - 1, 0)
        is_balanced = 2 * table.bit_count() == 1 << len(inputs)
        total += (0.8 + joins if is_balanced else 0.7 + joins / 2) * bool(joins)
    return total
