"""The files that `$readmemh` and `$readmemb` load."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from pyslang import ast

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import TextFile, line_of, read_text_file
from rtlevolve.hdl import lexical
from rtlevolve.hdl.design import Design, Include
from rtlevolve.hdl.paths import tidy
from rtlevolve.hdl.slang import Parsed, parse
from rtlevolve.hdl.stage import stage

Finder = Callable[[str, list[str]], str | None]
"""The file of some name, given the sources that it may lie beside."""

_WORDS = {
    "$readmemh": re.compile(r"@[0-9a-f]+|[0-9a-fxz_]+", re.IGNORECASE),
    "$readmemb": re.compile(r"@[0-9a-f]+|[01xz_]+", re.IGNORECASE),
}
_LITERAL_CALL = re.compile(r'\$readmem[hb]\s*\(\s*"([^"\n]+)"\s*,')


class _MemoryLoad(NamedTuple):
    task: str
    name: str
    source: str
    place: str
    addresses: range | None
    """Those that it fills, in order. None where the memory has several dimensions."""


def with_data_files(design: Design, find: Finder) -> Design:
    """Raises InputError where a file that the design loads is missing or malformed."""
    if not _loads_any(design):
        return design
    data: dict[str, TextFile] = {}
    loads: dict[Include, None] = {}

    def hold(source: str, name: str) -> TextFile | None:
        naming = [path for path, text in design.texts.items() if f'"{name}"' in text]
        if (found := find(name, [source, *naming])) is None:
            return None
        if (path := tidy(found)) not in data:
            data[path] = replace(read_text_file(found), path=path)
        loads[Include(source, name, path)] = None
        return data[path]

    for call in _calls(parse(design)):
        if (file := hold(call.source, call.name)) is None:
            fix = "put it in the working folder or beside the source, or name its folder with -I"
            raise InputError(f"{call.task} finds no file '{call.name}'", call.place, fix)
        _require_words(file, call)
    # Other parameter values, or a simulator, may take branches that this run does not.
    for source, text in design.texts.items():
        for name in _LITERAL_CALL.findall(lexical.without_comments(text)):
            hold(source, name)
    design = replace(design, data=tuple(data.values()), loads=tuple(loads))
    require_held_data(design)
    return design


def require_held_data(design: Design) -> None:
    """Any other file would be read from the disk, unseen by the cache, `apply` and `verify`."""
    if not _loads_any(design):
        return
    staged = stage(design)
    wanted = {(load.source, load.name): load.target for load in design.loads}
    for call in _calls(parse(design)):
        held = staged.data_origins.get(call.name)
        if held is None or wanted.get((call.source, call.name), held) != held:
            fix = "name it by a string in this file, or by a path under the working folder"
            raise InputError(f"{call.task} cannot load '{call.name}' here", call.place, fix)


def _loads_any(design: Design) -> bool:
    return any("$readmem" in text for text in design.texts.values())


def _calls(parsed: Parsed) -> Iterator[_MemoryLoad]:
    """Those that can run, and that name their file by a constant."""
    found: list[Any] = []
    context = ast.EvalContext(parsed.top)

    def unless(skipped: bool) -> Any:
        return ast.VisitAction.Skip if skipped else ast.VisitAction.Advance

    def branch(statement: Any) -> Any:
        condition = statement.conditions[0].expr.eval(context)
        if not condition:
            return ast.VisitAction.Advance
        if taken := statement.ifTrue if condition.isTrue() else statement.ifFalse:
            taken.visit(lookup_table=handlers)
        return ast.VisitAction.Skip

    boxes = parsed.design.blackboxes
    handlers = {
        ast.SymbolKind.Instance: lambda symbol: unless(symbol.definition.name in boxes),
        ast.SymbolKind.GenerateBlock: lambda symbol: unless(symbol.isUninstantiated),
        ast.StatementKind.Conditional: branch,
        ast.ExpressionKind.Call: found.append,
    }
    parsed.top.visit(lookup_table=handlers)
    for call in found:
        if call.subroutineName not in _WORDS or not (value := call.arguments[0].eval(context)):
            continue
        start = call.sourceRange.start
        if (name := value.convertToStr().value) and (position := parsed.position(start)):
            addresses = _addresses(call, context)
            yield _MemoryLoad(
                call.subroutineName, name, position[0], parsed.place(start), addresses
            )


def _addresses(call: Any, context: Any) -> range | None:
    memory = call.arguments[1].type.canonicalType
    given = [argument.eval(context) for argument in call.arguments[2:]]
    if not memory.hasFixedRange or memory.arrayElementType.isUnpackedArray or not all(given):
        return None
    ends = [int(value.convertToInt().value) for value in given]
    first, last = ends + [memory.fixedRange.lower, memory.fixedRange.upper][len(ends) :]
    return range(first, last + 1) if first <= last else range(first, last - 1, -1)


def _require_words(file: TextFile, call: _MemoryLoad) -> None:
    """Tools differ on anything else: some stop there, and some read it as zeros."""
    filled = call.addresses
    for number, word in enumerate(re.finditer(r"\S+", lexical.without_comments(file.text))):
        if number == 0:
            is_placed = word[0][0] == "@" or (filled is not None and filled.start == 0)
        if not _WORDS[call.task].fullmatch(word[0]):
            digits = "hexadecimal" if call.task == "$readmemh" else "binary"
            cause = f"{word[0][:20]!r} is not a word that {call.task} reads"
            fix = f"write bare {digits} digits, @ADDRESS or // comments"
        elif word[0][0] != "@":
            continue
        elif filled is None or filled.step < 0 or not is_placed:
            cause = f"an address is not read for the memory at {call.place}"
            fix = (
                "list every word in order; or begin with an address, and load one dimension upwards"
            )
        elif int(word[0][1:], 16) not in filled:
            cause, fix = (
                f"{word[0][:20]} is outside the memory at {call.place}",
                "correct the address",
            )
        else:
            continue
        raise InputError(cause, f"{file.path}:{line_of(file.text, word.start())}", fix)
