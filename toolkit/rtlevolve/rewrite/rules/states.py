"""Selection and control: other codes for a state machine's states."""

import functools
import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rtlevolve.core.text import line_of
from rtlevolve.design.slang import Span
from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import FLOP
from rtlevolve.rewrite.view.dataflow import Assignment, Case, Expr, Module, Parameter, Signal
from rtlevolve.rewrite.writing.terms import UnwritableError
from rtlevolve.rewrite.writing.writer import Writer

_KEEP_CODES = '(* fsm_encoding = "none" *) '
_MOST_STATES = 64
_SEARCHED_CODES = 3
_SWAPS = 400
_Codes = dict[str, int]


@dataclass(frozen=True)
class _Machine:
    register: Signal
    signals: tuple[Signal, ...]
    """The register, and whatever carries its next value."""
    states: tuple[Parameter, ...]


@rule()
def reencode_states(module: Module) -> Iterator[Rewrite]:
    """One-hot or sparse state codes  ->  dense ones, with related states a bit apart"""
    for register in module.signals:
        if not register.is_register or (machine := _machine(module, register)) is None:
            continue
        old = {state.name: state.amount.value for state in machine.states}
        width = (len(old) - 1).bit_length()
        saved = (register.size.value - width) * FLOP
        for rank, (kind, codes) in enumerate(_encodings(module, machine, width)):
            if codes == old:
                continue
            yield Rewrite(
                f"Give the states of `{register.name}` {kind.rstrip('0123456789 ')} codes",
                f"The codes are private to the module, and {width} bits tell them apart."
                + " Check the comments on the old codes." * _commented(module, machine),
                (saved + 1) / (1 + rank),
                register.declarator,
                functools.partial(_write_codes, machine, codes, width),
                variant=kind,
                alone=True,
            )


def _machine(module: Module, register: Signal) -> _Machine | None:
    """It takes only named constants, and is only ever compared with them."""
    parameters = {each.name: each for each in module.parameters if each.is_local}
    signals, named = [register], Counter[str]()

    def is_state(expr: Expr) -> bool:
        expr = expr.written
        if expr.op == "?:":
            return is_state(expr.args[1]) and is_state(expr.args[2])
        if expr.op == "signal" and expr.signal:
            signals.extend([expr.signal] * (expr.signal not in signals))
            return True
        named[expr.text or ""] += 1
        return expr.text in parameters

    def only_tested(read: Expr) -> bool:
        while read.parent and (
            read.parent.implicit or (read.parent.op == "?:" and read is not read.parent.args[0])
        ):
            read = read.parent
        if read.parent:
            return read.parent.op in ("==", "!=") and all(map(is_state, read.parent.args))
        if isinstance(case := read.owner, Case) and read is case.condition:
            return all(is_state(label) for arm in case.arms for label in arm.labels)
        return isinstance(read.owner, Assignment) and set(read.owner.signals) <= set(signals)

    for signal in signals:
        if signal.direction or signal.ports or signal.array or signal.initial or signal.is_local:
            return None
        if not all(driver.whole and is_state(driver.value) for driver in signal.drivers):
            return None
    carriers = len(signals)
    if not all(only_tested(read) for signal in signals for read in signal.reads):
        return None
    states = tuple(each for each in parameters.values() if each.name in named)
    distinct = len({each.amount.value for each in states}) == len(states)
    if len(signals) > carriers or not distinct or not 3 <= len(states) <= _MOST_STATES:
        return None
    return _Machine(register, tuple(signals), states)


def _commented(module: Module, machine: _Machine) -> bool:
    """Whether a comment stands above the states or beside one of them."""
    spans = [state.declarator for state in machine.states if state.declarator]
    if not spans:
        return False
    text = module.design.texts[spans[0].path]
    first, last = line_of(text, spans[0].start), line_of(text, spans[-1].end)
    return any("//" in line for line in text.split("\n")[max(first - 2, 0) : last])


def _encodings(module: Module, machine: _Machine, width: int) -> Iterator[tuple[str, _Codes]]:
    names = [state.name for state in machine.states]
    yield "binary", {name: number for number, name in enumerate(names)}
    yield "Gray", {name: number ^ number >> 1 for number, name in enumerate(names)}
    affinity = _affinity(module, machine)
    for seed in range(_SEARCHED_CODES):
        yield f"neighbouring {seed}", _neighbouring(names, width, affinity, random.Random(seed))


