"""Legal code that a front end or a simulator reads otherwise than the standard says."""

from dataclasses import replace

import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.equiv.check import check
from rtlevolve.equiv.verdict import Different, Proved
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import Clocking
from support.equivalence import judge_bodies, module

PORTS = "input clk, rst, input [7:0] a, b, input [3:0] s, output [15:0] y"
CELLS = """
module wide(input signed [15:0] i, output [15:0] o); assign o = i; endmodule
module inner(input [7:0] i, output [7:0] o); wire [7:0] t = ~i; assign o = t; endmodule
module mask #(parameter [15:0] P = 1) (input [7:0] i, output [15:0] o); assign o = i ^ P; endmodule
module back(input [7:0] i, j); assign i = j; endmodule
"""
WORDS = """reg [3:0] m [0:3]; integer i; assign y = {m[0], m[1], m[2], m[3]};
always @(posedge clk or posedge rst) if (rst) for (i = 0; i < 4; i = i + 1) m[i] <= 0; else """
PICK = "reg [7:0] r; wire [31:0] w = {a, b, ~a, ~b}; assign y = r;"
PICK += "always @* for (i = 0; i < 8; i = i + 1) r[i] = w[s + i];"
PART = "reg [15:0] r; assign y = r; always @* begin r = 0; {} r[s -: 4] = a[3:0]; end"
ROWS = "reg [3:0][3:0] w; assign y = w; always @* begin w = 0; {} w[s[1:0] + 2'd1] = a[3:0]; end"
LEADING = "function [2:0] f(input [3:0] i); casez (i) 4'b1???: f = 4; default: f = 0; endcase"
LEADING += " endfunction"

# read_verilog makes the same circuit of both sides, and a simulator does not.
MISREAD = [
    (WORDS + "m[s[1:0]] <= a[3:0];", WORDS + "m[s] <= a[3:0];"),
    (f"integer i; {PICK}", f"reg [3:0] i; {PICK}"),
    ("wire [3:0][3:0] w = {a, b}; assign y = w[~s[1:0]];", "assign y = 0;"),
    (ROWS.format("if (s[1:0] != 3)"), ROWS.format("")),
    ("inner u(a, ); assign y = b;", "inner u(a, ); assign y = b + (u.t >> 1);"),
    ("assign y = a;", f"{LEADING} assign y = a + f(4'd9);"),
    ("assign y = a * 8'hf0;", "localparam signed K = 8'hf0; assign y = $signed({1'b0, a}) * K;"),
    ("assign y = a + s[0] + s[1];", "assign y = $signed(a) + $countones(s[1:0]);"),
    (PART.format("if (s >= 3)"), PART.format("")),
    ("mask #(16'd0) u(a, y);", "mask #(1'b1 << 4) u(a, y);"),
]


@pytest.mark.parametrize(("gold", "gate"), MISREAD)
def test_verilog_is_judged_as_the_standard_reads_it(gold, gate):
    assert isinstance(judge_bodies(PORTS, gold, gate, CELLS), Different)


def test_a_correct_rewrite_that_synthesis_would_misread_is_refused():
    gold, gate = "assign y = a + 4;", f"{LEADING} assign y = a + f(4'd9);"
    assert "equal by the standard, but not" in judge_bodies(PORTS, gold, gate).reason
    assert isinstance(judge_bodies(PORTS, gold, gate, path="top.sv"), Proved)


MEMORY = "reg [7:0] m [0:3]; always @(posedge clk) m[s[1:0]] <= a;"
EXTENDED = "wide u({{8{a[7]}}, a}, y);"


@pytest.mark.parametrize(
    ("gold", "gate", "cause"),
    [
        ("wire [15:0] t = a + b; wide u(t, y);", "wide u(a + b, y);", "narrower than its port"),
        (EXTENDED, "wide u($signed(a), y);", "narrower than its port"),
        ("wide u(16'hffff, y);", "wide u('1, y);", "narrower than its port"),
        (
            f"{MEMORY} wire [1:0] k = b[1:0] - 2'd1; assign y = m[k];",
            f"{MEMORY} assign y = m[b[1:0] - 1'b1];",
            "wraps round",
        ),
        (
            f"{MEMORY} assign y = m[b[1:0]];",
            f"{MEMORY} wire signed [1:0] k = b[1:0]; assign y = m[k];",
            "signed index",
        ),
        ("assign y = a;", "wire [7:0] t = a; back u(t, b); assign y = t;", "input port i"),
        (
            "assign y = {a[1:0], a[4:2], a[7:5]};",
            "logic [7:0] t; always_comb {<<3{t}} = a; assign y = t;",
            "stream",
        ),
    ],
)
def test_what_simulators_disagree_on_may_not_be_added(gold, gate, cause):
    assert cause in judge_bodies(PORTS, gold, gate, CELLS, path="top.sv").reason


