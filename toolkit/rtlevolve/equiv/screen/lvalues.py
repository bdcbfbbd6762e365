"""Says which bits of which variable an expression names, given the values known so far."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pyslang import SVInt, ast

from rtlevolve.hdl.elaboration.elaborated import WILDCARDS, bare, labels_of

NAMES = (ast.NamedValueExpression, ast.HierarchicalValueExpression)
SELECTS = (ast.ElementSelectExpression, ast.RangeSelectExpression, ast.MemberAccessExpression)
_WIDEST_FULL_CASE = 64

Bits = dict[Any, int]
"""A mask for each variable or net."""


def add(bits: Bits, more: Mapping[Any, int]) -> None:
    for variable, mask in more.items():
        if mask:
            bits[variable] = bits.get(variable, 0) | mask


def common(bits: Bits, other: Bits) -> Bits:
    return {name: left for name, mask in bits.items() if (left := mask & other.get(name, 0))}


def without(bits: Bits, other: Bits) -> Bits:
    return {name: left for name, mask in bits.items() if (left := mask & ~other.get(name, 0))}


class Lvalue(NamedTuple):
    variable: Any
    bits: int
    """Those that may be meant."""
    is_exact: bool
    """Whether all of them are."""


class ConstantFolder:
    def __init__(self, owner: Any) -> None:
        self._context = ast.EvalContext(owner, ast.EvalFlags.IsScript)
        self._context.pushEmptyFrame()
        self._known: dict[Any, Any] = {}

    def assume(self, known: Mapping[Any, Any]) -> "ConstantFolder":
        """Give these variables these constants, and no other variable any."""
        for variable in [each for each, old in self._known.items() if known.get(each) is not old]:
            self._context.deleteLocal(variable)
            del self._known[variable]
        for variable in known.keys() - self._known.keys():
            self._context.createLocal(variable, known[variable])
            self._known[variable] = known[variable]
        return self

    def constant(self, node: Any) -> Any:
        """None unless it is a number with no x."""
        constant = node.eval(self._context)
        is_number = isinstance(constant.value, SVInt) and not constant.value.hasUnknown
        return constant if is_number else None

    def number(self, node: Any) -> int | None:
        constant = None if node is None else self.constant(node)
        return None if constant is None else int(constant.value)

    def is_constant(self, node: Any) -> bool:
        return node.eval(self._context).value is not None

    def updated(self, update: Any, target: Any) -> Any:
        """The constant, if any, that `i++` or `i += 2` leaves in its target."""
        if target.symbol not in self._known:
            return None
        constant = None if self.constant(update) is None else self.constant(target)
        self._context.deleteLocal(target.symbol)
        del self._known[target.symbol]
        return constant

    def place(self, node: Any) -> Lvalue | None:
        if isinstance(node, NAMES):
            symbol = getattr(node.symbol, "internalSymbol", None) or node.symbol
            is_signal = isinstance(symbol, ast.VariableSymbol | ast.NetSymbol)
            return Lvalue(symbol, _ones(node), True) if is_signal else None
        if not isinstance(node, SELECTS) or (whole := self.place(node.value)) is None:
            return None
        if not whole.is_exact or (offset := self._offset(node)) is None:
            return whole._replace(is_exact=False)
        return whole._replace(bits=whole.bits & _ones(node) * (whole.bits & -whole.bits) << offset)

    def _offset(self, select: Any) -> int | None:
        """In bits, within what it selects from."""
        whole = select.value.type
        if isinstance(select, ast.MemberAccessExpression):
            return getattr(select.member, "bitOffset", None)
        indices = _indices(select)
        values = [value for value in map(self.number, indices) if value is not None]
        if len(values) < len(indices) or not whole.hasFixedRange:
            return None
        kind = "Simple" if len(indices) == 1 else select.selectionKind.name
        low = {"Simple": min(values), "IndexedUp": values[0]}.get(kind, values[0] - values[-1] + 1)
        bounds = whole.fixedRange
        offset: int = (low - bounds.lower) * (whole.selectableWidth // bounds.width)
        return offset if 0 <= offset < whole.selectableWidth else None

    def is_full(self, case: Any) -> bool:
        """Whether the labels of a case statement cover every value that its selector can take."""
        width, wide = bare(case.expr).type.bitWidth, case.expr.type.bitWidth
        if not 0 < width <= _WIDEST_FULL_CASE or (case.expr.type.isSigned and wide != width):
            return False
        wild = WILDCARDS.get(case.condition.name, "")
        cubes = []
        for label in labels_of(case):
            value = None if label.kind.name == "ValueRange" else label.eval(self._context).value
            if not isinstance(value, SVInt) or value.bitWidth != wide:
                continue
            digits = [str(value[index]) for index in range(wide)]
            if set(digits) <= set("01" + wild) and "1" not in digits[width:]:
                cubes.append({at: d for at, d in enumerate(digits[:width]) if d not in wild})
        return _cover_all(cubes)

    def is_parallel(self, case: Any) -> bool:
        """Whether its labels are constants, no two of which match one value."""
        labels = labels_of(case)
        if any(label.kind.name == "ValueRange" for label in labels):
            return False
        values = [label.eval(self._context).value for label in labels]
        if not all(isinstance(value, SVInt) for value in values):
            return False
        digits = [[str(value[index]) for index in range(value.bitWidth)] for value in values]
        pairs = (zip(a, b, strict=False) for a, b in itertools.combinations(digits, 2))
        return all(("0", "1") in (both := set(pair)) or ("1", "0") in both for pair in pairs)


def _cover_all(cubes: list[dict[int, str]]) -> bool:
    """Each cube gives the digits that it asks for."""
    if sum(2.0 ** -len(cube) for cube in cubes) < 1 - 1e-9:
        return False
    if not (widest := min(cubes, key=len)):
        return True
    at = next(iter(widest))
    halves = (
        [
            {k: d for k, d in cube.items() if k != at}
            for cube in cubes
            if cube.get(at, digit) == digit
        ]
        for digit in "01"
    )
    return all(map(_cover_all, halves))


def operands(place: Any) -> Iterator[Any]:
    """What is evaluated to find a place: its indices, and what it selects from if not a name."""
    while isinstance(place, SELECTS):
        yield from _indices(place)
        place = place.value
    if not isinstance(place, NAMES):
        yield place


def _indices(select: Any) -> list[Any]:
    if isinstance(select, ast.MemberAccessExpression):
        return []
    is_element = isinstance(select, ast.ElementSelectExpression)
    return [select.selector] if is_element else [select.left, select.right]


def _ones(node: Any) -> int:
    width: int = node.type.selectableWidth
    return (1 << width) - 1
