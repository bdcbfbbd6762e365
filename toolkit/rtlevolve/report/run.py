"""What a finished search hands over to be written up."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from rtlevolve.core.candidate import Candidate, Score
from rtlevolve.core.edit import Json
from rtlevolve.core.errors import ToolError
from rtlevolve.hdl.design import Design
from rtlevolve.ppa.results import FlowComparison, FlowFigures, FlowResult
from rtlevolve.ppa.settings import Objective
from rtlevolve.ppa.tuning import Tuning
from rtlevolve.report.result import Metrics
from rtlevolve.report.series import Idea


@dataclass(frozen=True)
class NewBest:
    seconds: float
    candidates: int
    cost: float


@dataclass(frozen=True)
class Rejection:
    stage: str
    title: str
    origin: str
    reason: str


class Flows(Protocol):
    def final(self, design: Design) -> Score: ...

    def compare(self, design: Design) -> FlowComparison: ...

    def measure_noise_floor(self) -> float: ...

    def pays(self, earlier: Design, later: Design) -> bool: ...

    def figures(self, design: Design, *, first_only: bool) -> Mapping[str, FlowFigures]: ...


@dataclass(frozen=True)
class Run:
    design: Design
    """The original."""
    clocking: Json
    start: Candidate
    best: Candidate
    """Within the limits, and confirmed by the evaluator."""
    front: tuple[Candidate, ...] = ()
    noise_floor: float = 0.0
    """As a fraction of the cost. A gain no larger than this is not delivered."""
    objective: Objective = "area"
    progress: tuple[NewBest, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    rejected: Mapping[str, int] = field(default_factory=dict)
    """Counts by stage, where `rejections` is only a sample."""
    fates: Mapping[str, int] = field(default_factory=dict)
    """How many of the rules' edits were written, not reached, or dropped for each cause."""
    failure: Callable[[bool], ToolError | None] = lambda gained: None
    """What broke in the search, if that makes the run an error."""
    candidates: int = 0
    began: float = field(default_factory=time.monotonic)
    stopped: str = ""
    """One of "candidates", "time", "exhausted" or "interrupted"; "replayed" on the workbench."""
    command: tuple[str, ...] = ()
    settings: Json = field(default_factory=dict)
    testbench: str = "not run"
    notes: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    """Files that the run read besides the sources: config, file lists, library, testbench."""
    flows: Flows | None = None
    """They give every figure that is reported. Without them, the search's scores stand."""
    tuning: Tuning | None = None
    """Other settings of the flow, under which the search has scored."""
    contradiction: Callable[[Design], str | None] = lambda design: None
    """Where a simulator runs a design otherwise than its proofs read it."""
    recipe: Mapping[str, str] = field(default_factory=dict)
    """The files of the recipe that scored the original: written if that score advises it."""


ByFlow = Mapping[str, Metrics]


@dataclass(frozen=True)
class Ending:
    """What a run delivers."""

    ideas: list[Idea]
    before: Score
    after: Score
    stages: list[ByFlow]
    """The figures of the original, and after each idea."""
    gain: float = 0.0
    flows: tuple[FlowResult, ...] = ()
    points: list[tuple[Candidate, Metrics]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: tuple[str, ...] = ()
    """For the message of the last patch."""
    interrupted: bool = False
