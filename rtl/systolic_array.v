// ROWS x COLS processing elements: psum_row = a_row * W, ROWS + COLS - 1 cycles
// later. Rows enter and leave aligned; the skew is applied and removed here.
module systolic_array #(
    parameter ROWS   = 2,
    parameter COLS   = 2,
    parameter PSUM_W = 16 + $clog2(ROWS)
) (
    input  wire                   clk,
    input  wire                   rst_n,
    output wire                   busy,    // the weights are still in use
    input  wire                   w_load,  // shifts the weights down one row
    input  wire [8*COLS-1:0]      w_row,
    input  wire                   a_valid,
    input  wire [8*ROWS-1:0]      a_row,
    output wire                   psum_valid,
    output wire [PSUM_W*COLS-1:0] psum_row
);
    localparam LATENCY = ROWS + COLS - 1;

    // A row crosses the array as a diagonal wave: it is at (r, c) when wave[r + c] is set
    reg  [LATENCY-1:0] valid_q;
    wire [LATENCY:0]   wave = {valid_q, a_valid};

    always @(posedge clk) begin
        if (!rst_n) valid_q <= {LATENCY{1'b0}};
        else        valid_q <= wave[LATENCY-1:0];
    end

    assign busy       = |wave[LATENCY-1:0];
    assign psum_valid = wave[LATENCY];

    wire [7:0]        act    [0:ROWS-1][0:COLS];
    wire [7:0]        weight [0:ROWS][0:COLS-1];
    wire [PSUM_W-1:0] psum   [0:ROWS][0:COLS-1];

    genvar r, c;
    generate
        for (r = 0; r < ROWS; r = r + 1) begin : g_west
            if (r == 0) begin : g_direct
                assign act[r][0] = a_row[8*r +: 8];
            end else begin : g_skewed
                delay_line #(.WIDTH(8), .CYCLES(r)) u_skew (
                    .clk(clk), .d(a_row[8*r +: 8]), .q(act[r][0])
                );
            end
        end

        for (c = 0; c < COLS; c = c + 1) begin : g_north
            assign weight[0][c] = w_row[8*c +: 8];
            assign psum[0][c]   = {PSUM_W{1'b0}};
        end

        for (r = 0; r < ROWS; r = r + 1) begin : g_row
            for (c = 0; c < COLS; c = c + 1) begin : g_col
                pe_int8 #(.PSUM_W(PSUM_W)) u_pe (
                    .clk(clk), .en(wave[r+c]), .w_load(w_load),
                    .w_in(weight[r][c]),  .weight(weight[r+1][c]),
                    .a_in(act[r][c]),     .a_out(act[r][c+1]),
                    .psum_in(psum[r][c]), .psum_out(psum[r+1][c])
                );
            end
        end

        for (c = 0; c < COLS; c = c + 1) begin : g_south
            if (c == COLS - 1) begin : g_direct
                assign psum_row[PSUM_W*c +: PSUM_W] = psum[ROWS][c];
            end else begin : g_deskewed
                delay_line #(.WIDTH(PSUM_W), .CYCLES(COLS - 1 - c)) u_deskew (
                    .clk(clk), .d(psum[ROWS][c]), .q(psum_row[PSUM_W*c +: PSUM_W])
                );
            end
        end
    endgenerate
endmodule
