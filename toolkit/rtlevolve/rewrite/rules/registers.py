"""Bits, registers, clears and enables that what holds across cycles makes needless."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from rtlevolve.hdl.facts import facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.loads import Load
from rtlevolve.hdl.ir.nodes import FALSE, TRUE, And, Const, Node, Not, Or, Register, Select
from rtlevolve.rewrite.cycles import (
    controlled,
    is_cleared,
    needed_next,
    reached_states,
    seems_unobserved,
    stored_bits,
)
from rtlevolve.rewrite.rule import Rewrite, rule

_LEAST_GATED_BITS = 4
_MOST_TWINS = 4
_SHARE_FED_FORWARD = 0.05
"""Synthesis itself follows widths from stage to stage. It misses what a loop or a test bounds."""


@rule(
    "registers",
    "Keep only the bits of {name} that it can use",
    example="""
    module top (input clk, rst, output last);
        reg [7:0] count;
        always @(posedge clk) begin
            if (rst || count == 9) count <= 0;
            else count <= count + 1;
        end
        assign last = count == 9;
    endmodule
    """,
)
def narrow_register(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """reg [N-1:0] r  ->  reg [M-1:0] r

    Its value always fits in fewer bits, which synthesis cannot know.
    """
    if isinstance(node, Register) and (flop := circuit.registers[node]).initial is None:
        facts = facts_of(circuit)
        bits, signed = facts.invariant(node).narrowest
        if bits < node.width and (saved := len(stored_bits(circuit, node)) - bits) > 0:
            short = Register(node.name, bits)
            flop = replace(flop, next=ir.truncated(flop.next, bits))
            flop = replace(flop, reset_value=flop.reset_value & short.mask)
            change = Change({node: ir.Extend(short, node.width, signed)}, {short: flop})
            data = controlled(node, circuit.registers[node]).data
            is_bounded = node in ir.cone([data]) or ir.choice(data)
            yield Rewrite(change, gain=2 * saved * (1 if is_bounded else _SHARE_FED_FORWARD))


@rule(
    "registers",
    "Pass on only the bits of {name} that these instances can use",
    example="""
    module top (input clk, rst, input [3:0] a, b, output [15:0] y);
        wire [15:0] first, second;
        stage u_first (.clk(clk), .rst(rst), .x(a), .sum_in(16'd0), .sum(first));
        stage u_second (.clk(clk), .rst(rst), .x(b), .sum_in(first), .sum(second));
        assign y = second;
    endmodule

    module stage (input clk, rst, input [3:0] x, input [15:0] sum_in, output reg [15:0] sum);
        always @(posedge clk) sum <= rst ? 16'd0 : sum_in + {12'd0, x};
    endmodule
    """,
)
def narrow_between_instances(circuit: Circuit) -> Iterator[Rewrite]:
    """u.y  ->  extend(u.y[M-1:0])

    Here the value always fits in fewer bits. Synthesis then removes the rest from each instance,
    and the module stays as it is for its other uses.
    """
    facts, alike = facts_of(circuit), defaultdict(list)
    for port, node in circuit.instance_outputs():
        if not isinstance(node, Const) and node in circuit.users.keys() | {*circuit.roots}:
            alike[port, node.width].append(node)
    for (_, width), nodes in alike.items():
        is_known = is_cleared(circuit, nodes)
        values = [(facts.invariant if is_known else facts.value)(each) for each in nodes]
        bits, signed = min((max(v.bits(sign) for v in values), sign) for sign in (False, True))
        computed = [node for node in nodes if ir.unextended(node)[0].width > bits]
        saved = sum(max(facts.demanded(each).bit_length() - bits, 0) for each in computed)
        if bits < width - 1 and saved and len(nodes) > 1:
            shorts = {n: ir.Extend(ir.Slice(n, 0, bits), width, signed) for n in computed}
            yield Rewrite(Change({**shorts}), gain=2 * saved, alone=True)


@rule(
    "registers",
    "Take {name} from the registers that determine it",
    example="""
    module top (input clk, rst, step, output [3:0] y, z);
        reg [3:0] up, down;
        always @(posedge clk) begin
            if (rst) begin
                up <= 4'd0;
                down <= 4'd15;
            end else if (step) begin
                up <= up + 4'd1;
                down <= down - 4'd1;
            end
        end
        assign y = up;
        assign z = down;
    endmodule
    """,
)
def drop_redundant_register(circuit: Circuit) -> Iterator[Rewrite]:
    """reg r  ->  wire r = f(other registers)

    It equals that value after reset, and keeps doing so from one cycle to the next.
    """
    if not circuit.registers:
        return
    facts, states = facts_of(circuit), reached_states(circuit)
    following: dict[Node, Node] = {r: flop.next for r, flop in circuit.registers.items()}
    of_state: set[Node] = set()
    alike = defaultdict(list)
    for node in circuit.nodes:
        if node in following or (node.operands and all(n in of_state for n in node.operands)):
            for each in (node, Not(node)) if node in following else (node,):
                alike[node.width, *states[each][::7]].append(each)
        elif not isinstance(node, Const):
            continue
        of_state.add(node)
    order = {register: index for index, register in enumerate(circuit.registers)}
    for register, flop in circuit.registers.items():
        samples = states[register]
        constant = [Const(int(samples[0]), register.width)] if (samples == samples[0]).all() else []
        for twin in [*constant, *alike[register.width, *samples[::7]]][:_MOST_TWINS]:
            read = [each for each in ir.cone([twin]) if isinstance(each, Register)]
            # Of two that determine each other, the later one goes.
            if (
                flop.initial
                or register in read
                or (
                    len(read) == 1
                    and order[read[0]] > order[register]
                    and read[0].width == register.width
                )
            ):
                continue
            (later,) = ir.substitute([twin], following)
            is_plain = ir.substitute([flop.next], {register: twin}) == [later] and twin in following
            is_kept = facts.logic.equal(flop.next, later, where=ir.Eq(register, twin))
            if (
                is_kept
                and (states[twin] == samples).all()
                and not (is_plain and later is flop.next)
            ):
                yield Rewrite(Change({register: twin}))
                break


@rule(
    "registers",
    "Drop a clear or an enable of {name} that nothing can observe",
    example="""
    module top (input clk, rst, valid, input [7:0] a, output reg [7:0] y);
        reg       staged_valid;
        reg [7:0] staged;
        always @(posedge clk) begin
            staged_valid <= valid && !rst;
            if (valid) staged <= a;
            if (staged_valid) y <= staged;
        end
    endmodule
    """,
    goals=("area",),
)
def drop_unobserved_load(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """if (en) r <= d  ->  r <= d

    The register is never read in the cycles that the dropped case leads to.
    """
    if not isinstance(node, Register) or node.width < 2:
        return
    flop, logic = circuit.registers[node], facts_of(circuit).logic
    load = Load.of(node, flop.next)
    if not load.steps or (needed := needed_next(circuit, node)) is None:
        return
    kept = [
        step
        for index, step in enumerate(load.steps)
        if step[0] is flop.reset or not logic.never(And(load.taken(index), needed))
    ]
    if len(kept) < len(load.steps):
        flop = replace(flop, next=Load(tuple(kept), load.data).next(node))
        # All the holds of a register are one multiplexer, and all its clears one gate.
        kinds = {k is None for _, k in load.steps} - {k is None for _, k in kept}
        bits = facts_of(circuit).demanded(node).bit_count()
        gain = bits * (0.02 + sum(0.4 if is_hold else 0.25 for is_hold in kinds))
        yield Rewrite(Change(registers={node: flop}), gain=gain)


@rule(
    "registers",
    "Load {name} from the select that reads it",
    example="""
    module top (input clk, rst, valid, ready, input [7:0] d, output [7:0] y, output reg full);
        reg [7:0] spare;
        assign y = full ? spare : d;
        always @(posedge clk) begin
            full <= !rst && (full || valid) && !ready;
            if (valid && !full && !ready) spare <= d;
        end
    endmodule
    """,
    goals=("area",),
)
def hold_through_bypass(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """if (catch) r <= d, and y = full ? r : d  ->  r <= y

    The select behind a skid register can hold it too, so it needs none of its own.
    """
    if not isinstance(node, Register) or node.width < _LEAST_GATED_BITS:
        return
    flop = circuit.registers[node]
    load = Load.of(node, flop.next)
    clears = tuple(step for step in load.steps if step[1])
    for bypass in set(circuit.users[node]) - load.selects(node) if clears != load.steps else ():
        if isinstance(bypass, Select) and {bypass.then, bypass.otherwise} == {node, load.data}:
            change = Change(registers={node: replace(flop, next=Load(clears, bypass).next(node))})
            if seems_unobserved(circuit, change):
                yield Rewrite(change, gain=0.35 * node.width)


@rule(
    "registers",
    "Give {name} one enable for every change, so that its clock can be gated",
    example="""
    module top (input clk, clear, en, input [7:0] d, output reg [7:0] q);
        always @(posedge clk) begin
            if (clear) q <= 8'd0;
            else if (en) q <= d;
        end
    endmodule
    """,
    needs_clock_gates=True,
)
def clear_under_enable(node: Node, circuit: Circuit) -> Iterator[Rewrite]:
    """if (clear) r <= 0; else if (en) r <= d;  ->  if (clear || en) r <= clear ? 0 : d;

    Synthesis gates a clock only if the enable also covers the synchronous clear.
    """
    if not isinstance(node, Register) or node.width < _LEAST_GATED_BITS:
        return
    flop = circuit.registers[node]
    load = Load.of(node, flop.next)
    load = load.first(node, int(flop.reset is not FALSE))
    first = Load.of(node, load.data).steps[:1]
    changes, value = _without_holds(load.data, node)
    if first and first[0][1] and value and changes is not TRUE:
        following = Load(load.steps, Select(changes, value, node)).next(node)
        yield Rewrite(
            Change(registers={node: replace(flop, next=following)}), gain=0.1 * node.width
        )


def _without_holds(value: Node, register: Node) -> tuple[Node, Node | None]:
    """When the register loads, and what."""
    if value is register or not (arms := ir.choice(value)):
        return (FALSE, None) if value is register else (TRUE, value)
    (first, then), (second, otherwise) = (_without_holds(arm, register) for arm in arms[1:])
    condition = arms[0]
    if TRUE in (first, second):
        when = Or(condition, second) if first is TRUE else Or(Not(condition), first)
    else:
        when = Or(And(condition, first), And(Not(condition), second))
    return when, Select(condition, then, otherwise) if then and otherwise else then or otherwise
