"""Two designs side by side in one graph, with the same inputs, and what must agree."""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Self

from rtlevolve.equiv.promise import Promise
from rtlevolve.hdl.logic.arithmetic import inverted
from rtlevolve.hdl.logic.graph import FALSE, TRUE, Graph, Word
from rtlevolve.hdl.logic.substitution import Substitution
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.reading.operators import FourStateWord
from rtlevolve.hdl.reading.system import (
    Domain,
    Freedom,
    FreeValue,
    Live,
    StateBit,
    TransitionSystem,
)
from rtlevolve.hdl.sim.program import Program


class Watch(Enum):
    PORT = "port"
    KEPT = "kept"
    """A signal that something beyond the proof relies on."""
    BOUNDARY = "boundary"
    """What goes into a boundary. It may hold state, so this counts during reset too."""
    NO_X = "no x"
    """One of those, where an x in the original may be no licence for the rewrite."""
    RESET = "reset"
    """The bits of an output that the reset sets at once, whatever the registers hold."""

    @property
    def counts_in_reset(self) -> bool:
        return self in (Watch.BOUNDARY, Watch.RESET)


@dataclass(frozen=True)
class OutputPair:
    watch: Watch
    name: str
    gold: FourStateWord
    gate: FourStateWord
    goals: tuple[tuple[Word, Word], ...]
    """Pairs that are all equal just when the rewrite gives what the original defines."""


class Side:
    def __init__(self, system: TransitionSystem, names: Collection[str]) -> None:
        self.system = system
        self.live: Live = system.live(names)
        self.flops: dict[int, StateBit] = {}
        """By their state variable in the product."""
        self.copy: Substitution

    @cached_property
    def registers(self) -> Mapping[str, Mapping[int, int]]:
        """State variables by register and declared index, least significant first."""
        registers: dict[str, dict[int, int]] = {}
        for state, flop in sorted(self.flops.items(), key=lambda item: item[1].position):
            name = flop.register + " (is x)" * flop.tracks_unknown
            registers.setdefault(name, {})[flop.index] = state
        return registers

    def value(self, name: str) -> FourStateWord:
        system = self.system
        return FourStateWord(
            self.copy.word(system.signals[name]), self.copy.word(system.unknown[name])
        )

    @cached_property
    def signals(self) -> Mapping[str, Word]:
        """The low bits of each named signal, as far as something watched depends on them."""
        signals = {}
        for name, bits in self.system.signals.items():
            used = [*map(self.copy.has_copied, bits), False].index(False)
            if any(bit > TRUE for bit in bits[:used]):
                signals[name] = self.copy.word(bits[:used])
        return signals


