"""Models in a whole search, through the real client and real programs, on a toy task."""

import itertools
import shlex
import sys
import threading
import time
from dataclasses import replace

import psutil
import pytest

from rtlevolve.config import Settings
from rtlevolve.core.candidate import Accepted, Rejected
from rtlevolve.core.errors import InputError, ToolError
from rtlevolve.core.models import PATIENCE, ModelError, Price, Usage
from rtlevolve.llm.briefing import Briefing
from rtlevolve.llm.spec import ModelSpec
from rtlevolve.search import mutator_pool
from rtlevolve.search.engine import evolve
from support.knobs import Dice, Judge, Table, many, start, values
from support.model_server import KEY, Raw, block, calling, completion, failure, serving, trying

FIRST = start(a=50, b=90, c=70)
GOOD = block("a = 50", "a = 1", "Lower a")


@pytest.fixture(autouse=True)
def quick_and_keyed(monkeypatch):
    monkeypatch.setattr(mutator_pool, "FIRST_PAUSE", 0.002)
    monkeypatch.setattr("rtlevolve.search.engine._TICK_SECONDS", 0.005)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


def run(server=None, rules=(), first=FIRST, judge=None, store=None, progress=None, **keys):
    named = {"models": "m,tools=no", "base_url": server.url} if server else {}
    resume, jobs = keys.pop("resume", False), keys.pop("jobs", 0)
    settings = Settings.of(**{"model_jobs": 1, **named, **keys})
    mutators = settings.mutator_choice().mutators(rules, Briefing(task="Lower the sum."))
    search = replace(settings.search_settings(resume), jobs=jobs)
    return evolve(first, judge or Judge(), mutators, search, store, progress)


def last_message(request):
    return request["messages"][-1]["content"]


def stream_of_gains():
    """Lowers one more knob of `many()` with each reply."""
    numbers = itertools.count()

    def reply(_):
        knob = f"k{next(numbers) % 12}"
        return completion(block(f"{knob} = 900", f"{knob} = 8", f"Lower {knob}"))

    return reply


def test_a_key_in_the_environment_is_not_consent(monkeypatch):
    with serving(GOOD) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert Settings.of().mutator_choice().destinations() == []
        assert not run().improved
        assert not run(server, mutators="rules").improved
        assert not server.requests
        assert Settings.of(models="m").mutator_choice().destinations() == [
            f"Parts of the source will be sent to m at {server.url} (this machine)."
        ]


def test_a_dry_run_prints_the_prompt_and_sends_nothing():
    with serving(GOOD) as server:
        choice = Settings.of(models="m", base_url=server.url).mutator_choice()
        prompt = choice.dry_run(FIRST, Briefing(task="Lower the sum."))
    assert "Lower the sum." in prompt
    assert "a = 50\nb = 90" in prompt
    assert not server.requests


def test_a_mistake_is_sent_back_with_its_cause_until_the_line_stalls():
    misses = [block("a = 5", "a = 1")] * (PATIENCE - 1)
    with serving(block("a = 50", "a = wrong", "Guess"), *misses, GOOD) as server:
        result = run(server, candidates=PATIENCE + 1)
    first, repair, *_, fresh = server.requests
    assert "tools" not in first
    assert repair["messages"][:2] == first["messages"]
    assert "Guess: rejected at the simulation stage. y differs in cycle 3" in last_message(repair)
    assert len(fresh["messages"]) == 2
    assert "y differs in cycle 3" in last_message(fresh)
    assert "the nearest is `a = 50`" in last_message(fresh)
    assert values(result.best)["a"] == "1"
    assert result.usage == Usage(5, 500, 100)


