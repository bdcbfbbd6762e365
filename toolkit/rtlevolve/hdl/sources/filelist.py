"""Reads simulators' file lists (`-f`): files, folders, macros and further lists."""

import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import read_text
from rtlevolve.hdl import lexical, paths

_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|\((\w+)\)|([A-Za-z_]\w*))")
_SUFFIXES = (*paths.SOURCES, *paths.HEADERS, *paths.LISTS, ".vhd", ".vhdl")
_NOT_HARDWARE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".o", ".a", ".so", ".vlt")
# The `//` of `$ROOT//rtl` and the `/*` of `rtl/*.v` are no comments. One starts a word, or comes
# after what cannot be a folder, or has a space after it.
_AFTER = "|".join(rf"(?<={re.escape(end)})" for end in (*_SUFFIXES, *_NOT_HARDWARE, '"'))
_COMMENT = re.compile(
    rf'("[^"\n]*"|(?<!\S)(?:\+define\+|-[DG])[^\s"]*?(?=//|/\*))'
    rf"|(?:(?<!\S)|{_AFTER})(?:(?://|#)[^\n]*|/\*.*?\*/)|//(?!\S)[^\n]*|/\* [^\n]*?\*/",
    re.DOTALL | re.IGNORECASE,
)
_WORD = re.compile(r"""(?:"[^"]*"|(?<!\S)'[^']*'|\S)+""")

# Each option that bears on the design, as Icarus, Verilator, VCS, Xcelium, Questa, Vivado and
# slang spell it. A long one is taken in either case, and with one dash or two.
_SPELLINGS = {
    "list": "-f -c -file",
    "list beside": "-F",
    "source": "-fi",
    "library file": "-v -libfile",
    "library folder": "-y -libdir +libdir+ +libdir-nocase+",
    "extension": "-Y -libext +libext+",
    "include": "-I -i -incdir -include -include-directory +incdir+",
    "define": "-D -d -define -define-macro +define+",
    "undefine": "-U -undef -undefine -undefine-macro +undef+",
    "parameter": "-G -g -P -gv -gpg -defparam -generic -generic_top -pvalue+ +parameter+",
    "parameter file": "-parameters -gfile",
    "top": "-s -top -top-module",
    # These bear on the simulator alone, but their value may look like a source or an option.
    "other": "-l -o -cflags -ldflags -makeflags",
}
_MEANINGS = {option: meaning for meaning, each in _SPELLINGS.items() for option in each.split()}
_PARAMETER = re.compile(r"/?(?:([^=]+)[./:])?([\w$]+)\s*=>?\s*(.*)")


@dataclass
class CompileOptions:
    """What flags and file lists can both give."""

    files: list[str] = field(default_factory=list)
    include_folders: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    """NAME or NAME=VALUE"""
    parameters: list[str] = field(default_factory=list)
    """NAME=VALUE"""
    library_files: list[str] = field(default_factory=list)
    """Read only if they define a module that is missing."""
    library_folders: list[str] = field(default_factory=list)
    library_extensions: list[str] = field(default_factory=list)


@dataclass
class Listed(CompileOptions):
    """What the lists name, with every path made good from the working folder."""

    searched: list[str] = field(default_factory=list)
    """Folders, and a manifest's files: only what the top needs is taken from them."""
    others: list[str] = field(default_factory=list)
    """The files of a manifest's other targets and cores, which may use the design."""
    parameter_owners: dict[str, str] = field(default_factory=dict)
    """Each module that a parameter is set for by name, and where."""
    top: str | None = None
    lists: list[str] = field(default_factory=list)
    """Every list that was read."""
    unread: list[str] = field(default_factory=list)
    """What a manifest names that could not be read. It matters only if the top needs it."""

    def read(self, path: str, *, beside_list: bool = False) -> None:
        """Add what one more list names."""
        _read(path, self, own_folder_first=beside_list, open_lists=())

    def add(self, path: str) -> None:
        (self.searched if os.path.isdir(path) else self.files).append(path)  # noqa: PTH112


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
    for place, meaning, value in _entries(path, bases):
        if meaning == "source" and value.lower().endswith(paths.LISTS):
            meaning = "list"
        match meaning:
            case "list" | "list beside":
                for nested in _existing(value, bases, place):
                    _read(nested, listed, meaning == "list beside", (*open_lists, real))
            case "library file":
                listed.library_files += _existing(value, bases, place)
            case "library folder":
                listed.library_folders += _find(value, bases)
            case "include":
                listed.include_folders += _find(value, bases)
            case "extension":
                listed.library_extensions += value.split(",")
            case "define":
                listed.defines.append(value)
            case "undefine":
                listed.defines[:] = (d for d in listed.defines if d.partition("=")[0] != value)
            case "parameter":
                _set_parameter(value, place, listed)
            case "parameter file":
                fix = "set each one here, as in -GNAME=VALUE"
                raise InputError("a file of parameter values is not read", place, fix)
            case "top":
                listed.top = value
            case "source":
                for name in [] if value.endswith(_NOT_HARDWARE) else _existing(value, bases, place):
                    listed.add(name)


