// The plainest arithmetic. Yosys's own lose source lines, or mix up those of like cells.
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

(* techmap_celltype = "$add $sub" *)
module _80_add_to_alu (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    parameter _TECHMAP_CELLTYPE_ = "";
    (* force_downto *) input [A_WIDTH-1:0] A;
    (* force_downto *) input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;

    localparam [0:0] SUBTRACT = _TECHMAP_CELLTYPE_ == "$sub";
    wire [Y_WIDTH-1:0] differ, carries;
    \$alu #(
        .A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED),
        .A_WIDTH(A_WIDTH), .B_WIDTH(B_WIDTH), .Y_WIDTH(Y_WIDTH)
    ) alu (.A(A), .B(B), .CI(SUBTRACT), .BI(SUBTRACT), .X(differ), .Y(Y), .CO(carries));
endmodule

// Yosys would build a whole divider for a power of two, unless it may also resolve x.
(* techmap_celltype = "$div $mod" *)
module _80_divide_by_wiring (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    parameter _TECHMAP_CELLTYPE_ = "";
    parameter [B_WIDTH-1:0] _TECHMAP_CONSTMSK_B_ = 0, _TECHMAP_CONSTVAL_B_ = 0;
    (* force_downto *) input [A_WIDTH-1:0] A;
    (* force_downto *) input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;

    localparam [B_WIDTH-1:0] BY = _TECHMAP_CONSTVAL_B_, BELOW = BY - 1'b1;
    localparam IS_POWER = &_TECHMAP_CONSTMSK_B_ && (BY != 0 && (BY & BELOW) == 0) === 1'b1;
    wire _TECHMAP_FAIL_ = !A_WIDTH || !IS_POWER || (A_SIGNED && B_SIGNED);
    if (IS_POWER && _TECHMAP_CELLTYPE_ == "$div") assign Y = A >> $clog2(BY);
    else assign Y = A & BELOW;
endmodule
