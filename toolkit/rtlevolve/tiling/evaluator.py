"""Judges heuristics on the training half. It is never given the other half."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from rtlevolve.core.candidate import Accepted, Candidate, Outcome, Rejected, Score
from rtlevolve.core.details import Details
from rtlevolve.core.protocols import Proposal
from rtlevolve.core.rebase import apply_chain
from rtlevolve.tiling.accelerator import Accelerator
from rtlevolve.tiling.cycles import CycleModel
from rtlevolve.tiling.heuristic import Heuristic
from rtlevolve.tiling.legality import Shape, Tiling
from rtlevolve.tiling.outline import FILE
from rtlevolve.tiling.probes import probe_shapes
from rtlevolve.tiling.subset import HeuristicError, count_lines
from rtlevolve.tiling.workload import Product, geometric_mean

MOST_LINES = 40
_NEARBY_WEIGHT = 0.5
_HOPED_FOR_NEARBY = 0.004
_SHAPES_TOLD = 20


class KernelError(Exception):
    """The user's kernel failed on a tiling."""


class CostModel(Protocol):
    def costs(self, jobs: Sequence[tuple[Shape, Tiling]]) -> list[float]:
        """In any unit that is the same for all tilings of one shape. May raise KernelError."""


@dataclass(frozen=True)
class TimedShapes:
    """Shapes to time heuristics on, and the start's cost for each."""

    products: tuple[Product, ...]
    model: CostModel
    start_costs: tuple[float, ...]

    @classmethod
    def of(cls, products: Sequence[Product], model: CostModel, start: Heuristic) -> Self:
        return cls(tuple(products), model, tuple(_costs(products, model, start)))

    @property
    def is_measured(self) -> bool:
        return not isinstance(self.model, CycleModel)

    def time(self, heuristic: Heuristic) -> float:
        """As a share of the start's."""
        return geometric_mean(self._shares(heuristic), self.products)

    def by_shape(self, heuristic: Heuristic) -> str:
        """For a model, which cannot work measured times out: the shapes that moved most."""
        if not self.is_measured:
            return ""
        shares = zip(self._shares(heuristic), (p.shape for p in self.products), strict=True)
        moved = sorted(shares, key=lambda row: -abs(math.log(row[0])))[:_SHAPES_TOLD]
        return "\n".join(
            f"- {shape}: {heuristic.tiling(shape)} takes {share:.2f} of the start's time"
            for share, shape in sorted(moved, reverse=True)
        )

    def _shares(self, heuristic: Heuristic) -> list[float]:
        costs = _costs(self.products, self.model, heuristic)
        return [cost / start for cost, start in zip(costs, self.start_costs, strict=True)]


def _costs(products: Sequence[Product], model: CostModel, heuristic: Heuristic) -> list[float]:
    return model.costs([(product.shape, heuristic.tiling(product.shape)) for product in products])


@dataclass(frozen=True)
class TilingEvaluator:
    accelerator: Accelerator
    start: str
    training: TimedShapes
    neighbours: TimedShapes | None
    """Made-up shapes near the training ones, on which a rule that only fits those loses."""
    price_of_size: float
    """The share of the run time that one more statement or expression must save."""

    @property
    def most_lines(self) -> int:
        return max(MOST_LINES, count_lines(self.start))

    def first(self) -> Candidate:
        heuristic = Heuristic(self.start, self.accelerator)
        return Candidate({FILE: self.start}, self._score(heuristic, self.start, 1.0, 1.0))

    def evaluate(self, parent: Candidate, proposal: Proposal, bar: float) -> Outcome:
        texts = apply_chain(proposal, parent.texts)
        source = texts[FILE]
        if (lines := count_lines(source)) > self.most_lines:
            reason = f"it has {lines} lines of code; the most is {self.most_lines}"
            return Rejected("length", reason)
        try:
            heuristic = Heuristic(source, self.accelerator)
        except HeuristicError as error:
            return Rejected("subset", str(error))
        try:
            time, nearby = self.training.time(heuristic), parent.score.details["nearby"]
            # Most children lose on the training shapes by more than the others could make up.
            hope = self._score(heuristic, source, time, nearby * (1 - _HOPED_FOR_NEARBY))
            if self.neighbours is not None and hope.cost <= bar:
                nearby = self.neighbours.time(heuristic)
            score = self._score(heuristic, source, time, nearby)
            if score.cost > bar:
                reason = f"it is slower, or no faster for its length\n{score.details['feedback']}"
                return Rejected("score", reason.strip(), cost=score.cost)
            self._probe(heuristic, source)
        except HeuristicError as error:
            return Rejected("legality", str(error))
        except KernelError as error:
            return Rejected("measure", str(error))
        return Accepted(parent.child(proposal, texts, score))

    def confirm(self, candidate: Candidate) -> Rejected | None:
        """Every accepted candidate has had all the checks there are."""
        return None

    def _probe(self, heuristic: Heuristic, source: str) -> None:
        """A heuristic must stay legal wherever the start is."""
        start = functools.cache(lambda: Heuristic(self.start, self.accelerator))
        for shape in probe_shapes(source, self.accelerator):
            if not heuristic.is_legal_for(shape) and start().is_legal_for(shape):
                heuristic.tiling(shape)

    def _score(self, heuristic: Heuristic, source: str, time: float, nearby: float) -> Score:
        return Score(
            cost=time * nearby**_NEARBY_WEIGHT * math.exp(self.price_of_size * heuristic.size),
            metrics={"time": time, "lines": count_lines(source)},
            feasible=time <= 1,
            details=Details(
                nearby=nearby,
                feedback=self.training.by_shape(heuristic),
                faults=["it is slower than the start"] * (time > 1),
            ),
        )
