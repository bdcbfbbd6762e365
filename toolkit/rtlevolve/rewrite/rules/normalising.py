"""Normalisers: count the leading zeros, then shift and subtract once."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rtlevolve.design.slang import Span
from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import MUX
from rtlevolve.rewrite.view.dataflow import Assignment, Case, Expr, If, Loop, Module, Signal
from rtlevolve.rewrite.view.ladders import Counted, Ladder, Shifted, ladders
from rtlevolve.rewrite.view.loops import Counting, counting, linear
from rtlevolve.rewrite.view.sizes import Atom, Size, narrowest
from rtlevolve.rewrite.view.wiring import conjuncts, pattern_of, wiring
from rtlevolve.rewrite.writing.library import call
from rtlevolve.rewrite.writing.statements import assigning, members, replace_by_lines, span_of
from rtlevolve.rewrite.writing.terms import (
    PRECEDENCE,
    Term,
    UnwritableError,
    choose,
    concat,
    constant,
)
from rtlevolve.rewrite.writing.updates import headed
from rtlevolve.rewrite.writing.writer import Writer

_FEWEST_TURNS = 4
_REASON = "One count of the leading zeros, one shifter and one adder serve every place of the one."


@dataclass(frozen=True)
class _Stepper:
    """Shifts `mantissa` left by one and counts in `exponent`, while bit `top` is zero."""

    mantissa: Expr
    exponent: Expr
    op: str
    top: Size
    floor: Size | None = None
    stops_at_zero: bool = False


@rule()
def normalise_ladder(module: Module) -> Iterator[Rewrite]:
    """if (x[7]) m = x; else if (x[6]) m = x << 1; ...  ->  if (|x) m = x << leading_zeros(x);"""
    for ladder in ladders(module):
        first = ladder.rungs[0]
        bits = sum(v.room.value for v, c in zip(first.values, ladder.columns, strict=True) if c)
        yield Rewrite(
            f"Count the leading zeros of `{ladder.top.signal.name}` in place of "
            f"{len(ladder.rungs)} branches",
            _REASON,
            bits * (len(ladder.rungs) - 3) * MUX * 0.5,
            first.values[0].span or first.decision.span,
            functools.partial(_write_ladder, ladder),
        )


@rule()
def normalise_loop(module: Module) -> Iterator[Rewrite]:
    """for (...) if (!m[7]) begin m = m << 1; e = e - 1; end  ->  {m, e} = normalised(m, e);"""
    for loop, count, test, body in _guarded_loops(module):
        if found := _stepper(test, body):
            yield Rewrite(
                f"Normalise `{found.mantissa.text}` in one step",
                _REASON,
                _spared(count, body),
                loop.span,
                functools.partial(_write_stepper, loop, count, found),
            )


@rule()
def find_leading_one_first(module: Module) -> Iterator[Rewrite]:
    """for (...) if (x[i]) m = x << 7 - i;  ->  if (|x) m = x << leading_zeros(x);"""
    for loop, count, test, body in _guarded_loops(module):
        bit, flags = _search(test, body)
        place = linear(bit.args[1], count.counter) if bit else None
        if bit is None or place is None or place[1] != count.step * (-1 if flags else 1):
            continue
        written = {signal for each in body for signal in each.signals}
        if any(not written.isdisjoint(each.value.signals()) for each in body if not flags):
            continue
        if any({count.counter} < set(each.value.signals()) for each in body):
            yield Rewrite(
                f"Find the leading one of `{bit.args[0].text}` before using its place",
                _REASON,
                _spared(count, body),
                loop.span,
                functools.partial(_write_search, loop, count, bit, place, flags, body),
            )


def _guarded_loops(module: Module) -> Iterator[tuple[Loop, Counting, If, list[Assignment]]]:
    """Those that hold only an `if`, which holds only assignments."""
    for loop in module.statements:
        if not isinstance(loop, Loop) or (count := counting(loop)) is None:
            continue
        test, *others = members(loop.body) or [loop]
        if isinstance(test, If) and not (others or members(test.otherwise)):
            body = [each for each in members(test.then) if isinstance(each, Assignment)]
            if len(body) == len(members(test.then)) and count.turns.value >= _FEWEST_TURNS:
                yield loop, count, test, body


def _spared(count: Counting, body: Sequence[Assignment]) -> float:
    return sum(each.value.width for each in body) * (count.turns.value - 3) * MUX * 0.5


def _stepper(test: If, body: Sequence[Assignment]) -> _Stepper | None:
    shifts = [each.target for each in body if _shifts_by_one(each)]
    counts = [(each.target, op) for each in body if (op := _counts_by_one(each))]
    if (len(body), len(shifts), len(counts)) != (2, 1, 1) or body[0].kind != "blocking":
        return None
    mantissa, (exponent, op) = shifts[0], counts[0]
    top, floor, stops_at_zero = None, None, False
    for part in conjuncts(test.condition):
        tested, bound = _above(part)
        pattern = pattern_of(part)
        if tested.key == mantissa.key and bound == Size():
            stops_at_zero = True
        elif tested.key == exponent.key and op == "-" and floor is None:
            floor = bound
        elif pattern and pattern.signal is mantissa.signal and not pattern.value and top is None:
            picks = [node for node in part.walk() if node.op == "slice"]
            top = picks[0].low if pattern.cared.bit_count() == len(picks) == 1 else None
        else:
            return None
    return _Stepper(mantissa, exponent, op, top, floor, stops_at_zero) if top else None


def _shifts_by_one(step: Assignment) -> bool:
    bits = wiring(step.target)
    return bool(bits and step.target.op == "signal" and wiring(step.value) == [0, *bits[:-1]])


def _counts_by_one(step: Assignment) -> str | None:
    value = step.value.written
    if value.op not in ("+", "-") or value.args[0].written.key != step.target.key:
        return None
    return value.op if value.args[1].written.value == 1 else None


def _above(test: Expr) -> tuple[Expr, Size]:
    """What the test holds to be greater than which constant. Any value is its own test for 0."""
    if test.op == "reduce|":
        return test.args[0].written, Size()
    if test.op in (">", ">=", "!=") and (bound := test.args[1].written.amount) is not None:
        value = test.args[0].written
        if test.op != "!=" or (bound.same(0) and not value.signed):
            return value, bound - int(test.op == ">=")
    return test, Size()


def _search(test: If, body: Sequence[Assignment]) -> tuple[Expr | None, list[Expr]]:
    """The bit that the loop looks at, and the tests of a flag that ends its search."""
    bits, flags = [], []
    constants = {each.target.signal for each in body if each.value.written.op == "const"}
    for part in conjuncts(test.condition):
        one = part.op == "==" and part.args[1].written.value == 1
        if (bit := part.args[0].written if one else part).op == "index" and bit.width == 1:
            bits.append(bit)
        elif constants.issuperset(part.signals()):
            flags.append(part)
        else:
            return None, []
    return bits[0] if len(bits) == 1 else None, flags


def _field(writer: Writer, signal: Signal, low: int, high: int) -> Term:
    whole = replace(writer.signal(signal), size=Size(signal.size.value))
    if whole.vector is None:
        raise UnwritableError("the signal's bits are not numbered downwards")
    return writer.bits(whole, low, high - low + 1)


def _write_ladder(ladder: Ladder, writer: Writer) -> None:
    top, first, count = ladder.top, ladder.rungs[0], len(ladder.rungs)
    window = _field(writer, top.signal, top.lowest - count + 1, top.lowest)
    size = Size((count - 1).bit_length())
    zeros = call(writer, "leading_zeros", "leading_zeros", [window], size, n=Size(count), whole=0)
    test = window.unary("|")
    if above := top.cared >> top.lowest + 1:
        if above & above + 1:
            raise UnwritableError("the bits above the leading one are not tested as one field")
        field = _field(writer, top.signal, top.lowest + 1, top.cared.bit_length() - 1)
        fixed = field.binary("==", constant(top.value >> top.lowest + 1, field.size))
        test = fixed.binary("&&", test)
    terms = [
        _column(column, zeros, Size(value.room.value), writer) if column else None
        for column, value in zip(ladder.columns, first.values, strict=True)
    ]
    decision, last = first.decision, ladder.rungs[-1].decision
    if isinstance(decision, Expr) and isinstance(last, Expr) and terms[0]:
        writer.replace(decision, choose(test, terms[0], writer.term(last.args[2], decision.room)))
        return
    # Whatever overwrites the tested signal comes last.
    steps = sorted(
        zip(first.assignments, terms, strict=True), key=lambda step: top.signal in step[0].signals
    )
    lines = [
        assigning(each, term) if term else writer.module.text_of(span_of(each))
        for each, term in steps
    ]
    writer.place_before(first.assignments[0].item)
    branch = [f"if ({test}) begin", *(f"\t{line}" for line in lines), "end"]
    if isinstance(decision, Case):
        _write_as_default(decision, ladder, branch, writer)
    elif isinstance(decision, If) and isinstance(last, If):
        start = span_of(decision)
        span = Span(start.path, start.start, span_of(last.then).end)
        writer.replace_text(span, writer.layout.laid_out(branch, span.start))


def _write_as_default(case: Case, ladder: Ladder, branch: list[str], writer: Writer) -> None:
    first, last = (case.arms[rung.arm].span for rung in (ladder.rungs[0], ladder.rungs[-1]))
    if first is None or last is None:
        raise UnwritableError("an arm comes from a macro")
    layout, arms = writer.layout, Span(first.path, first.start, last.end)
    if case.default is None:
        writer.replace_text(arms, layout.laid_out(headed("default:", branch), arms.start))
        return
    rest = span_of(case.default)
    branch = [*branch[:-1], "end else "]
    if len(ladder.rungs) == len(case.arms):
        text = writer.module.text_of(rest).replace(
            f"\n{layout.indent_at(rest.start)}", f"\n{layout.indent_at(span_of(case).start)}"
        )
        writer.replace_text(case.span, layout.laid_out(branch, span_of(case).start) + text)
        return
    writer.replace_text(arms, "")
    opening = Span(rest.path, rest.start, rest.start)
    writer.replace_text(opening, layout.laid_out(branch, rest.start))


def _column(column: Shifted | Counted, zeros: Term, size: Size, writer: Writer) -> Term:
    if isinstance(column, Counted):
        if size.value < zeros.width:
            raise UnwritableError("the count does not fit")
        count, op = writer.resize(zeros, size), "+" if column.step > 0 else "-"
        if column.base is None:
            start = constant(column.start, size)
            return count if (column.start, op) == (0, "+") else start.binary(op, count)
        total = writer.term(column.base, size).binary(op, count)
        rest = constant(abs(column.start), size)
        return total.binary("+-"[column.start < 0], rest) if column.start else total
    dropped = max(column.offset - column.low, 0)
    high = min(column.high, column.offset + size.value - 1)
    field = _field(writer, column.signal, column.low, high)
    padding = constant(0, max(column.low - column.offset, 0))
    word = writer.resize(concat(field, padding), size + dropped)
    if not dropped:
        return word.binary("<<", zeros)
    return call(
        writer, "shift_left", "top_of_shift", [word, zeros], size, n=word.size, m=zeros.size
    )


def _write_stepper(loop: Loop, count: Counting, found: _Stepper, writer: Writer) -> None:
    mantissa, exponent, turns = (
        writer.term(found.mantissa),
        writer.term(found.exponent),
        count.turns,
    )
    bits = turns.value.bit_length()
    if bits > exponent.width:
        raise UnwritableError("the count does not fit")
    counted = Size(bits) if turns.fixed else Size.of(Atom(f"$clog2({turns + 1})", bits))
    floor = found.floor and _number(found.floor, exponent.size, found.exponent.signed)
    both = call(
        writer,
        "normalise",
        "normalised",
        [mantissa, exponent],
        mantissa.size + exponent.size,
        n=mantissa.size,
        m=exponent.size,
        signed=found.exponent.signed,
        counted=counted,
        most=_number(turns, exponent.size, False),
        looked=narrowest(turns, found.top + 1),
        top=found.top,
        floor=floor,
        op=found.op,
        stops_at_zero=found.stops_at_zero,
    )
    writer.place_before(loop.item)
    replace_by_lines(writer, loop, [f"{concat(mantissa, exponent)} = {both};"])


def _number(amount: Size, size: Size, signed: bool) -> Term:
    if amount.terms or signed or not size.fixed:
        return Term(amount.grouped, size, value=None if amount.terms else amount.value)
    return constant(amount.value, size)


def _write_search(
    loop: Loop,
    count: Counting,
    bit: Expr,
    place: tuple[Size, int],
    flags: Sequence[Expr],
    body: Sequence[Assignment],
    writer: Writer,
) -> None:
    winner, loser = (count.first, count.last) if flags else (count.last, count.first)
    low = place[0] + loser * place[1] + bit.low
    window = writer.bits(writer.term(bit.args[0]), low, count.turns)
    zeros = call(
        writer, "leading_zeros", "leading_zeros", [window], Size(32), n=count.turns, whole=1
    )

    def with_count(expr: Expr) -> str | None:
        if (found := linear(expr, count.counter)) is None or abs(found[1]) != 1:
            return None
        start, op = found[0] + winner * found[1], "-" if found[1] == place[1] else "+"
        return zeros.text if start.same(0) and op == "+" else f"({start} {op} {zeros})"

    def rewritten(step: Assignment) -> str:
        span, waiting, cuts = span_of(step), [step.value], []
        for node in waiting:
            if node.span and (new := with_count(node)):
                cuts.append((node.span.start - span.start, node.span.end - span.start, new))
            else:
                waiting += node.args
        text = writer.module.text_of(span)
        for start, end, new in sorted(cuts, reverse=True):
            text = text[:start] + new + text[end:]
        return text

    test = " && ".join(
        [window.unary("|").text, *(writer.truth(each).within(PRECEDENCE["&&"]) for each in flags)]
    )
    steps = sorted(body, key=lambda each: bit.args[0].signal in each.signals)
    writer.place_before(loop.item)
    replace_by_lines(
        writer, loop, [f"if ({test}) begin", *(f"\t{rewritten(s)}" for s in steps), "end"]
    )
