"""Gives a module a new parameter, and an instance a value for it."""

import re

from rtlevolve.design.slang import Span
from rtlevolve.rewrite.view.dataflow import Instance
from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.writing.terms import UnwritableError
from rtlevolve.rewrite.writing.writer import Writer


def add_parameter(writer: Writer, name: str, default: Size, meaning: str) -> None:
    """After the module's last, so that instances that give theirs by position still work."""
    last = next((each for each in writer.module.parameters[::-1] if not each.is_local), None)
    code, span = writer.layout.code, writer.layout.module
    if last is None or last.declarator is None:
        header = re.compile(r"\bmodule\s+\w+").search(code, span.start)
        at, text = header.end() if header else 0, f" #(parameter {name} = {default})"
    elif ";" in code[span.start : last.declarator.start]:
        at = code.find(";", last.declarator.end) + 1
        text = f"\n{writer.layout.indent_at(at)}parameter {name} = {default};"
    else:
        at, text = last.declarator.end, f", parameter {name} = {default}"
        line_end = writer.layout.line_end(at)
        if writer.layout.text[writer.layout.line_start(at) : at].lstrip().startswith("parameter"):
            # A line of its own, and the comment on the old last line stays there.
            rest = code[at:line_end].rstrip()
            writer.replace_text(Span(span.path, at, at + len(rest)), ",")
            line = f"{writer.layout.indent_at(at)}parameter {name} = {default}{rest}"
            at, text = line_end, f"{line}  // {meaning}\n"
    writer.replace_text(Span(span.path, at, at), text)


def override(writer: Writer, instance: Instance, name: str, size: Size) -> None:
    item, own = instance.item.span, instance.span
    if item is None or own is None:
        raise UnwritableError("the instance comes from a macro")
    head = writer.layout.code[item.start : own.start].rstrip()
    if named := re.fullmatch(r"\w+\s*#\s*\(\s*\..*\)(\s*)\)", head, re.DOTALL):
        at = item.start + named.start(1)
        writer.replace_text(Span(item.path, at, at), f", .{name}({size})")
    elif head.isidentifier():
        at = item.start + len(head)
        writer.replace_text(Span(item.path, at, at), f" #(.{name}({size}))")
    else:
        raise UnwritableError("the instance gives its parameters by position")
