"""Loads a design from sources named as simulators take them."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import TextFile, line_of, read_text_file
from rtlevolve.design import lexical
from rtlevolve.design.design import Design, Include
from rtlevolve.design.filelist import Listed, read_file_lists
from rtlevolve.design.limits import refuse_oversized
from rtlevolve.design.slang import parse, parse_leniently, undefined_modules

# Parameter values reach tools' command lines, so only literals are taken.
_LITERAL = re.compile(r"-?\d[\d_]*|\d*'[sS]?[bodhBODH][0-9a-fA-F_]+|\"[\w.-]*\"")


@dataclass
class Sources:
    files: list[str] = field(default_factory=list)
    file_lists: list[str] = field(default_factory=list)
    include_folders: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    """NAME or NAME=VALUE"""
    parameters: list[str] = field(default_factory=list)
    """NAME=VALUE"""
    blackboxes: list[str] = field(default_factory=list)
    library_folders: list[str] = field(default_factory=list)
    library_extensions: list[str] = field(default_factory=lambda: [".v", ".sv"])
    library_files: list[str] = field(default_factory=list)
    """Read only if they define a module that is missing."""

    def listed(self) -> Listed:
        """The lists, and then the files. One that ends in .f is a list, read in its place."""
        listed = read_file_lists(self.file_lists)
        for path in self.files:
            if _is_list(path):
                listed.read(path)
            else:
                listed.files.append(path)
        return listed


def load_design(sources: Sources, top: str | None) -> Design:
    """With no `top`, the one module that nothing instantiates is taken."""
    listed = sources.listed()
    sources, top = _merged(listed, sources), top or listed.top
    if not sources.files:
        raise InputError("no source file was given", fix="name a Verilog file, or a list with -f")
    for name in (*sources.blackboxes, *([top] if top else [])):
        _require_identifier(name, "module name")
    settings = Design(
        files=(),
        roots=(),
        top=top or "",
        defines=tuple(dict(map(_define, sources.defines)).items()),
        parameters=tuple(dict(map(parse_parameter, sources.parameters)).items()),
        blackboxes=tuple(sources.blackboxes),
    )
    design = _with_files(settings, sources.files, sources.include_folders)
    named = design.roots
    while found := _library_files(design, sources):
        design = _with_files(settings, [*design.roots, *found], sources.include_folders)
    if not top:
        design = replace(design, top=_only_top(design, libraries=design.roots[len(named) :]))
    refuse_oversized(design)
    return design


def _is_list(path: str) -> bool:
    return path.lower().endswith((".f", ".flist", ".vc"))


def _merged(listed: Listed, given: Sources) -> Sources:
    """The last define or parameter wins, and the first folder, so flags outrank lists."""
    return Sources(
        files=listed.files,
        include_folders=[*given.include_folders, *listed.include_folders],
        defines=[*listed.defines, *given.defines],
        parameters=[*listed.parameters, *given.parameters],
        blackboxes=given.blackboxes,
        library_folders=[*given.library_folders, *listed.library_folders],
        library_extensions=[*listed.library_extensions, *given.library_extensions],
        library_files=[*given.library_files, *listed.library_files],
    )


def parse_parameter(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    _require_identifier(name, "parameter name")
    if not _LITERAL.fullmatch(value):
        raise InputError(
            f"parameter {name} has the value {value!r}",
            fix="give a number or a plain string, as in -G W=8 or -G MASK=8'hff",
        )
    return name, value


def _define(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    _require_identifier(name, "macro name")
    if re.search(r"[\r\n]|\\$", value):
        raise InputError(f"macro {name} has a value of several lines", fix="define it in a file")
    return name, value if equals else "1"


def _require_identifier(name: str, what: str) -> None:
    if not lexical.IDENTIFIER.fullmatch(name):
        raise InputError(f"{name!r} is not a {what}", fix="use letters, digits and underscores")


def _with_files(settings: Design, roots: Iterable[str], folders: Sequence[str]) -> Design:
    files: dict[Path, TextFile] = {}
    includes: list[Include] = []

    def read(path: str) -> str:
        """One entry for a file, however many ways lead to it."""
        real = Path(path).resolve()
        if real.suffix.lower() in (".vhd", ".vhdl"):
            raise InputError("VHDL is not read", path, "leave it out, and name it with --blackbox")
        if real not in files:
            file = files[real] = replace(read_text_file(path), path=_tidy(path))
            for offset, _, name in lexical.includes(file.text):
                places = (Path(folder, name) for folder in (str(Path(path).parent), *folders, "."))
                if (found := next((p for p in places if p.is_file()), None)) is None:
                    continue  # An error only if the line is active, which the parser tells.
                if len(name) < 3:
                    place = f"{file.path}:{line_of(file.text, offset)}"
                    raise InputError("the include's name is too short", place, "give it a suffix")
                includes.append(Include(file.path, name, read(str(found))))
        return files[real].path

    paths = tuple(dict.fromkeys(read(root) for root in roots))
    return replace(settings, files=tuple(files.values()), roots=paths, includes=tuple(includes))


def _tidy(path: str) -> str:
    """Relative to the working folder, where patches apply from, if the file lies under it."""
    real = Path(path).resolve()
    return os.path.relpath(real) if real.is_relative_to(Path.cwd()) else str(real)


def _library_files(design: Design, sources: Sources) -> list[str]:
    if not sources.library_folders and not sources.library_files:
        return []
    found = []
    for module in undefined_modules(parse_leniently(design)):
        places = (
            Path(folder, module + extension)
            for folder in sources.library_folders
            for extension in sources.library_extensions
        )
        holders = itertools.chain(
            (file for file in sources.library_files if _defines_module(file, module)),
            (str(place) for place in places if place.is_file()),
        )
        path = next(map(_tidy, holders), None)
        if path is not None and path not in design.roots and module not in design.blackboxes:
            found.append(path)
    return found


def _defines_module(path: str, module: str) -> bool:
    text = lexical.without_comments(read_text_file(path).text)
    return re.search(rf"\bmodule\s+{re.escape(module)}\b", text) is not None


def _only_top(design: Design, libraries: Sequence[str]) -> str:
    """As in a simulator, a library's spare modules are no tops."""
    parsed = parse_leniently(design)
    tops = [
        str(instance.name)
        for instance in parsed.compilation.getRoot().topInstances
        if not (at := parsed.position(instance.definition.location)) or at[0] not in libraries
    ]
    if len(tops) == 1:
        _require_identifier(tops[0], "module name")
        return tops[0]
    if any(diagnostic.isError() for diagnostic in parsed.tree.diagnostics):
        parse(design)
    fix = f"give --top one of: {', '.join(tops[:20])}" if tops else "check the file"
    raise InputError("cannot tell which module is the top", design.roots[0], fix)
