"""Attributes and synthesis comments, and what each is attached to.

They speak to tools that a proof knows nothing of. So all but those that are known to be
harmless mark their signal, instance, statement or module as one to leave alone.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from pyslang import syntax

from rtlevolve.core.text import line_of
from rtlevolve.equiv.screen.lvalues import ConstantFolder
from rtlevolve.equiv.screen.tokens import spelling
from rtlevolve.hdl import lexical
from rtlevolve.hdl.elaboration.elaborated import Statement, code_of, nodes
from rtlevolve.hdl.slang import Parsed

_Kind = syntax.SyntaxKind
# They describe the source, and change nothing that a tool builds.
_DESCRIPTIVE = re.compile(
    r"src|hdlname|top|generator|(?:amaranth|nmigen)\.\w+|enum_(?:base_type|value_\w+)|dynports"
    r"|cells_not_processed|unused(?:_bits)?|maybe_unused|blackbox"
)
# The proof covers what they promise, or an edit beside them cannot defeat them.
_HARMLESS = re.compile(
    r"(?:(?:full_case|parallel_case|template|(?:translate|synthesis)_o(?:n|ff))\b[\s,]*)+"
    r'|keep_hierarchy|x_interface_\w+|a?sync_set_reset(?:\s*"[^"]*")?',
    re.IGNORECASE,
)
_PROMISES = re.compile(r"(?:/[/*]\s*\w+\s+)?(?:(?:full|parallel)_case\b[\s,]*)+(?:\*/)?", re.I)
_LINT = re.compile(
    r"(?:lint_|coverage|(?:dis|en)able|tracing_|timing_o|message_|split_var|isolate_assignments|(?:no_)?inline_).*",
    re.DOTALL,
)
_TOOLS = (
    "synthesis|synopsys|pragma|cadence|verilator|altera|quartus|xilinx|vivado|synplify|synplicity"
    "|exemplar|mentor|lattice|ambit|rtl_synthesis|genus|yosys|spyglass"
)
_COMMENT = re.compile(rf"(//|/\*)[\s*/$]*({_TOOLS})[ \t]+(.*?)\s*(?:\*/)?", re.I | re.DOTALL)
_NAMES_NO_TOOL = re.compile(
    r"(?://|/\*)\s*(?:\$attribute\b.*|(?:syn_\w+|dont_touch|keep|preserve)\s*(?:=.*|\*/)?)", re.I
)
_DIRECTIVE = re.compile(r"(?:\w+_\w+|attribute|keep|preserve|noprune)\b|\w+\s*=", re.IGNORECASE)
_SHORT_DIRECTIVE = re.compile(r"(?:enum|label|resource)\b|\w+(?:\s+[\d\"]\S*)?\s*$")
_ATTRIBUTE = re.compile(r"\(\*\s*(?!\))([\w.]+)[^;]*?\*\)")
_DEFINE = re.compile(r"`define\s+(\w+)(?:\\\r?\n|[^\n])*")
_DIRECTIVE_OR_ATTRIBUTE = re.compile(rf"`(?:ifn?def|elsif)\s+\w+|`\w+|{_ATTRIBUTE.pattern}")


class Weight(Enum):
    LINT = "lint"
    """It may go, but none may be added."""
    STAYS = "stays"
    """It stays, and the code around it is free."""
    FREEZES = "freezes"


@dataclass(frozen=True)
class Mark:
    what: str
    text: str
    place: str
    weight: Weight
    targets: Sequence[Any] = ()
    """Syntax of the declarations, instances, statements or modules that it is attached to."""


def marks(parsed: Parsed, members: Sequence[Any]) -> Iterator[Mark]:
    """Those in `members`, and those that the parser never sees, in any file."""
    parsed_at = set()
    for member in members:
        for node in nodes(member, _Kind.AttributeSpec):
            parsed_at.add(parsed.position(node.name.location))
            if weight := _attribute_weight(node.name.valueText):
                place = parsed.place(node.sourceRange.start)
                yield Mark("an attribute", spelling(node), place, weight, [unit_around(node)])
    texts = parsed.design.texts
    units = functools.cache(lambda: list(_units(parsed, members)))
    macros = {name for text in texts.values() for name in _marking_macros(text)}
    for path, text in texts.items():
        for what, start, end, weight in _in_raw_text(text, frozenset(macros)):
            if (path, start) not in parsed_at:
                is_attached = weight is Weight.FREEZES
                targets = _targets(units(), path, text, start, end) if is_attached else []
                place = f"{path}:{line_of(text, start)}"
                if targets or what == "a pragma":
                    yield Mark(what, " ".join(text[start:end].split()), place, weight, targets)


def is_idle_promise(parsed: Parsed, mark: Mark) -> bool:
    """A `full_case` or `parallel_case` on a case that is both, by its labels alone."""
    if not _PROMISES.fullmatch(mark.text):
        return False
    cases = [
        (site.node, ConstantFolder(site.owner))
        for site in code_of(parsed).sites[Statement.Case]
        if site.node.syntax in mark.targets
        or (not mark.targets and parsed.place(site.node.syntax.closeParen.location) == mark.place)
    ]
    return bool(cases) and all(
        values.is_parallel(case) and (case.defaultCase is not None or values.is_full(case))
        for case, values in cases
    )


def names_declared(target: Any) -> list[str]:
    """What a mark must stay on. A statement has no name."""
    if target.kind == _Kind.ModuleDeclaration:
        return [target.header.name.valueText]
    return [node.name.valueText for node in nodes(target, _Kind.Declarator, _Kind.InstanceName)]


def module_around(node: Any) -> str:
    while node and not isinstance(node, syntax.ModuleDeclarationSyntax):
        node = node.parent
    return node.header.name.valueText if node else ""


def _attribute_weight(name: str) -> Weight | None:
    if _DESCRIPTIVE.fullmatch(name):
        return None
    return Weight.STAYS if _HARMLESS.fullmatch(name) else Weight.FREEZES


def _comment_weight(comment: str) -> Weight | None:
    """None for prose, such as `// Synthesis infers a RAM here`."""
    if not (found := _COMMENT.fullmatch(comment)):
        return Weight.FREEZES if _NAMES_NO_TOOL.fullmatch(comment) else None
    opening, tool, words = found.groups()
    if _LINT.fullmatch(words):
        return Weight.LINT
    if _HARMLESS.fullmatch(words) or re.match(r"(?:translate|synthesis)_o", words):
        return Weight.STAYS
    is_terse = not tool.istitle() and (opening == "/*" or _SHORT_DIRECTIVE.match(words))
    return Weight.FREEZES if _DIRECTIVE.match(words) or is_terse else None


@functools.lru_cache(maxsize=256)
def _marking_macros(text: str) -> list[str]:
    """Those that stand for a mark under some defines, and perhaps for nothing under these."""
    defines = _DEFINE.finditer(text)
    return [found[1] for found in defines if any(_written_marks(found[0], freezing=True))]


@functools.lru_cache(maxsize=256)
def _in_raw_text(text: str, macros: frozenset[str]) -> list[tuple[str, int, int, Weight]]:
    found = list(_written_marks(text))
    uses = (use for use in re.finditer(r"`(\w+)", lexical.code_of(text)) if use[1] in macros)
    found += (("an attribute", *use.span(), Weight.FREEZES) for use in uses)
    skipped = [*lexical.translate_off_ranges(text), *(d.span() for d in _DEFINE.finditer(text))]
    return [each for each in found if not any(a < each[1] < b for a, b in skipped)]


def _written_marks(text: str, *, freezing: bool = False) -> Iterator[tuple[str, int, int, Weight]]:
    for comment in lexical.COMMENT_OR_STRING.finditer(text):
        weight = _comment_weight(comment[0])
        if weight is Weight.FREEZES or (weight and not freezing):
            yield "a pragma", *comment.span(), weight
    for found in _ATTRIBUTE.finditer(lexical.code_of(text)):
        names = re.findall(r"(?:\(\*|,)\s*([\w.]+)", found[0])
        if Weight.FREEZES in map(_attribute_weight, names):
            yield "an attribute", found.start(1), found.end(), Weight.FREEZES


_Unit = tuple[str, int, int, Any]


def _is_unit(node: Any) -> bool:
    return isinstance(node, syntax.MemberSyntax | syntax.StatementSyntax)


def unit_around(node: Any) -> Any:
    """The nearest statement or member."""
    while node.parent and not _is_unit(node):
        node = node.parent
    return node


def _units(parsed: Parsed, members: Sequence[Any]) -> Iterator[_Unit]:
    found: list[Any] = []
    for member in members:
        member.visit(lambda node: found.append(node) if _is_unit(node) else None)
    for node in found:
        first, last = map(parsed.position, (node.sourceRange.start, node.sourceRange.end))
        if first and last and first[0] == last[0]:
            yield first[0], first[1], last[1], node


def _targets(units: Sequence[_Unit], path: str, text: str, start: int, end: int) -> list[Any]:
    """What ends before it on its line; else what starts next; else what it stands inside."""
    code = lexical.code_of(text)
    start = code.rfind("(*", 0, start) if code[start].isalpha() else start
    units = [unit for unit in units if unit[0] == path]
    line = code.rfind("\n", 0, start)
    before = [u for u in units if line < u[2] <= start and not code[u[2] : start].strip(" \t,;")]
    ends_line = not code[end:].partition("\n")[0].strip()
    if before and text[start] == "/":
        found = [min(before, key=lambda unit: unit[2] - unit[1])[3]]
        if ends_line or code[end:].lstrip()[0] in ",)":
            return found
    else:
        found = []
    after = min((u for u in units if u[1] >= end), key=lambda u: (u[1], -u[2]), default=None)
    if after and not _DIRECTIVE_OR_ATTRIBUTE.sub("", code[end : after[1]]).strip():
        return [*found, after[3]]
    if found or not (around := [unit for unit in units if unit[1] <= start < unit[2]]):
        return found
    first, _, node = min(around, key=lambda unit: unit[2] - unit[1])[1:]
    is_last = code[end:].lstrip().startswith("endmodule")
    in_body = node.kind == _Kind.ModuleDeclaration and ";" in code[first:start] and not is_last
    # In a module's body, what it is attached to is inactive text, which is frozen anyway.
    return [] if in_body else [node]
