"""What the workbench says, the same to a person and to a model."""

import difflib
from collections.abc import Iterator

from rtlevolve.core.candidate import Rejected
from rtlevolve.core.edit import Texts
from rtlevolve.core.wording import change, figure, one_line, percent
from rtlevolve.optimize.workbench.standing import InFlow, TimingMiss
from rtlevolve.optimize.workbench.state import State

_UNITS = {"area": "um^2", "delay": "ns", "power": "uW", "fastest delay": "ns"}
_MOST_DIFF_LINES = 60
_FAILURES_SHOWN = 5


def proved(state: State, number: int) -> Iterator[str]:
    version = state.versions[number]
    assert version.parent is not None
    firsts, parents = (state.versions[n].standing.flows for n in (0, version.parent))
    for flow, first, parent in zip(version.standing.flows, firsts, parents, strict=True):
        if flow.metrics == parent.metrics:
            yield f"  In {flow.title}: no figure differs from version {version.parent}."
            yield from _timing_miss(flow.late, first) if flow.late else ()
            continue
        yield f"  In {flow.title}:"
        for name, value in flow.metrics.items():
            line = (
                f"    {name} {figure(value)} {_UNITS[name]}: {change(first.metrics[name], value)}"
            )
            if version.parent:
                line += f" in all, {change(parent.metrics[name], value)} from this step"
            yield line + (f" (limit {figure(flow.limits[name])})" if name in flow.limits else "")
        yield from _timing_miss(flow.late, first) if flow.late else ()
    yield f"  {_verdict(state, number)}"


def rejected(rejection: Rejected) -> Iterator[str]:
    outcome = "undecided" if rejection.undecided else f"rejected at the {rejection.stage} stage"
    yield f"  {outcome.capitalize()}: {rejection.reason}".replace("\n", "\n  ")
    if rejection.undecided and rejection.timed_out:
        yield (
            "  It may well be right. Try it as a chain of smaller steps, each right by itself: "
            "change registers, arithmetic and a multiplier's operands in different steps."
        )


def repaired(sent: Texts, kept: Texts, why: str) -> Iterator[str]:
    lines = [
        line
        for path in sent
        for line in difflib.unified_diff(
            sent[path].splitlines(), kept[path].splitlines(), path, path, n=1, lineterm=""
        )
    ]
    if lines:
        yield from [f"  {why}"] * bool(why)
        yield "  It was repaired, so later edits must search the text with these changes:"
        yield from (f"    {line}" for line in lines[:_MOST_DIFF_LINES])
        yield from ["    ... inspect shows the rest"] * (len(lines) > _MOST_DIFF_LINES)


def position(state: State) -> str:
    best = f"version {state.best} ({_summary(state, state.best)})"
    return (
        f"The current version is {state.current}. "
        f"Finish would deliver {best if state.best else 'no patch'}. Tries so far: {state.tries}."
    )


def history(state: State) -> Iterator[str]:
    yield from ("# Versions", "", "0: the original")
    for flow in state.versions[0].standing.flows:
        figures = (
            f"{name} {figure(value)} {_UNITS[name]}"
            + (f" (limit {figure(flow.limits[name])})" if name in flow.limits else "")
            for name, value in flow.metrics.items()
        )
        yield f"   in {flow.title}: {', '.join(figures)}"
    for number, version in list(enumerate(state.versions))[1:]:
        held_back = " (misses timing)" if version.standing.is_near_miss else " (not deliverable)"
        summary = _summary(state, number) + held_back * (not version.standing.is_allowed)
        yield f"{number}, from {version.parent}: {one_line(version.title)}: {summary}"
    if state.current and not state.versions[state.current].standing.is_allowed:
        yield from ("", f"Version {state.current}:", *proved(state, state.current))
    # Whatever was tried on an earlier version has since been mended, or given up.
    if failures := [each for each in state.failures if each.on == state.current]:
        yield from ("", "Tried on this version, and not kept:")
        for failure in failures[-_FAILURES_SHOWN:]:
            yield f"- {one_line(failure.title)}: {one_line(failure.reason, 200)}"
    yield from ("", position(state))


def _summary(state: State, number: int) -> str:
    flows, firsts = (state.versions[n].standing.flows for n in (number, 0))
    return "; ".join(
        ", ".join(f"{name} {change(first.metrics[name], v)}" for name, v in flow.metrics.items())
        + f" in {flow.title}" * (len(flows) > 1)
        for flow, first in zip(flows, firsts, strict=True)
    )


def _timing_miss(late: TimingMiss, first: InFlow) -> Iterator[str]:
    delay = late.metrics["delay"]
    area = change(first.metrics["area"], late.metrics["area"])
    which = "Its fastest netlist" if late.is_fastest else f"Its netlist with area {area}"
    yield (
        f"    {which} ({late.recipe}) misses timing by {delay - late.limit:.3f} ns "
        f"({percent(delay / late.limit - 1)}){', on this path:' if late.path else '.'}"
    )
    for step in late.path:
        yield f"      {step['delay']:.2f} ns, {step['place']}: {one_line(step['text'], 100)}"


def _verdict(state: State, number: int) -> str:
    standing = state.versions[number].standing
    if standing.fault:
        return f"It cannot be delivered, since the testbench fails: {standing.fault}"
    if standing.is_near_miss:
        return (
            f"A near miss: it gains, but {standing.objection}. It is kept, so that a further "
            "step can shorten that path."
        )
    if not standing.is_allowed:
        return f"It cannot be delivered as it is: {standing.objection}."
    if number == state.best:
        return "It is within the limits, and the best so far."
    return f"It is within the limits, but no better than version {state.best}."
