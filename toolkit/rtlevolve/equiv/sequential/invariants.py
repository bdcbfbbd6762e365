"""Guesses at invariants. Induction keeps those that it can prove."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from rtlevolve.equiv.hints import Hints
from rtlevolve.equiv.product import ProductMachine
from rtlevolve.equiv.sequential.intervals import register_ranges
from rtlevolve.equiv.sequential.recoding import occurrences
from rtlevolve.equiv.sequential.relation import Clue, Relation, relate
from rtlevolve.equiv.sequential.retiming import Retiming, no_pulses
from rtlevolve.equiv.sequential.samples import disagreement, sample
from rtlevolve.hdl.logic.arithmetic import constant, within
from rtlevolve.hdl.logic.graph import FALSE, TRUE, Number, Word
from rtlevolve.hdl.logic.substitution import Substitution

_WIDEST_PHASE, _MOST_CONTROLLERS, _MOST_FLAGS = 4, 8, 6


class Equality(NamedTuple):
    """A state variable equals `value` whenever one of `guards` is true."""

    value: int
    guards: Word = (TRUE,)


class SignalPair(NamedTuple):
    """Logic of each side's registers, which is equal while no asynchronous reset acts."""

    gold: Word
    gate: Word


@dataclass
class Invariants:
    equalities: dict[int, list[Equality]] = field(default_factory=dict)
    """For each state variable, the guess in force and then those to fall back on."""
    bounds: dict[str, int] = field(default_factory=dict)
    """Literals over the state that are always true, by what they say."""
    signals: dict[str, SignalPair] = field(default_factory=dict)
    """Where the sides meet again after registers that hold different things."""
    given: frozenset[int] = frozenset()
    """The state variables whose guess in force has been proved by other means."""

    def copy(self) -> "Invariants":
        equalities = {state: list(options) for state, options in self.equalities.items()}
        return Invariants(equalities, dict(self.bounds), dict(self.signals), self.given)

    def clear(self) -> None:
        self.equalities.clear()
        self.bounds.clear()
        self.signals.clear()

    def give_up(self, state: int, guard: int) -> None:
        value, guards = self.equalities[state].pop(0)
        if rest := tuple(each for each in guards if each != guard):
            self.equalities[state].insert(0, Equality(value, rest))
        elif not self.equalities[state]:
            del self.equalities[state]


def registers_of(product: ProductMachine) -> Iterator[tuple[str, Word]]:
    for side in (product.gold, product.gate):
        for name, bits in side.registers.items():
            yield name, tuple(bits.values())


def matched_facts(product: ProductMachine, relation: Relation) -> Invariants:
    """The matches between registers, each under a guard if it does not hold at all times."""
    matches, samples = relation.matches, relation.samples
    facts = Invariants()
    for _, bits in registers_of(product):
        word = [bit for bit in bits if bit in matches]
        wrong = [bit for bit in word if samples[bit] != samples[matches[bit]]]
        apart = disagreement(samples, wrong, [matches[bit] for bit in wrong])
        guards = _guards(product, samples, apart, bits) if wrong else []
        for bit in word:
            options = guards if wrong and (guards or bit in wrong) else [TRUE]
            if options:
                facts.equalities[bit] = [Equality(matches[bit], (guard,)) for guard in options]
    facts.equalities |= _loaded_constants(product, relation)
    # A guard often has a twin, as ready is to valid, and the logic may test either.
    guards = [each.guards[0] for options in facts.equalities.values() for each in options]
    flags = {samples[g & ~1] ^ flip for g in set(guards) - {TRUE} for flip in (0, samples[TRUE])}
    twins = [state for state in product.following if samples[state] in flags]
    return _with_twins(facts, twins, samples)


