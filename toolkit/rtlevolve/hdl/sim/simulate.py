"""Simulates one design, a clock cycle a step, in many lanes at once."""

from collections.abc import Iterable, Mapping

import numpy as np

from rtlevolve.hdl.reading.system import Freedom, TransitionSystem
from rtlevolve.hdl.sim.bits import ALL_LANES, Planes
from rtlevolve.hdl.sim.program import Program, Wave


def simulate(
    system: TransitionSystem, inputs: Mapping[str, Planes], watch: Iterable[str] | None = None
) -> dict[str, Wave]:
    """The outputs, or the signals in `watch`, just before each clock edge.

    All clocks tick together, and an input that is not given is zero. What a register holds at
    power-up is unknown unless declared, and so is whatever comes out of a boundary.
    """
    names = list(system.outputs if watch is None else watch)
    live = system.live(names)
    cycles, _, words = next(iter(inputs.values())).shape
    variables = [bit for bits in system.inputs.values() for bit in bits] + [*live.free.values()]
    stimulus = np.zeros((cycles, len(variables), words), np.uint64)
    place = 0
    for name, bits in system.inputs.items():
        stimulus[:, place : place + len(bits)] = inputs.get(name, 0)
        place += len(bits)
    start = np.zeros((len(live.flops), words), np.uint64)
    start[[row for row, flop in enumerate(live.flops) if flop.initial]] = ALL_LANES
    quiet = (Freedom.PULSE, Freedom.GLITCH)
    unknown = [bit for key, bit in live.free.items() if key.why not in quiet]
    unknown += [flop.state for flop in live.flops if flop.initial is None]
    watched = [bit for name in names for bit in system.signals[name] + system.unknown[name]]
    state = {flop.state: flop.loaded for flop in live.flops}
    seen = Program(system.graph, variables, state, watched).run(stimulus, start, unknown)
    waves, place = {}, 0
    for name in names:
        width = len(system.signals[name])
        value, flags = slice(place, place + width), slice(place + width, place + 2 * width)
        doubt = seen.unknown[:, value] | seen.value[:, flags] | seen.unknown[:, flags]
        waves[name] = Wave(seen.value[:, value], doubt)
        place += 2 * width
    return waves
