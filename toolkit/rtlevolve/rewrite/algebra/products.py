"""The forms in which the library can build a product."""

from collections.abc import Iterator

from rtlevolve.hdl.facts import Facts
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.nodes import Extend, Mul, Node, Slice
from rtlevolve.rewrite.algebra.sums import shortest
from rtlevolve.rewrite.library import Form, Multiplier, Tree

_FEWEST_ROWS = 4


def is_product(term: Node) -> bool:
    """Of two different signals, whether cut or extended."""
    core = ir.unextended(term.value if isinstance(term, Slice) else term)[0]
    return (
        isinstance(core, Mul)
        and not isinstance(core.right, ir.Const)
        and core.left is not core.right
    )


def multipliers(
    node: Mul, facts: Facts, *, is_second: bool = False
) -> Iterator[tuple[Node, Multiplier]]:
    """Each form that suits the factors: what takes the product's place, and the call in it.

    The narrower factor makes the rows. Delay differs by a tenth either way between like netlists,
    so a second chance respells the full adders, and swaps factors that are about as wide.
    """
    room = facts.demanded(node).bit_length() or node.width
    # Products that have one multiplicand share its multiples.
    shared_first = sorted(
        node.operands, key=lambda n: -sum(isinstance(u, Mul) for u in facts.users(n))
    )
    factors = [_factor(each, room, facts) for each in shared_first]
    (a, a_signed), (b, b_signed) = sorted(factors, key=lambda each: -each[0].width + each[1] / 2)
    if b.width < _FEWEST_ROWS:
        return
    if is_second and a.width <= 1.5 * b.width:
        a, a_signed, b, b_signed = b, b_signed, a, a_signed
    signed, width = a_signed or b_signed, min(a.width + b.width, node.width)
    tree: Tree = "|" if is_second else "^"
    forms: list[tuple[Form, Tree]] = [("booth_multiply", tree)]
    forms += [] if signed else [("radix4_multiply", tree)]
    if not is_second:
        forms += [("booth_multiply", "")] if signed else []
        forms += [("dadda_multiply", tree), ("radix4_array_multiply", "")]
    for form, gate in forms:
        call = Multiplier(a, b, width, (a_signed, b_signed), form, gate)
        yield Extend(call, node.width, signed), call


def _factor(operand: Node, room: int, facts: Facts) -> tuple[Node, bool]:
    """A factor that is as wide as the product is the same with or without a sign."""
    core, signed = shortest(operand, facts)
    return (core, signed) if core.width < room else (Slice(core, 0, room), False)