def best_relation(product: ProductMachine, hints: Hints, first: Clue) -> Relation:
    """A register may only look like moved logic, and equal its namesake whenever it is valid."""

    def unexplained(relation: Relation) -> set[int]:
        return relation.matches.keys() - matched_facts(product, relation).equalities.keys()

    relation, gold, gate = relate(product, hints, first), product.gold, product.gate
    moved = {b for word in relation.moved for b in word if gate.flops[b].register in gold.registers}
    if not moved or moved.isdisjoint(left := unexplained(relation)):
        return relation
    by_name = relate(product, hints, Clue.NAME)
    return by_name if unexplained(by_name) < left else relation


def _loaded_constants(product: ProductMachine, relation: Relation) -> dict[int, list[Equality]]:
    """A bit that only ever loads one value, as a hidden 1 does, has it under some valid flag."""
    samples, retiming = relation.samples, Retiming(product)
    flags = [
        bit for bits in product.gold.registers.values() if len(bits) == 1 for bit in bits.values()
    ]
    flags.sort(key=lambda flag: -samples[flag].bit_count())
    found = {}
    for bit in product.gold.flops.keys() - {*relation.matches, *relation.matches.values()}:
        if (value := retiming.sticks_at(bit)) is not None:
            apart = samples[bit] ^ samples[value]
            valid = (flag for flag in flags if flag != bit and not samples[flag] & apart)
            if options := [Equality(value, (flag,)) for flag in islice(valid, _MOST_FLAGS)]:
                found[bit] = options
    return found


def with_signals(facts: Invariants, product: ProductMachine) -> Invariants:
    """Also the first signals past unmatched registers that simulation finds equal.

    Under an enable, no number of steps would flush what such registers hold.
    """
    graph, facts = product.graph, facts.copy()
    sure = {s: each[0].value for s, each in facts.equalities.items() if each[0].guards == (TRUE,)}
    loose = product.following.keys() - {*sure, *graph.support(sure.values())}
    pairs = dict(_signal_pairs(product, sure)) if loose else {}
    quiet = Substitution(graph, no_pulses(product)).word
    roots = quiet(bit for pair in pairs.values() for word in pair for bit in word)
    outside, past = graph.readers(set(product.inputs), roots), graph.readers(loose, roots)
    for name, pair in list(pairs.items()):
        nodes = {bit >> 1 for bit in quiet(pair.gold + pair.gate)}
        if nodes & outside or not nodes & past or all(2 * n in product.following for n in nodes):
            del pairs[name]
    watched = quiet(bit for pair in pairs.values() for word in pair for bit in word)
    samples, cut = sample(product, watched, from_zero=True) if pairs else {}, set[int]()
    for name, pair in sorted(pairs.items(), key=lambda item: (max(item[1].gate), item[0])):
        gold, gate = map(quiet, pair)
        is_new = any(2 * number in loose for number in graph.cone(gold + gate, cut))
        if is_new and not disagreement(samples, gold, gate):
            facts.signals[f"signal {name}"] = pair
            cut |= {bit >> 1 for bit in gold + gate}
    return facts


def _signal_pairs(
    product: ProductMachine, matches: Mapping[int, int]
) -> Iterator[tuple[str, SignalPair]]:
    """Those of one name, and what matched registers load."""
    gold, gate, loaded = product.gold, product.gate, Retiming(product).loaded
    for name in gold.signals.keys() & gate.signals.keys():
        old, new = gold.signals[name], gate.signals[name]
        yield name, SignalPair(old[: len(new)], new[: len(old)])
    for name, bits in gate.registers.items():
        if own := [bit for bit in bits.values() if matches.get(bit) in gold.flops]:
            old = tuple(loaded(matches[bit]) for bit in own)
            yield f"before {name}", SignalPair(old, tuple(map(loaded, own)))


