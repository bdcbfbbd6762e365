"""Finds by simulation that a costly signal is a cheap function of others."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Const, Extend, Node, Not, Slice, cone
from rtlevolve.rewrite.algebra.cones import downstream, private_cone
from rtlevolve.rewrite.algebra.evidence import can_differ, observed_samples
from rtlevolve.rewrite.algebra.products import multipliers
from rtlevolve.rewrite.gain import saving
from rtlevolve.rewrite.rule import Rewrite, rule

_MOST_SIGNALS, _MOST_TARGETS, _MOST_DIVISORS, _MOST_CHECKS = 400, 48, 32, 4
_SIGNATURE = 32
"""Samples on which every pair of signals is tried."""
_LEAST_GAIN = 2.0
_FAST = ("booth_multiply", "radix4_multiply")
_KINDS = (ir.Add, ir.Sub, ir.Xor, ir.And, ir.Or, ir.Mul)


@rule(
    "resubstitution",
    "Derive {name} from signals that are there already",
    example="""
    module top (input [7:0] a, b, c, output [7:0] p, d, y);
        assign p = a * b + c;
        assign d = a - b;
        assign y = (b + 8'd1) * a + c - b;
    endmodule
    """,
)
def reuse_signals(circuit: Circuit) -> Iterator[Rewrite]:
    """Costly logic that always equals a signal, or one operator on two  ->  that

    Wherever the value is used, the simpler expression gives the same.
    """
    facts = facts_of(circuit)
    signals = [
        node
        for node in circuit.nodes
        if isinstance(node, ir.Leaf | ir.Add | ir.Sub | ir.Mul | ir.Lt | ir.Shl | ir.Shr)
        or (not isinstance(node, Const) and (circuit.name(node) or facts.is_root(node)))
    ]
    logic = [node for node in signals if node.operands][-_MOST_SIGNALS:]
    areas = {node: sum(map(facts.area, private_cone(circuit, _with_bits(node)))) for node in logic}
    supports = _supports(circuit)
    for target in sorted(logic, key=lambda node: -areas[node])[:_MOST_TARGETS]:
        if areas[target] < _LEAST_GAIN:
            return
        above, inner = (
            downstream(circuit, _with_bits(target)),
            private_cone(circuit, _with_bits(target)),
        )
        divisors = [n for n in signals if n not in above and not supports[n] & ~supports[target]]
        divisors.sort(
            key=lambda n: (n in inner, -facts.order[n] if n.operands else -len(facts.order))
        )
        options = itertools.islice(_guesses(target, divisors, facts), 4 * _MOST_CHECKS)
        changes = {
            new: Change(_with_carry(target, new, signals, facts))
            for new in options
            if new is not target
        }
        gains = {new: saving(circuit, change) for new, change in changes.items()}
        for new in sorted(gains, key=lambda each: -gains[each])[:_MOST_CHECKS]:
            is_plain = all(not n.operands or n not in facts.order for n in cone([new]))
            # An operator maps to adder cells and carry trees, where the same gates may not.
            gain = gains[new] + 0.5 * facts.area(new) * (is_plain and new not in facts.order)
            if gain >= _LEAST_GAIN and not (unsure := can_differ(target, new, facts)):
                title = "Write {name} as the operator that it spells out" if is_plain else ""
                gain *= 0.3 if unsure is None and target.width == 1 else 0.7
                yield Rewrite(changes[new], title * bool(new.operands), gain=gain, alone=True)
                # A flow that builds `*` badly would lose by that step, and never see the next.
                forms = multipliers(new, facts) if isinstance(new, ir.Mul) and is_plain else ()
                plain = [each for each in forms if each[1].form in _FAST]
                for built, _ in sorted(plain, key=lambda each: each[1].area)[:1]:
                    title = "Build {name} as one multiplier"
                    yield Rewrite(Change({target: built}), title, "built", 1.1 * gain, alone=True)
                break


def _with_bits(node: Node) -> list[Node]:
    """A word that is made bit by bit is one signal with its bits."""
    parts = node.operands if isinstance(node, ir.Concat) else ()
    return [node, *parts] if all(isinstance(n, ir.Bitwise) for n in parts) else [node]


def _supports(circuit: Circuit) -> dict[Node, int]:
    """A bit for each leaf on which a node depends."""
    found: dict[Node, int] = {}
    leaves = itertools.count()
    for node in circuit.nodes:
        found[node] = 1 << next(leaves) if isinstance(node, ir.Leaf) else 0
        for operand in node.operands:
            found[node] |= found[operand]
    return found


def _guesses(target: Node, divisors: Sequence[Node], facts: Facts) -> Iterator[Node]:
    """What agrees with the target on a few samples in which it has different values."""
    samples, used = facts.logic.samples, observed_samples(target, facts)
    width, mask = target.width, facts.demanded(target) & (1 << 64) - 1
    values, firsts = np.unique(samples[target][used] & mask, return_index=True)
    if len(values) < 2:
        return
    spread = firsts[:: max(2 * len(firsts) // _SIGNATURE, 1)]
    few = used[[*spread, *range(min(len(used), _SIGNATURE * (1 if width > 1 else 4)))]]

    def rows(nodes: Sequence[Node]) -> Any:
        cut = [samples[each][few] & (each.mask & (1 << 64) - 1) for each in nodes]
        return np.array(cut, np.uint64).reshape(len(nodes), len(few))

    def matches(found: Any, wanted: Any) -> Any:
        return np.argwhere(~((found ^ wanted) & np.uint64(mask)).any(axis=-1))

    wanted = rows([target])[0]
    near = [n for n in divisors if (n.width > 1) == (width > 1)][:_MOST_DIVISORS]
    terms = list(dict.fromkeys(ir.resize(n, width, sign) for n in near for sign in (False, True)))
    table = rows(terms)
    yield from (terms[i] for (i,) in matches(table, wanted))
    yield from (Not(terms[i]) for (i,) in matches(~table, wanted))
    if width == 1:
        terms, table = [*terms, *map(Not, terms)], np.concatenate([table, table ^ 1])
        yield from _comparisons(target, [n for n in divisors if n.width > 1][:6], facts)
    for kind in _KINDS[2:5] if width == 1 else _KINDS:
        for i, j in matches(kind.apply(table[:, None], table[None, :]), wanted):
            if i < j or kind is ir.Sub or (i == j and kind is ir.Mul):
                yield kind(terms[i], terms[j])
    for bit in [n for n in divisors if n.width == 1 < width and not n.operands][:2]:
        for i, j in matches(table[:, None] + table[None, :] + rows([bit])[0], wanted):
            if i < j:
                yield ir.Add(ir.Add(terms[i], terms[j]), Extend(bit, width, False))


def _comparisons(target: Node, words: Sequence[Node], facts: Facts) -> Iterator[Node]:
    samples = facts.logic.samples
    for a, b in itertools.permutations(words, 2):
        if a.width == b.width:
            for test in (ir.Lt(a, b, False), ir.Lt(a, b, True), ir.Eq(a, b)):
                yield from (n for n in (test, Not(test)) if (samples[n] == samples[target]).all())


def _with_carry(target: Node, new: Node, signals: Sequence[Node], facts: Facts) -> dict[Node, Node]:
    """An adder that was spelled out goes only if its carry out, and each bit, is replaced too."""

    def wider(node: Node) -> Node:
        if isinstance(node, ir.Add | ir.Sub) and node not in facts.order:
            return node.with_operands([wider(each) for each in node.operands])
        return Extend(node, node.width + 1, False)

    values: dict[Node, Node] = {}
    if not isinstance(whole := wider(new), Extend):
        carry, samples = ir.top_bit(whole), facts.logic.samples
        same = (n for n in signals if n.width == 1 and (samples[n] == samples[carry]).all())
        values = {n: carry for n in same if n.operands and n not in cone([carry])}
        new = Slice(whole, 0, new.width) if values else new
    low = target.width
    for part in _with_bits(target)[1:]:
        low -= part.width
        if len(facts.users(part)) > 1 or facts.is_root(part):
            values[part] = Slice(new, low, part.width)
    return {target: new, **values}
