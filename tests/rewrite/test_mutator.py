import pickle

from rtlevolve.core.candidate import Candidate, Score
from rtlevolve.core.protocols import Request
from rtlevolve.design.design import Design
from rtlevolve.rewrite.mutator import RuleMutator
from rtlevolve.rewrite.registry import Rule, registered

DESIGN = Design.from_text("""module top (input [7:0] a, b, output [13:0] y, z);
  assign y = a * 6'd45;
  assign z = b * 6'd45;
endmodule
""")
MUTATOR = RuleMutator(DESIGN, rules=("shift_and_add",))


def titles(mutator=MUTATOR, round=0, **details):
    parent = Candidate(DESIGN.texts, Score(1.0, {}, details=details))
    return [edit.title for (edit,) in mutator.propose(Request(parent, 0, round))]


def test_like_places_come_as_one_edit_and_then_one_by_one():
    assert titles() == [
        "Multiply `a` by 45 with shifts and adds, and likewise in 1 more place",
        "Multiply `a` by 45 with shifts and adds",
        "Multiply `b` by 45 with shifts and adds",
    ]


def test_the_line_that_costs_more_is_tried_first():
    lines = [{"path": "top.v", "line": 3, "area": 90.0}, {"path": "top.v", "line": 2, "area": 9.0}]
    assert titles(lines=lines)[1] == "Multiply `b` by 45 with shifts and adds"


def test_a_later_round_says_that_the_parent_is_exhausted():
    assert titles(round=1) == []


def test_a_copy_in_another_process_would_answer_alike():
    assert titles(pickle.loads(pickle.dumps(MUTATOR))) == titles()


def test_a_sum_of_a_thousand_terms_does_not_stop_the_run():
    terms = " ^ ".join(["a"] * 1001)
    text = DESIGN.texts["top.v"].replace("b * 6'd45", terms)
    parent = Candidate({"top.v": text}, Score(1.0, {}))
    assert len(MUTATOR.propose(Request(parent, 0))) == 1


def test_a_rule_that_fails_is_reported_and_the_others_go_on(monkeypatch, caplog):
    def broken(module):
        raise KeyError("unforeseen")

    monkeypatch.setitem(registered(), "broken", Rule("broken", "both", broken))
    assert titles(RuleMutator(DESIGN, rules=("broken", "shift_and_add"))) == titles()
    assert "rule broken skipped part of module top: KeyError('unforeseen')" in caplog.text
