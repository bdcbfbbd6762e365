"""Line differences, and unified patches that reproduce a file byte for byte."""

import difflib
import io
import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import AnyStr

CONTEXT = 3
_NEEDS_QUOTES = re.compile(rb'[\x00-\x1f"\\\x7f-\xff]| $')


@dataclass(frozen=True)
class LineChange:
    """The lines `old` became the lines `new`. Both count from 0."""

    old: range
    new: range


@dataclass(frozen=True)
class Hunk:
    """Changes that lie close together. Its ranges take in their context."""

    old: range
    new: range
    pieces: tuple[tuple[bool, LineChange], ...]
    """The whole hunk in order, as runs of lines that are changed (True) or kept."""


class _TrimmedMatcher(difflib.SequenceMatcher[Hashable]):
    """Matching is quadratic at worst, so the common ends of a long file are set aside first."""

    def __init__(self, old: Sequence[Hashable], new: Sequence[Hashable]) -> None:
        most = min(len(old), len(new))
        head = next((i for i in range(most) if old[i] != new[i]), most)
        tail = next((i for i in range(most - head) if old[-1 - i] != new[-1 - i]), most - head)
        before, after = old[head : len(old) - tail], new[head : len(new) - tail]
        super().__init__(None, before, after, autojunk=len(after) > 2000)
        self._head, self._last = head, difflib.Match(len(old) - tail, len(new) - tail, tail)

    def get_matching_blocks(self) -> list[difflib.Match]:
        head, inner = self._head, super().get_matching_blocks()[:-1]
        moved = (difflib.Match(head + i, head + j, size) for i, j, size in inner)
        return [difflib.Match(0, 0, head), *moved, self._last]


def split_lines(text: AnyStr) -> list[AnyStr]:
    """With their ends. Only a line feed ends a line, as for git and patch."""
    if isinstance(text, bytes):
        return io.BytesIO(text).readlines()
    return io.StringIO(text, newline="\n").readlines()


def changes(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> list[LineChange]:
    codes = _TrimmedMatcher(old, new).get_opcodes()
    return [LineChange(range(i, j), range(k, m)) for kind, i, j, k, m in codes if kind != "equal"]


def hunks(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> list[Hunk]:
    return [
        Hunk(
            range(group[0][1], group[-1][2]),
            range(group[0][3], group[-1][4]),
            tuple(
                (kind != "equal", LineChange(range(i, j), range(k, m)))
                for kind, i, j, k, m in group
            ),
        )
        for group in _TrimmedMatcher(old, new).get_grouped_opcodes(CONTEXT)
    ]


def unified_patch(name: str, before: bytes, after: bytes, *, git_header: bool = False) -> bytes:
    """For `git apply` and `patch -p1`; empty if nothing differs.

    With `git_header`, git reads `name` from the top of the repository, and from a subfolder
    skips it in silence. Without, it reads `name` from the working folder, as patch does.
    """
    if before == after:
        return b""
    old, new = split_lines(before), split_lines(after)
    old_name, new_name = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    end = b"\t\n" if " " in name else b"\n"
    parts = [b"diff --git %s %s\n" % (old_name, new_name)] if git_header else []
    parts += [b"--- " + old_name + end, b"+++ " + new_name + end]
    for hunk in hunks(old, new):
        parts.append(f"@@ -{_span(hunk.old)} +{_span(hunk.new)} @@\n".encode())
        for is_changed, piece in hunk.pieces:
            parts += (_marked(b"-" if is_changed else b" ", old[i]) for i in piece.old)
            if is_changed:
                parts += (_marked(b"+", new[i]) for i in piece.new)
    return b"".join(parts)


def _marked(mark: bytes, line: bytes) -> bytes:
    return mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _span(lines: range) -> str:
    return f"{lines.start + bool(lines)},{len(lines)}"


def _quoted(name: str) -> bytes:
    raw = os.fsencode(name)
    if not _NEEDS_QUOTES.search(raw):
        return raw
    return b'"%s"' % _NEEDS_QUOTES.sub(lambda found: b"\\%03o" % found[0][0], raw)
