"""Moves: how one is written down, and how it is made on the logic."""

import math
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from rtlevolve.core.errors import InputError, did_you_mean
from rtlevolve.netlist import cells
from rtlevolve.netlist.logic import Gate, GatePatch
from rtlevolve.netlist.measure import MeasuredNetlist
from rtlevolve.netlist.proof import prove
from rtlevolve.netlist.recovery import with_adders, with_new_sums
from rtlevolve.netlist.remap import MAPPERS, POLISHES, STEPS, Sketch, remapped
from rtlevolve.netlist.windows import cut
from rtlevolve.ppa.circuit import LoopError

KINDS = {
    "sums": "Rebuild sums in windows",
    "adders": "Recover adder cells in windows",
    "windows": "Resynthesise windows",
    "cones": "Resynthesise cones",
    "resize": "Resize cells",
    "pins": "Swap pins",
}
ON_CELLS = ("resize", "pins")
_MOST_MEASURES = 48
_MOST_GATES = 3000
"""That one move looks at. A larger netlist takes more moves, and each stays quick."""
_MOST_POLISHED = 500
_MOST_TO_DISSOLVE = 16
_MOST_GROWTH = 1.1


@dataclass(frozen=True)
class Move:
    kind: str
    seed: int = 0
    size: int = 0
    """The most gates in a window."""
    slack: int = 0
    """Only gates with this much slack take part, in percent of the delay."""
    haste: int = 0
    """For sums: 1 builds their carry chains from gates and not adder cells, and 2 all of them."""
    steps: tuple[str, ...] = ()

    @classmethod
    def parse(cls, line: str, place: str = "") -> Self:
        kind, *words = line.split()
        if kind not in KINDS:
            raise InputError(f"there is no move '{kind}'", place, did_you_mean(kind, KINDS))
        numbers, steps, known = {}, [], STEPS | MAPPERS | POLISHES
        for word in words:
            if found := re.fullmatch(r"(seed|size|slack|haste)=(\d{1,9})", word, re.ASCII):
                numbers[found[1]] = int(found[2])
            elif word in known:
                steps.append(word)
            else:
                choices = [*known, "seed=N", "size=N", "slack=N", "haste=N"]
                raise InputError(f"'{word}' is not a step", place, did_you_mean(word, choices))
        stages = "".join("s" if s in STEPS else "m" if s in MAPPERS else "p" for s in steps)
        if kind not in ON_CELLS and not (re.fullmatch("s*mp*", stages) and numbers.get("size")):
            fix = f"give size=N, any steps, and then one of: {', '.join(MAPPERS)}"
            raise InputError(f"this '{kind}' move is incomplete or out of order", place, fix)
        return cls(kind, **numbers, steps=tuple(steps))

    def __str__(self) -> str:
        numbers = {"seed": self.seed, "size": self.size, "slack": self.slack, "haste": self.haste}
        given = [f"{name}={number}" for name, number in numbers.items() if number]
        return " ".join([self.kind, *given, *self.steps])

    @property
    def title(self) -> str:
        how = f" of up to {self.size} gates: {', '.join(self.steps)}" if self.steps else ""
        return KINDS[self.kind] + how


def make(
    move: Move, now: MeasuredNetlist, proof_seconds: float
) -> tuple[MeasuredNetlist, Counter[str]]:
    """The logic with each of the move's patches that pays and is proved, and the proofs by engine.

    Patches are tried together, and by halves where that fails.
    """
    start, fixed = now.logic, now.logic.fixed
    patches = sorted(_patches(move, now), key=lambda patch: -_slack(now, patch.window.gates))
    groups, taken, measures = [patches] if patches else [], list[GatePatch](), 0
    proofs = Counter[str]()
    while groups and measures < _MOST_MEASURES:
        group = groups.pop()
        measures += 1
        try:
            after = MeasuredNetlist(start.patched([*taken, *group]), now.goal)
        except LoopError:
            after = None
        if after is None or not after.is_no_worse_than(now):
            half = len(group) // 2
            groups += [group[half:], group[:half]] if half else []
            continue
        answers = [prove(fixed, patch, proof_seconds) for patch in group]
        if all(answers):
            now, taken = after, [*taken, *group]
            proofs.update(" and ".join(sorted(each.engines)) for each in filter(None, answers))
        elif any(answers):
            groups.append([patch for patch, answer in zip(group, answers, strict=True) if answer])
    return now, proofs


def _patches(move: Move, now: MeasuredNetlist) -> Iterator[GatePatch]:
    rng, fixed = random.Random(move.seed), now.logic.fixed
    if move.kind == "resize":
        yield from cells.resized(now, rng)
    elif move.kind == "pins":
        yield from cells.swapped(now, for_power=now.goal.stimulus is not None)
    else:
        may_grow = now.needs_speed or now.goal.cost_function.objective == "power"
        allowed = (_MOST_GROWTH if may_grow else 1) + 1e-9
        for patch in remapped(fixed, list(filter(None, _sketches(move, now, rng))), move.steps):
            is_new = sorted(g.kind for g in patch.gates) != sorted(
                g.kind for g in patch.window.gates
            )
            if is_new and fixed.area(patch.gates) <= allowed * fixed.area(patch.window.gates):
                yield patch


def _sketches(move: Move, now: MeasuredNetlist, rng: random.Random) -> Iterator[Sketch | None]:
    logic, fixed, gates = now.logic, now.logic.fixed, now.ordered
    least = move.slack / 100 * now.delay if move.slack else -math.inf
    if move.kind in ("windows", "cones"):
        gates = [gate for gate in gates if _slack(now, [gate]) >= least]
    left = _MOST_POLISHED if POLISHES.keys() & set(move.steps) else _MOST_GATES
    for members in cut(gates, min(move.size, left), move.kind == "cones", rng):
        if move.kind == "sums":
            yield with_new_sums(fixed, logic.window(members), move.haste, rng)
        elif move.kind == "adders":
            yield with_adders(fixed, logic.window(members), lambda n: now.slack(n) >= least, rng)
        else:
            # In a small window, gates in place of an adder cell may absorb its inverters.
            most = 2 if move.size <= _MOST_TO_DISSOLVE else 1
            window = logic.window([gate for gate in members if len(gate.outputs) <= most])
            yield Sketch(window, (), fixed.nodes(window.gates))
        if (left := left - len(members)) <= 0:
            return


def _slack(now: MeasuredNetlist, gates: Sequence[Gate]) -> float:
    return min((now.slack(net) for gate in gates for net in gate.outputs), default=0.0)
