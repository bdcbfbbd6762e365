"""Guesses, bit by bit, what a moved register holds: from what reads it, or from what it loads."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from rtlevolve.equiv.product import ProductMachine, Side, Watch
from rtlevolve.equiv.sequential.enables import without_enables
from rtlevolve.hdl.logic.graph import AND, FALSE, MUX, TRUE, Graph, Word
from rtlevolve.hdl.logic.substitution import Substitution
from rtlevolve.hdl.reading.system import Freedom

_DEEPEST_SELECT = 4


class Guess(NamedTuple):
    """A state variable may equal this logic of the other side, at least `when` it is read."""

    state: int
    value: int
    when: int = TRUE


class Retiming:
    def __init__(self, product: ProductMachine, is_open: Callable[[int], bool] = bool) -> None:
        self._product, self._graph, self._is_open = product, product.graph, is_open

    def by_readers(self, side: Side, equals: Mapping[int, int]) -> Iterator[Guess]:
        """What a matched register copies must equal what its match becomes in that same step.

        `equals` gives the side's matched state in the terms of the other side.
        """
        graph, product = self._graph, self._product
        translate, ahead = Substitution(graph, equals), Substitution(graph, self._running)
        ports = (c for c in product.comparisons if c.watch is Watch.PORT)
        values = ((c.gate, c.gold) if side is product.gate else (c.gold, c.gate) for c in ports)
        shown = (pair for own, other in values for pair in zip(own.bits, other.bits, strict=True))
        readers = [(self._quiet.bit(own), other, self._quiet) for own, other in shown]
        readers += [(self._running[state], value, ahead) for state, value in equals.items()]
        cases: dict[Word, Substitution | None] = {}
        for own, other, step in readers:
            for selects, arm in _arms(graph, own, ()):
                if arm & ~1 not in side.flops or not self._is_open(arm & ~1):
                    continue
                if selects not in cases:
                    given = translate.word(selects)
                    is_shared = side.flops.keys().isdisjoint(graph.support(given))
                    case = Substitution(graph, {bit: TRUE for bit in given if bit > TRUE})
                    cases[selects] = case if is_shared else None
                if taken := cases[selects]:
                    value = taken.bit(step.bit(other)) ^ (arm & 1)
                    yield Guess(arm & ~1, value, graph.all(selects))

    def by_loads(self, side: Side, equals: Mapping[int, int]) -> Iterator[Guess]:
        """The logic before a register, applied to the other side's registers of its operands."""
        product = self._product
        other = product.gold if side is product.gate else product.gate
        loads = {bit: state for state in other.flops if (bit := self.loaded(state)) > TRUE}
        translate, later = Substitution(self._graph, equals), Substitution(self._graph, loads)
        for state in filter(self._is_open, side.flops):
            yield Guess(state, later.bit(translate.bit(self.loaded(state))))

    def loaded(self, state: int) -> int:
        return without_enables(self._graph, state, self._running[state])

    def sticks_at(self, state: int) -> int | None:
        """The constant that a flop keeps once it has it, if its enables alone show that."""
        following = self.loaded(state)
        kind, a, b, _ = self._graph.nodes[following >> 1]
        return following & 1 if kind == AND and state ^ (following & 1) in (a, b) else None

    @cached_property
    def _quiet(self) -> Substitution:
        product = self._product
        resets = {product.input_bit(r.name): 1 - r.active for r in product.clocking.resets}
        ticks = dict.fromkeys(product.ticks.values(), TRUE)
        return Substitution(self._graph, no_pulses(product) | resets | ticks)

    @cached_property
    def _running(self) -> dict[int, int]:
        """Each next state, while every clock ticks and no reset is asserted."""
        following = self._product.following
        return dict(zip(following, self._quiet.word(following.values()), strict=True))


def no_pulses(product: ProductMachine) -> dict[int, int]:
    """The inputs that keep every asynchronous reset off."""
    quiet = dict.fromkeys(product.free_bits(Freedom.PULSE, Freedom.GLITCH), FALSE)
    for key in product.free:
        if key.why is Freedom.PULSE:
            quiet[product.input_bit(key.name)] = 1 - int(key.detail)
    return quiet


def fields(graph: Graph, values: Mapping[int, int]) -> list[Word]:
    """State variables, in groups whose values share no source. A constant joins another group."""
    groups: list[tuple[set[int], Word]] = []
    for state, value in sorted(values.items(), key=lambda item: item[1] <= TRUE):
        sources, word = set(graph.support([value])), Word((state,))
        for group in [g for g in groups if g[0] & sources] if sources else groups[-1:]:
            groups.remove(group)
            sources, word = sources | group[0], group[1] + word
        groups.append((sources, word))
    return [word for _, word in groups]


def _arms(graph: Graph, bit: int, selects: Word) -> Iterator[tuple[Word, int]]:
    """The leaves of a tree of multiplexers, each with the literals that choose it."""
    kind, select, *arms = graph.nodes[bit >> 1]
    if kind != MUX:
        yield selects, bit
    elif len(selects) < _DEEPEST_SELECT:
        for arm, chosen in zip(arms, (select ^ 1, select), strict=True):
            yield from _arms(graph, arm ^ (bit & 1), (*selects, chosen))
