"""Rules about registers and timing see through spelling and hierarchy, and know when to stop."""

import pytest

from rtlevolve.hdl.facts import facts_of
from rtlevolve.hdl.ir.build import build
from support.edits import assert_mergeable, design_of, edited, outcomes, text_of

CHAINS = {
    "loop.v": """
        integer i;
        reg [3:0] best;
        always @* begin
            best = x[3:0];
            for (i = 1; i < 8; i = i + 1)
                if (x[i*4 +: 4] > best) best = x[i*4 +: 4];
        end
        assign y = best;""",
    "generate.sv": """
        logic [3:0] m [8];
        assign m[0] = x[3:0];
        for (genvar i = 1; i < 8; i++) begin : stage
            assign m[i] = $signed(x[i*4 +: 4]) <= $signed(m[i-1]) ? x[i*4 +: 4] : m[i-1];
        end
        assign y = m[7];""",
}


def depth(design):
    circuit = build(design)
    return facts_of(circuit).arrival(circuit.outputs["y"])


@pytest.mark.parametrize("path", CHAINS)
def test_a_chain_of_comparisons_becomes_a_tree_however_it_is_written(path):
    design = design_of(
        f"module top (input [31:0] x, output [3:0] y);{CHAINS[path]}\nendmodule", path
    )
    child = edited(design, "balance_chain")
    assert depth(child) < depth(design) / 2
    assert_mergeable(design, child, lint=path.endswith(".v"))


def test_registers_in_a_shared_module_move_without_an_edit_of_that_module():
    flop = """
        module flop #(parameter W = 1) (input clk, rst, en, input [W-1:0] d, output reg [W-1:0] q);
            always @(posedge clk) if (rst) q <= 0; else if (en) q <= d;
        endmodule"""
    design = design_of(
        """
        module top (input clk, rst, en, input [7:0] a, b, output [7:0] y);
            wire [7:0] p, q;
            flop #(8) u_p (clk, rst, en, a, p);
            flop #(8) u_q (clk, rst, en, b, q);
            assign y = p + q;
        endmodule"""
        + flop
    )
    child = edited(design, "register_result")
    assert sum(register.width for register in build(child).registers) == 8
    assert "if (rst) q <= 0; else if (en) q <= d;" in text_of(child)
    assert_mergeable(design, child)


def test_an_operand_is_isolated_at_the_port_of_an_instance():
    design = design_of("""
        module top (input clk, valid, input [7:0] a, b, output reg [15:0] y);
            wire [15:0] product;
            times u_times (.p(a), .q(b), .r(product));
            always @(posedge clk) if (valid) y <= product;
        endmodule
        module times (input [7:0] p, q, output [15:0] r);
            assign r = p * q;
        endmodule""")
    child = edited(design, "isolate_operands")
    assert ".p(a_gated)" in text_of(child)
    assert_mergeable(design, child)


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        # The value is held unread, and wanted later.
        ("drop_unobserved_load", "if (s) r <= a; v <= t; if (v) y <= r;"),
        ("add_enable", "r <= a; if (t) y <= r;"),
        ("narrow_register", "r <= s ? r + 8'd1 : 8'd0; y <= r;"),
        ("register_result", "if (s) r <= a; if (t) v <= s; y <= v ? r : 8'd0;"),
        ("drop_redundant_register", "r <= r + 8'd1; y <= y + (&r ? 8'd2 : 8'd1) + {8{&{r, a}}};"),
    ],
)
def test_a_register_that_is_needed_is_left_alone(rule, body):
    design = design_of(f"""
        module top (input clk, s, t, input [7:0] a, output reg [7:0] y);
            reg [7:0] r;
            reg v;
            always @(posedge clk) begin {body} end
        endmodule""")
    assert not outcomes(design, rule)


def test_early_terms_share_a_register_under_an_enable():
    design = design_of("""
        module top (input clk, en, input [7:0] a, b, c, d, output [7:0] y);
            reg [7:0] product, first, second;
            always @(posedge clk)
                if (en) begin product <= a * b; first <= c; second <= d; end
            assign y = first + product - second;
        endmodule""")
    edit, child = outcomes(design, "add_before_registers")[0]
    assert sum(register.width for register in build(child).registers) == 16
    assert_mergeable(design, child, hints=edit.hints)


def test_a_value_is_saturated_before_its_register_only_if_the_sum_cannot_wrap():
    text = """
        module top (input clk, rst, input signed [BITS:0] x, input [7:0] k, output [7:0] y);
            reg signed [19:0] held;
            always @(posedge clk) if (rst) held <= 0; else held <= x;
            wire signed [19:0] sum = held + {{12{k[7]}}, k};
            assign y = sum > 20'sd127 ? 8'h7F : sum < -20'sd128 ? 8'h80 : sum[7:0];
        endmodule"""
    design = design_of(text.replace("BITS", "18"))
    child = edited(design, "saturate_before_adding")
    assert [register.width for register in build(child).registers] == [9]
    assert_mergeable(design, child, lint=False)
    assert not outcomes(design_of(text.replace("BITS", "19")), "saturate_before_adding")


