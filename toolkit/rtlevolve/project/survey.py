"""Finds a project's sources, top, clock, testbench, flow and cell library."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import read_text
from rtlevolve.core.wording import first_few
from rtlevolve.hdl import paths
from rtlevolve.hdl.sources import fusesoc
from rtlevolve.hdl.sources.filelist import Listed
from rtlevolve.ppa.liberty.installed_pdks import typical_liberty
from rtlevolve.project.readers import READERS, ProjectHints, chosen_pdk, spelt_liberty

_DEEPEST = 5
_MOST_NAMED = 4
# These hold for any module among a project's sources; the rest, for its own top alone.
_FOR_ANY_TOP = (
    *("files", "include_dirs", "defines", "blackboxes"),
    *("flow", "flow_config", "clock_period", "liberty", "dont_use"),
)


@dataclass
class ProjectSurvey:
    """Paths start from the project's folder."""

    settings: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    """Where each setting was found."""
    notes: list[str] = field(default_factory=list)
    """What could not be read, or was passed over."""
    sdc_files: list[str] = field(default_factory=list)
    """Those that may give the clock, if `settings` has none."""
    outer_sdc: str | None = None
    """That of a design which the top is a part of."""
    variables: dict[str, str] = field(default_factory=dict)
    """What the project's flow gives its SDC."""
    names_a_pdk: bool = False

    def offer(self, origin: str, **settings: Any) -> None:
        """The first to offer a setting wins."""
        for key, value in settings.items():
            if value and key not in self.settings:
                self.settings[key], self.origins[key] = value, origin

    @property
    def has_sources(self) -> bool:
        return bool(self.settings.keys() & {"files", "file_lists"})


def survey(given: Mapping[str, Any]) -> ProjectSurvey:
    """Look around the working folder for whatever is not `given`. A project file that is given
    among the sources is read before any other."""
    named = [Path(name) for name in given.get("files", ()) if _kind(Path(name)) is not None]
    sources = [name for name in given.get("files", ()) if Path(name) not in named]
    found = ProjectSurvey()
    found.offer("the command line", **{**given, "files": sources})
    files = [file for file in paths.walk(".") if len(file.parts) <= _DEEPEST]
    top = given.get("top")
    readings = dict(_readings(named, top, found, strict=True))
    kinds = set(map(_kind, named))
    others = [file for file in files if _kind(file) not in (None, *kinds)]
    readings |= _ranked(
        dict(
            _readings(
                others,
                top,
                found,
                strict=not (top or given.get("files") or given.get("file_lists")),
            )
        ),
        top,
    )
    for path, reading in readings.items():
        _merge(found, path, reading)
    _tell_rivals(found, readings)
    if not found.has_sources:
        _offer_verilog(found, [str(file) for file in files if not paths.is_test(file)])
    if not found.names_a_pdk and (liberty := typical_liberty(chosen_pdk())):
        found.offer("the installed PDK", liberty=[spelt_liberty(liberty)])
    found.sdc_files = [str(f) for f in files if f.suffix == ".sdc" and not paths.is_test(f)]
    return found


def _kind(path: Path) -> int | None:
    return next((n for n, name in enumerate(READERS) if re.fullmatch(name, path.name)), None)


def _readings(
    files: Sequence[Path], top: str | None, found: ProjectSurvey, *, strict: bool
) -> Iterator[tuple[Path, ProjectHints]]:
    """A broken file stops `init` only if nothing says which design is wanted."""
    for path in sorted(files, key=lambda file: (_kind(file), len(file.parts))):
        try:
            reading = list(READERS.values())[_kind(path) or 0](path, top)
        except InputError as error:
            if strict:
                raise
            found.notes.append(f"{error.place or path}: it was not read: {error.cause}")
            continue
        if reading and reading.settings:
            yield path, reading
        elif reading:
            found.notes += reading.notes


