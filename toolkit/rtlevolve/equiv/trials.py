"""Looks for a difference by simulation, and replays what the provers suspect."""

from collections.abc import Sequence

import numpy as np

from rtlevolve.equiv.product import OutputPair, ProductMachine, Side, Watch
from rtlevolve.equiv.sequential.relation import Relation
from rtlevolve.equiv.sequential.samples import stimulus_for
from rtlevolve.equiv.verdict import Different, Moment, Refused, Trace
from rtlevolve.hdl.logic.arithmetic import inverted
from rtlevolve.hdl.logic.graph import TRUE, Word
from rtlevolve.hdl.reading.operators import FourStateWord
from rtlevolve.hdl.reading.system import Freedom
from rtlevolve.hdl.sim.bits import ALL_LANES, Planes, to_bits
from rtlevolve.hdl.sim.kernel import Table
from rtlevolve.hdl.sim.program import Program
from rtlevolve.hdl.sim.stimulus import corners, uniform

Finding = Different | Refused | None

_LONGEST_HOLD = 1 << 17
_HOLD_WORK = 1 << 29


class Trials:
    def __init__(self, product: ProductMachine, relation: Relation) -> None:
        self._product, self._relation = product, relation
        self.doubt = ""
        """Why a mismatch was seen and yet not reported."""
        graph = product.graph
        after_reset = graph.variable()
        self._inputs = (*product.inputs, after_reset)
        self._any = self._program([product.any_mismatch(after_reset)])
        self._at_ports = product.any_mismatch(after_reset, [Watch.PORT])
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
            row[:] = [
                bool(product.during_reset.get(b, v))
                for b, v in zip(product.inputs, row, strict=True)
            ]
        stimulus = np.array(rows, np.uint64).reshape(len(rows), len(product.inputs), 1) * ALL_LANES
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
            true |= {b for key, b in self._pulses().items() if key in moment.pulses}
            steps.append(frozenset(true))
        steps += steps[-1:] * (product.reset_steps + 1 - len(steps))
        return self.replay(
            frozenset(), steps + steps[-1:] * min(trace.cycle + 1 - len(steps), 1024)
        )

    def _program(self, watched: Sequence[int]) -> Program:
        product = self._product
        return Program(product.graph, self._inputs, product.following, watched)

    def _random_start(self, words: int, seed: int) -> Table:
        return self._start(uniform(np.random.default_rng([seed, 2]), len(self._unrelated), words))

    def _start(self, unrelated: Table) -> Table:
        start = [self._relation.start[state] for state in self._product.following]
        program = Program(self._product.graph, self._unrelated, {}, start)
        table: Table = program.run(unrelated[None], unrelated[:0]).value[0]
        return table

    def _try(self, stimulus: Planes, start: Table, cycles: int) -> Finding:
        product = self._product
        after_reset = np.zeros((len(stimulus), 1, stimulus.shape[2]), np.uint64)
        after_reset[product.reset_steps :] = ALL_LANES
        stimulus = np.concatenate([stimulus, after_reset], axis=1)
        if not (hit := self._any.first_true(stimulus, start, (), cycles)):
            return None
        # Only a mismatch that rests on no arbitrary choice of ours is a difference.
        choices = product.free_bits(Freedom.CHOICE)
        unknown = (
            *self._unknown_state,
            *choices,
            *product.free_bits(Freedom.OPAQUE, Freedom.UNDRIVEN),
        )
        at_ports = self._program([self._at_ports])
        if sure := at_ports.first_true(stimulus, start, unknown, cycles):
            garbage = (state for state in product.following if state not in product.declared)
            at_power_up = not at_ports.first_true(stimulus, start, (*unknown, *garbage), cycles)
            lane = _one_lane(stimulus, start, *sure)
            return self._different(*lane, unknown, sure[0], at_power_up=at_power_up)
        stimulus, start = _one_lane(stimulus, start, *hit)
        return self._explain(stimulus, start, hit[0])

    def _mismatches(
        self, stimulus: Planes, start: Table, unknown: Word, cycle: int
    ) -> list[OutputPair]:
        product = self._product
        program = self._program([product.mismatch(c) for c in product.comparisons])
        bits = program.last(stimulus, start, unknown, cycle + 1)
        return [
            comparison
            for comparison, bit in zip(product.comparisons, bits, strict=True)
            if bit == "1" and (cycle >= product.reset_steps or comparison.watch.counts_in_reset)
        ]

    def _explain(self, stimulus: Planes, start: Table, cycle: int) -> Finding:
        product = self._product
        first = self._mismatches(stimulus, start, (), cycle)[0]
        choices = product.free_bits(Freedom.CHOICE)
        if choices and first not in self._mismatches(stimulus, start, choices, cycle):
            return Refused(self._blame_on_x(first, stimulus, start, cycle))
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
        if opaque and first not in self._mismatches(stimulus, start, opaque, cycle):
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

    def _blame_on_x(self, pair: OutputPair, stimulus: Planes, start: Table, cycle: int) -> str:
        """The original may have such conditions too, which are not the rewrite's fault."""
        product, graph = self._product, self._product.graph
        choices = product.free_bits(Freedom.CHOICE)
        spread = graph.any(map(graph.and_, pair.gate.unknown, inverted(pair.gold.unknown)))
        if self._program([spread]).last(stimulus, start, choices, cycle + 1) == "1":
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
                f"code{self._why_no_reset()}"
            )
        return (
            f"{_names(product.gold, self._unknown_state)}, which no register of the rewrite was "
            f"found to match{self._why_no_reset()}"
        )

    def _why_no_reset(self) -> str:
        clocking = self._product.clocking
        if self._product.reset_steps:
            return ""
        if not clocking.resets:
            return "; no reset was found, so every cycle counts (--reset names one)"
        reset = clocking.resets[0].name
        stated = f"if {reset} is always asserted at power-up, say so with --reset {reset}"
        if clocking.tied_off:
            cause = f"the instance at {clocking.tied_off} may get none ({stated})"
        elif clocking.declared:
            cause = "a register declares its value"
        else:
            cause = f"{reset} is not plainly named as a reset ({stated})"
        return f"; a start with no reset counts because {cause}"

    def _different(
        self, stimulus: Planes, start: Table, unknown: Word, cycle: int, *, at_power_up: bool
    ) -> Different:
        product = self._product
        ports = self._mismatches(stimulus, start, unknown, cycle)
        port = next(comparison for comparison in ports if comparison.watch is Watch.PORT)

        def literal(value: FourStateWord) -> str:
            seen = self._program(value.bits + value.unknown).last(
                stimulus, start, unknown, cycle + 1
            )
            pairs = zip(seen[: len(value.bits)], seen[len(value.bits) :], strict=True)
            return _literal("".join(bit if flag == "0" else "x" for bit, flag in pairs))

        held = dict(zip(product.following, start[:, 0] & np.uint64(1), strict=True))
        known = {state: str(bit) for state, bit in held.items() if state not in unknown}
        trace = Trace(
            tuple(map(self._moment, to_bits(stimulus)[:, :, 0].tolist())),
            cycle,
            port.name,
            literal(port.gold),
            literal(port.gate),
            _power_up(product, product.gold, known),
            _power_up(product, product.gate, known),
            product.half_cycles,
        )
        when = f" in cycle {cycle}" if product.following else ""
        when += " of a start with no reset" * bool(
            product.clocking.resets and not product.reset_steps
        )
        shown = [
            f"{n}={v:#x}" for n, v in trace.moments[-1].inputs.items() if n not in product.clocks
        ]
        inputs = f", with {', '.join(shown[:12])}{', ...' * (len(shown) > 12)}" * bool(shown)
        values = f"{trace.gold} in the original and {trace.gate} in the rewrite"
        if at_power_up:
            inputs += (
                f"; this shows what a register held at power-up{self._why_no_reset()}; keep the "
                "registers that it passes through, or move them only across logic"
            )
        return Different(f"{port.name} is {values}{when}{inputs}", trace, at_power_up)

    def _pulses(self) -> dict[tuple[str, int], int]:
        free = self._product.free
        return {(k.name, int(k.detail)): bit for k, bit in free.items() if k.why is Freedom.PULSE}

    def _moment(self, row: list[int]) -> Moment:
        product = self._product
        value = dict(zip(self._inputs, row, strict=True)) | {TRUE: 1}
        inputs = {
            name: sum(value[bit] << position for position, bit in enumerate(bits))
            for name, bits in product.ports.items()
        }
        return Moment(
            product.promise.kept_values(inputs) if product.promise else inputs,
            tuple(key for key, bit in self._pulses().items() if value[bit]),
            tuple(clock for clock in product.clocks if value[product.ticks.get(clock, TRUE)]),
        )


