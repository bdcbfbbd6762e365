"""What a run came to, in the words that the terminal and both reports share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rtlevolve.core import wording
from rtlevolve.core.wording import counted, percent
from rtlevolve.ppa.results import FlowFigures, FlowResult
from rtlevolve.report.result import Metrics, Patch, Result

_STOPS = {
    "candidates": ", as many as were asked for",
    "time": ", until the time was up",
    "exhausted": ", until nothing new was left to try",
    "interrupted": ", until the run was interrupted",
}
# What to try, by the stage where the most candidates fell.
_ADVICE = {
    "proof": "Many edits were left unproved: raise --proof-time, or make a submodule the --top.",
    "cocotb": "The testbench rejected proved edits: see whether it reads inner signals.",
    "endpoint": "The endpoint lost many replies: see the notes above.",
    "reply": "Many of the model's replies could not be used: try a stronger model.",
}


@dataclass(frozen=True)
class Row:
    name: str
    before: str
    after: str
    change: str
    tone: str


def headline(result: Result) -> str:
    if result.status == "error":
        return f"{result.top}: the search failed"
    if not result.patches:
        return f"{result.top}: no gain found"
    patches = counted(len(result.patches), "patch")
    proved = "proved, " * any(patch.proofs for patch in result.patches)
    if (flow := headline_flow(result)) is None:
        return f"{result.top}: {wording.effect(result.before, result.after)}; {proved}in {patches}"
    return f"{result.top}: {effect_in(flow)} in {flow.title}; {proved}in {patches}"


def headline_flow(result: Result) -> FlowResult | None:
    """The first in which the patches gain."""
    return max(result.flows, key=lambda flow: flow.gain > 0, default=None)


def effect_in(flow: FlowResult) -> str:
    """Area, power and timing, apart. Timing is slack if there is a clock, or else top speed."""
    before, after = flow.before, flow.after
    parts = [f"area {wording.change(before.area, after.area)}"]
    if before.power is not None and after.power is not None:
        parts.append(f"power {wording.change(before.power, after.power)}")
    if before.slack is not None and after.slack is not None:
        parts.append(f"slack {before.slack:+.2f} to {after.slack:+.2f} ns")
    elif before.fastest_delay and after.fastest_delay:
        parts.append(f"fastest delay {wording.change(before.fastest_delay, after.fastest_delay)}")
    else:
        parts.append(f"delay {wording.change(before.delay, after.delay)}")
    return ", ".join(parts)


def by_flow(patch: Patch, result: Result) -> dict[str, tuple[Metrics, Metrics]]:
    """A patch's figures, by the title of each flow."""
    titles = {flow.name: f" in {flow.title}" for flow in result.flows}
    found = {titles.get(name, ""): pair for name, pair in patch.flows.items()}
    return found or {"": (patch.before, patch.after)}


def patch_effects(patch: Patch, result: Result) -> list[str]:
    return [wording.effect(*pair) + where for where, pair in by_flow(patch, result).items()]


def whose_gain(result: Result) -> Iterator[str]:
    if not result.patches:
        return
    winners = [flow.title for flow in result.flows if flow.gain > 0]
    others = [flow.title for flow in result.flows if flow.gain <= 0]
    if winners and others:
        yield (
            f"The gain is in {' and '.join(winners)}. In {' and '.join(others)} the patches "
            "neither gain nor lose beyond noise."
        )
    elif len(winners) > 1:
        yield f"The gain holds in both {' and '.join(winners)}."
    for flow in result.flows:
        if flow.needs_clock_gating:
            yield f"In {flow.title}, the fall in power needs the clock gates that it inserts."
        if flow.after.slack is not None and flow.after.slack < 0:
            yield f"In {flow.title}, the design still misses its clock."