def test_an_enable_goes_where_a_valid_bit_guards_every_reader():
    design = design_of("""
        module top (input clk, valid, last, input [7:0] d, output reg [7:0] part, whole);
            reg is_valid, is_last;
            reg [7:0] staged;
            wire [7:0] inverse = ~staged;
            always @(posedge clk) begin
                {is_valid, is_last} <= {valid, last};
                if (valid) staged <= d;
                if (!is_last && is_valid) part <= inverse;
                if (is_last && is_valid) whole <= inverse;
            end
        endmodule""")
    child = edited(design, "drop_unobserved_load")
    assert "if (valid)" not in text_of(child)
    assert_mergeable(design, child)


def test_a_saturated_value_is_retimed_across_a_register_with_no_reset():
    design = design_of("""
        module top (input clk, en, input [19:0] x, input [7:0] k, output [7:0] y);
            reg [19:0] held;
            always @(posedge clk) if (en) held <= x;
            wire [20:0] sum = {1'b0, held} + {13'd0, k};
            assign y = sum > 21'd255 ? 8'hFF : sum[7:0];
        endmodule""")
    saturated = edited(design, "saturate_before_adding")
    retimed = edited(saturated, "register_result")
    assert sum(register.width for register in build(retimed).registers) <= 10
    assert_mergeable(design, saturated)
    assert_mergeable(saturated, retimed)


def test_a_reset_is_no_reason_to_add_an_enable():
    design = design_of("""
        module top (input clk, rst_n, valid, input [7:0] d, output reg [7:0] y);
            reg is_valid;
            reg [7:0] staged;
            always @(posedge clk or negedge rst_n)
                if (!rst_n) is_valid <= 0; else is_valid <= valid;
            always @(posedge clk) if (valid) staged <= d;
            always @(posedge clk) if (is_valid) y <= staged;
        endmodule""")
    assert not outcomes(design, "add_enable")


def test_flops_that_synthesis_merges_itself_are_no_gain():
    design = design_of("""
        module top (input clk, input [7:0] a, b, output reg [8:0] whole, output reg [7:0] part);
            wire [8:0] sum = {1'b0, a} + {1'b0, b};
            always @(posedge clk) begin
                whole <= sum;
                part <= {!sum[7], sum[6:0]};
            end
        endmodule""")
    assert not outcomes(design, "register_operands")


def test_a_table_moves_behind_its_register_and_keeps_its_text():
    table = """casez ({})
                    6'b1?????: count = 3'd5;
                    6'b01????: count = 3'd4;
                    6'b001???: count = 3'd3;
                    6'b0001??: count = 3'd2;
                    default:   count = 3'd0;
                endcase"""
    design = design_of(f"""
        module top (input clk, en, input [5:0] a, b, output reg [5:0] q, output reg [2:0] n);
            wire [5:0] sum = a + b;
            reg [2:0] count;
            always @* begin
                {table.format("sum")}
            end
            always @(posedge clk) if (en) begin
                q <= sum;
                n <= count;
            end
        endmodule""")
    child = edited(design, "register_operands")
    assert [register.name for register in build(child).registers] == ["q"]
    assert " ".join(table.format("q").split()) in " ".join(text_of(child).split())
    assert_mergeable(design, child)


def test_logic_on_the_low_bits_of_a_register_moves_before_it_and_the_rest_stay():
    design = design_of("""
        module top (input clk, en, input [7:0] a, b, output [7:0] y, output sticky);
            wire [15:0] product = a * b;
            reg [15:0] held;
            always @(posedge clk) if (en) held <= product;
            assign y = held[15:8];
            assign sticky = |held[7:0];
        endmodule""")
    child = edited(design, "register_result")
    circuit = build(child)
    assert sum(facts_of(circuit).demanded(each).bit_count() for each in circuit.registers) == 9
    assert_mergeable(design, child)


def test_a_bypass_that_would_overwrite_a_wanted_value_does_not_hold_the_register():
    design = design_of("""
        module top (input clk, save, recall, input [7:0] d, output [7:0] y);
            reg [7:0] saved;
            assign y = recall ? saved : d;
            always @(posedge clk) if (save) saved <= d;
        endmodule""")
    assert not outcomes(design, "hold_through_bypass")


