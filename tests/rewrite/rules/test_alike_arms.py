"""Arms that do the same to different operands."""

from support.rules import rewrites


def test_a_function_in_both_branches_is_called_once(sound_rewrites):
    before = """module top (input clk, s, input signed [9:0] a, b, output reg [7:0] y);
  function [7:0] halved(input signed [9:0] x);
    halved = x[9] ? 8'd0 : x[8:1] + {7'd0, x[0]};
  endfunction
  always @(posedge clk)
    if (s) y <= halved(a);
    else y <= halved(b);
endmodule
"""
    (after,) = sound_rewrites(before, "choose_operands_first")
    assert "wire signed [9:0] y_operand = s ? a : b;" in after
    assert "y <= halved(y_operand);" in after


def test_a_chosen_operand_keeps_its_sign_in_a_wider_result(sound_rewrites):
    before = """module top (input s, t, input signed [7:0] a, b, output [11:0] y);
  assign y = s ? (t ? -a : a) : (t ? -b : b);
endmodule
"""
    (after,) = sound_rewrites(before, "choose_operands_first")
    assert after.count("-") == 1


def test_arms_that_differ_in_their_operators_are_left_alone():
    before = """module top (input s, t, input [7:0] a, b, output [7:0] y);
  assign y = s ? (t ? -a : a) : (t ? ~b : b);
endmodule
"""
    assert rewrites(before, "choose_operands_first") == []
