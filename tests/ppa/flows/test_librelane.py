import pytest

from rtlevolve.hdl.design import Design
from rtlevolve.ppa.cost_function import CostFunction
from rtlevolve.ppa.flow_scorer import FlowScorer
from rtlevolve.ppa.flows import open_flow
from rtlevolve.ppa.flows.librelane import Synthesis
from rtlevolve.ppa.flows.project import Project
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.ppa.scorer import Scorer
from rtlevolve.ppa.settings import ScoreSettings
from rtlevolve.ppa.synthesis import Synthesiser
from rtlevolve.ppa.trial import Trial
from rtlevolve.ppa.tuning import tune
from support.scoring import MAC, written

GATED = {"SYNTH_CLOCKGATE_MIN_WIDTH": 4, "SYNTH_CLOCKGATE_POSEDGE_ICG": "dlclkp_1/GATE/CLK/GCLK"}
HOLDER = """module top (input clk, en, input [15:0] d, output reg [15:0] q);
  always @(posedge clk) if (en) q <= d;
endmodule
"""
CONFIG = '{\n  "DESIGN_NAME": "top",\n  "CLOCK_PERIOD": 10,\n  "CLOCK_PORT": "clk"\n}\n'


@pytest.mark.parametrize(
    "changes", [{}, {"SYNTH_STRATEGY": "DELAY 4", "SYNTH_MUL_BOOTH": True, **GATED}]
)
def test_the_open_flow_gives_the_cells_that_librelane_gives(changes):
    design, library = Design.from_text(MAC), load_library()
    project = Project.load(design, library).with_settings(changes)
    ours = Synthesiser(library).mapped(design, open_flow.recipe(project))
    theirs = Synthesiser(library).produced(design, Synthesis(project)).circuit
    assert sorted(ours.netlist.kinds) == sorted(theirs.netlist.kinds)
    assert ("dlclkp_1" in theirs.netlist.kinds) == bool(changes)


@pytest.fixture(scope="module")
def configured(tmp_path_factory):
    config = written(tmp_path_factory.mktemp("chip"), CONFIG, "config.json")
    return Scorer.of(Design.from_text(HOLDER), ScoreSettings(flow="open", flow_config=config))


def test_the_configs_clock_comes_with_librelanes_own_constraints(configured):
    figures = configured.figures(configured.design)["open"]
    assert configured.max_delay == 10
    assert figures.slack == pytest.approx(10 - figures.delay)
    assert 2 + 0.25 < figures.delay < 4, "a fifth of the period is outside, besides the uncertainty"


def test_settings_that_gain_become_a_patch_to_the_config_and_the_new_baseline(configured):
    tuned, tuning = tune(configured)
    assert tuning.changes == GATED
    assert tuning.text == CONFIG.replace(
        '  "CLOCK_PORT"',
        '  "SYNTH_CLOCKGATE_MIN_WIDTH": 4,\n'
        '  "SYNTH_CLOCKGATE_POSEDGE_ICG": "dlclkp_1/GATE/CLK/GCLK",\n  "CLOCK_PORT"',
    )
    assert tuning.after.area < 0.8 * tuning.before.area
    assert tuning.gain > 0.1
    assert tuned.compare(tuned.design).flows[0].after == tuning.after
    assert (configured.flows[0].gates_clocks, tuned.flows[0].gates_clocks) == (False, True)


def test_with_no_config_settings_are_only_advice():
    scorer = Scorer.of(Design.from_text(HOLDER), ScoreSettings(flow="open", max_delay="none"))
    same, tuning = tune(scorer)
    assert same is scorer
    assert (tuning.config, tuning.text) == (None, None)
    assert "setting SYNTH_CLOCKGATE_MIN_WIDTH to 4" in tuning.advice
    assert "estimate" not in tuning.advice


def test_advice_on_a_slow_flow_is_estimated_and_says_so():
    scorer = Scorer.of(Design.from_text(HOLDER), ScoreSettings(flow="open", max_delay="none"))
    exact = tune(scorer)[1]
    scorer.judges[0].seconds = {"AREA 0": 500.0}
    estimated = tune(scorer, 600)[1]
    assert estimated.changes == exact.changes
    assert estimated.gain == pytest.approx(exact.gain, abs=0.05)
    assert "by a quick estimate" in estimated.advice


