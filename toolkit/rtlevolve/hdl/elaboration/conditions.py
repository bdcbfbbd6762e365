"""Finds values of the symbols that turn each constant condition of a top the other way.

The arithmetic here knows no widths. It only proposes values; proofs judge the design at them.
"""

import copy
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyslang import syntax

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.closure import closure, expanded, macro_of, tokens_of
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.overrides import given_expressions
from rtlevolve.hdl.elaboration.symbols import SizedNumber, Symbol, is_node, string_value

Values = Mapping[str, int]
"""By each symbol's reference."""

_Kind = syntax.SyntaxKind
_LARGEST_SHIFT, _DEEPEST = 4096, 40
_MOST_EDGES, _MOST_JOINT, _MOST_OPTIONS = 6, 4, 4
_COMPARISONS: dict[str, Callable[[int, int], int]] = {
    "==": operator.eq, "!=": operator.ne, "===": operator.eq, "!==": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_BINARY: dict[str, Callable[[int, int], int]] = _COMPARISONS | {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "/": lambda a, b: int(a / b) if b else 0, "%": lambda a, b: a % b if b else 0,
    "&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b),
    "<<": lambda a, b: a << b % _LARGEST_SHIFT, "<<<": lambda a, b: a << b % _LARGEST_SHIFT,
    ">>": lambda a, b: a >> b % _LARGEST_SHIFT, ">>>": lambda a, b: a >> b % _LARGEST_SHIFT,
    "**": lambda a, b: pow(a, abs(b), 1 << _LARGEST_SHIFT),
}  # fmt: skip
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg, "+": operator.pos, "!": operator.not_, "~": operator.invert, "|": bool,
    "$clog2": lambda a: max(a - 1, 0).bit_length(), "$signed": int, "$unsigned": int,
    "$countones": int.bit_count,
}  # fmt: skip


@dataclass(frozen=True)
class _Term:
    of: Callable[[Values], int]
    names: frozenset[str] = frozenset()
    numbers: frozenset[int] = frozenset()
    gap: Callable[[Values], int] | None = None
    """For a comparison, the difference of its sides."""


_Path = tuple[tuple[_Term, bool], ...]


@dataclass(frozen=True)
class Turn:
    """Changes of the symbols that each reach one outcome of one condition, the least first."""

    options: tuple[Values, ...]
    generates: bool
    """The condition chooses between generate branches."""


