"""Writes a call of a library function, and declares the function at the end of the module."""

import functools
import itertools
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import jinja2

from rtlevolve.hdl.ir.source import Occurrence
from rtlevolve.hdl.lexical import IDENTIFIER, without_comments
from rtlevolve.hdl.slang import Span
from rtlevolve.rewrite import library
from rtlevolve.rewrite.library import FUNCTIONS, Function
from rtlevolve.rewrite.writer.draft import Draft, UnwritableError, nodes_in
from rtlevolve.rewrite.writer.sizes import Size
from rtlevolve.rewrite.writer.terms import Term

_DECLARATION = re.compile(r"(?m)^\t(?:input|reg|integer)(?: signed)?(?: \[.*\])? ([\w, ]+);")
_CONSTANT = re.compile(r"(?:localparam|,) ([A-Z]+) = ")
_OURS = re.compile(rf"(?:{'|'.join(FUNCTIONS)})\d*")


def called(draft: Draft, item: Any, call: Function, arguments: Sequence[Term], size: Size) -> Term:
    """`item` is the syntax that holds the call. `size` is a guess at the result's."""
    sizes = [each.size for each in arguments]
    size = _result_size(call, sizes, size, full_sizes(call, arguments))
    text = (
        _templates()
        .get_template(f"{call.template}.v.j2")
        .render(call=call, n=sizes[0], m=sizes[:2][-1], sizes=sizes, result=size)
    )
    name = _declared(draft, item, call.function, text.rstrip())
    is_local = any(each.is_local for each in arguments)
    listed = ", ".join(each.text for each in arguments)
    return Term(f"{name}({listed})", size, call.width, is_local=is_local)


def full_sizes(call: Function, arguments: Sequence[Term]) -> list[Size]:
    """The size of a product that loses no bits."""
    return [arguments[0].size + arguments[1].size] if isinstance(call, library.Multiplier) else []


def _result_size(call: Function, sizes: Sequence[Size], guessed: Size, full: list[Size]) -> Size:
    match call:
        case library.MultiplyAdder():
            return sizes[-1]
        case library.Comparator():
            return Size(1)
        case library.Normaliser(has_word=True):
            return sizes[0].log2 + sizes[0]
        case library.Normaliser() | library.LeadingZeros():
            return sizes[0].log2
        case library.Shifter() if call.kept.width == call.value.width:
            return sizes[0] + (call.width - call.kept.width)
        case library.Mirror() | library.StagedLeftShifter() | library.FastAdder():
            return sizes[0]
    exact = (*sizes, sum(sizes, Size(0)), sizes[0] * 2, *full)
    return guessed if guessed.terms else next((s for s in exact if s.value == call.width), guessed)


def is_in_library(occurrence: Occurrence) -> bool:
    """An earlier edit brought such text, and it is as it should be."""
    scope = occurrence.context.scope
    return scope.is_call and bool(_OURS.fullmatch(scope.symbol.name))


def _declared(draft: Draft, item: Any, function: str, text: str) -> str:
    module = item
    while not hasattr(module, "endmodule"):
        if (module := module.parent) is None:
            raise UnwritableError("no module or package can hold the function")
    whole = draft.span(module)
    source = draft.design.texts[whole.path]
    end = whole.start + source[whole.start : whole.end].rindex(module.endmodule.rawText)
    line = source.rfind("\n", 0, end) + 1
    start = end if source[line:end].strip() else line
    place = Span(whole.path, start, start)
    added = draft.replaced.get(place, "")
    text = _with_own_names(text, module, draft).replace("\t", draft.style(item).indent)
    present = " ".join((source[whole.start : end] + added).split())
    for number in itertools.chain([""], map(str, range(2, 10))):
        if " ".join(text.replace("NAME", function + number).split()) in present:
            return function + number
    name = draft.fresh(function, whole.path)
    first = draft.source.expanded(nodes_in(module.members)[0].sourceRange)
    before = source[: first.start].rpartition("\n")[2] if first else ""
    text = textwrap.indent(re.sub(r"\bNAME\b", name, text), "" if before.strip() else before)
    is_apart = not added and re.search(r"\n\s*\n$", source[max(start - 80, 0) : start])
    draft.replaced[place] = f"{added}{'' if is_apart else chr(10)}{text}\n"
    return name


def _with_own_names(text: str, module: Any, draft: Draft) -> str:
    """Lint warns of a local name that hides one of the module's."""
    code = without_comments(draft.source.text(draft.span(module)))
    ours = rf"(?s)\bfunction automatic \[[^\n]*\] {_OURS.pattern};.*?endfunction"
    taken = {*IDENTIFIER.findall(re.sub(ours, "", code)), *draft.names}
    variables = (word for found in _DECLARATION.findall(text) for word in found.split(", "))
    for word in (*variables, *_CONSTANT.findall(text)):
        if word in taken:
            own = functools.partial(re.sub, rf"\b{word}\b", f"{word}_here")
            parts = (line.partition("//") for line in text.split("\n"))
            text = "\n".join(own(code) + mark + comment for code, mark, comment in parts)
    return text


def _copies(size: Size, bit: str) -> str:
    return f"{{{size.operand}{{{bit}}}}}"


def _larger(a: Size, b: Size) -> str:
    return f"{a} > {b} ? {a} : {b}" if (a - b).terms else str(a if a.value > b.value else b)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(library.__name__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.globals.update(
        copies=_copies,
        half=lambda size: f"({size})/2" if size.terms else size.value // 2,
        larger=_larger,
        zeros=lambda size: _copies(size, "1'b0") if size.terms else f"{size}'d0",
        ones=lambda size: _copies(size, "1'b1"),
    )
    return templates
