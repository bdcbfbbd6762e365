"""`rtlevolve netlist`"""

from pathlib import Path
from typing import Any

import click

from rtlevolve.cli import options
from rtlevolve.cli.text_tasks import load_settings, print_outcome

_NAMING_MODELS = ("mutators", "models", "base_url", "mutator_command", "replay")


@click.command(
    epilog="""\b
Examples:
  rtlevolve netlist mac.netlist.v --liberty cells.lib --out run
  rtlevolve netlist mac.json --liberty cells.lib --objective area --max-delay none --time 10m"""
)
@click.argument("file", type=options.PATH)
@click.option("--top", metavar="MODULE", help="The top module. [the one that nothing instantiates]")
@options.objective
@options.measuring
@options.budget
@options.proof_time
@click.option("--moves", metavar="FILE", type=options.PATH, help="Make these, and do not search.")
@options.mutators
@options.config
@options.as_json
def netlist(
    file: str,
    top: str | None,
    moves: str | None,
    resume: bool,
    dry_run: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Cut a mapped netlist's area or power, and prove each change.

    FILE is gate-level Verilog, or Yosys's RTLIL or JSON. Ports, registers and cells marked keep
    stay. With neither --time nor --candidates it runs for up to 2 minutes.
    """
    from rtlevolve.cli.progress import display
    from rtlevolve.llm.choice import MutatorChoice
    from rtlevolve.netlist.run import NetlistJob, first_prompt, optimize_netlist

    settings = load_settings(flags)
    out, scoring = Path(settings.out), settings.score_settings()
    search = settings.search_settings(resume)
    # A model that rtlevolve.toml names was chosen for the RTL, so it takes a flag to ask one.
    is_asked = any(flags[key] for key in _NAMING_MODELS)
    choice = settings.mutator_choice() if is_asked else MutatorChoice()
    given = settings.proof_time, moves, settings.config_file
    job = NetlistJob(file, top, scoring, search, out, *given, choice)
    if settings.do_not_touch:
        raise click.UsageError("in a netlist, mark cells with keep in place of --do-not-touch")
    if dry_run:
        click.echo(first_prompt(job))
        return
    with display() as shown:
        for line in choice.destinations():
            shown.say(line)
        shown.doing(f"Reading {file}")
        run = optimize_netlist(job, shown.searching)
    where = f"See {out / run.optimized} and {out / 'report.html'}."
    print_outcome(run, out, [*run.notes, where], as_json)
