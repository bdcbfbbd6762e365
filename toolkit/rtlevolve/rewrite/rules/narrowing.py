"""Operators lose the bits, and values the selects, that make no difference."""

from collections.abc import Iterator

import numpy as np

from rtlevolve.hdl.facts import facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Const, Extend, Mul, Node, Slice
from rtlevolve.rewrite.algebra.evidence import can_differ, observed_samples
from rtlevolve.rewrite.algebra.sums import Sum, shortest, whole_sums
from rtlevolve.rewrite.gain import saving
from rtlevolve.rewrite.rule import Rewrite, rule

_FEWEST_BITS = 2
_LEAST_GAIN = 1.5
_MOST_CHECKS = 24


@rule(
    "narrowing",
    "Work out {name} in only as many bits as it can have",
    example="""
    module top (input signed [7:0] a, b, c, output signed [31:0] y);
        assign y = a + b - c;
    endmodule
    """,
)
def narrow_result(circuit: Circuit) -> Iterator[Rewrite]:
    """A sum or product that fits in fewer bits  ->  one of that width, extended

    The bits above are only zeros, or copies of the sign.
    """
    facts = facts_of(circuit)
    products = ((n, Sum(n.width, ((n, 1),))) for n in circuit.nodes if isinstance(n, Mul))
    for node, total in (*whole_sums(circuit, facts), *products):
        plain = facts.value(node).narrowest
        bits, signed = min(plain, facts.invariant(node).narrowest)
        if (spare := facts.demanded(node).bit_length() - bits) < _FEWEST_BITS:
            continue
        terms, rows = [], len(total.terms) - 1.0
        for term, sign in total.terms:
            if isinstance(term, Mul) and (term is node or len(circuit.users[term]) == 1):
                rows += min(shortest(each, facts)[0].width for each in term.operands) / 4
                term = Mul(*(Slice(each, 0, bits) for each in term.operands))
            terms.append((Slice(term, 0, bits), sign))
        new = Extend(Sum(bits, tuple(terms), total.constant).node, node.width, signed)
        # Synthesis narrows products itself, and finds the zeros or borrows above unsigned terms.
        extends = not isinstance(node, Mul) and any(shortest(t, facts)[1] for t, _ in total.terms)
        share = 0.6 if (signed and extends) or bits < plain[0] else 0.03
        if (gain := share * spare * max(rows, 0.5)) >= _LEAST_GAIN:
            yield Rewrite(Change({node: new}), gain=gain, variant=str(isinstance(node, Mul)))


@rule(
    "narrowing",
    "Drop the bits of an operand of {name} that are idle whenever it is used",
    example="""
    module top (input [15:0] a, b, output [15:0] y);
        assign y = a < 16'd16 ? a * b : b;
    endmodule
    """,
)
def narrow_operand(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """f(a), observed only while a is small  ->  f(the low bits of a)

    The conditions under which the result is used bound the operand.
    """
    facts = facts_of(circuit)
    is_costly = isinstance(node, Mul | ir.Division | ir.Shl | ir.Shr) and facts.area(node) > 6
    if not is_costly or not len(used := observed_samples(node, facts)):
        return
    for operand in dict.fromkeys(node.operands):
        samples, most = facts.logic.samples, facts.value(operand).narrowest[0]
        numbers = samples.signed(operand)[used]
        unsigned = max(int(samples[operand][used].max()).bit_length(), 1)
        signed = int(np.where(numbers < 0, ~numbers, numbers).max()).bit_length() + 1
        least, by_sign = min((unsigned, False), (signed, True))
        known = facts.invariant(operand).narrowest
        for bits, sign in dict.fromkeys([(least, by_sign), (least + 1, by_sign), known]):
            if bits >= most:
                continue
            short = Extend(Slice(operand, 0, bits), operand.width, sign)
            is_held = (bits, sign) == known
            if is_held or facts.logic.equal(operand, short, facts.observed(node)):
                new = node.with_operands([short if n is operand else n for n in node.operands])
                if (gain := facts.area(node) * (most - bits) / most) >= _LEAST_GAIN:
                    yield Rewrite(Change({node: new}), gain=gain)
                break


@rule(
    "narrowing",
    "Drop a choice in {name} that makes no difference",
    example="""
    module top (input add, input [15:0] a, b, c, output [15:0] y);
        wire [15:0] addend = add ? b : 16'd0;
        assign y = add ? a * addend : c;
    endmodule
    """,
)
def drop_idle_select(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """s ? a : b, observed only where it equals a  ->  a

    Whenever the value is used, the other choice is not taken, or is the same.
    """
    facts = facts_of(circuit)
    if not isinstance(node, ir.Select | ir.And | ir.Or) or node.width == 1:
        return
    if len(used := observed_samples(node, facts)) < 8:
        return
    if _is_case_item(node):
        return
    samples, mask = facts.logic.samples, facts.demanded(node)
    for arm in node.operands[-2:]:
        if ((samples[node][used] ^ samples[arm][used]) & mask).any() or _is_unknown(node):
            continue
        change = Change({node: arm})
        gain = saving(circuit, change)
        is_worthy = gain >= max(_LEAST_GAIN, facts.total_area / 300)
        if is_worthy and can_differ(node, arm, facts) is False:
            is_lone = isinstance(arm, Const) or not isinstance(node, ir.Select)
            yield Rewrite(change, gain=gain * 0.7, alone=is_lone)
            return


def _is_case_item(node: Node) -> bool:
    """One that does as the default does. Synthesis knows that the other items exclude it."""
    match node:
        case ir.Select(ir.Eq(selector, Const()), then, rest):
            while isinstance(rest, ir.Select) and rest.condition.operands[:1] == (selector,):
                rest = rest.otherwise
            return rest is then
    return False


def _is_unknown(node: Node) -> bool:
    """Synthesis drops a choice of x itself."""
    return any(isinstance(each, ir.Unknown) for each in node.operands)


@rule(
    "narrowing",
    "Tie off {name}, which has one value whenever it is used",
    example="""
    module top (input clk, input [7:0] a, b, c, output reg [8:0] y);
        wire [8:0] sum = {1'b0, a} + {1'b0, b};
        reg is_full;
        always @(posedge clk) begin
            is_full <= a[7] && b[7] && !sum[8];
            y <= is_full ? {1'b0, c} : sum;
        end
    endmodule
    """,
)
def tie_off_constant(circuit: Circuit) -> Iterator[Rewrite]:
    """A test or flag that has one value wherever it is observed  ->  that value

    The other case cannot arise, so the logic for it goes.
    """
    facts = facts_of(circuit)
    tests = [n.condition for n in circuit.nodes if isinstance(n, ir.Select) and n.width > 1]
    checks = 0
    for node in dict.fromkeys([*tests, *(flop.next for flop in circuit.registers.values())]):
        if node.width > 1 or not node.operands or not len(used := observed_samples(node, facts)):
            continue
        seen = facts.logic.samples[node][used]
        if seen.min() != seen.max() or (checks := checks + 1) > _MOST_CHECKS:
            continue
        value = Const(int(seen[0]), 1)
        # Synthesis finds a plain constant itself, but not in time to drop a register.
        is_found = not facts.is_root(node) and facts.logic.equal(node, value)
        if not is_found and can_differ(node, value, facts) is False:
            change = Change({node: value})
            gain = saving(circuit, change) + sum(map(facts.area, facts.users(node)))
            if (gain := gain + 2 * facts.is_root(node)) >= _LEAST_GAIN:
                yield Rewrite(change, gain=gain)
