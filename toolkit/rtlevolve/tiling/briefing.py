"""What a model is told about a tiling run. It knows the training half only."""

import functools
import random
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core.edit import Json
from rtlevolve.core.protocols import Request
from rtlevolve.llm.briefing import Brief, Briefing
from rtlevolve.tiling.accelerator import Accelerator
from rtlevolve.tiling.cycles import CycleModel
from rtlevolve.tiling.evaluator import TilingEvaluator
from rtlevolve.tiling.heuristic import MOST_STEPS, Heuristic
from rtlevolve.tiling.legality import Shape, Tiling
from rtlevolve.tiling.outline import FILE
from rtlevolve.tiling.subset import MOST_COLUMNS

_PROMPTS = Path(__file__).with_name("prompts")
_SHAPES_DRAWN = 30
_SHAPES_SHOWN = 12


@dataclass(frozen=True, kw_only=True)
class TilingBriefing(Briefing):
    evaluator: TilingEvaluator
    language: str = "python"
    templates: Path | None = _PROMPTS

    def brief(self, request: Request, rng: random.Random, most_chars: int) -> Brief:
        chip, training = self.evaluator.accelerator, self.evaluator.training.products
        heuristic = Heuristic(request.parent.texts[FILE], chip)
        drawn = rng.sample(training, min(len(training), _SHAPES_DRAWN))
        rows = [self._row(product.shape, heuristic.tiling(product.shape)) for product in drawn]
        facts = {
            "chip": chip,
            "axes": ["mnk"[axis] for axis in chip.axes],
            "measured": self.evaluator.training.is_measured,
            "most_lines": self.evaluator.most_lines,
            "most_columns": MOST_COLUMNS,
            "most_steps": MOST_STEPS,
            "rows": sorted(rows, key=lambda row: -row["gap"])[:_SHAPES_SHOWN],
        }
        return Brief(super().brief(request, rng, most_chars).focus, facts)

    def _row(self, shape: Shape, tiling: Tiling) -> Json:
        model, optimum, gap = self.evaluator.training.model, None, 1.0
        if isinstance(model, CycleModel):
            optimum = _optimum(self.evaluator.accelerator, shape)
        if optimum is not None:
            own, least = model.costs([(shape, tiling), (shape, optimum)])
            gap = own / least
        return {"shape": shape, "tiling": tiling, "optimum": optimum, "gap": gap}


@functools.lru_cache(maxsize=4096)
def _optimum(accelerator: Accelerator, shape: Shape) -> Tiling | None:
    return CycleModel(accelerator).optimum(shape)
