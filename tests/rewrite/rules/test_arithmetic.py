"""The arithmetic rules at the corners that their documented examples do not reach."""

import pytest

from support.rules import is_proved, rewrites


@pytest.mark.parametrize("signs", ["", "a", "b", "ab"])
def test_radix_4_rows_multiply_at_any_widths_and_signs(signs):
    a, b = (f"$signed({x})" if x in signs else f"$signed({{1'b0, {x}}})" for x in "ab")
    before = f"""module top #(parameter N = 7, M = 4) (
  input [N-1:0] a, input [M-1:0] b, output [N+M+1:0] y);
  assign y = {a} * {b};
endmodule
"""
    after = rewrites(before, "multiply_in_radix_4")[0]
    assert "generate" not in after
    for n, m in ((7, 4), (1, 1), (2, 5)):
        assert is_proved(before, after, N=n, M=m), (n, m)


@pytest.mark.parametrize(
    ("rule", "sign"), [("multiply_in_radix_4_tree", ""), ("recode_multiplier", "signed ")]
)
def test_rows_in_one_sum_multiply_at_any_widths(rule, sign, sound_rewrites):
    before = f"""module top #(parameter N = 10, M = 9) (
  input {sign}[N-1:0] a, input {sign}[M-1:0] b, output [N+M+1:0] y);
  assign y = a * b;
endmodule
"""
    (after,) = sound_rewrites(before, rule)
    assert "generate" not in after
    for n, m in ((16, 16), (1, 1), (2, 5), (3, 2)):
        assert is_proved(before, after, N=n, M=m), (n, m)


ROUNDINGS = {
    "half up": "(x + $signed((17'd1 << n) >> 1)) >>> n",
    "toward zero": "(x >>> n) + $signed({1'b0, x[15] && dropped != 0})",
    "half to even": "floor + $signed({1'b0, n != 0 && "
    "(dropped > half || (dropped == half && floor[0]))})",
}


@pytest.mark.parametrize("mode", ROUNDINGS)
def test_any_way_of_rounding_is_recognised_by_its_values(mode):
    before = f"""module top (input signed [15:0] x, input [3:0] n, output [5:0] y);
  wire [15:0] half = (16'd1 << n) >> 1;
  wire [15:0] dropped = x & ~(16'hFFFF << n);
  wire signed [15:0] floor = x >>> n;
  wire signed [16:0] rounded = {ROUNDINGS[mode]};
  assign y = rounded < -32 ? 6'h20 : rounded >= 31 ? 6'h1F : rounded[5:0];
endmodule
"""
    after = rewrites(before, "saturate_while_shifting")[0]
    assert "rounded" not in after
    assert is_proved(before, after)


@pytest.mark.parametrize("rule", ["saturate_while_shifting", "saturate_on_top_bits"])
def test_a_signed_value_is_clipped_to_an_unsigned_range(rule):
    before = """module top (input signed [15:0] x, input [3:0] n, output [3:0] y);
  wire signed [15:0] s = x >>> n;
  assign y = s < 0 ? 4'd0 : s > 15 ? 4'd15 : s[3:0];
endmodule
"""
    assert is_proved(before, rewrites(before, rule)[0])


def test_a_clip_at_other_limits_is_not_taken_for_saturation():
    before = """module top (input signed [15:0] x, output [7:0] y);
  assign y = x > 127 ? 8'h7F : x < -127 ? 8'h81 : x[7:0];
endmodule
"""
    assert rewrites(before, "saturate_on_top_bits") == []


def test_case_arms_share_one_adder_among_logic_arms():
    before = """module top (input [1:0] op, input [7:0] a, b, output reg [8:0] y);
  always @* case (op)
    2'd0: y = a + b;
    2'd1: y = a & b;
    2'd2: y = a - b;
    default: y = b - a;
  endcase
endmodule
"""
    after = rewrites(before, "share_adder")[0]
    assert after.count("y = y_shared;") == 3
    assert is_proved(before, after)


def test_a_result_that_is_also_used_elsewhere_is_not_shared():
    before = """module top (input s, input [7:0] a, b, c, output [7:0] y, z);
  wire [7:0] sum = a + b;
  assign y = s ? sum : a + c;
  assign z = sum;
endmodule
"""
    assert rewrites(before, "share_adder") == []


