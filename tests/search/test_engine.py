import pytest

from rtlevolve.core.candidate import Accepted, Candidate, Score, Step
from rtlevolve.core.errors import InputError
from rtlevolve.core.rebase import apply_chain
from rtlevolve.optimize.budget import Budget
from rtlevolve.report.series import ideas_of, title_of
from support.knobs import FILE, Dice, Judge, Table, many, score, search, setting, start, values


def trail(result):
    return [(trial.title, trial.stage, trial.cost) for trial in result.history]


def test_gains_found_side_by_side_end_up_together():
    names = [f"k{number}" for number in range(12)]
    result = search(many(), [Table([(name, 1) for name in names])])
    assert values(result.best) == dict.fromkeys(names, "1")
    assert result.stopped == "exhausted"
    assert result.candidates <= 12 + 4
    edits = [step.edit for step in result.best.steps]
    assert apply_chain(edits, result.start.texts) == result.best.texts


def test_the_last_candidate_merges_what_the_others_gained():
    result = search(start(a=90, b=90, c=90), [Table([(n, 1) for n in "abc"])], candidates=4)
    assert values(result.best) == dict.fromkeys("abc", "1")


@pytest.mark.parametrize("method", ["climb", "islands"])
def test_a_seed_gives_the_same_run_on_any_number_of_workers(method):
    runs = [
        search(many(), [Dice()], Judge(jitter), candidates=150, jobs=jobs, method=method, seed=3)
        for jobs, jitter in [(0, 0), (2, 0.004)]
    ]
    assert trail(runs[0]) == trail(runs[1])
    assert runs[0].best == runs[1].best
    assert all(run.repeatable and run.stopped == "candidates" for run in runs)
    assert runs[0].candidates == 150
    assert trail(search(many(), [Dice()], candidates=150, method=method)) != trail(runs[0])


def test_a_refuted_edit_is_not_tried_again_on_each_new_best():
    judge = Judge()
    rows = [("k0", "wrong"), *((f"k{number}", 1) for number in range(1, 12))]
    search(many(), [Table(rows)], judge)
    assert judge.tried.count(["Set k0 to wrong"]) == 1


def test_an_edit_that_lost_waits_until_nothing_new_is_left():
    judge = Judge()
    rows = [("k0", 5000), *((f"k{number}", 1) for number in range(1, 12))]
    search(many(), [Table(rows)], judge)
    assert judge.tried[-1] == ["Set k0 to 5000"]
    assert judge.tried.count(["Set k0 to 5000"]) == 2


def test_origins_that_pay_get_more_of_the_budget():
    knobs = start(**{f"k{number}": 900 for number in range(80)})
    rows = [(f"k{n}", 1, "good") if n % 2 else (f"k{n}", 5000, "bad") for n in range(80)]
    runs = [search(knobs, [Table(rows)], candidates=40, seed=seed).origins for seed in range(4)]
    good, bad = (sum(origins[name].tried for origins in runs) for name in ("good", "bad"))
    assert good > 2 * bad


def test_a_step_that_gains_nothing_can_open_the_way_to_one_that_does():
    class Unlock:
        name = "unlock"

        def propose(self, request):
            row = ("b", 1) if values(request.parent)["a"] == "55" else ("a", 55)
            return [] if request.round else [(setting(request.parent.texts, *row),)]

    assert values(search(start(a=50, b=90), [Unlock()]).best) == {"a": "55", "b": "1"}


def test_the_better_rewrite_of_a_place_wins_although_it_is_offered_last():
    class Once(Table):
        def propose(self, request):
            now = values(request.parent)
            return Table([row for row in self.rows if now[row[0]] == "900"]).propose(request)

    rows = [("k0", 800), *((f"k{number}", 500) for number in range(1, 12)), ("k0", 1)]
    result = search(many(), [Once(rows)])
    assert result.best.score.cost == 1000 + 1 + 11 * 500


def test_a_candidate_that_fails_confirmation_falls_but_the_other_gains_stay():
    rows = [("b", "flaky"), ("a", 1), ("c", 1)]
    result = search(start(a=50, b=90, c=70), [Table(rows)])
    assert values(result.best) == {"a": "1", "b": "90", "c": "1"}
    assert all("flaky" not in candidate.texts[FILE] for candidate in result.front)
    assert "the testbench failed" in result.notices[0]


def test_a_candidate_outside_the_limits_is_never_delivered():
    result = search(start(a=50, b=90), [Table([("b", "late"), ("a", 40)])])
    assert values(result.best) == {"a": "40", "b": "90"}


def test_a_start_outside_the_limits_gives_way_to_a_costlier_one_inside():
    assert values(search(start(a=5, b="late"), [Table([("b", 700)])]).best)["b"] == "700"


def test_a_gain_below_the_least_is_no_gain():
    assert not search(start(a=50), [Table([("a", 49)])], least_gain=0.01).improved


def test_the_same_text_is_evaluated_once():
    judge = Judge()
    result = search(start(a=50), [Table([("a", 1)]), Table([("a", 1, "other")], "twin")], judge)
    assert (len(judge.tried), result.duplicates) == (1, 1)


