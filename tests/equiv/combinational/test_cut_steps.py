"""Each step at multipliers must keep the value of both sides, whatever simulation suggests."""

import math
import random

import pytest

from rtlevolve.equiv.combinational.cuts import Cuts
from rtlevolve.equiv.combinational.exhaustive import by_enumeration
from rtlevolve.equiv.combinational.problem import Holds, Problem, Workspace
from rtlevolve.equiv.combinational.sweep import Sweep
from rtlevolve.hdl.logic.arithmetic import exact, resize, wrapped
from rtlevolve.hdl.logic.graph import FALSE, Graph, Number
from rtlevolve.hdl.logic.signatures import Signatures

WIDTH = 10


def product(graph, *operands):
    bits, signed = exact(graph, "*", *operands)
    return resize(bits, WIDTH, signed)


def with_an_isolated_operand(graph, chance, a, b, enable):
    mask, shown = chance.choice(enable), chance.choice(enable)
    isolated = Number(tuple(graph.and_(mask, bit) for bit in a.bits), chance.random() < 0.5)
    sides = product(graph, a, b), product(graph, b, isolated)
    return [tuple(graph.and_(shown, bit) for bit in side) for side in sides]


def in_rows(graph, chance, a, b, enable):
    total = resize(enable, WIDTH, False)
    gold = wrapped(graph, "+", product(graph, a, b), total, False)
    for place, bit in enumerate(b.bits):
        row = (FALSE,) * place + tuple(graph.and_(bit, each) for each in a.bits)
        negative = b.signed and bit == b.bits[-1] and chance.random() < 0.8
        row = resize(row, WIDTH, a.signed and chance.random() < 0.9)
        total = wrapped(graph, "-" if negative else "+", total, row, False)
    return gold, total


@pytest.mark.parametrize(
    ("step", "sides"), [(Cuts.share_multipliers, with_an_isolated_operand), (Cuts.lift, in_rows)]
)
def test_a_step_keeps_both_sides_and_is_often_taken(step, sides):
    taken = 0
    for seed in range(200):
        graph, chance = Graph(), random.Random(seed)
        a, b = (Number(graph.variables(chance.randint(4, 5)), chance.random() < 0.5) for _ in "ab")
        enable = graph.variables(2)
        before = Problem(Workspace(graph, math.inf), *sides(graph, chance, a, b, enable))
        before.space.name([(before.right, ["y"])])
        # Simulation sees no negative operand, and the two enables always agree.
        same = chance.getrandbits(1024)
        blind = Signatures(graph, {a.bits[-1]: 0, b.bits[-1]: 0} | dict.fromkeys(enable, same))
        sweep = Sweep(before, blind)
        step(Cuts(sweep, lambda part, _: by_enumeration(part)))
        after = sweep.problem
        taken += after is not before
        kept = before.about(before.left + before.right, after.left + after.right)
        assert isinstance(by_enumeration(kept), Holds), seed
    assert 20 < taken < 200
