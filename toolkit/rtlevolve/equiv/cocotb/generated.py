"""With no testbench of the user's: plays one stimulus to the original and to each rewrite."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rtlevolve.core.errors import ToolError
from rtlevolve.equiv.cocotb.routes import Route, routes
from rtlevolve.equiv.promise import Promise, promise_of
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.logic.graph import Graph
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.reading.system import TransitionSystem
from rtlevolve.hdl.sim.bits import Planes, to_bits
from rtlevolve.hdl.sim.simulate import simulate
from rtlevolve.hdl.sim.stimulus import random_stimulus
from rtlevolve.tools.cocotb import run_tests
from rtlevolve.tools.scratch import scratch_folder

_SECONDS = 600
# One lane of each kind of values that random_stimulus gives, and one that resets now and then.
_LANES = [0, 1, 2, 5, 7, 49]
_CYCLES_A_LANE = range(24, 101)
_WORK = 2_000_000
"""Gates times cycles of one lane, which keeps a run near a second."""


@dataclass(frozen=True)
class GeneratedTest:
    route: Route
    plan: str
    """The text of stimulus.json."""
    ports: tuple[str, ...]
    expected: tuple[tuple[str, ...], ...]
    """The original's outputs in each cycle, with `-` where anything is allowed."""

    @classmethod
    def prepare(cls, design: Design, clocking: Clocking, simulator: str) -> Self:
        """Raises ToolError, with each simulator's complaint, if none runs the original."""
        candidates = list(routes(design, simulator, views=(True,)))
        system = build_system(design)
        if not system.inputs:
            raise ToolError("the design has no input to drive")
        cycles = min(max(_WORK // len(system.graph.nodes), _CYCLES_A_LANE[0]), _CYCLES_A_LANE[-1])
        stimulus = random_stimulus(system, clocking, clocking.reset_cycles + cycles, 1, seed=1)
        stimulus = _in_one_lane(stimulus)
        if promise := promise_of(design, clocking):
            _keep(promise, stimulus)
        plan = _plan(system, clocking, stimulus)
        complaints: dict[str, str] = {}
        for route in candidates:
            try:
                seen = _play(route, design, plan)
            except ToolError as error:
                complaints.setdefault(route.simulator, error.cause)
                continue
            expected = _expected(system, clocking, stimulus, seen, route)
            return cls(route, plan, tuple(system.outputs), tuple(expected))
        raise ToolError("; ".join(complaints.values()))

    def describe(self) -> str:
        compared = sum(any(port.strip("-") for port in row) for row in self.expected)
        simulator = self.route.simulator.title()
        return f"matches the original in {compared} cycles of a generated test, on {simulator}"

    def failure(self, design: Design) -> str | None:
        seen = _play(self.route, design, self.plan)
        for cycle, rows in enumerate(zip(self.expected, seen, strict=True)):
            for port, wanted, got in zip(self.ports, *rows, strict=True):
                if wanted != got and not re.fullmatch(wanted.replace("-", "."), got):
                    return (
                        f"in {self.route.simulator.title()}, {port} is {got.lower()} in cycle "
                        f"{cycle}, where the original gives {wanted.replace('-', 'x').lower()}"
                    )
        return None


def _in_one_lane(stimulus: dict[str, Planes]) -> dict[str, Planes]:
    """The chosen lanes end to end. Each begins with a reset, if there is one."""
    return {
        name: np.concatenate([planes >> np.uint64(lane) & np.uint64(1) for lane in _LANES])
        for name, planes in stimulus.items()
    }


def _keep(promise: Promise, stimulus: dict[str, Planes]) -> None:
    for cycle in range(len(next(iter(stimulus.values())))):
        ports = {name: tuple(map(int, planes[cycle, :, 0])) for name, planes in stimulus.items()}
        for name, bits in promise.kept(Graph(), ports).items():
            stimulus[name][cycle, :, 0] = bits


def _plan(system: TransitionSystem, clocking: Clocking, stimulus: dict[str, Planes]) -> str:
    clock_bits = {system.input_bits[clock.name] for clock in clocking.clocks}
    masks = {
        name: sum(1 << position for position, bit in enumerate(bits) if bit in clock_bits)
        for name, bits in system.inputs.items()
    }
    columns = [map(_hexadecimal, to_bits(planes)[:, :, 0]) for planes in stimulus.values()]
    plan = {
        "inputs": list(stimulus),
        "outputs": list(system.outputs),
        "clock_masks": {name: mask for name, mask in masks.items() if mask},
        "rows": list(zip(*columns, strict=True)),
    }
    return json.dumps(plan)


def _hexadecimal(bits: NDArray[np.uint8]) -> str:
    return bytes(np.packbits(bits, bitorder="little")[::-1]).hex()


def _play(route: Route, design: Design, plan: str) -> list[list[str]]:
    with scratch_folder() as folder:
        built = route.build(design, folder)
        (folder / "stimulus.json").write_text(plan)
        # The test asserts nothing itself, and rewriting assertions would import pytest.
        quick = {"COCOTB_REWRITE_ASSERTION_FILES": ""}
        ran = run_tests(built, Path(__file__).with_name("playback.py"), _SECONDS, environment=quick)
        if not ran.passed:
            raise ToolError(f"{route.simulator} stopped: {ran.failures[0]}")
        seen: list[list[str]] = json.loads((folder / "response.json").read_text())
        return seen


def _expected(
    system: TransitionSystem,
    clocking: Clocking,
    stimulus: dict[str, Planes],
    seen: Sequence[Sequence[str]],
    route: Route,
) -> Iterator[tuple[str, ...]]:
    # Verilator shows x as 0, so our own simulator must say where the original is unknown.
    waves = simulate(system, stimulus).values() if route.simulator == "verilator" else None
    doubts = [wave.unknown[:, :, 0] & np.uint64(1) for wave in waves or ()]
    for cycle, row in enumerate(seen):
        yield tuple(
            "-" * len(bits)
            if cycle < clocking.reset_cycles or (doubts and doubts[port][cycle].any())
            else re.sub("[^01Z]", "-", bits)
            for port, bits in enumerate(row)
        )
