"""The core values to and from JSON, as stored."""

from rtlevolve.core.candidate import Score, Step
from rtlevolve.core.edit import Edit, Json, Replacement


def edit_to_json(edit: Edit) -> Json:
    return {**vars(edit), "replacements": [vars(part) for part in edit.replacements]}


def edit_from_json(stored: Json) -> Edit:
    replacements = tuple(Replacement(**part) for part in stored["replacements"])
    return Edit(**{**stored, "replacements": replacements})


def step_to_json(step: Step) -> Json:
    score = None if step.score is None else vars(step.score)
    return {"edit": edit_to_json(step.edit), "evidence": step.evidence, "score": score}


def step_from_json(stored: Json) -> Step:
    score = None if stored["score"] is None else Score(**stored["score"])
    return Step(edit_from_json(stored["edit"]), stored["evidence"], score)
