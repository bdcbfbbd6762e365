"""Proves that the IR and Yosys read a design alike. The two share nothing but the source."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from rtlevolve.equiv.combinational.portfolio import EnginePortfolio
from rtlevolve.equiv.combinational.problem import Answer, Fails, Holds, OutOfTimeError, Workspace
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import indices
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.build import build
from rtlevolve.hdl.ir.circuit import Circuit, Flop
from rtlevolve.hdl.ir.gates import Gates
from rtlevolve.hdl.ir.nodes import Node
from rtlevolve.hdl.ir.operators import bits_of
from rtlevolve.hdl.ir.source import Bits
from rtlevolve.hdl.logic.arithmetic import inverted
from rtlevolve.hdl.logic.graph import AND, FALSE, MUX, TRUE, Graph, Word
from rtlevolve.hdl.logic.solver import Solver
from rtlevolve.hdl.logic.substitution import Substitution
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.operators import FourStateWord
from rtlevolve.hdl.reading.system import Domain, Freedom, TransitionSystem

_SECONDS = 10
_CONFLICTS = 5000
_ARBITRARY = (Freedom.CHOICE, Freedom.UNDRIVEN, Freedom.UNLOADED)


@dataclass(frozen=True)
class Agreement:
    """Of the outputs, and of each register's clock, reset, power-up value and next value."""

    different: tuple[str, ...]
    undecided: tuple[str, ...]

    @property
    def is_proved(self) -> bool:
        return not (self.different or self.undecided)


def compare_readings(design: Design, seconds: float = 30) -> Agreement:
    """What a boundary gives is shared, and so is the value that stands in for an x."""
    comparison = _Comparison(build(design), build_system(design), time.monotonic() + seconds)
    answers = list(comparison.answers())
    return Agreement(
        tuple(what for what, answer in answers if isinstance(answer, Fails)),
        tuple(what for what, answer in answers if answer is None),
    )


def second_opinion(design: Design) -> tuple[str | None, bool]:
    """One line on where the readings part or could not be compared, and whether they surely part.

    Each side draws its own boundaries, so a difference is sure only where there are none, and where
    every register was matched.
    """
    agreement = compare_readings(design, _SECONDS)
    if agreement.is_proved:
        return None, False
    has_gaps = agreement.undecided or build(design).boundaries or build_system(design).boundaries
    if not has_gaps:
        return f"Yosys and slang read {agreement.different[0]} differently", True
    part = (*agreement.different, *agreement.undecided)[0]
    return f"Yosys's reading of {part} was not proved equal to slang's", False


