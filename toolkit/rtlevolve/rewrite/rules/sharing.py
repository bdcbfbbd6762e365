"""One operator, or one datapath, serves results that are never wanted together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Const, Extend, Mul, Node, Select, Slice, cone
from rtlevolve.rewrite.algebra.cones import downstream, private_cone, without_idle_selects
from rtlevolve.rewrite.algebra.evidence import separating_test
from rtlevolve.rewrite.algebra.merging import DatapathMerger
from rtlevolve.rewrite.algebra.products import multipliers
from rtlevolve.rewrite.algebra.sums import shortest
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
        # Of nested rewrites, the innermost are joined in one edit, and the outermost in another.
        is_inner = any(node in inners[each] for each in cones)
        is_outer = not cones.keys().isdisjoint(inners[node])
        change, variant = Change({node: merged[node]}), "outer" * is_outer
        yield Rewrite(change, title, variant, gains[node], alone=is_inner and is_outer)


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
def share_multiplier_with_lanes(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """split ? {ah * bh, al * bl} : a * b  ->  two halves of a * b, with the cross terms masked

    The lanes are parts of the whole product, so they need no multipliers and no select.
    """
    if not isinstance(node, Select) or node.width % 4:
        return
    facts, half, test = facts_of(circuit), node.width // 4, node.condition
    for joined, whole, lanes in ((test, *node.operands[1:]), (ir.Not(test), *node.operands[:0:-1])):
        if not isinstance(whole, Mul) or not isinstance(lanes, ir.Concat):
            continue
        (a, signed), (b, _) = (shortest(each, facts) for each in whole.operands)
        if not a.width == b.width == 2 * half:
            continue
        (a_low, a_high), (b_low, b_high) = (
            [Slice(n, at, half) for at in (0, half)] for n in (a, b)
        )
        digit = ir.concat(ir.And(ir.Not(joined), ir.top_bit(b_low)), b_low) if signed else b_low
        for_low = Select(joined, a, Extend(a_low, a.width, signed))
        for_high = ir.concat(a_high, Select(joined, a_low, Const(0, half)))
        low, high = (
            Mul(Extend(x, 3 * half, signed), Extend(y, 3 * half, signed))
            for x, y in ((for_low, digit), (for_high, b_high))
        )
        # A negative low lane must not borrow from the high one.
        above: Node = Extend(Slice(low, 2 * half, half), 2 * half, signed)
        above = Select(joined, above, Const(0, above.width)) if signed else above
        new = ir.concat(ir.Add(high, ir.concat(above, Slice(low, half, half))), Slice(low, 0, half))
        if (facts.logic.samples[new] == facts.logic.samples[node]).all():
            gain = sum(map(facts.area, private_cone(circuit, [lanes])))
            names: dict[Node, str] = {low: "low_product", high: "high_product"}
            yield Rewrite(Change({node: new}), gain=gain, names=names)
            # A flow that recodes `*` itself loses by that step, and would never see the next.
            products = (each for each in (low, high) if isinstance(each, Mul))
            built: dict[Node, Node] = {
                n: form
                for n in products
                for form, call in multipliers(n, facts)
                if "array" in call.form
            }
            if built:
                change = Change({node: ir.substitute([new], built)[0]})
                yield Rewrite(
                    change,
                    variant="built",
                    gain=gain / 2,
                    names={built[n]: names[n] for n in built},
                )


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
