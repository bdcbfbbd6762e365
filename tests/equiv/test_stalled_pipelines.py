"""Registers that hold other things than the original's, behind enables that may stay low."""

import pytest

from rtlevolve.equiv.verdict import Different, Proved
from support import equivalence
from support.equivalence import judge_bodies, module

PORTS = "input clk, rst, en, go, input [11:0] a, b, c, output [23:0] y"
STAGE = """reg [23:0] p, q; assign y = {};
    always @(posedge clk {events}) if (rst) {{p, q}} <= 0; else if (en) begin {} end"""
PRODUCT = ("p + q", "p <= a * b; q <= c;")
RARE = "(a == 12'h9e3 && b == 12'h51d)"


def judge(gold, gate):
    return judge_bodies(PORTS, gold, gate, as_patch=True, seconds=20)


@pytest.mark.parametrize("events", ["", "or posedge rst"])
@pytest.mark.parametrize(
    "stage",
    [
        ("p + q", "p <= a * b[5:0] + c; q <= a * b[11:6] << 6;"),
        ("p[11:0] * p[23:12] + q", "p <= {a, b}; q <= c;"),
        ("p - q", "p <= a * b + a + c; q <= a;"),
    ],
)
def test_a_sum_may_be_cut_at_another_place(stage, events):
    found = judge(STAGE.format(*PRODUCT, events=events), STAGE.format(*stage, events=events))
    assert isinstance(found, Proved), found


@pytest.mark.parametrize("events", ["", "or posedge rst"])
def test_a_rare_fault_in_another_cut_is_not_proved(events):
    stage = ("p - q", f"p <= a * b + a + c; q <= a + {RARE};")
    found = judge(STAGE.format(*PRODUCT, events=events), STAGE.format(*stage, events=events))
    assert not isinstance(found, Proved)


def test_registers_that_drift_apart_while_stalled_are_not_proved():
    gate = STAGE.format("p - q", "p <= a + c; q <= a;", events="") + f" else if {RARE} q <= 0;"
    assert isinstance(judge(STAGE.format("p + q", "p <= c; q <= 0;", events=""), gate), Different)


VALID = """reg u, v; reg [{top}:0] m, n; reg [23:0] p; assign y = v ? {result} : 0;
    always @(posedge clk) if (rst) {{u, v}} <= 0; else if (en) begin
        u <= go; v <= u; if (go) begin m <= {{1'b1, a[10:0]}}; n <= {{1'b1, b[10:0]}}; end
        if (u) p <= {loaded}; end"""


def test_a_multiplier_of_significands_moves_past_a_register_with_two_enables():
    gold = VALID.format(top=11, result="p", loaded="m * n")
    late = "{1'b1, p[10:0]} * {1'b1, p[21:11]}"
    gate = VALID.format(top=10, result="t", loaded="{m, n}").replace(
        "assign", f"wire [23:0] t = {late}; assign"
    )
    found = judge(gold, gate)
    assert isinstance(found, Proved), found
    assert "ABC pdr" not in found.engines


FLAGS = """reg [1:0] f, g, h; reg [11:0] d; assign y = {read} ? 0 : d;
    wire [1:0] rare = {{a == 12'h7ff, b == 12'h7ff}};
    always @(posedge clk) if (en) begin d <= c;
    if (go) begin f <= {load}; g <= f; h <= g; end end"""


def test_rare_flags_merge_before_their_registers():
    gold, gate = FLAGS.format(read="|h", load="rare"), FLAGS.format(read="h[0]", load="|rare")
    assert isinstance(judge(gold, gate), Proved)
    assert isinstance(judge(gold, gate.replace("|rare", "rare[0]")), Different)


MACHINE = """reg [1:0] s; reg [11:0] r; reg [23:0] sum; assign y = sum;
    always @(posedge clk) begin
        s <= rst ? 0 : s == 0 ? go : s == 2 && !en ? 2 : s + 1;
        if (rst) sum <= 0; else if (s == 2) sum <= sum + r;
        if (s == 0 && go) r <= a; else if ({}) r <= r >> 1;
    end"""


def test_a_register_may_differ_in_the_states_that_do_not_need_it():
    found = judge(MACHINE.format("s == 2"), MACHINE.format("s != 1"))
    assert isinstance(found, Proved), found
    assert "induction" in found.engines
    wrong = judge(MACHINE.format("s == 2"), MACHINE.format("s != 1 || a[7:0] == 9 && b[7:0] == 5"))
    assert isinstance(wrong, Different)


