"""Turns a finished search into the run folder."""

import importlib.metadata
import os
import platform
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rtlevolve.core.candidate import Candidate, Score
from rtlevolve.core.errors import RtlevolveError
from rtlevolve.core.protocols import Evaluator
from rtlevolve.design.clocking import Clocking
from rtlevolve.review import costs, mail, report
from rtlevolve.review.chain import CHAIN, Chain, Link, Route
from rtlevolve.review.depfile import DEPFILE, depfile
from rtlevolve.review.files import sha256
from rtlevolve.review.folder import RESULT, RunFolder, versioned
from rtlevolve.review.generators import generator_sources
from rtlevolve.review.layout import Layout
from rtlevolve.review.minimise import Minimised, minimise
from rtlevolve.review.registers import register_changes
from rtlevolve.review.result import TASK, Patch, Point, Proof, Result, Source
from rtlevolve.review.run import Run
from rtlevolve.review.series import Idea, candidate_of, ideas_of, lines_changed, needs, tidied
from rtlevolve.review.wording import one_line, percent, sentence
from rtlevolve.tools.yosys import yosys_version

_MOST_POINTS = 8
_LONGEST_TITLE = 120


def deliver(run: Run, evaluator: Evaluator, folder: RunFolder, seconds: float | None) -> Result:
    """Minimise the winner within `seconds`, and write the folder. An interrupt is passed on,
    but only after the winner is written as it stands."""
    if not _is_gain(run, run.start.score, run.best.score):
        series = Minimised([])
    else:
        series = Minimised(tidied(ideas_of(run.start, run.best)), cut_short=True)
    try:
        if series.ideas:
            series = minimise(run.start, run.best, evaluator, run.noise_floor, seconds)
        ending = _rescored(run, series)
    except KeyboardInterrupt:
        _write(run, _rescored(replace(run, rescore=None), series), folder)
        raise
    return _write(run, ending, folder)


@dataclass(frozen=True)
class _Ending:
    ideas: list[Idea]
    before: Score
    after: Score
    notes: list[str]


def _rescored(run: Run, series: Minimised) -> _Ending:
    """A gain counts only if the score that the search never saw shows it too."""
    ideas, notes = series.ideas, []
    winner = candidate_of(run.start, ideas)
    before, after = run.start.score, winner.score
    if run.rescore:
        try:
            first = run.rescore(run.design)
            last = run.rescore(run.design.with_texts(winner.texts)) if ideas else first
            before, after = first, last
        except RtlevolveError as error:
            notes.append(f"The figures are the search's own, as the last scoring failed: {error}")
    if ideas and not _is_gain(run, before, after):
        found = percent(_gain(run.start.score, winner.score))
        notes.append(f"The search found {found}, but that did not hold in the last scoring.")
        return _Ending([], before, before, notes)
    if ideas and series.cut_short:
        notes.append("Time ran out while the series was shortened: it may hold a needless patch.")
    if not ideas and 0 < (gain := _gain(run.start.score, run.best.score)) <= run.noise_floor:
        notes.append(f"The best edit gained {percent(gain)}, which is within the noise floor.")
    return _Ending(ideas, before, after, notes)


def _write(run: Run, ending: _Ending, folder: RunFolder) -> Result:
    ideas = ending.ideas
    others = _trade_offs(run, candidate_of(run.start, ideas))
    chain = _chain(run, ideas, others, folder.path)
    result = _result(run, ending, others, chain)
    files: dict[str, bytes | str] = {**chain.whole_files(), "patches/": ""}
    for patch, diff in zip(result.patches, chain.diffs(), strict=True):
        files[patch.file] = mail.format_patch(patch, result, diff)
    files[CHAIN] = versioned(chain.model_dump())
    files[DEPFILE] = depfile(str(folder.path / RESULT), [*run.design.texts, *run.inputs])
    files[".gitignore"] = "*\n"
    files["report.html"] = report.html(run, result, ideas, others, folder.path)
    files["report.md"] = report.markdown(result, chain, folder.path)
    folder.publish(TASK, result.model_dump(), files)
    return result


def _gain(before: Score, after: Score) -> float:
    return 1 - after.cost / before.cost if before.cost else 0.0


def _is_gain(run: Run, before: Score, after: Score) -> bool:
    return after.feasible and _gain(before, after) > run.noise_floor


