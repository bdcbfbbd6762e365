import math

from rtlevolve.equiv.combinational.exhaustive import by_enumeration
from rtlevolve.equiv.combinational.problem import Holds, Problem, Workspace
from rtlevolve.equiv.combinational.sweep import Sweep
from rtlevolve.hdl.logic.arithmetic import exact
from rtlevolve.hdl.logic.graph import Graph, Number


def test_a_copied_sign_keeps_no_loose_multiplier_in_the_problem():
    graph = Graph()
    low, sign = graph.variables(2)
    sign_again = graph.or_(graph.and_(sign, low), graph.and_(sign, low ^ 1))
    a, c = (Number(graph.variables(4), True) for _ in range(2))
    product = exact(graph, "*", a, Number((low, sign, sign_again), True))
    total = exact(graph, "+", product, c).bits
    space = Workspace(graph, math.inf)
    sweep = Sweep(Problem(space, total, graph.variables(len(total))), space.signatures)
    sweep.tighten()
    tight = sweep.problem
    (kept,) = (each for each in tight.operations(tight.nodes) if each.operator == "*")
    assert {kept.left.bits, kept.right.bits} == {a.bits, (low, sign)}
    assert isinstance(by_enumeration(tight.about(total, tight.left)), Holds)
