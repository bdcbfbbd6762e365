"""What each kind of project file says about a design. Paths start from the working folder."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from rtlevolve.core.text import read_text
from rtlevolve.hdl import lexical, paths
from rtlevolve.hdl.sources import bender, fusesoc
from rtlevolve.hdl.sources.filelist import Listed
from rtlevolve.hdl.sources.manifest import read_table, table, words
from rtlevolve.ppa.flows.config_file import ConfigFile
from rtlevolve.ppa.liberty.installed_pdks import (
    installed_pdks,
    pdk_roots,
    typical_liberty,
    usual_cells,
)
from rtlevolve.project.makefile import Makefile

_DEFAULT_PDK = "sky130A"


@dataclass
class ProjectHints:
    """With `settings` named as the keys of rtlevolve.toml."""

    settings: dict[str, Any] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    """The files that it stands for, where `files` names a manifest."""
    notes: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    """What its SDC finds in `$::env`."""

    def declares(self, module: str) -> bool:
        files = filter(os.path.isfile, self.sources or self.settings.get("files", ()))
        return any(module in _modules(path) for path in files)


Reader = Callable[[Path, str | None], ProjectHints | None]
"""Given the top, if that is known. None for a file of that name that is some other tool's."""


def tiny_tapeout(path: Path, _: str | None) -> ProjectHints | None:
    if "source_files" not in read_text(path):
        return None
    project = table(read_table(path).get("project"))
    workflow = path.parent / ".github/workflows/gds.yaml"
    pdk = workflow.is_file() and re.search(r"\bpdk: *['\"]?([\w-]+)", read_text(workflow))
    config = path.parent / "src/config.json"
    reading = _librelane(config, pdk[1] if pdk else None) if config.is_file() else ProjectHints()
    if not config.is_file():
        _find_library(reading, pdk[1] if pdk else chosen_pdk())
    # The flow hardens for its own period, and the chip then runs at `clock_hz`: both must be met.
    hertz = _number(project.get("clock_hz"))
    periods = list(filter(None, (reading.settings.get("clock_period"), hertz and 1e9 / hertz)))
    reading.settings |= {
        "files": _existing([path.parent / "src"], words(project.get("source_files"))),
        "top": project.get("top_module"),
        "flow": "librelane",
        "clock_period": min(periods, default=None),
    }
    return reading


def librelane(path: Path, _: str | None) -> ProjectHints | None:
    if not re.search("DESIGN_NAME|CLOCK_PORT", read_text(path)):
        return None
    if path.suffix == ".tcl":
        return ProjectHints(
            notes=[f"{path}: a config in Tcl is not read; write it as JSON or YAML"]
        )
    return _librelane(path, None)


def _librelane(path: Path, pdk: str | None) -> ProjectHints:
    config = ConfigFile.read(path)
    sections = re.findall(r"pdk::([^\s\"':]+)", config.file.text)
    pdk = _word(config.values("", "").get("PDK")) or pdk or chosen_pdk(sections)
    cells = _word(config.values(pdk, "").get("STD_CELL_LIBRARY")) or usual_cells(pdk)
    values = config.values(pdk, cells, installed_pdks().get(pdk))
    reading = ProjectHints()

    def files(*keys: str) -> list[str]:
        names = []
        for key in keys:
            value = values.get(key)
            is_one = isinstance(value, str) and paths.matches(Path(), value)
            for name in [str(value)] if is_one else words(value):
                if "::" in name:
                    reading.notes.append(
                        f"{config.place(key)}: '{name}' was not read: its variable is not known"
                    )
                else:
                    names.append(name)
        return _existing([Path(), path.parent], names)

    models = files("VERILOG_FILES_BLACKBOX", "EXTRA_VERILOG_MODELS")
    boxes = [name for file in filter(os.path.isfile, models) for name in _modules(file)]
    period = _number(values.get("CLOCK_PERIOD"))
    if period is None and "CLOCK_PERIOD" in values:
        reading.notes.append(f"{config.place('CLOCK_PERIOD')}: CLOCK_PERIOD was not read as a time")
    reading.settings = {
        "files": files("VERILOG_FILES"),
        "top": _word(values.get("DESIGN_NAME")),
        "include_dirs": files("VERILOG_INCLUDE_DIRS"),
        "defines": words(values.get("VERILOG_DEFINES") or values.get("SYNTH_DEFINES")),
        "parameters": words(values.get("SYNTH_PARAMETERS")),
        "blackboxes": list(dict.fromkeys([*table(values.get("MACROS")), *boxes])),
        "clocks": words(values.get("CLOCK_PORT")),
        "flow": "librelane",
        "flow_config": str(path),
        "clock_period": period,
        "sdc": next(iter(files("PNR_SDC_FILE", "FALLBACK_SDC", "BASE_SDC_FILE")), None),
    }
    _find_library(reading, pdk, cells, _word(values.get("DEFAULT_CORNER")))
    return reading


