"""Repairs a correct edit: sizes it, removes what it left dead, and guards it for other values."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rtlevolve.core.edit import Edit
from rtlevolve.core.errors import InputError
from rtlevolve.core.rebase import difference
from rtlevolve.equiv.screen.extent import changed_files, edited_modules
from rtlevolve.equiv.uses.cases import Case, edited_uses
from rtlevolve.equiv.uses.every_use import refute
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.closure import closure
from rtlevolve.hdl.elaboration.free_inputs import FreeSymbols
from rtlevolve.hdl.elaboration.hierarchy import literal
from rtlevolve.hdl.elaboration.parameters import elaborates, is_legal
from rtlevolve.hdl.elaboration.symbols import (
    SizedNumber,
    Symbol,
    default_words,
    detached,
    following,
    open_defaults,
    symbols,
)
from rtlevolve.hdl.ir.build import build
from rtlevolve.hdl.lexical import IDENTIFIER, without_comments
from rtlevolve.optimize.lint import new_warnings
from rtlevolve.rewrite.guards import guarded
from rtlevolve.rewrite.writer.cleanup import cleaned
from rtlevolve.rewrite.writer.draft import UnwritableError
from rtlevolve.rewrite.writer.widths import WidthMismatch, sized

MOST_PINNED = 4
"""A guard on more values than this is no longer one that a reader can trust."""
_MOST_SIZINGS = 4
"""Each reaches the expressions inside those that the last one sized."""
_LOOSER_THAN_EQUALS = re.compile(r"[=&|^?]")
_WIDTHS = re.compile(r"(?:expects|requires) (?:\d+ or )?(\d+) bits.* generates (?:\d+ or )?(\d+) b")


def tidied(parent: Design, child: Design) -> Design:
    """With its widths spelled out and its dead code gone, as far as that can be written."""
    try:
        for _ in range(_MOST_SIZINGS):
            if not (found := _mismatches(parent, child)) or (new := sized(child, found)) == child:
                break
            child = new
        if new_warnings(parent, child) or _drops_a_call(parent, child):
            child = cleaned(build(parent), child)
    except (InputError, UnwritableError):
        # Lint then has its say on what is left, so the cause is not lost.
        return child
    return child


def _mismatches(parent: Design, child: Design) -> set[WidthMismatch]:
    widths = ((each, _WIDTHS.search(each.message)) for each in new_warnings(parent, child))
    return {
        WidthMismatch(w.file, w.line, int(found[2]), int(found[1])) for w, found in widths if found
    }


def _drops_a_call(parent: Design, child: Design) -> bool:
    """Lint is silent on a function that has lost its last call."""
    for path in changed_files(parent, child):
        before, after = (
            Counter(IDENTIFIER.findall(without_comments(each.texts[path])))
            for each in (parent, child)
        )
        called = re.findall(r"\bfunction\b[^;(]*?(\w+)\s*[;(]", child.texts[path])
        if any(after[name] < before[name] for name in called):
            return True
    return False


def to_pin(parent: Design, edit: Edit, failed: Case) -> list[str]:
    """What the edit leans on, of the values in which the failed case differs from the run."""
    child = parent.with_texts(edit.apply(parent.texts))
    if len(modules := edited_modules(parent, child)) != 1 or not elaborates(failed.gold):
        return []
    module, use = modules[0], edited_uses(parent, child)[0]
    if free := [
        name for each in failed.variant if isinstance(each, FreeSymbols) for name in each.names
    ]:
        return free
    ours, theirs = (_symbols(design, module) for design in (detached(use), failed.gold))
    differing = [
        name for name in ours if name in theirs and _value(ours[name]) != _value(theirs[name])
    ]
    if len(differing) < 2:
        return differing or _chosen_by_ifdef(use, failed.gold)

    def fails_alone(name: str) -> bool:
        case = Case(use, failed.clocking, False, (ours[name].set(theirs[name].text),))
        return is_legal(case.gold, use) and refute(case, child, edit.hints) is not None

    can_test = use.top == failed.base.top and ours.keys() == theirs.keys()
    return [name for name in differing if can_test and fails_alone(name)] or differing


def with_guard(parent: Design, edit: Edit, pinned: Sequence[str], failed: Case) -> Iterator[Edit]:
    """The edit, for the values that the names have under the top, in each way it can be written."""
    child = parent.with_texts(edit.apply(parent.texts))
    (module,) = edited_modules(parent, child)
    tests = [[_test(use, module, name) for name in pinned] for use in edited_uses(parent, child)]
    if not all(map(all, tests)):
        return
    options = list(dict.fromkeys(" && ".join(each) for each in tests))
    is_mixed = len(options) > 1 and len(pinned) > 1
    condition = " || ".join(f"({each})" if is_mixed else each for each in options)
    reason = (
        f"{edit.reason} It is guarded by `{condition}`, as it does not hold in "
        f"{failed.describe()}: other values keep the old code."
    )
    for design in filter(elaborates, guarded(parent, child, module, condition)):
        yield replace(
            edit, replacements=difference(parent.texts, design.texts), reason=reason.strip()
        )


def _symbols(design: Design, module: str) -> Mapping[str, Symbol]:
    return {each.reference: each for each in symbols(design, (module,))}


def _value(symbol: Symbol) -> object:
    return symbol.number or symbol.text


def _constants(design: Design) -> dict[str, tuple[str | None, set[str]]]:
    """The top's local parameters, each with its value and the names that give it."""
    found = closure(design)
    local = (each for each in found.parsed.top.body.parameters if each.isLocalParam)
    return {each.name: (literal(each), default_words(each)) for each in local}


def _chosen_by_ifdef(use: Design, other: Design) -> list[str]:
    ours, theirs = _constants(use), _constants(other)
    differing = {name for name in ours.keys() & theirs.keys() if ours[name][0] != theirs[name][0]}
    return sorted(name for name in differing if not ours[name][1] & differing)


def _test(use: Design, module: str, name: str) -> str:
    """Empty where the module cannot test the value."""
    if use.top == module and (default := open_defaults(following(use)).get(name)):
        return f"{name} == {f'({default})' if _LOOSER_THAN_EQUALS.search(default) else default}"
    if (symbol := _symbols(use, module).get(name)) is None:
        value = _constants(use).get(name, [None])[0] if use.top == module else None
        return f"{name} == {_decimal(value)}" if isinstance(value, str) else ""
    if "." in name or symbol.number is None:
        return ""
    if symbol.form == "type":
        return f"$bits({name}) == {symbol.number.width}"
    return f"{name} == {_decimal(symbol.text)}"


def _decimal(text: str) -> str:
    number = SizedNumber.read(text)
    is_count = number and number.width >= 32 and number.value < 1 << 31
    return str(number.value) if number and is_count else text
