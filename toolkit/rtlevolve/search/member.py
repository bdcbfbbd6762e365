"""A candidate in the population, with its ancestry and the proposals that wait on it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from rtlevolve.core.candidate import Candidate, Rejected, Score
from rtlevolve.core.edit import Texts
from rtlevolve.core.protocols import Proposal
from rtlevolve.search.ideas import Offer, Recent

_MOST_TAKEN = 1024


@dataclass(frozen=True)
class PaidEdit:
    """Edits that paid, in a form that can be carried to another member."""

    idea: str
    before: Texts
    edits: Proposal
    ratio: float
    """The cost after them over the cost before."""
    from_model: bool


@dataclass(eq=False)
class Member:
    candidate: Candidate
    parent: "Member | None" = None
    island: int = 0
    ideas: tuple[str, ...] = ()
    """What made it from its parent."""
    from_model: bool = False
    """A model wrote it or one of its ancestors."""
    gains: tuple[PaidEdit, ...] = ()
    """Those that it holds, the oldest first."""
    drift: int = 0
    """Steps since the last that gained."""
    confirmed: bool = False
    banished: bool = False
    objection: Rejected | None = None
    """Why it failed to be confirmed."""

    offers: list[Offer] = field(default_factory=list)
    rounds: Counter[str] = field(default_factory=Counter)
    """How often each mutator has been asked."""
    barren: Counter[str] = field(default_factory=Counter)
    """How far each mutator has gone toward being given up, since its offers were last of use."""
    exhausted: set[str] = field(default_factory=set)
    """Mutators that are not asked about it again."""
    offered: int = 0
    """How many proposals it has had in all."""
    taken: Recent[bool] = field(default_factory=lambda: Recent(_MOST_TAKEN))
    """Ideas from its own offers that have had their turn."""
    moved: set[str] = field(default_factory=set)
    """Ideas from other members that have been moved onto it, or would not move."""

    @property
    def score(self) -> Score:
        return self.candidate.score

    @property
    def cost(self) -> float:
        return self.candidate.score.cost

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.score.feasible, self.cost

    def beats(self, other: "Member", least_gain: float) -> bool:
        if self.score.feasible != other.score.feasible:
            return self.score.feasible
        return self.cost < other.cost - abs(other.cost) * least_gain

    def ancestors(self) -> Iterator["Member"]:
        member = self.parent
        while member is not None:
            yield member
            member = member.parent

    def holds(self, idea: str) -> bool:
        return any(gain.idea == idea for gain in self.gains)


def cost_ratio(after: float, before: float) -> float:
    return 1 + (after - before) / (abs(before) or 1.0)
