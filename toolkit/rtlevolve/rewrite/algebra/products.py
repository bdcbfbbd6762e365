"""The forms in which the library can build a product."""

import itertools
from collections.abc import Iterator

from rtlevolve.hdl.facts import Facts
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.nodes import Extend, Mul, Node, Slice
from rtlevolve.rewrite.algebra.sums import shortest
from rtlevolve.rewrite.library import Adder, Form, Multiplier

_FEWEST_ROWS, _FEWEST_FOR_A_TREE = 4, 6


def multipliers(
    node: Mul, facts: Facts, *, is_swapped: bool = False
) -> Iterator[tuple[Node, Multiplier]]:
    """Each form that suits the factors: what takes the product's place, and the call in it.

    The narrower factor makes the rows, unless they are swapped.
    """
    room = facts.demanded(node).bit_length() or node.width
    # Products that have one multiplicand share its multiples.
    shared_first = sorted(
        node.operands, key=lambda n: -sum(isinstance(u, Mul) for u in facts.users(n))
    )
    factors = [_factor(each, room, facts) for each in shared_first]
    (a, a_signed), (b, b_signed) = sorted(factors, key=lambda each: -each[0].width - each[1] / 2)
    if b.width < _FEWEST_ROWS or (is_swapped and a.width > 1.5 * b.width):
        return
    if is_swapped:
        a, a_signed, b, b_signed = b, b_signed, a, a_signed
    signed, exact = a_signed or b_signed, a.width + b.width
    with_signs = (
        Extend(a, a.width + (not a_signed), False),
        Extend(b, b.width + (not b_signed), False),
    )
    forms: list[Form] = ["booth_multiply", "recoded_multiply"]
    forms += [] if signed else ["radix4_multiply"]
    width = min(exact, node.width)
    ways: list[tuple[int, Adder]] = [(width, "sum")]
    if b.width >= _FEWEST_FOR_A_TREE:
        ways += [(width, "tree"), (width, "select")]
    # At the width of a sum around it, the rows join that sum's tree.
    if node.width > width and any(isinstance(n, ir.Add | ir.Sub) for n in facts.users(node)):
        ways.append((node.width, "sum"))
    for (bits, adder), form in itertools.product(ways, forms):
        by_sign = form != "radix4_multiply"
        x, y = with_signs if by_sign else (a, b)
        call = Multiplier(x, y, bits, (by_sign, by_sign), form, adder)
        yield Extend(call, node.width, signed), call
    call = Multiplier(a, b, width, (a_signed, b_signed), "radix4_array_multiply", "sum")
    yield Extend(call, node.width, signed), call


def _factor(operand: Node, room: int, facts: Facts) -> tuple[Node, bool]:
    """A factor that is as wide as the product is the same with or without a sign."""
    core, signed = shortest(operand, facts)
    return (core, signed) if core.width < room else (Slice(core, 0, room), False)
