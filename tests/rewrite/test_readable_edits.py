"""Edits read as their owner would write them, and need no guard where a formula will do."""

import pytest

from rtlevolve.hdl.design import Design
from support.commands import ROOT
from support.edits import assert_mergeable, design_of, edited, outcomes, text_of


def requantiser():
    text = (ROOT / "rtl" / "requant.v").read_text()
    return Design.from_text(text, top="requant").with_parameters({"ACC_W": "24"})


@pytest.mark.parametrize("width", [4, 23, 40])
def test_a_rounding_shift_has_named_parts_and_holds_at_every_width(width):
    child = edited(design := requantiser(), "round_and_saturate_while_shifting")
    assert "overflows || (!prod[PROD_W-1] && (&rounded_down));" in text_of(child)
    assert_mergeable(design, child, ACC_W=width)


def with_narrow_product(design):
    children = (child for _, child in outcomes(design, "multiply_in_radix_4"))
    return next(child for child in children if "acc_times_scale" in text_of(child))


@pytest.mark.parametrize("width", [4, 32])
def test_a_product_is_named_and_sized_by_its_factors(width):
    child = with_narrow_product(design := requantiser())
    assert "wire [ACC_W+7:0] acc_times_scale = " in text_of(child)
    assert_mergeable(design, child, ACC_W=width)


def test_an_edit_of_an_edit_takes_no_sign_extension_for_a_single_bit():
    parent = with_narrow_product(requantiser())
    child = edited(parent, "round_and_saturate_while_shifting")
    assert "overflows || (!acc_times_scale[ACC_W+7] && " in text_of(child)
    assert_mergeable(parent, child, lint=False, ACC_W=4)


@pytest.mark.parametrize("width", [2, 12, 20])
def test_a_wrapping_product_with_a_constant_is_a_shift_and_a_sum_at_every_width(width):
    design = design_of("""
        module top #(parameter W = 12) (input [W-1:0] x, output [W-1:0] y);
            assign y = x * 17;
        endmodule""")
    child = edited(design, "shift_and_add")
    assert "assign y = x + (x << 4);" in text_of(child)
    assert_mergeable(design, child, lint=width > 2, W=width)


@pytest.mark.parametrize(
    ("rule", "events", "statement", "wanted"),
    [
        ("select_operands_first", "s, a, b", "if (s) y <= a + b; else y <= a + 8'd9;", "s, a, b"),
        ("shift_and_add", "a or s", "y <= s ? a * 8'd45 : 8'd0;", "s or a_x"),
    ],
)
def test_a_block_that_assigns_with_arrows_keeps_a_list(rule, events, statement, wanted):
    design = design_of(f"""
        module top (input s, input [7:0] a, b, output reg [7:0] y);
            always @({events}) {statement}
        endmodule""")
    child = edited(design, rule)
    assert f"always @({wanted}" in text_of(child)
    assert_mergeable(design, child)


def test_a_case_item_that_holds_as_the_default_does_is_not_worth_an_edit():
    design = design_of("""
        module top (input clk, input [1:0] op, input [15:0] d, output reg [15:0] p, q);
            always @(posedge clk)
                case (op)
                    2'd0: p <= d;
                    2'd1: q <= d;
                    2'd2: p <= q;
                endcase
        endmodule""")
    assert not outcomes(design, "drop_idle_select")


def test_equality_is_taken_from_the_order_beside_it_and_only_once():
    design = design_of("""
        module top (input [11:0] a, b, output above, same);
            assign above = a > b;
            assign same = a == b;
        endmodule""")
    child = edited(design, "compare_once")
    assert "a == b" not in text_of(child)
    assert not outcomes(child, "compare_once")
    assert_mergeable(design, child)


def test_an_index_into_an_array_is_not_spelled_out_as_masks():
    design = design_of(
        """
        module top (input [1:0] n, input [3:0][31:0] words, output [31:0] y);
            wire [3:0][31:0] flipped = ~words;
            assign y = flipped[n];
        endmodule""",
        "top.sv",
    )
    assert not outcomes(design, "select_by_masks")


def test_a_loop_that_counts_bits_stays_a_loop():
    design = design_of("""
        module top (input [23:0] x, output reg [4:0] n);
            integer i;
            always @* begin
                n = 0;
                for (i = 0; i < 24; i = i + 1) if (x[i]) n = n + 1;
            end
        endmodule""")
    child = edited(design, "select_operands_first")
    assert "for (i = 0; i < 24; i = i + 1) n = n + {4'd0, x[i]};" in text_of(child)
    assert_mergeable(design, child)


def test_a_loop_that_counts_trailing_zeros_goes_with_its_break():
    design = design_of(
        """
        module top (input [11:0] x, output logic [3:0] n);
            always_comb begin
                n = 0;
                for (int i = 0; i < 12; i++) begin
                    if (x[i]) break;
                    n++;
                end
            end
        endmodule""",
        "top.sv",
    )
    child = edited(design, "count_by_halving")
    assert "normalised(mirrored(x))" in text_of(child) and "break" not in text_of(child)
    assert_mergeable(design, child)
