"""Operators that open flows build badly become calls of the library's functions."""

from collections.abc import Iterator
from dataclasses import replace

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Const, Extend, Mul, Node, Slice
from rtlevolve.rewrite.algebra.products import multipliers
from rtlevolve.rewrite.algebra.sums import shortest
from rtlevolve.rewrite.library import Adder, Decoder, Divider, Form, Multiplier, Square
from rtlevolve.rewrite.rule import Rewrite, rule

_FEWEST_BITS = 4
_NAMES: dict[Form, str] = {
    "booth_multiply": "Booth rows",
    "recoded_multiply": "recoded radix-4 rows",
    "radix4_multiply": "radix-4 rows",
    "radix4_array_multiply": "an array of radix-4 rows",
}
_ADDERS: dict[Adder, str] = {
    "sum": "",
    "tree": " and a tree of full adders",
    "select": ", a tree and a carry-select adder",
}
_SLOWNESS: dict[Form | Adder, float] = {
    "booth_multiply": 0.04,
    "recoded_multiply": 0.09,
    "radix4_multiply": 0.11,
    "radix4_array_multiply": 0.5,
    "sum": 0.02,
    "tree": 0.0,
    "select": -0.06,
}
"""What each adds to the fastest delay of an unsigned `*` in LibreLane, as a fraction."""
_LIMIT, _SPREAD, _LEAST_CHANCE = 0.05, 0.35, 0.15


@rule(
    "arithmetic",
    "Build the multiplier of {name} in radix 4",
    example="""
    module top (input [7:0] a, b, output [15:0] y);
        assign y = a * b;
    endmodule
    """,
)
def multiply_in_radix_4(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """a * b  ->  a sum of one row for each two bits of b

    Synthesis adds a row for each bit of a factor. Picking a multiple for each two bits costs less
    than the adders that it saves.
    """
    facts = facts_of(circuit)
    if not isinstance(node, Mul) or isinstance(node.right, Const) or node.left is node.right:
        return
    found = []
    # Delay moves by a tenth between like forms, so a swap may be in time where the first is not.
    forms = ((s, *each) for s in (False, True) for each in multipliers(node, facts, is_swapped=s))
    for is_swapped, new, call in forms:
        used = min(call.width, facts.demanded(node).bit_length())
        area = Multiplier(
            call.multiplicand, call.multiplier, used, call.signs, call.form, call.adder
        ).area
        gain = (facts.area(node) + _sign_rows(node, facts) - area) * _chance(node, call, facts)
        is_wide = call.width > sum(each.width for each in call.operands)
        title = f"Build the multiplier of {{name}} from {_NAMES[call.form]}{_ADDERS[call.adder]}"
        if gain > 0 and not (is_swapped and (is_wide or "array" in call.form)):
            gain *= 0.8 if is_swapped else 1.3 if is_wide else 1
            variant = f"{call.form} {call.adder} {is_wide} {is_swapped}"
            found.append(Rewrite(Change({node: new}), title, variant, gain))
    # So that one edit gives each multiplier the form that its own slack allows.
    if found:
        yield replace(max(found, key=lambda each: each.gain or 0), variant="likeliest")
    yield from found


def _chance(node: Mul, call: Multiplier, facts: Facts) -> float:
    """That the design is still within the default delay limit."""
    own = facts.arrival(node) - max(map(facts.arrival, node.operands))
    slowness = _SLOWNESS[call.form] + _SLOWNESS[call.adder]
    if any(shortest(each, facts)[1] for each in node.operands):
        slowness -= _LIMIT  # Synthesis extends signed factors, which costs time too.
    elif call.form == "recoded_multiply" and call.multiplier.width % 2:
        slowness += _LIMIT  # The last carry is a row of its own.
    if facts.demanded(node).bit_length() <= call.multiplicand.width:
        slowness /= 3  # Its late rows are short.
    late = (facts.longest_path(node) + slowness * own) / facts.longest_path() - 1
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
