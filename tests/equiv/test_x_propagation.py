"""An x frees a rewrite only where the source says so, and spreads no further than it did."""

import re

import pytest

from rtlevolve.equiv.verdict import Different, Proved, Refused
from support.equivalence import judge_bodies

PORTS = "input clk, rst, en, input [1:0] op, input [3:0] a, b, input [15:0] k, output logic [7:0] y"
MAC = "always @(posedge clk) if (rst) y <= 0; else {};"
HELD = (
    "logic [3:0] p, q; logic v; always @(posedge clk) {{p, q, v}} <= {{a, b, en && !rst}}; " + MAC
)
BY_HAND = "always_comb begin y = 0; for (int i = 0; i < 4; i++) if (b[i]) y += a << i; end"


def judge(gold, gate, path="top.sv"):
    return judge_bodies(PORTS, gold, gate, path=path)


@pytest.mark.parametrize(
    ("gold", "gate", "leak"),
    [
        (MAC.format("if (en) y <= y + a * b"), MAC.format("y <= y + (a & {4{en}}) * b"), "on b"),
        ("assign y = en ? a * b : 0;", "assign y = a * (en ? b : 4'd0);", "on a"),
        ("assign y = a & {4{en}};", "assign y = a * en;", "on a"),
        ("assign y = op == 2 ? a * b : 0;", "assign y = a * (op == 2 ? b : 0);", "on a"),
        ("assign y = b != 0 ? a * b : 0;", "assign y = a * b;", "on a"),
        (
            "assign y = k == 16'h6b3d ? 0 : a * b;",
            "assign y = a * (k == 16'h6b3d ? 0 : b);",
            "on a",
        ),
        (HELD.format("if (v) y <= y + p * q"), HELD.format("y <= y + (v ? p : 0) * q"), "on q"),
        ("assign y = b;", "assign y = b + a - a;", "on an unused bit of a"),
        (
            "assign y = k[3:0] * a + (en ? k[7:4] * b : 0);",
            "assign y = k[3:0] * a + k[7:4] * (en ? b : 0);",
            "on k, bits 4 to 7,",
        ),
        (
            "logic [7:0] t; always @(posedge clk) begin t <= en ? a * b : 0; y <= t; end",
            "logic [3:0] p, q; always @(posedge clk) begin p <= en ? a : 0; q <= b;"
            " y <= p * q; end",
            "on b",
        ),
        (MAC.format("y <= y + a"), "always @(posedge clk) y <= (y + a) * !rst;", ""),
    ],
)
def test_an_x_that_the_original_ignores_may_not_spread(gold, gate, leak):
    verdict = judge(gold, gate)
    assert isinstance(verdict, Refused), verdict
    assert f"an x {leak}" in verdict.reason


@pytest.mark.parametrize(
    ("gold", "gate"),
    [
        (
            MAC.format("if (en) y <= y + a * b"),
            MAC.format("y <= y + (a & {4{en}}) * (b & {4{en}})"),
        ),
        (MAC.format("if (en) y <= y + a * b"), MAC.format("y <= y + (en ? a * b : 0)")),
        ("assign y = en ? a * b : k[3:0] * b;", "assign y = (en ? a : k[3:0]) * b;"),
        ("assign y = a * (en ? b : 4'd0);", "assign y = en ? a * b : 0;"),
        ("assign y = en ? a + b : a - b;", "assign y = a + (b ^ {8{!en}}) + !en;"),
        ("assign y = k[15:8] != 0 ? 255 : k[7:0];", "assign y = k > 255 ? 255 : k[7:0];"),
        ("assign y = k[4 * op +: 4];", "assign y = 4'(k >> 4 * op);"),
        (BY_HAND, "assign y = a * b;"),
    ],
)
def test_a_rewrite_that_stops_it_as_well_is_proved(gold, gate):
    assert isinstance(judge(gold, gate), Proved), judge(gold, gate)


@pytest.mark.parametrize(
    "unknown",
    [
        "logic [3:0] t;",
        "logic [5:0] u; assign u[1:0] = 'x; wire [3:0] t = u[5:2];",
        "wire [3:0] t;",
        "logic [3:0] m [4]; wire [3:0] t = m[op];",
        "logic [3:0] m [4]; initial m[0] = 0; wire [3:0] t = m[op];",
        "wire [3:0] t = a / {3'd0, en} - a;",
        "logic [3:0] t; always_comb begin t = 1; unique case (op) 0, 1, 2: t = 0; endcase end",
        "logic [3:0] t; always_comb begin t = 1; (* full_case *) case (op) 0: t = 0; endcase end",
        "function automatic [3:0] f(input e); if (e) f = 0; endfunction wire [3:0] t = f(en);",
        "logic [3:0] t; always_comb begin automatic logic [3:0] u; if (en) u = 0; t = u; end",
        "logic [3:0] t; always_comb if (en) t = 0; else t = 'z;",
    ],
)
def test_an_x_that_the_source_does_not_write_frees_nothing(unknown):
    verdict = judge(f"{unknown} assign y = a + t;", f"{unknown} assign y = a;")
    assert not isinstance(verdict, Proved), verdict
    kept = judge(f"{unknown} assign y = a + t + a;", f"{unknown} assign y = 2 * a + t;")
    assert isinstance(kept, Proved), kept


