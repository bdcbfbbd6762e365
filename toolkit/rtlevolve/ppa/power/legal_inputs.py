"""Corrects a stimulus to what `--assume` promises, with as little change as it can."""

from dataclasses import replace

import numpy as np

from rtlevolve.hdl.assumptions import SIGNAL, with_signal
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.logic.solver import Solver
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.ppa.power.stimulus import Stimulus

_CONFLICTS, _CONFLICTS_FOR_A_BIT = 100_000, 200


class LegalInputs:
    """Each bit keeps its level unless those before it rule that out.

    Controls come first and high bits last, so bursts keep their shape and a bounded value still
    varies. Equal inputs get equal corrections, so what is held stays held.
    """

    def __init__(self, design: Design) -> None:
        system = build_system(with_signal(design))
        (self._holds,) = system.signals[SIGNAL]
        read = set(system.graph.support([self._holds]))
        self._bits = sorted(
            (place, len(bits), name, bit)
            for name, bits in system.inputs.items()
            for place, bit in enumerate(bits)
            if bit in read
        )
        self._solver = Solver(system.graph)

    def within(self, stimulus: Stimulus) -> Stimulus:
        # At parameter values where nothing keeps the promise, every input counts, as in a proof.
        if not self._bits or not self._solver.satisfiable([self._holds], _CONFLICTS):
            return stimulus
        some = self._solver.true_variables()
        wanted = np.stack([stimulus.levels[name][:, at] for at, _, name, _ in self._bits], axis=1)
        distinct, by_step = np.unique(wanted, axis=0, return_inverse=True)
        legal = np.array([self._nearest(row, some) for row in distinct.tolist()], np.uint8)
        levels = {name: bits.copy() for name, bits in stimulus.levels.items()}
        for column, (place, _, name, _) in enumerate(self._bits):
            levels[name][:, place] = legal[by_step.ravel(), column]
        return replace(stimulus, levels=levels)

    def _nearest(self, wanted: list[int], true: frozenset[int]) -> list[bool]:
        """`true` has the bits that are 1 in some legal inputs."""
        bits, solver = [bit for *_, bit in self._bits], self._solver
        literals = [bit ^ (not level) for bit, level in zip(bits, wanted, strict=True)]
        if solver.satisfiable([self._holds, *literals], _CONFLICTS_FOR_A_BIT):
            return list(map(bool, wanted))
        settled = [self._holds]
        for bit, level, literal in zip(bits, wanted, literals, strict=True):
            is_other = (bit in true) != level
            if is_other and solver.satisfiable([*settled, literal], _CONFLICTS_FOR_A_BIT):
                true = solver.true_variables()
            settled.append(bit ^ (bit not in true))
        return [bit in true for bit in bits]
