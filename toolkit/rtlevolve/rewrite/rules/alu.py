"""Selection and control: the operations of an ALU, folded into one carry chain."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import MUX, is_settled
from rtlevolve.rewrite.view.dataflow import Assignment, Case, Expr, Guard, Module
from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.writing.draft import named
from rtlevolve.rewrite.writing.phrases import condition
from rtlevolve.rewrite.writing.statements import assigning, single_assignments
from rtlevolve.rewrite.writing.terms import Term, repeat
from rtlevolve.rewrite.writing.writer import Writer, name_for

# Truth tables of two bits: bit 2 * a + b of a table is the function's value.
_A, _B, _ALL = 0b1100, 0b1010, 0b1111
_BITWISE: dict[str, Callable[[int, int], int]] = {
    "&": int.__and__,
    "|": int.__or__,
    "^": int.__xor__,
    "~^": lambda x, y: _ALL ^ x ^ y,
}


@dataclass(frozen=True)
class _Operation:
    table: int
    """Each bit of the result, before any carry."""
    carries_on: int = 0
    """Where the table is 0, a carry starts if `a` is 1 (0b10), or if it is 0 (0b01)."""
    carry_in: int = 0

    def __str__(self) -> str:
        return f"7'b{self.table:04b}_{self.carries_on:02b}_{self.carry_in}"


@rule()
def fold_into_adder(module: Module) -> Iterator[Rewrite]:
    """case (op) a + b, a - b, a & b, a ^ b ...  ->  one truth table in front of one carry chain"""
    for case in module.statements:
        if not isinstance(case, Case) or not (arms := single_assignments(case)):
            continue
        operands = {leaf.key: leaf for arm in arms for leaf in _operands(arm.value)}
        read = [
            signal for each in (case.condition, *operands.values()) for signal in each.signals()
        ]
        if len(operands) != 2 or not all(is_settled(signal, case.process) for signal in read):
            continue
        tables = dict(zip(operands, (_A, _B), strict=True))
        operations = [found for arm in arms if (found := _operation(arm.value, tables))]
        sums = sum(each.carries_on != 0 for each in operations)
        if len(operations) == len(arms) and sums and len(arms) - sums > 2:
            yield Rewrite(
                f"Fold the {len(arms)} operations of `{arms[0].target.text}` into one adder",
                "A bitwise operation is a sum with no carries, so no result needs selecting.",
                arms[0].value.width * (sums - 1 + MUX * len(arms) / 2),
                case.span,
                functools.partial(_write_alu, case, arms, operations, list(operands.values())),
                comment="By operation: a bit's truth table, what starts a carry, the carry in",
            )


def _operands(expr: Expr) -> Iterator[Expr]:
    if expr.op in (*_BITWISE, "~", "+", "-"):
        for arg in expr.args:
            yield from _operands(arg)
    elif expr.written.op != "const":
        yield expr


def _table(expr: Expr, tables: dict[object, int]) -> int | None:
    if expr.written.op == "const":
        return 0 if expr.written.value == 0 else None
    if expr.key in tables:
        return tables[expr.key]
    found = [table for arg in expr.args if (table := _table(arg, tables)) is not None]
    if len(found) < len(expr.args) or expr.op in ("+", "-"):
        return None
    return _ALL ^ found[0] if expr.op == "~" else _BITWISE[expr.op](*found)


def _operation(expr: Expr, tables: dict[object, int]) -> _Operation | None:
    if expr.op not in ("+", "-"):
        table = _table(expr, tables)
        return None if table is None else _Operation(table)
    x, y = (_table(arg, tables) for arg in expr.args)
    if x is None or y is None or {x, y} != {_A, _B}:
        return None
    if expr.op == "+":
        return _Operation(_A ^ _B, 0b10)
    return _Operation(_ALL ^ _A ^ _B, 0b10 if x == _A else 0b01, 1)


def _write_alu(
    case: Case,
    arms: Sequence[Assignment],
    operations: Sequence[_Operation],
    operands: Sequence[Expr],
    writer: Writer,
) -> None:
    size, stem = arms[0].value.size, name_for(arms[0].value)
    control = named(writer.fresh(f"{stem}_control"), Size(7))
    tests = [f"{condition(writer, Guard(case, n))} ? " for n in range(len(case.arms))]
    was = [" ".join(str(arm.value.written.text).split()) for arm in arms]
    rows = [
        f"\t{test}{operation}{' :' if test else ';'}  // {text}"
        for test, operation, text in zip([*tests, ""], operations, was, strict=True)
    ]
    writer.lines([f"wire [6:0] {control} =", *rows], before=case.item)
    a, b = (writer.named(writer.term(each), f"{stem}_{name_for(each)}") for each in operands)

    def when(bit: int, term: Term) -> Term:
        return term & repeat(writer.bits(control, bit, 1), size)

    minterms = (when(3, ~a & ~b), when(4, ~a & b), when(5, a & ~b), when(6, a & b))
    passes = writer.wire(f"{stem}_propagate", functools.reduce(Term.__or__, minterms))
    starts = writer.wire(f"{stem}_generate", ~passes & (when(2, a) | when(1, ~a)))
    total = (passes | starts) + starts + writer.resize(writer.bits(control, 0, 1), size)
    writer.replace_text(case.span, assigning(arms[0], total))
