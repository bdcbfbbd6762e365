"""A two-state variable holds 0 where Yosys sees x, so that x leaves a rewrite no freedom."""

import pytest

from rtlevolve.equiv.verdict import Different, Proved, Refused
from support.equivalence import judge_bodies

PORTS = "input clk, s, input [3:0] a, b, output [7:0] y"
MAYBE_X = "s ? a : 8'bx"
EITHER_READER = pytest.mark.parametrize("path", ["top.v", "top.sv"])


@EITHER_READER
@pytest.mark.parametrize(
    "gold",
    [
        f"bit [7:0] t; assign t = {MAYBE_X}; assign y = t;",
        f"int t; always @* t = {MAYBE_X}; assign y = t;",
        f"wire [7:0] t = {MAYBE_X}; assign y = int'(t);",
        f"function automatic [7:0] f(input byte p); f = p; endfunction assign y = f({MAYBE_X});",
        f"wire [7:0] t = {MAYBE_X}; assign y = s ? a : $countones(t);",
        "bit [3:0] t [0:2]; assign t[0] = a, t[1] = a, t[2] = a; assign y = t[b[1:0]];",
    ],
)
def test_an_x_that_a_simulator_makes_0_is_no_licence(gold, path):
    verdict = judge_bodies(PORTS, gold, "assign y = a;", path=path)
    assert "y is 8'h0 in the original" in verdict.reason or "two-state" in verdict.reason


@pytest.mark.parametrize(
    "gold",
    [
        "function automatic [7:0] f(input [7:0] p); logic [31:0] t = int'(p); return t; endfunction"
        f" assign y = f({MAYBE_X});",
        "function automatic [7:0] g(input [7:0] p); byte t; t = p; return t; endfunction"
        " function automatic [7:0] f(input [7:0] p); logic [7:0] t = g(p); return t; endfunction"
        f" assign y = f({MAYBE_X});",
        *(
            "localparam bit [2:0] Q = 5; logic [3:0] t; assign y = t;"
            f" always_comb for (int i = 0; i < 4; i++) t[i] = i < 3 || s ? a[i] : {last};"
            for last in ("Q[i]", "int'(4 / (i - 3))", "int'(i + 1'bx)")
        ),
    ],
)
def test_a_declared_value_or_a_loop_counter_hides_no_such_x(gold):
    verdict = judge_bodies(PORTS, gold, "assign y = a;", path="top.sv")
    assert isinstance(verdict, Different | Refused), verdict


def test_a_rewrite_may_spell_out_the_0_that_an_x_becomes_but_not_come_to_rely_on_it():
    relying = "localparam int K [3] = '{3, 5, 9}; assign y = a + K[b[1:0]];"
    spelled = "assign y = a + (b[1:0] == 0 ? 3 : b[1:0] == 1 ? 5 : b[1:0] == 2 ? 9 : 0);"
    assert isinstance(judge_bodies(PORTS, relying, spelled, path="top.sv"), Proved)
    assert "two-state" in judge_bodies(PORTS, spelled, relying, path="top.sv").reason


def test_an_x_that_may_reach_a_two_state_port_or_sum_is_refused():
    gold = f"int t; always_comb begin t = 0; t += {MAYBE_X}; end assign y = t;"
    verdict = judge_bodies(PORTS, gold, "assign y = a;", path="top.sv")
    assert "x at y, which the two-state value at top.sv:3 may turn into 0" in verdict.reason


def test_each_instance_is_read_with_the_types_of_its_own_interface():
    before = """interface link #(type T = logic); T d; endinterface
    module pass(link l, input [3:0] p, output [3:0] q); assign l.d = p, q = l.d; endmodule"""
    body = """link #(logic [3:0]) four(); link #(bit [3:0]) two(); wire [3:0] t = {};
    pass u(four, a, y[3:0]), v(two, t, y[7:4]);"""
    verdict = judge_bodies(PORTS, body.format(MAYBE_X), body.format("a"), before, path="top.sv")
    assert isinstance(verdict, Different | Refused), verdict


@EITHER_READER
def test_an_x_too_rare_for_simulation_is_found_by_the_proof(path):
    ports = "input [31:0] a, output [31:0] y"
    gold = "int t; always @* t = a == 32'h1badcafe ? 32'bx : a; assign y = t;"
    assert isinstance(judge_bodies(ports, gold, "assign y = a;", path=path), Different)


@EITHER_READER
@pytest.mark.parametrize(
    ("gold", "gate"),
    [
        (
            "function automatic [7:0] f(input [3:0] p); int t; t = t + p; f = t; endfunction"
            " assign y = f(a);",
            "assign y = b;",
        ),
        (
            "bit r; always @(posedge clk) r <= s; assign y = r;",
            "bit r; always @(posedge clk) r <= !s; assign y = !r;",
        ),
    ],
)
def test_a_two_state_variable_starts_at_0(gold, gate, path):
    assert isinstance(judge_bodies(PORTS, gold, gate, path=path), Different)


@pytest.mark.parametrize(
    "gold",
    [
        "int t; always @* t = a; assign y = t;",
        "logic [7:0] t; assign y = t;"
        " always @* for (int i = 0; i < 8; i++) t[i] = i >= 4 ? 1'b0 : s ? a[i % 4] : 1'bx;",
        "function automatic int twice(int n); return 2 * n; endfunction"
        f" localparam int W = twice(4); wire [W-1:0] t = {MAYBE_X}; assign y = t;",
    ],
)
def test_counters_constants_and_designs_without_x_lose_nothing(gold):
    assert isinstance(judge_bodies(PORTS, gold, "assign y = a;", path="top.sv"), Proved)
