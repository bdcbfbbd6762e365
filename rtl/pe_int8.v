// Weight-stationary int8 processing element.
// Activations move east and partial sums move south, one cycle per hop.
module pe_int8 #(
    parameter PSUM_W = 32
) (
    input  wire                     clk,
    input  wire                     en,
    input  wire                     w_load,
    input  wire signed [7:0]        w_in,
    input  wire signed [7:0]        a_in,
    input  wire signed [PSUM_W-1:0] psum_in,
    output reg  signed [7:0]        weight,
    output reg  signed [7:0]        a_out,
    output reg  signed [PSUM_W-1:0] psum_out
);
    wire signed [PSUM_W-1:0] sum = psum_in + a_in * weight;

    always @(posedge clk) begin
        if (w_load) weight <= w_in;
    end

    always @(posedge clk) begin
        if (en) begin
            a_out    <= a_in;
            psum_out <= sum;
        end
    end
endmodule
