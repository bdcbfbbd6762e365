"""The part of a clocked block that sets some registers, as a tree of its decisions."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.rewrite.view.dataflow import Assignment, Block, Case, If, Process, Signal, Statement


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


def separable(process: Process, signals: Sequence[Signal]) -> Iterator[Signal]:
    """The registers whose assignments would mean the same in a block of their own."""
    passing = {s for s in signals if any(_is_blocking_in(each, process) for each in s.drivers)}
    for signal in signals:
        if signal.is_local or not signal.drivers or (signal.array and signal.array.drivers):
            continue
        if all(
            each.process is process
            and each.kind == "nonblocking"
            and each.target.op == "signal"
            and not each.in_loop
            and passing.isdisjoint(each.value.signals())
            and all(passing.isdisjoint(guard.condition.signals()) for guard in each.guards)
            for each in signal.drivers
        ):
            yield signal


def _is_blocking_in(driver: Assignment, process: Process) -> bool:
    return driver.kind == "blocking" and driver.process is process
