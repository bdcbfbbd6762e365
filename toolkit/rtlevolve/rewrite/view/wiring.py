"""Expressions that only pick bits: where each bit comes from, and which bits a test looks at."""

import re
from dataclasses import dataclass

from rtlevolve.rewrite.view.dataflow import Case, Expr, Signal

Bit = tuple[Signal, int] | int
"""A bit of a signal, or a constant."""


@dataclass(frozen=True)
class Pattern:
    """Holds where the `cared` bits of the signal are those of `value`."""

    signal: Signal
    cared: int
    value: int

    @property
    def lowest(self) -> int:
        return (self.cared & -self.cared).bit_length() - 1


def wiring(expr: Expr) -> list[Bit] | None:
    """The lowest bit first. None if the expression takes any logic."""
    if expr.op == "const":
        return None if expr.value is None else [expr.value >> n & 1 for n in range(expr.width)]
    if expr.op == "signal" and expr.signal:
        return [(expr.signal, n) for n in range(expr.width)]
    if expr.op not in ("slice", "resize", "concat", "repeat", "<<", ">>"):
        return None
    parts = [part for arg in expr.args if (part := wiring(arg)) is not None]
    if len(parts) < len(expr.args):
        return None
    bits = parts[0]
    if expr.op in ("concat", "repeat"):
        bits = [bit for part in reversed(parts) for bit in part]
        bits *= expr.width // len(bits)
    elif expr.op in ("<<", ">>"):
        if (distance := expr.args[1].written.value) is None:
            return None
        bits = [0] * min(distance, expr.width) + bits if expr.op == "<<" else bits[distance:]
    fill = bits[-1] if expr.fills_sign else 0
    return (bits[expr.low.value :] + [fill] * expr.width)[: expr.width]


def conjuncts(test: Expr) -> list[Expr]:
    test = test.written
    if test.op == "&&" or (test.op == "&" and test.width == 1):
        return [part for arg in test.args for part in conjuncts(arg)]
    return [test]


def pattern_of(test: Expr) -> Pattern | None:
    wanted: list[tuple[Bit, str]] = []
    for part in conjuncts(test):
        tested, digits = part, "1"
        if part.op == "!" or (part.op == "~" and part.width == 1):
            tested = part.args[0].written
            digits = "0" * tested.width
        elif part.op == "==" and (value := part.args[1].written.value) is not None:
            tested = part.args[0].written
            digits = f"{value:0{tested.width}b}"
        bits = wiring(tested)
        if bits is None or len(bits) != len(digits):
            return None
        wanted += zip(bits, reversed(digits), strict=True)
    return _pattern(wanted)


def pattern_of_label(case: Case, label: Expr) -> Pattern | None:
    if case.condition.written.value == 1:
        return pattern_of(label)
    bits, value = wiring(case.condition.written), label.written.value
    spelt = re.search(r"'[bB]\s*([01?zZxX_]+)$", label.written.text or "")
    if bits is None or (value is None and (not spelt or case.keyword == "case")):
        return None
    digits = spelt[1].replace("_", "") if spelt else f"{value:b}"
    digits = digits.rjust(len(bits), "0" if digits[0] in "01" else "?")
    return _pattern(list(zip(bits, reversed(digits), strict=False)))


def _pattern(wanted: list[tuple[Bit, str]]) -> Pattern | None:
    cared = [(bit, digit) for bit, digit in wanted if digit in "01"]
    places = {bit: int(digit) for bit, digit in cared if isinstance(bit, tuple)}
    signals = {signal for signal, _ in places}
    if len(signals) != 1 or len(places) < len(cared):
        return None
    ones = sum(digit << place for (_, place), digit in places.items())
    return Pattern(signals.pop(), sum(1 << place for _, place in places), ones)
