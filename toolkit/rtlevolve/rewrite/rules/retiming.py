"""Registers: move them across logic to the narrowest cut, at the same latency."""

import functools
from collections.abc import Iterator, Mapping, Sequence

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.trial.bench import bench_for
from rtlevolve.rewrite.trial.frame import Change, Frame
from rtlevolve.rewrite.trial.operators import Lanes
from rtlevolve.rewrite.view.cones import FLOP, MUX, area, is_editable, is_steady, private_cone
from rtlevolve.rewrite.view.dataflow import Assignment, Expr, Module, Signal
from rtlevolve.rewrite.view.ranges import ranges_of
from rtlevolve.rewrite.view.registers import Register, plain_registers
from rtlevolve.rewrite.writing.draft import Wire, named
from rtlevolve.rewrite.writing.phrases import shown
from rtlevolve.rewrite.writing.statements import add_after, remove, replace_by_lines
from rtlevolve.rewrite.writing.terms import UnwritableError, constant
from rtlevolve.rewrite.writing.writer import Writer, name_for

_MOST_CUTS = 2


@rule()
def register_result(module: Module) -> Iterator[Rewrite]:
    """p <= x; q <= y; ... p + q  ->  sum_q <= x + y; ... sum_q"""
    registers = plain_registers(module)
    cuts = []
    for node in module.find() if registers else ():
        if is_editable(node) and area(node) and (found := _stage_before(node, registers)):
            stage, _ = found
            saved = sum(_stored_bits(module, each.load.value) for each in stage)
            if (saved := saved - _stored_bits(module, node)) > 0:
                cuts.append((saved * (FLOP + MUX * bool(stage[0].enables)), node, found))
    taken: dict[Signal, int] = {}
    for gain, node, (stage, wires) in sorted(cuts, key=lambda cut: -cut[0]):
        first = stage[0].signal
        taken[first] = taken.get(first, 0) + 1
        if taken[first] <= _MOST_CUTS and (start := _reset_value(module, node, stage)) is not None:
            names = ", ".join(f"`{each.signal.name}`" for each in stage[:4])
            yield Rewrite(
                f"Register {shown(node)} in place of {names}{' and others' * (len(stage) > 4)}",
                "The result takes fewer flip-flops than its operands, at the same latency.",
                gain,
                node.span,
                functools.partial(_write_result, node, stage, wires, start),
                alone=True,
            )


@rule()
def register_operands(module: Module) -> Iterator[Rewrite]:
    """p <= a * 3 + 10;  ->  a_q <= a; ... p = a_q * 3 + 10"""
    for register in plain_registers(module).values():
        cone = _logic_before(register.load.value)
        wires = _wires(cone)
        operands = list(dict.fromkeys(n.signal for n in cone if n.signal and n.signal not in wires))
        if register.reset or not operands or not all(map(is_steady, operands)):
            continue
        saved = _stored_bits(module, register.load.value) - sum(s.size.value for s in operands)
        if saved > 0 and register.signal not in operands and any(map(area, cone)):
            yield Rewrite(
                f"Register the operands of `{register.signal.name}` in place of their result",
                "The operands take fewer flip-flops than the result, at the same latency.",
                saved * (FLOP + MUX * bool(register.enables)),
                register.load.span,
                functools.partial(_write_operands, register, operands, cone),
            )


def _stored_bits(module: Module, value: Expr) -> int:
    """Synthesis keeps no flip-flop for a bit that is constant or a copy of the sign."""
    return min(ranges_of(module).of(value).tightest(value.width).bits, value.room.value)


def _logic_before(root: Expr) -> list[Expr]:
    """The nodes that only the root needs, as far back as registers and shared signals."""
    cone = set(private_cone([root]))
    found = list(root.walk())
    for node in found:
        definition = node.signal.definition if node.signal else None
        owner = definition.owner if definition else None
        by_wire = isinstance(owner, Assignment) and owner.process is None
        if definition and by_wire and definition in cone and definition not in found:
            found += definition.walk()
    return found


def _wires(cone: Sequence[Expr]) -> list[Signal]:
    """Those that the cone defines, each after the ones that it reads."""
    ordered: dict[Signal, None] = {}

    def visit(expr: Expr) -> None:
        for signal in expr.signals():
            if signal not in ordered and signal.definition and signal.definition in cone:
                visit(signal.definition)
                ordered[signal] = None

    visit(cone[0])
    return list(ordered)


