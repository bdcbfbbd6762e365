import pickle
import re

import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.ppa.cost_function import CostFunction, Noise
from rtlevolve.ppa.gains import Gain, Survey
from rtlevolve.ppa.liberty.bundled import bundled_liberty
from rtlevolve.ppa.measure import Checker, Figures
from rtlevolve.ppa.recipes import load_recipes
from rtlevolve.ppa.scorer import Scorer
from rtlevolve.ppa.settings import DelayLimit, ScoreSettings
from rtlevolve.ppa.trial import Trial
from support.scoring import MAC, bundled_without, written

TWO_PRODUCTS = """module top (input [3:0] a, b, c, d, output [7:0] y, output [3:0] z);
    wire [7:0] first, second;
    times u (a, {1'b0, b}, first);
    assign second = a * c;
    assign y = first + second;
    assign z = a & d;
endmodule
module times (input [3:0] p, input [4:0] q, output [7:0] r);
    assign r = p * q;
endmodule
"""
ONE_PRODUCT = TWO_PRODUCTS.replace("{1'b0, b}", "b + 5'd0 + c").replace("first + second", "first")
TWO_RECIPES = ("array", "brisk")


@pytest.fixture(scope="module")
def scorer():
    built = Scorer.of(Design.from_text(TWO_PRODUCTS), ScoreSettings(recipes=TWO_RECIPES))
    return pickle.loads(pickle.dumps(built))


def test_the_default_limit_is_the_smallest_netlists_delay_and_five_percent(scorer):
    by_recipe = scorer.original.details["recipes"]
    assert by_recipe["array"]["area"] < by_recipe["brisk"]["area"]
    assert scorer.original.metrics["area"] == by_recipe["array"]["area"]
    assert scorer.max_delay == pytest.approx(1.05 * by_recipe["array"]["delay"])


def test_a_tighter_limit_picks_a_faster_and_larger_netlist(scorer):
    tight = Scorer.of(scorer.design, ScoreSettings(None, "-1%", "area", TWO_RECIPES))
    assert tight.original.details["recipe"] == "brisk"
    assert tight.original.metrics["area"] > scorer.original.metrics["area"]


def test_an_original_that_misses_the_limit_counts_with_its_fastest_netlist(scorer):
    late = Scorer.of(scorer.design, ScoreSettings(max_delay="100ps", recipes=TWO_RECIPES))
    assert (late.original.details["recipe"], late.original.feasible) == ("brisk", True)
    assert "misses the limit of 0.10" in late.summary


def test_cost_is_traced_to_the_lines_and_modules_that_cause_it(scorer):
    details, metrics = scorer.original.details, scorer.original.metrics
    areas = {line["line"]: line["area"] for line in details["lines"]}
    assert set(list(areas)[:2]) == {4, 9}
    assert 0 < areas[6] < areas[9] / 4
    assert details["modules"]["times"]["area"] == areas[9]
    for metric in ("area", "power"):
        for parts in ([n[metric] for n in details["lines"]], details[f"{metric}_parts"].values()):
            assert sum(parts) == pytest.approx(metrics[metric], rel=1e-3)
    assert details["critical_path"][-1]["line"] in (4, 5, 9)
    assert details["critical_path"][-1]["arrival"] == pytest.approx(metrics["delay"], abs=1e-3)


def test_a_real_gain_is_screened_scored_and_labelled(scorer):
    shared = Design.from_text(ONE_PRODUCT)
    loose = Scorer.of(scorer.design, ScoreSettings(None, "none", "area", TWO_RECIPES))
    quick, full, final = loose.quick(shared), loose.full(shared), loose.final(shared)
    assert quick.cost == full.cost == final.cost < 0.9 * loose.original.cost
    assert "power" not in quick.metrics
    assert 0 < abs(final.metrics["power"] / full.metrics["power"] - 1) < 0.2, "held out"
    assert final.details["gains"]["area"]["label"] == "every recipe"
    assert set(final.details["gains"]["area"]["by_recipe"]) == {*TWO_RECIPES, "stock Yosys"}


def test_a_harmless_reordering_is_no_gain(scorer):
    lines = TWO_PRODUCTS.splitlines(keepends=True)
    lines[2:6] = lines[5:1:-1]
    final = scorer.final(Design.from_text("".join(lines)))
    assert final.details["gains"]["area"]["label"] == "no gain"
    assert final.cost >= scorer.final(scorer.design).cost


def test_a_late_rewrite_falls_back_on_a_faster_recipe(scorer):
    slower = Design.from_text(
        TWO_PRODUCTS.replace("first + second", "first * second + first / second")
    )
    full = scorer.full(slower)
    assert not scorer.quick(slower).feasible
    assert (full.details["recipe"], full.feasible) == ("brisk", False)


