"""Declares new registers, assigns them beside their like, and turns dropped ones into wires."""

import contextlib
import functools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Circuit, Flop
from rtlevolve.hdl.ir.nodes import Node, Register
from rtlevolve.hdl.ir.source import Assignment, Bits, Context, Occurrence, Phi, Scope
from rtlevolve.hdl.lexical import spelled
from rtlevolve.rewrite.writer.draft import UnwritableError, member_of, nodes_in
from rtlevolve.rewrite.writer.places import Places, delay_of
from rtlevolve.rewrite.writer.printer import Printer
from rtlevolve.rewrite.writer.terms import Term, lowest_index

_MOST_HOSTS = 2
_LINE = 40
"""Characters. A smaller difference does not decide between two texts."""


class Registers:
    def __init__(self, circuit: Circuit, new: Mapping[Register, Flop], dropped: list[Node]) -> None:
        assert circuit.source
        self._circuit, self._source, self._new, self._dropped = (
            circuit,
            circuit.source,
            new,
            dropped,
        )
        self._terms: dict[Node, Term] = {}
        self._waiting: list[tuple[Register, Occurrence, Context]] = []
        self.declare_before: Any = None

    def term(self, printer: Printer, register: Register) -> Term:
        """Declares a new register where it is first read."""
        if register not in self._new:
            raise UnwritableError(f"{register.name} cannot be named there")
        if register not in self._terms:
            context, initial = printer.place.context, self._new[register].initial
            if context.scope.is_call or any(key[0].is_temporary for key in context.state):
                raise UnwritableError("a register cannot be added inside a loop or a function")
            name = re.sub(r"\W+", "_", register.name.rpartition(".")[2]).strip("_")
            is_taken = context.scope.find(name) and not name.endswith("_q")
            name, size = printer.fresh(name + "_q" * bool(is_taken)), printer.size(register)
            value = f" = {printer.alone(initial).text}" if isinstance(initial, ir.Const) else ""
            hosts = [
                member_of(each.context.item.syntax) for each in self._hosts(register, context.scope)
            ]
            anchors = [printer.place.item, *hosts[:1], *filter(None, [self.declare_before])]
            anchor = min(anchors, key=printer.draft.span)
            printer.explain(anchor)
            printer.draft.declare(anchor, f"{printer.declaration('reg', name, size)}{value};")
            self._terms[register] = Term(name, size, register.width, lowest=0)
            self._waiting.append((register, printer.reuse.near[0], context))
        return self._terms[register]

    def narrow(self, places: Places, register: Node, new: Node) -> bool:
        """Gives the declaration a new range, if that is all it takes. Its reads are still to do."""
        draft, short, setter = places.draft, ir.unextended(new)[0], self._source.setters[register]
        bits, context = self._source.bits[register], setter.context
        symbol = bits.signal.symbol
        declaration = symbol.syntax.parent
        if (
            not isinstance(short, Register)
            or short.name != bits.signal.path
            or short not in self._new
        ):
            return False
        if declaration.kind.name != "DataDeclaration" or len(nodes_in(declaration.declarators)) > 1:
            return False
        ranges = nodes_in(getattr(declaration.type, "dimensions", None))
        if len(ranges) != 1 or lowest_index(symbol.type) != 0 or symbol.syntax.initializer:
            return False
        size = places.printer(setter, ()).size(short)
        draft.replace(draft.span(ranges[0]), f"[{size - 1}:0]")
        draft.resized.add(bits.signal)
        for each in self._assignments(bits):
            draft.remove(each.context.statement.syntax)
        name, signed = spelled(symbol.name), symbol.type.isSigned
        self._terms[short] = Term(name, size, short.width, signed=signed, lowest=0)
        self._waiting.append((short, setter, context))
        return True

    def drop(self, places: Places, register: Node, new: Node) -> None:
        """Its name lives on as a wire, so that what reads it can stay as it is."""
        draft, setter = places.draft, self._source.setters[register]
        symbol = self._source.bits[register].signal.symbol
        assert isinstance(setter, Assignment | Phi)
        for each in self._assignments(self._source.bits[register]):
            draft.remove(each.context.statement.syntax)
        context = Context(setter.context.scope, setter.context.item)
        block = member_of(context.item.syntax)
        declaration, name = symbol.syntax.parent, spelled(symbol.name)
        is_port = "Port" in declaration.kind.name or context.scope.find(symbol.name) is not symbol
        stated = symbol.declaredType.typeSyntax
        is_alone = len(nodes_in(getattr(declaration, "declarators", None))) == 1
        if is_alone and not is_port and stated.kind.name == "RegType":
            before, terms, waiting = draft.copy(), dict(self._terms), list(self._waiting)
            try:
                printer = places.printer(setter, {register}, context, after=declaration)
                printer.plan(new, printer.reuse.sizes.of_symbol(symbol))
                shape = self._source.text(draft.span(stated)).removeprefix("reg")
                draft.add(
                    declaration, f"wire{shape} {name} = {printer.term(new).text};", after=True
                )
                return draft.remove(declaration)
            except UnwritableError:
                draft.restore(before)
                self._terms, self._waiting = terms, waiting
        self.declare_before = (
            None
            if is_port or member_of(declaration).parent is not block.parent
            else member_of(declaration)
        )
        printer = places.printer(setter, {register}, context, after=block)
        printer.plan(new, printer.reuse.sizes.of_symbol(symbol))
        text = printer.term(new).text
        self.declare_before = None
        if symbol.syntax.initializer:
            whole = draft.span(symbol.syntax)
            draft.replace(whole, name)
        if stated.kind.name != "RegType":
            return draft.add(block, f"assign {name} = {text};", after=True)
        siblings = nodes_in(getattr(declaration, "declarators", None))
        follows = is_port and _shares_its_type(declaration)
        if len(siblings) > 1 and declaration.kind.name == "DataDeclaration":
            draft.remove(symbol.syntax)
            draft.add(
                declaration, f"wire{self._source.text(draft.span(stated))[3:]} {name};", after=True
            )
        elif len(siblings) > 1 or follows:
            return draft.add(block, f"always @* {name} = {text};", after=True)
        else:
            span = draft.span(stated)
            draft.replace(replace(span, end=span.start + len("reg")), "wire")
        return draft.add(block, f"assign {name} = {text};", after=True)

    def finish(self, places: Places) -> None:
        """Assigns the new registers that have been read, and any that those read in turn."""
        while self._waiting:
            register, near, context = self._waiting.pop(0)
            flop, before = self._new[register], places.draft.copy()
            hosts = self._hosts(register, context.scope)[:_MOST_HOSTS]
            ways = [functools.partial(self._beside, places, h, register, flop.next) for h in hosts]
            item = member_of(context.item.syntax)
            last = nodes_in(getattr(item.parent, "members", item))[-1]
            ways += [
                functools.partial(self._own_block, places, register, near, context, anchor)
                for anchor in (item, last)
            ]
            written = []
            for way in ways:
                with contextlib.suppress(UnwritableError):
                    way()
                    written.append(places.draft.copy())
                places.draft.restore(before.copy())
            if not written:
                raise UnwritableError(f"what {register.name} loads cannot be named there")
            # Above the signals that it loads, a block would have to spell out their logic.
            places.draft.restore(min(written, key=lambda draft: draft.length // _LINE))

    def _hosts(self, register: Register, scope: Scope) -> list[Occurrence]:
        """The setters of registers with the same clock and reset. A dropped one is best."""
        flop, setters = self._new[register], self._source.setters
        alike = [
            each
            for each, other in self._circuit.registers.items()
            if (other.clock, other.rising, other.reset) == (flop.clock, flop.rising, flop.reset)
            and setters[each].context.scope is scope
            and not any(key[0].is_temporary or not key[1] for key in setters[each].context.state)
        ]
        tests = set(ir.cone([flop.next]))

        def likeness(each: Register) -> tuple[bool, int]:
            own = ir.cone([self._circuit.registers[each].next])
            return each in self._dropped, sum(node in tests for node in own if node.width == 1)

        return [setters[each] for each in sorted(alike, key=likeness, reverse=True)]

    def _beside(self, places: Places, host: Occurrence, register: Register, value: Node) -> None:
        if isinstance(host, Phi) and host.arms and (arms := places.split(host, value)):
            loading = [(piece, arm) for piece, arm in arms if arm is not register]
            if all(places.is_inside(piece, host) for piece, _ in loading):
                for piece, arm in loading:
                    self._beside(places, piece.origin, register, arm)
                return
        anchor = host.context.statement.syntax
        is_outermost = host in self._source.setters.values()
        if anchor is None or (is_outermost and self._new[register].reset is not ir.FALSE):
            raise UnwritableError("the block has no place for the register")
        printer, term = places.printer(host, places.stale), self._terms[register]
        printer.plan(value, term.size)
        text = places.statement(
            printer, f"{term.text} <={delay_of(host)}", value, register, places.tests(host)
        )
        places.draft.add(anchor, text, after=True)

    def _own_block(
        self, places: Places, register: Register, near: Occurrence, context: Context, anchor: Any
    ) -> None:
        flop, term = self._new[register], self._terms[register]
        printer = places.printer(near, places.stale, Context(context.scope, context.item), anchor)
        printer.plan(flop.next, term.size)
        events = [_edge(printer, flop.clock if flop.rising else ir.Not(flop.clock))]
        events += [_edge(printer, flop.reset)] if flop.reset is not ir.FALSE else []
        tests = {flop.reset, ir.Not(flop.reset), *(ir.choice(flop.next) or ())[:1]}
        body = places.statement(printer, f"{term.text} <=", flop.next, register, tests)
        keyword = "always_ff" if printer.style.logic else "always"
        body = re.sub(r"(?m)^", printer.style.indent, body)
        places.draft.add(anchor, f"{keyword} @({' or '.join(events)})\n{body}", after=True)

    def _assignments(self, bits: Bits) -> list[Assignment]:
        found = [
            each
            for each in self._source.occurrences
            if isinstance(each, Assignment) and any(b.signal is bits.signal for b in each.written)
        ]
        for each in found:
            if len(each.written) > 1 or not each.nonblocking:
                raise UnwritableError("the register is not assigned by itself")
        return found


def _edge(printer: Printer, active: Node) -> str:
    edge, bit = ("negedge", active.value) if isinstance(active, ir.Not) else ("posedge", active)
    return f"{edge} {printer.alone(bit).text}"


def _shares_its_type(port: Any) -> bool:
    """As `a` and `b` do in `output reg a, b`."""
    ports = nodes_in(getattr(port.parent, "ports", None))
    place = next((i for i, each in enumerate(ports) if each is port), len(ports))
    return any(not str(each.header).strip() for each in ports[place : place + 2])
