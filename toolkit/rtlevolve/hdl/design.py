"""A design as a value: every source text, and how to elaborate them."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Json, Texts
from rtlevolve.core.text import TextFile
from rtlevolve.hdl import lexical

MOST_REMEMBERED = 128
"""Designs, in a cache of small facts. A parent and its edit are each read at many values."""

# Stored only where they hold something, so that a design without them keeps its key.
_OPTIONAL = (
    "data",
    "loads",
    "context",
    "context_roots",
    "context_includes",
    "probes",
    "assumptions",
)


@dataclass(frozen=True)
class Include:
    """One file's reference to another."""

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
    data: tuple[TextFile, ...] = ()
    """What `$readmemh` and `$readmemb` load. Never edited."""
    loads: tuple[Include, ...] = ()
    """Which source loads which data file, and by what name."""
    context: tuple[TextFile, ...] = ()
    """Given files that the top does not need, but that instantiate, bind to or reach into its
    modules, and what those files need. Never edited, and they may not compile."""
    context_roots: tuple[str, ...] = ()
    context_includes: tuple[Include, ...] = ()
    probes: tuple[str, ...] = ()
    """The dotted names that a cocotb testbench uses, with `=` after one that it sets."""
    assumptions: tuple[tuple[str, str], ...] = ()
    """A module, and an expression of its inputs that holds in every cycle where it is the top."""

    @classmethod
    def from_text(cls, text: str, top: str = "top", path: str = "top.v") -> Self:
        return cls((TextFile(path, text),), (path,), top)

    @cached_property
    def texts(self) -> Texts:
        return {file.path: file.text for file in self.files}

    @cached_property
    def key(self) -> str:
        return digest(self.to_json())

    @property
    def assumed(self) -> tuple[str, ...]:
        return tuple(text for module, text in self.assumptions if module == self.top)

    @property
    def all_files(self) -> tuple[TextFile, ...]:
        """Every file that a proof depends on."""
        return (*self.files, *self.data, *self.context)

    def with_texts(self, texts: Texts) -> Self:
        """The same design with some or all of its files edited."""
        files = tuple(replace(file, text=texts.get(file.path, file.text)) for file in self.files)
        return replace(self, files=files)

    def with_parameters(self, values: Mapping[str, str]) -> Self:
        return replace(self, parameters=tuple({**dict(self.parameters), **values}.items()))

    def with_context(self) -> Self:
        """With the context compiled too, after the design's own files. Parse it leniently.

        Folders often hold several modules of one name, such as `tb`. The later ones are renamed,
        so that each is elaborated and none replaces one of the design's.
        """
        if not self.context:
            return self
        declared = {
            n for t in self.texts.values() for n in lexical.declarations(lexical.code_of(t))
        }
        context = []
        for number, file in enumerate(self.context):
            text, names = file.text, lexical.declarations(lexical.code_of(file.text)).keys()
            for name in names & declared:
                text = re.sub(rf"(?<![\w$.`]){re.escape(name)}(?![\w$])", rf"\g<0>__{number}", text)
            declared |= names
            context.append(replace(file, text=text))
        return replace(
            self,
            files=(*self.files, *context),
            roots=(*self.roots, *self.context_roots),
            includes=(*self.includes, *self.context_includes),
            context=(),
            context_roots=(),
            context_includes=(),
        )

    def to_json(self) -> Json:
        return {key: value for key, value in asdict(self).items() if value or key not in _OPTIONAL}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        def files(key: str) -> tuple[TextFile, ...]:
            return tuple(TextFile(**file) for file in stored.get(key, ()))

        def includes(key: str) -> tuple[Include, ...]:
            return tuple(Include(**include) for include in stored.get(key, ()))

        return cls(
            tuple(TextFile(**file) for file in stored["files"]),
            tuple(stored["roots"]),
            stored["top"],
            includes("includes"),
            tuple(map(tuple, stored["defines"])),
            tuple(map(tuple, stored["parameters"])),
            tuple(stored["blackboxes"]),
            files("data"),
            includes("loads"),
            files("context"),
            tuple(stored.get("context_roots", ())),
            includes("context_includes"),
            tuple(stored.get("probes", ())),
            tuple(map(tuple, stored.get("assumptions", ()))),
        )
