"""Turns slang's expressions into nodes over wires, and notes where each stands."""

from dataclasses import dataclass, replace
from typing import Any

from pyslang import ast

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir import operators, pieces
from rtlevolve.hdl.ir.circuit import UnreadPart
from rtlevolve.hdl.ir.nodes import FALSE, TRUE, Const, Node, Select, Slice
from rtlevolve.hdl.ir.operators import UnsupportedError, constant, number, width_of
from rtlevolve.hdl.ir.pieces import Piece
from rtlevolve.hdl.ir.source import (
    Bits,
    Context,
    Expression,
    Occurrence,
    Signal,
    Source,
    State,
    Wire,
)

MOST_MEMORY_BITS = 4096
"""A larger array is a boundary, unless every index is constant."""
NAMES = ("NamedValue", "HierarchicalValue")
SELECTS = ("ElementSelect", "RangeSelect", "MemberAccess")
_CONSTANTS = ("Parameter", "EnumValue", "Specparam")


@dataclass(frozen=True)
class Reference:
    """Bits of a signal or of a value: at the offset whose condition holds, or else nowhere."""

    base: Signal | Node
    offsets: tuple[tuple[Node, int], ...]
    width: int
    indices: tuple[Node, ...] = ()
    """Those that are not constant."""

    @property
    def is_large(self) -> bool:
        base = self.base
        is_array = isinstance(base, Signal) and base.symbol.type.isUnpackedArray
        return bool(self.indices) and is_array and base.width > MOST_MEMORY_BITS