def chosen_pdk(sections: Iterable[str] = ()) -> str:
    """For a project that names none: an installed one, and one that it has a section for."""
    names = [*installed_pdks(), _DEFAULT_PDK, "ihp-sg13g2", "gf180mcuD"]
    provided = (name for name in names for pattern in sections if fnmatchcase(name, pattern))
    return os.environ.get("PDK") or next(provided, names[0])


def spelt_liberty(path: Path) -> str:
    """With the variable, so that the file serves on colleagues' machines too."""
    for start, folder in (("$PDK_ROOT", os.environ.get("PDK_ROOT")), ("~", Path.home())):
        if folder and path.is_relative_to(folder):
            return f"{start}/{path.relative_to(folder)}"
    return str(path)


def _find_library(
    reading: ProjectHints, pdk: str, cells: str | None = None, corner: str | None = None
) -> None:
    if found := typical_liberty(pdk, cells, corner):
        reading.settings["liberty"] = [spelt_liberty(found)]
        return
    reading.settings["liberty"] = []
    roots = " or ".join(map(str, pdk_roots()))
    what = f"{cells} of {pdk}" if cells else pdk
    reading.notes.append(f"no Liberty file for {what} is under {roots}: set PDK_ROOT, or 'liberty'")


def bender_package(path: Path, _: str | None) -> ProjectHints:
    listed = Listed()
    bender.read_bender(str(path), listed, [])
    return ProjectHints({"files": [str(path)]}, listed.searched, listed.unread)


def fusesoc_core(path: Path, top: str | None) -> ProjectHints | None:
    if not path.read_bytes().lstrip(b"\xef\xbb\xbf \r\n").startswith(b"CAPI"):
        return None
    core = fusesoc.read_core(path)
    target = core.target_for(top)
    sources = [str(file) for file, _ in core.files(target, core.flags(target))]
    settings = {"files": [str(path)], "top": core.toplevel(target)}
    return ProjectHints(
        settings, [name for name in sources if name.endswith(paths.SOURCES)] or [""]
    )


