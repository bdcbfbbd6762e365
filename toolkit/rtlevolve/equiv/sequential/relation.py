"""Works out which registers of the rewrite stand for which of the original, and how they start."""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from rtlevolve.equiv.hints import Hints, hinted_value
from rtlevolve.equiv.product import ProductMachine, Side
from rtlevolve.equiv.sequential.recoding import recoded
from rtlevolve.equiv.sequential.retiming import Guess, Retiming, fields, no_pulses
from rtlevolve.equiv.sequential.samples import disagreement, is_settled, sample
from rtlevolve.hdl.logic.arithmetic import resize
from rtlevolve.hdl.logic.graph import FALSE, RESULT, TRUE, Word
from rtlevolve.hdl.logic.substitution import Substitution

_LEAST_AGREEMENT = 0.2
_FEWEST_READS = 64
_SAME_NAME = "registers of the same name start equal"
_RENAMED = "renamed registers start equal"
_MOVED = "moved registers start as the logic moved across them"
_EXTENDED = "dropped bits start as their extension"
_CONSTANT = "constant registers start at their value"


@dataclass(frozen=True)
class Relation:
    matches: Mapping[int, int]
    """State variables, and the logic over other state that each is expected to equal."""
    start: Mapping[int, int]
    """Each state variable at power-up, in terms of those that may hold anything."""
    notes: tuple[str, ...]
    moved: tuple[Word, ...]
    """The rewrite's registers, or fields of them, that stand for logic of the original."""
    samples: dict[int, int]
    hint_fates: str
    """What became of each hinted register, to end an undecided answer with."""

    @property
    def new_power_up_states(self) -> bool:
        return bool(self.moved)


class Clue(Enum):
    """What is trusted first, of a register that differs from its namesake or has none."""

    READERS = "what reads it"
    LOADS = "what it loads"
    NAME = "its name"


def relate(product: ProductMachine, hints: Hints, first: Clue = Clue.READERS) -> Relation:
    matcher = _RegisterMatcher(product)
    retiming = Retiming(product, matcher.is_open)
    matcher.match_names(only_if_equal=True)
    matcher.match_recoded()
    matcher.match_aliases()
    if first is Clue.LOADS:
        matcher.match_fields(retiming.by_loads, only_if_equal=True)
    elif first is Clue.NAME:
        matcher.match_names(only_if_equal=False)
    matcher.match_fields(retiming.by_readers, only_if_equal=True)
    matcher.match_renamed(only_if_whole=True)
    # Likeness alone comes last: a skid register is often like the one that it feeds.
    for only_if_equal in (True, False):
        matcher.match_fields(retiming.by_readers, only_if_equal=False)
        matcher.match_moved(hints, only_if_equal=only_if_equal)
        matcher.match_fields(retiming.by_loads, only_if_equal=True)
    matcher.match_fields(retiming.by_readers, only_if_equal=False)
    matcher.match_renamed(only_if_whole=False)
    matcher.match_names(only_if_equal=False)
    matcher.match_dropped()
    return matcher.relation(hints)


def start_of(
    product: ProductMachine, matches: Mapping[int, int], declared: Mapping[int, int]
) -> dict[int, int]:
    """A declared value outranks a match, and never passes to a register that declares none."""
    related = {
        state: value
        for state, value in matches.items()
        if state not in declared and declared.keys().isdisjoint(product.graph.support([value]))
    }
    return {
        **{state: state for state in product.following},
        **resolved(product, related),
        **declared,
    }


def resolved(product: ProductMachine, matches: Mapping[int, int]) -> dict[int, int]:
    """The matches in terms of unmatched variables alone. They must hold no cycle."""
    result = dict(matches)
    while True:
        values = Substitution(product.graph, result).word(result.values())
        if values == tuple(result.values()):
            return result
        result = dict(zip(result, values, strict=True))


