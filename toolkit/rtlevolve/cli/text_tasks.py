"""What `netlist`, `tile` and `evolve` share: settings apart from the RTL's, and the summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import click

from rtlevolve.cli import INTERRUPTED
from rtlevolve.core.wording import printable

if TYPE_CHECKING:
    from rtlevolve.config import Settings
    from rtlevolve.search.result import SearchResult


class TaskSummary(Protocol):
    @property
    def search(self) -> "SearchResult": ...

    @property
    def diff(self) -> str: ...

    def headline(self) -> str: ...

    def table(self) -> list[tuple[str, ...]]: ...


def load_settings(flags: dict[str, Any]) -> "Settings":
    """rtlevolve.toml serves, but its run folder and do-not-touch list are the design's."""
    from rtlevolve.config import Settings

    own = {key: flags.get(key) or getattr(Settings(), key) for key in ("out", "do_not_touch")}
    return Settings.load(**flags).model_copy(update=own)


def print_outcome(outcome: TaskSummary, out: Path, notes: Sequence[str], as_json: bool) -> None:
    from rtlevolve.report.folder import RESULT

    if as_json:
        click.echo((out / RESULT).read_text(encoding="utf-8"), nl=False)
    else:
        rows = [[printable(cell) for cell in row] for row in outcome.table()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [line.rstrip("\r") for line in outcome.diff.split("\n") if outcome.diff]
        for name, *cells in rows:
            lines.append("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
        lines += ["", f"{outcome.headline()}.", outcome.search.why_stopped(), *notes]
        click.echo("\n".join(map(printable, lines)))
    if outcome.search.stopped == "interrupted":
        click.get_current_context().exit(INTERRUPTED)
