"""rtlevolve apply"""

import json
from pathlib import Path

import click

from rtlevolve.cli import options, outcomes


@click.command(
    epilog="""\b
Examples:
  rtlevolve apply run
  rtlevolve apply run --only 1,3
  rtlevolve apply run --point 2
  rtlevolve apply run --undo"""
)
@outcomes.folder
@click.option("--only", metavar="1,3-5", help="Take only these patches.")
@click.option("--point", metavar="N", type=int, help="Take this point of the report's trade-offs.")
@click.option("--undo", is_flag=True, help="Put back what the last apply from DIR replaced.")
@outcomes.proof_time
@options.as_json
def apply(
    folder: str | None,
    only: str | None,
    point: int | None,
    undo: bool,
    proof_time: str | None,
    as_json: bool,
) -> None:
    """Write a run's patches into your sources: every file, or none.

    It refuses if a source has changed since the run. It proves the patches again first; if
    one fails, nothing is written, and the exit code is that of `check`.
    """
    if (only is not None) + (point is not None) + undo > 1:
        raise click.UsageError("give only one of --only, --point and --undo")
    from rtlevolve.optimize.patches.proofs import Checked, contract_of
    from rtlevolve.optimize.patches.selection import apply_selection, select
    from rtlevolve.report.chain import read_chain
    from rtlevolve.report.folder import locked

    run = outcomes.run_folder(folder)
    if undo:
        _undo(run, as_json)
        return
    seconds = outcomes.proof_seconds(proof_time, run)
    with locked(run):
        chain = read_chain(run)
        selection = select(chain, only, point)
        if not selection.routes:
            _tell(as_json, outcomes.NOTHING_TO_APPLY, "nothing", [])
            return
        contract = contract_of(run, chain, outcomes.note)
        outcome = apply_selection(
            run, chain, contract, selection, seconds, outcomes.report_progress
        )
    if isinstance(outcome, Checked):
        alone = " without the rest" * (only is not None and not selection.is_delivered)
        text = f"Nothing was written: {outcome.subject} is not proved safe to merge{alone}."
        _tell(as_json, text, "unproved", [], proof=outcome.to_json())
        raise click.exceptions.Exit(outcome.exit_code)
    lines = [f"Applied {outcome.what} to {', '.join(outcome.paths)}"]
    if not selection.is_delivered:
        lines.append("This choice is proved. The run's testbench was not run on it.")
    lines.append(outcomes.how_to_undo(run))
    _tell(as_json, "\n".join(lines), "applied", outcome.paths)


def _undo(run: Path, as_json: bool) -> None:
    from rtlevolve.optimize.patches.workspace import undo_last

    undone = undo_last(run)
    text = f"Took back {undone.what} from {', '.join(undone.paths) or 'no file'}"
    _tell(as_json, text, "undone", undone.paths)


def _tell(as_json: bool, text: str, status: str, files: list[str], **more: object) -> None:
    stored = {"version": 1, "status": status, "files": files, **more}
    click.echo(json.dumps(stored, indent=2) if as_json else text)
