from dataclasses import replace

import pytest

from rtlevolve.equiv.check import check, product_of
from rtlevolve.equiv.combinational.problem import Holds
from rtlevolve.equiv.hints import Hints
from rtlevolve.equiv.prover import decide, pair_up
from rtlevolve.equiv.verdict import Different, Proved, Refused
from rtlevolve.equiv.witness import replay
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.clocking import Clocking, find_clocking
from support.equivalence import judge_bodies, module

PORTS = "input clk, rst, en, input signed [7:0] a, b, output signed [31:0] y"
CLOCK_GATE = """module gate(input clk, open, output out);
    reg held; always @* if (!clk) held = open; assign out = clk & held; endmodule"""


def accumulator(width=32, edge="posedge clk", reset="if (rst) acc <= 0; else", enable="if (en)"):
    return f"""reg signed [{width - 1}:0] acc; assign y = acc;
        always @({edge}) {reset} {enable} acc <= acc + a * b;"""


def gated(condition):
    return f"wire g; gate u(clk, {condition}, g);" + accumulator(edge="posedge g", enable="")


def column(widths):
    """Partial sums that grow down a column which can stall."""
    text = "wire signed [31:0] s0 = 0;"
    for i, width in enumerate(widths, 1):
        text += f"""reg signed [{width - 1}:0] s{i};
            always @(posedge clk) if (rst) s{i} <= 0; else if (en) s{i} <= s{i - 1} + a * b;"""
    return f"{text} assign y = s{len(widths)};"


