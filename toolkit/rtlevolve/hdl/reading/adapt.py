"""Respells, in a tool's copy alone, legal Verilog that it would stop at. Lines stay in place."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pyslang import syntax

from rtlevolve.core.edit import Edit, Replacement, Texts
from rtlevolve.core.errors import InputError
from rtlevolve.hdl import lexical, macros
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.hierarchy import module_spans, module_uses
from rtlevolve.hdl.reading.changes import copied
from rtlevolve.hdl.slang import Parsed, Span, parse
from rtlevolve.hdl.stage import Stage, stage

ESCAPED_DOLLAR = "\\rtlevolve_dollar$"

_Kind = syntax.SyntaxKind
_OUTLASTING = re.compile(r"`(?:define|undef|include|default_nettype|timescale|resetall)|\bbind\b")
_UNCOPYABLE = re.compile(r"`(?:if|els|end|$)|\bbegin\s*:")
_CAST_ON_PORT = re.compile(r"(\.\w+\s*\(\s*\$(?:un)?signed\s*\(\s*\w+\s*\))(?=\s*\))")


@functools.lru_cache(maxsize=8)
def adapted_stage(design: Design) -> Stage:
    """What read_verilog reads."""
    staged = _edited(design, _emptying, _parting_resets, _early_defparams)
    # read_verilog aborts on a port connected to a cast of a bare name; an operator avoids that.
    texts = {name: _CAST_ON_PORT.sub(r"\1|1'sb0", text) for name, text in staged.texts.items()}
    return replace(staged, texts=texts)


def slang_stage(design: Design) -> Stage:
    """What read_slang reads. It takes an escaped name that starts with `$` for one of its own."""

    def renamed(found: re.Match[str]) -> str:
        return found[0].replace("\\$", ESCAPED_DOLLAR, 1) if found[0][0] == "\\" else found[0]

    staged = without_unused_modules(design)
    texts = {
        name: lexical.COMMENT_OR_STRING.sub(renamed, text) if "\\$" in text else text
        for name, text in staged.texts.items()
    }
    return replace(staged, texts=texts)


def without_unused_modules(design: Design) -> Stage:
    """They would cost time for every candidate, and one odd construct there would stop a tool."""
    return _edited(design, _emptying)


def _edited(design: Design, *editors: Callable[[Parsed, Texts], Iterator[Replacement]]) -> Stage:
    staged = stage(design)
    try:
        parsed = parse(design)
    except InputError:
        return staged
    views = {path: staged.texts[name] for name, path in staged.origins.items()}
    changes: list[Replacement] = []
    for editor in editors:
        changes += [
            new
            for new in dict.fromkeys(editor(parsed, views))
            if not any(c.path == new.path and c.start <= new.start < c.end for c in changes)
        ]
    edited = Edit(tuple(changes), "adapt").apply(views)
    texts = {name: edited[path] for name, path in staged.origins.items()}
    return replace(staged, texts={**staged.texts, **texts})


def _emptying(parsed: Parsed, views: Texts) -> Iterator[Replacement]:
    design = parsed.design
    spans = module_spans(design)
    used = {use.module for use in module_uses(design)} | set(design.blackboxes)
    # Verilator checks the ports of an instance even in a generate branch that is not taken.
    pending = list(used)
    while pending:
        if span := spans.get(pending.pop()):
            words = lexical.IDENTIFIER.findall(views[span.path], span.start, span.end)
            pending += (named := (spans.keys() & words) - used)
            used |= named
    for name, span in spans.items():
        if name in used or not lexical.IDENTIFIER.fullmatch(name):
            continue
        body = views[span.path][span.start : span.end]
        balanced = len(re.findall(r"`ifn?def\b", body)) == body.count("`endif")
        if balanced and not _OUTLASTING.search(body):
            lines = "\n" * body.count("\n")
            yield Replacement(span.path, span.start, span.end, f"module {name};{lines} endmodule")


def _parting_resets(parsed: Parsed, views: Texts) -> Iterator[Replacement]:
    """Under an asynchronous `rst`, `if (rst || clear) S` gets `if (rst) S else` in front."""

    def text(node: Any) -> str:
        span = parsed.span(node.sourceRange)
        source = views[span.path][span.start : span.end] if span else "`"
        return " ".join(lexical.without_comments(source).split())

    for block in nodes(parsed.tree.root, _Kind.TimingControlStatement):
        first = block.statement
        while first.kind == _Kind.SequentialBlockStatement and len(first.items) == 1:
            first = first.items[0]
        if first.kind != _Kind.ConditionalStatement or not first.elseClause:
            continue
        terms = _alternatives(first.predicate.conditions[0].expr)
        if len(terms) < 2 or not (span := parsed.span(first.sourceRange)):
            continue
        edges = set(re.findall(r"\b(?:pos|neg)edge\s+(\w+)", text(block.timingControl)))
        resets = [t for t in map(text, terms) if edges & set(lexical.IDENTIFIER.findall(t))]
        body = text(first.statement)
        if len(edges) > 1 and 0 < len(resets) < len(terms) and not _UNCOPYABLE.search(body):
            apart = "".join(f"if ({reset}) begin {body} end else " for reset in resets)
            yield Replacement(span.path, span.start, span.start, apart)


def _early_defparams(parsed: Parsed, views: Texts) -> Iterator[Replacement]:
    """`hierarchy` may never end where one follows its instance, so they go before the first."""
    moved: defaultdict[Span, str] = defaultdict(str)
    for defparam in nodes(parsed.tree.root, _Kind.DefParam):
        members = getattr(defparam.parent, "members", ())
        instances = (each for each in members if each.kind == _Kind.HierarchyInstantiation)
        first = next(filter(None, (parsed.span(each.sourceRange) for each in instances)), None)
        own = parsed.span(defparam.sourceRange)
        text = views[own.path][own.start : own.end] if own else ""
        if first and own and first < own and not macros.CONDITIONAL.search(text):
            moved[first] += copied(defparam)
            yield Replacement(own.path, own.start, own.end, lexical.blank(text))
    yield from (Replacement(at.path, at.start, at.start, text) for at, text in moved.items())


def _alternatives(condition: Any) -> list[Any]:
    if condition.kind == _Kind.ParenthesizedExpression:
        return _alternatives(condition.expression)
    if condition.kind == _Kind.LogicalOrExpression:
        return [*_alternatives(condition.left), *_alternatives(condition.right)]
    return [condition]
