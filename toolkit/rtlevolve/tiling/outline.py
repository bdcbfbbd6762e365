"""A heuristic's syntax tree, with what mutations need to know about it, and edits to its text."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rtlevolve.core.edit import Replacement
from rtlevolve.tiling.accelerator import Accelerator
from rtlevolve.tiling.idioms import HELPERS, Idioms
from rtlevolve.tiling.subset import ENTRY

FILE = "heuristic.py"

Node = ast.stmt | ast.expr


@dataclass(frozen=True)
class StatementPlace:
    """A statement, and the block that it stands in."""

    block: list[ast.stmt]
    index: int

    @property
    def statement(self) -> ast.stmt:
        return self.block[self.index]


class FunctionOutline:
    def __init__(self, source: str, accelerator: Accelerator) -> None:
        """The source must be within the subset."""
        self.source = source
        self._lines = source.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self._lines)]
        self.module = ast.parse(source)
        functions = [node for node in self.module.body if isinstance(node, ast.FunctionDef)]
        self.entry = next(node for node in functions if node.name == ENTRY)
        self.places = [p for p in _places(self.entry.body) if self._has_own_lines(p.statement)]
        self.returns = [p for p in self.places if isinstance(p.statement, ast.Return)]

        sizes = tuple(parameter.arg for parameter in self.entry.args.args)
        answers = [names for place in self.returns if (names := returned_names(place.statement))]
        self.tiles_are_named = bool(answers)
        self.idioms = (
            Idioms(accelerator, sizes, answers[-1]) if answers else Idioms(accelerator, sizes)
        )

        self._defined = {node.name for node in functions}
        tunable: list[ast.stmt] = [node for node in functions if node.name not in HELPERS]
        for node in self.module.body:
            if isinstance(node, ast.Assign | ast.AnnAssign):
                self._defined |= assigned(node)
                if not assigned(node) <= self.idioms.constants.keys():
                    tunable.append(node)
        self._tunable = tunable

    @cached_property
    def expressions(self) -> list[ast.expr]:
        """All but those that state the accelerator's facts or define the helpers."""
        nodes = (node for top in self._tunable for node in ast.walk(top))
        return [node for node in nodes if isinstance(node, ast.expr)]

    def redefinition(self) -> tuple[int, str] | None:
        """The line and name where a helper or constant of the idioms gets another meaning."""
        constants = self.idioms.constants
        helpers = {ast.dump(ast.parse(text).body[0]) for text in HELPERS.values()}
        for statement in self.module.body:
            if ast.dump(statement) in helpers:
                continue
            arguments = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
            bound = {getattr(statement, "name", ""), *arguments, *assigned(statement)}
            bound -= {name for name, value in _literals(statement) if constants.get(name) == value}
            if taken := bound & {*HELPERS, *constants}:
                return statement.lineno, min(taken)
        return None

    def text(self, node: ast.expr) -> str:
        """In brackets if it has several lines, so that it can stand anywhere."""
        start, end = self._span(node)
        text = self.source[start:end]
        return f"({text})" if "\n" in text else text

    def lines(self, *statements: ast.stmt) -> list[str]:
        """The statements' lines, without the indentation of the first."""
        first, last = statements[0], statements[-1]
        margin = len(self._margin(first))
        found = self._lines[first.lineno - 1 : last.end_lineno]
        return [line[margin:] if line[:margin].isspace() else line for line in found]

    def indented(self, lines: Sequence[str]) -> list[str]:
        return [(self._margin(self.entry.body[0]) or "    ") + line for line in lines]

    def replace(self, node: ast.expr, text: str) -> Replacement:
        return Replacement(FILE, *self._span(node), text)

    def insert(self, before: ast.stmt, lines: Sequence[str]) -> Replacement:
        start = self._start_with_comments(before)
        return Replacement(FILE, start, start, self._joined(before, lines))

    def rewrite(self, statement: ast.stmt, lines: Sequence[str]) -> Replacement:
        """Other lines in a statement's place. Its comments go if it does."""
        start = (
            self._starts[statement.lineno - 1] if lines else self._start_with_comments(statement)
        )
        end = min(self._starts[statement.end_lineno or 0], len(self.source))
        return Replacement(FILE, start, end, self._joined(statement, lines))

    def definitions_for(self, text: str) -> list[Replacement]:
        """Adds the constants and helpers that `text` uses and the file lacks."""
        used = set(re.findall(r"\w+", text))
        if "fit" in used - self._defined:
            used.add("cdiv")
        missing = used - self._defined
        constants = self.idioms.constants
        added = ["".join(f"{name} = {constants[name]}\n" for name in constants if name in missing)]
        added += [definition for name, definition in HELPERS.items() if name in missing]
        start = self._start_with_comments(self.entry)
        return [Replacement(FILE, start, start, f"{block}\n\n") for block in added if block]

    def _joined(self, like: ast.stmt, lines: Sequence[str]) -> str:
        return "".join(f"{self._margin(like)}{line}\n" for line in lines)

    def _margin(self, statement: ast.stmt) -> str:
        line = self._lines[statement.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def _start_with_comments(self, statement: ast.stmt) -> int:
        line = statement.lineno - 1
        while line and self._lines[line - 1].lstrip().startswith("#"):
            line -= 1
        return self._starts[line]

    def _has_own_lines(self, statement: ast.stmt) -> bool:
        start, end = self._span(statement)
        before = self.source[self._starts[statement.lineno - 1] : start]
        after = self.source[end:].partition("\n")[0].strip()
        is_elif = isinstance(statement, ast.If) and self.source.startswith("elif", start)
        return before.isspace() and after[:1] in ("", "#") and not is_elif

    def _span(self, node: Node) -> tuple[int, int]:
        def offset(line: int, column_in_bytes: int) -> int:
            before = self._lines[line - 1].encode()[:column_in_bytes]
            return self._starts[line - 1] + len(before.decode())

        assert node.end_lineno is not None and node.end_col_offset is not None
        return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)


def _literals(statement: ast.stmt) -> Iterator[tuple[str, object]]:
    """The names that an assignment sets to plain numbers, as in `A, B = 1, 2`."""
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        sides = (target, statement.value)
        for name, value in zip(*(getattr(side, "elts", [side]) for side in sides), strict=False):
            if isinstance(name, ast.Name) and isinstance(value, ast.Constant):
                yield name.id, value.value


def assigned(*statements: ast.stmt) -> set[str]:
    return {
        node.id
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def _places(block: list[ast.stmt]) -> Iterator[StatementPlace]:
    for index, statement in enumerate(block):
        if not isinstance(statement, ast.Expr):
            yield StatementPlace(block, index)
        if isinstance(statement, ast.If | ast.For | ast.While):
            yield from _places(statement.body)
            yield from _places(statement.orelse)


def returned_names(statement: ast.stmt) -> tuple[str, ...]:
    match statement:
        case ast.Return(value=ast.Tuple(elts=[ast.Name(id=a), ast.Name(id=b), ast.Name(id=c), _])):
            return (a, b, c) if len({a, b, c}) == 3 else ()
    return ()
