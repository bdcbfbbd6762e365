"""Merges the words of one side into their equals on the other, so that less is left to prove."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from rtlevolve.equiv.combinational.adders import as_sum
from rtlevolve.equiv.combinational.algebra import by_algebra, cancels
from rtlevolve.equiv.combinational.exhaustive import by_enumeration
from rtlevolve.equiv.combinational.problem import Answer, Fails, Holds, Problem
from rtlevolve.equiv.combinational.ranges import Ranges
from rtlevolve.equiv.combinational.sat import Sat
from rtlevolve.hdl.logic.arithmetic import resize
from rtlevolve.hdl.logic.graph import (
    FALSE,
    MAJORITY,
    MUX,
    RESULT,
    TRUE,
    Graph,
    Word,
)
from rtlevolve.hdl.logic.signatures import EVERY_LANE, Signatures
from rtlevolve.hdl.logic.substitution import Substitution, peeled

_SHORTEST_PART = 4
_MOST_FAILURES = 12
_MOST_ARMS = 16
_MOST_ADDENDS = 4
_MOST_CORNERS = 6


class Sweep:
    """Simulation suggests, and every merge is proved first, under the problem's assumptions."""

    def __init__(self, problem: Problem, signatures: Signatures) -> None:
        self.problem = problem
        self.engines: set[str] = set()
        self._signatures = signatures
        self.lanes = signatures.where(problem.assumed)
        self._sat = Sat(problem)
        self._merged: Problem | None = None
        self._corners_left = _MOST_CORNERS
        self.counterexample: Fails | None = None
        self.ranges = Ranges(problem.graph, self.values, self._by_sat)

    def by_algebra(self, left: Word, right: Word) -> Answer:
        """Algebra, with SAT for what it is bad at: ranges, and carry networks."""
        problem = self.problem.about(left, right)
        graph, space = problem.graph, problem.space
        if not any(graph.nodes[number][0] in (RESULT, MAJORITY) for number in problem.nodes):
            return None
        answer = by_algebra(problem, self.ranges)
        if answer is None:
            sums = as_sum(space, left), as_sum(space, right)
            if any(sums):
                lifted = problem.about(sums[0] or left, sums[1] or right)
                if answer := by_algebra(lifted, self.ranges):
                    return Holds(frozenset({"algebra", "SAT"}))
        return answer

    def tighten(self) -> None:
        """Replace operand bits and selects that are constant, or copies of the sign."""
        problem, graph = self.problem, self.problem.graph
        own = problem.cones[0] ^ problem.cones[1]
        operands = [n for o in problem.operations(own) for n in (o.left.bits, o.right.bits)]
        operands += [(select,) for select in _selects(graph, sorted(own))]
        found: dict[int, int] = {}
        for bits in dict.fromkeys(operands):
            values = self.values(bits)
            for position in reversed(range(len(bits))):
                options = {values[position - 1]: bits[position - 1]} if position else {}
                equal = (options | {0: FALSE, self.lanes: TRUE}).get(values[position])
                if bits[position] <= TRUE or equal == bits[position]:
                    continue
                if equal is None or not self._by_sat((bits[position],), (equal,)):
                    break
                found[bits[position]] = equal
        # Chains of sign copies were found from the top down.
        for bit in reversed(found):
            found[bit] = found.get(found[bit], found[bit])
        # A sign is rebuilt too, or its copies would keep the loose logic in the problem.
        copy = Substitution(graph, {})
        for bit in sorted(found):
            copy.replace(bit, copy.bit(found[bit]))
        if found:
            self.adopt(problem.substituted(copy))

    def merge(self) -> None:
        problem, graph = self.problem, self.problem.graph
        if problem is self._merged:
            return
        self._merged = problem
        left = set(problem.cones[0])
        left.update(bit >> 1 for o in problem.operations(problem.cones[0]) for bit in o.result.bits)
        right_only = problem.cones[1] - left
        partners = Partners(graph, self.values, list(self.words(problem.left, left)), left)
        words = set(self.words(problem.right, problem.cones[1]))
        copy, failures = Substitution(graph, {}), 0
        merged: dict[int, int] = {}
        for word in sorted(words, key=lambda word: (max(word), -len(word), word)):
            if all(bit >> 1 not in right_only or bit & ~1 in merged for bit in word):
                continue
            if failures > _MOST_FAILURES or not (partner := partners.of(word)):
                continue
            word = word[: len(partner)]
            # Earlier merges may have made it the left side's own, which a look-alike would undo.
            if all(bit <= TRUE or bit >> 1 in left for bit in copy.word(word)):
                continue
            if not self._are_equal(partner, copy.word(word)):
                failures += len(word) > 1
                continue
            for old, new in zip(word, partner, strict=True):
                if old >> 1 in right_only:
                    merged[old & ~1] = new ^ (old & 1)
                    copy.replace(old, new)
        if merged:
            self.adopt(problem.substituted(Substitution(graph, merged)))

    def cancel_addends(self) -> None:
        """Zero what both sides merely add in, such as an accumulator."""
        problem = self.problem
        left, right = problem.cones
        on_left, on_right = (
            [
                n.bits
                for o in problem.operations(own)
                if o.operator != "*"
                for n in (o.left, o.right)
            ]
            for own in (left - right, right - left)
        )
        shared = left & right
        common = {w for w in on_left + on_right if all(b <= TRUE or b >> 1 in shared for b in w)}
        for word in sorted(common, key=lambda word: (-len(word), word))[:_MOST_ADDENDS]:
            if len(word) >= _SHORTEST_PART and cancels(self.problem, word):
                self.engines.add("algebra")
                zeros = {bit: FALSE for bit in word if bit > TRUE}
                self.adopt(self.problem.substituted(Substitution(problem.graph, zeros)))

    def adopt(self, problem: Problem) -> None:
        self.problem, self._sat = problem, Sat(problem)

    def values(self, word: Word) -> list[int]:
        return [value & self.lanes for value in self._signatures.of(word)]

    def holds(self, answer: Answer) -> bool:
        if isinstance(answer, Holds):
            self.engines |= answer.engines
        return isinstance(answer, Holds)

    def _by_sat(self, left: Word, right: Word) -> bool:
        answer = self._sat.equal(left, right, 1000)
        answer = answer or by_enumeration(self.problem.about(left, right))
        if isinstance(answer, Fails) and self._corners_left and not self.counterexample:
            self._corners_left -= 1
            self._simulate_corner(left + right, answer)
        return self.holds(answer)

    def _simulate_corner(self, bits: Word, corner: Fails) -> None:
        """Where look-alikes differ is a case that simulation missed, so a fault may hide there."""
        problem = self.problem
        variables = problem.graph.support(bits + problem.assumed)
        given = {bit: EVERY_LANE * (bit in corner.true_variables) for bit in variables}
        self.counterexample = problem.refuted_by(Signatures(problem.graph, given))

    def _are_equal(self, left: Word, right: Word) -> bool:
        if left == right or (len(left) > 2 and self.holds(self.by_algebra(left, right))):
            return True
        return self._by_sat(left, right)

    def words(self, goal: Word, cone: Collection[int]) -> Iterator[Word]:
        """Where one side's logic may meet the other's. Unused top bits are left off."""
        problem, graph = self.problem, self.problem.graph
        words = problem.named_words(cone) + [(s,) for s in _selects(graph, sorted(cone))]
        for operation in problem.operations(cone):
            words += (operation.left.bits, operation.right.bits, operation.result.bits)
        arms = list(peeled(graph, goal) or ())
        for place in range(_MOST_ARMS):
            arms += peeled(graph, arms[place]) or () if place < len(arms) else ()
        words += arms
        for word in words:
            used = [position for position, bit in enumerate(word) if bit >> 1 in cone]
            if used:
                yield word[: used[-1] + 1]


