"""What a rule writes with: terms for old expressions, new wires, and replacements."""

import re
from dataclasses import replace

from rtlevolve.design.lexical import IDENTIFIER
from rtlevolve.design.slang import Span
from rtlevolve.rewrite.view.dataflow import MODULAR, Assignment, Expr, Item, Module, Signal
from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.writing.draft import Draft, Site, Wire, named
from rtlevolve.rewrite.writing.terms import (
    CHOICE,
    PRECEDENCE,
    PRIMARY,
    UNARY,
    Term,
    UnwritableError,
    choose,
    concat,
    constant,
    repeat,
)

_NOUNS = {
    "+": "sum", "-": "diff", "*": "prod", "/": "quot", "%": "rem", "?:": "sel", "neg": "neg",
    "<<": "shl", ">>": "shr", ">>>": "shr", "concat": "bits", "&": "masked",
}  # fmt: skip


class Writer:
    """Writes one rewrite into a draft.

    Whatever it has to assume about the parameters, such as one width being the larger, becomes a
    generate condition, and every other value keeps the old expression.
    """

    def __init__(self, draft: Draft, comment: str = "") -> None:
        self.module = draft.module
        self.layout = draft.layout
        self.fresh = draft.fresh
        self._draft = draft
        self._site = Site(comment)
        self._terms: list[tuple[Expr, Term]] = []
        self._margins: list[Size] = []
        self._conditions: list[str] = []
        self._functions: list[str] = []
        self._facts = list(draft.module.facts)
        self._others: list[Writer] = []
        self._wires: dict[tuple[str, int], Term] = {}

    @property
    def is_plain(self) -> bool:
        """Nothing so far needs a new wire or a guard."""
        return not (self._site.members or self._margins or self._conditions)

    def term(self, expr: Expr, size: Size | int | None = None) -> Term:
        """The expression's low `size` bits, or its value extended to them as its type says."""
        size = expr.size if size is None else Size.of(size)
        if size.value > expr.width:
            return self.resize(self.term(expr), size, expr.signed, name_for(expr))
        if size.same(expr.size) and _stands_alone(expr):
            return _verbatim(expr)
        args = expr.args
        match expr.op:
            case "const":
                return self._constant(expr, size)
            case "resize" if args[0].op == "const" and (args[0].number or 0) >= 0:
                return self._constant(args[0], size)
            case "resize" if size.value > args[0].width or self.module.always(size, args[0].size):
                return self.resize(self.term(args[0]), size, expr.fills_sign, name_for(args[0]))
            case "resize":
                return self.term(args[0], size)
            case "~" | "neg":
                return self.term(args[0], size).unary("-" if expr.op == "neg" else "~")
            case "*" if (product := self._narrow_product(expr, size)) is not None:
                return product
            case op if op in MODULAR:
                return self.term(args[0], size).binary(op, self.term(args[1], size))
            case "<<":
                return self.term(args[0], size).binary("<<", self.amount(args[1]))
            case "?:":
                arms = self.term(args[1], size), self.term(args[2], size)
                return choose(self.truth(args[0]), *arms)
            case ">>" | ">>>" | "/" | "%":
                return self.resize(self._whole_operator(expr), size, name=name_for(expr))
            case "concat" if size.value <= args[-1].width:
                return self.term(args[-1], size)
            case "concat" if not size.same(expr.size) and len(args) == 2:
                self.assume(size, args[1].size)
                return concat(self.term(args[0], size - args[1].size), self.term(args[1]))
            case "repeat" if args[0].width == 1:
                return repeat(self.term(args[0]), size)
        return self.resize(_verbatim(expr), size, name=name_for(expr))

    def signal(self, signal: Signal) -> Term:
        term = named(signal.name, signal.size, signal.signed)
        return replace(term, vector=None) if signal.lsb is None else replace(term, lsb=signal.lsb)

    def truth(self, expr: Expr) -> Term:
        """One bit: whether the expression is not zero."""
        term = self.exact(self.term(expr), name_for(expr))
        return term if term.size.same(1) else term.unary("|")

    def amount(self, expr: Expr) -> Term:
        """A shift's distance, which never takes the width of its context."""
        return _verbatim(expr)

    def fields(self, term: Term, sizes: dict[str, Size]) -> list[Term]:
        """Cut a term into new wires, the most significant first."""
        wires = [Wire(self.fresh(name), size, "") for name, size in sizes.items()]
        parts = [named(wire.name, wire.size) for wire in wires]
        self._site.members += [[self._draft.announce(wire)] for wire in wires]
        self.lines([f"assign {concat(*parts)} = {term};"])
        return parts

    def wire(self, name: str, term: Term, signed: bool = False) -> Term:
        """Name a term. The name is changed if the module already has it."""
        if (term.text, term.width) not in self._wires:
            name = self.fresh(name)
            self._site.members.append(Wire(name, term.size, term.text, signed))
            self._wires[term.text, term.width] = named(name, term.size, signed)
        return self._wires[term.text, term.width]

    def named(self, term: Term, name: str) -> Term:
        """The term itself if it is already a signal or a part of one; else a new wire."""
        plain = term.vector is not None or IDENTIFIER.fullmatch(term.text)
        return term if plain or term.value is not None else self.wire(name, term)

    def exact(self, term: Term, name: str) -> Term:
        return self.wire(name, term) if term.loose else term

    def bits(self, term: Term, low: Size | int, size: Size | int, name: str = "value") -> Term:
        """`size` bits from bit `low`. `name` is for a wire, if the term needs one."""
        low, size = Size.of(low), Size.of(size)
        if low.same(0) and size.same(term.size):
            return term
        self.assume(low, 0)
        self.assume(size, 1)
        self.assume(term.size, low + size)
        if term.value is not None and low.fixed:
            return constant(term.value >> low.value & (1 << size.value) - 1, size)
        whole = term if term.vector else self.wire(name, term)
        lsb = whole.lsb + low
        select = str(lsb) if size.same(1) else f"{lsb + size - 1}:{lsb}"
        if len(lsb.terms) > 0 and len(select) > len(f"{lsb} +: {size}"):
            select = f"{lsb} +: {size}"
        return Term(f"{whole.vector}[{select}]", size, vector=whole.vector, lsb=lsb)

    def top_bit(self, term: Term, name: str = "value") -> Term:
        return self.bits(term, term.size - 1, 1, name)

    def resize(
        self, term: Term, size: Size | int, signed: bool = False, name: str = "value"
    ) -> Term:
        """Cut a term, or extend it with zeros or, if `signed`, with its top bit."""
        size = Size.of(size)
        if size.same(term.size):
            return term
        if size.value < term.width or self.module.always(term.size, size):
            return self.bits(term, 0, size, name)
        self.assume(size, term.size)
        if not signed:
            return concat(constant(0, size - term.size), self.exact(term, name))
        term = self.named(term, name)
        return concat(repeat(self.top_bit(term, name), size - term.size), term)

    def assume(self, larger: Size | int, smaller: Size | int) -> None:
        """Guard the rewrite with `larger >= smaller`, unless that always holds."""
        margin = Size.of(larger) - smaller
        if margin.value < 0:
            raise UnwritableError("a width is too small for this rewrite")
        if not margin.never_negative([*self._facts, *self._margins]):
            self._margins = [each for each in self._margins if not each.never_negative([margin])]
            self._margins.append(margin)

    def know(self, larger: Size, smaller: Size) -> None:
        """The new text itself makes sure that `larger >= smaller`."""
        self._facts.append(larger - smaller)

    def inside(self, module: Module, comment: str = "") -> "Writer":
        """A writer for another module, whose changes join the same edit."""
        self._others.append(Writer(self._draft.beside(module), comment))
        return self._others[-1]

    def add_parameter(self, name: str, default: Size, meaning: str) -> None:
        """After the module's last, so that instances that give theirs by position still work."""
        last = next((each for each in self.module.parameters[::-1] if not each.is_local), None)
        code, span = self.layout.code, self.layout.module
        if last is None or last.declarator is None:
            header = re.compile(r"\bmodule\s+\w+").search(code, span.start)
            at, text = header.end() if header else 0, f" #(parameter {name} = {default})"
        elif ";" in code[span.start : last.declarator.start]:
            at = code.find(";", last.declarator.end) + 1
            text = f"\n{self.layout.indent_at(at)}parameter {name} = {default};"
        else:
            at, text = last.declarator.end, f", parameter {name} = {default}"
            line_end = self.layout.line_end(at)
            if self.layout.text[self.layout.line_start(at) : at].lstrip().startswith("parameter"):
                # A line of its own, and the comment on the old last line stays there.
                rest = code[at:line_end].rstrip()
                self.replace_text(Span(span.path, at, at + len(rest)), ",")
                line = f"{self.layout.indent_at(at)}parameter {name} = {default}{rest}"
                at, text = line_end, f"{line}  // {meaning}\n"
        self.replace_text(Span(span.path, at, at), text)

    def pin(self, amount: Size) -> None:
        """Guard the rewrite with the present value of a constant that parameters decide."""
        if (
            not amount.fixed
            and (condition := f"{amount} == {amount.value}") not in self._conditions
        ):
            self._conditions.append(condition)

    def function(self, name: str, lines: list[str]) -> str:
        """Declare a function once per edit. `lines` call it NAME; its real name is returned."""
        text = "\n".join(lines)
        if text not in self._draft.functions:
            name = self._draft.functions[text] = self.fresh(name)
            self._functions.append(text)
            self.lines([re.sub(r"\bNAME\b", name, line) for line in lines])
        return self._draft.functions[text]

    def lines(self, lines: list[str], before: Item | None = None) -> None:
        """Add whole module items. A leading tab stands for one level of indentation."""
        self._site.members.append(lines)
        if before:
            self.place_before(before)

    def place_before(self, item: Item) -> None:
        """New declarations must come no later than this item. `replace` implies it."""
        self._site.anchors.append(item)

    def replace(self, expr: Expr, term: Term) -> None:
        """Put a term in an expression's place. It must be `expr.room` wide, or wider."""
        self._terms.append((expr, self.resize(term, expr.room, name=name_for(expr))))

    def replace_text(self, span: Span | None, text: str) -> None:
        """For what is not an expression. Empty text removes the span, and lines left blank."""
        if span is None:
            raise UnwritableError("the text comes from a macro")
        self._site.texts.append((span, text))

    def commit(self) -> None:
        self._inline_last_wire()
        self._site.replaced = [(expr, _in_place(expr, term)) for expr, term in self._terms]
        conditions = self._conditions + [_inequality(margin) for margin in self._margins]
        if conditions and self._terms and not self._site.texts:
            self._guard(" && ".join(conditions))
        self._draft.add(self._site)
        for other in self._others:
            other.commit()

    def _inline_last_wire(self) -> None:
        """`wire t = a * b; assign y = t;` reads better as `assign y = a * b;`."""
        last = self._site.members[-1] if self._site.members else None
        users = [
            n
            for n, (_, t) in enumerate(self._terms)
            if isinstance(last, Wire) and last.name in t.text
        ]
        if isinstance(last, Wire) and len(users) == 1 and not self._site.texts:
            expr, term = self._terms[users[0]]
            whole = _whole_assignment(expr)
            if whole and term.text == last.name and isinstance(whole.owner, Assignment):
                self._site.members.pop()
                self._terms[users[0]] = expr, Term(last.text, last.size, CHOICE)

    def _guard(self, condition: str) -> None:
        site, draft = self._site, self._draft
        read = {signal.name for expr, _ in self._terms for signal in expr.signals()}
        if read & draft.unsettled(site):
            return  # no generate block fits inside a process; the gate judges the other values
        new = [
            line
            for member in site.members
            for line in (draft.declare(member) if isinstance(member, Wire) else member)
        ]
        old, site.members, site.replaced = [], [], []
        for text in self._functions:
            del draft.functions[text]  # they are now out of other sites' reach
        for expr, term in self._terms:
            whole = _whole_assignment(expr)
            size = whole.size if whole else expr.size
            result = Wire(self.fresh(f"{name_for(expr)}_value"), size, "")
            site.members.append([draft.announce(result)])
            padded = term if whole else concat(constant(0, size - term.size), term)
            new.append(f"assign {result.name} = {padded};")
            old.append(f"assign {result.name} = {_as_before(expr)};")
            value = named(result.name, size)
            site.replaced.append((expr, _in_place(expr, value)))
        label = self.fresh(f"g_{name_for(self._terms[0][0])}")
        block = [
            f"if ({condition}) begin : {label}",
            *(f"\t{line}" for line in new),
            f"end else begin : {self.fresh(label + '_general')}",
            *(f"\t{line}" for line in old),
            "end",
        ]
        if not draft.anchor(site)[0].in_generate:
            block = ["generate", *(f"\t{line}" for line in block), "endgenerate"]
        site.members.append(block)

    def _constant(self, expr: Expr, size: Size) -> Term:
        if expr.value is None or expr.amount is None:
            raise UnwritableError("the constant has unknown bits")
        if not expr.amount.terms and expr.size.fixed:
            return constant(expr.number or 0, size)
        if expr.value == 0 and expr.amount.fixed:
            return constant(0, size)
        if expr.size.same(32) and expr.signed and ((expr.number or 0) >= 0 or size.value <= 32):
            return replace(_verbatim(expr), size=size, loose=True)
        whole = _verbatim(expr)
        whole = replace(whole, vector=whole.text) if IDENTIFIER.fullmatch(whole.text) else whole
        return self.resize(whole, size, expr.signed, f"{name_for(expr)}_const")

    def _narrow_product(self, expr: Expr, size: Size) -> Term | None:
        """Factors stay at their own widths, where synthesis and lint both expect them."""
        factors = [arg.written for arg in expr.args]
        if not all(_stands_alone(each) and each.op not in PRECEDENCE for each in factors):
            return None
        if not any(arg.implicit for arg in expr.args) or any(f.width > size.value for f in factors):
            return None
        a, b = (_verbatim(factor).as_signed(expr.signed) for factor in factors)
        return self.wire(f"{name_for(expr)}_prod", replace(a * b, size=size), expr.signed)

    def _whole_operator(self, expr: Expr) -> Term:
        """An operator that looks at high bits gets a wire, out of any context's reach."""
        a = self.exact(self.term(expr.args[0]), name_for(expr.args[0]))
        signed = expr.signed and expr.op != ">>"
        if expr.op in ("/", "%"):
            b = self.exact(self.term(expr.args[1]), name_for(expr.args[1])).as_signed(signed)
        else:
            b = self.amount(expr.args[1])
        a = a if expr.op == ">>" else a.as_signed(signed)
        return self.wire(f"{name_for(expr)}_{_NOUNS[expr.op]}", a.binary(expr.op, b))


