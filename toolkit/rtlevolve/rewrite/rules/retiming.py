"""Registers move across logic to where fewer bits pass. Every latency stays as it is."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

import networkx

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.loads import Load
from rtlevolve.hdl.ir.nodes import FALSE, Const, Node, Register
from rtlevolve.rewrite.algebra.sums import Signed, Sum, whole_sums
from rtlevolve.rewrite.cycles import controlled, stored_bits
from rtlevolve.rewrite.rule import Rewrite, rule

_LEAST_SAVED_BITS = 2
_MOST_NEW_REGISTERS = 8
_SLACK = 1.05
_WIRING = (ir.Slice, ir.Extend, ir.Concat)


@rule(
    "registers",
    "Register {name} and not what it is computed from",
    example="""
    module top (input clk, en, input signed [15:0] a, output signed [7:0] y);
        reg signed [15:0] wide;
        always @(posedge clk) if (en) wide <= a;
        assign y = wide > 127 ? 8'sd127 : wide < -128 ? -8'sd128 : wide[7:0];
    endmodule
    """,
)
def register_result(circuit: Circuit) -> Iterator[Rewrite]:
    """f(reg(a), reg(b))  ->  reg(f(a, b))

    The logic now stands before the register, where it leaves fewer bits to store.
    """
    facts = facts_of(circuit)
    critical = facts.longest_path()
    for loads in _groups(circuit):
        found: set[frozenset[Node]] = set()
        for variant, limit in (("in time", critical * _SLACK), ("late", float("inf"))):
            for region in _regions(circuit, loads, limit):
                cut = frozenset(_narrowest_after(circuit, loads, region))
                if cut not in found:
                    found.add(cut)
                    yield from _moved_forward(circuit, loads, cut, variant)


@rule(
    "registers",
    "Compute {name} after the register, from fewer bits",
    example="""
    module top (input clk, input [2:0] n, output [7:0] y);
        reg [7:0] scaled;
        always @(posedge clk) begin
            scaled <= n * 8'd23 + 8'd5;
        end
        assign y = scaled;
    endmodule
    """,
)
def register_operands(circuit: Circuit) -> Iterator[Rewrite]:
    """reg(f(a, b))  ->  f(reg(a), reg(b))

    Its operands are narrower than it is, or other registers hold them already.
    """
    for loads in _groups(circuit):
        bits = {register: stored_bits(circuit, register) for register in loads}
        copies = Counter(bit for each in bits.values() for bit in each)
        for register, load in loads.items():
            held = {each.data: other for other, each in loads.items() if other is not register}
            region = _only_for(circuit, load.data, load.selects(register))
            leaves = {n for node in region for n in node.operands if not isinstance(n, Const)}
            edges = [(n, node) for node in region for n in node.operands if n in leaves]
            sizes = {node: 0 if node in held else _bits(circuit, node) for node in leaves}
            sizes[load.data] = sum(copies[bit] == 1 for bit in bits[register])
            cut = _min_cut(edges, leaves - region, [load.data], sizes.__getitem__) if region else []
            cut = [node if node in held else ir.unextended(node)[0] for node in cut]
            # A register that holds an operand may have lost its unread bits.
            saved = sizes[load.data] - sum(
                n.width - len(bits[held[n]]) if n in held else _bits(circuit, n) for n in cut
            )
            if (
                not cut
                or all(isinstance(node, _WIRING) for node in region)
                or saved < _LEAST_SAVED_BITS
            ):
                continue
            stored = {n: held.get(n) or Register(_name(circuit, n, register), n.width) for n in cut}
            new = {
                stored[node]: Load(
                    tuple((c, k and Const(0, node.width)) for c, k in load.steps), node
                )
                for node in cut
                if node not in held
            }
            if _clears_alike(load, stored, {**loads, **new}):
                flop = replace(circuit.registers[register], reset_value=0)
                flops = {each: replace(flop, next=own.next(each)) for each, own in new.items()}
                change = Change({register: ir.substitute([load.data], stored)[0]}, flops)
                yield Rewrite(change, gain=saved * _bit_cost(load), reads={**stored})


@rule(
    "registers",
    "Add the early terms of {name} before their registers",
    example="""
    module top (input clk, input [7:0] a, b, c, d, output [7:0] y);
        reg [7:0] product, first, second;
        always @(posedge clk) begin
            product <= a * b;
            first <= c;
            second <= d;
        end
        assign y = first + product + second;
    endmodule
    """,
)
def add_before_registers(circuit: Circuit) -> Iterator[Rewrite]:
    """reg(late) + reg(a) + reg(b)  ->  reg(late) + reg(a + b)

    One register holds the sum of the terms that have time to spare.
    """
    facts = facts_of(circuit)
    for (node, total), loads in itertools.product(whole_sums(circuit, facts), _groups(circuit)):
        stored = {t: r for t in total.terms if (r := _sole_register(circuit, t[0], loads))}
        if len(stored) == len(total.terms):
            del stored[max(stored, key=lambda term: facts.arrival(loads[stored[term]].data))]
        clears = (k for each in stored.values() for _, k in loads[each].steps if k)
        if len(set(stored.values())) < 2 or any(each.value for each in clears):
            continue
        first = next(iter(stored.values()))
        cores = ((ir.unextended(term)[0], each) for (term, _), each in stored.items())
        data = {core: ir.truncated(loads[each].data, core.width) for core, each in cores}
        (early,) = ir.substitute([Sum(node.width, tuple(stored)).node], data)
        bits, signed = facts.value(early).narrowest
        varying = bits - facts.value(early).trailing_zeros
        if (saved := sum(_bits(circuit, r) for r in stored.values()) - varying) < 4:
            continue
        register = Register(f"{circuit.name(node) or first.name}_early_q", bits)
        steps = tuple((test, k and Const(0, bits)) for test, k in loads[first].steps)
        following = Load(steps, ir.truncated(early, bits)).next(register)
        rest = [each for each in total.terms if each not in stored]
        terms = (*rest, (ir.Extend(register, node.width, signed), 1))
        change = Change(
            {node: Sum(node.width, terms, total.constant).node},
            {register: replace(circuit.registers[first], next=following)},
        )
        holds = {register.name: " ".join(_as_hint(*each) for each in stored.items()).lstrip("+ ")}
        yield Rewrite(change, gain=0.6 * saved * _bit_cost(loads[first]), holds=holds, alone=True)


def _sole_register(circuit: Circuit, term: Node, loads: Mapping[Register, Load]) -> Register | None:
    """That of which the term is the low bits, if nothing else reads it."""
    core = ir.unextended(term)[0]
    register = core.value if isinstance(core, ir.Slice) and not core.low else core
    if not isinstance(register, Register) or register not in loads or register in circuit.roots:
        return None
    readers = set(circuit.users[register]) - loads[register].selects(register)
    return register if len(readers) == 1 else None


def _as_hint(term: Signed, register: Register) -> str:
    name = f"signed({register.name})" if ir.unextended(term[0])[1] else register.name
    return f"{'+' if term[1] > 0 else '-'} {name}"


def _groups(circuit: Circuit) -> list[dict[Register, Load]]:
    """Registers that clear and hold together. A declared power-up value cannot move."""
    groups: dict[object, dict[Register, Load]] = defaultdict(dict)
    for register, flop in circuit.registers.items():
        load = controlled(register, flop)
        if flop.initial is None and (
            flop.reset is FALSE or load.shape[:1] == ((flop.reset, False),)
        ):
            groups[flop.clock, flop.rising, flop.reset, load.shape][register] = load
    return list(groups.values())


def _regions(circuit: Circuit, loads: Mapping[Register, Load], limit: float) -> list[set[Node]]:
    """The connected logic that reads these registers alone, and would be in time before them."""
    facts = facts_of(circuit)
    graph: networkx.Graph[Node] = networkx.Graph()
    arrivals: dict[Node, float] = {r: facts.arrival(load.data) for r, load in loads.items()}
    selects = {node for register, load in loads.items() for node in load.selects(register)}
    for node in circuit.nodes:
        operands = [each for each in node.operands if not isinstance(each, Const)]
        if operands and node not in selects and all(each in arrivals for each in operands):
            delay = facts.arrival(node) - max(map(facts.arrival, operands))
            arrival = max(arrivals[each] for each in operands) + delay
            if isinstance(node, ir.Slice) and isinstance(whole := node.value, Register):
                arrival = _arrival_of_field(
                    facts, ir.Slice(loads[whole].data, node.low, node.width)
                )
            if arrival <= limit:
                arrivals[node] = arrival
                graph.add_edges_from((each, node) for each in operands)
    return list(networkx.connected_components(graph))


def _arrival_of_field(facts: Facts, field: Node) -> float:
    """The low bits of a sum or a product are ready before its top."""
    if not isinstance(field, ir.Slice) or not isinstance(field.value, ir.Add | ir.Sub | ir.Mul):
        return facts.arrival(field)
    start = max(map(facts.arrival, field.value.operands))
    share = math.sqrt((field.low + field.width) / field.value.width)
    return start + share * (facts.arrival(field) - start)


def _narrowest_after(
    circuit: Circuit, loads: Mapping[Register, Load], region: set[Node]
) -> list[Node]:
    selects = {node for register, load in loads.items() for node in load.selects(register)}
    pins = {*circuit.roots, *(n for load in loads.values() for n in (load.data, *dict(load.steps)))}
    inside = region | selects
    ends = [n for n in region if n in pins or not inside.issuperset(circuit.users[n])]
    edges = [(each, node) for node in region for each in node.operands if each in region]

    def bits(node: Node) -> int:
        """A register inside a sum would give it a second carry chain."""
        is_partial = all(isinstance(n, ir.Add | ir.Sub) for n in (node, *circuit.users[node]))
        if is_partial and node not in pins and not circuit.name(node):
            return sum(each.width for each in loads) + 1
        return _bits(circuit, node)

    return _min_cut(edges, region & loads.keys(), ends, bits)


def _moved_forward(
    circuit: Circuit, loads: Mapping[Register, Load], cut: Collection[Node], variant: str
) -> Iterator[Rewrite]:
    wiring = ir.cone([node for node in cut if _is_wiring(node)])
    moved = [node for node in circuit.nodes if node in cut and node not in wiring]
    read = [node for node in ir.cone(moved) if isinstance(node, Register)]
    freed = [register for register in read if register not in wiring]
    # Of a register that stays, synthesis drops the bits that nothing reads any more.
    saved = sum(_bits(circuit, each) - _bits_read(each, cut, wiring) for each in read)
    saved -= sum(_bits(circuit, node) for node in moved)
    if saved < _LEAST_SAVED_BITS or len(moved) > _MOST_NEW_REGISTERS:
        return
    values, flops, first = {}, {}, (freed or read)[0]
    for node in moved:
        core, signed = ir.unextended(node)
        like = max((n for n in ir.cone([node]) if isinstance(n, Register)), key=lambda n: n.width)
        register = Register(_name(circuit, node, like), core.width)
        steps = []
        for index, (condition, constant) in enumerate(loads[first].steps):
            cleared: dict[Node, Node] = {r: loads[r].steps[index][1] or r for r in read}
            value = ir.substitute([core], cleared)[0]
            steps.append((condition, value if constant and isinstance(value, Const) else None))
        load = Load(tuple(steps), ir.substitute([core], {r: loads[r].data for r in read})[0])
        flop = circuit.registers[first]
        reset_value = steps[0][1].value if flop.reset is not FALSE and steps[0][1] else 0
        while register in flops or register in circuit.registers:
            register = Register(f"{register.name}_", core.width)
        values[node] = ir.Extend(register, node.width, signed)
        flops[register] = replace(flop, next=load.next(register), reset_value=reset_value)
    gain = saved * _bit_cost(loads[first]) * (1 if variant == "in time" else 0.3)
    # As the old registers become wires, the logic behind them keeps its text.
    wires: dict[Node, Node] = {register: loads[register].data for register in freed}
    yield Rewrite(Change(values | wires, flops), variant=variant, gain=gain, alone=True)


def _bits_read(register: Register, cut: Collection[Node], wiring: Collection[Node]) -> int:
    mask = register.mask * (register in cut)
    for node in wiring:
        if register in node.operands:
            mask |= node.mask << node.low if isinstance(node, ir.Slice) else register.mask
    return mask.bit_count()


def _min_cut(
    edges: Collection[tuple[Node, Node]],
    starts: Collection[Node],
    ends: Collection[Node],
    bits: Callable[[Node], int],
) -> list[Node]:
    """The nodes with the fewest bits that part starts from ends."""
    graph: networkx.DiGraph[object] = networkx.DiGraph()
    nodes = list(dict.fromkeys((*starts, *ends, *(node for edge in edges for node in edge))))
    graph.add_nodes_from(("start", "end"))
    for node in nodes:
        # Of equal cuts, that with the fewest nodes.
        graph.add_edge((node, 0), (node, 1), capacity=bits(node) * len(nodes) + 1)
    graph.add_edges_from(((a, 1), (b, 0)) for a, b in edges)
    graph.add_edges_from(("start", (node, 0)) for node in starts)
    graph.add_edges_from(((node, 1), "end") for node in ends)
    before = networkx.minimum_cut(graph, "start", "end")[1][0]
    return [node for node in nodes if (node, 0) in before and (node, 1) not in before]


def _only_for(circuit: Circuit, data: Node, selects: set[Node]) -> set[Node]:
    """The logic that nothing but one register needs."""
    region: set[Node] = set()
    for node in reversed(ir.cone([data])):
        users = circuit.users[node]
        is_own = all(user in region or (node is data and user in selects) for user in users)
        if node.operands and is_own and (node is data or node not in circuit.roots):
            region.add(node)
    return region


def _clears_alike(
    load: Load, stored: Mapping[Node, Register], loads: Mapping[Register, Load]
) -> bool:
    for index, (_, constant) in enumerate(load.steps):
        cleared = {node: loads[each].steps[index][1] or node for node, each in stored.items()}
        if constant and ir.substitute([load.data], cleared) != [constant]:
            return False
    return True


def _bits(circuit: Circuit, node: Node) -> int:
    """Those that synthesis would give a flop."""
    facts = facts_of(circuit)
    if isinstance(node, Register):
        return len(stored_bits(circuit, node))
    value = facts.value(node)
    varying = facts.demanded(node) & ~(value.zeros | value.ones)
    return min(varying.bit_count(), ir.unextended(node)[0].width)


def _bit_cost(load: Load) -> float:
    """In full adders: a flop, and a select or gate for each step."""
    return 1 + sum(0.2 if constant else 0.5 for _, constant in load.steps)


def _is_wiring(node: Node) -> bool:
    return all(isinstance(each, (*_WIRING, ir.Leaf, Const)) for each in ir.cone([node]))


def _name(circuit: Circuit, node: Node, like: Register) -> str:
    named = circuit.name(node) or re.sub(r"(_[qr]|_reg)?$", "_result", like.name, count=1)
    return f"{named}_q"
