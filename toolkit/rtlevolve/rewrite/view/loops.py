"""`for` loops that count by one between constant bounds."""

from dataclasses import dataclass

from rtlevolve.rewrite.view.dataflow import Assignment, Expr, Loop, Signal
from rtlevolve.rewrite.view.sizes import Size

_LAST_FROM_BOUND = {("<", 1): -1, ("<=", 1): 0, (">", -1): 1, (">=", -1): 0}


@dataclass(frozen=True)
class Counting:
    counter: Signal
    first: Size
    last: Size
    step: int

    @property
    def turns(self) -> Size:
        return (self.last - self.first) * self.step + 1


def counting(loop: Loop) -> Counting | None:
    step = loop.step[0] if len(loop.step) == 1 else None
    if not isinstance(step, Assignment) or (counter := step.target.signal) is None:
        return None
    starts = [each for each in loop.start or counter.drivers if isinstance(each, Assignment)]
    first, moved = starts[0].value.written.amount, linear(step.value, counter)
    test = loop.condition.written
    if first is None or moved is None or len(test.args) != 2 or not moved[0].fixed:
        return None
    bound, short = test.args[1].written.amount, _LAST_FROM_BOUND.get((test.op, moved[0].value))
    if bound is None or short is None or test.args[0].written.signal is not counter:
        return None
    return Counting(counter, first, bound + short, moved[0].value) if moved[1] == 1 else None


def linear(expr: Expr, counter: Signal) -> tuple[Size, int] | None:
    """The expression as a constant plus a multiple of the counter."""
    expr = expr.written
    if expr.op == "const" and expr.amount is not None:
        return expr.amount, 0
    if expr.op == "signal" and expr.signal is counter:
        return Size(), 1
    if expr.op not in ("+", "-"):
        return None
    a, b = (linear(arg, counter) for arg in expr.args)
    sign = 1 if expr.op == "+" else -1
    return (a[0] + b[0] * sign, a[1] + b[1] * sign) if a and b else None