def test_a_register_keeps_its_namesake_though_it_looks_like_moved_logic():
    body = """reg off, by; reg [11:0] d; reg [23:0] r; assign y = r;
        always @(posedge clk) if (en) begin
            off <= go; by <= {}; d <= go ? 0 : a; r <= off + (by ? d : d << 1); end"""
    found = judge(body.format("b[0] && !go"), body.format("b[0]"))
    assert isinstance(found, Proved), found


SERIAL = """reg busy; reg [4:0] n; reg [23:0] sum; reg [11:0] m; assign y = sum;
    always @(posedge clk) begin
        busy <= !rst && (busy ? n != {last} : go); n <= busy ? n {step} 1 : {first};
        if (!busy) m <= a; if (rst || !busy && go) sum <= 0; else if (busy) sum <= sum + m * b;
    end"""


@pytest.mark.parametrize(("first", "verdict"), [(23, Proved), (24, Different)])
def test_a_counter_may_count_down_beside_a_multiplier(first, verdict):
    gold, gate = (
        SERIAL.format(first=0, step="+", last=23),
        SERIAL.format(first=first, step="-", last=0),
    )
    found = judge_bodies(PORTS, gold, gate, seconds=20)
    assert isinstance(found, verdict), found


def test_a_register_may_hold_the_low_bits_of_a_sum_whose_top_reads_an_input():
    head = "reg [3:0] p, q; always @(posedge clk) if (en) {p, q} <= {a[3:0], b[3:0]};"
    gold = f"{head} wire [7:0] t = {{c[3:0], p}} + q; wire [3:0] low = t[3:0]; assign y = low;"
    gate = "reg [3:0] s; always @(posedge clk) if (en) s <= a[3:0] + b[3:0]; assign y = s;"
    assert isinstance(judge(gold, gate), Proved)


SKID = """module stage(input clk, rst, valid, taken, input [23:0] d,
        output reg ready, full, output reg [23:0] q);
    reg [23:0] spare; {declared}
    wire moves = taken || !full, caught = valid && ready && !moves;
    wire [23:0] next = ready ? d : spare;
    always @(posedge clk) begin
        ready <= rst || (waits ? moves : !caught); {waits}
        if (rst) full <= 0; else if (moves) full <= ready ? valid : waits;
        if (moves && (ready ? valid : waits)) q <= next;
        {spare}
    end
endmodule"""


def test_skid_registers_may_differ_from_their_namesakes_while_they_are_empty():
    def design(**parts):
        body = """wire r0, r1, f0, f1; wire [23:0] p, q, m = p[11:0] * p[23:12];
            assign y = f1 ? q : r0;
            stage u(clk, rst, go, r1, {a, b}, r0, f0, p);
            stage v(clk, rst, f0, en, m, r1, f1, q);"""
        return module(PORTS, body, SKID.format(**parts))

    waits = "waits <= !rst && (waits ? !moves : caught);"
    gold = design(declared="reg waits;", waits=waits, spare="if (caught) spare <= d;")
    gate = design(declared="wire waits = !ready;", waits="", spare="spare <= next;")
    found = equivalence.judge(gold, gate, seconds=20)
    assert isinstance(found, Proved), found
    assert "spare" not in " ".join(found.assumptions.start)
    assert isinstance(
        equivalence.judge(gold, gate.replace("spare <= next", "spare <= d")), Different
    )


LENDING = """reg [2:0] s; reg [23:0] r, sum; assign y = sum; wire [23:0] t = {};
    always @(posedge clk) begin
        s <= rst || s == 5 ? 0 : s == 0 ? go : s == 3 && !en ? 3 : s + 1;
        if (rst || s == 0 && go) sum <= {}; else if (s == 3) sum <= t;
        if (s == 0) r <= a * b; else if (s == 2) r <= t; else if ({}) r <= r >> 1;
    end"""


def test_an_accumulator_that_is_still_clear_may_lend_its_adder():
    own, lent = "s == 2 ? r + 1 : sum + r * c", "sum + (s == 2 ? r + 1 : r * c)"
    found = judge(LENDING.format(own, 0, "s == 3"), LENDING.format(lent, 0, "s >= 3"))
    assert isinstance(found, Proved), found
    assert "induction" in found.engines
    gold, gate = LENDING.format(own, RARE, "s == 3"), LENDING.format(lent, RARE, "s >= 3")
    assert not isinstance(judge_bodies(PORTS, gold, gate, seconds=2), Proved)
