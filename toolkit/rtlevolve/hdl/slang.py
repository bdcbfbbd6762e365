"""Parses and elaborates a design with pyslang, and maps its locations back to the sources."""

import functools
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pyslang
from pyslang import ast, parsing, syntax

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import line_of
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.stage import NOT_FOUND, stage

MOST_DEPTH = 1024
"""Of operators, and of `if`s, within one another."""
# Our walks of a tree recurse, by several calls for each level.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 24 * MOST_DEPTH))

# pyslang resolves includes among its buffers by path; this folder is never on disk.
_FOLDER = "/rtlevolve-stage"
# What simulators accept, although the standard does not.
_LENIENT = (
    ast.CompilationFlags.AllowUseBeforeDeclare,
    ast.CompilationFlags.AllowHierarchicalConst,
    ast.CompilationFlags.AllowMergingAnsiPorts,
    ast.CompilationFlags.AllowBareValParamAssignment,
    ast.CompilationFlags.RelaxEnumConversions,
    ast.CompilationFlags.RelaxStringConversions,
)
_NESTING = [
    kind
    for kind in syntax.SyntaxKind
    if kind.name.endswith(("Expression", "ConditionalStatement"))
    and not kind.name.endswith(("LiteralExpression", "VectorExpression"))
]
_SPLIT = "split it among several wires, or use a loop or a case"
_ADD_PACKAGE = "add the package's file, before those that use it"
_FIXES = {
    pyslang.Diags.ParseTreeTooDeep: _SPLIT,
    pyslang.Diags.UnknownPackage: _ADD_PACKAGE,
    pyslang.Diags.UnknownClassOrPackage: _ADD_PACKAGE,
    pyslang.Diags.UnknownInterface: "add the interface's file",
    pyslang.Diags.UnknownDirective: "define it with -D, or name the file that defines it first",
    pyslang.Diags.InvalidParamOverrideOpt: "give a legal number, as in W=8 or MASK=8'hff",
    pyslang.Diags.TopModuleIfacePort: (
        "wrap it in a module with plain ports, and give that as --top"
    ),
}


@dataclass(frozen=True, order=True)
class Span:
    """`design.texts[path][start:end]`"""

    path: str
    start: int
    end: int


@dataclass(frozen=True)
class Parsed:
    """Owns the memory of every pyslang node that is reached through it: keep it alive."""

    design: Design
    sources: Any
    tree: Any
    compilation: Any

    @property
    def top(self) -> Any:
        """The top module's InstanceSymbol."""
        return self.compilation.getRoot().topInstances[0]

    def span(self, source_range: Any) -> Span | None:
        """None where either end comes from a macro, since that text cannot be edited in place."""
        start, end = source_range.start, source_range.end
        if not self.sources.isFileLoc(start) or start.buffer != end.buffer:
            return None
        path = self._path(start)
        return None if path is None else Span(path, start.offset, end.offset)

    def position(self, location: Any) -> tuple[str, int] | None:
        """A path and an offset. What a macro expands to lies where the macro is used."""
        location = self.sources.getFullyExpandedLoc(location)
        path = self._path(location)
        return None if path is None else (path, location.offset)

    def place(self, location: Any) -> str:
        """As `path:line`, for messages."""
        if (position := self.position(location)) is None:
            return ""
        path, offset = position
        return f"{path}:{line_of(self.design.texts[path], offset)}"

    @functools.cached_property
    def macro_tokens(self) -> dict[Any, list[Any]]:
        """What each use of a macro expands to, by the location where that use starts."""
        tokens = defaultdict(list)

        def add(token: Any) -> None:
            if isinstance(token, parsing.Token) and self.sources.isMacroLoc(token.location):
                tokens[self.sources.getFullyExpandedLoc(token.location)].append(token)

        self.tree.root.visit(add)
        return tokens

    def _path(self, location: Any) -> str | None:
        name = PurePosixPath(self.sources.getRawFileName(location.buffer)).name
        return self._origins.get(name)

    @functools.cached_property
    def _origins(self) -> dict[str, str]:
        return dict(stage(self.design).origins)


@functools.lru_cache(maxsize=12)
def parse(design: Design) -> Parsed:
    """Raises InputError at the first syntax or elaboration error."""
    parsed = parse_leniently(design)
    for error in _errors(parsed):
        raise error
    return parsed


