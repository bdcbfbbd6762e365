"""Chooses the stimuli for a design, once, so that all its versions are measured alike."""

from dataclasses import dataclass
from pathlib import Path

from rtlevolve.design.clocking import Clocking, find_clocking
from rtlevolve.design.design import Design
from rtlevolve.score.circuit import Circuit
from rtlevolve.score.stimulus import (
    Port,
    Stimulus,
    checking_stimulus,
    find_roles,
    inference_stimulus,
)
from rtlevolve.score.waveform import recorded_stimulus

_LEAST_RESET_CYCLES = 4
_MOST_CYCLES, _FEWEST_CYCLES = 512, 64
_GATE_CYCLES = 8_000_000
"""A large design averages over its gates, and so needs fewer cycles."""


@dataclass(frozen=True)
class Activity:
    search: Stimulus
    held_out: Stimulus
    checking: Stimulus
    description: str


def plan_activity(
    design: Design, plain: Circuit, clocking: Clocking | None, waveform: str | Path | None
) -> Activity:
    clocking = clocking or find_clocking(design)
    netlist = plain.netlist
    # What a black box drives onto clock pins is a clock too: a vendor's clock gate, say.
    on_pins = set(plain.clock_pin_nets())
    clocks = {clock.name.partition("[")[0] for clock in clocking.clocks}
    clocks |= {
        name for name, nets in netlist.inputs.items() if "/" in name and on_pins >= set(nets)
    }
    ports = find_roles(netlist, clocks, {reset.name: reset.active for reset in clocking.resets})
    return activity_of(plain, ports, clocking.reset_cycles, waveform)


def activity_of(
    plain: Circuit, ports: tuple[Port, ...], reset_cycles: int, waveform: str | Path | None
) -> Activity:
    netlist, reset = plain.netlist, max(reset_cycles, _LEAST_RESET_CYCLES)
    cycles = max(_FEWEST_CYCLES, min(_MOST_CYCLES, _GATE_CYCLES // (len(plain.areas) + 1)))
    checking = checking_stimulus(ports, max(_FEWEST_CYCLES, cycles // 2), reset)
    if waveform is None:
        search, held_out = (inference_stimulus(ports, cycles, reset, seed) for seed in (1, 2))
        roles = ", ".join(f"{port.name} as {port.role}" for port in ports[:24])
        source = f"the default stimulus ({roles}{', ...' * (len(ports) > 24)})"
    else:
        search, held_out = recorded_stimulus(waveform, ports, list(netlist.outputs), 4 * cycles)
        source = f"the waveform {Path(waveform).name}"
    return Activity(search, held_out, checking, f"{held_out.cycles} held-out cycles of {source}")
