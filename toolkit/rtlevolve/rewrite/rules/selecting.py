"""A chain of selects becomes one level of and-or gates."""

import functools
import itertools
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import And, Const, Node, Not, Or, Select
from rtlevolve.rewrite.cycles import controlled
from rtlevolve.rewrite.library import Masked, Pattern
from rtlevolve.rewrite.rule import Rewrite, rule

_FEWEST_BITS = 6
_MOST_SELECTS, _MOST_VALUES = 12, 6
_MUX, _CASE, _GATE, _AND_OR = 0.4, 0.3, 0.22, 0.2
"""In full adders for a bit: of a choice, one that may be a `case`, a mask, an and-or input."""
_DECODER = 0.3
_LEAST_GAIN = 1.2
_SHARE = 0.7
"""Other rules see less in masks than in selects, so they go first."""


@rule(
    "selecting",
    "Decode the choice of {name} once, and select with masks",
    example="""
    module top (input clk, clear, load, shift, input [15:0] d, output reg [15:0] q);
        always @(posedge clk) begin
            if (clear) q <= 16'd0;
            else if (load) q <= d;
            else if (shift) q <= q >> 1;
        end
    endmodule
    """,
)
def select_by_masks(circuit: Circuit) -> Iterator[Rewrite]:
    """s ? a : t ? b : 0  ->  {W{n == 1}} & a | {W{n == 2}} & b, with n = s ? 1 : t ? 2 : 0

    The priority is then decoded once, and not by a chain of multiplexers in every bit.
    """
    facts = facts_of(circuit)
    # Synthesis knows an asynchronous reset only as an `if`.
    resets = {each for flop in circuit.registers.values() for each in (flop.reset, Not(flop.reset))}
    loads = {n for r, f in circuit.registers.items() for n in controlled(r, f).selects(r)}
    done: set[Node] = set()
    for node in reversed(circuit.nodes):
        if not isinstance(node, Select) or node.width < _FEWEST_BITS or node in done:
            continue
        if node.condition in resets:
            continue
        trees = {"": _tree(node, circuit, facts.order)}
        # Masks on a register's data would keep synthesis from sharing the operators there.
        if node in loads and (own := _tree(node, circuit, loads)) != trees[""]:
            trees["load"] = own
        for variant, (selects, arms) in trees.items():
            values = [n for n in arms if not ir.is_zero(n) and not isinstance(n, ir.Unknown)]
            if len(selects) > _MOST_SELECTS or len(values) > _MOST_VALUES:
                continue
            done.update(selects)
            if node in circuit.lookups:
                continue
            gain = _saving(selects, arms, facts)
            if gain >= _LEAST_GAIN and len(values) > 1 and not _is_one_hot(selects, facts):
                yield replace(_masked(circuit, selects, values, gain * _SHARE), variant=variant)


def _tree(
    root: Select, circuit: Circuit, within: Container[Node]
) -> tuple[list[Select], list[Node]]:
    """The selects that nothing else reads, and the different values among which they choose."""
    selects, arms, pending = list[Select](), dict[Node, None](), list[Node]([root])
    facts = facts_of(circuit)
    while pending and len(selects) <= _MOST_SELECTS:
        node = pending.pop()
        is_own = node in within and len(facts.users(node)) == 1 and not facts.is_root(node)
        if isinstance(node, Select) and (node is root or (is_own and node not in circuit.lookups)):
            selects.append(node)
            pending += (node.otherwise, node.then)
        else:
            arms[node] = None
    return selects, list(arms)


def _saving(selects: Sequence[Select], arms: Sequence[Node], facts: Facts) -> float:
    taken: set[tuple[int, Node]] = set()

    def bits(arm: Node) -> list[Node]:
        """Those that vary, and that no other arm has in the same place."""
        known = facts.value(arm)
        varying = facts.demanded(selects[0]) & ~(known.zeros | known.ones)
        own = {(i, ir.Slice(arm, i, 1)) for i in range(arm.width) if varying >> i & 1} - taken
        taken.update(own)
        return [bit for _, bit in own]

    tests = [each.condition for each in selects]
    is_case = len({each.left if isinstance(each, ir.Eq) else each for each in tests}) == 1
    words = [bits(each) for each in arms if not isinstance(each, Const | ir.Unknown)]
    sizes = sorted(len(set(each)) for each in words)
    # Copies of one bit, as in a limit that follows a sign, cost one more input of a gate.
    copies = sum(map(len, words)) - sum(sizes)
    constants = [each for each in arms if isinstance(each, Const)]
    if len(sizes) < 2:
        return 0.0
    before = (_CASE if is_case else _MUX) * sum(sizes[:-1]) + _GATE * sizes[-1] * bool(constants)
    before += _GATE * copies
    # Gates take their inputs in pairs, so an odd one costs more.
    odd = (
        sum(2 * size > sizes[-1] for size in sizes) % 2 + any(each.value for each in constants) / 2
    )
    # Registers that clear and hold together share one decoder.
    decoder = sum(_DECODER / len(facts.users(each)) for each in tests)
    return before - _AND_OR * (sum(sizes) + odd * sizes[len(sizes) // 2] / 2) - decoder


def _is_one_hot(selects: Sequence[Select], facts: Facts) -> bool:
    """Masks that are there already read as such a chain."""
    is_chain = all(a.otherwise is b for a, b in itertools.pairwise(selects))
    overlaps = (And(a.condition, b.condition) for a, b in itertools.combinations(selects, 2))
    return is_chain and ir.is_zero(selects[-1].otherwise) and all(map(facts.logic.never, overlaps))


def _masked(
    circuit: Circuit, selects: Sequence[Select], values: Sequence[Node], gain: float
) -> Rewrite:
    bits = len(values).bit_length()
    codes: dict[Node, Node] = {each: Pattern(i, bits) for i, each in enumerate(values, 1)}
    for each in reversed(selects):
        arms = (codes.get(arm, Pattern(0, bits)) for arm in each.operands[1:])
        codes[each] = Select(each.condition, *arms)
    root = selects[0]
    terms: list[Node] = [Masked(each, ir.Eq(codes[root], codes[each])) for each in values]
    stored = (r.name for r, f in circuit.registers.items() if root in (f.next, *f.next.operands))
    name = next(stored, None) or circuit.name(root) or "value"
    stem = re.sub(r"(_[qrdo])?(\W.*)?$", "", name.rpartition(".")[2])
    return Rewrite(
        Change({root: functools.reduce(Or, terms)}),
        gain=gain,
        names={codes[root]: f"{stem}_select"},
        comment="Which of the values below is taken. 0 takes none",
    )
