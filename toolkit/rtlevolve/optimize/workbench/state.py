"""What a workbench keeps in its run folder, beside the candidates that a search would keep."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic

from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError
from rtlevolve.optimize.workbench.standing import Standing
from rtlevolve.report.folder import STORE, damaged
from rtlevolve.search.store import WORKBENCH, Store

FORMAT = 1


@dataclass(frozen=True)
class SavedVersion:
    key: str
    parent: int | None
    title: str
    standing: Standing
    made_by: int = 0
    """The number of the try."""


@dataclass(frozen=True)
class Failure:
    on: int
    title: str
    stage: str
    reason: str


@dataclass
class State:
    settings: dict[str, Any]
    """Without the values that may hold a key."""
    design: dict[str, Any]
    started_in: str
    """Where the paths start from, relative to the run folder."""
    cached_as: str
    versions: list[SavedVersion]
    """By number. The first is the original."""
    current: int = 0
    tries: int = 0
    seconds: float = 0.0
    failures: list[Failure] = field(default_factory=list)
    format: int = FORMAT

    @property
    def best(self) -> int:
        """The one that finish delivers."""
        good = [
            n for n, v in enumerate(self.versions) if v.standing.is_allowed and v.standing.gains
        ]
        return min(good, key=lambda number: self.versions[number].standing.ratio, default=0)

    def line_to(self, number: int) -> list[int]:
        parent = self.versions[number].parent
        return [*(() if parent is None else self.line_to(parent)), number]

    def checked(self, number: int) -> int:
        if not 0 <= number < len(self.versions):
            fix = f"choose from 0, the original, to {len(self.versions) - 1}"
            raise InputError(f"there is no version {number}", fix=fix)
        return number

    def to_json(self) -> Json:
        stored: Json = pydantic.TypeAdapter(State).dump_python(self, mode="json")
        return stored

    @staticmethod
    def from_json(stored: Json, path: Path) -> "State":
        if (found := stored.get("format")) != FORMAT:
            cause = f"its workbench has version {found}, and this release reads {FORMAT}"
            raise InputError(cause, str(path), "upgrade rtlevolve")
        try:
            return pydantic.TypeAdapter(State).validate_python(stored)
        except pydantic.ValidationError:
            raise damaged(path, "its workbench cannot be read") from None


def read_state(folder: Path) -> State | None:
    stored = Store.note_in(folder / STORE, WORKBENCH)
    return None if stored is None else State.from_json(stored, folder / STORE)