def test_operands_are_isolated_when_many_selects_read_the_result_under_one_enable():
    design = design_of("""
        module top (input clk, en, input [7:0] a, b, output reg [15:0] y, output reg [1:0] n);
            wire [15:0] p = a * b;
            always @(posedge clk) if (en) begin
                y <= p;
                n <= p[15] ? 2'd3 : p[14] ? 2'd2 : p[13] ? 2'd1 : 2'd0;
            end
        endmodule""")
    child = edited(design, "isolate_operands")
    assert "en ? a : 8'd0" in text_of(child)
    assert_mergeable(design, child)


def test_operands_are_isolated_by_the_input_of_a_computed_enable_and_with_their_sign():
    design = design_of("""
        module top (input clk, valid, ready, input [15:0] a, output reg [15:0] y, output reg s);
            reg full;
            wire sign = a[15];
            always @(posedge clk) begin
                full <= valid && !ready;
                if (valid && !full) begin
                    s <= sign;
                    y <= ((a ^ {16{sign}}) + {15'd0, sign}) * 16'd1365;
                end
            end
        endmodule""")
    child = edited(design, "isolate_operands")
    assert "a_gated = valid ? a : 16'd0;" in text_of(child)
    assert "(a_gated ^ {16{sign_gated}}) + {15'd0, sign_gated}" in text_of(child)
    assert_mergeable(design, child)


def test_a_multiplier_that_an_earlier_edit_built_is_isolated_at_its_arguments():
    design = design_of("""
        module top (input clk, en, input signed [7:0] a, b, output reg signed [15:0] y);
            always @(posedge clk) if (en) y <= a * b;
        endmodule""")
    built = edited(design, "multiply_in_radix_4")
    child = edited(built, "isolate_operands")
    assert "(a_gated, b_gated)" in text_of(child) or "(b_gated, a_gated)" in text_of(child)
    assert text_of(child).partition("function")[2] == text_of(built).partition("function")[2]
    assert_mergeable(built, child)


def test_a_factor_is_isolated_before_it_is_extended():
    design = design_of("""
        module top (input clk, en, input [7:0] a, b, output reg [15:0] y);
            wire [15:0] p = {{8{a[7]}}, a};
            wire [15:0] q = {{8{b[7]}}, b};
            always @(posedge clk) if (en) y <= p * q;
        endmodule""")
    child = edited(design, "isolate_operands")
    assert "wire [7:0] a_gated = en ? a : 8'd0;" in text_of(child)
    assert_mergeable(design, child)


def test_a_clamp_that_has_no_name_moves_before_its_register():
    design = design_of("""
        module top (input clk, en, input signed [15:0] a, output reg signed [7:0] y);
            reg signed [15:0] wide;
            always @(posedge clk) begin
                wide <= a;
                if (en) y <= wide > 127 ? 8'sd127 : wide < -128 ? -8'sd128 : wide[7:0];
            end
        endmodule""")
    child = edited(design, "register_result")
    assert [register.width for register in build(child).registers] == [8, 8]
    assert_mergeable(design, child)


PIPELINE = """
    module top (input clk, rst, valid, input [7:0] a, b, output reg [7:0] y);
        reg [7:0] first, second, third;
        reg [2:0] full;
        always @(posedge clk)
            if (rst) begin
                full <= 3'd0;
                first <= 8'd0;
                second <= 8'd0;
                third <= 8'd0;
                y <= 8'd0;
            end else begin
                full <= {full[1:0], valid};
                if (valid) first <= a + b;
                second <= first ^ (first >> 1);
                third <= second + 8'd3;
                if (full[2]) y <= third;
            end
    endmodule"""


def test_every_stage_before_a_valid_bit_loses_its_reset():
    design = design_of(PIPELINE)
    child = edited(design, "drop_unobserved_load")
    assert text_of(child).count("<= 8'd0") == 1
    assert_mergeable(design, child)


def test_every_stage_before_a_valid_bit_holds_while_it_is_empty():
    design = design_of(PIPELINE)
    child = edited(design, "add_enable")
    for enable, stage in (("full[0]", "second"), ("full[1]", "third")):
        assert f"if ({enable}) {stage} <=" in text_of(child)
    assert_mergeable(design, child)


def test_a_counter_is_narrowed_before_a_wider_stage_that_synthesis_narrows_itself():
    design = design_of("""
        module top (input clk, rst, input signed [7:0] a, b, output [31:0] y, output last);
            reg signed [31:0] sum;
            reg [7:0] count;
            always @(posedge clk) sum <= a + b;
            always @(posedge clk) count <= rst || count == 9 ? 8'd0 : count + 8'd1;
            assign y = sum;
            assign last = count == 9;
        endmodule""")
    titles = [edit.title for edit, _ in outcomes(design, "narrow_register")]
    assert [title.split()[5] for title in titles[1:]] == ["count", "sum"]
