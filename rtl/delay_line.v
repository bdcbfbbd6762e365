// q is d, CYCLES clock cycles later. CYCLES is at least 1.
module delay_line #(
    parameter WIDTH  = 8,
    parameter CYCLES = 1
) (
    input  wire             clk,
    input  wire [WIDTH-1:0] d,
    output wire [WIDTH-1:0] q
);
    reg  [WIDTH*CYCLES-1:0]     stages;
    wire [WIDTH*(CYCLES+1)-1:0] taps = {stages, d};

    always @(posedge clk) stages <= taps[WIDTH*CYCLES-1:0];

    assign q = taps[WIDTH*CYCLES +: WIDTH];
endmodule