class ProductMachine:
    """A step is one clock cycle; with several clock domains, any set of their edges.

    Both sides must have the same ports and the same live boundaries.
    """

    def __init__(
        self,
        gold: Side,
        gate: Side,
        clocking: Clocking,
        kept: Mapping[str, str],
        promise: Promise | None = None,
    ) -> None:
        graph = self.graph = Graph()
        self.gold, self.gate, self.clocking = gold, gate, clocking
        system = gold.system
        self.ports = {name: graph.variables(len(bits)) for name, bits in system.inputs.items()}
        self.promise = promise
        self._given = promise.kept(graph, self.ports) if promise else self.ports
        keys = dict.fromkeys([*gold.live.free, *gate.live.free])
        self.free: dict[FreeValue, int] = {key: graph.variable() for key in keys}
        unloaded = [key for key in keys if key.why is Freedom.UNLOADED]
        self.contents = {key: self.free.pop(key) for key in unloaded}
        """What memories hold that nothing loads: state that the two sides share."""
        self.ticks: dict[str, int] = {}
        self.following = {bit: bit for bit in self.contents.values()}
        """The next state of each state variable."""
        self.declared: dict[int, int] = {}
        domains = sorted({flop.domain for side in (gold, gate) for flop in side.live.flops})
        self.clocks = list(dict.fromkeys(domain.clock for domain in domains))
        self.half_cycles = len(domains) > len(self.clocks)
        edges = self.edges = self._edges(domains)
        for side in (gold, gate):
            self._add_state(side)
        for side in (gold, gate):
            self._add_logic(side, edges)
        self.comparisons = [
            *(self._compare(Watch.PORT, n, gold.value(n), gate.value(n)) for n in system.ports),
            *(
                self._compare(Watch.KEPT, f"{n}, which {why}", gold.value(n), gate.value(n))
                for n, why in kept.items()
            ),
            *map(self._compare_boundary, gold.live.boundaries),
        ]
        self.after_reset = graph.variable()
        """An input of simulations alone: the steps of reset are over."""
        self.size = len(graph.nodes)
        """Before any proof adds to the graph."""
        self.reset_steps = clocking.reset_cycles * (1 + self.half_cycles)
        # A clock that logic makes may stand still during reset.
        ports = (tick for clock, tick in self.ticks.items() if clock in system.input_bits)
        self.during_reset = dict.fromkeys(ports, TRUE)
        for reset in clocking.resets:
            self.during_reset[self.input_bit(reset.name)] = reset.active
        if self.reset_steps:
            self.comparisons += list(self._compare_in_reset())

    def without_reset(self) -> Self:
        """The same pair, compared from power-up. A reset is then an input like any other."""
        product = copy.copy(self)
        product.reset_steps = 0
        return product

    @cached_property
    def inputs(self) -> Word:
        ports = (bit for bits in self.ports.values() for bit in bits)
        return (*ports, *self.free.values(), *self.ticks.values())

    @cached_property
    def program(self) -> Program:
        return Program(self.graph, (*self.inputs, self.after_reset), self.following, ())

    def forbid_x(self, place: str) -> None:
        """Also asks that the original gives no x, which the value at `place` may turn into 0."""
        for each in tuple(self.comparisons):
            if any(unknown := each.gold.unknown):
                goals = (((FALSE,) * len(unknown), unknown),)
                name = f"x at {each.name}, which the two-state value at {place} may turn into 0"
                self.comparisons.append(replace(each, watch=Watch.NO_X, name=name, goals=goals))

    def input_bit(self, name: str) -> int:
        return self.gold.copy.bit(self.gold.system.input_bits[name])

    def free_bits(self, *reasons: Freedom) -> Word:
        return tuple(bit for key, bit in self.free.items() if key.why in reasons)

    def mismatch(self, comparison: OutputPair) -> int:
        return self.graph.any(self.graph.differ(*goal) for goal in comparison.goals)

    def any_mismatch(self, after_reset: int, watches: Collection[Watch] = tuple(Watch)) -> int:
        return self.graph.any(
            self.graph.and_(self.mismatch(c), TRUE if c.watch.counts_in_reset else after_reset)
            for c in self.comparisons
            if c.watch in watches
        )

    def _edges(self, domains: list[Domain]) -> dict[Domain, int]:
        """When each domain ticks. Clocks are unrelated, and one clock's edges alternate."""
        graph, edges = self.graph, {}
        for clock in self.clocks:
            tick = TRUE
            if len(self.clocks) > 1 or clock not in self.gold.system.input_bits:
                tick = self.ticks[clock] = graph.variable()
            edges[Domain(clock, True)] = edges[Domain(clock, False)] = tick
            if self.half_cycles:
                high = graph.variable()
                self.following[high], self.declared[high] = graph.xor(high, tick), FALSE
                edges[Domain(clock, True)] = graph.and_(tick, high ^ 1)
                edges[Domain(clock, False)] = graph.and_(tick, high)
        return {domain: edges[domain] for domain in domains}

    def _add_state(self, side: Side) -> None:
        free = self.free | self.contents
        shared = {bit: free[key] for key, bit in side.live.free.items()}
        for name, bits in side.system.inputs.items():
            shared.update(zip(bits, self._given[name], strict=True))
        for flop in side.live.flops:
            state = shared[flop.state] = self.graph.variable()
            side.flops[state] = flop
            if flop.initial is not None:
                self.declared[state] = flop.initial
        side.copy = Substitution(side.system.graph, shared, into=self.graph)

    def _add_logic(self, side: Side, edges: Mapping[Domain, int]) -> None:
        loaded = side.copy.word(flop.loaded for flop in side.flops.values())
        held = side.copy.word(flop.held for flop in side.flops.values())
        for (state, flop), new, old in zip(side.flops.items(), loaded, held, strict=True):
            self.following[state] = self.graph.mux(edges[flop.domain], old, new)

    def _compare_boundary(self, key: str) -> OutputPair:
        gold, gate = (
            FourStateWord(side.copy.word(boundary.inputs), side.copy.word(boundary.unknown))
            for side in (self.gold, self.gate)
            for boundary in [side.live.boundaries[key]]
        )
        return self._compare(Watch.BOUNDARY, self.gold.live.boundaries[key].description, gold, gate)

    def _compare_in_reset(self) -> Iterator[OutputPair]:
        """Such as a write enable that is held off until the first clock edge."""
        graph, forced = self.graph, Substitution(self.graph, self.during_reset)
        asserted = graph.all(bit ^ level ^ 1 for bit, level in self.during_reset.items())
        for port in (c for c in self.comparisons if c.watch is Watch.PORT and c.goals):
            pairs = enumerate(zip(port.gold.bits, forced.word(port.gold.bits), strict=True))
            positions = [
                position
                for position, (bit, in_reset) in pairs
                if bit != in_reset and self.following.keys().isdisjoint(graph.support([in_reset]))
            ]
            gold, gate = (
                FourStateWord(
                    *(tuple(graph.and_(asserted, word[i]) for i in positions) for word in value)
                )
                for value in (port.gold, port.gate)
            )
            if positions:
                yield self._compare(Watch.RESET, port.name, gold, gate)

    def _compare(
        self, watch: Watch, name: str, gold: FourStateWord, gate: FourStateWord
    ) -> OutputPair:
        def where_defined(word: Word) -> Word:
            return tuple(map(self.graph.and_, word, inverted(gold.unknown)))

        values = where_defined(gold.bits), where_defined(gate.bits)
        no_new_x = (FALSE,) * len(gate.unknown), where_defined(gate.unknown)
        goals = tuple(goal for goal in (values, no_new_x) if goal[0] != goal[1])
        return OutputPair(watch, name, gold, gate, goals)


def influencing(graph: Graph, following: Mapping[int, int], roots: Iterable[int]) -> list[int]:
    """The state variables that the literals depend on, in any number of steps."""
    seen = graph.sequential_cone(roots, lambda bit: (following.get(bit, FALSE),))
    return [state for state in following if state >> 1 in seen]
