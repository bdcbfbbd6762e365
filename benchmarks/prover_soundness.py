"""Gives random pairs, half of them faulty, to each prover alone, with no simulation in front.

    python benchmarks/prover_soundness.py --pairs 20000 --results soundness.jsonl

Resumes from the results file, and exits with 1 if any prover makes a false proof.
"""

import argparse
import itertools
import json
import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from oracle import are_equal
from random_modules import random_pair
from rtlevolve.equiv.check import product_of
from rtlevolve.equiv.combinational.abc_sweep import by_abc
from rtlevolve.equiv.combinational.cuts import Cuts
from rtlevolve.equiv.combinational.exhaustive import by_enumeration
from rtlevolve.equiv.combinational.generalising import generalised
from rtlevolve.equiv.combinational.problem import Engine, Holds, Problem, Workspace
from rtlevolve.equiv.combinational.sat import by_sat
from rtlevolve.equiv.combinational.split import best_split
from rtlevolve.equiv.combinational.sweep import Sweep
from rtlevolve.equiv.hints import Hints
from rtlevolve.equiv.prover import decide, pair_up
from rtlevolve.equiv.sequential.induction import Induction
from rtlevolve.equiv.sequential.invariants import (
    Equality,
    Invariants,
    with_correspondences,
    with_ranges,
)
from rtlevolve.equiv.sequential.reachability import by_reachability
from rtlevolve.equiv.verdict import Different
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.logic.signatures import EVERY_LANE, Signatures
from rtlevolve.hdl.reading.build import read_verilog_modules
from rtlevolve.hdl.reading.clocking import Clocking, ClockInput, Reset
from rtlevolve.hdl.reading.lowering import SourceView, lower
from rtlevolve.hdl.reading.netlist import flatten

BATCH = 100
SECONDS = 120
LEMMAS = {}
"""Shared by all pairs, as in a search, so that a lemma which is applied too widely shows."""


@dataclass
class Alone:
    """Stands where the portfolio does, with one engine and nothing before it."""

    space: Workspace
    engine: Engine

    def decide(self, left, right, assumed, *, thorough):
        return Holds() if left == right else self.engine(Problem(self.space, left, right, assumed))

    def parting_signal(self):
        return None


def by_algebra(problem):
    return Sweep(problem, problem.space.signatures).by_algebra(problem.left, problem.right)


def by_sweep_and_split(problem):
    """These only reshape a problem, so enumeration answers what they leave."""
    sweep = Sweep(problem, problem.space.signatures)
    sweep.cancel_addends()
    sweep.tighten()
    sweep.merge()
    _, cases = best_split(sweep.problem) or (1, [sweep.problem])
    return Holds() if all(isinstance(by_enumeration(case), Holds) for case in cases) else None


def by_cuts(problem):
    """Simulation is given one input alone, so it suggests many cuts that are wrong."""
    graph, chance = problem.graph, random.Random(len(problem.nodes))
    variables = graph.support(problem.left + problem.right + problem.assumed)
    for step in (Cuts.lift, Cuts.share_multipliers, Cuts.merge, Cuts.share_words):
        point = {bit: EVERY_LANE * chance.getrandbits(1) for bit in variables}
        for signatures in (Signatures(graph, point), problem.space.signatures):
            sweep = Sweep(problem, signatures)
            step(Cuts(sweep, lambda part, _: by_enumeration(part)))
            problem = sweep.problem
    enough = [*(freed for freed, _ in generalised(problem)), problem]
    return Holds() if any(isinstance(by_enumeration(each), Holds) for each in enough) else None


def under_induction(engine, depth=1):
    """On a pair with registers, a logic engine answers the questions that induction asks."""

    def prove(pair):
        product, relation = pair.product, pair.relation
        # Every match is offered, even one that the samples already contradict.
        facts = Invariants({bit: [Equality(value)] for bit, value in relation.matches.items()})
        if depth > 1:
            facts = with_correspondences(with_ranges(facts, product, pair.hints), product, relation)
        alone = Alone(Workspace(product.graph, time.monotonic() + SECONDS), engine)
        return Induction(product, relation, alone).prove(facts, depth, thorough=False)

    return prove


def reachability(pair):
    unreduced = {state: state for state in pair.product.following}
    return by_reachability(pair.product, pair.relation, unreduced, SECONDS)


