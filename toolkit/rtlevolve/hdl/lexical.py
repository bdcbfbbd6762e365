"""What can be seen in Verilog text without parsing it. Every offset is kept."""

import functools
import itertools
import re
from collections.abc import Iterator

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
COMMENT_OR_STRING = re.compile(
    r'//[^\r\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\\[!-~]+(?=\s)', re.DOTALL
)
_NAME = re.compile(rf'"(?:\\.|[^"\\\n])*"|(\\[!-~]+|{IDENTIFIER.pattern})')
_BRACKET = re.compile(r"[()\[\]{},]")
_INCLUDE = re.compile(r'`include\s*("[^"\n]*")')
_MODULE_EDGE = re.compile(
    r"(?<![\w$])(?:module\s+(?:automatic\s+|static\s+)?(\\\S+|[\w$]+)"
    r"(?=\s*[#(;`]|\s+import\b)|endmodule\b(?:[ \t]*:[ \t]*[\w$]+)?)"
)
_DECLARATION = re.compile(
    r"(?<![\w$`])(?<!virtual )(module|macromodule|interface|program|primitive|package)\s+"
    r"(?:automatic\s+|static\s+)?([A-Za-z_][\w$]*)(?=\s*[#(;`]|\s+import\b)"
)
_TRANSLATE = re.compile(
    r"\b(?:synopsys|synthesis|pragma|cadence)\s+(?:translate|synthesis)_(off|on)\b"
)


def blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text) if "\n" in text or "\r" in text else " " * len(text)


@functools.lru_cache(maxsize=128)
def without_comments(text: str) -> str:
    return COMMENT_OR_STRING.sub(lambda m: blank(m[0]) if m[0][0] == "/" else m[0], text)


@functools.lru_cache(maxsize=128)
def code_of(text: str) -> str:
    """With comments and strings blank."""
    return COMMENT_OR_STRING.sub(lambda m: m[0] if m[0][0] == "\\" else blank(m[0]), text)


def declarations(code: str) -> dict[str, str]:
    """The keyword of each module, interface or package, also in code that does not compile."""
    return {name: keyword for keyword, name in _DECLARATION.findall(code)}


def spelled(name: str) -> str:
    """As source text must write it: an escaped name ends with a space."""
    return name if IDENTIFIER.fullmatch(name) else f"\\{name} "


def closed(text: str) -> str:
    """With the space that must follow, if it ends in an escaped name."""
    return text + " " * bool(re.search(r"\\[!-~]+\Z", text))


def names_in(code: str, start: int = 0, end: int | None = None) -> Iterator[tuple[str, int]]:
    """Each identifier outside strings, as `spelled` gives it, and its offset."""
    for found in _NAME.finditer(code, start, len(code) if end is None else end):
        if found[1]:
            yield spelled(found[1].removeprefix("\\")), found.start()


def bracketed(code: str, start: int) -> tuple[list[str], int]:
    """The items in the brackets that open at `start`, if any do, and where those end."""
    items, depth, first = [], 0, start + 1
    for found in _BRACKET.finditer(code, start) if code[start : start + 1] == "(" else ():
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if depth == (found[0] == ","):
            items.append(code[first : found.start()].strip())
            first = found.end()
        if depth == 0:
            return items, found.end()
    return items, start


def includes(text: str) -> Iterator[tuple[int, int, str]]:
    """The range of each quoted include name, in active text or not, and the name."""
    if "`include" in text:
        for found in _INCLUDE.finditer(without_comments(text)):
            yield found.start(1), found.end(1), found[1][1:-1]


def translate_off_ranges(text: str) -> Iterator[tuple[int, int]]:
    """Text that synthesis skips, with the comments that fence it."""
    if "_off" not in text:
        return
    start = None
    for comment in COMMENT_OR_STRING.finditer(text):
        if comment[0][0] == "/" and (fence := _TRANSLATE.search(comment[0])):
            if fence[1] == "off" and start is None:
                start = comment.start()
            elif fence[1] == "on" and start is not None:
                yield start, comment.end()
                start = None
    if start is not None:
        yield start, len(text)


@functools.lru_cache(maxsize=512)
def module_ranges(text: str) -> tuple[tuple[str, int, int], ...]:
    """The name and range of each module, also in text that does not compile."""
    edges = itertools.pairwise(_MODULE_EDGE.finditer(code_of(text)))
    return tuple((a[1], a.start(), b.end()) for a, b in edges if a[1] and not b[1])
