"""The question that every logic engine is asked, and its answers."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from rtlevolve.hdl.logic.graph import RESULT, Graph, Operation, Word
from rtlevolve.hdl.logic.signatures import Signatures
from rtlevolve.hdl.logic.solver import Solver
from rtlevolve.hdl.logic.substitution import Substitution

HINTED = "cut "
"""Starts the name that a hint gives to a word of each side."""


class OutOfTimeError(Exception):
    """Unwinds a proof whose time is up. The check turns it into Undecided."""


@dataclass(frozen=True)
class Holds:
    engines: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Fails:
    true_variables: frozenset[int]


Answer = Holds | Fails | None
"""None is no answer."""


@dataclass
class Workspace:
    """What all the questions about one pair of designs share."""

    graph: Graph
    deadline: float
    words: defaultdict[int, set[Word]] = field(default_factory=lambda: defaultdict(set))
    """Words that a designer named, where both sides may meet, by the node of one of their bits."""
    names: defaultdict[Word, set[str]] = field(default_factory=lambda: defaultdict(set))

    @cached_property
    def signatures(self) -> Signatures:
        return Signatures(self.graph)

    def name(self, words: Iterable[tuple[Word, Iterable[str]]]) -> None:
        for word, names in words:
            if node := next((bit >> 1 for bit in word[len(word) // 2 :] + word if bit > 1), 0):
                self.words[node].add(word)
                self.names[word].update(names)

    def seconds_left(self) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise OutOfTimeError
        return left

    def satisfiable(self, solver: Solver, literals: Iterable[int], conflicts: int) -> bool | None:
        literals = list(literals)
        for spent in range(0, conflicts, 5000):
            self.seconds_left()
            if (answer := solver.satisfiable(literals, min(5000, conflicts - spent))) is not None:
                return answer
        return None


@dataclass(frozen=True)
class Problem:
    """Is `left` equal to `right` whenever all of `assumed` are true?"""

    space: Workspace
    left: Word
    right: Word
    assumed: Word = ()

    @property
    def graph(self) -> Graph:
        return self.space.graph

    @cached_property
    def differs(self) -> int:
        return self.graph.differ(self.left, self.right)

    @cached_property
    def cones(self) -> tuple[frozenset[int], frozenset[int]]:
        return frozenset(self.graph.cone(self.left)), frozenset(self.graph.cone(self.right))

    @cached_property
    def nodes(self) -> list[int]:
        return sorted(self.cones[0] | self.cones[1])

    def operations(self, nodes: Iterable[int]) -> list[Operation]:
        graph = self.graph
        indices = {graph.nodes[n][2] for n in nodes if graph.nodes[n][0] == RESULT}
        return [graph.operations[index] for index in sorted(indices)]

    def multipliers(self, nodes: Iterable[int]) -> list[Operation]:
        """Those large enough to trouble a SAT solver."""
        products = (o for o in self.operations(nodes) if o.operator == "*")
        return [o for o in products if len(o.left.bits) * len(o.right.bits) >= 16]

    @cached_property
    def own_multipliers(self) -> list[Operation]:
        """Those that only one side has."""
        return self.multipliers(self.cones[0] ^ self.cones[1])

    def named_words(self, nodes: Iterable[int]) -> list[Word]:
        words = self.space.words
        return sorted(word for node in nodes if node in words for word in words[node])

    def refuted_by(self, signatures: Signatures) -> Fails | None:
        wanted = (*self.assumed, self.differs)
        lanes = signatures.where(wanted)
        return Fails(signatures.true_variables(wanted, lanes)) if lanes else None

    def about(self, left: Word, right: Word) -> "Problem":
        return replace(self, left=left, right=right)

    def substituted(self, substitution: Substitution) -> "Problem":
        changed = self.about(substitution.word(self.left), substitution.word(self.right))
        self.rename(substitution)
        return changed

    def rename(self, substitution: Substitution) -> None:
        """Hands the names of words on to their copies."""
        words, names = self.named_words(self.nodes), self.space.names
        self.space.name((substitution.word(word), names[word]) for word in words)


Engine = Callable[[Problem], Answer]
