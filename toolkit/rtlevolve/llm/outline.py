"""Takes a reply apart into titled sections of changes, whatever prose and fences surround them."""

import re
from dataclasses import dataclass, field

_THINKING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.DOTALL)
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b\x0e-\x1f\x7f\ud800-\udfff]")
_LABEL = re.compile(
    r"[\s#*_>`-]*(?:\d+[.)]\s*)?(edit|then|step|why|file|hints|advice)\s*(\d*)[\s*_`]*:[\s*_]*(.*)",
    re.IGNORECASE,
)
_ORDER = re.compile(r"[\s#*`]*(?:BACK:\s*(\d{1,9})|INSPECT:([\w$ ,]*)|FINISH)[\s*`.]*")
_SEARCH = re.compile(r"\s*<{4,}\s*SEARCH\b.*", re.IGNORECASE)
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_REPLACE = re.compile(r"\s*>{4,}\s*(REPLACE\b.*)?", re.IGNORECASE)
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^`]*)")
_HUNK = re.compile(r"@@(?: -(\d+))?.*")
_PATH = re.compile(r"[\s#*`]*([\w./\\-]+\.\w+)[\s*`:]*")


@dataclass(frozen=True)
class RequestedChange:
    path: str | None
    old: str
    new: str
    line: int | None = None


@dataclass
class Section:
    title: str = ""
    continues: bool = False
    """It builds on the section before."""
    announced: bool = False
    """Its heading says that an edit follows, and is not just a step of some reasoning."""
    why: str = ""
    hints: str = ""
    changes: list[RequestedChange] = field(default_factory=list)
    code: list[tuple[str | None, str]] = field(default_factory=list)
    """Each fenced block that holds no change, and the file named before it."""
    prose: str = ""
    flaw: str = ""


@dataclass(frozen=True)
class ReplyOutline:
    sections: list[Section]
    advice: str
    back: int | None
    inspects: tuple[str, ...] | None
    finished: bool


def outline(reply: str) -> ReplyOutline:
    text = _UNPRINTABLE.sub("", _THINKING.sub("", reply)).replace("\r\n", "\n")
    reader = _ReplyReader(text.split("\n"))
    reader.read()
    return ReplyOutline(
        reader.sections, reader.advice, reader.back, reader.inspects, reader.finished
    )


class _ReplyReader:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._at = 0
        self._path: str | None = None
        self._in_fence = False
        self.sections = [Section()]
        self.advice = ""
        self.back: int | None = None
        self.inspects: tuple[str, ...] | None = None
        self.finished = False

    def read(self) -> None:
        while self._at < len(self._lines):
            line = self._lines[self._at]
            self._at += 1
            if _SEARCH.fullmatch(line):
                self._search_block()
            elif line.startswith("+++ "):
                self._path = line[4:].split("\t")[0].strip().strip('"')
            elif hunk := _HUNK.fullmatch(line):
                self._hunk(int(hunk[1]) if hunk[1] else None)
            elif fence := _FENCE.fullmatch(line):
                self._fence(fence[1], fence[2].strip())
            elif order := _ORDER.fullmatch(line):
                self._order(*order.groups())
            elif label := _LABEL.fullmatch(line):
                self._label(label[1], label[2], label[3].strip().strip("*").strip())
            elif _REPLACE.fullmatch(line) and "REPLACE" in line:
                self.sections[-1].flaw = "a block has no `<<<<<<< SEARCH` line"
            else:
                if (named := _PATH.fullmatch(line)) and self._opens_code(self._at):
                    self._path = named[1]
                self.sections[-1].prose += line + "\n"

    def _opens_code(self, at: int) -> bool:
        return any(_SEARCH.fullmatch(x) or _FENCE.fullmatch(x) for x in self._lines[at : at + 1])

    def _order(self, back: str | None, names: str | None) -> None:
        if back is not None:
            self.back = int(back)
        elif names is not None:
            self.inspects = tuple(names.replace(",", " ").split())
        else:
            self.finished = True

    def _label(self, typed: str, number: str, value: str) -> None:
        name = typed.lower()
        if name in ("edit", "then", "step"):
            continues = name == "then" or (name == "step" and number not in ("", "1"))
            self.sections.append(Section(value, continues, announced=typed in ("EDIT", "THEN")))
        elif name == "why":
            self.sections[-1].why = self._paragraph(value)
        elif name == "advice":
            self.advice = self._paragraph(value)
        elif name == "hints":
            self.sections[-1].hints = value.strip("`")
        else:
            self._path = value.strip("`'\"") or None

    def _paragraph(self, first: str) -> str:
        words = [first]
        for line in self._lines[self._at : self._at + 4]:
            marks = (_LABEL, _ORDER, _SEARCH, _FENCE, _HUNK, _PATH)
            if not re.match(r"[\w(`]", line) or any(mark.fullmatch(line) for mark in marks):
                break
            words.append(line)
        return " ".join(words).strip()

    def _search_block(self) -> None:
        parts: list[list[str]] = [[]]
        for at in range(self._at, len(self._lines)):
            line = self._lines[at]
            if _SEARCH.fullmatch(line):
                break
            if _REPLACE.fullmatch(line) and len(parts) == 2:
                old, new = ("".join(f"{x}\n" for x in _unfenced(part)) for part in parts)
                self.sections[-1].changes.append(RequestedChange(self._path, old, new))
                self._at = at + 1
                return
            if _DIVIDER.fullmatch(line) and len(parts) == 1:
                parts.append([])
            else:
                parts[-1].append(line)
        self.sections[-1].flaw = "a SEARCH block lacks its `=======` or `>>>>>>> REPLACE` line"

    def _hunk(self, first_line: int | None) -> None:
        """The counts in its header are ignored, since models rarely get them right."""
        body = []
        while self._at < len(self._lines):
            line, following = [*self._lines[self._at : self._at + 2], ""][:2]
            is_header = line.startswith("--- ") and following.startswith("+++ ")
            if is_header or line[:1] not in ("", " ", "+", "-", "\\"):
                break
            body.append(line)
            self._at += 1
        while body and not body[-1].strip():
            body.pop()
        old, new = (
            "".join(f"{line[1:]}\n" for line in body if line[:1] not in (skipped, "\\"))
            for skipped in "+-"
        )
        if first_line is not None:
            first_line += old[: len(old) - len(old.lstrip())].count("\n")
        if old != new:
            self.sections[-1].changes.append(RequestedChange(self._path, old, new, first_line))

    def _fence(self, marks: str, language: str) -> None:
        if self._in_fence and not language:
            self._in_fence = False
            return
        rest = self._lines[self._at :]
        end = next((n for n, line in enumerate(rest) if line.strip() == marks), len(rest))
        if any(_SEARCH.fullmatch(line) or _HUNK.fullmatch(line) for line in rest[:end]):
            self._in_fence = True
        elif language == "diff":
            self._in_fence = True
            while self._at < len(self._lines) and self._lines[self._at][:4] in ("--- ", "+++ "):
                self._path = self._lines[self._at][4:].strip()
                self._at += 1
            self._hunk(None)
        else:
            self.sections[-1].code.append((self._path, "".join(f"{x}\n" for x in rest[:end])))
            self._at += end + 1


def _unfenced(lines: list[str]) -> list[str]:
    fenced = len(lines) >= 2 and _FENCE.fullmatch(lines[0]) and _FENCE.fullmatch(lines[-1])
    return lines[1:-1] if fenced else lines
