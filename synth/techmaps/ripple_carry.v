// Carries ripple, in place of Yosys's lookahead tree.
(* techmap_celltype = "$lcu" *)
module _80_lcu_ripple (P, G, CI, CO);
    parameter WIDTH = 2;
    input [WIDTH-1:0] P, G;
    input CI;
    output [WIDTH-1:0] CO;

    wire [WIDTH-1:0] carry = {CO, CI};
    assign CO = G | P & carry;
endmodule
