"""Registers whose fields are kept, renamed or moved, each in its own way."""

import pytest

from rtlevolve.equiv.check import check
from rtlevolve.equiv.verdict import Different, Proved, Undecided
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import find_clocking

PORTS = "input clk, en, input [7:0] a, b, input [1:0] t, output reg [9:0] y"
STAGES = """reg [17:0] p, q; reg [9:0] r;
    always @(posedge clk) {when} begin
        p <= {{t + 2'd1, a, b}}; q <= p; r <= {{q[17:16], q[15:8] + q[7:0]}};
        y <= {{r[9:8], r[7:0] - 8'd5}};
    end"""
EARLY = """reg [9:0] p, q, r;
    always @(posedge clk) {when} begin
        p <= {{{value}, t + 2'd1}}; q <= p; r <= q; y <= {{r[1:0], r[9:2]}};
    end"""

SKID_PORTS = """input clk, rst, valid, taken, input [11:0] a, b, k,
    output reg ready, output reg [23:0] y"""
SKID = """reg full, busy; reg [{top}:0] skid, data;
    wire free = taken || !busy, caught = valid && ready && !free;
    wire offered = ready ? valid : full;
    wire [{top}:0] given = {given}, chosen = ready ? given : skid;
    wire [11:0] operand = {operand};
    always @(posedge clk) begin
        full <= !rst && (full ? !free : caught);
        ready <= rst || (full ? free : !caught);
        busy <= !rst && (!free || offered);
        {load}
        if (free && offered) data <= chosen;
        if (rst) y <= 0; else if (busy && taken) y <= operand * k;
    end"""
CAUGHT, FOLLOWS = "if (caught) skid <= given;", "skid <= chosen;"
LATE = {"top": 23, "given": "{a, b}", "operand": "data[23:12] - data[11:0]"}
AHEAD = {"top": 11, "given": "a - b", "operand": "data"}


def verdict(ports, gold, gate, hints=None, beside=""):
    gold, gate = (
        Design.from_text(f"module top({ports});\n{body}\nendmodule\n{beside}")
        for body in (gold, gate)
    )
    return check(gold, gate, find_clocking(gold), hints, seconds=60, as_patch=True)


@pytest.mark.parametrize("when", ["", "if (en)"])
@pytest.mark.parametrize("backwards", [False, True])
def test_a_field_moves_across_several_stages(when, backwards):
    pair = [STAGES.format(when=when), EARLY.format(when=when, value="a + b - 8'd5")]
    found = verdict(PORTS, *(pair[::-1] if backwards else pair))
    assert isinstance(found, Proved), found
    assert "induction" in found.engines


@pytest.mark.parametrize("value", ["a + b - 8'd4", "a + b - 8'd5 + (a == 91 && b == 173)"])
def test_a_field_that_moves_with_a_fault_is_different(value):
    found = verdict(PORTS, STAGES.format(when=""), EARLY.format(when="", value=value))
    assert isinstance(found, Different)


def test_a_field_that_no_signal_of_the_original_holds_is_found_from_what_it_loads():
    gold = """reg [17:0] p; always @(posedge clk) if (en) begin
        p <= {t + 2'd1, a, b}; y <= {p[17], p[15:8] + p[16] + p[7:0] + 8'd3}; end"""
    gate = """reg [9:0] p; always @(posedge clk) if (en) begin
        p <= {a + b + 8'd3, t + 2'd1}; y <= {p[1], p[9:2] + p[0]}; end"""
    assert isinstance(verdict(PORTS, gold, gate), Proved)


def test_wide_partial_products_merge_under_an_enable():
    ports = "input clk, go, input [63:0] a, b, output reg [63:0] y"
    stage = "reg busy; always @(posedge clk) begin busy <= go && !busy; if (go && !busy) begin"
    gold = f"""reg [63:0] p; reg [31:0] q, r; {stage}
        p <= a[31:0] * b[31:0]; q <= a[63:32] * b[31:0]; r <= a[31:0] * b[63:32]; end
        y <= {{p[63:32] + q + r, p[31:0]}}; end"""
    gate = f"reg [63:0] whole; {stage} whole <= a * b; end y <= whole; end"
    assert isinstance(verdict(ports, gold, gate), Proved)


def test_a_register_may_be_held_inverted():
    body = "reg [9:0] p; always @(posedge clk) begin p <= {0}(a + b + 10'd1); y <= {0}p; end"
    assert isinstance(verdict(PORTS, body.format(""), body.format("~")), Proved)


