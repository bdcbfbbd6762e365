"""Pieces that many rules write: conditions, operands at their own width, and sums."""

import functools
from collections.abc import Sequence

from rtlevolve.rewrite.view.dataflow import Case, Expr, Guard
from rtlevolve.rewrite.view.numbers import Addend, Number
from rtlevolve.rewrite.view.sizes import Size, widest
from rtlevolve.rewrite.writing.terms import PRIMARY, Term, UnwritableError, constant
from rtlevolve.rewrite.writing.writer import Writer, name_for

LONGEST_SHOWN = 32


def condition(writer: Writer, guard: Guard) -> Term:
    """One bit: whether the decision goes the guard's way."""
    case = guard.decision
    if not isinstance(case, Case):
        test = writer.truth(guard.condition)
        return negation(test) if guard.arm else test
    if guard.arm == len(case.arms):
        return negation(any_of([condition(writer, Guard(case, n)) for n in range(guard.arm)]))
    selector = writer.exact(writer.term(case.condition.written), name_for(case.condition))
    labels = [label.written for label in case.arms[guard.arm].labels]
    if any(label.op == "const" and label.value is None for label in labels):
        raise UnwritableError("a label has wildcards")
    return any_of([selector.binary("==", _label(writer, each, selector)) for each in labels])


def negation(test: Term) -> Term:
    bare = test.text.removeprefix("!")
    return Term(bare, test.size) if bare != test.text and bare.isidentifier() else test.unary("!")


def any_of(tests: Sequence[Term]) -> Term:
    return functools.reduce(lambda a, b: a.binary("||", b), tests) if tests else constant(0, 1)


def all_of(tests: Sequence[Term]) -> Term:
    return functools.reduce(lambda a, b: a.binary("&&", b), tests) if tests else constant(1, 1)


def value(writer: Writer, number: Number, size: Size | int | None = None) -> Term:
    """A number cut or extended to `size`; by default, at its own width."""
    size = number.size if size is None else Size.of(size)
    if size.value <= number.width and not writer.always(size, number.size):
        return writer.term(number.expr, size)
    if number.expr.op == "const" and number.signed == number.expr.signed:
        return writer.term(number.expr, size)
    return writer.resize(writer.term(number.expr), size, number.signed, name_for(number.expr))


def common_type(numbers: Sequence[Number]) -> tuple[Size, bool]:
    """A width and signedness that hold each of the numbers."""
    signed = any(number.signed for number in numbers)
    return widest(*(each.size + int(signed and not each.signed) for each in numbers)), signed


def total(writer: Writer, addends: Sequence[Addend], size: Size, start: Term | None = None) -> Term:
    for addend in sorted(addends, key=lambda each: each.negative):
        term = value(writer, addend.number, size)
        if start is None:
            start = -term if addend.negative else term
        else:
            start = start.binary("+-"[addend.negative], term)
    return start or constant(0, size)


def product(
    writer: Writer, name: str, a: tuple[Term, bool], b: tuple[Term, bool], size: Size
) -> Term:
    """A wire with the low `size` bits of a product. Each factor says whether it is signed."""
    signed, factors = a[1] or b[1], []
    for term, own_sign in (a, b):
        if term.width >= size.value:
            term = writer.resize(term, size, name=f"{name}_in")
        elif signed and not own_sign:
            term = writer.resize(term, term.size + 1, name=f"{name}_in")
        if term.precedence != PRIMARY or term.loose:
            term = writer.wire(f"{name}_in", term)
        factors.append(term.as_signed(signed))
    return writer.wire(name, Term((factors[0] * factors[1]).text, size), signed)


def shown(expr: Expr) -> str:
    """How a title names an expression."""
    text = " ".join((expr.written.text or "").split())
    return f"`{text if 0 < len(text) <= LONGEST_SHOWN else name_for(expr)}`"


def _label(writer: Writer, label: Expr, selector: Term) -> Term:
    return writer.term(label, None if label.text and label.text[0].isalpha() else selector.size)
