"""Chooses the stimuli for a design, once, so that all its versions are measured alike."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.port_shapes import PortShape, input_shapes, signal_names
from rtlevolve.hdl.reading.clocking import Clocking, find_clocking
from rtlevolve.ppa.circuit import GateCircuit
from rtlevolve.ppa.power.default_stimuli import default_stimuli
from rtlevolve.ppa.power.legal_inputs import LegalInputs
from rtlevolve.ppa.power.sampling import sample
from rtlevolve.ppa.power.stimulus import Port, Stimulus, checking_stimulus, find_roles
from rtlevolve.ppa.power.waveform import Recording, TooShortError
from rtlevolve.ppa.power.workload import Workload

_LEAST_RESET_CYCLES = 4
_MOST_CYCLES, _FEWEST_CYCLES = 512, 64
_GATE_CYCLES = 8_000_000
"""A large design averages over its gates, and so needs fewer cycles."""
_MOST_NAMED = 12


@dataclass(frozen=True)
class Activity:
    search: Stimulus
    held_out: Stimulus
    """For the report. It has cycles that the search never counts."""
    checking: Stimulus
    description: str
    notes: tuple[str, ...] = ()


def plan_activity(
    design: Design, plain: GateCircuit, clocking: Clocking | None, workload: Workload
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
    shapes, signals = (input_shapes(design), signal_names(design)) if workload.path else ({}, [])
    legal = LegalInputs(design).within if design.assumed else None
    return activity_of(plain, ports, clocking.reset_cycles, workload, shapes, signals, legal)


def activity_of(
    plain: GateCircuit,
    ports: tuple[Port, ...],
    reset_cycles: int,
    workload: Workload,
    shapes: Mapping[str, PortShape],
    signals: Collection[str],
    legal: Callable[[Stimulus], Stimulus] | None = None,
) -> Activity:
    """`shapes` and `signals` are those of `Recording.read`. `legal` corrects default stimuli."""
    reset = max(reset_cycles, _LEAST_RESET_CYCLES)
    cycles = max(_FEWEST_CYCLES, min(_MOST_CYCLES, _GATE_CYCLES // (len(plain.areas) + 1)))
    checking = checking_stimulus(ports, max(_FEWEST_CYCLES, cycles // 2), reset)
    if workload.path is None:
        return _made_up(ports, cycles, reset, checking, legal)
    try:
        recording = Recording.read(workload, ports, shapes, signals)
    except TooShortError as error:
        # A few directed vectors are a fair test, though they are no workload.
        if workload.testbench is None or workload.scope or workload.window:
            raise
        note = f"in {error.place} {error.cause}, so the default stimuli are used"
        return replace(_made_up(ports, cycles, reset, checking, legal), notes=(note,))
    return _recorded(recording, workload, plain, 2 * cycles, checking)


def _made_up(
    ports: tuple[Port, ...],
    cycles: int,
    reset: int,
    checking: Stimulus,
    legal: Callable[[Stimulus], Stimulus] | None,
) -> Activity:
    search = default_stimuli(ports, cycles, reset, seed=1)
    held_out = default_stimuli(ports, 2 * cycles, reset, seed=2)
    controls = [f"{port.name} as {port.role}" for port in ports if port.role != "data"]
    description = f"{held_out.cycles} held-out cycles of {len(held_out.names)} default stimuli"
    if legal:
        search, held_out = legal(search), legal(held_out)
        description += " that keep to --assume"
    return Activity(search, held_out, checking, description + _bracketed(controls))


def _recorded(
    recording: Recording, workload: Workload, plain: GateCircuit, cycles: int, checking: Stimulus
) -> Activity:
    chosen, whole = sample(recording, plain, cycles), len(recording) - recording.first
    source = Path(workload.place).name
    share = "all" if chosen.report.cycles == whole else f"{chosen.report.cycles} from across the"
    where = [f"scope {recording.scope}"] * bool(recording.scope)
    where += [f"window {workload.window}"] * bool(workload.window)
    notes = []
    if not chosen.is_checked:
        notes.append(
            f"the sample of {source} is not checked, as the whole is too long to simulate; "
            "--waveform-window ends it sooner"
        )
    changed = recording.changed_cycles()
    operands = [port.name for port in recording.ports if port.is_operand and port.name in changed]
    if still := [name for name in operands if not (changed[name] >= recording.first).any()]:
        notes.append(f"in {source} some data inputs never change{_bracketed(still)}")
    description = f"{share} {whole} cycles of {source}{_bracketed(where)}"
    return Activity(chosen.search, chosen.report, checking, description, tuple(notes))


def _bracketed(words: list[str]) -> str:
    more = ", ..." * (len(words) > _MOST_NAMED)
    return f" ({', '.join(words[:_MOST_NAMED])}{more})" if words else ""
