"""Measures versions of the logic, and says which of two is the better."""

import functools
import math
from dataclasses import dataclass, replace

from rtlevolve.core.candidate import Score
from rtlevolve.netlist.logic import Gate, GateLogic
from rtlevolve.ppa.circuit import Figures, GateCircuit, Indices
from rtlevolve.ppa.cost_function import CostFunction
from rtlevolve.ppa.measure import Mapped
from rtlevolve.ppa.power import glitches
from rtlevolve.ppa.power.stimulus import Stimulus
from rtlevolve.ppa.timing import timer

AS_GIVEN = "as given"
"""Stands where a cost function has the name of a recipe."""


@dataclass(frozen=True)
class NetlistGoal:
    cost_function: CostFunction
    stimulus: Stimulus | None
    """None where power has no say."""


def as_mapped(logic: GateLogic) -> Mapped:
    """The whole netlist, with its fixed part."""
    library = logic.fixed.library
    return Mapped(GateCircuit(logic.fixed.around(logic.gates), library), library)


class MeasuredNetlist:
    """Raises LoopError for logic with a loop."""

    def __init__(self, logic: GateLogic, goal: NetlistGoal) -> None:
        self.logic, self.goal = logic, goal
        self.mapped = as_mapped(logic)
        self.delay = self.mapped.timing.delay
        is_late = not goal.cost_function.in_time(self.mapped.figures(None))
        self.lateness = self.delay - (goal.cost_function.limit or 0.0) if is_late else 0.0

    @property
    def needs_speed(self) -> bool:
        return bool(self.lateness) or self.goal.cost_function.objective == "delay"

    @functools.cached_property
    def score(self) -> Score:
        cost_function = self.goal.cost_function
        score = cost_function.score(AS_GIVEN, self.mapped.figures(self.goal.stimulus))
        if not self.lateness:
            return score
        # Until it is in time, only its delay counts.
        given = cost_function.score(AS_GIVEN, first := cost_function.original[AS_GIVEN])
        return replace(score, cost=given.cost * self.delay / first.delay)

    def is_no_worse_than(self, other: "MeasuredNetlist") -> bool:
        """At equal cost it must be no slower, since slack is what later moves spend."""
        if self.lateness or other.lateness:
            return self.lateness < other.lateness
        if not self.score.feasible and other.score.feasible:
            return False
        if math.isclose(self.score.cost, other.score.cost, rel_tol=1e-9):
            return self.delay <= other.delay or self.goal.cost_function.limit is None
        return self.score.cost < other.score.cost

    @functools.cached_property
    def ordered(self) -> list[Gate]:
        """Each gate after those that it reads."""
        gates = self.logic.gates
        return [gates[i] for i in self.mapped.circuit.wiring.order.tolist() if i < len(gates)]

    @functools.cached_property
    def toggles(self) -> Indices:
        mapped, slew = self.mapped, self.logic.fixed.library.slew
        assert self.goal.stimulus is not None
        return glitches.count_toggles(mapped.circuit, mapped.timing, slew, self.goal.stimulus)

    def slack(self, net: int) -> float:
        """How much later the net could settle. Infinite where delay has no say."""
        cost_function = self.goal.cost_function
        limit = self.delay if cost_function.objective == "delay" else cost_function.limit
        return math.inf if limit is None else limit - float(self._longest_paths[net])

    def arrival(self, net: int) -> float:
        return max(float(self.mapped.timing.arrivals[net].max()), 0.0)

    def slew(self, net: int) -> float:
        return float(self.mapped.timing.slews[net].max())

    def load(self, net: int) -> float:
        return float(self.mapped.timing.loads[net].max())

    @functools.cached_property
    def _longest_paths(self) -> Figures:
        return timer.longest_paths(self.mapped.timing)
