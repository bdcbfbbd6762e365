"""Reads the variables of a makefile without running it, since it may run anything."""

import glob
import os
import re
from pathlib import Path

_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s+)*([\w.]+)\s*(::?=|\?=|\+=|=)\s*(.*)")
_CONDITION = re.compile(r"(else\s+)?if(n?)(eq|def)\s*(.*)")
_INNERMOST = re.compile(r"\$\(([^()$]*)\)|\$\{([^{}$]*)\}")
_MOST_EXPANSIONS = 1000


def read_variables(text: str, folder: Path) -> dict[str, list[str]]:
    """Each variable's words. The makefile's own folder reads as `.`."""
    variables = {"PWD": ".", "CURDIR": ".", "MAKEFILE_LIST": "./Makefile"}
    branches: list[list[bool]] = []  # For each open `if`: is this arm live, and was any?
    for raw in re.sub(r"\\\n", " ", re.sub(r"\r\n?", "\n", text)).split("\n"):
        line = raw.partition("#")[0].strip()
        if found := _CONDITION.fullmatch(line):
            holds = _holds(found[3], _expand(found[4], variables, folder), variables)
            taken = bool(found[1] and branches and branches.pop()[1])
            live = not taken and holds != bool(found[2])
            branches.append([live, taken or live])
        elif line == "else" and branches:
            branches[-1] = [not branches[-1][1], True]
        elif line == "endif" and branches:
            branches.pop()
        elif all(live for live, _ in branches) and (found := _ASSIGNMENT.fullmatch(line)):
            name, operator, value = found.groups()
            if operator.startswith(":"):
                value = _expand(value, variables, folder)
            if operator == "+=":
                value = f"{variables.get(name, '')} {value}"
            if operator != "?=" or name not in variables:
                variables[name] = value
    return {name: _expand(value, variables, folder).split() for name, value in variables.items()}


def _holds(kind: str, operands: str, variables: dict[str, str]) -> bool:
    if kind == "def":
        return bool(variables.get(operands.strip()))
    left, _, right = re.sub(r"[\"']\s+[\"']", ",", operands).strip("()\"' ").partition(",")
    return left.strip() == right.strip()


def _expand(text: str, variables: dict[str, str], folder: Path) -> str:
    for _ in range(_MOST_EXPANSIONS):
        if not (found := _INNERMOST.search(text)):
            break
        value = _value(found[1] or found[2] or "", variables, folder)
        text = text[: found.start()] + value + text[found.end() :]
    return text


def _value(reference: str, variables: dict[str, str], folder: Path) -> str:
    function, _, arguments = reference.strip().partition(" ")
    first, _, rest = arguments.partition(",")
    match function:
        case "shell":
            return "." if arguments.strip() == "pwd" else ""
        case "addprefix":
            return " ".join(first.strip() + word for word in rest.split())
        case "addsuffix":
            return " ".join(word + first.strip() for word in rest.split())
        case "abspath" | "realpath" | "strip" | "lastword" | "sort":
            return arguments
        case "dir":
            return f"{Path(arguments.strip()).parent}/"
        case "wildcard":
            return " ".join(
                path
                for pattern in arguments.split()
                for path in sorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207
            )
    return variables.get(function, os.environ.get(function, ""))
