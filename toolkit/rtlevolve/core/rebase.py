"""Finds the replacements between two versions of some texts, and moves edits across them."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from rtlevolve.core.diff import changes, split_lines
from rtlevolve.core.edit import Edit, Replacement, Texts
from rtlevolve.core.errors import InputError

_TOKEN = re.compile(r"\w+|[ \t]+|\r\n|.", re.DOTALL)
# The matcher is quadratic; past this size it does not look at tokens.
_MOST_TOKEN_PAIRS = 1_000_000

_Change = tuple[int, int, str]


def difference(before: Texts, after: Texts) -> tuple[Replacement, ...]:
    """Replacements of whole lines that turn `before` into `after`."""
    return tuple(
        Replacement(path, *change)
        for path, text in before.items()
        if text != after[path]
        for change in _changed_lines(text, after[path])
    )


def rebase(edit: Edit, before: Texts, onto: Texts) -> Edit | None:
    """An edit of `before`, as an edit of `onto`. None if the text that it replaces has changed.

    Only the text is considered: the result still has to pass the check.
    """
    moved = []
    for replacement in edit.replacements:
        old, new = before[replacement.path], onto[replacement.path]
        start = _new_start(replacement, () if old == new else _changed_tokens(old, new))
        if start is None:
            return None
        end = start + replacement.end - replacement.start
        moved.append(replace(replacement, start=start, end=end))
    return replace(edit, replacements=tuple(moved))


def rebase_chain(edits: Sequence[Edit], before: Texts, onto: Texts) -> tuple[Edit, ...] | None:
    """Like `rebase`, for edits that are each relative to the one before. All move, or none."""
    chain = []
    for edit in edits:
        if (moved := rebase(edit, before, onto)) is None:
            return None
        chain.append(moved)
        try:
            before, onto = edit.apply(before), moved.apply(onto)
        except InputError:
            return None
    return tuple(chain)


def apply_chain(edits: Sequence[Edit], texts: Texts) -> Texts:
    for edit in edits:
        texts = edit.apply(texts)
    return texts


def _new_start(replacement: Replacement, made: Sequence[_Change]) -> int | None:
    shift = 0
    for start, end, text in made:
        if end <= replacement.start:
            shift += len(text) - (end - start)
        elif start < replacement.end:
            return None
    return replacement.start + shift


def _changed_lines(old: str, new: str) -> Iterator[_Change]:
    return _changes(split_lines(old), split_lines(new))


@functools.lru_cache(maxsize=32)
def _changed_tokens(old: str, new: str) -> tuple[_Change, ...]:
    """Finer than lines, so that two edits of one line can both be kept."""
    found = []
    for start, end, text in _changed_lines(old, new):
        were, are = _TOKEN.findall(old[start:end]), _TOKEN.findall(text)
        if were and are and len(were) * len(are) <= _MOST_TOKEN_PAIRS:
            found += [(start + a, start + b, piece) for a, b, piece in _changes(were, are)]
        else:
            found.append((start, end, text))
    return tuple(found)


def _changes(old: list[str], new: list[str]) -> Iterator[_Change]:
    offsets = list(accumulate(map(len, old), initial=0))
    for change in changes(old, new):
        yield (
            offsets[change.old.start],
            offsets[change.old.stop],
            "".join(new[i] for i in change.new),
        )