def test_rules_cannot_edit_outside_the_markers():
    text = "a = 50\n# EVOLVE-BLOCK-START\nb = 50\n# EVOLVE-BLOCK-END\n"
    result = search(start(text), [Table([("a", 1), ("b", 1)])])
    assert (values(result.best), result.candidates) == ({"a": "50", "b": "1"}, 1)


def test_an_evaluator_cannot_edit_outside_the_markers_either():
    class Meddler(Judge):
        def evaluate(self, parent, proposal, bar):
            edit = setting(parent.texts, "a", 1)
            texts = edit.apply(parent.texts)
            return Accepted(Candidate(texts, score(texts), (Step(edit, {}, None),)))

    text = "a = 50\n# EVOLVE-BLOCK-START\nb = 50\n# EVOLVE-BLOCK-END\n"
    assert search(start(text), [Table([("b", 1)])], Meddler()).rejections == {"fence": 1}


def test_unpaired_markers_are_refused():
    with pytest.raises(InputError, match=r"knobs\.txt:2"):
        search(start("a = 5\n# EVOLVE-BLOCK-END\n"), [Dice()])


def test_a_cost_that_is_not_a_number_is_rejected():
    class Broken(Judge):
        def evaluate(self, parent, proposal, bar):
            return Accepted(Candidate(proposal[0].apply(parent.texts), Score(float("nan"), {})))

    assert search(start(a=5), [Table([("a", 1)])], Broken()).rejections == {"score": 1}


def test_a_mutator_that_fails_is_reported_and_the_others_go_on():
    result = search(start(a=50), [Table([("missing", 1)], "broken"), Table([("a", 1)])])
    assert values(result.best) == {"a": "1"}
    (crash,) = result.crashes
    assert crash.startswith("the mutator 'broken' failed: KeyError: 'missing'")


def test_the_front_holds_each_trade_off_and_nothing_beaten():
    result = search(start(a=10, b=10), [Table([("a", 1), ("a", 20), ("b", 1)])], method="islands")
    assert [tuple(values(candidate).values()) for candidate in result.front] == [
        ("1", "1"),
        ("10", "1"),
        ("20", "1"),
    ]


def test_progress_tells_of_every_candidate():
    seen = []
    result = search(many(), [Dice()], progress=seen.append, candidates=30)
    assert [progress.trial for progress in seen if progress.trial] == list(result.history)
    assert seen[-1].best == result.best.score


def test_a_run_stops_on_time_and_says_that_it_may_not_repeat():
    result = search(many(), [Dice()], Judge(jitter=0.01), seconds=0.2)
    assert (result.stopped, result.repeatable) == ("time", False)


def test_no_candidates_means_no_work():
    judge = Judge()
    assert search(many(), [Dice()], judge, candidates=0).stopped == "candidates"
    assert not judge.tried


def test_a_mutator_that_never_leaves_the_fenced_text_is_given_up():
    text = "a = 50\n# EVOLVE-BLOCK-START\n# EVOLVE-BLOCK-END\n"

    class Endless:
        name = "endless"

        def propose(self, request):
            return [(setting(request.parent.texts, "a", request.seed),)]

    assert search(start(text), [Endless()], candidates=5).stopped == "exhausted"


def test_an_overtaken_candidate_is_searched_too_before_the_run_is_called_dry():
    class Fork:
        name = "fork"

        def propose(self, request):
            rows = {"900": [("a", 100), ("a", 800)], "800": [("b", 1)]}
            return Table(rows.get(values(request.parent)["a"], [])).propose(request)

    assert values(search(start(a=900, b=900), [Fork()]).best) == {"a": "100", "b": "1"}


@pytest.mark.parametrize("seed", range(3))
def test_proposals_are_tried_in_their_order_until_there_are_results(seed):
    judge, rows = Judge(), [(f"k{number}", 1, f"rule{number}") for number in range(12)]
    search(many(), [Table(rows)], judge, candidates=4, seed=seed)
    assert judge.tried[:3] == [[f"Set k{number} to 1"] for number in range(3)]


@pytest.mark.parametrize(("names", "stopped"), [("a", "exhausted"), ("abc", "time")])
def test_time_is_kept_back_only_for_a_leader_of_several_steps(names, stopped):
    table = Table([(name, 1) for name in names])
    budget = Budget(seconds=1000)

    def kept_back(leader):
        return 100 * budget.for_delivering(len(leader.steps), reordering=0)

    result = search(start(a=5, b=5, c=5), [table], seconds=1000, kept_back=kept_back)
    assert (result.stopped, values(result.best)["a"]) == (stopped, "1")


def test_edits_that_each_gain_too_little_are_tried_as_one():
    table = Table([("a", 4), ("b", 4), ("c", 4), ("d", 6)])
    result = search(start(a=10, b=10, c=10, d=5), [table], least_gain=0.012, slack=0)
    assert values(result.best) == {"a": "4", "b": "4", "c": "4", "d": "5"}
    (idea,) = ideas_of(result.start, result.best, unmerged=True)
    assert title_of(idea) == "Set a to 4; set b to 4; set c to 4"


def test_gains_that_were_merged_stay_apart_as_ideas():
    table = Table([(name, 1) for name in "abcdef"])
    result = search(start(**dict.fromkeys("abcdef", 90)), [table], candidates=20)
    assert len(ideas_of(result.start, result.best)) < 6
    assert len(ideas_of(result.start, result.best, unmerged=True)) == 6
