"""Proof by induction over clock cycles, on whichever guessed facts turn out to be inductive."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from rtlevolve.equiv.combinational.portfolio import EnginePortfolio
from rtlevolve.equiv.combinational.problem import Answer, Fails, Holds, OutOfTimeError
from rtlevolve.equiv.combinational.signatures import EVERY_LANE, Signatures
from rtlevolve.equiv.product import ProductMachine, Watch
from rtlevolve.equiv.sequential.facts import Invariants, registers_of
from rtlevolve.equiv.sequential.relation import Relation
from rtlevolve.equiv.sequential.unrolling import State, Unrolling
from rtlevolve.hdl.logic.graph import TRUE, Word
from rtlevolve.hdl.logic.substitution import Substitution

_MOST_ROUNDS = 100


@dataclass(frozen=True)
class Suspect:
    """Inputs from power-up on which the sides seem to differ. To be replayed, not believed."""

    power_up: frozenset[int]
    steps: list[frozenset[int]]


@dataclass(frozen=True)
class _Claim:
    name: str
    states: Word
    left: Word
    right: Word


class Induction:
    def __init__(
        self,
        product: ProductMachine,
        relation: Relation,
        portfolio: EnginePortfolio,
        cuts: Mapping[str, str] | None = None,
    ) -> None:
        self._product, self._relation, self._portfolio = product, relation, portfolio
        self._graph = product.graph
        self._unrolling = Unrolling(product, portfolio.space, cuts or {})
        self._engines: set[str] = set()
        self._reset_engines: frozenset[str] = frozenset()
        self._thorough = False
        self.pending = ""
        """What is being proved, or was last left unproved."""
        self.hard = ""
        """The first part that the engines could neither prove nor refute."""

    def prove(self, facts: Invariants, depth: int, *, thorough: bool) -> Holds | Suspect | None:
        """Prunes `facts` to those that hold. Outputs may rest on `depth` - 1 earlier cycles."""
        self._thorough = thorough
        if (first := self._through_reset()) is None or isinstance(first, Suspect):
            facts.clear()
            return first
        anything = {state: state for state in self._product.following}
        for _ in range(_MOST_ROUNDS):
            self._engines = set(self._reset_engines)
            base = self._base(facts, first, depth)
            if base and (step := self._step(facts, anything, depth)):
                break
        else:
            facts.clear()
            return None
        for count, frame in enumerate(base[:-1], self._product.reset_steps + 1):
            if not isinstance(answer := self._compare(frame, ()), Holds):
                return self._suspect(answer, count)
        if not isinstance(self._compare(*step), Holds):
            return None
        return Holds(frozenset(self._engines))

    def search(self, facts: Invariants, cycles: int) -> Suspect | None:
        """A bounded search for a difference, which `facts` speed up; they must be proved."""
        self._thorough = False
        state = self._through_reset()
        for step in range(self._product.reset_steps, self._product.reset_steps + cycles):
            if state is None or isinstance(state, Suspect):
                return state
            frame = self._unrolling.frame(step, self.reduced(facts, state))
            if not isinstance(answer := self._compare(frame, ()), Holds):
                return self._suspect(answer, step + 1)
            state = self._unrolling.following(frame)
        return None

    def reduced(self, facts: Invariants, state: State) -> State:
        """The state with each variable replaced by what it is known to equal."""
        graph, now = self._graph, Substitution(self._graph, state)
        guesses = {bit: options[0] for bit, options in facts.equalities.items()}
        values = {bit: guess.value for bit, guess in guesses.items() if guess.guard == TRUE}
        # Each pass is sound alone, and doubles the length of the chains that are followed.
        for _ in range(6):
            values = dict(
                zip(values, Substitution(graph, values).word(values.values()), strict=True)
            )
        plain = Substitution(graph, values)
        for bit, (value, guard) in guesses.items():
            if guard != TRUE:
                values[bit] = graph.mux(plain.bit(guard), bit, plain.bit(value))
        return {**state, **dict(zip(values, now.word(values.values()), strict=True))}

    def _through_reset(self) -> State | Suspect | None:
        self._engines = set()
        state = self._relation.start
        for step in range(self._product.reset_steps):
            frame = self._unrolling.frame(step, state, in_reset=True)
            answer = self._compare(frame, (), lambda watch: watch.counts_in_reset)
            if not isinstance(answer, Holds):
                return self._suspect(answer, step + 1)
            state = self._unrolling.following(frame)
        self._reset_engines = frozenset(self._engines)
        return state

    def _base(self, facts: Invariants, state: State, depth: int) -> list[Substitution] | None:
        """The first frames after reset; None if a fact failed there and was given up."""
        frames: list[Substitution] = []
        for step in range(self._product.reset_steps, self._product.reset_steps + depth):
            state = self._unrolling.following(frames[-1]) if frames else state
            if not self._all_hold(facts, state, ()):
                return None
            last = len(frames) == depth - 1
            # The last frame's outputs are covered by the step, so its logic is never needed.
            reduced = self.reduced(facts, state)
            frames.append(
                Substitution(self._graph, {}) if last else self._unrolling.frame(step, reduced)
            )
        return frames

    def _step(
        self, facts: Invariants, state: State, depth: int
    ) -> tuple[Substitution, Word] | None:
        """The last frame from any state that obeys the facts, and the bounds assumed up to it."""
        assumed: Word = ()
        for step in range(depth):
            state = self.reduced(facts, state)
            assumed += Substitution(self._graph, state).word(facts.bounds.values())
            frame = self._unrolling.frame(step, state)
            state = self._unrolling.following(frame)
        return (frame, assumed) if self._all_hold(facts, state, assumed) else None

    def _all_hold(self, facts: Invariants, state: State, assumed: Word) -> bool:
        """Gives up the facts that are not proved in this state."""
        claims = self._claims(facts, state)
        signatures = self._portfolio.space.signatures
        if self._give_up_refuted(facts, claims, signatures, signatures.where(assumed)):
            return False
        held = True
        for claim in claims:
            answer = self._decide(claim.name, claim.left, claim.right, assumed)
            if isinstance(answer, Holds):
                continue
            held = False
            if isinstance(answer, Fails):
                variables = self._graph.support(claim.left + claim.right)
                given = {bit: EVERY_LANE * (bit in answer.true_variables) for bit in variables}
                if self._give_up_refuted(facts, [claim], Signatures(self._graph, given), 1):
                    continue
            self._give_up(
                facts, claim, [a != b for a, b in zip(claim.left, claim.right, strict=True)]
            )
        return held

    def _claims(self, facts: Invariants, state: State) -> list[_Claim]:
        """One for each register and guard, since algebra proves words and not bits."""
        graph, now = self._graph, Substitution(self._graph, state)
        claims = [_Claim(name, (), (TRUE,), (now.bit(bit),)) for name, bit in facts.bounds.items()]
        words = [*registers_of(self._product)]
        named = {bit for _, word in words for bit in word}
        words += [
            ("a clock's level", (bit,)) for bit in self._product.following if bit not in named
        ]
        for name, word in words:
            groups: defaultdict[int, list[int]] = defaultdict(list)
            for bit in word:
                if bit in facts.equalities:
                    groups[facts.equalities[bit][0].guard].append(bit)
            for guard, bits in groups.items():
                values = now.word(facts.equalities[bit][0].value for bit in bits)
                when = now.bit(guard)
                left, right = (
                    tuple(graph.and_(when, b) for b in w) for w in (values, now.word(bits))
                )
                if left != right:
                    claims.append(_Claim(f"register {name}", tuple(bits), left, right))
        return claims

    def _give_up_refuted(
        self, facts: Invariants, claims: list[_Claim], signatures: Signatures, lanes: int
    ) -> bool:
        refuted = False
        for claim in claims:
            pairs = zip(signatures.of(claim.left), signatures.of(claim.right), strict=True)
            if any(wrong := [bool((a ^ b) & lanes) for a, b in pairs]):
                self._give_up(facts, claim, wrong)
                refuted = True
        return refuted

    def _give_up(self, facts: Invariants, claim: _Claim, wrong: list[bool]) -> None:
        if not claim.states:
            del facts.bounds[claim.name]
        for state, is_wrong in zip(claim.states, wrong, strict=False):
            if is_wrong:
                facts.give_up(state)

    def _compare(
        self, frame: Substitution, assumed: Word, wanted: Callable[[Watch], bool] = bool
    ) -> Answer:
        for comparison in self._product.comparisons:
            name = (
                f"output {comparison.name}" if comparison.watch is Watch.PORT else comparison.name
            )
            for left, right in comparison.goals if wanted(comparison.watch) else ():
                answer = self._decide(name, frame.word(left), frame.word(right), assumed)
                if not isinstance(answer, Holds):
                    return answer
        return Holds()

    def _decide(self, name: str, left: Word, right: Word, assumed: Word) -> Answer:
        self.pending = name
        try:
            answer = self._portfolio.decide(left, right, assumed, thorough=self._thorough)
        except OutOfTimeError:
            self.pending = self._with_parting(name)
            raise
        if isinstance(answer, Holds):
            self._engines |= answer.engines
        elif answer is None:
            self.hard = self.hard or self._with_parting(name)
        return answer

    def _with_parting(self, name: str) -> str:
        signal = self._portfolio.parting_signal()
        return f"{name}, where the sides part at the rewrite's signal {signal}," if signal else name

    def _suspect(self, answer: Fails | None, steps: int) -> Suspect | None:
        if answer is None:
            return None
        return Suspect(
            answer.true_variables, self._unrolling.steps_of(answer.true_variables, steps)
        )
