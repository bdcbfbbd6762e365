"""Text that no mutator may change: whatever lies outside EVOLVE-BLOCK markers, and a list."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from rtlevolve.core.candidate import Rejected
from rtlevolve.core.edit import Texts
from rtlevolve.core.errors import InputError
from rtlevolve.core.text import line_of

# Alone on its line but for comment signs, so that prose about the markers is no marker.
_MARKER = re.compile(r"^[^\w\n]*EVOLVE-BLOCK-(START|END)\b[^\n]*\n?", re.MULTILINE)


@dataclass(frozen=True)
class Fence:
    """Once any file has markers, only marked text may change, in every file."""

    do_not_touch: tuple[str, ...] = ()
    find: Callable[[str, Texts], Iterable[str]] = lambda name, texts: ()
    """The passages that a name on the list covers."""

    def check(self, texts: Texts) -> None:
        """Raises InputError for a fence that cannot be what the user meant."""
        for path, text in texts.items():
            marked_blocks(path, text)
        for name in self.do_not_touch:
            if not list(self.find(name, texts)):
                fix = "name a file, module or signal of the sources"
                raise InputError(f"nothing is called '{name}'", "--do-not-touch", fix)

    def breach(self, before: Texts, after: Texts) -> Rejected | None:
        changed = [path for path in before if before[path] != after[path]]
        if any(has_markers(text) for text in (*before.values(), *after.values())):
            for path in changed:
                if _outside_blocks(path, before[path]) != _outside_blocks(path, after[path]):
                    return Rejected(
                        "fence",
                        f"{path}: only the lines between EVOLVE-BLOCK-START and "
                        "EVOLVE-BLOCK-END may change",
                    )
        were, are = ({path: texts[path] for path in changed} for texts in (before, after))
        for name in self.do_not_touch:
            if Counter(self.find(name, were)) - Counter(self.find(name, are)):
                return Rejected("fence", f"'{name}' is on the do-not-touch list")
        return None


def has_markers(text: str) -> bool:
    return "EVOLVE-BLOCK-" in text and _MARKER.search(text) is not None


def marked_blocks(path: str, text: str) -> list[tuple[int, int]]:
    """The range between each pair of marker lines. Raises InputError if they do not pair up."""
    return list(_blocks(path, text)) if has_markers(text) else []


def _blocks(path: str, text: str) -> Iterator[tuple[int, int]]:
    def unpaired(marker: re.Match[str]) -> InputError:
        other = "END" if marker[1] == "START" else "START"
        return InputError(
            f"this EVOLVE-BLOCK-{marker[1]} has no EVOLVE-BLOCK-{other}",
            f"{path}:{line_of(text, marker.start())}",
            "markers come in pairs, and blocks do not nest",
        )

    opened = None
    for marker in _MARKER.finditer(text):
        if marker[1] == "START" and opened is None:
            opened = marker
        elif marker[1] == "END" and opened is not None:
            yield opened.end(), marker.start()
            opened = None
        else:
            raise unpaired(opened or marker)
    if opened is not None:
        raise unpaired(opened)


def _outside_blocks(path: str, text: str) -> list[str] | None:
    try:
        edges = [0, *(edge for block in marked_blocks(path, text) for edge in block), len(text)]
    except InputError:
        return None
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
