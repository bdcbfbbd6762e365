"""`rtlevolve evolve`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from rtlevolve.cli import options
from rtlevolve.cli.text_tasks import load_settings, print_outcome
from rtlevolve.core.errors import InputError

DEFAULT_CANDIDATES = 50


@click.command(
    epilog="""\b
Example:
  rtlevolve evolve sort.c --evaluator ./test.sh --evaluator ./time.sh --model NAME --out run"""
)
@click.argument("file", type=options.PATH)
@click.option(
    "--evaluator",
    "evaluators",
    metavar="CMD",
    multiple=True,
    required=True,
    help="Gets a candidate's path and prints JSON. Repeat it for stages, the cheapest first.",
)
@click.option(
    "--holdout",
    metavar="CMD",
    multiple=True,
    help="An evaluator with other cases, which judges only the start and the result.",
)
@click.option("--minimize", metavar="KEY", help='The figure to lower. ["cost"]')
@click.option("--maximize", metavar="KEY", help='The figure to raise. ["score", if no "cost"]')
@click.option("--task", metavar="TEXT", default="", help="What the model should know of the job.")
@click.option(
    "--evaluator-time", metavar="TIME", default="5m", help="The limit for one stage. [5m]"
)
@click.option(
    "--evaluator-memory",
    metavar="GIB",
    type=click.IntRange(0, 1 << 20),
    default=8,
    help="The address space for each of its processes; 0 for no limit. [8]",
)
@options.search
@options.mutators
@options.config
@options.as_json
def evolve(
    file: str,
    evaluators: tuple[str, ...],
    holdout: tuple[str, ...],
    minimize: str | None,
    maximize: str | None,
    task: str,
    evaluator_time: str,
    evaluator_memory: int,
    resume: bool,
    dry_run: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Evolve the lines of FILE between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END.

    The evaluator prints {"cost": 1.5}, or {"error": "why"} to reject a candidate. It runs code
    that a model wrote, with your rights: use a container for anything but a trusted model.
    With no budget given, 50 candidates are tried, one at a time.
    """
    from rtlevolve.cli.progress import display
    from rtlevolve.config import Settings
    from rtlevolve.text import run
    from rtlevolve.text.verdict import Goal
    from rtlevolve.tools.user_command import UserCommand

    if minimize and maximize:
        raise InputError("both --minimize and --maximize are given", fix="keep one")
    settings = load_settings(flags)
    seconds = Settings.of(time=evaluator_time).time
    assert seconds is not None
    memory = evaluator_memory << 30 or None
    commands = [UserCommand.parse("--evaluator", text, seconds, memory) for text in evaluators]
    held_out = [UserCommand.parse("--holdout", text, seconds, memory) for text in holdout]
    goal = Goal(key, bool(maximize)) if (key := minimize or maximize) else None
    marked = run.load_marked_text(file, commands, goal, task, held_out)
    choice, search = settings.mutator_choice(), settings.search_settings(resume)
    if dry_run:
        click.echo(run.dry_run(marked, choice, settings.seed))
        return
    if search.seconds is None and search.candidates is None:
        search = replace(search, candidates=DEFAULT_CANDIDATES)

    out = Path(settings.out)
    with display() as shown:
        for line in choice.destinations():
            shown.say(line)
        shown.doing(f"Evaluating {file} as it is")
        outcome = run.evolve_text(marked, out, search, choice, shown.searching)
    where = f"See {out / 'changes.patch'} and {out / 'report.html'}."
    print_outcome(outcome, out, [*outcome.notes, where], as_json)