class _RegisterMatcher:
    def __init__(self, product: ProductMachine) -> None:
        self._product, self._gold, self._gate = product, product.gold, product.gate
        self._samples = sample(product, tuple(product.following), from_zero=True)
        self._matches: dict[int, int] = {}
        self._claimed: set[int] = set()
        self._notes: dict[str, list[str]] = defaultdict(list)
        self._moved: list[Word] = []
        self._in_fields: set[int] = set()

    def match_names(self, *, only_if_equal: bool) -> None:
        for name, bits in self._gate.registers.items():
            same = self._gold.registers.get(name, {})
            pairs = [
                (bits[i], same[i]) for i in bits if i in same and self.is_open(bits[i], same[i])
            ]
            if pairs and not (only_if_equal and self._differ(pairs)):
                self._pair(pairs, _SAME_NAME, "")

    def match_recoded(self) -> None:
        """The original starts in the state that the rewrite's code stands for."""
        gold, gate = dict(self._open_words(self._gold)), dict(self._open_words(self._gate))
        for name in sorted(gold.keys() & gate.keys()):
            old, new = gold[name], gate[name]
            flushed = sample(self._product, (*old, *new), from_zero=False)
            if value := recoded(self._product.graph, flushed, old, new):
                self._matches.update(zip(old, value, strict=True))
                self._claimed.update(new)
                self._notes["recoded registers start in the same state"].append(name)

    def match_aliases(self) -> None:
        """Registers that drive signals of one name. Values alone cannot tell twins apart."""
        gold, gate = self._gold, self._gate
        for name in sorted(gold.signals.keys() & gate.signals.keys()):
            both = zip(gate.signals[name], gold.signals[name], strict=False)
            pairs = [(new, old) for new, old in both if new > TRUE or old > TRUE]
            if all(a in gate.flops and b in gold.flops for a, b in pairs) and not self._differ(
                pairs
            ):
                for new, old in pairs:
                    self._rename(new, old)

    def match_fields(
        self, guess: Callable[[Side, Mapping[int, int]], Iterator[Guess]], *, only_if_equal: bool
    ) -> None:
        """Each match is a ground for more guesses, so a pipeline is matched stage by stage."""
        count = -1
        while count < (count := len(self._matches)):
            for side, other in ((self._gate, self._gold), (self._gold, self._gate)):
                if not any(self._open_words(side)):
                    continue
                guesses = [
                    each
                    for each in guess(side, self._equals(side))
                    if self._is_logic_of(other, each.value)
                ]
                values = self._confirmed(guesses, only_if_equal) if guesses else {}
                for name, word in list(self._open_words(side)):
                    self._match_field(side, name, {b: values[b] for b in word if b in values})

    def _confirmed(self, guesses: list[Guess], only_if_equal: bool) -> dict[int, int]:
        """Those that running makes true from any start: always, or else whenever they are read."""
        seen = sample(
            self._product, tuple(bit for each in guesses for bit in each), from_zero=False
        )
        values = {}
        for state, value, when in reversed(guesses):
            read = seen[TRUE if only_if_equal or seen[when].bit_count() < _FEWEST_READS else when]
            if is_settled(seen[state] ^ seen[value], read):
                values[state] = value
        return values

    def _match_field(self, side: Side, name: str, values: Mapping[int, int]) -> None:
        """Constants and second copies count only beside logic, as its extension."""
        following = self._product.following
        values = {a: b for a, b in values.items() if not self._reads((b,), (a,))}
        has_logic = any(value > TRUE and value not in following for value in values.values())
        moved = {}
        for state, value in values.items():
            if value in following and self.is_open(value):
                self._rename(*((state, value) if side is self._gate else (value, state)))
            elif has_logic:
                moved[state] = self._matches[state] = value
        self._in_fields.update(state for state in values if not self.is_open(state))
        if moved:
            self._notes[_MOVED].append(name)
            self._moved += fields(self._product.graph, moved) if side is self._gate else []

    def match_renamed(self, *, only_if_whole: bool) -> None:
        """One for one, so the rewrite gains no power-up state."""
        by_value: defaultdict[int, list[tuple[str, int]]] = defaultdict(list)
        for name, word in self._open_words(self._gold):
            for position, bit in enumerate(word):
                by_value[self._samples[bit]].append((name, position))
        gold = dict(self._open_words(self._gold))
        for name, word in list(self._open_words(self._gate)):
            # A bit or two of a moved register may equal the original's by chance.
            if only_if_whole and not all(by_value[self._samples[bit]] for bit in word):
                continue
            options = dict.fromkeys(
                (other, position - own)
                for own, bit in enumerate(word)
                for other, position in by_value[self._samples[bit]][:64]
            )
            # Whole runs first, so that each bit goes to its own place and not to a sign's copy.
            runs = [(self._run(word, gold[other], shift), shift, other) for other, shift in options]
            for run, _, other in sorted(runs, key=lambda r: (-len(r[0]), abs(r[1]), r[2])):
                pairs = [pair for pair in run if self.is_open(*pair)]
                if any(self._samples[bit] for bit, _ in pairs):
                    self._pair(pairs, _RENAMED, f"{name} = {other}")

    def match_moved(self, hints: Hints, *, only_if_equal: bool) -> None:
        """Only where running brings the two together from any start, as true retiming does."""
        for side, other in ((self._gate, self._gold), (self._gold, self._gate)):
            words = [
                (name, whole)
                for name, word in self._open_words(side)
                for whole in [tuple(side.registers[name].values())]
                if self._in_fields.issuperset(set(whole) - set(word))
                and not self._is_read_by_match(word)
            ]
            if not words or not (logic := self._logic_of_state(other, hints)):
                continue
            watched = (*(bit for _, w in words for bit in w), *(bit for w in logic for bit in w))
            flushed = sample(self._product, watched, from_zero=False)
            for name, word in words:
                value = _closest(flushed, word, [side.flops[bit].position for bit in word], logic)
                if not value or self._reads(value, word):
                    continue
                if only_if_equal and not is_settled(
                    disagreement(flushed, word, value), flushed[TRUE]
                ):
                    continue
                same = tuple(other.registers.get(name, {}).values())
                if not self.is_open(*word):
                    rest = {a: b for a, b in zip(word, value, strict=True) if self.is_open(a)}
                    self._match_field(side, name, rest)
                elif value == same and side is self._gate and self.is_open(*same):
                    # Not moved: it only loads at other times.
                    self._pair(list(zip(word, same, strict=True)), _SAME_NAME, "")
                else:
                    self._matches.update(zip(word, value, strict=True))
                    self._notes[_MOVED].append(name)
                    self._moved += [word] * (side is self._gate)

    def match_dropped(self) -> None:
        """Bits that only the original has. It can power up so, whatever the rewrite holds."""
        kept = {self._samples[bit]: bit for bit in sorted(self._claimed, reverse=True)}
        for name, bits in self._gold.registers.items():
            narrowed, top = not self._claimed.isdisjoint(bits.values()), None
            for bit in bits.values():
                value = self._samples[bit]
                if not self.is_open(bit):
                    top = bit
                elif (stuck := self._product.following[bit]) <= TRUE:
                    self._drop(name, bit, stuck, _CONSTANT)
                elif value in (self._samples[FALSE], self._samples[TRUE]):
                    self._drop(name, bit, int(value != 0), _EXTENDED if narrowed else _CONSTANT)
                elif top is not None and value == self._samples[top]:
                    self._drop(name, bit, top, _EXTENDED)
                elif value in kept and value:
                    self._drop(name, bit, kept[value], "merged registers start as their twins")

    def relation(self, hints: Hints) -> Relation:
        product, samples = self._product, self._samples
        start = start_of(product, self._matches, product.declared)
        if logic := tuple(value for value in self._matches.values() if value not in samples):
            # Logic of zeros need not be zero, so the run is made again from a related start.
            zeros = Substitution(product.graph, dict.fromkeys(start, FALSE)).word(start.values())
            ones = tuple(state for state, bit in zip(start, zeros, strict=True) if bit == TRUE)
            samples = sample(product, (*product.following, *logic), from_zero=True, ones=ones)
        notes = tuple(_note(text, names) for text, names in self._notes.items())
        fates = "".join(f"; {self._fate(*hint)}" for hint in hints.registers.items())
        return Relation(self._matches, start, notes, tuple(self._moved), samples, fates)

    def _fate(self, name: str, text: str) -> str:
        sides = (self._gate, self._gold)
        words = [tuple(side.registers[name].values()) for side in sides if name in side.registers]
        if not words:
            return f"the hint for {name} was not used, as no output reads a register of that name"
        if not any(hinted_value(self._product.graph, side, text) for side in sides):
            return f"the hint for {name} was not used, as neither side can evaluate it"
        if all(any(map(self.is_open, word)) for word in words):
            return f"the hint for {name} was not used, as simulation contradicts it"
        return f"the hinted register {name} was matched"

    def is_open(self, *bits: int) -> bool:
        return not any(bit in self._matches or bit in self._claimed for bit in bits)

    def _open_words(self, side: Side) -> Iterator[tuple[str, Word]]:
        for name, bits in side.registers.items():
            if word := tuple(filter(self.is_open, bits.values())):
                yield name, word

    def _equals(self, side: Side) -> dict[int, int]:
        """The side's matched state, in terms of the other's."""
        twins = {b: a for a, b in self._matches.items() if b in side.flops and a not in side.flops}
        return twins | {a: b for a, b in self._matches.items() if a in side.flops}

    def _is_logic_of(self, side: Side, value: int) -> bool:
        return all(bit in side.flops for bit in self._product.graph.support([value]))

    def _rename(self, new: int, old: int) -> None:
        if self.is_open(new, old) and not self._reads((old,), (new,)):
            ours, theirs = self._gate.flops[new], self._gold.flops[old]
            if (ours.register, ours.index) == (theirs.register, theirs.index):
                self._pair([(new, old)], _SAME_NAME, "")
            else:
                self._pair([(new, old)], _RENAMED, f"{ours.register} = {theirs.register}")
            self._in_fields.update((new, old))

    def _differ(self, pairs: list[tuple[int, int]]) -> bool:
        return any(self._samples[a] != self._samples[b] for a, b in pairs)

    def _run(self, word: Word, other: Word, shift: int) -> list[tuple[int, int]]:
        pairs = [
            (bit, other[i + shift]) for i, bit in enumerate(word) if 0 <= i + shift < len(other)
        ]
        return [pair for pair in pairs if not self._differ([pair])]

    def _pair(self, pairs: list[tuple[int, int]], note: str, name: str) -> None:
        self._matches.update(pairs)
        self._claimed.update(gold for _, gold in pairs)
        self._notes[note] += [name] * bool(name)

    def _drop(self, name: str, bit: int, value: int, note: str) -> None:
        if not self._reads((value,), (bit,)):
            self._matches[bit] = value
            self._notes[note].append(name)

    def _reads(self, value: Word, variables: Word) -> bool:
        """Whether a value depends on the variables, through the matches so far."""
        seen: set[int] = set()
        while found := set(self._product.graph.support(value)) - seen:
            seen |= found
            value = tuple(self._matches[bit] for bit in found if bit in self._matches)
        return not seen.isdisjoint(variables)

    def _is_read_by_match(self, word: Word) -> bool:
        moved = tuple(value for value in self._matches.values() if value not in self._claimed)
        return self._reads(moved, word)

    def _logic_of_state(self, side: Side, hints: Hints) -> list[Word]:
        """The side's words that depend on its registers alone, while no reset is asserted."""
        product, graph = self._product, self._product.graph
        numbers = [hinted_value(graph, side, text) for text in hints.registers.values()]
        words = [(*n.bits, *resize(n.bits, len(n.bits) + 1, n.signed)[-1:]) for n in numbers if n]
        words += [*side.signals.values(), *(tuple(r.values()) for r in side.registers.values())]
        roots = [product.following[state] for state in side.flops]
        cone = graph.cone([*roots, *(bit for word in words for bit in word)])
        for index in sorted({graph.nodes[n][2] for n in cone if graph.nodes[n][0] == RESULT}):
            operation = graph.operations[index]
            words += (operation.result.bits, operation.left.bits, operation.right.bits)
        words = list(dict.fromkeys(map(Substitution(graph, no_pulses(product)).word, words)))
        roots = [bit for word in words for bit in word]
        outside = graph.readers(set(graph.support(roots)) - side.flops.keys(), roots)
        return [w for w in words if w and not any(bit >> 1 in outside for bit in w)]


