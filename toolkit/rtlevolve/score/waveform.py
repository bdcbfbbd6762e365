"""Stimulus from a VCD or FST file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtlevolve.core.errors import InputError
from rtlevolve.score.circuit import Bits, Indices
from rtlevolve.score.stimulus import Port, Stimulus, inference_stimulus
from rtlevolve.score.wavefile import Changes, Variable, read_scopes

_FEWEST_CYCLES = 8


def recorded_stimulus(
    path: str | Path, ports: Sequence[Port], outputs: Sequence[str], most_cycles: int
) -> tuple[Stimulus, Stimulus]:
    """The first half of the recording, to search on, and the second, which is held out."""
    own = [port for port in ports if "/" not in port.name]
    found = _match(str(path), own, outputs)
    recorded = [variable.changes(64 * most_cycles) for variable in found.values()]
    changes = dict(zip(found, recorded, strict=True))
    clocks = frozenset(port.name for port in ports if port.role == "clock")
    beats = [changes[port.name] for port in own if port.name in clocks]
    # Each step starts at a clock edge, or where there is no clock at any change of an input.
    starts = np.unique([time for changed in beats or recorded for time, _ in changed])
    per_cycle = 2 if beats else 1
    fastest = max(beats or recorded, key=len, default=[])
    ticks = np.array([time for time, _ in fastest]) if beats else starts
    ticks = ticks[::per_cycle][: 2 * most_cycles + 1]
    cycles = len(ticks) - 1
    if cycles < _FEWEST_CYCLES:
        what = "clock cycles" if beats else "changes of the inputs"
        cause = f"the waveform holds {max(cycles, 0)} {what}, too few to estimate power"
        raise InputError(cause, str(path), f"record at least {_FEWEST_CYCLES}; hundreds are better")
    starts = starts[starts <= ticks[-1]]
    steps, half = len(starts) - 1, int(np.searchsorted(starts, ticks[cycles // 2]))

    # No recording is asked for what black boxes drive.
    boxes = [port for port in ports if "/" in port.name]
    filler = inference_stimulus(boxes, steps, 0, 1).levels
    levels = {name: bits[:steps] for name, bits in filler.items()}
    for port in own:
        # Data takes the value that the next edge will see.
        levels[port.name] = _sample(changes[port.name], starts[1:] - 1, port.width)
    held_out = Stimulus(levels, clocks, steps, half, cycles - cycles // 2)
    first = {name: bits[:half] for name, bits in levels.items()}
    return replace(held_out, levels=first, steps=half, warm_up=0, cycles=cycles // 2), held_out


def _match(path: str, inputs: Sequence[Port], outputs: Sequence[str]) -> Mapping[str, Variable]:
    """The scope that holds the most of the top's ports, and of those the outermost."""
    scopes = read_scopes(path)

    def fit(scope: str) -> tuple[int, ...]:
        held = scopes[scope]
        return (
            sum(p.name in held and held[p.name].width == p.width for p in inputs),
            sum(name in held for name in (*outputs, *(p.name for p in inputs))),
            -scope.count("."),
        )

    scope = max(scopes, key=fit, default="")
    held = scopes.get(scope, {})
    if missing := ", ".join([port.name for port in inputs if port.name not in held][:8]):
        cause = f"the waveform does not match the design: its scope '{scope}' lacks {missing}"
        raise InputError(cause, path, "dump the top's own scope, with every input")
    for port in inputs:
        if (width := held[port.name].width) != port.width:
            cause = f"'{port.name}' has {width} bits in the waveform and {port.width} in the design"
            raise InputError(cause, path, "record it with the same parameters")
    return {port.name: held[port.name] for port in inputs}


def _sample(changes: Changes, times: Indices, width: int) -> Bits:
    latest = np.searchsorted([time for time, _ in changes], times, side="right")
    values = [0, *(value for _, value in changes)]
    size = (width + 7) // 8
    packed = b"".join((values[i] % (1 << width)).to_bytes(size, "little") for i in latest)
    octets = np.frombuffer(packed, np.uint8).reshape(len(times), size)
    return np.unpackbits(octets, axis=1, count=width, bitorder="little")
