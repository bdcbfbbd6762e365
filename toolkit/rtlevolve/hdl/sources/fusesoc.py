"""Reads a FuseSoC core (CAPI 2), and those that it depends on."""

import configparser
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import read_text_file
from rtlevolve.hdl import paths
from rtlevolve.hdl.sources.filelist import Listed
from rtlevolve.hdl.sources.manifest import Table, items, read_table, table

SUFFIX = ".core"
_CONFIG = "fusesoc.conf"
_CONDITIONAL = re.compile(r"(!?)\s*([\w.-]+)\s*\?\s*\(([^()]*)\)")
_PREFERRED = ("synth", "syn", "default")


@dataclass(frozen=True)
class Core:
    path: Path
    table: Table

    @property
    def name(self) -> str:
        return _split(str(self.table.get("name")))[0]

    @property
    def version(self) -> list[int]:
        return _split(str(self.table.get("name")))[1]

    def section(self, key: str, name: str) -> Table:
        return table(table(self.table.get(key)).get(name))

    def toplevel(self, target: str) -> str | None:
        tops = _chosen(self.section("targets", target), "toplevel", self.flags(target))
        return str(tops[0]) if len(tops) == 1 else None

    def flags(self, target: str) -> set[str]:
        given = table(self.section("targets", target).get("flags")).items()
        own = {name if value is True else f"{name}_{value}" for name, value in given if value}
        return {f"target_{target}", "is_toplevel", *own}

    def target_for(self, top: str | None) -> str:
        """One that builds that top, for synthesis if there is a choice; or else the default."""
        names = list(table(self.table.get("targets")))
        names.sort(key=lambda name: (*_PREFERRED, name).index(name))
        return next((name for name in names if top and self.toplevel(name) == top), "default")

    def files(self, target: str, flags: set[str]) -> Iterator[tuple[Path, Table]]:
        """With the attributes of each."""
        for fileset in self.filesets(target, flags):
            for entry in _chosen(fileset, "files", flags):
                for key, attributes in (table(entry) or {str(entry): {}}).items():
                    for name in _evaluated(key, flags):
                        yield self.path.parent / name, {**fileset, **table(attributes)}

    def sources(self) -> Iterator[Path]:
        """Of every fileset, whichever targets and flags take them."""
        for fileset in table(self.table.get("filesets")).values():
            for entry in items(table(fileset).get("files")):
                for key in table(entry) or [str(entry)]:
                    names = re.findall(r"[^\s()]+", key) if "?" in key else [key]
                    yield from (
                        self.path.parent / name for name in names if name.endswith(paths.SOURCES)
                    )

    def filesets(self, target: str, flags: set[str]) -> list[Table]:
        names = _chosen(self.section("targets", target), "filesets", flags)
        return [self.section("filesets", str(name)) for name in names]


def read_core(path: Path) -> Core:
    if not read_text_file(path).text.lstrip().startswith("CAPI=2"):
        raise InputError("only cores of CAPI 2 are read", f"{path}:1", "name the sources' folder")
    return Core(path, read_table(path))


def read_fusesoc(path: str, listed: Listed, top: str | None) -> None:
    core = read_core(Path(path))
    target = core.target_for(top)
    listed.top = listed.top or core.toplevel(target)
    library = _Library(core, listed)
    library.add(core, target, core.flags(target))
    listed.others += (str(path) for each in (core, *library.cores) for path in each.sources())
    is_top = top in (None, core.toplevel(target))
    for entry in _chosen(core.section("targets", target), "parameters", core.flags(target)):
        name, equals, given = str(entry).partition("=")
        declared = library.parameters.get(name, {})
        value = given if equals else declared.get("default")
        if value is None:
            continue
        kind, datatype = declared.get("paramtype"), declared.get("datatype")
        if datatype == "bool":
            value = int(str(value).lower() in ("true", "1"))
        if kind == "vlogdefine" and (value or datatype != "bool"):
            listed.defines.append(f"{name}={value}")
        elif kind == "vlogparam" and is_top:
            is_text = datatype in ("str", "file")
            listed.parameters.append(f'{name}="{value}"' if is_text else f"{name}={value}")