PROVERS = {
    "algebra": under_induction(by_algebra),
    "SAT": under_induction(by_sat),
    "exhaustive simulation": under_induction(by_enumeration),
    "ABC &cec": under_induction(by_abc),
    "sweep and case splits": under_induction(by_sweep_and_split),
    "cut points": under_induction(by_cuts),
    "3-step induction with guessed invariants": under_induction(by_sat, depth=3),
    "ABC dprove and pdr": reachability,
    "the whole portfolio": lambda pair: decide(pair, SECONDS, LEMMAS),
}


def labelled_pairs(batch, size):
    """Half equal and half faulty, by the oracle's word: (seed, gold, gate, equal)."""
    found = {True: [], False: []}
    for start in itertools.count(batch * 10_000, size // 2):
        drawn = {seed: random_pair(seed) for seed in range(start, start + size // 2)}
        drawn = {seed: pair for seed, pair in drawn.items() if pair[0] != pair[1]}
        for seed, equal in zip(drawn, are_equal(list(drawn.values())), strict=True):
            found[equal].append((seed, *drawn[seed], equal))
        if min(map(len, found.values())) >= size // 2:
            return found[True][: size // 2] + found[False][: size // 2]
    raise AssertionError


def judge_batch(batch, size=BATCH):
    return [{"batch": batch, **row} for row in judge_pairs(labelled_pairs(batch, size))]


def judge_pairs(pairs):
    """One row a pair: its seed, its label, and the provers that called it equal."""
    modules = {
        f"{side}{seed}": module
        for seed, *both, _ in pairs
        for side, module in zip(("gold", "gate"), both, strict=True)
    }
    # One Yosys run reads the whole batch, under a top that names every module.
    text = "".join(module.verilog(name) for name, module in modules.items())
    text += f"module top; {''.join(f'{name} u_{name}(); ' for name in modules)} endmodule\n"
    read = read_verilog_modules(Design.from_text(text))
    for seed, gold, _, equal in pairs:
        sides = [
            lower(flatten(read, f"{s}{seed}"), SourceView(str, False)) for s in ("gold", "gate")
        ]
        reset = Reset("rst", 1, gold.asynchronous)
        clocked = Clocking((ClockInput("clk", ("rising",)),), (reset,), 1)
        pair = pair_up(product_of(*sides, clocked if gold.registers else Clocking()), Hints())
        answers = {name: prover(pair) for name, prover in PROVERS.items()}
        yield {
            "seed": seed,
            "equal": equal,
            "sequential": bool(gold.registers),
            "proved": [name for name, answer in answers.items() if isinstance(answer, Holds)],
            "refuted": isinstance(answers["the whole portfolio"], Different),
        }


def wrong_verdicts(rows):
    return [row for row in rows if (row["refuted"] if row["equal"] else row["proved"])]


def report(rows):
    faulty = [row for row in rows if not row["equal"]]
    groups = [[r for r in rows if r["equal"] and r["sequential"] == s] for s in (False, True)]
    print(f"{len(rows)} pairs: {len(faulty)} faulty, and equal ones:", end=" ")
    print(f"{len(groups[0])} without registers, {len(groups[1])} with\n")
    print("| Prover | False proofs | Equal pairs proved, without registers | With registers |")
    print("|---|---|---|---|")
    for name in PROVERS:
        shares = (sum(name in row["proved"] for row in group) / len(group) for group in groups)
        false = sum(name in row["proved"] for row in faulty)
        print(f"| {name} | {false} | {' | '.join(f'{share:.1%}' for share in shares)} |")
    print(f"\nThe portfolio refuted {sum(row['refuted'] for row in faulty)} faulty pairs", end=" ")
    print(f"and {sum(row['refuted'] for row in rows if row['equal'])} equal ones.")
    for row in wrong_verdicts(rows):
        print("WRONG:", row)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=20_000)
    parser.add_argument("--results", type=Path, required=True)
    options = parser.parse_args()
    options.results.touch()
    rows = [json.loads(line) for line in options.results.read_text().splitlines()]
    for batch in sorted(set(range(options.pairs // BATCH)) - {row["batch"] for row in rows}):
        judged = judge_batch(batch)
        rows += judged
        with options.results.open("a") as results:
            results.write("".join(json.dumps(row) + "\n" for row in judged))
    report(rows)
    sys.exit(1 if wrong_verdicts(rows) else 0)


if __name__ == "__main__":
    main()