class PathConditions:
    def __init__(self, design: Design, symbols: Sequence[Symbol], module: str) -> None:
        self._found = closure(design)
        self._above: tuple[str, ...] = ()
        self._given_terms: Mapping[str, _Term | None] = {}
        """In an instance under the module: what it is given for its parameters."""
        self._symbols = {each.reference: each for each in symbols if each.number}
        self._present = {each.reference: each.number.value for each in symbols if each.number}
        self._enter(module)

    def _enter(self, module: str) -> None:
        self._above += (module,)
        self._module = self._found.modules.get(module)
        scopes = [*(node for _, node in self._found.shared), *filter(None, [self._module])]
        self._defaults = {
            declarator.name.valueText: declarator.initializer.expr
            for scope in scopes
            for declaration in nodes(scope, _Kind.ParameterDeclaration)
            for declarator in declaration.declarators
            if is_node(declarator) and declarator.initializer
        }

    def turns(self) -> Iterator[Turn]:
        """Each outcome that is not the present one, and the boundary of each that is."""
        for term, path, generates in self._conditions():
            names = sorted(term.names) + sorted({n for t, _ in path for n in t.names} - term.names)
            terms = [term, *(each for each, _ in path)]
            ranges = [
                [self._present[name], *self._edges(name, terms)] for name in names[:_MOST_JOINT]
            ]
            tried = [dict(zip(names, v, strict=False)) for v in itertools.product(*ranges)]
            changes = [{k: v for k, v in each.items() if v != self._present[k]} for each in tried]
            for outcome in (True, False):
                wanted = (*path, (term, outcome))
                options = sorted((c for c in changes if self._meets(wanted, c)), key=len)
                if options[:1] == [{}]:
                    # The present values stand in where the boundary is too large to prove.
                    options = [*(c for c in options[1:3] if c.keys() <= term.names), {}]
                if options[:1] not in ([], [{}]):
                    yield Turn(tuple(options[:_MOST_OPTIONS]), generates)

    def is_pinned(self, name: str, changes: Values) -> bool:
        """Whether generate conditions leave the symbol no neighbouring value."""
        terms = [t for t, _, generates in self._conditions() if generates and name in t.names]
        here = {**self._present, **changes}
        near = ({**here, name: here[name] + step} for step in (-1, 1))
        return all(any(bool(t.of(each)) != bool(t.of(here)) for t in terms) for each in near)

    def can_evaluate(self, node: Any) -> bool:
        return self._term(node) is not None

    def calls_a_function(self, node: Any) -> bool:
        """Itself, or in a constant that it names. No values are then found for it."""
        parts = [node]
        for part in parts:
            calls = nodes(part, _Kind.InvocationExpression)
            if any(expanded(call.left) not in _UNARY for call in calls):
                return True
            names = {token.valueText for token in tokens_of(part)} - self._symbols.keys()
            defaults = (self._defaults[name] for name in names & self._defaults.keys())
            parts += [each for each in defaults if each not in parts]
        return False

    def _meets(self, path: _Path, changes: Values) -> bool:
        values = {**self._present, **changes}
        return all(bool(term.of(values)) == outcome for term, outcome in path)

    def _edges(self, name: str, terms: Sequence[_Term]) -> list[int]:
        """The values on both sides of each change of outcome, the nearest first."""
        symbol, present, edges = self._symbols[name], self._present[name], set()
        for term in (each for each in terms if name in each.names):

            def side(value: int, term: _Term = term) -> tuple[bool, bool]:
                values = {**self._present, name: value}
                gap = (term.gap or term.of)(values)
                return bool(term.of(values)), gap > 0

            near = {present, *term.numbers, *(1 << k for k in range(32))}
            points = sorted({*range(66), *(n + step for n in near for step in (-1, 0, 1))})
            for low, high in itertools.pairwise(p for p in points if p >= min(0, *near)):
                while side(low) != side(high) and high - low > 1:
                    middle = (low + high) // 2
                    low, high = (middle, high) if side(middle) == side(low) else (low, middle)
                if side(low) != side(high):
                    edges |= {low, high}
            if symbol.form == "string":
                edges = set(term.numbers)
        usable = [edge for edge in edges - {present} if symbol.spelled(edge)]
        return sorted(usable, key=lambda edge: (abs(edge - present), edge))[:_MOST_EDGES]

    def _conditions(self) -> Iterator[tuple[_Term, _Path, bool]]:
        """Each that depends on a symbol, with the outcomes of others on the way to it."""
        pending: list[tuple[Any, _Path, bool, bool]] = []
        pending += [(self._module, (), False, False)] if self._module and self._symbols else []
        while pending:
            node, path, is_tested, generates = pending.pop()
            sign = _operator(node)
            if sign in ("&&", "||"):
                for own, other in ((node.left, node.right), (node.right, node.left)):
                    pending.append((own, path + self._given(other, sign == "&&"), True, generates))
            elif sign == "!" or node.kind == _Kind.ParenthesizedExpression:
                operand = node.operand if sign else node.expression
                pending.append((operand, path, is_tested or bool(sign), generates))
            elif choice := _choice(node):
                test, *arms = choice
                pending.append((test, path, True, generates or node.kind == _Kind.IfGenerate))
                for arm, outcome in zip(arms, (True, False), strict=True):
                    pending += [(arm, path + self._given(test, outcome), False, False)] * bool(arm)
            elif node.kind == _Kind.HierarchyInstantiation and (inner := self._inside(node)):
                yield from ((term, path + more, False) for term, more, _ in inner._conditions())
                pending += ((child, path, False, False) for child in node if is_node(child))
            elif node.kind in (_Kind.CaseGenerate, _Kind.CaseStatement):
                is_generate = node.kind == _Kind.CaseGenerate
                selector = node.condition if is_generate else node.expr
                for item in node.items:
                    labels = filter(is_node, getattr(item, "expressions", ()))
                    tests = [self._compared("==", selector, label, 0) for label in labels]
                    taken = [term for term in tests if term and term.names]
                    yield from ((term, path, is_generate) for term in taken)
                    pending.append(
                        (item.clause, (*path, *((t, True) for t in taken[:1])), False, False)
                    )
            else:
                is_condition = (
                    is_tested or sign in _COMPARISONS or node.kind == _Kind.InsideExpression
                )
                if is_condition and (term := self._term(node)) and term.names:
                    yield term, path, generates
                pending += ((child, path, False, generates) for child in node if is_node(child))

    def _inside(self, instance: Any) -> "PathConditions | None":
        """An edit may lean on what a module under it does at these values."""
        module = instance.type.valueText
        if module in self._above or module not in self._found.modules:
            return None
        inner = copy.copy(self)
        inner._enter(module)
        given = given_expressions(instance, self._found.modules[module])
        inner._given_terms = {name: self._term(node) for name, node in given.items()}
        return inner

    def _given(self, node: Any, outcome: bool) -> _Path:
        """What is constant of all that must hold for a condition to have the outcome."""
        if (term := self._term(node)) is not None:
            return ((term, outcome),) if term.names else ()
        if node.kind == _Kind.ParenthesizedExpression:
            return self._given(node.expression, outcome)
        parts: list[Any] = []
        while _operator(node) == ("&&" if outcome else "||"):
            parts, node = [*parts, node.right], node.left
        return tuple(g for part in (*parts, node) if parts for g in self._given(part, outcome))

    def _compared(self, sign: str, left: Any, right: Any, depth: int) -> _Term | None:
        if not (b := self._term(right, depth + 1)) or not (a := self._term(left, depth + 1)):
            return None
        apply = _BINARY[sign]
        gap = (lambda v: a.of(v) - b.of(v)) if sign in _COMPARISONS else None
        return _Term(
            lambda v: apply(a.of(v), b.of(v)), a.names | b.names, a.numbers | b.numbers, gap
        )

    def _term(self, node: Any, depth: int = 0) -> _Term | None:
        """None for what is not constant, or is beyond this arithmetic."""
        sign = _operator(node)
        if depth > _DEEPEST:
            return None
        if isinstance(node, syntax.BinaryExpressionSyntax):
            return self._compared(sign, node.left, node.right, depth) if sign in _BINARY else None
        if isinstance(node, syntax.PrefixUnaryExpressionSyntax):
            return _applied(_UNARY.get(sign), self._term(node.operand, depth + 1))
        match node.kind:
            case _Kind.ParenthesizedExpression:
                return self._term(node.expression, depth + 1)
            case _Kind.CastExpression:
                return self._term(node.right, depth + 1)
            case _Kind.SimplePropertyExpr | _Kind.SimpleSequenceExpr | _Kind.OrderedArgument:
                return self._term(node.expr, depth + 1)
            case _Kind.InvocationExpression if node.arguments and len(node.arguments.parameters):
                argument = self._term(node.arguments.parameters[0], depth + 1)
                return _applied(_UNARY.get(expanded(node.left)), argument)
            case _Kind.ConditionalExpression if choice := _choice(node):
                parts = [self._term(part, depth + 1) for part in choice]
                return _applied(lambda test, a, b: a if test else b, *parts)
            case _Kind.InsideExpression:
                parts = [self._term(n, depth + 1) for n in node.ranges.valueRanges if is_node(n)]
                return _applied(lambda a, *b: a in b, self._term(node.expr, depth + 1), *parts)
            case _Kind.IdentifierName | _Kind.ScopedName if "." not in expanded(node):
                return self._named(expanded(node).replace(" ", ""), depth)
            case _Kind.IdentifierSelectName if len(node.selectors) == 1:
                select = node.selectors[0].selector
                if select.kind in (_Kind.BitSelect, _Kind.SimpleRangeSelect):
                    ends = [self._term(end, depth + 1) for end in select if is_node(end)]
                    whole = self._named(node.identifier.valueText, depth)
                    return _applied(_bits, whole, ends[0], ends[-1])
            case _Kind.IntegerLiteralExpression | _Kind.IntegerVectorExpression:
                return self._literal(node, SizedNumber.read(expanded(node)))
            case _Kind.StringLiteralExpression:
                return self._literal(node, SizedNumber(string_value(expanded(node))))
        return None

    def _named(self, name: str, depth: int) -> _Term | None:
        bare = name.rpartition(":")[2]
        default = self._defaults.get(bare)
        imported = (each for each in self._symbols if each.endswith(f"::{name}"))
        if name in self._given_terms:
            return self._given_terms[name]
        is_own = name in self._symbols and (len(self._above) == 1 or name != bare or not default)
        if (reference := name if is_own else next(imported, None)) is not None:
            return _Term(lambda values: values[reference], frozenset([reference]))
        return default and self._term(default, depth + 1)

    def _literal(self, node: Any, number: SizedNumber | None) -> _Term | None:
        name = f"`{macro_of(self._found.parsed, node.getLastToken())}"
        if name in self._symbols and self._present[name] >= 0:
            return _Term(lambda values: values[name], frozenset([name]))
        return _Term(lambda _: number.value, numbers=frozenset([number.value])) if number else None


def _applied(function: Callable[..., int] | None, *operands: _Term | None) -> _Term | None:
    terms = [each for each in operands if each]
    if function is None or len(terms) < len(operands):
        return None
    return _Term(
        lambda values: function(*(term.of(values) for term in terms)),
        frozenset(name for term in terms for name in term.names),
        frozenset(number for term in terms for number in term.numbers),
    )


def _bits(value: int, high: int, low: int) -> int:
    return (value & (2 << high % _LARGEST_SHIFT) - 1) >> low % _LARGEST_SHIFT


def _operator(node: Any) -> str:
    is_assignment = node.kind == _Kind.NonblockingAssignmentExpression
    token = None if is_assignment else getattr(node, "operatorToken", None)
    return str(token.rawText) if token else ""


def _choice(node: Any) -> tuple[Any, Any, Any] | None:
    """The condition and the two arms."""
    match node.kind:
        case _Kind.IfGenerate:
            return node.condition, node.block, node.elseClause
        case _Kind.ConditionalStatement:
            return node.predicate.conditions[0].expr, node.statement, node.elseClause
        case _Kind.ConditionalExpression:
            return node.predicate.conditions[0].expr, node.left, node.right
    return None
