// Four-element signed int8 dot product. Latency 2; y holds between results.
module dot4_int8 (
    input  wire               clk,
    input  wire               rst_n,
    input  wire               valid_in,
    input  wire        [31:0] a,
    input  wire        [31:0] b,
    output reg                valid_out,
    output reg  signed [17:0] y
);
    wire signed [7:0] a0, a1, a2, a3;
    wire signed [7:0] b0, b1, b2, b3;
    assign {a3, a2, a1, a0} = a;
    assign {b3, b2, b1, b0} = b;

    reg valid_s1;
    always @(posedge clk) begin
        if (!rst_n) {valid_out, valid_s1} <= 2'b00;
        else        {valid_out, valid_s1} <= {valid_s1, valid_in};
    end

    // Stage 1: products
    reg signed [15:0] p0, p1, p2, p3;
    always @(posedge clk) begin
        if (valid_in) begin
            p0 <= a0 * b0;
            p1 <= a1 * b1;
            p2 <= a2 * b2;
            p3 <= a3 * b3;
        end
    end

    // Stage 2: reduction
    wire signed [16:0] sum01 = p0 + p1;
    wire signed [16:0] sum23 = p2 + p3;
    always @(posedge clk) begin
        if (valid_s1) y <= sum01 + sum23;
    end
endmodule
