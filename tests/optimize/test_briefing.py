from collections import Counter

from rtlevolve.core.candidate import Candidate, Score, Step
from rtlevolve.core.edit import Edit
from rtlevolve.core.protocols import Request
from rtlevolve.hdl.design import Design
from rtlevolve.llm.prompts import Prompter, as_plain_text
from rtlevolve.optimize.briefing import RtlBriefing

TEXT = """\
`define HALF 4
`define UNRELATED 9
module dear #(parameter W = 4) (input [W-1:0] a, output [15:0] y);
    wire [15:0] square = a[`HALF-1:0] * a[`HALF-1:0];
    assign y = square;
endmodule
module cheap (input a, output y);
    assign y = ~a;
endmodule
module unused_secret (input a);
endmodule
module top (input [7:0] a, output [15:0] y, output z);
    dear #(.W(8)) u_dear (.a(a), .y(y));
    cheap u_cheap (.a(a[0]), .y(z));
endmodule
"""
SCORE = Score(
    100,
    {"area": 100, "delay": 2, "power": 10},
    details={
        "modules": {"dear": {"area": 90}, "cheap": {"area": 10}},
        "lines": [{"path": "top.v", "line": 4, "area": 90, "power": 5}],
        "critical_path": [{"path": "top.v", "line": 4, "cells": 9, "arrival": 1.9}],
    },
)


def prompt(text=TEXT, seed=1, most_chars=200, relatives=(), **details):
    design = Design.from_text(text)
    request = Request(Candidate(design.texts, SCORE), seed, relatives=relatives)
    return as_plain_text(
        Prompter(RtlBriefing(design=design, **details)).first_turn(request, most_chars)
    )


def test_a_prompt_holds_the_module_its_context_costs_and_ranges():
    shown = prompt(most_chars=320, max_delay=2.1)
    for part in (
        "wire [15:0] square = a[`HALF-1:0] * a[`HALF-1:0];\n    assign y = square;",
        "`define HALF 4",
        "dear #(.W(8)) u_dear (.a(a), .y(y));",
        "Used once, with W = 8.",
        "Port widths: input a: 8, output y: 16.",
        "| 90.0% | 50.0% | top.v:4 | `wire [15:0] square =",
        "- 1.90 ns, top.v:4: `wire [15:0] square =",
        "`square`: 0 to 225, so 8 of its 16 bits",
        "within 2.1 ns",
        "Verilog-2005, and no SystemVerilog",
    ):
        assert part in shown
    for part in ("UNRELATED", "unused_secret", "~a"):
        assert part not in shown


def test_the_focus_follows_the_cost():
    shown = Counter("assign y = square" in prompt(seed=seed) for seed in range(30))
    assert shown[True] > 3 * shown[False] > 0


def test_the_focus_keeps_to_what_may_change():
    marked = TEXT.replace(
        "    assign y = ~a;", "// EVOLVE-BLOCK-START\nassign y = ~a;\n// EVOLVE-BLOCK-END"
    )
    for seed in range(4):
        assert "assign y = ~a" in prompt(marked, seed)
        assert "assign y = square" not in prompt(seed=seed, do_not_touch=("dear",))


def test_a_large_module_is_shown_around_its_costly_lines():
    filler = "".join(f"    wire filler_{number} = a[0];\n" for number in range(3000))
    shown = prompt(
        TEXT.replace("    assign y = square;", filler + "assign y = square;"), most_chars=2000
    )
    assert "wire [15:0] square" in shown
    assert 10 < shown.count("filler_") < 100


def test_a_better_relative_is_shown_as_a_change_to_the_focus_alone():
    texts = {"top.v": TEXT.replace("y = square", "y = square + 0").replace("~a", "!a")}
    better = Candidate(texts, Score(80, {"area": 80}), (Step(Edit((), "Add zero"), {}, None),))
    shown = prompt(relatives=(better,), most_chars=320)
    assert "area 80: Add zero" in shown
    assert "-    assign y = square;" in shown
    assert "!a" not in shown


def test_new_lines_are_plain_ascii_and_the_owners_lines_stay():
    briefing = RtlBriefing(design=Design.from_text(TEXT))
    written = "// Gr\u00f6\u00dfe\n// a \u2192 b \u00d7 2\n"
    cleaned = briefing.clean(written, {"a.v": "// Gr\u00f6\u00dfe\r\n", "b.v": ""})
    assert cleaned == "// Gr\u00f6\u00dfe\n// a -> b * 2\n"


def test_a_design_that_fits_is_shown_whole_but_for_what_it_does_not_use():
    shown = prompt(most_chars=2000)
    assert all(code in shown for code in ("assign y = square", "assign y = ~a", "cheap u_cheap"))
    assert "unused_secret" not in shown


def test_a_prompt_states_what_the_text_hides():
    shown = prompt(
        """\
`define BASE 4
`define WIDTH (2 * `BASE)
package sizes;
  localparam int Half = `WIDTH / 2;
  typedef logic [Half-1:0] half_t;
  localparam int Unrelated = 7;
endpackage
module top #(parameter N = 6) (input s, input sizes::half_t a, b, c, output [N-1:0] y);
  (* keep *) wire held = s;
  assign y = s ? a * b : a * c;
endmodule
""",
        most_chars=2000,
        objective="delay",
    )
    for part in (
        "`define BASE 4",
        "localparam int Half",
        "input a: 4",
        "Never needed at once: `a * b` (line 10) and `a * c` (line 10)",
        "held: keep the declaration",
        "must hold at other values too, such as: N=",
    ):
        assert part in shown
    assert "Unrelated" not in shown


def test_an_edit_that_tips_into_a_larger_netlist_is_told_what_it_just_missed():
    design = Design.from_text(TEXT)
    recipes = {
        "small": {"area": 67, "delay": 2.14, "in_time": False},
        "fast": {"area": 104, "delay": 1.5, "in_time": True},
    }
    details = {**SCORE.details, "recipe": "fast", "recipes": recipes}
    child = Candidate(design.texts, Score(104, {"area": 104, "delay": 1.5}, True, details))
    parent = Candidate(design.texts, Score(100, SCORE.metrics, details={"recipe": "small"}))
    told = "\n".join(RtlBriefing(design=design).remarks(child, parent))
    for part in ("area 104 (+4.0%)", "area would be 67", "2.14 ns", "top.v:4: wire [15:0] square"):
        assert part in told
