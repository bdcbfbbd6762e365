"""Where a combinational block can work out new values from its own variables."""

from collections.abc import Collection, Sequence

from rtlevolve.core.edit import Replacement
from rtlevolve.rewrite.view.dataflow import Expr, Signal, Statement
from rtlevolve.rewrite.view.observation import parting
from rtlevolve.rewrite.writing.layout import Layout
from rtlevolve.rewrite.writing.terms import UnwritableError


def placed(
    layout: Layout,
    uses: Sequence[Expr],
    read: Collection[Signal],
    steps: list[str],
    defaults: list[str],
) -> list[Replacement]:
    """Put `steps` before all the uses, where what they `read` has the values that the uses saw.

    Inside a branch they would make latches, so there `defaults` go before the decision.
    """
    owners = [use.owner for use in uses if isinstance(use.owner, Statement)]
    process = owners[0].process if owners else None
    if len(owners) < len(uses) or any(each.process is not process for each in owners):
        raise UnwritableError("the temporaries have no one place")
    if process is None or process.kind != "combinational":
        raise UnwritableError("a temporary here would be a register")
    if any(each.in_loop and (each.guards or each is not owners[0]) for each in owners):
        raise UnwritableError("the temporaries have no one place in the loop")
    first = min(owners, key=_start)
    around = [*(g.decision for g in first.guards if isinstance(g.decision, Statement)), first]
    for depth, statement in enumerate(around):
        if any(each.guards[:depth] != first.guards[:depth] for each in owners):
            break
        if not any(_outdated(read, statement, use) for use in uses):
            opening = _before(layout, around[0], defaults) if depth else []
            return opening + _before(layout, statement, steps)
    raise UnwritableError("an operand changes between the uses")


def _start(statement: Statement) -> int:
    if statement.span is None:
        raise UnwritableError("the statement comes from a macro")
    return statement.span.start


def _outdated(read: Collection[Signal], statement: Statement, use: Expr) -> bool:
    """Whether one of the signals is set on the way from the statement to the use."""
    return any(
        driver.span
        and use.span
        and _start(statement) <= driver.span.start
        and driver.span.end <= use.span.start
        and not parting(driver.guards, use.guards)
        for signal in read
        for driver in signal.drivers
    )


def _before(layout: Layout, statement: Statement, lines: list[str]) -> list[Replacement]:
    start = _start(statement)
    if statement.in_block or statement.span is None:
        return [layout.insert_before(start, lines)]
    closing = layout.newline + layout.indent_at(start) + "end"
    end = Replacement(statement.span.path, statement.span.end, statement.span.end, closing)
    return [layout.insert_before(start, ["begin", *lines]), end]
