"""`rtlevolve netlist`"""

from pathlib import Path
from typing import Any

import click

from rtlevolve.cli import options
from rtlevolve.cli.text_tasks import load_settings, print_outcome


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
@options.config
@options.as_json
def netlist(
    file: str, top: str | None, moves: str | None, resume: bool, as_json: bool, **flags: Any
) -> None:
    """Make a mapped netlist smaller or cooler, and prove each change.

    FILE is gate-level Verilog, or Yosys's RTLIL or JSON. Ports, registers and cells marked keep
    stay. With neither --time nor --candidates it runs for up to 2 minutes.
    """
    from rtlevolve.cli.progress import display
    from rtlevolve.tasks.netlist.run import Job, optimize_netlist

    settings = load_settings(flags)
    out, scoring = Path(settings.out), settings.score_settings()
    search = settings.search_settings(resume)
    job = Job(file, top, scoring, search, out, settings.proof_time, moves, settings.config_file)
    with display() as shown:
        shown.doing(f"Reading {file}")
        run = optimize_netlist(job, shown.searching)
    where = f"See {out / run.optimized} and {out / 'report.html'}."
    print_outcome(run, out, [*run.notes, where], as_json)