def _stage_before(
    root: Expr, registers: Mapping[Signal, Register]
) -> tuple[list[Register], list[Signal]] | None:
    """The registers of one stage that nothing but the root reads, and the wires in between."""
    cone = _logic_before(root)
    wires = _wires(cone)
    sources = dict.fromkeys(n.signal for n in cone if n.signal and n.signal not in wires)
    stage = [registers[each] for each in sources if each in registers and not each.direction]
    if len(stage) < len(sources) or len({each.timing for each in stage}) != 1:
        return None
    inside = set(cone)
    return (stage, wires) if all(inside.issuperset(each.reads) for each in sources) else None


def _reset_value(module: Module, root: Expr, stage: Sequence[Register]) -> int | None:
    """What the root is while the stage is reset."""
    values = {read: each.reset.value for each in stage if each.reset for read in each.signal.reads}
    if not values:
        return 0

    def at_reset(frame: Frame, read: Expr) -> Lanes:
        return frame.value(values[read])

    bench = bench_for(module)
    frame = bench and bench.with_change(Change(dict.fromkeys(values, at_reset)))
    return int(frame.seen[root][0]) if frame and root in frame.seen else None


def _renamed(writer: Writer, root: Expr, names: Mapping[Signal, str]) -> str:
    """The expression's text, reading other signals."""
    if root.span is None:
        raise UnwritableError("the expression comes from a macro")
    text, start = writer.module.text_of(root.span), root.span.start
    reads = {(n.span, n.signal) for n in root.walk() if n.signal and n.signal in names}
    for span, signal in sorted(reads, key=lambda read: -read[0].start if read[0] else 0):
        at = text.find(signal.name, span.start - start) if span else -1
        if at < 0:
            raise UnwritableError("a read has no text of its own")
        text = text[:at] + names[signal] + text[at + len(signal.name) :]
    return text if "//" in text else " ".join(text.split())


def _declare(writer: Writer, name: str, like: Signal | Expr) -> None:
    if isinstance(like, Signal) and not (like.lsb and like.lsb.same(0)):
        raise UnwritableError("the signal's bits are not numbered from zero")
    size = like.size if isinstance(like, Signal) else like.room
    kind = "logic" if writer.layout.uses_logic else "reg"
    writer.lines([f"{kind} {Wire(name, size, '', like.signed).type}{name};"])


def _write_result(
    root: Expr, stage: Sequence[Register], wires: Sequence[Signal], start: int, writer: Writer
) -> None:
    names: dict[Signal, str] = {}
    moved = [(each.signal, each.load.value) for each in stage]
    for signal, value in moved + [(wire, wire.definition) for wire in wires if wire.definition]:
        if not (signal.lsb and signal.lsb.same(0)):
            raise UnwritableError("the signal's bits are not numbered from zero")
        text = _renamed(writer, value, {} if signal.is_register else names)
        names[signal] = writer.wire(
            f"{signal.name}_d", named(text, signal.size), signal.signed
        ).text
    extends = any(node.implicit and node.width > node.args[0].width for node in root.walk())
    if extends and not root.signed and all(signal.signed for signal in root.signals()):
        raise UnwritableError("the expression's sign comes from its context")
    name, last = writer.fresh(f"{name_for(root)}_q"), stage[-1]
    _declare(writer, name, root)
    writer.place_before(last.load.item)
    writer.replace(root, named(name, root.room, root.signed))
    replace_by_lines(writer, last.load, [f"{name} <= {_renamed(writer, root, names)};"])
    if last.reset:
        replace_by_lines(writer, last.reset, [f"{name} <= {constant(start, root.room)};"])
    remove(writer, [driver for each in stage[:-1] for driver in each.signal.drivers])


def _write_operands(
    register: Register, operands: Sequence[Signal], cone: Sequence[Expr], writer: Writer
) -> None:
    names = {each: writer.fresh(f"{each.name}_q") for each in operands}
    for signal, name in names.items():
        _declare(writer, name, signal)
    load = register.load
    for node in cone:
        if node.signal in names and node.signal and node.owner is not load:
            writer.replace(node, named(names[node.signal], node.size, node.signed))
    writer.place_before(load.item)
    replace_by_lines(writer, load, [f"{name} <= {signal.name};" for signal, name in names.items()])
    keyword = "always_comb" if "always_comb" in writer.layout.mentions else "always @*"
    value = _renamed(writer, load.value, names)
    add_after(writer, register.process, [f"{keyword} {register.signal.name} = {value};"])