@functools.lru_cache(maxsize=8)
def parse_leniently(design: Design, *, standard: bool = False) -> Parsed:
    """Raises nothing. With `standard`, the diagnostics follow the standard to the letter."""
    staged = stage(design)
    # A manager of its own, since the default one keeps serving a path's first text.
    sources = pyslang.SourceManager()
    sources.setDisableProximatePaths(True)
    buffers = {
        name: sources.assignText(f"{_FOLDER}/{name}", text + "\n")
        for name, text in staged.texts.items()
    }
    preprocessor = parsing.PreprocessorOptions()
    preprocessor.undefines = ["__slang__"]
    tree = syntax.SyntaxTree.fromBuffers(
        [buffers[name] for name in staged.roots], sources, pyslang.Bag([preprocessor])
    )
    options = ast.CompilationOptions()
    if not standard:
        options.flags = functools.reduce(lambda flags, flag: flags | flag, _LENIENT)
    options.defaultTimeScale = pyslang.TimeScale.fromString("1ns/1ps")
    options.paramOverrides = [f"{name}={value}" for name, value in design.parameters]
    if design.top:
        options.topModules = {design.top}
    compilation = ast.Compilation(pyslang.Bag([options]))
    compilation.addSyntaxTree(tree)
    # The options hold views of Python strings, so elaborate while those are alive.
    compilation.getRoot()
    return Parsed(design, sources, tree, compilation)


def undefined_modules(parsed: Parsed) -> list[str]:
    return [
        str(diagnostic.args[0])
        for diagnostic in parsed.compilation.getAllDiagnostics()
        if diagnostic.code == pyslang.Diags.UnknownModule
    ]


def warnings(parsed: Parsed) -> set[str]:
    """By the names that -W takes."""
    engine = pyslang.DiagnosticEngine(parsed.sources)
    codes = {diagnostic.code for diagnostic in parsed.compilation.getAllDiagnostics()}
    return set(map(engine.getOptionName, codes)) - {""}


def _unstaged_includes(parsed: Parsed) -> Iterator[InputError]:
    """Such a file would be read from the disk, unseen by the cache, `apply` and `verify`."""
    staged = stage(parsed.design)
    known = {NOT_FOUND, *staged.texts} - set(staged.roots)
    for include in parsed.tree.getIncludeDirectives():
        if include.isSystem or include.path not in known:
            yield InputError(
                "an include named by a macro or in <angle brackets> is not read",
                parsed.place(include.syntax.sourceRange.start),
                f'write `include "{include.path}"',
            )


def _too_deep(parsed: Parsed) -> Iterator[InputError]:
    """The parser bounds brackets, but not a chain such as `a + b + c + ...`."""
    depths: dict[Any, int] = {}
    deepest: list[Any] = []

    def enter(node: Any) -> Any:
        outer = node.parent
        while outer is not None and outer not in depths:
            outer = outer.parent
        depths[node] = depths.get(outer, 0) + 1
        deepest.extend([node] * (depths[node] > MOST_DEPTH))
        return ast.VisitAction.Skip if deepest else ast.VisitAction.Advance

    parsed.tree.root.visit(lookup_table=dict.fromkeys(_NESTING, enter))
    for node in deepest[:1]:
        cause = f"operators or branches nest more than {MOST_DEPTH:,} deep"
        yield InputError(cause, parsed.place(node.getLastToken().location), _SPLIT)


def _errors(parsed: Parsed) -> Iterator[InputError]:
    yield from _too_deep(parsed)
    yield from _unstaged_includes(parsed)
    design = parsed.design
    engine = pyslang.DiagnosticEngine(parsed.sources)
    for diagnostic in (*parsed.tree.diagnostics, *parsed.compilation.getAllDiagnostics()):
        if not diagnostic.isError():
            continue
        place = parsed.place(diagnostic.location)
        if diagnostic.code == pyslang.Diags.UnknownModule:
            if (name := diagnostic.args[0]) not in design.blackboxes:
                fix = f"add its file, or keep it as it is with --blackbox {name}"
                yield InputError(f"module '{name}' is not defined", place, fix)
        elif diagnostic.code == pyslang.Diags.InvalidTopModule:
            names = sorted(module.name for module in parsed.compilation.getDefinitions())
            yield InputError(
                f"there is no module '{design.top}' that can be the top",
                design.roots[0],
                f"give --top one of: {', '.join(names[:20])}" if names else "check the file",
            )
        elif diagnostic.code == pyslang.Diags.CouldNotOpenIncludeFile:
            yield InputError("the included file was not found", place, "name its folder with -I")
        else:
            fix = _FIXES.get(diagnostic.code, "correct the source")
            yield InputError(engine.formatMessage(diagnostic), place, fix)
    known = {p.name for p in parsed.top.body.parameters if not p.isLocalParam}
    for name, _ in design.parameters:
        if name not in known:
            fix = f"its parameters are: {', '.join(sorted(known)) or 'none'}"
            yield InputError(f"module '{design.top}' has no parameter '{name}'", fix=fix)
