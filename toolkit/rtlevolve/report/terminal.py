"""Results for the terminal: in colour on a screen, plain in a pipe or under NO_COLOR."""

import os
import shlex
from pathlib import Path

from rich.columns import Columns
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rtlevolve.core import wording
from rtlevolve.core.diff import split_lines
from rtlevolve.report import mail, summary
from rtlevolve.report.chain import CHANGES
from rtlevolve.report.result import Patch, Result

_MOST_DIFF_LINES = 200
_DIFF_STYLES = (
    (("diff ", "--- ", "+++ "), "bold"),
    (("@@",), "cyan"),
    (("+",), "green"),
    (("-",), "red"),
)


def console() -> Console:
    """Whatever it is given stays text: it reads no markup and breaks no line."""
    return Console(
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
    )


def show(screen: Console, text: str = "", style: str = "") -> None:
    line = wording.printable(text).encode(screen.encoding, "replace").decode(screen.encoding)
    screen.print(Text(line, style))


def show_diff(screen: Console, diff: str) -> None:
    for line in split_lines(diff):
        style = next((style for starts, style in _DIFF_STYLES if line.startswith(starts)), "")
        show(screen, line.rstrip("\r\n"), style)


def show_patch(screen: Console, patch: Patch, result: Result, diff: bytes) -> None:
    show(screen)
    show(screen, f"[{patch.number}/{len(result.patches)}] {patch.title}", "bold yellow")
    show(screen)
    for line in mail.message(patch, result).split("\n"):
        show(screen, f"    {line}".rstrip())
    show(screen)
    show_diff(screen, summary.readable(diff))


def print_summary(result: Result, folder: Path) -> None:
    """The diff, the figures before and after, and what to do next."""
    screen = console()
    lines = split_lines(summary.readable((folder / CHANGES).read_bytes()))
    if lines:
        show_diff(screen, "".join(lines[:_MOST_DIFF_LINES]))
        if len(lines) > _MOST_DIFF_LINES:
            show(screen, f"... {len(lines) - _MOST_DIFF_LINES} more lines in {folder / CHANGES}")
        show(screen)
    for patch in result.patches:
        show(screen, f"{patch.number:>2}  {patch.title}")
        for line in summary.patch_effects(patch, result):
            show(screen, f"    {line}", "dim")
    if result.patches:
        show(screen)
    tables = [_table(title, rows, screen) for title, rows in summary.tables(result).items()]
    screen.print(Columns(tables, padding=(1, 4)), soft_wrap=False)
    show(screen)
    show(screen, summary.headline(result), "bold green" if result.patches else "bold")
    for line in (*summary.findings(result), *result.notes):
        show(screen, line)
    show(screen)
    show(screen, f"Report: {folder / 'report.html'}")
    if result.patches:
        name = shlex.quote(str(folder))
        show(screen, f"Next:   rtlevolve review {name}    or take all: rtlevolve apply {name}")
        if result.patch_root != ".":
            show(screen, f"        git apply and patch -p1 take the patches in {result.patch_root}")
    else:
        show(screen, f"Next:   {next(summary.advice(result))}")


def _table(title: str, rows: list[summary.Row], screen: Console) -> Table:
    table = Table(title, box=None, pad_edge=False, header_style="bold")
    for heading in ("before", "after", "change"):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        name = row.name if screen.encoding.startswith("utf") else row.name.translate(_ASCII)
        style = {"good": "green", "bad": "red"}.get(row.tone, "")
        table.add_row(name, row.before, row.after, Text(row.change, style))
    return table


_ASCII = str.maketrans("µ²", "u2")
