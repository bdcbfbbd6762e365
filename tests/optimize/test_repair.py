from itertools import pairwise

import pytest

from rtlevolve.core.candidate import Candidate, Score
from rtlevolve.core.edit import Edit
from rtlevolve.core.rebase import difference
from rtlevolve.equiv.uses.cases import Contract
from rtlevolve.hdl.design import Design
from rtlevolve.optimize.evaluator import RtlEvaluator
from rtlevolve.rewrite.guards import guarded
from support.evaluating import FixedScorer, evaluate, repaired

SATURATING = """module top #(parameter BIAS = 10, SPARE = 1) (input [3:0] a, output [7:0] y, z);
  wire [8:0] s = {5'd0, a} + BIAS[8:0];
  assign y = s[8] ? 8'hff : s[7:0];  // saturate
  assign z = SPARE[7:0];
endmodule
"""
UNSATURATED = [
    ("[8:0] s = {5'd0, a} + BIAS[8:0]", "[7:0] s = {4'd0, a} + BIAS[7:0]"),
    ("s[8] ? 8'hff : s[7:0];  // saturate", "s;"),
]


def test_an_edit_that_leans_on_a_value_is_guarded_by_that_value_alone():
    assert repaired(SATURATING, *UNSATURATED).split("\n")[1:-3] == [
        "  generate",
        "    if (BIAS == 10) begin : g_y",
        "      wire [7:0] s = {4'd0, a} + BIAS[7:0];",
        "      assign y = s;",
        "    end else begin : g_y_general",
        "      wire [8:0] s = {5'd0, a} + BIAS[8:0];",
        "      assign y = s[8] ? 8'hff : s[7:0];  // saturate",
        "    end",
        "  endgenerate",
    ]


def test_a_chain_whose_first_step_leans_on_a_value_is_guarded_as_a_whole():
    design, texts = Design.from_text(SATURATING), [SATURATING]
    texts.append(SATURATING.replace(*UNSATURATED[0]).replace(*UNSATURATED[1]))
    texts.append(texts[-1].replace("{4'd0, a} + BIAS[7:0]", "BIAS[7:0] + {4'd0, a}"))
    chain = tuple(
        Edit(difference({"top.v": a}, {"top.v": b}), "A step") for a, b in pairwise(texts)
    )
    evaluator = RtlEvaluator(Contract(design), FixedScorer(0.5), None, 60, guards=True)
    outcome = evaluator.evaluate(Candidate(design.texts, Score(1.0, {})), chain, 1.0)
    expected = "if (BIAS == 10) begin : g_y\n      wire [7:0] s = BIAS[7:0] + {4'd0, a};"
    assert expected in outcome.candidate.texts["top.v"]


@pytest.mark.parametrize("settings", [{"cost": 0.995}, {"guards": False}])
def test_without_a_guard_the_proposer_learns_where_the_edit_fails(settings):
    outcome = evaluate(SATURATING, *UNSATURATED, **settings)
    assert (outcome.stage, "in top with BIAS=" in outcome.reason) == ("parameters", True)


def test_a_guard_holds_every_value_that_the_module_has_under_the_top():
    text = SATURATING.replace("top", "sat") + (
        "module top(input [3:0] a, output [7:0] w, x, y, z);\n"
        "  sat #(3) u(.a(a), .y(w), .z(x));\n  sat #(5) v(.a(a), .y(y), .z(z));\nendmodule\n"
    )
    assert "if (BIAS == 3 || BIAS == 5) begin" in repaired(text, *UNSATURATED)


def test_a_wire_that_other_code_reads_keeps_its_declaration():
    text = """`define LOW 15
`define HIGH 127
module top(input [7:0] a, output [1:0] y, output z);
  wire [1:0] above = {a > `HIGH, a > `LOW};
  assign y = ~above;
  assign z = ^a;
endmodule
"""
    lines = repaired(text, ("{a > `HIGH, a > `LOW}", "{a[7], |a[7:4]}")).split("\n")
    assert lines[3:7] == [
        "  wire [1:0] above;",
        "  generate",
        "    if (`HIGH == 127 && `LOW == 15) begin : g_above",
        "      assign above = {a[7], |a[7:4]};",
    ]


def test_a_process_is_guarded_at_the_statement_that_changes():
    text = """module top(input clk, rst, input [7:0] a, output reg y, output z);
`ifdef SIMULATION
  localparam LAST = 15;
`else
  localparam LAST = 99;
`endif
  always @(posedge clk) begin
    if (rst) begin
      y <= 0;
    end else begin
      y <= a > LAST;
    end
  end
  assign z = ^a;
endmodule
"""
    lines = repaired(text, ("a > LAST", "|a[7:4]"), defines=(("SIMULATION", "1"),)).split("\n")
    assert lines[9:16] == [
        "    end else begin",
        "      if (LAST == 15) begin",
        "        y <= |a[7:4];",
        "      end else begin",
        "        y <= a > LAST;",
        "      end",
        "    end",
    ]


def test_an_edit_in_a_generate_loop_is_guarded_there():
    text = """module top #(parameter K = 7) (input [7:0] a, output [1:0] y);
  genvar i;
  generate for (i = 0; i < 2; i = i + 1) begin : lane
    assign y[i] = a[4*i +: 4] > K;
  end endgenerate
endmodule
"""
    assert "lane\n    if (K == 7) begin : g_" in repaired(
        text, ("a[4*i +: 4] > K", "a[4*i + 3] | &a[4*i +: 4]")
    )


def test_an_asynchronous_reset_stays_the_outermost_test_of_its_process():
    text = """module top(input clk, rst, d, output reg q);
  always @(posedge clk or posedge rst)
    if (rst) q <= 0; else q <= d;
endmodule
"""
    parent, child = Design.from_text(text), Design.from_text(text.replace("(rst)", "(rst == 1)"))
    (only,) = guarded(parent, child, "top", "1")
    assert only.texts["top.v"].count("always @(posedge clk or posedge rst)\n") == 2


def test_a_block_with_an_event_list_may_read_a_parameter_that_is_only_a_value():
    text = """module top #(parameter [3:0] ON = 1) (input [3:0] a, b, output reg [3:0] y);
  always @(a or b) y = a > b ? ON : b + b;
endmodule
"""
    assert repaired(text, ("b + b", "b << 1")) == text.replace("b + b", "b << 1")


@pytest.mark.parametrize(
    ("derived", "old", "new", "guard"),
    [
        ("[3:0] H = {N{2'd1}}", "x * H", "x * {N{2'd1}}", "if (H == {N{2'd1}})"),
        ("H = 2 * N", "4'({H{1'b1}}) & x", "4'({2*N{1'b1}}) & x", "if (H == 2 * N)"),
    ],
)
def test_an_edit_that_leans_on_a_derived_default_is_guarded_by_that_default(
    derived, old, new, guard
):
    text = f"""module top #(parameter N = 2, parameter {derived}) (input [3:0] x, output [3:0] y);
  assign y = {old};
endmodule
"""
    assert guard in repaired(text, (old, new))
