"""Puts any edit of a module under a constant condition, and keeps the old code for the rest."""

import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from pyslang import syntax

from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.hdl import lexical, macros
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.closure import (
    assigned_names,
    closure,
    expanded,
    written_span,
)
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.hierarchy import module_spans
from rtlevolve.hdl.elaboration.symbols import is_node
from rtlevolve.hdl.slang import Span
from rtlevolve.rewrite.writer.layout import Layout

_Kind = syntax.SyntaxKind
_MOST_ADDED_LINES, _MOST_REPEATED_LINES = 30, 12
"""The second counts code that the edit left as it was, and that both branches must have."""
_DECLARATIONS = (_Kind.NetDeclaration, _Kind.DataDeclaration, _Kind.ParameterDeclarationStatement)
_GENERATES = (_Kind.GenerateRegion, _Kind.GenerateBlock, _Kind.LoopGenerate, _Kind.IfGenerate)


@dataclass(frozen=True)
class _Item:
    node: Any
    span: Span
    lines: tuple[str, ...]
    """With its comments, and without the indentation that all its lines have."""

    @property
    def code(self) -> str:
        return " ".join(lexical.without_comments("\n".join(self.lines)).split())

    @property
    def words(self) -> set[str]:
        return set(lexical.IDENTIFIER.findall(expanded(self.node)))

    @property
    def declared(self) -> set[str]:
        if self.lines[0].startswith("assign "):
            return set()  # What is left of a net's declaration once it is split.
        if self.node.kind == _Kind.FunctionDeclaration:
            return {expanded(self.node.prototype.name)}
        if self.node.kind == _Kind.TypedefDeclaration:
            own = {self.node.name.valueText}
        elif self.node.kind in _DECLARATIONS:
            own = set()
        else:
            return set()
        return own | {each.name.valueText for each in nodes(self.node, _Kind.Declarator)}


def guarded(parent: Design, child: Design, module: str, condition: str) -> Iterator[Design]:
    """The ways to write it, the shortest first. Any of them may fail to compile."""
    if module not in module_spans(parent) or module not in module_spans(child):
        return
    found = closure(parent), closure(child)
    writer = _GuardWriter(parent, child, module, condition)
    old, new = writer.innermost(found[0].modules[module], found[1].modules[module])
    for write in (writer.in_statements, writer.in_generate):
        changes = sorted(write(old, new) or (), key=lambda each: (each.start, each.end))
        # Items that share a line may both claim the space between them.
        if changes and all(a.end <= b.start for a, b in itertools.pairwise(changes)):
            texts = Edit(tuple(changes), "").apply(child.texts)
            growth = sum(text.count("\n") - child.texts[p].count("\n") for p, text in texts.items())
            if growth <= _MOST_ADDED_LINES:
                yield child.with_texts(texts)


