"""Guesses at invariants. Induction keeps those that it can prove."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rtlevolve.equiv.hints import Hints
from rtlevolve.equiv.product import ProductMachine
from rtlevolve.equiv.sequential.intervals import register_ranges
from rtlevolve.equiv.sequential.relation import Relation
from rtlevolve.equiv.sequential.samples import disagreement
from rtlevolve.hdl.logic.arithmetic import within
from rtlevolve.hdl.logic.graph import FALSE, TRUE, Number, Word


class Equality(NamedTuple):
    """A state variable equals `value` whenever `guard` is true."""

    value: int
    guard: int = TRUE


@dataclass
class Invariants:
    equalities: dict[int, list[Equality]] = field(default_factory=dict)
    """For each state variable, the guess in force and then those to fall back on."""
    bounds: dict[str, int] = field(default_factory=dict)
    """Literals over the state that are always true, by what they say."""

    def copy(self) -> "Invariants":
        return Invariants({k: list(v) for k, v in self.equalities.items()}, dict(self.bounds))

    def clear(self) -> None:
        self.equalities.clear()
        self.bounds.clear()

    def give_up(self, state: int) -> None:
        del self.equalities[state][0]
        if not self.equalities[state]:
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
                facts.equalities[bit] = [Equality(matches[bit], guard) for guard in options]
    # A guard often has a twin, as ready is to valid, and the logic may test either.
    guards = [each.guard for options in facts.equalities.values() for each in options]
    flags = {samples[g & ~1] ^ flip for g in set(guards) - {TRUE} for flip in (0, samples[TRUE])}
    twins = [state for state in product.following if samples[state] in flags]
    return _with_twins(facts, twins, samples)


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
