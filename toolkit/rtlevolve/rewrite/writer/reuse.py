"""Finds text that the file already has for a node, and that means the same at a given place."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir import pieces
from rtlevolve.hdl.ir.expressions import NAMES, SELECTS, unassigned
from rtlevolve.hdl.ir.link import part_name
from rtlevolve.hdl.ir.nodes import Node
from rtlevolve.hdl.ir.source import Assignment, Bits, Context, Expression, Occurrence, Signal, State
from rtlevolve.hdl.lexical import IDENTIFIER, closed, spelled
from rtlevolve.rewrite.writer.draft import Draft, style_of
from rtlevolve.rewrite.writer.sizes import Size, Sizes, guess
from rtlevolve.rewrite.writer.terms import Term, binding_of, lowest_index, sized_leaves

_MOST_NEAR = 600
_INTEGER = 32


class Reuse:
    """The nearest text wins: first that which is being replaced, then what feeds it."""

    def __init__(
        self, draft: Draft, start: Occurrence, context: Context, stale: Container[Node], limit: int
    ) -> None:
        """`stale` nodes depend on what is being replaced. Names are declared before `limit`."""
        self._source, self._context, self._stale, self._limit = draft.source, context, stale, limit
        self._resized, source = draft.resized, draft.source
        self.sizes = Sizes(source, context.scope)
        self._draft, self.near = draft, [start]
        self.stated: list[Size] = []
        """Of the parts of what calls give, which come before any guess."""
        seen = {start}
        for occurrence in self.near:
            if len(self.near) < _MOST_NEAR:
                news = [
                    each for each in dict.fromkeys(source.feeding(occurrence)) if each not in seen
                ]
                seen.update(news)
                self.near += news
        self._rank = {each: rank for rank, each in enumerate(self.near)}
        self._own = {e.read.signal for e in start.within() if isinstance(e, Expression) and e.read}

    def term(self, node: Node, fits: Callable[[Term], bool] = bool) -> Term | None:
        if isinstance(node, ir.Const):
            return self._constant(node)
        found = sorted(self._source.of(node), key=lambda each: self._rank.get(each, _MOST_NEAR * 2))
        near = [each for each in found if each in self._rank]
        far = found[len(near) :]
        # Within a loop, a name outside it has this value in one turn only.
        own = self._of_turn(node, far) if self._source.is_shared(self.near[0]) else ()
        options = (self._terms(near), own, self._parts(node), self._terms(far))
        return next((t for terms in options for t in terms if fits(t)), None)

    def size(self, value: int, implied: Sequence[Size] = ()) -> Size:
        """`implied` sizes follow from the operands, and come before any guess."""
        known = [*self.stated, *self._known_sizes, *implied]
        found = guess(value, known, is_bold=self._draft.is_bold)
        self._draft.has_guessed |= bool(found.terms) and found not in known
        return found

    def select(self, term: Term, low: int, width: int) -> Term:
        assert term.lowest is not None
        start, size = (self.size(n) if term.size.terms else Size(n) for n in (low, width))
        if low + width == term.width and low and (not start.terms or size.terms or width <= 2):
            start = term.size - size
        elif low + width == term.width:
            size = term.size - start
        bounds = f"{start + size - 1 + term.lowest}:" * (width > 1) + str(start + term.lowest)
        return Term(f"{term.text}[{bounds}]", size, width, is_local=term.is_local)

    def _terms(self, occurrences: list[Occurrence]) -> Iterator[Term]:
        for each in occurrences:
            if isinstance(each, Expression) and self._is_valid(each) and (term := self._text(each)):
                yield term

    def _of_turn(self, node: Node, far: list[Occurrence]) -> Iterator[Term]:
        """Text in the same loop, and what the loop's assignments call the registers they load."""
        item = self.near[0].context.item
        yield from self._terms(
            [each for each in far if each.context.item is item and self._source.is_shared(each)]
        )
        for each in self.near if isinstance(node, ir.Register) and node not in self._stale else ():
            if (
                isinstance(each, Assignment)
                and each.context.item is item
                and each.written == [self._source.bits.get(node)]
                and self._readable(each.written[0]) is node
                and getattr(tree := each.target, "kind", None)
                and tree.kind.name == "ElementSelect"
                and (span := self._source.parsed.span(tree.sourceRange))
            ):
                text, size = self._source.text(span), self.sizes.of_tree(tree)
                is_local = any(not nonblocking for _, nonblocking in self._context.state)
                yield Term(text, size, node.width, signed=tree.type.isSigned, is_local=is_local)

    def _is_valid(self, occurrence: Expression) -> bool:
        if not occurrence.has_text or occurrence.context.scope not in self._context.scope.outward:
            return False
        for each in occurrence.within():
            if not each.has_text:
                return False
            if isinstance(each, Expression) and (bits := each.read):
                value = self._value(bits, each.context.state)
                if value in self._stale or value is not self._readable(bits):
                    return False
        return True

    def _value(self, bits: Bits, state: State) -> Node:
        held = state.get((bits.signal, False)) or unassigned(bits.signal)
        value: Node = self._source.resolve(pieces.read(held, bits.low, bits.width))
        return value

    def _readable(self, bits: Bits) -> Node | None:
        """What the bits are at this place, if they can be read there."""
        signal, context = bits.signal, self._context
        if signal in self._resized:
            return None
        held = pieces.cut(context.state.get((signal, False), ()), bits.low, bits.width)
        if not held or not (signal.is_temporary or all(piece.origin for piece in held)):
            is_late = signal.symbol.location.offset > self._limit and signal not in self._own
            is_same_file = signal.symbol.location.buffer == context.item.location.buffer
            if signal.is_temporary or (is_late and is_same_file):
                return None
            for piece in signal.drivers:
                is_own = piece.origin and piece.origin.context.item is context.item
                is_stored = isinstance(piece.node, ir.Register)
                if is_own and not is_stored and bits.overlaps(piece.low, piece.node.width):
                    return None
        return self._value(bits, context.state)

    def _text(self, occurrence: Expression) -> Term | None:
        tree, node = occurrence.tree, occurrence.node
        if (span := self._source.span(occurrence)) is None or not tree.type.isIntegral:
            return None
        if tree.kind.name.endswith("Pattern") or (tree.kind.name in NAMES and not tree.syntax):
            return None
        if tree.kind.name == "Concatenation" and len(tree.operands) == 1 == node.width:
            return None
        # It makes one copy only at the present values.
        if tree.kind.name == "Replication" and tree.concat.type.bitWidth == tree.type.bitWidth:
            return None
        leaves = sized_leaves(tree)
        widths = [
            1 if each.kind.name.startswith("Unbased") else each.type.bitWidth for each in leaves
        ]
        signed, grows = all(each.type.isSigned for each in leaves), leaves != [tree]
        if signed != tree.type.isSigned:
            return None
        sizes = (self.sizes.of_tree(each) for each in leaves if each.type.bitWidth == node.width)
        reads = [e.read for e in occurrence.within() if isinstance(e, Expression) and e.read]
        # A text of several lines is indented afresh where it goes.
        step = style_of(self._source.parsed.design, span.path).indent
        text = re.sub(r"[ \t]*\r?\n\s*", f"\n{step}", self._source.text(span))
        can_select = tree.kind.name in (*NAMES, *SELECTS) and tree.kind.name != "RangeSelect"
        return Term(
            closed(text),
            max(sizes, key=lambda size: len(size.terms), default=None) or self.size(node.width),
            max(widths),
            binding_of(tree),
            signed,
            grows,
            signed
            and grows
            and (min(widths) < node.width or any(op in text for op in (">>>", "/", "%"))),
            self._context.scope.is_call or any(self._is_local(bits.signal) for bits in reads),
            lowest_index(tree.type) if can_select else None,
        )

    def _is_local(self, signal: Signal) -> bool:
        return (signal, False) in self._context.state

    def _constant(self, node: ir.Const) -> Term | None:
        """Only what is written with names, and is data: a number is better written afresh."""
        for each in self.near:
            value, around = each.node, each.parent.tree.kind.name if each.parent else ""
            if not isinstance(value, ir.Const) or value.value != node.value:
                continue
            is_data = around not in (*SELECTS, "Replication") and (node.value > 1 or value is node)
            if not is_data or not isinstance(each, Expression):
                continue
            if each.read and (value is not node or self._is_local(each.read.signal)):
                continue
            for term in self._terms([each]):
                if not any(f"'{name}" not in term.text for name in IDENTIFIER.findall(term.text)):
                    continue
                # Lint takes an integer to be as wide as it needs to be.
                if value is node or (term.width == _INTEGER > node.width):
                    return term if value is node else replace(term, size=self.size(node.width))
                if term.width == value.width < node.width and term.width != _INTEGER:
                    if each.tree.type.isEnum:
                        continue
                    text = f"{{{node.width - term.width}'d0, {term.text}}}"
                    return Term(text, term.size + (node.width - term.width), node.width)
        return None

    def _parts(self, node: Node) -> Iterator[Term]:
        """Names that hold the node among their bits."""
        base, low = (node.value, node.low) if isinstance(node, ir.Slice) else (node, 0)
        for holder, start, width, offset in self._holders.get(base, ()):
            if not start <= low <= start + width - node.width:
                continue
            offset += low - start
            if isinstance(holder, Expression):
                for term in self._terms([holder]):
                    if term.lowest is not None and holder.node is not node:
                        yield self.select(term, offset, node.width)
            elif (
                node not in self._stale and self._readable(Bits(holder, offset, node.width)) is node
            ):
                yield from self._named(Bits(holder, offset, node.width))

    def _named(self, bits: Bits) -> Iterator[Term]:
        signal, shape = bits.signal, bits.signal.symbol.type
        name, is_local = spelled(signal.symbol.name), self._is_local(signal)
        size, lowest = self.sizes.of_symbol(signal.symbol), lowest_index(shape)
        whole = Term(
            name, size, signal.width, signed=shape.isSigned, is_local=is_local, lowest=lowest
        )
        if bits.width == signal.width and shape.isIntegral:
            yield whole
        elif lowest is not None:
            yield self.select(whole, bits.low, bits.width)
        elif bits.width <= size.value and "+:" not in (path := part_name(bits)):
            text = name + path.removeprefix(signal.path)
            term = Term(text, self.size(bits.width), bits.width, is_local=is_local)
            yield term.wrapped("$unsigned", False) if "." in text or _word(shape).isSigned else term

    @cached_property
    def _holders(self) -> Mapping[Node, list[tuple[Expression | Signal, int, int, int]]]:
        """By node: who holds bits of it, from which bit and how many, and at which own offset."""
        scopes, state = self._context.scope.outward, self._context.state
        values: list[tuple[Expression | Signal, Node]] = [
            (each, each.node)
            for each in self.near
            if isinstance(each, Expression) and each.read and each.context.scope in scopes
        ]
        named = [
            (signal, self._value(Bits(signal, 0, signal.width), state))
            for signal in self._source.signals.values()
            if "unused" not in signal.symbol.name
            and (signal.scope in scopes or (signal, False) in state)
            and scopes[0].find(signal.symbol.name) is signal.symbol
        ]
        found = defaultdict(list)
        for holder, value in (*values, *sorted(named, key=lambda pair: _plainness(*pair))):
            core, offset = ir.unextended(value)[0], 0
            parts = core.parts[::-1] if isinstance(core, ir.Concat) else (core,)
            for part in dict.fromkeys((value, core)):
                found[part].append((holder, 0, part.width, 0))
            for part in parts:
                base, low = (part.value, part.low) if isinstance(part, ir.Slice) else (part, 0)
                found[base].append((holder, low, part.width, offset))
                offset += part.width
        return found

    @cached_property
    def _known_sizes(self) -> list[Size]:
        trees = [
            each.tree if isinstance(each, Expression) else getattr(each, "target", None)
            for each in self.near[:100]
            if each.context.scope in self._context.scope.outward
            and (not isinstance(each, Expression) or each.read)
            and not isinstance(each.node, ir.Const)
        ]
        return [
            self.sizes.of_symbol(tree.symbol)
            if isinstance(tree, Signal)
            else self.sizes.of_tree(tree)
            for tree in trees
            if tree is not None
        ]


def _word(shape: Any) -> Any:
    return _word(shape.arrayElementType) if shape.isUnpackedArray else shape


def _plainness(signal: Signal, value: Node) -> tuple[int, bool]:
    """A narrow signal before a wide one, and the one that makes a value before its other names."""
    origins = (piece.origin for piece in signal.drivers if not isinstance(piece.node, ir.Register))
    return value.width, any(
        each and any(i.node is value and getattr(i, "read", None) for i in each.inputs)
        for each in origins
    )
