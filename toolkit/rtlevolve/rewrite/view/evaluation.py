"""Works out expressions on sample values, to suggest facts that the gate then has to prove."""

import functools
import operator
import random
from collections.abc import Callable, Iterable, Mapping

from rtlevolve.rewrite.view.dataflow import Case, Expr, Guard, Signal
from rtlevolve.rewrite.view.ranges import Range, Ranges

Samples = list[int]
"""An expression's bits in each sample, as unsigned numbers."""

_BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "&": operator.and_, "|": operator.or_, "^": operator.xor, "~^": lambda a, b: ~(a ^ b),
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
    "&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b),
    "/": lambda a, b: b and abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1),
    "%": lambda a, b: b and abs(a) % abs(b) * (-1 if a < 0 else 1),
}  # fmt: skip


class UndeterminedError(Exception):
    """The value depends on something that was not given."""


class Evaluation:
    """`given` holds the samples of some expressions, by their `key`.

    Other inputs and registers are drawn at random from `ranges` if that is given.
    """

    def __init__(
        self, count: int, given: Mapping[object, Samples], ranges: Ranges | None = None
    ) -> None:
        self._count = count
        self._known = dict(given)
        self._ranges = ranges
        self._open: set[Signal] = set()
        self._random = random.Random(0)

    def of(self, expr: Expr) -> Samples:
        if expr.key not in self._known:
            mask = (1 << expr.width) - 1
            self._known[expr.key] = [value & mask for value in self._compute(expr)]
        return self._known[expr.key]

    def numbers(self, expr: Expr, signed: bool | None = None) -> list[int]:
        if not (expr.signed if signed is None else signed):
            return self.of(expr)
        return [signed_value(bits, expr.width) for bits in self.of(expr)]

    def holds(self, guards: Iterable[Guard]) -> list[bool]:
        rows = [self._holds(guard) for guard in guards]
        return [all(row[n] for row in rows) for n in range(self._count)]

    def _holds(self, guard: Guard) -> list[bool]:
        tested, case = self.of(guard.condition), guard.decision
        if not isinstance(case, Case):
            return [bool(value) != bool(guard.arm) for value in tested]
        taken = [len(case.arms)] * self._count
        for place, arm in reversed(list(enumerate(case.arms))):
            for label in map(self.of, arm.labels):
                taken = [
                    place if a == b else t for a, b, t in zip(tested, label, taken, strict=True)
                ]
        return [place == guard.arm for place in taken]

    def _compute(self, expr: Expr) -> Iterable[int]:
        args, width = expr.args, expr.width
        match expr.op:
            case "const" if expr.value is not None:
                return [expr.value] * self._count
            case "signal" if expr.signal and expr.signal not in self._open:
                if (value := expr.signal.definition or expr.signal.choice) is not None:
                    self._open.add(expr.signal)
                    samples = self.of(value)
                    self._open.remove(expr.signal)
                    return samples
            case "resize":
                return self.numbers(args[0], expr.fills_sign)
            case "slice":
                return (bits >> expr.low.value for bits in self.of(args[0]))
            case "concat" | "repeat":
                parts = args * (width // args[0].width) if expr.op == "repeat" else args
                return functools.reduce(self._append, parts, [0] * self._count)
            case "neg" | "~":
                return (-bits - (expr.op == "~") for bits in self.of(args[0]))
            case "?:":
                return (a if test else b for test, a, b in zip(*map(self.of, args), strict=True))
            case "<<" | ">>" | ">>>":
                shifted = self.numbers(args[0], expr.signed and expr.op == ">>>")
                shift = operator.lshift if expr.op == "<<" else operator.rshift
                return map(shift, shifted, (min(by, width) for by in self.of(args[1])))
            case op if op in _BINARY:
                return map(_BINARY[op], self.numbers(args[0]), self.numbers(args[1]))
            case op if op == "!" or op.startswith("reduce"):
                return (_reduced(op, bits, args[0].width) for bits in self.of(args[0]))
        if self._ranges is None:
            raise UndeterminedError(expr.text)
        values = self._ranges.of(expr).tightest(width)
        return [draw(values, self._random) for _ in range(self._count)]

    def _append(self, high: Samples, part: Expr) -> Samples:
        return [a << part.width | b for a, b in zip(high, self.of(part), strict=True)]


def draw(values: Range, chance: random.Random) -> int:
    """Uniform, or near zero, a power of two or an end of the range."""
    kind = chance.random()
    if kind < 0.4:
        return chance.randint(values.low, values.high)
    bits = chance.randint(0, values.bits)
    near = chance.getrandbits(bits) if kind < 0.75 else (1 << bits) + chance.randint(-2, 1)
    near = ~near if values.signed and chance.random() < 0.5 else near
    return min(max(near, values.low), values.high)


def signed_value(bits: int, width: int) -> int:
    return bits - (bits >> width - 1 << width)


def cone(expr: Expr, depth: int = 8) -> list[Expr]:
    """The expression and what feeds it, through so many wires; the nearest first."""
    found, layer = [], [expr]
    seen: set[Signal] = set()
    for _ in range(depth):
        nodes = [node for root in layer for node in root.walk()]
        found += nodes
        signals = [s for s in dict.fromkeys(node.signal for node in nodes) if s and s not in seen]
        seen.update(signals)
        layer = [value for signal in signals if (value := signal.definition or signal.choice)]
    return found


def _reduced(op: str, bits: int, width: int) -> bool:
    plain = {"&": bits == (1 << width) - 1, "^": bits.bit_count() % 2 == 1}.get(op[-1], bits != 0)
    return plain != (op == "!" or "~" in op)
