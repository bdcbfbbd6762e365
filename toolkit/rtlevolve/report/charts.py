"""Lays out small plots, which the macro in templates/charts.html draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rtlevolve.core.wording import figure

WIDTH, HEIGHT = 460, 280
LEFT, RIGHT, TOP, BOTTOM = 66, 444, 14, 234


@dataclass(frozen=True)
class ChartPoint:
    x: float
    y: float
    tooltip: str
    kind: str = "other"
    """"original", "best", "other" or "outside" (the user's limits)."""
    label: str = ""
    selects: str = ""
    """The id of an element of class "choice" that a click on the mark shows."""


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: tuple[float, ...]
    start: float
    end: float

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)

    def label(self, tick: float) -> str:
        if self.ticks[-1] >= 1e6:
            return f"{tick / 1e6:.5g}M"
        return figure(tick) if self.ticks[1] - self.ticks[0] >= 1 else f"{tick:.6g}"


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    marks: tuple[ChartPoint, ...]
    line: str = ""
    """An SVG path."""
    curves: tuple[tuple[str, str], ...] = ()
    """More paths, each with the kind of its marks."""
    width: int = WIDTH
    height: int = HEIGHT


def scatter(x_title: str, y_title: str, marks: Sequence[ChartPoint]) -> Plot:
    x = Axis(x_title, _ticks([mark.x for mark in marks]), LEFT, RIGHT)
    y = Axis(y_title, _ticks([mark.y for mark in marks]), BOTTOM, TOP)
    return Plot(x, y, tuple(marks))


def curves(x_title: str, y_title: str, marks: Sequence[ChartPoint]) -> Plot:
    """The marks of each kind are joined, from left to right."""
    plot, paths = scatter(x_title, y_title, marks), dict[str, list[str]]()
    for mark in sorted(marks, key=lambda mark: mark.x):
        paths.setdefault(mark.kind, []).append(f"{plot.x.at(mark.x)},{plot.y.at(mark.y)}")
    return replace(plot, curves=tuple((kind, "M" + "L".join(at)) for kind, at in paths.items()))


def staircase(x_title: str, y_title: str, marks: Sequence[ChartPoint], until: float) -> Plot:
    """A value that holds from each mark to the next, and from the last to `until`."""
    until = max(until, marks[-1].x)
    x = Axis(x_title, _ticks([marks[0].x, until]), LEFT, RIGHT)
    y = Axis(y_title, _ticks([mark.y for mark in marks]), BOTTOM, TOP)
    steps = "".join(f"H{x.at(mark.x)}V{y.at(mark.y)}" for mark in marks[1:])
    return Plot(x, y, tuple(marks), f"M{x.at(marks[0].x)},{y.at(marks[0].y)}{steps}H{x.at(until)}")


def _ticks(values: Sequence[float]) -> tuple[float, ...]:
    low, high = min(values), max(values)
    margin = max((high - low) / 20, abs(high) / 200) or 1
    low, high = (max(0, low - margin) if low >= 0 else low - margin), high + margin
    rough = (high - low) / 5
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * decade for factor in (1, 2, 5, 10, 20) if factor * decade >= rough)
    return tuple(n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1))