def name_for(expr: Expr) -> str:
    """A stem for new names: the signal that the expression reads, or else the one that it feeds."""
    inner = expr
    while inner.op in ("resize", "slice", "index"):
        inner = inner.args[0]
    signals = [inner.signal] if inner.signal else []
    if not signals and isinstance(expr.owner, Assignment):
        signals = expr.owner.signals[-1:]
    signals = signals or expr.signals()
    return re.sub(r"\[.*|\W", "", signals[0].name) if signals else _NOUNS.get(inner.op, "value")


def _stands_alone(expr: Expr) -> bool:
    """Whether its text means the same outside its context, and keeps lint quiet."""
    if not expr.text or expr.op == "const":
        return False
    if expr.op in (">>", ">>>", "/", "%") and expr.signed:
        return False
    shared = {"?:": expr.args[1:], "<<": expr.args[:1], ">>": expr.args[:1], ">>>": expr.args[:1]}
    operands = shared.get(expr.op, expr.args if expr.op in (*MODULAR, "/", "%") else ())
    return all(
        _stands_alone(arg) or (arg.op == "const" and "'" in (arg.text or "") and not arg.signed)
        for arg in operands
    )


def _verbatim(expr: Expr) -> Term:
    if not expr.text:
        raise UnwritableError("the expression has no text of its own")
    text = expr.text if "//" in expr.text else " ".join(expr.text.split())
    level = PRECEDENCE.get(expr.op, PRIMARY)
    if expr.op in ("neg", "~", "!") or expr.op.startswith("reduce"):
        level = UNARY
    elif expr.op in ("const", "opaque") and not re.fullmatch(r"[\w']+|\{[^{}]*(\{.*\})?\}", text):
        level = CHOICE
    term = Term(text, expr.size, level, expr.signed)
    base = expr.args[0] if expr.op == "slice" else expr
    if base.signal and base.signal.lsb is not None and base.text and not base.size.same(1):
        return replace(term, vector=base.text, lsb=base.signal.lsb + expr.low)
    return term


