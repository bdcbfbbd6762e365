from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlevolve.hdl.design import Design
from rtlevolve.ppa.cost_function import CostFunction, Noise
from rtlevolve.ppa.gains import area_on_curve
from rtlevolve.ppa.measure import Figures
from rtlevolve.ppa.scorer import Scorer
from rtlevolve.ppa.settings import ScoreSettings
from rtlevolve.ppa.verdict import objection

DESIGNS = Path(__file__).with_name("designs")
SELECTING = """module top (input s, input [3:0] a, b, c, d, output [7:0] y);
  wire [7:0] p = a * b, q = c * d;
  assign y = {8{s}} & p | {8{!s}} & q;
endmodule
"""
SUM = "module top (input [15:0] a, b, output [15:0] y);\n  assign y = a + b;\nendmodule\n"
CHAINED = """module top (input [15:0] a, b, output [15:0] y);
  wire [16:0] carry;
  assign carry[0] = 0;
  for (genvar i = 0; i < 16; i = i + 2)
    assign {carry[i+2], y[i+:2]} = a[i+:2] + b[i+:2] + carry[i];
endmodule
"""
RIPPLE = """module top (input [15:0] a, b, output reg [15:0] y);
  integer i;
  reg carry;
  always @* begin
    carry = 0;
    for (i = 0; i < 16; i = i + 1) begin
      y[i] = a[i] ^ b[i] ^ carry;
      carry = a[i] ^ b[i] ? carry : a[i];
    end
  end
endmodule
"""


def design(name, top):
    return Design.from_text((DESIGNS / name).read_text(), top)


def test_with_no_flow_named_a_gain_in_one_must_cost_nothing_in_the_other():
    scorer = Scorer.of(
        Design.from_text(SELECTING), ScoreSettings(max_delay="none", objective="area")
    )
    shared = Design.from_text(
        SELECTING.replace("a * b, q = c * d", "(s ? a : c) * (s ? b : d), q = p")
    )
    assert scorer.full(shared, scorer.original).cost < 0.8 * scorer.original.cost
    assert scorer.objection(shared) is None
    comparison = scorer.compare(shared)
    portfolio, open_flow = comparison.flows
    assert [flow.name for flow in comparison.winners] == ["portfolio", "open"]
    assert comparison.gain == pytest.approx(1 - portfolio.after.area / portfolio.before.area)
    assert scorer.final(shared).metrics == portfolio.after.metrics
    assert scorer.figures(shared)["open"].metrics == open_flow.after.metrics
    regretted = replace(comparison, flows=(portfolio, replace(open_flow, losses=("it grows",))))
    assert (regretted.gain, regretted.why_not) == (0, "in the open flow, it grows")
    larger = Design.from_text(SELECTING.replace("c * d", "c * d + a"))
    assert scorer.objection(larger).startswith("in the open flow, its area is")
    assert not scorer.quick(larger, scorer.original).feasible


def test_a_slow_flows_noise_is_measured_only_for_a_gain_that_may_be_luck(monkeypatch):
    settings = ScoreSettings(flow="open", max_delay="none", objective="area", patience=60)
    scorer = Scorer.of(Design.from_text(SELECTING), settings)
    scorer.judges[0].seconds = {"AREA 0": 50.0}
    shared = Design.from_text(
        SELECTING.replace("a * b, q = c * d", "(s ? a : c) * (s ? b : d), q = p")
    )
    clear = scorer.final(shared).details
    assert clear["noise"]["area"] == 0.01
    assert any("is not measured" in note for note in clear["notes"])
    assert scorer.luck_seconds == 2 * 4 * 50
    monkeypatch.setattr("rtlevolve.ppa.verdict.CLEAR_GAIN", 0.9)
    doubted = scorer.final(shared).details
    assert doubted["noise"]["area"] != 0.01
    assert not any("is not measured" in note for note in doubted["notes"])


def test_noise_excuses_no_more_than_a_tenth_of_the_open_flows_delay():
    # Mapping for area makes the slower netlist of the plain sum.
    scorer = Scorer.of(Design.from_text(RIPPLE), ScoreSettings(objective="area"))
    open_flow, slower = scorer.judges[1], Design.from_text(SUM)
    open_flow.stated_noise = 5.0
    assert open_flow.checked(slower).counted.delay > 1.1 * open_flow.original.counted.delay
    assert objection(open_flow, slower).startswith("its delay, ")


def test_the_default_limit_binds_the_fastest_attainable_delay_too():
    # With adder cells, both give the same small netlist. Only the sum can be built fast.
    scorer = Scorer.of(Design.from_text(SUM), ScoreSettings(flow="portfolio", objective="area"))
    chained = Design.from_text(CHAINED)
    assert scorer.full(chained).cost <= scorer.original.cost
    assert "its fastest attainable delay is" in scorer.objection(chained)


