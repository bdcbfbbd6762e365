"""New values that depend on the variables of a combinational block."""

from support.rules import rewrites


def block(body):
    return f"""module top (input s, t, input [7:0] a, b, output reg [7:0] y);
  reg [7:0] p;
  always @* begin
    p = a ^ b;
    y = 8'd0;
{body}
  end
endmodule
"""


def test_branches_share_a_value_that_is_worked_out_before_their_decision(sound_rewrites):
    before = block("    if (p > b) y = p - b;\n    else y = b - p;")
    after = sound_rewrites(before, "share_subtractor")[0]
    assert "    b_minus_p = {1'b0, b} - {1'b0, p};\n    if (b_minus_p[8])" in after


def test_a_value_inside_a_branch_gets_a_default_and_is_no_latch(sound_rewrites):
    before = block("    if (s) begin\n      p = p & a;\n      if (p >= b) y = p - b;\n    end")
    (after,) = sound_rewrites(before, "share_subtractor")
    assert "    p_minus_b = 9'd0;\n    if (s) begin\n      p = p & a;\n      p_minus_b = {" in after


def test_uses_that_see_different_values_share_nothing():
    before = block("    if (p >= b) begin\n      p = p & a;\n      y = p - b;\n    end")
    assert rewrites(before, "share_subtractor") == []