class Partners:
    """Finds, by simulated values, the left side's bits that equal a word of the right side."""

    def __init__(
        self, graph: Graph, values: Callable[[Word], list[int]], words: list[Word], cone: set[int]
    ) -> None:
        self._values, self._nodes = values, graph.nodes
        self._by_start: defaultdict[tuple[int, ...], list[Word]] = defaultdict(list)
        for word in dict.fromkeys(words):
            if all(bit <= TRUE or bit >> 1 in cone for bit in word):
                self._by_start[tuple(self._values(word[:2]))].append(word)
        literals = (*(2 * n + flip for n in sorted(cone, reverse=True) for flip in (0, 1)), 1, 0)
        self._by_value = dict(zip(self._values(literals), literals, strict=True))

    def of(self, word: Word) -> Word | None:
        """A partner for the whole word, or else for its low part."""
        values = self._values(word)
        best: Word = ()
        for option in self._by_start.get(tuple(values[:2]), ()):
            for signed in (True, False):
                bits = resize(option, len(word), signed)
                same = [a == b for a, b in zip(values, self._values(bits), strict=True)]
                best = max(best, bits[: [*same, False].index(False)], key=len)
        if len(best) == len(word):
            return best
        bits = tuple(self._by_value.get(value, -1) for value in values)
        # Part of a result, merged alone, would keep algebra from seeing the result as a word.
        if min(bits) >= 0 and (
            len(bits) >= _SHORTEST_PART or all(self._nodes[bit >> 1][0] != RESULT for bit in bits)
        ):
            return bits
        return best if len(best) >= max(_SHORTEST_PART, len(word) // 3) else None


def _selects(graph: Graph, nodes: list[int]) -> list[int]:
    return list(dict.fromkeys(graph.nodes[n][1] for n in nodes if graph.nodes[n][0] == MUX))
