"""rtlevolve doctor"""

import json
import platform
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import click

from rtlevolve.cli import options
from rtlevolve.core.errors import ToolError


@dataclass(frozen=True)
class Finding:
    tool: str
    version: str | None
    required: bool
    use: str
    fault: str | None = None


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Say which tools are found, and how to get the others."""
    findings = list(_findings())
    if as_json:
        click.echo(json.dumps({"version": 1, "tools": list(map(asdict, findings))}, indent=2))
    else:
        for finding in findings:
            state = "missing" if finding.fault else "ok"
            mark = click.style(f"{state:8}", fg="yellow" if finding.fault else "green")
            click.echo(f"{mark}{finding.tool:10} {finding.version or '-':8} {finding.use}")
            if finding.fault:
                click.echo(f"{'':8}{finding.fault}")
    if broken := [finding.tool for finding in findings if finding.required and finding.fault]:
        raise ToolError(f"optimize cannot run without {' and '.join(broken)}")


def _findings() -> Iterator[Finding]:
    from importlib import metadata

    from rtlevolve.tools.scratch import scratch_folder
    from rtlevolve.tools.simulators import INSTALL_HINT, SIMULATORS
    from rtlevolve.tools.yosys import run_abc, yosys_version

    def abc_version() -> str:
        with scratch_folder() as folder:
            return run_abc("version", folder, 60).partition("ABC ")[2].partition(" ")[0]

    yield Finding("python", platform.python_version(), True, "runs rtlevolve")
    yield Finding("pyslang", metadata.version("pyslang"), True, "reads and edits Verilog")
    for tool, version, use in (
        ("yosys", yosys_version, "elaborates and synthesises"),
        ("abc", abc_version, "maps and proves"),
    ):
        try:
            yield Finding(tool, version(), True, use)
        except ToolError as error:
            yield Finding(tool, None, True, use, str(error))
    yield Finding("cocotb", metadata.version("cocotb"), False, "runs testbenches")
    for name, use, hint in (
        ("icarus", "simulates for cocotb, and replays counterexamples", INSTALL_HINT),
        (
            "verilator",
            "lints each edit, and simulates what Icarus cannot",
            "install it: 'conda install -c conda-forge verilator'",
        ),
    ):
        fault = SIMULATORS[name].fault()
        yield Finding(name, SIMULATORS[name].version(), False, use, fault and f"{fault}; {hint}")
