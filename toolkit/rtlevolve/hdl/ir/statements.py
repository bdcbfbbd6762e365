"""Runs a block on nodes: branches become selects, loops unroll, and calls are inlined."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyslang import ast

from rtlevolve.hdl.elaboration.elaborated import indices
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir import operators, pieces
from rtlevolve.hdl.ir.circuit import UnreadPart
from rtlevolve.hdl.ir.expressions import Expressions, unassigned
from rtlevolve.hdl.ir.nodes import FALSE, TRUE, Const, Node, Select, Slice
from rtlevolve.hdl.ir.operators import UnsupportedError, number, width_of
from rtlevolve.hdl.ir.pieces import Piece
from rtlevolve.hdl.ir.source import (
    Assignment,
    Bits,
    Context,
    Expression,
    Occurrence,
    Phi,
    Scope,
    Signal,
    Source,
    State,
)

_MOST_TURNS = 20_000
_MOST_CALL_DEPTH = 64
_MOST_FULL_CALLS = 8


@dataclass(eq=False)
class _Target:
    """Where `return`, `break`, `continue` or `disable` leads."""

    key: str
    depth: int
    exits: list[tuple[Node, State]] = field(default_factory=list)


class Block(Expressions):
    def __init__(self, source: Source, context: Context) -> None:
        super().__init__(source, context)
        self._path: list[Node] = []
        self._targets: list[_Target] = []
        self._has_left = False
        self._turns = 0

    def run(self, tree: Any) -> None:
        if tree is None or self._has_left:
            return
        around, outer = self.context, self.inputs
        self.context, self.inputs = Context(around.scope, around.item, tree, self.state), []
        self._statement(tree)
        self.context, self.inputs = around, outer

    def assign(
        self, target: Any, tree: Any, nonblocking: bool = False, value: Node | None = None
    ) -> Assignment:
        """Sets a signal, or what an expression names, to `tree`, or else to `value`."""
        made = Assignment(FALSE, tree, self.context, target=target, nonblocking=nonblocking)
        outer, self.inputs = self.inputs, made.inputs
        made.node = value or self.value(tree)
        self._store(target, made.node, made)
        self.inputs = outer
        self.note(made)
        return made

    def connect(self, tree: Any, value: Node) -> Assignment:
        """For an output of an instance or a call, which slang gives as an assignment."""
        self.compound = value
        return self.assign(tree.left, tree.right)

    def observe(self, tree: Any, description: str) -> None:
        """Text that is not modelled may depend on every signal that it names."""
        names: list[Any] = []
        kinds = (ast.ExpressionKind.NamedValue, ast.ExpressionKind.HierarchicalValue)
        tree.visit(lookup_table=dict.fromkeys(kinds, names.append))
        inputs = []
        for symbol in dict.fromkeys(name.symbol for name in names):
            if symbol.kind.name not in ("Net", "Variable", "ModportPort"):
                continue
            # A real or a string has no bits, and whatever reads it is a boundary too.
            with contextlib.suppress(UnsupportedError):
                signal = self.signal(symbol)
                signal.read_bits, signal.is_exposed = signal.wire.mask, True
                inputs += [pieces.read(self.held(signal), 0, signal.width)]
        self.boundaries.append(UnreadPart(description, tuple(inputs), ()))

    def step(self, tree: Any) -> Node:
        if tree.kind.name == "Assignment":
            if tree.isCompound:
                self.compound = self.read(self.reference(tree.left))
            return self.assign(tree.left, tree.right, tree.isNonBlocking).node
        old = self.value(tree.operand)
        new = (ir.Add if "incr" in tree.op.name else ir.Sub)(old, Const(1, old.width))
        self.assign(tree.operand, tree, value=new).inputs.append(self.inputs[-2])
        return new if tree.op.name.startswith("Pre") else old

    def call(self, made: Expression) -> Node | None:
        routine, around, before = made.tree.subroutine, self.context, self.state
        if routine.body is None or sum(t.key == "return" for t in self._targets) > _MOST_CALL_DEPTH:
            raise UnsupportedError(f"the call of {routine.name}")
        if result := self._like_earlier_calls(made.tree):
            return result
        scope = made.call = Scope(routine, caller=around.scope)
        own = [self._temporary(symbol) for symbol in _variables(routine)]
        pairs = list(zip(routine.arguments, made.tree.arguments, strict=True))
        given = {}
        for formal, actual in pairs:
            if formal.direction.name != "Out":
                self.state, signal = before, self.signal(formal)
                passed = actual.left if formal.direction.name == "InOut" else actual
                value = None
                if passed is not actual:
                    value = ir.resize(self.value(passed), signal.width, passed.type.isSigned)
                scope.ports.append(self.assign(signal, passed, value=value))
                scope.ports[-1].parent = made
                given[signal, False] = self.state[signal, False]
        self.state = {key: held for key, held in before.items() if key[0] not in own} | given
        self.context = Context(scope, around.item, routine.body, self.state)
        self._until_exit("return", lambda: self.run(routine.body))
        results = [*routine.arguments, *filter(None, [routine.returnValVar])]
        final = {symbol: self.held(self.signal(symbol)) for symbol in results}
        made.inputs += [p.origin for p in final.get(routine.returnValVar, ()) if p.origin]
        values = {s: pieces.read(held, 0, width_of(s.type)) for s, held in final.items()}
        self.context = around
        self.state = {key: held for key, held in self.state.items() if key[0] not in own} | {
            key: held for key, held in before.items() if key[0] in own
        }
        for formal, actual in pairs:
            if formal.direction.name == "Ref":
                raise UnsupportedError("an argument by reference")
            if formal.direction.name != "In":
                self.connect(actual, values[formal])
        return values.get(routine.returnValVar)

    def _like_earlier_calls(self, tree: Any) -> Node | None:
        """A function that many lanes call is run for a few of them, and copied for the rest."""
        routine, source = tree.subroutine, self.source
        source.calls[routine] += 1
        is_plain = all(each.direction.name == "In" for each in routine.arguments)
        if source.calls[routine] <= _MOST_FULL_CALLS or not (is_plain and routine.returnValVar):
            return None
        formals = [self.signal(each) for each in routine.arguments]
        if routine not in source.functions:
            source.functions[routine], first = None, len(source.occurrences)
            block = Block(
                source, Context(Scope(routine, caller=self.context.scope), self.context.item)
            )
            for each in _variables(routine):
                self._temporary(each)
            for each in formals:
                block._set(each, each.wire)
            # A loop that only a constant argument bounds cannot be run once for all.
            with contextlib.suppress(UnsupportedError):
                block._until_exit("return", lambda: block.run(routine.body))
                own = self.signal(routine.returnValVar)
                result = pieces.read(block.held(own), 0, own.width)
                leaves = {node for node in ir.cone([result]) if isinstance(node, ir.Leaf)}
                if leaves <= {each.wire for each in formals} and not block.boundaries:
                    source.functions[routine] = result
            del source.occurrences[first:]
        if (function := source.functions[routine]) is None:
            return None
        pairs = zip(formals, tree.arguments, strict=True)
        return ir.substitute([function], {f.wire: self.value(each) for f, each in pairs})[0]

    def _temporary(self, symbol: Any) -> Signal:
        signal = self.signal(symbol)
        signal.is_temporary = True
        return signal

    def _store(self, target: Any, value: Node, made: Assignment) -> None:
        if isinstance(target, Signal):
            self._write(target, 0, value, TRUE, made)
        elif target.kind.name in ("Concatenation", "SimpleAssignmentPattern"):
            low = value.width
            for part in getattr(target, "operands", None) or [e.left for e in target.elements]:
                low -= (width := width_of(part.type))
                self._store(part, Slice(value, low, width), made)
        elif not isinstance(signal := (reference := self.reference(target)).base, Signal):
            raise UnsupportedError("the target of an assignment")
        elif reference.is_large:
            inputs = (operators.each_of(self._path), *reference.indices, value)
            self.boundaries.append(UnreadPart(f"the memory {signal.path}", inputs, ()))
            signal.is_opaque = True
        else:
            for condition, low in reference.offsets:
                self._write(signal, low, value, condition, made)

    def _write(self, signal: Signal, low: int, value: Node, when: Node, made: Assignment) -> None:
        start, end = max(low, 0), min(low + value.width, signal.width)
        if start >= end:
            return
        held, value = self.held(signal, made.nonblocking), Slice(value, start - low, end - start)
        if when is not TRUE:
            value = Select(when, value, pieces.read(held, start, end - start))
            made.inputs += [p.origin for p in pieces.cut(held, start, end - start) if p.origin]
        made.written.append(Bits(signal, start, end - start))
        held = pieces.written(held, Piece(start, value, made))
        self.state = {**self.state, (signal, made.nonblocking): held}

    def _statement(self, tree: Any) -> None:
        match tree.kind.name:
            case "Empty":
                pass
            case "List":
                for each in tree.list:
                    self.run(each)
            case "Block" if tree.blockKind.name == "Sequential":
                label = getattr(tree.syntax, "blockName", None)
                name = tree.blockSymbol.name if tree.blockSymbol else label and label.name.valueText
                self._until_exit(f"block {name}", lambda: self.run(tree.body))
            case "VariableDeclaration":
                self._declare(tree.symbol)
            case "ExpressionStatement" if tree.expr.kind.name in ("Assignment", "UnaryOp"):
                self.step(tree.expr)
            case "ExpressionStatement" if tree.expr.kind.name == "Call":
                if tree.expr.isSystemCall:
                    self.observe(tree, f"the system task {tree.expr.subroutineName}")
                else:
                    self.call(Expression(FALSE, tree.expr, self.context))
            case "ImmediateAssertion" | "ConcurrentAssertion":
                self.observe(tree, "an assertion")
            case "Timed" if tree.timing.kind.name == "Delay":
                self.run(tree.stmt)
            case "Conditional":
                self._branch([(self.condition(tree.conditions), tree.ifTrue), (TRUE, tree.ifFalse)])
            case "Case":
                self._branch(self._arms(tree))
            case "ForLoop" | "RepeatLoop" | "ForeachLoop" | "WhileLoop" | "DoWhileLoop":
                self._until_exit("break", lambda: self._loop(tree))
                self._note_results(tree)
            case "Return":
                if tree.expr is not None:
                    self.assign(self.signal(self.context.scope.symbol.returnValVar), tree.expr)
                self._leave("return")
            case "Break" | "Continue":
                self._leave(tree.kind.name.lower())
            case "Disable":
                self._leave(f"block {tree.target.symbol.name}")
            case kind:
                raise UnsupportedError(f"a statement of the kind {kind}")

    def _declare(self, symbol: Any) -> None:
        signal = self.signal(symbol)
        signal.scope = self.context.scope
        if symbol.lifetime != ast.VariableLifetime.Automatic:
            if symbol.initializer is not None:
                raise UnsupportedError("a static variable with a value, declared in a block")
        elif symbol.initializer is not None:
            self.assign(signal, symbol.initializer)
        else:
            self._set(signal, operators.constant(symbol.type.defaultValue))

    def _set(self, signal: Signal, value: Node) -> None:
        self.state = {**self.state, (signal, False): (Piece(0, value, None),)}

    def _arms(self, tree: Any) -> list[tuple[Node, Any]]:
        selector, kind = self.value(tree.expr), tree.condition.name

        labels: list[Node] = []

        def test(tree: Any) -> Node:
            if tree.kind.name == "ValueRange":
                return self.inside(selector, tree)
            label = self.label(tree)
            condition = operators.matches(selector, label, wildcards=kind != "Normal")
            labels.extend([label] * (condition is not FALSE))
            return condition

        arms = [(operators.either(map(test, each.expressions)), each.stmt) for each in tree.items]
        if _cover_all(labels, selector):
            return [*arms[:-1], (TRUE, arms[-1][1])]
        return [*arms, (TRUE, tree.defaultCase)]

    def _branch(self, arms: Sequence[tuple[Node, Any]]) -> None:
        """The first arm whose condition holds is taken. The last condition is TRUE."""
        before, depth, ends = self.state, len(self._path), []
        for condition, body in arms:
            if condition is FALSE:
                continue
            self.state, self._has_left = before, False
            self._path.append(condition)
            self.run(body)
            self._path[-1] = ir.Not(condition)
            ends += [] if self._has_left else [(condition, self.state)]
            if condition is TRUE:
                break
        del self._path[depth:]
        self._merge(ends, list(self.inputs))

    def _merge(self, ends: Sequence[tuple[Node, State]], tests: list[Occurrence]) -> None:
        self._has_left = not ends
        if len(ends) < 2:
            self.state = ends[0][1] if ends else self.state
            return
        merged = dict(ends[0][1])
        for key in dict.fromkeys(key for _, state in ends for key in state):
            versions = [state.get(key) or unassigned(key[0]) for _, state in ends]
            if all(each is versions[0] for each in versions):
                continue
            result = []
            for arms in pieces.aligned(versions):
                if all(arm == arms[0] for arm in arms):
                    result.append(arms[0])
                    continue
                node = arms[-1].node
                for (condition, _), arm in zip(ends[-2::-1], arms[-2::-1], strict=True):
                    node = Select(condition, arm.node, node)
                inputs = [*tests, *(arm.origin for arm in arms if arm.origin)]
                made = Phi(node, self.context.statement, self.context, inputs, after=merged)
                made.arms = [(end[0], arm) for end, arm in zip(ends, arms, strict=True)]
                made.written, made.nonblocking = [Bits(key[0], arms[0].low, node.width)], key[1]
                self.note(made)
                result.append(Piece(arms[0].low, node, made))
            merged[key] = tuple(result)
        self.state = merged

    def _until_exit(self, key: str, body: Callable[[], None]) -> None:
        target, first = _Target(key, len(self._path)), len(self.source.occurrences)
        self._targets.append(target)
        body()
        self._targets.pop()
        if target.exits:
            tests = [each for each in self.source.occurrences[first:] if each.parent is None]
            self._merge(target.exits + [(TRUE, self.state)] * (not self._has_left), tests)

    def _leave(self, key: str) -> None:
        target = next((each for each in reversed(self._targets) if each.key == key), None)
        if target is None:
            raise UnsupportedError("`disable` of another block")
        inner = self._targets[self._targets.index(target) + 1 :]
        not_left = [ir.Not(condition) for each in inner for condition, _ in each.exits]
        condition = operators.each_of([*not_left, *self._path[target.depth :]])
        target.exits.append((condition, self.state))
        self._has_left = True

    def _loop(self, tree: Any) -> None:
        for _ in self._turns_of(tree):
            if (turns := self._turns + 1) > _MOST_TURNS:
                raise UnsupportedError(f"loops of more than {_MOST_TURNS:,} turns")
            self._turns = turns
            self._until_exit("continue", lambda: self.run(tree.body))
            if self._has_left:
                return

    def _note_results(self, loop: Any) -> None:
        """A variable that a loop builds up can get another value only after the loop."""
        before, after = self.context.state, dict(self.state)
        for key, held in self.state.items():
            signal, origins = key[0], [piece.origin for piece in held]
            if held is before.get(key) or not all(origins):
                continue
            # Of a variable in pieces, each read is a place for the whole; a port may have no read.
            body = self.context.scope.outward[-1].symbol
            is_port = not self.context.scope.is_call and body.findPort(signal.symbol.name)
            if len(held) > 1 and (key[1] or not is_port):
                continue
            if (node := pieces.read(held, 0, signal.width)).operands:
                made = Phi(node, loop, self.context, origins, after=after)
                made.written, made.nonblocking = [Bits(signal, 0, node.width)], key[1]
                self.note(made)
                after[key] = (Piece(0, node, made),) if len(held) == 1 else held
        self.state = after

    def _turns_of(self, tree: Any) -> Iterator[object]:
        def holds(condition: Any) -> bool:
            return condition is None or bool(number(self.value(condition)))

        match tree.kind.name:
            case "RepeatLoop":
                yield from range(number(self.value(tree.count), tree.count.type.isSigned))
            case "ForeachLoop":
                counted = [each for each in tree.loopDims if each.loopVar is not None]
                for values in itertools.product(*(indices(each.range) for each in counted)):
                    for each, value in zip(counted, values, strict=True):
                        self._set(self._temporary(each.loopVar), Const(value, 32))
                    yield values
            case "ForLoop":
                for each in tree.initializers:
                    self.step(each)
                while holds(tree.stopExpr):
                    yield None
                    for each in tree.steps:
                        self.step(each)
            case kind:
                yield from [None] * (kind == "DoWhileLoop")
                while holds(tree.cond):
                    yield None


def _variables(routine: Any) -> list[Any]:
    found = [*routine.arguments, *filter(None, [routine.returnValVar])]
    routine.visit(lookup_table={ast.SymbolKind.Variable: found.append})
    return found


def _cover_all(labels: list[Node], selector: Node) -> bool:
    """Whether some constant label matches whatever the selector is, so no default is reached."""
    core, signed = ir.unextended(selector)
    free = selector.mask if signed else core.mask
    cubes = []
    for bits in map(operators.bits_of, labels):
        ones, zeros = (sum(1 << i for i, b in enumerate(bits) if b is v) for v in (TRUE, FALSE))
        if not ones & ~free and all(isinstance(bit, Const | ir.Unknown) for bit in bits):
            cubes.append((ones, zeros & free))
    pending = [cubes]
    while pending and not isinstance(core, Const):
        if not (cubes := pending.pop()):
            return False
        if fixed := min((ones | zeros for ones, zeros in cubes), key=int.bit_count):
            bit = fixed & -fixed
            pending.append([(ones, zeros & ~bit) for ones, zeros in cubes if not ones & bit])
            pending.append([(ones & ~bit, zeros) for ones, zeros in cubes if not zeros & bit])
    return not pending
