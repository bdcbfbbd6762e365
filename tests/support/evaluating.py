"""Puts one edit of a module before the evaluator."""

import math
from dataclasses import replace

from rtlevolve.core.candidate import Accepted, Candidate, Score
from rtlevolve.core.edit import Edit
from rtlevolve.core.rebase import difference
from rtlevolve.equiv.uses.cases import Contract
from rtlevolve.hdl.design import Design
from rtlevolve.optimize.evaluator import RtlEvaluator


class FixedScorer:
    """What an edit saves is not the question here."""

    estimate_error = 0.0

    def __init__(self, cost):
        self.score = Score(cost, {})

    def quick(self, design, parent):
        return self.score

    def is_slow_but_sure(self, design, parent, bar):
        return False

    def full(self, design, parent, bar):
        return self.score


def evaluate(text, *changes, cost=0.5, guards=True, bar=math.inf, **fields):
    design, edited = replace(Design.from_text(text), **fields), text
    for old, new in changes:
        assert old in edited
        edited = edited.replace(old, new)
    edit = Edit(difference(design.texts, {"top.v": edited}), "An edit")
    evaluator = RtlEvaluator(Contract(design), FixedScorer(cost), None, 60, guards=guards)
    return evaluator.evaluate(Candidate(design.texts, Score(1.0, {})), (edit,), bar)


def repaired(text, *changes, **fields):
    outcome = evaluate(text, *changes, **fields)
    assert isinstance(outcome, Accepted), outcome
    (step,) = outcome.candidate.steps
    assert step.edit.apply({"top.v": text}) == outcome.candidate.texts
    return outcome.candidate.texts["top.v"]
