"""Prints nodes at one place in the text, with operands sized and signed so that lint is quiet."""

import re
from collections import Counter
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from typing import Any

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.nodes import Const, Node
from rtlevolve.hdl.ir.source import Context, Expression, Occurrence
from rtlevolve.rewrite.library import Function, Masked, Multiplier, Pattern, WidthOf
from rtlevolve.rewrite.writer import terms
from rtlevolve.rewrite.writer.calls import called, full_sizes
from rtlevolve.rewrite.writer.draft import Draft, UnwritableError, member_of, nodes_in
from rtlevolve.rewrite.writer.reuse import Reuse
from rtlevolve.rewrite.writer.sizes import Size
from rtlevolve.rewrite.writer.terms import Term
from rtlevolve.rewrite.writer.twins import Shared

_LONGEST_TEXT = 72
_MOST_NEW_NODES = 400
_OPERATORS: Mapping[type, tuple[str, int]] = {
    ir.And: ("&", terms.AND),
    ir.Or: ("|", terms.OR),
    ir.Xor: ("^", terms.XOR),
    ir.Add: ("+", terms.SUM),
    ir.Sub: ("-", terms.SUM),
    ir.Mul: ("*", terms.PRODUCT),
    ir.Div: ("/", terms.PRODUCT),
    ir.Mod: ("%", terms.PRODUCT),
}
_ROLES: Mapping[type, str] = {
    ir.Add: "sum",
    ir.Sub: "diff",
    ir.Mul: "product",
    ir.Div: "quotient",
    ir.Mod: "remainder",
    ir.Shl: "shifted",
    ir.Shr: "shifted",
    ir.Select: "selected",
    ir.Eq: "match",
    ir.Lt: "less",
}


@dataclass(frozen=True)
class Place:
    context: Context
    statement: Any
    """The syntax before which a temporary is assigned. None outside a block."""
    item: Any
    """The syntax before which a wire is declared."""
    stem: str
    """What new names start with."""


