"""rtlevolve review"""

import shlex
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

from rtlevolve.cli import options, outcomes
from rtlevolve.cli.apply import apply
from rtlevolve.core.errors import InputError

if TYPE_CHECKING:
    from rtlevolve.report.result import Patch

_KEYS = {
    "y": "take this patch",
    "n": "leave this patch",
    "a": "take this patch and all after it",
    "q": "leave this patch and all after it",
    "k": "go back to the patch before",
    "?": "print this help",
}


@click.command(
    epilog="""\b
Examples:
  rtlevolve review run
  rtlevolve review run --print | less"""
)
@outcomes.folder
@click.option("--print", "only_print", is_flag=True, help="Print every patch, and ask nothing.")
@options.as_json
@click.pass_context
def review(ctx: click.Context, folder: str | None, only_print: bool, as_json: bool) -> None:
    """Walk through a run's patches, as `git add -p` does, and choose which to take.

    At the end it shows the apply command for your choice, and offers to run it.
    """
    from rtlevolve.optimize.patches.workspace import require_unchanged
    from rtlevolve.report import summary, terminal
    from rtlevolve.report.chain import read_chain
    from rtlevolve.report.result import read_result

    run = outcomes.run_folder(folder)
    result, chain = read_result(run), read_chain(run)
    chain.require_unaltered(run)
    if as_json or not result.patches:
        outcomes.print_result(result, run, as_json=as_json)
        return
    screen, diffs = terminal.console(), chain.diffs()
    terminal.show(screen, summary.headline(result), "bold")

    try:
        require_unchanged(run, chain)
    except InputError as error:
        terminal.show(screen, f"These cannot be applied here. {error.headline}", "red")
        only_print = True

    def show(patch: "Patch") -> None:
        terminal.show_patch(screen, patch, result, diffs[patch.number - 1])

    # Questions would be lost in a pager.
    asks = not only_print and (sys.stdout.isatty() or not sys.stdin.isatty())
    taken = _walk(result.patches, show, asks)
    command = f"rtlevolve apply {shlex.quote(str(run))}"
    if taken is None:
        click.echo(f"\nTake all with: {command}\nTake some with: {command} --only N,N")
    elif not taken:
        click.echo("\nNo patch was taken, and nothing was written.")
    else:
        only = None if len(taken) == len(result.patches) else ",".join(map(str, taken))
        click.echo(f"\nYour choice: {command}{f' --only {only}' if only else ''}")
        if _ask("Run that now [y,N]? ") == "y":
            ctx.invoke(apply, folder=str(run), only=only)
        else:
            click.echo("Nothing was written.")


def _walk(
    patches: Sequence["Patch"], show: Callable[["Patch"], None], asks: bool
) -> list[int] | None:
    """The numbers of the patches taken, or None if there was nobody to ask."""
    answers: list[bool] = []
    while len(answers) < len(patches):
        patch = patches[len(answers)]
        show(patch)
        missing = [number for number in patch.needs if not answers[number - 1]]
        if missing and asks:
            click.echo(f"Left out: it builds on patch {missing[0]}, which you left.")
            answers.append(False)
            continue
        key = _choose(f"({patch.number}/{len(patches)}) Take this patch") if asks else None
        asks = key is not None
        if key == "k":
            while answers:
                answers.pop()
                if all(answers[number - 1] for number in patches[len(answers)].needs):
                    break
        elif key in ("a", "q"):
            for later in patches[len(answers) :]:
                answers.append(key == "a" and all(answers[n - 1] for n in later.needs))
        else:
            answers.append(key == "y")
    taken = [patch.number for patch, answer in zip(patches, answers, strict=True) if answer]
    return taken if asks or taken else None


def _choose(question: str) -> str | None:
    while (key := _ask(f"{question} [{','.join(_KEYS)}]? ")) is not None:
        if key in _KEYS and key != "?":
            break
        click.echo("\n".join(f"{letter} - {meaning}" for letter, meaning in _KEYS.items()))
    return key


def _ask(question: str) -> str | None:
    """The answer's first letter; None at the end of input."""
    click.secho(question, nl=False, fg="blue", bold=True)
    line = sys.stdin.readline()
    if not line or not sys.stdin.isatty():
        click.echo()
    return line.strip().lower()[:1] if line else None
