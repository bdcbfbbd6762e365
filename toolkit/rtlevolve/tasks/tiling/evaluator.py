"""Judges heuristics on the training half. It is never given the other half."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rtlevolve.core.candidate import Accepted, Candidate, Outcome, Rejected, Score, Step
from rtlevolve.core.protocols import Proposal
from rtlevolve.tasks.tiling.accelerator import Accelerator
from rtlevolve.tasks.tiling.heuristic import Heuristic
from rtlevolve.tasks.tiling.legality import Shape, Tiling
from rtlevolve.tasks.tiling.outline import FILE
from rtlevolve.tasks.tiling.probes import probe_shapes
from rtlevolve.tasks.tiling.subset import HeuristicError, count_lines
from rtlevolve.tasks.tiling.workload import Product, geometric_mean

MOST_LINES = 40


class KernelError(Exception):
    """The user's kernel failed on a tiling."""


class CostModel(Protocol):
    def costs(self, jobs: Sequence[tuple[Shape, Tiling]]) -> list[float]:
        """In any unit that is the same for all tilings of one shape. May raise KernelError."""


@dataclass(frozen=True)
class TilingEvaluator:
    accelerator: Accelerator
    training: tuple[Product, ...]
    model: CostModel
    start: str
    start_costs: tuple[float, ...]
    price_of_size: float
    """The share of the run time that one more statement or expression must save."""
    most_lines: int = MOST_LINES

    def first(self) -> Candidate:
        heuristic = Heuristic(self.start, self.accelerator)
        score = self._score(heuristic, self.start, self._tilings(heuristic))
        return Candidate({FILE: self.start}, score)

    def evaluate(self, parent: Candidate, proposal: Proposal, bar: float) -> Outcome:
        texts = parent.texts
        for edit in proposal:
            texts = edit.apply(texts)
        source = texts[FILE]
        if (lines := count_lines(source)) > self.most_lines:
            return Rejected(
                "length", f"it has {lines} lines of code; the most is {self.most_lines}"
            )
        try:
            heuristic = Heuristic(source, self.accelerator)
        except HeuristicError as error:
            return Rejected("subset", str(error))
        try:
            score = self._score(heuristic, source, self._tilings(heuristic))
            if score.cost > bar:
                change = score.metrics["time"] / parent.score.metrics["time"] - 1
                reason = f"the run time changes by {change:+.2%}, which does not pay for its length"
                return Rejected("score", reason, cost=score.cost)
            self._probe(heuristic, source)
        except HeuristicError as error:
            return Rejected("legality", str(error))
        except KernelError as error:
            return Rejected("measure", str(error))
        steps = [Step(edit, {}, None) for edit in proposal[:-1]] + [Step(proposal[-1], {}, score)]
        return Accepted(Candidate(texts, score, (*parent.steps, *steps)))

    def confirm(self, candidate: Candidate) -> Rejected | None:
        """Every accepted candidate has had all the checks there are."""
        return None

    def _probe(self, heuristic: Heuristic, source: str) -> None:
        """A heuristic must stay legal wherever the start is."""
        start = functools.cache(lambda: Heuristic(self.start, self.accelerator))
        for shape in probe_shapes(source, self.accelerator):
            if not heuristic.is_legal_for(shape) and start().is_legal_for(shape):
                heuristic.tiling(shape)

    def _tilings(self, heuristic: Heuristic) -> list[tuple[Shape, Tiling]]:
        return [(product.shape, heuristic.tiling(product.shape)) for product in self.training]

    def _score(self, heuristic: Heuristic, source: str, jobs: list[tuple[Shape, Tiling]]) -> Score:
        ratios = [a / b for a, b in zip(self.model.costs(jobs), self.start_costs, strict=True)]
        time = geometric_mean(ratios, self.training)
        return Score(
            cost=time * math.exp(self.price_of_size * heuristic.size),
            metrics={"time": time, "lines": count_lines(source)},
            feasible=time <= 1,
        )
