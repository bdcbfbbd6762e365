"""The names that the user's files get in patches and under optimized/."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Self

from rtlevolve.core.diff import unified_patch
from rtlevolve.core.edit import Texts
from rtlevolve.core.text import TextFile
from rtlevolve.hdl.design import Design
from rtlevolve.report.result import Record


class FolderLayout(Record):
    root: str
    """Where patches apply from, relative to the folder where the run was started."""
    git_headers: bool
    patch_names: dict[str, str]
    optimized_names: dict[str, str]

    @classmethod
    def plan(cls, paths: Collection[str], edited: Collection[str]) -> Self:
        """Patches apply from the working folder, unless an edited file lies outside it: neither
        git nor patch follows `..` or an absolute name."""
        here = Path.cwd()
        real = {path: Path(os.path.normpath(here / path)) for path in paths}
        root = here
        if not all(real[path].is_relative_to(here) for path in edited):
            root = _common_folder(real[path] for path in edited)
            root = _repository(root) or root
        return cls(
            root=os.path.relpath(root),
            git_headers=_repository(root) in (None, root),
            patch_names={path: real[path].relative_to(root).as_posix() for path in edited},
            optimized_names=_optimized_names(real, here),
        )

    def diff(self, design: Design, before: Texts, after: Texts, *, for_mail: bool = False) -> bytes:
        pairs = zip(design.with_texts(before).files, design.with_texts(after).files, strict=True)
        return self.diff_of(pairs, for_mail=for_mail)

    def diff_of(
        self, pairs: Iterable[tuple[TextFile, TextFile]], *, for_mail: bool = False
    ) -> bytes:
        return b"".join(
            unified_patch(
                self.patch_names[file.path],
                file.encode(),
                edited.encode(),
                git_header=for_mail and self.git_headers,
            )
            for file, edited in pairs
            if file != edited
        )

    def optimized(self, design: Design, texts: Texts) -> dict[str, bytes]:
        """Every source, edited or not, so that a flow can compile from there alone."""
        files = (*design.with_texts(texts).files, *design.data)
        return {self.optimized_names[file.path]: file.encode() for file in files}


def _optimized_names(real: Mapping[str, Path], here: Path) -> dict[str, str]:
    names = {path: at.relative_to(here) for path, at in real.items() if at.is_relative_to(here)}
    if outside := real.keys() - names.keys():
        base = _common_folder(real[path] for path in outside)
        prefix = "outside" if names else ""
        while any(name.parts[0] == prefix for name in names.values()):
            prefix += "_"
        names |= {path: prefix / real[path].relative_to(base) for path in outside}
    return {path: f"optimized/{names[path].as_posix()}" for path in real}


def _common_folder(files: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([file.parent for file in files]))


def _repository(folder: Path) -> Path | None:
    return next((at for at in (folder, *folder.parents) if os.path.lexists(at / ".git")), None)