@pytest.mark.parametrize(
    "unknown",
    [
        "wire [3:0] t = 'x;",
        "logic [3:0] t; assign t[3:2] = 0; assign t[1:0] = 'x;",
        "logic [3:0] t; always_comb case (op) 0: t = 0; default: t = 'x; endcase",
        "wire [2:0] z = 0; wire [3:0] t = z[op];",
    ],
)
def test_an_x_that_it_writes_or_selects_frees_a_rewrite(unknown):
    assert isinstance(judge(f"{unknown} assign y = a + t;", "assign y = a;"), Proved)


@pytest.mark.parametrize("path", ["top.v", "top.sv"])
def test_a_select_out_of_range_in_an_if_takes_the_branch_that_simulation_does(path):
    gold = "always @* if (a[b]) y = 1; else y = 2;"
    assert isinstance(judge(gold, "always @* y = b < 4 && a[b[1:0]] ? 1 : 2;", path), Proved)
    assert isinstance(judge(gold, "always @* y = b >= 4 || a[b[1:0]] ? 1 : 2;", path), Different)
    assert "x reaches" in judge("always @* y = b < 4 && a[b[1:0]] ? 1 : 2;", gold, path).reason


def test_a_case_that_lists_every_value_keeps_the_default_that_an_x_takes():
    gold = "always_comb case (a[b +: 2]) 0, 1: y = 1; 2, 3: y = 2; default: y = 7; endcase"
    gate = "always_comb y = b > 2 ? {} : a[b[1:0] + 1] ? 2 : 1;"
    assert isinstance(judge(gold, gate.format(7)), Proved)
    assert isinstance(judge(gold, gate.format(2)), Different)


def test_a_rewrite_may_add_a_promise_only_if_it_is_kept():
    body = "always_comb begin y = 0; {} case (1'b1) op[0]: y = a; {}: y = b; default: ; endcase end"
    for label, verdict in (("op == 2", Proved), ("op[1]", Refused)):
        assert isinstance(judge(body.format("", label), body.format("unique", label)), verdict)


def test_what_a_block_with_a_hazard_gives_is_not_relied_on():
    stale = "logic [3:0] t; always @(a) t = a & b;"
    verdict = judge(f"{stale} assign y = t;", f"{stale} assign y = t & b;")
    assert not isinstance(verdict, Proved), verdict
    verdict = judge(f"{stale} assign y = t + t;", f"{stale} assign y = 2 * t;")
    assert verdict.assumptions.frozen == ("the block that sets t",)


def test_a_mask_that_is_computed_stops_an_x_where_it_is_0():
    gold = (
        "always_comb case (a) 0: y = a; 1: y = k[0]; 2: y = |k[1:0]; default: y = |k[2:0]; endcase"
    )
    assert isinstance(judge(gold, "assign y = |(k[2:0] & ~(3'b111 << a));"), Proved)
    assert (
        "an x on k"
        in judge(gold, "assign y = |(k[2:0] * (a != 0) & ~(3'b111 << a) | k[0] ^ k[0]);").reason
    )


def test_masks_that_widen_an_x_of_the_originals_are_blamed_and_not_its_conditions():
    head = "logic t; always_comb if (a[b]) t = 1; else t = 0; assign y[7] = t; wire s = b[a];"
    gold = f"{head} assign y[6:0] = s ? {{a, 3'd7}} : {{b, 3'd7}};"
    gate = f"{head} assign y[6:0] = {{7{{s}}}} & {{a, 3'd7}} | {{7{{!s}}}} & {{b, 3'd7}};"
    assert "condition" not in judge(gold, gate).reason


def test_a_conditional_on_an_x_is_known_where_its_arms_agree():
    gold = "assign y = op[0] ? (op[1] ? {4'd0, ~a} : a) : 0;"
    gate = "wire ones = op == 1, zeros = op == 3; assign y[7:4] = 0; "
    gate += "for (genvar i = 0; i < 4; i++) assign y[i] = a[i] ? ones : zeros;"
    assert isinstance(judge(gold, gate), Proved)
    table = gate.replace("a[i] ? ones : zeros", "t[a[i]]")
    leak = judge(gold, f"wire t [2]; {table} assign t[1] = ones, t[0] = zeros;")
    assert "an x on a" in leak.reason
    apart = judge(
        "assign y = en ? a : 0;",
        "assign y = (a[0] ? a & {4{en}} | 1 : a & {4{en}}) - (a[0] && !en);",
    )
    assert "an x on a" in apart.reason


def test_a_refusal_says_where_the_x_parts_from_the_original():
    gold = "logic [7:0] t; always @(posedge clk) begin t <= en ? a * b : 0; y <= t; end"
    gate = """logic [3:0] p, q; wire [7:0] m = p * q;
        always @(posedge clk) begin p <= en ? a : 0; q <= b; y <= m; end"""
    pattern = r"shows it in cycle (\d+), and in cycle (\d+) it passes from b, .* the rewrite's q;"
    shown, parted = re.search(pattern, judge(gold, gate).reason).groups()
    assert int(shown) == int(parted) + 1
    gate = "wire [7:0] m = a * (en ? b : 4'd0); assign y = m + k[7:0];"
    reason = judge("assign y = (en ? a * b : 0) + k[7:0];", gate).reason
    assert "within one cycle it passes from a, which is x in both, to the rewrite's m;" in reason