class Printer:
    def __init__(
        self,
        draft: Draft,
        place: Place,
        reuse: Reuse,
        names: Mapping[Node, str],
        known_as: Mapping[Node, Node],
        register: Callable[["Printer", ir.Register], Term],
    ) -> None:
        """`known_as` gives, for a node that reads a new register, its present equal."""
        self.draft, self.place, self.reuse = draft, place, reuse
        self.style = draft.style(place.item)
        self._names, self._known_as, self._register = names, known_as, register
        self._terms: dict[Node, Term] = {}
        self._uses: Counter[Node] = Counter()
        self._roots: set[Node] = set()
        self._roles: dict[Node, str] = {}
        self._defaults: dict[Node, str] = {}
        self._sizes: dict[Node, Size] = {}
        self.comment = ""
        self.shared: Shared | None = None
        self.common: Container[Node] = ()

    def plan(self, root: Node, size: Size | None = None) -> None:
        """Counts the uses of what is new, so that nothing is written twice."""
        if size and size.value == root.width:
            self._sizes[root] = size
        self._roots.add(root)
        pending = [root]
        while pending:
            node = pending.pop()
            self._uses[node] += 1
            is_shared = self.shared and node in self.shared.outputs
            if self._uses[node] == 1 and not is_shared and not self._existing(node):
                pending += node.operands
            if len(self._uses) > _MOST_NEW_NODES:
                raise UnwritableError("it would take too much new text")

    def term(self, node: Node) -> Term:
        """For a context of the node's width."""
        if node not in self._terms:
            made = self.draft.made.get((self.place.context.scope, node))
            use = self.shared and self.shared.outputs.get(node)
            term = made or (self._output(use) if use else self._existing(node) or self._built(node))
            is_wiring = isinstance(node, Const | ir.Slice | ir.Extend | ir.Not)
            is_repeated = self._uses[node] > 1 or node in self.common
            has_logic = term.binding < terms.PRIMARY or bool(re.search(r"[({]", term.text))
            is_long = (
                max(map(len, term.text.split("\n"))) > _LONGEST_TEXT and node not in self._roots
            )
            is_long = is_long and not _is_table(node)
            wanted = (is_repeated and has_logic and len(term.text) > 12) or is_long
            is_named = node in self._names and (has_logic or _is_field(node))
            wanted = is_named or (wanted and not is_wiring)
            if wanted and term.lowest is None and not re.fullmatch(r"[\w$.]+", term.text):
                term = self._declared(node, term)
            self._terms[node] = term
        return self._terms[node]

    def alone(self, node: Node, signed: bool | None = None) -> Term:
        """For where nothing around it gives it a width."""
        if isinstance(node, Const):
            named = self._existing(node)
            is_exact = named and named.width == node.width
            term = named if named and is_exact else self._literal(node, bool(signed), exact=True)
        elif (term := self.term(node)).width != node.width:
            term = self._isolated(node, term, signed)
        if signed is None or signed == term.signed:
            return term
        return term.wrapped("$signed" if signed else "$unsigned", signed)

    def primary(self, node: Node, signed: bool | None = None) -> Term:
        """For where a wider context must do no more than extend it."""
        if not isinstance(node, Const) and (term := self.term(node)).grows:
            named = self._existing(node, lambda each: not each.grows)
            self._terms[node] = named or self._isolated(node, term, signed)
        return self.alone(node, signed)

    def condition(self, node: Node) -> tuple[Term, bool]:
        """Also whether that is its negation, for which the file has the better text."""
        is_negated = not self._existing(node) and bool(self._existing(ir.Not(node)))
        return self.alone(ir.Not(node) if is_negated else node), is_negated

    def declaration(self, keyword: str, name: str, size: Size, signed: bool = False) -> str:
        bounds = f" [{size - 1}:0]" if size.terms or size.value > 1 else ""
        return f"{'logic' if self.style.logic else keyword}{' signed' * signed}{bounds} {name}"

    def fresh(self, name: str) -> str:
        return self.draft.fresh(name, self.draft.span(self.place.item).path)

    def explain(self, anchor: Any) -> None:
        """Puts the rule's comment before the first new line of the edit."""
        if self.comment and self.comment not in self.draft.made:
            self.draft.declare(anchor, f"// {self.comment}")
            self.draft.made[self.comment] = anchor

    def size(self, node: Node) -> Size:
        return self._sizes.get(node) or self.reuse.size(node.width)

    def _existing(self, node: Node, fits: Callable[[Term], bool] = bool) -> Term | None:
        equal = self._known_as.get(node)
        return self.reuse.term(node, fits) or (self.reuse.term(equal, fits) if equal else None)

    def _output(self, use: Occurrence) -> Term:
        """Of the instance or call that is being shared."""
        assert self.shared
        if use.context.scope not in self.place.context.scope.outward:
            raise UnwritableError("the shared instance or call cannot be named there")
        tree, arguments = getattr(use, "target", use.tree), []
        span = self.draft.source.parsed.span(tree.sourceRange)
        if span is None:
            raise UnwritableError("the text comes from a macro")
        text = self.draft.source.text(span)
        if isinstance(use, Expression):
            arguments = [self.alone(value) for value in self.shared.inputs.values()]
            text = f"{text.partition('(')[0]}({', '.join(each.text for each in arguments)})"
        return Term(
            text,
            self.reuse.sizes.of_tree(tree),
            use.node.width,
            signed=tree.type.isSigned,
            is_local=any(each.is_local for each in arguments),
            lowest=terms.lowest_index(tree.type) if tree.kind.name == "NamedValue" else None,
        )

    def _isolated(self, node: Node, term: Term, signed: bool | None) -> Term:
        if term.is_local and self.style.systemverilog and node not in self._names:
            return replace(term.wrapped(f"{term.size.operand}'", term.signed), width=node.width)
        if term.is_local and term.width == node.width:
            sign = term.signed if signed is None else signed
            return term.wrapped("$signed" if sign else "$unsigned", sign)
        self._terms[node] = self._declared(node, term, signed)
        return self._terms[node]

    def _selectable(self, node: Node) -> Term:
        if (term := self.term(node)).lowest is None:
            named = self._existing(node, lambda each: each.lowest is not None)
            term = self._terms[node] = named or self._declared(node, term)
        return term

    def _declared(self, node: Node, term: Term, signed: bool | None = None) -> Term:
        draft, place = self.draft, self.place
        plain = "bits" if node.width > 1 else "test"
        role = self._roles.get(node) or _ROLES.get(type(ir.unextended(node)[0]), plain)
        name = self.fresh(
            self._names.get(node) or self._defaults.get(node) or f"{place.stem}_{role}"
        )
        signed = term.signed if signed is None else signed
        is_local = term.is_local or place.context.scope.is_call
        declaration = self.declaration("reg" if is_local else "wire", name, term.size, signed)
        made = Term(name, term.size, node.width, signed=signed, is_local=is_local, lowest=0)
        if is_local:
            self._temporary(declaration, name, term)
            return made
        self.explain(place.item)
        if self.style.logic:
            draft.declare(place.item, f"{declaration};")
            draft.add(place.item, f"assign {name} = {term.text};")
        else:
            draft.add(place.item, f"{declaration} = {term.text};")
        draft.made[place.context.scope, node] = made
        return made

    def _temporary(self, declaration: str, name: str, term: Term) -> None:
        draft, place = self.draft, self.place
        if place.statement is None:
            raise UnwritableError("a value needs a variable where none can be assigned")
        scope = place.context.scope
        if owner := scope.symbol.syntax if scope.is_call else self._clocked_block():
            items = nodes_in(owner.items)
            first = next(each for each in items if not each.kind.name.endswith("Declaration"))
            draft.declare(first, f"{declaration};")
        else:
            draft.declare(place.item, f"{declaration};")
            if first := _first_if_conditional(place.statement, member_of(place.statement)):
                draft.before[first] = (f"{name} = 0;", *draft.before.get(first, ()))
        after = place.statement in draft.after
        self.explain(place.statement)
        draft.add(place.statement, f"{name} = {term.text};", after=after)

    def _clocked_block(self) -> Any:
        """The nearest `begin` in a clocked process. Lint takes a variable outside it for a flop."""
        block, item = self.place.statement.parent, self.place.item
        while block is not item and block.kind.name != "SequentialBlockStatement":
            block = block.parent
        events = getattr(getattr(item, "statement", None), "timingControl", "")
        if block is item or not re.search(r"edge\b", str(events)):
            return None
        if not (begin := self.draft.source.parsed.span(block.begin.range)):
            return None
        if not (block.blockName or self.style.systemverilog or begin in self.draft.replaced):
            self.draft.replace(begin, f"begin : {self.fresh(f'compute_{self.place.stem}')}")
        return block

    def _built(self, node: Node) -> Term:
        if isinstance(node, ir.Not | ir.Binary | ir.Select | ir.Shl) and node in self._sizes:
            self._sizes |= {n: self._sizes[node] for n in node.operands if n.width == node.width}
        match node:
            case Const():
                return self._literal(node, False)
            case ir.Unknown():
                return Term(f"{{{self.size(node).operand}{{1'bx}}}}", self.size(node), node.width)
            case Function():
                self._roles[node] = node.role
                arguments = [self.alone(each) for each in node.operands]
                implied = full_sizes(node, arguments)
                size = self._sizes.get(node) or self.reuse.size(node.width, implied)
                term = called(self.draft, self.place.item, node, arguments, size)
                if isinstance(node, Multiplier):
                    self._defaults[node] = _product_name(arguments)
                self.reuse.stated += (arguments[0].size, term.size - arguments[0].size)
                return term
            case WidthOf(word):
                size = self.term(word).size
                if size.terms:
                    return Term(size.operand, self.size(node), 32, signed=True)
                return self._literal(node.meaning, False)
            case Pattern(value, width):
                return Term(f"{width}'b{value:0{width}b}", Size(width), width)
            case Masked(value, condition):
                mask = _repeated(self.alone(condition), self.size(node))
                self._sizes.setdefault(value, self.size(node))
                if ir.is_ones(value):
                    return mask
                # Beside the unsigned mask, a bare `>>>` would shift in zeros.
                signed = False if self.term(value).needs_sign else None
                return _infix(mask, "&", self.alone(value, signed), terms.AND)
            case ir.Or(a, Masked() as b):
                return _infix(self.term(a), f"\n{self.style.indent}|", self.term(b), terms.OR)
            case ir.Register():
                return self._register(self, node)
            case ir.Slice(value, low, width):
                return self.reuse.select(self._selectable(value), low, width)
            case ir.Extend(ir.Select(condition)) if arms := self._widened(node):
                return self._selected(node, condition, *arms)
            case ir.Extend(ir.Bitwise() as inner) if operands := self._widened(node):
                return self._combined(node, type(inner), *operands)
            case ir.Extend(ir.Not(value), width, True) if value.width > 1 and self._existing(
                plain := ir.Extend(value, width, True)
            ):
                return replace(_prefixed("~", self.term(plain)), grows=True)
            case ir.Extend():
                return self._extended(node)
            case ir.Concat((ir.Slice(value, 0), Const(0, places))) if (
                value.width == node.width and (own := self._existing(value)) and own.size.terms
            ):
                return _shifted(own, "<<", Term(str(places), Size(32), 32))
            case ir.Concat(parts):
                return _joined([self.alone(part) for part in parts])
            case ir.Not(ir.Eq() | ir.Lt() as test) if not self._existing(test):
                return self._compared(test, negated=True)
            case ir.Eq() | ir.Lt():
                return self._compared(node, negated=False)
            case ir.Not(value) if node.width == 1:
                term = _prefixed("!" if self.style.logical else "~", self.alone(value, False))
                return replace(term, grows=not self.style.logical)
            case ir.Not(value):
                return replace(_prefixed("~", self.term(value)), grows=True)
            case ir.Sub(Const(0), value):
                return replace(_prefixed("-", self.term(value)), grows=True)
            case ir.Parity(value):
                return _bit(_prefixed("^", self.alone(value)))
            case ir.And(a, b) | ir.Or(a, b) if node.width == 1 and self.style.logical:
                is_and = isinstance(node, ir.And)
                symbol, binding = ("&&", terms.LOGICAL_AND) if is_and else ("||", terms.LOGICAL_OR)
                return _bit(_infix(self.alone(a), symbol, self.alone(b), binding))
            case ir.Add(a, Const() as b) if -b.mask // 4 < b.signed_value < 0:
                return self._built(ir.Sub(a, Const(-b.value, b.width)))
            case ir.Mul() | ir.Division():
                return self._multiplied(node)
            case ir.Binary(a, b):
                return self._combined(node, type(node), a, b)
            case ir.Shl(value, amount):
                return _shifted(self.term(value), "<<", self.alone(amount))
            case ir.Shr(value, amount, signed):
                term = _shifted(self.primary(value, signed), ">" * (2 + signed), self.alone(amount))
                return replace(term, needs_sign=signed)
            case ir.Select(condition, then, otherwise):
                return self._selected(node, condition, then, otherwise)
        raise UnwritableError(f"{getattr(node, 'name', 'a value')} cannot be named there")

    def _widened(self, node: ir.Extend) -> list[Node]:
        """The operands extended, if the file has them so. Other instances may use all the bits."""
        if self._existing(node.value) or not isinstance(node.value, ir.Select | ir.Bitwise):
            return []
        wide: list[Node] = [
            ir.Extend(each, node.width, node.signed) for each in node.value.operands[-2:]
        ]
        extended = (each for each in wide if isinstance(each, ir.Extend))
        return wide if any(self._existing(each) or self._widened(each) for each in extended) else []

    def _combined(self, node: Node, kind: type, a: Node, b: Node) -> Term:
        left, right = self._together(a, b)
        symbol, binding = _OPERATORS[kind]
        return self._sized(node, _infix(left, symbol, right, binding))

    def _selected(self, node: Node, condition: Node, then: Node, otherwise: Node) -> Term:
        test, is_negated = self.condition(condition)
        a, b = self._together(*((otherwise, then) if is_negated else (then, otherwise)))
        text = f"{test.operand(terms.LOGICAL_OR)} ? {a.operand(terms.LOGICAL_OR)} :"
        is_long = len(text) + len(b.text) > _LONGEST_TEXT
        text += (f"\n{self.style.indent}" if is_long else " ") + b.text
        term = _infix(a, "", b, terms.CHOICE)
        return self._sized(node, replace(term, text=text, is_local=term.is_local or test.is_local))

    def _sized(self, node: Node, term: Term) -> Term:
        return term if term.size.terms else replace(term, size=self._sizes.get(node, term.size))

    def _together(self, *nodes: Node) -> list[Term]:
        """Operands of one context, in which none may spoil the sign of another."""
        varying = {node: self.term(node) for node in nodes if not isinstance(node, Const)}
        for term in varying.values():
            self._sizes |= {node: term.size for node in nodes if node not in varying}
        needs_sign = any(term.needs_sign for term in varying.values())
        is_signed = bool(varying) and all(term.signed for term in varying.values())
        found = [
            varying.get(node)
            or self._existing(node)
            or self._literal(node, needs_sign or (is_signed and ir.top_bit(node) is ir.FALSE))
            for node in nodes
        ]
        pairs = zip(nodes, found, strict=True)
        return [self.alone(node, True) if needs_sign and not t.signed else t for node, t in pairs]

    def _multiplied(self, node: ir.Mul | ir.Division) -> Term:
        """Synthesis finds the narrow multiplier only if the operands are left narrow."""
        self._roles |= {
            ir.unextended(n)[0]: r for n, r in zip(node.operands, ("lhs", "rhs"), strict=True)
        }
        is_product = isinstance(node, ir.Mul)
        cores = [ir.unextended(n) if is_product else (n, False) for n in node.operands]
        signed = node.signed if isinstance(node, ir.Division) else any(sign for _, sign in cores)
        operands = []
        for whole, (core, by_sign) in zip(node.operands, cores, strict=True):
            if isinstance(whole, Const):
                self._sizes.setdefault(whole, self.size(node))
                named = self._existing(whole) or (not by_sign and self._existing(core))
                is_fit = named and (named.signed or not signed)
                operands.append(named if named and is_fit else self._literal(whole, signed))
            elif core is whole and is_product and not signed and not self.term(core).needs_sign:
                operands.append(self.term(core))
            elif signed and not by_sign and core is not whole:
                operands.append(self.primary(ir.Extend(core, core.width + 1, False), True))
            else:
                operands.append(self.primary(core, signed))
        symbol, binding = _OPERATORS[type(node)]
        term = _infix(operands[0], symbol, operands[1], binding)
        size = operands[0].size + operands[1].size
        size = self._sizes.get(node) or (size if size.value == node.width else self.size(node))
        return replace(term, size=size, needs_sign=signed)

    def _compared(self, test: ir.Eq | ir.Lt, *, negated: bool) -> Term:
        a, b = test.operands
        if isinstance(test, ir.Eq) and not self._existing(b) and (ir.is_zero(b) or ir.is_ones(b)):
            symbol = "~" * (negated != ir.is_zero(b)) + ("|" if ir.is_zero(b) else "&")
            if symbol != "~|":
                return _bit(_prefixed(symbol, self.alone(a)))
        symbol, binding, signed = "!=" if negated else "==", terms.EQUALITY, None
        if isinstance(test, ir.Lt):
            symbol, binding, signed = ">=" if negated else "<", terms.ORDER, test.signed
            if isinstance(a, Const):
                a, b, symbol = b, a, "<=" if negated else ">"
        left = self.alone(a, signed)
        if isinstance(b, Const):
            self._sizes[b] = left.size
            named = self._existing(b)
            is_fit = (
                named
                and (named.signed or not left.signed)
                and not (left.signed and named.width != b.width and b.signed_value < 0)
            )
            right = named if named and is_fit else self._literal(b, left.signed)
            left = left if right.width == a.width else self.primary(a, left.signed)
        else:
            right = self.alone(b, left.signed)
        return _bit(_infix(left, symbol, right, binding))

    def _extended(self, node: ir.Extend) -> Term:
        value = node.value
        if not node.signed:
            is_list = isinstance(value, ir.Concat) and not self._existing(value)
            parts = [self.alone(each) for each in (value.operands if is_list else (value,))]
            term = _joined(parts)
            padding = Const(0, node.width - value.width)
            self._sizes[padding] = self._wider(node, term) - term.size
            return _joined([self._literal(padding, False, exact=True), *parts])
        if value.width == 1:
            return _repeated(self.alone(value), self.size(node))
        if self.style.systemverilog and self.term(value).signed:
            term = self.primary(value, True)
            size = self._wider(node, term)
            return replace(term.wrapped(f"{size.operand}'", True), size=size, width=node.width)
        if isinstance(value, ir.Slice):
            term, sign = self.alone(value), self.alone(ir.top_bit(value))
        else:
            term = self._selectable(value)
            sign = self.reuse.select(term, value.width - 1, 1)
        return _joined([_repeated(sign, self._wider(node, term) - term.size), term])

    def _wider(self, node: Node, term: Term) -> Size:
        extra = node.width - term.width
        return self._sizes.get(node) or (term.size + extra if extra <= 2 else self.size(node))

    def _literal(self, node: Node, signed: bool, *, exact: bool = False) -> Term:
        assert isinstance(node, Const)
        size = self._sizes.get(node) or (Size(node.width) if node.value else self.size(node))
        value, width = node.signed_value if signed else node.value, node.width
        binding = terms.UNARY if value < 0 else terms.PRIMARY
        if size.terms and not signed and (ir.is_zero(node) or ir.is_ones(node)):
            if self.style.systemverilog and not exact:
                return Term(f"'{value & 1}", size, 1)
            if exact or value:
                return _repeated(Term(f"1'b{value & 1}", Size(1), 1), size)
        if size.terms and abs(value) < 1 << 31 and not exact:
            return Term(str(value), size, 32, binding, signed=True)
        digits = (
            f"b{abs(value)}"
            if width == 1
            else f"d{abs(value)}"
            if abs(value) < 256
            else f"h{abs(value):x}"
        )
        text = f"{'-' * (value < 0)}{width}'{'s' * signed}{digits}"
        return Term(text, Size(width), width, binding, signed)


