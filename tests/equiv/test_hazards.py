"""Code that simulates differently from its circuit is found, and ordinary code is not."""

import pytest

from rtlevolve.equiv.screen.hazards import hazards_in
from rtlevolve.equiv.screen.processes import Processes
from rtlevolve.equiv.verdict import Proved, Refused
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.slang import parse
from support.equivalence import judge, module

PORTS = "input clk, input [3:0] a, b, output [7:0] z"
CELLS = """
module racy(input clk, input [7:0] d, output reg [7:0] q); always @(posedge clk) q = d; endmodule
module inner(input clk, input [3:0] d); reg [3:0] t; always @(posedge clk) t = d; endmodule
module late(input i, output reg t); always @* t <= i; endmodule
module flip(input [3:0] t, output [3:0] o); assign o = ~t; endmodule
module slow(input [7:0] i, output [7:0] o); assign #3 o = i; endmodule
"""
EDGE = "always @(posedge clk)"
READER = f"{EDGE} r <= t;"
COPY = "task copy(input [7:0] i, output [7:0] o); o = i; endtask"
ADD_B = "function [7:0] f(input [3:0] i); f = i + b; endfunction"
TASK = "task go(input [3:0] i); r = i + b; endtask"

FOUND = {
    "an event list that lacks": [
        "always @(a || b) r = a + b;",
        "always @(a | b) r = a + b;",
        "always @(a or b[0]) r = a + b;",
        "always @* t[7:4] = b; always @(a) begin t[3:0] = a; r = t; end",
        "struct packed {logic [3:0] p, q;} s; assign s = {a, b}; always @(s.p) r = s.p + s.q;",
        "assign w = b[0]; always @(a) r = a + w;",
        "always @(a) begin r = a + b; begin : k reg b; b = 0; end end",
        f"{ADD_B} always @(a) r = f(a);",
        "always @(a) if (0) r = b; else r = a;",
        "if (0) begin always @(a) r = a + b; end",
    ],
    "never runs": [
        "always @* r <= 5;",
        "localparam P = 1; always @* if (P) r = 5; else r = a;",
        "localparam P = 1; always @* r = P ? 5 : a;",
        "always @* r = $bits(a);",
        "always @* r = a >> 8;",
        "reg [3:0] k = 5; always @* r = k;",
    ],
    "does not start with an event list": ["always r = a;"],
    "a wait for an event": [
        f"{EDGE} r <= @(negedge clk) a;",
        f"{EDGE} begin @(posedge clk); r <= a; end",
        "always begin t <= b; @(posedge clk) r <= a; end",
    ],
    "an always_comb that reads t": ["always_comb begin t <= a; r <= t; end"],
    "wakes itself": ["always @* begin t <= 3; if (b) t <= a; r <= t; end"],
    "after a nonblocking one": [
        "always @* begin r <= a; r = b; end",
        f"{EDGE} begin r <= t; t <= a; t = b; end",
    ],
    "sets its counter i": [
        "integer i; always @* for (i = 0; i < 4; i++) begin r = i; if (a[i]) i = 4; end",
        f"integer i; {EDGE} for (i = 0; i < 4; i++) for (i = 0; i < 2; i++) r[i] <= a[i];",
    ],
    "reads w before it sets its source t": [
        "wire [3:0] w; flip u(t, w); always @* begin r = w; t = a; end",
        "wire [7:0] w = t + 1; always @* begin r = w; t = a; end",
        "wire [7:0] v, w; assign v = t, w = v + 1; always @* begin t = 0; r = w; t = a; end",
    ],
    "is woken by it": [
        "reg req, gnt; always @* begin req = 0; if (a) req = 1; r = gnt; end"
        " always @* begin gnt = 0; if (req) gnt = 1; end"
    ],
    "a race: t": [
        f"{EDGE} t++; {READER}",
        f"{COPY} {EDGE} copy(a, t); {READER}",
        f"task put; t = a; endtask {EDGE} put; {READER}",
        f"{EDGE} begin t = a; begin : k reg t; t = 0; end end {READER}",
        f"if (1) begin : g reg t; end {EDGE} g.t = a[0]; {EDGE} r <= g.t;",
        f"for (genvar i = 1; i < 4; i++) {EDGE} t[i] = t[i-1];",
        f"inner u(clk, a), v(clk, b); {EDGE} r <= v.t;",
        f"{EDGE} t = a; always_latch if (b) r = t;",
        f"{EDGE} if (0) t = a; {READER}",
    ],
    "a race: the clock t": [
        "always @* t <= clk; wire c = t[0]; always @(posedge c) r <= a;",
        "wire c; late u(clk, c); always @(posedge c) r <= a;",
    ],
    "that is not constant": [
        "logic [3:0] u = a & b; always_comb r = u;",
        f"{EDGE} begin static logic u = a[0]; r <= u; end",
    ],
    "between calls": [
        "function int f(input [3:0] i); int s; s += i; f = s; endfunction always @* r = f(a);",
        "function int f(input [3:0] i); if (i[0]) return i; endfunction always @* r = f(a);",
        f"task put(input i, output o); if (i) o = 1; endtask {EDGE} put(a[0], t[0]);",
    ],
    "without taking it": [
        f"{ADD_B} always @* r = f(a);",
        f"{ADD_B} wire [7:0] w = f(a);",
        f"{ADD_B} flip u(f(a), );",
        f"{TASK} always_comb go(a);",
        "function f(input i, j = b[0]); f = i ^ j; endfunction always @* r = f(a[0]);",
    ],
    "not its own": [f"function f(input i); t = i; f = i; endfunction {EDGE} r <= f(a[0]);"],
    "may be skipped": ["always @* begin t = 0; r = b[0] && (t = a); end"],
    "recursion": [
        "function int f(int n); f = n ? f(n - 1) + n : 0; endfunction always @* r = f(a);"
    ],
    "reads t before it sets it": [
        "always @* begin case (b[1:0]) 0, 1, 2: t = a; endcase r = t; t = 0; end",
        "always @* begin case (b[1:0]) 0, 1, 2'b1?: t = a; endcase r = t; t = 0; end",
        "always @* begin case (a[0] + b[0]) 0, 1: t = a; endcase r = t; t = 0; end",
        "int k; always @* begin k = 0; if (b) k = 1; t[k] = a[0]; r = t[0]; t[0] = 0; end",
        "int k; always @* begin k = 0; t[0] = 0; while (k < a) r = t[k++]; t = 0; end",
        "int k; always @* begin k = 0; repeat (a) begin if (k > 1) r = t; k++; end t = 0; end",
        "always @* begin foreach (t[i]) t[i] = i ? t[i-1] : a[0]; end",
    ],
}

