"""Comparisons that a subtractor answers, and signs that an adder applies."""

import pytest

from support.rules import is_proved, rewrites


@pytest.mark.parametrize("sign", ["", "signed "])
@pytest.mark.parametrize("op", ["<", "<=", ">", ">="])
def test_one_difference_answers_every_comparison(op, sign, sound_rewrites):
    before = f"""module top #(parameter W = 6) (
  input {sign}[W-1:0] a, b, output {sign}[W:0] d, output [W-1:0] e, output order, same);
  assign d = a - b;
  assign e = b - a;
  assign order = b {op} a;
  assign same = a == b;
endmodule
"""
    after = sound_rewrites(before, "share_subtractor")[0]
    assert after.count(" - ") == 1
    assert f" {op} a;" not in after
    assert is_proved(before, after, W=2)


def test_a_signed_comparison_takes_no_unsigned_borrow():
    before = """module top (input [7:0] a, b, output [8:0] d, output [7:0] e, output less);
  assign d = a - b;
  assign less = $signed(a) < $signed(b);
  assign e = a;
endmodule
"""
    assert rewrites(before, "share_subtractor") == []


def test_a_narrow_result_is_padded_to_the_operand_beside_it(sound_rewrites):
    before = """module top (input [7:0] a, b, output [7:0] d, output [2:0] y);
  assign d = a - b;
  assign y = d[7] ? b - a : d;
endmodule
"""
    assert "{5'd0, -d[2:0]}" in sound_rewrites(before, "share_subtractor")[0]


NAMED = "  wire signed [8:0] lead = alu_a_i - alu_b_i;\n  assign d = lead;\n"
COMPARED = "  assign less = alu_a_i < alu_b_i;\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (NAMED + COMPARED, "less = lead[8];"),
        (COMPARED + NAMED, "less = alu_a_minus_b[8];"),
    ],
)
def test_a_wire_that_holds_the_difference_serves_below_its_declaration(
    body, expected, sound_rewrites
):
    ports = "input signed [7:0] alu_a_i, alu_b_i, output [8:0] d, output less"
    (after,) = sound_rewrites(f"module top ({ports});\n{body}endmodule\n", "share_subtractor")
    assert expected in after
    assert after.count(" - ") == 1


@pytest.mark.parametrize(
    "term",
    [
        "wire signed [8:0] t = s ? -{1'b0, x} : {1'b0, x};",
        "wire signed [8:0] t = z ? 9'd0 : s ? {1'b0, x} : ~{1'b0, x} + 9'd1;",
        "wire signed [15:0] t = s ? -$signed(x) : $signed(x);",
    ],
)
@pytest.mark.parametrize("op", "+-")
def test_a_negated_term_takes_the_carry_in(term, op, sound_rewrites):
    before = f"""module top (input s, z, input [7:0] x, input signed [15:0] c, output [15:0] y);
  {term}
  assign y = c {op} t;
endmodule
"""
    (after,) = sound_rewrites(before, "add_with_sign")
    assert "-" not in after


def test_a_negative_that_wraps_round_is_not_moved_into_a_wider_sum():
    before = """module top (input s, input signed [7:0] x, input signed [15:0] c, output [15:0] y);
  wire signed [7:0] t = s ? -x : x;
  assign y = c + t;
endmodule
"""
    assert rewrites(before, "add_with_sign") == []


def test_a_ternary_weight_needs_one_adder_and_no_bypass(sound_rewrites):
    before = """module top (input clk, input [1:0] w, input [5:0] x, output reg [11:0] acc);
  always @(posedge clk)
    if (w == 2'd1) acc <= x + acc;
    else if (w == 2'd3) acc <= acc - x;
    else acc <= acc;
endmodule
"""
    (after,) = sound_rewrites(before, "add_with_sign")
    assert after.count("acc <=") == 1
