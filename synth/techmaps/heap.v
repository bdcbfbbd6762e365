// Adds rows of bits, column by column, with the fewest one-bit full adders.
// With CARRY_SAVE defined it stops at two rows, and leaves those to a carry-lookahead adder.
//
// One function plans all the wiring, since Yosys is slow to elaborate nested generate blocks.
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

    function integer live_rows(input [W*ROWS-1:0] fixed);
        integer i;
        begin
            live_rows = 0;
            for (i = 0; i < W * ROWS; i = i + W) live_rows = live_rows + !(&fixed[i +: W]);
        end
    endfunction

    localparam integer LIVE = live_rows(_TECHMAP_CONSTMSK_R_), MOST = W * (LIVE + 2);
    // A bit is known by its place in `pool`: 0, 1, the rows, then each adder's sum and carry.
    localparam integer ADDED = 2 + W * ROWS, B = $clog2(ADDED + 2 * MOST);
    localparam integer QUEUE = B * (3 * LIVE + 12), FEEDS = B * (1 + 2 * W);

    // In words of B bits: the number of adders, two bits left in each column, three inputs an adder.
    function [FEEDS+3*B*MOST+QUEUE-1:0] plan(input [W*ROWS-1:0] fixed, input [W*ROWS-1:0] value);
        integer i, j, k, own, carries, adders, done, steady;
        reg [32*LIVE+31:0] starts;
        reg [QUEUE-1:0] queue, step;
        reg [2*B*W-1:0] ends;
        reg [W-1:0] constant, row;
        // The columns whose live bits or constant differ from those of the column before.
        reg [W:0] changes;
        begin
            constant = 0;
            changes = {1'b1, {W{1'b0}}};
            k = 0;
            for (i = 0; i < W * ROWS; i = i + W) begin
                row = fixed[i +: W] & value[i +: W];
                if (^row === 1'bx) for (j = 0; j < W; j = j + 1) row[j] = row[j] === 1'b1;
                constant = constant + row;
                changes = changes | fixed[i +: W] ^ {fixed[i +: W], 1'b0};
                starts[32*k +: 32] = i;
                k = k + !(&fixed[i +: W]);
            end
            changes = changes | constant ^ {constant, 1'b0};
            done = 0;
            carries = 0;
            steady = 0;
            j = 0;
            while (j < W) begin
                // A column is a queue from which each adder takes three. Constants come first.
                step = queue;
                queue = constant[j];
                own = constant[j];
                for (i = 0; i < 32 * LIVE; i = i + 32)
                    if (!fixed[starts[i +: 32] + j]) begin
                        queue[B*own +: B] = starts[i +: 32] + j + 2;
                        own = own + 1;
                    end
                adders = (own + carries + 1 - LEFT) / 2;
                for (own = own; own + carries < 2 * adders + LEFT; own = own + 1)
                    queue = {queue, {B{1'b0}}};
                // Sums and carries join by turns, which is about the order in which they settle,
                // but a sum never joins before its own adder is fed.
                for (k = 0; k < carries; k = k + 1)
                    queue[B * (own + k + (k + 3 > own ? (k + own - 1) / 2 : k + 1)) +: B]
                        = ADDED + 2 * (done - carries + k) + 1;
                for (k = 0; k < adders; k = k + 1) begin
                    i = k + 3 > own ? 2 * k + 3 - own : k;
                    queue[B * (own + k + (i < carries ? i : carries)) +: B] = ADDED + 2 * (done + k);
                end
                // After two columns of one shape, each like column is the last plus the same step.
                steady = carries != adders ? 0 : changes[j] ? 1 : steady + 1;
                step = steady > 1 ? queue - step : 0;
                for (k = j; j == k || steady > 1 && !changes[j]; j = j + 1) begin
                    if (j != k) queue = queue + step;
                    plan[FEEDS + 3*B*done +: QUEUE] = queue;
                    ends[2*B*j +: 2*B] = queue[3*B*adders +: 2*B];
                    done = done + adders;
                end
                carries = adders;
            end
            plan[FEEDS-1:0] = {ends, done[B-1:0]};
        end
    endfunction

    localparam PLAN = plan(_TECHMAP_CONSTMSK_R_, _TECHMAP_CONSTVAL_R_);
    localparam integer ADDERS = PLAN[B-1:0];
    localparam ENDS = PLAN[FEEDS-1:B];

    wire [ADDED+2*ADDERS-1:0] pool;
    assign pool[ADDED-1:0] = {R, 2'b10};
    genvar n, k;
    // In batches, since each mention of a parameter costs its whole length.
    for (n = 0; n < ADDERS; n = n + 16) begin : batch
        localparam AT = PLAN[FEEDS + 3*B*n +: 3 * B * (ADDERS - n < 16 ? ADDERS - n : 16)];
        for (k = 0; k < 16 && n + k < ADDERS; k = k + 1)
            \$fa #(.WIDTH(1)) adder (
                .A(pool[AT[3*B*k +: B]]), .B(pool[AT[3*B*k+B +: B]]), .C(pool[AT[3*B*k+2*B +: B]]),
                .Y(pool[ADDED+2*(n+k)]), .X(pool[ADDED+2*(n+k)+1])
            );
    end
`ifdef CARRY_SAVE
    wire [W-1:0] first, second;
    for (k = 0; k < W; k = k + 1)
        assign first[k] = pool[ENDS[2*B*k +: B]], second[k] = pool[ENDS[2*B*k+B +: B]];
    assign Y = first + second;
`else
    for (k = 0; k < W; k = k + 1) assign Y[k] = pool[ENDS[2*B*k +: B]];
`endif
endmodule
