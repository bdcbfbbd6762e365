"""What the commands on a run folder share: their arguments, and how they tell of results."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rtlevolve.cli import options

if TYPE_CHECKING:
    from rtlevolve.optimize.patches.proofs import Checked
    from rtlevolve.report.result import Result

EXIT_CODES = {"equivalent": 0, "different": 1, "refused": 2, "undecided": 3}
# A proof that the run finished just in time must also finish on a slower machine.
_PATIENCE = 4

folder = click.argument("folder", metavar="[DIR]", required=False, type=options.PATH)
proof_time = click.option(
    "--proof-time", metavar="TIME", help="The limit for one proof. [four times the run's]"
)


def run_folder(given: str | None) -> Path:
    """With none given, the one that optimize would write here."""
    if given is not None:
        return Path(given)
    from rtlevolve.config import Settings

    return Path(Settings.load().out)


def proof_seconds(given: str | None, folder: Path) -> float:
    from rtlevolve.config import Settings
    from rtlevolve.report.result import read_result

    if given is not None:
        return Settings.of(proof_time=given).proof_time
    stored = read_result(folder).settings.get("proof_time")
    return _PATIENCE * (Settings.of(proof_time=stored) if stored else Settings()).proof_time


def print_result(result: "Result", folder: Path, *, as_json: bool) -> None:
    from rtlevolve.report.folder import RESULT
    from rtlevolve.report.terminal import print_summary

    if as_json:
        click.echo((folder / RESULT).read_text(encoding="utf-8"), nl=False)
    else:
        print_summary(result, folder)


def promises(proofs: Iterable["Checked"]) -> list[str]:
    """A line for each patch whose proofs needed --assume."""
    from rtlevolve.equiv.verdict import Proved
    from rtlevolve.report.summary import only_if

    needed: dict[str, list[str]] = {}
    for checked in proofs:
        if isinstance(checked.verdict, Proved) and (assumed := checked.verdict.assumptions.assumed):
            needed.setdefault(checked.subject, []).extend(assumed)
    return [only_if(subject, assumed) for subject, assumed in needed.items()]


def report_progress(checked: "Checked") -> None:
    click.echo(checked.describe(), err=True)


def note(text: str) -> None:
    click.echo(f"note: {text}", err=True)
