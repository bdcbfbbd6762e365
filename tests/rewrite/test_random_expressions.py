"""The view, the writer and the exact rules against Yosys's reading of the same random text."""

import random

import pytest

from rtlevolve.core.edit import Edit
from rtlevolve.design.clocking import find_clocking
from rtlevolve.design.design import Design
from rtlevolve.design.machine import build_machine
from rtlevolve.rewrite.view.evaluation import Evaluation
from rtlevolve.rewrite.view.ranges import ranges_of
from rtlevolve.rewrite.writing.draft import Draft
from rtlevolve.rewrite.writing.terms import UnwritableError
from rtlevolve.rewrite.writing.writer import Writer
from rtlevolve.sim.bits import pack, unpack
from rtlevolve.sim.simulate import simulate
from rtlevolve.verify.gate import refute
from support.expressions import INPUTS, random_module
from support.rules import rewrites, value_of, view

SEEDS = range(3)
LANES = 128
EXACT_RULES = [
    "add_narrow_terms_first",
    "collect_terms",
    "factor_out",
    "fuse_sums",
    "multiply_in_radix_4",
    "narrow_result",
    "share_adder",
    "share_multiplier",
    "shift_and_add",
]


def sampled(module):
    chance = random.Random(0)
    inputs = {
        name: [chance.getrandbits(w) for _ in range(LANES)] for name, (w, _) in INPUTS.items()
    }
    given = {read.key: inputs[name] for name in INPUTS for read in module.ports[name].reads}
    return inputs, Evaluation(LANES, given)


def difference(before, after):
    gold = Design.from_text(before)
    found = refute(gold, Design.from_text(after), find_clocking(gold))
    return found and found.describe()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_view_computes_what_yosys_does(seed):
    text = random_module(seed)
    module = view(text)
    inputs, evaluation = sampled(module)
    planes = {name: pack([values], INPUTS[name][0]) for name, values in inputs.items()}
    for name, wave in simulate(build_machine(Design.from_text(text)), planes).items():
        assert evaluation.of(value_of(module, name)) == unpack(wave.value)[0].tolist(), name


@pytest.mark.parametrize("seed", range(20))
def test_every_value_lies_in_its_range(seed):
    module = view(random_module(seed))
    evaluation = sampled(module)[1]
    for expr in module.find():
        allowed = ranges_of(module).number(expr)
        assert all(allowed.low <= each <= allowed.high for each in evaluation.numbers(expr))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_expression_moved_to_a_wire_means_the_same(seed):
    text, chance = random_module(seed, outputs=48), random.Random(seed)
    module = view(text)
    draft, moved = Draft(module), 0
    for root in module.roots:
        expr = chance.choice([node for node in root.walk() if node.span])
        writer = Writer(draft)
        try:
            writer.replace(expr, writer.wire("moved", writer.term(expr, expr.room)))
            writer.commit()
            moved += 1
        except UnwritableError:
            continue
    assert moved > 0.75 * len(module.roots)
    assert not difference(text, Edit(draft.finish()[0], "").apply({"top.v": text})["top.v"])


@pytest.mark.parametrize("seed", SEEDS[1:])
def test_exact_rules_keep_the_function(seed):
    text = random_module(seed, outputs=32)
    results = {rule: found[0] for rule in EXACT_RULES if (found := rewrites(text, rule, most=1))}
    assert len(results) >= 3
    for rule, after in results.items():
        assert not difference(text, after), rule
