"""Verilog sizes and signs an expression by its surroundings. This moves text in and out of them."""

import re
from dataclasses import replace

from rtlevolve.design.lexical import closed
from rtlevolve.rewrite.view.dataflow import MODULAR, Assignment, Expr
from rtlevolve.rewrite.view.sizes import Size, widest
from rtlevolve.rewrite.writing.terms import (
    CHOICE,
    PRECEDENCE,
    PRIMARY,
    UNARY,
    Term,
    UnwritableError,
    constant,
)

_SELF_SIZED = (PRIMARY, *(PRECEDENCE[op] for op in ("<", "==", "&&", "||")))


def stands_alone(expr: Expr) -> bool:
    """Whether its text means the same outside its context, and keeps lint quiet."""
    if not expr.text or expr.op == "const":
        return False
    if expr.op in (">>", ">>>", "/", "%") and expr.signed:
        return False
    shared = {"?:": expr.args[1:], "<<": expr.args[:1], ">>": expr.args[:1], ">>>": expr.args[:1]}
    operands = shared.get(expr.op, expr.args if expr.op in (*MODULAR, "/", "%") else ())
    return all(
        stands_alone(arg) or (arg.op == "const" and "'" in (arg.text or "") and not arg.signed)
        for arg in operands
    )


def verbatim(expr: Expr) -> Term:
    if not expr.text:
        raise UnwritableError("the expression has no text of its own")
    text = expr.text if "//" in expr.text else closed(" ".join(expr.text.split()))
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


def whole_assignment(expr: Expr) -> Expr | None:
    """The value of the assignment or connection, if the expression is all of its text."""
    while expr.parent is not None and expr.parent.implicit:
        expr = expr.parent
    return expr if expr.parent is None else None


def widest_beside(expr: Expr) -> Size:
    """The width of the widest signal that is an operand of the same operator."""
    while expr.parent is not None and expr.parent.implicit:
        expr = expr.parent
    parent = expr.parent
    if parent is None or parent.op not in (*MODULAR, "?:") or expr.room.same(expr.size):
        return Size()
    others = (arg.written for arg in parent.args[parent.op == "?:" :] if arg is not expr)
    return widest(Size(), *(each.size for each in others if each.op in ("signal", "slice")))


def as_before(expr: Expr) -> str:
    """The old text, made to mean the same when it is assigned to a wire of its own."""
    if expr.op == "?:" and expr.text is None:
        return "({}) ? {} : {}".format(*(as_before(arg) for arg in expr.args))
    text = verbatim(expr.written).text
    leaves = [node for node in expr.walk() if node.implicit and node.args[0].signed]
    if not expr.signed and not whole_assignment(expr) and leaves:
        return f"({text}) | {constant(0, expr.size)}"
    return text


def in_place(expr: Expr, term: Term) -> str:
    if expr.op == "?:" and expr.text is None and isinstance(expr.owner, Assignment):
        arrow = "<=" if expr.owner.kind == "nonblocking" else "="
        return f"{expr.owner.target.text} {arrow} {term};"
    if expr.parent and expr.parent.implicit and expr.parent.width > expr.width:
        # Its context extends it, and must not reach into the term.
        if term.precedence not in _SELF_SIZED and term.text[0] != "!" and not term.loose:
            term = Term(f"{{{term}}}", term.size)
        term = term.as_signed(expr.signed)
    if whole_assignment(expr):
        return term.text
    parent = expr.parent
    while parent is not None and parent.implicit:
        parent = parent.parent
    assert parent is not None
    if parent.op in ("slice", "index") and expr is parent.args[0]:
        raise UnwritableError("bits can be selected only from a name")
    # Where all bits above the term's are dropped, neither its sign nor its context matters.
    if expr.size.same(term.size) or expr.signed:
        if term.loose and parent.op not in (*MODULAR, "?:"):
            raise UnwritableError("an unsized number would change the width of the context")
        if not _sign_is_idle(expr):
            term = term.as_signed(expr.signed)
    if parent.op == "resize" and not (parent.text or "").startswith("$"):
        return f"({term})"  # a cast's brackets are part of its operand's text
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