class _GuardWriter:
    def __init__(self, parent: Design, child: Design, module: str, condition: str) -> None:
        span = module_spans(child)[module]
        self._designs = parent, child
        self._layout = Layout(child.texts[span.path], span)
        self._condition = condition

    def innermost(self, old: Any, new: Any) -> tuple[Any, Any]:
        """The two versions of the module or generate block that holds every change."""
        scopes = old, new
        while (pair := self._only_change(old, new)) and pair[0].kind in (
            *_GENERATES,
            _Kind.ElseClause,
        ):
            old, new = pair
            scopes = pair if hasattr(old, "members") else scopes
        return scopes

    def in_statements(self, old: Any, new: Any) -> list[Replacement] | None:
        """An `if` in each process that changes. What the edit adds or removes beside them stays."""
        before, after = self._items(old.members, new.members)
        changes, has_process = list[Replacement](), False
        for gone, come, anchor in _changes(before, after):
            processes = [[e for e in side if _is_process(e)] for side in (gone, come)]
            if len(processes[0]) != len(processes[1]):
                return None
            for a, b in zip(*processes, strict=True):
                if not (inner := self._statement(a.node.statement, b.node.statement)):
                    return None
                if _hides_reset(b, inner[0]):
                    return None
                changes, has_process = changes + inner, True
            gone, come = ([e for e in side if not _is_process(e)] for side in (gone, come))
            if gone:
                lines = [line for item in gone for line in item.lines]
                changes.append(self._inserted(lines, after, anchor, first=True))
        sets = [
            {n for e in side for n in e.declared | assigned_names(e.node) if not _is_process(e)}
            for side in _differing(before, after)
        ]
        return changes if has_process and not sets[0] & sets[1] else None

    def in_generate(self, old: Any, new: Any) -> list[Replacement] | None:
        """Both versions of each item that changes, and of each that uses a name which does."""
        before, after = self._items(old.members, new.members)
        gone, come = _differing(before, after)
        if not after or self._is_guarded(new) or not (gone or come):
            return None
        anchor = max(place + len(added) for _, added, place in _changes(before, after)) - 1
        changes = self._split_nets(gone, come)
        own = {name for item in (*gone, *come) for name in item.declared}
        changed = {item.span for item in come}
        repeated = [item for item in after if item.span not in changed and item.words & own]
        changes += [self._split(item, repeated) for item in list(repeated) if item.declared]
        if None in changes or sum(len(item.lines) for item in repeated) > _MOST_REPEATED_LINES:
            return None
        moved = sorted([*come, *repeated], key=lambda item: item.span)
        anchor = max(
            [anchor, *(i for i, e in enumerate(after) if e.span in {m.span for m in moved})]
        )
        first = min(item.span.start for item in (*moved, after[anchor]))
        if macros.CONDITIONAL.search(self._layout.code, first, after[anchor].span.end):
            return None
        label = self._label([*come, *gone])
        block = [
            f"if ({self._condition}) begin : {label}",
            *self._indented(_body(moved)),
            f"end else begin : {label}_general",
            *self._indented(_body([*gone, *repeated])),
            "end",
        ]
        if new.kind == _Kind.ModuleDeclaration:
            block = ["generate", *self._indented(block), "endgenerate"]
        kept = {change.start for change in changes if change}
        removals = [self._layout.removal(e.span) for e in moved if e.span.start not in kept]
        return [*filter(None, changes), *removals, self._inserted(block, after, anchor + 1)]

    def _split_nets(self, gone: list[_Item], come: list[_Item]) -> list[Replacement | None]:
        """A wire whose value alone changes keeps its place, and each branch assigns it."""
        heads = {_head(item): item for item in gone if _head(item)}
        changes = []
        for item in [each for each in come if _head(each) in heads]:
            self._split(heads[_head(item)], gone)
            changes.append(self._split(item, come))
        return changes

    def _split(self, item: _Item, among: list[_Item]) -> Replacement | None:
        """Leaves a net's assignment in `among`, and gives its declaration. None for other items."""
        if not (head := _head(item)):
            return None
        value = "\n".join(item.lines).partition("=")[2]
        lines = f"assign {min(item.declared)} ={value}".split("\n")
        among[among.index(item)] = replace(item, lines=tuple(lines))
        return Replacement(item.span.path, item.span.start, item.span.end, f"{head};")

    def _statement(self, old: Any, new: Any) -> list[Replacement] | None:
        """Guards the smallest statements that hold the changes."""
        before, after = self._items(*(filter(is_node, node) for node in (old, new)))
        has_same_shape = old.kind == new.kind and len(before) == len(after)
        pairs = [(a, b) for a, b in zip(before, after, strict=False) if a.code != b.code]
        if has_same_shape and pairs and all(_holds_statements(*pair) for pair in pairs):
            inner = [self._statement(a.node, b.node) for a, b in pairs]
            if all(inner):
                return [change for each in inner for change in each or ()]
        (a,), (b,) = self._items([old], [new])
        if not isinstance(new, syntax.StatementSyntax) or new.kind == _Kind.TimingControlStatement:
            return None
        lines = [f"if ({self._condition}) begin", *self._indented(_unfenced(b))]
        lines += ["end else begin", *self._indented(_unfenced(a)), "end"]
        text = re.sub(r"(?m)^[ \t]+$", "", self._layout.laid_out(lines, b.span.start))
        text = self._layout.fitted(text, b.span.start)
        return [Replacement(b.span.path, b.span.start, b.span.end, text)]

    def _only_change(self, old: Any, new: Any) -> tuple[Any, Any] | None:
        gone, come = _differing(*self._items(*(filter(is_node, node) for node in (old, new))))
        is_one = len(gone) == len(come) == 1 and gone[0].node.kind == come[0].node.kind
        return (gone[0].node, come[0].node) if is_one else None

    def _items(self, old: Any, new: Any) -> tuple[list[_Item], list[_Item]]:
        """Those that stand in the module's own file. One use of a macro is one item."""
        sides = []
        for design, items in zip(self._designs, (old, new), strict=True):
            parsed, text = closure(design).parsed, design.texts[self._layout.module.path]
            spans = ((written_span(parsed, node), node) for node in items)
            own = {s: node for s, node in spans if s and s.path == self._layout.module.path}
            sides.append([_Item(node, span, _lines(text, span)) for span, node in own.items()])
        return sides[0], sides[1]

    def _inserted(
        self, lines: list[str], items: Sequence[_Item], index: int, *, first: bool = False
    ) -> Replacement:
        """Before `items[index]`: right before it if `first`, or else right after the one above."""
        layout, is_before = self._layout, (first and index < len(items)) or index == 0
        span = items[index if is_before else index - 1].span
        at = layout.line_start(span.start) if is_before else layout.line_end(span.end)
        indent = layout.indent_at(span.start)
        text = "".join(f"{indent}{line}".rstrip() + layout.newline for line in lines)
        return Replacement(span.path, at, at, text)

    def _indented(self, lines: Sequence[str]) -> list[str]:
        return [(self._layout.step + line).rstrip() for line in lines]

    def _label(self, items: Sequence[_Item]) -> str:
        names = (name for item in items for name in sorted(assigned_names(item.node)))
        declared = (name for item in items for name in nodes(item.node, _Kind.Declarator))
        stem = f"g_{next(names, None) or next((n.name.valueText for n in declared), 'special')}"
        labels = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
        return next(label for label in labels if label not in self._layout.mentions)

    def _is_guarded(self, scope: Any) -> bool:
        """A guard within a guard is more than a reader should bear."""
        name = getattr(scope, "beginName", None)
        return bool(name and f"{name.name.valueText}_general" in self._layout.mentions)


