"""Clock-domain crossings, marked or not. A proof knows nothing of metastability or glitches."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from rtlevolve.core.digest import digest
from rtlevolve.equiv.verdict import Refused
from rtlevolve.hdl.logic.graph import AND, MUX, RESULT, VARIABLE, Graph, Word
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.reading.system import Freedom, StateBit, TransitionSystem

_SAYS_CROSSING = re.compile(r"sync|meta|cdc", re.IGNORECASE)
_SAYS_CLOCK = re.compile(r"(?:\w*_)?[a-z]?(?:clk|clock)\d*(?:_(?:i|in))?", re.IGNORECASE)
_MOST_GATE_PINS = 4
_MOST_STAGES = 4
_MOST_SAMPLERS = 2
_MOST_DATA = 3
_DEEPEST_GATING = 6


class Crossings:
    """Those of one design. Flops are known by name, so that two designs can be compared."""

    def __init__(self, system: TransitionSystem, clocking: Clocking) -> None:
        self.system, self._graph, self._clocking = system, system.graph, clocking
        self._live = system.live(system.outputs)
        self.flops = {f.state: f for f in self._live.flops if not f.tracks_unknown}
        self._supports: dict[int, set[int]] = {}

    @cached_property
    def names(self) -> Mapping[int, str]:
        names = {bit: name for name, bit in self.system.input_bits.items()}
        names |= {bit: repr(key) for key, bit in self.system.free.items()}
        return names | {flop.state: _bit_name(flop) for flop in self.system.flops}

    @cached_property
    def logic(self) -> Mapping[str, str]:
        """Each flop, output or boundary that mixes domains, and the structure that does so."""
        return {
            name: self._structure(roots, self._clocks, foreign)
            for name, (roots, foreign) in self._between_domains.items()
        }

    @cached_property
    def chains(self) -> list[list[StateBit]]:
        """Synchronisers: flops in a row, the first of which samples what may be asynchronous."""
        pairs = [
            (first, second)
            for first, followers in self._passed_to.items()
            if self._may_be_first(self.flops[first])
            for second in followers
            if self._follows(self.flops[first], second)
        ]
        if not pairs:
            return []
        rows = [self._row(self.flops[first], second) for first, second in pairs]
        sampled = {bit for first, second, *_ in rows for bit in self._data(first, second)}
        readers = self.readers(sampled | {flop.state for row in rows for flop in row})
        # Arithmetic on a first stage spreads each bit to many readers; an edge detector does not.
        busy = {row[0].state for row in rows if len(readers[row[0].state]) > _MOST_SAMPLERS}
        staged = {flop.state for row in rows for flop in row} - (busy - {r[1].state for r in rows})
        mixed = {flop.register for state, flop in self.flops.items() if state not in staged}
        samplers = Counter(
            first.register
            for first, second, *_ in rows
            if self._data(first, second) & self._outside
        )
        chains = []
        for row in rows:
            register = row[0].register
            is_bus, is_lone = register not in mixed, samplers[register] == 1
            if self._is_synchroniser(row[0], row[1], readers, is_bus=is_bus, is_lone=is_lone):
                shared = (n for n in range(1, len(row)) if len(readers[row[n].state]) > 1)
                chains.append(row[: next(shared, len(row)) + 1])
        return chains

    @cached_property
    def registers(self) -> list[str]:
        """Those that launch, capture or synchronise. They keep their declarations and values."""
        states = {flop.state for chain in self.chains for flop in chain}
        for name, (roots, foreign) in self._between_domains.items():
            states.update(
                bit for bit in self._graph.support(roots) if self._clocks[bit >> 1] & foreign
            )
            states.add(self.states.get(name, 0))
        found = {self.flops[state].register for state in states & self.flops.keys()}
        return sorted(found & self.system.signals.keys())

    @cached_property
    def states(self) -> Mapping[str, int]:
        return {_bit_name(flop): state for state, flop in self.flops.items()}

    def readers(self, variables: Collection[int]) -> Mapping[int, set[str]]:
        """The other flops, the outputs and the boundaries that each variable reaches at once."""
        order = list(variables)
        masks = self._spread(
            {bit: 1 << place for place, bit in enumerate(order)}, self._sinks.values()
        )
        readers: dict[int, set[str]] = {bit: set() for bit in order}
        for name, roots in self._sinks.items():
            mask = _union(masks, roots)
            while mask:
                bit, mask = order[(mask & -mask).bit_length() - 1], mask & mask - 1
                readers[bit] |= {name} - {self.names[bit]}
        return readers

    def support(self, flop: StateBit) -> set[int]:
        if flop.loaded not in self._supports:
            self._supports[flop.loaded] = set(self._graph.support([flop.loaded]))
        return self._supports[flop.loaded]

    @cached_property
    def _sinks(self) -> Mapping[str, Word]:
        sinks: dict[str, Word] = {_bit_name(f): (f.loaded, f.held) for f in self.flops.values()}
        groups = {f"output {name}": bits for name, bits in self.system.outputs.items()}
        groups |= {key: boundary.inputs for key, boundary in self._live.boundaries.items()}
        for name, bits in groups.items():
            sinks |= {f"{name}, bit {position}": (bit,) for position, bit in enumerate(bits)}
        return sinks

    @cached_property
    def _clock_masks(self) -> Mapping[str, int]:
        """A bit for each domain, which a gated clock shares with its source."""
        domains = {flop.domain for flop in self.flops.values()} | self.system.boundary_clocks
        sources = {domain.clock: self._ungated(domain.clock) for domain in domains}
        order = sorted(set(sources.values()))
        return {clock: 1 << order.index(source) for clock, source in sources.items()}

    @cached_property
    def _clock_inputs(self) -> set[int]:
        stated = {clock.name for clock in self._clocking.clocks}
        inputs = self.system.input_bits.items()
        return {bit for name, bit in inputs if name in stated or _SAYS_CLOCK.fullmatch(name)}

    def _ungated(self, clock: str) -> str:
        """The one clock input that reaches it through logic or gating cells, or else itself."""
        if (logic := self.system.boundaries.get(clock)) is None:
            return clock
        cells = {
            boundary.outputs[0]: boundary.inputs
            for boundary in self.system.boundaries.values()
            if len(boundary.outputs) == 1 and 1 < len(boundary.inputs) <= _MOST_GATE_PINS
        }
        sources = self._graph.support(logic.inputs)
        for bit in sources:
            sources += set(self._graph.support(cells.get(bit, ()))) - set(sources)
        clocks = self._clock_inputs.intersection(sources)
        return self.names[clocks.pop()] if len(clocks) == 1 else clock

    @cached_property
    def clock_logic(self) -> Mapping[str, str]:
        """The structure of each latch's enable, and of whatever else is made from a clock."""
        latches = (
            each for each in self._live.boundaries.items() if each[0].startswith("the latch")
        )
        enables = {f"{key}, bit {len(latch.inputs) - 1}" for key, latch in latches}
        sinks = {name: bits for name, bits in self._sinks.items() if name not in self.states}
        masks = self._spread(dict.fromkeys(self._clock_inputs, 1), sinks.values())
        everything = defaultdict[int, int](lambda: 1)
        return {
            name: self._structure(roots, everything, 1)
            for name, roots in sinks.items()
            if (name in enables or _union(masks, roots))
            and self._graph.nodes[roots[0] >> 1][0] != VARIABLE
        }

    @cached_property
    def _clocks(self) -> Mapping[int, int]:
        """For each node, the clocks that launch it."""
        masks = {state: self._clock_masks[f.domain.clock] for state, f in self.flops.items()}
        for boundary in self._live.boundaries.values():
            mask = sum({self._clock_masks[domain.clock] for domain in boundary.clocks})
            masks |= dict.fromkeys(boundary.outputs, mask)
        return self._spread(masks, self._sinks.values())

    @cached_property
    def _between_domains(self) -> Mapping[str, tuple[Word, int]]:
        """Each sink that mixes domains: its logic, and the clocks that are foreign to it."""
        found = {}
        for name, roots in self._sinks.items() if len(set(self._clock_masks.values())) > 1 else ():
            mask = _union(self._clocks, roots)
            if flop := self.flops.get(self.states.get(name, 0)):
                mask &= ~self._clock_masks[flop.domain.clock]
            if mask.bit_count() > (flop is None):
                found[name] = roots, mask
        return found

    def _spread(self, masks: Mapping[int, int], sinks: Iterable[Word]) -> Mapping[int, int]:
        """For each node, the union of the masks of the variables that it depends on."""
        spread = defaultdict(int, {bit >> 1: mask for bit, mask in masks.items()})
        roots = (bit for word in sinks if masks for bit in word)
        for number in self._graph.cone(roots, in_gates=True):
            if self._graph.nodes[number][0] != VARIABLE:
                spread[number] = _union(spread, self._graph.fanins(number))
        return spread

    def _structure(self, roots: Word, masks: Mapping[int, int], foreign: int) -> str:
        """Of the gates on paths from another domain. What feeds them in their own may change."""
        keys: dict[int, str] = {}

        def key(bit: int) -> tuple[str, int]:
            return (keys[bit >> 1], bit & 1) if bit >> 1 in keys else ("", 0)

        for number in self._graph.cone(roots, in_gates=True):
            if masks[number] & foreign:
                kind = self._graph.nodes[number][0]
                parts = list(map(key, self._graph.fanins(number)))
                parts = parts if kind == MUX else sorted(parts)
                keys[number] = digest(kind, self.names.get(2 * number), parts)
        return digest(list(map(key, roots)))

    @cached_property
    def _passed_to(self) -> Mapping[int, list[StateBit]]:
        """For each flop, those of its clock that load it through nothing but gating."""
        passed, masks = defaultdict(list), self._clock_masks
        for flop in self.flops.values():
            for state in self.flops.keys() & _gated(self._graph, flop.loaded) - {flop.state}:
                if masks[self.flops[state].domain.clock] == masks[flop.domain.clock]:
                    passed[state].append(flop)
        return passed

    @cached_property
    def _outside(self) -> set[int]:
        """What may change at any moment: inputs, and the outputs of black boxes."""
        opaque = (bit for key, bit in self.system.free.items() if key.why is Freedom.OPAQUE)
        return {*self.system.input_bits.values(), *opaque}

    @cached_property
    def _resets(self) -> set[int]:
        pulses = (Freedom.PULSE, Freedom.GLITCH)
        inputs = (self.system.input_bits.get(reset.name, 0) for reset in self._clocking.resets)
        return {*inputs, *(bit for key, bit in self.system.free.items() if key.why in pulses)}

    def _may_be_first(self, flop: StateBit) -> bool:
        sources = _gated(self._graph, flop.loaded)
        return (
            _bit_name(flop) in self._between_domains
            or len(self.system.registers[flop.register]) <= _MOST_STAGES
            or not self._outside.isdisjoint(sources - self._resets)
            or (flop.held != flop.state and sources <= _gated(self._graph, flop.held))
        )

    def _follows(self, first: StateBit, second: StateBit) -> bool:
        """It loads the first, under no control that the first does not have."""
        controls = self.support(second) - {first.state, second.state} - self._resets
        if second.state in self.support(second) and not controls:
            return False  # The first sets or clears it.
        return controls <= self.support(first) or bool(_SAYS_CROSSING.search(first.register))

    def _row(self, first: StateBit, second: StateBit) -> list[StateBit]:
        row = [first, second]
        while len(row) < _MOST_STAGES or _SAYS_CROSSING.search(row[-1].register):
            after = (f for f in self._passed_to.get(row[-1].state, ()) if f not in row)
            if (flop := next((f for f in after if self._follows(row[-1], f)), None)) is None:
                break
            row.append(flop)
        return row

    def _data(self, first: StateBit, second: StateBit) -> set[int]:
        return self.support(first) - self.support(second) - {first.state}

    def _is_synchroniser(
        self,
        first: StateBit,
        second: StateBit,
        readers: Mapping[int, set[str]],
        *,
        is_bus: bool,
        is_lone: bool,
    ) -> bool:
        """Its register `is_bus` if all bits are in rows, and `is_lone` if just one samples."""
        data, has_enable = self._data(first, second), first.state in self.support(first)
        if _bit_name(first) in self._between_domains:
            return True
        if not data:
            # It synchronises a reset, unless it loads the value that it is reset to.
            return first.held != first.state and not has_enable and bool(self.support(first))
        outside = data & self._outside
        if outside and _SAYS_CROSSING.search(first.register):
            return True
        if self._is_state_machine(first, second, readers) or self._mixes_operands(first, data):
            return False
        # An input that many flops sample must already be synchronous.
        rare = [bit for bit in outside if len(readers[bit] & self.states.keys()) <= _MOST_SAMPLERS]
        wires = {bit for bit in outside if self.names[bit] in self.system.inputs}
        if wires.intersection(rare) or (rare and is_lone and len(outside - wires) == 1):
            return len(data) <= _MOST_DATA  # A lone wire, such as a button or a serial line.
        return bool(rare) and is_bus and len(data - self._resets) < _MOST_DATA

    def _is_state_machine(
        self, first: StateBit, second: StateBit, readers: Mapping[int, set[str]]
    ) -> bool:
        """Its first flop is decoded at once into every bit of its register, and they into it."""
        register = self.system.registers[first.register]
        others = {self.names[state] for state in register} - {_bit_name(first)}
        is_decoded = others <= readers[first.state] and set(register) <= self.support(first)
        return is_decoded and second.state in register and len(register) > _MOST_STAGES

    def _mixes_operands(self, first: StateBit, data: set[int]) -> bool:
        """It loads the parity of bits of several buses that feed arithmetic, as a sign does."""
        data = data - self._resets
        buses = [bits for bits in self.system.inputs.values() if not data.isdisjoint(bits)]
        if len(buses) < max(len(data), 2) or data & _gated(self._graph, first.loaded):
            return False
        return not any(map(self._operands.isdisjoint, buses))

    @cached_property
    def _operands(self) -> set[int]:
        """The variables that reach a flop through a sum or a product."""
        graph = self._graph
        cone = graph.cone(flop.loaded for flop in self.flops.values())
        return set(graph.support(2 * n for n in cone if graph.nodes[n][0] == RESULT))