class _Comparison:
    """Registers are cut points, so no induction is needed, and the claim covers every state."""

    def __init__(self, circuit: Circuit, system: TransitionSystem, deadline: float) -> None:
        assert circuit.source
        self._circuit, self._source, self._system = circuit, circuit.source, system
        self._graph = Graph()
        pulses = (Freedom.PULSE, Freedom.GLITCH)
        quiet = {bit: FALSE for key, bit in system.free.items() if key.why in pulses}
        quiet |= {flop.state: FALSE for flop in system.flops if flop.tracks_unknown}
        # A word of a memory that is never written is a constant in the IR.
        idle = (flop for flop in system.flops if flop.loaded == flop.state)
        quiet |= {f.state: f.initial for f in idle if f.initial is not None}
        self._copy = Substitution(system.graph, quiet, into=self._graph).word
        self._gates, self._solver = Gates(self._graph), Solver(self._graph)
        self._divisions: set[Node] = {n for n in circuit.nodes if isinstance(n, ir.Division)}
        self._portfolio = EnginePortfolio(Workspace(self._graph, deadline))
        self._flops = {flop.held: flop for flop in system.flops if not flop.tracks_unknown}
        self._trackers = {(f.register, f.index): f.loaded for f in system.flops if f.tracks_unknown}
        free = system.free.items()
        loose = (bit for key, bit in free if key.why in _ARBITRARY or key.name == "z")
        self._unsure = {bit >> 1: TRUE for bit in self._copy(loose)}

    def answers(self) -> Iterator[tuple[str, Answer]]:
        circuit, system, words = self._circuit, self._system, self._gates.words
        for name, node in circuit.inputs.items():
            words[node] = self._copy(system.inputs[name])
        shown = {leaf: self._find(bits) for leaf, bits in self._source.bits.items()}
        words.update({leaf: self._copy(found.bits) for leaf, found in shown.items() if found})
        self._share_named_signals()
        for name, output in circuit.outputs.items():
            theirs = FourStateWord(system.signals[name], system.unknown[name])
            yield f"output {name}", self._equal(output, theirs)
        for register, flop in circuit.registers.items():
            if (found := shown[register]) and (clock := self._domain(flop)):
                for what, answer in self._same_register(flop, clock, found.bits):
                    yield f"the {what} of register {register.name}", answer
            else:
                yield f"register {register.name}", None

    def _same_register(self, flop: Flop, clock: Domain, bits: Word) -> Iterator[tuple[str, Answer]]:
        # Yosys drops the bits that nothing reads, and makes constants of others.
        theirs = [self._flops.get(bit) for bit in bits]
        absent = tuple(FALSE if each else TRUE for each in theirs)
        loaded = tuple(each.loaded if each else FALSE for each in theirs)
        is_x = tuple(
            self._trackers.get((f.register, f.index), FALSE) if f else TRUE for f in theirs
        )
        yield "next value", self._equal(flop.next, FourStateWord(loaded, is_x))
        stored = ir.Opaque(f"stored {bits}", len(bits))
        self._gates.words[stored] = self._copy(each.state if each else FALSE for each in theirs)
        visible = ir.Select(flop.reset, ir.Const(flop.reset_value, len(bits)), stored)
        yield "reset", self._equal(visible, FourStateWord(bits, absent))
        initial = bits_of(flop.initial or ir.Unknown(len(bits)))
        for each, bit in zip(theirs, initial, strict=True):
            if each and (each.domain, each.initial) != (clock, getattr(bit, "value", None)):
                yield "clock or power-up value", Fails(frozenset())
                return

    def _domain(self, flop: Flop) -> Domain | None:
        (bit,) = self._gates[flop.clock]
        for name, theirs in self._system.input_bits.items():
            if self._copy((theirs,)) == (bit & ~1,):
                return Domain(name, flop.rising != bool(bit & 1))
        return None

    def _share_named_signals(self) -> None:
        """What reads a proved signal is built on Yosys's gates, so that proofs stay local."""
        signals: dict[Node, Bits] = {}
        for signal in self._source.signals.values():
            for low, width in {(piece.low, piece.node.width) for piece in signal.drivers}:
                node = self._source.resolve(ir.Slice(signal.wire, low, width))
                signals.setdefault(node, Bits(signal, low, width))
        for node in self._circuit.nodes:
            found = self._find(signals[node]) if node in signals and node.operands else None
            if found and isinstance(self._equal(node, found, thorough=False), Holds):
                self._gates.words[node] = self._copy(found.bits)

    def _equal(self, node: Node, value: FourStateWord, *, thorough: bool = True) -> Answer:
        if time.monotonic() > self._portfolio.space.deadline:
            return None
        # By zero the standard gives x, and Yosys whatever its divider does.
        divisions = self._divisions.intersection(ir.cone([node])) if self._divisions else ()
        is_legal = self._graph.all(
            self._graph.any(self._gates[each.operands[1]]) for each in divisions
        )
        defined = [self._graph.and_(bit, is_legal) for bit in inverted(self._undefined(value))]
        sides = (self._gates[node], self._copy(value.bits))
        ours, theirs = (tuple(map(self._graph.and_, side, defined)) for side in sides)
        # One solver serves all the small questions, which differ only near their ends.
        differs = self._graph.differ(theirs, ours)
        if differs == FALSE or self._solver.satisfiable([differs], _CONFLICTS) is False:
            return Holds()
        try:
            return self._portfolio.decide(theirs, ours, (), thorough=thorough)
        except OutOfTimeError:
            return None

    def _undefined(self, value: FourStateWord) -> Word:
        """Where a bit is x, floats, or may depend on which way a condition that is x goes."""
        graph, unsure = self._graph, self._unsure
        bits, unknown = map(self._copy, value)
        for number in graph.cone((*bits, *unknown), unsure, in_gates=True) if unsure else ():
            kind, a, b, _ = graph.nodes[number]
            flags = [unsure.get(literal >> 1, FALSE) for literal in graph.fanins(number)]
            if kind == AND:
                may_be_set = map(graph.or_, (a, b), flags)
                unsure[number] = graph.all((graph.any(flags), *may_be_set))
            elif kind == MUX:
                unsure[number] = graph.or_(flags[0], graph.mux(a, flags[1], flags[2]))
            else:
                unsure[number] = graph.any(flags)
        return tuple(
            graph.any((flag, unsure.get(bit >> 1, FALSE), unsure.get(flag >> 1, FALSE)))
            for bit, flag in zip(bits, unknown, strict=True)
        )

    def _find(self, bits: Bits) -> FourStateWord | None:
        """Yosys's value of some bits, and where it is x. It may hold an array word by word."""
        system, path = self._system, bits.signal.path
        names, shape = [path], bits.signal.symbol.type
        while names[0] not in system.signals and shape.isUnpackedArray:
            names = [f"{name}[{i}]" for name in names for i in indices(shape.fixedRange)]
            shape = shape.arrayElementType
        if not all(name in system.signals for name in names):
            return None
        word, unknown = (
            tuple(bit for name in reversed(names) for bit in table[name])
            for table in (system.signals, system.unknown)
        )
        is_whole = len(word) == bits.signal.width
        return FourStateWord(word, unknown).part(bits.low, bits.width) if is_whole else None