def test_a_full_score_is_the_real_flows_and_says_how_far_it_misses_timing():
    scorer = Scorer.of(Design.from_text(SUM), ScoreSettings(flow="open", objective="area"))
    chained = Design.from_text(CHAINED)
    score, real = scorer.full(chained), scorer.figures(chained)["open"]
    assert score.metrics["area"] == real.area == pytest.approx(score.cost)
    assert not score.feasible
    assert score.details["time_used"] == pytest.approx(real.delay / scorer.max_delay)
    assert scorer.original.details["time_used"] == pytest.approx(1 / 1.05)


def test_a_clock_is_met_by_a_netlist_between_the_smallest_and_the_fastest():
    settings = ScoreSettings(flow="portfolio", objective="area", clock_period="2.5")
    scorer = Scorer.of(Design.from_text(SUM), settings)
    figures = scorer.compare(scorer.design).flows[0].before
    areas = sorted(point.area for point in figures.curve)
    assert len(areas) == 9
    assert areas[0] < figures.area == min(p.area for p in figures.curve if p.delay <= 2.5)
    assert 0 <= figures.slack == pytest.approx(2.5 - figures.delay)


def test_a_design_that_misses_its_clock_gains_by_coming_nearer():
    settings = ScoreSettings(max_delay="5.5ns", recipes=("logic",))
    scorer, tree = Scorer.of(design("pool.v", "pool"), settings), design("pool_tree.v", "pool")
    score = scorer.full(tree, scorer.original)
    assert score.feasible
    assert score.cost < scorer.original.cost / 2
    (flow,) = scorer.compare(tree).flows
    assert flow.before.slack < 0 < flow.after.slack
    assert flow.gain == pytest.approx(1 - flow.after.delay / flow.before.delay)


def test_a_late_input_may_not_be_sent_through_the_multiplier():
    original = design("mac.v", "mac")
    isolated = Design.from_text(
        original.texts["top.v"].replace("a * w", "(en ? a : 8'sd0) * w"), "mac"
    )
    free = ScoreSettings(objective="power", recipes=("array",))
    timed = Scorer.of(original, replace(free, sdc=DESIGNS / "late_en.sdc"))
    assert timed.figures(original)["recipes"].slack > 0
    assert "over the limit of 10.00" in timed.objection(isolated)
    (slower,) = Scorer.of(original, free).compare(isolated).slower_inputs
    assert slower.port == "en"
    assert slower.after > 4 * slower.before


def test_under_the_objective_delay_the_fastest_netlist_counts():
    settings = ScoreSettings(objective="delay", recipes=("logic", "brisk"))
    scorer = Scorer.of(Design.from_text(RIPPLE), settings)
    (flow,) = scorer.compare(Design.from_text(SUM)).flows
    assert (flow.after.recipe, scorer.max_delay) == ("brisk", None)
    assert flow.gain == pytest.approx(1 - flow.after.delay / flow.before.delay)
    assert flow.gain > 0.2


def test_luck_in_delay_earns_nothing_where_the_original_is_late():
    original = {"only": Figures(100, 10)}
    cost_function = CostFunction("area", 5, original, Noise(delay=0.04), towards_limit=True)
    costs = [
        cost_function.score("only", Figures(100, delay)).cost for delay in (10, 9.7, 10.3, 9, 5)
    ]
    assert costs[0] == costs[1] == costs[2] > 2 * costs[3] > costs[4] == 100
    assert not cost_function.score("only", Figures(50, 10.5)).feasible


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.builds(Figures, st.integers(1, 50), st.integers(1, 50)), min_size=1),
    st.integers(1, 50),
)
def test_the_curve_falls_with_delay_and_lies_under_each_netlist_in_time(netlists, delay):
    area = area_on_curve(netlists, delay)
    assert min(one.area for one in netlists) <= area
    assert all(area <= one.area for one in netlists if one.delay <= delay)
    assert area_on_curve(netlists, delay + 1) <= area + 1e-9


def test_meeting_the_clock_with_a_smaller_netlist_earns_its_lower_power():
    original = {"fast": Figures(200, 3, 200), "small": Figures(100, 9, 100)}
    score = CostFunction("both", 5, original).score("small", Figures(100, 4, 104))
    assert score.feasible
    assert score.cost == pytest.approx((100 * 104) ** 0.5)


def test_a_path_of_several_cycles_may_have_more_slack_than_a_period(tmp_path):
    (sdc := tmp_path / "slow.sdc").write_text(
        "create_clock -name c -period 10\nset_input_delay 0 -clock c [all_inputs]\n"
        "set_output_delay 0 -clock c [all_outputs]\nset_multicycle_path 3 -to [all_outputs]\n"
    )
    scorer = Scorer.of(Design.from_text(SUM), ScoreSettings(sdc=sdc, recipes=("logic",)))
    assert 20 < scorer.figures(scorer.design)["recipes"].slack < 30
