"""What no proof covers is refused in a rewrite, and frozen in an original."""

from dataclasses import replace

import pytest

from rtlevolve.equiv.check import check
from rtlevolve.equiv.screen import dataflow
from rtlevolve.equiv.screen.hazards import hazards_in
from rtlevolve.equiv.screen.processes import Processes
from rtlevolve.equiv.verdict import Different, Proved, Refused
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import find_clocking
from rtlevolve.hdl.slang import parse
from support.equivalence import judge, judge_bodies, module

PORTS = "input clk, input [3:0] a, b, output [7:0] y, output [7:0] z"
PLAIN = "assign z = a;"
BOX = "(* blackbox *) module box(input [3:0] i, output [7:0] o); endmodule"
COMB = "reg [7:0] r, t; assign z = r;"

UNJUDGED = {
    "black box": "box u(a, z);",
    "latch": f"{COMB} always @* if (b[0]) r = a;",
    "loop": "wire [7:0] t = a | t & b; assign z = t;",
    "several drivers": "assign z = 0; assign z = 1;",
    "nothing drives": "wire [3:0] t; assign z = a + t;",
    "tri-state": "assign z = b[0] ? a : 8'bz;",
    "memory": "reg [7:0] m [0:1023]; always @(posedge clk) m[{a, b}] <= a; assign z = m[b];",
    "makes a clock": f"{COMB} wire g = clk & b[0]; always @(posedge g) r <= a;",
    "race": f"{COMB} always @(posedge clk) t = a; always @(posedge clk) r <= t;",
    "delay": "assign #3 z = a;",
    "event list": f"{COMB} always @(a) r = a + b;",
    "before it sets": f"{COMB} always @* begin r = t; t = a; end",
    "never runs": f"{COMB} always @* r = 0;",
    "without taking it": "function [7:0] f(input [3:0] i); f = i + b; endfunction assign z = f(a);",
    "$display": f'{PLAIN} always @(posedge clk) $display("%d", a);',
    "translate_off": f"{PLAIN}\n// pragma translate_off\nwire t = a[0];\n// pragma translate_on\n",
    "conditional": "`ifdef SYNTHESIS\nassign z = a;\n`else\nassign z = b;\n`endif",
    "DPI": f'{PLAIN} import "DPI-C" function int f(int i);',
}


def with_product(body, product="a * b"):
    return module(PORTS, f"assign y = {product};\n{body}", BOX)


@pytest.mark.parametrize("kind", UNJUDGED)
def test_a_rewrite_may_not_add_it(kind):
    verdict = judge(with_product(PLAIN), with_product(UNJUDGED[kind]))
    assert isinstance(verdict, Refused)
    assert kind in verdict.reason


@pytest.mark.parametrize("kind", UNJUDGED)
def test_beside_it_in_the_original_the_rest_is_still_judged(kind):
    gold = with_product(UNJUDGED[kind])
    assert isinstance(judge(gold, with_product(UNJUDGED[kind], "b * a")), Proved)
    assert isinstance(judge(gold, with_product(UNJUDGED[kind], "a + b")), Different)


@pytest.mark.parametrize(
    "text",
    [
        'initial $system("true");',
        '`define RUN(x) $``x\ninitial `RUN(system)("true");',
        '`include "other.vh"',
    ],
)
def test_text_that_could_act_on_the_machine_is_refused(text):
    assert isinstance(judge(with_product(PLAIN), with_product(f"{PLAIN}\n{text}")), Refused)


@pytest.mark.parametrize(
    "block",
    [
        "always @* begin t[0] = 0; r = {a[3:1], t[1]}; t[1] = a[0]; end",
        "always @* begin case (b[0]) 1: t = a; endcase r = t; t = a; end",
        "integer i; always @* for (i = 0; i < 4; i = i + 1) begin t[i] = a[i]; r[i] = t[3-i]; end",
        "integer i; always @* for (i = 0; i < 4; i++) begin t[i] = a[i]; r[i] = t[b[1:0]]; end",
        "integer i; always @* begin for (i = 0; i < 3; i++) t[i+:1] = a[i]; r = t; t[3] = 0; end",
        "if (1) begin : g reg t; end always @* begin r = g.t; g.t = a[0]; end",
        "task swap(inout [7:0] x, input [7:0] n, output [7:0] o); begin o = x; x = n; end endtask"
        " always @* swap(t, a, r);",
        "always @* begin for (int i = 0; i < 1; i++) begin if (b) break; t = a; end"
        " r = t; t = a; end",
        "always @* begin begin : k if (b) disable k; t = a; end r = t; t = a; end",
        "always @* begin : k static logic t = 0; r = t | a; t = a[0]; end",
    ],
)
def test_a_value_left_from_the_last_pass_is_seen_bit_by_bit_and_path_by_path(block):
    verdict = judge(with_product(PLAIN), with_product(f"{COMB} {block}"))
    assert "reads t before it sets it" in verdict.reason


def test_one_such_read_in_the_original_is_no_licence_for_another():
    block = f"{COMB} always @* begin r[3:0] = t; r[7:4] = SECOND; t = a; end"
    gold, gate = (with_product(block.replace("SECOND", name)) for name in "at")
    assert "reads t before it sets it" in judge(gold, gate).reason


def test_loops_whose_counters_wrap_share_one_budget_of_turns(monkeypatch):
    monkeypatch.setattr(dataflow, "_MOST_TURNS", 1 << 12)
    loops = "for (i = 0; i < 8; i++) for (j = 0; j < 8; j++) for (k = 0; k < 8; k++)"
    block = f"{COMB} reg [2:0] i, j, k; always @* begin {loops} r = t; t = a; end"
    found = hazards_in(Processes(parse(Design.from_text(with_product(block)))))
    assert [hazard.what for hazard in found] == [
        "a combinational block that reads t before it sets it"
    ]


