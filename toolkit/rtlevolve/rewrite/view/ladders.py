"""Priority chains with a rung for each place of a leading one, and what the rungs compute."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.rewrite.view.dataflow import Assignment, Block, Case, Expr, If, Module, Signal
from rtlevolve.rewrite.view.wiring import Bit, Pattern, pattern_of, pattern_of_label, wiring

_FEWEST_RUNGS = 4


@dataclass(frozen=True)
class Rung:
    decision: If | Case | Expr
    arm: int
    pattern: Pattern | None
    values: tuple[Expr, ...]
    assignments: tuple[Assignment, ...] = ()


@dataclass(frozen=True)
class Shifted:
    """On rung n, bit j is bit `j + offset - n` of the signal if that is from `low` to `high`."""

    signal: Signal
    low: int
    high: int
    offset: int


@dataclass(frozen=True)
class Counted:
    """On rung n, it is `base + start + step * n`."""

    base: Expr | None
    start: int
    step: int


@dataclass(frozen=True)
class Ladder:
    rungs: Sequence[Rung]
    top: Pattern
    """The first rung's. Its lowest bit is the highest place of the leading one."""
    columns: Sequence[Shifted | Counted | None]
    """One for each value of a rung; None where all rungs have the same."""


def ladders(module: Module) -> Iterator[Ladder]:
    for rungs in _chains(module):
        start = 0
        while start + _FEWEST_RUNGS <= len(rungs):
            end, longest = start + _FEWEST_RUNGS, None
            while end <= len(rungs) and (found := _ladder(rungs[start:end])):
                end, longest = end + 1, found
            if longest:
                yield longest
            start += len(longest.rungs) if longest else 1


def _chains(module: Module) -> Iterator[list[Rung]]:
    seen: set[object] = set()
    for first in (*module.statements, *module.find("?:")):
        rungs: list[Rung] = []
        link: object = first
        while isinstance(link, If) and link not in seen:
            seen.add(link)
            rungs.append(_rung(link, 0, pattern_of(link.condition), link.then))
            link = link.otherwise
        while isinstance(link, Expr) and link.op == "?:" and link not in seen:
            seen.add(link)
            rungs.append(Rung(link, 0, pattern_of(link.args[0]), link.args[1:2]))
            link = link.args[2]
        if isinstance(first, Case):
            for number, arm in enumerate(first.arms):
                pattern = pattern_of_label(first, arm.labels[0]) if len(arm.labels) == 1 else None
                rungs.append(_rung(first, number, pattern, arm.body))
        yield rungs


def _rung(decision: If | Case, arm: int, pattern: Pattern | None, body: object) -> Rung:
    statements = body.statements if isinstance(body, Block) else [body]
    plain = tuple(each for each in statements if isinstance(each, Assignment))
    pattern = pattern if len(plain) == len(statements) else None
    return Rung(decision, arm, pattern, tuple(each.value for each in plain), plain)


def _ladder(rungs: Sequence[Rung]) -> Ladder | None:
    top = rungs[0].pattern
    if top is None or not all(_follows(top, rung.pattern, n) for n, rung in enumerate(rungs)):
        return None
    if len({tuple(each.target.key for each in rung.assignments) for rung in rungs}) > 1:
        return None
    columns: list[Shifted | Counted | None] = []
    for values in zip(*(rung.values for rung in rungs), strict=True):
        columns.append(_counted(values) or _shifted(values, top))
        if columns[-1] is None and len({value.key for value in values}) > 1:
            return None
    # A chain that only counts is already a priority encoder.
    costly = any(isinstance(each, Shifted) or (each and each.base) for each in columns)
    return Ladder(rungs, top, columns) if costly else None


def _follows(top: Pattern, pattern: Pattern | None, number: int) -> bool:
    """It asks for a one `number` places below the top's, and for no other in between."""
    if pattern is None or pattern.signal is not top.signal:
        return False
    place, above = top.lowest - number, top.lowest + 1
    return (
        pattern.lowest == place
        and pattern.value == top.value >> above << above | 1 << place
        and pattern.cared >> above == top.cared >> above
    )


def _counted(values: Sequence[Expr]) -> Counted | None:
    bases, amounts = zip(*map(_offset, values), strict=True)
    modulus = 1 << values[0].room.value
    if len({base and base.key for base in bases}) > 1:
        return None
    for step in (1, -1):
        if all((each - amounts[0] - step * n) % modulus == 0 for n, each in enumerate(amounts)):
            return Counted(bases[0], amounts[0], step)
    return None


def _offset(value: Expr) -> tuple[Expr | None, int]:
    """As an expression plus a constant."""
    value = value.written
    if value.op == "const" and value.number is not None:
        return None, value.number
    amount = value.args[1].written.number if value.op in ("+", "-") else None
    if amount is None:
        return value, 0
    base, start = _offset(value.args[0])
    return base, start + (amount if value.op == "+" else -amount)


def _shifted(values: Sequence[Expr], top: Pattern) -> Shifted | None:
    rows = [row[: values[0].room.value] for value in values if (row := wiring(value))]
    picked = [
        (*bit, bit[1] - place + n)
        for n, row in enumerate(rows)
        for place, bit in enumerate(row)
        if isinstance(bit, tuple)
    ]
    if len(rows) < len(values) or not picked:
        return None
    (signal, _, offset), places = picked[0], [place for _, place, _ in picked]
    tested = signal is top.signal
    found = Shifted(signal, min(places), max(*places, top.lowest * tested), offset)

    def allowed(source: int, lead: int) -> tuple[Bit, ...]:
        if not found.low <= source <= found.high:
            return (0,)
        known = tested and lead <= source <= top.lowest
        return ((signal, source), int(source == lead)) if known else ((signal, source),)

    fits = all(
        bit in allowed(place + offset - n, top.lowest - n)
        for n, row in enumerate(rows)
        for place, bit in enumerate(row)
    )
    return found if fits else None
