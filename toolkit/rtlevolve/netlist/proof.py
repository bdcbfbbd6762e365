"""Proves a patch on its own: equal outputs for all values of the window's inputs.

That is enough for the whole netlist, as long as it has no loop afterwards: the old value of every
net outside the windows then solves the new gates too, and without a loop there is one solution.
"""

import time
from collections import defaultdict
from collections.abc import Iterator

from rtlevolve.equiv.combinational.abc_sweep import by_abc
from rtlevolve.equiv.combinational.exhaustive import by_enumeration
from rtlevolve.equiv.combinational.portfolio import EnginePortfolio
from rtlevolve.equiv.combinational.problem import Answer, Holds, OutOfTimeError, Problem, Workspace
from rtlevolve.equiv.combinational.sat import by_sat
from rtlevolve.hdl.logic.graph import FALSE, TRUE, Graph
from rtlevolve.netlist.logic import FixedPart, GatePatch
from rtlevolve.netlist.network import NetLiteral, Nodes, SumLogic, literals
from rtlevolve.ppa.circuit import LoopError
from rtlevolve.ppa.netlist import HIGH, LOW

_MOST_NODES_FOR_SAT = 120
"""In a larger window, sweeping its inner points first is quicker."""


def prove(fixed: FixedPart, patch: GatePatch, seconds: float) -> Holds | None:
    """None for a patch that is wrong, malformed or undecided."""
    driven = [*patch.aliases, *(net for gate in patch.gates for net in gate.outputs)]
    read = {*patch.aliases.values(), *(net for gate in patch.gates for net in gate.inputs)}
    if (
        sorted(net for net in driven if net >= 0) != sorted(patch.window.outputs)
        or len(set(driven)) < len(driven)
        or not read <= {LOW, HIGH, *driven, *patch.window.inputs}
        or not fixed.anchored.isdisjoint(patch.aliases)
    ):
        return None
    engines: frozenset[str] = frozenset()
    try:
        for answer in _steps(fixed, patch, time.monotonic() + seconds):
            if not isinstance(answer, Holds):
                return None
            engines |= answer.engines
    except (OutOfTimeError, LoopError):
        return None
    return Holds(engines or frozenset({"structure"}))


def _steps(fixed: FixedPart, patch: GatePatch, deadline: float) -> Iterator[Answer]:
    old, outputs = fixed.nodes(patch.window.gates), patch.window.outputs
    if route := patch.route:
        yield _equal_logic(old, route.nodes, outputs, deadline)
        old = dict(route.nodes)
        for new in route.sums:
            # It may give its own bits, and nets that nothing knew before.
            known = {*old, *(net for node in old.values() for net in node.inputs)}
            is_contained = known & new.nodes.keys() == {net for net, _ in new.bits}
            yield _equal_sums(route.nodes, new, deadline) if is_contained else None
            old |= new.nodes
    copies = {net: NetLiteral(same).as_node() for net, same in patch.aliases.items()}
    yield _equal_logic(old, fixed.nodes(patch.gates) | copies, outputs, deadline)


def _problem(old: Nodes, new: Nodes, bits: tuple[NetLiteral, ...], deadline: float) -> Problem:
    graph = Graph()
    free = defaultdict(graph.variable, {LOW: FALSE, HIGH: TRUE})
    sides = (
        literals(graph, each, (net for net, _ in bits), free.__getitem__) for each in (old, new)
    )
    left, right = (tuple(x ^ bit.inverted for x, bit in zip(s, bits, strict=True)) for s in sides)
    return Problem(Workspace(graph, deadline), left, right)


def _equal_logic(old: Nodes, new: Nodes, outputs: tuple[int, ...], deadline: float) -> Answer:
    problem = _problem(old, new, tuple(map(NetLiteral, outputs)), deadline)
    if problem.left == problem.right:
        return Holds()
    answer = by_enumeration(problem, most_work=1 << 22)
    if answer is None and len(old) <= _MOST_NODES_FOR_SAT:
        answer = by_sat(problem)
    return answer or by_abc(problem, share=1)


def _equal_sums(nodes: Nodes, new: SumLogic, deadline: float) -> Answer:
    """With its addends left free, this is linear algebra however they were made."""
    addends = {net for node in new.nodes.values() for net in node.inputs} - new.nodes.keys()
    old = {net: node for net, node in nodes.items() if net not in addends}
    problem = _problem(old, new.nodes, new.bits, deadline)
    return EnginePortfolio(problem.space).decide(problem.left, problem.right, (), thorough=False)
