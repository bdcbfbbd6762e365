"""Gives an occurrence a new value, by replacing the least text that will do."""

import re
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir import pieces
from rtlevolve.hdl.ir.expressions import unassigned
from rtlevolve.hdl.ir.link import part_name
from rtlevolve.hdl.ir.nodes import Node
from rtlevolve.hdl.ir.source import Assignment, Bits, Context, Expression, Occurrence, Phi, Signal
from rtlevolve.hdl.lexical import IDENTIFIER, spelled
from rtlevolve.hdl.slang import Span
from rtlevolve.rewrite.writer import terms
from rtlevolve.rewrite.writer.draft import Draft, UnwritableError, encloses, member_of, nodes_in
from rtlevolve.rewrite.writer.printer import Place, Printer
from rtlevolve.rewrite.writer.reuse import Reuse
from rtlevolve.rewrite.writer.sizes import Size
from rtlevolve.rewrite.writer.terms import Term, binding_of, sized_operands
from rtlevolve.rewrite.writer.twins import Shared

Setter = Assignment | Phi
_LONGEST_LINE = 80


@dataclass
class Places:
    """Writes one change."""

    draft: Draft
    changed: Callable[[Node], Node]
    """What a present node becomes."""
    register: Callable[[Printer, ir.Register], Term]
    names: Mapping[Node, str]
    comment: str
    modules: Container[str]
    """Those whose text may change."""
    known_as: Mapping[Node, Node] = field(default_factory=dict)
    shared: Shared | None = None
    stale: Collection[Node] = ()
    """The nodes that are replaced. Their names will mean the new ones."""
    common: Collection[Node] = ()
    """New nodes that several places need."""
    dismantled: set[Any] = field(default_factory=set)
    """Items that go although not all that they drive has been given a new value."""
    is_for_all: bool = True
    """Whether text that other instances or calls share may change."""

    def put(self, at: Occurrence, new: Node, stale: Collection[Node]) -> None:
        """Raises UnwritableError."""
        if isinstance(at, Expression):
            self._expression(at, new, stale)
        elif isinstance(at, Phi):
            arms = self.split(at, new) if at.arms else None
            changes = [(p, v) for p, v in arms or () if v is not self.draft.source.resolve(p.node)]
            if arms is None or not all(self.is_inside(piece, at) for piece, _ in changes):
                return self._statement(at, new, stale)
            for piece, value in changes:
                self.put(piece.origin, value, stale)
        elif isinstance(at, Assignment):
            self._assignment(at, new, stale)
        return None

    def mask(self, at: Expression, condition: Node) -> None:
        """A read gives zero where the condition is 0. The bits of a vector share a masked copy."""
        assert at.read
        source, signal, span = self.draft.source, at.read.signal, self._span(at)
        name = signal.symbol.name
        is_vector = terms.lowest_index(signal.symbol.type) == 0 and not signal.is_temporary
        is_part = is_vector and source.text(span).startswith(f"{name}[")
        is_part = is_part and (signal, False) not in at.context.state
        value = source.resolve(signal.wire) if is_part else at.node
        new = ir.Select(condition, value, ir.Const(0, value.width))
        if IDENTIFIER.fullmatch(name) and (is_part or at.tree.kind.name == "NamedValue"):
            self.names = {new: f"{name}_gated", **self.names}
        if not is_part or new not in self.names:
            return self.put(at, new, ())
        printer = self.printer(at, ())
        printer.plan(new, printer.reuse.sizes.of_symbol(signal.symbol))
        self.draft.replace(replace(span, end=span.start + len(name)), printer.term(new).text)
        return self._explain(printer)

    def assign_whole(self, old: Node, new: Node) -> None:
        """One `assign` takes the place of those, or of the instances, that drive a net in parts."""
        draft, source = self.draft, self.draft.source
        for signal in source.signals.values():
            parts = [each.origin for each in signal.drivers if isinstance(each.origin, Assignment)]
            if len(parts) < max(len(signal.drivers), 2) or source.resolve(signal.wire) is not old:
                continue
            if signal.scope and all(module_of(n) in self.modules for n in parts):
                if any(each.context.statement for each in parts):
                    continue
                last = nodes_in(signal.scope.symbol.syntax.members)[-1]
                context = Context(signal.scope, parts[0].context.item)
                printer = self.printer(parts[0], source.downstream(old), context, after=last)
                printer.plan(new, printer.reuse.sizes.of_symbol(signal.symbol))
                text = f"assign {spelled(signal.symbol.name)} = {printer.term(new).text};"
                draft.add(last, text, after=True)
                for each in parts:
                    draft.remove(each.context.item.syntax)
                    self.dismantled.add(each.context.item.syntax)
                return
        raise UnwritableError("no text computes the value")

    def may_edit(self, at: Occurrence) -> bool:
        is_own = module_of(at) in self.modules
        return is_own and (self.is_for_all or not self.draft.source.is_shared(at))

    def split(self, at: Phi, new: Node) -> list[tuple[pieces.Piece, Node]] | None:
        """Each arm and its new value, if the new node still makes the statement's first tests."""
        found = []
        for condition, piece in at.arms[:-1]:
            test = self.changed(self.draft.source.resolve(condition))
            match ir.choice(new):
                case (own, then, otherwise) if test in (own, ir.Not(own)):
                    value, new = (then, otherwise) if own is test else (otherwise, then)
                    found.append((piece, value))
                case _ if (found and at.tree.kind.name == "Case") or self._keeps_its_arms(at):
                    self.common = {*self.common, new}
                    break
                case _:
                    return None
        return found + [(piece, new) for _, piece in at.arms[len(found) :]]

    def _keeps_its_arms(self, at: Phi) -> bool:
        """An `else if` that still assigns other variables has no room for a statement beside it.

        No proof sees a delay, so each assignment that has one must stay.
        """
        if at.nonblocking and delay_of(at):
            return True
        node, before = at.tree.syntax, at.context.state
        if node is None or node.parent.kind.name != "ElseClause":
            return False
        changes = sum(held is not before.get(key) for key, held in at.after.items())
        span = self.draft.source.expanded(at.tree.sourceRange)
        return changes > max(self.draft.sites[span] if span else 0, 1)

    def is_inside(self, piece: pieces.Piece, at: Phi) -> bool:
        inner = piece.origin
        if (
            inner is None
            or inner.written != at.written
            or inner.context.scope is not at.context.scope
        ):
            return False
        spans = [self.draft.source.expanded(o.context.statement.sourceRange) for o in (at, inner)]
        return bool(spans[0] and spans[1] and encloses(spans[0], spans[1]))

    def printer(
        self,
        at: Occurrence,
        stale: Collection[Node],
        context: Context | None = None,
        after: Any = None,
    ) -> Printer:
        """With `after`, for new items that follow that one."""
        context = context or at.context
        scope = context.scope
        item = member_of((scope.symbol if scope.is_call else context.item).syntax)
        statement = getattr(context.statement, "syntax", None)
        is_procedural = scope.is_call or context.item.kind.name == "ProceduralBlock"
        if after is not None:
            item, is_procedural = after, False
        place = Place(context, statement if is_procedural else None, item, stem_of(at))
        reuse = Reuse(self.draft, at, context, stale, self.draft.span(item).start)
        printer = Printer(self.draft, place, reuse, self.names, self.known_as, self.register)
        printer.shared, printer.common = self.shared, self.common
        printer.comment, self.comment = self.comment, ""
        events = getattr(getattr(item, "statement", None), "timingControl", None)
        if events is not None and not re.search(r"edge\b|\*", str(events)):
            # The block may come to read what its list lacks.
            self.draft.replaced[self.draft.span(events)] = "@*"
        return printer

    def statement(
        self,
        printer: Printer,
        target: str,
        new: Node,
        held: Node | None,
        tests: Container[Node] = (),
    ) -> str:
        """`target` ends in its operator. Where the value is `held`, nothing is assigned."""

        def holds(node: Node) -> bool:
            arms = ir.choice(node)
            return node is held or bool(arms and (holds(arms[1]) or holds(arms[2])))

        choice = ir.choice(new)
        if new is held or not choice or not (holds(new) or choice[0] in tests):
            return "" if new is held else f"{target} {printer.term(new).text};"
        condition, *arms = choice
        while held in arms and (inner := ir.choice(arms[arms[0] is held])) and held in inner:
            # Nested tests that only hold are one test.
            both = (
                c if then is not held else ir.Not(c) for c, then, _ in ((condition, *arms), inner)
            )
            condition, arms = ir.And(*both), [inner[1 + (inner[1] is held)], held]
        test, is_negated = printer.condition(condition)
        if arms[is_negated] is held:
            test, is_negated = (
                printer.alone(condition if is_negated else ir.Not(condition)),
                not is_negated,
            )
        then, otherwise = (
            self.statement(printer, target, arm, held, tests)
            for arm in arms[:: -1 if is_negated else 1]
        )
        indent = printer.style.indent
        if then.startswith("if"):
            then = "begin\n" + re.sub(r"(?m)^", indent, then) + "\nend"
        is_long = len(test.text) + len(then) > _LONGEST_LINE and not then.startswith("begin")
        text = f"if ({test.text})" + (f"\n{indent}" if is_long else " ") + then
        return text + (
            f"{' ' if then.endswith('end') else chr(10)}else {otherwise}" if otherwise else ""
        )

    def tests(self, at: Occurrence) -> set[Node]:
        """What its `if` statements test. A reset is among them, and must stay an `if`."""
        found: set[Node] = set()
        if isinstance(at, Phi) and at.nonblocking:
            for condition, piece in at.arms:
                test = self.changed(self.draft.source.resolve(condition))
                found |= {test, ir.Not(test)}
                if self.is_inside(piece, at):
                    found |= self.tests(piece.origin)
        return found

    def assignments(self, at: Setter) -> list[Assignment]:
        """All that set its bits within its statement."""
        source, bits = self.draft.source, at.written[0]
        outer = source.expanded(at.context.statement.sourceRange)
        return [
            each
            for each in source.occurrences
            if isinstance(each, Assignment)
            and each.context.scope is at.context.scope
            and any(b.signal is bits.signal and bits.overlaps(b.low, b.width) for b in each.written)
            and each.context.statement is not None
            and (inner := source.expanded(each.context.statement.sourceRange))
            and outer
            and encloses(outer, inner)
        ]

    def _expression(self, at: Expression, new: Node, stale: Collection[Node]) -> None:
        span, tree, parent = self._span(at), at.tree, at.parent
        if isinstance(parent, Assignment) and self.draft.source.span(parent) == span:
            value = ir.substitute([parent.node], {at.node: new})[0]
            if value is not parent.node:
                return self._assignment(
                    parent,
                    self.changed(parent.node) if new is self.changed(at.node) else value,
                    stale,
                )
        printer = self.printer(at, stale)
        printer.plan(new)
        signed, outer = tree.type.isSigned, at
        while isinstance(outer.parent, Expression) and _is_sized_by(outer, outer.parent):
            outer = outer.parent
        is_carried = isinstance(outer.parent, Assignment) and outer.parent.node.width == new.width
        if not sized_operands(tree):
            term = printer.primary(new, signed)
        elif not (is_carried and (term := printer.term(new)).signed == signed):
            term = printer.alone(new, signed)
        is_bare = isinstance(parent, Expression) and binding_of(parent.tree) < terms.PRIMARY
        is_bare &= not tree.syntax or tree.syntax.kind.name != "ParenthesizedExpression"
        needs_brackets = is_bare and term.binding < binding_of(tree)
        self.draft.replace(span, f"({term.text})" if needs_brackets else term.text)
        return self._explain(printer)

    def _assignment(self, at: Assignment, new: Node, stale: Collection[Node]) -> None:
        statement = at.context.statement
        if at.is_output:
            return self._connection(at, new, stale)
        is_statement = statement is not None and statement.kind.name == "ExpressionStatement"
        if is_statement and at.parent is None and len(at.written) == 1:
            is_plain = statement.expr.kind.name == "Assignment" and not statement.expr.isCompound
            held, choice = self._held(at), ir.choice(new)
            if not is_plain or (at.nonblocking and (new is held or (choice and held in choice))):
                return self._statement(at, new, stale)
        printer = self.printer(at, stale)
        printer.plan(new, self._size(printer, at))
        is_port = at.context.item.kind.name == "Instance" or at.parent is not None
        term = printer.alone(new) if is_port else printer.term(new)
        self.draft.replace(self._span(at), term.text)
        return self._explain(printer)

    def _connection(self, at: Assignment, new: Node, stale: Collection[Node]) -> None:
        """An instance whose outputs all change gives way to assigns."""
        instance, source = at.context.item, self.draft.source
        ports = (p for scope in source.scopes if at in scope.ports for p in scope.ports)
        outputs = [each for each in ports if each.is_output]
        if instance.kind.name != "Instance" or instance.arrayPath:
            raise UnwritableError("the value is an output of a task or an array of instances")
        for each in outputs:
            if (value := new if each is at else self.changed(each.node)) is not each.node:
                printer = self.printer(each, {*stale, *source.downstream(each.node)})
                printer.plan(value, self._size(printer, each))
                text = f"assign {self.target(each)} = {printer.term(value).text};"
                self._explain(printer)
                self.draft.add(printer.place.item, text, after=True)
            elif source.fed_by(each) or not self._is_internal(each):
                raise UnwritableError("the instance has other outputs")
        self.draft.remove(instance.syntax)

    def _is_internal(self, at: Assignment) -> bool:
        body = at.context.scope.outward[-1].symbol
        return not any(body.findPort(bits.signal.symbol.name) for bits in at.written)

    def _statement(self, at: Setter, new: Node, stale: Collection[Node]) -> None:
        draft, scope, signal = self.draft, at.context.scope, at.written[0].signal
        context = at.context
        if scope.is_call and at.tree is scope.symbol.body and isinstance(at, Phi) and _returns(at):
            items = nodes_in(scope.symbol.syntax.items)
            gone = [each for each in items if not each.kind.name.endswith("Declaration")]
            anchor, target, held, is_overriding = gone[0], "return", None, False
        else:
            every, anchor = self.assignments(at), context.statement.syntax
            inner = [each for each in every if _sets_only(each, at)]
            if not every or anchor is None:
                raise UnwritableError("the variable is set by a task")
            gone = [each.context.statement.syntax for each in inner]
            name = self.target(inner[0]) if inner else _name_of(at.written[0])
            target = f"{name} {'<=' if at.nonblocking else '='}{delay_of(every[0])}"
            # What also sets other bits stays, and the new statement overrides it.
            is_overriding = len(inner) < len(every)
            held = None if is_overriding else self._held(at)
        if isinstance(at, Phi) and target != "return":
            own = (signal, at.nonblocking)
            state = {key: value for key, value in at.after.items() if key != own}
            if own in context.state and at.arms and not is_overriding:
                state[own] = context.state[own]
            context, held = (
                context._replace(state=state),
                held if at.arms or at.nonblocking else None,
            )
        if any(draft.covers(draft.span(each)) for each in gone):
            raise UnwritableError("two changes meet in the same text")
        printer = self.printer(at, stale, context)
        printer.place = replace(printer.place, statement=anchor)
        printer.plan(new, self._size(printer, at))
        draft.add(anchor, after=True)
        text = self.statement(printer, target, new, held, self.tests(at))
        printer.explain(anchor)
        for each in gone:
            draft.remove(each)
        draft.add(anchor, *filter(None, [text]), after=True)
        if not draft.after[anchor]:
            del draft.after[anchor]

    def _held(self, at: Setter) -> Node | None:
        """What the bits are if the statement assigns nothing."""
        signal, low, width = at.written[0]
        before = at.context.state.get((signal, at.nonblocking)) or unassigned(signal)
        value = self.draft.source.resolve(pieces.read(before, low, width))
        is_set = all(piece.origin for piece in pieces.cut(before, low, width))
        is_stored = any(isinstance(piece.node, ir.Register) for piece in signal.drivers)
        return self.changed(value) if is_set or is_stored else None

    def _size(self, printer: Printer, at: Setter) -> Size:
        sizes, (signal, _, width) = printer.reuse.sizes, at.written[0]
        target = at.target if isinstance(at, Assignment) else signal
        if not isinstance(target, Signal):
            return sizes.of_tree(target)
        is_own = signal.scope in at.context.scope.outward and width == signal.width
        return sizes.of_symbol(signal.symbol) if is_own else printer.reuse.size(width)

    def target(self, at: Assignment) -> str:
        span = self.draft.source.parsed.span(at.target.sourceRange)
        return self.draft.source.text(span) if span else spelled(at.written[0].signal.symbol.name)

    def _span(self, at: Occurrence) -> Span:
        if (span := self.draft.source.span(at)) is None:
            raise UnwritableError("the text comes from a macro")
        return span

    def _explain(self, printer: Printer) -> None:
        statement = printer.place.statement
        is_listed = statement is not None and statement.parent.kind.name.endswith("BlockStatement")
        printer.explain(statement if is_listed else printer.place.item)


