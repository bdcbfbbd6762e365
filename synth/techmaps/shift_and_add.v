// The plainest multiplier. Unlike Yosys's own, its gates keep the source line of the product.
(* techmap_celltype = "$mul" *)
module _80_mul_shift_and_add (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    (* force_downto *) input [A_WIDTH-1:0] A;
    (* force_downto *) input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;

    localparam SIGNED = A_SIGNED && B_SIGNED;
    localparam ROWS = B_WIDTH < Y_WIDTH ? B_WIDTH : Y_WIDTH;
    wire _TECHMAP_FAIL_ = !A_WIDTH || !B_WIDTH;
    wire [A_WIDTH:0] a = {SIGNED ? A[A_WIDTH-1] : 1'b0, A};
    localparam W = A_WIDTH + 1;
    wire [W*ROWS+W-1:0] upper;
    wire [ROWS-1:0] lower;
    assign upper[W-1:0] = 0;
    genvar i;
    for (i = 0; i < ROWS; i = i + 1) begin : row
        wire signed [A_WIDTH:0] so_far = upper[W*i +: W], term = a & {(A_WIDTH + 1){B[i]}};
        wire signed [A_WIDTH+1:0] sum;
        if (SIGNED && i == B_WIDTH - 1) assign sum = so_far - term;
        else assign sum = so_far + term;
        assign {upper[W*i+W +: W], lower[i]} = sum;
    end
    assign Y = $signed({upper[W*ROWS +: W], lower});
endmodule