def _is_field(node: Node) -> bool:
    """Of the several results that a function packs into one word."""
    return isinstance(node, ir.Slice) and isinstance(node.value, Function)


def _product_name(factors: list[Term]) -> str:
    """After its factors, if they have short names."""
    plain = r"(?:\$signed\()?(?:\{1'[bd]0, )?([A-Za-z]\w{0,11})\}?\)?"
    found = [re.fullmatch(plain, each.text) for each in factors]
    names = [re.sub(r"_(?:in?|[qr])$", "", each[1]) for each in found if each]
    return "_times_".join(names) if len(names) == len(factors) else ""


def _is_table(node: Node) -> bool:
    """One line for each case, which reads worse in pieces."""
    parts = node.operands[-2:] if isinstance(node, ir.Select | ir.Or) else ()
    return isinstance(node, Masked | Pattern) or any(map(_is_table, parts[-1:]))


def _first_if_conditional(statement: Any, item: Any) -> Any:
    """A block's first statement, if the given one does not always run."""
    around, node = [], statement
    while (node := node.parent) is not item:
        around.append(node)
    if not any(each.kind.name in ("ConditionalStatement", "CaseStatement") for each in around):
        return None
    body = item.statement
    if body.kind.name == "TimingControlStatement" and "edge" in str(body.timingControl):
        return None
    body = body.statement if body.kind.name == "TimingControlStatement" else body
    if body.kind.name != "SequentialBlockStatement":
        return body
    return next(each for each in body.items if not each.kind.name.endswith("Declaration"))


