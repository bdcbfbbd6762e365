"""A rewrite must hold from every start: by reset, from declared values, and with no reset."""

import pytest

from rtlevolve.equiv.verdict import Different, Proved, Refused
from support.equivalence import judge, judge_bodies, module

PORTS = "input clk, rst, en, input [3:0] a, b, output [7:0] y"
COUNTER = """reg [{top}:0] n{value}; assign y = n;
    always @(posedge clk) if (rst || n == 9) n <= 0; else n <= n + 1;"""
WINDOW = """reg [3:0] p, q, r;
    always @(posedge clk) if (rst) {p, q, r} <= 0; else if (en) {p, q, r} <= {a, p, q};"""
SUMMED = WINDOW + "assign y = p + q + r;"
RUNNING = f"""{WINDOW} reg [5:0] s; assign y = s;
    always @(posedge clk) if (rst) s <= 0; else if (en) s <= s + a - r;"""


@pytest.mark.parametrize("events", ["", "or posedge rst"])
def test_declared_values_are_a_start_beside_reset(events):
    gold = f"""reg stopped = 0; assign y = stopped ? 0 : a;
        always @(posedge clk {events}) if (rst) stopped <= 1; else if (&b) stopped <= 1;"""
    verdict = judge_bodies(PORTS, gold, "assign y = 0;")
    assert isinstance(verdict, Different)
    assert "of a start with no reset" in verdict.reason


@pytest.mark.parametrize("beside", ["", "reg t = 0; always @(posedge clk) t <= !t;"])
@pytest.mark.parametrize("as_patch", [False, True])
def test_a_counter_narrows_beside_declared_values(beside, as_patch):
    counter = COUNTER.replace("y = n", "y = n ^ t") + beside if beside else COUNTER
    gold, gate = (counter.format(top=top, value="" if beside else " = 0") for top in (7, 3))
    verdict = judge_bodies(PORTS, gold, gate, as_patch=as_patch)
    assert "and with none, from the declared power-up values" in verdict.describe()


def test_a_declared_value_stays_although_no_output_shows_it():
    body = """reg v = 0; reg [3:0] d{}; assign y = d & {{4{{v}}}};
        always @(posedge clk) begin v <= en; if (en) d <= a; end"""
    verdict = judge_bodies(PORTS, body.format(" = 0"), body.format(""))
    assert verdict == Refused("the rewrite drops the declared value of d")


def test_a_patch_may_not_trade_a_reset_for_a_declared_value_which_a_chip_ignores():
    body = "reg [3:0] k = 0; assign y = k; always @(posedge clk) k <= rst ? {} : k ^ a[1:0];"
    gold, gate = body.format("0"), body.format("k & 12")
    assert isinstance(judge_bodies(PORTS, gold, gate), Proved)
    assert isinstance(judge_bodies(PORTS, gold, gate, as_patch=True), Different)


def test_an_output_that_the_reset_holds_off_is_compared_before_the_first_edge():
    body = "reg p, q; always @(posedge clk) {{p, q}} <= rst ? 0 : {{en, !en}}; assign y = {};"
    gold = body.format("p && (!rst || !q)")
    assert isinstance(judge_bodies(PORTS, gold, body.format("p"), resets=["rst"]), Proved)
    gold = body.format("p && q && !rst")
    verdict = judge_bodies(PORTS, gold, body.format("p && q"), resets=["rst"])
    assert "the reset sets y at once in the original" in verdict.reason


def test_a_patch_needs_no_reset_where_the_original_flushes_itself():
    head = "reg [3:0] p; always @(posedge clk) p <= rst ? 0 : a + b;"
    gold = f"{head} assign y = p;"
    gate = f"{head} reg s, t; always @(posedge clk) {{s, t}} <= rst ? 0 : ~{{s, t}};"
    gate += "assign y = s == t ? p : 0;"
    assert isinstance(judge_bodies(PORTS, gold, gate), Proved)
    assert "say so with --reset rst" in judge_bodies(PORTS, gold, gate, as_patch=True).reason
    assert isinstance(judge_bodies(PORTS, gold, gate, as_patch=True, resets=["rst"]), Proved)


