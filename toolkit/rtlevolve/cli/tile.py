"""`rtlevolve tile`"""

from pathlib import Path
from typing import Any

import click

from rtlevolve.cli import options
from rtlevolve.cli.text_tasks import load_settings, print_outcome
from rtlevolve.core.data import data_folder

DEFAULT_SECONDS = 120.0
DEFAULT_CANDIDATES = 3000
KERNEL_SECONDS = 600.0


@click.command(
    epilog="""\b
Examples:
  rtlevolve tile shapes.csv --accelerator chip.toml --out run
  rtlevolve tile shapes.csv --accelerator cpu.toml --measure ./matmul --time 5m"""
)
@click.argument("shapes", required=False, type=options.PATH, metavar="[SHAPES.csv]")
@click.option(
    "--accelerator",
    metavar="FILE",
    type=options.PATH,
    help="Its description, in TOML. [the bundled unit at 64 x 64]",
)
@click.option(
    "--start",
    metavar="FILE.py",
    type=options.PATH,
    help="Your heuristic. [the largest balanced tiles that fit]",
)
@click.option(
    "--measure",
    metavar="CMD",
    help="Use the time that `CMD m n k tm tn tk order` prints, and not the cycle model.",
)
@click.option(
    "--repeats",
    metavar="N",
    type=click.IntRange(1, 100),
    default=3,
    help="How often the search measures a tiling. [3]",
)
@click.option(
    "--task", metavar="TEXT", default="", help="What a model should know of the kernel or machine."
)
@options.search
@options.mutators
@options.config
@options.as_json
def tile(
    shapes: str | None,
    accelerator: str | None,
    start: str | None,
    measure: str | None,
    repeats: int,
    task: str,
    resume: bool,
    dry_run: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Evolve a function from a matrix product's shape to its tile sizes and loop order.

    SHAPES.csv has the columns m, n and k, and may have name and count; without it, the layers of
    well-known models are used. Half of the shapes steer the search, and the other half judges
    the result. With no budget given, it tries 3000 candidates for at most two minutes, or
    gives a model half an hour.
    """
    from rtlevolve.cli.progress import display
    from rtlevolve.tiling import run
    from rtlevolve.tiling.measure import Kernel
    from rtlevolve.tiling.problem import load_problem
    from rtlevolve.tools.user_command import UserCommand

    settings = load_settings(flags)
    kernel = None
    if measure is not None:
        kernel = Kernel(UserCommand.parse("--measure", measure, KERNEL_SECONDS), repeats)
    workload = data_folder("flows") / "tiling" / "models.csv" if shapes is None else shapes
    problem = load_problem(workload, accelerator, start, settings.seed, kernel, task)
    choice, search = settings.mutator_choice(), settings.search_settings(resume)
    if dry_run:
        click.echo(run.dry_run(problem, choice, settings.seed))
        return
    search = choice.budgeted(search, DEFAULT_SECONDS, DEFAULT_CANDIDATES)

    out = Path(settings.out)
    with display() as shown:
        for line in choice.destinations():
            shown.say(line)
        shown.say(
            f"Tiling for a {problem.accelerator.describe()}: {len(problem.training)} shapes "
            f"to train on, {len(problem.holdout)} held out."
        )
        outcome = run.evolve_tiling(problem, out, search, choice, shown.searching, shown.say)
    where = f"The function is in {out / 'heuristic.py'}, and each shape in {out / 'report.html'}."
    print_outcome(outcome, out, [*outcome.notes, where], as_json)
