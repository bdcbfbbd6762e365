"""One operator, or one datapath, serves results that are never wanted together."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Const, Extend, Mul, Node, Select, Slice, cone
from rtlevolve.rewrite.algebra.cones import downstream, private_cone, without_idle_selects
from rtlevolve.rewrite.algebra.evidence import separating_test
from rtlevolve.rewrite.algebra.merging import DatapathMerger
from rtlevolve.rewrite.algebra.sums import at_own_width, shortest
from rtlevolve.rewrite.gain import saving
from rtlevolve.rewrite.rule import Rewrite, rule

_OPERATORS: dict[type, str] = {
    **dict.fromkeys((ir.Add, ir.Sub), "adder"),
    **dict.fromkeys((ir.Shl, ir.Shr), "shifter"),
    **{Mul: "multiplier", ir.Div: "divider", ir.Mod: "remainder", ir.Lt: "comparator"},
}
_LEAST_AREA = 3.0
_LEAST_SELECTED = 2.0
"""Less, as a loop that counts bits has many small adders."""
_LEAST_GAIN = 1.0
_MOST_OF_A_KIND = 32
_MOST_SPLIT = 4


@rule(
    "sharing",
    "Select the operands of {name}, and not the results",
    example="""
    module top #(parameter W = 8) (input s, input [W-1:0] a, b, c, d, output [2*W-1:0] y);
        wire [2*W-1:0] first = a * b;
        wire [2*W-1:0] second = c * d;
        assign y = s ? first : second;
    endmodule
    """,
)
def select_operands_first(circuit: Circuit) -> Iterator[Rewrite]:
    """s ? f(a) : f(b)  ->  f(s ? a : b)

    Only one result is used at a time, so the same logic serves either choice.
    """
    facts, merged, gains = facts_of(circuit), dict[Node, Node](), dict[Node, float]()
    has_operator, inners = set[Node](), dict[Node, dict[Node, Node]]()
    for node in circuit.nodes:
        parts = [each for each in node.operands if len(circuit.users[each]) == 1]
        is_costly = type(node) in _OPERATORS and facts.area(node) >= _LEAST_SELECTED
        if is_costly or has_operator.intersection(parts):
            has_operator.add(node)
        if not isinstance(node, Select) or has_operator.isdisjoint(node.operands[1:]):
            continue
        if _is_lone_negation(node, facts):
            continue
        private = private_cone(circuit, [node])
        merger = DatapathMerger(facts, private)
        # What both arms read is an earlier link of a chain, and has a rewrite of its own.
        first, second = (set(cone([arm], merger)) for arm in node.operands[1:])
        inner = inners[node] = {n: merged[n] for n in private - (first & second) if n in merged}
        test, *arms = ir.substitute(node.operands, inner)
        new = merger.merged(test, *arms)
        if new is not Select(test, *arms):
            merged[node], gains[node] = new, saving(circuit, Change({node: new}))
    cones = {n: private_cone(circuit, [n]) for n in merged if gains[n] >= _LEAST_GAIN}
    for node, private in cones.items():
        title = _title(private, cone([merged[node]], facts.order), facts)
        is_nested = any(node in inners[n] or n in inners[node] for n in cones)
        yield Rewrite(Change({node: merged[node]}), title, gain=gains[node], alone=is_nested)


def _is_lone_negation(select: Select, facts: Facts) -> bool:
    """`s ? -a : a` is built well as it is, unless an adder after it can take its carry."""
    a, b = select.then, select.otherwise
    is_added = any(isinstance(user, ir.Add | ir.Sub) for user in facts.users(select))
    return not is_added and (a is ir.negative(b) or b is ir.negative(a))


def _title(gone: set[Node], new: Sequence[Node], facts: Facts) -> str:
    dearest = max(new, key=lambda node: facts.area(node) * (type(node) in _OPERATORS), default=None)
    noun = _OPERATORS.get(type(dearest))
    before, after = (sum(_OPERATORS.get(type(n)) == noun for n in nodes) for nodes in (gone, new))
    is_shared = noun and before > 1 and (before > after or noun == "adder")
    return f"Share one {noun} among the cases of {{name}}" if is_shared else ""


@rule(
    "sharing",
    "Share one operator between results that are never used together",
    example="""
    module top (input clk, s, input [7:0] a, b, c, d, output reg [15:0] p, q);
        always @(posedge clk) if (s) p <= a * b;
        always @(posedge clk) if (!s) q <= c * d;
    endmodule
    """,
)
def share_exclusive_operators(circuit: Circuit) -> Iterator[Rewrite]:
    """f(a) and f(b), of which no cycle uses both  ->  f(s ? a : b)

    No output or register depends on two of these results in one cycle, so one operator will do.
    """
    facts = facts_of(circuit)
    for noun, nodes in _sometimes_idle(circuit).items():
        while nodes:
            group = [nodes.pop(0)]
            for other in nodes:
                if all(_apart(circuit, each, other) for each in group):
                    group.append(other)
            nodes = [each for each in nodes if each not in group]
            for members in dict.fromkeys([tuple(group), tuple(group[:2])]):
                if len(members) > 1 and (shared := _shared(circuit, members)):
                    values = {each: Slice(shared, 0, each.width) for each in members}
                    change = Change(without_idle_selects(circuit, values))
                    if (gain := saving(circuit, change)) >= _LEAST_GAIN:
                        names = [circuit.name(each) for each in members[1:]]
                        others = ", ".join(n.rpartition(".")[2] for n in names if n)
                        title = f"Share the {noun} of {{name}}" + f" with {others}" * bool(others)
                        dearest = max(cone([shared], facts.order), key=facts.area)
                        named = {dearest: f"shared_{noun}"} if len(change.values) > 1 else {}
                        yield Rewrite(change, title, str(len(members)), gain, named, alone=True)


@rule(
    "sharing",
    "Work out the lanes of {name} in the halves of its multiplier",
    example="""
    module top (input split, input [7:0] a, b, output [15:0] y);
        wire [15:0] whole = a * b;
        wire [7:0] low = a[3:0] * b[3:0];
        wire [7:0] high = a[7:4] * b[7:4];
        assign y = split ? {high, low} : whole;
    endmodule
    """,
)
def share_multiplier_with_lanes(circuit: Circuit) -> Iterator[Rewrite]:
    """a * b, or else two narrow products  ->  two halves, each of which also serves one of them

    A product is the sum of two with half as many rows, and those are idle while the lanes are used.
    """
    facts, products = facts_of(circuit), _sometimes_idle(circuit).get("multiplier", [])
    for whole in products[:_MOST_SPLIT]:
        lanes = [n for n in products if 2 * facts.area(n) < facts.area(whole)]
        lanes = [each for each in lanes if _apart(circuit, whole, each)][:2]
        changing = downstream(circuit, [whole, *lanes])
        if len(lanes) < 2 or not (test := separating_test([whole], lanes, changing, facts)):
            continue
        (a, a_signed), (b, b_signed) = (shortest(each, facts) for each in whole.operands)
        half, width = b.width // 2, whole.width
        digits = [(Slice(b, 0, half), False), (Slice(b, half, b.width - half), b_signed)]
        merger = DatapathMerger(facts, private_cone(circuit, [whole, *lanes]))
        changes = []
        for order in itertools.permutations(lanes):
            parts = []
            for digit, lane in zip(digits, order, strict=True):
                part = Mul(Extend(a, width, a_signed), Extend(digit[0], width, digit[1]))
                own = _widened(lane, max(width, lane.width), facts)
                parts.append(at_own_width(merger.merged(test, part, Slice(own, 0, width)), facts))
            total = ir.Add(parts[0], ir.Shl(parts[1], Const(half, width)))
            pairs = zip(order, parts, strict=True)
            values = {lane: ir.resize(part, lane.width) for lane, part in pairs}
            changes.append(Change({whole: total, **values}))
        best = max(changes, key=functools.partial(saving, circuit))
        if all(each.width <= width for each in lanes):
            yield Rewrite(best, gain=max(saving(circuit, best), facts.area(lanes[0]) / 2))


def _sometimes_idle(circuit: Circuit) -> dict[str, list[Node]]:
    """The costly operators that are not always observed, by kind, and the largest first."""
    facts, found = facts_of(circuit), defaultdict[str, list[Node]](list)
    operators = (node for node in circuit.nodes if type(node) in _OPERATORS)
    for node in sorted(operators, key=facts.area, reverse=True):
        like = found[_OPERATORS[type(node)]]
        is_worthy = facts.area(node) >= _LEAST_AREA and len(like) < _MOST_OF_A_KIND
        if is_worthy and not facts.logic.samples[facts.observed(node)].all():
            like.append(node)
    return found


def _apart(circuit: Circuit, first: Node, second: Node) -> bool:
    facts = facts_of(circuit)
    early, late = sorted((first, second), key=facts.order.__getitem__)
    return facts.exclusive(first, second) and late not in downstream(circuit, [early])


def _shared(circuit: Circuit, members: Sequence[Node]) -> Node | None:
    facts, changing = facts_of(circuit), downstream(circuit, members)
    members = sorted(members, key=facts.order.__getitem__)
    width = max(each.width for each in members)
    merger = DatapathMerger(facts, private_cone(circuit, members))
    shared = _widened(members[-1], width, facts)
    for place in reversed(range(len(members) - 1)):
        if not (test := separating_test([members[place]], members[place + 1 :], changing, facts)):
            return None
        own = _widened(members[place], width, facts)
        if (new := merger.merged(test, own, shared)) is Select(test, own, shared):
            return None
        shared = new
    return shared


def _widened(node: Node, width: int, facts: Facts) -> Node:
    """The same operator on more bits, of which the low ones are as before."""
    if node.width == width:
        return node
    if isinstance(node, ir.Shl | ir.Shr):
        signed = isinstance(node, ir.Shr) and node.signed
        return node.with_operands([Extend(node.value, width, signed), node.amount])
    if isinstance(node, ir.Division):
        return node.with_operands([Extend(each, width, node.signed) for each in node.operands])
    signs = [shortest(each, facts)[1] for each in node.operands]
    return node.with_operands(list(map(Extend, node.operands, [width] * 2, signs)))
