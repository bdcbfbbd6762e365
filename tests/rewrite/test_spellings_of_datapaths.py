"""The combinational rules go by what logic computes, and not by how it is written."""

import pytest

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.build import build
from support.edits import assert_mergeable, design_of, edited, outcomes, text_of

SATURATED = "assign y = r > 32'sd127 ? 8'sh7F : r < -32'sd128 ? 8'sh80 : r[7:0];"
SCALINGS = {
    "truncated": f"wire signed [31:0] r = w >>> n; {SATURATED}",
    "left": f"wire signed [31:0] r = w <<< n; {SATURATED}",
    "half even": f"""
        wire signed [31:0] q = w >>> n;
        wire [31:0] rest = w & ((32'd1 << n) - 32'd1);
        wire up = n != 4'd0 && (2 * rest > 32'd1 << n || (2 * rest == 32'd1 << n && q[0]));
        wire signed [31:0] r = q + {{31'd0, up}};
        {SATURATED}""",
    "half away": f"""
        wire [47:0] both = $signed({{w, 16'd0}}) >>> n;
        wire signed [31:0] r = both[47:16] + {{31'd0, both[15] && (!x[15] || |both[14:0])}};
        {SATURATED}""",
    "rectified": """
        wire signed [31:0] r = w >>> n;
        assign y = r[31] ? 8'd0 : |r[30:8] ? 8'd255 : r[7:0];""",
}


def count(design, kinds):
    return sum(isinstance(node, kinds) for node in build(design).nodes)


@pytest.mark.parametrize("name", SCALINGS)
def test_a_saturating_shift_is_narrowed_in_any_rounding_mode(name):
    design = design_of(f"""
        module top (input signed [15:0] x, input [3:0] n, output [7:0] y);
            wire signed [31:0] w = {{{{16{{x[15]}}}}, x}};
            {SCALINGS[name]}
        endmodule""")
    child = edited(design, "round_and_saturate_while_shifting")
    assert not count(child, ir.Shr | ir.Shl)
    assert_mergeable(design, child)


def test_a_sticky_bit_from_a_table_comes_from_the_shifter():
    design = design_of("""
        module top (input [14:0] x, input [3:0] n, output [14:0] y, output reg sticky);
            integer i;
            wire [14:0] moved = x >> n;
            assign y = moved + 15'd1;
            always @* begin
                sticky = 1'b0;
                for (i = 1; i < 16; i = i + 1)
                    if (n == i[3:0]) sticky = |(x & ~(15'h7FFF << i));
            end
        endmodule""")
    child = edited(design, "shift_by_large_steps_first")
    assert "n == i" not in text_of(child)
    assert_mergeable(design, child)


def test_shifts_in_both_directions_share_a_shifter():
    design = design_of("""
        module top (input [1:0] op, input signed [31:0] a, input [4:0] n, output reg [31:0] y);
            always @* case (op)
                2'd0: y = a << n;
                2'd1: y = a >> n;
                default: y = a >>> n;
            endcase
        endmodule""")
    child = edited(design, "select_operands_first")
    assert count(child, ir.Shr | ir.Shl) == 1
    assert_mergeable(design, child)


def test_operators_that_are_observed_together_are_not_shared():
    design = design_of("""
        module top (input clk, s, t, input [7:0] a, b, c, d, output reg [15:0] p, q);
            always @(posedge clk) if (s) p <= a * b;
            always @(posedge clk) if (t) q <= c * d;
        endmodule""")
    assert not outcomes(design, "share_exclusive_operators")


def test_a_product_of_magnitudes_is_seen_to_be_a_signed_product():
    design = design_of("""
        module top (input [7:0] a, b, output [15:0] y);
            wire [7:0] p = a[7] ? -a : a, q = b[7] ? -b : b;
            wire [15:0] m = p * q;
            assign y = a[7] != b[7] ? -m : m;
        endmodule""")
    children = [outcome[1] for outcome in outcomes(design, "reuse_signals")]
    assert any("$signed(a) * $signed(b)" in text_of(child) for child in children)
    assert any("booth_multiply(a, b)" in text_of(child) for child in children)
    for child in children:
        assert_mergeable(design, child)


def test_an_adder_that_is_spelled_out_becomes_the_operator_with_its_carry():
    design = design_of("""
        module top (input [7:0] a, b, input first, output [7:0] y, output reg carry);
            reg [7:0] sum;
            integer i;
            always @* begin
                carry = first;
                for (i = 0; i < 8; i = i + 1) begin
                    sum[i] = a[i] ^ b[i] ^ carry;
                    carry = (a[i] & b[i]) | (carry & (a[i] | b[i]));
                end
            end
            assign y = sum;
        endmodule""")
    child = edited(design, "reuse_signals")
    assert not count(child, ir.Bitwise)
    assert_mergeable(design, child)


@pytest.mark.parametrize(
    "body",
    [
        """m = x; f = e;
        for (i = 0; i < 7; i = i + 1)
            if (!m[7]) begin m = m << 1; f = f - 5'd1; end""",
        """casez (x)
            8'b1???????: begin m = x; f = e; end
            8'b01??????: begin m = x << 1; f = e - 5'd1; end
            8'b001?????: begin m = x << 2; f = e - 5'd2; end
            8'b0001????: begin m = x << 3; f = e - 5'd3; end
            8'b00001???: begin m = x << 4; f = e - 5'd4; end
            8'b000001??: begin m = x << 5; f = e - 5'd5; end
            default: begin m = 8'd0; f = 5'd0; end
        endcase""",
    ],
    ids=["loop", "casez"],
)
def test_a_normaliser_becomes_one_count_and_one_shift(body):
    design = design_of(f"""
        module top (input [7:0] x, input [4:0] e, output reg [7:0] m, output reg [4:0] f);
            integer i;
            always @* begin
                {body}
            end
        endmodule""")
    child = edited(design, "normalise_by_counting")
    assert count(child, ir.Shl) == count(child, ir.Sub) == 1
    assert_mergeable(design, child)


@pytest.mark.parametrize("operator", "/%")
def test_long_division_by_a_signal_is_proved(operator):
    design = design_of(f"""
        module top (input [9:0] a, input [3:0] b, output [9:0] y);
            assign y = a {operator} {{6'd0, b}};
        endmodule""")
    assert_mergeable(design, edited(design, "long_division"))


def test_signed_lanes_are_worked_out_in_the_halves_of_the_whole_product():
    design = design_of("""
        module top (input whole, input signed [7:0] a, b, output [15:0] y);
            wire signed [15:0] full = a * b;
            wire signed [7:0] low = $signed(a[3:0]) * $signed(b[3:0]);
            wire signed [7:0] high = $signed(a[7:4]) * $signed(b[7:4]);
            assign y = whole ? full : {high, low};
        endmodule""")
    plain, built = (child for _, child in outcomes(design, "share_multiplier_with_lanes"))
    assert text_of(plain).count(" * ") == 2 and " * " not in text_of(built)
    assert_mergeable(design, plain)
    assert_mergeable(design, built)


def test_a_complex_product_is_found_though_one_part_merges_into_a_wider_sum():
    design = design_of("""module top (input signed [7:0] a, b, c, d, input signed [19:0] p, q,
    output signed [19:0] x, y);
  wire signed [15:0] re = a * c - b * d;
  wire signed [15:0] im = a * d + b * c;
  assign x = p + re;
  assign y = q + im;
endmodule
""")
    child = edited(design, "three_multiplies")
    assert text_of(child).count(" * ") == 3
    assert_mergeable(design, child)
