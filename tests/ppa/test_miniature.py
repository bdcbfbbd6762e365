import pytest

from rtlevolve.core.candidate import Accepted, Candidate
from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.equiv.uses.cases import Contract
from rtlevolve.hdl.design import Design
from rtlevolve.optimize.evaluator import RtlEvaluator
from rtlevolve.ppa import scorer as scoring
from rtlevolve.ppa.miniature import find_miniature
from rtlevolve.ppa.settings import ScoreSettings

LANES = """{before}
module top {header} (input [{n}-1:0] s, input [{n}*W-1:0] a, b, c, output reg [{n}*2*W-1:0] y);
  integer i;
  always @*
    for (i = 0; i < {n}; i = i + 1)
      y[2*W*i+:2*W] = {{2*W{{s[i]}}}} & a[W*i+:W] * b[W*i+:W]
                    | {{2*W{{!s[i]}}}} & a[W*i+:W] * c[W*i+:W];
endmodule
"""
BY_PARAMETER = LANES.format(before="", header="#(parameter W = 3, N = 8)", n="N")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (BY_PARAMETER.replace("W = 3", "W = 8"), "N=2"),
        (LANES.format(before="`define N 8", header="#(parameter W = 8)", n="`N"), "`N=2"),
        (LANES.format(before="", header="#(parameter W = 8)", n="8"), None),
        (BY_PARAMETER.replace("N = 8", "N = 3"), None),
    ],
)
def test_a_miniature_has_fewer_cells_and_never_narrower_ones(text, values):
    found = find_miniature(Design.from_text(text))
    assert (found and found.values) == values


def test_an_array_is_estimated_in_miniature_and_scored_whole(monkeypatch):
    monkeypatch.setattr(scoring, "LARGE", 300)
    settings = ScoreSettings(flow="open", objective="area", max_delay="+80%")
    scorer = scoring.Scorer.of(Design.from_text(BY_PARAMETER), settings)
    first = BY_PARAMETER.index("{2*W{s[i]}}")
    shared = Design.from_text(
        BY_PARAMETER[:first] + "a[W*i+:W] * (s[i] ? b[W*i+:W] : c[W*i+:W]);\nendmodule\n"
    )
    assert any("at N=2" in note for note in scorer.notes)
    estimate, score = scorer.quick(shared), scorer.full(shared)
    assert score.details["faults"] == []
    assert score.metrics["area"] == scorer.figures(shared)["open"].area
    assert estimate.cost == pytest.approx(score.cost, rel=0.1)
    assert scorer.compare(shared).gain == pytest.approx(1 - score.cost / scorer.original.cost)
    assert scorer.compare(shared).gain > 0.2
    assert scorer.quick(scorer.design, score).cost == pytest.approx(scorer.original.cost, rel=0.1)


def test_an_array_is_proved_while_it_is_synthesised_whole(monkeypatch):
    monkeypatch.setattr(scoring, "LARGE", 300)
    settings = ScoreSettings(flow="open", objective="area", max_delay="none", jobs=2)
    design = Design.from_text(BY_PARAMETER)
    scorer = scoring.Scorer.of(design, settings)
    text = "a[W*i+:W] * (s[i] ? b[W*i+:W] : c[W*i+:W]);\nendmodule\n"
    change = Replacement("top.v", BY_PARAMETER.index("{2*W{s[i]}}"), len(BY_PARAMETER), text)
    edit, start = Edit((change,), "Share"), Candidate(design.texts, scorer.original)
    assert scorer.is_slow_but_sure(design.with_texts(edit.apply(design.texts)), start.score, 1e9)
    outcome = RtlEvaluator(Contract(design), scorer, None, 60, guards=True).contend(
        start, (edit,), 1e9
    )
    assert isinstance(outcome, Accepted), outcome
    (step,) = outcome.candidate.steps
    assert step.evidence["proofs"]
    assert step.score.cost < 0.8 * start.score.cost
