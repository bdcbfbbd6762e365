"""Finds procedural code that a simulator runs differently from what synthesis builds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pyslang import ast

from rtlevolve.equiv.screen import misreadings
from rtlevolve.equiv.screen.dataflow import start_fault
from rtlevolve.equiv.screen.feedback import FeedbackLoops
from rtlevolve.equiv.screen.lvalues import Bits, add, common, without
from rtlevolve.equiv.screen.processes import Process, Processes
from rtlevolve.hdl.elaboration.closure import expanded
from rtlevolve.hdl.elaboration.elaborated import code_of
from rtlevolve.hdl.reading.accepted import doubtful


@dataclass(frozen=True)
class Hazard:
    what: str
    text: str
    """Tells this one from others of its kind, wherever in the file it stands."""
    symbol: Any = field(compare=False)
    """Where it stands."""
    may_be_dropped: bool = False
    """Since what synthesis builds is one of the ways in which a simulator may run it."""


def hazards_in(design: Processes) -> list[Hazard]:
    """One for each time that its text is elaborated, in a branch that is taken or not."""
    return list({(each, each.symbol): each for each in _hazards(design)}.values())


def _misread(found: misreadings.Found) -> Iterator[Hazard]:
    for what, node, symbol in found:
        yield Hazard(what, expanded(node or symbol.syntax), symbol)


def _driven_inputs(design: Processes) -> Iterator[Hazard]:
    """A simulator then lets the port drive what it is connected to."""
    ports = (port for module in design.modules.values() for port in module.body.portList)
    plain = (port for port in ports if port.kind == ast.SymbolKind.Port)
    inputs = {port.internalSymbol for port in plain if port.direction.name == "In"}
    for process in design.all:
        for target in (each for each in process.targets() if each in inputs):
            what = f"a driver of the input port {target.name}"
            yield Hazard(what, _text([process.symbol]), process.symbol)


def unsure_processes(design: Processes) -> Iterator[tuple[Process, str]]:
    """Those whose outputs a simulator may compute otherwise than the circuit that we read."""
    # By text, as slang may have taken another of several like instances to stand for them.
    doubts = defaultdict(list)
    for owner, what in (
        *doubtful(code := code_of(design.parsed)),
        *misreadings.widths_in_doubt(code),
    ):
        doubts[owner.syntax].append(what)
    called = design.wiring_with_calls()
    wiring = (each for each in design.all if each.kind == "Wiring") if doubts else called
    for process in (*design.blocks, *wiring):
        if (
            process.kind == "Wiring"
            and not doubts[process.symbol.syntax]
            and not process.has_calls()
        ):
            continue
        routines = process.effects.routines
        faults = [*process.effects.faults, *doubts[process.symbol.syntax]]
        for body in (*process.code, *(routine.body for routine in routines)):
            faults += misreadings.sliding_updates(body)
        for routine in routines:
            faults += [*design.routines.called[routine].faults, *doubts[routine.syntax]]
        if process.kind == "Wiring":
            # A call there runs again only if an argument of its own changes.
            faults += _hidden(design.routines.read_by(routines))
        elif not process.is_clocked:
            faults += _in_combinational(process, design)
        yield from ((process, what) for what in sorted(set(faults)))


def _hazards(design: Processes) -> Iterator[Hazard]:
    for process, what in unsure_processes(design):
        text = _text([process.symbol, *process.effects.routines])
        yield Hazard(what, text, process.symbol)
    for variable in design.variables:
        if fault := start_fault(variable):
            yield Hazard(fault, _text([variable]), variable)
    yield from _misread(misreadings.by_simulators(design))
    yield from _driven_inputs(design)
    yield from _races(design)
    yield from _rival_writers(design)
    yield from _late_clocks(design)
    feedback = FeedbackLoops(design)
    for module in design.modules.values():
        for what, block in feedback.found_in(module):
            # Common in working designs, so the block's text is left free.
            yield Hazard(what, module.body.name, block.symbol, may_be_dropped=True)


def _in_combinational(process: Process, design: Processes) -> Iterator[str]:
    """Synthesis takes a block to run whenever an input changes, and to keep nothing."""
    effects = process.effects
    for name in _names(effects.stale):
        yield f"a combinational block that reads {name} before it sets it"
    inputs = without(effects.reads, effects.blocking)
    for idle in effects.idle:
        add(inputs, without(without(idle.reads, idle.blocking), effects.blocking))
    for name in _names(effects.rescheduled & inputs.keys()):
        yield f"a combinational block that wakes itself by setting {name} twice"

    live = without(effects.reads, effects.blocking)
    named = effects.named.union(*(idle.named for idle in effects.idle))
    hidden = (live.keys() - effects.named) | (inputs.keys() - named)
    if process.kind in ("AlwaysComb", "AlwaysLatch"):
        # It wakes for what its functions read, but not its tasks, nor for what it sets itself.
        tasks = [each for each in effects.routines if each.subroutineKind.name == "Task"]
        yield from _hidden(hidden & design.routines.read_by(tasks))
        for name in _names(common(inputs, effects.nonblocking)):
            yield f"an always_comb that reads {name}, which it sets by a nonblocking assignment"
    elif process.events:
        if missing := _names(without(inputs, process.listed())):
            yield f"an event list that lacks {missing[0]}"
    elif not isinstance(process.timing, ast.ImplicitEventControl):
        yield "an always block that does not start with an event list"
    else:
        yield from _hidden(hidden)
        written = effects.blocking | effects.nonblocking
        waking = without(live, effects.nonblocking).keys() & effects.named
        if written and all(_is_fixed(each, design) for each in waking):
            yield "an always @* that reads nothing that changes, and so never runs"


def _hidden(variables: set[Any]) -> Iterator[str]:
    if names := ", ".join(_names(variables)):
        yield f"a function or task that uses {names} without taking it as an argument"


def _is_fixed(variable: Any, design: Processes) -> bool:
    """A declared value is in place before any block starts to wait."""
    if variable.kind != ast.SymbolKind.Variable or variable.initializer is None:
        return False
    return not any(
        variable in each.effects.blocking | each.effects.nonblocking for each in design.all
    )


def _races(design: Processes) -> Iterator[Hazard]:
    """A reader at the same edge sees the old or the new value, as the simulator's order has it."""
    writers = [
        (each, written)
        for each in design.blocks
        if each.is_clocked
        if (written := _all(each, "blocking"))
    ]
    readers: defaultdict[Any, list[tuple[Process, int]]] = defaultdict(list)
    for process in design.all if writers else ():
        for variable, mask in _all(process, "reads").items():
            readers[variable].append((process, mask))
    for writer, written in writers:
        for variable, bits in written.items():
            others = [
                each for each, read in readers[variable] if each is not writer and read & bits
            ]
            if others or variable in design.ports:
                what = f"a race: {variable.name} is set by a blocking assignment at a clock edge"
                text = "a port " * (variable in design.ports) + _text(p.symbol for p in others)
                yield Hazard(what, text, writer.symbol)