def _changes(
    before: list[_Item], after: list[_Item]
) -> Iterator[tuple[list[_Item], list[_Item], int]]:
    """Runs of old items, the new ones in their place, and the index where those start."""
    old, new = ([item.code for item in side] for side in (before, after))
    for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind != "equal":
            yield before[a:b], after[c:d], c


def _differing(before: list[_Item], after: list[_Item]) -> tuple[list[_Item], list[_Item]]:
    runs = list(_changes(before, after))
    return [e for gone, _, _ in runs for e in gone], [e for _, come, _ in runs for e in come]


def _is_process(item: _Item) -> bool:
    return isinstance(item.node, syntax.ProceduralBlockSyntax)


def _hides_reset(process: _Item, first: Replacement) -> bool:
    """Synthesis knows an asynchronous reset only as the outermost `if` of its process."""
    tests = nodes(process.node, _Kind.ConditionalStatement)
    is_asynchronous = len(re.findall(r"\b(?:pos|neg)edge\b|`", process.code.partition(")")[0])) > 1
    return is_asynchronous and (not tests or first.start <= tests[0].sourceRange.start.offset)


def _holds_statements(old: _Item, new: _Item) -> bool:
    kinds = syntax.StatementSyntax, syntax.CaseItemSyntax, syntax.ElseClauseSyntax
    return isinstance(old.node, kinds) and isinstance(new.node, kinds)


def _head(item: _Item) -> str:
    """Of the declaration of one net with its value, all before the `=`."""
    is_one = item.node.kind == _Kind.NetDeclaration and len(item.declared) == 1
    head, has_value, _ = item.code.partition("=")
    return head.strip() if is_one and has_value else ""


def _lines(text: str, span: Span) -> tuple[str, ...]:
    margin = re.match(r"[ \t]*", text[text.rfind("\n", 0, span.start) + 1 :])
    comment = re.compile(r"[ \t]*//[^\r\n]*").match(text, span.end)
    first, *rest = text[span.start : comment.end() if comment else span.end].splitlines() or [""]
    return (first, *(line.removeprefix(margin[0] if margin else "") for line in rest))


def _body(items: Sequence[_Item]) -> list[str]:
    """Generate regions do not nest."""
    is_region = {item.span for item in items if item.node.kind == _Kind.GenerateRegion}
    return [line for e in items for line in (_unfenced(e) if e.span in is_region else e.lines)]


def _unfenced(item: _Item) -> list[str]:
    """Without its own `begin` and `end`, or `generate` and `endgenerate`."""
    fence = r"(?s)(?:begin\b(?!\s*:)|generate\b)(.*)\bend(?:generate)?[ \t]*(?://[^\n]*)?"
    if found := re.fullmatch(fence, "\n".join(item.lines)):
        return textwrap.dedent(found[1].strip(" ").strip("\n")).rstrip().split("\n")
    return list(item.lines)