def test_falling_back_ends_at_the_first_recipe_in_time(monkeypatch):
    monkeypatch.setattr("rtlevolve.ppa.flow_scorer._FEW_CELLS", 0)
    source = "module top (input [{}:0] a, b, output [63:0] y); assign y = a + b; endmodule"
    settings = ScoreSettings(objective="area", recipes=("array", "balanced", "fast"))
    scorer = Scorer.of(Design.from_text(source.format(47)), settings)
    details = scorer.full(Design.from_text(source.format(62))).details
    in_time = {name: figures["in_time"] for name, figures in details["recipes"].items()}
    assert in_time == {"array": False, "balanced": True}
    assert details["recipe"] == "balanced"


def test_a_library_without_power_tables_gives_no_silent_zero(tmp_path):
    text = re.sub(r"internal_power \(\)", "other ()", bundled_liberty())
    path, design = written(tmp_path, text), Design.from_text(MAC)
    with pytest.raises(InputError, match="no internal_power tables, so power cannot be estimated"):
        Scorer.of(design, ScoreSettings(path))
    by_area = Scorer.of(design, ScoreSettings(path, objective="area", recipes=("array",)))
    assert set(by_area.original.metrics) == {"area", "delay"}
    assert "no internal_power tables" in by_area.notes[0]


def test_a_library_without_flip_flops_is_refused_for_a_design_with_registers(tmp_path):
    path = written(tmp_path, bundled_without("df|edf"))
    with pytest.raises(InputError, match="no usable flip-flop"):
        Scorer.of(Design.from_text(MAC), ScoreSettings(path))


def test_a_design_of_bare_wires_has_a_positive_cost():
    wires = Design.from_text("module top (input a, output y, z); assign y = a, z = 0; endmodule")
    score = Scorer.of(wires, ScoreSettings(recipes=("booth",))).final(wires)
    assert (score.metrics["area"], score.metrics["delay"]) == (0, 0)
    assert score.cost > 0


@pytest.mark.parametrize(
    ("typed", "limit"),
    [(None, 10.5), (" + 10 %", 11), ("-5%", 9.5), ("2 NS", 2), ("500MHz", 2), ("None", None)],
)
def test_delay_limits_are_read_as_people_type_them(typed, limit):
    assert DelayLimit.parse(typed).resolve(10) == pytest.approx(limit)


@pytest.mark.parametrize("typed", ["2", "105%", "0ns", "+1ns", "-100%", "fast", "", "nan%"])
def test_a_doubtful_delay_limit_is_refused(typed):
    with pytest.raises(InputError, match="--max-delay cannot be"):
        DelayLimit.parse(typed)


ORIGINAL = {"hot": Figures(100, 5, 200), "cool": Figures(101, 5, 100)}


def test_under_both_neither_figure_may_get_worse_beyond_noise():
    cost_function = CostFunction("both", None, ORIGINAL, Noise(0.01, 0.01, 0.02))
    assert cost_function.score("hot", Figures(50, 5, 203)).feasible
    assert cost_function.score("hot", Figures(50, 5, 210)).details["faults"] == [
        "its power is 5.0% worse"
    ]
    assert not cost_function.score("hot", Figures(102, 5, 50)).feasible


def test_tipping_the_choice_to_a_cooler_recipe_earns_nothing():
    cost_function = CostFunction("both", None, ORIGINAL)
    tipped = cost_function.score("cool", Figures(100, 5, 100))
    assert tipped.cost == cost_function.score("hot", ORIGINAL["hot"]).cost


@pytest.mark.parametrize(
    ("hot", "cool", "reordered", "label"),
    [
        (90, 90, 90, "every recipe"),
        (90, 101, 90, "some recipes"),
        (99.5, 50, 99.5, "no gain"),
        (98, 90, 101, "no gain"),
        (110, 120, 110, "worse"),
    ],
)
def test_a_gain_is_labelled_by_how_far_it_holds(hot, cool, reordered, label):
    before = Survey(ORIGINAL, "hot", [ORIGINAL["hot"]] * 2)
    areas = {"hot": Figures(hot, 5), "cool": Figures(cool, 5)}
    after = Survey(areas, "hot", [areas["hot"], Figures(reordered, 5)])
    assert Gain.between(before, after, "area", 0.01).label == label


def test_in_haste_a_slow_recipe_drops_out_with_those_after_it(tmp_path, scorer):
    design = Design.from_text(MAC)
    stalls = written(tmp_path, "exec -- sleep 600\n", "stalls.ys")
    first, *slow = load_recipes(["logic", stalls, "array"])
    checker = Checker(scorer.synthesiser.plain(design), scorer.activity.checking)
    trial = Trial(design, scorer.synthesiser, checker)
    trial.run([first])
    trial.run_in_haste(slow, trial.seconds("logic") + 0.1)
    trial.run(slow)
    assert list(trial.outcomes) == ["logic"]
    assert "recipe array dropped out: it is too slow for this --time" in trial.notes()


def test_haste_never_drops_a_recipe_that_may_be_the_smallest():
    scorer = Scorer.of(Design.from_text(MAC), ScoreSettings(patience=1e-3, flow="portfolio"))
    assert {"booth", "array", "balanced", "logic"} == scorer.original.details["recipes"].keys()
    last = scorer.final(scorer.design).details
    assert last["stock"] is None
    assert "recipe stock Yosys dropped out: it is too slow for this --time" in last["notes"]
