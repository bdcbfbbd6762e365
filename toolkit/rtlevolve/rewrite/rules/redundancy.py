"""Redundancy, found by trying: drop a term, branch, enable or reset that no output shows."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rtlevolve.design.slang import Span
from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.trial.bench import Bench, bench_for
from rtlevolve.rewrite.trial.frame import Change, Frame
from rtlevolve.rewrite.trial.operators import Lanes
from rtlevolve.rewrite.view.cones import GATE, MUX, area, freed, is_steady, wires_below
from rtlevolve.rewrite.view.dataflow import COMPARISONS, Assignment, Expr, If, Module
from rtlevolve.rewrite.view.registers import Register, plain_registers
from rtlevolve.rewrite.writing.phrases import LONGEST_SHOWN, shown
from rtlevolve.rewrite.writing.statements import (
    add_after,
    clocked_process,
    keep_branch,
    leaves,
    remove,
    span_of,
)
from rtlevolve.rewrite.writing.writer import Writer

_Values = Mapping[Expr, Callable[[Frame, Expr], Lanes]]
_MOST_TRIALS = 60
_MOST_LONG_SHOTS = 3
_ENOUGH_SAMPLES = 40


@dataclass(frozen=True)
class _Guess:
    title: str
    gain: float
    at: Span | None
    values: _Values
    write: Callable[[Writer], None]
    long_shot: bool = False
    """The samples seldom exercise what it drops, and may only have missed a rare case."""
    witnesses: Sequence[Expr] = ()
    """What the samples must be seen to depend on, if not the changed values themselves."""


@rule()
def drop_term(module: Module) -> Iterator[Rewrite]:
    """s ? a : b  ->  a, and a & b  ->  a, where no output shows the difference"""
    places = _by_place(list(module.find("?:", "&&", "||", "&", "|")))
    if not places or (bench := bench_for(module)) is None:
        return
    guesses = []
    for nodes in places:
        node = nodes[0]
        for kept in (1, 2) if node.op == "?:" else (0, 1):
            stays, others = node.args[kept], [a for a in node.args if a is not node.args[kept]]
            if stays.width != node.width or any(each.written.op == "const" for each in others[:1]):
                continue
            differing = (bench.of(node) != bench.of(stays)) & bench.reached(node.guards)
            guesses.append(
                _Guess(
                    f"Reduce {shown(node)} to {shown(stays)}"
                    if len(stays.written.text or "") <= LONGEST_SHOWN
                    else f"Drop a term of {shown(node)}",
                    len(nodes) * (area(node) + freed(others)),
                    node.span,
                    dict.fromkeys(nodes, functools.partial(_operand, kept)),
                    functools.partial(_write_operand, node, stays),
                    _unexercised(differing, others[0]),
                )
            )
    yield from _survivors(bench, guesses)


@rule(saves="area")
def drop_branch(module: Module) -> Iterator[Rewrite]:
    """if (en) q <= d;  ->  q <= d; where no output shows the difference"""
    tests = {each.condition: each for each in module.statements if isinstance(each, If)}
    places = _by_place([each for each in tests if any(map(is_steady, each.signals()))])
    if not places or (bench := bench_for(module)) is None:
        return
    guesses = []
    for conditions in places:
        test = tests[conditions[0]]
        if len(test.process.events if test.process else ()) > 1 and not test.guards:
            continue  # an asynchronous reset is a part of the block's form
        for truth, kept, lost in ((1, test.then, test.otherwise), (0, test.otherwise, test.then)):
            gone = [each.value for each in leaves(lost) if isinstance(each, Assignment)]
            bits = sum(each.value.width for each in leaves(test) if isinstance(each, Assignment))
            differing = ((bench.of(test.condition) != 0) != truth) & bench.reached(test.guards)
            guesses.append(
                _Guess(
                    f"{'Always' if truth else 'Never'} take the branch on {shown(test.condition)}",
                    len(conditions) * (bits * MUX + sum(map(area, gone))),
                    test.span,
                    dict.fromkeys(conditions, functools.partial(_constant, truth)),
                    functools.partial(keep_branch, test=test, branch=kept),
                    _unexercised(differing, test.condition),
                )
            )
    yield from _survivors(bench, guesses)


@rule()
def drop_reset(module: Module) -> Iterator[Rewrite]:
    """A data register that is always loaded before it is used needs no reset"""
    registers = [
        each
        for each in plain_registers(module).values()
        if each.reset and each.signal.size.value > 1 and not each.signal.direction
    ]
    if not registers or (bench := bench_for(module)) is None:
        return
    guesses = [
        _Guess(
            f"Stop resetting `{each.signal.name}`",
            each.signal.size.value * GATE,
            each.reset.span,
            {each.reset.value: functools.partial(_as_if_not_reset, each)},
            functools.partial(_write_without_reset, each),
            witnesses=[each.load.value],
        )
        for each in registers
        if each.reset
    ]
    yield from _survivors(bench, guesses)


def _by_place(nodes: Sequence[Expr]) -> list[list[Expr]]:
    """The turns of a generate loop share their text, so they change together."""
    places: dict[Span, list[Expr]] = {}
    for node in nodes:
        if node.span:
            places.setdefault(node.span, []).append(node)
    return list(places.values())


def _unexercised(differing: Lanes, dropped: Expr) -> bool:
    if np.count_nonzero(differing) >= _ENOUGH_SAMPLES:
        return False
    return any(
        (node.op in COMPARISONS or node.op.startswith("reduce")) and node.args[0].written.width > 3
        for node in wires_below(dropped)
    )


def _survivors(bench: Bench, guesses: Sequence[_Guess]) -> Iterator[Rewrite]:
    """The guesses that the samples do not refute. Those that hold together may be joined."""
    joined: _Values = {}
    long_shots = 0
    for guess in sorted(guesses, key=lambda each: (each.long_shot, -each.gain))[:_MOST_TRIALS]:
        if long_shots == _MOST_LONG_SHOTS or not bench.hides(Change(guess.values)):
            continue
        # Where even the opposite value goes unseen, the samples say nothing.
        if bench.hides(Change(dict.fromkeys(guess.witnesses or guess.values, _opposite))):
            continue
        together = {**joined, **guess.values}
        joins = not guess.long_shot and (not joined or bench.hides(Change(together)))
        joined = together if joins else joined
        long_shots += guess.long_shot
        yield Rewrite(
            guess.title,
            "No output ever depends on what is dropped.",
            guess.gain * (0.1 if guess.long_shot else 0.8),
            guess.at,
            guess.write,
            alone=not joins,
        )


def _operand(index: int, frame: Frame, expr: Expr) -> Lanes:
    return frame.value(expr.args[index])


def _constant(value: int, frame: Frame, _: Expr) -> Lanes:
    return frame.work.constant(value)


def _opposite(frame: Frame, expr: Expr) -> Lanes:
    return ~frame.plain(expr)


def _as_if_not_reset(register: Register, frame: Frame, _: Expr) -> Lanes:
    value = frame.value(register.load.value)
    for guard in register.enables:
        taken = (frame.value(guard.condition) == 0) == guard.arm
        value = np.where(taken, value, frame.signal(register.signal))
    return value


def _write_operand(node: Expr, kept: Expr, writer: Writer) -> None:
    writer.replace(node, writer.term(kept, node.room))


def _write_without_reset(register: Register, writer: Writer) -> None:
    load = writer.module.text_of(span_of(register.load))
    remove(writer, register.signal.drivers)
    block = clocked_process(writer, register.process, register.enables, [load])
    add_after(
        writer, register.process, ["// Always loaded before it is used, so not reset", *block]
    )
