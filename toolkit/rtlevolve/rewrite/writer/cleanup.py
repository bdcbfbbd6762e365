"""After an edit, removes what became dead, and marks the bits that nothing reads any more."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from pyslang import syntax

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.ir.build import build
from rtlevolve.hdl.ir.circuit import Circuit
from rtlevolve.hdl.ir.source import Assignment, Expression, Occurrence, Scope, Signal, Source
from rtlevolve.hdl.lexical import names_in, spelled, without_comments
from rtlevolve.hdl.slang import Span
from rtlevolve.rewrite.writer.calls import is_in_library
from rtlevolve.rewrite.writer.draft import Draft, UnwritableError, encloses, member_of, nodes_in

_SINK = "unused_"
_Kind = syntax.SyntaxKind


def cleaned(parent: Circuit, child: Design) -> Design:
    """What was dead or unread before is its owner's affair. Raises InputError on bad text."""
    before, after = _parent(parent), _Modules(build(child))
    for name in [name for name in after.syntax if after.text(name) != before.text(name)]:
        if name in after.syntax:
            after = _Modules(build(_without_dead(before, after, name)))
        if name in after.syntax:
            after = _Modules(build(_with_sinks(before, after, name)))
        if name in after.syntax and after.text(name).count("@*") > before.text(name).count("@*"):
            after = _Modules(build(_with_lists(before, after, name)))
    return after.design


class _Modules:
    def __init__(self, circuit: Circuit) -> None:
        source = circuit.source
        assert source
        self.design, self.source = source.parsed.design, source
        self.scopes: dict[str, list[Scope]] = defaultdict(list)
        for scope in source.scopes:
            self.scopes[scope.outward[-1].symbol.name].append(scope)
        self.syntax = {name: scopes[0].symbol.syntax for name, scopes in self.scopes.items()}

    def span(self, name: str) -> Span | None:
        return (
            self.source.parsed.span(self.syntax[name].sourceRange) if name in self.syntax else None
        )

    def text(self, name: str) -> str:
        return self.source.text(span) if (span := self.span(name)) else ""

    def mentions(self, name: str) -> dict[str, list[Span]]:
        found, span = defaultdict(list), self.span(name)
        code = without_comments(self.text(name))
        for word, offset in names_in(code):
            # `.a(b)` names a port of another module, but `.a` alone names the signal too.
            is_port = code[offset - 1] == "." and code[offset + len(word) :].lstrip()[:1] == "("
            if span and not is_port:
                found[word].append(Span(span.path, span.start + offset, span.start + offset))
        return found

    def signals(self, name: str) -> list[Signal]:
        return [each for each in self.source.signals.values() if each.scope in self.scopes[name]]

    def outputs(self, name: str) -> list[Signal]:
        bodies = (scope.symbol for scope in self.scopes[name] if scope.parent is None)
        ports = (p for body in bodies for p in body.portList if getattr(p, "internalSymbol", None))
        return [self.source.signals[p.internalSymbol] for p in ports if p.direction.name != "In"]

    def dead(self, name: str, live: set[Occurrence]) -> dict[Any, list[Signal]]:
        """The statements and instances that hold nothing live, and what they set."""
        scopes = {*self.scopes[name]}
        scopes |= {each.call for each in live if isinstance(each, Expression) and each.call}
        module, kept = self.span(name), set()
        found: defaultdict[Any, list[Signal]] = defaultdict(list)
        for each in self.source.occurrences:
            # What a library function does not need at these widths, it needs at others.
            if (
                isinstance(each, Assignment)
                and each.context.scope in scopes
                and not is_in_library(each)
            ):
                node = _syntax_of(each)
                span = node and self.source.expanded(node.sourceRange)
                if module and span and encloses(module, span):
                    found[node] += [bits.signal for bits in each.written]
                    kept |= {node} if each in live else set()
        return {node: signals for node, signals in found.items() if node not in kept}


_parent = functools.lru_cache(maxsize=2)(_Modules)
"""One parent has many children."""


def _reached(source: Source, signals: Iterable[Signal]) -> set[Occurrence]:
    pending = [piece.origin for signal in signals for piece in signal.drivers if piece.origin]
    seen = set(pending)
    while pending:
        news = set(source.feeding(pending.pop())) - seen
        seen |= news
        pending += news
    return seen


def _syntax_of(assignment: Assignment) -> Any:
    """What would be removed to be rid of it."""
    item, statement = assignment.context.item, assignment.context.statement
    if assignment.parent is not None or (statement is None and item.syntax is None):
        return None
    if statement is None:
        return item.syntax if item.kind.name in ("Net", "Instance") else None
    is_initial = item.kind.name == "ProceduralBlock" and item.procedureKind.name == "Initial"
    is_plain = statement.kind.name in ("ExpressionStatement", "Assignment") and not is_initial
    return statement.syntax if is_plain else None


def _code(node: Any) -> str:
    return " ".join(without_comments(str(node)).split())


@functools.lru_cache(maxsize=2)
def _dead_before(before: _Modules, name: str) -> set[str]:
    return set(map(_code, before.dead(name, _reached(before.source, before.outputs(name)))))


