"""A run on a netlist: read and measure it, search or replay, and write the run folder."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rtlevolve.core.candidate import Accepted, Candidate
from rtlevolve.core.digest import digest
from rtlevolve.core.errors import InputError, ToolError
from rtlevolve.core.text import TextFile, read_text, read_text_file
from rtlevolve.llm.choice import MutatorChoice
from rtlevolve.netlist.briefing import NetlistBriefing
from rtlevolve.netlist.evaluator import NetlistEvaluator
from rtlevolve.netlist.measure import AS_GIVEN, MeasuredNetlist, NetlistGoal, as_mapped
from rtlevolve.netlist.moves import Move
from rtlevolve.netlist.mutator import MoveMutator, proposal_of
from rtlevolve.netlist.partition import Partition, partition
from rtlevolve.netlist.reader import NetlistFile, read_source
from rtlevolve.netlist.report import MOVES_VERSION, NetlistRun
from rtlevolve.netlist.writer import write_netlist
from rtlevolve.ppa.cost_function import AIMS, CostFunction
from rtlevolve.ppa.liberty.library import Library, load_library
from rtlevolve.ppa.measure import Checker, Mapped
from rtlevolve.ppa.power.activity import Activity, activity_of
from rtlevolve.ppa.power.energy import estimate
from rtlevolve.ppa.power.stimulus import find_roles
from rtlevolve.ppa.settings import DelayLimit, ScoreSettings
from rtlevolve.report.folder import claim_folder
from rtlevolve.search.engine import evolve
from rtlevolve.search.result import Progress, SearchResult
from rtlevolve.search.settings import Method, SearchSettings
from rtlevolve.tools.jobserver import job_slots

DEFAULT_SECONDS = 120.0


@dataclass(frozen=True)
class NetlistJob:
    path: str
    top: str | None
    scoring: ScoreSettings
    search: SearchSettings
    out: Path
    proof_seconds: float
    moves: str | None = None
    """A file of moves to make, in place of a search."""
    config: str | None = None
    mutators: MutatorChoice = field(default_factory=MutatorChoice)

    @property
    def inputs(self) -> list[str]:
        scoring = self.scoring
        paths = (self.path, *scoring.libraries, scoring.workload.path, self.moves, self.config)
        return [str(path) for path in paths if path]


def optimize_netlist(
    job: NetlistJob, progress: Callable[[Progress], None] | None = None
) -> NetlistRun:
    began, file = time.monotonic(), read_text_file(job.path)
    moves = None if job.moves is None else _read_moves(job.moves)
    with claim_folder(job.out, "netlist", job.inputs) as folder:
        library = load_library(job.scoring.liberty, job.scoring.dont_use)
        source = read_source(file, job.top, library)
        parted = partition(source, library)
        evaluator, activity = prepare(job, parted)
        start = evaluator.start()
        if moves is None:
            # Writing the result and reading it back is about as much work as all of the above.
            spent = 2 * (time.monotonic() - began)
            search = _search(job, evaluator, start, folder.store, spent, progress)
        else:
            search = _replay(evaluator, start, moves)
        stimulus = activity.held_out if library.has_power else None
        before, after = (evaluator.measured(each) for each in (start, search.best))
        first, last = (each.mapped.figures(stimulus) for each in (before, after))
        notes = [*library.notes, *activity.notes, *_notes(source, parted, after)]
        cost_function = replace(evaluator.goal.cost_function, original={AS_GIVEN: first})
        if search.improved and not (
            before.lateness or _holds(cost_function, before, after, activity)
        ):
            notes.append("The search found a gain, but it did not hold on other stimuli.")
            search, after, last = replace(search, best=start), before, first
        if left := sorted(library.excluded.intersection(after.mapped.circuit.netlist.kinds)):
            notes.append(f"No excluded cell was added, but the input's stay: {', '.join(left)}.")
        written = file
        if search.improved:
            written = TextFile(file.path, write_netlist(source, parted, after.logic))
            _check(written, source.top, library, after.mapped, activity)
        run = NetlistRun(
            written,
            source.top,
            job.scoring,
            cost_function.limit,
            first,
            last,
            (before.mapped.circuit.netlist.kinds, after.mapped.circuit.netlist.kinds),
            search,
            tuple(notes),
            activity.description,
        )
        folder.publish(run.to_json(), run.files(job.out, job.inputs))
    search.require_whole()
    return run


def first_prompt(job: NetlistJob) -> str:
    library = load_library(job.scoring.liberty, job.scoring.dont_use)
    source = read_source(read_text_file(job.path), job.top, library)
    evaluator, _ = prepare(job, partition(source, library))
    briefing = NetlistBriefing(evaluator=evaluator)
    return job.mutators.dry_run(evaluator.start(), briefing, job.search.seed)


def _read_moves(path: str) -> list[Move]:
    lines = enumerate(read_text(path).splitlines(), 1)
    typed = [(f"{path}:{n}", text) for n, line in lines if (text := line.partition("#")[0].strip())]
    for place, text in typed:
        if text.split()[0].lower() == "version" and text.split()[1:] != [str(MOVES_VERSION)]:
            fix = f"this rtlevolve reads version {MOVES_VERSION}: upgrade it"
            raise InputError(f"the moves are of {text}", place, fix)
    lowered = [(place, text.lower()) for place, text in typed]
    return [Move.parse(text, place) for place, text in lowered if text.split()[0] != "version"]


def prepare(job: NetlistJob, parted: Partition) -> tuple[NetlistEvaluator, Activity]:
    logic, scoring = parted.logic, job.scoring
    library = logic.fixed.library
    counts_power = "power" in AIMS[scoring.objective]
    if counts_power and not library.has_power:
        cause = "the library has no power tables or no supply voltage, so power cannot be estimated"
        raise InputError(cause, library.place, "use --objective area")
    given = as_mapped(logic)
    ports = find_roles(given.circuit.netlist, parted.clocks, {})
    signals = [*given.circuit.netlist.inputs, *given.circuit.netlist.outputs]
    activity = activity_of(given.circuit, ports, 0, scoring.workload, {}, signals)
    stimulus = activity.search if counts_power else None
    limit = DelayLimit.parse(scoring.max_delay).resolve(given.timing.delay)
    cost_function = CostFunction(scoring.objective, limit, {AS_GIVEN: given.figures(stimulus)})
    goal = NetlistGoal(cost_function, stimulus)
    return NetlistEvaluator(logic, goal, activity.checking, job.proof_seconds), activity


def _search(
    job: NetlistJob,
    evaluator: NetlistEvaluator,
    start: Candidate,
    store: Path,
    spent: float,
    progress: Callable[[Progress], None] | None,
) -> SearchResult:
    settings = job.mutators.budgeted(job.search, DEFAULT_SECONDS)
    cost_function = evaluator.goal.cost_function
    library = evaluator.original.fixed.library
    if settings.seconds is not None:
        settings = replace(settings, seconds=max(settings.seconds - spent, 0))
    identity = {
        "objective": cost_function.objective,
        "delay limit": cost_function.limit,
        "library or waveform": digest(library.key, start.score.metrics),
        "registers and ports": digest(evaluator.original.fixed.netlist.encode().decode()),
    }
    mutator = MoveMutator(
        has_adder=library.full_adder is not None,
        is_timed=cost_function.limit is not None or cost_function.objective == "delay",
        counts_power=evaluator.goal.stimulus is not None,
    )
    with job_slots(settings.local_jobs()) as jobs:
        # Moves never lose, so there is nothing to learn from a worse parent.
        settings = replace(settings, jobs=jobs, method=Method(), plans_ahead=False)
        mutators = job.mutators.mutators([mutator], NetlistBriefing(evaluator=evaluator))
        return evolve(start, evaluator, mutators, settings, store, progress, identity)


def _replay(evaluator: NetlistEvaluator, start: Candidate, moves: Sequence[Move]) -> SearchResult:
    began, best = time.monotonic(), start
    for move in moves:
        outcome = evaluator.evaluate(best, proposal_of(best, [move]), math.inf)
        best = outcome.candidate if isinstance(outcome, Accepted) else best
    if rejected := evaluator.confirm(best):
        raise ToolError(f"the moves went wrong: {rejected.reason}", fix="please report this")
    if not best.score.feasible or (start.score.feasible and best.score.cost >= start.score.cost):
        best = start
    return SearchResult.replayed(start, best, len(moves), time.monotonic() - began)


def _holds(
    cost_function: CostFunction, before: MeasuredNetlist, after: MeasuredNetlist, activity: Activity
) -> bool:
    """Power alone is judged again, on the report's cycles and under each stimulus."""
    if before.goal.stimulus is None:
        return True
    first, last = cost_function.original[AS_GIVEN], after.mapped.figures(activity.held_out)
    old, new = (cost_function.score(AS_GIVEN, figures) for figures in (first, last))
    is_smaller = cost_function.objective == "both" and last.area < first.area
    was, now = (
        estimate(m.circuit, m.timing, before.logic.fixed.library, activity.held_out)
        for m in (before.mapped, after.mapped)
    )
    noise = cost_function.noise.power
    takes_less = new.cost < old.cost * (1 - noise) and now.doubt(was, noise) is None
    return new.feasible and (is_smaller or takes_less)


def _notes(source: NetlistFile, parted: Partition, after: MeasuredNetlist) -> list[str]:
    notes = []
    if source.was_flattened:
        notes.append("The netlist is flattened: each name now starts with its instance's path.")
    if boxes := sorted(set(parted.logic.fixed.netlist.boxes.values())):
        notes.append(f"These are kept as they are, and not counted or timed: {', '.join(boxes)}.")
    if after.lateness:
        notes.append("The input is over the delay limit, and no moves brought it within.")
    return notes


def _check(file: TextFile, top: str, library: Library, meant: Mapped, activity: Activity) -> None:
    """Read back what was written, and hold it to the netlist that was proved."""
    read = as_mapped(partition(read_source(file, top, library), library).logic)
    is_same = sorted(read.circuit.netlist.kinds) == sorted(meant.circuit.netlist.kinds)
    if not is_same or Checker(meant.circuit, activity.checking).fault(read):
        raise ToolError("Yosys did not write the netlist that was proved", fix="please report this")
