"""Power: keep idle logic still, and idle registers unclocked."""

import functools
from collections.abc import Iterator, Sequence

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.trial.bench import bench_for
from rtlevolve.rewrite.trial.frame import Change
from rtlevolve.rewrite.trial.stimulus import resets_of
from rtlevolve.rewrite.view.cones import FLOP, area, behind, is_settled, is_steady, private_cone
from rtlevolve.rewrite.view.dataflow import Assignment, Expr, Guard, If, Module, Signal
from rtlevolve.rewrite.view.numbers import number
from rtlevolve.rewrite.view.observation import observed_under
from rtlevolve.rewrite.view.ranges import ranges_of
from rtlevolve.rewrite.view.registers import Register, plain_registers
from rtlevolve.rewrite.writing.phrases import all_of, condition, shown
from rtlevolve.rewrite.writing.statements import leaves, replace_by_lines, span_of
from rtlevolve.rewrite.writing.terms import Term, constant, repeat
from rtlevolve.rewrite.writing.writer import Writer, name_for

_WORTH_STILLING = 12
"""The least area, in full adders, whose switching repays a row of gates."""
_IDLE_SHARE = 0.2
_FEWEST_GATED_BITS = 4
_MOST_ENABLES = 8
_STILL = "Held at zero while the result is not used, so that the logic behind stays still"


@rule(saves="power")
def isolate_operand(module: Module) -> Iterator[Rewrite]:
    """if (en) q <= a * b;  ->  if (en) q <= (a & {W{en}}) * b;"""
    for node in module.find("*", "/", "%", "<<", ">>", ">>>"):
        if area(node) < _WORTH_STILLING or not (guards := _needed_when(module, node)):
            continue
        sides = [n for n in (0, 1) if _switches(node.args[n]) and not _masked(node.args[n])]
        choices = [[side] for side in sides if node.op == "*"] + [sides] * (len(sides) > 1)
        for chosen in choices or [sides] * bool(sides):
            operands = [node.args[side].written for side in chosen]
            stored = all(signal.is_register for each in operands for signal in each.signals())
            yield Rewrite(
                f"Still {' and '.join(map(shown, operands))} while {shown(node)} is not used",
                "The operator switches only in the cycles that need its result.",
                area(node) * _IDLE_SHARE * (0.3 if stored else 1),
                node.span,
                functools.partial(_write_masks, operands, guards),
                comment=_STILL,
                variant=str(chosen),
            )


@rule(saves="power")
def isolate_inputs(module: Module) -> Iterator[Rewrite]:
    """Every input of the logic behind an enable is masked by it"""
    for test in module.statements:
        if not isinstance(test, If) or test.otherwise or not test.then or test.item.scope:
            continue
        guards = _usable(module, test.then.guards)
        loads = [each for each in leaves(test) if isinstance(each, Assignment) and each.clocked]
        cone = private_cone(
            [each.value for each in loads if any(map(area, private_cone([each.value])))]
        )
        reads = [
            node
            for node in cone
            if node.signal
            and node.signal.direction == "input"
            and node.signal.size.value > 1
            and node.signal not in behind(guard.condition for guard in guards)
            and not (node.parent and _masked(node.parent))
        ]
        if guards and reads and (worth := sum(map(area, cone))) >= _WORTH_STILLING:
            yield Rewrite(
                f"Still the inputs behind {shown(test.condition)} while it is low",
                "The logic switches only in the cycles whose result is stored.",
                worth * _IDLE_SHARE,
                test.span,
                functools.partial(_write_masks, reads, guards),
                comment=_STILL,
            )


@rule(saves="power")
def skip_zero_products(module: Module) -> Iterator[Rewrite]:
    """a * b  ->  a * (b & {W{a != 0}})"""
    for node in _products(module):
        for side in (0, 1):
            sparse, other = node.args[side].written, node.args[1 - side].written
            stored = all(signal.is_register for signal in other.signals())
            if not stored and not _masked(other) and ranges_of(module).unsigned(sparse).low == 0:
                yield Rewrite(
                    f"Still {shown(other)} while {shown(sparse)} is zero",
                    "The product is zero either way, and sparse data leave the multiplier still.",
                    area(node) * (0.04 if side else 0.08),
                    node.span,
                    functools.partial(_write_zero_skip, sparse, other),
                    variant=str(side),
                )


