"""Sums: regrouping their terms."""

import functools
import itertools
from collections.abc import Iterator

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import area, is_editable
from rtlevolve.rewrite.view.dataflow import Expr, Module
from rtlevolve.rewrite.view.formulas import twins
from rtlevolve.rewrite.view.memo import memoised
from rtlevolve.rewrite.view.numbers import Addend, addends, is_index, is_sum_root, number
from rtlevolve.rewrite.view.observation import feeds_only_a_sum
from rtlevolve.rewrite.view.ranges import ranges_of
from rtlevolve.rewrite.view.sizes import Size, narrowest, widest
from rtlevolve.rewrite.writing.phrases import shown, total, value
from rtlevolve.rewrite.writing.terms import Term, constant
from rtlevolve.rewrite.writing.writer import Writer, name_for

_MOST_SUMS = 40


@rule()
def add_narrow_terms_first(module: Module) -> Iterator[Rewrite]:
    """acc + a + b + c + d  ->  acc + ((a + b) + (c + d)), each at its own width"""
    for expr, terms in _sums(module):
        widths = sorted(min(term.number.width, expr.room.value) for term in _variables(terms))
        signed = any(term.number.signed or term.negative for term in terms)
        if len(widths) > 2 and widths[1] + 1 < expr.room.value and widths[1] > 1:
            yield Rewrite(
                f"Add the narrow terms of {shown(expr)} first",
                "Each partial sum is only as wide as its value, so fewer bits are extended.",
                sum(expr.room.value - width - 1 for width in widths[:-1])
                * (0.3 if signed else 0.1),
                expr.span,
                functools.partial(_write_tree, expr, terms),
                comment="Pairwise, with each partial sum at its own width",
            )


@rule()
def collect_terms(module: Module) -> Iterator[Rewrite]:
    """(a + 3) + (b - a) - 1  ->  b + 2"""
    for expr, terms in _sums(module):
        if spared := len(terms) - len(_collected(terms)[0]) - bool(_collected(terms)[1]):
            yield Rewrite(
                f"Collect the terms of {shown(expr)}",
                "Terms that cancel are dropped, and the constants are added once.",
                spared * expr.room.value * 0.3,
                expr.span,
                functools.partial(_write_collected, expr, terms),
            )


@rule()
def fuse_sums(module: Module) -> Iterator[Rewrite]:
    """t = a + b; y = t + c  ->  y = a + b + c, one carry-save tree"""
    for expr, terms in _sums(module):
        named = [term for term in terms if term.number.expr.owner is not expr.owner]
        if len(_variables(terms)) > 2 and any(t.number.width < expr.room.value for t in named):
            yield Rewrite(
                f"Write {shown(expr)} as one sum",
                "Synthesis builds one carry-save tree, with one carry chain, for a flat sum.",
                len(terms) * 0.4,
                expr.span,
                functools.partial(_write_collected, expr, terms),
            )


@rule()
def share_partial_sum(module: Module) -> Iterator[Rewrite]:
    """a + b + c, d + b + a  ->  t + c, d + t, with t = a + b"""
    sums = [(expr, terms) for expr, terms in _sums(module) if expr.owner][:_MOST_SUMS]
    for (first, a), (second, b) in itertools.combinations(sums, 2):
        theirs = [_key(term) for term in _variables(b)]
        common = list({_key(t): t for t in _variables(a) if _key(t) in theirs}.values())
        if len(common) > 1 and max(len(a), len(b)) > 2 and first.span != second.span:
            yield Rewrite(
                f"Add the terms common to {shown(first)} and {shown(second)} once",
                f"Both sums hold the same {len(common)} terms.",
                sum(min(term.number.width, first.room.value) for term in common[1:]) * 0.8,
                first.span,
                functools.partial(_write_common, {first: a, second: b}, common),
                variant=str(second.span),
                alone=True,
            )


@rule()
def compute_once(module: Module) -> Iterator[Rewrite]:
    """a + b > 127 ? 127 : a + b  ->  t > 127 ? 127 : t, with t = a + b"""
    alike: dict[object, list[Expr]] = {}
    for expr in module.find("+", "-", "*"):
        inner = expr.parent and expr.parent.op in ("+", "-", "*")
        if not inner and is_editable(expr) and not is_index(expr) and len(expr.signals()) > 1:
            alike.setdefault(_shape(expr), []).append(expr)
    for copies in alike.values():
        # Synthesis merges the copies that have the same width.
        size, signed = _exact_type(whole := max(copies, key=lambda each: each.room.value))
        if len(widths := sorted({min(each.room.value, size.value) for each in copies})) > 1:
            yield Rewrite(
                f"Compute {shown(whole)} once",
                "It is written at different widths, so synthesis builds it more than once.",
                sum(area(each) for each in copies if each.room.value == widths[0]) * 0.7,
                whole.span,
                functools.partial(_write_once, whole, copies, size, signed),
            )


def _shape(expr: Expr) -> object:
    """Equal for the same arithmetic at any width."""
    if expr.op in ("+", "-", "*"):
        return expr.op, *map(_shape, expr.args)
    return number(expr).key


