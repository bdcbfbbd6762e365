"""What the equivalence check can answer."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from rtlevolve.core.edit import Json


@dataclass(frozen=True)
class Assumptions:
    top: str
    parameters: Mapping[str, str]
    """Every parameter of the top, stated or default."""
    defines: Mapping[str, str]
    clocking: str
    start: tuple[str, ...] = ()
    """How the two sides' registers are related at power-up."""
    frozen: tuple[str, ...] = ()
    """Boundaries: kept as they are and fed the same values, but not judged."""
    new_power_up_states: bool = False
    """The rewrite can power up in a state that the original could not."""
    read_verilog_alone: bool = False
    """A field of the JSON verdict. No proof rests on that reader alone."""
    assumed: tuple[str, ...] = ()
    """What `--assume` promises, if the proof needs it."""

    def lines(self) -> list[str]:
        def listed(label: str, values: Mapping[str, str]) -> list[str]:
            return [f"{label} {', '.join(f'{k}={v}' for k, v in values.items())}"] * bool(values)

        scope = [f"top {self.top}", *listed("at", self.parameters), *listed("with", self.defines)]
        lines = [" ".join(scope), self.clocking, *self.start]
        lines += (f"only if {each} in every cycle" for each in self.assumed)
        if self.new_power_up_states:
            lines.append("the rewrite can power up in a state that the original could not")
        if self.frozen:
            more = f" and {len(self.frozen) - 5} more" * (len(self.frozen) > 5)
            lines.append(f"kept and not judged: {', '.join(self.frozen[:5])}{more}")
        return lines


@dataclass(frozen=True)
class Moment:
    """Inputs are set, resets pulse, outputs are compared, and then clocks change."""

    inputs: Mapping[str, int]
    pulses: tuple[tuple[str, int], ...] = ()
    """Asynchronous resets that go briefly to that level."""
    ticks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trace:
    moments: tuple[Moment, ...]
    """The last one repeats until `cycle`."""
    cycle: int
    """Counted from power-up, reset included."""
    port: str
    gold: str
    gate: str
    """Both values as Verilog literals."""
    gold_start: Mapping[str, str]
    gate_start: Mapping[str, str]
    """What registers hold at power-up, as Verilog literals."""
    half_cycles: bool = False
    """Both edges of a clock are in use, so a tick is one edge and not a whole pulse."""


@dataclass(frozen=True)
class Proved:
    engines: tuple[str, ...]
    seconds: float
    assumptions: Assumptions
    differences: tuple[str, ...] = ()
    """In the interface. Ports are matched by name, so an instance may still tell the two apart."""

    def describe(self) -> str:
        headline = f"equivalent: proved by {', '.join(self.engines)} in {self.seconds:.2f} s"
        differences = (f"the interface differs: {each}" for each in self.differences)
        return "\n  ".join([headline, *differences, *self.assumptions.lines()])

    def to_json(self) -> Json:
        return {"verdict": "equivalent", **asdict(self)}


@dataclass(frozen=True)
class Different:
    reason: str
    trace: Trace | None = None
    """None where the ports themselves differ."""
    at_power_up: bool = False
    """No difference was seen but in what a register held at power-up."""

    def describe(self) -> str:
        return f"different: {self.reason}"

    def to_json(self) -> Json:
        found: dict[str, object] = {"verdict": "different", "reason": self.reason}
        if trace := self.trace:
            found |= {name: getattr(trace, name) for name in ("cycle", "port", "gold", "gate")}
        return found


@dataclass(frozen=True)
class Undecided:
    reason: str
    timed_out: bool = False

    def describe(self) -> str:
        return f"undecided: {self.reason}"

    def to_json(self) -> Json:
        return {"verdict": "undecided", **asdict(self)}


@dataclass(frozen=True)
class Refused:
    reason: str
    at_power_up: bool = False
    """The fault lies in how registers power up, and not in the logic."""

    def describe(self) -> str:
        return f"refused: {self.reason}"

    def to_json(self) -> Json:
        return {"verdict": "refused", "reason": self.reason}


Verdict = Proved | Different | Undecided | Refused
