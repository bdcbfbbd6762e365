"""Texts under a reply's changes: finds the lines that it means, and keeps the rest as they were."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches
from pathlib import PurePosixPath

from rtlevolve.core.diff import split_lines
from rtlevolve.core.edit import Texts
from rtlevolve.core.text import line_of
from rtlevolve.llm.briefing import Excerpt

_INDENT = re.compile(r"(?m)^[^\S\n]*(?=\S)")
_TOKEN = re.compile(r"\w+|\S")


class ReplyError(Exception):
    """Says what is wrong with a reply, in words for the model that wrote it."""


class ReplyDraft:
    def __init__(self, texts: Texts, focus: Sequence[Excerpt], indentation_matters: bool) -> None:
        self.texts = dict(texts)
        self.focus = list(focus)
        self._indentation_matters = indentation_matters

    def path_named(self, name: str) -> str:
        parts = PurePosixPath(name.replace("\\", "/")).parts
        for length in range(len(parts), 0, -1):
            paths = [p for p in self.texts if PurePosixPath(p).parts[-length:] == parts[-length:]]
            shown = [path for path in paths if any(part.path == path for part in self.focus)]
            if len(shown or paths) == 1:
                return (shown or paths)[0]
        if len(self.texts) == 1:
            return next(iter(self.texts))
        raise ReplyError(f"there is no file '{name}', and none can be added")

    def substitute(self, path: str | None, old: str, new: str, line: int | None = None) -> None:
        """Put `new` in the one place where `old` stands. `line` settles a tie."""
        if not old.strip():
            raise ReplyError(
                "a SEARCH block is empty: to insert, search for a line beside the spot"
            )
        place = self._find(path, old, line)
        text = self.texts[place.path]
        if not _is_whole_lines(text, place):
            self._splice(place, new.strip().replace("\n", _line_end(text, place.start)))
            return
        start, end = text.rfind("\n", 0, place.start) + 1, text.find("\n", place.end) + 1
        indent = text[start : place.start]
        new = _without_shared_blank_lines(old, new)
        if indent not in (_indentation(old), _indentation(new)):
            new = _reindented(new, old, text[start : place.end])
        self.rewrite(Excerpt(place.path, start, end or len(text)), new)

    def rewrite(self, place: Excerpt, new: str) -> None:
        """Lines that differ only in white space or line end keep their bytes."""
        text = self.texts[place.path]
        old = text[place.start : place.end]
        ending = _line_end(text, place.start)
        were = split_lines(old + ending * (bool(old) and not old.endswith("\n")))
        are = [line.removesuffix("\n") + ending for line in split_lines(new)]
        matcher = SequenceMatcher(None, self._essence(were), self._essence(are), len(are) > 2000)
        for were_at, are_at, count in matcher.get_matching_blocks():
            are[are_at : are_at + count] = were[were_at : were_at + count]
        written = "".join(are)
        if old and not old.endswith("\n"):
            written = written.removesuffix("\n").removesuffix("\r")
        self._splice(place, written)

    def append(self, after: Excerpt, new: str) -> None:
        text = self.texts[after.path]
        end = text.find("\n", after.end)
        end = len(text) if end < 0 else end - text.endswith("\r", 0, end)
        written = f"\n\n{new.strip()}".replace("\n", _line_end(text, after.start))
        self._splice(Excerpt(after.path, end, end), written)

    def is_shown(self, place: Excerpt) -> bool:
        return any(
            part.path == place.path and part.start <= place.start and place.end <= part.end
            for part in self.focus
        )

    def _essence(self, lines: list[str]) -> list[str]:
        if self._indentation_matters:
            return [line.rstrip() for line in lines]
        return [" ".join(line.split()) for line in lines]

    def _splice(self, place: Excerpt, written: str) -> None:
        text = self.texts[place.path]
        self.texts[place.path] = text[: place.start] + written + text[place.end :]
        growth = len(written) - (place.end - place.start)
        self.focus = [
            replace(
                part,
                start=part.start + growth * (part.start > place.start),
                end=part.end + growth * (part.end >= place.start),
            )
            if part.path == place.path
            else part
            for part in self.focus
        ]

    def _find(self, path: str | None, old: str, line: int | None) -> Excerpt:
        found = list(self._matches([path] if path else list(self.texts), old))
        if not found:
            raise ReplyError(self._describe_miss(path, old))

        def as_typed(place: Excerpt) -> bool:
            text = self.texts[place.path]
            typed = text[text.rfind("\n", 0, place.start) + 1 : place.end].replace("\r\n", "\n")
            return typed == old.strip("\n").rstrip()

        def at_line(place: Excerpt) -> bool:
            return line_of(self.texts[place.path], place.start) == line

        def whole_lines(place: Excerpt) -> bool:
            return _is_whole_lines(self.texts[place.path], place)

        for preferred in (self.is_shown, whole_lines, at_line, as_typed):
            found = list(filter(preferred, found)) or found
        if len(found) > 1:
            places = [f"{p.path}:{line_of(self.texts[p.path], p.start)}" for p in found[:4]]
            raise ReplyError(
                f"the lines that begin `{_first_line(old)}` match in {len(found)} places "
                f"({', '.join(places)}): copy more of the lines around the one that you mean"
            )
        return found[0]

    def _matches(self, paths: list[str], old: str) -> Iterator[Excerpt]:
        """Token by token, whatever the white space. Matches that overlap all count."""
        tokens = [rf"\b{t}\b" if re.match(r"\w", t) else re.escape(t) for t in _TOKEN.findall(old)]
        pattern = re.compile("(?=({}))".format(r"\s*".join(tokens)))
        for path in paths:
            for match in pattern.finditer(self.texts[path]):
                yield Excerpt(path, *match.span(1))

    def _describe_miss(self, path: str | None, old: str) -> str:
        shown = [self.texts[p.path][p.start : p.end] for p in self.focus if path in (None, p.path)]
        lines = [" ".join(line.split()) for text in shown for line in text.split("\n")]
        wanted = [" ".join(line.split()) for line in old.split("\n") if line.strip()]
        missing = next((line for line in wanted if line not in lines), None)
        where = path or "the source"
        if missing is None:
            return f"the lines that begin `{_first_line(old)}` are not in this order in {where}"
        near = get_close_matches(missing, lines, n=1)
        return f"the line `{missing[:200]}` is not in {where}" + (
            f"; the nearest is `{near[0][:200]}`" if near else ""
        )


def _is_whole_lines(text: str, place: Excerpt) -> bool:
    end = text.find("\n", place.end)
    before = text[text.rfind("\n", 0, place.start) + 1 : place.start]
    return not before.strip() and not text[place.end : len(text) if end < 0 else end].strip()


def _without_shared_blank_lines(old: str, new: str) -> str:
    """A match begins and ends at a token, so blank lines at its edges are already there."""
    were, are = old.split("\n")[:-1], new.split("\n")[:-1]
    for edge in (0, -1):
        while were and are and not were[edge].strip() and not are[edge].strip():
            del were[edge], are[edge]
    return "".join(f"{line}\n" for line in are)


def _reindented(new: str, given: str, found: str) -> str:
    """Each level of indentation in `given` stands for that of the same line in `found`."""
    pairs = zip(_INDENT.findall(given), _INDENT.findall(found), strict=False)
    levels: dict[str, str] = dict(reversed(list(pairs)))
    outermost = min(levels, key=len)

    def shifted(indent: re.Match[str]) -> str:
        if outer := [level for level in levels if indent[0].startswith(level)]:
            nearest = max(outer, key=len)
            return levels[nearest] + indent[0][len(nearest) :]
        known = levels[outermost]
        return known[: max(len(known) - len(outermost) + len(indent[0]), 0)]

    return _INDENT.sub(shifted, new)


def _indentation(text: str) -> str:
    return text[: len(text) - len(text.lstrip())].rpartition("\n")[2]


def _line_end(text: str, offset: int) -> str:
    end = text.find("\n", offset)
    end = text.rfind("\n") if end < 0 else end
    return "\r\n" if end > 0 and text[end - 1] == "\r" else "\n"


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:200]
