"""Removes the declarations that an edit leaves unused, and finds comments that it outdates."""

import re

from rtlevolve.core.edit import Replacement
from rtlevolve.core.text import line_of
from rtlevolve.design.lexical import COMMENT_OR_STRING, names_in, without_comments
from rtlevolve.design.slang import Span
from rtlevolve.rewrite.view.dataflow import Module, Signal
from rtlevolve.rewrite.writing.layout import Layout

_PARAGRAPH = re.compile(r"(?:^[ \t]*\S.*\n)+[ \t\r]*\n", re.MULTILINE)
_DIRECTIVE = re.compile(
    r"/\*|\*/|synopsys|synthesis|pragma|verilator|spyglass|EVOLVE", re.IGNORECASE
)
"""Comments that a tool may read, or that may reach beyond their paragraph."""
_Part = tuple[Span, Span]
"""A declarator or an assignment, and the comma-separated item that holds it."""


def without_dead_signals(
    module: Module, layout: Layout, changes: list[Replacement]
) -> tuple[list[Replacement], list[str]]:
    """The changes, with the removal of all that only replaced text used; and the names removed."""
    removable = {
        signal.name: parts
        for signal in module.signals
        if (parts := _parts(signal, layout, changes))
    }
    removable |= _removable_definitions(module, layout)
    removable = {
        name: parts
        for name, parts in removable.items()
        if not any(each.start <= parts[0][1].start < each.end for each in changes if each.text)
    }
    dead: dict[str, list[_Part]] = {}
    while True:
        gone = [part for parts in dead.values() for part, _ in parts]
        kept = [change for change in changes if not any(_holds(part, change) for part in gone)]
        new = {name for each in kept for name, _ in names_in(without_comments(each.text))}
        found = {
            name: parts
            for name, parts in removable.items()
            if name not in dead
            and name not in new
            and _lost_its_readers(layout.mentions.get(name, []), parts, [*gone, *kept])
        }
        if not found:
            removals = _removals(layout, [part for parts in dead.values() for part in parts])
            return kept + _with_their_comments(layout, removals, kept), [*dead]
        dead.update(found)


def stale_comments(layout: Layout, changes: list[Replacement], removed: list[str]) -> list[str]:
    """A sentence for each surviving comment that names a removed signal."""
    notes = []
    for comment in COMMENT_OR_STRING.finditer(layout.text, layout.module.start, layout.module.end):
        named = [
            name
            for name in removed
            if len(name) > 2 and re.search(rf"\b{re.escape(name)}\b", comment[0])
        ]
        if (
            named
            and comment[0][0] == "/"
            and not any(each.start <= comment.start() < each.end for each in changes)
        ):
            line = line_of(layout.text, comment.start())
            notes.append(f"The comment at line {line} mentions `{named[0]}`, which is gone.")
    return notes


def _parts(signal: Signal, layout: Layout, changes: list[Replacement]) -> list[_Part]:
    """All the text that declares and drives a signal; nothing if some of it must stay."""
    item = signal.declaration
    if signal.direction or signal.ports or signal.array or signal.is_array or item is None:
        return []
    if item.span is None or item.alone or signal.declarator is None:
        return []
    parts = [(signal.declarator, item.span), *((span, span) for span in signal.sink)]
    for driver in signal.drivers:
        at = driver.span or driver.target.span
        if driver.process and at and any(c.start <= at.start and at.end <= c.end for c in changes):
            continue  # the edit itself rewrites this statement
        if driver.span is None or driver.item.span is None or len(driver.signals) > 1:
            return []
        if driver.kind == "continuous" and not driver.item.alone:
            parts.append((driver.span, driver.item.span))
        elif driver.process and _only_drives(driver.item.span, signal, layout):
            parts.append((driver.item.span, driver.item.span))
        elif driver.process and driver.in_block:
            parts.append((driver.span, driver.span))
        elif driver.kind != "declaration":
            return []
    return list(dict.fromkeys(parts))


def _removable_definitions(module: Module, layout: Layout) -> dict[str, list[_Part]]:
    """Functions, and local parameters that are declared alone."""
    found = {
        process.name: [(span, span)]
        for process in module.processes
        if process.kind == "function" and (span := process.item.span)
    }
    for parameter in module.parameters:
        if span := parameter.declarator:
            start = layout.code.rfind("localparam", layout.line_start(span.start), span.start)
            end = layout.code.find(";", span.end) + 1
            whole = Span(span.path, start, end)
            if start >= 0 and not _commas(layout.code, whole) and end - span.end < 4:
                found[parameter.name] = [(whole, whole)]
    return found


def _only_drives(process: Span, signal: Signal, layout: Layout) -> bool:
    """Whether every statement of a process sets this one signal."""
    text = layout.code[process.start : process.end]
    own = sum(driver.item.span == process for driver in signal.drivers)
    return text.count(";") == own and "`" not in text


def _lost_its_readers(
    mentions: list[int], parts: list[_Part], gone: list[Span | Replacement]
) -> bool:
    reads = [at for at in mentions if not any(part.start <= at < part.end for part, _ in parts)]
    return bool(reads) and all(any(cut.start <= at < cut.end for cut in gone) for at in reads)


def _holds(outer: Span, inner: Replacement) -> bool:
    if inner.start == inner.end:
        return outer.start < inner.start < outer.end
    return outer.start <= inner.start and inner.end <= outer.end


def _removals(layout: Layout, parts: list[_Part]) -> list[Replacement]:
    by_item: dict[Span, list[Span]] = {}
    for part, item in parts:
        by_item.setdefault(item, []).append(part)
    removals = []
    for item, dead in by_item.items():
        commas = _commas(layout.code, item) if item not in dead else []
        if len(dead) > len(commas):
            removals.append(layout.removal(item))
            continue
        # A part takes the comma after it, unless no living part follows.
        by_place = {sum(comma < part.start for comma in commas): part for part in dead}
        for place, part in by_place.items():
            if all(later in by_place for later in range(place, len(commas) + 1)):
                removals.append(Replacement(item.path, commas[place - 1], part.end, ""))
            else:
                rest = layout.text[commas[place] + 1 : item.end]
                end = item.end - len(rest.lstrip())
                removals.append(Replacement(item.path, part.start, end, ""))
    return removals


def _with_their_comments(
    layout: Layout, removals: list[Replacement], others: list[Replacement]
) -> list[Replacement]:
    """A paragraph that loses all its code loses its comments too, and the blank line after it."""
    for paragraph in _PARAGRAPH.finditer(layout.text, layout.module.start, layout.module.end):
        start, end = paragraph.span()
        inside = [each for each in removals if start <= each.start and each.end <= end]
        code = sum(len("".join(layout.code[each.start : each.end].split())) for each in inside)
        emptied = inside and code == len("".join(layout.code[start:end].split()))
        shared = any(each.start < end and start <= each.end for each in others)
        if emptied and not shared and not _DIRECTIVE.search(paragraph[0]):
            whole = Replacement(layout.module.path, start, end, "")
            removals = [*(each for each in removals if each not in inside), whole]
    return removals


def _commas(code: str, item: Span) -> list[int]:
    depth, places = 0, []
    for at in range(item.start, item.end):
        depth += (code[at] in "({[") - (code[at] in ")}]")
        if code[at] == "," and depth == 0:
            places.append(at)
    return places
