"""Gathers what report.html and report.md show. The templates hold the wording and the markup."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core import wording
from rtlevolve.core.edit import Edit, Texts
from rtlevolve.ppa.results import FlowResult
from rtlevolve.report import charts, mail, shading, summary
from rtlevolve.report.chain import Chain
from rtlevolve.report.highlight import DiffBlock, side_by_side
from rtlevolve.report.page import TEMPLATES, render
from rtlevolve.report.result import Result
from rtlevolve.report.run import Ending, Rejection, Run
from rtlevolve.report.series import Idea, candidate_of, ideas_of

# GitHub takes 65,536 characters in a comment.
_LONGEST_COMMENT = 60_000
_MOST_REJECTIONS = 40
_STAGES = {
    "reply": "The model's reply held no edit that could be applied.",
    "endpoint": "The endpoint filtered or cut the prompt or the reply.",
    "compile": "The edited source could not be read.",
    "screen": "The edit changed what must stay as it is, or added a hazard.",
    "style": "The edit used SystemVerilog in a Verilog-2005 file.",
    "lint": "The edit brought a new lint warning.",
    "parameters": "The edit does not hold at other values of its module's parameters.",
    "simulation": "Simulation found inputs on which the outputs differ.",
    "score": "Synthesis showed too little gain to be worth a proof.",
    "flow": "The estimate showed a gain, but a real flow showed a loss.",
    "proof": "The prover found a difference, or could not decide. An unproved edit is rejected.",
    "tool": "A tool or a worker broke or ran out of time, which says nothing about the edit.",
    "crash": "rtlevolve itself crashed on the edit.",
    "cocotb": "The edit was proved, but failed the testbench.",
}


@dataclass(frozen=True)
class Ancestor:
    title: str
    origin: str
    effect: str
    fate: str


def html(run: Run, result: Result, ending: Ending, chain: Chain, out: Path) -> str:
    ideas, winner = ending.ideas, candidate_of(run.start, ending.ideas)
    config = [
        _diff({old.path: old.text}, {new.path: new.text})
        for old, new in filter(None, [chain.config])
    ]
    return render(
        TEMPLATES / "report.html",
        **_common(result, out),
        diffs=[*config, *(_diff(idea.before, idea.after) for idea in ideas)],
        point_diffs=[_diff(run.start.texts, other.texts) for other, _ in ending.points],
        shadings=shading.views(run.start, winner),
        curves={flow.title: _curves(flow) for flow in result.flows if flow.before.curve},
        fronts=list(_fronts(result)),
        progress=_progress(run, result.seconds),
        lineage=list(_lineage(run, ideas, len(config) + 1)),
        rejections={stage: _examples(run, stage) for stage in result.rejected},
        stages=_STAGES,
    )


def markdown(result: Result, chain: Chain, out: Path) -> str:
    """Sheds diffs, the longest first, and then patches, until it fits a comment."""
    diffs = dict(enumerate(map(summary.readable, chain.diffs()), 1))
    shown = len(result.patches)
    while True:
        text = render(TEMPLATES / "report.md", **_common(result, out), diffs=diffs, shown=shown)
        if len(text.encode()) <= _LONGEST_COMMENT or not shown:
            return text
        if diffs:
            del diffs[max(diffs, key=lambda number: len(diffs[number]))]
        else:
            shown //= 2


def _common(result: Result, out: Path) -> Mapping[str, object]:
    return {
        "result": result,
        "summary": summary,
        "effect": wording.effect,
        "proof_lines": lambda patch: list(mail.proof_lines(patch)),
        "condition_lines": mail.condition_lines,
        "out": shlex.quote(str(out)),
        "command": shlex.join(result.command),
    }


def _diff(before: Texts, after: Texts) -> dict[str, list[list[DiffBlock]]]:
    return {
        path: side_by_side(text, after[path])
        for path, text in before.items()
        if text != after[path]
    }


def _curves(flow: FlowResult) -> charts.Plot:
    marks = []
    for name, kind, figures in (("before", "original", flow.before), ("after", "best", flow.after)):
        if name == "after" and flow.after == flow.before:
            break
        for at in figures.curve:
            tooltip = f"{name}, {at.recipe}: {wording.figure(at.area)} µm² at {at.delay:.2f} ns"
            label = name * (at is figures.curve[-1])
            marks.append(charts.ChartPoint(at.delay, at.area, tooltip, kind, label))
    return charts.curves(wording.with_unit("delay"), wording.with_unit("area"), marks)


def _fronts(result: Result) -> Iterator[charts.Plot]:
    original = result.before
    designs = [("Original", original, "original", "original", "point-original")]
    for point in result.points:
        kind = "other" if point.within_limits else "outside"
        number = point.number
        designs.append((f"Point {number}", point.metrics, kind, str(number), f"point-{number}"))
    for last in result.patches[-1:]:
        designs.append(("Delivered", last.after, "best", "delivered", "point-delivered"))
    for y in (name for name in original if name != "delay" and "delay" in original):
        marks = [
            charts.ChartPoint(at["delay"], at[y], f"{name}: {wording.effect(original, at)}", *look)
            for name, at, *look in designs
        ]
        yield charts.scatter(wording.with_unit("delay"), wording.with_unit(y), marks)


def _progress(run: Run, seconds: float) -> charts.Plot:
    marks = [charts.ChartPoint(0, 100, "The original", "original")]
    for best in run.progress:
        if best.cost < run.start.score.cost:
            share = 100 * best.cost / run.start.score.cost
            tooltip = f"{share:.1f}% after {wording.counted(best.candidates, 'candidate')}"
            marks.append(charts.ChartPoint(best.seconds, share, tooltip, "best"))
    return charts.staircase("seconds", "best, in % of the original", marks, max(seconds, 1))


def _lineage(run: Run, delivered: Sequence[Idea], first: int) -> Iterator[Ancestor]:
    """The search's winner, step by step. Edits are matched by all but their place, which moves."""
    unmatched = [
        (_identity(edit), number)
        for number, idea in enumerate(delivered, first)
        for edit in idea.edits
    ]
    before = run.start.score
    for idea in ideas_of(run.start, run.best):
        assert idea.score is not None
        edit = idea.edits[0]
        match = next((entry for entry in unmatched if entry[0] == _identity(edit)), None)
        if match:
            unmatched.remove(match)
        fate = f"patch {match[1]}" if match else "dropped"
        yield Ancestor(
            edit.title, edit.origin, wording.effect(before.metrics, idea.score.metrics), fate
        )
        before = idea.score


def _identity(edit: Edit) -> tuple[str, ...]:
    return (edit.title, edit.origin, *(part.text for part in edit.replacements))


def _examples(run: Run, stage: str) -> list[Rejection]:
    distinct = {(r.title, r.origin): r for r in run.rejections if r.stage == stage}
    return list(distinct.values())[:_MOST_REJECTIONS]
