"""What an edit looks like, whichever rule made it."""

import pytest

from rtlevolve.design.design import Design
from rtlevolve.rewrite.mutator import find_chances, proposals
from rtlevolve.rewrite.writing.terms import UnwritableError
from support.rules import is_proved, rewrites, value_of, written

SHARED = """module top (input s, input [7:0] a, b, c, d, output [7:0] y);
\twire [7:0] first = a + b, other = a ^ d, second = c + d;  // both sums
\t// first wins if s is set
\tassign y = (s ? first : second) & other;
endmodule
"""


def move_to_wire(name):
    def write(writer):
        expr = value_of(writer.module, name).written.args[0]
        writer.replace(expr, writer.wire("moved", writer.term(expr, expr.room)))

    return write


def test_new_lines_keep_the_indentation_and_the_line_ends():
    after = rewrites(SHARED.replace("\n", "\r\n"), "share_adder")[0]
    assert "\r\n\twire [7:0] y_lhs = s ? a : c;\r\n" in after
    assert after.count("\n") == after.count("\r\n")


def test_dead_declarators_go_and_their_neighbours_stay():
    assert "\twire [7:0] other = a ^ d;  // both sums\n" in rewrites(SHARED, "share_adder")[0]


def test_a_comment_that_names_a_removed_signal_is_flagged():
    design = Design.from_text(SHARED)
    (edit,) = next(proposals(design, find_chances(design, only=("share_adder",))))
    assert edit.reason.endswith("The comment at line 3 mentions `first`, which is gone.")


def test_a_name_that_inactive_text_uses_keeps_its_declaration():
    before = SHARED.replace("endmodule", "`ifdef DEBUG\nwire d0 = first[0];\n`endif\nendmodule")
    assert "first = a + b" in rewrites(before, "share_adder")[0]


def test_a_new_name_avoids_those_in_use():
    before = SHARED.replace("other", "y_lhs")
    assert "wire [7:0] y_lhs_2 = s ? a : c;" in rewrites(before, "share_adder")[0]


def test_a_module_that_declares_logic_gets_logic():
    before = """module top (input logic s, input logic [7:0] a, b, c, d, output logic [7:0] y);
  assign y = s ? a + b : c + d;
endmodule
"""
    assert (
        "  logic [7:0] y_lhs;\n  assign y_lhs = s ? a : c;\n" in rewrites(before, "share_adder")[0]
    )


def test_an_event_list_does_not_miss_a_new_wire():
    before = """module top (input s, input [7:0] a, b, c, d, output reg [7:0] y);
  always @(s or a or b or c or d) if (s) y = a + b; else y = c + d;
endmodule
"""
    assert "always @* y = y_lhs + y_rhs;" in rewrites(before, "share_adder")[0]


def test_a_value_of_the_blocks_own_variables_is_computed_inside_the_block():
    before = """module top (input [7:0] a, b, output reg [7:0] y);
  reg [7:0] t;
  always @* begin
    t = a;
    t = t + b;
    y = (t ^ a) - b;
  end
endmodule
"""
    after = written(before, move_to_wire("y"))
    assert "  reg [7:0] moved;\n" in after
    assert "    moved = t ^ a;\n    y = moved - b;\n" in after


def test_a_temporary_in_a_clocked_block_is_not_written():
    before = """module top (input s, input [7:0] a, b, output reg [7:0] y);
  reg [7:0] t;
  always @(posedge s) begin t = a; y <= (t ^ a) - b; end
endmodule
"""
    with pytest.raises(UnwritableError, match="register"):
        written(before, move_to_wire("y"))


def test_a_wire_whose_top_bits_lose_their_readers_is_narrowed():
    before = """module top (input [15:0] a, b, output [3:0] y);
  wire [15:0] sum = a[3:0] + b[3:0];
  assign y = sum;
endmodule
"""

    def cut(writer):
        expr = value_of(writer.module, "y")
        writer.replace(expr, writer.term(expr))

    assert "  wire [3:0] sum = a[3:0] + b[3:0];\n  assign y = sum;\n" in written(before, cut)


def test_a_port_that_loses_its_readers_is_marked_as_unused():
    before = """module top (input [7:0] a, b, output [7:0] y);
  assign y = a + b - a;
endmodule
"""
    assert "  assign y = b;\n  wire unused_a = ^a;\n" in rewrites(before, "collect_terms")[0]


def test_text_from_a_macro_is_left_alone():
    before = """`define PICK(s) (s ? a + b : c + d)
module top (input s, input [7:0] a, b, c, d, output [7:0] y);
  assign y = `PICK(s);
endmodule
"""
    assert rewrites(before, "share_adder") == []


def test_a_constant_that_is_a_parameter_is_guarded():
    before = """module top #(parameter W = 8, K = 45) (input [W-1:0] x, output [W+5:0] y);
  assign y = x * K;
endmodule
"""
    after = rewrites(before, "shift_and_add")[0]
    assert "if (K == 45 && W >= 3) begin : g_y" in after
    for values in ({}, {"K": 44}, {"W": 1}, {"W": 3}):
        assert is_proved(before, after, **values), values


def test_an_operand_of_a_cast_keeps_the_casts_brackets():
    before = """module top (input logic [7:0] a, b, output logic [9:0] y);
  assign y = signed'(a + b);
endmodule
"""
    assert "assign y = signed'(moved);" in written(before, move_to_wire("y"))


@pytest.mark.parametrize(("comment", "stays"), [("Both sums", False), ("verilator lint_on", True)])
def test_a_paragraph_takes_its_comment_with_it_unless_a_tool_reads_that(comment, stays):
    before = f"""module top (input s, input [7:0] a, b, c, d, output [7:0] y);

  // {comment}
  wire [7:0] first = a + b;
  wire [7:0] second = c + d;

  assign y = s ? first : second;
endmodule
"""
    after = rewrites(before, "share_adder")[0]
    assert (comment in after) == stays
    assert "\n\n\n" not in after


def test_long_lines_are_broken_inside_brackets_if_need_be():
    before = """module top (input signed [39:0] x, input [4:0] n, output [7:0] clipped);
    wire signed [40:0] rounded = (x + $signed((41'd1 << n) >> 1)) >>> n;
    assign clipped = rounded > 127 ? 8'h7F : rounded < -128 ? 8'h80 : rounded[7:0];
endmodule
"""
    assert max(map(len, rewrites(before, "saturate_while_shifting")[0].splitlines())) <= 100
