"""Finds a project's sources, top, clock, testbench and cell library."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import read_text_file
from rtlevolve.project.makefile import read_variables

_DEEPEST = 4
_NOT_SOURCES = re.compile(
    r"\..*|runs?|build|sim_build|obj_dir|node_modules|venv|rtlevolve-(?:out|demo)"
)
_TESTS = re.compile(r"(?i)(?:^|[/_])(?:tb|tests?|testbench(?:es)?|sim|dv|verif|gl)(?:[/_.]|$)")
# The typical corner of each open process's usual library, in order of preference.
_LIBRARIES = (
    "sky130_fd_sc_hd__tt_025C_1v80.lib*",
    "sg13g2_stdcell_typ_1p20V_25C.lib*",
    "gf180mcu_fd_sc_mcu7t5v0__tt_025C_5v00.lib*",
)


@dataclass
class Survey:
    """Paths start from the project's folder."""

    settings: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    """Where each setting was found."""

    def offer(self, origin: str, **settings: Any) -> None:
        """The first to offer a setting wins."""
        for key, value in settings.items():
            if value and key not in self.settings:
                self.settings[key], self.origins[key] = value, origin

    @property
    def has_sources(self) -> bool:
        return bool(self.settings.keys() & {"files", "file_lists"})


def survey(given: Mapping[str, Any]) -> Survey:
    """Look around the working folder for whatever is not `given`."""
    found = Survey()
    found.offer("the command line", **given)
    files = list(_walk())
    readers: list[tuple[str, Callable[[Path], dict[str, Any]]]] = [
        (r"info\.ya?ml", _tiny_tapeout),
        (r"config\.(json|ya?ml)", _librelane),
        (r"[Mm]akefile", _cocotb),
    ]
    for pattern, reader in readers:
        for path in (file for file in files if re.fullmatch(pattern, file.name)):
            try:
                _merge(found, str(path), reader(path))
            except InputError:
                if not (given.get("files") or given.get("file_lists")):
                    raise
    if not found.has_sources:
        hardware = [str(file) for file in files if not _TESTS.search(str(file))]
        lists = [name for name in hardware if name.endswith(".f")]
        if len(lists) == 1:
            found.offer("the only file list here", file_lists=lists)
        else:
            headers = {
                str(Path(name).parent) for name in hardware if name.endswith((".vh", ".svh"))
            }
            sources = [name for name in hardware if name.endswith((".v", ".sv"))]
            found.offer("the Verilog here", files=_packages_first(sources))
            found.offer("the headers here", include_dirs=sorted(headers))
    found.offer("PDK_ROOT", liberty=_liberty())
    return found


def _merge(found: Survey, origin: str, settings: dict[str, Any]) -> None:
    """Take what a file adds about the design already found; ignore one about another design."""
    top, known = settings.get("top"), found.settings.get("files", ())
    if top and top != found.settings.get("top", top):
        # A test's top that is not the design's is a wrapper, in a file of its own.
        wrappers = [name for name in settings.get("files", ()) if name not in known]
        if known and len(wrappers) == 1 and _instantiates(wrappers[0], found.settings["top"]):
            found.offer(origin, testbench=settings.get("testbench"))
            found.offer(origin, harness=settings.get("testbench") and wrappers[0])
        elif not found.has_sources:
            found.offer(
                origin, **{k: settings.get(k) for k in ("files", "include_dirs", "defines")}
            )
        return
    if found.has_sources:
        settings = {key: value for key, value in settings.items() if key != "files"}
    found.offer(origin, **settings)


def _instantiates(path: str, module: str) -> bool:
    return Path(path).is_file() and module in re.findall(r"\w+", read_text_file(path).text)


def _walk() -> Iterator[Path]:
    for folder, folders, names in os.walk("."):
        is_run = folder != "." and ("run.sqlite" in names or "result.json" in names)
        deep = len(Path(folder).parts) >= _DEEPEST
        folders[:] = (
            [] if is_run or deep else sorted(f for f in folders if not _NOT_SOURCES.fullmatch(f))
        )
        # Editors leave hidden copies, and links that lead nowhere.
        shown = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, shown)


