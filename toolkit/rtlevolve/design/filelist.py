"""Reads simulators' file lists (`-f`): files, folders, macros and further lists."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import read_text_file
from rtlevolve.design.lexical import blank

_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|\((\w+)\)|([A-Za-z_]\w*))")
# A comment starts a word, so that the `//` of `$ROOT//rtl` and the `/*` of `rtl/*.v` are none.
_COMMENT = re.compile(r'"[^"\n]*"|(?<!\S)(?://|#)[^\n]*|(?<!\S)/\*.*?\*/', re.DOTALL)
_WORD = re.compile(r"""(?:"[^"]*"|(?<!\S)'[^']*'|\S)+""")
_WITH_VALUE = re.compile(r"-(?:[fFyvIDG]|-?incdir|-?define|-?top|-top-module|s)")
# Options for the simulator alone, which take a word that must not be read as a file.
_IGNORED_WITH_VALUE = re.compile(
    r"--?(?:timescale|work|l|L|o|access|Mdir|CFLAGS|LDFLAGS|default-language|suppress|j)"
)
_NOT_HARDWARE = (".c", ".cc", ".cpp", ".h", ".vlt")


@dataclass
class Listed:
    """What the lists name, with every path made good from the working folder."""

    files: list[str] = field(default_factory=list)
    library_files: list[str] = field(default_factory=list)
    library_folders: list[str] = field(default_factory=list)
    library_extensions: list[str] = field(default_factory=list)
    include_folders: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    parameters: list[str] = field(default_factory=list)
    top: str | None = None
    lists: list[str] = field(default_factory=list)
    """Every list that was read."""

    def read(self, path: str, *, beside_list: bool = False) -> None:
        """Add what one more list names."""
        _read(path, self, own_folder_first=beside_list, open_lists=())


def read_file_lists(paths: list[str], *, beside_lists: bool = False) -> Listed:
    """As `-f` does, or with `beside_lists` as `-F` does."""
    listed = Listed()
    for path in paths:
        listed.read(path, beside_list=beside_lists)
    return listed


def expand_variables(text: str, place: str) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3]
        if name not in os.environ:
            raise InputError(f"the variable {name} is not set", place, f"export {name}=...")
        return os.environ[name]

    return _VARIABLE.sub(value, text)


def _read(path: str, listed: Listed, own_folder_first: bool, open_lists: tuple[Path, ...]) -> None:
    real = Path(path).resolve()
    if real in open_lists:
        raise InputError("the list includes itself", path, "remove that -f line")
    if any(real == Path(earlier).resolve() for earlier in listed.lists):
        return
    listed.lists.append(path)
    # Simulators disagree on where a list's paths start, so both places are tried.
    bases = [Path(path).parent, Path()] if own_folder_first else [Path(), Path(path).parent]
    for place, option, value in _entries(path, bases):
        match option:
            case "-f" | "-F":
                nested = _existing(value, bases, place)
                _read(nested, listed, option == "-F", (*open_lists, real))
            case "-v":
                listed.library_files.append(_existing(value, bases, place))
            case "-y":
                listed.library_folders.append(_find(value, bases) or value)
            case "-I" | "-incdir" | "--incdir" | "+incdir+":
                listed.include_folders.append(_find(value, bases) or value)
            case "-D" | "-define" | "--define" | "+define+":
                listed.defines.append(value)
            case "-G":
                listed.parameters.append(value)
            case "+libext+":
                listed.library_extensions.append(value)
            case "-top" | "--top" | "--top-module" | "-s":
                listed.top = value
            case _ if not value.endswith(_NOT_HARDWARE):
                listed.files += _files(value, bases, place)


def _entries(path: str, bases: list[Path]) -> Iterator[tuple[str, str, str]]:
    """The place, option and value of each entry. A file has no option."""
    words = _words(path, bases)
    for place, word in words:
        if plus := re.match(r"(?i)(\+(?:incdir|define|libext)\+)(.*)", word):
            for value in filter(None, plus[2].split("+")):
                yield place, plus[1].lower(), value
        elif _WITH_VALUE.fullmatch(word) or _IGNORED_WITH_VALUE.fullmatch(word):
            if (following := next(words, None)) is None:
                raise InputError(f"{word} needs a value", place, "add it, or remove the option")
            if _WITH_VALUE.fullmatch(word):
                yield place, word, following[1]
        elif joined := re.fullmatch(r"(--top(?:-module)?)=(.+)", word):
            yield place, joined[1], joined[2]
        elif word.startswith("-pvalue+"):
            # Verilator gives a name and VCS a path. Only the top's own can be set here.
            name, equals, value = word.removeprefix("-pvalue+").partition("=")
            if name.count(".") > 1 or not equals:
                raise InputError(f"{word} sets no parameter of the top", place, "use -GNAME=VALUE")
            yield place, "-G", f"{name.rpartition('.')[2]}={value}"
        elif word[:2] in ("-I", "-D", "-G"):
            yield place, word[:2], word[2:]
        elif word and word[0] not in "+-":
            yield place, "", word


def _words(path: str, bases: list[Path]) -> Iterator[tuple[str, str]]:
    text = re.sub(r"\r\n?", "\n", read_text_file(path).text).replace("\u00a0", " ")
    text = _COMMENT.sub(lambda m: m[0] if m[0][0] == '"' else blank(m[0]), text)
    for number, raw in enumerate(text.split("\n"), 1):
        place, line = f"{path}:{number}", raw.strip().removesuffix("\\").rstrip()
        if "$" in line and _find(line, bases):
            yield place, line  # No variable, but a part of the name.
            continue
        if " " in line and _find(whole := expand_variables(line, place), bases):
            yield place, whole  # A path with spaces, which nobody thought to quote.
            continue
        for word in _WORD.findall(line):
            if word[0] == word[-1] and word[0] in "'\"":
                word = word[1:-1]
            elif word.lower().startswith(("+incdir+", "-i")):
                word = word.replace('"', "")
            yield place, expand_variables(word, place)


def _find(name: str, bases: list[Path]) -> str | None:
    for spelling in (name, name.replace("\\", "/")):
        for base in bases:
            if os.path.exists(found := base / os.path.expanduser(spelling)):  # noqa: PTH110, PTH111
                return str(found)
    return None


def _existing(name: str, bases: list[Path], place: str) -> str:
    if found := _find(name, bases):
        return found
    fix = "paths start from the working folder, or from the list's own"
    raise InputError(f"there is no file '{name}'", place, fix)


def _files(name: str, bases: list[Path], place: str) -> list[str]:
    if "*" in name and not _find(name, bases):
        pattern = os.path.expanduser(name)  # noqa: PTH111
        for base in bases:
            # Path.glob raises on `**.v`, and takes the hidden copies that editors leave.
            if found := glob.glob(pattern, root_dir=base, recursive=True):  # noqa: PTH207
                return list(map(str, sorted(base / match for match in found)))
    return [_existing(name, bases, place)]
