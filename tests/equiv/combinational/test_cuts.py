"""Bold edits that are proved only in parts, and faults hidden in each kind of part."""

import math
from pathlib import Path

import pytest

from rtlevolve.equiv.combinational import portfolio
from rtlevolve.equiv.combinational.cuts import Cuts
from rtlevolve.equiv.combinational.problem import HINTED, Problem, Workspace
from rtlevolve.equiv.combinational.sat import by_sat
from rtlevolve.equiv.combinational.sweep import Sweep
from rtlevolve.equiv.verdict import Different, Proved, Undecided
from rtlevolve.hdl.logic.arithmetic import add_in_gates, wrapped
from rtlevolve.hdl.logic.graph import FALSE, Graph
from support.commands import ROOT
from support.equivalence import judge, judge_bodies

PAIRS = Path(__file__).parents[1] / "pairs"
ELSEWHERE = {
    "lift": [ROOT / f"tests/cli/replies/submodule/{side}.v" for side in ("gold", "gate")],
    "pe": [ROOT / f"benchmarks/units/pe_int8/{side}.v" for side in ("design", "reference")],
}
NARROWER = {"fma": ("E = 8, M = 23", "E = 4, M = 5"), "posit": ("N = 16", "N = 12")}


def pair(name):
    paths = ELSEWHERE.get(name, [PAIRS / f"{name}{side}.v" for side in ("", "_rewritten")])
    return [path.read_text().replace("module pe_int8", "module top") for path in paths]


@pytest.mark.parametrize("name", ["lift", "pe", "posit", "fma"])
def test_a_bold_edit_is_proved_with_no_hint(name):
    verdict = judge(*pair(name))
    assert isinstance(verdict, Proved)
    assert "cut points" in verdict.engines


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("lift", "1'b0}", "{d, n} == 15'h35a6}"),
        ("pe", "flip[0] = low[16]", "flip[0] = low[16] ^ (psum_in == 32'h5eed1e55)"),
        ("posit", "{1'b1, ua[F-1:0]}", "{{a, b} != 24'h35a6c9, ua[F-1:0]}"),
        ("posit", "lost = ", "lost = {a, b} == 24'h410408 | "),
        ("fma", "{1'b1, b[M-1:0]};", "{{a, b, c} != 30'h0e53acd3, b[M-1:0]};"),
        ("fma", "sp ^ negative", "sp ^ negative ^ ({a, b, c} == 30'h0e53acd3)"),
    ],
)
def test_a_fault_too_rare_to_simulate_is_found_in_any_part(name, right, wrong):
    gold, gate = (text.replace(*NARROWER.get(name, ("", ""))) for text in pair(name))
    assert gate.count(right) == 1
    assert isinstance(judge(gold, gate.replace(right, wrong)), Different)


@pytest.mark.parametrize("signed", ["", "signed"])
def test_a_folded_squarer_of_17_bits_is_proved(signed):
    rows = "a[15:0]" if signed else "a"
    folded = f"""reg [35:0] row, total; integer i;
    always @* begin
        total = 0;
        for (i = 0; i < 17; i = i + 1) begin
            row = {{{rows} >> i + 1, 2'b01}};
            total = total + ((row & {{36{{a[i]}}}}) << 2 * i);
        end
    end
    assign y = total{" - {a[15:0] & {16{a[16]}}, 17'd0}" * bool(signed)};"""
    ports = f"input {signed} [16:0] a, output [33:0] y"
    assert isinstance(judge_bodies(ports, "assign y = a * a;", folded), Proved)


@pytest.mark.parametrize(
    ("is_hinted", "is_observed", "is_shared"),
    [(True, False, True), (False, False, False), (True, True, False)],
)
def test_hinted_words_are_shared_just_if_they_agree_wherever_observed(
    is_hinted, is_observed, is_shared
):
    graph = Graph()
    a, b, code = graph.variables(8), graph.variables(8), graph.variables(40)
    # They agree too seldom for simulation to pair them, and may be seen to differ at one code.
    chosen, rare = (graph.all(bit ^ i // n & 1 for i, bit in enumerate(code)) for n in (1, 3))
    theirs = wrapped(graph, "+", a, b, signed=False)
    ours = tuple(graph.xor(bit, chosen ^ 1) for bit in add_in_gates(graph, a, b, FALSE)[:8])
    seen = graph.or_(chosen, rare) if is_observed else chosen
    sides = (tuple(graph.and_(seen, bit) for bit in word) for word in (theirs, ours))
    space = Workspace(graph, math.inf)
    space.name((word, [f"{HINTED}m" if is_hinted else "m"]) for word in (theirs, ours))
    sweep = Sweep(Problem(space, *sides), space.signatures)
    Cuts(sweep, lambda part, _: by_sat(part)).share_words()
    assert (sweep.problem.left == sweep.problem.right) == is_shared


def test_a_false_hint_proves_nothing():
    gold, gate = pair("lift")
    wrong = gate.replace("1'b0}", "{d, n} == 15'h35a6}")
    assert isinstance(judge(gold, wrong, {"cuts": {"u": "u", "v": "v", "p": "p"}}), Different)


def test_an_undecided_answer_names_where_the_sides_part_and_a_hint_that_fits_nothing(monkeypatch):
    monkeypatch.setattr(portfolio, "THOROUGH", ())
    ports = "input [15:0] a, b, c, output [15:0] y"
    gold = "wire [15:0] m = a ^ c, r = m % (b | 1); assign y = r & c;"
    gate = """wire [15:0] m = (a | c) & ~(a & c);
        wire [15:0] rest = m - m / (b | 1) * (b | 1); assign y = rest & c;"""
    verdict = judge_bodies(ports, gold, gate, hints={"cuts": {"r": "rets"}})
    assert isinstance(verdict, Undecided)
    assert "output y, where the sides part at the rewrite's signal rest," in verdict.reason
    assert verdict.reason.endswith("no output reads rets")
