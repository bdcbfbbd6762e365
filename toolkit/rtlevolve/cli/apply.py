"""rtlevolve apply"""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rtlevolve.cli import options, outcomes

if TYPE_CHECKING:
    from rtlevolve.optimize.patches.proofs import Checked


@dataclass(frozen=True)
class Applied:
    status: str
    text: str
    files: Sequence[str] = ()
    failed: "Checked | None" = None
    """The proof that stood in the way."""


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
    run = outcomes.run_folder(folder)
    if undo:
        done = _undone(run)
    else:
        done = applied(run, only, point, proof_time, outcomes.note, outcomes.report_progress)
    stored = {"version": 1, "status": done.status, "files": done.files}
    proof = {"proof": done.failed.to_json()} if done.failed else {}
    click.echo(json.dumps(stored | proof, indent=2) if as_json else done.text)
    if done.failed:
        raise click.exceptions.Exit(done.failed.exit_code)


def applied(
    run: Path,
    only: str | None = None,
    point: int | None = None,
    proof_time: str | None = None,
    note: Callable[[str], None] = lambda _: None,
    progress: Callable[["Checked"], None] = lambda _: None,
) -> Applied:
    from rtlevolve.optimize.patches.proofs import Checked, contract_of
    from rtlevolve.optimize.patches.selection import apply_selection, select
    from rtlevolve.report.chain import read_chain
    from rtlevolve.report.folder import locked

    seconds, proofs = outcomes.proof_seconds(proof_time, run), list[Checked]()

    def observe(checked: Checked) -> None:
        proofs.append(checked)
        progress(checked)

    with locked(run):
        chain = read_chain(run)
        selection = select(chain, only, point)
        if not selection.routes:
            return Applied("nothing", "The run found no gain, so there is nothing to apply.")
        contract = contract_of(run, chain, note)
        outcome = apply_selection(run, chain, contract, selection, seconds, observe)
    if isinstance(outcome, Checked):
        alone = " without the rest" * (only is not None and not selection.is_delivered)
        text = f"Nothing was written: {outcome.subject} is not proved safe to merge{alone}."
        return Applied("unproved", text, failed=outcome)
    lines = [f"Applied {outcome.what} to {', '.join(outcome.paths)}", *outcomes.promises(proofs)]
    if not selection.is_delivered:
        lines.append("This choice is proved. The run's testbench was not run on it.")
    elif (assertion := run / "assertion.patch").exists():
        lines.append(f"To have simulations check that: git apply {shlex.quote(str(assertion))}")
    lines.append(f"To take it back: rtlevolve apply {shlex.quote(str(run))} --undo")
    return Applied("applied", "\n".join(lines), outcome.paths)


def _undone(run: Path) -> Applied:
    from rtlevolve.optimize.patches.workspace import undo_last

    undone = undo_last(run)
    text = f"Took back {undone.what} from {', '.join(undone.paths) or 'no file'}"
    return Applied("undone", text, undone.paths)
