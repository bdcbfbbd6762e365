"""What a design's text asks of the tools that read it, beyond plain Verilog-2005."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyslang
from pyslang import ast, parsing, syntax

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.slang import Parsed, parse, parse_leniently

_Kind = syntax.SyntaxKind
_Token = parsing.TokenKind

_KEYWORDS_OF_2005 = """
    always and assign automatic begin buf bufif0 bufif1 case casex casez cell cmos config deassign
    default defparam design disable edge else end endcase endconfig endfunction endgenerate
    endmodule endprimitive endspecify endtable endtask event for force forever fork function
    generate genvar highz0 highz1 if ifnone incdir include initial inout input instance integer
    join large liblist library localparam macromodule medium module nand negedge nmos nor
    noshowcancelled not notif0 notif1 or output parameter pmos posedge primitive pull0 pull1
    pulldown pullup pulsestyle_ondetect pulsestyle_onevent rcmos real realtime reg release repeat
    rnmos rpmos rtran rtranif0 rtranif1 scalared showcancelled signed small specify specparam
    strong0 strong1 supply0 supply1 table task time tran tranif0 tranif1 tri tri0 tri1 triand
    trior trireg unsigned use uwire vectored wait wand weak0 weak1 while wire wor xnor xor
"""
_OLD_KEYWORDS = frozenset(_KEYWORDS_OF_2005.split())
_NEW_OPERATORS = re.compile(r"'[01xXzZ{]?|\+\+|--|(?:[-+*/%&|^]|<<<?|>>>?)=|[=!]=\?|::|\$|<->")
_NEW_FUNCTIONS = re.compile(
    r"\$(?:bits|size|left|right|low|high|count\w+|onehot0?|isunknown|error|fatal|warning|info)"
)


@functools.lru_cache(maxsize=8)
def systemverilog_uses(design: Design) -> Mapping[str, tuple[str, str]]:
    """For each file that is not Verilog-2005: the place of a construct that shows it, and what."""
    parsed = parse(design)
    found: dict[str, tuple[str, str]] = {}

    def note(location: Any, what: str) -> None:
        if (position := parsed.position(location)) and position[0] not in found:
            found[position[0]] = parsed.place(location), what

    def look(node: Any) -> None:
        if isinstance(node, parsing.Token):
            if _is_new_token(node):
                note(node.location, f"`{node.rawText}`")
        elif what := _new_construct(node):
            note(node.sourceRange.start, what)

    for member in _elaborated_declarations(parsed):
        member.visit(look)
    for location in _continuously_driven_variables(parsed):
        note(location, "a continuous assignment to a reg")
    return found


def uses_before_declaration(design: Design) -> set[str]:
    """Names that some tools would not find. Ours accept them, for the sake of old sources."""
    parsed = parse_leniently(design, standard=True)
    return {
        str(diagnostic.args[0])
        for diagnostic in parsed.compilation.getAllDiagnostics()
        if diagnostic.code == pyslang.Diags.UsedBeforeDeclared
    }


def _elaborated_declarations(parsed: Parsed) -> list[Any]:
    """Only what lies under the top, since a generated file may hold a thousand other modules."""
    names = {each.definition.name for each in nodes(parsed.top, ast.SymbolKind.Instance)}
    return [
        member
        for member in parsed.tree.root.members
        if member.kind != _Kind.ModuleDeclaration or member.header.name.valueText in names
    ]


def _is_new_token(token: Any) -> bool:
    text = token.rawText
    if token.kind.name.endswith("Keyword"):
        return bool(text) and text not in _OLD_KEYWORDS
    if token.kind == _Token.SystemIdentifier:
        return bool(_NEW_FUNCTIONS.fullmatch(text))
    return bool(_NEW_OPERATORS.fullmatch(text))


def _new_construct(node: Any) -> str | None:
    match node.kind:
        case _Kind.LoopGenerate if node.genvar:
            return "a genvar declared in its loop"
        case _Kind.ForVariableDeclaration:
            return "a variable declared in its loop"
        case _Kind.GenerateBlock if node.endName:
            return "a label after `end`"
        case _Kind.SequentialBlockStatement if node.endBlockName:
            return "a label after `end`"
        case _Kind.SequentialBlockStatement if not node.blockName and any(
            item.kind == _Kind.DataDeclaration for item in node.items
        ):
            return "a declaration in an unnamed block"
        case _Kind.NamedPortConnection if not node.openParen:
            return "a port connected by name alone"
        case _Kind.WildcardPortConnection:
            return "`.*`"
        case _Kind.Declarator if any(_is_sized(dimension) for dimension in node.dimensions):
            return "an array declared by its size"
        case _Kind.RegType | _Kind.ImplicitType if len(node.dimensions) > 1:
            return "a vector of several dimensions"
    return None


def _is_sized(dimension: Any) -> bool:
    selector = getattr(dimension.specifier, "selector", None)
    return selector is not None and selector.kind == _Kind.BitSelect


def _continuously_driven_variables(parsed: Parsed) -> Iterator[Any]:
    for assign in nodes(parsed.top, ast.SymbolKind.ContinuousAssign):
        left = getattr(assign.assignment, "left", None)
        for part in getattr(left, "operands", [left] if left is not None else []):
            symbol = part.getSymbolReference()
            if symbol is not None and symbol.kind == ast.SymbolKind.Variable:
                yield assign.location