def test_twin_fields_that_are_given_names_keep_their_places():
    shown = "always @(posedge clk) y <= s ? u + 1 : v - 1;"
    gold = f"""reg [16:0] p; wire s = p[16]; wire [7:0] u = p[15:8], v = p[7:0];
        always @(posedge clk) p <= {{en, a, a}}; {shown}"""
    gate = f"reg s; reg [7:0] u, v; always @(posedge clk) {{s, u, v}} <= {{en, a, a}}; {shown}"
    found = verdict(PORTS, gold, gate)
    assert isinstance(found, Proved)
    assert not found.assumptions.new_power_up_states


@pytest.mark.parametrize(("form", "load"), [(LATE, FOLLOWS), (AHEAD, CAUGHT), (AHEAD, FOLLOWS)])
def test_a_skid_stage_may_follow_its_input_and_hold_a_difference(form, load):
    found = verdict(SKID_PORTS, SKID.format(**LATE, load=CAUGHT), SKID.format(**form, load=load))
    assert isinstance(found, Proved), found
    assert any("induction" in engine for engine in found.engines)


@pytest.mark.parametrize("load", ["skid <= given;", "if (valid) skid <= given;"])
def test_a_skid_stage_that_is_overwritten_while_full_is_different(load):
    found = verdict(SKID_PORTS, SKID.format(**LATE, load=CAUGHT), SKID.format(**AHEAD, load=load))
    assert isinstance(found, Different)


def test_decoded_selects_may_not_hide_beside_a_data_field():
    gold = """reg [17:0] p; always @(posedge clk) begin
        p <= {t, a, b}; y <= {p[17:16] == 1, p[17:16] == 2, p[15:8] + p[7:0]}; end"""
    gate = "reg [9:0] p; always @(posedge clk) begin p <= {t == 1, t == 2, a + b}; y <= p; end"
    found = verdict(PORTS, gold, gate)
    assert isinstance(found, Undecided | Different)
    assert "power-up" in found.reason


def test_a_flag_that_stays_set_is_not_taken_to_start_clear():
    gold = "reg [7:0] p; always @(posedge clk) begin p <= a; y <= p + 1; end"
    gate = """reg [9:0] p; always @(posedge clk) begin
        p <= {p[9] & (a != 77 || b != 3), 9'd1 + a}; y <= p; end"""
    assert not isinstance(verdict(PORTS, gold, gate), Proved)


WINDOW = """reg [3:0] p, q;
    always @(posedge clk) if (rst) {p, q} <= 0; else if (en) {p, q} <= {a, p};"""
WINDOW_PORTS = "input clk, rst, en, input [3:0] a, output [4:0] y"
RUNNING = f"""{WINDOW} reg [4:0] s; assign y = s;
    always @(posedge clk) if (rst) s <= 0; else if (en) s <= s + a - q;"""
TIED = "module chip(input clk); top t(.clk(clk), .rst(1'b0), .en(1'b1), .a(4'd1), .y()); endmodule"


def test_a_difference_at_power_up_names_the_instance_that_ties_the_reset_off():
    found = verdict(WINDOW_PORTS, WINDOW + "assign y = p + q;", RUNNING, beside=TIED)
    assert not isinstance(found, Proved)
    assert "a start with no reset counts because the instance at top.v:5" in found.reason
    assert "--reset rst" in found.reason


@pytest.mark.parametrize(
    ("name", "text", "fate"),
    [
        ("s", "both", "the hinted register s was matched"),
        ("sum", "both", "the hint for sum was not used, as no output reads a register"),
        ("s", "p / q", "the hint for s was not used, as neither side can evaluate it"),
    ],
)
def test_an_undecided_answer_says_what_became_of_each_hint(name, text, fate):
    gold = """reg [1:0] p, q; always @(posedge clk) {p, q} <= a[3:0] + 1;
        wire [1:0] both = {p == 1 && q == 0, p == 2}; always @* y = both;"""
    gate = """reg [1:0] s; wire [3:0] n = a[3:0] + 1;
        always @(posedge clk) s <= {n == 4, n[3:2] == 2}; always @* y = s;"""
    found = verdict(PORTS, gold, gate, {"registers": {name: text}})
    assert isinstance(found, Undecided)
    assert "of s; a moved register must" in found.reason
    assert fate in found.reason