def test_a_model_with_tools_tries_goes_back_inspects_and_finishes(tmp_path):
    script = [
        calling(trying("Raise a", "a = 50", "a = 60"), reasoning_content="Why not."),
        calling(("back", {}), trying("Lower b", "b = 90", "b = 1")),
        calling(trying("Guess", "c = 70", "c = wrong"), ("inspect", {})),
        calling(("try", {"steps": "none"}), ("dance", {}), trying("Lower c", "c = 70", "c = 1")),
        calling(("finish", {"advice": "Go low."})),
    ]
    with serving(*script) as server:
        live = run(server, models="m", max_calls=6, store=tmp_path / "run.sqlite")
    first, raised, lowered, inspected, last, fresh = server.requests
    assert [t["function"]["name"] for t in first["tools"]] == ["inspect", "try", "back", "finish"]
    assert "$ref" not in str(first["tools"])
    assert raised["messages"][2]["reasoning_content"] == "Why not."
    assert raised["messages"][3]["tool_call_id"] == raised["messages"][2]["tool_calls"][0]["id"]
    assert "Raise a: accepted, as version 1.\n  sum 1220 (+0.8%)" in last_message(raised)
    assert "The current version is 2" in last_message(lowered)
    assert "a = 50\nb = 1\nc = 70" in last_message(inspected)
    assert "y differs in cycle 3" in last_message(inspected)
    assert "in the call of try, steps:" in last_message(last)
    assert "in the call of dance, there is no such tool" in last_message(last)
    assert "- Go low." in last_message(fresh)
    assert values(live.best) == {"a": "50", "b": "1", "c": "1"}
    assert run(replay=str(tmp_path)).best == live.best


