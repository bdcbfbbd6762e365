"""Liberty's Boolean functions, as truth tables.

A table is an integer. Its bit `row` is the value when each variable `i` equals bit `i` of `row`.
"""

import re
from collections.abc import Mapping, Sequence

BUFFER, INVERTER = 0b10, 0b01
SUM, CARRY = 0b10010110, 0b11101000
_TOKEN = re.compile(r"[\w\[\].]+|\S")


class FunctionError(ValueError):
    """The text is not a function of the given variables."""


def ones(variables: int) -> int:
    return (1 << (1 << variables)) - 1


def columns(names: Sequence[str]) -> dict[str, int]:
    """The table of each variable alone."""
    rows = range(1 << len(names))
    return {name: sum(1 << row for row in rows if row >> i & 1) for i, name in enumerate(names)}


def truth_table(function: str, variables: Mapping[str, int], true: int) -> int:
    """Binds as Liberty does: not, then xor, then and (also by adjacency), then or."""
    tokens = ["", *reversed(_TOKEN.findall(function))]
    known = {"0": 0, "1": true, **variables}

    def take(*wanted: str) -> bool:
        return tokens[-1] in wanted and bool(tokens.pop())

    def either() -> int:
        value = both()
        while take("+", "|"):
            value |= both()
        return value

    def both() -> int:
        value = differing()
        while take("*", "&") or tokens[-1] not in ("", "+", "|", ")"):
            value &= differing()
        return value

    def differing() -> int:
        value = operand()
        while take("^"):
            value ^= operand()
        return value

    def operand() -> int:
        if take("!"):
            return true ^ operand()
        if take("("):
            value = either()
            if not take(")"):
                raise FunctionError("a bracket is not closed")
        elif tokens[-1] in known:
            value = known[tokens.pop()]
        else:
            raise FunctionError(f"'{tokens[-1]}' is not a pin" if tokens[-1] else "it ends early")
        while take("'"):
            value ^= true
        return value

    try:
        table = either()
    except RecursionError:
        raise FunctionError("it is nested too deeply") from None
    if tokens[-1]:
        raise FunctionError(f"'{tokens[-1]}' is out of place")
    return table


def sum_of_products(table: int, names: Sequence[str]) -> str:
    """A cover of prime terms, in the syntax that Liberty and genlib share."""
    variables = columns(names)
    true = ones(len(names))

    def rows_of(term: Mapping[str, int]) -> int:
        rows = true
        for name, level in term.items():
            rows &= variables[name] if level else ~variables[name]
        return rows

    terms, left = [], table
    while left:
        row = left.bit_length() - 1
        term = {name: row >> i & 1 for i, name in enumerate(names)}
        for name in names:
            wider = {other: level for other, level in term.items() if other != name}
            if not rows_of(wider) & ~table:
                term = wider
        left &= ~rows_of(term)
        terms.append("*".join(name if level else f"!{name}" for name, level in term.items()))
    return "+".join(terms)
