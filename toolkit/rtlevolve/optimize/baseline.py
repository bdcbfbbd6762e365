"""Reads, simulates and measures the original: what every edit is then judged against."""

from dataclasses import dataclass, replace
from pathlib import Path

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.errors import InputError, ToolError
from rtlevolve.core.wording import effect
from rtlevolve.equiv.cocotb.generated import GeneratedTest
from rtlevolve.equiv.cocotb.supplied import UserTests
from rtlevolve.equiv.cosim.check import check_reading
from rtlevolve.equiv.second_reading import second_opinion
from rtlevolve.hdl.assumptions import asserting
from rtlevolve.optimize.budget import Budget
from rtlevolve.optimize.evaluator import Bench, RtlEvaluator
from rtlevolve.optimize.job import Job
from rtlevolve.optimize.lint import is_linted
from rtlevolve.optimize.observer import Observer
from rtlevolve.ppa.scorer import Scorer
from rtlevolve.ppa.tuning import Tuning, tune
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.threads import both


@dataclass(frozen=True)
class Baseline:
    evaluator: RtlEvaluator
    tested: str
    """What a design that has passed the testbench can be said to do."""
    tuning: Tuning | None
    notes: tuple[str, ...]

    @property
    def start(self) -> Candidate:
        return Candidate(self.evaluator.contract.design.texts, self.evaluator.scorer.original)


def measure_original(job: Job, budget: Budget, observer: Observer) -> Baseline:
    design, clocking = job.contract.design, job.contract.clocking
    observer.doing("Reading the design")
    for case in job.contract.stated(design):
        observer.say(f"{case.describe()}: {case.clocking.describe()}")
    observer.doing("Simulating and synthesising the original")
    with scratch_folder() as scratch:
        vcd = scratch / "testbench.vcd"
        workload = job.scoring.workload.or_recording(vcd, job.testbench)
        scoring = replace(job.scoring, workload=workload)
        simulated, scorer = both(
            lambda: _simulated(job, vcd if workload.testbench else None),
            lambda: Scorer.of(design, scoring, clocking),
            # Power is measured on what the testbench records.
            1 if workload.testbench else scoring.jobs,
        )
    bench, tested, notes = simulated
    observer.say(scorer.summary)
    if workload.path:
        observer.say(f"power is measured on {scorer.activity.description}")
    if bench is None:
        observer.say(f"cocotb {tested}")
    if not is_linted(design):
        notes.append("Edits were not linted, as Verilator is absent or cannot read the design.")
    observer.doing("Trying the flow's settings")
    scorer, tuning = tune(scorer, budget.for_tuning(has_config=bool(scoring.flow_config)))
    if tuning and tuning.config:
        observer.say(f"{tuning.title}: {effect(tuning.before.metrics, tuning.after.metrics)}")
    elif tuning:
        notes.append(tuning.advice)
    evaluator = RtlEvaluator(
        job.contract, scorer, bench, job.proof_seconds, job.search.candidates is None
    )
    return Baseline(evaluator, tested, tuning, tuple(notes))


def _simulated(job: Job, vcd: Path | None) -> tuple[Bench | None, str, list[str]]:
    """As `_bench`, with notes, once the reading of the original is checked."""
    design, notes = job.contract.design, []
    reading = check_reading(design, job.contract.clocking, job.simulator)
    # A simulator has seen only some states; this covers them all.
    if reading.simulator and (doubt := second_opinion(design)[0]):
        notes.append(f"{doubt}, though {reading.note}.")
    bench, tested = _bench(job, vcd)
    if bench and reading.simulator is None:
        notes.append(reading.note)
    return bench, tested, notes


def _bench(job: Job, vcd: Path | None) -> tuple[Bench | None, str]:
    """The last check, and what a design that has passed it can be said to do."""
    design = job.contract.design
    bench: Bench
    if job.testbench is not None:
        bench = UserTests.prepare(
            design, job.testbench, job.harness, job.simulator, vcd, job.testbench_python
        )
        if design.assumed and bench.failure(asserting(design, job.contract.clocking)):
            cause = f"these tests give inputs that break {' and '.join(design.assumed)}"
            raise InputError(cause, job.testbench, "correct the tests, or --assume")
    elif job.harness is not None:
        raise InputError("a harness needs a testbench", job.harness, "name it with --testbench")
    elif job.simulator == "none":
        return None, "not run: it was turned off"
    else:
        try:
            bench = GeneratedTest.prepare(design, job.contract.clocking, job.simulator)
        except ToolError as error:
            if job.simulator != "auto":
                raise
            return None, f"not run: {'; '.join(filter(None, [error.cause, error.fix]))}"
    return bench, bench.describe()
