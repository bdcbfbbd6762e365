"""Products with constants become shifts and additions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Const, Extend, Mul, Node, Slice, resize
from rtlevolve.rewrite.adder_graph import ShiftAdd, adder_graphs, odd_part, signed_digits
from rtlevolve.rewrite.algebra.products import is_product
from rtlevolve.rewrite.algebra.sums import Sum, operands_of, shortest, whole_sums
from rtlevolve.rewrite.library import Tree
from rtlevolve.rewrite.library.weights import PLAIN_SUM_AREA, Group, WeightedSum
from rtlevolve.rewrite.rule import Rewrite, rule

_RIVALS = 2
_MOST_CONSTANTS = 16
_FEWEST_DIGITS = 3
_LEAST_TREE_GAIN = 12
_MOST_TREE_ROWS = 64
"""The time to elaborate a tree grows with the square of its rows."""
_INTEGER_BITS = 31


@rule(
    "constants",
    "Multiply by constants in {name} with shifts and additions",
    example="""
    module top (input [7:0] x, output [13:0] y, output [14:0] z);
        assign y = x * 6'd45;
        assign z = x * 7'd85;
    endmodule
    """,
)
def shift_and_add(circuit: Circuit) -> Iterator[Rewrite]:
    """x * 45 and x * 85  ->  x5 = x + 4x, then x5 + 8 x5 and x5 + 16 x5

    The products share their steps, and the low bits of each step pass through unchanged.
    """
    facts, products = facts_of(circuit), defaultdict[tuple[Node, bool], dict[Node, int]](dict)
    for node in circuit.nodes:
        match node:
            case Mul(value, Const() as factor):
                number = factor.signed_value
                is_negative = number < 0 and value.width > shortest(value, facts)[0].width
                products[shortest(value, facts)][node] = number if is_negative else factor.value
    for (value, signed), factors in products.items():
        targets = tuple(sorted({odd_part(each)[0] for each in factors.values()} - {1}))
        if len(targets) > _MOST_CONSTANTS or max(targets, default=0).bit_length() > 64:
            continue
        room = max(node.width for node in factors)
        used = max(facts.demanded(node).bit_length() for node in factors)
        parts = [_Part(value, signed, number) for number in factors.values()]
        before = _as_built(parts, used) - len(parts) * value.width
        stem = _stem(circuit, value)
        for rank, graph in enumerate(
            adder_graphs(targets, value.width)[:_RIVALS] if targets else [()]
        ):
            multiples = {1: value}
            for adder in graph:
                width = min(value.width + adder.value.bit_length(), room)
                multiples[adder.value] = _step(adder, multiples, width, signed)
            steps = {k for adder in graph for k in (adder.plain, adder.shifted)}
            values = {}
            for node, number in factors.items():
                odd, places = odd_part(number)
                product = ir.Shl(resize(multiples[odd], node.width, signed), Const(places, 32))
                values[node] = ir.negative(product) if number < 0 else product
            # A step has no bits above the widest product's.
            after = sum(
                min(a.cost(value.width), used - a.shift * (not a.minus_plain)) for a in graph
            )
            if (gain := (before - after + len(graph) * 2) / (1 + 2 * rank)) > 1:
                named = (k for k in multiples if k > 1 and (k in steps or room > value.width))
                names = dict(_named(f"{stem}_x{k}", multiples[k]) for k in named)
                yield Rewrite(Change(values), variant=str(rank), gain=gain, names=names)


@rule(
    "constants",
    "Multiply by the signed digits of a constant in {name}",
    example="""
    module top (input signed [11:0] x, output signed [21:0] y);
        assign y = x * 22'sd475;
    endmodule
    """,
)
def add_signed_digits(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """x * 475  ->  512x - 32x - 4x - x, as one sum of unsigned rows

    There are fewer rows than the constant has ones, none extends a sign, and one carry chain will
    do, so it is faster than a chain of shifts and additions.
    """
    if not isinstance(node, Mul) or not isinstance(factor := node.right, Const):
        return
    value, signed = shortest(node.left, facts_of(circuit))
    number, width = factor.signed_value, node.width
    digits = list(signed_digits(number))
    extension = signed * (width - value.width) / 2
    gain = 0.7 * (
        factor.value.bit_count() * (value.width + extension) - (len(digits) + 0.5) * value.width
    )
    if len(digits) < _FEWEST_DIGITS or value.width < 2 or gain <= 1:
        return
    raised = ir.Xor(value, Const(signed << value.width - 1, value.width))
    constant = -(signed * number << value.width - 1)
    constant -= sum(value.mask << place for place, digit in digits if digit < 0)
    rows = (
        ir.Shl(ir.Extend(raised if digit > 0 else ir.Not(raised), width, False), Const(place, 32))
        for place, digit in reversed(digits)
    )
    yield Rewrite(
        Change({node: Sum(width, tuple((row, 1) for row in rows), constant).node}),
        gain=gain,
        names={raised: f"{_stem(circuit, value)}_offset"} if signed else {},
        comment=f"Times {number}. The last term takes back what inverting has added",
    )


@rule(
    "constants",
    "Add the constant multiples in {name} as one tree of rows",
    example="""
    module top (input signed [5:0] a, b, c, d, output signed [11:0] y);
        assign y = a * 12'sd23 - b * 12'sd7 - c * 12'sd7 + d * 12'sd23;
    endmodule
    """,
)
def add_weighted_rows(circuit: Circuit) -> Iterator[Rewrite]:
    """23a - 7b - 7c + 23d  ->  32p - 8p - p - 8q + q, with p = a + d and q = b + c

    Terms of one weight are added first. Each signed digit of a weight is then a row that extends
    no sign, and all rows share one tree of full adders and one carry chain.
    """
    facts = facts_of(circuit)
    for node, total in whole_sums(circuit, facts):
        room = facts.demanded(node).bit_length()
        parts = [_weighted(term, sign, room, facts) for term, sign in total.terms] if room else []
        parts = [each for each in parts if each.weight]
        if len(parts) < 2 or any(is_product(each.value) for each in parts):
            continue
        terms = tuple(each.value for each in parts)
        constant = Const(total.constant, room).signed_value
        as_written = [_weighted(term, 1, room, facts) for term, _ in total.terms]
        before = _as_built(as_written, room) * PLAIN_SUM_AREA
        apart, together = _groups(parts, is_shared=False), _groups(parts, is_shared=True)
        # Adding first is smaller, but puts a carry chain before the tree.
        ways: list[tuple[tuple[Group, ...], Tree]] = [
            (together, "^"),
            (apart, "^"),
            (together, "|"),
        ]
        for rank, (groups, tree) in enumerate(dict.fromkeys(ways)):
            call = WeightedSum(terms, node.width, groups, constant, tree)
            if call.rows > _MOST_TREE_ROWS:
                call = WeightedSum(terms, node.width, groups, constant, "")
            gain = before - WeightedSum(terms, room, groups, constant, call.tree).area
            if gain >= _LEAST_TREE_GAIN and call.headroom < _INTEGER_BITS:
                yield Rewrite(Change({node: call}), variant=str(rank), gain=gain / (1 + rank / 4))


class _Part(NamedTuple):
    value: Node
    signed: bool
    weight: int


def _weighted(term: Node, sign: int, room: int, facts: Facts) -> _Part:
    """Only the low `room` bits count."""
    core, by_sign = ir.unextended(term)
    match operands_of(term, Mul, facts) or core:
        case [value, Const() as factor]:
            return _weighted(value, sign * factor.value, room, facts)
        case ir.Concat((*high, Const(0, places))):
            value = Extend(ir.concat(*high), term.width, by_sign or core is term)
            return _weighted(value, sign << places, room, facts)
    value, signed = shortest(term, facts)
    return _Part(value, signed and value.width < room, Const(sign, room).signed_value)


def _groups(parts: list[_Part], *, is_shared: bool) -> tuple[Group, ...]:
    like = defaultdict[object, list[int]](list)
    for index, part in enumerate(parts):
        # With one digit, a term is one row either way.
        is_joined = is_shared and len(list(signed_digits(part.weight))) > 1
        like[(part.value.width, part.signed, abs(part.weight)) if is_joined else index].append(
            index
        )
    firsts = ((parts[indices[0]], indices) for indices in like.values())
    return tuple(
        Group(
            tuple((i, parts[i].weight // first.weight) for i in indices), first.weight, first.signed
        )
        for first, indices in firsts
    )


def _as_built(parts: list[_Part], room: int) -> float:
    """In full adders. Synthesis makes a row of each 1 in a weight, and extends its sign."""
    return sum(
        min(value.width + signed * (room - value.width - place) / 8, room - place)
        * (1 if place < weight.bit_length() else 0.5)
        for value, signed, weight in parts
        for place in range(room)
        if weight >> place & 1
    )


def _stem(circuit: Circuit, value: Node) -> str:
    return (circuit.name(value) or "value").rpartition(".")[2].partition("[")[0]


def _named(name: str, multiple: Node) -> tuple[Node, str]:
    is_split = isinstance(multiple, ir.Concat)
    return (multiple.operands[0], f"{name}_high") if is_split else (multiple, name)


def _step(adder: ShiftAdd, multiples: Mapping[int, Node], width: int, signed: bool) -> Node:
    plain, shifted = (resize(multiples[n], width, signed) for n in (adder.plain, adder.shifted))
    if adder.minus_plain:
        return ir.Sub(ir.Shl(shifted, Const(adder.shift, 32)), plain)
    if (upper := width - adder.shift) <= 0:
        return plain
    kind = ir.Sub if adder.minus_shifted else ir.Add
    if width <= multiples[1].width:  # Unsplit, it holds at any width.
        return kind(plain, ir.Shl(shifted, Const(adder.shift, 32)))
    high = kind(Slice(plain, adder.shift, upper), Slice(shifted, 0, upper))
    return ir.concat(high, Slice(plain, 0, adder.shift)) if adder.shift else high