def openroad(path: Path, _: str | None) -> ProjectHints | None:
    """A design's config.mk, read with its platform's as OpenROAD-flow-scripts does."""
    if "DESIGN_NAME" not in read_text(path) or path.parent.parent.name == "platforms":
        return None
    folders = [*path.resolve().parents, *map(Path, filter(None, [os.environ.get("FLOW_HOME")]))]
    home = next((folder for folder in folders if (folder / "platforms").is_dir()), Path.cwd())
    designs = next((folder for folder in folders if folder.name == "designs"), Path.cwd())
    name = os.path.relpath(path.resolve(), home)
    known = {"FLOW_HOME": ".", "PLATFORM_HOME": "platforms", "DESIGN_CONFIG": name}
    known |= {"DESIGN_HOME": os.path.relpath(designs, home), "DESIGN_DIR": str(Path(name).parent)}
    make = Makefile(Path(paths.tidy(home)), known)
    make.include(name)
    make.read(
        "DESIGN_NICKNAME ?= $(DESIGN_NAME)\n"
        "PLATFORM_DIR ?= $(PLATFORM_HOME)/$(PLATFORM)\n"
        "include $(PLATFORM_DIR)/config.mk"
    )

    def files(variable: str) -> list[str]:
        return _existing([make.folder, Path()], make.words(variable))

    macros, platform = files("ADDITIONAL_LIBS"), " ".join(make.words("PLATFORM"))
    texts = (read_text(file) for file in macros if Path(file).is_file() and file.endswith(".lib"))
    boxes = [name for text in texts for name in re.findall(r'(?m)^\s*cell\s*\(\s*"?(\w+)', text)]
    liberty = [file for file in files("LIB_FILES") if file not in macros]
    values = [word.strip("{}") for word in make.words("VERILOG_TOP_PARAMS")]
    reading = ProjectHints(variables={"PLATFORM_DIR": next(iter(files("PLATFORM_DIR")), "")})
    reading.settings = {
        "files": files("VERILOG_FILES"),
        "top": _word(make.words("DESIGN_NAME")),
        "include_dirs": files("VERILOG_INCLUDE_DIRS"),
        "defines": re.findall(r"(?<!\S)-D ?(\S+)", " ".join(make.words("VERILOG_DEFINES"))),
        "parameters": [f"{n}={v}" for n, v in zip(values[::2], values[1::2], strict=False)],
        "blackboxes": [*make.words("SYNTH_BLACKBOXES"), *boxes],
        "sdc": _word(files("SDC_FILE")),
        "liberty": liberty,
        "dont_use": make.words("DONT_USE_CELLS"),
    }
    absent = [file for file in liberty if not Path(file).is_file()]
    if absent or not liberty:
        cause = f"there is no {absent[0]}" if absent else "set FLOW_HOME to find the platform"
        reading.notes.append(f"{path}: the library of {platform} was not read: {cause}")
        reading.settings |= {"liberty": [], "dont_use": []}
        if platform.startswith("asap7") and reading.settings.pop("sdc"):
            reading.notes.append(f"{path}: nor was its SDC, which is in that library's units")
    reading.notes += make.notes(path)
    return reading


def cocotb(path: Path, _: str | None) -> ProjectHints | None:
    if "VERILOG_SOURCES" not in read_text(path):
        return None
    make = Makefile(path.parent)
    make.include(path.name)

    def options(pattern: str) -> list[str]:
        line = " ".join(make.words("COMPILE_ARGS", "EXTRA_ARGS"))
        return re.findall(rf"(?<!\S)(?:{pattern})(\S+)", line)

    modules = ",".join(make.words("COCOTB_TEST_MODULES", "MODULE")).split(",")
    testbenches = [path.parent / f"{module.replace('.', '/')}.py" for module in modules if module]
    folders = [*make.words("VERILOG_INCLUDE_DIRS"), *options(r"-I ?|\+incdir\+")]
    settings = {
        "files": _existing([path.parent], make.words("VERILOG_SOURCES")),
        "top": _word(make.words("COCOTB_TOPLEVEL", "TOPLEVEL")),
        "include_dirs": [os.path.normpath(path.parent / folder) for folder in folders],
        "defines": options(r"-D ?|\+define\+"),
        "parameters": options(r"-G|-P ?\w+\."),
        "testbench": next((str(file) for file in testbenches if file.is_file()), None),
    }
    return ProjectHints(settings, notes=make.notes(path))


READERS: dict[str, Reader] = {
    r"info\.ya?ml": tiny_tapeout,
    r"config\.(json|ya?ml|tcl)": librelane,
    r"config\.mk": openroad,
    r"Bender\.yml": bender_package,
    r".*\.core": fusesoc_core,
    r"[Mm]akefile": cocotb,
}
"""By the file's name, in order of preference."""


def _modules(path: str) -> list[str]:
    return list(lexical.declarations(lexical.code_of(read_text(path))))


def _word(value: object) -> str | None:
    return next(iter(words(value)), None)


def _number(value: object) -> float | None:
    text = str(value).replace("_", "")
    return float(text) or None if re.fullmatch(r"\d+\.?\d*(?:[eE]\+?\d)?", text) else None


def _existing(folders: list[Path], names: Iterable[str]) -> list[str]:
    """Each from the first folder that has it. One that none has is kept, to be told as missing."""
    found: list[str] = []
    for name in names:
        matches = next(filter(None, (paths.matches(folder, name) for folder in folders)), None)
        found += map(os.path.normpath, matches or [str(folders[0] / name)])
    return list(dict.fromkeys(found))