def _trade_offs(run: Run, winner: Candidate) -> list[Candidate]:
    """Designs on the front that beat the original in some figure, and the winner in some."""

    def beats(candidate: Candidate, rival: Candidate) -> bool:
        figures = candidate.score.metrics.items()
        return any(new < (1 - run.noise_floor) * rival.score.metrics[name] for name, new in figures)

    def is_worth_showing(candidate: Candidate) -> bool:
        return beats(candidate, run.start) and beats(candidate, winner)

    distinct = {c.key: c for c in run.front if c.key not in (run.start.key, winner.key)}
    found = sorted(filter(is_worth_showing, distinct.values()), key=lambda c: (c.score.cost, c.key))
    if len(found) <= _MOST_POINTS:
        return found
    return [found[i * (len(found) - 1) // (_MOST_POINTS - 1)] for i in range(_MOST_POINTS)]


def _chain(run: Run, ideas: Sequence[Idea], others: Sequence[Candidate], out: Path) -> Chain:
    original = run.design.texts
    versions = [*(idea.after for idea in ideas), *(other.texts for other in others)]
    edited = [path for path in original if any(v[path] != original[path] for v in versions)]
    return Chain(
        design=run.design,
        clocking=dict(run.clocking),
        layout=Layout.plan(original.keys(), edited),
        patches=[
            Route(file=mail.file_name(number, _title(idea)), links=list(map(Link.of, idea.steps)))
            for number, idea in enumerate(ideas, 1)
        ],
        points=[
            Route(file=f"points/{number}.patch", links=list(map(Link.of, other.steps)))
            for number, other in enumerate(others, 1)
        ],
        started_in=os.path.relpath(Path.cwd(), out.resolve()),
        relative_paths={path: os.path.relpath(path) for path in original},
    )


def _result(run: Run, ending: _Ending, others: Sequence[Candidate], chain: Chain) -> Result:
    winner = candidate_of(run.start, ending.ideas)
    return Result(
        status="gain" if ending.ideas else "no-gain",
        top=run.design.top,
        objective=run.objective,
        gain=_gain(ending.before, ending.after),
        noise_floor=run.noise_floor,
        before=dict(ending.before.metrics),
        after=dict(ending.after.metrics),
        beside=costs.beside(ending.before, ending.after),
        scoring=costs.method(ending.before, ending.after),
        assumptions=_assumptions(run),
        testbench=one_line(run.testbench),
        patch_root=chain.layout.root,
        patches=_patches(run, ending.ideas, chain),
        points=[
            Point(
                number=number,
                file=route.file,
                metrics=dict(other.score.metrics),
                within_limits=other.score.feasible,
                titles=[_title(idea) for idea in tidied(ideas_of(run.start, other))],
            )
            for number, (other, route) in enumerate(zip(others, chain.points, strict=True), 1)
        ],
        sources=[
            Source(
                path=file.path,
                sha256=sha256(file.encode()),
                optimized=chain.layout.optimized_names[file.path],
                changed=winner.texts[file.path] != file.text,
            )
            for file in run.design.files
        ],
        candidates=run.candidates,
        rejected=dict(Counter(run.rejected or [r.stage for r in run.rejections]).most_common()),
        seconds=round(run.seconds, 1),
        stopped=run.stopped,
        notes=_distinct([*run.notes, *ending.after.details.get("notes", ()), *ending.notes]),
        command=list(run.command),
        settings=dict(run.settings),
        versions=_versions(),
    )


def _patches(run: Run, ideas: Sequence[Idea], chain: Chain) -> list[Patch]:
    needed = needs([idea.edits for idea in ideas], run.start.texts)
    patches = []
    for index, idea in enumerate(ideas):
        added, removed = lines_changed(idea.before, idea.after)
        patch = Patch(
            number=index + 1,
            file=chain.patches[index].file,
            title=_title(idea),
            reasons=_reasons(idea),
            origins=_distinct(edit.origin for edit in idea.edits),
            before=dict(candidate_of(run.start, ideas[:index]).score.metrics),
            after=dict(candidate_of(run.start, ideas[: index + 1]).score.metrics),
            added=added,
            removed=removed,
            needs=[earlier + 1 for earlier in needed[index]],
            proofs=_proofs(idea),
            simulated=_distinct(c for s in idea.steps for c in s.evidence.get("simulated", ())),
            registers=register_changes(run.design, idea.before, idea.after),
            generator_sources=_distinct(generator_sources(idea.before, idea.after)),
        )
        patches.append(patch)
    return patches


def _proofs(idea: Idea) -> list[Proof]:
    """A patch claims a module's values only where each step that lists the module holds."""
    steps = [list(map(Proof.model_validate, s.evidence.get("proofs", ()))) for s in idea.steps]

    def holds_throughout(claim: Proof) -> bool:
        listed = ([proof.values for proof in step if proof.top == claim.top] for step in steps)
        return all(claim.values in values for values in listed if values)

    return [proof for step in steps for proof in step if holds_throughout(proof)]


def _title(idea: Idea) -> str:
    """That of the last step that was scored on its own: it is what the text ends up as."""
    ends = [index for index, step in enumerate(idea.steps[:-1]) if step.score is not None]
    first = idea.steps[ends[-1] + 1 if ends else 0]
    return one_line(first.edit.title, _LONGEST_TITLE) or "Simplify the logic"


def _reasons(idea: Idea) -> list[str]:
    if len({edit.title for edit in idea.edits}) == 1:
        return _distinct(edit.reason for edit in idea.edits)
    return _distinct(f"{sentence(edit.title)} {edit.reason}" for edit in idea.edits)


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(one_line, texts))))


def _assumptions(run: Run) -> str:
    design = run.design
    parts = [f"top {design.top}"]
    for name, values in (("parameters", design.parameters), ("defines", design.defines)):
        if values:
            parts.append(f"{name} {' '.join(f'{key}={value}' for key, value in values)}")
    if design.blackboxes:
        parts.append(f"black boxes {' '.join(design.blackboxes)}")
    return one_line("; ".join([*parts, Clocking.from_json(run.clocking).describe()]))


def _versions() -> dict[str, str]:
    versions = {}
    for package in ("rtlevolve", "pyslang", "cocotb"):
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            versions[package] = "unknown"
    return versions | {"yosys": yosys_version(), "python": platform.python_version()}
