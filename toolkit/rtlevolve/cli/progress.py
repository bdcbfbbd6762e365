"""Shows a search on stderr: a live line on a terminal, and plain lines in a log."""

import contextlib
import sys
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from rtlevolve.core.wording import printable_lines
from rtlevolve.optimize.observer import Observer
from rtlevolve.search.result import Progress

_LOG_EVERY_SECONDS = 30


class Display(Observer):
    def __init__(self, console: Console, live: Live | None) -> None:
        self._console = console
        self._live = live
        self._spinner = Spinner("dots")
        self._logged_at = 0.0

    def say(self, text: str, style: str = "") -> None:
        """A line that stays. It may hold a model's words, so it is never read as markup."""
        self._console.print(Text(printable_lines(text), style), soft_wrap=True)

    def doing(self, text: str) -> None:
        """What is under way, which only a terminal shows."""
        if self._live is not None:
            self._spinner.update(text=Text(text, no_wrap=True, overflow="ellipsis"))
            self._live.update(self._spinner)

    def searching(self, progress: Progress) -> None:
        for notice in progress.notices:
            self.say(f"note: {notice}", "yellow")
        change = progress.best.cost / progress.start.cost - 1 if progress.start.cost else 0.0
        clock = f"{int(progress.seconds) // 60}:{int(progress.seconds) % 60:02}"
        status = f"{progress.candidates} tried, {progress.accepted} kept, best {change:+.1%}"
        if progress.usage.calls:
            status += f", {progress.usage.describe()}"
        if progress.trial is not None and progress.trial.leads:
            self.say(f"{clock:>6} {change:+7.1%}  {progress.trial.title}", "green")
            self._logged_at = progress.seconds
        elif self._live is None and progress.seconds > self._logged_at + _LOG_EVERY_SECONDS:
            self.say(f"{clock:>6}  {status}")
            self._logged_at = progress.seconds
        self.doing(f"{clock}  {status}")


@contextlib.contextmanager
def display() -> Iterator[Display]:
    console = Console(file=sys.stderr, highlight=False)
    if not console.is_terminal or console.is_dumb_terminal:
        yield Display(console, None)
        return
    with Live(console=console, transient=True, redirect_stdout=False) as live:
        yield Display(console, live)
