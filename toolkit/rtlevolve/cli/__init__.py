"""The command line: parses, calls and prints."""

import contextlib
import importlib
import os
import signal
import sys
from typing import Any

import click

from rtlevolve.core.errors import RtlevolveError, did_you_mean
from rtlevolve.tools.memory import collect_seldom
from rtlevolve.tools.scratch import swept_scratch

INTERRUPTED = 130
BROKEN = 4
UNREAD = 141

# Each name is a module of this package that defines a click command of the same name.
# The summaries stand here so that --help imports none of them.
COMMANDS: dict[str, str] = {
    "optimize": "Find proved edits that make a design smaller, faster or lower in power.",
    "workbench": "Try your own rewrites, or an agent's: each is proved and measured.",
    "mcp": "Serve the workbench to a coding agent.",
    "review": "Walk through a run's patches, and choose among them.",
    "apply": "Write a run's patches into your sources, or undo that.",
    "verify": "Prove a run's patches again, from its folder alone.",
    "check": "Prove two designs equivalent, or show where they differ.",
    "netlist": "Make a mapped netlist smaller or lower in power.",
    "tile": "Evolve a tiling heuristic for matrix products.",
    "evolve": "Evolve the marked blocks of any text file.",
    "init": "Write rtlevolve.toml and make rules for this project.",
    "score": "Give a design's area, delay and power.",
    "demo": "Optimize the bundled matrix unit.",
    "doctor": "Check that the tools work, on a tiny design.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}: {did_you_mean(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        _treat_termination_as_interrupt()
        collect_seldom()
        try:
            with swept_scratch():
                return super().invoke(ctx)
        except RtlevolveError as error:
            _stop(ctx, str(error), error.exit_code)
        except (KeyboardInterrupt, click.Abort):
            click.echo("interrupted", err=True)
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            # Click would give 1, which `check` uses for "different". Nothing more can be flushed.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(UNREAD)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            _stop(ctx, f"{place}{(error.strerror or str(error)).lower()}", BROKEN)
        except Exception:
            # Python's own status for a crash is 1, which `check` uses for "different".
            sys.excepthook(*sys.exc_info())
            _stop(ctx, "this is a fault in rtlevolve; please report the lines above", BROKEN)


def _stop(ctx: click.Context, message: str, code: int) -> None:
    click.echo(f"{click.style('error:', fg='red', bold=True)} {message}", err=True)
    ctx.exit(code)


def _treat_termination_as_interrupt() -> None:
    """So that a job that is cancelled also keeps its result, and ends the tools it started."""
    with contextlib.suppress(ValueError):  # Only the main thread may set handlers.
        signal.signal(signal.SIGTERM, signal.default_int_handler)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  rtlevolve demo
  rtlevolve optimize rtl/*.v --top mac --out run --time 5m
  rtlevolve review run
  rtlevolve check old.v new.v --top mac

\b
Exit codes: 0 done or equivalent, 1 different, 2 bad or refused input, 3 undecided,
4 a broken tool, 130 interrupted.""",
)
@click.version_option(package_name="rtlevolve", prog_name="rtlevolve")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Makes Verilog smaller, faster or lower in power, and proves each edit equivalent."""
    if os.environ.get("NO_COLOR"):
        ctx.color = False
