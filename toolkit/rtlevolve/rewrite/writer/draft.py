"""Changes to the source text, gathered until they are applied together."""

import copy
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from pyslang import syntax

from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.language import systemverilog_uses
from rtlevolve.hdl.ir.source import Signal, Source
from rtlevolve.hdl.lexical import IDENTIFIER, without_comments
from rtlevolve.hdl.macros import CONDITIONAL
from rtlevolve.hdl.slang import Span
from rtlevolve.rewrite.writer.layout import broken

_GONE, _DEEPER, _SHALLOWER = "\0\1\2"
"""Marks that `_swept` acts on."""
_EMPTIED_LINES = re.compile(
    r"(?m)^(?P<comment>(?:[ \t]*//.*\n)*)(?P<indent>[ \t]*)(?:[ \t]*(?:\0[ \t]*)+(?://.*)?\r?\n)+"
    r"(?P<gap>[ \t]*\r?\n)?"
)
_SEQUENCES = ("SequentialBlockStatement", "ModuleDeclaration", "GenerateBlock", "GenerateRegion")
_ROUTINES = ("FunctionDeclaration", "TaskDeclaration")
_GENERATES = ("LoopGenerate", "IfGenerate", "ElseClause", "StandardCaseItem", "DefaultCaseItem")
_CASE_ITEMS = ("StandardCaseItem", "DefaultCaseItem")
_LISTS = {
    "ContinuousAssign": "assignments",
    "DataDeclaration": "declarators",
    "NetDeclaration": "declarators",
    "ParameterDeclaration": "declarators",
    "HierarchyInstantiation": "instances",
    "GenvarDeclaration": "identifiers",
}
_BODIES = {
    **dict.fromkeys(("SequentialBlockStatement",), ("items",)),
    **dict.fromkeys(("GenerateBlock", "GenerateRegion"), ("members",)),
    **dict.fromkeys(("ElseClause", *_CASE_ITEMS), ("clause",)),
    **{kind: (name,) for kind, name in _LISTS.items()},
    "ConditionalStatement": ("statement", "elseClause"),
    "IfGenerate": ("block", "elseClause"),
    "LoopGenerate": ("block",),
    "CaseStatement": ("items",),
    "ParameterDeclarationStatement": ("parameter",),
    **dict.fromkeys(
        (
            *("ForLoopStatement", "ForeachLoopStatement", "LoopStatement"),
            *("TimingControlStatement", "AlwaysBlock", "AlwaysCombBlock", "AlwaysFFBlock"),
        ),
        ("statement",),
    ),
}
"""What goes when all that it holds has gone, and where it holds that."""


class UnwritableError(Exception):
    """The change has no good text. The message says why."""


@dataclass(frozen=True)
class Style:
    indent: str
    systemverilog: bool
    logic: bool
    """Nets are declared as `logic`, and assigned apart."""
    logical: bool
    """Single bits are combined by `!`, `&&` and `||`."""


@functools.lru_cache(maxsize=32)
def style_of(design: Design, path: str) -> Style:
    code = without_comments(design.texts[path])
    indents = [found[1] for found in re.finditer(r"(?m)^([ \t]*)\S", code)]
    steps = Counter(b[len(a) :] for a, b in itertools.pairwise(indents) if b > a)
    unit = next((step for step, _ in steps.most_common() if 0 < len(step) <= 8), "  ")
    is_new = path.lower().endswith((".sv", ".svh")) or path in systemverilog_uses(design)
    logic, wires = (len(re.findall(rf"\b{word}\b", code)) for word in ("logic", "wire"))
    # An earlier edit may have brought functions, and they do not show the owner's habits.
    own = re.sub(r"(?s)\bfunction automatic \[.*?\bendfunction\b", "", code)
    logical, bitwise = (len(re.findall(p, own)) for p in (r"![^=]|&&|\|\|", r"~| [&|] "))
    return Style(unit, is_new, is_new and logic > wires, logical >= bitwise)