def _closest(
    samples: dict[int, int], word: Word, positions: list[int], logic: list[Word]
) -> Word | None:
    """The logic may line up with the bits that are read, or with the register as declared."""
    layouts = dict.fromkeys((tuple(range(len(word))), tuple(positions)))
    values = (
        tuple(bits[place] for place in layout)
        for layout in layouts
        for option in logic
        for signed in (False, True)
        for bits in [resize(option, layout[-1] + 1, signed)]
    )
    best = max(values, key=lambda value: _agreement(samples, word, value))
    return best if _agreement(samples, word, best) else None


def _agreement(samples: dict[int, int], word: Word, value: Word) -> int:
    """In how many samples they are equal and not zero; 0 if in too few to mean anything."""
    active = functools.reduce(operator.or_, (samples[bit] for bit in word), 0)
    wrong = disagreement(samples, word, value)
    right = (active & ~wrong).bit_count()
    if len(word) > 3:
        return right if right > _LEAST_AGREEMENT * active.bit_count() else 0
    # A few bits agree by chance, so they must agree nearly always.
    return right if wrong.bit_count() < samples[TRUE].bit_count() // 10 else 0


def _note(text: str, names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - 4} more" * (len(names) > 4)
    return f"{text}: {', '.join(names[:4])}{more}" if names else text
