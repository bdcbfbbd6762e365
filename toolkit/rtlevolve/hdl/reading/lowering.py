"""Evaluates a netlist's cells into a transition system."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from rtlevolve.core.digest import digest
from rtlevolve.hdl.logic.arithmetic import constant, inverted
from rtlevolve.hdl.logic.graph import AND, FALSE, RESULT, TRUE, VARIABLE, Graph, Word
from rtlevolve.hdl.logic.signatures import Signatures
from rtlevolve.hdl.logic.solver import Solver
from rtlevolve.hdl.logic.substitution import Substitution
from rtlevolve.hdl.reading.netlist import FROZEN, SHORTED, NetName, WordCell, WordNetlist
from rtlevolve.hdl.reading.operators import MEANINGS, FourStateWord, choose, known, spoiled
from rtlevolve.hdl.reading.rtlil import FLOATING, ONE, UNKNOWN, ZERO, constant_bits
from rtlevolve.hdl.reading.schedule import LOOP, schedule
from rtlevolve.hdl.reading.system import (
    Boundary,
    Domain,
    Freedom,
    FreeValue,
    StateBit,
    Storage,
    TransitionSystem,
    WordLevel,
)

_FLOPS = ("$dff", "$dffe", "$adff", "$adffe", "$aldff", "$aldffe")
_DESCRIPTIONS = {
    "$dlatch": "the latch",
    "$mem_v2": "the memory",
    "$mux": "a tri-state driver in",
    "$pmux": "a tri-state driver in",
    "$tribuf": "a tri-state driver in",
    "$_TBUF_": "a tri-state driver in",
    FROZEN: "the block that sets",
    SHORTED: "the several drivers of",
    LOOP: "the combinational loop through",
}


@dataclass(frozen=True)
class SourceView:
    """What lowering needs to know of the source text."""

    text_at: Callable[[str], str]
    """From a cell's src attribute to its line of source."""
    has_parallel_cases: bool
    """The source promises that some case items never overlap; where they do, that gives x."""
    written_x: Collection[str] = ()
    """The signals that may be given an x that the source writes."""
    box_parameters: Mapping[str, str] = field(default_factory=dict)


def lower(netlist: WordNetlist, reading: SourceView) -> TransitionSystem:
    cells = schedule(netlist, _combinational_inputs)
    # Yosys fills unreachable branches with x. Most designs have no other x, which one quick
    # pass shows; only the rest need a flop to track each x and a choice for each condition.
    quick = _Lowering(netlist, cells, reading, None)
    if not quick.can_be_unknown():
        return quick.system
    tracked: set[int] = set()
    while True:
        full = _Lowering(netlist, cells, reading, tracked)
        if not (more := full.untracked_unknown_flops()):
            return full.system
        tracked |= more


def _is_judged(cell: WordCell) -> bool:
    drives_z = cell.kind in ("$mux", "$pmux") and FLOATING in cell.inputs["A"] + cell.inputs["B"]
    return cell.kind in MEANINGS and not drives_z


def _combinational_inputs(cell: WordCell) -> Iterable[int]:
    if cell.kind in _FLOPS:
        return [net for pin in ("ARST", "ALOAD", "AD") for net in cell.inputs.get(pin, ())]
    return [net for nets in cell.inputs.values() for net in nets] if _is_judged(cell) else ()


@dataclass
class _Register:
    cell: WordCell
    state: FourStateWord
    now: FourStateWord
    cleared: int
    forced: int
    reset_value: Word
    next_unknown: Word = field(default=())


