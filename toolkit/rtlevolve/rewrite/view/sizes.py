"""Widths and bit positions, kept as formulas in the module's parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Atom:
    """A parameter, or a constant expression that is not linear in the parameters."""

    text: str
    value: int
    least: int | None = 1
    """A bound at every sensible parameter value, if one is known."""
    meaning: Size | None = None
    """What a local parameter stands for."""


@dataclass(frozen=True)
class Size:
    """`constant + sum(count * atom)`. It prints as Verilog, and `value` is its number here."""

    constant: int = 0
    terms: tuple[tuple[Atom, int], ...] = ()

    @classmethod
    def of(cls, amount: Size | Atom | int) -> Size:
        if isinstance(amount, Atom):
            return cls(0, ((amount, 1),))
        return amount if isinstance(amount, Size) else cls(amount)

    @cached_property
    def value(self) -> int:
        return self.constant + sum(atom.value * count for atom, count in self.terms)

    @cached_property
    def expanded(self) -> Size:
        """The same, with no local parameter left in it."""
        parts = (
            (atom.meaning.expanded if atom.meaning else Size.of(atom)) * count
            for atom, count in self.terms
        )
        return sum(parts, Size(self.constant))

    @property
    def fixed(self) -> bool:
        """No parameter changes it."""
        return not self.expanded.terms

    def same(self, other: Size | int) -> bool:
        return (self - other).expanded == Size()

    def never_negative(self, facts: Iterable[Size] = ()) -> bool:
        """At every parameter value where none of `facts` is negative."""
        if self.value < 0:
            return False
        if self._evidently_not_negative():
            return True
        return any((self - fact * n)._evidently_not_negative() for fact in facts for n in (1, 2))

    def _evidently_not_negative(self) -> bool:
        least = self.expanded.constant
        for atom, count in self.expanded.terms:
            if count < 0 or atom.least is None:
                return False
            least += count * atom.least
        return least >= 0

    def __add__(self, other: Size | int) -> Size:
        other = Size.of(other)
        counts = Counter(dict(self.terms))
        counts.update(dict(other.terms))
        terms = tuple((atom, count) for atom, count in counts.items() if count)
        return Size(self.constant + other.constant, terms)

    def __mul__(self, factor: int) -> Size:
        terms = tuple((atom, count * factor) for atom, count in self.terms if factor)
        return Size(self.constant * factor, terms)

    def __sub__(self, other: Size | int) -> Size:
        return self + Size.of(other) * -1

    def __str__(self) -> str:
        if len(self.terms) > 1 and len(self.expanded.terms) < len(self.terms):
            return str(self.expanded)
        parts = [
            (count, atom.text if abs(count) == 1 else f"{abs(count)}*{atom.text}")
            for atom, count in self.terms
        ]
        if self.constant or not parts:
            parts.append((self.constant, str(abs(self.constant))))
        parts.sort(key=lambda part: part[0] < 0)
        return "".join("+-"[count < 0] + text for count, text in parts).removeprefix("+")

    @property
    def grouped(self) -> str:
        """Safe as an operand or a replication count."""
        text = str(self)
        return text if text.replace("_", "").isalnum() else f"({text})"


def widest(*sizes: Size) -> Size:
    """The largest at the stated parameters. A tie goes to the one that follows them."""
    return max(sizes, key=lambda size: (size.value, not size.fixed))


def narrowest(*sizes: Size) -> Size:
    return min(sizes, key=lambda size: size.value)
