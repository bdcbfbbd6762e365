"""A large array with fewer of the same cells. An edit of the cell does much the same to both."""

from collections import Counter
from dataclasses import dataclass

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.overrides import Variant, overridden
from rtlevolve.hdl.elaboration.parameters import is_legal
from rtlevolve.hdl.elaboration.symbols import Symbol, symbols
from rtlevolve.hdl.facts import facts_of
from rtlevolve.hdl.ir.build import build

_FEWEST = 2
"""With one, no cell has a neighbour."""
_LEAST_SHRINKING = 4
_LEAST_LIKENESS = 0.75


@dataclass(frozen=True)
class Miniature:
    variant: Variant
    values: str

    def of(self, design: Design) -> Design:
        return overridden(design, self.variant)


def find_miniature(design: Design) -> Miniature | None:
    """Lowers each parameter, constant or macro that counts cells, and none that sizes them."""
    whole = smallest = _operators(design)
    variant: Variant = ()
    values = []
    for symbol in (each for each in symbols(design) if each.form == "number"):
        for value in _lower_values(symbol):
            tried = (*variant, symbol.set(value))
            if not is_legal(overridden(design, tried), design):
                continue
            found = _operators(overridden(design, tried))
            if 0 < found.total() < smallest.total() * _LEAST_LIKENESS and _is_like(found, whole):
                variant, smallest = tried, found
                values.append(f"{symbol.reference}={value}")
                break
    is_worth_it = variant and smallest.total() * _LEAST_SHRINKING <= whole.total()
    return Miniature(variant, ", ".join(values)) if is_worth_it else None


def _lower_values(symbol: Symbol) -> list[str]:
    now = symbol.number.value if symbol.number and not symbol.members else 0
    lower = (symbol.spelled(value) for value in (_FEWEST, 2 * _FEWEST) if value < now)
    return list(filter(None, lower))


def _operators(design: Design) -> Counter[tuple[type, int]]:
    """The area in each kind and size of node, in hundredths of a full adder."""
    try:
        circuit = build(design)
    except InputError:
        return Counter()
    areas, facts = Counter[tuple[type, int]](), facts_of(circuit)
    for node in circuit.nodes:
        area = round(100 * facts.area(node))
        areas[type(node), area] += area
    return areas


def _is_like(small: Counter[tuple[type, int]], whole: Counter[tuple[type, int]]) -> bool:
    """Most of the area lies in the same operators, in the same proportions."""
    shares = (min(small[kind] / small.total(), whole[kind] / whole.total()) for kind in whole)
    return sum(shares) >= _LEAST_LIKENESS
