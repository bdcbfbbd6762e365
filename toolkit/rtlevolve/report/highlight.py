"""Verilog as runs of text with a class each, which a template turns into markup."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pygments.lexer import Lexer
from pygments.lexers.hdl import SystemVerilogLexer
from pygments.token import Comment, Keyword, Number, String, is_token_subtype

from rtlevolve.core.diff import changes, hunks, split_lines
from rtlevolve.core.wording import printable

_CLASSES = ((Comment.Preproc, "k"), (Comment, "c"), (Keyword, "k"), (Number, "n"), (String, "s"))
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_LONGEST_LINE = 2000
_MOST_WORDS = 3000
_MOST_MARKED = 0.6


@dataclass(frozen=True)
class ShownLine:
    number: int
    runs: list[tuple[str, str]]
    """A class, which may be empty, and its text."""


@dataclass(frozen=True)
class DiffBlock:
    """Lines to be shown next to each other."""

    is_changed: bool
    old: list[ShownLine]
    new: list[ShownLine]


def highlighted(
    lines: Sequence[str],
    shown: range,
    marked: Collection[int] = (),
    lexer: type[Lexer] = SystemVerilogLexer,
) -> list[ShownLine]:
    """`marked` holds offsets, from the start of the first shown line, that also get class "w"."""
    text = "".join(lines[index] for index in shown)
    lead = "/*" if lexer is SystemVerilogLexer and _starts_in_comment(lines, shown.start) else ""
    classes = [""] * (len(lead) + len(text))
    # The lexer needs a line feed to end a last comment.
    for start, kind, token in lexer().get_tokens_unprocessed(f"{lead}{text}\n"):
        name = next((name for family, name in _CLASSES if is_token_subtype(kind, family)), "")
        classes[start : start + len(token)] = [name] * len(token)
    del classes[: len(lead)]
    for offset in marked:
        classes[offset] = f"{classes[offset]} w".strip()
    found, start = [], 0
    for index in shown:
        content = lines[index].rstrip("\r\n")
        pairs = zip(classes[start : start + _LONGEST_LINE], content, strict=False)
        runs = [
            (name, printable("".join(character for _, character in run)))
            for name, run in itertools.groupby(pairs, key=lambda pair: pair[0])
        ]
        found.append(ShownLine(index + 1, runs + [("c", " …")] * (len(content) > _LONGEST_LINE)))
        start += len(lines[index])
    return found


def side_by_side(
    before: str, after: str, lexer: type[Lexer] = SystemVerilogLexer
) -> list[list[DiffBlock]]:
    """The blocks of each hunk, with the words that changed marked."""
    old, new = split_lines(before), split_lines(after)
    found = []
    for hunk in hunks(old, new):
        old_marks: list[int] = []
        new_marks: list[int] = []
        for change in (piece for is_changed, piece in hunk.pieces if is_changed):
            were, are = _words(old, change.old), _words(new, change.new)
            if were and are and len(were) + len(are) <= _MOST_WORDS:
                old_lead = sum(map(len, old[hunk.old.start : change.old.start]))
                new_lead = sum(map(len, new[hunk.new.start : change.new.start]))
                swaps = changes(were, are)
                # Where most of it is new, marks would only be noise.
                if sum(len(s.old) + len(s.new) for s in swaps) > _MOST_MARKED * len(were + are):
                    continue
                for words in swaps:
                    old_marks += _offsets(were, words.old, old_lead)
                    new_marks += _offsets(are, words.new, new_lead)
        left = iter(highlighted(old, hunk.old, old_marks, lexer))
        right = iter(highlighted(new, hunk.new, new_marks, lexer))
        found.append(
            [
                DiffBlock(
                    is_changed, [next(left) for _ in piece.old], [next(right) for _ in piece.new]
                )
                for is_changed, piece in hunk.pieces
                if piece.old or piece.new
            ]
        )
    return found


def _words(lines: Sequence[str], span: range) -> list[str]:
    return _WORD.findall("".join(lines[span.start : span.stop]))


def _offsets(words: Sequence[str], span: range, lead: int) -> range:
    if all(words[index].isspace() for index in span):
        return range(0)
    start = lead + sum(map(len, words[: span.start]))
    return range(start, start + sum(len(words[index]) for index in span))


def _starts_in_comment(lines: Sequence[str], index: int) -> bool:
    above = re.sub(r"//[^\n]*?(?=\*/|\n)", "", "".join(lines[max(0, index - 200) : index]))
    return above.rfind("/*") > above.rfind("*/")
