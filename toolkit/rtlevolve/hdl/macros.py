"""Macro definitions and `ifdef` blocks, as the raw text has them: active or not."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rtlevolve.hdl import lexical

USE = re.compile(r"`([A-Za-z_][\w$]*)")
CONDITIONAL = re.compile(r"`(ifn?def|elsif)\s*([\w$]+|\([^\n]*\))|`(else|endif)\b")
_DEFINE = re.compile(r"`define[ \t]+([\w$]+)(\([^)]*\))?((?:\\\r?\n|[^\r\n])*)")

Path = tuple[tuple[str, bool], ...]
"""The macros that must be defined, or not, for a branch to be taken."""


@dataclass(frozen=True)
class Definition:
    name: str
    takes_arguments: bool
    body: str
    start: int
    end: int
    """The range of the body, with the space around it."""


@dataclass(frozen=True)
class IfdefBlock:
    """From an `ifdef` or `ifndef` to its `endif`."""

    start: int
    end: int
    paths: tuple[Path, ...]
    """One for each branch, also for an `else` that is not written."""


@functools.lru_cache(maxsize=256)
def definitions(text: str) -> tuple[Definition, ...]:
    found = _DEFINE.finditer(lexical.without_comments(text)) if "`define" in text else ()
    return tuple(Definition(m[1], bool(m[2]), m[3].strip(), *m.span(3)) for m in found)


@functools.lru_cache(maxsize=256)
def blocks(text: str) -> tuple[IfdefBlock, ...]:
    """Include guards and defaults, which define the macro that they test, are left out."""
    return tuple(_blocks(lexical.without_comments(text))) if "`if" in text else ()


def _blocks(code: str) -> Iterator[IfdefBlock]:
    opened: list[tuple[int, Path, list[Path]]] = []
    """For each open block: its start, the path past its tests so far, and its branches."""
    for found in CONDITIONAL.finditer(code):
        directive = found[1] or found[3]
        if directive in ("ifdef", "ifndef"):
            opened.append((found.start(), opened[-1][2][-1] if opened else (), []))
        if not opened:
            continue
        start, rest, paths = opened.pop()
        if directive == "endif":
            if any(branches := tuple(dict.fromkeys([*paths, rest]))):
                yield IfdefBlock(start, found.end(), branches)
            continue
        names = lexical.IDENTIFIER.findall(found[2] or "")
        if directive == "ifndef" and _defines_first(code, found.end(), found[2]):
            names = []
        paths.append((*rest, *((name, directive != "ifndef") for name in names)))
        opened.append((start, (*rest, *((name, directive == "ifndef") for name in names)), paths))


def _defines_first(code: str, offset: int, name: str) -> bool:
    """Whether `name` is defined before the next conditional directive."""
    following = CONDITIONAL.search(code, offset)
    definition = re.compile(rf"`define[ \t]+{re.escape(name)}\b")
    return bool(definition.search(code, offset, following.start() if following else len(code)))