def nodes_in(holder: Any) -> list[Any]:
    """Without the commas of a list."""
    if holder is None or isinstance(holder, syntax.SyntaxNode):
        return [holder] if holder is not None else []
    return [each for each in holder if isinstance(each, syntax.SyntaxNode)]


def member_of(node: Any) -> Any:
    """The item of a module or generate block that holds some syntax."""
    while node.parent and not (
        isinstance(node, syntax.MemberSyntax)
        and node.parent.kind.name in (*_SEQUENCES[1:], *_GENERATES, "PackageDeclaration")
    ):
        node = node.parent
    return node


class Draft:
    def __init__(self, source: Source, *, is_bold: bool = True) -> None:
        self.source, self.design = source, source.parsed.design
        self.is_bold, self.has_guessed = is_bold, False
        """Whether a width may be, and has been, written as a formula that the file lacks."""
        self.replaced: dict[Span, str] = {}
        self.removed: dict[Any, None] = {}
        self.declared: dict[Any, tuple[str, ...]] = {}
        self.before: dict[Any, tuple[str, ...]] = {}
        self.after: dict[Any, tuple[str, ...]] = {}
        self.made: dict[Any, Any] = {}
        """What has been declared, for later places to use."""
        self.names: set[str] = set()
        self.sites = Counter[Span]()
        """How many variables the whole edit rewrites in each text."""
        self.resized: set[Signal] = set()
        """Their present text no longer has its present value."""

    def copy(self) -> Self:
        other = copy.copy(self)
        vars(other).update(
            {k: v.copy() for k, v in vars(self).items() if isinstance(v, dict | set)}
        )
        return other

    def restore(self, earlier: Self) -> None:
        vars(self).update(vars(earlier))

    @property
    def length(self) -> int:
        """Of the new text."""
        added = (
            lines for table in (self.declared, self.before, self.after) for lines in table.values()
        )
        return sum(len("".join(lines)) for lines in (self.replaced.values(), *added))

    def span(self, node: Any) -> Span:
        """Of syntax that stands in a file by itself, or that is the whole of a macro."""
        span = self.source.expanded(node.sourceRange)
        in_macro = span and not self.source.parsed.span(node.sourceRange)
        if span is None or (in_macro and self.source.expanded(node.parent.sourceRange) == span):
            raise UnwritableError("the text comes from a macro")
        return span

    def style(self, node: Any) -> Style:
        return style_of(self.design, self.span(node).path)

    def fresh(self, name: str, path: str) -> str:
        taken = _words(self.design.texts[path])
        options = (f"{name}{number if number > 1 else ''}" for number in range(1, 10_000))
        name = next(each for each in options if each not in taken and each not in self.names)
        self.names.add(name)
        return name

    def replace(self, span: Span, text: str) -> None:
        if self.covers(span) or any(encloses(span, other) for other in self.replaced):
            raise UnwritableError("two changes meet in the same text")
        self.replaced[span] = text

    def covers(self, span: Span) -> bool:
        return any(encloses(each, span) for each in (*self.replaced, *map(self.span, self.removed)))

    def remove(self, node: Any) -> None:
        """Also whatever that leaves empty."""
        self.removed[node] = None

    def add(self, node: Any, *lines: str, after: bool = False) -> None:
        """Whole statements or items, beside `node`, or in its place if it is removed."""
        self.span(node)
        table = self.after if after else self.before
        table[node] = (*table.get(node, ()), *lines)

    def declare(self, node: Any, line: str) -> None:
        """A declaration or a comment, ahead of all that is added before `node`."""
        self.span(node)
        self.declared[node] = (*self.declared.get(node, ()), line)

    def gone(self) -> list[Any]:
        """The outermost of the syntax that goes."""
        gone, pending = dict(self.removed), list(self.removed)

        def is_empty(node: Any) -> bool:
            if node.kind.name in ("EmptyStatement", "JumpStatement", "DataDeclaration"):
                return node in gone or node.parent.kind.name not in _SEQUENCES[1:]
            if node.kind.name == _SEQUENCES[0] and node not in gone:
                return all(each.kind.name == "JumpStatement" for each in node.items)
            if node.kind.name == "ConditionalStatement" and node not in gone:
                return node.elseClause is None and node.statement.kind.name == "JumpStatement"
            return node in gone and node not in self.before and node not in self.after

        while pending:
            parent = pending.pop().parent
            fields = _BODIES.get(parent.kind.name, ())
            held = [each for name in fields for each in nodes_in(getattr(parent, name))]
            if held and parent not in gone and all(_is_idle(n) or is_empty(n) for n in held):
                gone[parent] = None
                pending.append(parent)
        return [node for node in gone if not any(each in gone for each in _around(node))]

    def result(self) -> Design:
        gone = self.gone()
        items = [node for node in self.declared if not isinstance(node, syntax.StatementSyntax)]
        grown = dict.fromkeys((*items, *self.before, *self.after))
        changes = [c for node in self.declared for c in self._declarations(node)]
        changes += [c for node in grown for c in self._added(node, gone)]
        for node in gone:
            if node not in grown:
                changes += self._removal(node, gone)
        spans = [self.span(node) for node in gone]
        if any(CONDITIONAL.search(self.source.text(span)) for span in (*spans, *self.replaced)):
            raise UnwritableError("the text holds a conditional directive")
        changes += [
            Replacement(span.path, span.start, span.end, self._aligned(span, text))
            for span, text in self.replaced.items()
            if not any(encloses(each, span) for each in spans)
        ]
        texts = self.design.texts
        ends = {c.path: "\r\n" if "\r\n" in texts[c.path] else "\n" for c in changes}
        ended = (
            Replacement(c.path, c.start, c.end, re.sub(r"\r?\n", ends[c.path], c.text))
            for c in changes
        )
        edited = Edit(tuple(ended), "").apply(texts)
        return self.design.with_texts({path: _swept(edited[path]) for path in ends})

    def _aligned(self, span: Span, text: str) -> str:
        """For where `span` starts, with long lines broken."""
        whole, step = self.design.texts[span.path], style_of(self.design, span.path).indent
        column = span.start - whole.rfind("\n", 0, span.start) - 1
        return _laid_out(text, column, _indent_at(whole, span.start), step)

    def _declarations(self, node: Any) -> Iterator[Replacement]:
        """Beside an item they count as added items, since a bare one then needs a block."""
        span = self.span(node)
        indent = _indent_at(self.design.texts[span.path], span.start)
        if isinstance(node, syntax.StatementSyntax):
            text = "".join(f"{line}\n{indent}" for line in self.declared[node])
            yield Replacement(span.path, span.start, span.start, text)

    def _added(self, node: Any, gone: list[Any]) -> Iterator[Replacement]:
        span = self.span(node)
        path, text, style = span.path, self.design.texts[span.path], self.style(node)
        before, after = self.before.get(node, ()), self.after.get(node, ())
        if not isinstance(node, syntax.StatementSyntax):
            before = (*self.declared.get(node, ()), *before)
        stays = node not in gone
        kind, code = node.parent.kind.name, [n for n in (*before, *after) if n[:2] != "//"]
        in_list = kind in _SEQUENCES or (kind in _ROUTINES and style.systemverilog)
        in_list |= not isinstance(node, syntax.StatementSyntax) and kind not in _GENERATES
        may_dangle = kind == "ConditionalStatement" and any(n.startswith("if") for n in code)
        wraps = not in_list and (len(code) + stays > 1 or may_dangle)
        start = text.rfind("\n", 0, span.start) + 1
        indent = outer = _indent_at(text, span.start)
        opening = closing = ""
        if wraps and text[start : span.start].strip():
            indent += style.indent
            opening, closing = f"begin\n{indent}", f"\n{outer}end"
        elif wraps:
            previous = len(_code(text)[: span.start].rstrip())
            yield Replacement(path, previous, previous, " begin")
            closing = f"\n{_indent_at(text, previous)}end"
        elif not in_list:
            before, after = (tuple(n for n in lines if n[:2] != "//") for lines in (before, after))

        def joined(*lines: str) -> str:
            return _laid_out("\n".join(lines), len(indent), indent, style.indent)

        if not stays:
            yield Replacement(
                path, span.start, span.end, opening + joined(*before, *after) + closing
            )
            return
        rest = re.compile(r"[ \t]*//[^\r\n]*").match(text, span.end)
        end = rest.end() if rest else span.end
        marks = (f"{_DEEPER}{style.indent}{_DEEPER}", _SHALLOWER) if opening else ("", "")
        yield Replacement(path, span.start, span.start, opening + joined(*before, "") + marks[0])
        yield Replacement(path, end, end, marks[1] + joined("", *after) + closing)

    def _removal(self, node: Any, gone: list[Any]) -> Iterator[Replacement]:
        span, parent = self.span(node), node.parent
        start, end, text = span.start, span.end, _GONE
        if parent.kind.name in _LISTS:
            text = ""
            others = nodes_in(getattr(parent, _LISTS[parent.kind.name]))
            place = next(i for i, each in enumerate(others) if each is node)
            if all(each in gone for each in others[:place]):
                end = self.span(others[place + 1]).start
            else:
                start = self.span(others[place - 1]).end
        elif node.kind.name in _CASE_ITEMS:
            default = [each for each in parent.items if each.kind.name == "DefaultCaseItem"]
            if node in default or not any(each in gone for each in default):
                start, text = self.span(node.clause).start, ";"
        elif parent.kind.name == "ConditionalStatement" and node is parent.statement:
            test = self.span(parent.predicate)
            yield Replacement(span.path, test.start, test.start, "!(")
            start, end, text = test.end, self.span(parent.elseClause.clause).start, ")) "
        elif parent.kind.name not in (*_SEQUENCES, *_ROUTINES) and node.kind.name != "ElseClause":
            is_whole = isinstance(node, syntax.StatementSyntax) or parent.kind.name in _GENERATES
            text = "begin end" if is_whole else text
        yield Replacement(span.path, start, end, text)


