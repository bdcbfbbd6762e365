"""rtlevolve check"""

import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtlevolve.cli import options, outcomes
from rtlevolve.core.errors import InputError

if TYPE_CHECKING:
    from rtlevolve.equiv.compare import Comparison

_COUNTEREXAMPLE = "rtlevolve-counterexample"
_file = functools.partial(click.option, type=options.PATH, metavar="FILE")


@click.command(
    epilog="""\b
Examples:
  rtlevolve check old.v new.v --top mac
  rtlevolve check old.f new.f --top mac --gate-top mac_v2 --parameter-set W=16
  rtlevolve check old.v new.v --common pkg.sv --via step1.v --via step2.v

\b
Exit codes: 0 equivalent, 1 different, 2 bad or refused input, 3 undecided."""
)
@click.argument("gold", type=options.PATH)
@click.argument("gate", type=options.PATH)
@_file("--gold", "more_gold", help="Another file of the original.", multiple=True)
@_file("--gate", "more_gate", help="Another file of the rewrite.", multiple=True)
@_file("--common", help="A file that both need.", multiple=True)
@options.elaboration
@click.option("--gate-top", metavar="MODULE", help="The rewrite's top, if it has another name.")
@options.clocking
@options.proof
@_file("--via", help="A step between the two, in order.", multiple=True)
@_file("--hints", help="A register map, ranges and cut points, as JSON.")
@_file("--out", metavar="DIR", help=f"For a counterexample. [{_COUNTEREXAMPLE}]")
@options.as_json
@click.pass_context
def check(
    ctx: click.Context,
    /,
    gold: str,
    gate: str,
    more_gold: tuple[str, ...],
    more_gate: tuple[str, ...],
    common: tuple[str, ...],
    gate_top: str | None,
    via: tuple[str, ...],
    hints: str | None,
    out: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Prove that GATE, a rewrite, behaves as GOLD does, or show where it does not.

    GOLD, GATE and each --via are a Verilog file or a .f file list. No rtlevolve.toml is read.
    """
    from rtlevolve import api

    comparison = api.check(
        [*common, *more_gold, gold],
        [*common, *more_gate, gate],
        api.Settings.of(**{key: value for key, value in flags.items() if value is not None}),
        gate_top=gate_top,
        via=[[*common, *more_gate, step] for step in via],
        hints=hints,
    )
    folder = _save(comparison, Path(out or _COUNTEREXAMPLE))
    result = {**comparison.to_json(), "counterexample": folder and str(folder)}
    if as_json:
        click.echo(json.dumps({"version": 1, **result}, indent=2))
    else:
        _print(comparison, folder)
    ctx.exit(outcomes.EXIT_CODES[str(result["verdict"])])


def _save(comparison: "Comparison", out: Path) -> Path | None:
    """A folder that cannot be written costs the waveform, and never the verdict."""
    from rtlevolve.report.folder import claim_folder

    if not comparison.counterexample:
        return None
    try:
        with claim_folder(out, "check", comparison.sources) as folder:
            files = {**comparison.counterexample, ".gitignore": b"*\n"}
            folder.publish(comparison.to_json(), files)
    except InputError as error:
        outcomes.note(f"the counterexample was not saved: {error}")
        return None
    return out


def _print(comparison: "Comparison", folder: Path | None) -> None:
    for finding in comparison.findings:
        headline, newline, rest = finding.verdict.describe().partition("\n")
        word, _, reason = headline.partition(":")
        colour = {"equivalent": "green", "undecided": "yellow"}.get(word, "red")
        click.echo(f"{click.style(word, colour, bold=True)}:{reason}{newline}{rest}")
        if finding.steps:
            click.echo(f"  in {len(finding.steps)} steps")
        if finding.parameters and word != "equivalent":
            click.echo(f"  at {', '.join(map('='.join, finding.parameters.items()))}")
    if comparison.replay:
        click.echo(f"  {comparison.replay}")
    if folder:
        click.echo(f"  waveforms: {folder}/gold/trace.vcd and {folder}/gate/trace.vcd")
        click.echo(f"  testbench: {folder}/gate/testbench.v")
