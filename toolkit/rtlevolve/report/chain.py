"""chain.json: the original sources and every proved edit, so that a run folder stands alone."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from rtlevolve.core.candidate import Step
from rtlevolve.core.edit import Edit, Texts
from rtlevolve.core.errors import InputError
from rtlevolve.core.rebase import apply_chain
from rtlevolve.core.text import TextFile
from rtlevolve.core.wording import one_line
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.lexical import IDENTIFIER
from rtlevolve.hdl.sources.load import parse_parameter
from rtlevolve.report import mail
from rtlevolve.report.folder import damaged
from rtlevolve.report.layout import FolderLayout
from rtlevolve.report.result import Record, read_record

CHAIN = "chain.json"
CHANGES = "changes.patch"


class ProvedCase(Record):
    """One elaboration that an edit is proved in."""

    top: str
    parameters: dict[str, str]
    clocking: dict[str, Any]

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        _require_plain([self.top], self.parameters)
        return self

    def of(self, design: Design, texts: Texts) -> Design:
        parameters = tuple(self.parameters.items())
        return replace(design.with_texts(texts), top=self.top, parameters=parameters)


class Link(Record):
    edit: Edit
    cases: list[ProvedCase]

    @classmethod
    def of(cls, step: Step) -> Self:
        cases = [ProvedCase.model_validate(proof) for proof in step.evidence.get("proofs", ())]
        return cls(edit=replace(step.edit, title=one_line(step.edit.title), reason=""), cases=cases)


class PatchRoute(Record):
    """The links behind one patch file."""

    file: str
    links: list[Link]
    config: tuple[TextFile, TextFile] | None = None
    """A flow's config file before and after, where the patch changes its settings."""

    @property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(link.edit for link in self.links)


class Chain(Record):
    design: Design
    clocking: dict[str, Any]
    layout: FolderLayout
    patches: list[PatchRoute]
    """Each starts where the one before ends."""
    points: list[PatchRoute]
    """Each starts at the original."""
    started_in: str
    """Where the run was started, relative to the run folder."""
    relative_paths: dict[str, str]
    """From there to each source, for a project that has moved since."""

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        design = self.design
        _require_plain([design.top, *design.blackboxes], dict(design.parameters))
        return self

    def stages(self) -> list[Texts]:
        """The original, and the texts after each patch."""
        stages = [self.design.texts]
        for patch in self.patches:
            stages.append(apply_chain(patch.edits, stages[-1]))
        return stages

    def diffs(self) -> list[bytes]:
        stages = itertools.pairwise(self.stages())
        return [
            self._diff(patch, before, after, for_mail=True)
            for patch, (before, after) in zip(self.patches, stages, strict=True)
        ]

    @property
    def config(self) -> tuple[TextFile, TextFile] | None:
        """Only the first patch may change it."""
        return self.patches[0].config if self.patches else None

    @property
    def read_files(self) -> list[TextFile]:
        """What must be unchanged for the patches to apply."""
        return [*self.design.all_files, *(self.config or ())[:1]]

    def _diff(
        self, route: PatchRoute | Self, before: Texts, after: Texts, for_mail: bool = False
    ) -> bytes:
        config = self.layout.diff_of([route.config] if route.config else [], for_mail=for_mail)
        return config + self.layout.diff(self.design, before, after, for_mail=for_mail)

    def whole_files(self) -> dict[str, bytes]:
        """The files of the run folder that follow from this chain to the last byte."""
        design, original, end = self.design, self.design.texts, self.stages()[-1]
        files = {CHANGES: self._diff(self, original, end)}
        for point in self.points:
            files[point.file] = self._diff(point, original, apply_chain(point.edits, original))
        if self.config:
            files[self.layout.optimized_names[self.config[1].path]] = self.config[1].encode()
        return files | self.layout.optimized(design, end)

    def altered_files(self, folder: Path) -> list[str]:
        """Those that no longer say what was proved."""
        altered = [
            name for name, data in self.whole_files().items() if _read(folder / name) != data
        ]
        for patch, diff in zip(self.patches, self.diffs(), strict=True):
            if not mail.is_only(diff, _read(folder / patch.file) or b""):
                altered.append(patch.file)
        present = {f"patches/{path.name}" for path in folder.glob("patches/*.patch")}
        return altered + sorted(present - {patch.file for patch in self.patches})

    def require_unaltered(self, folder: Path) -> None:
        if altered := self.altered_files(folder):
            raise InputError(
                "this file is missing, or is not what the run proved",
                str(folder / altered[0]),
                "restore it; to prove a version of your own, use rtlevolve check",
            )


def read_chain(folder: Path) -> Chain:
    chain = read_record(folder / CHAIN, Chain)
    try:
        chain.whole_files()
        chain.diffs()
    except (InputError, LookupError) as error:
        raise damaged(folder / CHAIN, "its edits do not fit its sources") from error
    return chain


def _require_plain(names: Sequence[str], parameters: dict[str, str]) -> None:
    """A folder may come from anywhere, and these reach Yosys scripts."""
    for name in names:
        if not IDENTIFIER.fullmatch(name):
            raise ValueError(f"{name!r} is not a module name")
    for name, value in parameters.items():
        try:
            if parse_parameter(f"{name}={value}") != (name, value):
                raise ValueError(f"{name!r} is not a plain parameter")
        except InputError as error:
            raise ValueError(error.cause) from None


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