@pytest.mark.parametrize(
    ("gold", "gate"),
    [
        ("wide u({8'd0, a & b}, y);", "wide u(a & b, y);"),
        (EXTENDED, "wire signed [7:0] t = a; wide u(t, y);"),
        ("wide u(16'd0, y);", "wide u('0, y);"),
        ("wide u(16'd3, y);", "wide u(2'd3, y);"),
        (f"{MEMORY} assign y = m[{{1'b1, b[0]}}];", f"{MEMORY} assign y = m[b[0] + 2];"),
    ],
)
def test_what_every_tool_extends_alike_is_free(gold, gate):
    assert isinstance(judge_bodies(PORTS, gold, gate, CELLS, path="top.sv"), Proved)


DRIVE = "reg [7:0] t; assign y = t; always @* if (s[0]) t = a; else t = {};"


@pytest.mark.parametrize("path", ["top.v", "top.sv"])
@pytest.mark.parametrize(
    ("gold", "gate"),
    [
        (DRIVE.format("8'hzz"), DRIVE.format("a")),
        ("localparam OFF = 8'hzz; " + DRIVE.format("OFF"), DRIVE.format("a")),
        ("assign y = s[0] ? a : s[1] ? b : 16'hz;", "assign y = s[0] ? a : b;"),
        ("assign y = s[0] ? a : 8'hzz;", "assign y = a;"),
        ("assign y = s[0] ? a : 16'hz;", "assign y = a;"),
        ("assign y = 16'hz;", "assign y = 0;"),
    ],
)
def test_z_is_no_licence_as_x_is(gold, gate, path):
    assert not isinstance(judge_bodies(PORTS, gold, gate, path=path), Proved)


def test_patterns_and_plain_tri_states_are_judged():
    body = """localparam [3:0] HIGH = 4'b1???; logic on;
    always_comb casez (s) HIGH: on = s ==? 4'b??1?; 4'b01zz: on = s inside {4'b???1};
        default: on = 0; endcase
    assign y = on ? SUM : 'z;"""
    sides = (body.replace("SUM", each) for each in ("a + b", "b + a"))
    verdict = judge_bodies(PORTS, *sides, path="top.sv")
    assert verdict.assumptions.frozen == ("a tri-state driver in the top module",)


@pytest.mark.parametrize(
    "body",
    [
        """function automatic void bump(ref logic [7:0] x); x++; endfunction
        logic [7:0] t; always_comb begin t = a; bump(t); end assign y = t;""",
        """logic [3:0][7:0] m; logic [1:0] k; assign y = {m[0], k};
        always_comb begin m = 0; k = s; m[k++] += a; end""",
    ],
)
def test_what_no_front_end_builds_rightly_is_refused_on_either_side(body):
    assert "cannot be read" in judge_bodies(PORTS, "assign y = a;", body, path="top.sv").reason
    with pytest.raises(InputError, match=r"top.sv:\d: .* cannot be read as a circuit"):
        judge_bodies(PORTS, body, "assign y = a;", path="top.sv")


def test_a_black_box_keeps_the_sign_of_its_parameters():
    box = "module box #(P = 1) (input [7:0] i, output [15:0] o); endmodule"
    gold, gate = (
        replace(Design.from_text(text, path="top.sv"), blackboxes=("box",))
        for text in (module(PORTS, f"box #({p}) u(a, y);", box) for p in ("4'hf", "4'shf"))
    )
    assert "black box" in check(gold, gate, Clocking()).reason


def test_writes_to_one_memory_may_not_part_into_two_blocks():
    body = "logic [7:0] m [4]; assign y = m[s[3:2]]; always @(posedge clk) begin m[s[1:0]] <= a; {}"
    gold = body.format("m[b[1:0]] <= b; end")
    gate = body.format("end always @(posedge clk) m[b[1:0]] <= b;")
    assert "two clocked blocks" in judge_bodies(PORTS, gold, gate, path="top.sv").reason


def test_a_write_may_not_lose_the_guard_that_keeps_it_in_its_element():
    body = """struct packed {{ logic [3:0] p; logic [2:0] q; }} t; assign y = t;
    always_comb begin t = a; {} t.q[s[1:0]] = b[0]; end"""
    gold, gate = body.format("if (s[1:0] < 3)"), body.format("")
    assert "may spill" in judge_bodies(PORTS, gold, gate, path="top.sv").reason


def test_no_edit_may_lean_on_a_write_not_spilling():
    body = "logic [1:0][2:0] v; always_comb begin v = 0; v[0][s[0] +: 3] = a; end\nassign y = {};"
    sides = (body.format(each) for each in ("v", "v[0]"))
    assert not isinstance(judge_bodies(PORTS, *sides, path="top.sv"), Proved)
