"""A design as a value: every source text, and how to elaborate them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Json, Texts
from rtlevolve.core.text import TextFile


@dataclass(frozen=True)
class Include:
    source: str
    name: str
    """As written between the quotes."""
    target: str


@dataclass(frozen=True)
class Design:
    """Needs no file system, so it can be hashed, stored and sent to a worker."""

    files: tuple[TextFile, ...]
    """Roots and included files, by the paths that the user gave."""
    roots: tuple[str, ...]
    """In compile order."""
    top: str
    includes: tuple[Include, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    parameters: tuple[tuple[str, str], ...] = ()
    blackboxes: tuple[str, ...] = ()

    @classmethod
    def from_text(cls, text: str, top: str = "top", path: str = "top.v") -> Self:
        return cls((TextFile(path, text),), (path,), top)

    @cached_property
    def texts(self) -> Texts:
        return {file.path: file.text for file in self.files}

    @cached_property
    def key(self) -> str:
        return digest(self.to_json())

    def with_texts(self, texts: Texts) -> Self:
        """The same design with some or all of its files edited."""
        files = tuple(replace(file, text=texts.get(file.path, file.text)) for file in self.files)
        return replace(self, files=files)

    def with_parameters(self, values: Mapping[str, str]) -> Self:
        return replace(self, parameters=tuple({**dict(self.parameters), **values}.items()))

    def to_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls(
            tuple(TextFile(**file) for file in stored["files"]),
            tuple(stored["roots"]),
            stored["top"],
            tuple(Include(**include) for include in stored["includes"]),
            tuple(map(tuple, stored["defines"])),
            tuple(map(tuple, stored["parameters"])),
            tuple(stored["blackboxes"]),
        )
