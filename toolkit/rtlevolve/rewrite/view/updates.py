"""The part of a clocked block that sets some registers, as a tree of its decisions."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.rewrite.view.cones import inputs_of
from rtlevolve.rewrite.view.dataflow import (
    Assignment,
    Block,
    Case,
    If,
    Module,
    Process,
    Signal,
    Statement,
)


@dataclass(frozen=True)
class Fork:
    decision: If | Case
    arms: tuple[Steps, ...]
    """Numbered as guards number them. A case that lists every value has no default."""


Steps = tuple[Assignment | Fork, ...]


def steps_of(statement: Statement | None, registers: Collection[Signal]) -> Steps:
    """Without the assignments that only hold a value."""
    match statement:
        case Assignment() if statement.target.signal in registers and not only_holds(statement):
            return (statement,)
        case Block():
            return tuple(s for each in statement.statements for s in steps_of(each, registers))
        case If():
            bodies = [statement.then, statement.otherwise]
        case Case():
            bodies = [arm.body for arm in statement.arms]
            labels = {label.written.value for arm in statement.arms for label in arm.labels}
            if None in labels or len(labels) < 1 << statement.condition.written.width:
                bodies.append(statement.default)
        case _:
            return ()
    arms = tuple(steps_of(body, registers) for body in bodies)
    return (Fork(statement, arms),) if any(arms) else ()


def only_holds(statement: Statement) -> bool:
    return isinstance(statement, Assignment) and statement.value.key == statement.target.key


def always_sets(steps: Steps) -> bool:
    return any(isinstance(each, Assignment) or all(map(always_sets, each.arms)) for each in steps)


def enable_key(steps: Steps) -> object:
    """Equal for registers that the same decisions make change."""
    forks = (each for each in steps if isinstance(each, Fork))
    return always_sets(steps) or tuple((f.decision, *map(enable_key, f.arms)) for f in forks)


def synchronous(module: Module) -> dict[Process, list[Signal]]:
    """The clocked blocks with no asynchronous reset, and the signals that each sets."""
    found: dict[Process, dict[Signal, None]] = {}
    for each in module.assignments:
        if each.process and each.clocked and len(each.process.events) == 1:
            found.setdefault(each.process, {}).update(dict.fromkeys(each.signals))
    return {process: list(signals) for process, signals in found.items()}


def separable(process: Process, signals: Sequence[Signal]) -> Iterator[Signal]:
    """The registers that could have a block of their own."""
    for signal in signals:
        if signal.is_local or (signal.array and signal.array.drivers):
            continue
        whole = all(each.target.op == "signal" and not each.in_loop for each in signal.drivers)
        if whole and all(is_movable(each, process) for each in signal.drivers):
            yield signal


def is_movable(step: Assignment, process: Process) -> bool:
    """It is this block's, and reads none of its passing values but a loop's counter."""
    read = (each for expr in (step.target, *inputs_of(step)) for each in expr.signals())
    return (step.process, step.kind) == (process, "nonblocking") and not any(
        driver.kind == "blocking" and driver.process is process
        for signal in read
        if not (step.in_loop and any(each.counts_loop for each in signal.drivers))
        for driver in signal.drivers
    )
