"""What a rule writes with: terms for old expressions, new wires, and replacements."""

import re
from dataclasses import replace

from rtlevolve.design.lexical import IDENTIFIER
from rtlevolve.design.slang import Span
from rtlevolve.rewrite.view.dataflow import MODULAR, Assignment, Expr, Item, Module, Signal
from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.writing.assumptions import Assumptions
from rtlevolve.rewrite.writing.context import (
    as_before,
    in_place,
    stands_alone,
    verbatim,
    whole_assignment,
    widest_beside,
)
from rtlevolve.rewrite.writing.draft import Draft, Site, Wire, named
from rtlevolve.rewrite.writing.terms import (
    CHOICE,
    PRECEDENCE,
    Term,
    UnwritableError,
    choose,
    concat,
    constant,
    repeat,
)

_ONE_NAME = re.compile(rf"{IDENTIFIER.pattern}|\\\S+ ")
_NOUNS = {
    "+": "sum", "-": "diff", "*": "prod", "/": "quot", "%": "rem", "?:": "sel", "neg": "neg",
    "<<": "shl", ">>": "shr", ">>>": "shr", "concat": "bits", "&": "masked",
}  # fmt: skip


class Writer:
    """Writes one rewrite into a draft.

    Whatever it has to assume about the parameters, such as one width being the larger, becomes a
    generate condition, and every other value keeps the old expression.
    """

    def __init__(self, draft: Draft, comment: str = "", at: Span | None = None) -> None:
        self._assumptions = assumptions = Assumptions(draft.module.facts_at(at))
        self.always, self.assume = assumptions.always, assumptions.assume
        self.know, self.pin = assumptions.know, assumptions.pin
        self.module = draft.module
        self.layout = draft.layout
        self.fresh = draft.fresh
        self._draft = draft
        self._site = Site(comment)
        self._terms: list[tuple[Expr, Term]] = []
        self._functions: list[str] = []
        self._others: list[Writer] = []
        self._wires: dict[tuple[str, int], Term] = {}

    @property
    def is_plain(self) -> bool:
        """Nothing so far needs a new wire or a guard."""
        return not (self._site.members or self._assumptions.condition)

    def term(self, expr: Expr, size: Size | int | None = None) -> Term:
        """The expression's low `size` bits, or its value extended to them as its type says."""
        size = expr.size if size is None else Size.of(size)
        if size.value > expr.width:
            return self.resize(self.term(expr), size, expr.signed, name_for(expr))
        if size.same(expr.size) and stands_alone(expr):
            return verbatim(expr)
        args = expr.args
        match expr.op:
            case "const":
                return self._constant(expr, size)
            case "resize" if args[0].op == "const" and (args[0].number or 0) >= 0:
                return self._constant(args[0], size)
            case "resize" if size.value > args[0].width or self.always(size, args[0].size):
                inner = args[0]
                while inner.op == "resize" and inner.size.same(inner.args[0].size):
                    inner = inner.args[0]  # a cast of its sign, which selects cannot see through
                return self.resize(self.term(inner), size, expr.fills_sign, name_for(inner))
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
        return self.resize(verbatim(expr), size, name=name_for(expr))

    def signal(self, signal: Signal) -> Term:
        term = named(signal.name, signal.size, signal.signed)
        return replace(term, vector=None) if signal.lsb is None else replace(term, lsb=signal.lsb)

    def truth(self, expr: Expr) -> Term:
        """One bit: whether the expression is not zero."""
        term = self.exact(self.term(expr), name_for(expr))
        return term if term.size.same(1) else term.unary("|")

    def amount(self, expr: Expr) -> Term:
        """A shift's distance, which never takes the width of its context."""
        return verbatim(expr)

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
        plain = term.vector is not None or _ONE_NAME.fullmatch(term.text)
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
        settled = self.always(term.size, size) or self.always(size, term.size)
        if not settled and self.layout.is_systemverilog:
            whole = self.named(term, name).as_signed(signed)
            return Term(f"{size.grouped}'({whole})", size, signed=signed)
        if size.value < term.width or self.always(term.size, size):
            return self.bits(term, 0, size, name)
        self.assume(size, term.size)
        if not signed:
            return concat(constant(0, size - term.size), self.exact(term, name))
        term = self.named(term, name)
        return concat(repeat(self.top_bit(term, name), size - term.size), term)

    def inside(self, module: Module, comment: str = "") -> "Writer":
        """A writer for another module, whose changes join the same edit."""
        self._others.append(Writer(self._draft.beside(module), comment))
        return self._others[-1]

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
        term = self.resize(term, expr.room, name=name_for(expr))
        if (beside := widest_beside(expr)).value > term.width and not term.loose:
            term = self.resize(term, beside)  # lint wants the operands of an operator alike
        self._terms.append((expr, term))

    def replace_text(self, span: Span | None, text: str) -> None:
        """For what is not an expression. Empty text removes the span, and lines left blank."""
        if span is None:
            raise UnwritableError("the text comes from a macro")
        self._site.texts.append((span, text))

    def commit(self) -> None:
        self._inline_last_wire()
        self._site.replaced = [(expr, in_place(expr, term)) for expr, term in self._terms]
        if self._assumptions.condition and self._terms and not self._site.texts:
            self._guard(self._assumptions.condition)
        self._draft.add(self._site)
        for other in self._others:
            other.commit()

    def _inline_last_wire(self) -> None:
        """`wire t = a * b; assign y = t;` reads better as `assign y = a * b;`."""
        last = self._site.members[-1] if self._site.members else None
        if not isinstance(last, Wire) or len(self._terms) != 1 or self._site.texts:
            return
        expr, term = self._terms[0]
        whole = whole_assignment(expr)
        assigned = whole and whole.width <= expr.width and isinstance(whole.owner, Assignment)
        if assigned and term.text == last.name:
            self._site.members.pop()
            self._terms = [(expr, Term(last.text, last.size, CHOICE))]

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
            whole = whole_assignment(expr)
            size = whole.size if whole else expr.size
            result = Wire(self.fresh(f"{name_for(expr)}_value"), size, "")
            site.members.append([draft.announce(result)])
            padded = term if whole else concat(constant(0, size - term.size), term)
            new.append(f"assign {result.name} = {padded};")
            old.append(f"assign {result.name} = {as_before(expr)};")
            value = named(result.name, size)
            site.replaced.append((expr, in_place(expr, value)))
        label = self.fresh(f"g_{name_for(self._terms[0][0])}")
        block = [
            f"if ({condition}) begin : {label}",
            *(f"\t{line}" for line in new),
            f"end else begin : {self.fresh(label + '_general')}",
            *(f"\t{line}" for line in old),
            "end",
        ]
        item = draft.anchor(site)[0]
        if any(f"{block}_general" in self.layout.mentions for block in item.scope):
            raise UnwritableError("a guard within a guard is more than a reader should bear")
        draft.guards += 1
        if not item.in_generate:
            block = ["generate", *(f"\t{line}" for line in block), "endgenerate"]
        site.members.append(block)

    def _constant(self, expr: Expr, size: Size) -> Term:
        if expr.value is None or expr.amount is None:
            raise UnwritableError("the constant has unknown bits")
        if re.fullmatch(r"[A-Za-z_][\w:]*", expr.text or "") and size.same(expr.size):
            return verbatim(expr)
        if not expr.amount.terms and expr.size.fixed:
            return constant(expr.number or 0, size)
        if expr.value == 0 and expr.amount.fixed:
            return constant(0, size)
        unsized = expr.size.same(32) and not re.search(r"['{\[]", expr.text or "'")
        if unsized and ((expr.number or 0) >= 0 or size.value <= 32):
            return replace(verbatim(expr), size=size, loose=True)
        whole = verbatim(expr)
        whole = replace(whole, vector=whole.text) if IDENTIFIER.fullmatch(whole.text) else whole
        return self.resize(whole, size, expr.signed, f"{name_for(expr)}_const")

    def _narrow_product(self, expr: Expr, size: Size) -> Term | None:
        """Factors stay at their own widths, where synthesis and lint both expect them."""
        factors = [arg.written for arg in expr.args]
        if not all(stands_alone(each) and each.op not in PRECEDENCE for each in factors):
            return None
        if not any(arg.implicit for arg in expr.args) or any(f.width > size.value for f in factors):
            return None
        a, b = (verbatim(factor).as_signed(expr.signed) for factor in factors)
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
    stem = re.sub(r"\[.*|\W", "", signals[0].name) if signals else ""
    # A generator's temporaries are only numbered.
    return stem if re.search("[A-Za-z]", stem) else _NOUNS.get(inner.op, "value")
