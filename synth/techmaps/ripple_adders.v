// An adder or subtracter becomes a chain of one-bit full adders.
(* techmap_celltype = "$alu" *)
module _80_alu_to_full_adders (A, B, CI, BI, X, Y, CO);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    (* force_downto *) input [A_WIDTH-1:0] A;
    (* force_downto *) input [B_WIDTH-1:0] B;
    input CI, BI;
    output [Y_WIDTH-1:0] X, Y, CO;

    wire [Y_WIDTH-1:0] a, given_b;
    \$pos #(.A_SIGNED(A_SIGNED), .A_WIDTH(A_WIDTH), .Y_WIDTH(Y_WIDTH)) extend_a (.A(A), .Y(a));
    \$pos #(.A_SIGNED(B_SIGNED), .A_WIDTH(B_WIDTH), .Y_WIDTH(Y_WIDTH)) extend_b (.A(B), .Y(given_b));
    wire [Y_WIDTH-1:0] b = BI ? ~given_b : given_b;
    wire [Y_WIDTH:0] carry = {CO, CI};
    genvar i;
    for (i = 0; i < Y_WIDTH; i = i + 1)
        \$fa #(.WIDTH(1)) adder (.A(a[i]), .B(b[i]), .C(carry[i]), .X(CO[i]), .Y(Y[i]));
    assign X = a ^ b;
endmodule
