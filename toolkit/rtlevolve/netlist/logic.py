"""The gates that may change, as a value; windows of them; and patches that replace a window."""

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rtlevolve.netlist.network import Lut, ProofRoute
from rtlevolve.ppa.liberty.library import Library
from rtlevolve.ppa.netlist import HIGH, Netlist


class Gate(NamedTuple):
    kind: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class FixedPart:
    """What never changes: ports, registers, clock and reset logic, black boxes and kept cells."""

    library: Library
    netlist: Netlist
    """Its nets are those of the input. A gate that a move adds gets nets above them."""
    anchored: frozenset[int]
    """Nets that it reads or keeps. Each goes on being driven by a cell, with the same function."""

    def around(self, gates: Sequence[Gate]) -> Netlist:
        """The gates come first, so that each has the same index in both."""
        own = self.netlist
        nets = max([own.nets - 1, *(net for gate in gates for net in gate.outputs)]) + 1
        kinds = [gate.kind for gate in gates] + own.kinds
        pins = [[*gate.inputs, *gate.outputs] for gate in gates] + own.pins
        return Netlist(nets, own.inputs, own.outputs, own.signed, kinds, pins, [], own.boxes, {})

    def area(self, gates: Iterable[Gate]) -> float:
        return sum(self.library[gate.kind].area for gate in gates)

    def tables(self, gate: Gate) -> tuple[int, ...]:
        behaviour = self.library[gate.kind].behaviour
        assert behaviour is not None
        return behaviour.outputs

    def nodes(self, gates: Iterable[Gate]) -> dict[int, Lut]:
        return {
            net: Lut(table, gate.inputs)
            for gate in gates
            for net, table in zip(gate.outputs, self.tables(gate), strict=True)
        }


@dataclass(frozen=True)
class Window:
    gates: tuple[Gate, ...]
    """Each after those that it reads."""
    outputs: tuple[int, ...]
    """Their nets that are read outside."""

    @functools.cached_property
    def inputs(self) -> tuple[int, ...]:
        driven = {net for gate in self.gates for net in gate.outputs}
        read = (net for gate in self.gates for net in gate.inputs)
        return tuple(dict.fromkeys(net for net in read if net > HIGH and net not in driven))


@dataclass(frozen=True)
class GatePatch:
    window: Window
    gates: tuple[Gate, ...]
    """Negative nets are its own."""
    aliases: Mapping[int, int] = field(default_factory=dict)
    """Outputs of the window that need no gate, since another net has their value."""
    route: ProofRoute | None = None


@dataclass(frozen=True)
class GateLogic:
    fixed: FixedPart
    gates: tuple[Gate, ...]

    @classmethod
    def parse(cls, fixed: FixedPart, text: str) -> "GateLogic":
        def nets(words: str) -> tuple[int, ...]:
            return tuple(map(int, words.split()))

        rows = (line.split(";") for line in text.splitlines())
        return cls(fixed, tuple(Gate(kind, nets(ins), nets(outs)) for outs, kind, ins in rows))

    def text(self) -> str:
        return "".join(
            f"{' '.join(map(str, outputs))};{kind};{' '.join(map(str, inputs))}\n"
            for kind, inputs, outputs in self.gates
        )

    @functools.cached_property
    def fanouts(self) -> Counter[int]:
        reads = Counter(net for gate in self.gates for net in gate.inputs)
        reads.update(self.fixed.anchored)
        return reads

    def window(self, gates: Sequence[Gate]) -> Window:
        inside = Counter(net for gate in gates for net in gate.inputs)
        driven = (net for gate in gates for net in gate.outputs)
        return Window(tuple(gates), tuple(n for n in driven if self.fanouts[n] > inside[n]))

    def patched(self, patches: Collection[GatePatch]) -> "GateLogic":
        """Windows must not overlap. The result may have a loop, which the caller must rule out."""
        removed = {gate for patch in patches for gate in patch.window.gates}
        gates = [gate for gate in self.gates if gate not in removed]
        taken = {net for gate in self.gates for net in gate.outputs}
        free = (net for net in itertools.count(self.fixed.netlist.nets) if net not in taken)
        aliases: dict[int, int] = {}
        for patch in patches:
            own = [net for gate in patch.gates for net in gate.outputs if net < 0]
            names = dict(zip(own, free, strict=False))
            gates += _renamed(patch.gates, names)
            aliases |= {net: names.get(same, same) for net, same in patch.aliases.items()}
        for net in aliases:
            for _ in aliases:
                if aliases[net] not in aliases:
                    break
                aliases[net] = aliases[aliases[net]]
        ordered = sorted(_renamed(gates, aliases), key=lambda gate: gate.outputs)
        return GateLogic(self.fixed, used_by(ordered, self.fixed.anchored))


def _renamed(gates: Iterable[Gate], names: Mapping[int, int]) -> Iterator[Gate]:
    for gate in gates:
        if names.keys().isdisjoint(gate.inputs + gate.outputs):
            yield gate
        else:
            ins, outs = (tuple(names.get(net, net) for net in nets) for nets in gate[1:])
            yield Gate(gate.kind, ins, outs)


def used_by(gates: Sequence[Gate], wanted: Iterable[int]) -> tuple[Gate, ...]:
    drivers = {net: gate for gate in gates for net in gate.outputs}
    used: set[Gate] = set()
    waiting = list(wanted)
    while waiting:
        if (gate := drivers.get(waiting.pop())) and gate not in used:
            used.add(gate)
            waiting += gate.inputs
    return tuple(gate for gate in gates if gate in used)
