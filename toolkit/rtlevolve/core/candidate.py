"""Candidates, their scores, and what evaluating an edit can come to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rtlevolve.core.details import Details
from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Edit, Json, Texts


@dataclass(frozen=True)
class Score:
    cost: float
    """What the search minimises. Positive, so that a ratio of two costs is a gain."""
    metrics: Mapping[str, float]
    """Named figures, such as area. Lower is better in each."""
    feasible: bool = True
    """False outside the user's limits: such a candidate may breed, but is never delivered."""
    details: Details = field(default_factory=Details)


@dataclass(frozen=True)
class Step:
    """An accepted edit, why it was accepted, and the score after it."""

    edit: Edit
    evidence: Json
    score: Score | None
    """None inside a chain of edits that was scored only at its end."""


@dataclass(frozen=True)
class Candidate:
    texts: Texts
    score: Score
    steps: tuple[Step, ...] = ()
    """The chain from the original, each edit relative to the one before."""

    @cached_property
    def key(self) -> str:
        return digest(dict(self.texts))

    def child(self, edits: Sequence[Edit], texts: Texts, score: Score) -> "Candidate":
        """After edits that need no evidence, and are scored only at their end."""
        steps = [*(Step(edit, {}, None) for edit in edits[:-1]), Step(edits[-1], {}, score)]
        return Candidate(texts, score, (*self.steps, *steps))

    def lineage(self, original: Texts) -> list["Candidate"]:
        """Itself, and then each ancestor that was scored, short of the original."""
        found, texts = [], original
        for count, step in enumerate(self.steps, 1):
            texts = step.edit.apply(texts)
            if step.score is not None:
                found.append(Candidate(texts, step.score, self.steps[:count]))
        return found[::-1]


@dataclass(frozen=True)
class Accepted:
    candidate: Candidate


@dataclass(frozen=True)
class Rejected:
    stage: str
    """Where it fell: "reply", "screen", "simulation", "score", "proof", "cocotb" and so on."""
    reason: str
    """Written for whoever proposed the edit: a counterexample, a compiler's message."""
    undecided: bool = False
    """The edit may be right; smaller steps may get through."""
    timed_out: bool = False
    """A clock decided this, so a seeded run may not repeat."""
    cost: float | None = None
    """For one that was dropped for missing the bar: what it would have cost, about."""


Outcome = Accepted | Rejected


@dataclass(frozen=True)
class Estimate:
    """Of a child that has passed only the cheap stages."""

    cost: float
    chance: float
    """That it keeps the limits."""
    netlist: str = ""
    """Equal for children that come to the same thing, of which one is enough."""


@dataclass(frozen=True)
class NearMiss:
    """A child that would gain but breaks a limit. It is not proved."""

    rejection: Rejected
    score: Score
    chance: float
    """That a further edit brings it within the limit."""