ASYNCHRONOUS = accumulator(edge="posedge clk or posedge rst")
FAULTS = {
    "other edge": (accumulator(), accumulator(edge="negedge clk")),
    "no enable": (accumulator(), accumulator(enable="")),
    "no reset": (accumulator(), accumulator(reset="if (!rst)")),
    "reset made synchronous": (ASYNCHRONOUS, accumulator()),
    "reset pulse missed": (ASYNCHRONOUS, accumulator().replace("y = acc", "y = rst ? 0 : acc")),
    "gate blocks reset": (accumulator(), gated("en")),
    "overflow after 2048 cycles": (accumulator(), accumulator(26)),
    "last row too narrow": (column([32] * 4), column([16, 17, 17, 17])),
    "second clock": (accumulator(enable=""), accumulator(edge="posedge en", enable="")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_sequential_fault_is_found_and_icarus_shows_it(fault, tmp_path):
    gold, gate = (Design.from_text(module(PORTS, body, CLOCK_GATE)) for body in FAULTS[fault])
    verdict = check(gold, gate, find_clocking(gold), seconds=300)
    assert isinstance(verdict, Different)
    shown = replay(gold, gate, verdict, tmp_path)
    assert shown.confirmed
    assert "under_test" in shown.waveform.read_text()


def test_icarus_does_not_confirm_a_trace_against_an_equal_design(tmp_path):
    gold, gate = (Design.from_text(module(PORTS, body)) for body in FAULTS["no enable"])
    verdict = check(gold, gate, find_clocking(gold), seconds=300)
    assert replay(gold, gold, verdict, tmp_path).confirmed is False


def test_an_earlier_counterexample_is_tried_before_any_proof():
    ports = "input [31:0] a, output y"
    texts = (module(ports, f"assign y = {value};") for value in ("0", "a == 32'h7c1e52b9"))
    gold, gate = map(Design.from_text, texts)
    clocking = find_clocking(gold)
    trace = check(gold, gate, clocking, seconds=300).trace
    assert not isinstance(check(gold, gate, clocking, seconds=0), Different)
    assert isinstance(check(gold, gate, clocking, seconds=0, earlier=[trace]), Different)


@pytest.mark.parametrize("path", ["top.v", "top.sv"])
def test_a_clock_gate_equals_an_enable(path):
    verdict = judge_bodies(PORTS, accumulator(), gated("en | rst"), CLOCK_GATE, path=path)
    assert isinstance(verdict, Proved)


def test_a_divided_clock_need_not_tick_during_reset():
    body = """reg half, r; always @(posedge clk) half <= !rst && !half;
        always @(posedge half) r <= !rst && r && en; assign y = {};"""
    verdict = judge_bodies(PORTS, body.format("r"), body.format("r & a[0]"), resets=["rst=1"])
    assert not isinstance(verdict, Proved)


def test_partial_sums_narrow_to_their_range_through_stalls():
    verdict = judge_bodies(PORTS, column([32] * 4), column([16, 17, 17, 18]))
    assert isinstance(verdict, Proved)
    assert "dropped bits start as their extension" in verdict.describe()


def test_a_bound_that_takes_several_cycles_to_see_is_proved():
    body = """reg [1:0] n; reg signed [{}:0] acc; assign y = acc; wire signed [15:0] p = a * b;
        always @(posedge clk) begin n <= rst ? 0 : n + 1; acc <= rst ? 0 : (n ? acc : 0) + p; end"""
    assert isinstance(judge_bodies(PORTS, body.format(31), body.format(17)), Proved)


def test_registers_move_across_a_multiplier_in_either_direction():
    ports = "input clk, input [15:0] a, b, output [31:0] y"
    operands = "reg [15:0] p, q; always @(posedge clk) {p, q} <= {a, b}; assign y = p * q;"
    product = "reg [31:0] r; always @(posedge clk) r <= a * b; assign y = r;"
    assert judge_bodies(ports, operands, product).assumptions.new_power_up_states
    assert not judge_bodies(ports, product, operands).assumptions.new_power_up_states


def test_a_register_that_never_loads_is_not_taken_for_moved_logic():
    ports = "input clk, input [7:0] a, output [7:0] y"
    gold = "reg [7:0] r; always @(posedge clk) r <= a; wire [7:0] z = r - r; assign y = z + r;"
    gate = "reg [7:0] r, z; always @(posedge clk) begin r <= a; z <= z; end assign y = z + r;"
    assert isinstance(judge_bodies(ports, gold, gate), Different)


def test_an_enable_that_no_output_can_observe_may_go():
    body = """reg v; reg signed [31:0] p, q; assign y = q;
        always @(posedge clk) begin
            if (rst) v <= 0; else if (a[0]) v <= en;
            if (a[0] {}) p <= a * b;
            if (v) q <= p;
        end"""
    proof = judge_bodies(PORTS, body.format("&& en"), body.format(""))
    assert proof.assumptions.start == ("registers of the same name start equal",)
    assert not proof.assumptions.new_power_up_states


def test_a_hint_is_used_when_true_and_never_trusted():
    ports = "input clk, input [15:0] a, b, output [31:0] y"
    gold = "reg [31:0] p; always @(posedge clk) p <= a * b; assign y = p + p;"
    gate = "reg [31:0] p; always @(posedge clk) p <= a * b + 7; assign y = p + p - 14;"
    assert isinstance(judge_bodies(ports, gold, gate, hints={"registers": {"p": "p + 7"}}), Proved)
    lie = {"ranges": {"acc": [-100, 100]}}
    assert isinstance(judge_bodies(PORTS, accumulator(), accumulator(26), hints=lie), Different)


def test_a_register_on_the_wrong_clock_is_different():
    ports = "input fast, slow, input [7:0] a, output reg [7:0] y"
    body = "reg [7:0] r; always @(posedge fast) r <= a; always @(posedge {}) y <= r * 3;"
    assert isinstance(judge_bodies(ports, body.format("slow"), body.format("fast")), Different)


def test_a_longer_stated_reset_flushes_a_deeper_pipeline():
    ports = "input clk, rst, a, output y"
    gold = "reg p, q; always @(posedge clk) {p, q} <= rst ? 0 : {a, p}; assign y = q & !rst;"
    gate = "reg p, q; always @(posedge clk) {p, q} <= {a & !rst, p}; assign y = q & !rst;"
    assert judge_bodies(ports, gold, gate).trace.port == "y"
    assert judge_bodies(ports, gold, gate, reset_cycles=2).trace.cycle > 2


def test_a_difference_from_any_start_needs_no_relation(monkeypatch):
    monkeypatch.delattr("rtlevolve.equiv.prover.best_relation")
    gold = "reg [3:0] p; always @(posedge clk) begin p <= a + 1; y <= p; end"
    found = judge_bodies(
        "input clk, input [3:0] a, output reg [3:0] y", gold, gold.replace("+", "-")
    )
    assert (found.trace.cycle, found.at_power_up) == (2, False)
    assert int(found.trace.gold[3:], 16) == (found.trace.moments[0].inputs["a"] + 1) % 16


def test_no_proof_rests_on_a_new_declared_value():
    ports = "input clk, a, output y"
    gate = "reg one = 1; always @(posedge clk) one <= one | a; assign y = a & one;"
    verdict = judge_bodies(ports, "assign y = a;", gate)
    assert verdict == Refused("the rewrite adds or changes the declared value of one")


def test_a_small_memory_is_judged_by_its_contents():
    ports = "input clk, we, input [1:0] i, j, input [3:0] d, output [3:0] y"
    body = "reg [3:0] m [0:3]; always @(posedge clk) if (we) m[i] <= {}; assign y = m[j];"
    assert isinstance(judge_bodies(ports, body.format("d"), body.format("d & {4{we}}")), Proved)
    assert isinstance(judge_bodies(ports, body.format("d"), body.format("d | i")), Different)


def test_a_large_array_that_only_loops_address_is_judged_as_registers():
    ports = "input clk, rst, en, input [31:0] d, output [31:0] y"
    body = """reg [31:0] m [0:129]; integer i; assign y = m[129];
    always @(posedge clk) for (i = 0; i < 130; i = i + 1) {}"""
    gold = body.format("if (rst) m[i] <= 0; else if (en) m[i] <= i ? m[i ? i - 1 : 0] : d;")
    gate = body.format("m[i] <= rst ? 0 : !en ? m[i] : i ? m[i ? i - 1 : 0] : d;")
    assert isinstance(judge_bodies(ports, gold, gate, path="top.sv"), Proved)
    wrong = gate.replace(": d;", ": ~d;")
    assert isinstance(judge_bodies(ports, gold, wrong, path="top.sv"), Different)


def test_the_time_that_building_a_product_takes_is_given_to_its_proof_too():
    text = module(
        "input clk, input [3:0] a, output reg [3:0] y", "always @(posedge clk) y <= y + a;"
    )
    sides = (build_system(Design.from_text(t)) for t in (text, text.replace("y + a", "y - ~a - 1")))
    pair = pair_up(product_of(*sides, Clocking()), Hints())
    assert decide(pair, 1e-9).timed_out
    assert isinstance(decide(replace(pair, overhead=600), 1e-9), Holds)
    assert decide(replace(pair, overhead=600), 0).timed_out
