"""Proof by induction over clock cycles, on whichever guessed facts turn out to be inductive."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rtlevolve.equiv.combinational.portfolio import EnginePortfolio
from rtlevolve.equiv.combinational.problem import Answer, Fails, Holds, OutOfTimeError, Problem
from rtlevolve.equiv.product import ProductMachine, Watch
from rtlevolve.equiv.sequential.enables import Transition, by_enables
from rtlevolve.equiv.sequential.invariants import Invariants, registers_of
from rtlevolve.equiv.sequential.relation import Relation
from rtlevolve.equiv.sequential.retiming import no_pulses
from rtlevolve.equiv.sequential.unrolling import State, Unrolling
from rtlevolve.hdl.logic.graph import TRUE, VARIABLE, Word
from rtlevolve.hdl.logic.signatures import EVERY_LANE, Signatures
from rtlevolve.hdl.logic.substitution import Substitution

_MOST_ROUNDS = 100


@dataclass(frozen=True)
class Suspect:
    """Inputs from power-up on which the sides seem to differ. To be replayed, not believed."""

    power_up: frozenset[int]
    steps: list[frozenset[int]]


@dataclass(frozen=True)
class _Claim:
    """That two words over the state are equal."""

    name: str
    states: Word
    """Those whose guesses it stands for, under one of their guards."""
    left: Word
    right: Word
    guard: int = TRUE
    has_logic: bool = False


class _Goal(NamedTuple):
    """A claim in one state, or in one case of that."""

    claim: _Claim
    left: Word
    right: Word
    when: Word = ()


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
        self._unrolling = Unrolling(product, portfolio.space, cuts or {}, self._holds)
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
        values = {bit: guess.value for bit, guess in guesses.items() if guess.guards == (TRUE,)}
        # Each pass is sound alone, and doubles the length of the chains that are followed.
        for _ in range(6):
            values = dict(
                zip(values, Substitution(graph, values).word(values.values()), strict=True)
            )
        plain = Substitution(graph, values)
        for bit, (value, guards) in guesses.items():
            if guards != (TRUE,):
                values[bit] = graph.mux(plain.bit(graph.any(guards)), bit, plain.bit(value))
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
        before = self._relation.start
        for step in range(self._product.reset_steps, self._product.reset_steps + depth):
            state = self._unrolling.following(frames[-1]) if frames else state
            if not self._all_hold(facts, before, state, (), held_before=bool(frames)):
                return None
            last = len(frames) == depth - 1
            # The last frame's outputs are covered by the step, so its logic is never needed.
            before = self.reduced(facts, state)
            frames.append(
                Substitution(self._graph, {})
                if last
                else self._unrolling.frame(step, before, facts.signals.values())
            )
        return frames

    def _step(
        self, facts: Invariants, state: State, depth: int
    ) -> tuple[Substitution, Word] | None:
        """The last frame from any state that obeys the facts, and the bounds assumed up to it."""
        assumed: Word = ()
        for step in range(depth):
            before = self.reduced(facts, state)
            assumed += Substitution(self._graph, before).word(facts.bounds.values())
            frame = self._unrolling.frame(step, before, facts.signals.values())
            state = self._unrolling.following(frame)
        holds = self._all_hold(facts, before, state, assumed, held_before=True)
        return (frame, assumed) if holds else None

    def _all_hold(
        self, facts: Invariants, before: State, state: State, assumed: Word, *, held_before: bool
    ) -> bool:
        """Gives up the facts that are not proved in `state`, which follows on `before`."""
        goals = list(self._goals(facts, before, state, held_before))
        signatures, failed = self._portfolio.space.signatures, dict[_Claim, list[bool]]()
        for goal in goals:
            if any(wrong := _wrong(goal, signatures, signatures.where(assumed + goal.when))):
                failed.setdefault(goal.claim, wrong)
        for goal in () if failed else goals:
            if goal.claim in failed:
                continue
            answer = self._decide(goal.claim.name, goal.left, goal.right, assumed + goal.when)
            if not isinstance(answer, Holds):
                failed[goal.claim] = self._blamed(goal, answer)
        # Under its next guard a fact says something else, which may be what the others need.
        guarded = (claim for claim in failed if claim.guard != TRUE)
        retried = [c for c in guarded if any(len(facts.equalities[s]) > 1 for s in c.states)]
        for claim in retried or failed:
            _give_up(facts, claim, failed[claim])
        return not failed

    def _blamed(self, goal: _Goal, answer: Fails | None) -> list[bool]:
        """The bits that a counterexample shows to be wrong, or else all that may be."""
        if answer:
            variables = self._graph.support(goal.left + goal.right)
            given = {bit: EVERY_LANE * (bit in answer.true_variables) for bit in variables}
            if any(wrong := _wrong(goal, Signatures(self._graph, given), 1)):
                return wrong
        return [a != b for a, b in zip(goal.left, goal.right, strict=True)]

    def _goals(
        self, facts: Invariants, before: State, state: State, held_before: bool
    ) -> Iterator[_Goal]:
        """Logic of registers is taken case by case, as no engine sees through their enables."""
        graph = self._graph
        earlier, now = Substitution(graph, before), Substitution(graph, state)
        for claim in self._claims(facts):
            if not claim.has_logic:
                goals = [_Goal(claim, now.word(claim.left), now.word(claim.right))]
            else:
                read, goals = graph.support(claim.left + claim.right), []
                step = Transition(earlier.word(read), now.word(read))
                for case in by_enables(graph, step):
                    if not (held_before and case.before == case.after):
                        then = Substitution(graph, dict(zip(read, case.after, strict=True))).word
                        goals.append(_Goal(claim, then(claim.left), then(claim.right), case.when))
            yield from (goal for goal in goals if goal.left != goal.right)

    def _claims(self, facts: Invariants) -> Iterator[_Claim]:
        """One for each register and guard, since algebra proves words and not bits."""
        graph, following = self._graph, self._product.following
        yield from (_Claim(name, (), (TRUE,), (bit,)) for name, bit in facts.bounds.items())
        quiet = Substitution(graph, no_pulses(self._product)).word
        for name, (gold, gate) in facts.signals.items():
            yield _Claim(name, (), quiet(gold), quiet(gate), has_logic=True)
        words = [*registers_of(self._product)]
        named = {bit for _, word in words for bit in word}
        words += [("a clock's level", (bit,)) for bit in following if bit not in named]
        for name, word in words:
            groups: defaultdict[int, list[int]] = defaultdict(list)
            for bit in (b for b in word if b in facts.equalities and b not in facts.given):
                for guard in facts.equalities[bit][0].guards:
                    groups[guard].append(bit)
            for guard, bits in groups.items():
                values = [facts.equalities[bit][0].value for bit in bits]
                left, right = (tuple(graph.and_(guard, b) for b in w) for w in (values, bits))
                has_logic = any(graph.nodes[value >> 1][0] > VARIABLE for value in values)
                yield _Claim(f"register {name}", tuple(bits), left, right, guard, has_logic)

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

    def _holds(self, part: Problem) -> bool:
        answer = self._portfolio.decide(part.left, part.right, (), thorough=False)
        if isinstance(answer, Holds):
            self._engines |= answer.engines
        return isinstance(answer, Holds)

    def _with_parting(self, name: str) -> str:
        signal = self._portfolio.parting_signal()
        return f"{name}, where the sides part at the rewrite's signal {signal}," if signal else name

    def _suspect(self, answer: Fails | None, steps: int) -> Suspect | None:
        if answer is None:
            return None
        return Suspect(
            answer.true_variables, self._unrolling.steps_of(answer.true_variables, steps)
        )


def _wrong(goal: _Goal, signatures: Signatures, lanes: int) -> list[bool]:
    pairs = zip(signatures.of(goal.left), signatures.of(goal.right), strict=True)
    return [bool((a ^ b) & lanes) for a, b in pairs]


def _give_up(facts: Invariants, claim: _Claim, wrong: list[bool]) -> None:
    facts.bounds.pop(claim.name, None)
    facts.signals.pop(claim.name, None)
    for state, is_wrong in zip(claim.states, wrong, strict=False):
        # One of several guards goes for the whole word, which so stays a word.
        guards = facts.equalities[state][0].guards
        if is_wrong or len(guards) > 1:
            facts.give_up(state, claim.guard)
