"""rtlevolve optimize"""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtlevolve.cli import INTERRUPTED, options, outcomes

if TYPE_CHECKING:
    from rtlevolve.api import Result, Settings

GAIN_LEFT_UNCLAIMED = 1


def _share(ctx: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", text)):
        raise click.BadParameter("give a share with its sign, as in 2%")
    return float(found[1]) / 100


@click.command(
    epilog="""\b
Examples:
  rtlevolve optimize rtl/*.v --top mac --time 2m
  rtlevolve optimize -f rtl.f --top mac --objective power --testbench test/test_mac.py
  rtlevolve optimize mac.v --candidates 200 --seed 1 --liberty cells.lib --max-delay 2ns
  rtlevolve optimize mac.v --model NAME --base-url http://localhost:8080/v1 --max-calls 50"""
)
@options.sources
@options.objective
@options.scoring
@options.search
@options.clocking
@options.proof
@options.testing
@options.mutators
@click.option(
    "--fail-on-gain", metavar="2%", callback=_share, help="Exit with 1 if more than this is won."
)
@options.as_json
@click.pass_context
def optimize(
    ctx: click.Context,
    /,
    resume: bool,
    dry_run: bool,
    fail_on_gain: float | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Search for proved edits that cut a design's area, power or delay, and write them as patches.

    Your sources are not changed. With neither --time nor --candidates it runs for up to 5
    minutes. Ctrl-C keeps the best result so far.
    """
    from rtlevolve import api

    settings = api.Settings.load(**flags)
    if dry_run:
        click.echo(api.first_prompt(settings))
        return
    result = run_and_print(ctx, settings, resume=resume, as_json=as_json)
    if fail_on_gain is not None and result.gain > fail_on_gain:
        click.echo(f"A proved gain of {result.gain:.1%} is left unclaimed.", err=True)
        ctx.exit(GAIN_LEFT_UNCLAIMED)


def run_and_print(
    ctx: click.Context, settings: "Settings", *, resume: bool = False, as_json: bool = False
) -> "Result":
    from rtlevolve import api
    from rtlevolve.cli.progress import display

    with display() as observer:
        command = ["rtlevolve", *_without_secrets(sys.argv[1:])]
        result = api.optimize(settings, resume=resume, observer=observer, command=command)
    outcomes.print_result(result, Path(settings.out), as_json=as_json)
    if result.stopped == "interrupted":
        ctx.exit(INTERRUPTED)
    return result


def _without_secrets(arguments: list[str]) -> list[str]:
    """The command goes into reports, and a URL or another command may hold a key."""
    shown = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if before in ("--mutator-command", "--flow-command"):
            argument = "..."
        argument = re.sub(r"(?s)^(--(?:mutator|flow)-command=).*", r"\1...", argument)
        shown.append(re.sub(r"(://)(?:[^/]*@)?([^?#,]*)[^,]*", r"\1\2", argument))
    return shown
