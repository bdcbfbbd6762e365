from support.rules import rewrites

CHAIN = """module top #(parameter N = 40, W = 4, S = 16) (input [N*W-1:0] a, output [S-1:0] y);
  wire [S-1:0] sums [0:N];
  assign sums[0] = 0;
  genvar i;
  for (i = 0; i < N; i = i + 1) begin : row
    stage #(.W(W), .S(S)) add (.a(a[i*W +: W]), .above(sums[i]), .below(sums[i+1]));
  end
  assign y = sums[N];
endmodule
module stage #(parameter W = 4, parameter S = 16)
    (input [W-1:0] a, input [S-1:0] above, output [S-1:0] below);
  assign below = above + a;
endmodule
"""


def test_a_width_in_a_large_array_gets_its_formula_from_small_ones():
    (narrowed,) = rewrites(CHAIN, "narrow_in_context")
    assert ".BELOW_BITS($clog2(N)+W)" in narrowed