class _Library:
    def __init__(self, root: Core, listed: Listed) -> None:
        self._root = root
        self._listed = listed
        self._seen = {root.name}
        self.parameters: dict[str, Table] = {}

    def add(self, core: Core, target: str, flags: set[str]) -> None:
        """Dependencies first, which is the order that FuseSoC compiles in."""
        listed = self._listed
        listed.lists.append(str(core.path))
        for fileset in core.filesets(target, flags):
            for wanted in _chosen(fileset, "depend", flags):
                if (other := self._find(str(wanted), core)) and other.name not in self._seen:
                    self._seen.add(other.name)
                    self.add(other, "default", flags - {"is_toplevel"})
        self.parameters |= {k: table(v) for k, v in table(core.table.get("parameters")).items()}
        for generator in _chosen(core.section("targets", target), "generate", flags):
            name = next(iter(table(generator)), generator)
            listed.unread.append(f"{core.path}: the generator {name} is not run; add its output")
        absent = []
        for path, attributes in core.files(target, flags):
            if not path.is_file():
                absent.append(path)
                continue
            listed.searched.append(str(path))
            if attributes.get("is_include_file"):
                folder = attributes.get("include_path")
                place = core.path.parent / str(folder) if folder else path.parent
                listed.include_folders.append(str(place))
        if absent:
            listed.unread.append(f"{core.path}: there is no file '{absent[0]}'")

    def _find(self, wanted: str, user: Core) -> Core | None:
        name, version = _split(wanted)
        is_exact = bool(version) and not wanted.startswith(("<", ">", "^", "~"))
        found = [core for core in self.cores if core.name == name]
        if exact := [core for core in found if is_exact and core.version == version]:
            return exact[0]
        if found:
            return max(found, key=lambda core: core.version)
        providers = [
            core
            for core in sorted(self.cores, key=lambda core: core.name)
            if name in (_split(str(each))[0] for each in items(core.table.get("virtual")))
        ]
        if not providers:
            fix = "add its library with 'fusesoc library add'"
            self._listed.unread.append(f"{user.path}: its dependency {wanted} is absent; {fix}")
            return None
        # FuseSoC itself takes any one. A technology's own cells could not be synthesised here.
        return min(providers, key=lambda c: (c.name not in self._seen, "generic" not in c.name))

    @functools.cached_property
    def cores(self) -> list[Core]:
        folders = [self._root.path.parent, Path(), *_libraries()]
        files = {paths.tidy(f): f for at in folders for f in paths.walk(at) if f.suffix == SUFFIX}
        cores = []
        for path in files.values():
            if not any((folder / "FUSESOC_IGNORE").exists() for folder in path.parents):
                try:
                    cores.append(read_core(path))
                except InputError as error:
                    self._listed.unread.append(error.headline)
        return cores


def _libraries() -> list[Path]:
    if not Path(_CONFIG).is_file():
        return []
    config = configparser.ConfigParser(interpolation=None)
    try:
        config.read_string(read_text_file(_CONFIG).text)
    except configparser.Error:
        raise InputError("it is no valid INI file", _CONFIG, "correct it") from None
    places = [config[name].get("location") for name in config if name.startswith("library.")]
    return [
        Path(at) for at in (*places, *config.get("main", "cores_root", fallback="").split()) if at
    ]


def _split(vlnv: str) -> tuple[str, list[int]]:
    """A core's name with its vendor and library, and its version."""
    parts = vlnv.lstrip("<>=^~ ").split(":")
    if len(parts) == 1:
        name, *version = re.split(r"-(?=\d)", parts[0], maxsplit=1)
        parts = ["", "", name, *version]
    numbers = [int(number) for number in re.findall(r"\d+", "".join(parts[3:]))]
    return ":".join(parts[:3]), numbers


def _chosen(section: Table, key: str, flags: set[str]) -> list[object]:
    entries = [*items(section.get(key)), *items(section.get(f"{key}_append"))]
    return [
        each
        for entry in entries
        for each in (_evaluated(entry, flags) if isinstance(entry, str) else [entry])
    ]


def _evaluated(text: str, flags: set[str]) -> list[str]:
    """`flag ? (a b)` stands for its words where the flag is set, and `!flag ? (a)` where not."""
    if not _CONDITIONAL.search(text):
        return [text]
    while _CONDITIONAL.search(text):
        text = _CONDITIONAL.sub(lambda m: m[3] if (m[2] in flags) != bool(m[1]) else "", text)
    return text.split()
