"""Cleared registers come under one enable, and keep their behaviour."""

from support.rules import rewrites


def clocked(body):
    return f"""module top (input clk, rst, a, b, input [1:0] s, input [7:0] d,
  output reg [7:0] p, q);
  always @(posedge clk) begin
{body}
  end
endmodule
"""


def test_a_chain_of_branches_stays_in_place_and_loses_its_hold(sound_rewrites):
    before = clocked("""    if (rst) q <= 8'd0;
    else if (a) q <= d;
    else if (b) q <= q + d;
    else q <= q;""")
    (after,) = sound_rewrites(before, "clear_under_enable", "separate_enables")
    assert "if (rst || a || b) begin" in after
    assert "else q <= q + d;" in after
    assert "q <= q;" not in after


def test_the_registers_of_a_state_machine_each_get_their_states(sound_rewrites):
    before = clocked("""    if (rst) begin
      p <= 8'd0;
      q <= 8'd0;
    end else case (s)
      2'd0: p <= d;  // loads
      2'd1: if (a) q <= p; else if (b) q <= d;
      2'd2: q <= q + p;
      default: ;
    endcase""")
    (after,) = sound_rewrites(before, "separate_enables")
    assert "if (rst || s == 2'd0) begin" in after
    assert "else p <= d;  // loads" in after
    assert "if (rst || (s == 2'd1 && (a || b)) || s == 2'd2) begin" in after


def test_a_reset_that_comes_last_still_wins(sound_rewrites):
    before = clocked("""    p <= d;
    if (a) q <= d;
    if (b) q <= p;
    if (rst) q <= 8'd0;""")
    (after,) = sound_rewrites(before, "separate_enables")
    assert "if (a || b || rst) begin\n      q <= d;\n      if (b) q <= p;" in after


def test_a_register_that_stays_behind_keeps_its_side_of_the_reset(sound_rewrites):
    before = clocked("""    if (rst) q <= 8'd0;
    else begin
      p <= d;
      if (a) q <= p;
    end""")
    (after,) = sound_rewrites(before, "separate_enables")
    assert "if (!rst) begin\n      p <= d;\n    end" in after


def test_a_register_that_reads_a_passing_value_stays_in_its_block():
    before = clocked("""    p = d + 8'd1;
    if (rst) q <= 8'd0;
    else begin
      p = p + d;
      if (a) q <= p;
    end""")
    assert rewrites(before, "separate_enables") == []


def test_each_word_of_a_matrix_is_gated_and_the_last_write_wins(sound_rewrites):
    before = """module top (input clk, rst, a, b, r, c, input [5:0] d, output reg [5:0] y);
  reg [5:0] m [0:1][0:1];
  integer i, j;
  always @(posedge clk) begin
    if (rst) begin
      y <= 6'd0;
      for (i = 0; i < 2; i = i + 1) for (j = 1; j >= 0; j = j - 1) m[i][j] <= 6'd0;
    end else begin
      if (a) m[r][c] <= d;
      if (b) m[c][r] <= ~d;
      y <= m[r][c];
    end
  end
endmodule
"""
    (after,) = sound_rewrites(before, "enable_each_word")
    assert "else if (b && c == row[0] && r == col[0]) m[row][col] <= ~d;" in after
    assert "integer i, j;" not in after


def test_names_that_start_like_keywords_stay_in_their_branch(sound_rewrites):
    before = """module top (input clk, rst, a, input [7:0] d, output reg [7:0] ifmap, ending, p);
  always @(posedge clk)
    if (rst) begin
      ifmap <= 8'd0;
      ending <= 8'd0;
    end else begin
      p <= d;
      if (a) begin
        ifmap <= d;
        ending <= p;
      end
    end
endmodule
"""
    (after,) = sound_rewrites(before, "separate_enables")
    assert "end else begin\n        ifmap <= d;\n        ending <= p;" in after


def test_gating_is_tried_before_narrowing_what_only_a_comparison_reads():
    before = clocked("""    if (rst) q <= 8'd0;
    else if (a) q <= {7'd0, d - p > 0};""")
    assert "if (rst || a)" in rewrites(before, "narrow_result", "clear_under_enable")[0]


def test_a_comment_that_would_make_a_long_line_goes_below_it(sound_rewrites):
    before = clocked("""    if (rst) q <= 8'd0;
    else if (a && (s == 2'd0 || s == 2'd1 || s == 2'd2)) q <= d;""")
    (after,) = sound_rewrites(before, "clear_under_enable")
    assert "begin\n      // One enable for every change" in after
