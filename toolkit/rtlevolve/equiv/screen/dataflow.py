"""Follows one pass through elaborated code, bit by bit and path by path, with loops unrolled."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyslang import ConstantValue, SVInt, ast

from rtlevolve.equiv.screen.lvalues import (
    NAMES,
    SELECTS,
    Bits,
    ConstantFolder,
    add,
    common,
    operands,
    without,
)
from rtlevolve.hdl.elaboration.elaborated import indices, target_of

_MOST_TURNS = 1 << 16
"""Of all the loops in one block."""
_SHORT_CIRCUITS = ("LogicalAnd", "LogicalOr", "LogicalImplication")
_OF_TYPES = ("$bits", "$size", "$left", "$right", "$low", "$high", "$increment", "$dimensions")


@dataclass
class Effects:
    reads: Bits = field(default_factory=dict)
    """On some path, before the pass sets them."""
    blocking: Bits = field(default_factory=dict)
    nonblocking: Bits = field(default_factory=dict)
    always_set: Bits = field(default_factory=dict)
    """By blocking assignments, on every path."""
    always_driven: Bits = field(default_factory=dict)
    """By either kind of assignment, on every path."""
    named: set[Any] = field(default_factory=set)
    """Read in the code's own text, and not only by what it calls."""
    stale: set[Any] = field(default_factory=set)
    """Read, and later set on the same path."""
    rescheduled: set[Any] = field(default_factory=set)
    """Given two nonblocking assignments on one path."""
    overwritten: Bits = field(default_factory=dict)
    """Given two blocking assignments on one path, so that others may see a glitch."""
    read_before: dict[Any, Bits] = field(default_factory=dict)
    """For each variable, what has been read by the time that it is set."""
    routines: set[Any] = field(default_factory=set)
    faults: set[str] = field(default_factory=set)
    """What synthesis misreads wherever it stands."""
    idle: list["Effects"] = field(default_factory=list)
    """Of the branches that constants rule out."""


@dataclass
class _Path:
    """What holds at a point, over all the ways to it."""

    assigned: Bits = field(default_factory=dict)
    driven: Bits = field(default_factory=dict)
    known: dict[Any, Any] = field(default_factory=dict)
    early: Bits = field(default_factory=dict)
    written: Bits = field(default_factory=dict)
    scheduled: Bits = field(default_factory=dict)

    def copy(self) -> "_Path":
        return _Path(*map(dict, vars(self).values()))

    def join(self, others: Iterable["_Path"]) -> None:
        for other in others:
            self.assigned = common(self.assigned, other.assigned)
            self.driven = common(self.driven, other.driven)
            self.known = {
                k: value for k, value in self.known.items() if other.known.get(k) is value
            }
            add(self.early, other.early)
            add(self.written, other.written)
            add(self.scheduled, other.scheduled)


