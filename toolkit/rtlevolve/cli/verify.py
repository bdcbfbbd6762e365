"""rtlevolve verify"""

import json

import click

from rtlevolve.cli import options, outcomes
from rtlevolve.core.wording import counted

_VERDICTS = {code: verdict for verdict, code in outcomes.EXIT_CODES.items()}


@click.command(
    epilog="""\b
Examples:
  rtlevolve verify run
  rtlevolve verify run --points --proof-time 10m --json

\b
Exit codes: 0 equivalent, 1 different, 2 a refused patch, or a damaged or altered
folder, 3 undecided."""
)
@outcomes.folder
@click.option("--points", is_flag=True, help="Also prove the report's other trade-off points.")
@outcomes.proof_time
@options.as_json
def verify(folder: str | None, points: bool, proof_time: str | None, as_json: bool) -> None:
    """Prove every patch of a run again, from its folder alone.

    It needs neither your sources nor the machine that made the run, and trusts no stored verdict:
    each patch is judged as this release's search would judge it.
    """
    from rtlevolve.optimize.patches.audit import audit
    from rtlevolve.optimize.patches.proofs import contract_of
    from rtlevolve.report.chain import read_chain

    run = outcomes.run_folder(folder)
    seconds = outcomes.proof_seconds(proof_time, run)
    chain, proofs = read_chain(run), []
    contract = contract_of(run, chain, outcomes.note)
    for checked in audit(run, chain, contract, seconds, points=points):
        outcomes.report_progress(checked)
        proofs.append(checked)
    failed = [checked.exit_code for checked in proofs if checked.exit_code]
    code = min(failed, default=0)
    if as_json:
        stored = {"version": 1, "verdict": _VERDICTS[code], "proofs": [c.to_json() for c in proofs]}
        click.echo(json.dumps(stored, indent=2))
    elif proofs:
        held = f"{len(proofs) - len(failed)} of {counted(len(proofs), 'proof')} held"
        click.echo(f"{_VERDICTS[code]}: {held}")
        for line in outcomes.promises(proofs):
            click.echo(f"  {line}")
        for subject in dict.fromkeys(checked.subject for checked in proofs if checked.exit_code):
            click.echo(f"  {subject} is not proved safe to merge; if you have merged it, revert it")
    else:
        click.echo("equivalent: the run changed nothing, so there is nothing to prove")
    raise click.exceptions.Exit(code)