def _set_parameter(value: str, place: str, listed: Listed) -> None:
    """Some simulators give a name and some a path. Only the top's own can be set here."""
    found = _PARAMETER.fullmatch(value)
    if not found or (found[1] and not lexical.IDENTIFIER.fullmatch(found[1])):
        raise InputError(f"{value} sets no parameter of the top", place, "use -GNAME=VALUE")
    if found[1]:
        listed.parameter_owners.setdefault(found[1], place)
    listed.parameters.append(found[2] + "=" + found[3].replace('\\"', '"').replace("\\'", "'"))


def _entries(path: str, bases: list[Path]) -> Iterator[tuple[str, str, str]]:
    """The place, meaning and value of each entry that bears on the design."""
    words = deque(_words(path, bases))
    while words:
        place, word = words.popleft()
        if not word.startswith(("-", "+")):
            yield place, "source", word
            continue
        option, joined = _option(word)
        meaning = _MEANINGS.get(option)
        if meaning is None:
            # Simulators have hundreds of options, so a value is told by being no source.
            while word[0] == "-" and words and _is_value(words[0][1], bases):
                word = words.popleft()[1]
            continue
        if joined is None and not words:
            raise InputError(f"{word} needs a value", place, "add it, or remove the option")
        value = words.popleft()[1] if joined is None else joined
        if option == "-l" and value.lower().endswith(paths.SOURCES):
            yield place, "library file", value  # Icarus's. To the others it names a log.
        elif option[0] == "+" and meaning != "parameter":
            yield from ((place, meaning, part) for part in value.split("+") if part)
        elif "=" in value or option not in ("-P", "-g"):  # Not VCS's -P pli.tab, or -g2012.
            yield place, meaning, value


def _option(word: str) -> tuple[str, str | None]:
    """As `_SPELLINGS` has it, and its value if that is part of the word."""
    if len(word) == 2:
        return word, None
    if plus := re.fullmatch(r"(?i)(\+[\w-]+\+|-pvalue\+)(.*)", word):
        return plus[1].lower(), plus[2]
    name, equals, value = word.partition("=")
    long = "-" + name.lstrip("-").lower()
    # With one dash, -gV=1 and -DEFINE=1 set V and EFINE.
    if len(long) > 2 and long in _MEANINGS and not (equals and word[1] in "DGg"):
        return long, value if equals else None
    if word[:2] in ("-I", "-D", "-U", "-y", "-Y") or (word[:2] in ("-G", "-g", "-P") and equals):
        return word[:2], word[2:]
    return word, None


def _is_value(word: str, bases: list[Path]) -> bool:
    if word.startswith(("-", "+")) or word.lower().endswith(_SUFFIXES):
        return False
    files = (Path(path) for path in _find(word, bases) if Path(path).is_file())
    return not any(re.search(rb"\bend(?:module|package)\b", file.read_bytes()) for file in files)


def _words(path: str, bases: list[Path]) -> Iterator[tuple[str, str]]:
    text = read_text(path)
    # A space after a define parts it from its comment, which the second pass then takes.
    text = _COMMENT.sub(lambda m: m[0] + " " * (m[0][0] != '"') if m[1] else m[0], text)
    text = _COMMENT.sub(lambda m: m[1] or lexical.blank(m[0]), text)
    for number, raw in enumerate(text.split("\n"), 1):
        place, line = f"{path}:{number}", raw.strip().removesuffix("\\").rstrip()
        if "$" in line and _find(line, bases):
            yield place, line  # No variable, but a part of the name.
            continue
        for word in _WORD.findall(line):
            if word[0] == word[-1] and word[0] in "'\"":
                word = word[1:-1]
            elif word.lower().startswith(("+incdir+", "-i")):
                word = word.replace('"', "")
            if word:
                yield place, expand_variables(word, place)


def _find(name: str, bases: list[Path]) -> list[str]:
    return next(filter(None, (paths.matches(base, name) for base in bases)), [])


def _existing(name: str, bases: list[Path], place: str) -> list[str]:
    if found := _find(name, bases):
        return found
    fix = "paths start from the working folder, or from the list's own; quote one that has a space"
    raise InputError(f"there is no file '{name}'", place, fix)