def test_a_running_sum_is_not_taken_to_start_right():
    gold, gate = (module(PORTS, body).replace("rst", "clear") for body in (SUMMED, RUNNING))
    verdict = judge(gold, gate, as_patch=True)
    assert "what a register held at power-up" in verdict.reason
    assert verdict.at_power_up
    assert not judge(gold, gold.replace("q + r", "q - r"), as_patch=True).at_power_up


@pytest.mark.parametrize("load", ["en", "en && !busy"])
def test_a_register_that_loads_with_its_sources_may_move(load):
    head = f"reg busy; always @(posedge clk) busy <= {load}; wire go = {load};"
    gold = "reg [3:0] p, q; always @(posedge clk) if (go) {p, q} <= {a, b}; assign y = p + q;"
    gate = "reg [4:0] s; always @(posedge clk) if (go) s <= a + b; assign y = s;"
    assert isinstance(judge_bodies(PORTS, head + gold, head + gate, as_patch=True), Proved)


def test_a_reset_that_an_instance_ties_off_is_not_relied_on():
    gold, gate = (
        COUNTER.format(top=7, value="").replace("== 9", test) for test in (">= 9", "== 9")
    )
    chip = "module chip(input clk, rst); top u(.clk(clk), .rst({})); endmodule"
    assert isinstance(judge_bodies(PORTS, gold, gate, chip.format("rst")), Proved)
    assert isinstance(judge_bodies(PORTS, gold, gate, chip.format("1'b0")), Different)


def test_an_asynchronous_input_that_is_not_named_as_a_reset_may_never_come():
    ports = PORTS.replace("rst", "fault")
    gold = """reg tripped; assign y = tripped ? 0 : a;
        always @(posedge clk or posedge fault) if (fault) tripped <= 1; else tripped <= tripped;"""
    assert not isinstance(judge_bodies(ports, gold, "assign y = 0;", as_patch=True), Proved)
    counter = """reg [{}:0] n; assign y = n; always @(posedge clk or posedge fault)
        if (fault) n <= 0; else n <= n == 9 ? 0 : n + 1;"""
    verdict = judge_bodies(ports, counter.format(7), counter.format(3), as_patch=True)
    assert isinstance(verdict, Proved)


@pytest.mark.parametrize(("enable", "is_safe"), [("if (en)", False), ("", True)])
def test_a_moved_register_may_not_stay_wrong_from_zero(enable, is_safe):
    gold = (
        f"reg [3:0] p, q; always @(posedge clk) {enable} {{p, q}} <= {{a, b}}; assign y = ~(p & q);"
    )
    gate = f"reg [3:0] s; always @(posedge clk) {enable} s <= ~(a & b); assign y = {{4'hf, s}};"
    verdict = judge_bodies(PORTS, gold, gate, as_patch=True)
    assert isinstance(verdict, Proved) if is_safe else "power up at zero" in verdict.reason


@pytest.mark.parametrize(
    ("logic", "is_safe"), [("{q == 1, q == 2}", False), ("{^q, q[0] & q[1]}", True)]
)
def test_a_moved_register_may_not_power_up_in_a_code_that_control_logic_never_gives(logic, is_safe):
    ports = "input clk, en, input [3:0] a, output logic [1:0] y"
    sides = (
        f"logic [3:0] q; always @(posedge clk) if (en) q <= a; assign y = {logic};",
        f"always @(posedge clk) if (en) y <= {logic.replace('q', 'a')};",
    )
    assert isinstance(judge_bodies(ports, *sides, path="top.sv"), Proved)
    assert isinstance(judge_bodies(ports, *sides, path="top.sv", as_patch=True), Proved) == is_safe
