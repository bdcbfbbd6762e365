"""The verdict on one half of the shapes: the result against the start and the optimum."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rtlevolve.core.edit import Json
from rtlevolve.tiling.cycles import CycleModel
from rtlevolve.tiling.heuristic import Heuristic
from rtlevolve.tiling.legality import Tiling, canonical
from rtlevolve.tiling.measure import Kernel
from rtlevolve.tiling.workload import Product, geometric_mean

ROUNDS = 10
_STUDENT_95 = 2.262
"""For the nine degrees of freedom that ten rounds have."""


@dataclass(frozen=True)
class Timed:
    tiling: Tiling
    time: float
    """Cycles if modelled, seconds if measured."""

    def to_json(self) -> Json:
        return {**self.tiling._asdict(), "time": self.time}


@dataclass(frozen=True)
class ShapeRow:
    product: Product
    start: Timed
    best: Timed
    optimum: Timed | None = None

    @property
    def speedup(self) -> float:
        return self.start.time / self.best.time

    @property
    def gap(self) -> float | None:
        return self.best.time / self.optimum.time if self.optimum else None

    def to_json(self) -> Json:
        return {
            "name": self.product.name,
            **self.product.shape._asdict(),
            "count": self.product.count,
            "start": self.start.to_json(),
            "best": self.best.to_json(),
            "optimum": self.optimum.to_json() if self.optimum else None,
            "speedup": self.speedup,
            "gap_to_optimum": self.gap,
        }


@dataclass(frozen=True)
class HeuristicComparison:
    rows: tuple[ShapeRow, ...]
    noise: float | None = None
    """If measured: with 95% confidence, the speed-up is right to within this share of itself."""

    @property
    def speedup(self) -> float:
        return self._mean([row.speedup for row in self.rows])

    @property
    def gap(self) -> float | None:
        gaps = [row.gap for row in self.rows if row.gap is not None]
        return self._mean(gaps) if len(gaps) == len(self.rows) else None

    @property
    def optimum_speedup(self) -> float | None:
        """The most that any heuristic could gain."""
        return self.speedup * self.gap if self.gap else None

    @property
    def is_faster(self) -> bool:
        return self.speedup > 1 + (self.noise or 0)

    def without_change(self) -> "HeuristicComparison":
        """For when the start is delivered after all."""
        return replace(self, rows=tuple(replace(row, best=row.start) for row in self.rows))

    def to_json(self, half: str) -> Json:
        return {
            f"{half}_speedup": self.speedup,
            f"{half}_gap_to_optimum": self.gap,
            f"{half}_optimum_speedup": self.optimum_speedup,
            f"{half}_noise": self.noise,
        }

    def _mean(self, values: Sequence[float]) -> float:
        return geometric_mean(values, [row.product for row in self.rows])


def modelled(
    model: CycleModel, products: Sequence[Product], start: Heuristic, best: Heuristic
) -> HeuristicComparison:
    rows = []
    for product in products:
        shape = product.shape
        tilings = [start.tiling(shape), best.tiling(shape)]
        if optimum := model.optimum(shape):
            tilings.append(optimum)
        times = model.costs([(shape, tiling) for tiling in tilings])
        before, after, *ideal = map(Timed, tilings, times)
        rows.append(ShapeRow(product, before, after, *ideal))
    return HeuristicComparison(tuple(rows))


def measured(
    kernel: Kernel, products: Sequence[Product], start: Heuristic, best: Heuristic
) -> HeuristicComparison:
    """One interleaved run, with none of the search's timings, which the winner was lucky in."""
    shapes = [product.shape for product in products]
    jobs = [(s, canonical(s, start.tiling(s)), canonical(s, best.tiling(s))) for s in shapes]

    def timed(index: int, turn: int) -> tuple[float, float]:
        shape, before, after = jobs[index]
        if before == after:
            seconds = kernel.seconds(shape, before)
            return seconds, seconds
        return kernel.in_turn(shape, before, after, turn + index)

    rounds = [[timed(index, turn) for index in range(len(jobs))] for turn in range(ROUNDS)]
    rows = []
    for index, (product, (_, *tilings)) in enumerate(zip(products, jobs, strict=True)):
        samples = zip(*(pairs[index] for pairs in rounds), strict=True)
        before, after = map(Timed, tilings, map(statistics.geometric_mean, samples))
        rows.append(ShapeRow(product, before, after))
    gains = [math.log(geometric_mean([a / b for a, b in pairs], products)) for pairs in rounds]
    noise = math.expm1(_STUDENT_95 * statistics.stdev(gains) / math.sqrt(ROUNDS))
    return HeuristicComparison(tuple(rows), noise)
