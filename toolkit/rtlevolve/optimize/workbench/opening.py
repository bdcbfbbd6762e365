"""Starts a workbench in a run folder, and opens it again for each later command."""

import contextlib
import os
import pickle
import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.llm.choice import MutatorChoice
from rtlevolve.optimize.baseline import Baseline, measure_original
from rtlevolve.optimize.budget import DEFAULT_SECONDS, Budget
from rtlevolve.optimize.job import Job
from rtlevolve.optimize.observer import Observer
from rtlevolve.optimize.patches.earlier import keep_unapplied
from rtlevolve.optimize.run import identity_of
from rtlevolve.optimize.workbench.session import Workbench
from rtlevolve.optimize.workbench.standing import standing_of
from rtlevolve.optimize.workbench.state import SavedVersion, State, read_state
from rtlevolve.report.folder import RunFolder, claim_folder
from rtlevolve.report.result import TASK
from rtlevolve.search.store import WORKBENCH, Store
from rtlevolve.tools import cache

_PROGRAMS = {"flow_command", "testbench", "testbench_python"}


@contextlib.contextmanager
def start(job: Job, observer: Observer) -> Iterator[Workbench]:
    """With `resume`, from the workbench or the search that the folder holds."""
    job.search.fence.check(job.contract.design.texts)
    with _claimed(job) as folder:
        job, baseline = _measure(job, observer)
        if not job.search.resume and (kept := keep_unapplied(folder, job.contract.design)):
            observer.say(kept)
        with _on(job, baseline, folder, observer, resume=job.search.resume) as workbench:
            _remember(workbench)
            yield workbench


@contextlib.contextmanager
def reopen(out: Path, job_of: Callable[[Json], Job], observer: Observer) -> Iterator[Workbench]:
    """Meanwhile the working folder is the one in which it was started."""
    if (state := read_state(out)) is None:
        fix = "begin with: rtlevolve workbench start FILE... --top MODULE --out DIR"
        raise InputError("this folder holds no workbench", str(out), fix)
    with contextlib.chdir((out := out.resolve()) / state.started_in):
        known = _recall(state, out)
        job = known[0] if known else _stored_job(state, job_of)
        with _claimed(job := replace(job, out=Path(os.path.relpath(out)))) as folder:
            job, baseline = (job, known[1]) if known else _measure(job, observer)
            with _on(job, baseline, folder, observer, resume=True) as workbench:
                if not known:
                    _remember(workbench)
                for path in _changed_on_disk(job.contract.design):
                    observer.say(f"note: {path} has changed since the workbench was started on it")
                yield workbench


def settings_of(job: Job) -> dict[str, Any]:
    command = {} if job.scoring.flow_command is None else {"flow_command": "..."}
    return {key: value for key, value in job.shown.items() if key != "models"} | command


def _claimed(job: Job) -> contextlib.AbstractContextManager[RunFolder]:
    read = [*(file.path for file in job.contract.design.all_files), *job.inputs]
    return claim_folder(job.out, TASK, read)


def _changed_on_disk(design: Design) -> Iterator[str]:
    for file in design.files:
        if not Path(file.path).is_file() or Path(file.path).read_bytes() != file.encode():
            yield file.path


def _measure(job: Job, observer: Observer) -> tuple[Job, Baseline]:
    choice = MutatorChoice(prompts=job.mutators.prompts, do_not_touch=job.mutators.do_not_touch)
    job = replace(job, mutators=choice)
    # Settings that are tuned change the scores, so no clock may have a say in those.
    budget = Budget(None if job.scoring.flow_config else DEFAULT_SECONDS)
    baseline = measure_original(job, budget, observer)
    return job, replace(baseline, evaluator=replace(baseline.evaluator, thrifty=False))


@contextlib.contextmanager
def _on(
    job: Job, baseline: Baseline, folder: RunFolder, observer: Observer, *, resume: bool
) -> Iterator[Workbench]:
    identity = identity_of(job, baseline.evaluator)
    identity = {**identity, "the do-not-touch list": job.search.fence.do_not_touch}
    store = Store.open(folder.store, baseline.start, identity, {"models": []}, resume)
    with contextlib.closing(store):
        if store.set_aside:
            observer.say(f"the earlier work is kept in {store.set_aside}")
        stored = store.note(WORKBENCH)
        state = State.from_json(stored, folder.store) if stored else _new_state(job, baseline)
        workbench = Workbench(job, baseline, folder, store, state)
        if not stored:
            workbench.save()
            if series := store.best_series():
                observer.say("Trying the best edits of the earlier work again")
                observer.say(workbench.attempt([series]).text)
        yield workbench


def _new_state(job: Job, baseline: Baseline) -> State:
    design = job.contract.design
    standing = standing_of(baseline.evaluator.scorer, design)
    return State(
        settings=settings_of(job),
        design=dict(design.to_json()),
        started_in=os.path.relpath(Path.cwd(), job.out.resolve()),
        cached_as=secrets.token_hex(16),
        versions=[SavedVersion(baseline.start.key, None, "The original", standing)],
    )


def _stored_job(state: State, job_of: Callable[[Json], Job]) -> Job:
    recipes = state.settings.get("recipes", ())
    if state.settings.keys() & _PROGRAMS or not all(str(name).isidentifier() for name in recipes):
        cause = "the original must be measured again, and no script is run on a run folder's word"
        raise InputError(cause, fix="repeat 'rtlevolve workbench start' with --resume")
    job = job_of(state.settings)
    return replace(job, contract=replace(job.contract, design=Design.from_json(state.design)))


def _remember(workbench: Workbench) -> None:
    """In the user's own cache, since loading it runs code, and run folders are passed around."""
    key = _cache_key(workbench.state, workbench.folder.path.resolve())
    cache.store(key, pickle.dumps((workbench.job, workbench.baseline)))


def _recall(state: State, out: Path) -> tuple[Job, Baseline] | None:
    packed = cache.fetch(_cache_key(state, out))
    return None if packed is None else pickle.loads(packed)


def _cache_key(state: State, out: Path) -> str:
    return digest("workbench", state.cached_as, str(out), cache.code_version("**/*.py", "**/*.ys"))
