// A sum of products becomes rows of bits for heap.v to add, with no sign extension:
// a sign bit s of weight w is written as ~s * w - w, and the constants are gathered in one row.
// A constant factor gives a row for each of its signed digits.
// With BOOTH defined, other factors of four bits or more are recoded in radix 4.
(* techmap_celltype = "$macc_v2" *)
module _80_macc_to_rows (A, B, C, Y);
    parameter NPRODUCTS = 0, NADDENDS = 0, Y_WIDTH = 1;
    parameter A_WIDTHS = 0, B_WIDTHS = 0, C_WIDTHS = 0;
    parameter A_SIGNED = 0, B_SIGNED = 0, C_SIGNED = 0;
    parameter PRODUCT_NEGATED = 0, ADDEND_NEGATED = 0;
    parameter _TECHMAP_CONSTMSK_A_ = 0, _TECHMAP_CONSTVAL_A_ = 0;
    parameter _TECHMAP_CONSTMSK_B_ = 0, _TECHMAP_CONSTVAL_B_ = 0;
    localparam W = Y_WIDTH;

    // Where term n starts in A (port 0), B (1) or C (2), or its first row (3).
    function integer start(input integer port, input integer n);
        integer i, a, b;
        begin
            start = 0;
            for (i = 0; i < n; i = i + 1)
                if (port == 2) start = start + C_WIDTHS[16*i +: 16];
                else begin
                    a = A_WIDTHS[16*i +: 16];
                    b = B_WIDTHS[16*i +: 16];
                    start = start + (port == 0 ? a : port == 1 ? b : (a < b ? a : b) + 4);
                end
        end
    endfunction

    localparam PRODUCT_ROWS = start(3, NPRODUCTS);
    localparam A_BITS = start(0, NPRODUCTS), B_BITS = start(1, NPRODUCTS);
    localparam C_BITS = start(2, NADDENDS);
    (* force_downto *) input [A_BITS-1:0] A;
    (* force_downto *) input [B_BITS-1:0] B;
    (* force_downto *) input [C_BITS-1:0] C;
    output [W-1:0] Y;

    wire [W*(PRODUCT_ROWS+2*NADDENDS)-1:0] rows;
    genvar n, i;
    for (n = 0; n < NPRODUCTS; n = n + 1) begin : product
        localparam integer AW = A_WIDTHS[16*n +: 16], BW = B_WIDTHS[16*n +: 16];
        localparam integer A0 = start(0, n), B0 = start(1, n);
        localparam A_FIXED = &_TECHMAP_CONSTMSK_A_[A0 +: AW], B_FIXED = &_TECHMAP_CONSTMSK_B_[B0 +: BW];
        // The constant, or else the narrower factor, picks the rows.
        localparam SWAP = A_FIXED || !B_FIXED && AW < BW;
        localparam integer XW = SWAP ? BW : AW, MW = SWAP ? AW : BW;
        localparam integer ROWS = (AW < BW ? AW : BW) + 4;
        wire [XW-1:0] x;
        wire [MW-1:0] m;
        if (SWAP) assign x = B[B0 +: BW], m = A[A0 +: AW];
        else assign x = A[A0 +: AW], m = B[B0 +: BW];
        _product_ #(
            .XW(XW), .MW(MW), .W(W), .ROWS(ROWS), .SIGNED(A_SIGNED[n]), .NEGATED(PRODUCT_NEGATED[n])
        ) rows_of (.X(x), .M(m), .R(rows[W*start(3, n) +: W*ROWS]));
    end
    for (n = 0; n < NADDENDS; n = n + 1) begin : addend
        localparam integer CW = C_WIDTHS[16*n +: 16];
        localparam [CW-1:0] SIGN = C_SIGNED[n] ? 1'b1 << (CW - 1) : 1'b0;
        localparam [CW-1:0] FLIP = ADDEND_NEGATED[n] ? ~SIGN : SIGN;
        localparam [W-1:0] OFFSET = -FLIP;
        wire [CW-1:0] flipped = C[start(2, n) +: CW] ^ FLIP;
        wire [W-1:0] row = flipped;
        assign rows[W*(PRODUCT_ROWS+2*n) +: 2*W] = {OFFSET, row};
    end
    _heap_ #(.W(W), .ROWS(PRODUCT_ROWS + 2*NADDENDS)) heap (.R(rows), .Y(Y));
endmodule

