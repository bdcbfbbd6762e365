"""The latest value is made to pass through less logic."""

import heapq
from collections.abc import Iterator
from dataclasses import replace

from rtlevolve.hdl.facts import facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Lt, Node, Select
from rtlevolve.rewrite.algebra.sums import shortest, whole_sums
from rtlevolve.rewrite.library import FastAdder
from rtlevolve.rewrite.rule import Rewrite, rule

_Operation = tuple[type[Node], bool, bool]
"""A kind of node. For a maximum or minimum, `Select`, whether it is the maximum, and its sign."""
_LEAST_SAVED_DELAY = 1.5
"""In gate delays."""
_FEWEST_ADDER_BITS = 12
_FULL_ADDERS_FOR_A_GATE_DELAY = 4
"""Puts a saving of delay on the scale by which rewrites are ranked."""


@rule(
    "timing",
    "Compute {name} as a tree and not as a chain",
    example="""
    module top (input [7:0] a, b, c, d, output [7:0] y);
        wire [7:0] first = b > a ? b : a;
        wire [7:0] second = c > first ? c : first;
        assign y = d > second ? d : second;
    endmodule
    """,
    goals=("delay",),
)
def balance_chain(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """max(max(max(a, b), c), d)  ->  max(max(a, b), max(c, d))

    The operator is associative, so the values that arrive first can be combined first.
    """
    if not (found := _operation(node)) or node.width < 2:
        return
    operation, facts = found[0], facts_of(circuit)

    def is_link(inner: Node) -> bool:
        """Only the next link of a chain reads it."""
        users = circuit.users[inner]
        links = [user for user in users if (o := _operation(user)) and o[0] == operation]
        is_own = len(links) == 1 and all(u is links[0] or u in links[0].operands for u in users)
        return is_own and inner not in circuit.roots

    if is_link(node):
        return
    leaves, pending = [], list(found[1])[::-1]
    while pending:
        inner = _operation(each := pending.pop())
        if inner and inner[0] == operation and is_link(each):
            pending += inner[1][::-1]
        else:
            leaves.append(each)
    heap = [(facts.arrival(leaf), index, leaf) for index, leaf in enumerate(leaves)]
    heapq.heapify(heap)
    names = {}
    while len(heap) > 1:
        (_, index, a), (_, _, b) = sorted([heapq.heappop(heap) for _ in "ab"], key=lambda e: e[1])
        joined = _applied(operation, a, b)
        heapq.heappush(heap, (facts.arrival(joined), index, joined))
        if operation[0] is Select and len(heap) > 1:
            names[joined] = "larger" if operation[1] else "smaller"
    yield from _if_faster(circuit, node, heap[0][2], names)


@rule(
    "timing",
    "Compute {name} for both cases, and select last",
    example="""
    module top (input [7:0] a, b, c, d, e, output [7:0] y);
        wire [7:0] chosen = a < b ? c : d;
        assign y = chosen + e;
    endmodule
    """,
    goals=("delay",),
)
def select_last(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """f(late ? a : b)  ->  late ? f(a) : f(b)

    The condition arrives after the data, so both results can be ready for it.
    """
    if not isinstance(node, ir.Binary | ir.SignedBinary | ir.Shl | ir.Shr):
        return
    facts = facts_of(circuit)
    latest = ir.unextended(max(node.operands, key=facts.arrival))[0]
    if isinstance(latest, Select) or latest.width == 1:
        condition = latest.condition if isinstance(latest, Select) else latest
        arms = []
        for index, level in enumerate((ir.TRUE, ir.FALSE)):
            choices = [(each, ir.choice(each)) for each in node.operands]
            chosen = [c[1 + index] if c and c[0] is condition else each for each, c in choices]
            fixed = [
                ir.substitute([n], {condition: level})[0] if ir.unextended(n)[0] is condition else n
                for n in chosen
            ]
            arms.append(node.with_operands(fixed))
        for rewrite in _if_faster(circuit, node, Select(condition, *arms), {}):
            # It doubles an operator, and a second such edit on one path saves less than the first.
            yield replace(rewrite, gain=(rewrite.gain or 0) / 8)


@rule(
    "timing",
    "Look ahead for the carries of {name}",
    example="""
    module top (input [15:0] a, b, output [15:0] y);
        assign y = a - b;
    endmodule
    """,
    goals=("delay",),
)
def look_ahead_for_carries(circuit: Circuit) -> Iterator[Rewrite]:
    """a + b  ->  a parallel-prefix or a carry-select adder

    Where it maps for area, synthesis lets the carries of its own adder ripple, but not of these.
    """
    facts = facts_of(circuit)
    for node, total in whole_sums(circuit, facts):
        bits = {term: shortest(term[0], facts)[0].width for term in total.terms}
        words = sorted((t for t in total.terms if bits[t] > 1), key=lambda term: -term[1])
        carries = [term for term in total.terms if term not in words]
        if len(words) != 2 or min(bits[each] for each in words) < _FEWEST_ADDER_BITS:
            continue
        (a, first), (b, second) = words
        carry = ir.Slice(carries[0][0], 0, 1) if carries else ir.Const(second < 0, 1)
        prefix, select = (
            FastAdder(a, b if second > 0 else ir.Not(b), carry, s) for s in (False, True)
        )
        # A product's rows and the sum behind it are one tree, which this would part.
        is_fused = any(isinstance(ir.unextended(each)[0], ir.Mul) for each in (a, b))
        samples = facts.logic.samples
        if first > 0 and not is_fused and (samples[prefix] == samples[node]).all():
            gain = _on_longest_path(circuit, node, min(bits[each] for each in words) / 8)
            yield Rewrite(Change({node: prefix}), gain=gain)
            title = "Add the halves of {name} side by side"
            yield Rewrite(Change({node: select}), title, "select", 0.8 * gain)


def _if_faster(circuit: Circuit, old: Node, new: Node, names: dict[Node, str]) -> Iterator[Rewrite]:
    facts = facts_of(circuit)
    if (saved := facts.arrival(old) - facts.arrival(new)) >= _LEAST_SAVED_DELAY:
        yield Rewrite(Change({old: new}), gain=_on_longest_path(circuit, old, saved), names=names)


def _on_longest_path(circuit: Circuit, node: Node, saved: float) -> float:
    """A saving counts by how near to critical the paths through the node are."""
    facts = facts_of(circuit)
    nearness = facts.longest_path(node) / facts.longest_path()
    return saved * nearness**4 * _FULL_ADDERS_FOR_A_GATE_DELAY


def _operation(node: Node) -> tuple[_Operation, tuple[Node, ...]] | None:
    match node:
        case Select(Lt(a, b, signed), then, otherwise) if {a, b} == {then, otherwise}:
            return (Select, then is b, signed), (otherwise, then)
        case ir.Add() | ir.Mul() | ir.Bitwise():
            return (type(node), False, False), node.operands
    return None


def _applied(operation: _Operation, a: Node, b: Node) -> Node:
    kind, is_maximum, signed = operation
    if kind is Select:
        return Select(Lt(a, b, signed), b, a) if is_maximum else Select(Lt(b, a, signed), b, a)
    return kind(a, b)  # type: ignore[call-arg]
