"""Hints: a register map, ranges and cut points. They only suggest; each is proved before use."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError
from rtlevolve.equiv.product import ProductMachine, Side
from rtlevolve.hdl.logic.arithmetic import constant, exact, shape_of
from rtlevolve.hdl.logic.graph import TRUE, Graph, Number, Operator

_OPERATORS: dict[type, Operator] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
FORM = 'write {"registers": {"p": "ra * rb"}, "ranges": {"acc": [-512, 511]}, "cuts": {"m": "m2"}}'


@dataclass(frozen=True)
class Hints:
    registers: Mapping[str, str] = field(default_factory=dict)
    """A register of either side, and what it holds in terms of the other side's signals."""
    ranges: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """A register of either side, and its least and greatest value after reset."""
    cuts: Mapping[str, str] = field(default_factory=dict)
    """A signal of the original, and one of the rewrite that equals it wherever it is observed."""

    @classmethod
    def from_json(cls, given: Json) -> Self:
        """Other keys are ignored: an edit's hints may be meant for others too."""
        registers, ranges = given.get("registers", {}), given.get("ranges", {})
        cuts = given.get("cuts", {})
        if not all(isinstance(each, Mapping) for each in (registers, ranges, cuts)):
            raise InputError("the hints have the wrong form", fix=FORM)
        for name, text in registers.items():
            if not isinstance(text, str):
                raise InputError(f"the hint for register '{name}' is not text", fix=FORM)
        for name, ends in ranges.items():
            if not isinstance(ends, list | tuple) or [type(end) for end in ends] != [int, int]:
                raise InputError(f"the range of '{name}' is not two whole numbers", fix=FORM)
        for name, other in cuts.items():
            if not isinstance(other, str):
                raise InputError(f"the cut point '{name}' is not paired with a name", fix=FORM)
        bounds = {name: (low, high) for name, (low, high) in ranges.items()}
        return cls(dict(registers), bounds, dict(cuts))

    def unknown_cuts(self, product: ProductMachine) -> list[str]:
        sides = ((self.cuts.keys(), product.gold), (self.cuts.values(), product.gate))
        return [name for names, side in sides for name in names if name not in side.signals]


def hinted_value(graph: Graph, side: Side, text: str) -> Number | None:
    """Signals and integers joined by +, - and *; `signed(name)` reads two's complement."""

    def value(node: ast.expr) -> Number:
        match node:
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return exact(graph, _OPERATORS[type(operator)], value(left), value(right))
            case ast.UnaryOp(ast.USub(), operand):
                return exact(graph, "-", Number((), False), value(operand))
            case ast.Constant(int(number)):
                return Number(constant(number, shape_of(number, number)[0]), False)
            case ast.Call(ast.Name("signed"), [operand], []):
                return Number(value(operand).bits, True)
        name = ast.unparse(node)
        is_constant = all(bit <= TRUE for bit in side.system.signals[name])
        return Number((side.system if is_constant else side).signals[name], False)

    try:
        return value(ast.parse(text.replace("$signed", "signed"), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, RecursionError):
        return None
