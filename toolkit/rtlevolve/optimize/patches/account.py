"""Gives the account of a run that result.json, the patch messages and the reports tell."""

import platform
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from rtlevolve.core.protocols import UNREACHED, WRITTEN
from rtlevolve.core.wording import one_line, sentence
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.optimize.patches.ending import SEARCH, first_flow
from rtlevolve.report import costs
from rtlevolve.report.chain import Chain
from rtlevolve.report.files import sha256
from rtlevolve.report.generators import generator_sources
from rtlevolve.report.registers import register_changes
from rtlevolve.report.result import Edits, Patch, Point, Proof, Result, SourceRecord
from rtlevolve.report.run import Ending, Run
from rtlevolve.report.series import (
    Idea,
    candidate_of,
    ideas_of,
    lines_changed,
    needs,
    tidied,
    title_of,
)
from rtlevolve.tools.versions import installed
from rtlevolve.tools.yosys import yosys_version


def result_of(run: Run, ending: Ending, chain: Chain) -> Result:
    winner = candidate_of(run.start, ending.ideas)
    notes = [*ending.after.details.get("notes", ()), *ending.notes, *run.notes]
    patches = _patches(run, ending, chain)
    failure = run.failure(bool(patches))
    flows, gain = list(ending.flows), ending.gain
    if chain.config and run.tuning and flows:
        gain = 1 - (1 - gain) * (1 - run.tuning.gain)
        flows[0] = replace(flows[0], before=run.tuning.before, gain=gain)
    noise = next((flow.noise for flow in sorted(flows, key=lambda f: f.gain <= 0)), None)
    return Result(
        status="gain" if patches else "error" if failure else "no-gain",
        error=one_line(failure.cause) if failure else None,
        edits=_edits(run.fates),
        top=run.design.top,
        objective=run.objective,
        gain=gain,
        flows=flows,
        noise_floor=noise.in_cost(run.objective) if noise else run.noise_floor,
        before=patches[0].before if patches else first_flow(ending.stages[0]),
        after=first_flow(ending.stages[-1]),
        beside={} if chain.config else costs.beside(ending.before, ending.after),
        scoring=costs.method(ending.before, ending.after),
        assumptions=_assumptions(run),
        testbench=one_line(run.testbench),
        patch_root=chain.layout.root,
        patches=patches,
        points=[
            Point(
                number=number,
                file=route.file,
                metrics=figures,
                within_limits=other.score.feasible,
                titles=[title_of(idea) for idea in tidied(ideas_of(run.start, other))],
            )
            for number, ((other, figures), route) in enumerate(
                zip(ending.points, chain.points, strict=True), 1
            )
        ],
        sources=[
            SourceRecord(
                path=file.path,
                sha256=sha256(file.encode()),
                optimized=chain.layout.optimized_names[file.path],
                changed=winner.texts[file.path] != file.text,
            )
            for file in run.design.files
        ],
        candidates=run.candidates,
        rejected=dict(Counter(run.rejected or [r.stage for r in run.rejections]).most_common()),
        seconds=round(time.monotonic() - run.began, 1),
        stopped="interrupted" if ending.interrupted else run.stopped,
        notes=_distinct(sentence(note[:1].upper() + note[1:]) for note in notes),
        command=list(run.command),
        settings=dict(run.settings),
        versions=_versions(),
    )


def _edits(fates: Mapping[str, int]) -> Edits:
    causes = Counter(fates).most_common()
    dropped = {cause: count for cause, count in causes if cause not in (WRITTEN, UNREACHED)}
    return Edits(found=sum(fates.values()), written=fates.get(WRITTEN, 0), dropped=dropped)


def _patches(run: Run, ending: Ending, chain: Chain) -> list[Patch]:
    needed = needs([idea.edits for idea in ending.ideas], run.start.texts)
    patches = _config_patch(run, ending, chain)
    first = len(patches) + 1
    for index, idea in enumerate(ending.ideas):
        added, removed = lines_changed(idea.before, idea.after)
        before, after = ending.stages[index : index + 2]
        patch = Patch(
            number=first + index,
            file=chain.patches[first + index - 1].file,
            title=title_of(idea),
            reasons=[
                *_reasons(idea),
                *(f"Note: {each}." for each in ending.warnings if idea is ending.ideas[-1]),
            ],
            origins=_distinct(edit.origin for edit in idea.edits),
            before=first_flow(before),
            after=first_flow(after),
            flows={name: (before[name], after[name]) for name in before if name != SEARCH},
            added=added,
            removed=removed,
            needs=[first + earlier for earlier in needed[index]],
            proofs=_proofs(idea),
            simulated=[],
            variants=_variants(idea),
            registers=register_changes(run.design, idea.before, idea.after),
            generator_sources=_distinct(generator_sources(idea.before, idea.after)),
        )
        patches.append(patch)
    return patches


def _config_patch(run: Run, ending: Ending, chain: Chain) -> list[Patch]:
    if not (chain.config and run.tuning):
        return []
    added, removed = lines_changed(*({"": file.text} for file in chain.config))
    before, after = run.tuning.before.metrics, first_flow(ending.stages[0])
    patch = Patch(
        number=1,
        file=chain.patches[0].file,
        title=run.tuning.title,
        reasons=["No RTL changes. The netlist that these settings give was checked against it."],
        origins=["flow settings"],
        before=before,
        after=after,
        flows={flow.name: (before, after) for flow in ending.flows[:1]},
        flow_settings=dict(run.tuning.changes),
        added=added,
        removed=removed,
        needs=[],
        proofs=[],
        simulated=[],
        registers=[],
        generator_sources=[],
    )
    return [patch]


def _variants(idea: Idea) -> list[str]:
    first, *rest = (step.evidence.get("variants", ()) for step in idea.steps)
    return _distinct(each for each in first if all(each in others for others in rest))


def _proofs(idea: Idea) -> list[Proof]:
    """A patch claims a module's values only where each step that lists the module holds."""
    steps = [list(map(Proof.model_validate, s.evidence.get("proofs", ()))) for s in idea.steps]

    def holds_throughout(claim: Proof) -> bool:
        listed = ([proof.values for proof in step if proof.top == claim.top] for step in steps)
        return all(claim.values in values for values in listed if values)

    return [proof for step in steps for proof in step if holds_throughout(proof)]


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
    versions = {name: installed(name) for name in ("rtlevolve", "pyslang", "cocotb")}
    return versions | {"yosys": yosys_version(), "python": platform.python_version()}
