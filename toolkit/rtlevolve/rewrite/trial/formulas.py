"""Searches for one operator over existing signals that has given values in the samples."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtlevolve.rewrite.trial.bench import Bench
from rtlevolve.rewrite.trial.operators import ARITHMETIC, RELATIONS, Lanes, as_number, ones
from rtlevolve.rewrite.view.cones import GATE, MUX, XOR
from rtlevolve.rewrite.view.dataflow import Signal
from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.writing.phrases import product
from rtlevolve.rewrite.writing.terms import Term, choose
from rtlevolve.rewrite.writing.writer import Writer

_AREA_PER_BIT = {"+": 1.0, "-": 1.0, "&": GATE, "|": GATE, "^": XOR}
_GLANCE = 6


@dataclass(frozen=True)
class Formula:
    shown: str
    operands: tuple[Signal, ...]
    area: float
    write: Callable[[Writer], Term]
    op: str = ""


class Search:
    """Formulas whose low `size` bits are `wanted` in the samples where `cared` holds."""

    def __init__(self, bench: Bench, wanted: Lanes, size: Size, cared: Lanes) -> None:
        self._bench, self._size, self._cared = bench, size, cared
        self._mask = ones(size.value)
        self._wanted = wanted[cared] & self._mask
        self._numbers: dict[Signal, Lanes] = {}

    @property
    def conclusive(self) -> bool:
        """Whether the values vary enough for a match to mean anything."""
        _, counts = np.unique(self._wanted, return_counts=True)
        return len(counts) > 1 and len(self._wanted) - int(counts.max()) >= 16

    def formulas(self, pool: Sequence[Signal]) -> Iterator[Formula]:
        yield from self._copies(pool)
        if self._size.value == 1:
            yield from self._logical([each for each in pool if each.size.value == 1])
            yield from self._relations([each for each in pool if each.size.value > 1])
        else:
            yield from self._arithmetic(pool)
            yield from self._products(pool)
            yield from self._selections(pool)

    def _number(self, signal: Signal) -> Lanes:
        if signal not in self._numbers:
            bits = self._bench.of(signal)[self._cared]
            self._numbers[signal] = as_number(bits, signal.size.value, signal.signed)
        return self._numbers[signal]

    def _is(self, compute: Callable[..., Lanes], *operands: Signal) -> bool:
        values = [self._number(each) for each in operands]
        glance = compute(*(value[:_GLANCE] for value in values)) & self._mask
        if (glance != self._wanted[:_GLANCE]).any():
            return False
        return bool(((compute(*values) & self._mask) == self._wanted).all())

    def _term(self, writer: Writer, signal: Signal) -> Term:
        return writer.resize(writer.signal(signal), self._size, signal.signed)

    def _copies(self, pool: Sequence[Signal]) -> Iterator[Formula]:
        for a in pool:
            if self._is(lambda x: x, a):
                yield Formula(a.name, (a,), 0, functools.partial(self._term, signal=a))
            elif self._is(np.invert, a):
                yield Formula(f"~{a.name}", (a,), 0, functools.partial(self._inverse, a))

    def _inverse(self, a: Signal, writer: Writer) -> Term:
        return self._term(writer, a).unary("!" if self._size.same(1) else "~")

    def _logical(self, bits: Sequence[Signal]) -> Iterator[Formula]:
        def write(a: Signal, b: Signal, op: str, negated: bool, writer: Writer) -> Term:
            term = writer.signal(a).binary(op if op == "^" else op * 2, writer.signal(b))
            return term.unary("!") if negated else term

        for (a, b), op in itertools.product(itertools.combinations(bits, 2), "&|^"):
            for negated in (False, True):
                if self._is(
                    lambda x, y, op=op, flip=int(negated): ARITHMETIC[op](x, y) ^ flip, a, b
                ):
                    shown = f"{a.name} {op} {b.name}"
                    writing = functools.partial(write, a, b, op, negated)
                    yield Formula(f"!({shown})" if negated else shown, (a, b), GATE, writing, op)

    def _relations(self, words: Sequence[Signal]) -> Iterator[Formula]:
        def write(a: Signal, b: Signal, op: str, writer: Writer) -> Term:
            return writer.signal(a).binary(op, writer.signal(b))

        for (a, b), op in itertools.product(itertools.combinations(words, 2), RELATIONS):
            alike = a.size.same(b.size) and a.signed == b.signed
            if alike and self._is(lambda x, y, op=op: RELATIONS[op](x, y).astype(np.int64), a, b):
                writing = functools.partial(write, a, b, op)
                yield Formula(f"{a.name} {op} {b.name}", (a, b), 0.4 * a.size.value, writing, op)

    def _arithmetic(self, pool: Sequence[Signal]) -> Iterator[Formula]:
        def write(operands: tuple[Signal, ...], op: str, writer: Writer) -> Term:
            terms = (self._term(writer, each) for each in operands)
            return functools.reduce(lambda a, b: a.binary(op, b), terms)

        words = [each for each in pool if each.size.value > 1]
        carries = [(), *((each,) for each in pool if each.size.value == 1)][:4]
        for (a, b), op in itertools.product(itertools.permutations(words, 2), "+-*&|^"):
            if op != "-" and words.index(a) > words.index(b):
                continue
            for carry in carries if op in "+-" else [()]:
                operands = (a, b, *carry)
                if self._is(lambda *xs, op=op: functools.reduce(ARITHMETIC[op], xs), *operands):
                    rows = 0.45 * min(a.size.value, b.size.value)
                    area = self._size.value * _AREA_PER_BIT.get(op, rows)
                    shown = f" {op} ".join(each.name for each in operands)
                    yield Formula(shown, operands, area, functools.partial(write, operands, op), op)

    def _products(self, pool: Sequence[Signal]) -> Iterator[Formula]:
        """Of words that are signed whatever their declarations say, or with low bits dropped."""

        def write(a: Signal, b: Signal, signed: bool, low: int, writer: Writer) -> Term:
            whole = a.size + b.size
            if not (dropped := Size(low)).same(0) and whole.value == low + self._size.value:
                dropped = whole - self._size
            x, y = ((writer.signal(each), signed) for each in (a, b))
            found = product(writer, f"{a.name}_times_{b.name}", x, y, dropped + self._size)
            return writer.bits(found, dropped, self._size)

        words = [each for each in pool if each.size.value > 2]
        for (a, b), signed in itertools.product(itertools.combinations(words, 2), (False, True)):
            x, y = (
                as_number(self._number(each) & ones(each.size.value), each.size.value, signed)
                for each in (a, b)
            )
            spare, whole = a.size.value + b.size.value - self._size.value, x * y
            for low in range(int(signed == (a.signed and b.signed)), max(spare, 0) + 1):
                glance = whole[:_GLANCE] >> low & self._mask == self._wanted[:_GLANCE]
                if glance.all() and (whole >> low & self._mask == self._wanted).all():
                    text = " * ".join(f"$signed({s.name})" if signed else s.name for s in (a, b))
                    writing = functools.partial(write, a, b, signed, low)
                    area = 0.8 * a.size.value * b.size.value
                    yield Formula(text + f" >> {low}" * (low > 0), (a, b), area, writing, "*")

    def _selections(self, pool: Sequence[Signal]) -> Iterator[Formula]:
        """A full binary multiplexer."""

        def write(select: Signal, choices: Sequence[Signal], writer: Writer) -> Term:
            if len(set(choices)) == 1:
                return self._term(writer, choices[0])
            half, held = len(choices) // 2, Size(select.size.value)
            bit = writer.bits(replace(writer.signal(select), size=held), half.bit_length() - 1, 1)
            writer.pin(select.size)
            low, high = (write(select, each, writer) for each in (choices[:half], choices[half:]))
            return choose(bit, high, low)

        agrees = {each: (self._number(each) & self._mask) == self._wanted for each in pool}
        for select in (each for each in pool if each.size.value <= 3):
            codes = self._number(select) & ones(select.size.value)
            choices = [
                next((each for each in pool if met.any() and agrees[each][met].all()), None)
                for met in (codes == code for code in range(1 << select.size.value))
            ]
            found = [each for each in choices if each]
            if len(found) == len(choices) and len(set(found)) > 1:
                area = self._size.value * (len(found) - 1) * MUX * 0.6
                writing = functools.partial(write, select, found)
                yield Formula(f"{select.name} ? ... : ...", (select, *found), area, writing, "?:")
