"""Loads a design from sources named as simulators take them."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import TextFile, line_of, read_text_file
from rtlevolve.hdl import lexical, paths
from rtlevolve.hdl.design import Design, Include
from rtlevolve.hdl.slang import parse, parse_leniently, undefined_modules
from rtlevolve.hdl.sources import bender, dependencies, fusesoc
from rtlevolve.hdl.sources.data_files import with_data_files
from rtlevolve.hdl.sources.filelist import CompileOptions, Listed
from rtlevolve.hdl.sources.index import SourceIndex
from rtlevolve.hdl.sources.limits import refuse_oversized

# Parameter values reach tools' command lines, so only literals are taken.
_LITERAL = re.compile(r"-?\d[\d_]*|\d*'[sS]?[bodhBODH][0-9a-fA-F_]+|\"[\w./-]*\"")
_MOST_NOTES = 5


@dataclass
class Sources(CompileOptions):
    """Among the `files` may be folders, lists, and manifests of Bender or FuseSoC."""

    library_extensions: list[str] = field(default_factory=lambda: [".v", ".sv"])
    file_lists: list[str] = field(default_factory=list)
    blackboxes: list[str] = field(default_factory=list)

    def listed(self, top: str | None = None) -> Listed:
        """The lists, and then the files. A list or a manifest among these is read in its place."""
        listed = Listed()
        for number, path in enumerate((*self.file_lists, *self.files)):
            if Path(path).name == bender.MANIFEST:
                bender.read_bender(path, listed, self.defines)
            elif path.endswith(fusesoc.SUFFIX):
                fusesoc.read_fusesoc(path, listed, top)
            elif number < len(self.file_lists) or path.lower().endswith(paths.LISTS):
                listed.read(path)
            else:
                listed.add(path)
        return listed


def load_design(sources: Sources, top: str | None) -> Design:
    """With no `top`, the one module that nothing instantiates is taken."""
    listed = sources.listed(top)
    index = SourceIndex(listed.searched)
    try:
        design = _load(_merged(listed, sources), top or listed.top, index, listed.others)
    except InputError as error:
        unread = [*listed.unread, *(f"{e.place}: {e.cause}" for e in index.unread)]
        notes = "".join(f"\n  note: {note}" for note in unread[:_MOST_NOTES])
        raise InputError(error.cause, error.place, error.fix + notes) from None
    for module, place in listed.parameter_owners.items():
        if module != design.top:
            cause = f"this sets a parameter of '{module}', but the top is '{design.top}'"
            raise InputError(cause, place, "remove it, and set the top's own with -G")
    return design


def _load(sources: Sources, top: str | None, index: SourceIndex, others: list[str]) -> Design:
    if not sources.files and not index.places:
        fix = "name a Verilog file, a folder, or a list with -f"
        raise InputError("no source file was given", fix=fix)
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

    def load(roots: Sequence[str]) -> Design:
        return _with_files(settings, roots, sources.include_folders, index)

    def completed(roots: Sequence[str]) -> Design:
        if not index.places:
            return load(roots)
        is_ordered = not any(Path(place).is_dir() for place in index.places)
        return dependencies.needed(list(map(paths.tidy, roots)), index, load, ordered=is_ordered)

    def find_data(name: str, beside: list[str]) -> str | None:
        folders = [".", *(str(Path(path).parent) for path in beside), *sources.include_folders]
        return _find(name, folders, index)

    if index.places and not top:
        top = dependencies.only_top(index, load(sources.files))
        settings = replace(settings, top=top)
    design = completed(sources.files)
    named = design.roots
    while found := _library_files(design, sources):
        design = completed([*design.roots, *found])
    if not top:
        design = replace(design, top=_only_top(design, libraries=design.roots[len(named) :]))
    refuse_oversized(design)
    design = with_data_files(design, find_data)
    if others:
        index = SourceIndex([*index.places, *filter(os.path.isfile, others)])
    return dependencies.with_context(design, index, load)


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


def _with_files(
    settings: Design, roots: Iterable[str], folders: Sequence[str], index: SourceIndex
) -> Design:
    files: dict[Path, TextFile] = {}
    includes: list[Include] = []

    def read(path: str) -> str:
        """One entry for a file, however many ways lead to it."""
        real = Path(path).resolve()
        if real.suffix.lower() in (".vhd", ".vhdl"):
            raise InputError("VHDL is not read", path, "leave it out, and name it with --blackbox")
        if real not in files:
            file = files[real] = replace(read_text_file(path), path=paths.tidy(path))
            for offset, _, name in lexical.includes(file.text):
                if (found := _find(name, [str(Path(path).parent), *folders, "."], index)) is None:
                    continue  # An error only if the line is active, which the parser tells.
                if len(name) < 3:
                    place = f"{file.path}:{line_of(file.text, offset)}"
                    raise InputError("the include's name is too short", place, "give it a suffix")
                includes.append(Include(file.path, name, read(found)))
        return files[real].path

    named = tuple(dict.fromkeys(read(root) for root in roots))
    return replace(settings, files=tuple(files.values()), roots=named, includes=tuple(includes))


def _find(name: str, folders: Sequence[str], index: SourceIndex) -> str | None:
    """In the first of the folders that has it, or else anywhere among the given ones."""
    name = re.sub(r"\\+", "/", name)
    places = (str(Path(folder, name)) for folder in folders)
    return next(filter(os.path.isfile, places), None) or index.named(name)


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
        path = next(map(paths.tidy, holders), None)
        if path is not None and path not in design.roots and module not in design.blackboxes:
            found.append(path)
    return found


def _defines_module(path: str, module: str) -> bool:
    return module in lexical.declarations(lexical.code_of(read_text_file(path).text))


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
