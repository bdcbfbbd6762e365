"""What a score holds beside its figures, as it is stored and as `score --json` prints it."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from rtlevolve.core.edit import Json


class LineCost(TypedDict):
    path: str
    line: int
    area: float
    power: NotRequired[float]


class PathStep(TypedDict):
    """A source line on the critical path."""

    path: str
    line: int
    cells: int
    arrival: float


class RecipeFigures(TypedDict):
    area: float
    delay: float
    power: float | None
    in_time: bool


class Details(TypedDict, total=False):
    faults: Sequence[str]
    """Why the score is not feasible."""
    notes: Sequence[str]

    # From each synthesis.
    recipe: str
    """The one that counts."""
    recipes: Mapping[str, RecipeFigures]
    timed_out: bool
    stimuli: Mapping[str, float]
    """Power under each stimulus."""
    unearned: float
    """What power is multiplied by, to take back a fall that only one stimulus showed."""
    judges: Sequence[Json]
    """The score in each flow that counts."""
    guides: Sequence[Json]
    """The score in each flow that gives estimates."""
    miniature: Sequence[Json]
    """The score of a large array at a small size."""
    time_used: float
    """The share of the delay limit that it takes, in the flow where that is most."""

    # Where a netlist's cost lies.
    cells: int
    area_parts: Mapping[str, float]
    power_parts: Mapping[str, float] | None
    modules: Mapping[str, Mapping[str, float]]
    lines: Sequence[LineCost]
    critical_path: Sequence[PathStep]

    # Of a final score alone.
    flow: str
    flows: Mapping[str, Json]
    library: str
    stimulus: str
    clock_mhz: float
    stock: Json | None
    stock_area: float | None
    fastest_delay: float | None
    slack: float | None
    max_delay: float | None
    noise: Any
    """By figure. A user's command states one number."""
    gains: Mapping[str, Json]
    advice: str | None

    # From a user's command, and from the tiling model.
    figures: Mapping[str, float]
    feedback: str
    nearby: float


def cost_in(line: LineCost, metric: str) -> float:
    return line.get("power", 0.0) if metric == "power" else line["area"]