def _tiny_tapeout(path: Path) -> dict[str, Any]:
    project = _table(path, "source_files").get("project")
    if not isinstance(project, Mapping):
        return {}
    sources = _words(project.get("source_files"))
    files = _existing(path.parent / "src", sources)
    return {"files": files, "top": project.get("top_module")}


def _librelane(path: Path) -> dict[str, Any]:
    table = _table(path, "DESIGN_NAME|CLOCK_PORT")

    def paths(key: str) -> list[str]:
        names = [re.sub(r"^(dir::|refg?::\$DESIGN_DIR/)", "", n) for n in _words(table.get(key))]
        return _existing(path.parent, names)

    return {
        "files": paths("VERILOG_FILES"),
        "top": table.get("DESIGN_NAME"),
        "include_dirs": paths("VERILOG_INCLUDE_DIRS"),
        "defines": _words(table.get("VERILOG_DEFINES") or table.get("SYNTH_DEFINES")),
        "parameters": _words(table.get("SYNTH_PARAMETERS")),
        "clocks": _words(table.get("CLOCK_PORT")),
    }


def _cocotb(path: Path) -> dict[str, Any]:
    text = read_text_file(path).text
    if "VERILOG_SOURCES" not in text:
        return {}
    variables = read_variables(text, path.parent)

    def words(*names: str) -> list[str]:
        return [word for name in names for word in variables.get(name, ())]

    def options(pattern: str) -> list[str]:
        line = " ".join(words("COMPILE_ARGS", "EXTRA_ARGS"))
        return re.findall(rf"(?<!\S)(?:{pattern})(\S+)", line)

    modules = ",".join(words("COCOTB_TEST_MODULES", "MODULE")).split(",")
    benches = [path.parent / f"{module.replace('.', '/')}.py" for module in modules if module]
    folders = [*words("VERILOG_INCLUDE_DIRS"), *options(r"-I ?|\+incdir\+")]
    return {
        "files": _existing(path.parent, words("VERILOG_SOURCES")),
        "top": next(iter(words("COCOTB_TOPLEVEL", "TOPLEVEL")), None),
        "include_dirs": [os.path.normpath(path.parent / folder) for folder in folders],
        "defines": options(r"-D ?|\+define\+"),
        "parameters": options(r"-G|-P ?\w+\."),
        "testbench": next((str(bench) for bench in benches if bench.is_file()), None),
    }


def _table(path: Path, telltale: str) -> Mapping[str, Any]:
    """Empty for a file of that name that belongs to some other tool."""
    text = read_text_file(path).text
    if not re.search(telltale, text):
        return {}
    fix = "correct it, or name the sources: rtlevolve init FILE..."
    try:
        table = json.loads(text) if path.suffix == ".json" else yaml.safe_load(text)
    except json.JSONDecodeError as error:
        raise InputError(f"bad JSON: {error.msg}", f"{path}:{error.lineno}", fix) from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else str(path)
        raise InputError(f"bad YAML: {getattr(error, 'problem', error)}", place, fix) from None
    return table if isinstance(table, Mapping) else {}


def _words(value: object) -> list[str]:
    if isinstance(value, list):
        return [str(item) for item in value]
    return value.split() if isinstance(value, str) else []


def _existing(folder: Path, names: Iterable[str]) -> list[str]:
    found = []
    for name in names:
        matches = sorted(glob.glob(name, root_dir=folder))  # noqa: PTH207
        found += [os.path.normpath(folder / match) for match in matches or [name]]
    return list(dict.fromkeys(found))


def _packages_first(paths: list[str]) -> list[str]:
    def is_package(path: str) -> bool:
        return bool(re.search(r"(?m)^\s*package\s+\w+\s*;", read_text_file(path).text))

    return sorted(paths, key=lambda path: not is_package(path))


def _liberty() -> str | None:
    """Spelt with the variable, so that the file serves on colleagues' machines too."""
    if not (root := os.environ.get("PDK_ROOT")):
        return None
    for process in filter(None, (os.environ.get("PDK"), "*")):
        for name in (*_LIBRARIES, "*_tt_*.lib*", "*typ*.lib*"):
            for match in sorted(Path(root).glob(f"{process}/libs.ref/*/lib*/{name}")):
                return f"$PDK_ROOT/{match.relative_to(root)}"
    return None