class _Lowering:
    """With `tracked` None, an x condition spoils its result. Else those Q nets may hold x."""

    def __init__(
        self,
        netlist: WordNetlist,
        cells: list[WordCell],
        reading: SourceView,
        tracked: Collection[int] | None,
    ) -> None:
        self._netlist, self._reading, self._tracked = netlist, reading, tracked
        graph = self._graph = Graph()
        self._solver, self._signatures = Solver(graph), Signatures(graph)
        self._bits = {ZERO: FALSE, ONE: TRUE, UNKNOWN: FALSE, FLOATING: FALSE}
        self._unknown = {UNKNOWN: TRUE, FLOATING: TRUE}
        self._free: dict[FreeValue, int] = {}
        self._names: dict[int, str] = {}
        self._taken: Counter[object] = Counter()
        self._registers: list[_Register] = []
        self._flops: list[StateBit] = []
        self._storage: dict[WordCell, Storage] = {}
        self._boundaries: dict[str, Boundary] = {}
        self._latches: dict[int, tuple[WordCell, int]] = {}
        self._unknown_sinks: set[int] = set()
        self._out_of_range: set[FreeValue] = set()
        self._gates_clocks = False
        inputs = {name: graph.variables(len(nets)) for name, nets in netlist.inputs.items()}
        signals: dict[str, Word] = {}
        unknown: dict[str, Word] = {}
        for name, bits in inputs.items():
            self._set(netlist.inputs[name], known(bits))
        ports_only = TransitionSystem(graph, netlist.ports, inputs, {}, {}, (), {}, {})
        self._input_names = {bit: name for name, bit in ports_only.input_bits.items()}
        self._names.update(self._input_names)
        opaque = [entry for cell in cells if (entry := self._evaluate(cell))]
        for key, cell, outputs in opaque:
            self._close_boundary(key, cell, outputs)
        for register in self._registers:
            self._close_register(register)
        for name, nets in netlist.signals.items():
            value = self._output(nets) if name in netlist.ports else self._get(nets)
            signals[name], unknown[name] = value
        flops, boundaries = tuple(self._flops), self._boundaries
        self.system = TransitionSystem(
            graph,
            netlist.ports,
            inputs,
            signals,
            unknown,
            flops,
            boundaries,
            self._free,
            self._out_of_range,
            self._gates_clocks,
            WordLevel(netlist, cells, self._bits, self._storage, {c: k for k, c, _ in opaque}),
        )

    def can_be_unknown(self) -> bool:
        live = {flop.state for flop in self.system.live(self.system.outputs).flops}
        registers = (zip(r.state.bits, r.next_unknown, strict=True) for r in self._registers)
        stored = any(flag for bits in registers for state, flag in bits if state in live)
        return stored or any(self._unknown_sinks)

    def untracked_unknown_flops(self) -> set[int]:
        return {
            net
            for register in self._registers
            for net, flag in zip(register.cell.outputs["Q"], register.next_unknown, strict=True)
            if flag and net not in (self._tracked or ())
        }

    def _get(self, nets: list[int]) -> FourStateWord:
        for net in nets:
            if net not in self._bits and (name := self._netlist.unloaded.get(net)):
                self._bits[net] = self._free_bit(Freedom.UNLOADED, *name)
            elif net not in self._bits:
                # Frozen, so no licence: a proof must hold whether it is x or has any value.
                label = self._netlist.label(net)
                self._bits[net] = self._free_bit(Freedom.UNDRIVEN, label)
                self._unknown[net] = self._free_bit(Freedom.UNDRIVEN, label, "is x")
        bits, unknown = self._bits, self._unknown
        return FourStateWord(
            tuple([bits[n] for n in nets]), tuple([unknown.get(n, FALSE) for n in nets])
        )

    def _set(self, nets: list[int], value: FourStateWord) -> None:
        self._bits.update(zip(nets, value.bits, strict=True))
        if any(value.unknown):
            self._unknown.update(zip(nets, value.unknown, strict=True))

    def _output(self, nets: list[int]) -> FourStateWord:
        """A port that floats is not x: another driver may rely on that, so it must stay."""
        value = self._settled(self._get(nets))
        undriven = {bit for key, bit in self._free.items() if key.why is Freedom.UNDRIVEN}
        bits, unknown = list(value.bits), list(value.unknown)
        for position, net in enumerate(nets):
            if net == FLOATING:
                bits[position] = self._free_bit(Freedom.OPAQUE, "z")
            if net == FLOATING or bits[position] in undriven:
                unknown[position] = FALSE
        self._unknown_sinks.update(unknown)
        return FourStateWord(tuple(bits), tuple(unknown))

    def _settled(self, value: FourStateWord) -> FourStateWord:
        """The same value, without the x flags that can never be true."""
        flags = [flag for flag in dict.fromkeys(value.unknown) if flag > TRUE]
        unseen = (f for f, seen in zip(flags, self._signatures.of(flags), strict=True) if not seen)
        never = {f for f in unseen if self._solver.satisfiable([f], conflicts=2000) is False}
        return FourStateWord(
            value.bits, tuple(FALSE if flag in never else flag for flag in value.unknown)
        )

    def _free_bit(self, why: Freedom, name: str, detail: str = "") -> int:
        key = FreeValue(why, name, detail)
        if key not in self._free:
            self._free[key] = self._graph.variable()
            self._names[self._free[key]] = repr(key)
        return self._free[key]

    def _ordinal(self, key: object) -> int:
        self._taken[key] += 1
        return self._taken[key]

    def _evaluate(self, cell: WordCell) -> tuple[str, WordCell, Word] | None:
        """Give the cell's outputs their values. A boundary is returned, to be closed later."""
        if cell.kind in _FLOPS and self._open_register(cell):
            return None
        if not _is_judged(cell):
            return self._open_boundary(cell)
        graph = self._graph
        pins = {pin: self._get(nets) for pin, nets in cell.inputs.items()}
        spoils = FALSE
        if cell.kind in ("$pmux", "$bwmux") or (cell.kind == "$mux" and "$proc" in cell.name):
            pins["S"], spoils = self._decided(cell, pins["S"], is_branch=True)
        if cell.kind == "$pmux" and self._reading.has_parallel_cases:
            seen = FALSE
            for select in pins["S"].bits:
                spoils, seen = graph.or_(spoils, graph.and_(seen, select)), graph.or_(seen, select)
        value = MEANINGS[cell.kind](graph, cell, pins, len(cell.outputs["Y"]))
        if cell.kind in ("$div", "$mod") and (is_zero := graph.any(pins["B"].bits) ^ 1):
            # No licence either: it may be x, or whatever a divider gives.
            is_x = graph.and_(is_zero, self._free_bit(Freedom.OPAQUE, "a division by zero"))
            spoils = graph.or_(spoils, is_x)
        if cell.kind in ("$eqx", "$nex"):
            any_x = graph.any(pins["A"].unknown + pins["B"].unknown)
            result, spoils = self._decided(cell, FourStateWord(value.bits[:1], (any_x,)))
            value = result.resized(len(value.bits), False)
        self._set(cell.outputs["Y"], spoiled(graph, value, spoils) if spoils else value)
        return None

    def _decided(
        self, cell: WordCell, condition: FourStateWord, *, is_branch: bool = False
    ) -> tuple[FourStateWord, int]:
        """On x, simulation takes the else branch and synthesis takes either: allow for both."""
        if self._tracked is None:
            return known(condition.bits), self._graph.any(condition.unknown)
        bits = list(condition.bits)
        for position, flag in enumerate(self._settled(condition).unknown):
            if flag:
                text = self._reading.text_at(cell.source)
                detail = f"{cell.scope} {self._ordinal((cell.scope, text))}"
                choice = self._free_bit(Freedom.CHOICE, text, detail)
                bits[position] = self._graph.mux(flag, bits[position], choice)
                is_if = is_branch and "casex" not in text and cell.kind != "$pmux"
                if is_if and cell.inputs["S"][position] not in self._not_simulated:
                    self._out_of_range.add(FreeValue(Freedom.CHOICE, text, detail))
        return known(tuple(bits)), FALSE

    @functools.cached_property
    def _not_simulated(self) -> set[int]:
        """The conditions that a written x may reach, and those of a case's items."""
        signals = self._netlist.signals
        nets = [net for name in self._reading.written_x for net in signals.get(name, ())]
        readers = defaultdict(list)
        for cell in self._netlist.cells if nets else ():
            for net in {net for pin in cell.inputs.values() for net in pin if net > ONE}:
                readers[net].append(cell)
        reached = {UNKNOWN, *nets}
        for net in nets:
            outputs = (
                n for cell in readers.pop(net, ()) for pin in cell.outputs.values() for n in pin
            )
            nets += (new := set(outputs) - reached)
            reached |= new
        items = (c for c in self._netlist.cells if "$procmux" in c.name and "S" not in c.inputs)
        return reached.union(*(cell.outputs["Y"] for cell in items))

    def _active(self, cell: WordCell, pin: str) -> FourStateWord:
        value = self._get(cell.inputs[pin])
        return (
            value
            if cell.number(f"{pin}_POLARITY")
            else FourStateWord(inverted(value.bits), value[1])
        )

    def _flop_names(self, cell: WordCell) -> list[NetName]:
        return [
            self._netlist.name_of(net) or NetName(cell.name, position, position, None)
            for position, net in enumerate(cell.targets)
        ]

    def _open_register(self, cell: WordCell) -> bool:
        graph, nets = self._graph, cell.outputs["Q"]
        forced, reset_value = FALSE, constant(0, len(nets))
        if pin := next((pin for pin in ("ARST", "ALOAD") if pin in cell.inputs), None):
            loaded = self._get(
                cell.inputs.get("AD") or constant_bits(cell.parameters["ARST_VALUE"])
            )
            (forced,), (unsure,) = self._active(cell, pin)
            if unsure or any(loaded.unknown) or max(loaded.bits) > TRUE:
                return False
            reset_value = loaded.bits
        flags = tuple(graph.variable() if net in (self._tracked or ()) else FALSE for net in nets)
        state = FourStateWord(graph.variables(len(nets)), flags)
        for bit, name in zip(state.bits, self._flop_names(cell), strict=True):
            self._names[bit] = f"{name.wire}[{name.index}]"
        cleared = graph.or_(forced, self._pulse(forced))
        now = choose(graph, cleared, FALSE, state, known(reset_value))
        self._set(nets, now)
        self._registers.append(_Register(cell, state, now, cleared, forced, reset_value))
        return True

    def _pulse(self, reset: int) -> int:
        if reset <= TRUE:
            return FALSE
        if name := self._input_names.get(reset & ~1):
            return self._free_bit(Freedom.PULSE, name, str(reset & 1 ^ 1))
        return self._free_bit(Freedom.GLITCH, self._freeze(reset, "an asynchronous reset"))

    def _close_register(self, register: _Register) -> None:
        graph, cell, now = self._graph, register.cell, register.now
        domain, enable = self._domain(self._active(cell, "CLK"))
        spoils = FALSE
        if "EN" in cell.inputs:
            condition, spoils = self._decided(cell, self._active(cell, "EN"))
            enable = FourStateWord((graph.and_(enable.bits[0], condition.bits[0]),), enable.unknown)
        enable, unsure = self._decided(cell, enable)
        loaded = choose(graph, enable.bits[0], FALSE, now, self._get(cell.inputs["D"]))
        loaded = spoiled(graph, loaded, graph.or_(spoils, unsure))
        loaded = choose(graph, register.forced, FALSE, loaded, known(register.reset_value))
        loaded = self._settled(loaded)
        register.next_unknown = loaded.unknown
        controls = register.cleared, register.forced, enable.bits[0]
        self._storage[cell] = Storage(register.state.bits, *controls)
        for i, name in enumerate(self._flop_names(cell)):
            place = (name.wire, name.index, name.position)
            state, flag = register.state.bits[i], register.state.unknown[i]
            self._flops.append(
                StateBit(*place, state, now.bits[i], loaded.bits[i], domain, name.initial)
            )
            if flag:
                tracker = StateBit(*place, flag, now.unknown[i], loaded.unknown[i], domain, 0, True)
                self._flops.append(tracker)

    def _domain(self, clock: FourStateWord) -> tuple[Domain, FourStateWord]:
        """The clock behind any latch-based gates, and the enable that those amount to."""
        graph, (edge,) = self._graph, clock.bits
        enable, unsure = TRUE, clock.unknown[0]
        while gate := self._clock_gate(edge):
            (edge, opened), self._gates_clocks = gate, True
            enable, unsure = (
                graph.and_(enable, opened.bits[0]),
                graph.or_(unsure, opened.unknown[0]),
            )
        name = self._input_names.get(edge & ~1) or self._freeze(edge & ~1, "a clock")
        return Domain(name, not edge & 1), FourStateWord((enable,), (unsure,))

    def _clock_gate(self, edge: int) -> tuple[int, FourStateWord] | None:
        kind, a, b, _ = self._graph.nodes[edge >> 1]
        if kind == AND and not edge & 1:
            for clock, held in ((a, b), (b, a)):
                latch, position = self._latches.get(held & ~1, (None, 0))
                if latch and self._active(latch, "EN") == known((clock ^ 1,)):
                    (bit,), unknown = self._get(latch.inputs["D"]).part(position, 1)
                    while_open = Substitution(self._graph, {clock: FALSE}).word
                    return clock, FourStateWord(
                        while_open((bit ^ (held & 1),)), while_open(unknown)
                    )
        return None

    def _freeze(self, literal: int, role: str) -> str:
        """Logic whose glitches count is known by its structure, so a rewrite cannot alter it."""
        keys = {0: ""}
        for number in self._graph.cone([literal], in_gates=True):
            kind, *fanins = self._graph.nodes[number]
            parts = [(keys[bit >> 1], bit & 1) for bit in fanins[: 1 if kind == RESULT else 3]]
            name = self._names.get(2 * number) if kind == VARIABLE else None
            keys[number] = digest(kind, name, sorted(parts) if kind == AND else parts)
        key = f"logic {keys[literal >> 1]}{literal & 1}"
        description = f"the logic that makes {role}"
        self._boundaries[key] = Boundary(description, "", (literal,), (FALSE,), (), True)
        return key

    def _open_boundary(self, cell: WordCell) -> tuple[str, WordCell, Word]:
        if cell.targets and cell.kind[0] == "$":
            name = self._netlist.label(cell.targets[0])
        elif "$" in cell.name.removeprefix(cell.scope)[:1]:
            name = cell.scope[:-1] or "the top module"
        else:
            name = cell.name
        what = _DESCRIPTIONS.get(cell.kind, "the storage" if cell.targets else "the black box")
        key = f"{what} {name} {self._ordinal((what, name))}"
        nets = [net for _, nets in sorted(cell.outputs.items()) for net in nets]
        outputs = tuple(self._free_bit(Freedom.OPAQUE, key, str(i)) for i in range(len(nets)))
        self._set(nets, known(outputs))
        if cell.kind == "$dlatch":
            self._latches.update({bit: (cell, i) for i, bit in enumerate(outputs)})
        return key, cell, outputs

    def _close_boundary(self, key: str, cell: WordCell, outputs: Word) -> None:
        pins = {pin: self._get(nets) for pin, nets in sorted(cell.inputs.items())}
        if cell.kind == "$mem_v2":
            self._ignore_idle_writes(cell, pins)
        bits = tuple(bit for value in pins.values() for bit in value.bits)
        value = self._settled(
            FourStateWord(bits, tuple(x for pin in pins.values() for x in pin.unknown))
        )
        self._unknown_sinks.update(value.unknown)
        floating = {pin: [net == FLOATING for net in nets] for pin, nets in cell.inputs.items()}
        widths = {pin: len(nets) for pin, nets in cell.outputs.items()}
        initial = [name.initial for name in self._flop_names(cell)]
        kind = self._reading.box_parameters.get(cell.name, (cell.kind, dict(cell.parameters)))
        signature = digest(kind, floating, widths, initial)
        matters = cell.kind[0] != "$" or cell.kind.startswith("$paramod")
        description = key.rpartition(" ")[0]
        clocks = tuple(
            Domain(self._input_names[bit], bool(cell.number(f"{pin}_POLARITY") >> port & 1))
            for pin in ("CLK", "WR_CLK")
            if pin in pins and cell.kind[0] == "$"
            for port, bit in enumerate(pins[pin].bits)
            if bit in self._input_names
        )
        self._boundaries[key] = Boundary(description, signature, *value, outputs, matters, clocks)

    def _ignore_idle_writes(self, memory: WordCell, pins: dict[str, FourStateWord]) -> None:
        graph, width, enables = self._graph, memory.number("WIDTH"), pins["WR_EN"].bits
        writing = [
            graph.any(enables[start : start + width])
            for start in range(0, len(enables), width)
            for _ in range(memory.number("ABITS"))
        ]
        for pin, mask in (("WR_DATA", enables), ("WR_ADDR", writing)):
            pins[pin] = FourStateWord(*(tuple(map(graph.and_, word, mask)) for word in pins[pin]))
