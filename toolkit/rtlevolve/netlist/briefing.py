"""What a model is told about a netlist run. It writes moves, and never sees a gate."""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.protocols import Request
from rtlevolve.llm.briefing import Brief, Briefing, Excerpt
from rtlevolve.netlist.evaluator import NetlistEvaluator
from rtlevolve.netlist.moves import KINDS
from rtlevolve.netlist.mutator import MOVES
from rtlevolve.netlist.remap import MAPPERS, POLISHES, STEPS

_PROMPTS = Path(__file__).with_name("prompts")


@dataclass(frozen=True, kw_only=True)
class NetlistBriefing(Briefing):
    evaluator: NetlistEvaluator
    templates: Path | None = _PROMPTS

    def brief(self, request: Request, rng: random.Random, most_chars: int) -> Brief:
        cost_function = self.evaluator.goal.cost_function
        circuit = self.evaluator.measured(request.parent).mapped.circuit
        facts = {
            "objective": cost_function.objective,
            "limit": cost_function.limit,
            "kinds": KINDS,
            "commands": {"steps": STEPS, "mappers": MAPPERS, "polishes": POLISHES},
            "cells": dict(Counter(circuit.netlist.kinds).most_common()),
        }
        return Brief((Excerpt(MOVES, 0, len(request.parent.texts[MOVES])),), facts)

    def remarks(self, child: Candidate, parent: Candidate) -> list[str]:
        listed = (
            f"Moves that gained nothing are left out, so the list is now:\n{child.texts[MOVES]}"
        )
        return [*super().remarks(child, parent), listed]
