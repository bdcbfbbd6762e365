"""Algebra on sums and products."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Add, Const, Extend, Mul, Node, Not, Select, Slice, Sub
from rtlevolve.rewrite.algebra.cones import downstream, private_cone
from rtlevolve.rewrite.algebra.evidence import separating_test
from rtlevolve.rewrite.algebra.sums import (
    Signed,
    Sum,
    as_sum,
    at_own_width,
    operands_of,
    shortest,
    whole_sums,
)
from rtlevolve.rewrite.gain import saving
from rtlevolve.rewrite.rule import Rewrite, rule

_LEAST_GAIN = 1.5
_MOST_SUMS = 48
_FEWEST_BITS = 8


@rule(
    "sums",
    "Write {name} as one sum",
    example="""
    module top (input [7:0] a, b, c, output [7:0] y);
        wire [7:0] biased = a + 8'd127;
        assign y = biased + b - c - 8'd2;
    endmodule
    """,
)
def collect_terms(circuit: Circuit) -> Iterator[Rewrite]:
    """Partial sums, constants and terms that cancel  ->  one sum

    One sum needs one carry chain, and its constants are added once.
    """
    facts = facts_of(circuit)
    for node, total in whole_sums(circuit, facts):
        spare = len(total.operators) - (len(total.terms) - 1 + bool(total.constant))
        chains = len({each.width for each in total.operators}) - 1
        gain = facts.area(node) * (0.4 * spare + 0.1 * chains)
        if gain >= _LEAST_GAIN and total.node is not node:
            yield Rewrite(Change({node: total.node}), gain=gain, variant=str(spare > 0))


@rule(
    "sums",
    "Add the narrow terms of {name} first",
    example="""
    module top (input signed [7:0] a, b, c, d, input signed [23:0] acc, output signed [23:0] y);
        assign y = acc + a + b + c + d;
    endmodule
    """,
)
def add_narrow_terms_first(circuit: Circuit) -> Iterator[Rewrite]:
    """wide + a + b + c  ->  wide + (a + b + c), with the bracket at its own width

    Only one term then needs extending to the full width.
    """
    facts = facts_of(circuit)
    for node, total in whole_sums(circuit, facts):
        room = facts.demanded(node).bit_length()
        spare = {term: room - facts.value(term).narrowest[0] for term, _ in total.terms}
        narrow = [each for each in total.terms if spare[each[0]] >= 3]
        wide = [each for each in total.terms if each not in narrow]
        wasted = sorted(
            spare[term] for term, sign in narrow if sign < 0 or shortest(term, facts)[1]
        )
        if len(total.terms) < 3 or (gain := 0.5 * sum(wasted[:-1])) < _LEAST_GAIN:
            continue
        bits, signed = facts.value(Sum(node.width, tuple(narrow)).node).narrowest
        together = Sum(bits, tuple((_cut(term, bits, facts), sign) for term, sign in narrow)).node
        parts = {"in pairs": _in_pairs(narrow, facts)}
        if wide:
            parts["together"] = Extend(together, node.width, signed), 1
        for variant, part in parts.items():
            if (new := Sum(node.width, (*wide, part), total.constant).node) is not node:
                yield Rewrite(Change({node: new}), variant=variant, gain=gain)


def _cut(term: Node, bits: int, facts: Facts) -> Node:
    if isinstance(term, Mul) and len(facts.users(term)) == 1:
        return Mul(*(Slice(each, 0, bits) for each in term.operands))
    return Slice(term, 0, bits)


def _in_pairs(terms: list[Signed], facts: Facts) -> Signed:
    """The two narrowest are added until one is left."""
    numbers = itertools.count()

    def entry(term: Node, sign: int) -> tuple[int, int, Node, int]:
        bits, signed = facts.value(term).narrowest
        term = Extend(_cut(term, bits, facts), term.width, signed)
        return bits, next(numbers), term, sign

    heapq.heapify(heap := [entry(*each) for each in terms])
    while len(heap) > 1:
        pair = heapq.heappop(heap), heapq.heappop(heap)
        (*_, a, sign), (*_, b, other) = sorted(pair, key=lambda each: -each[3])
        both = Add(a, b) if sign == other else Sub(a, b)
        heapq.heappush(heap, entry(at_own_width(both, facts), sign))
    return heap[0][2:]


@rule(
    "sums",
    "Add the terms that {name} has in common with another sum once",
    example="""
    module top (input [7:0] a, b, c, d, output [7:0] y, z);
        assign y = a + c + b;
        assign z = b - d + a;
    endmodule
    """,
)
def share_partial_sum(circuit: Circuit) -> Iterator[Rewrite]:
    """a + c + b and b - d + a  ->  (a + b) + c and (a + b) - d

    Synthesis shares a partial sum only where both sums spell it alike.
    """
    facts = facts_of(circuit)
    sums = [each for each in whole_sums(circuit, facts) if len(each[1].terms) > 1][:_MOST_SUMS]
    for pair in itertools.combinations(sums, 2):
        (big, ours), (small, theirs) = sorted(pair, key=lambda each: -each[0].width)
        for flip in (1, -1):
            same = {(t, s): (Slice(t, 0, small.width), s * flip) for t, s in ours.terms}
            common = [each for each in same if same[each] in theirs.terms]
            if len(common) < 2 or facts.exclusive(big, small):
                continue
            part = at_own_width(Sum(big.width, tuple(common)).node, facts)
            values = {
                big: _replaced(ours, common, (part, 1)),
                small: _replaced(
                    theirs, [same[each] for each in common], (Slice(part, 0, small.width), flip)
                ),
            }
            change = Change({old: new for old, new in values.items() if new is not old})
            is_loop = any(old in ir.cone([new]) for old, new in change.values.items())
            if not is_loop and (gain := saving(circuit, change)) >= _LEAST_GAIN:
                yield Rewrite(change, gain=gain, alone=True)


def _replaced(total: Sum, old: list[Signed], new: Signed) -> Node:
    rest = list(total.terms)
    for each in old:
        if each in rest:
            rest.remove(each)
    return Sum(total.width, (new, *rest), total.constant).node


@rule(
    "sums",
    "Take the common factor out of {name}",
    example="""
    module top (input [3:0] a, b, c, output [8:0] y);
        assign y = a * b + c * a;
    endmodule
    """,
)
def factor_out(circuit: Circuit) -> Iterator[Rewrite]:
    """a * b + a * c  ->  a * (b + c)

    One adder takes the place of a multiplier.
    """
    facts = facts_of(circuit)
    for node, total in whole_sums(circuit, facts):
        by_factor = defaultdict(list)
        for term, factors in _products(total, circuit, node):
            for a, b in dict.fromkeys(itertools.permutations(factors)):
                by_factor[a].append((term, b))
        factor, uses = max(by_factor.items(), key=lambda each: len(each[1]), default=(node, []))
        if len(uses) > 1:
            rest = Sum(node.width, tuple((other, term[1]) for term, other in uses)).node
            product = Mul(factor, at_own_width(rest, facts))
            change = Change({node: _replaced(total, [term for term, _ in uses], (product, 1))})
            if (gain := saving(circuit, change)) >= _LEAST_GAIN:
                yield Rewrite(change, gain=gain)


def _products(total: Sum, circuit: Circuit, node: Node) -> list[tuple[Signed, list[Node]]]:
    """The terms that are products which nothing else reads, and their factors."""
    found = ((each, operands_of(each[0], Mul, facts_of(circuit))) for each in total.terms)
    products = [(term, factors) for term, factors in found if factors]
    private = private_cone(circuit, [node]) if len(products) > 1 else set()
    return [each for each in products if ir.unextended(each[0][0])[0] in private]


@rule(
    "sums",
    "Work out the complex product {name} with three multipliers",
    example="""
    module top (input signed [7:0] a, b, c, d, output signed [16:0] re, im);
        assign re = a * c - b * d;
        assign im = a * d + b * c;
    endmodule
    """,
)
def three_multiplies(circuit: Circuit) -> Iterator[Rewrite]:
    """ac - bd and ad + bc  ->  k - b(c + d) and k + a(d - c), with k = (a + b)c

    Three narrow adders take the place of the fourth multiplier.
    """
    facts, reals, imaginaries = facts_of(circuit), [], {}
    # Of the two parts, one may be inside a wider sum, and the other stand alone.
    alone = {n: as_sum(n, facts, {n}) for n in circuit.nodes if isinstance(n, Add | Sub)}
    for node, total in (alone | dict(whole_sums(circuit, facts))).items():
        for pair in itertools.permutations(_products(total, circuit, node)[:4], 2):
            (first, ours), (second, theirs) = pair
            if (first[1], second[1]) == (1, -1):
                reals.append((node, total, [first, second], ours, theirs))
            elif (first[1], second[1]) == (1, 1):
                imaginaries[frozenset(ours), frozenset(theirs)] = node, total, [first, second]
    for real, total, terms, (a, c), factors in reals:
        for b, d in itertools.permutations(factors):
            if found := imaginaries.get((frozenset((a, d)), frozenset((b, c)))):
                both, left, right = (
                    Mul(at_own_width(part, facts), factor)
                    for part, factor in ((Add(a, b), c), (Add(c, d), b), (Sub(d, c), a))
                )
                values = {
                    real: _replaced(total, terms, (Sub(both, left), 1)),
                    found[0]: _replaced(found[1], found[2], (Add(both, right), 1)),
                }
                if (gain := saving(circuit, Change(values))) >= _LEAST_GAIN:
                    yield Rewrite(Change(values), gain=gain, names={both: "common_product"})


@rule(
    "sums",
    "Subtract once for {name}",
    example="""
    module top (input [15:0] a, b, output [15:0] y);
        assign y = a < b ? b - a : a - b;
    endmodule
    """,
)
def subtract_once(circuit: Circuit) -> Iterator[Rewrite]:
    """a - b, b - a and a < b  ->  one difference, its negative and its borrow

    A comparison is a subtraction of which only the borrow is used.
    """
    facts, groups = facts_of(circuit), defaultdict(list)
    for node in circuit.nodes:
        if isinstance(node, Sub | ir.Lt) and not any(isinstance(n, Const) for n in node.operands):
            groups[frozenset(ir.unextended(each)[0] for each in node.operands)].append(node)
    for nodes in (each for each in groups.values() if len(each) > 1):
        tests = [each for each in nodes if isinstance(each, ir.Lt)]
        differences = [each for each in nodes if isinstance(each, Sub)]
        if not differences:
            continue
        model = tests[0] if tests else max(differences, key=lambda each: each.width)
        signed, width = getattr(model, "signed", False), model.operands[0].width + bool(tests)
        a, b = (Extend(each, width, signed) for each in model.operands)
        difference, values = Sub(a, b), dict[Node, Node]()
        for node in nodes:
            same = ir.resize(difference, node.width, True)
            options = [ir.top_bit(difference)] if node in tests else [same, ir.negative(same)]
            samples = facts.logic.samples
            new = next((n for n in options if (samples[n] == samples[node]).all()), node)
            values |= {node: new} if new is not node else {}
        if values and (gain := saving(circuit, Change(values))) > 0:
            yield Rewrite(Change(values), gain=max(gain, _LEAST_GAIN))


@rule(
    "sums",
    "Take the sign of {name} from the signs of its operands",
    example="""
    module top (input [7:0] a, b, output [8:0] y);
        assign y = {a[7], a} - {b[7], b};
    endmodule
    """,
)
def sign_from_operands(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """{a[7], a} - {b[7], b}  ->  a - b, under a sign that is selected

    Where the result cannot change sign it has the first operand's, so no adder stage is needed.
    """
    facts = facts_of(circuit)
    if not isinstance(node, Add | Sub) or 3 * facts.area(node) < facts.total_area:
        return
    (a, a_signed), (b, b_signed) = map(ir.unextended, node.operands)
    is_summed = any(isinstance(n, Add | Sub) for n in (a, b, *facts.users(node)))
    if a_signed and b_signed and a.width == b.width == node.width - 1 > 2 and not is_summed:
        low, sign, alike = type(node)(a, b), ir.top_bit(a), ir.Eq(ir.top_bit(a), ir.top_bit(b))
        top = ir.Select(alike if isinstance(node, Add) else Not(alike), sign, ir.top_bit(low))
        yield Rewrite(Change({node: ir.concat(top, low)}), gain=0.6, names={low: "wrapped"})


@rule(
    "sums",
    "Write the conditional negation in {name} as a choice",
    example="""
    module top (input [15:0] a, output [15:0] y);
        assign y = (a ^ {16{a[15]}}) + {15'd0, a[15]};
    endmodule
    """,
)
def negate_by_selecting(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """(a ^ {W{s}}) + s  ->  s ? -a : a

    Synthesis then flips the bits above the lowest 1, and needs one exclusive-or a bit, not two.
    """
    if isinstance(node, Add) and node.width >= _FEWEST_BITS:
        total = as_sum(node, facts_of(circuit), {node})
        for (flipped, _), (carry, _) in itertools.permutations(total.terms, 2):
            minus, core = ir.unextended(carry)[0], ir.unextended(flipped)[0]
            if minus.width == 1 and isinstance(core, ir.Xor):
                mask = Extend(minus, core.width, True)
                if mask in core.operands and carry is Extend(minus, node.width, False):
                    value = ir.substitute([flipped], {mask: Const(0, core.width)})[0]
                    new = Select(minus, ir.negative(value), value)
                    if facts_of(circuit).logic.equal(node, new):
                        yield Rewrite(Change({node: new}), gain=0.2 * node.width)


@rule(
    "sums",
    "Negate {name} in the adder that rounds it",
    example="""
    module top (input minus, up, input [15:0] magnitude, output [15:0] y);
        wire [15:0] rounded = magnitude + {15'd0, up};
        assign y = minus ? -rounded : rounded;
    endmodule
    """,
)
def negate_while_rounding(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """s ? -(a + up) : a + up  ->  (a ^ {W{s}}) + (up ^ s)

    The negative of a + up is ~a + !up, so one incrementer does both.
    """
    if not isinstance(node, Select) or node.width < _FEWEST_BITS:
        return
    facts, test = facts_of(circuit), node.condition
    for minus, negated, rounded in ((test, *node.operands[1:]), (Not(test), *node.operands[:0:-1])):
        if negated is not ir.negative(rounded) or not (terms := operands_of(rounded, Add, facts)):
            continue
        value, up = sorted(terms, key=lambda each: -ir.unextended(each)[0].width)
        if up is not Extend(Slice(up, 0, 1), node.width, False):
            continue
        # Other readers get the same adder, if they never look while it negates.
        others = [each for each in circuit.users[rounded] if each not in (node, negated)]
        changing = downstream(circuit, [rounded])
        when = separating_test([node], others, changing, facts) if others else ir.TRUE
        if when and minus not in changing and not facts.is_root(rounded):
            flip = ir.And(when, minus)
            carry = Extend(ir.Xor(Slice(up, 0, 1), flip), node.width, False)
            new: Node = Add(ir.Xor(value, Extend(flip, node.width, True)), carry)
            values = dict.fromkeys([node, *[rounded] * bool(others)], new)
            yield Rewrite(
                Change(values),
                gain=0.3 * node.width,
                names={new: "signed_rounded"} if others else {},
            )