def _rival_writers(design: Processes) -> Iterator[Hazard]:
    """Synthesis gives each block a port of the memory, and one of them the last word."""
    written = Bits()
    for block in (each for each in design.blocks if each.is_clocked):
        arrays = {
            v: bits for v, bits in block.effects.nonblocking.items() if v.type.isUnpackedArray
        }
        for name in _names(common(arrays, written)):
            yield Hazard(
                f"a race: two clocked blocks may write one word of {name}", "", block.symbol
            )
        add(written, arrays)


def _late_clocks(design: Processes) -> Iterator[Hazard]:
    """Such a clock's edge comes after the data that the first clock's edge has launched."""
    blocks = [each for each in design.blocks if each.is_combinational]
    late = [(block, variable) for block in blocks for variable in _all(block, "nonblocking")]
    # A delay on a wire, or on its assignment, holds a clock back in the same way.
    delayed = [each for each in design.all if getattr(each.symbol, "delay", None) is not None]
    late += [(wire, variable) for wire in delayed for variable in wire.effects.blocking]
    follows: defaultdict[Any, set[Any]] = defaultdict(set)
    clocks: defaultdict[Any, set[Any]] = defaultdict(set)
    for process in design.all if late else ():
        for variable in process.edges:
            clocks[variable].add(process.symbol)
        for variable in () if process.is_clocked else process.effects.reads:
            follows[variable].update(process.effects.always_driven)
    for block, variable in late:
        # A latch, as in a clock gate, is set while the clock that it gates is still.
        reached = {variable}
        pending = [variable] if variable in block.effects.always_driven else []
        while pending:
            pending += (new := follows[pending.pop()] - reached)
            reached |= new
        if clocked := {symbol for each in reached for symbol in clocks[each]}:
            how = "after a delay" if block.kind == "Wiring" else "by a nonblocking assignment"
            what = f"a race: the clock {variable.name} is set {how}"
            yield Hazard(what, _text(clocked), block.symbol)


def _all(process: Process, part: str) -> Bits:
    """With the branches that only other parameter values take."""
    bits = Bits()
    for effects in (process.effects, *process.effects.idle):
        add(bits, getattr(effects, part))
    return bits


def _names(variables: Iterable[Any]) -> list[str]:
    return sorted({variable.name for variable in variables})


def _text(symbols: Iterable[Any]) -> str:
    return " ".join(sorted({expanded(symbol.syntax) for symbol in symbols}))
