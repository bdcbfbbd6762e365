import pickle

import pytest

from rtlevolve.core.candidate import Candidate, Score
from rtlevolve.core.protocols import Request
from rtlevolve.hdl.design import Design
from rtlevolve.rewrite.matches import all_rules
from rtlevolve.rewrite.mutator import RuleMutator
from rtlevolve.rewrite.rule import Rule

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
        "Multiply by constants in y with shifts and additions, and likewise in 1 more place",
        "Multiply by constants in y with shifts and additions",
        "Multiply by constants in z with shifts and additions",
    ]


def test_the_line_that_costs_more_is_tried_first():
    lines = [{"path": "top.v", "line": 3, "area": 90.0}, {"path": "top.v", "line": 2, "area": 9.0}]
    assert titles(lines=lines)[1] == "Multiply by constants in z with shifts and additions"


def test_a_later_round_says_that_the_parent_is_exhausted():
    assert titles(round=1) == []


def test_a_copy_in_another_process_would_answer_alike():
    assert titles(pickle.loads(pickle.dumps(MUTATOR))) == titles()


def test_a_sum_of_a_thousand_terms_does_not_stop_the_run():
    terms = " ^ ".join(["a"] * 1001)
    text = DESIGN.texts["top.v"].replace("b * 6'd45", terms)
    parent = Candidate({"top.v": text}, Score(1.0, {}))
    assert len(MUTATOR.propose(Request(parent, 0))) == 1


def account(design, *rules):
    return RuleMutator(design, rules=rules).account(
        Request(Candidate(design.texts, Score(1, {})), 0)
    )


def test_a_rule_that_crashes_is_accounted_for_and_the_others_go_on(monkeypatch):
    def broken(node):
        raise KeyError("unforeseen")

    monkeypatch.setitem(all_rules(), "broken", Rule("broken", "", "", "", ("area",), broken))
    assert titles(RuleMutator(DESIGN, rules=("broken", "shift_and_add"))) == titles()
    found = account(DESIGN, "broken", "shift_and_add")
    assert list(found.fates.values()) == ["written"] * 3
    (crash,) = found.crashes
    assert crash.startswith("rule broken crashed on module top (top.v:1): KeyError: 'unforeseen'")


def test_an_edit_that_cannot_be_written_is_counted_with_its_cause():
    text = DESIGN.texts["top.v"].replace("b * 6'd45;", "b *\n`ifdef X\n`endif\n6'd45;")
    fates = account(Design.from_text(text), "shift_and_add").fates
    assert "the text holds a conditional directive" in fates.values()


SHARED = """module top {header} (input logic sel, input logic [7:0] a, b, c, d,
    output logic [15:0] y, output logic neg);
  {declaration}
  assign p = sel ? a * b : c * d;
  assign y = p;
  assign neg = p[15];
endmodule
"""


@pytest.mark.parametrize(
    ("header", "declaration"),
    [
        ("", "typedef logic [15:0] prod_t; prod_t p;"),
        ("", "typedef logic [15:0] a_t; typedef a_t b_t; b_t p;"),
        ("#(parameter type T = logic [15:0])", "T p;"),
        ("", "typedef bit signed [15:0] prod_t; prod_t p;"),
    ],
)
def test_a_vector_of_a_named_type_is_rewritten_like_any_other(header, declaration):
    text = SHARED.format(header=header, declaration=declaration)
    found = account(Design.from_text(text, path="top.sv"))
    assert found.crashes == ()
    assert "written" in found.fates.values()


@pytest.mark.parametrize(
    "sink",
    [
        "logic unused_t; always_comb begin z = t[7:0]; unused_t = t[8]; end",
        "logic unused_t; assign unused_t = t[8]; assign z = t[7:0];",
        "logic o, unused_t; assign unused_t = t[8]; assign o = a[0]; assign z = t[7:0] + o;",
    ],
)
def test_an_owners_unused_wire_stays_through_an_edit_elsewhere(sink):
    text = f"""module top (input logic [7:0] a, b, output logic [13:0] y, output logic [7:0] z);
  logic [8:0] t;
  assign t = a + b;
  {sink}
  assign y = a * 6'd45;
endmodule
"""
    design = Design.from_text(text, path="top.sv")
    parent = Candidate(design.texts, Score(1.0, {}))
    ((edit,),) = RuleMutator(design, rules=("shift_and_add",)).propose(Request(parent, 0))
    assert sink in edit.apply(design.texts)["top.sv"]


def first_edit(text, *, feasible=True):
    design = Design.from_text(text)
    parent = Candidate(design.texts, Score(1.0, {}, feasible))
    return RuleMutator(design).propose(Request(parent, 0))[0][0]


def test_a_bounded_factor_is_narrowed_before_anything_else_is_tried():
    edit = first_edit("""
        module top #(parameter W = 4) (input [7:0] a, input [W-1:0] b, output [11:0] y);
          assign y = a < 8'd4 ? a * b : 12'd0;
        endmodule""")
    assert edit.origin == "narrow_operand"


def test_a_parent_that_misses_its_limit_is_offered_speed_first():
    text = """
        module top (input [7:0] a, b, input [31:0] c, d, output [15:0] y, output [31:0] z);
          assign y = a * b;
          assign z = c + d;
        endmodule"""
    assert first_edit(text).origin == "multiply_in_radix_4"
    assert first_edit(text, feasible=False).origin == "look_ahead_for_carries"


def test_a_parent_within_its_limit_is_offered_nothing_that_only_saves_delay():
    design = Design.from_text(all_rules()["look_ahead_for_carries"].example)
    request = Request(Candidate(design.texts, Score(1.0, {})), 0)
    for objective in ("area", "delay"):
        origins = [edit.origin for (edit,) in RuleMutator(design, objective).propose(request)]
        assert ("look_ahead_for_carries" in origins) == (objective == "delay")


def test_a_flow_without_clock_gates_is_offered_no_edit_that_needs_them():
    design = Design.from_text(all_rules()["clear_under_enable"].example)
    request = Request(Candidate(design.texts, Score(1.0, {})), 0)
    for gates_clocks in (True, False):
        offered = RuleMutator(design, gates_clocks=gates_clocks).propose(request)
        assert ("clear_under_enable" in [edit.origin for (edit,) in offered]) == gates_clocks


def test_other_places_are_tried_before_every_form_of_the_dearest_one():
    design = Design.from_text("""
        module top (input signed [7:0] a, b, input s, input [23:0] c, d,
                    output signed [15:0] y, output [23:0] z);
          assign y = a * b;
          assign z = s ? c + d : c - d;
        endmodule""")
    offered = RuleMutator(design).propose(Request(Candidate(design.texts, Score(1.0, {})), 0))
    assert [edit.origin for (edit,) in offered].index("select_operands_first") <= 2


def test_of_two_repairs_the_one_on_the_measured_path_comes_first():
    design = Design.from_text("""module top (input [31:0] a, b, output [31:0] y, output [23:0] z);
          assign y = a + b;
          assign z = b[23:0] + a[31:8];
        endmodule""")
    path = [{"path": "top.v", "line": 3, "cells": 9, "arrival": 2.0}]
    parent = Candidate(design.texts, Score(1.0, {}, False, {"critical_path": path}))
    titles = [edit.title for (edit,) in RuleMutator(design).propose(Request(parent, 0))]
    assert titles.index("Look ahead for the carries of z") < titles.index(
        "Look ahead for the carries of y"
    )