def test_a_sum_that_wraps_is_not_looked_through():
    before = """module top (input [7:0] a, b, c, output [9:0] y);
  wire [7:0] wrapped = a + b;
  assign y = wrapped + c - a;
endmodule
"""
    assert rewrites(before, "collect_terms") == []


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ("fold_square", "$signed(a) * $signed(a)"),
        ("long_division", "a % 7"),
        ("long_division", "a / b"),
        ("shift_and_add", "$signed(a) * -22"),
        ("negate_before_shifting", "b[0] ? -({12'd0, a[2:0]} << b) : {12'd0, a[2:0]} << b"),
        ("share_shifter", "a[0] ? $signed(a) << b : a[1] ? $signed(a) >> b : $signed(a) >>> b"),
        ("factor_out", "a * b - a * a[2:0] + b"),
    ],
)
def test_the_rewrite_is_proved(rule, value):
    before = f"""module top (input [5:0] a, input [3:0] b, output [14:0] y);
  assign y = {value};
endmodule
"""
    assert is_proved(before, rewrites(before, rule)[0])


def test_an_array_gives_its_cells_a_width_that_follows_its_own_parameters():
    before = """module top #(parameter N = 4, W = 3) (input [N*W-1:0] x, output [31:0] y);
  wire [31:0] sums [0:N];
  assign sums[0] = 32'd0;
  assign y = sums[N];
  genvar i;
  generate for (i = 0; i < N; i = i + 1) begin : g_row
    stage #(.W(W)) u (.x(x[i*W +: W]), .sum_in(sums[i]), .sum_out(sums[i+1]));
  end endgenerate
endmodule
module stage #(
  parameter W = 8  // operand width
) (input [W-1:0] x, input [31:0] sum_in, output [31:0] sum_out);
  assign sum_out = sum_in + {{(32-W){x[W-1]}}, x};
endmodule
"""
    after = rewrites(before, "narrow_in_context")[0]
    assert ".SUM_OUT_BITS($clog2(N)+W))" in after
    assert "  parameter W = 8,  // operand width\n  parameter SUM_OUT_BITS = 32  //" in after
    assert is_proved(before, after, N=5, W=2)


def test_signed_lanes_do_not_borrow_from_each_other():
    before = """module top (input whole, input signed [5:0] a, b, output [11:0] y);
  wire signed [11:0] full = a * b;
  wire signed [5:0] low = $signed(a[2:0]) * $signed(b[2:0]);
  wire signed [5:0] high = $signed(b[5:3]) * $signed(a[5:3]);
  assign y = whole ? full : {high, low};
endmodule
"""
    assert is_proved(before, rewrites(before, "one_multiplier_for_lanes")[0])


def test_a_function_does_not_hide_the_name_of_its_module(sound_rewrites):
    before = """module top (input [4:0] a, b, output [9:0] y);
  multiplier row (.a(a), .b(b), .y(y));
endmodule
module multiplier (input [4:0] a, b, output [9:0] y);
  assign y = a * b;
endmodule
"""
    assert "multiplier_here" in sound_rewrites(before, "multiply_in_radix_4")[0]


MAC = """module top (input clk, first, input [5:0] a, b, output reg [15:0] acc);
  always @(posedge clk)
    if (first) acc <= a * b;
    else acc <= acc + a * b;
endmodule
"""


def test_the_copies_of_a_product_change_together(sound_rewrites):
    (after,) = sound_rewrites(MAC, "multiply_in_radix_4", "share_multiplier")
    assert "a * b" not in after


def test_an_if_that_restarts_a_sum_becomes_a_mask(sound_rewrites):
    (after,) = sound_rewrites(MAC, "select_into_sum")
    assert "(acc & {16{acc_adds}})" in after


def test_products_that_synthesis_may_share_are_rebuilt_last():
    before = """module top (input s, input [7:0] a, b, c, d, input [4:0] e, f,
  output [15:0] y, output [9:0] z);
  assign y = s ? a * b : c * d;
  assign z = e * f;
endmodule
"""
    first = rewrites(before, "multiply_in_radix_4")[0]
    assert "s ? a * b : c * d" in first
    assert "e * f" not in first


@pytest.mark.parametrize("sign", ["", "signed "])
@pytest.mark.parametrize("term", ["c + a", "c - a", "c + a * b"])
def test_a_sum_that_is_tested_and_then_kept_is_computed_once(sign, term, sound_rewrites):
    before = f"""module top (input {sign}[3:0] a, b, input {sign}[7:0] c, output reg [7:0] y);
  always @*
    if ({term} > 100) y = 8'd100;
    else if ({term} < 3) y = 8'd3;
    else y = {term};
endmodule
"""
    (after,) = sound_rewrites(before, "compute_once")
    assert term not in after.partition("always")[2]


def test_shifts_share_a_shifter_though_each_branch_names_its_distance(sound_rewrites):
    before = """module top (input [2:0] e, f, input [9:0] a, b, output reg [9:0] p, q);
  reg [2:0] gap;
  always @* begin
    p = a;
    q = b;
    if (e > f) begin
      gap = e - f;
      q = q >> gap;
    end else begin
      gap = f - e;
      p = p >> gap;
    end
  end
endmodule
"""
    assert sound_rewrites(before, "share_operator")[0].count(">>") == 1
