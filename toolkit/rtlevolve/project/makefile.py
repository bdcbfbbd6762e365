"""Reads the variables of a makefile without running it, since it may run anything."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

from rtlevolve.core.text import read_text

_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s+)*([\w.]+)\s*(::?=|\?=|\+=|=)\s*(.*)")
_CONDITION = re.compile(r"(else\s+)?if(n?)(eq|def)\s*(.*)")
_INCLUDE = re.compile(r"[-s]?include\s+(.*)")
_INNERMOST = re.compile(r"\$\(([^()$]*)\)|\$\{([^{}$]*)\}")
_MOST_EXPANSIONS = 1000
# Stands, with the function's name, for what only make could work out.
_UNKNOWN = "\0"


class Makefile:
    """Paths in it start from `folder`, where make would run, which reads as `.`."""

    def __init__(self, folder: Path, variables: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self.unread: dict[str, str] = {}
        """Of the variables that were asked for, those that rest on a function that is not run."""
        self._variables = {"PWD": ".", "CURDIR": ".", "MAKEFILE_LIST": "", **(variables or {})}

    def include(self, name: str) -> None:
        if name not in self._variables["MAKEFILE_LIST"].split():
            self._variables["MAKEFILE_LIST"] += f" {name}"
            self.read(read_text(os.path.normpath(self.folder / name)))

    def read(self, text: str) -> None:
        branches: list[list[bool]] = []  # For each open `if`: is this arm live, and was any?
        for raw in re.sub(r"\\\n", " ", text).split("\n"):
            line = raw.partition("#")[0].strip()
            if found := _CONDITION.fullmatch(line):
                holds = self._holds(found[3], self._expand(found[4]))
                taken = bool(found[1] and branches and branches.pop()[1])
                live = not taken and holds != bool(found[2])
                branches.append([live, taken or live])
            elif line == "else" and branches:
                branches[-1] = [not branches[-1][1], True]
            elif line == "endif" and branches:
                branches.pop()
            elif not all(live for live, _ in branches):
                continue
            elif found := _ASSIGNMENT.fullmatch(line):
                self._assign(*found.groups())
            elif found := _INCLUDE.fullmatch(line):
                for name in self._expand(found[1]).split():
                    if os.path.isfile(self.folder / name):  # noqa: PTH113
                        self.include(name)

    def words(self, *names: str) -> list[str]:
        found = []
        for name in names:
            for word in self._expand(self._variables.get(name, "")).split():
                if _UNKNOWN in word:
                    self.unread[name] = word.split(_UNKNOWN)[1]
                else:
                    found.append(word)
        return found

    def notes(self, origin: Path) -> list[str]:
        return [
            f"{origin}: a part of {name} was not read, as its $({function} ...) is not run"
            for name, function in self.unread.items()
        ]

    def _assign(self, name: str, operator: str, value: str) -> None:
        if operator.startswith(":"):
            value = self._expand(value)
        if operator == "+=":
            value = f"{self._variables.get(name, '')} {value}"
        if operator != "?=" or name not in self._variables:
            self._variables[name] = value

    def _holds(self, kind: str, operands: str) -> bool:
        if kind == "def":
            return bool(self._variables.get(operands.strip()))
        left, _, right = re.sub(r"[\"']\s+[\"']", ",", operands).strip("()\"' ").partition(",")
        return left.strip() == right.strip()

    def _expand(self, text: str) -> str:
        for _ in range(_MOST_EXPANSIONS):
            if not (found := _INNERMOST.search(text)):
                break
            value = self._value((found[1] or found[2] or "").strip())
            text = text[: found.start()] + value + text[found.end() :]
        return text

    def _value(self, reference: str) -> str:
        function, _, arguments = reference.partition(" ")
        if not arguments and function in self._variables:
            return self._variables[function]
        words = arguments.rpartition(",")[2].split()
        match [function, *(part.strip() for part in arguments.split(","))]:
            case ["shell", "pwd"]:
                words = ["."]
            case ["addprefix", prefix, _]:
                words = [prefix + word for word in words]
            case ["addsuffix", suffix, _]:
                words = [word + suffix for word in words]
            case ["subst", old, new, _]:
                words = [word.replace(old, new) for word in words]
            case ["patsubst", old, new, _]:
                words = [new.replace("%", m[1] or "") if (m := _fit(old, w)) else w for w in words]
            case ["filter" | "filter-out", patterns, _]:
                fits = [any(_fit(pattern, word) for pattern in patterns.split()) for word in words]
                words = [
                    w for w, fit in zip(words, fits, strict=True) if fit == (function == "filter")
                ]
            case ["if", condition, then, *otherwise]:
                return then if condition else "".join(otherwise)
            case ["word", number, _] if number.isdigit():
                words = words[int(number) - 1 : int(number)]
            case ["firstword" | "lastword", _]:
                words = words[:1] if function == "firstword" else words[-1:]
            case ["sort", _]:
                words = sorted(set(words))
            case ["dir", _]:
                words = [f"{Path(word).parent}/" for word in words]
            case ["wildcard", _] if _UNKNOWN not in arguments:
                words = [p for w in words for p in sorted(glob.glob(w, root_dir=self.folder))]  # noqa: PTH207
            case ["abspath" | "realpath" | "strip" | "wildcard", _]:
                pass
            case [_, ""] if ":" not in function:
                return os.environ.get(function, "")
            case _:
                return _UNKNOWN + function + _UNKNOWN
        return " ".join(words)


def _fit(pattern: str, word: str) -> re.Match[str] | None:
    return re.fullmatch(re.escape(pattern).replace("%", "(.*)", 1) + "()", word)
