// Weight-stationary int8 matrix unit: Y = requant(A * W), one row of A a cycle.
//
// A pass loads a ROWS x COLS block of W and streams up to DEPTH rows of A past
// it. The partial sums of row a_addr collect in the accumulators over as many
// passes as the inner dimension needs: a_first starts a sum, and a_last sends it
// out on y_row, ROWS + COLS + 1 cycles later.
module matmul_unit #(
    parameter ROWS  = 2,   // elements of the inner dimension in one pass
    parameter COLS  = 2,   // columns of the result in one pass
    parameter DEPTH = 2,   // rows of the result that the accumulators hold, at least 2
    parameter ACC_W = 24   // at least 16 + $clog2(ROWS); sums wrap beyond it
) (
    input  wire                     clk,
    input  wire                     rst_n,

    // Weights, last row first. They wait until the array has drained.
    input  wire                     w_valid,
    output wire                     w_ready,
    input  wire [8*COLS-1:0]        w_row,

    // Activations, taken in any cycle
    input  wire                     a_valid,
    input  wire [8*ROWS-1:0]        a_row,
    input  wire [$clog2(DEPTH)-1:0] a_addr,
    input  wire                     a_first,
    input  wire                     a_last,

    // Results. Hold scale and shift while any are in flight.
    input  wire [7:0]               scale,
    input  wire [4:0]               shift,
    output reg                      y_valid,
    output wire [8*COLS-1:0]        y_row
);
    localparam ADDR_W  = $clog2(DEPTH);
    localparam PSUM_W  = 16 + $clog2(ROWS);
    localparam LATENCY = ROWS + COLS - 1;

    wire                   array_busy;
    wire                   psum_valid;
    wire [PSUM_W*COLS-1:0] psum_row;

    assign w_ready = !array_busy;

    systolic_array #(.ROWS(ROWS), .COLS(COLS), .PSUM_W(PSUM_W)) u_array (
        .clk(clk), .rst_n(rst_n), .busy(array_busy),
        .w_load(w_valid && w_ready), .w_row(w_row),
        .a_valid(a_valid), .a_row(a_row),
        .psum_valid(psum_valid), .psum_row(psum_row)
    );

    // What to do with a row travels beside it
    wire [ADDR_W-1:0] psum_addr;
    wire              psum_first;
    wire              psum_last;

    delay_line #(.WIDTH(ADDR_W + 2), .CYCLES(LATENCY)) u_tag (
        .clk(clk), .d({a_addr, a_first, a_last}), .q({psum_addr, psum_first, psum_last})
    );

    reg total_valid;
    always @(posedge clk) begin
        if (!rst_n) begin
            total_valid <= 1'b0;
            y_valid     <= 1'b0;
        end else begin
            total_valid <= psum_valid && psum_last;
            y_valid     <= total_valid;
        end
    end

    genvar c;
    generate
        for (c = 0; c < COLS; c = c + 1) begin : g_col
            wire [ACC_W-1:0] total;

            accumulator #(.DEPTH(DEPTH), .PSUM_W(PSUM_W), .ACC_W(ACC_W)) u_acc (
                .clk(clk), .valid(psum_valid), .addr(psum_addr),
                .first(psum_first), .last(psum_last),
                .psum(psum_row[PSUM_W*c +: PSUM_W]), .total(total)
            );

            requant #(.ACC_W(ACC_W)) u_requant (
                .clk(clk), .valid(total_valid), .acc(total),
                .scale(scale), .shift(shift), .y(y_row[8*c +: 8])
            );
        end
    endgenerate
endmodule
