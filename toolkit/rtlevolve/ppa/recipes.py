"""Recipes: Yosys scripts that map a design onto a library, with the files that they use."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core.data import data_folder
from rtlevolve.core.digest import digest
from rtlevolve.core.errors import InputError
from rtlevolve.core.text import read_text_file
from rtlevolve.hdl.reading.frontend import Reader
from rtlevolve.ppa.liberty.library import Library

PORTFOLIO = ("booth", "array", "balanced", "logic", "brisk", "fast")
"""From smallest to fastest, on most designs."""
FOR_A_CLOCK = ("sized", "lookahead", "relaxed")
"""They fill the area-delay curve between `balanced` and `brisk`."""
FOR_SPEED = ("brisk", "fast", "stock")
"""They map for delay, which can take ten times as long, and they are seldom the smallest."""

_LIBRARY_FILES = {
    "liberty": "all.lib",
    "usable": "usable.lib",
    "sizes": "sizes.lib",
    "registers": "registers.lib",
    "gates": "gates.genlib",
    "constraints": "ports.constr",
}
_PLACEHOLDERS = {"top", "here", "gate_clocks", *_LIBRARY_FILES}
_PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
_WORD = re.compile(r'"[^"\n]*"|[^\s;]+')
_DEEPEST = 8


@dataclass(frozen=True)
class Recipe:
    name: str
    script: str
    """Whole: the scripts that it calls are written in, and its files go by the names below."""
    files: tuple[tuple[str, str], ...]
    readers: tuple[Reader, ...] = ()
    """Yosys's front ends in the order to try them, if not the usual one."""

    @functools.cached_property
    def key(self) -> str:
        return digest(self.script, self.files, self.readers)

    def filled(self, library: Library, top: str) -> tuple[str, dict[str, str]]:
        """The script for one library and design, and every file that it reads, by name."""
        values = {**_LIBRARY_FILES, "top": top, "gate_clocks": library.gate_clocks, "here": "."}
        used = {_LIBRARY_FILES.get(name) for name in _PLACEHOLDER.findall(self.script)}
        files = {name: text for name, text in library.files.items() if name in used}
        if any('"cells.vh"' in text for _, text in self.files):
            files["cells.vh"] = library.files["cells.vh"]
        script = _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), self.script)
        return _allowing_boxes(script), files | dict(self.files)


def built_in_names() -> list[str]:
    return sorted(path.stem for path in (data_folder("synth") / "recipes").glob("*.ys"))


@functools.cache
def built_in(name: str) -> Recipe:
    return _read(data_folder("synth") / "recipes" / f"{name}.ys", name)


@functools.cache
def step(name: str) -> Recipe:
    """A script of ours that is not a whole recipe."""
    return _read(data_folder("synth") / "steps" / f"{name}.ys", name)


def load_recipes(wanted: Sequence[str | Path]) -> tuple[Recipe, ...]:
    """Each is a built-in recipe's name or a script's path. None gives the portfolio."""
    recipes: dict[str, Recipe] = {}
    asked = dict.fromkeys(map(str, wanted or PORTFOLIO))
    for given in asked:
        path = Path(given)
        name = given if path.stem in recipes or path.stem in asked else path.stem
        if given in built_in_names() and not (wanted and path.is_file()):
            recipe = built_in(given)
            recipes[given] = recipe
        elif path.exists():
            recipes[name] = _read(path, name)
        else:
            fix = f"give a Yosys script, or one of: {', '.join(built_in_names())}"
            raise InputError("there is no such recipe", given, fix)
    return tuple(recipes.values())


def export(recipe: Recipe, library: Library, top: str) -> Mapping[str, str]:
    """The files of a folder in which plain Yosys runs `synth.ys` on a design that it has read."""
    script, files = recipe.filled(library, top)
    start = (
        "# Run in this folder: yosys -p 'read_verilog -sv FILES; script synth.ys'\n"
        f"hierarchy -top {top}\nproc\n"
    )
    return {"synth.ys": f"{start}{script}write_verilog -noattr netlist.v\n", **files}


def _allowing_boxes(script: str) -> str:
    """Without the hierarchy checks, which black boxes fail. The design is elaborated already."""

    def unchecked(command: re.Match[str]) -> str:
        labels = re.search(r" +-run +(\w*):(\w*)", command[0])
        if not labels:
            return f"{command[0].rstrip()} -run coarse:check "
        first = "coarse" if labels[1] in ("", "begin") else labels[1]
        return command[0].replace(labels[0], f" -run {first}:{labels[2] or 'check'}")

    script = re.sub(r"(?m)^[ \t]*synth(?![^ \n])[^;#\n]*", unchecked, script)
    return re.sub(r"(?m)^([ \t]*hierarchy\b.*?) -check\b", r"\1", script)


def _read(path: Path, name: str) -> Recipe:
    files: dict[str, str] = {}
    script = _expand(path, files, _DEEPEST)
    if not any(line.partition("#")[0].strip() for line in script.splitlines()):
        raise InputError("the recipe has no commands", str(path), "see docs/flows.md")
    return Recipe(name, script, tuple(files.items()))


def _expand(path: Path, files: dict[str, str], depth: int) -> str:
    if not depth:
        raise InputError("the recipe calls itself", str(path), "remove that `script` line")
    lines = []
    text = read_text_file(path).text
    for number, line in enumerate(text.splitlines(), 1):
        command, mark, comment = re.match(r"(.*?)((?:^|\s)#|$)(.*)", line).groups()  # type: ignore[union-attr]
        words = _WORD.findall(command)
        place = f"{path}:{number}"
        for unknown in sorted(set(_PLACEHOLDER.findall(command)) - _PLACEHOLDERS):
            known = ", ".join(f"{{{name}}}" for name in sorted(_PLACEHOLDERS))
            raise InputError(f"{{{unknown}}} is not a placeholder", place, f"there are: {known}")
        if len(words) == 2 and words[0] == "script" and (called := _file(words[1], path, place)):
            lines.append(_expand(called, files, depth - 1))
        else:
            adopt = functools.partial(_adopt, script=path, place=place, files=files)
            lines.append(_WORD.sub(adopt, command) + mark + comment + "\n")
    return "".join(lines)


def _file(word: str, script: Path, place: str) -> Path | None:
    """The file that a word names: beside the script, or else from the working folder."""
    word = word.strip('"')
    beside = script.parent / word.replace("{here}/", "")
    if "{here}/" in word and not os.path.isfile(beside):  # noqa: PTH113
        raise InputError(f"there is no file {word}", place, "{here} is the recipe's own folder")
    if "." not in word and "/" not in word:
        return None
    # Unlike Path.is_file, this is simply false for a word too long to be a name.
    return next(filter(os.path.isfile, (beside, Path(word))), None)


def _adopt(word: re.Match[str], script: Path, place: str, files: dict[str, str]) -> str:
    """Take in the file that a word names, so that workers have it and caches notice changes."""
    found = _file(word[0], script, place)
    if found is None or found.suffix in (".so", ".gz"):
        return word[0] if found is None else f'"{found.resolve()}"'
    text = read_text_file(found).text
    name = "use_" + re.sub(r"[^\w.]", "_", found.name, flags=re.ASCII)
    while files.setdefault(name, text) != text:
        name = f"other_{name}"
    return name