// The rows of X * M. Rows that are not needed are zero.
module _product_ (X, M, R);
    parameter XW = 1, MW = 1, W = 1, ROWS = 1;
    parameter [0:0] SIGNED = 0, NEGATED = 0;
    parameter _TECHMAP_CONSTMSK_M_ = 0, _TECHMAP_CONSTVAL_M_ = 0;
    input [XW-1:0] X;
    input [MW-1:0] M;
    output [W*ROWS-1:0] R;

    localparam [XW-1:0] X_SIGN = SIGNED ? 1'b1 << (XW - 1) : 1'b0;
    localparam [MW-1:0] M_VALUE = _TECHMAP_CONSTVAL_M_;
    // Three times a number differs from it just where its signed digits are not zero.
    localparam [MW+2:0] ONCE = {{3{SIGNED & M_VALUE[MW-1]}}, M_VALUE}, THRICE = 3 * ONCE;
    localparam [MW:0] DIGITS = (ONCE ^ THRICE) >> 1, MINUS = (ONCE & ~THRICE) >> 1;
    localparam FIXED = &_TECHMAP_CONSTMSK_M_ && ^M_VALUE !== 1'bx;

    function integer digits_below(input integer place);
        integer i;
        begin
            digits_below = 0;
            for (i = 0; i < place; i = i + 1) digits_below = digits_below + DIGITS[i];
        end
    endfunction

    // Which bits of row i have a negative weight, and so are inverted.
    function [XW-1:0] flip(input integer i);
        flip = X_SIGN ^ {XW{NEGATED ^ (FIXED ? MINUS[i] : SIGNED && i == MW - 1)}};
    endfunction

    function [W-1:0] offset(input integer count);
        integer i;
        reg [W-1:0] flipped;
        begin
            offset = 0;
            for (i = 0; i < count; i = i + 1)
                if (!FIXED || DIGITS[i]) begin
                    flipped = flip(i);
                    offset = offset - (flipped << i);
                end
        end
    endfunction

`ifdef BOOTH
    localparam RECODE = MW >= 4 && XW >= 4;
`else
    localparam RECODE = 0;
`endif
    localparam integer USED = FIXED ? digits_below(MW + 1) : RECODE ? (MW + !SIGNED + 1) / 2 : MW;
    // A wide constant may have more digits than the other factor has bits.
    localparam FITS = USED + 2 <= ROWS;

    genvar i;
    if (!FITS) begin : by_variable
        wire [W-1:0] sum;
        \$mul #(.A_WIDTH(XW), .B_WIDTH(MW), .Y_WIDTH(W), .A_SIGNED(SIGNED), .B_SIGNED(SIGNED))
            plain (.A(X), .B(M), .Y(sum));
        wire [W-1:0] row = NEGATED ? -sum : sum;
        assign R = row;
    end else if (FIXED || !RECODE) begin : plain
        for (i = 0; i < MW + FIXED; i = i + 1)
            if (!FIXED || DIGITS[i]) begin : digit
                localparam integer ROW = FIXED ? digits_below(i) : i;
                localparam [XW-1:0] FLIP = flip(i);
                wire [XW-1:0] bits = (FIXED ? X : X & {XW{M[i % MW]}}) ^ FLIP;
                assign R[W*ROW +: W] = {bits, {i{1'b0}}};
            end
        localparam [W-1:0] OFFSET = offset(MW + FIXED);
        assign R[W*ROWS-1:W*USED] = OFFSET;
    end else begin : booth
        localparam integer RW = XW + 1 + !SIGNED;
        localparam [W-1:0] OFFSET = -{{USED{2'b01}}, {(RW - 1){1'b0}}};
        wire [MW+2:0] m = {{2{SIGNED & M[MW-1]}}, M, 1'b0};
        wire [RW-1:0] x = {{2{SIGNED & X[XW-1]}}, X};
        wire [2*USED-1:0] carries;
        for (i = 0; i < USED; i = i + 1) begin : digit
            wire minus = m[2*i+2] ^ NEGATED, one = m[2*i+1] ^ m[2*i];
            wire two = ~one & (m[2*i+2] ^ m[2*i+1]);
            // Negating before selecting lets neighbouring bits share one exclusive-or.
            wire [RW:0] signed_x = {x, 1'b0} ^ {(RW + 1){minus}};
            wire [RW-1:0] bits = signed_x[RW:1] & {RW{one}} | signed_x[RW-1:0] & {RW{two}};
            assign R[W*i +: W] = {~bits[RW-1], bits[RW-2:0], {(2 * i){1'b0}}};
            assign carries[2*i +: 2] = {1'b0, minus & (one | two)};
        end
        wire [W-1:0] carry_row = carries;
        assign R[W*ROWS-1:W*USED] = {OFFSET, carry_row};
    end
endmodule
