// A row of full adders becomes single ones, so that dead bits can go. One with a constant input
// is only a half adder, and becomes logic.
(* techmap_celltype = "$fa" *)
module _80_split_full_adders (A, B, C, X, Y);
    parameter WIDTH = 1;
    parameter _TECHMAP_CONSTMSK_A_ = 0, _TECHMAP_CONSTMSK_B_ = 0, _TECHMAP_CONSTMSK_C_ = 0;
    input [WIDTH-1:0] A, B, C;
    output [WIDTH-1:0] X, Y;

    localparam [WIDTH-1:0] HALF = _TECHMAP_CONSTMSK_A_ | _TECHMAP_CONSTMSK_B_ | _TECHMAP_CONSTMSK_C_;
    wire _TECHMAP_FAIL_ = WIDTH == 1 && !HALF;
    genvar i;
    for (i = 0; i < WIDTH; i = i + 1)
        if (HALF[i]) assign Y[i] = A[i] ^ B[i] ^ C[i], X[i] = A[i] & B[i] | C[i] & (A[i] ^ B[i]);
        else \$fa #(.WIDTH(1)) adder (.A(A[i]), .B(B[i]), .C(C[i]), .X(X[i]), .Y(Y[i]));
endmodule
