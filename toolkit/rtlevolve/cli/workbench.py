"""rtlevolve workbench"""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtlevolve.cli import options, outcomes
from rtlevolve.core.errors import InputError
from rtlevolve.core.wording import printable_lines

if TYPE_CHECKING:
    from rtlevolve.api import Observer
    from rtlevolve.optimize.workbench.session import Workbench

_SHOWS_A_DIFFERENCE = ("simulation", "parameters")


@click.group(
    epilog="""\b
Example:
  rtlevolve workbench start rtl/*.v --top mac --objective area
  rtlevolve workbench inspect
  rtlevolve workbench copy scratch      # and edit scratch/mac.v
  rtlevolve workbench try scratch --title 'Share one multiplier'
  rtlevolve workbench finish
  rtlevolve apply"""
)
def workbench() -> None:
    """Try your own rewrites, or an agent's: each is proved, and measured in your flow.

    Your sources are not changed. The work is kept in the run folder, as numbered versions.
    """


@workbench.command()
@options.workbench
@click.option("--resume", is_flag=True, help="Go on from the workbench or the search in --out.")
def start(resume: bool, **flags: Any) -> None:
    """Measure the original, which becomes version 0."""
    from rtlevolve.cli.progress import display
    from rtlevolve.optimize.workbench.answers import history

    with display() as observer, started(flags, observer, resume=resume) as opened:
        text = "\n".join([*history(opened.state), *(f"Note: {n}" for n in opened.baseline.notes)])
    _print(f"{text}\nNext: rtlevolve workbench inspect")


@workbench.command()
@click.argument("modules", nargs=-1, metavar="[MODULE]...")
@click.option("--no-source", is_flag=True, help="Leave out the source.")
@click.option("--rules", is_flag=True, help="Say what an edit must keep. [until the first try]")
@options.out
def inspect(modules: tuple[str, ...], no_source: bool, rules: bool, out: str | None) -> None:
    """Show the current version, what is known of it, and where its cost lies."""
    with _opened(out) as opened:
        parts = [opened.rules()] if rules or not opened.state.tries else []
        parts.append(opened.inspect(modules, with_source=not no_source))
    _print("\n".join(parts))


@workbench.command()
@click.argument("folder", type=options.PATH)
@click.option("--version", "number", metavar="N", type=int, help="Of this version. [the current]")
@options.out
def copy(folder: str, number: int | None, out: str | None) -> None:
    """Write copies of a version's files into FOLDER, to be edited and tried."""
    from rtlevolve.optimize.workbench.copies import write_copies

    if Path(folder).resolve().is_relative_to(outcomes.run_folder(out).resolve()):
        raise InputError("this lies in the run folder", folder, "name a folder outside it")
    with _opened(out) as opened:
        design = opened.job.contract.design.with_texts(opened.texts(number))
    _print("\n".join(map(str, write_copies(design, Path(folder)))))


@workbench.command(
    name="try",
    epilog="""\b
A FILE is an edited copy of a source, a folder of such copies, a unified diff, or edits:
  EDIT: a title, like a commit subject
  WHY: for a reviewer, why it is right and why it pays
  <<<<<<< SEARCH
  lines of the current version that match in one place
  =======
  the lines that take their place
  >>>>>>> REPLACE
  THEN: the title of a further step, with blocks of its own

\b
Several FILEs make a chain of steps, each proved against the one before: a large rewrite that is
undecided is often proved that way. With no FILE, the standard input is read.
Exit codes: 0 proved, 1 different, 2 refused, 3 undecided, 4 a broken tool.

\b
Hints are proved before use. They give a new register in the old signals, or pair two signals:
  {"registers": {"p": "signed(ra) * signed(rb)"}, "cuts": {"old_name": "new_name"}}""",
)
@click.argument("files", nargs=-1, type=options.PATH, metavar="[FILE]...")
@click.option("--title", metavar="TEXT", default="", help="The subject of its patch.")
@click.option("--why", metavar="TEXT", default="", help="Why it is right, and why it pays.")
@click.option("--on", metavar="N", type=int, help="Start from this version. [the current]")
@click.option("--hints", metavar="FILE", type=options.PATH, help="JSON for the prover, as below.")
@options.proof_time
@options.out
def try_(
    files: tuple[str, ...],
    title: str,
    why: str,
    on: int | None,
    hints: str | None,
    proof_time: str | None,
    out: str | None,
) -> None:
    """Prove an edit and measure it. If it is proved, it becomes the current version."""
    from rtlevolve.config import Settings
    from rtlevolve.equiv.compare import read_hints
    from rtlevolve.optimize.workbench.edits import read_given

    if not files and sys.stdin.isatty():
        raise click.UsageError("name an edited copy, or a file of edits")
    given, hinted = read_given(files or ["-"]), read_hints(hints) if hints else None
    seconds = Settings.of(proof_time=proof_time).proof_time if proof_time else None
    with _opened(out) as opened:
        proposals = opened.reader(on).from_files(given, title, why, hinted)
        tried = opened.attempt(proposals, on, seconds)
    _print(tried.text)
    if rejection := tried.rejection:
        verdict = "different" if rejection.stage in _SHOWS_A_DIFFERENCE else "refused"
        code = outcomes.EXIT_CODES["undecided" if rejection.undecided else verdict]
        raise click.exceptions.Exit(code)


@workbench.command()
@click.argument("number", required=False, type=int, metavar="[VERSION]")
@options.out
def back(number: int | None, out: str | None) -> None:
    """Make another version the current one: by default, the one that this was made from."""
    with _opened(out) as opened:
        _print(opened.back(number))


@workbench.command()
@click.argument("number", required=False, type=int, metavar="[VERSION]")
@options.as_json
@options.out
def finish(number: int | None, as_json: bool, out: str | None) -> None:
    """Write the best version, or this one, as patches and a report."""
    with _opened(out) as opened:
        result = opened.finish(number)
    outcomes.print_result(result, outcomes.run_folder(out), as_json=as_json)


@workbench.command()
def skill() -> None:
    """Print a skill that tells a coding agent how to use the workbench."""
    from rtlevolve.optimize.workbench import SKILL

    click.echo(SKILL.read_text(encoding="utf-8"), nl=False)


def started(
    flags: dict[str, Any], observer: "Observer", *, resume: bool
) -> contextlib.AbstractContextManager["Workbench"]:
    from rtlevolve import api
    from rtlevolve.optimize.workbench import opening

    return opening.start(api.job_of(api.Settings.load(**flags), resume), observer)


def reopened(folder: Path, observer: "Observer") -> contextlib.AbstractContextManager["Workbench"]:
    from rtlevolve import api
    from rtlevolve.optimize.workbench import opening

    return opening.reopen(folder, lambda stored: api.job_of(api.Settings.of(**stored)), observer)


@contextlib.contextmanager
def _opened(out: str | None) -> Iterator["Workbench"]:
    from rtlevolve.cli.progress import display

    with display() as observer, reopened(outcomes.run_folder(out), observer) as opened:
        yield opened


def _print(text: str) -> None:
    """Sources and titles are other people's text, which must not drive the terminal."""
    click.echo(printable_lines(text))