def screen_crossings(gold: Crossings, gate: Crossings) -> Refused | None:
    for name in {**gold.logic, **gate.logic}:
        if gold.logic.get(name) != gate.logic.get(name):
            return Refused(f"the rewrite changes the clock-domain crossing into {name}")
    for name, structure in gold.clock_logic.items():
        if gate.clock_logic.get(name) != structure:
            return Refused(f"the rewrite changes the logic before {name}, whose glitches count")
    for chain in _changed_chains(gold, gate):
        stages = " -> ".join(map(_bit_name, chain))
        return Refused(f"the rewrite changes the flops {stages}, which may be a synchroniser")
    return None


def _changed_chains(gold: Crossings, gate: Crossings) -> Iterator[list[StateBit]]:
    """Each stage stays, and nothing new reads a value that may be metastable."""
    if not gold.chains:
        return
    unsettled = {
        gold.names[bit]: chain
        for chain in gold.chains
        for bit in (
            *gold.support(chain[0]) - gold.support(chain[1]),
            *(f.state for f in chain[:-1]),
        )
        if bit not in gold.flops or gold.flops[bit] in chain
    }
    for chain in gold.chains:
        for flop in chain:
            twin = gate.flops.get(gate.states.get(_bit_name(flop), 0))
            if twin is None or twin.domain != flop.domain:
                yield chain
    old, new = (_readers_by_name(side, unsettled) for side in (gold, gate))
    yield from (chain for name, chain in unsettled.items() if old[name] != new.get(name))


def _readers_by_name(side: Crossings, names: Collection[str]) -> dict[str, set[str]]:
    readers = side.readers([bit for bit, name in side.names.items() if name in names])
    return {side.names[bit]: found for bit, found in readers.items()}


def _gated(graph: Graph, literal: int) -> set[int]:
    """The variables that reach a literal through a few enables, clears and selects."""
    found, level = set(), {literal >> 1}
    for _ in range(_DEEPEST_GATING + 1):
        nodes = [(number, *graph.nodes[number]) for number in level]
        found |= {2 * number for number, kind, *_ in nodes if kind == VARIABLE}
        arms = {AND: slice(0, 2), MUX: slice(1, 3)}
        level = {bit >> 1 for _, kind, *fanins in nodes for bit in fanins[arms.get(kind, slice(0))]}
    return found


def _union(masks: Mapping[int, int], literals: Word) -> int:
    mask = 0
    for literal in literals:
        mask |= masks[literal >> 1]
    return mask


def _bit_name(flop: StateBit) -> str:
    return f"{flop.register}[{flop.index}]" + " (is x)" * flop.tracks_unknown
