"""A tiling run: search on one half of the shapes, then judge on both."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.errors import InputError, ToolError
from rtlevolve.llm.choice import MutatorChoice
from rtlevolve.report.folder import claim_folder
from rtlevolve.search.engine import evolve
from rtlevolve.search.result import Progress
from rtlevolve.search.settings import SearchSettings
from rtlevolve.tiling import comparison
from rtlevolve.tiling.briefing import TilingBriefing
from rtlevolve.tiling.cycles import CycleModel
from rtlevolve.tiling.evaluator import KernelError, TilingEvaluator, TimedShapes
from rtlevolve.tiling.guard import guarded
from rtlevolve.tiling.heuristic import Heuristic
from rtlevolve.tiling.measure import MeasuredCosts
from rtlevolve.tiling.moves import MOVES
from rtlevolve.tiling.mutators import HeuristicMutator
from rtlevolve.tiling.outline import FILE
from rtlevolve.tiling.probes import neighbours_of
from rtlevolve.tiling.problem import TilingProblem
from rtlevolve.tiling.report import TilingRun
from rtlevolve.tiling.subset import HeuristicError, count_lines
from rtlevolve.tiling.workload import Product

# A line has about ten statements and expressions, so it must save 0.03% of the modelled time.
# Measured times differ by far more than that through noise alone.
MODELLED_PRICE_OF_SIZE = 3e-5
MEASURED_PRICE_OF_SIZE = 3e-4


def evolve_tiling(
    problem: TilingProblem,
    out: Path,
    settings: SearchSettings,
    choice: MutatorChoice,
    progress: Callable[[Progress], None] | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> TilingRun:
    """Search, and write the run folder."""
    with claim_folder(out, "tiling", problem.inputs) as folder:
        _try_the_kernel(problem)
        evaluator = evaluator_for(problem)
        shapes = tuple(product.shape for product in problem.training)
        moves = [HeuristicMutator(kind, problem.accelerator, shapes) for kind in MOVES]
        mutators = choice.mutators(moves, TilingBriefing(task=problem.task, evaluator=evaluator))
        if problem.kernel:
            # Two kernels at once would disturb each other's timing, and could share no cache.
            calls = 2 * problem.kernel.repeats * len(shapes)
            settings = replace(settings, jobs=1, job_seconds=calls * problem.kernel.command.seconds)
        start = evaluator.first()
        search = evolve(
            start, evaluator, mutators, settings, folder.store, progress, problem.identity()
        )

        source, notes = _last_that_is_legal(problem, search.best)
        source = _with_guard(problem, source, evaluator.most_lines, notes)
        if problem.kernel:
            say("Timing the start and the result in turn, on both halves.")
        training, holdout, source = _judge(problem, source, notes)
        run = TilingRun(problem, settings.seed, search, source, training, holdout, tuple(notes))
        folder.publish(run.to_json(), run.files())
    search.require_whole()
    return run


def dry_run(problem: TilingProblem, choice: MutatorChoice, seed: int) -> str:
    evaluator = evaluator_for(problem)
    briefing = TilingBriefing(task=problem.task, evaluator=evaluator)
    return choice.dry_run(evaluator.first(), briefing, seed)


def evaluator_for(problem: TilingProblem) -> TilingEvaluator:
    chip, start = problem.accelerator, Heuristic(problem.start, problem.accelerator)
    if problem.kernel:
        tilings = {product.shape: start.tiling(product.shape) for product in problem.training}
        training = TimedShapes.of(problem.training, MeasuredCosts(problem.kernel, tilings), start)
        return TilingEvaluator(chip, problem.start, training, None, MEASURED_PRICE_OF_SIZE)
    model = CycleModel(chip)
    nearby = [Product(s) for s in neighbours_of(problem.training) if start.is_legal_for(s)]
    training = TimedShapes.of(problem.training, model, start)
    neighbours = TimedShapes.of(nearby, model, start) if nearby else None
    return TilingEvaluator(chip, problem.start, training, neighbours, MODELLED_PRICE_OF_SIZE)


def _try_the_kernel(problem: TilingProblem) -> None:
    """On both halves, so that a shape that it cannot run does not wait for the end to be found."""
    if problem.kernel is None:
        return
    start = Heuristic(problem.start, problem.accelerator)
    try:
        for product in problem.training + problem.holdout:
            problem.kernel.seconds(product.shape, start.tiling(product.shape))
    except KernelError as error:
        fix = "it is given m n k tm tn tk order, and must print the run time as its last line"
        raise InputError(str(error), "--measure", fix) from None


def _last_that_is_legal(problem: TilingProblem, best: Candidate) -> tuple[str, list[str]]:
    """The held-out half may veto a winner, after the search and for legality alone."""
    notes = []
    lineage = best.lineage({FILE: problem.start})
    for source in (each.texts[FILE] for each in lineage if each.score.feasible):
        try:
            heuristic = Heuristic(source, problem.accelerator)
            for product in problem.holdout:
                heuristic.tiling(product.shape)
        except HeuristicError as error:
            notes.append(
                f"The winner gave way to an ancestor, as it fails a held-out shape: {error}."
            )
        else:
            return source, notes[:1]
    return problem.start, notes[:1]


def _with_guard(problem: TilingProblem, source: str, most_lines: int, notes: list[str]) -> str:
    if source == problem.start:
        return source
    shapes = [product.shape for product in problem.training + problem.holdout]
    clamped = guarded(source, problem.accelerator, shapes)
    if clamped is not None and count_lines(clamped) <= most_lines:
        return clamped
    notes.append("No clamp could be added to this function: check its tiles for other shapes.")
    return source


def _judge(
    problem: TilingProblem, source: str, notes: list[str]
) -> tuple[comparison.HeuristicComparison, comparison.HeuristicComparison, str]:
    start, best = (Heuristic(text, problem.accelerator) for text in (problem.start, source))
    halves = (problem.training, problem.holdout)
    if problem.kernel is None:
        model = CycleModel(problem.accelerator)
        training, holdout = (comparison.modelled(model, half, start, best) for half in halves)
        return training, holdout, source
    try:
        training, holdout = (comparison.measured(problem.kernel, h, start, best) for h in halves)
    except KernelError as error:
        if source == problem.start:
            raise ToolError(str(error), "--measure", "mend it, and go on with --resume") from None
        notes.append(f"The winner was dropped: {error}")
        return _judge(problem, problem.start, notes)
    if source == problem.start or training.is_faster:
        return training, holdout, source
    notes.append(
        f"The winner was dropped: timed afresh, its {training.speedup:.3f}x on the training half "
        "is no gain beyond the noise."
    )
    return training.without_change(), holdout.without_change(), problem.start
