"""A twin of a design in which Verilator, which has no x, has nothing to make up."""

import re
from collections import defaultdict
from typing import Any

from pyslang import ast

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import index_of, labels_of, nodes
from rtlevolve.hdl.slang import Parsed, Span, parse

_Kind = ast.ExpressionKind


def with_selects_in_range(design: Design) -> Design:
    """Each index wraps into its range, and each literal has 0 for x.

    Verilator cuts an index down to the width that its array needs, so a write that the standard
    drops may land. Where it agrees with the reading of the twin, that was the cause.
    """
    parsed = parse(design)
    context = ast.EvalContext(parsed.top)
    ranges: defaultdict[Span, set[tuple[int, int]]] = defaultdict(set)

    def note(select: Any) -> None:
        if not select.value.type.hasFixedRange:
            return
        bounds = select.value.type.fixedRange
        low, high = bounds.lower, bounds.upper
        index = index_of(select)
        if select.kind == _Kind.RangeSelect:
            if select.selectionKind.name == "Simple":
                return
            spare = int(select.right.eval(context).value) - 1
            is_up = select.selectionKind.name == "IndexedUp"
            low, high = (low, high - spare) if is_up else (low + spare, high)
        value = index.eval(context)
        is_inside = value and not value.hasUnknown() and low <= int(value.value) <= high
        written = index.syntax.sourceRange if index.syntax else index.sourceRange
        if not is_inside and (span := parsed.span(written)):
            ranges[span].add((low, high))

    for select in nodes(parsed.compilation.getRoot(), _Kind.ElementSelect, _Kind.RangeSelect):
        note(select)
    changes = []
    for span, seen in ranges.items():
        low, high = max(low for low, _ in seen), min(high for _, high in seen)
        if (count := high - low + 1) > 0:
            modulus = f"{count.bit_length()}'d{count}"
            changes.append(
                (span.path, span.start, span.start, f"{low} + $signed({{1'b0, $unsigned(")
            )
            changes.append((span.path, span.end, span.end, f") % {modulus}}})"))
    for span in _written_x(parsed):
        literal = design.texts[span.path][span.start : span.end]
        changes.append((span.path, span.start, span.end, re.sub("[xX]", "0", literal)))
    texts = dict(design.texts)
    for path, start, end, text in sorted(changes, reverse=True):
        texts[path] = texts[path][:start] + text + texts[path][end:]
    return design.with_texts(texts)


def _written_x(parsed: Parsed) -> set[Span]:
    """The literals with an x that is no wildcard."""
    root = parsed.compilation.getRoot()
    literals = nodes(root, _Kind.IntegerLiteral, _Kind.UnbasedUnsizedIntegerLiteral)
    wildcards = [each for case in nodes(root, ast.StatementKind.Case) for each in labels_of(case)]
    wildcards += [each for inside in nodes(root, _Kind.Inside) for each in inside.rangeList]
    operators = nodes(root, _Kind.BinaryOp)
    wildcards += [each.right for each in operators if "Wildcard" in each.op.name]
    spans = {parsed.span(each.sourceRange) for each in literals if each.value.hasUnknown}
    return {span for span in spans - {parsed.span(w.sourceRange) for w in wildcards} if span}
