"""Crossings between clock domains are left alone, marked or not, and the rest is still judged."""

import pytest

from rtlevolve.equiv.verdict import Proved, Refused
from support.equivalence import judge_bodies

PORTS = "input clk, other, rst_n, rx, en, input [3:0] a, b, output [7:0] y, z"
LAUNCH = "reg [3:0] l; always @(posedge other) l <= l + a;"
CHANGES = {
    "logic after the first flop": (
        f"{LAUNCH} reg [3:0] p, q; always @(posedge clk) {{p, q}} <= {{l, p}}; assign y = |q;",
        f"{LAUNCH} reg [3:0] p; reg q; always @(posedge clk) {{p, q}} <= {{l, |p}}; assign y = q;",
    ),
    "logic before the first flop": (
        f"{LAUNCH} reg [3:0] p, q; always @(posedge clk) {{p, q}} <= {{l, p}}; assign y = |q;",
        f"{LAUNCH} reg p, q; always @(posedge clk) {{p, q}} <= {{|l, p}}; assign y = q;",
    ),
    "logic between domains": (
        f"{LAUNCH} reg [7:0] p; always @(posedge clk) p <= l * 3; assign y = p;",
        f"{LAUNCH} reg [7:0] p; always @(posedge clk) p <= (l << 2) - l; assign y = p;",
    ),
    "a Gray code made binary": (
        """reg [3:0] n, g, p, q; always @(posedge other) {n, g} <= {a, a ^ a >> 1};
        always @(posedge clk) {p, q} <= {g, p}; assign y = q;""",
        """reg [3:0] n, g, p, q; always @(posedge other) {n, g} <= {a, a};
        always @(posedge clk) {p, q} <= {g, p}; assign y = q ^ q >> 1;""",
    ),
    "a bus of inputs": (
        "reg [3:0] p, q; always @(posedge clk) {p, q} <= {a, p}; assign y = &q;",
        "reg [3:0] p; reg q; always @(posedge clk) {p, q} <= {a, &p}; assign y = q;",
    ),
    "a masked bus under an enable": (
        "reg [3:0] p, q; always @(posedge clk) if (en) {p, q} <= {a & b, p}; assign y = |q;",
        "reg [3:0] p; reg q; always @(posedge clk) if (en) {p, q} <= {a & b, |p}; assign y = q;",
    ),
    "a bus with edge detectors": (
        "reg [3:0] p, q; always @(posedge clk) {p, q} <= {a, p}; assign y = |(p & ~q);",
        "reg [3:0] p; reg q; always @(posedge clk) {p, q} <= {a, |(a & ~p)}; assign y = q;",
    ),
    "an edge detector moved forward": (
        "reg [2:0] s; always @(posedge clk) s <= {s[1:0], rx}; assign y = s[1] && !s[2];",
        "reg [1:0] s; reg e; always @(posedge clk) {s, e} <= {s[0], rx, s[0] && !s[1]};"
        "assign y = e;",
    ),
    "an input under an enable and a reset": (
        """reg p, q, r; assign y = q ^ r; always @(posedge clk or negedge rst_n)
        if (!rst_n) {p, q, r} <= 0; else if (en) {p, q, r} <= {rx, p, a[0]};""",
        """reg p, q; assign y = q; always @(posedge clk or negedge rst_n)
        if (!rst_n) {p, q} <= 0; else if (en) {p, q} <= {rx, p ^ a[0]};""",
    ),
    "a reset synchroniser": (
        """reg [2:0] s; assign y = s[2] & a[0]; always @(posedge clk or negedge rst_n)
        if (!rst_n) s <= 0; else s <= {s[1:0], 1'b1};""",
        """reg [1:0] s; assign y = &s & a[0]; always @(posedge clk or negedge rst_n)
        if (!rst_n) s <= 0; else s <= s + !(&s);""",
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_crossing_may_not_change(change):
    gold, gate = (f"{body} assign z = 0;" for body in CHANGES[change])
    verdict = judge_bodies(PORTS, gold, gate)
    assert isinstance(verdict, Refused)
    assert "domain" in verdict.reason or "synchroniser" in verdict.reason


@pytest.mark.parametrize("change", CHANGES)
def test_beside_a_crossing_a_counter_still_narrows(change):
    counter = """reg [{}:0] k; assign z = k;
        always @(posedge clk) if (!rst_n) k <= 0; else if (y[0]) k <= (k + 1) & 15;"""
    gold, gate = (CHANGES[change][0] + counter.format(top) for top in (7, 3))
    assert isinstance(judge_bodies(PORTS, gold, gate, as_patch=True), Proved)


def test_the_taps_of_a_filter_are_no_synchroniser():
    ports = "input clk, input [7:0] a, output [8:0] y"
    gold = "reg [7:0] p, q; always @(posedge clk) {p, q} <= {a, p}; assign y = p + q;"
    gate = """reg [7:0] p; reg [8:0] s; assign y = s;
        always @(posedge clk) begin p <= a; s <= a + p; end"""
    assert isinstance(judge_bodies(ports, gold, gate, as_patch=True), Proved)


def test_a_stage_that_only_ever_holds_its_reset_value_is_no_synchroniser():
    body = """reg [3:0] p, q; assign y = q;
    always @(posedge clk or negedge rst_n) if (!rst_n) {p, q} <= 0; else {p, q} <= {4'd0, %s};"""
    assert isinstance(judge_bodies(PORTS, body % "p", body % "4'd0"), Proved)


def test_a_pipeline_of_results_is_no_synchroniser():
    ports = "input clk, en, input [7:0] a, output [4:0] y"
    body = "reg [7:0] p; reg [{}:0] q; always @(posedge clk) if (en) begin p <= a * 3; q <= {}; end"
    gold = body.format(7, "p") + " assign y = q[7:4] + q[3:0];"
    gate = body.format(4, "p[7:4] + p[3:0]") + " assign y = q;"
    assert isinstance(judge_bodies(ports, gold, gate, as_patch=True), Proved)


@pytest.mark.parametrize(
    ("width", "code", "stays"),
    [(1, "{0} == 3", True), (4, "{0} ^ {0} >> 1", True), (4, "~{0} + 3", False)],
)
def test_a_patch_keeps_a_strobe_or_a_gray_code_registered(width, code, stays):
    ports = f"input clk, rst, output reg [{width - 1}:0] y"
    counter = "reg [3:0] n; wire [3:0] m = rst ? 0 : n + 1; always @(posedge clk) n <= m;"
    gold = f"{counter} always @(posedge clk) y <= {code.format('m')};"
    gate = f"{counter} always @* y = {code.format('n')};"
    assert isinstance(judge_bodies(ports, gold, gate), Proved)
    verdict = judge_bodies(ports, gold, gate, as_patch=True)
    assert "may glitch" in verdict.reason if stays else isinstance(verdict, Proved)


def test_a_gated_clock_is_no_other_domain():
    body = """reg open; reg [7:0] p, q; wire gated = clk & open; assign {{y, z}} = q;
        always @(negedge clk) open <= en;
        always @(posedge clk) p <= p + a;
        always @(posedge gated) q <= {};"""
    verdict = judge_bodies(PORTS, body.format("p * 3"), body.format("p + (p << 1)"), as_patch=True)
    assert isinstance(verdict, Proved)


@pytest.mark.parametrize(
    ("body", "first"),
    [("assign y = {};", "clk"), ("reg [7:0] l; assign y = l; always @* if ({}) l = a;", "rx")],
)
def test_a_forwarded_clock_and_the_enable_of_a_latch_keep_their_gates(body, first):
    gold, gate = (
        body.format(logic) + " assign z = 0;"
        for logic in (f"{first} & en", f"({first} | en) & !({first} ^ en)")
    )
    assert "whose glitches count" in judge_bodies(PORTS, gold, gate).reason


def test_a_patch_adds_no_clock_gate_to_a_design_that_has_none():
    head = "reg [3:0] q; assign {y, z} = q;"
    gold = f"{head} always @(posedge clk) if (en) q <= a;"
    gate = f"""{head} reg held; always @* if (!clk) held = en;
        wire gated = clk & held; always @(posedge gated) q <= a;"""
    assert "gates a clock" in judge_bodies(PORTS, gold, gate, as_patch=True).reason


SIGN = """reg p, q; reg [3:0] s; assign {{y, z}} = {{s, {0}q}};
    always @(posedge clk) begin s <= {1}; p <= {2}; q <= {0}p; end"""


@pytest.mark.parametrize(
    ("beside", "first", "is_free"),
    [
        ("a[2:0] + b[2:0]", "a[3] ^ b[3]", True),
        ("a[2:0] + b[2:0]", "a[3] & b[3]", False),
        ("a[2:0] + b[2:0]", "a[3] ^ rx", False),
        ("a[2:0] + 4'd3", "a[3] ^ b[3]", False),
    ],
)
def test_the_sign_of_a_product_is_no_synchroniser(beside, first, is_free):
    verdict = judge_bodies(PORTS, *(SIGN.format(sign, beside, first) for sign in ("", "~")))
    assert isinstance(verdict, Proved) if is_free else "may cross" in verdict.reason


def test_a_one_hot_state_machine_is_no_synchroniser():
    body = """reg [{top}:0] s; assign y = s == {c} ? a : 0, z = s == {e} ? b : 0;
        always @(posedge clk or negedge rst_n) if (!rst_n) s <= {a}; else case (s)
        {a}: s <= rx ? {b} : {a}; {b}: s <= {c}; {c}: s <= {d}; {d}: s <= {e}; default: s <= {a};
        endcase"""
    gold = body.format(top=4, a=1, b=2, c=4, d=8, e=16)
    verdict = judge_bodies(PORTS, gold, body.format(top=2, a=0, b=1, c=2, d=3, e=4))
    assert isinstance(verdict, Proved), verdict
    row = "reg [4:0] s; always @(posedge clk) s <= {{s[3:0], {0}rx}}; assign {{y, z}} = {0}s[4];"
    assert (
        "synchroniser"
        in judge_bodies(
            PORTS, row.format(""), row.format("").replace("s[", "t[").replace(" s", " t")
        ).reason
    )


def test_the_bit_that_may_glitch_is_named_with_its_register():
    ports = "input clk, input [3:0] a, output [1:0] y"
    body = "reg [3:0] r; always @(posedge clk) r <= {} * 3; assign y = {{{}, ^r}};"
    gold, gate = body.format("a", "r[3]"), body.format("a", "r > 7 || r == 9")
    reason = judge_bodies(ports, gold, gate, as_patch=True).reason
    assert reason.startswith("bit 1 of output y comes straight from the register r[3] ")