@pytest.mark.parametrize(
    "refusal",
    [
        failure(400, "registry.ollama.ai/library/m does not support tools"),
        failure(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        failure(404, "No endpoints found that support tool use"),
        failure(500, "tools param requires --jinja flag"),
        completion("I cannot call anything."),
    ],
)
def test_an_endpoint_with_no_tools_is_asked_in_text(refusal):
    with serving(lambda request: refusal if "tools" in request else GOOD) as server:
        result = run(server, models="m", max_calls=2)
    assert "<<<<<<< SEARCH" in server.requests[1]["messages"][0]["content"]
    assert values(result.best)["a"] == "1"


def test_in_text_a_line_goes_on_from_the_source_as_it_now_is():
    script = [block("a = 50", "a = 60"), f"BACK: 0\n{block('b = 90', 'b = 1')}", "FINISH"]
    with serving(*script) as server:
        result = run(server, max_calls=3)
    assert "a = 60\nb = 90" in last_message(server.requests[1])
    assert "a = 50" not in str(server.requests[1]["messages"])
    assert (values(result.best), result.rejections) == ({"a": "50", "b": "1", "c": "70"}, {})


def test_a_near_miss_in_the_real_flow_is_told_and_can_be_repaired():
    class Flow(Judge):
        def evaluate(self, parent, proposal, bar):
            child = super().evaluate(parent, proposal, bar).candidate
            faults = ["it is 2% too slow"] * (int(values(child)["a"]) < 5)
            score = replace(child.score, feasible=not faults, details={"faults": faults})
            return Accepted(replace(child, score=score))

    with serving(GOOD, block("a = 1", "a = 5", "Repair"), "FINISH") as server:
        result = run(server, judge=Flow(), max_calls=3)
    assert "to be repaired, since it is 2% too slow" in last_message(server.requests[1])
    assert [step.edit.title for step in result.best.steps] == ["Lower a", "Repair"]


def test_a_part_that_the_search_cut_out_is_never_blamed_on_the_model():
    class Halves(Judge):
        def evaluate(self, parent, proposal, bar):
            is_part = len(proposal[0].replacements) == 1
            return Rejected("compile", "half an edit", undecided=not is_part)

    with serving(GOOD + block("c = 70", "c = 1"), "") as server:
        result = run(server, judge=Halves(), max_calls=3)
    assert (result.origins["split"].tried, "(part" in str(server.requests)) == (2, False)


def test_a_model_gets_a_longer_budget_and_a_cap_unless_the_user_gave_one():
    def budget(**keys):
        settings = Settings.of(**keys)
        search = settings.mutator_choice().budgeted(settings.search_settings(), 300)
        return search.seconds, search.caps.calls

    assert budget() == (300, None)
    assert budget(models="m") == (1800, 40)
    assert budget(models="m", max_tokens=9) == (1800, None)
    assert budget(models="m", time=60) == (60, None)


def test_an_undecided_edit_is_split_and_its_steps_are_asked_for():
    with serving(GOOD + block("c = 70", "c = 1"), "") as server:
        result = run(server)
    assert values(result.best) == {"a": "1", "b": "90", "c": "1"}
    assert any("as a chain of small" in last_message(request) for request in server.requests)


def test_a_bad_last_step_does_not_cost_the_steps_before_it():
    with serving(f"{GOOD}THEN: Guess\n{block('b = 90', 'b = wrong')}", "") as server:
        assert values(run(server, candidates=3).best) == {"a": "1", "b": "90", "c": "70"}


def test_rules_polish_a_bold_rewrite_and_the_model_sees_it():
    class Polish(Table):
        def propose(self, request):
            return super().propose(request) if values(request.parent)["a"] == "99" else []

    with serving(block("a = 50", "a = 99", "Be bold"), "") as server:
        result = run(server, [Polish([("a", 1)])])
    assert [step.edit.origin for step in result.best.steps] == ["m", "rule"]
    assert any("- Set a to 1" in last_message(request) for request in server.requests)


def test_advice_that_the_model_writes_comes_back_in_later_prompts():
    with serving(GOOD + "ADVICE: Small numbers win.", "") as server:
        run(server, candidates=2)
    assert "- Small numbers win." in last_message(server.requests[1])


def test_the_do_not_touch_list_binds_models_and_rules():
    with serving(GOOD, "") as server:
        result = run(server, [Table([("a", 2), ("b", 2)])], do_not_touch="a")
    assert values(result.best) == {"a": "50", "b": "2", "c": "70"}
    assert "'a' is on the do-not-touch list" in last_message(server.requests[1])
    with pytest.raises(InputError, match="nothing is called 'd'"):
        run(do_not_touch="d")


def test_a_slow_reply_does_not_hold_up_the_rules():
    release = threading.Event()

    def progress(now):
        if now.best.cost == 1052:
            release.set()

    slow = Raw(200, completion(GOOD).body, wait_for=release)
    with serving(slow, "") as server:
        result = run(server, [Table([("b", 1), ("c", 1)])], progress=progress)
    assert release.is_set()
    assert result.best.score.cost == 1003


@pytest.mark.parametrize(
    ("step", "error", "calls"),
    [
        (failure(401, "no"), ModelError, 1),
        (failure(404, "no"), ModelError, 1),
        (failure(429, "no", "insufficient_quota"), ModelError, 1),
        (failure(500, "no"), ToolError, 3),
    ],
)
def test_a_model_that_has_never_worked_stops_the_run(step, error, calls):
    with serving(step) as server, pytest.raises(error):
        run(server, [Dice()], many(), model_jobs=4)
    assert len(server.requests) == calls


def test_an_outage_in_mid_run_loses_nothing():
    outage = [failure(503, "down"), Raw(200, "<html>"), Raw(200, "{}", hang_up=True)]
    with serving(GOOD, *outage, block("b = 90", "b = 1"), failure(503, "down")) as server:
        result = run(server, [Table([("c", 1)])])
    assert values(result.best) == dict.fromkeys("abc", "1")
    assert server.requests[1]["messages"] == server.requests[4]["messages"]
    assert result.stopped == "exhausted"
    assert result.notices[-1] == "m is asked no more: it stays out of reach (status 503: down)"


def test_a_quota_that_runs_out_in_mid_run_leaves_the_rules_to_go_on():
    with serving(GOOD, failure(429, "pay", "insufficient_quota")) as server:
        result = run(server, [Table([("c", 1)])])
    assert (result.best.score.cost, len(server.requests)) == (1092, 2)


def test_retry_after_is_obeyed():
    moments = []

    def busy_at_first(_):
        moments.append(time.monotonic())
        return GOOD if moments[1:] else failure(429, "later", retry_after="0.4")

    with serving(busy_at_first) as server:
        assert run(server, candidates=1).improved
    assert moments[1] - moments[0] >= 0.4


def test_a_prompt_that_is_too_long_is_shortened():
    def narrow(request):
        too_long = len(last_message(request)) > 5000
        return failure(400, "maximum context length is 2048") if too_long else ""

    with serving(narrow) as server:
        result = run(server, first=start(**{f"k{n}": n for n in range(1000)}), candidates=1)
    assert result.usage.calls == len(server.requests) > 1
    assert result.usage.tokens == 120


def test_retries_count_against_the_cap_and_a_model_that_never_answered_is_an_error():
    with serving(failure(429, "slow down")) as server:
        result = run(server, [Table([("c", 1)])], max_calls=3)
    assert len(server.requests) == 3
    with pytest.raises(ToolError, match=r"m never answered \(status 429: slow down\)"):
        result.require_whole()


def test_one_filtered_prompt_is_named_and_does_not_end_the_run():
    with serving(failure(400, "It was filtered", "content_filter"), GOOD) as server:
        result = run(server, candidates=2)
    assert (values(result.best)["a"], result.rejections) == ("1", {"endpoint": 1})
    assert "content filter refused a prompt" in result.notices[0]


@pytest.mark.parametrize(
    ("cap", "figure", "limit"),
    [("max_calls", "calls", 5), ("max_tokens", "tokens", 9000), ("max_cost", "money", 0.02)],
)
def test_no_cap_is_passed_however_many_calls_are_under_way(cap, figure, limit):
    gains = stream_of_gains()

    def wordy(request):
        step = gains(request)
        step.body["usage"] = {"prompt_tokens": 400, "completion_tokens": request["max_tokens"]}
        return step

    with serving(wordy) as server:
        model = "m,price=1/4,reply-tokens=1000,tools=no"
        result = run(server, first=many(), models=model, model_jobs=4, **{cap: limit})
    assert 0.7 * limit < getattr(result.usage, figure) <= limit
    assert result.usage.calls == len(server.requests)
    assert f"the cap on {figure}" in result.notices[0]


def test_caps_count_across_a_resume(tmp_path):
    with serving(stream_of_gains()) as server:
        for cap in (2, 2, 3):
            run(server, first=many(), store=tmp_path / "run.sqlite", resume=True, max_calls=cap)
            assert len(server.requests) == cap


def test_tokens_that_the_endpoint_does_not_report_are_estimated():
    with serving(completion(GOOD, usage=None)) as server:
        usage = run(server, candidates=1).usage
    assert usage.estimated
    assert usage.prompt_tokens > usage.reply_tokens > 0


def test_calls_go_by_weight_and_then_by_what_pays():
    knobs, numbers = start(**{f"k{n}": 900 for n in range(60)}), itertools.count()

    def share_of_first(models, pays):
        def reply(request):
            knob = f"k{next(numbers) % 60}"
            return block(f"{knob} = 900", f"{knob} = {1 if request['model'] == pays else 9**9}")

        with serving(reply) as server:
            run(server, first=knobs, models=models, max_calls=50)
        return sum(request["model"] == "one" for request in server.requests) / 50

    assert share_of_first(["one,weight=20", "two"], pays=None) > 0.65
    assert share_of_first(["one", "two"], pays="two") < 0.35


def test_a_replay_repeats_the_run_offline_at_any_number_of_jobs(tmp_path):
    def trail(result):
        return [(trial.origin, trial.title, trial.cost) for trial in result.history]

    common = {"rules": [Dice()], "first": many(), "candidates": 60, "seed": 4}
    store = tmp_path / "run.sqlite"
    with serving(stream_of_gains()) as server:
        live = run(server, judge=Judge(jitter=0.003), store=store, jobs=2, model_jobs=2, **common)
    assert {"m", "dice"} <= live.origins.keys()
    for jobs in (0, 3):
        again = run(replay=str(tmp_path), jobs=jobs, **common)
        assert (trail(again), again.best, again.repeatable) == (trail(live), live.best, True)
    assert run(replay=str(tmp_path), **{**common, "seed": 5}).origins["m"].gained > 1
    with pytest.raises(InputError, match=r"knobs\.txt is not as it was"):
        run(replay=str(tmp_path))
    with pytest.raises(InputError, match="would replace the stored replies"):
        run(replay=str(tmp_path), store=store, **common)


def test_a_run_without_resume_loses_no_reply_that_was_paid_for(tmp_path):
    common = {"first": many(), "candidates": 6, "jobs": 0}
    with serving(stream_of_gains()) as server:
        live = run(server, store=tmp_path / "run.sqlite", **common)
    afresh = run(rules=[Dice()], store=tmp_path / "run.sqlite", **common)
    kept = tmp_path / "earlier" / "1"
    assert f"the last run's replies are kept in {kept}" in afresh.notices
    assert run(replay=str(kept), **common).best == live.best != many()
    run(rules=[Dice()], store=tmp_path / "run.sqlite", **common)
    assert list(kept.parent.iterdir()) == [kept]


def test_the_key_reaches_neither_the_store_nor_a_worker(tmp_path):
    class Snoop(Judge):
        def confirm(self, candidate):
            assert KEY not in str(psutil.Process().environ())

    store = tmp_path / "run.sqlite"
    with serving(f"WHY: {KEY}\n{GOOD}", failure(500, KEY)) as server:
        result = run(server, judge=Snoop(), store=store, jobs=1)
    assert result.improved
    assert KEY not in repr(result)
    assert KEY.encode() not in store.read_bytes()
    assert b"[hidden]" in store.read_bytes()


def test_a_model_with_its_own_endpoint_is_not_handed_the_shared_key(monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "other-0123456789")
    with serving(GOOD) as server:
        run(models=f"m,base-url={server.url}", candidates=1)
        run(models=f"m,base-url={server.url},key-variable=OTHER_KEY", candidates=1)
    sent = [request["authorization"] for request in server.requests]
    assert sent == ["Bearer none", "Bearer other-0123456789"]


def python(code):
    return shlex.join([sys.executable, "-c", code])


def test_a_command_reads_the_prompt_and_prints_the_reply():
    code = f"import os, sys; assert 'a = 50' in sys.stdin.read(); print({GOOD!r})"
    code += "; print('WHY:', os.environ['OPENAI_API_KEY'])"
    (step,) = run(mutator_command=python(code), candidates=1).best.steps
    assert (step.edit.title, step.edit.reason) == ("Lower a", "[hidden]")


def test_a_command_that_fails_stops_the_run_with_its_last_words():
    with pytest.raises(ToolError, match="status 1: not logged in"):
        run(mutator_command=python("exit('not logged in')"))


def test_a_command_that_is_still_running_ends_with_the_run(tmp_path):
    note = tmp_path / "pid"

    def interrupt_once_it_runs(_):
        if note.exists() and note.read_text():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        command = f"sh -c 'sleep 600 & echo $! > {note}; wait'"
        run(mutator_command=command, progress=interrupt_once_it_runs)
    assert not psutil.pid_exists(int(note.read_text()))


def test_own_templates_replace_the_bundled_ones(tmp_path):
    def prompt(seed=0):
        return Settings.of(prompts=str(tmp_path)).mutator_choice().dry_run(FIRST, Briefing(), seed)

    with pytest.raises(InputError, match="no prompt templates"):
        prompt()
    (tmp_path / "nudges.md").write_text('Beat {{ score.cost }}, {{ pick(["now", "soon"]) }}.')
    assert {prompt(seed).splitlines()[-1] for seed in range(9)} == {
        "Beat 1210.0, now.",
        "Beat 1210.0, soon.",
    }
    for broken in ("\n{{ missing }}", "\n{% if %}"):
        (tmp_path / "nudges.md").write_text(broken)
        with pytest.raises(InputError, match=r"nudges\.md:2: the template fails"):
            prompt()


def test_source_text_is_never_taken_for_a_template():
    first = start("a = 5\n{{ 6 * 7 }}\n```\n")
    prompt = Settings.of().mutator_choice().dry_run(first, Briefing())
    assert "````\na = 5\n{{ 6 * 7 }}\n```\n````" in prompt


def test_models_are_named_by_flag_or_by_table(tmp_path):
    config = tmp_path / "rtlevolve.toml"
    config.write_text('models = [{name = "org/m:7b", weight = 3, price = [0.25, 2]}, "n"]')
    expected = (ModelSpec("org/m:7b", 3, Price(0.25, 2)), ModelSpec("n"))
    assert Settings.load(config).models == expected
    assert Settings.of(models=["org/m:7b, Weight=3, price=$0.25/$2", "n"]).models == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mutators": "llm"}, "no model is named"),
        ({"base_url": "http://127.0.0.1:9"}, "no model is named"),
        ({"mutators": "command"}, "no command is named"),
        ({"models": "m,wieght=2"}, "weight"),
        ({"models": "m,weight=0"}, "weight must be a number above 0"),
        ({"models": "m,price=3"}, "price must be PROMPT/REPLY"),
        ({"models": "m,key-variable=UNSET_KEY"}, "UNSET_KEY is not set"),
        ({"models": "m", "max_cost": 1}, "--max-cost needs the price of m"),
        ({"mutator_command": "no-such-program"}, "cannot run 'no-such-program'"),
        ({"mutator_command": "cat | head"}, "not run by a shell"),
        ({"mutator_command": "cat 'x"}, "no closing quotation"),
    ],
)
def test_a_wrong_set_up_is_refused_before_anything_is_sent(keys, message):
    with pytest.raises(InputError, match=message):
        Settings.of(**keys).mutator_choice().destinations()