GATED_PRODUCT = """module top (input clk, en, input signed [7:0] a, b, output reg signed [19:0] q);
  always @(posedge clk) if (en) q <= a * b;
endmodule
"""


def test_settings_that_pay_are_confirmed_together_with_no_time_spent_on_noise(
    tmp_path, monkeypatch
):
    config = written(tmp_path, '{"DESIGN_NAME": "top"}', "config.json")
    settings = ScoreSettings(flow="open", flow_config=config, objective="area", max_delay="none")
    scorer, run, start = Scorer.of(Design.from_text(GATED_PRODUCT), settings), [], FlowScorer.of

    def recorded(flow, *others, **named):
        run.append(flow.methods[0].script)
        return start(flow, *others, **named)

    monkeypatch.setattr(FlowScorer, "of", recorded)
    monkeypatch.setattr(Trial, "reordered", lambda *_: pytest.fail("the noise was measured"))
    _, tuning = tune(scorer)
    assert tuning.changes.items() >= {"SYNTH_MUL_BOOTH": True, **GATED}.items()
    assert "booth" in run[0]
    assert "clockgate" in run[0]
    assert tuning.after.area < 0.8 * tuning.before.area


def test_both_delay_limits_stay_those_of_the_design_as_it_came(tmp_path):
    config = written(tmp_path, '{"DESIGN_NAME": "top"}', "config.json")
    settings = ScoreSettings(flow="open", flow_config=config, objective="area")
    scorer = Scorer.of(Design.from_text(HOLDER), settings)
    tuned, tuning = tune(scorer)
    assert tuning.after.delay != pytest.approx(tuning.before.delay, rel=0.02)
    assert tuned.max_delay == pytest.approx(1.05 * tuning.before.delay)
    assert tuned.judges[0].fastest_allowed == pytest.approx(1.05 * tuning.before.fastest_delay)


def test_gating_is_on_for_edits_that_may_use_it_and_is_delivered_only_if_one_does(tmp_path):
    text = HOLDER.replace("clk, en,", "clk, rst, en,")
    reset_first = Design.from_text(text.replace("if (en)", "if (rst) q <= 0; else if (en)"))
    edited = Design.from_text(text.replace("if (en) q <= d", "if (rst || en) q <= rst ? 0 : d"))
    config = written(tmp_path, '{"DESIGN_NAME": "top"}', "config.json")
    settings = ScoreSettings(flow="open", flow_config=config, objective="area")
    tuned, tuning = tune(Scorer.of(reset_first, settings))
    assert tuning.after.area == tuning.before.area
    assert tuned.full(edited).cost < 0.9 * tuned.original.cost
    assert tuning.needed_by([edited]).changes == GATED
    assert tuning.needed_by([reset_first]) is None


@pytest.mark.parametrize(("misses", "strategies"), [(False, 1), (True, 3)])
def test_a_slow_flow_tries_other_strategies_only_to_mend_a_miss(
    tmp_path, monkeypatch, misses, strategies
):
    config = written(tmp_path, '{"DESIGN_NAME": "top"}', "config.json")
    settings = ScoreSettings(flow="open", flow_config=config, objective="area", max_delay="none")
    scorer, run, start = Scorer.of(Design.from_text(HOLDER), settings), set(), FlowScorer.of
    judge = scorer.judges[0]
    judge.seconds = {"AREA 0": 50.0}

    def recorded(flow, *others, **named):
        run.add(flow.methods[0].name)
        return start(flow, *others, **named)

    monkeypatch.setattr(FlowScorer, "of", recorded)
    monkeypatch.setattr(
        CostFunction, "in_time", lambda _, f: not misses or f.area >= judge.original.counted.area
    )
    assert (tune(scorer, 600)[1] is None) == misses
    assert len(run - {"stand-in"}) == strategies