def by_phase(facts: Invariants, product: ProductMachine, relation: Relation) -> Invariants | None:
    """Each match falls back on the states of the controller in which it holds; None with none."""
    graph, matches, samples = product.graph, relation.matches, relation.samples
    if not (control := _controller(product)):
        return None
    facts, phases, codes = facts.copy(), {}, {}
    for code, when in occurrences(samples, control).items():
        phase = graph.differ(control, constant(code, len(control))) ^ 1
        phases[phase], codes[phase] = when, code
    for _, bits in registers_of(product):
        word = [bit for bit in bits if bit in matches and matches[bit] not in control]
        apart = disagreement(samples, word, [matches[bit] for bit in word])
        if guards := tuple(phase for phase, when in phases.items() if not when & apart):
            for bit in set(word) - set(control):
                always = [] if apart else [Equality(matches[bit])]
                facts.equalities[bit] = [*always, Equality(matches[bit], guards)]
    # An accumulator that is still clear may lend its adder to other work.
    for name, indexed in product.gold.registers.items():
        bits = tuple(indexed.values())
        used = disagreement(samples, bits, (FALSE,) * len(bits))
        for phase, when in phases.items() if len(bits) > _WIDEST_PHASE and used else ():
            if not when & used:
                clear = graph.and_(phase, graph.any(bits)) ^ 1
                facts.bounds[f"{name} is 0 in state {codes[phase]}"] = clear
    return facts


def _controller(product: ProductMachine) -> Word:
    """The original's narrow register that steers itself, and the most other flops."""
    graph, following = product.graph, product.following
    loaded = Retiming(product).loaded
    words = (tuple(bits.values()) for bits in product.gold.registers.values())
    narrow = [word for word in words if 1 < len(word) <= _WIDEST_PHASE]
    steering = [word for word in narrow if set(word) <= set(graph.support(map(loaded, word)))]

    def reach(word: Word) -> int:
        roots = [following[state] for state in product.gold.flops]
        readers = graph.readers(word, roots)
        return sum(root >> 1 in readers for root in roots)

    return max(steering[:_MOST_CONTROLLERS], key=reach, default=())


def with_ranges(facts: Invariants, product: ProductMachine, hints: Hints) -> Invariants:
    facts = facts.copy()
    words = dict(reversed(list(registers_of(product))))
    hinted = {name: ends for name, ends in hints.ranges.items() if name in words}
    for name, (low, high) in (register_ranges(product) | hinted).items():
        bound = within(product.graph, Number(words[name], low < 0), low, high)
        facts.bounds[f"{name} stays within {low}..{high}"] = bound
    return facts


def with_correspondences(
    facts: Invariants, product: ProductMachine, relation: Relation
) -> Invariants:
    """Also every register bit that looks constant, or like an earlier one."""
    return _with_twins(facts, product.following, relation.samples)


def _with_twins(facts: Invariants, states: Iterable[int], samples: Mapping[int, int]) -> Invariants:
    facts = facts.copy()
    earliest: dict[int, int] = {}
    latest: dict[int, int] = {}
    for state in states:
        value = samples[state]
        if state not in facts.equalities:
            constant = {samples[FALSE]: FALSE, samples[TRUE]: TRUE}.get(value)
            options = dict.fromkeys((constant, earliest.get(value), latest.get(value)))
            if guesses := [Equality(option) for option in options if option is not None]:
                facts.equalities[state] = guesses
            for literal, seen in ((state, value), (state ^ 1, value ^ samples[TRUE])):
                earliest.setdefault(seen, literal)
                latest[seen] = literal
    return facts


def _guards(
    product: ProductMachine, samples: Mapping[int, int], apart: int, own: Word
) -> list[int]:
    """Control bits under which two words never differ, such as a valid flag. Widest first."""
    found = {}
    for side in (product.gate, product.gold):
        for bits in side.registers.values():
            for state in bits.values() if len(bits) <= 16 or side is product.gold else ():
                for flip in (0, 1):
                    when = samples[state] ^ samples[TRUE] * flip
                    if when and not when & apart and state not in own:
                        found[when] = state ^ flip
    return [found[when] for when in sorted(found, key=lambda when: -when.bit_count())[:2]]
