"""Looks for a difference by simulation, and replays what the provers suspect."""

from collections.abc import Sequence

import numpy as np

from rtlevolve.equiv.counterexample import Counterexample, pulses, why_no_reset
from rtlevolve.equiv.product import OutputPair, ProductMachine, Side, Watch
from rtlevolve.equiv.sequential.relation import Relation
from rtlevolve.equiv.sequential.samples import random_start, stimulus_for
from rtlevolve.equiv.verdict import Different, Refused, Trace
from rtlevolve.hdl.logic.arithmetic import inverted
from rtlevolve.hdl.logic.graph import Word
from rtlevolve.hdl.reading.system import Freedom
from rtlevolve.hdl.sim.bits import ALL_LANES, Planes
from rtlevolve.hdl.sim.kernel import Table
from rtlevolve.hdl.sim.program import Program
from rtlevolve.hdl.sim.stimulus import corners, uniform

Finding = Different | Refused | None

_FIRST_CYCLES = 32
_LONGEST_HOLD = 1 << 17
_HOLD_WORK = 1 << 29


def differs_from_any_start(product: ProductMachine) -> Different | None:
    """A difference that shows while every register is x, so that no relation could explain it."""
    stimulus, start = stimulus_for(product, _FIRST_CYCLES, 1, seed=0), random_start(product, 1)
    unknown = (*_arbitrary(product), *_undeclared(product))
    if not (hit := _at_ports(product).first_true(stimulus, start, unknown, len(stimulus))):
        return None
    found = Counterexample.in_lane(product, stimulus, start, *hit)
    return found.verdict(_arbitrary(product), at_power_up=False)


