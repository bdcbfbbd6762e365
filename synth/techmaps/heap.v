// Adds rows of bits, column by column, with the fewest one-bit full adders.
// With CARRY_SAVE defined it stops at two rows, and leaves those to a carry-lookahead adder.
`define MIN(a, b) ((a) < (b) ? (a) : (b))

module _heap_ (R, Y);
    parameter W = 1, ROWS = 1;
    parameter _TECHMAP_CONSTMSK_R_ = 0, _TECHMAP_CONSTVAL_R_ = 0;
    input [W*ROWS-1:0] R;
    output [W-1:0] Y;
`ifdef CARRY_SAVE
    localparam LEFT = 2;
`else
    localparam LEFT = 1;
`endif
    localparam [W*ROWS-1:0] LIVE = ~_TECHMAP_CONSTMSK_R_;
    localparam [W*ROWS-1:0] ONES = _TECHMAP_CONSTMSK_R_ & _TECHMAP_CONSTVAL_R_;

    function [W-1:0] constant(input integer rows);
        integer i, j;
        begin
            constant = 0;
            for (i = 0; i < rows; i = i + 1)
                if (^ONES[W*i +: W] !== 1'bx) constant = constant + ONES[W*i +: W];
                else for (j = 0; j < W; j = j + 1)
                    if (ONES[W*i+j] === 1'b1) constant = constant + (1'b1 << j);
        end
    endfunction
    localparam [W-1:0] CONSTANT = constant(ROWS);

    // A column's count of live bits, and then their rows: 16 bits each.
    function [16*ROWS+15:0] live_rows(input integer column);
        integer i, count;
        begin
            live_rows = 0;
            count = 0;
            for (i = 0; i < ROWS; i = i + 1)
                if (LIVE[W*i+column]) begin
                    count = count + 1;
                    live_rows[16*count +: 16] = i;
                end
            live_rows[15:0] = count;
        end
    endfunction

    // How many carries enter each column: one from each adder of the column before.
    function [16*W+15:0] carry_counts(input integer columns);
        integer j, bits, adders;
        begin
            carry_counts = 0;
            adders = 0;
            for (j = 0; j < columns; j = j + 1) begin
                bits = live_rows(j) & 16'hffff;
                bits = bits + CONSTANT[j] + adders;
                adders = bits > LEFT ? (bits - LEFT + 1) / 2 : 0;
                carry_counts[16*j+16 +: 16] = adders;
            end
        end
    endfunction
    localparam [16*W+15:0] COUNTS = carry_counts(W);

    wire [W-1:0] first, second;
    genvar j, k;
    for (j = 0; j < W; j = j + 1) begin : column
        localparam [16*ROWS+15:0] AT = live_rows(j);
        localparam integer CARRIES = COUNTS[16*j +: 16], ADDERS = COUNTS[16*j+16 +: 16];
        localparam integer GIVEN = AT[15:0] + CONSTANT[j] + CARRIES;
        // Zeros come first, where they make a half adder, or stand for missing bits.
        localparam integer ZEROS = 2 * ADDERS + LEFT - GIVEN, FIXED = ZEROS + CONSTANT[j];
        localparam integer OWN = FIXED + AT[15:0];
        wire [3*ADDERS+LEFT-1:0] queue;
        wire [ADDERS:0] carry;
        if (FIXED) assign queue[FIXED-1:0] = CONSTANT[j];
        for (k = 0; k < AT[15:0]; k = k + 1) assign queue[FIXED+k] = R[W*AT[16*k+16 +: 16]+j];
        // Each adder takes three from the queue. Sums and carries join it by turns, which is about
        // the order in which they settle, but a sum never before its own adder is fed.
        for (k = 0; k < CARRIES; k = k + 1)
            assign queue[OWN + k + `MIN(k + 1, (k + OWN - 1) / 2)] = column[j-1].carry[k];
        for (k = 0; k < ADDERS; k = k + 1)
            \$fa #(.WIDTH(1)) adder (
                .A(queue[3*k]), .B(queue[3*k+1]), .C(queue[3*k+2]), .X(carry[k]),
                .Y(queue[OWN + k + `MIN(CARRIES, k + 3 > OWN ? 2 * k + 3 - OWN : k)])
            );
        assign first[j] = queue[3*ADDERS], second[j] = queue[3*ADDERS+LEFT-1];
    end
`ifdef CARRY_SAVE
    assign Y = first + second;
`else
    assign Y = first;
`endif
endmodule
