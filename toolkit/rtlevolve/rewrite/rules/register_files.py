"""Registers: small arrays that a loop clears and an address writes, with a clock gate a word."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import MUX
from rtlevolve.rewrite.view.dataflow import Assignment, Expr, Loop, Module, Process, Signal
from rtlevolve.rewrite.view.loops import Counting, counting
from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.view.updates import is_movable, synchronous
from rtlevolve.rewrite.writing.draft import named
from rtlevolve.rewrite.writing.phrases import all_of, any_of, condition
from rtlevolve.rewrite.writing.statements import add_after, clocked_process, leaves, remove
from rtlevolve.rewrite.writing.terms import Term, UnwritableError
from rtlevolve.rewrite.writing.updates import headed
from rtlevolve.rewrite.writing.writer import Writer

_FEWEST_BITS = 6
_MOST_WORDS, _MOST_BITS = 128, 4096
"""More are a memory, which is neither scored nor edited."""


@dataclass(frozen=True)
class _File:
    array: Signal
    clear: Assignment
    loops: Sequence[Counting]
    """One for each index."""
    writes: Sequence[Assignment]

    @property
    def words(self) -> int:
        return prod(each.turns.value for each in self.loops)

    @property
    def is_small(self) -> bool:
        return self.words <= _MOST_WORDS and self.words * self.array.size.value <= _MOST_BITS


@rule()
def enable_each_word(module: Module) -> Iterator[Rewrite]:
    """if (rst) for (...) m[i] <= 0; else m[a] <= d;  ->  for (...) if (rst || a == i) ..."""
    for process, signals in synchronous(module).items():
        found = (_file(module, process, each) for each in signals if each.is_array)
        if files := [each for each in found if each and each.is_small]:
            yield Rewrite(
                f"Give each word of {', '.join(f'`{f.array.name}`' for f in files[:3])} one enable",
                "Synthesis gates a word's clock only if the enable covers its clear too.",
                sum(each.words * each.array.size.value for each in files) * MUX * 0.6,
                files[0].clear.span,
                functools.partial(_write_files, process, files),
            )


def _file(module: Module, process: Process, array: Signal) -> _File | None:
    if len(array.drivers) < 2 or array.size.value < _FEWEST_BITS:
        return None
    clear, *writes = array.drivers
    if any(each.drivers for each in module.signals if each.array is array):
        return None
    if not all(each.target.op == "element" and is_movable(each, process) for each in array.drivers):
        return None
    first = clear.value.written.op == "const" and [guard.arm for guard in clear.guards] == [0]
    if not first or any(each.in_loop or not each.guards for each in writes):
        return None
    around = {
        count.counter: count
        for loop in module.statements
        if isinstance(loop, Loop) and clear in leaves(loop) and (count := counting(loop))
    }
    counters = [index.written.signal for index in clear.target.args]
    loops = [around[each] for each in counters if each in around]
    outranked = all(each.guards[0].decision is clear.guards[0].decision for each in writes)
    return _File(array, clear, loops, writes) if outranked and len(loops) == len(counters) else None


def _write_files(process: Process, files: Sequence[_File], writer: Writer) -> None:
    depth = max(len(each.loops) for each in files)
    wanted = ["word"] if depth == 1 else ["row"] + ["col"] * (depth - 1)
    names = [writer.fresh(name) for name in wanted]
    lines = [line for each in files for line in _word_by_word(each, names, writer)]
    writer.place_before(process.item)
    remove(writer, [driver for each in files for driver in each.array.drivers])
    comment = "// One enable for every change of a word, so its clock can be gated"
    block = clocked_process(writer, process, (), lines)
    add_after(writer, process, [comment, f"integer {', '.join(names)};", *block])


def _word_by_word(file: _File, names: Sequence[str], writer: Writer) -> list[str]:
    def taken(write: Assignment) -> Term:
        tests = [condition(writer, guard) for guard in write.guards[1:]]
        places = zip(write.target.args, names, file.loops, strict=False)
        return all_of(tests + [_addresses(*place, writer) for place in places])

    word = file.array.name + "".join(f"[{name}]" for name in names[: len(file.loops)])
    steps = [(condition(writer, file.clear.guards[0]), file.clear)]
    steps += [(taken(each), each) for each in reversed(file.writes)]  # the last write wins
    lines = []
    for number, (test, step) in enumerate(steps):
        if not (text := step.value.written.text) or "//" in text:
            raise UnwritableError("the value has no text that can move")
        head = f"{'else ' * (number > 0)}if ({test})" if number < len(steps) - 1 else "else"
        lines.append(f"{head} {word} <= {' '.join(text.split())};")
    lines = headed(f"if ({any_of([test for test, _ in steps])})", lines)
    for name, loop in reversed(list(zip(names, file.loops, strict=False))):
        low, high = (loop.first, loop.last)[:: loop.step]
        head = f"for ({name} = {low}; {name} < {high + 1}; {name} = {name} + 1)"
        lines = [head, *(f"\t{line}" for line in lines)]
    return lines


def _addresses(index: Expr, name: str, loop: Counting, writer: Writer) -> Term:
    address, counter = writer.term(index.written), named(name, Size(32))
    if address.width >= 32:
        return address.binary("==", counter)
    if max(loop.first.value, loop.last.value) >> address.width:
        return writer.resize(address, 32).binary("==", counter)
    return address.binary("==", writer.bits(counter, 0, address.size))
