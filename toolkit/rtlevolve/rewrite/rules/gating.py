"""Registers: one enable for every change, so that a clock gate replaces their multiplexers."""

import functools
from collections.abc import Iterator, Sequence

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import MUX
from rtlevolve.rewrite.view.dataflow import Assignment, If, Module, Process, Signal
from rtlevolve.rewrite.view.updates import (
    Fork,
    always_sets,
    enable_key,
    only_holds,
    separable,
    steps_of,
    synchronous,
)
from rtlevolve.rewrite.writing.phrases import any_of, shown
from rtlevolve.rewrite.writing.statements import (
    add_after,
    clocked_process,
    leaves,
    members,
    remove,
    span_of,
)
from rtlevolve.rewrite.writing.updates import enable_of, enabled_lines, headed
from rtlevolve.rewrite.writing.writer import Writer

_FEWEST_BITS = 4
_FEWEST_BITS_TO_MOVE = 6
_REASON = "Synthesis gates a register's clock only if the enable covers every change."
_COMMENT = "one enable for every change, so the clock can be gated"


@rule()
def clear_under_enable(module: Module) -> Iterator[Rewrite]:
    """if (clr) q <= 0; else if (en) q <= d;  ->  if (clr || en) begin if (clr) ... else ... end"""
    for process in synchronous(module):
        for test in members(process.body):
            if not isinstance(test, If) or not (chain := _chain(test)):
                continue
            cleared = [each for each in leaves(test.then) if isinstance(each, Assignment)]
            bits = sum(_stored_bits(each) for each in cleared if each.value.written.op == "const")
            if bits >= _FEWEST_BITS:
                yield Rewrite(
                    f"Put {shown(test.condition)} under the registers' enable",
                    _REASON,
                    bits * MUX * 0.7,
                    test.span,
                    functools.partial(_write_in_place, chain),
                )


@rule()
def separate_enables(module: Module) -> Iterator[Rewrite]:
    """Cleared registers with different enables in one block  ->  a block for each enable"""
    for process, signals in synchronous(module).items():
        groups: dict[object, list[Signal]] = {}
        for signal in separable(process, signals):
            if _is_cleared_and_held(process, signal):
                groups.setdefault(enable_key(steps_of(process.body, [signal])), []).append(signal)
        chained = {_chain_key(chain) for each in members(process.body) if (chain := _chain(each))}
        moved = [group for group in groups.values() if _bits(group) >= _FEWEST_BITS_TO_MOVE]
        stays = len(signals) > sum(map(len, moved))
        # A block that is all one group is better left in place, with its comments.
        if moved and not chained.issuperset(groups) and (stays or len(moved) > 1 or not chained):
            names = [f"`{group[0].name}`" for group in moved]
            yield Rewrite(
                f"Gather the enables of {', '.join(names[:3])}{' and others' * (len(names) > 3)}",
                _REASON,
                sum(map(_bits, moved)) * MUX * 0.75,
                process.item.span,
                functools.partial(_write_apart, process, moved),
            )


def _bits(group: Sequence[Signal]) -> int:
    return sum(signal.size.value for signal in group)


def _stored_bits(assignment: Assignment) -> int:
    """A loop clears several words."""
    return assignment.value.width * (4 if assignment.in_loop else 1)


def _chain(test: object) -> list[If]:
    """An `if` and each `else if` after it, if nothing changes where none of them holds."""
    chain: list[If] = []
    while isinstance(test, If):
        chain.append(test)
        rest = members(test.otherwise)
        if all(map(only_holds, rest)):
            return chain if len(chain) > 1 else []
        test = rest[0] if len(rest) == 1 else None
    return []


def _chain_key(chain: Sequence[If]) -> object:
    """The enable of a register that every branch sets."""
    key: object = ()
    for test in reversed(chain):
        key = ((test, True, key),)
    return key


def _is_cleared_and_held(process: Process, signal: Signal) -> bool:
    steps = steps_of(process.body, [signal])
    last = steps[-1] if steps and not always_sets(steps) else None
    return (
        isinstance(last, Fork)
        and isinstance(last.decision, If)
        and any(isinstance(s, Assignment) and s.value.written.op == "const" for s in last.arms[0])
    )


def _write_in_place(chain: Sequence[If], writer: Writer) -> None:
    whole, last, body = span_of(chain[0]), span_of(chain[-1]), span_of(chain[-1].then)
    text, layout = writer.layout.text, writer.layout
    either = any_of([writer.truth(test.condition) for test in chain])
    kept = text[whole.start : last.start] + text[body.start : body.end] + text[last.end : whole.end]
    indent = layout.indent_at(whole.start)
    deeper = kept.replace(f"\n{indent}", f"\n{indent}{layout.step}")
    opening = layout.with_comment(f"if ({either}) begin", _COMMENT, whole.start)
    writer.place_before(chain[0].item)
    writer.replace_text(whole, f"{opening}\n{indent}{layout.step}{deeper}\n{indent}end")


def _write_apart(process: Process, groups: Sequence[Sequence[Signal]], writer: Writer) -> None:
    lines = []
    for group in groups:
        steps = steps_of(process.body, group)
        lines += headed(f"if ({enable_of(writer, steps)})", enabled_lines(writer, steps))
    writer.place_before(process.item)
    remove(writer, [driver for group in groups for signal in group for driver in signal.drivers])
    block = clocked_process(writer, process, (), lines)
    add_after(writer, process, [f"// {_COMMENT.capitalize()}", *block])