@rule(saves="power")
def swap_factors(module: Module) -> Iterator[Rewrite]:
    """a * b  ->  b * a"""
    for node in _products(module):
        if node.args[0].key != node.args[1].key:
            yield Rewrite(
                f"Swap the factors of {shown(node)}",
                "A multiplier treats its two inputs differently, and they are not equally busy.",
                area(node) * 0.1,
                node.span,
                functools.partial(_write_swap, node),
            )


@rule(saves="power")
def add_enable(module: Module) -> Iterator[Rewrite]:
    """q <= d;  ->  if (valid) q <= d; where no output shows the difference"""
    registers = [
        each
        for each in plain_registers(module).values()
        if not each.enables
        and not each.signal.direction
        and each.signal.size.value >= _FEWEST_GATED_BITS
    ]
    flags = _flags(module) if registers else []
    if not flags or (bench := bench_for(module)) is None:
        return
    for register in registers:
        load = register.load
        flag = next((each for each in flags if bench.hides(Change(enables={load: each}))), None)
        if flag and not bench.hides(Change({load.value: lambda frame, expr: ~frame.plain(expr)})):
            yield Rewrite(
                f"Load `{register.signal.name}` only while {shown(flag)} is high",
                "No output depends on what it takes in other cycles, so its clock can rest.",
                register.signal.size.value * FLOP * 0.5,
                load.span,
                functools.partial(_write_enable, register, flag),
            )


def _products(module: Module) -> list[Expr]:
    return [
        node
        for node in module.find("*")
        if area(node) >= _WORTH_STILLING and all(map(_switches, node.args))
    ]


def _switches(operand: Expr) -> bool:
    return number(operand).constant is None


def _masked(operand: Expr) -> bool:
    core = operand.core
    return core.op == "&" and any(arg.core.op == "repeat" for arg in core.args)


def _usable(module: Module, guards: Sequence[Guard]) -> list[Guard]:
    """Those that new wires can test. A reset is too rare to be worth a gate."""
    resets = resets_of(module).keys()
    return [
        guard
        for guard in dict.fromkeys(guards)
        if (signals := guard.condition.signals())
        and resets.isdisjoint(signals)
        and all(
            is_settled(each, getattr(guard.condition.owner, "process", None)) for each in signals
        )
    ]


def _needed_when(module: Module, node: Expr) -> list[Guard]:
    owner = node.owner
    fed: list[Signal] = owner.signals if isinstance(owner, Assignment) and not owner.clocked else []
    guards = _usable(module, observed_under(node))
    return [guard for guard in guards if behind([guard.condition]).isdisjoint(fed)]


def _flags(module: Module) -> list[Expr]:
    """One-bit signals that travel beside data or already enable something."""
    sources = [each.condition for each in module.statements if isinstance(each, If)]
    sources += [each.value for each in module.assignments if each.clocked]
    reads = {
        node.signal: node
        for source in sources
        for node in source.walk()
        if node.signal and node.op == "signal" and node.width == 1 and is_steady(node.signal)
    }
    resets = resets_of(module)
    return [node for signal, node in reads.items() if signal not in resets][:_MOST_ENABLES]


def _mask(writer: Writer, operand: Expr, live: Term) -> None:
    stem = "_".join(signal.name for signal in operand.signals()[:2])
    masked = writer.term(operand) & repeat(live, operand.size)
    writer.replace(operand, writer.wire(f"{stem}_gated", masked, operand.signed))


def _write_masks(operands: Sequence[Expr], guards: Sequence[Guard], writer: Writer) -> None:
    live = all_of([condition(writer, guard) for guard in guards])
    if len(guards) > 1:
        live = writer.wire(f"{name_for(operands[0])}_in_use", live)
    for operand in operands:
        _mask(writer, operand, live)


def _write_zero_skip(sparse: Expr, other: Expr, writer: Writer) -> None:
    value = writer.exact(writer.term(sparse), name_for(sparse))
    _mask(writer, other, value.binary("!=", constant(0, value.size)))


def _write_swap(node: Expr, writer: Writer) -> None:
    for old, new in (node.args, node.args[::-1]):
        text = writer.module.text_of(new.span) if new.span and new.written.text else None
        bare = new.written.op in ("*", "/", "%") and text and not text.startswith("(")
        writer.replace_text(old.span if text else None, f"({text})" if bare else text or "")


def _write_enable(register: Register, flag: Expr, writer: Writer) -> None:
    load = writer.module.text_of(span_of(register.load))
    replace_by_lines(writer, register.load, [f"if ({flag.text}) {load}"])
