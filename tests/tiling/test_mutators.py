import math
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtlevolve.core.candidate import Accepted, Candidate, Score
from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.core.protocols import Request
from rtlevolve.tiling import moves
from rtlevolve.tiling.accelerator import Accelerator
from rtlevolve.tiling.heuristic import Heuristic
from rtlevolve.tiling.idioms import default_heuristic
from rtlevolve.tiling.legality import Shape
from rtlevolve.tiling.mutators import HeuristicMutator
from rtlevolve.tiling.outline import FILE, FunctionOutline
from rtlevolve.tiling.problem import TilingProblem
from rtlevolve.tiling.run import evaluator_for
from rtlevolve.tiling.workload import Product
from support.accelerators import accelerators, quickly, shapes

CHIP = Accelerator()
DEFAULT = default_heuristic(CHIP)
SHAPES = (Shape(4096, 1024, 2048), Shape(700, 3000, 512), Shape(16, 64, 4096))
USERS = """# Tuned on the bench, für große Matrizen.
BLOCK = 128


def tile(rows, cols, depth):
\tif rows < 32: return rows, BLOCK, 256, "nmk"  # décode
\telif depth < 64:
\t\treturn (
\t\t\t64, 64, 64, "mnk")
\treturn min(rows, 256), BLOCK, BLOCK, "mnk"
"""


def children(source, kind, rounds):
    parent = Candidate({FILE: source}, Score(1, {}))
    for round_ in range(rounds):
        for proposal in HeuristicMutator(kind, CHIP, SHAPES).propose(Request(parent, 0, round_)):
            texts = parent.texts
            for edit in proposal:
                texts = edit.apply(texts)
            yield texts[FILE]


def evaluate(source, start=DEFAULT):
    evaluator = evaluator_for(TilingProblem(CHIP, tuple(map(Product, SHAPES)), (), start))
    parent = evaluator.first()
    edit = Edit((Replacement(FILE, 0, len(start), source),), "Rewrite")
    return parent, evaluator.evaluate(parent, (edit,), math.inf)


@pytest.mark.parametrize("kind", moves.MOVES)
def test_the_same_request_gets_the_same_proposals(kind):
    assert list(children(DEFAULT, kind, 2)) == list(children(DEFAULT, kind, 2))
    assert len(set(children(DEFAULT, kind, 2))) > len(set(children(DEFAULT, kind, 1)))


@pytest.mark.parametrize("kind", moves.MOVES)
def test_moves_keep_a_users_comments_names_and_tabs(kind):
    outcomes = {child: evaluate(child, USERS)[1] for child in children(USERS, kind, 5)}
    for child in outcomes:
        compile(child, FILE, "exec")
        assert child.startswith("# Tuned on the bench, für große Matrizen.\n")
        assert "\n " not in child.partition("def tile(rows, cols, depth):")[2]
    assert sum(isinstance(outcome, Accepted) for outcome in outcomes.values()) > len(outcomes) / 3


def test_moves_leave_the_accelerators_facts_alone():
    facts = DEFAULT.partition("def tile")[0]
    assert all(child.startswith(facts) for child in children(DEFAULT, "numeric", 5))


@quickly
@given(accelerators(), shapes(200), st.integers(0, 1000))
def test_the_idioms_keep_a_legal_tiling_legal(chip, shape, seed):
    source = default_heuristic(chip)
    random = Random(seed)
    for _ in range(3):
        code = FunctionOutline(source, chip)
        draw, idioms, axis = moves.Draw(code, random, [shape], ()), code.idioms, random.randrange(3)
        lines = random.choice(
            [
                [idioms.shrink(axis, draw.limit(axis))],
                [idioms.fill(axis)],
                [idioms.balance(axis)],
                idioms.favour(axis, draw.tile_size(axis)),
            ]
        )
        edit = Edit((code.insert(code.returns[0].statement, lines),), "")
        source = edit.apply({FILE: source})[FILE]
        assert min(Heuristic(source, chip).tiling(shape)[:3]) >= 1


def test_of_two_equally_fast_heuristics_the_shorter_costs_less():
    parent, outcome = evaluate(DEFAULT.replace("    return tm", "    spare = m\n    return tm"))
    assert outcome.candidate.score.metrics["time"] == 1
    assert outcome.candidate.score.cost > parent.score.cost


def test_a_rule_that_fits_the_training_shapes_alone_loses_on_their_neighbours():
    def with_rule(otherwise):
        rule = f"    tn = 128 if m in (4096, 700, 16) else {otherwise}\n    tm = min(m, C_"
        source = DEFAULT.replace("    tm = min(m, C_", rule)
        return evaluate(source)[1].candidate.score

    general, narrow = with_rule(128), with_rule(1024)
    assert general.metrics == narrow.metrics
    assert general.cost < 0.9 * narrow.cost


def test_a_slower_heuristic_is_never_delivered_for_being_short():
    _, outcome = evaluate('def tile(m, n, k):\n    return 64, 64, 64, "mnk"\n')
    assert not outcome.candidate.score.feasible


@pytest.mark.parametrize(
    ("line", "stage", "reason"),
    [
        ("tm = tm * 2 if m == 700 else tm", "legality", "for m=700 n=3000 k=512, tm * tk"),
        ("tn = n if n > 5000 else tn", "legality", "is over the"),
        ("tk = k if 2048 < k <= 2050 else tk", "legality", "k=20"),
        ("tm = len(m)", "subset", "only these may be called"),
        ("\n    ".join(["tm = tm"] * 30), "length", "the most is 40"),
    ],
)
def test_one_bad_answer_rejects_a_heuristic_even_outside_the_workload(line, stage, reason):
    _, outcome = evaluate(DEFAULT.replace("    return tm", f"    {line}\n    return tm"))
    assert outcome.stage == stage
    assert reason in outcome.reason
