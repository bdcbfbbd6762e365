"""Records proofs as they are made."""

from typing import Protocol

from rtlevolve.core.edit import Json
from rtlevolve.design.clocking import Clocking
from rtlevolve.design.design import Design


class Proved(Protocol):
    def describe(self) -> str: ...

    def to_json(self) -> Json: ...


def proof_record(design: Design, clocking: Clocking, verdict: Proved) -> Json:
    """One entry of a step's `evidence["proofs"]`."""
    return {
        "top": design.top,
        "parameters": dict(design.parameters),
        "clocking": clocking.to_json(),
        "statement": verdict.describe(),
        "verdict": verdict.to_json(),
    }