def test_a_loop_may_read_what_its_last_turn_has_set():
    ports = "input [7:0] a, output reg [7:0] y"
    ripple = "integer i; always @* for (i = 0; i < 8; i = i + 1) y[i] = VALUE;"
    gold = module(ports, ripple.replace("VALUE", "|(a & ~(8'hfe << i))"))
    chain = (
        "integer i; always @* begin y[0] = a[0]; for (i = 1; i < 8; i++) y[i] = y[i-1] | a[i]; end"
    )
    assert isinstance(judge(gold, module(ports, chain)), Proved)


def test_a_clock_that_arrives_after_the_data_is_a_race():
    gold = f"{COMB} always @(posedge clk) r <= a;"
    gate = f"{COMB} reg late; always @* late <= clk; always @(posedge late) r <= a;"
    assert "the clock late" in judge(with_product(gold), with_product(gate)).reason


def test_a_block_that_is_no_circuit_is_refused():
    gate = f"{COMB} always @(posedge clk or a) r <= a;"
    assert "both edges and levels" in judge(with_product(PLAIN), with_product(gate)).reason


def test_a_wire_that_nothing_drives_is_no_licence():
    gold, gate = (with_product(f"wire [3:0] u; assign z = {name} + u;") for name in "ab")
    assert not isinstance(judge(gold, gate), Proved)


def test_a_table_is_judged_by_its_initial_contents():
    table = "reg [7:0] m [0:1]; initial begin m[0] = 3; m[1] = 9; end assign z = {};"
    gold = with_product(table.format("m[a[0]]"))
    assert isinstance(judge(gold, with_product(table.format("a[0] ? 9 : 3"))), Proved)
    assert isinstance(judge(gold, with_product(table.format("a[0] ? 3 : 9"))), Different)
    doubled = table.format("{t, 7'd0} | m[a[0]]") + "wire t; assign t = 0; assign t = 1;"
    assert isinstance(judge(gold, with_product(doubled)), Refused)


def test_logic_that_feeds_a_boundary_may_change_but_not_its_value():
    gold = with_product("box u(a + a, z);")
    assert isinstance(judge(gold, with_product("box u(a << 1, z);")), Proved)
    assert "black box u" in judge(gold, with_product("box u(a + b, z);")).reason


def test_a_module_with_no_definition_is_a_boundary_when_named():
    gold, same, other = (
        replace(
            Design.from_text(with_product(f"vendor u(.i({i}), .o(z));")), blackboxes=("vendor",)
        )
        for i in ("a + b", "b + a", "a - b")
    )
    assert check(gold, same, find_clocking(gold)).assumptions.frozen == ("the black box u",)
    assert isinstance(check(gold, other, find_clocking(gold)), Refused)


def test_an_inactive_branch_stays_and_keeps_the_values_of_its_names():
    body = "wire [7:0] t = {}; assign y = t[3:0];\n`ifdef WIDE\nassign z = {};\n`endif"
    gold = body.format("a * b", "t")
    assert isinstance(judge_bodies(PORTS, gold, body.format("b * a", "t")), Proved)
    assert "inactive" in judge_bodies(PORTS, gold, body.format("a * b", "~t")).reason
    assert "value of t" in judge_bodies(PORTS, gold, body.format("a * b & 15", "t")).reason


def test_x_in_a_condition_is_no_licence():
    gold = f"{COMB} wire u = a[0] ? 1'bx : 1'b0; always @* if (u) r = 1; else r = 2;"
    verdict = judge(with_product(gold), with_product("assign z = a[0] ? 1 : 2;"))
    assert "x reaches a condition" in verdict.reason


def test_an_output_that_floats_must_go_on_floating():
    assert not isinstance(judge(with_product(""), with_product("assign z = 0;")), Proved)


def test_a_promise_of_parallel_items_is_held_to():
    body = f"{COMB} always @* (* parallel_case *) casez (a) 4'b1???: r = 1; 4'b{{}}: r = 2; "
    body += "default: r = 0; endcase"
    verdict = judge(with_product(body.format("01??")), with_product(body.format("?1??")))
    assert "equal by the standard, but not as synthesis" in verdict.reason


def test_a_module_outside_the_top_may_not_change():
    spare = "module spare(output o); assign o = {}; endmodule"
    verdict = judge(*(module(PORTS, PLAIN, spare.format(value)) for value in (0, 1)))
    assert "module spare changes" in verdict.reason


def test_ports_match_by_name_direction_and_width():
    gold = module("input [3:0] a, b, output [3:0] y", "assign y = a - b;")
    reordered = module("output [3:0] y, input [3:0] b, a", "assign y = a - b;")
    wider = module("input [3:0] a, b, output [4:0] y", "assign y = {a - b};")
    assert isinstance(judge(gold, reordered), Proved)
    assert "width 4 in the original and an output of width 5" in judge(gold, wider).reason


def test_a_rewrite_that_does_not_compile_is_refused_with_the_place():
    assert judge(with_product(PLAIN), with_product("assign z = ;")).reason.startswith("top.v:4: ")


def test_a_new_instance_of_frozen_text_is_named():
    stage = """module stage(input a, output y); assign y = a;
`ifndef SYNTHESIS
  always @(a) $display(a);
`endif
endmodule"""
    ports, first = "input a, output y", "wire t; stage u(a, t);"
    gold = module(ports, f"{first} assign y = t;", stage)
    gate = module(ports, f"{first} stage v(t, y);", stage)
    assert "by running it in v, where the original does not" in judge(gold, gate).reason
