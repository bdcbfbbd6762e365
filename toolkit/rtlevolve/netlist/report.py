"""What a run on a netlist comes to, and the files that say so."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from rtlevolve.core.edit import Json
from rtlevolve.core.text import TextFile
from rtlevolve.core.wording import change, counted, figure, with_unit
from rtlevolve.netlist.mutator import MOVES
from rtlevolve.ppa.measure import Figures
from rtlevolve.ppa.settings import ScoreSettings
from rtlevolve.report.depfile import DEPFILE, depfile
from rtlevolve.report.folder import RESULT
from rtlevolve.report.page import render
from rtlevolve.search.result import SearchResult

MOVES_VERSION = 1
TEMPLATES = Path(__file__).with_name("templates")
_MOVES_FILE = "moves.txt"
_CELLS_SHOWN = 12


@dataclass(frozen=True)
class NetlistRun:
    written: TextFile
    """Under the path of the input."""
    top: str
    scoring: ScoreSettings
    limit: float | None
    before: Figures
    after: Figures
    kinds: tuple[Sequence[str], Sequence[str]]
    """Of all cells, before and after."""
    search: SearchResult
    notes: tuple[str, ...]
    stimulus: str

    diff = ""
    """Nobody reads the diff of a netlist."""

    @property
    def optimized(self) -> str:
        return f"optimized/{Path(self.written.path).name}"

    @property
    def proofs(self) -> Counter[str]:
        return sum((Counter(s.evidence["proofs"]) for s in self.search.best.steps), Counter())

    def headline(self) -> str:
        if not self.search.improved:
            return f"No gain found in {self.top}"
        changes = ", ".join(f"{name} {change(*pair)}" for name, pair in self._figures().items())
        return f"{self.top}: {changes}, proved in {counted(self.proofs.total(), 'window')}"

    def table(self) -> list[tuple[str, ...]]:
        pairs = {with_unit(name): pair for name, pair in self._figures().items()}
        pairs["cells"] = len(self.kinds[0]), len(self.kinds[1])
        rows = [(name, *map(figure, pair), change(*pair)) for name, pair in pairs.items()]
        return [("Figure", "Before", "After", "Change"), *rows]

    def move_table(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [("Move", "Windows", "Area", "Delay")]
        for step in self.search.best.steps:
            if step.score and (windows := sum(step.evidence["proofs"].values())):
                figures = (figure(step.score.metrics[name]) for name in ("area", "delay"))
                rows.append((step.edit.title, str(windows), *figures))
        return rows

    def cell_table(self) -> list[tuple[str, ...]]:
        """The cells whose counts changed most."""
        old, new = map(Counter, self.kinds)
        changed = sorted((old - new) + (new - old), key=lambda k: (-abs(old[k] - new[k]), k))
        rows = [(kind, str(old[kind]), str(new[kind])) for kind in changed[:_CELLS_SHOWN]]
        return [("Cell", "Before", "After"), *rows]

    def to_json(self) -> Json:
        return {
            "file": self.written.path,
            "top": self.top,
            "objective": self.scoring.objective,
            "max_delay": self.limit,
            "improved": self.search.improved,
            "before": {**asdict(self.before), "cells": len(self.kinds[0])},
            "after": {**asdict(self.after), "cells": len(self.kinds[1])},
            "optimized": self.optimized,
            "moves": self.search.best.texts[MOVES].splitlines(),
            "proofs": dict(self.proofs),
            "notes": list(self.notes),
            "search": self.search.to_json(),
        }

    def files(self, out: Path, inputs: Sequence[str]) -> dict[str, bytes | str]:
        return {
            self.optimized: self.written.encode(),
            _MOVES_FILE: f"version {MOVES_VERSION}\n{self.search.best.texts[MOVES]}",
            "replay.sh": self._replay_script(out),
            DEPFILE: depfile(str(out / RESULT), inputs),
            ".gitignore": "*\n",
            "report.md": render(TEMPLATES / "netlist.md", run=self),
            "report.html": render(TEMPLATES / "netlist.html", run=self),
        }

    def _figures(self) -> dict[str, tuple[float, float]]:
        after = asdict(self.after)
        return {name: (v, after[name]) for name, v in asdict(self.before).items() if v is not None}

    def _replay_script(self, out: Path) -> str:
        """Its paths start from its own folder, so that a project can move."""

        def beside(path: str | Path) -> str:
            return '"$run"/' + shlex.quote(os.path.relpath(Path(path).resolve(), out.resolve()))

        scoring = self.scoring
        workload = scoring.workload
        paths = [
            ("moves", out / _MOVES_FILE),
            *(("liberty", path) for path in scoring.libraries),
            ("waveform", workload.path),
        ]
        words = [
            ("top", self.top),
            ("objective", scoring.objective),
            ("max-delay", scoring.max_delay),
            *(("dont-use", pattern) for pattern in scoring.dont_use),
            ("waveform-scope", workload.scope),
            ("waveform-window", workload.window),
        ]
        arguments = [
            beside(self.written.path),
            *(f"--{flag}={beside(path)}" for flag, path in paths if path),
            *(shlex.quote(f"--{flag}={word}") for flag, word in words if word),
            '--out=replayed "$@"',
        ]
        return (
            "#!/bin/sh\n# Makes and proves the winning moves again, into ./replayed.\n"
            'run=$(dirname -- "$0")\nexec rtlevolve netlist ' + " \\\n    ".join(arguments) + "\n"
        )
