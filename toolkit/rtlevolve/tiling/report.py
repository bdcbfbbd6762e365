"""What a tiling run comes to, and the files that say so."""

from dataclasses import dataclass
from pathlib import Path

from pygments.lexers.python import PythonLexer

from rtlevolve.core.diff import unified_patch
from rtlevolve.core.edit import Json
from rtlevolve.core.wording import counted, percent
from rtlevolve.report import charts
from rtlevolve.report.highlight import side_by_side
from rtlevolve.report.page import render
from rtlevolve.search.result import SearchResult
from rtlevolve.tiling.comparison import HeuristicComparison
from rtlevolve.tiling.outline import FILE
from rtlevolve.tiling.problem import TilingProblem
from rtlevolve.tiling.subset import count_lines

TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class TilingRun:
    problem: TilingProblem
    seed: int
    search: SearchResult
    source: str
    """The heuristic that is delivered."""
    training: HeuristicComparison
    holdout: HeuristicComparison
    notes: tuple[str, ...]

    @property
    def cost(self) -> str:
        return "measured" if self.problem.kernel else "modelled"

    @property
    def halves(self) -> dict[str, HeuristicComparison]:
        return {"Held-out": self.holdout, "Training": self.training}

    @property
    def diff(self) -> str:
        return unified_patch(FILE, self.problem.start.encode(), self.source.encode()).decode()

    def headline(self) -> str:
        start = "the default heuristic" if self.problem.start_is_default else "your heuristic"
        if self.source == self.problem.start:
            return f"No gain found over {start}"
        where = f"on {counted(len(self.holdout.rows), 'held-out shape')} ({self.cost})"
        if self.holdout.is_faster:
            return f"{self.holdout.speedup:.3f}x as fast as {start} {where}"
        return f"No gain{' beyond the noise' * bool(self.holdout.noise)} over {start} {where}"

    def table(self) -> list[tuple[str, ...]]:
        """With its header. Both reports and the terminal show it."""
        if self.problem.kernel:
            header: tuple[str, ...] = ("Noise (95%)",)
        else:
            header = ("The optimum's speed-up", "Gap to the optimum")
        rows = [("Half", "Shapes", f"Speed-up ({self.cost})", *header)]
        for name, half in self.halves.items():
            cells: tuple[str, ...] = ("unknown", "unknown")
            if half.noise is not None:
                cells = (f"±{percent(half.noise)}",)
            elif half.gap is not None:
                cells = (f"{half.optimum_speedup:.3f}x", percent(half.gap - 1))
            rows.append((name, str(len(half.rows)), f"{half.speedup:.3f}x", *cells))
        return rows

    def to_json(self) -> Json:
        return {
            "cost": self.cost,
            "improved": self.source != self.problem.start,
            **self.holdout.to_json("holdout"),
            **self.training.to_json("training"),
            "lines": count_lines(self.source),
            "seed": self.seed,
            "accelerator": self.problem.accelerator.model_dump(),
            "measure": self.problem.kernel.command.text if self.problem.kernel else None,
            "notes": list(self.notes),
            "search": self.search.to_json(),
            "holdout": [row.to_json() for row in self.holdout.rows],
            "training": [row.to_json() for row in self.training.rows],
        }

    def files(self) -> dict[str, str]:
        diff = side_by_side(self.problem.start, self.source, PythonLexer)
        page = render(TEMPLATES / "tiling.html", run=self, diff={FILE: diff}, plots=self._plots())
        return {
            FILE: self.source,
            "start.py": self.problem.start,
            "report.md": render(TEMPLATES / "tiling.md", run=self),
            "report.html": page,
        }

    def _plots(self) -> dict[str, charts.Plot]:
        plots = {}
        for name, half in self.halves.items():
            marks = []
            for rank, row in enumerate(sorted(half.rows, key=lambda row: row.speedup), 1):
                shape = f"{row.product.name} {row.product.shape}"
                if row.gap is not None:
                    most = row.speedup * row.gap
                    marks.append(
                        charts.ChartPoint(rank, most, f"{shape}: at most {most:.3f}x", "original")
                    )
                marks.append(
                    charts.ChartPoint(rank, row.speedup, f"{shape}: {row.speedup:.3f}x", "best")
                )
            plots[name] = charts.scatter("shapes, by speed-up", "speed-up over the start", marks)
        return plots