def module_of(at: Occurrence) -> str:
    return next(str(scope.symbol.name) for scope in at.context.scope.callers if not scope.is_call)


def stem_of(at: Occurrence) -> str:
    """The name of the signal that an occurrence helps to compute."""
    while isinstance(at, Expression) and at.parent:
        at = at.parent
    written = getattr(at, "written", None)
    name = written[0].signal.symbol.name if written else ""
    return re.sub(r"_[ioqd]$", "", name) if IDENTIFIER.fullmatch(name) else "value"


def _is_sized_by(inner: Occurrence, outer: Occurrence) -> bool:
    return any(each.sourceRange == inner.tree.sourceRange for each in sized_operands(outer.tree))


def delay_of(at: Occurrence) -> str:
    """Such as the `#1` of `q <= #1 d`, in the first assignment that makes a value."""
    while isinstance(at, Phi):
        at = next(each for each in at.inputs if isinstance(each, Assignment | Phi))
    control = getattr(getattr(at.context.statement, "expr", None), "timingControl", None)
    return f" {str(control.syntax).strip()}" if control and control.syntax else ""


def _sets_only(assignment: Assignment, at: Setter) -> bool:
    is_plain = assignment.context.statement.kind.name == "ExpressionStatement"
    return is_plain and assignment.written == at.written


def _name_of(bits: Bits) -> str:
    return spelled(bits.signal.symbol.name) + part_name(bits).removeprefix(bits.signal.path)


def _returns(at: Phi) -> bool:
    origins = [piece.origin for _, piece in at.arms if piece.origin]
    return any(each.context.statement.kind.name == "Return" for each in origins)
