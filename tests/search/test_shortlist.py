"""A task of four places, in each of which a letter saves some cost and takes some time."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest

from rtlevolve.core.candidate import Accepted, Candidate, Estimate, NearMiss, Rejected, Score, Step
from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.core.rebase import apply_chain
from rtlevolve.search.engine import evolve
from rtlevolve.search.settings import SearchSettings

START = {"t": "-\n\n-\n\n-\n\n-\n"}


@dataclass
class Letters:
    effects: dict
    """By letter: its place, what it saves, and the time that it takes. The limit is 0."""
    flattered: str = ""
    """The estimate takes these for better than they are."""
    proved: list = field(default_factory=list)
    contended: list = field(default_factory=list)
    name = "letters"

    def propose(self, request):
        text = request.parent.texts["t"]
        return [
            (Edit((Replacement("t", 3 * place, 3 * place + 1, letter),), letter, origin=letter),)
            for letter, (place, *_) in self.effects.items()
            if text[3 * place] == "-" and not request.round
        ]

    def score(self, texts):
        held = [self.effects[letter] for letter in texts["t"] if letter in self.effects]
        cost, time = 100 - sum(each[1] for each in held), sum(each[2] for each in held)
        return Score(cost, {"cost": cost, "time": time}, time <= 0)

    def estimate(self, parent, proposal):
        score = self.score(apply_chain(proposal, parent.texts))
        return Estimate(score.cost - 30 * (proposal[-1].title in self.flattered), 0.5, repr(score))

    def contend(self, parent, proposal, bar):
        self.contended.append(proposal[-1].title)
        score = self.score(apply_chain(proposal, parent.texts))
        if score.cost <= bar and not score.feasible:
            return NearMiss(Rejected("flow", "it misses timing"), score, 0.5)
        return self.evaluate(parent, proposal, bar)

    def evaluate(self, parent, proposal, bar):
        score = self.score(texts := apply_chain(proposal, parent.texts))
        if score.cost > bar:
            return Rejected("score", "no gain", cost=score.cost)
        self.proved.append(texts["t"].replace("\n", ""))
        steps = (Step(edit, {"proved": True}, score) for edit in proposal)
        return Accepted(Candidate(texts, score, (*parent.steps, *steps)))

    def confirm(self, candidate):
        return None


def search(task, **settings):
    start = Candidate(START, task.score(START))
    found = evolve(start, task, [task], SearchSettings(jobs=0, least_gain=0.001, **settings))
    assert all(step.evidence for each in (found.best, *found.front) for step in each.steps)
    assert not found.crashes
    return found, found.best.texts["t"].replace("\n", "")


@pytest.mark.parametrize("seed", range(3))
def test_of_rival_rewrites_of_one_place_only_the_best_is_proved(seed):
    task = Letters({"a": (0, 5, 0), "b": (0, 10, 0), "c": (0, 20, 0), "d": (0, 15, 0)})
    found, best = search(task, seed=seed, plans_ahead=False)
    assert (best, task.proved) == ("c---", ["c---"])
    assert found.candidates == 4


def test_an_estimate_that_flatters_costs_one_try_and_no_proof():
    task = Letters({"a": (0, -1, 0), "b": (0, 10, 0), "c": (1, 5, 0)}, flattered="a")
    assert search(task, plans_ahead=False)[1] == "bc--"
    assert task.proved[:2] == ["b---", "bc--"]


@pytest.mark.parametrize("seed", range(3))
def test_a_near_miss_is_repaired_by_an_edit_that_is_a_loss_alone(seed):
    task = Letters({"a": (0, 30, 1), "b": (0, 4, 0), "r": (1, -5, -1)})
    assert search(task, seed=seed, plans_ahead=False)[1] == "ar--"
    assert task.proved[0] == "ar--"


def test_a_near_miss_with_no_repair_is_proved_last_as_a_trade_off():
    task = Letters({"a": (0, 30, 1), "b": (1, 4, 0)})
    found, best = search(task, plans_ahead=False)
    assert (best, task.proved[0]) == ("-b--", "-b--")
    assert any(not each.score.feasible and "a" in each.texts["t"] for each in found.front)


@pytest.mark.parametrize("candidates", [1, 2, 3, 5, 8])
def test_estimates_leave_room_in_a_budget_of_candidates_for_a_gain(candidates):
    task = Letters({letter: (n % 4, 3 + n, 0) for n, letter in enumerate("abcdefghijkl")})
    found, _ = search(task, candidates=candidates)
    assert found.improved
    assert found.candidates == candidates


def test_of_edits_that_come_to_the_same_netlist_one_goes_to_the_real_flow():
    task = Letters({"a": (0, 30, 1), "b": (0, 30, 1), "c": (0, 5, 0)})
    assert search(task, plans_ahead=False)[1] == "c---"
    assert task.contended == ["a", "c"]


def test_an_edit_that_a_winner_rules_out_is_tried_as_its_rival():
    class Freezing(Letters):
        def contend(self, parent, proposal, bar):
            if "a" in parent.texts["t"]:
                return Rejected("screen", "it is frozen")
            return super().contend(parent, proposal, bar)

        def estimate(self, parent, proposal):
            if "a" in parent.texts["t"]:
                return Rejected("screen", "it is frozen")
            return super().estimate(parent, proposal)

    task = Freezing({"a": (0, 4, 0), "b": (1, 20, 0)}, flattered="a")
    assert search(task, plans_ahead=False)[1] == "ab--"
    assert task.proved == ["a---", "-b--", "ab--"]


def test_slow_estimates_do_not_use_up_the_run_before_anything_is_proved(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("rtlevolve.search.clock.time", SimpleNamespace(monotonic=lambda: now[0]))

    class Slow(Letters):
        def estimate(self, parent, proposal):
            now[0] += 15
            return super().estimate(parent, proposal)

    task = Slow({letter: (0, 30 - n, 0) for n, letter in enumerate("abcdefghijkl")})
    assert search(task, seconds=100, plans_ahead=False)[1] == "a---"


def test_an_edit_that_has_failed_alone_is_not_tried_again_as_a_repair():
    class Refusing(Letters):
        def estimate(self, parent, proposal):
            if proposal[-1].title == "x":
                refused.append(parent.texts["t"])
                return Rejected("screen", "it is frozen")
            return super().estimate(parent, proposal)

    refused = []
    task = Refusing({"x": (3, 9, -1), "a": (0, 30, 1), "b": (1, 20, 1), "c": (2, 10, 1)})
    assert search(task, plans_ahead=False)[1] == "----"
    assert refused == [START["t"]]