def encloses(outer: Span, inner: Span) -> bool:
    return outer.path == inner.path and outer.start <= inner.start and inner.end <= outer.end


def _is_idle(node: Any) -> bool:
    return node.kind.name in _CASE_ITEMS and node.clause.kind.name == "EmptyStatement"


def _around(node: Any) -> Iterator[Any]:
    while (node := node.parent) is not None:
        yield node


def _laid_out(text: str, column: int, indent: str, step: str) -> str:
    lines = []
    for line in text.split("\n"):
        lines.append(f"\n{_indent_at(line, len(line))}{step}".join(broken(line, column)))
        column = len(indent)
    return re.sub(r"\n(?!\n)", f"\n{indent}", "\n".join(lines))


def _indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _swept(text: str) -> str:
    """Lines with nothing left go, and so does the comment on a paragraph that is all gone."""

    def deeper(found: re.Match[str]) -> str:
        return re.sub(r"\n(?=[ \t]*\S)", f"\n{found[1]}", found[2])

    while _DEEPER in text:
        text = re.sub(r"\x01([ \t]+)\x01([^\x01\x02]*)\x02", deeper, text)

    def left(found: re.Match[str]) -> str:
        above = text[: found.start()].removesuffix("\n").rpartition("\n")[2]
        is_first = not above.strip() or len(above) - len(above.lstrip()) < len(found["indent"])
        return "" if is_first and found["gap"] else found["comment"] + (found["gap"] or "")

    return re.sub(r"[ \t]*\0", "", _EMPTIED_LINES.sub(left, text)) if _GONE in text else text


_code = functools.lru_cache(maxsize=16)(without_comments)


@functools.lru_cache(maxsize=16)
def _words(text: str) -> frozenset[str]:
    return frozenset(IDENTIFIER.findall(_code(text)))
