"""An edit of text that turns, calls or instances share suits them all, at any parameter values."""

import pytest

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.build import build
from rtlevolve.rewrite.matches import Dropped
from support.edits import assert_mergeable, design_of, edited, outcomes, text_of

HEADER = """
    module top #(parameter W = 6) (input clk, rst, en, input signed [W-1:0] a, b,
                                   output signed [W-1:0] p, q);"""
ROTATIONS = {
    "generate": """
        reg signed [W-1:0] x [0:2], y [0:2];
        always @(posedge clk) begin x[0] <= a; y[0] <= b; end
        genvar i;
        generate for (i = 0; i < 2; i = i + 1) begin : stage
            always @(posedge clk)
                if (rst) begin
                    x[i+1] <= 0;
                    y[i+1] <= 0;
                end else if (y[i][W-1]) begin
                    x[i+1] <= x[i] - (y[i] >>> (i+1));
                    y[i+1] <= y[i] + (x[i] >>> (i+1));
                end else begin
                    x[i+1] <= x[i] + (y[i] >>> (i+1));
                    y[i+1] <= y[i] - (x[i] >>> (i+1));
                end
        end endgenerate
        assign p = x[2];
        assign q = y[2];
    endmodule""",
    "instances": """
        wire signed [W-1:0] x, y;
        turn #(W, 1) u_first (a, b, x, y);
        turn #(W, 2) u_second (x, y, p, q);
    endmodule
    module turn #(parameter W = 6, K = 1) (input signed [W-1:0] a, b, output signed [W-1:0] x, y);
        assign x = b[W-1] ? a - (b >>> K) : a + (b >>> K);
        assign y = b[W-1] ? b + (a >>> K) : b - (a >>> K);
    endmodule""",
    "calls": """
        function [W-1:0] turn(input [W-1:0] u, v);
            if (u[W-1]) turn = {u[W-2:0], 1'b0} + v;
            else turn = {u[W-2:0], 1'b0} - v;
        endfunction
        assign p = turn(a, b);
        assign q = turn(p, b);
    endmodule""",
}


def subtractors(design):
    return sum(isinstance(node, ir.Sub) for node in build(design).nodes)


@pytest.mark.parametrize("spelling", ROTATIONS)
def test_one_adder_adds_and_subtracts_in_every_stage(spelling):
    design = design_of(HEADER + ROTATIONS[spelling])
    child = edited(design, "select_operands_first")
    assert subtractors(design) > 1
    assert subtractors(child) == 0
    assert_mergeable(design, child)
    assert_mergeable(design, child, W=7)


def test_a_branch_goes_when_all_that_it_assigns_is_merged():
    child = edited(design_of(HEADER + ROTATIONS["generate"]), "select_operands_first")
    assert "else if" not in text_of(child)


def test_masks_in_a_loop_hold_the_register_of_that_turn_and_keep_the_sign_of_a_shift():
    design = design_of(
        HEADER.replace("W = 6", "W = 12")
        + """
        reg signed [W-1:0] x [0:2];
        always @(posedge clk) x[0] <= a;
        genvar i;
        generate for (i = 0; i < 2; i = i + 1) begin : stage
            always @(posedge clk)
                if (rst) x[i+1] <= 0;
                else if (en) x[i+1] <= b + (x[i] >>> (i+1));
        end endgenerate
        assign p = x[2];
        assign q = x[1];
    endmodule"""
    )
    child = edited(design, "select_by_masks")
    assert "& x[i+1]" in text_of(child)
    assert_mergeable(design, child)


def test_narrow_registers_that_clear_and_hold_together_share_one_decoder_and_one_comment():
    design = design_of("""
        module top (input clk, rst, en, s, input [7:0] a, b, output reg [7:0] p, q);
            always @(posedge clk)
                if (rst) begin
                    p <= 8'd0;
                    q <= 8'd0;
                end else if (en) begin
                    p <= s ? a + b : a - b;
                    q <= s ? p + b : p - b;
                end
        endmodule""")
    children = [each[1] for each in outcomes(design, "select_by_masks")]
    child = next(each for each in children if text_of(each).count("(s ? ") == 2)
    assert "if (rst)" not in text_of(child)
    assert (text_of(child).count("wire [1:0]"), text_of(child).count("//")) == (1, 1)
    assert_mergeable(design, child)


def test_each_delayed_assignment_stays():
    design = design_of("""
        module top (input clk, s, input [7:0] a, b, c, output reg [7:0] y);
            always @(posedge clk)
                if (s) y <= #1 a * b;
                else y <= #1 a * c;
        endmodule""")
    child = edited(design, "select_operands_first")
    assert (text_of(child).count("*"), text_of(child).count("#1")) == (1, 2)
    assert_mergeable(design, child)


def test_a_temporary_of_a_clocked_loop_is_declared_in_its_block():
    design = design_of("""
        module top (input clk, input [3:0] a, b, output reg [15:0] y);
            integer i;
            always @(posedge clk)
                for (i = 0; i < 2; i = i + 1) begin
                    y[i*8 +: 8] <= {4'd0, a[i] ? a ^ b : a & b} * 8'd15;
                end
        endmodule""")
    found = [each for each in outcomes(design, "shift_and_add") if not isinstance(each, Dropped)]
    assert "begin : compute_y" in text_of(found[0][1])
    assert_mergeable(design, found[0][1])