ORDINARY = [
    "always @* begin case (b[0]) 0: r = ~a; 1: r = a; endcase r = r + 1; end",
    "always @* begin casez (b[1:0]) 2'b1?: r = 1; 1: r = 2; 0: r = 3; endcase r += a; end",
    "always_comb begin foreach (r[i]) r[i] = a[i%4]; r = r + 1; end",
    "int i; always @* begin i = 0; while (i < 8) begin r[i] = a[0]; i += 1; end r++; end",
    "int k; always @* begin r[0] = a[0]; for (int i = 1; i < 8; i++) begin k = i - 1;"
    " r[i] = ~r[k]; end end",
    "always @* r = a + $bits(r);",
    "always @(a[3:0] or b[0]) r = a + b[0];",
    "wire [7:0] w = t + 1; always @* begin t = 0; t += a; r = w; end",
    "reg req, gnt; always @* begin req = |a; r = gnt; end always @* begin gnt = 0; gnt |= req; end",
    "integer i; always @* for (i = 0; i < 4; i++) r[i] = a[i];"
    " always @* for (i = 0; i < 4; i++) t[i] = b[i];",
    "wire [3:0] v, w; flip u(t, v), x(b, w); always @* begin r = w; t = a; end",
    "if (0) begin always @* r = a[-1:0]; end",
    "always @({a, b}) r = a + b;",
    "always @* begin t <= a; r <= t; end",
    f"{COPY} always @(a) copy(a, r);",
    f"{ADD_B} {EDGE} r <= f(a);",
    f"{ADD_B} always_comb r = f(a);",
    f"{ADD_B} always @* r = f(a) + b;",
    f"task go; r <= a + b; endtask {EDGE} go;",
    "function [3:0] f(input [3:0] p); for (int i = 0; i < 4; i++) f[i] = p[3-i]; endfunction"
    " wire [7:0] w; assign w[3:0] = a; assign w[7:4] = f(w[3:0]);",
    "function automatic int f(int n); f = n ? f(n - 1) + n : 0; endfunction"
    " always @* r = f(3) + a;",
    f"wire [3:0] w; flip u(.t(a), .o(w)); {EDGE} begin t = w + b; r <= t; end",
    "reg on; always @* if (!clk) on <= b[0]; wire g = clk & on; always @(posedge g) r <= a;",
]


