"""What the rules that go by samples propose, and what they keep to themselves."""

import pytest

from rtlevolve.design.clocking import find_clocking
from rtlevolve.design.design import Design
from rtlevolve.verify.gate import check
from rtlevolve.verify.verdict import Proved
from support.rules import rewrites


def proved(before, after):
    gold = Design.from_text(before)
    return isinstance(check(gold, Design.from_text(after), find_clocking(gold)), Proved)


def test_bitwise_comparisons_become_operators_in_one_edit():
    before = """module top(input [1:0] a, b, output gt, lt);
    assign gt = (a[1] > b[1]) || ((a[1] == b[1]) && (a[0] > b[0]));
    assign lt = (a[1] < b[1]) || ((a[1] == b[1]) && (a[0] < b[0]));
endmodule
"""
    after = rewrites(before, "reuse_signals")[0]
    assert "assign gt = a > b;" in after
    assert "assign lt = a < b;" in after


def test_results_that_follow_from_each_other_never_make_a_loop():
    before = """module top(input [7:0] a, b, output eq, gt, lt);
    assign eq = a == b;
    assign gt = a > b;
    assign lt = a < b;
endmodule
"""
    results = rewrites(before, "reuse_signals")
    assert len(results) == 3
    assert all(after.count("!(") == 1 and proved(before, after) for after in results)


def test_a_loop_takes_its_helpers_with_it():
    before = """module top(input [3:0] a, b, output reg [3:0] d);
    integer i;
    reg borrow;
    always @* begin
        borrow = 0;
        for (i = 0; i < 4; i = i + 1) begin
            d[i] = a[i] ^ b[i] ^ borrow;
            borrow = (~a[i] & b[i]) | ((~a[i] | b[i]) & borrow);
        end
    end
endmodule
"""
    assert rewrites(before, "replace_loop") == [
        "module top(input [3:0] a, b, output reg [3:0] d);\n"
        "    always @* begin\n        d = a - b;\n    end\nendmodule\n"
    ]


def test_an_enable_or_reset_that_an_output_shows_is_kept():
    before = """module top(input clk, rst, en, input [7:0] d, output [7:0] y);
    reg [7:0] q;
    always @(posedge clk) if (rst) q <= 8'd0; else if (en) q <= d;
    assign y = q;
endmodule
"""
    assert rewrites(before, "drop_branch", "drop_reset", "drop_term") == []


def test_masks_that_cover_for_each_other_are_not_dropped_together():
    before = """module top(input on, input [7:0] a, b, output [7:0] y);
    assign y = (on ? a : 8'd0) * (on ? b : 8'd0);
endmodule
"""
    results = rewrites(before, "drop_term")
    assert len(results) == 2
    assert all(proved(before, after) for after in results)


@pytest.mark.parametrize("use", ["state[0]", "state + 3'd1 == RUN", "code == DONE"])
def test_states_whose_codes_matter_keep_them(use):
    before = f"""module top(input clk, rst, input [2:0] code, output y);
    localparam [2:0] IDLE = 3'b001, RUN = 3'b010, DONE = 3'b100;
    reg [2:0] state;
    always @(posedge clk) state <= rst ? IDLE : state == IDLE ? RUN : DONE;
    assign y = {use};
endmodule
"""
    assert rewrites(before.replace(use, "state == RUN"), "reencode_states")
    assert rewrites(before, "reencode_states") == []


def test_a_moved_register_is_reset_to_what_the_logic_gave():
    before = """module top(input clk, rst_n, input [7:0] a, b, output [7:0] y);
    reg [7:0] p, q;
    always @(posedge clk or negedge rst_n) begin
        if (!rst_n) begin
            p <= 8'd5;
            q <= 8'd9;
        end else begin
            p <= a;
            q <= b;
        end
    end
    assign y = p + q;
endmodule
"""
    (after,) = rewrites(before, "register_result")
    assert "y_q <= 8'd14;" in after
    assert proved(before, after)


def test_registers_with_different_enables_stay_where_they_are():
    before = """module top(input clk, e, f, input [7:0] a, b, output [7:0] y);
    reg [7:0] p, q;
    always @(posedge clk) begin
        if (e) p <= a;
        if (f) q <= b;
    end
    assign y = p + q;
endmodule
"""
    assert rewrites(before, "register_result") == []


def test_only_the_accumulator_leaves_a_shared_enable():
    before = """module top(input clk, rst, en, input [3:0] a,
    output reg [15:0] acc, output reg [3:0] last);
    always @(posedge clk) begin
        if (rst) acc <= 16'd0;
        else if (en) begin
            acc <= acc + {12'd0, a};
            last <= a;
        end
    end
endmodule
"""
    (after,) = rewrites(before.replace("\n", "\r\n"), "hold_by_adding_zero")
    assert after.count("\n") == after.count("\r\n")
    assert "(a & {4{en}})" in after
    assert proved(before, after)


def test_a_listed_block_with_nonblocking_assignments_keeps_its_list():
    before = """module top(input s, input [7:0] a, b, c, d, output reg [7:0] y);
    always @(s, a, b, c, d) begin
        if (s) y <= a + b;
        else y <= c + d;
    end
endmodule
"""
    assert "always @(s, a, b, c, d, y_lhs, y_rhs)" in rewrites(before, "share_adder")[0]


@pytest.mark.parametrize("enable", ["valid", "burst_en", "first"])
def test_an_enable_whose_name_holds_rst_is_no_reset(enable):
    text = f"""module top(input clk, {enable}, input [7:0] a, b, output reg [15:0] y);
      always @(posedge clk) if ({enable}) y <= a * b;
    endmodule"""
    assert rewrites(text, "isolate_operand")


def test_a_product_of_magnitudes_is_a_signed_product(sound_rewrites):
    before = """module top(input [5:0] a, b, output [5:0] y);
    wire [5:0] p = a[5] ? -a : a;
    wire [5:0] q = b[5] ? -b : b;
    wire [11:0] size = p * q;
    wire [11:0] whole = (a[5] ^ b[5]) ? -size : size;
    assign y = whole[9:4];
endmodule
"""
    assert "= $signed(a) * $signed(b);" in sound_rewrites(before, "reuse_signals")[0]


def test_a_module_of_adder_rows_becomes_a_product(sound_rewrites):
    before = """module top(a, b, y);
    input [2:0] a, b;
    output [4:0] y;
    wire [5:0] s0, s1, s2;
    row r0 (6'd0, {3'd0, a}, b[0], s0);
    row r1 (s0, {2'd0, a, 1'b0}, b[1], s1);
    row r2 (s1, {1'b0, a, 2'd0}, b[2], s2);
    assign y = s2[5:1];
endmodule
module row(input [5:0] x, z, input on, output [5:0] s);
    assign s = on ? x + z : x;
endmodule
"""
    (after,) = sound_rewrites(before, "replace_multiplier")
    assert "a_times_b = a * b;" in after
    assert "assign y = a_times_b[5:1];" in after
    assert rewrites(before.replace("b[2], s2", "b[1], s2"), "replace_multiplier") == []


def test_statements_on_one_line_can_all_go(sound_rewrites):
    before = """module top(input [3:0] a, b, output reg [7:0] p);
    integer i; reg [3:0] x; wire [3:0] z = a;
    always @* begin
        p = 0; x = b;
        for (i = 0; i < 4; i = i + 1) if (x[i]) p = p + ({4'd0, z} << i);
    end
endmodule
"""
    (after,) = sound_rewrites(before, "replace_loop")
    assert "always @* begin\n        p = " in after
    assert " \n" not in after