class MiterSimulation:
    def __init__(self, product: ProductMachine, relation: Relation) -> None:
        self._product, self._relation = product, relation
        self.doubt = ""
        """Why a mismatch was seen and yet not reported."""
        graph = product.graph
        self._any = product.program.watching([product.any_mismatch(product.after_reset)])
        self._unrelated = graph.support(relation.start.values())
        # Where the original shows a power-up value of its own, it gives x.
        shown = graph.support(relation.start[state] for state in product.gate.flops)
        own = set(self._unrelated) - set(shown)
        self._unknown_state = [state for state in product.gold.flops if state in own]

    def random(self, seed: int = 0) -> Finding:
        cycles, words = (160, 4) if self._product.following else (8, 16)
        stimulus = stimulus_for(self._product, cycles, words, seed)
        return self._try(stimulus, self._random_start(words, seed), len(stimulus))

    def held(self) -> Finding:
        """Corners held until accumulators and counters overflow."""
        product, generator = self._product, np.random.default_rng(0)
        stimulus = stimulus_for(product, 1, 4, seed=1)
        controls = [
            *product.during_reset,
            *(product.input_bit(c.name) for c in product.clocking.clocks),
        ]
        row = 0
        for bits in product.ports.values():
            for bit, plane in zip(bits, corners(generator, 1, len(bits), 4)[0], strict=True):
                if bit not in controls:
                    stimulus[-1, row] = plane
                row += 1
        for row, bit in enumerate(product.inputs):
            if bit in product.during_reset:
                ticking = bit in product.ticks.values()
                stimulus[-1, row] = ALL_LANES * np.uint64(ticking or not product.during_reset[bit])
        cycles = min(_LONGEST_HOLD, _HOLD_WORK // (4 * len(self._any.gates) + 1)) + 64
        return self._try(stimulus, self._random_start(4, 1), cycles)

    def replay(self, power_up: frozenset[int], steps: Sequence[frozenset[int]]) -> Finding:
        """From the variables that are true at power-up, and in each step."""
        product = self._product
        quiet = {
            *product.free_bits(Freedom.GLITCH),
            *(product.input_bit(c.name) for c in product.clocking.clocks),
        }
        rows = [[bit in step and bit not in quiet for bit in product.inputs] for step in steps]
        for row in rows[: product.reset_steps]:
            row[:] = map(bool, map(product.during_reset.get, product.inputs, row))
        rows = [[*row, step >= product.reset_steps] for step, row in enumerate(rows)]
        stimulus = np.array(rows, np.uint64).reshape(-1, len(product.inputs) + 1, 1) * ALL_LANES
        free = np.array([bit in power_up for bit in self._unrelated], np.uint64) * ALL_LANES
        return self._try(stimulus, self._start(free.reshape(-1, 1)), len(steps))

    def repeat(self, trace: Trace) -> Finding:
        """The inputs that told an earlier rewrite from its original."""
        product = self._product
        steps = []
        for moment in trace.moments:
            true = {
                bit
                for name, bits in product.ports.items()
                for position, bit in enumerate(bits)
                if moment.inputs.get(name, 0) >> position & 1
            }
            true |= {bit for clock, bit in product.ticks.items() if clock in moment.ticks}
            true |= {b for key, b in pulses(product).items() if key in moment.pulses}
            steps.append(frozenset(true))
        steps += steps[-1:] * (product.reset_steps + 1 - len(steps))
        return self.replay(
            frozenset(), steps + steps[-1:] * min(trace.cycle + 1 - len(steps), 1024)
        )

    def _random_start(self, words: int, seed: int) -> Table:
        return self._start(uniform(np.random.default_rng([seed, 2]), len(self._unrelated), words))

    def _start(self, unrelated: Table) -> Table:
        start = [self._relation.start[state] for state in self._product.following]
        program = Program(self._product.graph, self._unrelated, {}, start)
        table: Table = program.run(unrelated[None], unrelated[:0]).value[0]
        return table

    def _try(self, stimulus: Planes, start: Table, cycles: int) -> Finding:
        product = self._product
        if not (hit := self._any.first_true(stimulus, start, (), cycles)):
            return None
        # Only a mismatch that rests on no arbitrary choice of ours is a difference.
        at_ports, unknown = _at_ports(product), (*self._unknown_state, *_arbitrary(product))
        if not (sure := at_ports.first_true(stimulus, start, unknown, cycles)):
            return self._explain(Counterexample.in_lane(product, stimulus, start, *hit))
        from_any = at_ports.first_true(stimulus, start, (*unknown, *_undeclared(product)), cycles)
        found = Counterexample.in_lane(product, stimulus, start, *sure)
        return found.verdict(unknown, at_power_up=not from_any)

    def _explain(self, found: Counterexample) -> Finding:
        product, first = self._product, found.mismatches(())[0]
        choices = product.free_bits(Freedom.CHOICE)
        if choices and first not in found.mismatches(choices):
            return Refused(self._blame_on_x(first, found))
        if first.watch is Watch.BOUNDARY:
            return Refused(f"the rewrite changes what goes into {first.name}, which is frozen")
        if first.watch is Watch.RESET:
            return Refused(
                f"the reset sets {first.name} at once in the original, and in the rewrite "
                "it shows what a register held at power-up",
                at_power_up=True,
            )
        if first.watch is Watch.NO_X:
            return Refused(f"the original may give {first.name}; use logic or integer there")
        if first.watch is Watch.KEPT:
            return Refused(f"the rewrite changes the value of {first.name}")
        opaque = product.free_bits(Freedom.OPAQUE, Freedom.UNDRIVEN)
        if opaque and first not in found.mismatches(opaque):
            parts = (k.name for k in product.free if k.why in (Freedom.OPAQUE, Freedom.UNDRIVEN))
            names = sorted({name.rstrip(" 0123456789") if " " in name else name for name in parts})
            self.doubt = (
                f"{first.name} differs for some values out of a part that is not judged: "
                + ", ".join(names[:4])
            )
        else:
            self.doubt = f"{first.name} differs for some power-up values of {self._unmatched()}"
        self.doubt += self._relation.hint_fates
        return None

    def _blame_on_x(self, pair: OutputPair, found: Counterexample) -> str:
        """The original may have such conditions too, which are not the rewrite's fault."""
        product, graph = self._product, self._product.graph
        choices = product.free_bits(Freedom.CHOICE)
        spread = graph.any(map(graph.and_, pair.gate.unknown, inverted(pair.gold.unknown)))
        if found.values((spread,), choices) == "1":
            return (
                f"an x that the original makes, as by a select out of range, reaches bits of "
                f"{pair.name} that are known in the original; select with `?:`, not with masks"
            )
        keys = [key for key in product.free if key.why is Freedom.CHOICE and key.name]
        old, new = (side.live.free for side in (product.gold, product.gate))
        changed = sorted(keys, key=lambda key: (key in old, key in new))
        where = f" ({changed[0].name})" if changed else ""
        reason = f"x reaches a condition{where}, which simulation and synthesis read differently"
        return reason + "; the original has such too, so neither add nor reorder them" * any(
            key in old for key in keys
        )

    def _unmatched(self) -> str:
        """The registers that power up unrelated, and what would relate them."""
        product, relation = self._product, self._relation
        loose = [s for word in relation.moved for s in word if relation.start[s] == s]
        if loose:
            return (
                f"{_names(product.gate, loose)}; a moved register must reload whenever those that "
                "it replaces do, must not feed itself, and past control logic must have no unused "
                f"code{why_no_reset(product)}"
            )
        return (
            f"{_names(product.gold, self._unknown_state)}, which no register of the rewrite was "
            f"found to match{why_no_reset(product)}"
        )


def _at_ports(product: ProductMachine) -> Program:
    return product.program.watching([product.any_mismatch(product.after_reset, [Watch.PORT])])


def _arbitrary(product: ProductMachine) -> Word:
    return product.free_bits(Freedom.CHOICE, Freedom.OPAQUE, Freedom.UNDRIVEN)


def _undeclared(product: ProductMachine) -> Word:
    return tuple(state for state in product.following if state not in product.declared)


def _names(side: Side, states: Sequence[int]) -> str:
    return ", ".join(sorted({side.flops[state].register for state in states})[:4])