def findings(result: Result) -> Iterator[str]:
    for patch in result.patches:
        if assumed := [each for proof in patch.proofs for each in proof.assumed]:
            yield only_if(f"patch {patch.number}", assumed)
    yield from whose_gain(result)
    if result.scoring:
        yield result.scoring
    yield f"Noise floor: {percent(result.noise_floor)}. Testbench: {result.testbench}."
    yield f"Assumptions: {wording.sentence(result.assumptions)}"
    yield from edits(result)
    yield effort(result)
    if result.error:
        yield f"Error: {wording.sentence(result.error)}"


def only_if(subject: str, assumed: Iterable[str]) -> str:
    promised = " and ".join(dict.fromkeys(assumed))
    return wording.one_line(f"{subject.capitalize()} holds only if {promised} in every cycle.")


def edits(result: Result) -> Iterator[str]:
    if (counts := result.edits) and (counts.found or not result.candidates):
        line = f"The rules found {counted(counts.found, 'edit')} and wrote {counts.written:,}"
        causes = "; ".join(f"{count}, as {cause}" for cause, count in counts.dropped.items())
        if unreached := counts.found - counts.written - sum(counts.dropped.values()):
            line += f", with {unreached:,} not reached"
        yield f"{line}. Dropped: {causes}." if causes else f"{line}."


def effort(result: Result) -> str:
    tried = f"Tried {counted(result.candidates, 'candidate')} in {result.seconds:,.0f} s"
    stages = ", ".join(f"{count} at {stage}" for stage, count in result.rejected.items())
    return f"{tried}{_STOPS.get(result.stopped, '')}." + f" Rejected: {stages}." * bool(stages)


def tables(result: Result) -> dict[str, list[Row]]:
    """By the flow's title. A result that lists no flows has one, with no title."""
    if result.flows:
        return {flow.title: _flow_rows(flow.before, flow.after) for flow in result.flows}
    figures = {
        wording.with_unit(name): (old, result.after[name]) for name, old in result.before.items()
    }
    return {"": [_row(name, *pair) for name, pair in (figures | result.beside).items()]}


def _flow_rows(before: FlowFigures, after: FlowFigures) -> list[Row]:
    rows = [
        _row(wording.with_unit(name), old, after.metrics[name])
        for name, old in before.metrics.items()
        if name in after.metrics
    ]
    if before.slack is not None and after.slack is not None:
        old, new = before.slack, after.slack
        rows.append(
            Row("slack (ns)", f"{old:+.2f}", f"{new:+.2f}", f"{new - old:+.2f}", tone(new, old))
        )
    if before.fastest_delay and after.fastest_delay:
        rows.append(_row("fastest delay (ns)", before.fastest_delay, after.fastest_delay))
    return rows


def _row(name: str, old: float, new: float) -> Row:
    figures = wording.figure(old), wording.figure(new), wording.change(old, new)
    return Row(name, *figures, tone(old, new))


def tone(before: float, after: float) -> str:
    return "good" if after < before else "bad" if after > before else ""


def advice(result: Result) -> Iterator[str]:
    """What to try after a run with no gain, from what that run saw."""
    if any(not point.within_limits for point in result.points):
        yield "Some proved designs lie outside the delay limit: see the trade-offs, or --max-delay."
    elif result.rejected.get("flow"):
        yield "Some edits gain but break a limit: see the report's rejections, or --max-delay."
    for stage, count in result.rejected.items():
        if stage in _ADVICE and count >= max(2, result.candidates / 5):
            yield _ADVICE[stage]
    if result.stopped not in ("exhausted", "replayed"):
        limit = "--candidates" if result.stopped == "candidates" else "--time"
        yield f"The search had more to try: go on with --resume and a larger {limit}."
    if result.stopped == "replayed":
        yield "Try another rewrite, or let the rules search: rtlevolve optimize --resume."
    elif not (result.settings.get("models") or result.settings.get("mutator_command")):
        yield "A language model proposes edits that no rule knows: add --model NAME."
    other = "area" if result.objective == "power" else "power"
    yield f"An edit may still lower {other} alone: try --objective {other}."


def readable(diff: bytes) -> str:
    """A patch holds each file in its own encoding; this is only for reading."""
    return diff.replace(b"\0", b"").decode(errors="replace")
