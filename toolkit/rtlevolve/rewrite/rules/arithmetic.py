"""Operators that open flows build badly become calls of the library's functions."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Const, Extend, Mul, Node, Slice
from rtlevolve.rewrite.algebra.products import is_product, multipliers
from rtlevolve.rewrite.algebra.sums import operands_of, shortest, whole_sums
from rtlevolve.rewrite.library import (
    Decoder,
    Divider,
    Form,
    Multiplier,
    MultiplyAdder,
    Product,
    Square,
)
from rtlevolve.rewrite.rule import Rewrite, rule

_FEWEST_BITS = 4
_NAMES: dict[Form, str] = {
    "booth_multiply": "from Booth rows",
    "radix4_multiply": "from radix-4 rows",
    "radix4_array_multiply": "as an array of radix-4 rows",
    "dadda_multiply": "from plain rows",
}
_SLOWNESS: dict[Form, float] = {
    "booth_multiply": 0.01,
    "radix4_multiply": 0.05,
    "radix4_array_multiply": 0.5,
    "dadda_multiply": -0.07,
}
"""What each adds to the fastest delay of `*` in LibreLane, on average and as a fraction."""
_BEHIND = 0.06
"""And this much for each of: no tree, an addend outside it, a carry chain before that addend."""
_LIMIT, _SPREAD, _LEAST_CHANCE = 0.05, 0.35, 0.1
_MOST_OFFERS, _MOST_WITH_ADDEND = 4, 2
_RECODING = 3.0
"""In gate delays: how much sooner the factor is needed that is recoded or tripled."""


@rule(
    "arithmetic",
    "Build the multiplier of {name} in radix 4",
    example="""
    module top (input [7:0] a, b, output [15:0] y);
        assign y = a * b;
    endmodule
    """,
)
def multiply_in_radix_4(circuit: Circuit) -> Iterator[Rewrite]:
    """a * b + c  ->  one row for each two bits of b, in a tree of full adders with c

    Synthesis adds a row for each bit of a factor, and extends the sign of each. Picking a multiple
    for each two bits costs less than the adders that it saves.
    """
    facts = facts_of(circuit)
    products = [node for node in circuit.nodes if isinstance(node, Mul) and is_product(node)]
    lone = {
        adder
        for _, total in (whole_sums(circuit, facts) if products else ())
        if sum(is_product(term) for term, _ in total.terms) == 1
        for adder in total.operators
    }
    offers = [{each.variant: each for each in _offers(node, lone, facts)} for node in products]
    worth = Counter[str]()
    for own in offers:
        worth.update({variant: int(each.gain or 0) for variant, each in own.items()})
    ranked = [variant for variant, _ in worth.most_common()]
    fused = [variant for variant in ranked if variant.startswith("add")]
    # The array is the smallest where the flow has adder cells, and where time is no object.
    arrays = [variant for variant in ranked if "array" in variant]
    plain = [variant for variant in ranked if variant not in (*fused, *arrays)]
    # One edit gives all its multipliers one form, and so adds one function.
    for variant in (*fused[:_MOST_WITH_ADDEND], *plain[:_MOST_OFFERS], *arrays):
        for own in offers:
            if found := own.get(variant) or own.get(variant.removeprefix("wide")):
                yield replace(found, variant=variant)


def _offers(node: Mul, lone: Container[Node], facts: Facts) -> Iterator[Rewrite]:
    """`lone` has the adders of each sum that holds one product."""
    term, adder = _in_a_sum(node, facts)
    addend = _early_addend(node, term, adder, facts) if adder in lone else None
    before, room = facts.area(node) + _sign_rows(node, facts), facts.demanded(node).bit_length()
    for is_second in (False, True):
        for new, call in multipliers(node, facts, is_second=is_second):
            a, b = call.operands
            parts = call.signs, call.form, call.tree
            saved = before - Multiplier(a, b, min(call.width, room), *parts).area
            is_narrow = bool(adder) and call.width < facts.demanded(term).bit_length()
            ways: list[tuple[str, Node, Node, int]] = [("", node, new, bool(adder) + is_narrow)]
            if is_narrow and "array" not in call.form:
                # At the width of the sum around it, it needs no carry chain of its own.
                ways += [("wide", term, Multiplier(a, b, term.width, *parts), 1)]
            if adder and addend and call.tree:
                ways += [("add", adder, MultiplyAdder(a, b, term.width, *parts, addend), 0)]
            title = f"Build the multiplier of {{name}} {_NAMES[call.form]}"
            title += " and a Dadda tree" if call.tree else ""
            for way, old, built, behind in ways if saved > 0 else ():
                chance = _chance(node, call, behind, facts) * (0.9 if is_second else 1)
                variant = f"{way} {call.form}{call.tree}"
                yield Rewrite(Change({old: built}), title, variant, saved * chance, chance=chance)


def _in_a_sum(node: Mul, facts: Facts) -> tuple[Node, Node | None]:
    """The product as a term, and the adder that alone reads it, if there is one."""
    term: Node = node
    while not facts.is_root(term) and len(users := facts.users(term)) == 1:
        if isinstance(users[0], ir.Add | ir.Sub):
            return term, users[0]
        if not (isinstance(users[0], Extend) and operands_of(users[0], Mul, facts)):
            break
        term = users[0]
    return node, None


def _early_addend(node: Mul, term: Node, adder: Node | None, facts: Facts) -> Node | None:
    ready = max(map(facts.arrival, node.operands)) + 2 * _RECODING
    others = (
        [each for each in adder.operands if each is not term] if isinstance(adder, ir.Add) else []
    )
    return next((n for n in others if not isinstance(n, Const) and facts.arrival(n) <= ready), None)


def _chance(node: Mul, call: Product, behind: int, facts: Facts) -> float:
    """That the design is still within the default delay limit."""
    own = facts.arrival(node) - max(map(facts.arrival, node.operands))
    slowness = _SLOWNESS[call.form] + _BEHIND * (behind + (not call.tree))
    if facts.demanded(node).bit_length() <= call.multiplicand.width:
        slowness /= 3  # Its late rows are short.
    lead = facts.arrival(call.multiplicand) - facts.arrival(call.multiplier)
    lead *= {"booth_multiply": 1, "dadda_multiply": 0}.get(call.form, -1)
    path = facts.longest_path(node) + slowness * own - min(max(lead, 0), _RECODING)
    late = path / facts.longest_path() - 1
    return min(max(0.5 + (_LIMIT - late) / _SPREAD, _LEAST_CHANCE), 1.0)


def _sign_rows(node: Mul, facts: Facts) -> float:
    """What synthesis spends on extending signed factors to the width of the result."""
    factors = [shortest(each, facts) for each in node.operands]
    rows = min(core.width for core, _ in factors)
    extra = facts.demanded(node).bit_length() - max(core.width for core, _ in factors)
    return 0.2 * rows * max(extra, 0) * any(signed for _, signed in factors)


@rule(
    "arithmetic",
    "Build {name} with a folded squarer",
    example="""
    module top (input [5:0] a, output [11:0] y);
        assign y = a * a;
    endmodule
    """,
)
def fold_square(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """a * a  ->  each product of two different bits once

    The two halves of a square's partial products mirror each other.
    """
    if isinstance(node, Mul) and node.left is node.right:
        root, signed = shortest(node.left, facts_of(circuit))
        if root.width >= _FEWEST_BITS:
            call = Square(root, min(2 * root.width, node.width), signed)
            yield Rewrite(Change({node: Extend(call, node.width, False)}), gain=call.area / 2)


@rule(
    "arithmetic",
    "Work out {name} by long division",
    example="""
    module top (input [11:0] x, output [11:0] y);
        assign y = x / 12'd10;
    endmodule
    """,
)
def long_division(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """a / b, a % b  ->  one narrow subtraction for each bit of a

    Synthesis makes each step as wide as the dividend, but a remainder fits in the divisor's bits.
    """
    if not isinstance(node, ir.Division):
        return
    values = [facts_of(circuit).value(each) for each in node.operands]
    is_wiring = isinstance(node.right, Const) and node.right.value.bit_count() == 1
    if not is_wiring and all(each.range(node.signed)[0] >= 0 for each in values):
        a, b = (Slice(n, 0, v.bits(False)) for n, v in zip(node.operands, values, strict=True))
        for_remainder = isinstance(node, ir.Mod)
        call = Divider(a, b, (b if for_remainder else a).width, for_remainder)
        if (gain := 0.8 * a.width * max(a.width, b.width) - call.area / 2) > 0:
            yield Rewrite(Change({node: Extend(call, node.width, False)}), gain=gain)


@rule(
    "arithmetic",
    "Decode {name} by rows and columns",
    example="""
    module top (input [5:0] n, output [63:0] y);
        assign y = 64'd1 << n;
    endmodule
    """,
)
def decode_by_comparing(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """1 << n  ->  a decoder

    Each bit then takes one gate, where a shifter has a tree of them.
    """
    match node:
        case ir.Shl(Const(1), index) if 4 <= index.width <= 10:
            if (bits := min(facts_of(circuit).demanded(node).bit_count(), 1 << index.width)) >= 16:
                yield Rewrite(Change({node: Decoder(index, node.width)}), gain=0.1 * bits)