def _ranked(readings: dict[Path, ProjectHints], top: str | None) -> dict[Path, ProjectHints]:
    """Those about this top, then those whose sources hold it. A test's comes after them all."""
    if top is None:
        # Of several cores, most are parts of the one that is meant.
        cores = [path for path in readings if path.suffix == fusesoc.SUFFIX]
        return {path: each for path, each in readings.items() if path not in cores or not cores[1:]}

    def rank(path: Path) -> tuple[bool, bool]:
        settings = readings[path].settings
        is_test = "testbench" in settings or paths.is_test(path.parent)
        return is_test, settings.get("top") != top

    fitting = (
        path
        for path, each in readings.items()
        if each.settings.get("top") == top or not each.settings.get("files") or each.declares(top)
    )
    return {path: readings[path] for path in sorted(fitting, key=rank)}


def _merge(found: ProjectSurvey, path: Path, reading: ProjectHints) -> None:
    """Take what a file adds about the design already found; ignore one about another design."""
    origin, settings = str(path), reading.settings
    top, wanted = settings.get("top"), found.settings.get("top")
    if (
        _kind(path) in (_kind(Path(other)) for other in found.origins.values())
        and "testbench" not in settings
    ):
        return
    if top and wanted and top != wanted:
        # A test's top that is not the design's is a wrapper, in a file of its own.
        known = found.settings.get("files", ())
        wrappers = [name for name in settings.get("files", ()) if name not in known]
        if known and len(wrappers) == 1 and _instantiates(wrappers[0], wanted):
            found.offer(origin, testbench=settings.get("testbench"))
            found.offer(origin, harness=settings.get("testbench") and wrappers[0])
        if found.has_sources:
            return
        found.outer_sdc = settings.get("sdc")
        settings = {key: value for key, value in settings.items() if key in _FOR_ANY_TOP}
    if found.has_sources:
        settings = {key: value for key, value in settings.items() if key != "files"}
    if found.names_a_pdk and "liberty" in settings:
        return  # Another flow's, or the config that a Tiny Tapeout project has given already.
    found.offer(origin, **settings)
    if origin in found.origins.values():
        found.notes += reading.notes
        found.variables |= reading.variables
        found.names_a_pdk |= "liberty" in settings
    if found.origins.get("files") == origin and path.suffix == fusesoc.SUFFIX:
        listed = Listed()
        fusesoc.read_fusesoc(origin, listed, wanted)
        found.notes += listed.unread


def _tell_rivals(found: ProjectSurvey, readings: Mapping[Path, ProjectHints]) -> None:
    taken = Path(found.origins.get("files", ""))
    if taken not in readings:
        return
    rivals = [
        str(path)
        for path, each in readings.items()
        if path != taken
        and path.name == taken.name != "Makefile"
        and (
            ("top" in found.origins and found.origins["top"] == str(taken))
            or each.settings.get("top") == readings[taken].settings.get("top")
        )
    ]
    if rivals and taken.name != "Bender.yml":
        names = first_few(rivals, _MOST_NAMED)
        found.notes.append(
            f"{taken} was read, and not {names}; to choose: rtlevolve init --force FILE"
        )


def _instantiates(path: str, module: str) -> bool:
    return Path(path).is_file() and module in re.findall(r"\w+", read_text(path))


def _offer_verilog(found: ProjectSurvey, hardware: Sequence[str]) -> None:
    lists = [name for name in hardware if name.endswith(".f")]
    sources = [name for name in hardware if name.endswith((".v", ".sv"))]
    if len(lists) == 1:
        found.offer("the only file list here", file_lists=lists)
    elif "top" in found.settings:
        found.offer("the top: what it needs is looked for here", files=["."])
    else:
        headers = {str(Path(name).parent) for name in hardware if name.endswith((".vh", ".svh"))}
        found.offer("the Verilog here", files=_packages_first(sources))
        found.offer("the headers here", include_dirs=sorted(headers))


def _packages_first(paths: list[str]) -> list[str]:
    def is_package(path: str) -> bool:
        return bool(re.search(r"(?m)^\s*package\s+\w+\s*;", read_text(path)))

    return sorted(paths, key=lambda path: not is_package(path))