def _names(side: Side, states: Sequence[int]) -> str:
    return ", ".join(sorted({side.flops[state].register for state in states})[:4])


def _one_lane(stimulus: Planes, start: Table, cycle: int, lane: int) -> tuple[Planes, Table]:
    def only(planes: Planes) -> Planes:
        return (planes[..., lane // 64, None] >> np.uint64(lane % 64) & np.uint64(1)) * ALL_LANES

    return only(stimulus[: cycle + 1]), only(start)


def _power_up(product: ProductMachine, side: Side, known: dict[int, str]) -> dict[str, str]:
    digits: dict[str, list[str]] = {}
    for state, flop in side.flops.items():
        if state in known and not flop.tracks_unknown and flop.register in side.system.signals:
            width = len(side.system.signals[flop.register])
            digits.setdefault(flop.register, ["x"] * width)[flop.position] = known[state]
    for key in product.contents.keys() & side.live.free.keys():
        word = digits.setdefault(key.name, ["x"] * len(side.system.signals[key.name]))
        word[int(key.detail)] = known[product.contents[key]]
    return {name: _literal("".join(bits)) for name, bits in digits.items()}


def _literal(bits: str) -> str:
    """From digits with the least significant first."""
    return f"{len(bits)}'b{bits[::-1]}" if "x" in bits else f"{len(bits)}'h{int(bits[::-1], 2):x}"
