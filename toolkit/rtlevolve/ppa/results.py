"""What the flows say of a design and of a rewrite, as values for reports and result.json."""

from dataclasses import dataclass

from rtlevolve.ppa.cost_function import Noise


@dataclass(frozen=True)
class CurvePoint:
    """One real netlist on a flow's area-delay curve."""

    recipe: str
    area: float
    delay: float


@dataclass(frozen=True)
class FlowFigures:
    """Of the netlist that counts. Under constraints, `delay` is the clock period less the slack."""

    recipe: str
    area: float
    delay: float
    power: float | None = None
    slack: float | None = None
    """Only with a clock. Negative if the design misses it."""
    fastest_delay: float | None = None
    curve: tuple[CurvePoint, ...] = ()
    """Fastest first."""

    @property
    def metrics(self) -> dict[str, float]:
        known = {"area": self.area, "delay": self.delay, "power": self.power}
        return {name: value for name, value in known.items() if value is not None}


@dataclass(frozen=True)
class FlowResult:
    name: str
    title: str
    before: FlowFigures
    after: FlowFigures
    noise: Noise | None = None
    """None where there is no rewrite to measure it for."""
    gains: tuple[str, ...] = ()
    """The metrics that fell by more than noise and luck explain."""
    losses: tuple[str, ...] = ()
    """Why this flow's users would regret the rewrite, each as a clause."""
    gain: float = 0.0
    """The fraction by which the objective fell, or else the delay, in a design that misses its
    clock. 0 unless that is beyond noise and luck."""
    limit: float | None = None
    gates_clocks: bool = False
    needs_clock_gating: bool = False
    """Most of the fall in power comes from clock gates that this flow inserts."""


@dataclass(frozen=True)
class SlowerInput:
    """The longest path from an input, in ns, where a rewrite lengthens it a lot."""

    port: str
    before: float
    after: float

    def __str__(self) -> str:
        return (
            f"the path from the input {self.port} grows from {self.before:.2f} to "
            f"{self.after:.2f} ns: if that input arrives late, give its delay with --sdc"
        )


@dataclass(frozen=True)
class FlowComparison:
    flows: tuple[FlowResult, ...]
    """The first is the named flow, or else the portfolio."""
    slower_inputs: tuple[SlowerInput, ...] = ()

    @property
    def winners(self) -> tuple[FlowResult, ...]:
        return tuple(flow for flow in self.flows if flow.gain > 0)

    @property
    def holds(self) -> bool:
        """It gains in one flow, and loses in none."""
        return self.why_not is None

    @property
    def gain(self) -> float:
        return self.winners[0].gain if self.holds else 0.0

    @property
    def why_not(self) -> str | None:
        for flow in self.flows:
            if flow.losses:
                return f"in {flow.title}, {flow.losses[0]}"
        titles = " or ".join(flow.title for flow in self.flows)
        return None if self.winners else f"it gains nothing beyond noise and luck in {titles}"