def _whole_assignment(expr: Expr) -> Expr | None:
    """The value of the assignment or connection, if the expression is all of its text."""
    while expr.parent is not None and expr.parent.implicit:
        expr = expr.parent
    return expr if expr.parent is None else None


def _as_before(expr: Expr) -> str:
    """The old text, made to mean the same when it is assigned to a wire of its own."""
    if expr.op == "?:" and expr.text is None:
        return "({}) ? {} : {}".format(*(_as_before(arg) for arg in expr.args))
    text = _verbatim(expr.written).text
    leaves = [node for node in expr.walk() if node.implicit and node.args[0].signed]
    if not expr.signed and not _whole_assignment(expr) and leaves:
        return f"({text}) | {constant(0, expr.size)}"
    return text


def _in_place(expr: Expr, term: Term) -> str:
    if expr.op == "?:" and expr.text is None and isinstance(expr.owner, Assignment):
        arrow = "<=" if expr.owner.kind == "nonblocking" else "="
        return f"{expr.owner.target.text} {arrow} {term};"
    if _whole_assignment(expr):
        return term.text
    parent = expr.parent
    while parent is not None and parent.implicit:
        parent = parent.parent
    assert parent is not None
    # Where all bits above the term's are dropped, neither its sign nor its context matters.
    if expr.size.same(term.size) or expr.signed:
        if term.loose and parent.op not in (*MODULAR, "?:"):
            raise UnwritableError("an unsized number would change the width of the context")
        if not _sign_is_idle(expr):
            term = term.as_signed(expr.signed)
    if parent.op in ("concat", "repeat", "resize", "call", "index", "element"):
        return term.text
    if parent.op == "?:" and expr is parent.args[2] and term.precedence == CHOICE:
        return term.text
    if parent.op == "+" and expr is parent.args[0] and term.precedence == PRECEDENCE["+"]:
        return term.text
    return term.within(PRECEDENCE.get(parent.op, UNARY))


def _sign_is_idle(expr: Expr) -> bool:
    """Whether the context's signedness decides nothing: no operand in it is extended."""
    root = expr
    while root.parent is not None and (root.parent.op in (*MODULAR, "?:") or root.parent.implicit):
        root = root.parent
    if root.parent is not None:
        return expr.width == 1 and not expr.signed
    inside = set(expr.walk())
    return not any(
        node.op in (">>>", "/", "%") or (node.implicit and node.width > node.args[0].width)
        for node in root.walk()
        if node not in inside
    )


def _inequality(margin: Size) -> str:
    margin = margin if len(margin.terms) <= len(margin.expanded.terms) else margin.expanded
    larger = Size(0, tuple(term for term in margin.terms if term[1] > 0))
    if not larger.terms:
        return f"{Size(margin.constant) - margin} <= {margin.constant}"
    return f"{larger} >= {larger - margin}"
