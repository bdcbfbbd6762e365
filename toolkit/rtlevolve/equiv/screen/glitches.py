"""What leaves the proof straight from a flop, and may have to be free of glitches."""

from collections import defaultdict

from rtlevolve.equiv.product import ProductMachine, Side
from rtlevolve.equiv.sequential.relation import Relation
from rtlevolve.equiv.sequential.samples import LANES
from rtlevolve.equiv.verdict import Refused
from rtlevolve.hdl.logic.graph import TRUE, Word

_LEAST_SINGLE_STEPS = 0.9


def screen_glitches(product: ProductMachine, relation: Relation) -> Refused | None:
    """One bit may be a clock, a reset or a strobe for another domain; so may a Gray code cross."""
    if product.gate.system.gates_clocks and not product.gold.system.gates_clocks:
        return Refused("the rewrite gates a clock, which an FPGA or the clock tree may not allow")
    old, new = _straight(product.gold), _straight(product.gate)
    groups: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for (sink, _), state in old.items():
        groups[sink, product.gold.flops[state].register].add(state)
    now = _sinks(product.gate)
    for (sink, position), state in old.items():
        if (sink, position) in new or now[sink][position] <= TRUE:
            continue
        states = groups.pop((sink, product.gold.flops[state].register), set())
        if len(states) == 1 or _steps_singly([relation.samples[each] for each in states]):
            flop = product.gold.flops[state]
            part = f"bit {position} of {sink}" if len(now[sink]) > 1 else sink
            index = f"[{flop.index}]" * (len(product.gold.registers[flop.register]) > 1)
            return Refused(
                f"{part} comes straight from the register {flop.register}{index} in the original, "
                "and may glitch in the rewrite: it may be a clock, or cross to another domain"
            )
    return None


def _sinks(side: Side) -> dict[str, Word]:
    sinks = {f"output {name}": bits for name, bits in side.system.outputs.items()}
    boxes = (
        each for each in side.live.boundaries.values() if each.always_matters and each.signature
    )
    return sinks | {f"an input of {box.description}": box.inputs for box in boxes}


def _straight(side: Side) -> dict[tuple[str, int], int]:
    """For each such bit of an output or a black box, its flop's state variable."""
    states = {flop.held >> 1: state for state, flop in side.flops.items() if flop.held > TRUE}
    return {
        (sink, position): states[bit >> 1]
        for sink, bits in _sinks(side).items()
        for position, bit in enumerate(bits)
        if bit >> 1 in states
    }


def _steps_singly(samples: list[int]) -> bool:
    """Whether it changes, and by one bit at a time but for the odd reset."""
    some = several = 0
    for bit in samples:
        toggles = (bit ^ bit >> LANES) >> LANES
        some, several = some | toggles, several | some & toggles
    return several.bit_count() < (1 - _LEAST_SINGLE_STEPS) * some.bit_count()
