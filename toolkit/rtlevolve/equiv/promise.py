"""Holds a proof's inputs to what `--assume` promises.

Inputs that keep the promise pass unchanged, and others become ones that keep it. So the provers
see every legal sequence and no other, and need know nothing of assumptions.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.assumptions import FLAG, SIGNAL, with_signal
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.logic.graph import FALSE, TRUE, Graph, Word
from rtlevolve.hdl.logic.solver import Solver
from rtlevolve.hdl.logic.substitution import Substitution
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.reading.system import TransitionSystem

_CONFLICTS = 100_000
_FIX = "write an expression of the top's inputs and parameters, as in 'shift < 32'"


@dataclass(frozen=True)
class Promise:
    system: TransitionSystem
    holds: int
    witness: Mapping[int, int]
    """A legal value of each input bit that it reads."""
    fixed: Mapping[int, int]
    """The bits that have only one."""

    @classmethod
    def read(cls, design: Design, clocking: Clocking) -> "Promise":
        """Raises InputError if it is no satisfiable promise about the inputs."""
        try:
            system = build_system(with_signal(design))
        except InputError as error:
            raise InputError(error.cause, FLAG, _FIX) from None
        (holds,), (unknown,) = system.signals[SIGNAL], system.unknown[SIGNAL]
        read, solver = set(system.graph.support([holds, unknown])), Solver(system.graph)
        names = [*(each.name for each in clocking.clocks), *(each.name for each in clocking.resets)]
        timing = {system.input_bits[name] for name in names}
        if not read <= set(system.input_bits.values()) - timing:
            raise InputError("it reads a register, a clock or a reset", FLAG, _FIX)
        if solver.satisfiable([unknown], _CONFLICTS) is not False:
            raise InputError("it may be x", FLAG, "keep its selects within range")
        if not solver.satisfiable([holds], _CONFLICTS):
            raise InputError("no input satisfies it", FLAG, "check its widths and signs")
        true = solver.true_variables()
        witness = {bit: TRUE if bit in true else FALSE for bit in read}
        fixed = {
            bit: value
            for bit, value in witness.items()
            if solver.satisfiable([holds, bit ^ value], _CONFLICTS) is False
        }
        return cls(system, holds, witness, fixed)

    def kept(self, graph: Graph, ports: Mapping[str, Word]) -> dict[str, Word]:
        own = self.system.inputs
        given = {a: b for name in own for a, b in zip(own[name], ports[name], strict=True)}
        given |= self.fixed
        holds = Substitution(self.system.graph, given, into=graph).bit(self.holds)
        given |= {bit: graph.mux(holds, value, given[bit]) for bit, value in self.witness.items()}
        return {name: tuple(given[bit] for bit in bits) for name, bits in own.items()}

    def kept_values(self, values: Mapping[str, int]) -> dict[str, int]:
        ports = {
            name: tuple(values.get(name, 0) >> place & 1 for place in range(len(bits)))
            for name, bits in self.system.inputs.items()
        }
        words = self.kept(Graph(), ports)
        return {n: sum(bit << place for place, bit in enumerate(words[n])) for n in values}


@functools.lru_cache(maxsize=16)
def promise_of(design: Design, clocking: Clocking) -> Promise | None:
    """None too at parameter values where it makes no sense: every input then counts."""
    try:
        return Promise.read(design, clocking) if design.assumed else None
    except InputError:
        return None
