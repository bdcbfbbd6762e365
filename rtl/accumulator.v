// DEPTH running sums for one column of the result. `first` starts the sum at
// addr afresh; `last` hands it on, and total holds it until the next.
module accumulator #(
    parameter DEPTH  = 2,
    parameter PSUM_W = 17,
    parameter ACC_W  = 24
) (
    input  wire                     clk,
    input  wire                     valid,
    input  wire [$clog2(DEPTH)-1:0] addr,
    input  wire                     first,
    input  wire                     last,
    input  wire [PSUM_W-1:0]        psum,
    output reg  [ACC_W-1:0]         total
);
    reg [ACC_W-1:0] sums [0:DEPTH-1];

    wire [ACC_W-1:0] addend = {{(ACC_W-PSUM_W+1){psum[PSUM_W-1]}}, psum[PSUM_W-2:0]};
    wire [ACC_W-1:0] sum    = first ? addend : sums[addr] + addend;

    always @(posedge clk) begin
        if (valid)         sums[addr] <= sum;
        if (valid && last) total      <= sum;
    end
endmodule