class Expressions:
    def __init__(self, source: Source, context: Context) -> None:
        self.source, self.context = source, context
        self.state: State = {}
        self.boundaries: list[UnreadPart] = []
        self.inputs: list[Occurrence] = []
        """Those of the occurrence that is being made."""
        self.compound: Node | None = None
        """The old value, within `a += b`, or the port's, within an output's connection."""
        self._wildcards = False

    def signal(self, symbol: Any) -> Signal:
        while symbol.kind.name == "ModportPort":
            if (symbol := symbol.internalSymbol) is None:
                raise UnsupportedError("a modport expression")
        signals = self.source.signals
        if symbol not in signals:
            path = symbol.hierarchicalPath.partition(".")[2]
            # Unnamed blocks give several variables one path.
            wire = Wire(f"{path} {len(signals)}", width_of(symbol.type))
            is_automatic = getattr(symbol, "lifetime", None) == ast.VariableLifetime.Automatic
            signals[symbol] = Signal(symbol, path, wire, is_automatic)
        return signals[symbol]

    def held(self, signal: Signal, nonblocking: bool = False) -> tuple[Piece, ...]:
        return self.state.get((signal, nonblocking)) or unassigned(signal)

    def value(self, tree: Any, width: int | None = None) -> Node:
        """With `width`, only that many low bits."""
        kind = tree.kind.name
        if kind == "Conversion" and tree.isImplicit and tree.operand.type.isIntegral:
            return self._converted(tree, width or width_of(tree.type))
        made = Expression(FALSE, tree, self.context)
        outer, self.inputs = self.inputs, made.inputs
        try:
            made.node = self._evaluated(made, kind, width or width_of(tree.type))
        except UnsupportedError:
            if (folded := self._folded(tree)) is None:
                raise
            made.node, made.inputs = folded, []
        finally:
            self.inputs = outer
        self.note(made)
        return Slice(made.node, 0, width or made.node.width)

    def note(self, made: Occurrence) -> None:
        for inner in made.inputs:
            if isinstance(inner, Expression) and inner.parent is None:
                inner.parent = made
        self.inputs.append(made)
        self.source.occurrences.append(made)

    def condition(self, conditions: Any) -> Node:
        if any(each.pattern for each in conditions):
            raise UnsupportedError("a pattern")
        return operators.each_of([ir.any_set(self.value(each.expr)) for each in conditions])

    def label(self, tree: Any) -> Node:
        self._wildcards = True
        try:
            return self.value(tree)
        finally:
            self._wildcards = False

    def inside(self, value: Node, tree: Any) -> Node:
        if tree.kind.name == "ValueRange":
            low, high, signed = (
                self.value(tree.left),
                self.value(tree.right),
                tree.left.type.isSigned,
            )
            return ir.Not(ir.Or(ir.Lt(value, low, signed), ir.Lt(high, value, signed)))
        if not tree.type.isIntegral:
            raise UnsupportedError("`inside` an array")
        return operators.matches(value, self.label(tree), wildcards=True)

    def call(self, made: Expression) -> Node | None:
        raise NotImplementedError

    def step(self, tree: Any) -> Node:
        """An assignment, `++` or `--`."""
        raise NotImplementedError

    def reference(self, tree: Any) -> Reference:
        kind, width = tree.kind.name, width_of(tree.type)
        if kind in NAMES and tree.symbol.kind.name not in _CONSTANTS:
            return Reference(self.signal(tree.symbol), ((TRUE, 0),), width)
        if kind not in SELECTS:
            return Reference(self.value(tree), ((TRUE, 0),), width)
        outer = self.reference(tree.value)
        if kind == "MemberAccess":
            low = tree.member.bitOffset
            low = outer.width - low - width if tree.value.type.isUnpackedStruct else low
            return replace(
                outer, offsets=tuple((c, o + low) for c, o in outer.offsets), width=width
            )
        index, signed, start, stride = self._index(tree)
        if isinstance(index, Const):
            places = [(TRUE, start + stride * number(index, signed))]
        else:
            outer = replace(outer, indices=(*outer.indices, index))
            if outer.is_large:
                return replace(outer, offsets=(), width=width)
            places = _places(index, signed, start, stride, range(1 - width, outer.width))
        if len(outer.offsets) != 1 or outer.width != outer.base.width:
            inner = [(c, low) for c, low in places if 0 <= low <= outer.width - width]
            if any(-width < low < outer.width for _, low in set(places) - set(inner)):
                raise UnsupportedError("a select that may run over the end of an element")
            places = inner
        offsets = tuple((ir.And(a, b), i + j) for a, i in outer.offsets for b, j in places)
        return replace(outer, offsets=offsets, width=width)

    def read(self, reference: Reference, made: Expression | None = None) -> Node:
        base, width = reference.base, reference.width
        if isinstance(base, Signal):
            lows = [low for _, low in reference.offsets]
            low, end = max(min(lows, default=0), 0), max(lows, default=base.width) + width
            if (end := min(end, base.width)) > low:
                base.read_bits |= (1 << end) - (1 << low)
                if made:
                    made.read = Bits(base, low, end - low)
            if reference.is_large:
                data = ir.Opaque(f"{base.path} read {len(self.source.occurrences)}", width)
                base.is_opaque = True
                self.boundaries.append(
                    UnreadPart(f"the memory {base.path}", reference.indices, (data,))
                )
                return data
        held = self.held(base) if isinstance(base, Signal) else (Piece(0, base, None),)
        result: Node | None = None
        for condition, low in reversed(reference.offsets):
            start, end = max(low, 0), min(low + width, base.width)
            if start < end:
                above, below = [low + width - end], [start - low]
                parts = [
                    *map(ir.Unknown, filter(None, above)),
                    pieces.read(held, start, end - start),
                ]
                value = ir.concat(*parts, *map(ir.Unknown, filter(None, below)))
                result = Select(condition, value, result) if result else value
        return result or ir.Unknown(width)

    def _evaluated(self, made: Expression, kind: str, width: int) -> Node:
        tree = made.tree
        if tree.constant is not None:
            return constant(tree.constant, wildcards=self._wildcards)
        match kind:
            case "NamedValue" | "HierarchicalValue" if tree.symbol.kind.name in _CONSTANTS:
                return constant(tree.symbol.value, wildcards=self._wildcards)
            case "NamedValue" | "HierarchicalValue" | "MemberAccess":
                return self.read(self.reference(tree), made)
            case "ElementSelect" | "RangeSelect":
                return self._selected(made)
            case "UnaryOp" if tree.op.name in operators.SAME_WIDTH:
                return operators.SAME_WIDTH[tree.op.name](self.value(tree.operand, width))
            case "UnaryOp" if tree.op.name in operators.REDUCTIONS:
                return operators.REDUCTIONS[tree.op.name](self.value(tree.operand))
            case "UnaryOp" | "Assignment":
                return self.step(tree)
            case "BinaryOp":
                return self._binary(tree, width)
            case "ConditionalOp":
                condition = self.condition(tree.conditions)
                if isinstance(condition, Const):
                    return self.value(tree.left if condition.value else tree.right, width)
                return Select(
                    condition, self.value(tree.left, width), self.value(tree.right, width)
                )
            case "Conversion":
                return self._converted(tree, width)
            case "Concatenation":
                parts = [each for each in tree.operands if not each.type.isVoid]
                return ir.Concat(tuple([self.value(each) for each in parts]))
            case "Replication":
                return ir.Concat((self.value(tree.concat),) * number(self.value(tree.count)))
            case _ if kind.endswith("AssignmentPattern"):
                once: Node = ir.Concat(tuple([self.value(each) for each in tree.elements]))
                return ir.Concat((once,) * (width_of(tree.type) // once.width))
            case "Inside":
                value = self.value(tree.left)
                return operators.either([self.inside(value, each) for each in tree.rangeList])
            case "LValueReference" | "EmptyArgument" if self.compound:
                return self.compound
            case "Call" if tree.isSystemCall and tree.subroutineName in operators.SYSTEM_FUNCTIONS:
                meaning = operators.SYSTEM_FUNCTIONS[tree.subroutineName]
                return meaning(self.value(tree.arguments[0]))
            case "Call" if not tree.isSystemCall and (
                node := self._folded(tree) or self.call(made)
            ):
                return node
        raise UnsupportedError(f"an expression of the kind {kind}")

    def _folded(self, tree: Any) -> Node | None:
        value = tree.eval(ast.EvalContext(self.context.scope.symbol))
        return None if value.value is None else constant(value, wildcards=self._wildcards)

    def _converted(self, tree: Any, width: int) -> Node:
        inner = tree.operand
        if inner.kind.name == "Streaming":
            if any(each.withExpr for each in inner.streams):
                raise UnsupportedError("a stream with a range")
            joined = ir.Concat(tuple([self.value(each.operand) for each in inner.streams]))
            stream = operators.streamed(joined, inner.sliceSize or joined.width)
            padding = width_of(tree.type) - stream.width
            return ir.concat(stream, Const(0, padding)) if padding else stream
        signed = (tree if tree.conversionKind.name == "Propagated" else inner).type.isSigned
        return ir.Extend(self.value(inner, min(width, width_of(inner.type))), width, signed)

    def _binary(self, tree: Any, width: int) -> Node:
        name, left, right = tree.op.name, tree.left, tree.right
        if self.source.is_verbatim and name in ("Add", "Subtract"):
            return operators.KEEP_LOW_BITS[name](*self._addends((left, right), width))
        if name in operators.KEEP_LOW_BITS:
            return operators.KEEP_LOW_BITS[name](self.value(left, width), self.value(right, width))
        if name.endswith("ShiftLeft"):
            return ir.Shl(self.value(left, width), self.value(right))
        if name == "Power":
            return operators.power(self.value(left), self.value(right), right.type.isSigned)
        first = self.value(left)
        if name == "LogicalAnd" and ir.is_zero(first):
            return FALSE
        second = self.label(right) if name.startswith("Wildcard") else self.value(right)
        return operators.BINARY[name](first, second, left.type.isSigned)

    def _addends(self, trees: tuple[Any, Any], width: int) -> list[Node]:
        """A sum of constants stays a constant: it may be an index or a bound."""
        found = [(self.value(tree, width), self.inputs[-1], tree.type.isSigned) for tree in trees]
        is_constant, addends = all(isinstance(value, Const) for value, _, _ in found), []
        for value, made, signed in found:
            core = Slice(made.node, 0, min(width, made.node.width))
            is_fixed = is_constant or made.tree.kind.name.endswith("Literal")
            if is_fixed or ir.Extend(core, width, signed) is not value:
                addends.append(value)
            else:
                made.node = ir.Verbatim(core)
                addends.append(ir.Extend(made.node, width, signed))
        return addends

    def _index(self, tree: Any) -> tuple[Node, bool, int, int]:
        """The index and its sign. The select's lowest bit is at `start + stride * index`."""
        bounds = tree.value.type.fixedRange
        size = width_of(tree.value.type) // bounds.width
        count, direction = width_of(tree.type) // size, 1 if bounds.left >= bounds.right else -1
        if tree.kind.name == "ElementSelect":
            index, shift = tree.selector, 0
        elif tree.selectionKind.name == "Simple":
            index, shift = tree.right, 0
        else:
            names_lowest = (tree.selectionKind.name == "IndexedUp") == (direction > 0)
            index, shift = tree.left, 0 if names_lowest else 1 - count
        start = (shift - direction * bounds.right) * size
        return self.value(index), index.type.isSigned, start, direction * size

    def _selected(self, made: Expression) -> Node:
        """Varying bits of a vector come from a shifter, and elements of an array from selects."""
        tree = made.tree
        if width_of(tree.value.type) == tree.value.type.fixedRange.width:
            outer = self.reference(tree.value)
            index, signed, start, stride = self._index(tree)
            width = width_of(tree.type)
            if not isinstance(index, Const):
                return _shifted(self.read(outer, made), index, signed, start, stride, width)
            low = start + stride * number(index, signed)
            if outer.indices or not 0 <= low <= outer.width - width:
                whole = self.read(outer, made)
                return self.read(Reference(whole, ((TRUE, low),), width))
            offsets = tuple((condition, base + low) for condition, base in outer.offsets)
            return self.read(replace(outer, offsets=offsets, width=width), made)
        return self.read(self.reference(tree), made)


def unassigned(signal: Signal) -> tuple[Piece, ...]:
    return (Piece(0, ir.Unknown(signal.width) if signal.is_temporary else signal.wire, None),)


def _places(
    index: Node, signed: bool, start: int, stride: int, allowed: range
) -> list[tuple[Node, int]]:
    """Each offset that the index can give, and when it does."""
    ends = sorted((bound - start) // stride for bound in (allowed.start, allowed.stop))
    core = ir.unextended(index)[0]
    fixed = core.parts[-1] if isinstance(core, ir.Concat) else None
    places = []
    for value in range(ends[0], ends[1] + 2):
        label = Const(value, index.width)
        if isinstance(fixed, Const) and Const(value, fixed.width) is not fixed:
            continue
        if number(label, signed) == value and start + stride * value in allowed:
            places.append((ir.Eq(index, label), start + stride * value))
    return [place for place in places if place[0] is not FALSE]


def _shifted(value: Node, index: Node, signed: bool, start: int, stride: int, width: int) -> Node:
    if width > 1 and (start or stride < 0 or (signed and ir.top_bit(index) is not FALSE)):
        # The select may begin below bit 0.
        value, start = ir.concat(value, ir.Unknown(width - 1)), start + width - 1
    if start or stride < 0:
        core, by_sign = ir.unextended(index)
        if core is index or (by_sign and not signed):
            core, by_sign = index, signed
        size = max(core.width, abs(start).bit_length(), value.width.bit_length()) + 2
        index = (ir.Add if stride > 0 else ir.Sub)(
            Const(start, size), ir.Extend(core, size, by_sign)
        )
    return Slice(ir.Shr(ir.Extend(value, max(value.width, width), False), index, False), 0, width)
