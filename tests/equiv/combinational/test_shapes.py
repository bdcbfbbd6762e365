import itertools
import math

from rtlevolve.equiv.combinational.problem import Problem, Workspace
from rtlevolve.equiv.combinational.shapes import shape
from rtlevolve.hdl.logic.arithmetic import exact
from rtlevolve.hdl.logic.graph import AND, MAJORITY, MUX, XOR, Graph, Number
from rtlevolve.hdl.logic.signatures import Signatures


def test_the_order_in_which_gates_were_made_does_not_count():
    def made(order):
        graph = Graph()
        a, b, c, d = graph.variables(4)
        makers = [lambda: graph.xor(a, b), lambda: graph.and_(c, d) ^ 1, lambda: graph.xor(a, d)]
        bits = {place: makers[place]() for place in order}
        carry = graph.majority(*bits.values())
        return shape(Problem(Workspace(graph, math.inf), (carry,), (a,)))

    assert len({made(order) for order in itertools.permutations(range(3))}) == 1


def test_one_shape_is_one_function():
    graph = Graph()
    inputs, space = graph.variables(4), Workspace(graph, math.inf)
    literals = [bit ^ flip for bit in inputs for flip in (0, 1)]
    operands = itertools.permutations(literals, 3)
    bits = [graph.gate(kind, *three) for three in operands for kind in (AND, XOR, MUX, MAJORITY)]
    numbers = [Number(word, s) for word in (inputs[:2], inputs[2:]) for s in (False, True)]
    for operator, left, right in itertools.product("+-*", numbers, numbers):
        bits += exact(graph, operator, left, right).bits
    functions, signatures = {}, Signatures(graph)
    for bit in bits:
        values = signatures.of([bit])
        assert functions.setdefault(shape(Problem(space, (bit,), (0,), inputs)), values) == values
