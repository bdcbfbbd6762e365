"""One run of a product machine on which the two sides differ, and the verdict that tells it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rtlevolve.equiv.product import OutputPair, ProductMachine, Side, Watch
from rtlevolve.equiv.verdict import Different, Moment, Trace
from rtlevolve.hdl.logic.graph import TRUE, Word
from rtlevolve.hdl.reading.operators import FourStateWord
from rtlevolve.hdl.reading.system import Freedom
from rtlevolve.hdl.sim.bits import ALL_LANES, Planes, to_bits
from rtlevolve.hdl.sim.kernel import Table


@dataclass(frozen=True)
class Counterexample:
    """The variables in each method's `unknown` are x."""

    product: ProductMachine
    stimulus: Planes
    start: Table
    cycle: int

    @classmethod
    def in_lane(
        cls, product: ProductMachine, stimulus: Planes, start: Table, cycle: int, lane: int
    ) -> Self:
        def only(planes: Planes) -> Planes:
            return (
                planes[..., lane // 64, None] >> np.uint64(lane % 64) & np.uint64(1)
            ) * ALL_LANES

        return cls(product, only(stimulus[: cycle + 1]), only(start), cycle)

    def values(self, literals: Word, unknown: Word) -> str:
        program = self.product.program.watching(literals)
        return program.last(self.stimulus, self.start, unknown, self.cycle + 1)

    def mismatches(self, unknown: Word) -> list[OutputPair]:
        product = self.product
        bits = self.values(tuple(map(product.mismatch, product.comparisons)), unknown)
        return [
            each
            for each, bit in zip(product.comparisons, bits, strict=True)
            if bit == "1" and (self.cycle >= product.reset_steps or each.watch.counts_in_reset)
        ]

    def verdict(self, unknown: Word, *, at_power_up: bool) -> Different:
        product, cycle = self.product, self.cycle
        port = next(each for each in self.mismatches(unknown) if each.watch is Watch.PORT)

        def literal(value: FourStateWord) -> str:
            seen = self.values(value.bits + value.unknown, unknown)
            pairs = zip(seen[: len(value.bits)], seen[len(value.bits) :], strict=True)
            return _literal("".join(bit if flag == "0" else "x" for bit, flag in pairs))

        held = dict(zip(product.following, self.start[:, 0] & np.uint64(1), strict=True))
        known = {state: str(bit) for state, bit in held.items() if state not in unknown}
        trace = Trace(
            tuple(map(self._moment, to_bits(self.stimulus)[:, :, 0].tolist())),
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
                f"; this shows what a register held at power-up{why_no_reset(product)}; keep the "
                "registers that it passes through, or move them only across logic"
            )
        return Different(f"{port.name} is {values}{when}{inputs}", trace, at_power_up)

    def _moment(self, row: list[int]) -> Moment:
        product = self.product
        value = dict(zip((*product.inputs, product.after_reset), row, strict=True)) | {TRUE: 1}
        inputs = {
            name: sum(value[bit] << position for position, bit in enumerate(bits))
            for name, bits in product.ports.items()
        }
        return Moment(
            product.promise.kept_values(inputs) if product.promise else inputs,
            tuple(key for key, bit in pulses(product).items() if value[bit]),
            tuple(clock for clock in product.clocks if value[product.ticks.get(clock, TRUE)]),
        )


def pulses(product: ProductMachine) -> dict[tuple[str, int], int]:
    free = product.free
    return {(k.name, int(k.detail)): bit for k, bit in free.items() if k.why is Freedom.PULSE}


def why_no_reset(product: ProductMachine) -> str:
    clocking = product.clocking
    if product.reset_steps:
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
