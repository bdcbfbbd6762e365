"""A patch in the form of `git format-patch`."""

import re
import textwrap
from collections.abc import Iterator

from rtlevolve.core import wording
from rtlevolve.report import summary
from rtlevolve.report.result import Metrics, Patch, Proof, Result

_WIDTH = 72
_MOST_LISTED = 20
# What git or patch would take for a header or the start of a diff, even when it is indented.
_SYNTAX = re.compile(
    r"[X\s]*(?:---|\+\+\+|\*\*\*|@@|[<>] |\.$|\d+(?:,\d+)?[acd][\d,]*$|diff |Index:|Prereq:"
    r"|From[ :]|Subject:|Date:|\[PATCH)"
)
_HEADER = """\
From 0000000000000000000000000000000000000000 Mon Sep 17 00:00:00 2001
From: rtlevolve <rtlevolve@localhost>
Subject: [PATCH {number}/{count}] {title}
MIME-Version: 1.0
Content-Type: text/plain; charset=UTF-8
Content-Transfer-Encoding: 8bit

"""
SEPARATOR = b"\n---\n"


def file_name(number: int, title: str) -> str:
    slug = re.sub(r"[^a-z0-9_]+", "-", title.lower())[:52].strip("-")
    return f"patches/{number:04}-{slug or 'edit'}.patch"


def format_patch(patch: Patch, result: Result, diff: bytes) -> bytes:
    """It has no date, so that a seeded run repeats byte for byte."""
    header = _HEADER.format(number=patch.number, count=len(result.patches), title=patch.title)
    return (header + message(patch, result)).encode() + SEPARATOR + diff


def is_only(diff: bytes, mail: bytes) -> bool:
    """Whether applying `mail` does `diff` and nothing else, however its message was reworded."""
    head, _, tail = mail.partition(SEPARATOR)
    return tail == diff and not re.search(rb"(?m)^[X \t]*(?:@@ -|\*{8}|diff --git|\.$)", head)


def message(patch: Patch, result: Result) -> str:
    paragraphs = [list(_wrapped(reason)) for reason in patch.reasons]
    for where, figures in summary.by_flow(patch, result).items():
        paragraphs.append([*_wrapped(f"Effect of this patch{where}:"), *_effect(*figures)])
    if patch.flow_settings:
        return "\n\n".join("\n".join(lines) for lines in paragraphs)
    paragraphs.append(_listed("Proved equivalent to the design before it:", [*proof_lines(patch)]))
    if patch.variants:
        paragraphs.append(_listed("Also proved in:", patch.variants))
    if patch.simulated:
        paragraphs.append(_listed("Simulated, but not proved, at unused values:", patch.simulated))
    paragraphs.append(_listed("Assumptions:", [result.assumptions, *condition_lines(patch)]))
    paragraphs.append(_listed("Registers:", patch.registers or ["unchanged"]))
    if patch.generator_sources:
        paragraphs.append(_listed("The edited lines were generated from:", patch.generator_sources))
    trailers = [f"Proposed-by: {origin}" for origin in patch.origins]
    if patch.needs:
        trailers.append(f"Needs-patch: {', '.join(map(str, patch.needs))}")
    paragraphs.append(trailers)
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def proof_lines(patch: Patch) -> Iterator[str]:
    """One for each module. Further parameter sets are told by how they differ from the first."""
    for top, proofs in _by_top(patch).items():
        first = proofs[0].values
        settings = [
            " ".join(f"{name}={value}" for name, value in values if first.get(name) != value)
            for values in (proof.values.items() for proof in proofs)
        ]
        line = top
        if first:
            line += f" at {' '.join(f'{name}={value}' for name, value in first.items())}"
        if others := list(dict.fromkeys(filter(None, settings))):
            line += f", and with {'; '.join(others)}"
        engines = sorted({engine for proof in proofs for engine in proof.engines}, key=str.lower)
        yield f"{line} (by {', '.join(engines)})"


def condition_lines(patch: Patch) -> list[str]:
    """Those at the run's own values: at the others, only widths and indices differ."""
    lines = [
        condition
        for proofs in list(_by_top(patch).values())[:1]
        for proof in proofs
        if proof.values == proofs[0].values
        for condition in proof.conditions
    ]
    if any(proof.new_power_up_states for proof in patch.proofs):
        lines.insert(0, "the rewrite can power up in a state that the original could not")
    return list(dict.fromkeys(lines))


def _by_top(patch: Patch) -> dict[str, list[Proof]]:
    found: dict[str, list[Proof]] = {}
    for proof in patch.proofs:
        found.setdefault(proof.top, []).append(proof)
    return found


def _effect(old: Metrics, new: Metrics) -> Iterator[str]:
    for name, before in old.items():
        after = new[name]
        figures = f"{wording.figure(before)} -> {wording.figure(after)}"
        unit = wording.UNITS.get(name, "")
        yield f"  {name:<6}{wording.change(before, after):>8}  ({f'{figures} {unit}'.strip()})"


def _listed(heading: str, items: list[str]) -> list[str]:
    if len(items) > _MOST_LISTED:
        items = [*items[:_MOST_LISTED], f"and {len(items) - _MOST_LISTED} more, in result.json"]
    return [heading, *(line for item in items for line in _wrapped(item, "  - ", "    "))]


def _wrapped(text: str, first: str = "", rest: str = "") -> Iterator[str]:
    wrapper = textwrap.TextWrapper(
        _WIDTH, first, rest, break_long_words=False, break_on_hyphens=False
    )
    for line in wrapper.wrap(wording.one_line(text)):
        yield f"| {line}" if _SYNTAX.match(line) else line