def _affinity(module: Module, machine: _Machine) -> Counter[tuple[str, str]]:
    """States that do the same, or follow the same state, want codes that differ in few bits."""
    names = {state.name for state in machine.states}
    groups: dict[object, dict[str, None]] = {}
    for assignment in module.assignments:
        cases = (g for g in assignment.guards if g.condition.written.signal in machine.signals)
        during = [
            label.written.text or ""
            for guard in cases
            if isinstance(guard.decision, Case) and guard.arm < len(guard.decision.arms)
            for label in guard.decision.arms[guard.arm].labels
        ]
        following = [node.text or "" for node in assignment.value.walk() if node.text in names]
        effects: list[object] = [*following] or [(assignment.target.key, assignment.value.key)]
        for effect in effects:
            groups.setdefault(("causes", effect), {}).update(dict.fromkeys(during))
        for state in during:
            groups.setdefault(("follows", state), {}).update(dict.fromkeys(following))
    return Counter(pair for group in groups.values() for pair in itertools.combinations(group, 2))


def _neighbouring(
    names: list[str], width: int, affinity: Mapping[tuple[str, str], int], generator: random.Random
) -> _Codes:
    """Swap codes while that brings related states no further apart. The first state keeps zero."""

    def distance(order: list[int]) -> int:
        codes = dict(zip(names, order, strict=False))
        return sum(n * (codes[a] ^ codes[b]).bit_count() for (a, b), n in affinity.items())

    order = [0, *generator.sample(range(1, 1 << width), (1 << width) - 1)]
    for _ in range(_SWAPS):
        i, j = generator.sample(range(1, len(order)), 2)
        swapped = list(order)
        swapped[i], swapped[j] = order[j], order[i]
        order = min(swapped, order, key=distance)
    return dict(zip(names, order, strict=False))


def _write_codes(machine: _Machine, codes: _Codes, width: int, writer: Writer) -> None:
    code, mentions = writer.layout.code, writer.layout.mentions
    roots = (node for root in writer.module.roots for node in root.walk())
    uses = Counter(
        node.text for node in roots if node.op == "const" and _beside_state(node, machine)
    )
    if any(len(mentions[name]) > uses[name] + 1 for name in codes):
        raise UnwritableError("a state's code is used for something else too")
    heads: dict[Span, set[str]] = {}
    for state in machine.states:
        writer.replace_text(state.initializer, f"{width}'b{codes[state.name]:0{width}b}")
        if state.declarator is None:
            raise UnwritableError("the state comes from a macro")
        start = code.rfind(";", 0, state.declarator.start) + 1
        item = Span(state.declarator.path, start, code.index(";", start))
        heads.setdefault(item, set()).add(state.name)
    for signal in machine.signals:
        if signal.declaration is None or signal.declaration.span is None:
            raise UnwritableError("the signal comes from a macro")
        heads.setdefault(signal.declaration.span, set()).add(signal.name)
    for item, names in heads.items():
        _resize_declaration(writer, item, names, width, machine.register.name in names)


def _beside_state(node: Expr, machine: _Machine) -> bool:
    """Whether a constant is assigned to the machine's signals, or compared with them."""
    owner, around = node.owner, node.parent
    while around and around.implicit:
        around = around.parent
    if around and around.op != "?:":
        return not set(around.signals()).isdisjoint(machine.signals)
    if isinstance(owner, Case):
        return owner.condition.written.signal in machine.signals
    return isinstance(owner, Assignment) and set(owner.signals) <= set(machine.signals)


def _resize_declaration(
    writer: Writer, item: Span, names: set[str], width: int, is_register: bool
) -> None:
    code = writer.layout.code[item.start : item.end]
    head = re.search(r"\b(?:(?:local)?param\w*(?:\s+logic)?|reg|logic|wire)\b\s*(\[[^]]*\])?", code)
    if head is None or not (head[1] or "param" in head[0]):
        raise UnwritableError("the declaration has no plain range")
    if head[1] and code.count(",") >= len(names):
        raise UnwritableError("the declaration is shared with other names")
    keyword = head[0].removesuffix(head[1] or "")
    attribute = _KEEP_CODES if is_register and "fsm_encoding" not in writer.layout.mentions else ""
    if head[1]:
        span = Span(item.path, item.start + head.start(), item.start + head.end())
        writer.replace_text(span, f"{attribute}{keyword}[{width - 1}:0]")