def _without_dead(before: _Modules, after: _Modules, name: str) -> Design:
    excused, mentions, earlier = (
        _dead_before(before, name),
        after.mentions(name),
        before.mentions(name),
    )
    needed = after.outputs(name)
    has_wildcard = ".*" in without_comments(after.text(name))
    while True:
        live = _reached(after.source, needed)
        draft, dead = Draft(after.source), after.dead(name, live)
        read = {each.read.signal for each in live if isinstance(each, Expression) and each.read}
        unread = {signal for signals in dead.values() for signal in signals} - read - {*needed}
        sinks = {_SINK + signal.symbol.name for signal in unread}
        for node, signals in dead.items():
            if _code(node) not in excused or all(each.symbol.name in sinks for each in signals):
                draft.remove(node)
        try:
            left = _left(draft, mentions)
        except UnwritableError:
            return after.design
        # Text that is not elaborated at these parameter values may still read a signal.
        lost = {signal for node in draft.removed for signal in dead[node]} & unread
        held = [
            s
            for s in lost
            if s.scope in after.scopes[name]
            and len(left[spelled(s.symbol.name)]) > (s.symbol.syntax not in draft.removed)
        ]
        held = [signal for signal in held if signal.drivers]
        if not held:
            break
        needed += held
    declared = [] if has_wildcard else list(_declarations(after.syntax[name]))
    while idle := [
        node
        for word, node in declared
        if node not in draft.removed
        and all(encloses(draft.span(node), each) for each in left[word])
        and left[word]
        and (len(earlier[word]) != len(left[word]))
    ]:
        for node in idle:
            draft.remove(node)
        left = _left(draft, mentions)
    return draft.result()


def _left(draft: Draft, mentions: dict[str, list[Span]]) -> dict[str, list[Span]]:
    gone = [draft.span(node) for node in draft.gone()]
    left = defaultdict(list)
    for word, places in mentions.items():
        left[word] = [p for p in places if not any(g.start <= p.start < g.end for g in gone)]
    return left


def _declarations(module: Any) -> Iterator[tuple[str, Any]]:
    found: list[Any] = []
    kinds = (_Kind.Declarator, _Kind.FunctionDeclaration, _Kind.GenvarDeclaration)
    module.visit(lookup_table=dict.fromkeys(kinds, found.append))
    for node in found:
        if node.kind == _Kind.FunctionDeclaration:
            yield str(node.prototype.name).split()[-1], node
        elif node.kind == _Kind.GenvarDeclaration:
            yield from ((each.identifier.valueText, each) for each in nodes_in(node.identifiers))
        elif node.parent.kind in (_Kind.DataDeclaration, _Kind.NetDeclaration) or (
            node.parent.parent.kind == _Kind.ParameterDeclarationStatement
            and node.parent.keyword.valueText == "localparam"
        ):
            yield spelled(node.name.valueText), node


def _with_sinks(before: _Modules, after: _Modules, name: str) -> Design:
    """Lint tools take a signal called `unused_...` as meant."""

    def unread(modules: _Modules) -> dict[str, Signal]:
        partly = (each for each in modules.signals(name) if each.read_bits != each.wire.mask)
        return {each.symbol.name: each for each in partly}

    draft, excused = Draft(after.source), unread(before)
    for word, signal in unread(after).items():
        if word in excused or "unused" in word or not signal.symbol.type.isIntegral:
            continue
        if signal.is_temporary or signal.scope is None or signal.symbol.syntax is None:
            continue
        if signal.scope.find(word) is not signal.symbol:
            continue
        anchor = member_of(signal.symbol.syntax)
        if anchor.kind == _Kind.ModuleDeclaration or anchor.parent is None:
            anchor = nodes_in(after.syntax[name].members)[-1]
        sink = draft.fresh(_SINK + word, draft.span(anchor).path)
        if draft.style(anchor).logic:
            draft.add(anchor, f"logic {sink};", f"assign {sink} = ^{spelled(word)};", after=True)
        else:
            draft.add(anchor, f"wire {sink} = ^{spelled(word)};", after=True)
    return draft.result()


def _with_lists(before: _Modules, after: _Modules, name: str) -> Design:
    """A block that became `always @*` gets its list back, if it still reads just those signals.

    One that assigns with `<=` always gets a list, or lint would warn of that.
    """
    lists = {
        bits.signal.path: before.source.text(span)
        for events, held in _blocks(before, name).items()
        if "*" not in str(events) and (span := before.source.parsed.span(events.sourceRange))
        for each in held
        for bits in getattr(each, "written", ())
    }
    draft = Draft(after.source)
    for events, held in _blocks(after, name).items():
        sets = [each for each in held if isinstance(each, Assignment)]
        own = [
            bits.signal for each in sets for bits in each.written if not bits.signal.is_temporary
        ]
        old = next((lists[each.path] for each in own if each.path in lists), None)
        if old and "*" in str(events):
            reads = (
                each.read.signal for each in held if isinstance(each, Expression) and each.read
            )
            inputs = (each for each in reads if not each.is_temporary and each not in own)
            words = dict.fromkeys(spelled(each.symbol.name) for each in inputs)
            if words.keys() == {word for word, _ in names_in(old)} - {"or"} and "[" not in old:
                draft.replace(draft.span(events), old)
            elif words and any(each.nonblocking for each in sets):
                draft.replace(
                    draft.span(events), f"@({(', ' if ',' in old else ' or ').join(words)})"
                )
    return draft.result()


def _blocks(modules: _Modules, name: str) -> dict[Any, list[Occurrence]]:
    """What each block with no clock holds, by its event control."""
    items = defaultdict(list)
    for each in modules.source.occurrences:
        scope = each.context.scope
        if (scope.caller if scope.is_call else scope) in modules.scopes[name]:
            items[each.context.item].append(each)
    found = {}
    for item, held in items.items():
        events = getattr(getattr(item.syntax, "statement", None), "timingControl", None)
        if events is not None and not re.search(r"edge\b", str(events)):
            found[events] = held
    return found
