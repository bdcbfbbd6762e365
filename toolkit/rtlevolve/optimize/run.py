"""One whole run: measure the original, search, and write the run folder."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Json
from rtlevolve.equiv.cosim.check import contradiction
from rtlevolve.optimize.baseline import Baseline, measure_original
from rtlevolve.optimize.briefing import RtlBriefing
from rtlevolve.optimize.budget import DEFAULT_SECONDS, Budget
from rtlevolve.optimize.evaluator import RtlEvaluator
from rtlevolve.optimize.job import Job
from rtlevolve.optimize.observer import Observer
from rtlevolve.optimize.patches.deliver import deliver
from rtlevolve.optimize.patches.earlier import keep_unapplied
from rtlevolve.optimize.patches.ending import gain_of
from rtlevolve.optimize.warm_up import warm_up
from rtlevolve.ppa.scorer import Scorer
from rtlevolve.ppa.verdict import CLEAR_GAIN
from rtlevolve.report import run as written
from rtlevolve.report.folder import RunFolder, claim_folder
from rtlevolve.report.result import TASK, Result
from rtlevolve.rewrite.mutator import RuleMutator
from rtlevolve.search import result as searched
from rtlevolve.search.engine import evolve
from rtlevolve.search.store import JUDGE
from rtlevolve.tools.cache import code_version
from rtlevolve.tools.jobserver import job_slots
from rtlevolve.tools.worker import Spares
from rtlevolve.tools.yosys import yosys_version

_FLOW_COMMAND_SECONDS = 7200.0
_LEAST_GAIN = 0.001


def optimize(job: Job, observer: Observer) -> Result:
    with job_slots(job.search.local_jobs()) as jobs, contextlib.closing(Spares()) as spares:
        search = replace(job.search, jobs=jobs)
        if job.scoring.flow_command:
            search = replace(search, job_seconds=max(search.job_seconds, _FLOW_COMMAND_SECONDS))
        # The set-up leaves cores idle, in which the workers can start.
        if jobs > 1:
            spares.add(search.local_workers(), search.worker_memory, warm_up)
        search = job.mutators.budgeted(search, DEFAULT_SECONDS)
        budget = Budget(search.seconds)
        scoring = replace(job.scoring, jobs=jobs, patience=budget.for_a_recipe())
        return _optimize(replace(job, scoring=scoring, search=search), budget, observer, spares)


def _optimize(job: Job, budget: Budget, observer: Observer, spares: Spares) -> Result:
    design = job.contract.design
    for destination in job.mutators.destinations():
        observer.say(destination)
    read = [*(file.path for file in design.all_files), *job.inputs]
    with claim_folder(job.out, TASK, read) as folder:
        baseline = measure_original(job, budget, observer)
        budget = replace(budget, closing=baseline.evaluator.scorer.final_seconds)
        notes = budget.notes
        if not job.search.resume and (kept := keep_unapplied(folder, design)):
            observer.say(kept)
            notes.append(kept)
        found = _search(job, baseline, budget, folder, observer, spares)
        observer.doing("Shortening the patches, and measuring them in the flows")
        if not found.repeatable and job.search.candidates is not None:
            notes.append("A time limit or a model had a say, so the same seed may end elsewhere.")
        if found.usage.calls:
            notes.append(f"The models used {found.usage.describe()}.")
        run = account(job, baseline, found, budget.began, notes)
        seconds = 0 if found.stopped == "interrupted" else budget.left()
        return deliver(run, baseline.evaluator, folder, seconds)


def first_prompt(job: Job) -> str:
    """What a model would be sent."""
    design = job.contract.design
    scorer = Scorer.of(design, job.scoring, job.contract.clocking)
    start = Candidate(design.texts, scorer.original)
    return job.mutators.dry_run(start, briefing_of(job, scorer), job.search.seed)


def briefing_of(job: Job, scorer: Scorer) -> RtlBriefing:
    return RtlBriefing(
        design=job.contract.design,
        objective=job.scoring.objective,
        clocking=job.contract.clocking.describe(),
        has_clock=bool(job.contract.clocking.clocks),
        stimulus=scorer.activity.description,
        max_delay=scorer.max_delay,
        fastest_allowed=scorer.judges[0].fastest_allowed,
        do_not_touch=job.mutators.do_not_touch,
        flows=tuple(flow.name for flow in scorer.flows),
        flow_titles=tuple(flow.title for flow in scorer.flows),
        parameter_sets=tuple(
            ", ".join(map("=".join, values)) for values in job.contract.parameter_sets
        ),
    )


def _search(
    job: Job,
    baseline: Baseline,
    budget: Budget,
    folder: RunFolder,
    observer: Observer,
    spares: Spares,
) -> searched.SearchResult:
    design, evaluator = job.contract.design, baseline.evaluator
    scorer = evaluator.scorer
    gates_clocks = any(flow.gates_clocks for flow in scorer.flows)
    rules = [RuleMutator(design, scorer.settings.objective, gates_clocks=gates_clocks)]
    mutators = job.mutators.mutators(rules, briefing_of(job, scorer))

    def kept_back(leader: Candidate) -> float:
        may_be_luck = 0 < gain_of(scorer.original, leader.score) < CLEAR_GAIN
        return budget.for_delivering(len(leader.steps), scorer.luck_seconds * may_be_luck)

    settings = replace(
        job.search,
        seconds=budget.left(),
        kept_back=kept_back,
        least_gain=_LEAST_GAIN,
        plans_ahead=job.search.candidates is not None,
    )
    return evolve(
        baseline.start,
        replace(evaluator, guards=True),
        mutators,
        settings,
        folder.store,
        observer.searching,
        identity_of(job, evaluator),
        spares,
    )


def identity_of(job: Job, evaluator: RtlEvaluator) -> Json:
    """What must not change while a run goes on."""
    benches = filter(None, (job.testbench, job.harness))
    return {
        JUDGE: digest(code_version("**/*.py", "**/*.ys"), yosys_version()),
        "design": job.contract.design.key,
        "clocks and resets": job.contract.clocking.to_json(),
        "parameter sets": job.contract.parameter_sets,
        "objective": job.scoring.objective,
        "delay limit": evaluator.scorer.max_delay,
        "library or recipes": evaluator.scorer.identity,
        "testbench": [digest(Path(name).read_bytes().hex()) for name in benches],
        "simulator": evaluator.bench.describe() if evaluator.bench else None,
    }


def account(
    job: Job,
    baseline: Baseline,
    found: searched.SearchResult,
    began: float,
    notes: Sequence[str] = (),
) -> written.Run:
    scorer, clocking = baseline.evaluator.scorer, job.contract.clocking
    return written.Run(
        design=job.contract.design,
        clocking=job.contract.clocking.to_json(),
        start=found.start,
        best=found.best,
        front=found.front,
        objective=scorer.settings.objective,
        noise_floor=scorer.noise_floor,
        began=began,
        testbench=baseline.tested,
        notes=(*baseline.notes, *notes, *found.notices),
        flows=scorer,
        tuning=baseline.tuning,
        contradiction=lambda edited: contradiction(edited, clocking, job.simulator),
        recipe=scorer.export_recipe(),
        progress=tuple(
            written.NewBest(trial.seconds, trial.number, trial.cost)
            for trial in found.history
            if trial.leads and trial.cost is not None
        ),
        rejections=tuple(
            written.Rejection(trial.stage, trial.title, trial.origin, trial.reason)
            for trial in found.history
            if trial.cost is None
        ),
        rejected=found.rejections,
        fates=found.fates,
        failure=found.failure,
        candidates=found.candidates,
        stopped=found.stopped,
        command=job.command,
        settings=job.shown,
        inputs=tuple(dict.fromkeys((*job.inputs, *scorer.inputs))),
    )
