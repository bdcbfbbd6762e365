// A one-bit full adder becomes the library's adder cell. If the library has none, or an input is
// constant, it becomes logic.
`include "cells.vh"

(* techmap_celltype = "$fa" *)
module _80_full_adder_cell (A, B, C, X, Y);
    parameter WIDTH = 1;
    parameter _TECHMAP_CONSTMSK_A_ = 0, _TECHMAP_CONSTMSK_B_ = 0, _TECHMAP_CONSTMSK_C_ = 0;
    input [WIDTH-1:0] A, B, C;
    output [WIDTH-1:0] X, Y;

`ifdef FULL_ADDER
    if (WIDTH == 1 && !(_TECHMAP_CONSTMSK_A_ | _TECHMAP_CONSTMSK_B_ | _TECHMAP_CONSTMSK_C_))
        `FULL_ADDER(A, B, C, Y, X)
    else
`endif
        assign Y = A ^ B ^ C, X = A & B | C & (A ^ B);
endmodule
