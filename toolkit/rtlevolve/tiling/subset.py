"""The subset of Python that a heuristic may use, and its translation to guarded code.

A candidate's own text is never run. The translator writes new text for the constructs that it
knows and refuses all others. In that text every loop trip and call spends a step, and every
operator that can make a value grow is a checked call.
"""

import ast
import graphlib
import re
import warnings
from dataclasses import dataclass
from typing import NoReturn

from rtlevolve.core.text import line_of
from rtlevolve.tiling.legality import ORDERS

ENTRY = "tile"
MOST_COLUMNS = 100
MOST_CHARACTERS = 20_000
BUILTINS = ("min", "max", "abs", "divmod")
FROM_MATH = ("isqrt", "gcd")

_CHECKED = {
    ast.Add: "_add",
    ast.Sub: "_subtract",
    ast.Mult: "_multiply",
    ast.Pow: "_power",
    ast.LShift: "_shift",
}
_PLAIN = {
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
}
_UNARY = {ast.USub: "-", ast.UAdd: "+", ast.Invert: "~", ast.Not: "not "}
_COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.Is: "is",
    ast.IsNot: "is not",
}
_PLAIN_ANNOTATION = re.compile(r"int|str|bool|tuple(\[(int|str)(, (int|str))*\])?")
# Python would decode the delivered file by this line, and so run other code than was checked.
_OTHER_CODING = re.compile(r"\A(?:.*\n)?[ \t\f]*#.*?coding[:=][ \t]*(?!utf-?8(?![\w.-]))[-\w.]")
_STRANGE_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class HeuristicError(Exception):
    """A heuristic is outside the subset, or failed while it ran."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)
        self.cause = cause
        self.line = line


@dataclass(frozen=True)
class Translation:
    code: str
    origins: tuple[int, ...]
    """The line of the source that each line of `code` came from."""
    size: int
    """Statements and expressions: a length that layout and comments do not change."""


def translate(source: str) -> Translation:
    if len(source) > MOST_CHARACTERS:
        raise HeuristicError(f"a heuristic may have at most {MOST_CHARACTERS} characters")
    if strange := _STRANGE_CHARACTER.search(source):
        line = line_of(source, strange.start())
        raise HeuristicError(f"the character {strange[0]!r} is not allowed", line)
    if _OTHER_CODING.match(source):
        raise HeuristicError("a heuristic is UTF-8: remove the coding declaration", 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Translator(ast.parse(source)).translate()
    except SyntaxError as error:
        raise HeuristicError(error.msg, error.lineno or 0) from None
    except (RecursionError, MemoryError, ValueError):
        raise HeuristicError("the code is nested too deeply") from None


def count_lines(source: str) -> int:
    """Lines that are neither blank nor comments, in the whole file."""
    return sum(line.lstrip()[:1] not in ("", "#") for line in source.split("\n"))


def _refuse(node: ast.stmt | ast.expr | ast.arg, cause: str = "") -> NoReturn:
    shown = ast.unparse(node).partition("\n")[0][:60]
    raise HeuristicError(cause or f"`{shown}` is not allowed in a heuristic", node.lineno)


class _Translator:
    def __init__(self, module: ast.Module) -> None:
        self.module = module
        self.lines: list[tuple[str, int]] = []
        self.size = 0
        self.callable = set(BUILTINS)
        self.calls: dict[str, set[str]] = {}
        self.called: set[str] = set()
        self.bound: set[str] = set()
        self.read: list[ast.Name] = []
        self.loops = 0

    def translate(self) -> Translation:
        functions = [node for node in self.module.body if isinstance(node, ast.FunctionDef)]
        for node in self.module.body:
            self.declare(node)
        if not any(node.name == ENTRY and len(node.args.args) == 3 for node in functions):
            raise HeuristicError(f"there is no function `{ENTRY}(m, n, k)`")
        constants = {
            name.id
            for node in self.module.body
            if isinstance(node, ast.Assign | ast.AnnAssign)
            for name in ast.walk(node)
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        }
        for node in self.module.body:
            self.bound, self.read, self.called = set(constants), [], set()
            self.top_level(node)
            for name in self.read:
                if name.id not in self.bound:
                    _refuse(name, f"`{name.id}` is not a variable that has been given a value")
        try:
            graphlib.TopologicalSorter(self.calls).prepare()
        except graphlib.CycleError as cycle:
            raise HeuristicError(f"`{cycle.args[1][0]}` calls itself; use a loop") from None
        code, origins = zip(*self.lines, strict=True)
        return Translation("\n".join(code), origins, self.size)

    def declare(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef():
                self.callable.add(self.fresh(node.name, node))
            case ast.ImportFrom(module="math", level=0) if all(
                alias.name in FROM_MATH and not alias.asname for alias in node.names
            ):
                self.callable.update(self.fresh(alias.name, node) for alias in node.names)
            case ast.Import() | ast.ImportFrom():
                _refuse(
                    node, f"the only import allowed is `from math import {', '.join(FROM_MATH)}`"
                )

    def top_level(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef():
                self.function(node)
            case ast.ImportFrom():
                for alias in node.names:
                    self.emit(node, 0, f"{alias.name} = _{alias.name}")
            case ast.Assign() | ast.AnnAssign() | ast.Expr():
                self.statement(node, 0)
            case _:
                _refuse(node, "only constants and functions may stand outside a function")

    def function(self, node: ast.FunctionDef) -> None:
        given = node.args
        extras = (given.posonlyargs, given.kwonlyargs, given.vararg, given.kwarg, given.defaults)
        if any(extras) or node.decorator_list or getattr(node, "type_params", None):
            _refuse(node, "a function takes plain parameters, with no default or decorator")
        for annotation in (node.returns, *(parameter.annotation for parameter in given.args)):
            self.check_annotation(annotation)
        names = [self.fresh(parameter.arg, parameter) for parameter in given.args]
        self.bound.update(names)
        self.emit(node, 0, f"def {node.name}({', '.join(names)}):")
        self.emit(node, 1, "_step()")
        self.block(node.body, 1)
        self.calls[node.name] = self.called

    def block(self, body: list[ast.stmt], depth: int) -> None:
        for node in body:
            self.statement(node, depth)

    def statement(self, node: ast.stmt, depth: int) -> None:
        self.size += 1
        match node:
            case ast.Assign(targets=targets, value=value):
                names = " = ".join(map(self.target, targets))
                self.emit(node, depth, f"{names} = {self.expression(value)}")
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self.check_annotation(node.annotation)
                self.emit(node, depth, f"{self.target(target)} = {self.expression(value)}")
            case ast.AugAssign(target=ast.Name() as target):
                result = self.arithmetic(node, target, node.op, node.value)
                self.emit(node, depth, f"{self.target(target)} = {result}")
            case ast.Return(value=ast.expr() as value):
                self.emit(node, depth, f"return {self.expression(value)}")
            case ast.If():
                self.emit(node, depth, f"if {self.expression(node.test)}:")
                self.block(node.body, depth + 1)
                if node.orelse:
                    self.emit(node, depth, "else:")
                    self.block(node.orelse, depth + 1)
            case ast.For(orelse=[]):
                self.loop(
                    node, depth, f"for {self.target(node.target)} in {self.trips(node.iter)}:"
                )
            case ast.While(orelse=[]):
                self.loop(node, depth, f"while {self.expression(node.test)}:")
            case ast.Break() | ast.Continue() if self.loops:
                self.emit(node, depth, type(node).__name__.lower())
            case ast.Pass() | ast.Expr(value=ast.Constant(value=str())):
                self.emit(node, depth, "pass")
            case _:
                _refuse(node)

    def loop(self, node: ast.For | ast.While, depth: int, header: str) -> None:
        self.emit(node, depth, header)
        self.emit(node, depth + 1, "_step()")
        self.loops += 1
        self.block(node.body, depth + 1)
        self.loops -= 1

    def trips(self, node: ast.expr) -> str:
        match node:
            case ast.Call(func=ast.Name(id="range"), keywords=[]):
                return f"_range({self.listed(node.args)})"
            case ast.Tuple() | ast.List():
                return f"({self.listed(node.elts)})"
        return self.expression(node)

    def target(self, node: ast.expr) -> str:
        match node:
            case ast.Name():
                self.bound.add(self.fresh(node.id, node))
                return node.id
            case ast.Tuple(elts=[_, *_]):
                return f"({', '.join(map(self.target, node.elts))},)"
        _refuse(node)

    def expression(self, node: ast.expr) -> str:
        self.size += 1
        if (node.end_col_offset or 0) > MOST_COLUMNS:
            _refuse(node, f"the code runs past column {MOST_COLUMNS}")
        match node:
            case ast.Name():
                self.read.append(node)
                return node.id
            case ast.Constant(value=value) if value is None or isinstance(value, int):
                return repr(value)
            case ast.Constant(value=str() as value) if value in ORDERS:
                return repr(value)
            case ast.Constant(value=str()):
                _refuse(node, f"the only strings allowed are the loop orders: {', '.join(ORDERS)}")
            case ast.BinOp():
                return self.arithmetic(node, node.left, node.op, node.right)
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in self.callable:
                self.called.add(name)
                return f"{name}({self.listed(node.args)})"
            case ast.Call():
                known = ", ".join(sorted(self.callable - {ENTRY}))
                _refuse(node, f"only these may be called, with no keywords: {known}")
            case ast.UnaryOp():
                return f"({_UNARY[type(node.op)]}{self.expression(node.operand)})"
            case ast.BoolOp():
                joint = " and " if isinstance(node.op, ast.And) else " or "
                return f"({joint.join(map(self.expression, node.values))})"
            case ast.Compare():
                return self.comparison(node)
            case ast.IfExp():
                then, test, otherwise = map(self.expression, (node.body, node.test, node.orelse))
                return f"({then} if {test} else {otherwise})"
            case ast.Tuple():
                return f"_flat({self.listed(node.elts)})"
            case ast.Subscript():
                return f"({self.expression(node.value)})[{self.expression(node.slice)}]"
        _refuse(node)

    def arithmetic(
        self, node: ast.stmt | ast.expr, left: ast.expr, operator: ast.operator, right: ast.expr
    ) -> str:
        first, second = self.expression(left), self.expression(right)
        if checked := _CHECKED.get(type(operator)):
            return f"{checked}({first}, {second})"
        if plain := _PLAIN.get(type(operator)):
            return f"({first} {plain} {second})"
        _refuse(node, "arithmetic is on integers: write // to divide")

    def comparison(self, node: ast.Compare) -> str:
        text = self.expression(node.left)
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            is_none = isinstance(operand, ast.Constant) and operand.value is None
            if isinstance(operator, ast.Is | ast.IsNot) and not is_none:
                _refuse(node, "`is` may only compare with None")
            text += f" {_COMPARISONS[type(operator)]} {self.expression(operand)}"
        return f"({text})"

    def listed(self, nodes: list[ast.expr]) -> str:
        return "".join(f"{self.expression(node)}, " for node in nodes)

    def check_annotation(self, node: ast.expr | None) -> None:
        """The delivered file evaluates its annotations, though the translation drops them."""
        if node is not None and not _PLAIN_ANNOTATION.fullmatch(ast.unparse(node)):
            _refuse(node, "an annotation may only be int, str, bool or a tuple of those")

    def fresh(self, name: str, node: ast.stmt | ast.expr | ast.arg) -> str:
        if name in self.callable or name in ("range", "int", "str", "bool", "tuple"):
            _refuse(node, f"`{name}` is a function already; choose another name")
        if name.startswith("_") and name != "_":
            _refuse(node, f"`{name}` starts with an underscore; choose another name")
        return name

    def emit(self, node: ast.stmt, depth: int, text: str) -> None:
        self.lines.append((" " * depth + text, node.lineno))
