"""The copy of a design that tools read.

Files get names of our own, so no path of the user's reaches a script. Each staged text has
the length and the lines of its source, so a tool's offsets and line numbers hold for both.
"""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.design import lexical
from rtlevolve.design.design import Design

PRELUDE = "defines.v"
NOT_FOUND = "?"
_STAGED_NAME = re.compile(r"(?:[\w./-]*/)?\b(source\d+\.s?v|i[0-9a-f]{2,}(?=:\d))\b")


@dataclass(frozen=True)
class Stage:
    texts: Mapping[str, str]
    """By staged name."""
    roots: tuple[str, ...]
    """Staged names in compile order. The first holds the defines."""
    origins: Mapping[str, str]
    """The user's path for each staged name."""

    def write(self, folder: Path) -> None:
        for name, text in self.texts.items():
            (folder / name).write_bytes(text.encode("ascii") + b"\n")

    def in_user_terms(self, message: str) -> str:
        """A tool's message, with the user's paths in place of ours."""
        return _STAGED_NAME.sub(lambda m: self.origins.get(m[1], m[0]), message)


@functools.lru_cache(maxsize=16)
def stage(design: Design, *, synthesis: bool = True) -> Stage:
    """For synthesis, SYNTHESIS is defined and translate_off text is blank."""
    targets = dict.fromkeys(include.target for include in design.includes)
    included = {path: f"i{index:02x}" for index, path in enumerate(targets)}
    roots = {
        path: f"source{index}{'.sv' if path.lower().endswith(('.sv', '.svh')) else '.v'}"
        for index, path in enumerate(design.roots)
    }
    origins = {name: path for path, name in (*roots.items(), *included.items())}
    defines = dict(design.defines)
    if synthesis:
        defines.setdefault("SYNTHESIS", "1")
    # Every tool must take the same branches, so none may see its own macro.
    prelude = "`undef YOSYS\n" + "".join(f"`define {k} {v}\n" for k, v in defines.items())
    texts = {PRELUDE: _ascii(prelude)}
    for name, path in origins.items():
        renames = tuple((i.name, included[i.target]) for i in design.includes if i.source == path)
        texts[name] = _view(design.texts[path], renames, synthesis)
    return Stage(texts, (PRELUDE, *roots.values()), origins)


@functools.lru_cache(maxsize=256)
def _view(text: str, renames: tuple[tuple[str, str], ...], synthesis: bool) -> str:
    text, renamed = _ascii(text), dict(renames)
    for start, end, name in lexical.includes(text):
        # An unresolved name becomes one that no file has, so no tool reads outside the stage.
        quoted = f'"{renamed.get(name, NOT_FOUND)}"'
        text = text[:start] + quoted.ljust(end - start) + text[end:]
    if synthesis:
        for start, end in list(lexical.translate_off_ranges(text)):
            text = text[:start] + lexical.blank(text[start:end]) + text[end:]
    return text


def _ascii(text: str) -> str:
    text = re.sub(r"\r(?!\n)", "\n", text).replace("\u00a0", " ")
    return text.encode("ascii", errors="replace").decode()
