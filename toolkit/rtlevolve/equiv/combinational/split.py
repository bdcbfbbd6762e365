"""Splits a problem: into lanes, or on a select where each case leaves much less to compare."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from rtlevolve.equiv.combinational.problem import Problem
from rtlevolve.hdl.logic.graph import AND, MUX, RESULT, TRUE, XOR, Graph
from rtlevolve.hdl.logic.substitution import Substitution

_SELECTS_TRIED = 6
_LAST_TRIED, _LAST_LEVELS = 3, 2


def lanes(problem: Problem) -> list[Problem]:
    """A bus that packs products is no one polynomial, so it is cut where the next one begins."""
    products = {id(each): 1 << place for place, each in enumerate(problem.own_multipliers)}
    if len(products) < 2:
        return [problem]
    graph, reads = problem.graph, defaultdict[int, int](int)
    for number in problem.nodes:
        kind, _, operation, _ = graph.nodes[number]
        inputs = graph.fanins(number)
        if kind == RESULT:
            own = graph.operations[operation]
            inputs, reads[number] = own.left.bits + own.right.bits, products.get(id(own), 0)
        for bit in inputs:
            reads[number] |= reads[bit >> 1]
    starts, end, lane = [0], 0, 0
    for place, (left, right) in enumerate(zip(problem.left, problem.right, strict=True)):
        if here := reads[left >> 1] | reads[right >> 1]:
            if lane and not here & lane:
                starts, lane = [*starts, end], 0
            end, lane = place + 1, lane | here
    spans = itertools.pairwise((*starts, len(problem.left)))
    return [problem.about(problem.left[a:b], problem.right[a:b]) for a, b in spans]


def best_split(problem: Problem) -> tuple[float, list[Problem]] | None:
    """Two cases that cover the problem, and their joint size as a share of its own."""
    options = []
    for select in _likely_selects(problem):
        problem.space.seconds_left()
        substitutions = [_assuming(problem.graph, select ^ flip) for flip in (0, 1)]
        cases = [problem.about(s.word(problem.left), s.word(problem.right)) for s in substitutions]
        options.append((sum(map(_difference, cases)), select, substitutions))
    if not options:
        return None
    size, select, substitutions = min(options, key=lambda option: option[:2])
    return size / max(1, _difference(problem)), [
        replace(problem.substituted(substitution), assumed=(*problem.assumed, select ^ flip))
        for flip, substitution in enumerate(substitutions)
    ]


def _likely_selects(problem: Problem) -> list[int]:
    """What steers or masks the most bits of the logic that the sides do not share."""
    graph, own = problem.graph, problem.cones[0] ^ problem.cones[1]
    # What chooses between whole datapaths steers fewer bits than a shifter's stage, but comes last.
    level = last = own.intersection(bit >> 1 for bit in problem.left + problem.right)
    for _ in range(_LAST_LEVELS):
        muxes = (number for number in level if graph.nodes[number][0] in (AND, MUX))
        level = own.intersection(bit >> 1 for number in muxes for bit in graph.fanins(number))
        last |= level
    likely = _most_used(graph, own, _SELECTS_TRIED) + _most_used(graph, last, _LAST_TRIED)
    return list(dict.fromkeys(likely))


def _most_used(graph: Graph, nodes: Iterable[int], how_many: int) -> list[int]:
    uses: Counter[int] = Counter()
    for number in sorted(nodes):
        kind, a, b, _ = graph.nodes[number]
        uses.update((a & ~1, b & ~1) if kind in (AND, XOR) else (a,) * 2 if kind == MUX else ())
    return [select for select, count in uses.most_common(how_many) if count > 1]


def _assuming(graph: Graph, literal: int) -> Substitution:
    implied, pending = {}, [literal]
    while pending:
        if (bit := pending.pop()) not in implied:
            implied[bit] = TRUE
            kind, a, b, _ = graph.nodes[bit >> 1]
            pending += (a, b) if kind == AND and not bit & 1 else ()
    return Substitution(graph, implied)


def _difference(problem: Problem) -> int:
    own = problem.cones[0] ^ problem.cones[1]
    products = (o for o in problem.operations(own) if o.operator == "*")
    return len(own) + sum(4 * len(o.left.bits) * len(o.right.bits) for o in products)
