"""Sums of constant multiples become one tree of rows."""

import pytest

from rtlevolve.ppa.scorer import Scorer
from rtlevolve.ppa.settings import ScoreSettings
from support.edits import assert_mergeable, design_of, edited, outcomes, text_of

RULE = "add_weighted_rows"
FILTER = """
    module top #(parameter W = 6) (input clk, input signed [W-1:0] x, output reg signed [W+8:0] y);
        wire signed [7:0] h [0:3];
        assign h[0] = -7;
        assign h[1] = 101;
        assign h[2] = 101;
        assign h[3] = -7;
        reg signed [W-1:0] d [0:3];
        reg signed [W+8:0] s;
        integer i, j;
        always @* begin
            s = 0;
            for (j = 0; j < 4; j = j + 1) s = s + d[j] * h[j];
        end
        always @(posedge clk) begin
            d[0] <= x;
            for (i = 1; i < 4; i = i + 1) d[i] <= d[i-1];
            y <= s;
        end
    endmodule"""


@pytest.mark.parametrize("width", [2, 6, 30])
def test_a_filter_in_a_loop_is_one_call_that_holds_at_every_width(width):
    child = edited(design := design_of(FILTER), RULE)
    assert text_of(child).count("// Times") == 2
    assert_mergeable(design, child, W=width)


def test_a_symmetric_filter_is_a_quarter_smaller_and_no_slower_in_the_open_flow():
    child = edited(design := design_of(FILTER), RULE)
    scorer = Scorer.of(design, ScoreSettings(objective="area", max_delay="none", flow="open"))
    before, after = scorer.original.metrics, scorer.quick(child).metrics
    assert after["area"] < 0.75 * before["area"] and after["delay"] < 1.05 * before["delay"]


@pytest.mark.parametrize(
    ("sign", "width", "total"),
    [
        ("", 16, "a * 16'd119 - b * 16'd119 + c * 16'd119 + {6'd0, e, 2'd0} - 16'd300"),
        ("", 40, "a * 40'd255 + b * 40'd255 - c * 40'd63 + 40'd5"),
        ("signed", 16, "a * -16'sd59 - b * 16'sd59 + c * 16'sd59 - (e <<< 3) + 16'sd128"),
        ("signed", 9, "a * -9'sd3 + b * -9'sd5 + c * 9'sd127 + e * 9'sd63"),
    ],
)
def test_every_offer_is_proved_with_any_signs_shifts_and_constant(sign, width, total):
    design = design_of(f"""
        module top (input {sign} [5:0] a, b, c, input {sign} [7:0] e, output [{width - 1}:0] y);
            assign y = {total};
        endmodule""")
    found = outcomes(design, RULE)
    assert found
    for _, child in found:
        assert_mergeable(design, child)


def test_a_filter_with_too_many_rows_for_a_tree_leaves_them_to_the_sum():
    weights = range(171, 1171, 50)
    total = " + ".join(f"$signed(x[{4 * i} +: 4]) * -18'sd{k}" for i, k in enumerate(weights))
    design = design_of(
        f"module top (input [79:0] x, output [17:0] y); assign y = {total}; endmodule"
    )
    child = edited(design, RULE)
    assert "Dadda" not in text_of(child)
    assert_mergeable(design, child)


def test_a_product_of_two_signals_keeps_its_sum():
    design = design_of("""
        module top (input signed [7:0] a, b, c, d, output signed [17:0] y);
            assign y = a * b + c * -18'sd45 + d * -18'sd45;
        endmodule""")
    assert not outcomes(design, RULE)