def _infix(left: Term, symbol: str, right: Term, binding: int) -> Term:
    if binding == terms.LOGICAL_OR:
        left, right = (
            t.wrapped("", t.signed) if t.binding == terms.LOGICAL_AND else t for t in (left, right)
        )
    is_unclear = right.binding == binding or right.text.lstrip("~")[0] in "&|^"
    second = f"({right.text})" if is_unclear else right.operand(binding)
    return Term(
        f"{left.operand(binding)}{' ' * (not symbol[:1].isspace())}{symbol} {second}",
        left.size if left.size.terms else right.size,
        max(left.width, right.width),
        binding,
        left.signed and right.signed,
        True,
        left.needs_sign or right.needs_sign,
        left.is_local or right.is_local,
    )


def _shifted(value: Term, symbol: str, amount: Term) -> Term:
    text = f"{value.operand(terms.SHIFT)} {symbol} {amount.operand(terms.SHIFT)}"
    is_local = value.is_local or amount.is_local
    return replace(
        value, text=text, binding=terms.SHIFT, grows=True, is_local=is_local, lowest=None
    )


def _prefixed(symbol: str, term: Term) -> Term:
    return replace(
        term, text=symbol + term.operand(terms.PRIMARY), binding=terms.UNARY, lowest=None
    )


def _bit(term: Term) -> Term:
    return Term(term.text, Size(1), 1, term.binding, is_local=term.is_local)


def _repeated(bit: Term, count: Size) -> Term:
    text = (
        bit.text if count == Size(1) or str(count) == "1" else f"{{{count.operand}{{{bit.text}}}}}"
    )
    return Term(text, count, count.value, is_local=bit.is_local)


def _joined(parts: list[Term]) -> Term:
    size = sum((part.size for part in parts), Size(0))
    text = f"{{{', '.join(part.text for part in parts)}}}"
    return Term(text, size, size.value, is_local=any(part.is_local for part in parts))