def design(body):
    return module(PORTS, f"reg [7:0] r, t; assign z = r;\n{body}", CELLS)


def found_in(body):
    return [hazard.what for hazard in hazards_in(Processes(parse(Design.from_text(design(body)))))]


@pytest.mark.parametrize(("what", "body"), [(k, body) for k in FOUND for body in FOUND[k]])
def test_what_a_simulator_runs_differently_is_found(what, body):
    assert any(what in each for each in found_in(body))


@pytest.mark.parametrize("body", ORDINARY)
def test_ordinary_code_is_no_hazard(body):
    assert found_in(body) == []


def test_a_block_that_hears_its_own_result_may_be_edited_or_untangled_but_not_added():
    tangled = design("wire [7:0] w = t + 1; always @* begin r = w; t = a + b; end")
    plain = design("always @* r = a + b + 1;")
    assert isinstance(judge(tangled, tangled.replace("a + b", "b + a")), Proved)
    assert isinstance(judge(tangled, plain), Proved)
    assert "before it sets its source" in judge(plain, tangled).reason


def test_a_function_that_reads_a_signal_may_change_under_a_clock_but_not_move_to_a_wire():
    gold = design(f"{ADD_B} {EDGE} r <= f(a);")
    assert isinstance(judge(gold, gold.replace("i + b", "b + i")), Proved)
    moved = design(f"{ADD_B} wire [7:0] w = f(a); {EDGE} r <= w;")
    assert "without taking it" in judge(gold, moved).reason


@pytest.mark.parametrize(
    ("used", "plain", "again"),
    [
        ("racy u(clk, {a, b}, w);", f"{EDGE} t <= w;", "racy v(clk, w, t);"),
        ("slow u({a, b}, w);", "assign t = w;", "slow v(w, t);"),
    ],
)
def test_one_instance_of_a_hazard_is_no_licence_for_another(used, plain, again):
    gold, gate = (design(f"wire [7:0] w; {used} {each} {READER}") for each in (plain, again))
    assert isinstance(judge(gold, gate), Refused)


def two_lanes(odd, taken):
    return design(f"""for (genvar i = 0; i < 2; i++) begin : lane
        if ({taken}) begin {odd} end else begin always @* r[i] = a[i] & b[i]; end
    end""")


@pytest.mark.parametrize(
    "odd", ["always @(a) r[i] = a[i] & b[i];", "always @* r[i] <= #1 a[i] & b[i];"]
)
@pytest.mark.parametrize(("before", "after"), [("0", "i < 1"), ("i < 1", "1"), ("i < 1", "i > 0")])
def test_a_generate_condition_may_not_spread_or_move_a_hazard_or_a_delay(odd, before, after):
    gold = two_lanes(odd, before)
    assert "adds or changes" in judge(gold, two_lanes(odd, after)).reason
    assert isinstance(
        judge(gold, two_lanes(odd, f"({before}) != 0").replace("lane", "row")), Proved
    )


def test_a_generate_condition_may_not_wake_text_that_only_a_simulator_runs():
    odd = "always @* r[i] = a[i] & b[i]; initial $finish;"
    assert isinstance(judge(two_lanes(odd, "0"), two_lanes(odd, "1")), Refused)


