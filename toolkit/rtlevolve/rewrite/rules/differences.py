"""Subtractions that also compare, and signs that an adder applies for nothing."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import GATE, MUX, is_editable
from rtlevolve.rewrite.view.dataflow import (
    COMPARISONS,
    MIRRORED,
    Assignment,
    Expr,
    Guard,
    Module,
    Signal,
)
from rtlevolve.rewrite.view.numbers import (
    Addend,
    Number,
    addends,
    is_index,
    is_sum_root,
    number,
    operand,
    operator_of,
)
from rtlevolve.rewrite.view.ranges import Range, ranges_of
from rtlevolve.rewrite.view.sizes import narrowest
from rtlevolve.rewrite.writing.phrases import (
    all_of,
    any_of,
    common_type,
    condition,
    negation,
    shown,
    total,
    value,
)
from rtlevolve.rewrite.writing.terms import Term, repeat
from rtlevolve.rewrite.writing.writer import Writer, name_for

_FEWEST_BITS = 4
_Path = tuple[Guard, ...]


@dataclass(frozen=True)
class _Signed:
    """`term`, its negative or zero: each path through a choice has the sign 1, -1 or 0."""

    term: Number
    signs: dict[_Path, int]


@rule()
def share_subtractor(module: Module) -> Iterator[Rewrite]:
    """a < b ? b - a : a - b  ->  d = a - b, whose borrow compares and whose negative is b - a"""
    groups: dict[frozenset[object], list[Expr]] = {}
    for node in module.find("-", *COMPARISONS):
        sides = [operand(arg) for arg in node.args]
        plain = all(each.constant is None and each.width >= _FEWEST_BITS for each in sides)
        if plain and is_editable(node) and not any(map(is_index, node.args)):
            groups.setdefault(frozenset(map(_identity, sides)), []).append(node)
    for nodes in (nodes for met, nodes in groups.items() if len(met) == 2):
        differences = [node for node in nodes if node.op == "-"]
        orders = [node for node in nodes if node.op not in ("-", "==", "!=")]
        if not differences:
            continue
        kept = max(differences, key=lambda d: sum(_asks(o, d) in ("<", ">=") for o in orders))
        sides = [operand(arg) for arg in (orders[0] if orders else kept).args]
        a, b = sides if _identity(sides[0]) == _identity(operand(kept.args[0])) else sides[::-1]
        served = [node for node in nodes if _serves(a, b, node) and (orders or node.op == "-")]
        forward = [node for node in served if node.op != "-" or _is_forward(node, kept)]
        width = min(a.width, b.width)
        for variant, users in (("borrow", forward), ("negative", served)):
            if kept in users and (orders if variant == "borrow" else len(served) > len(forward)):
                yield Rewrite(
                    f"Let {shown(kept)} serve {len(users) - 1} more "
                    f"{'comparison' if variant == 'borrow' else 'operation'}"
                    f"{'s' * (len(users) > 2)} of its operands",
                    "One difference tells the order, and its negative is the other difference.",
                    width * (0.5 * bool(orders) + 0.5 * (variant == "negative")),
                    kept.span,
                    functools.partial(_write_difference, a, b, kept, users),
                    variant=variant,
                )


@rule()
def add_with_sign(module: Module) -> Iterator[Rewrite]:
    """z ? c : s ? c - x : c + x  ->  c + (x & {plus} | ~x & {minus}) + minus"""
    for choice in module.choices():
        if not (choice.parent and choice.parent.op == "?:") and (found := _about_a_base(choice)):
            yield _adding(choice, [Addend(found[0])], found[1])
    for root in filter(is_sum_root, module.find("+", "-")):
        terms = addends(root, ranges_of(module))
        for term in terms:
            if signed := _signed_term(module, term, root.room.value):
                yield _adding(root, [each for each in terms if each is not term], signed)
                break


def _identity(side: Number) -> object:
    return side.expr.source.key


def _is_forward(node: Expr, kept: Expr) -> bool:
    return _identity(operand(node.args[0])) == _identity(operand(kept.args[0]))


def _asks(test: Expr, kept: Expr) -> str:
    """The comparison, with its operands in the order of the difference."""
    return test.op if _is_forward(test, kept) else MIRRORED[test.op]


def _serves(a: Number, b: Number, node: Expr) -> bool:
    """It reads the same numbers, or too few of their bits for the signs to matter."""
    same = {operand(arg).key for arg in node.args} == {a.key, b.key}
    return same or (node.op == "-" and node.room.value <= min(a.width, b.width))


def _write_difference(
    a: Number, b: Number, kept: Expr, users: Sequence[Expr], writer: Writer
) -> None:
    size = common_type([a, b])[0] + 1
    if all(node.op == "-" for node in users):
        size = narrowest(size, max((node.room for node in users), key=lambda room: room.value))
    if (holder := _holder(kept, users)) and holder.size.same(size):
        difference, users = writer.signal(holder), [node for node in users if node is not kept]
    else:
        name = _difference_name(name_for(a.expr), name_for(b.expr))
        difference = writer.wire(name, value(writer, a, size) - value(writer, b, size))
    below, differs = writer.top_bit(difference), difference.unary("|")
    answers = {"<": below, ">": negation(below).binary("&&", differs), "!=": differs}
    answers |= {">=": negation(below), "<=": below.binary("||", difference.unary("~|"))}
    answers |= {"==": difference.unary("~|")}
    for node in users:
        if node.op == "-":
            whole = writer.resize(difference, node.room, signed=True)
            writer.replace(node, whole if _is_forward(node, kept) else -whole)
        else:
            writer.replace(node, answers[_asks(node, kept)])


def _holder(kept: Expr, users: Sequence[Expr]) -> Signal | None:
    """The wire that is this difference and no more, if every user can name it."""
    owner = kept.owner
    if not isinstance(owner, Assignment) or owner.process or not owner.whole:
        return None
    (signal,) = owner.signals
    declared = signal.declaration
    if signal.definition is not kept or signal.array or not declared or not declared.span:
        return None
    for item in (node.owner.item for node in users if node is not kept and node.owner):
        if not item.sees(declared) or not item.span or item.span.start < declared.span.end:
            return None
    return signal


def _difference_name(first: str, second: str) -> str:
    """`alu_a_i` and `alu_b_i` give `alu_a_minus_b`."""
    a, b = first.split("_"), second.split("_")
    while min(len(a), len(b)) > 1 and a[-1] == b[-1]:
        del a[-1], b[-1]
    shared = 0
    while shared < min(len(a), len(b)) - 1 and a[shared] == b[shared]:
        shared += 1
    return "_".join([*a, "minus", *b[shared:]])


def _adding(expr: Expr, others: Sequence[Addend], signed: _Signed) -> Rewrite:
    bypass = 0 in signed.signs.values()
    return Rewrite(
        f"Let the adder of `{name_for(expr)}` apply the sign of {shown(signed.term.expr)}",
        "Subtracting is adding the inverse with a carry in, and skipping is adding zero.",
        expr.room.value * (1 + MUX * bypass) - signed.term.width * GATE,
        expr.span,
        functools.partial(_write_signed_sum, expr, others, signed),
    )


def _arms(expr: Expr, width: int, path: _Path = ()) -> dict[_Path, Expr]:
    """What a tree of `?:` chooses between, as far as its low `width` bits go."""
    inner = operator_of(Number(expr, False))
    if inner.op != "?:" or inner.room.value < width or len(path) > 3:
        return {path: expr}
    then, otherwise = (_arms(inner.args[n + 1], width, (*path, Guard(inner, n))) for n in (0, 1))
    return then | otherwise


def _about_a_base(choice: Expr) -> tuple[Number, _Signed] | None:
    """For a choice between `c + x`, `c - x` and `c`."""
    width = choice.room.value
    arms = {path: operator_of(Number(arm, False)) for path, arm in _arms(choice, width).items()}
    minus = next((arm for arm in arms.values() if arm.op == "-"), None)
    if minus is None or any(
        arm.op in ("+", "-") and arm.room.value < width for arm in arms.values()
    ):
        return None
    base, term = (number(arg) for arg in minus.args)
    signs = {}
    for path, arm in arms.items():
        parts = [number(arg) for arg in (arm.args if arm.op in ("+", "-") else (arm,))]
        keys = [each.key for each in parts if each.constant != 0]
        if keys == [base.key]:
            signs[path] = 0
        elif keys == [base.key, term.key] or (arm.op == "+" and keys == [term.key, base.key]):
            signs[path] = 1 if arm.op == "+" else -1
        else:
            return None
    wanted = set(signs.values()) == {-1, 0, 1} and term.constant is None
    return (base, _Signed(term, signs)) if wanted else None


def _signed_term(module: Module, addend: Addend, room: int) -> _Signed | None:
    """For an addend that is a choice between `x`, `-x` and perhaps 0."""
    chosen, signs = addend.number, {}
    terms: dict[object, Number] = {}
    for path, arm in _arms(chosen.expr, min(chosen.width, room)).items():
        negated = _negated(arm)
        if (term := number(negated or arm)).constant == 0:
            signs[path] = 0
        else:
            terms[term.key] = term
            signs[path] = -1 if bool(negated) != addend.negative else 1
    if len(terms) != 1 or not {-1, 1} <= set(signs.values()):
        return None
    (term,) = terms.values()
    values = term.range(ranges_of(module))
    both, fits = values | Range(-values.high, -values.low), Range.full(chosen.width, chosen.signed)
    return _Signed(term, signs) if chosen.width >= room or both | fits == fits else None


def _negated(expr: Expr) -> Expr | None:
    """`x`, for `-x`, `0 - x` or `~x + 1`."""
    inner = operator_of(Number(expr, False))
    if inner.room.value < expr.room.value:
        return None
    if inner.op == "neg" or (inner.op == "-" and inner.args[0].written.value == 0):
        return inner.args[-1]
    if inner.op == "+" and inner.args[0].op == "~" and inner.args[1].written.value == 1:
        return inner.args[0].args[0]
    return None


def _write_signed_sum(
    expr: Expr, others: Sequence[Addend], signed: _Signed, writer: Writer
) -> None:
    stem, room, term = name_for(signed.term.expr), expr.room, signed.term

    def when(sign: int, name: str) -> Term:
        paths = (path for path, each in signed.signs.items() if each == sign)
        tests = [all_of([condition(writer, guard) for guard in path]) for path in paths]
        return writer.named(any_of(tests), f"{stem}_{name}")

    size, minus = narrowest(term.size + int(not term.signed), room), when(-1, "subtracted")
    bits = writer.named(value(writer, term, size), f"{stem}_wide")
    if 0 in signed.signs.values():
        bits = (bits & repeat(when(1, "added"), size)) | (~bits & repeat(minus, size))
    else:
        bits ^= repeat(minus, size)
    extended = writer.resize(writer.wire(f"{stem}_term", bits), room, signed=True)
    writer.replace(expr, total(writer, others, room) + extended + writer.resize(minus, room))
