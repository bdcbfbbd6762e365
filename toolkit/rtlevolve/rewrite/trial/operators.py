"""Verilog's operators on many lanes of unsigned values."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtlevolve.rewrite.view.dataflow import Expr

Lanes = NDArray[Any]
"""One value for each lane, or a single one for all. Python integers where 62 bits are too few."""

ARITHMETIC: dict[str, Callable[[Lanes, Lanes], Lanes]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "&": operator.and_, "|": operator.or_, "^": operator.xor, "~^": lambda a, b: ~(a ^ b),
}  # fmt: skip
RELATIONS: dict[str, Callable[[Lanes, Lanes], Lanes]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


def ones(width: int) -> int:
    return (1 << width) - 1


def as_number(bits: Lanes, width: int, signed: bool) -> Lanes:
    return bits - (bits >> (width - 1) << width) if signed else bits


def as_bit(truth: Lanes, like: Lanes) -> Lanes:
    return truth.astype(np.int64).astype(like.dtype)


def apply(expr: Expr, values: Sequence[Lanes]) -> Lanes:
    """The operator at the root of `expr`, given its operands. The caller cuts it to width."""
    op, args, a, b = expr.op, expr.args, values[0], values[-1]
    if op in ARITHMETIC:
        return ARITHMETIC[op](a, b)
    if op in RELATIONS:
        signed, width = args[0].signed and args[1].signed, args[0].width
        return as_bit(RELATIONS[op](as_number(a, width, signed), as_number(b, width, signed)), a)
    match op:
        case "resize":
            return as_number(a, args[0].width, expr.fills_sign)
        case "?:":
            return np.where(a != 0, values[1], b)
        case "~" | "neg":
            return ~a if op == "~" else -a
        case "<<":
            return np.left_shift(a, np.minimum(b, expr.width))
        case ">>" | ">>>":
            return as_number(a, expr.width, expr.signed and op == ">>>") >> np.minimum(
                b, expr.width
            )
        case "/" | "%":
            return _divided(op, *(as_number(each, expr.width, expr.signed) for each in values))
        case "slice":
            return a >> expr.low.value
        case "index":
            return np.asarray(a >> np.minimum(np.maximum(b + expr.low.value, 0), args[0].width))
        case "repeat":
            return np.asarray(a * (ones(expr.width) // ones(args[0].width)))
        case "concat":
            for part, value in zip(args[1:], values[1:], strict=True):
                a = a << part.width | value
            return np.asarray(a)
    return as_bit(_logical(op, a, b, args[0].width), a)


def _divided(op: str, a: Lanes, b: Lanes) -> Lanes:
    quotient = abs(a) // np.maximum(abs(b), 1)
    quotient = np.where((a < 0) != (b < 0), -quotient, quotient)
    return np.asarray(quotient if op == "/" else a - quotient * b)


def _logical(op: str, a: Lanes, b: Lanes, width: int) -> Lanes:
    truth: Lanes
    if op in ("&&", "||"):
        truth = (a != 0) & (b != 0) if op == "&&" else (a | b) != 0
    elif op.endswith("^"):
        truth = np.array([int(each).bit_count() % 2 == 1 for each in a])
    else:
        truth = a == ones(width) if op.endswith("&") else a != 0
    return ~truth if op == "!" or "~" in op else truth