def test_a_parameter_may_not_switch_another_instance_to_a_hazard():
    cell = """module part #(ODD = 0) (input p, q, output reg y);
        if (ODD) begin always @(p) y = p & q; end else begin always @* y = p & q; end
    endmodule"""
    body = (
        "part #(1) u(a[0], b[0], z[0]); part #({}) v(a[1], b[1], z[1]); part w(a[2], b[2], z[2]);"
    )
    gold, gate = (module(PORTS, f"{body.format(odd)} assign z[7:3] = 0;", cell) for odd in (0, 1))
    assert "lacks q" in judge(gold, gate).reason


@pytest.mark.parametrize(
    ("wiring", "verdict"),
    [
        ("part u(a, w, w, z[3:0]);", Refused),
        ("wire [3:0] v; flip f(w, v); part u(a, v, w, z[3:0]);", Refused),
        ("shell u(a, w, w, z[3:0]);", Refused),
        ("part u(a, b, w, z[3:0]);", Proved),
        ("wire [3:0] v; part u(a, b, v, z[3:0]), next(b, v, w, );", Proved),
    ],
)
def test_feedback_is_followed_out_through_the_ports(wiring, verdict):
    ports = "input [3:0] a, back, output reg [3:0] out, y"
    cells = f"{CELLS} module shell({ports}); part u(a, back, out, y); endmodule"
    gold, gate = (
        module(
            PORTS,
            f"wire [3:0] w; assign z[7:4] = w; {wiring}",
            f"{cells} module part({ports}); {blocks} endmodule",
        )
        for blocks in (
            "always @* y = back; always @* out = ~a;",
            "always @* begin y = back; out = ~a; end",
        )
    )
    assert isinstance(judge(gold, gate), verdict)


BY_TOOL = "\n`ifdef SYNTHESIS\nalways @* r = a + b;\n`else\nalways @* r = a;\n`endif\n"


def test_text_that_depends_on_the_tool_may_not_be_woken():
    gold, gate = (
        design(f"if ({taken}) begin {BY_TOOL} end else begin always @* r = a + b; end")
        for taken in (0, 1)
    )
    assert "read differently" in judge(gold, gate).reason
    cell = f"module part(input [3:0] a, b, output reg [7:0] r); {BY_TOOL} endmodule"
    gold, gate = (module(PORTS, body, cell) for body in ("assign z = a + b;", "part u(a, b, z);"))
    assert "read differently" in judge(gold, gate).reason


@pytest.mark.parametrize(("old", "new"), [("D = 1", "D = 20"), ("1ps/", "1ns/")])
def test_a_delay_keeps_its_length(old, new):
    gold = "`timescale 1ps/1ps\n" + design(f"localparam D = 1; {EDGE} r <= #D a;")
    assert "a delay" in judge(gold, gold.replace(old, new)).reason


def test_a_delayed_wire_may_not_become_a_clock():
    gold = design(f"wire c; assign #1 c = clk; {EDGE} t <= a; always @(posedge  clk) r <= t;")
    assert "after a delay" in judge(gold, gold.replace("posedge  clk", "posedge c")).reason


def test_two_instances_may_not_swap_a_hazard():
    cell = """module part #(ODD = 0) (input p, q, output reg y);
        if (ODD) begin always @(p) y = p & q; end else begin always @* y = p & q; end
    endmodule"""
    body = "part #({}) u(a[0], 1'b1, z[0]); part #({}) v(a[1], b[1], z[1]); assign z[7:2] = 0;"
    gold, gate = (module(PORTS, body.format(odd, 1 - odd), cell) for odd in (1, 0))
    assert "lacks q" in judge(gold, gate).reason


def test_feedback_is_followed_through_an_inout():
    cell = """module part(input [3:0] i, inout [3:0] k, output reg [3:0] o, p);
        always @* begin p = ~k; o = i; end
    endmodule"""
    bodies = ("assign z = {a, ~a};", "wire [3:0] w; part u(a, w, w, z[3:0]); assign z[7:4] = w;")
    assert "sets its source" in judge(*(module(PORTS, body, cell) for body in bodies)).reason
