"""A sum of constant multiples, as rows for a tree of full adders."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.nodes import Const, Node
from rtlevolve.rewrite.adder_graph import signed_digits
from rtlevolve.rewrite.library import Function, Tree

PLAIN_SUM_AREA = 1.15
"""Of rows that are left to `+`, beside a Dadda tree."""


@dataclass(frozen=True)
class Group:
    """Terms of one width that are added first, and then take one weight."""

    members: tuple[tuple[int, int], ...]
    """The place of each among the terms, and 1 or -1. The first is positive."""
    weight: int
    signed_terms: bool

    @property
    def growth(self) -> int:
        return (len(self.members) - 1).bit_length() + (self.signed and not self.signed_terms)

    @property
    def signed(self) -> bool:
        return self.signed_terms or any(sign < 0 for _, sign in self.members)

    @property
    def digits(self) -> list[tuple[int, int]]:
        return list(signed_digits(self.weight))


@dataclass(frozen=True, eq=False, repr=False)
class WeightedSum(Function):
    terms: tuple[Node, ...]
    width: int
    groups: tuple[Group, ...]
    constant: int
    tree: Tree
    role = "sum"
    function = "weighted_sum"
    addend = None

    @property
    def operands(self) -> tuple[Node, ...]:  # type: ignore[override]
        return self.terms

    def with_operands(self, operands: Sequence[Node]) -> Node:
        return WeightedSum(tuple(operands), self.width, self.groups, self.constant, self.tree)

    @property
    def meaning(self) -> Node:
        products = (
            ir.Mul(
                ir.resize(self.terms[index], self.width, group.signed_terms),
                Const(sign * group.weight, self.width),
            )
            for group in self.groups
            for index, sign in group.members
        )
        constant: Node = Const(self.constant, self.width)
        return functools.reduce(ir.Add, products, constant)

    @property
    def area(self) -> float:
        total = 0.0
        for group in self.groups:
            bits = self.terms[group.members[0][0]].width
            total += 1.1 * bits * (len(group.members) - 1)
            total += sum(min(bits + group.growth, self.width - at) for at, _ in group.digits)
        return total * (1 if self.tree else PLAIN_SUM_AREA)

    @property
    def rows(self) -> int:
        return sum(len(group.digits) for group in self.groups)

    @property
    def headroom(self) -> int:
        """So many bits above the widest term hold every row, and every number in the text."""
        reach = sum(2 << at + group.growth for group in self.groups for at, _ in group.digits)
        return (reach + abs(self.constant)).bit_length()

    @property
    def offset(self) -> int:
        """With `excess`, what the rows lack: an inverted row is 1 short of a negated one."""
        minus = (1 << at for group in self.groups for at, digit in group.digits if digit < 0)
        return self.constant + sum(minus)

    def excess(self, sizes: Sequence[Any]) -> list[tuple[Any, int]]:
        """What inverted bits add to the rows: for each place of a term's top bit, how often."""
        found = Counter[Any]()
        for group in self.groups:
            for at, digit in group.digits:
                times = 1 if group.signed else 2 * (digit < 0)
                found[sizes[group.members[0][0]] - 1] += times << at + group.growth
        return list((+found).items())
