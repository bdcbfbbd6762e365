"""result.json of an RTL run: what other programs read."""

from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from rtlevolve.core.errors import InputError
from rtlevolve.ppa.results import FlowResult
from rtlevolve.report.folder import RESULT, damaged, read_versioned

TASK = "rtl"
Metrics = dict[str, float]


class Record(BaseModel):
    # Unknown fields are passed over, so that adding one needs no new version.
    model_config = ConfigDict(frozen=True)


class Proof(Record):
    top: str
    values: dict[str, str]
    """Of every parameter of that top."""
    engines: list[str]
    conditions: list[str]
    """How registers are related at power-up, and what was kept without being judged."""
    assumed: list[str] = []
    """The promises of --assume that it needs."""
    new_power_up_states: bool


class Patch(Record):
    number: int
    file: str
    title: str
    reasons: list[str]
    origins: list[str]
    before: Metrics
    after: Metrics
    added: int
    removed: int
    needs: list[int]
    """Earlier patches whose text this one edits, or whose signals it uses."""
    proofs: list[Proof]
    simulated: list[str]
    """In a run of the first release: parameter values at which the prover reached no verdict."""
    variants: list[str] = []
    """Other values of parameters and macros, and other `ifdef` branches, that were proved too."""
    registers: list[str]
    """Each that is added, removed, renamed or resized."""
    generator_sources: list[str]
    """Where a generator says that the edited lines come from."""
    flows: dict[str, tuple[Metrics, Metrics]] = {}
    """Each flow's figures before and after. The first flow's are `before` and `after`."""
    flow_settings: dict[str, Any] = {}
    """What it sets in the flow's config, where it changes no RTL."""


class Point(Record):
    """Another proved design, which trades one figure for another."""

    number: int
    file: str
    metrics: Metrics
    within_limits: bool
    titles: list[str]


class SourceRecord(Record):
    path: str
    sha256: str
    optimized: str
    changed: bool


class Edits(Record):
    """Those of the rules. An edit counts once, however many versions of the design offer it."""

    found: int
    written: int
    dropped: dict[str, int]
    """Before they were tried, by cause. The rest were not reached."""


class Result(Record):
    status: Literal["gain", "no-gain", "error"]
    top: str
    objective: str
    gain: float
    """The fraction by which the objective fell."""
    noise_floor: float
    before: Metrics
    after: Metrics
    beside: dict[str, tuple[float, float]]
    """Figures that were not optimized for, before and after."""
    scoring: str
    assumptions: str
    testbench: str
    patch_root: str
    """The folder that the patches apply from, relative to where the run was started."""
    patches: list[Patch]
    points: list[Point]
    sources: list[SourceRecord]
    candidates: int
    rejected: dict[str, int]
    flows: list[FlowResult] = []
    edits: Edits | None = None
    error: str | None = None
    seconds: float
    stopped: str
    notes: list[str]
    command: list[str]
    settings: dict[str, Any]
    versions: dict[str, str]


_Model = TypeVar("_Model", bound=Record)


def read_record(path: Path, model: type[_Model]) -> _Model:
    stored = read_versioned(path)
    if stored.get("task", TASK) != TASK:
        cause = f"this is a {stored['task']} run, which has no Verilog patches"
        raise InputError(cause, str(path.parent), "read its report.html")
    try:
        return model.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise damaged(path, f"{where}: {first['msg'].lower()}".lstrip(": ")) from None


def read_result(folder: Path) -> Result:
    return read_record(folder / RESULT, Result)
