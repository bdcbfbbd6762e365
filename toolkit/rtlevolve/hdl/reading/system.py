"""A design as a transition system over a graph."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from rtlevolve.hdl.logic.graph import Graph, Word
from rtlevolve.hdl.reading.netlist import WordCell, WordNetlist
from rtlevolve.hdl.reading.rtlil import RtlilWire


class Domain(NamedTuple):
    clock: str
    """An input bit as Verilog names it, or a key for the logic that makes the clock."""
    rising: bool


@dataclass(frozen=True)
class StateBit:
    register: str
    index: int
    position: int
    state: int
    """A variable: what the flop holds, before an asynchronous reset acts on it."""
    held: int
    """The next state if the clock does not tick."""
    loaded: int
    """The next state if it does."""
    domain: Domain
    initial: int | None
    tracks_unknown: bool = False
    """This is no real flop: it records whether the bit of that name holds x."""


class Freedom(Enum):
    """Why a value is free, although it is no input port."""

    PULSE = "pulse"
    """An asynchronous reset port is asserted and released between two clock edges."""
    GLITCH = "glitch"
    """The same, for a reset that logic makes."""
    CHOICE = "choice"
    """What a condition that is x comes to."""
    OPAQUE = "opaque"
    """What comes out of a boundary."""
    UNDRIVEN = "undriven"
    UNLOADED = "unloaded"
    """A bit of a memory that nothing writes or loads. It is the same in every cycle."""


class FreeValue(NamedTuple):
    """Two designs share the values that have equal keys."""

    why: Freedom
    name: str
    detail: str = ""


@dataclass(frozen=True)
class Boundary:
    """Something that is not judged. A rewrite must keep it and feed it the same values."""

    description: str
    signature: str
    inputs: Word
    unknown: Word
    outputs: Word
    always_matters: bool
    clocks: tuple[Domain, ...] = ()


@dataclass(frozen=True)
class Live:
    """The part of a system that some signals depend on, in any number of cycles."""

    flops: tuple[StateBit, ...]
    boundaries: Mapping[str, Boundary]
    free: Mapping[FreeValue, int]


class Storage(NamedTuple):
    state: Word
    cleared: int
    """An asynchronous reset is asserted, or has pulsed since the last edge."""
    forced: int
    """It is asserted at the edge."""
    enable: int


@dataclass(frozen=True)
class WordLevel:
    """The operators that a system was lowered from, which still show how x spreads."""

    netlist: WordNetlist
    cells: list[WordCell]
    """Each after those that it reads within a cycle."""
    bits: Mapping[int, int]
    """The literal of each net."""
    registers: Mapping[WordCell, Storage]
    boundaries: Mapping[WordCell, str]


@dataclass(frozen=True, eq=False)
class TransitionSystem:
    graph: Graph
    ports: Mapping[str, RtlilWire]
    inputs: Mapping[str, Word]
    signals: Mapping[str, Word]
    """Every named net, by its dotted path below the top."""
    unknown: Mapping[str, Word]
    """For each signal, where it is x. Power-up values do not count as x."""
    flops: tuple[StateBit, ...]
    boundaries: Mapping[str, Boundary]
    free: Mapping[FreeValue, int]
    out_of_range: Collection[FreeValue] = ()
    """The choices whose x can come only of a select out of range. A simulator takes each as 0."""
    gates_clocks: bool = False
    """Some flop's enable stands for a latch-based clock gate."""
    words: WordLevel | None = field(default=None, repr=False)

    @cached_property
    def outputs(self) -> Mapping[str, Word]:
        names = (name for name, port in self.ports.items() if port.direction != "input")
        return {name: self.signals[name] for name in names}

    @cached_property
    def registers(self) -> Mapping[str, Word]:
        registers: dict[str, Word] = {}
        for flop in sorted(self.flops, key=lambda flop: flop.position):
            if not flop.tracks_unknown:
                registers[flop.register] = (*registers.get(flop.register, ()), flop.state)
        return registers

    @cached_property
    def input_bits(self) -> Mapping[str, int]:
        """Each bit of each input, as Verilog names it."""
        return {
            name if len(bits) == 1 else f"{name}[{index}]": bit
            for name, bits in self.inputs.items()
            for index, bit in zip(self.ports[name].indices, bits, strict=True)
        }

    @cached_property
    def boundary_clocks(self) -> frozenset[Domain]:
        return frozenset(clock for b in self.boundaries.values() for clock in b.clocks)

    def live(self, names: Iterable[str]) -> Live:
        needs: dict[int, Word] = {flop.state: (flop.held, flop.loaded) for flop in self.flops}
        roots = [bit for name in names for bit in self.signals[name] + self.unknown[name]]
        for boundary in self.boundaries.values():
            needs.update(dict.fromkeys(boundary.outputs, boundary.inputs + boundary.unknown))
            if boundary.always_matters:
                roots += boundary.inputs + boundary.unknown
        seen = self.graph.sequential_cone(roots, lambda bit: needs.get(bit, ()))
        return Live(
            tuple(flop for flop in self.flops if flop.state >> 1 in seen),
            {
                key: boundary
                for key, boundary in self.boundaries.items()
                if boundary.always_matters or any(bit >> 1 in seen for bit in boundary.outputs)
            },
            {key: bit for key, bit in self.free.items() if bit >> 1 in seen},
        )
