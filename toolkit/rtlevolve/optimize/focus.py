"""Chooses the part of a design that one prompt shows, and the little that it needs around it."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import accumulate
from typing import Any

from pyslang import syntax

from rtlevolve.core.candidate import Score
from rtlevolve.core.details import cost_in
from rtlevolve.core.errors import InputError, did_you_mean
from rtlevolve.core.fence import has_markers, marked_blocks
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.hierarchy import module_spans, module_uses
from rtlevolve.hdl.lexical import IDENTIFIER, without_comments
from rtlevolve.hdl.slang import parse
from rtlevolve.llm.briefing import Excerpt, around

_LEAST_SHARE = 0.02
_DEFINE = re.compile(r"^[ \t]*`define[ \t]+(\w+)(?:\\\r?\n|[^\r\n])*", re.MULTILINE)
_DECLARATION = re.compile(
    r"\b(?:input|output|inout|wire|reg|logic|localparam|parameter)\b([^;=\n]*)[^;\n]*;?"
)


def choose_focus(
    design: Design,
    score: Score,
    metric: str,
    do_not_touch: Sequence[str],
    rng: random.Random,
    most_chars: int,
    wanted: Sequence[str] = (),
) -> list[Excerpt]:
    """The whole design if it fits. Otherwise one module, drawn by its share of the cost, and
    then its neighbours while they fit."""
    spans, used = module_spans(design), dict.fromkeys(use.module for use in module_uses(design))
    modules = {
        n: Excerpt(spans[n].path, spans[n].start, spans[n].end, n) for n in used if n in spans
    }
    if not modules:
        path = design.roots[0]
        return [around(design.texts, Excerpt(path, 0, len(design.texts[path])), 0, most_chars)]
    free = [part for part in modules.values() if _is_free(design, part, do_not_touch)]
    if wanted:
        for name in (name for name in wanted if name not in modules):
            raise InputError(f"the design uses no module '{name}'", fix=did_you_mean(name, modules))
        return [_with_its_comment(design, modules[name]) for name in dict.fromkeys(wanted)]
    if free and sum(part.end - part.start for part in free) <= most_chars:
        return [_with_its_comment(design, part) for part in free]
    costs, total = score.details.get("modules", {}), score.metrics.get(metric) or 1.0
    choices = free or list(modules.values())
    shares = [
        costs.get(p.name, {}).get(metric, 0.0) / total + _LEAST_SHARE / len(choices)
        for p in choices
    ]
    chosen = rng.choices(choices, shares)[0]
    if chosen.end - chosen.start > most_chars:
        return [
            around(design.texts, chosen, _hot_spot(design, score, metric, chosen, rng), most_chars)
        ]
    focus, left = [chosen], most_chars // 2 - (chosen.end - chosen.start)
    for name in _neighbours(design, chosen.name):
        part, has_logic = modules.get(name), costs.get(name, {}).get(metric)
        if part and part in free and has_logic and part.end - part.start <= left:
            focus.append(part)
            left -= part.end - part.start
    return [_with_its_comment(design, part) for part in focus]


def context_of(design: Design, focus: list[Excerpt], most_chars: int) -> list[str]:
    """What the focus refers to and what refers to it, the most needed first."""
    passages = []
    for passage in dict.fromkeys(_context(design, focus)):
        if len(passage) <= most_chars:
            passages.append(passage.replace("\r\n", "\n"))
            most_chars -= len(passage)
    return passages


def _offsets_of_lines(text: str) -> list[int]:
    return list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))


def _is_free(design: Design, part: Excerpt, do_not_touch: Sequence[str]) -> bool:
    if any(
        fnmatchcase(part.name, n) or fnmatchcase(f"/{part.path}", f"*/{n}") for n in do_not_touch
    ):
        return False
    return bool(_blocks_in(design, part)) or not any(map(has_markers, design.texts.values()))


def _blocks_in(design: Design, part: Excerpt) -> list[tuple[int, int]]:
    blocks = marked_blocks(part.path, design.texts[part.path])
    return [(start, end) for start, end in blocks if start < part.end and part.start < end]


def _hot_spot(design: Design, score: Score, metric: str, part: Excerpt, rng: random.Random) -> int:
    starts = _offsets_of_lines(design.texts[part.path])
    blocks = [(max(a, part.start), min(b, part.end)) for a, b in _blocks_in(design, part)]
    blocks = blocks or [(part.start, part.end)]
    spots: dict[int, float] = {
        offset: cost_in(row, metric)
        for row in score.details.get("lines", [])
        if row["path"] == part.path and cost_in(row, metric) and row["line"] <= len(starts)
        for offset in [starts[row["line"] - 1]]
        if any(start <= offset < end for start, end in blocks)
    }
    if not spots:
        return rng.randint(*rng.choice(blocks))
    return rng.choices(list(spots), list(spots.values()))[0]


def _neighbours(design: Design, name: str) -> list[str]:
    pairs = [(use.owner.module, use.module) for use in module_uses(design) if use.owner]
    below = [child for owner, child in pairs if owner == name]
    above = [owner for owner, child in pairs if child == name]
    return [other for other in dict.fromkeys((*below, *above)) if other != name]


def _with_its_comment(design: Design, part: Excerpt) -> Excerpt:
    text = design.texts[part.path]
    before = text[max(part.start - 800, 0) : part.start]
    comment = re.search(r"(?:^[ \t]*//.*\n)*[ \t]*\Z", before, re.MULTILINE)
    start = part.start - (len(comment[0]) if comment else 0)
    return Excerpt(part.path, start, part.end, part.name)


def _context(design: Design, focus: list[Excerpt]) -> Iterator[str]:
    shown = "\n".join(design.texts[part.path][part.start : part.end] for part in focus)
    words, names = set(IDENTIFIER.findall(without_comments(shown))), {part.name for part in focus}
    spans = module_spans(design)
    shared = _shared_items(design, words)
    yield from _macros(design, "\n".join([shown, *shared]))

    def code_of(name: str) -> str:
        span = spans.get(name)
        return without_comments(design.texts[span.path][span.start : span.end]) if span else ""

    for part in focus:
        if part.name in spans and part.start > spans[part.name].start:
            above = code_of(part.name)[: part.start - spans[part.name].start]
            for found in _DECLARATION.finditer(above):
                if words.intersection(IDENTIFIER.findall(re.sub(r"\[.*?\]", "", found[1]))[-1:]):
                    yield " ".join(found[0].split())
    yield from shared
    for name in sorted(names):
        for other in (other for other in _neighbours(design, name) if other not in names):
            code = code_of(other)
            if other in words and code:
                yield _tidy(code[: code.find(";") + 1]) + "\n    // ...\nendmodule"
            elif instance := re.search(rf"\b{re.escape(name)}\s[^;]*;", code):
                yield f"// In module {other}:\n{_tidy(instance[0])}"


def _macros(design: Design, code: str) -> list[str]:
    """The definitions of those that `code` uses, and of those that they use in turn."""
    defined = [(m[1], m[0].strip()) for t in design.texts.values() for m in _DEFINE.finditer(t)]
    found: list[str] = []
    while True:
        used = set(re.findall(r"`(\w+)", "\n".join([code, *found])))
        if not (more := [text for name, text in defined if name in used and text not in found]):
            return found
        found += dict.fromkeys(more)


def _shared_items(design: Design, words: set[str]) -> list[str]:
    """Of each package, only the items that `words` name, and those that they need."""
    parsed, items = parse(design), []
    for package in parsed.tree.root.members:
        if package.kind == syntax.SyntaxKind.PackageDeclaration:
            for member in package.members:
                if span := parsed.span(member.sourceRange):
                    text = design.texts[span.path][span.start : span.end]
                    items.append((package.header.name.valueText, text, _names_given_by(member)))
    needed, count = set(words), -1
    while count < len(needed):
        count = len(needed)
        for _, text, names in items:
            needed.update(IDENTIFIER.findall(without_comments(text)) if names & needed else ())
    by_package = defaultdict[str, list[str]](list)
    for package, text, names in items:
        by_package[package] += [f"  {text}"] * bool(names & needed)
    return [
        "\n".join([f"package {package};  // only what is used", *texts, "endpackage"])
        for package, texts in by_package.items()
        if texts
    ]


def _names_given_by(member: Any) -> set[str]:
    if prototype := getattr(member, "prototype", None):
        return {prototype.name.getLastToken().valueText}
    if member.kind == syntax.SyntaxKind.TypedefDeclaration:
        enums = nodes(member, syntax.SyntaxKind.EnumType)
        labels = (each for enum in enums for each in nodes(enum, syntax.SyntaxKind.Declarator))
        return {member.name.valueText, *(each.name.valueText for each in labels)}
    return {each.name.valueText for each in nodes(member, syntax.SyntaxKind.Declarator)}


def _tidy(code: str) -> str:
    return "\n".join(line.rstrip() for line in code.splitlines() if line.strip())
