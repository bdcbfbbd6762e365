"""Logic whose result is not wanted is kept still. What pays depends on the workload."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rtlevolve.hdl.facts import facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.loads import Load
from rtlevolve.hdl.ir.nodes import TRUE, And, Const, Mul, Node, Not, Register, Select
from rtlevolve.rewrite.cycles import factors, is_pin, likely_reset, needed_next
from rtlevolve.rewrite.rule import Rewrite, rule

_LEAST_BITS = 4
_LEAST_AREA_FOR_A_BIT = 1.0
"""In full adders: the logic that a gated bit must keep still, to pay for its gate."""
_SHARE_IF_LATE = 0.6
_MOST_CONDITIONS = 6
_MOST_CONDITION_NODES = 12


@rule(
    "power",
    "Isolate the operands of {name} while it is not used",
    example="""
    module top (input clk, valid, input [7:0] a, b, output reg [15:0] y);
        always @(posedge clk) if (valid) y <= a * b;
    endmodule
    """,
    goals=("power",),
)
def isolate_operands(circuit: Circuit) -> Iterator[Rewrite]:
    """en ? f(a, b) : c  ->  en ? f(en ? a : 0, en ? b : 0) : c

    The result is not used while the operands are held at zero, so only switching is saved.
    """
    facts = facts_of(circuit)
    guarded = defaultdict(list)
    enables = _enables(circuit)
    for node in circuit.nodes:
        for condition in enables[node] if node.operands else ():
            guarded[condition].append(node)
    resets = _running(circuit)
    # Conditions that guard the same logic are one enable.
    alike = defaultdict(list)
    for condition in [each for each in guarded if each not in resets]:
        alike[tuple(n for n in guarded[condition] if n.width > 1 or facts.area(n) > 1)].append(
            condition
        )
    regions: dict[Node, list[Node]] = {}
    for conditions in alike.values():
        nodes = [n for n in guarded[conditions[0]] if set(conditions) <= set(enables[n])]
        # A computed enable comes late, and it would have to drive every gate.
        pins = list(filter(is_pin, conditions))
        regions |= {functools.reduce(And, each): nodes for each in (pins, conditions) if each}
    areas = {each: sum(map(facts.area, nodes)) for each, nodes in regions.items()}
    for condition in sorted(areas, key=lambda c: -areas[c])[:_MOST_CONDITIONS]:
        region = regions[condition]
        if condition in region or not _is_small(condition, circuit):
            continue
        logic = {node for node in region if not isinstance(node, ir.Slice | ir.Extend | ir.Concat)}
        behind = set(logic)
        for node in region:
            behind |= {node} if not behind.isdisjoint(node.operands) else set()
        entries = [(u, n) for u in region if u in logic for n in u.operands if n not in behind]
        products = [(u, n) for u in region if isinstance(u, Mul | ir.Division) for n in u.operands]
        variants: dict[str, Sequence[tuple[Node, Node]]] = {
            "inputs": entries,
            "factors": products,
            "one factor": products[::2],
        }
        words = list(dict.fromkeys(w for _, n in products or entries for w in ir.words(n)))
        if len(wide := [each for each in words if each.width >= _LEAST_BITS]) == 2:
            for variant, word in zip(("one factor", "other factor"), wide, strict=True):
                variants[variant] = [(u, n) for u, n in products or entries if word in ir.words(n)]
        seen = []
        for variant, uses in variants.items():
            uses = [each for each in uses if _may_switch(*each, circuit)]
            read = {word for _, operand in uses for word in ir.words(operand)}
            bits = sum(facts.demanded(word).bit_count() for word in read)
            if uses and uses not in seen and areas[condition] > bits * _LEAST_AREA_FOR_A_BIT:
                seen.append(uses)
                gain = (areas[condition] - bits * _LEAST_AREA_FOR_A_BIT) / (2 + len(seen))
                is_early = all(map(is_pin, factors(condition)))
                rewrite = replace(_gated(circuit, condition, uses), variant=variant, alone=True)
                yield replace(rewrite, gain=gain * (1 if is_early else _SHARE_IF_LATE))


@rule(
    "power",
    "Load {name} only when its value will be used",
    example="""
    module top (input clk, rst, valid, input [7:0] a, output reg [7:0] y);
        reg       staged_valid;
        reg [7:0] staged;
        always @(posedge clk) begin
            staged_valid <= valid && !rst;
            staged <= a;
            if (staged_valid) y <= staged + y;
        end
    endmodule
    """,
    goals=("power",),
)
def add_enable(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """r <= d  ->  if (valid) r <= d

    The register is read only after a cycle in which the enable was high.
    """
    if not isinstance(node, Register) or node.width < _LEAST_BITS:
        return
    if (needed := needed_next(circuit, node)) is None:
        return
    facts, flop = facts_of(circuit), circuit.registers[node]
    load = Load.of(node, flop.next)
    loading = load.taken(len(load.steps))
    fixed = {
        f.value if isinstance(f, Not) else f: Const(not isinstance(f, Not), 1)
        for f in factors(loading)
    }
    (needed,) = ir.substitute([needed], fixed)
    news = [each for each in factors(_as_gates(needed)) if not facts.logic.implies(loading, each)]
    enable = functools.reduce(And, (each for each in news if each not in _running(circuit)), TRUE)
    if not isinstance(enable, Const) and _is_small(enable, circuit):
        following = Load((*load.steps, (Not(enable), None)), load.data).next(node)
        stilled = sum(facts.area(each) for each in _downstream(circuit, node))
        change = Change(registers={node: replace(flop, next=following)})
        yield Rewrite(change, gain=node.width / 2 + stilled / 4)


@rule(
    "power",
    "Swap the factors of {name}",
    example="""
    module top (input [7:0] act, weight, output [15:0] y);
        assign y = act * weight;
    endmodule
    """,
    goals=("power",),
)
def swap_factors(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """a * b  ->  b * a

    The busier factor may switch less on the multiplier's other input.
    """
    match node:
        case Mul(a, b) if a is not b and not isinstance(b, Const):
            yield Rewrite(Change({node: Mul(b, a)}), gain=facts_of(circuit).area(node) / 50)


@rule(
    "power",
    "Hold one factor of {name} at zero while the other is zero",
    example="""
    module top (input [7:0] act, weight, output [15:0] y);
        assign y = act * weight;
    endmodule
    """,
    goals=("power",),
)
def skip_zero_products(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """a * b  ->  a * (a != 0 ? b : 0)

    The product is zero either way, and sparse data then leaves the multiplier still.
    """
    match node:
        case Mul(a, b) if a is not b and not isinstance(b, Const):
            for variant, (sparse, other) in enumerate(((a, b), (b, a))):
                if _may_switch(node, other, circuit):
                    rewrite = _gated(circuit, ir.any_set(sparse), [(node, other)])
                    gain = facts_of(circuit).area(node) / 40
                    yield replace(rewrite, variant=str(variant), gain=gain)


def _enables(circuit: Circuit) -> dict[Node, list[Node]]:
    """For each node, the bits that are 1 on every way by which it is observed."""
    facts, found = facts_of(circuit), dict[Node, list[Node]]()
    for node in reversed(circuit.nodes):
        ways = [{*found[user], *factors(facts.passes(user, node))} for user in facts.users(node)]
        common = set() if facts.is_root(node) else set.intersection(*ways)
        found[node] = sorted(common, key=hash)
    return found


def _running(circuit: Circuit) -> set[Node]:
    """The tests that no reset is asserted, which nearly always hold."""
    pin, level = likely_reset(circuit)
    found: set[Node] = {Not(flop.reset) for flop in circuit.registers.values()}
    return found | ({Not(pin) if level else pin} if pin else set())


def _gated(circuit: Circuit, condition: Node, uses: Sequence[tuple[Node, Node]]) -> Rewrite:
    gated: dict[Node, dict[Node, Node]] = defaultdict(dict)
    for user, operand in uses:
        gated[user][operand] = Select(condition, operand, Const(0, operand.width))
    values = {u: u.with_operands([new.get(n, n) for n in u.operands]) for u, new in gated.items()}
    masks = {word: condition for _, operand in uses for word in ir.words(operand)}
    comment = "Held at zero while the result is not needed, so that the logic behind stays still"
    return Rewrite(Change(values), masks=masks, comment=comment)


def _may_switch(user: Node, operand: Node, circuit: Circuit) -> bool:
    """Not a constant, a value that is gated already, or one made of held registers.

    A narrow signal counts only where it inverts or shifts a whole word.
    """
    core = ir.unextended(operand)[0]
    leaves = [each for each in ir.cone([core]) if isinstance(each, ir.Leaf)]
    loads = [Load.of(n, circuit.registers[n].next) for n in leaves if isinstance(n, Register)]
    if sum(any(holds for _, holds in load.shape) for load in loads) == len(leaves):
        return False
    is_gated = isinstance(core, Select) and any(map(ir.is_zero, core.operands))
    spreads = isinstance(user, ir.Xor | ir.Add | ir.Sub | ir.Shl | ir.Shr)
    widths = [each.width for each in ([user] if spreads else ir.words(operand))]
    return max(widths, default=0) >= _LEAST_BITS and not is_gated


def _is_small(condition: Node, circuit: Circuit) -> bool:
    """Short to write: a few gates on signals that have names."""
    named = {node for node in circuit.signals.values() if node is not condition}
    return (
        circuit.name(condition) is not None
        or len(ir.cone([condition], named)) <= _MOST_CONDITION_NODES
    )


def _as_gates(bit: Node) -> Node:
    """A valid bit that a reset clears is a select. Its data alone is enough for an enable."""
    while isinstance(bit, Select) and any(map(ir.is_zero, bit.operands)):
        bit = bit.otherwise if ir.is_zero(bit.then) else bit.then
    return bit


def _downstream(circuit: Circuit, start: Node) -> list[Node]:
    reached = {start: None}
    for node in circuit.nodes:
        if any(operand in reached for operand in node.operands):
            reached[node] = None
    return list(reached)
