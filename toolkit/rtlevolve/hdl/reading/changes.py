"""Changes to source text, stated on slang's nodes. Every line keeps its number."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pyslang import ast, parsing, syntax

from rtlevolve.core.edit import Replacement
from rtlevolve.hdl.slang import Parsed

OURS = "rtlevolve_"
"""Starts every name that a change declares."""
_LABELS = (syntax.SyntaxKind.NamedBlockClause, syntax.SyntaxKind.NamedLabel)
_LINE_END = re.compile(r"\r\n|[\r\n]")


class Respelling(NamedTuple):
    start: Any
    end: Any
    text: str


def before(node: Any, text: str) -> Respelling:
    start = _range(node).start
    return Respelling(start, start, f" {text} ")


def after(node: Any, text: str) -> Respelling:
    end = _range(node).end
    return Respelling(end, end, f" {text} ")


def around(node: Any, opening: str, closing: str) -> list[Respelling]:
    return [before(node, opening), after(node, closing)]


def instead(node: Any, text: str, last: Any = None) -> Respelling:
    """Of a node or token, or of all from it to `last`."""
    return Respelling(_range(node).start, _range(node if last is None else last).end, f" {text} ")


def syntax_of(node: Any) -> Any:
    """A conversion that the context adds has none of its own, and may take its operand's."""
    while node.syntax is None and node.kind == ast.ExpressionKind.Conversion:
        node = node.operand
    return node.syntax


def copied(node: Any, swaps: Mapping[Any, str] | None = None) -> str:
    """Its text on one line, with macros expanded and no labels, which may stand only once.

    `swaps` gives other text for some of the syntax within it.
    """
    root = node if isinstance(node, syntax.SyntaxNode) else syntax_of(node)
    pieces: list[Any] = []

    def enter(part: Any) -> Any:
        if isinstance(part, parsing.Token):
            pieces.append(part)
        elif swaps and part in swaps:
            pieces.append(swaps[part])
            return ast.VisitAction.Skip
        elif part.kind in _LABELS:
            return ast.VisitAction.Skip
        return ast.VisitAction.Advance

    root.visit(enter)
    return _joined(pieces)


def replacements(parsed: Parsed, changes: list[Respelling]) -> list[Replacement]:
    """Where a change falls within a macro's use, that use is written out first, in their place."""
    sources = parsed.sources
    ends = (end for change in changes for end in change[:2])
    if uses := [_macro_use(sources, end) for end in ends if not sources.isFileLoc(end)]:
        changes = list(_expanded(parsed, uses))
    found = []
    for start, end, text in changes:
        first, last = parsed.position(start), parsed.position(end)
        if first is None or last is None or first[0] != last[0]:
            return []
        line_ends = _LINE_END.findall(parsed.design.texts[first[0]], first[1], last[1])
        found.append(Replacement(*first, last[1], text + "\n" * len(line_ends)))
    return found


def _range(node: Any) -> Any:
    if isinstance(node, parsing.Token):
        return node.range
    return (node if isinstance(node, syntax.SyntaxNode) else syntax_of(node)).sourceRange


def _macro_use(sources: Any, location: Any) -> Any:
    use = sources.getExpansionRange(location)
    while not sources.isFileLoc(use.start):
        use = sources.getExpansionRange(use.start)
    return use


def _expanded(parsed: Parsed, uses: list[Any]) -> Iterable[Respelling]:
    for use in {use.start: use for use in uses}.values():
        yield Respelling(use.start, use.end, f" {_joined(parsed.macro_tokens[use.start])} ")


def _joined(pieces: list[Any]) -> str:
    """Tokens that touch stay so, as the parts of a number must."""
    words, end = [], None
    for piece in pieces:
        is_text = isinstance(piece, str)
        words += [" " * (is_text or piece.location != end), piece if is_text else piece.rawText]
        end = None if is_text else piece.range.end
    return "".join(words).strip() + " "