def _exact_type(expr: Expr) -> tuple[Size, bool]:
    """A width and signedness in which no carry is lost."""
    if expr.op not in ("+", "-", "*"):
        return number(expr).size, number(expr).signed
    (a, a_signed), (b, b_signed) = map(_exact_type, expr.args)
    if expr.op == "*":
        return a + b, a_signed or b_signed
    size = widest(a + int(b_signed > a_signed), b + int(a_signed > b_signed)) + 1
    return size, a_signed or b_signed or expr.op == "-"


def _write_once(whole: Expr, copies: list[Expr], size: Size, signed: bool, writer: Writer) -> None:
    name = f"{name_for(whole.args[0])}_{'prod' if whole.op == '*' else 'sum'}"
    shared = writer.named(writer.term(whole, narrowest(size, whole.room)), name)
    for each in copies:
        writer.replace(each, writer.resize(shared, each.room, signed))


@memoised
def _sums(module: Module) -> list[tuple[Expr, list[Addend]]]:
    roots = (e for e in module.find("+", "-") if is_sum_root(e) and not feeds_only_a_sum(e))
    found = ((e, addends(e, ranges_of(module))) for e in roots if not is_index(e))
    # Each turn of a generate loop reads other elements, so what one sees holds for it alone.
    return [(e, terms) for e, terms in found if e.room.value > 2 and len(twins(module, e)) == 1]


def _variables(terms: list[Addend]) -> list[Addend]:
    return [term for term in terms if term.number.constant is None]


def _key(term: Addend) -> object:
    return term.number.key, term.negative


def _collected(terms: list[Addend]) -> tuple[list[Addend], list[Addend]]:
    """The variable terms that do not cancel, and the constant ones."""
    kept: list[Addend] = []
    for term in _variables(terms):
        opposite = next((t for t in kept if _key(t) == (term.number.key, not term.negative)), None)
        kept = [t for t in kept if t is not opposite] if opposite else [*kept, term]
    return kept, [term for term in terms if term.number.constant is not None]


def _plus_constants(writer: Writer, start: Term, constants: list[Addend]) -> Term:
    amounts = [term.number.expr.source.amount for term in constants]
    if any(amount is None or amount.terms for amount in amounts):
        pairs = list(zip(constants, amounts, strict=True))
        if not all(t.number.width == 32 and a and a.value == t.number.constant for t, a in pairs):
            return total(writer, constants, start.size, start)
        formula = sum((a * (-1 if t.negative else 1) for t, a in pairs if a), Size())
        magnitude = formula * (-1 if formula.value < 0 else 1)
        term = Term(magnitude.grouped, start.size, signed=True, loose=True)
        return start.binary("+-"[formula.value < 0], term)
    offset = sum((term.number.constant or 0) * (-1 if term.negative else 1) for term in constants)
    return start.binary("+-"[offset < 0], constant(abs(offset), start.size)) if offset else start


def _write_collected(expr: Expr, terms: list[Addend], writer: Writer) -> None:
    variables, constants = _collected(terms)
    writer.replace(expr, _plus_constants(writer, total(writer, variables, expr.room), constants))


def _write_tree(expr: Expr, terms: list[Addend], writer: Writer) -> None:
    variables, constants = _collected(terms)
    room, stem = expr.room, name_for(expr)
    parts = [
        (value(writer, t.number, narrowest(t.number.size, room)), t.number.signed, t.negative)
        for t in variables
    ]
    for count in itertools.count():
        parts.sort(key=lambda part: part[0].width)
        if len(parts) < 3 or parts[1][0].width + 1 >= room.value:
            break
        (a, a_signed, a_minus), (b, b_signed, b_minus) = sorted(parts[:2], key=lambda p: p[2])
        mixed = a_signed != b_signed
        size = widest(a.size + int(mixed and b_signed), b.size + int(mixed and a_signed)) + 1
        a, b = writer.resize(a, size, a_signed, stem), writer.resize(b, size, b_signed, stem)
        pair = writer.wire(f"{stem}_part{count}", a + b if a_minus == b_minus else a - b)
        parts = [*parts[2:], (pair, a_signed or b_signed or a_minus != b_minus, a_minus)]
    result: Term | None = None
    for term, signed, minus in sorted(parts, key=lambda part: part[2]):
        term = writer.resize(term, room, signed, stem)
        result = result.binary("+-"[minus], term) if result else -term if minus else term
    writer.replace(expr, _plus_constants(writer, result or constant(0, room), constants))


def _write_common(sums: dict[Expr, list[Addend]], common: list[Addend], writer: Writer) -> None:
    size: Size = widest(*(expr.room for expr in sums))
    name = "_".join(name_for(term.number.expr) for term in common[:3]) + "_sum"
    shared = writer.wire(name, total(writer, common, size))
    for expr, terms in sums.items():
        rest = list(terms)
        for term in common:
            rest.remove(next(each for each in rest if _key(each) == _key(term)))
        writer.replace(expr, total(writer, rest, expr.room, writer.resize(shared, expr.room)))