class DataFlow:
    """`effects_of` gives what a call of a function or task does outside it."""

    def __init__(self, owner: Any, effects_of: Callable[[Any], Effects]) -> None:
        self._owner, self._effects_of = owner, effects_of
        self._effects, self._path = Effects(), _Path()
        self._evaluator = ConstantFolder(owner)
        self._jumps: dict[str, list[_Path]] = {"Break": [], "Continue": [], "Disable": []}
        self._returns: list[_Path] = []
        self._idle: set[Any] = set()
        self._unset: set[Any] = set()
        self._counters: list[Any] = []
        self._may_be_skipped = False
        self._turns_left = _MOST_TURNS

    def through(self, code: Sequence[Any], given: Sequence[Any] = ()) -> Effects:
        """The variables in `given` are set before the code starts."""
        self._path.assigned |= dict.fromkeys(given, -1)
        self._run(*code)
        self._path.join([*self._returns, *self._jumps["Disable"]])
        for variable in self._unset & self._effects.reads.keys():
            self._effects.faults.add(f"a block that may read {variable.name} before it has a value")
        self._effects.always_set = self._path.assigned
        self._effects.always_driven = self._path.driven
        return self._effects

    @property
    def _values(self) -> ConstantFolder:
        return self._evaluator.assume(self._path.known)

    def _run(self, *nodes: Any) -> None:
        for node in nodes:
            if node is not None:
                node.visit(self._enter)

    def _enter(self, node: Any) -> Any:
        is_statement = isinstance(node, ast.Statement)
        is_done = self._statement(node) if is_statement else self._expression(node)
        return ast.VisitAction.Skip if is_done else ast.VisitAction.Advance

    def _statement(self, node: Any) -> bool:
        match kind := node.kind.name:
            case "ExpressionStatement":
                self._step(node.expr)
            case "VariableDeclaration":
                self._declare(node.symbol)
            case "Break" | "Continue" | "Disable":
                self._jumps[kind].append(self._path.copy())
            case "Return":
                if node.expr is not None:
                    self._run(node.expr)
                    result = {self._owner.returnValVar: -1}
                    self._set(result, result)
                self._returns.append(self._path.copy())
            case "Block":
                earlier = len(self._jumps["Disable"])
                self._run(node.body)
                self._path.join(self._jumps["Disable"][earlier:])
            case "Timed":
                self._wait(node.timing)
                self._run(node.stmt)
            case "Conditional":
                self._branch(node.conditions, node.ifTrue, node.ifFalse)
            case "Case":
                self._case(node)
            case "ForLoop":
                for counter in node.loopVars:
                    self._declare(counter)
                for start in node.initializers:
                    self._step(start)
                self._loop(self._while(node.stopExpr), node.body, node.steps)
            case "WhileLoop":
                self._loop(self._while(node.cond), node.body)
            case "DoWhileLoop":
                self._loop(self._while(node.cond), node.body, at_least_once=True)
            case "ForeachLoop":
                self._foreach(node)
            case "RepeatLoop" | "ForeverLoop":
                self._run(getattr(node, "count", None))
                self._loop(lambda: None, node.body)
            case _:
                return False
        return True

    def _expression(self, node: Any) -> bool:
        if isinstance(node, (*NAMES, *SELECTS)):
            self._run(*operands(node))
            if place := self._values.place(node):
                self._read({place.variable: place.bits})
                self._effects.named.add(place.variable)
        elif (target := target_of(node)) is not None:
            self._operands(node, target)
            self._write(target, blocking=not getattr(node, "isNonBlocking", False))
        elif isinstance(node, ast.CallExpression) and not node.isSystemCall:
            self._call(node)
        elif isinstance(node, ast.CallExpression) and node.subroutineName in _OF_TYPES:
            pass
        elif self._shifts_out(node):
            self._rule_out(node.left)
            self._run(node.right)
        elif isinstance(node, ast.ConditionalExpression):
            outer, self._may_be_skipped = self._may_be_skipped, True
            self._branch(node.conditions, node.left, node.right)
            self._may_be_skipped = outer
        elif isinstance(node, ast.BinaryExpression) and node.op.name in _SHORT_CIRCUITS:
            self._run(node.left)
            outer, self._may_be_skipped = self._may_be_skipped, True
            self._run(node.right)
            self._may_be_skipped = outer
        else:
            return False
        return True

    def _shifts_out(self, node: Any) -> bool:
        """A simulator may fold such a shift, and then not wait for its operand."""
        is_shift = isinstance(node, ast.BinaryExpression) and "Shift" in node.op.name
        if not is_shift or (node.op.name == "ArithmeticShiftRight" and node.type.isSigned):
            return False
        return bool((self._values.number(node.right) or 0) >= node.left.type.bitWidth)

    def _step(self, node: Any) -> None:
        """An expression that stands alone. Only such a one gives a variable a known value."""
        target = target_of(node)
        if not isinstance(target, NAMES) or getattr(node, "isNonBlocking", False):
            self._run(node)
            return
        self._operands(node, target)
        is_update = getattr(node, "isCompound", True)
        value = (
            self._values.updated(node, target) if is_update else self._values.constant(node.right)
        )
        self._write(target, blocking=True)
        if value is not None and isinstance(target.symbol, ast.VariableSymbol):
            self._path.known[target.symbol] = value

    def _operands(self, assignment: Any, target: Any) -> None:
        self._wait(getattr(assignment, "timingControl", None))
        self._run(getattr(assignment, "right", None))
        if getattr(assignment, "isCompound", True):
            self._run(target)

    def _declare(self, variable: Any) -> None:
        start = variable.initializer
        self._run(start)
        # A static variable takes its first value once, and not in each pass.
        if variable.lifetime != ast.VariableLifetime.Automatic:
            if fault := start_fault(variable):
                self._effects.faults.add(fault)
            return
        value = None if start is None else self._values.constant(start)
        self._path.known.pop(variable, None)
        if start is not None:
            self._path.assigned[variable] = -1
        elif variable.type.isFourState and self._owner.kind != ast.SymbolKind.Subroutine:
            self._unset.add(variable)
        if value is not None:
            self._path.known[variable] = value

    def _wait(self, timing: Any) -> None:
        if timing is not None and "Delay" not in timing.kind.name:
            self._effects.faults.add("a wait for an event inside a block")

    def _branch(self, conditions: Sequence[Any], if_true: Any, if_false: Any) -> None:
        self._run(*(each.expr for each in conditions))
        is_plain = len(conditions) == 1 and conditions[0].pattern is None
        known = self._values.number(conditions[0].expr) if is_plain else None
        self._either([if_true, if_false], None if known is None else int(not known))

    def _case(self, case: Any) -> None:
        self._run(case.expr, *(label for item in case.items for label in item.expressions))
        arms = [item.stmt for item in case.items]
        if case.defaultCase is not None or not self._values.is_full(case):
            arms.append(case.defaultCase)
        self._either(arms)

    def _either(self, arms: Sequence[Any], taken: int | None = None) -> None:
        if taken is not None:
            self._rule_out(*arms[:taken], *arms[taken + 1 :])
            self._run(arms[taken])
            return
        before, ends = self._path, []
        for arm in arms:
            self._path = before.copy()
            self._run(arm)
            ends.append(self._path)
        self._path.join(ends[:-1])

    def _rule_out(self, *arms: Any) -> None:
        for arm in arms:
            if arm is not None and arm not in self._idle:
                self._idle.add(arm)
                aside = DataFlow(self._owner, self._effects_of)
                aside._path.assigned, aside._turns_left = dict(self._path.assigned), 0
                effects = aside.through([arm])
                self._effects.idle += [effects, *effects.idle]

    def _while(self, test: Any) -> Callable[[], int | None]:
        def goes_on() -> int | None:
            self._run(test)
            return self._values.number(test)

        return goes_on

    def _foreach(self, loop: Any) -> None:
        counters = [each.loopVar for each in loop.loopDims if each.loopVar is not None]
        self._path.assigned |= dict.fromkeys(counters, -1)
        if len(loop.loopDims) != 1 or not counters or (bounds := loop.loopDims[0].range) is None:
            self._loop(lambda: None, loop.body)
            return
        remaining = iter(indices(bounds))

        def goes_on() -> int | None:
            self._path.known.pop(counters[0], None)
            if self._turns_left <= 0:
                return None
            if (index := next(remaining, None)) is not None:
                self._path.known[counters[0]] = ConstantValue(SVInt(32, index % (1 << 32), True))
            return index is not None

        self._loop(goes_on, loop.body)

    def _loop(
        self,
        goes_on: Callable[[], int | None],
        body: Any,
        steps: Sequence[Any] = (),
        *,
        at_least_once: bool = False,
    ) -> None:
        counters = [each.symbol for each in map(target_of, steps) if isinstance(each, NAMES)]

        def turn() -> None:
            self._jumps["Continue"] = []
            enclosing, self._counters = self._counters, [*self._counters, *counters]
            self._run(body)
            self._counters = enclosing
            self._path.join(self._jumps["Continue"])
            for step in steps:
                self._step(step)

        outer = self._jumps
        self._jumps = outer | {"Break": []}
        if at_least_once:
            turn()
        if (going := goes_on()) == 0:
            self._rule_out(body)
        while going and self._turns_left > 0:
            self._turns_left -= 1
            turn()
            going = goes_on()
        # Turns that cannot be counted: once no more is forgotten, a second shows what one has read.
        settled = 0
        while going != 0 and settled < 2:
            before = self._path.copy()
            turn()
            goes_on()
            self._path.join([before])
            settled = settled + 1 if len(self._path.known) == len(before.known) else 0
        self._path.join(self._jumps["Break"])
        self._jumps = outer

    def _call(self, call: Any) -> None:
        """Every argument is copied in before any is copied out."""
        passed = [
            (formal.direction, each if formal.direction.name == "In" else target_of(each) or each)
            for formal, each in zip(call.subroutine.arguments, call.arguments, strict=True)
            if each is not formal.defaultValue
        ]
        self._run(*(place for way, place in passed if way != ast.ArgumentDirection.Out))
        inside = self._effects_of(call.subroutine)
        self._read(inside.reads)
        self._set(inside.blocking, inside.always_set)
        self._schedule(inside.nonblocking, inside.always_driven)
        add(self._effects.overwritten, inside.overwritten)
        self._effects.stale |= inside.stale
        self._effects.rescheduled |= inside.rescheduled
        self._effects.routines |= {call.subroutine, *inside.routines}
        self._effects.idle += inside.idle * (call.subroutine not in self._idle)
        self._idle.add(call.subroutine)
        for way, place in passed:
            if way != ast.ArgumentDirection.In:
                self._write(place, blocking=True)

    def _write(self, target: Any, *, blocking: bool) -> None:
        if self._may_be_skipped:
            self._effects.faults.add("an assignment in an operand that may be skipped")
        if not isinstance(target, (*NAMES, *SELECTS)):
            for part in _parts(target):
                self._write(part, blocking=blocking)
            return
        self._run(*operands(target))
        if place := self._values.place(target):
            bits = {place.variable: place.bits}
            (self._set if blocking else self._schedule)(bits, bits if place.is_exact else {})

    def _read(self, bits: Bits) -> None:
        early = without(bits, self._path.assigned)
        add(self._path.early, early)
        add(self._effects.reads, early)

    def _set(self, bits: Bits, surely: Bits) -> None:
        for variable in bits:
            self._path.known.pop(variable, None)
            add(self._effects.read_before.setdefault(variable, {}), self._path.early)
            if variable in self._counters:
                self._effects.faults.add(f"a for loop whose body sets its counter {variable.name}")
        add(self._effects.overwritten, common(bits, self._path.written))
        add(self._path.written, bits)
        self._effects.stale.update(common(bits, self._path.early))
        for variable in common(bits, self._path.scheduled):
            fault = f"a blocking assignment to {variable.name} after a nonblocking one"
            self._effects.faults.add(fault)
        add(self._effects.blocking, bits)
        add(self._path.assigned, surely)
        add(self._path.driven, surely)

    def _schedule(self, bits: Bits, surely: Bits) -> None:
        self._effects.rescheduled.update(common(bits, self._path.scheduled))
        add(self._effects.nonblocking, bits)
        add(self._path.scheduled, bits)
        add(self._path.driven, surely)


def start_fault(variable: Any) -> str | None:
    """A simulator evaluates a static variable's declared value once; Yosys may make it a wire."""
    if variable.initializer is None or ConstantFolder(variable).is_constant(variable.initializer):
        return None
    return f"a declared value of {variable.name} that is not constant"


def _parts(target: Any) -> list[Any]:
    """Of a concatenation, a stream or a pattern that is assigned to."""
    parts: list[Any] = []

    def enter(node: Any) -> Any:
        if not isinstance(node, (*NAMES, *SELECTS)):
            return ast.VisitAction.Advance
        parts.append(node)
        return ast.VisitAction.Skip

    target.visit(enter)
    return parts
