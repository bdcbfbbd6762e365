"""Superfluous bits: counters that turn back long before their declared width."""

import functools
import re
from collections.abc import Iterator, Sequence

from rtlevolve.design.slang import Span
from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.trial.bench import bench_for
from rtlevolve.rewrite.view.cones import FLOP, MUX, wires_below
from rtlevolve.rewrite.view.dataflow import COMPARISONS, MIRRORED, Assignment, Expr, Module, Signal
from rtlevolve.rewrite.view.loops import linear
from rtlevolve.rewrite.view.sizes import Atom, Size, widest
from rtlevolve.rewrite.writing.writer import Writer


@rule()
def narrow_counter(module: Module) -> Iterator[Rewrite]:
    """integer k; ... k <= k == 8 ? 0 : k + 1;  ->  reg [3:0] k;"""
    for signal in module.signals:
        if signal.array or signal.is_array or not signal.drivers:
            continue
        if not all(each.kind == "nonblocking" and each.whole for each in signal.drivers):
            continue
        values = [leaf for each in signal.drivers for leaf in _choices(each.value)]
        if (most := _greatest(module, signal, values)) is None:
            continue
        bits = max(most.value.bit_length(), 1)
        if (spare := signal.size.value - bits) < 2:
            continue
        if (bench := bench_for(module)) is None or bench.of(signal).max() <= most.value:
            size = Size(bits) if most.fixed else Size.of(Atom(f"$clog2({most + 1})", bits))
            yield Rewrite(
                f"Count `{signal.name}` in {bits} bits",
                "Its higher bits stay zero, which synthesis cannot see.",
                spare * (FLOP + MUX),
                signal.declarator,
                functools.partial(_write_narrow, signal, values, size),
            )


def _choices(value: Expr) -> list[Expr]:
    value = value.written
    return [*_choices(value.args[1]), *_choices(value.args[2])] if value.op == "?:" else [value]


def _greatest(module: Module, counter: Signal, values: Sequence[Expr]) -> Size | None:
    """A guess, from the constants that it is given and those that end its count."""
    limits, counts = [], False
    for value in values:
        if (found := linear(value, counter)) is None or found[1] not in (0, 1):
            return None
        amount, step = found[0], found[0].value * found[1]
        if not found[1]:
            limits.append(amount)
        elif step:
            tests = (node for guard in value.guards for node in wires_below(guard.condition))
            if guarding := list(_bounds(tests, counter)):
                limits += [bound + amount - 1 for bound in guarding if step > 0]
            elif step > 0 and _restarts(counter) and (all_ := [*_bounds(module.find(), counter)]):
                limits += [bound + amount for bound in all_]  # it takes the step that ends it
            else:
                return None
            counts = True
    return widest(*limits) if counts and limits and min(s.value for s in limits) >= 0 else None


def _bounds(nodes: Iterator[Expr], counter: Signal) -> Iterator[Size]:
    """For each test of the counter against a constant, the least value that ends a count up."""
    for node in (each for each in nodes if each.op in COMPARISONS):
        a, b = (arg.written for arg in node.args)
        op, bound = (node.op, b.amount) if a.signal is counter else (MIRRORED[node.op], a.amount)
        if bound is not None and counter in (a.signal, b.signal):
            yield bound + int(op in ("<=", ">"))


def _restarts(counter: Signal) -> bool:
    """More than a reset gives it a constant."""
    return any(
        each.value.written.op == "const" and len(each.guards) > 1 for each in counter.drivers
    )


def _write_narrow(signal: Signal, values: Sequence[Expr], size: Size, writer: Writer) -> None:
    writer.know(signal.size, size)
    if declared := _declared_type(signal, writer):
        kind = "logic" if writer.layout.uses_logic else "reg"
        writer.replace_text(declared, f"{kind} [{size - 1}:0]")
        return
    for value in values:
        if value.op in ("+", "-"):
            low = writer.term(value, size)
            low = writer.exact(low, f"{signal.name}_next")
            writer.replace(value, writer.resize(low, signal.size))


def _declared_type(signal: Signal, writer: Writer) -> Span | None:
    """Its text, if the signal has it to itself and no use would then be of the wrong width."""
    item, name = signal.declaration.span if signal.declaration else None, signal.declarator
    if item is None or name is None or signal.direction or signal.initial:
        return None
    code = writer.layout.code
    kind = re.compile(r"(integer|int|(reg|logic)\s*\[[^\]]*\])\s*").fullmatch(
        code, item.start, name.start
    )
    uses = [_around(read) for read in signal.reads]
    partners = [arg.written for use in uses if use for arg in use.args]
    partners += [leaf for each in signal.drivers for leaf in _choices(each.value)]
    plain = all(use and _is_own_use(use, signal) for use in uses) and not any(
        each.op == "const" and each.width > 1 and not re.fullmatch(r"\d+|'0", each.text or "")
        for each in partners
    )
    alone = code[name.end : item.end].strip() == ";"
    return Span(item.path, *kind.span(1)) if kind and plain and alone else None


def _around(read: Expr) -> Expr | None:
    return _around(read.parent) if read.parent and read.parent.implicit else read.parent


def _is_own_use(use: Expr, counter: Signal) -> bool:
    steps = isinstance(use.owner, Assignment) and counter in use.owner.signals
    return use.signals() == [counter] and (use.op in COMPARISONS or steps)
