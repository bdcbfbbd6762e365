"""One clock cycle of a module, in many lanes at once.

It is two-valued and ignores timing. What it cannot model gets an arbitrary value, so it may
mislead: it only chooses which guesses are worth the gate's time.
"""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from rtlevolve.rewrite.trial.operators import Lanes, apply, ones
from rtlevolve.rewrite.view.dataflow import (
    Assignment,
    Block,
    Case,
    Expr,
    Guard,
    If,
    Instance,
    Loop,
    Module,
    Signal,
    Statement,
    written_nodes,
)

State = dict[tuple[tuple[Instance, ...], Signal, str], Lanes]
"""By the path of instances, the register or array, and the element's indices as written."""
_ALL = np.array([True])


class ExhaustedError(Exception):
    """The work allowed for a module's trials is spent."""


@dataclass
class Work:
    """Counts operations and not seconds, so that a run repeats exactly."""

    left: int
    kind: type

    def spend(self, amount: int) -> None:
        self.left -= amount
        if self.left < 0:
            raise ExhaustedError

    def constant(self, value: int) -> Lanes:
        return np.array([value], self.kind)

    def arbitrary(self, name: str, width: int, lanes: int) -> Lanes:
        self.spend(lanes // 32)
        generator = random.Random(name)
        return np.array([generator.getrandbits(width) for _ in range(lanes)], self.kind)


@dataclass(frozen=True)
class Change:
    """A rewrite, as far as its behaviour goes."""

    values: Mapping[Expr, Callable[[Frame, Expr], Lanes]] = field(default_factory=dict)
    enables: Mapping[Statement, Expr] = field(default_factory=dict)
    """Conditions to put round statements."""


@dataclass(eq=False)
class Frame:
    module: Module
    inputs: Callable[[Signal], Lanes]
    state: State
    lanes: int
    work: Work
    change: Change = field(default_factory=Change)
    path: tuple[Instance, ...] = ()
    next_state: State = field(default_factory=dict)
    seen: dict[Expr, Lanes] = field(default_factory=dict)
    """The last value of each expression."""
    taken: dict[Guard, Lanes] = field(default_factory=dict)
    """The lanes that took each arm of each case."""
    _values: dict[tuple[Signal, str], Lanes] = field(default_factory=dict)
    _started: set[object] = field(default_factory=set)
    _children: dict[Instance, Frame] = field(default_factory=dict)

    def run(self) -> Frame:
        """Settle the logic, then work out the next state."""
        for process in self.module.processes:
            if process.kind == "combinational":
                self._once(process.body)
        for assignment in self.module.assignments:
            if assignment.process is None:
                self._once(assignment)
        for instance in self.module.instances:
            for connection in instance.inputs.values():
                self.value(connection)
            if instance.module:
                self._child(instance, instance.module).run()
        for process in self.module.processes:
            if process.kind == "clocked":
                self._once(process.body)
        return self

    def signal(self, signal: Signal, bits: int = -1) -> Lanes:
        """Only `bits` need be right, so that a carry chain within one vector is no loop."""
        if signal.array:
            self._drive(signal.array, bits)
        self._drive(signal, bits)
        return self._stored(*_cell(signal))

    def value(self, expr: Expr) -> Lanes:
        changed = self.change.values.get(expr)
        self.seen[expr] = changed(self, expr) & ones(expr.width) if changed else self.plain(expr)
        return self.seen[expr]

    def plain(self, expr: Expr) -> Lanes:
        """The value that the expression's own text gives."""
        self.work.spend(1 + self.lanes // 128 if self.work.kind is object else 1)
        if expr.op == "const":
            return self.work.constant(expr.value or 0)
        if expr.op == "signal" and expr.signal:
            cut = expr.parent
            whole = cut is None or cut.op != "slice"
            return self.signal(expr.signal, -1 if whole or not cut else _bits(cut))
        values = [self.value(arg) for arg in expr.args]
        if expr.op == "element" and expr.signal:
            return self._element(expr.signal, values)
        if expr.op == "call" and (result := self._call(expr.name, values)) is not None:
            return result
        if expr.op in ("call", "opaque") or not values:
            # Every bit that it reads has a say, so nothing below it looks idle.
            mixed = self.work.arbitrary(expr.text or "", expr.width, self.lanes)
            for value in values:
                mixed = mixed * 3 + value + value % 8191 + value % 251
            return mixed & ones(expr.width)
        return apply(expr, values) & ones(expr.width)

    def _stored(self, signal: Signal, index: str) -> Lanes:
        if (signal, index) not in self._values:
            key = (self.path, signal, index)
            if signal.direction == "input" and not index:
                value = self.inputs(signal)
            elif key in self.state:
                value = self.state[key]
            elif signal.initial:
                value = self.value(signal.initial)
            elif (signal.drivers or signal.ports) and not signal.is_register:
                value = self.work.constant(0)
            else:
                name = f"{[each.name for each in self.path]}{signal.name}{index}"
                value = self.state[key] = self.work.arbitrary(name, signal.size.value, self.lanes)
            self._values[signal, index] = value
        return self._values[signal, index]

    def _drive(self, signal: Signal, bits: int) -> None:
        if signal in self._started:
            return
        for driver in signal.drivers:
            if driver.process is None and _bits(driver.target) & bits:
                self._once(driver)
            elif driver.process and driver.process.kind == "combinational":
                self._once(driver.process.body)
        for instance, port, target in signal.ports:
            if instance.module and target not in self._started and _bits(target) & bits:
                self._started.add(target)
                if output := instance.module.ports.get(port):
                    self._assign(
                        target, self._child(instance, instance.module).signal(output), _ALL
                    )
        if bits == -1:
            self._started.add(signal)

    def _once(self, statement: Statement | None) -> None:
        if statement not in self._started:
            self._started.add(statement)
            self._execute(statement, _ALL)

    def _child(self, instance: Instance, module: Module) -> Frame:
        def connected(port: Signal) -> Lanes:
            source = instance.inputs.get(port.name)
            return self.value(source) & ones(port.size.value) if source else self.work.constant(0)

        if instance not in self._children:
            child = Frame(module, connected, self.state, self.lanes, self.work)
            child.path, child.next_state = (*self.path, instance), self.next_state
            self._children[instance] = child
        return self._children[instance]

    def _element(self, array: Signal, indices: list[Lanes]) -> Lanes:
        for signal in self.module.signals:
            if array in (signal, signal.array):
                self._drive(signal, -1)
        value = self.work.constant(0)
        for index, chosen in self._addressed(indices):
            value = np.where(chosen, self._stored(array, index), value)
        return value

    def _addressed(self, indices: list[Lanes]) -> list[tuple[str, Lanes]]:
        columns = np.broadcast_arrays(*indices)
        names = np.array(["".join(f"[{i}]" for i in row) for row in zip(*columns, strict=True)])
        distinct = sorted(set(names.tolist()))
        self.work.spend(2 * len(distinct) + len(names) // 4)
        return [(name, names == name) for name in distinct]

    def _call(self, name: str, values: list[Lanes]) -> Lanes | None:
        for function in self.module.processes:
            if function.name == name and function.result:
                for argument, value in zip(function.arguments, values, strict=False):
                    self._values[argument, ""] = value & ones(argument.size.value)
                self._execute(function.body, _ALL)
                return self._stored(function.result, "")
        return None

    def _execute(self, statement: Statement | None, active: Lanes) -> None:
        if statement and statement in self.change.enables:
            active = active & (self.plain(self.change.enables[statement]) != 0)
        match statement:
            case Assignment():
                self._assign(statement.target, self.value(statement.value), active, statement)
            case Block():
                for each in statement.statements:
                    self._execute(each, active)
            case If():
                holds = self.value(statement.condition) != 0
                self._execute(statement.then, active & holds)
                self._execute(statement.otherwise, active & ~holds)
            case Case():
                selector = self.value(statement.condition)
                for number, arm in enumerate(statement.arms):
                    hit = ~_ALL
                    for label in arm.labels:
                        hit = hit | self._matches(selector, label)
                    self.taken[Guard(statement, number)] = active & hit
                    self._execute(arm.body, active & hit)
                    active = active & ~hit
                self.taken[Guard(statement, len(statement.arms))] = active
                self._execute(statement.default, active)
            case Loop():
                self._repeat(statement, active)

    def _repeat(self, loop: Loop, active: Lanes) -> None:
        for each in loop.start:
            self._execute(each, _ALL)
        while (going := self.value(loop.condition) != 0).any():
            self._execute(loop.body, active & going)
            for each in loop.step:
                self._execute(each, _ALL)

    def _matches(self, selector: Lanes, label: Expr) -> Lanes:
        pattern = re.search(r"'[bB]([01?zZxX_]+)$", label.written.text or "")
        if label.written.value is None and pattern:
            digits = pattern[1].replace("_", "")
            cared = int(re.sub("[^1]", "0", digits.replace("0", "1")), 2)
            return np.asarray(selector & cared == int(re.sub("[^1]", "0", digits), 2))
        return np.asarray(selector == self.value(label))

    def _assign(
        self, target: Expr, value: Lanes, active: Lanes, by: Assignment | None = None
    ) -> None:
        if target.op == "concat":
            for part in reversed(target.args):
                self._assign(part, value & ones(part.width), active, by)
                value = value >> part.width
            return
        base = next(written_nodes(target), None)
        if base is None or base.signal is None:
            return
        low = self.work.constant(target.low.value)
        if target.op == "index":
            low = np.minimum(np.maximum(low + self.value(target.args[1]), 0), base.width)
        bits = (self.work.constant(ones(target.width)) << low) & ones(base.width)
        if base.op == "element":
            addressed = self._addressed([self.value(index) for index in base.args])
            cells = [((base.signal, index), active & chosen) for index, chosen in addressed]
        else:
            cells = [(_cell(base.signal), active)]
        for cell, lanes in cells:
            key = (self.path, *cell)
            deferred = by is not None and by.clocked and by.kind == "nonblocking"
            old = (
                self.next_state[key] if deferred and key in self.next_state else self._stored(*cell)
            )
            new = np.where(lanes, old & ~bits | value << low & bits, old)
            if by and by.clocked:
                self.next_state[key] = new
            if not deferred:
                self._values[cell] = new


def _cell(signal: Signal) -> tuple[Signal, str]:
    if signal.array:
        return signal.array, signal.name.removeprefix(signal.array.name)
    return signal, ""


def _bits(part: Expr) -> int:
    return ones(part.width) << part.low.value if part.op == "slice" else -1
