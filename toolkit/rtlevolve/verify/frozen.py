"""Lists the text of a design that no proof covers, and the names which that text relies on."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pyslang import parsing, syntax

from rtlevolve.core.digest import digest
from rtlevolve.core.text import line_of
from rtlevolve.design import lexical
from rtlevolve.design.design import Design
from rtlevolve.design.frontend import Reader
from rtlevolve.design.hierarchy import module_spans, module_uses
from rtlevolve.design.slang import Parsed, parse
from rtlevolve.verify.hazards import Hazard, hazards_in, plain_text, read_verilog_hazards_in
from rtlevolve.verify.lanes import Lanes, Runs
from rtlevolve.verify.processes import Processes

EVERY_MODULE = ""

_Kind = syntax.SyntaxKind
_PURE = "signed unsigned clog2 bits size left right low high increment dimensions countones onehot"
_SYSTEM_NAME = re.compile(rf"(?<![\w$\\])\$(?!(?:{_PURE.replace(' ', '|')}|onehot0)\b)[\w$]+")
_CONDITIONAL = re.compile(r"`(ifn?def|elsif|else|endif)\b(?:(?<!else)(?<!endif)\s*(\w+))?")
_TOOL_MACRO = re.compile(
    r"SYNTH|(?<![A-Z])SIM(?![BDP])|YOSYS|VERILATOR|ICARUS|FORMAL", re.IGNORECASE
)
_PRAGMA = re.compile(
    r"(?://|/\*)\s*(?:synopsys|synthesis|pragma|cadence|verilator)\s+"
    r"(?:\w+_\w+|keep|enum|label|resource|template|public)[^\r\n*]*"
)
_HARMLESS_ATTRIBUTES = ("src", "fsm_encoding", "blackbox")
_KEEPS = re.compile(r"keep|dont_touch|preserve|mark_debug", re.IGNORECASE)
_ASSERTIONS = (
    "ImmediateAssertStatement ImmediateAssumeStatement ImmediateCoverStatement "
    "AssertPropertyStatement AssumePropertyStatement CoverPropertyStatement "
    "CoverSequenceStatement RestrictPropertyStatement PropertyDeclaration SequenceDeclaration "
    "CovergroupDeclaration"
)
_CONSTRUCTS = {
    getattr(_Kind, kind): what
    for what, kinds in {
        "an assertion": _ASSERTIONS,
        "an initial or final block": "InitialBlock FinalBlock",
        "a DPI declaration": "DPIImport DPIExport",
        "a bind or defparam": "BindDirective DefParam",
        "a force or procedural assign": "ProceduralForceStatement ProceduralReleaseStatement "
        "ProceduralAssignStatement ProceduralDeassignStatement",
        "a drive strength": "DriveStrength PullStrength",
        "text that only a simulator runs": "SpecifyBlock ParallelBlockStatement WaitStatement "
        "ForeverStatement BlockingEventTriggerStatement UdpDeclaration ClassDeclaration "
        "ProgramDeclaration",
    }.items()
    for kind in kinds.split()
}
_UNSYNTHESISED = "translate_off text"
_TOOL_DEPENDENT = "text that simulation and synthesis read differently"
_ODD_NET = re.compile(r"(?:tri[01]|trireg|triand|trior|wand|wor)\b")


@dataclass
class Frozen:
    items: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By what each is, and its text. What changes simulated values counts wherever it runs."""
    droppable: set[tuple[str, str]] = field(default_factory=set)
    places: dict[tuple[str, str], str] = field(default_factory=dict)
    names: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By module: names that must keep their declaration and their value."""
    misread: Callable[[], "Frozen"] | None = None
    """Finds what counts too where read_verilog is the only reader."""

    def under(self, reader: Reader) -> Counter[tuple[str, str]]:
        if reader == "read_slang" or self.misread is None:
            return self.items
        self.places |= (more := self.misread()).places
        return self.items + more.items

    def add_runs(self, what: str, text: str, place: str, runs: Runs, droppable: bool) -> None:
        for lane, copies in runs.items():
            self.add(what, where := f"{digest(text)} at {lane}", place, copies=copies)
            if droppable:
                self.droppable.add((what, where))

    def add(
        self, what: str, text: str, place: str, module: str | None = None, copies: int = 1
    ) -> None:
        self.items[what, text] += copies
        self.places.setdefault((what, text), place)
        if module is not None:
            self.keep(text, module)

    def keep(self, text: str, module: str) -> None:
        self.names[module].update(lexical.IDENTIFIER.findall(text))


@functools.lru_cache(maxsize=8)
def frozen_parts(design: Design) -> Frozen:
    parsed, frozen = parse(design), Frozen()
    processes = Processes(parsed)
    lanes = Lanes(parsed, processes)
    for path, text in design.texts.items():
        for what, start, end in _in_raw_text(text):
            inside, place = " ".join(text[start:end].split()), f"{path}:{line_of(text, start)}"
            owner = _module_at(design, path, start) if what == _UNSYNTHESISED else None
            frozen.add(what, inside, place, owner)
            if what in (_UNSYNTHESISED, _TOOL_DEPENDENT):
                frozen.add_runs(what, inside, place, lanes.at(path, start), droppable=True)
    used = {use.module for use in module_uses(design)}
    conditional = any("`if" in text for text in design.texts.values())
    for member in parsed.tree.root.members:
        is_module = member.kind == _Kind.ModuleDeclaration
        module = member.header.name.valueText if is_module else EVERY_MODULE
        if conditional:
            _add_inactive(frozen, parsed, member, module)
        # What the top never instantiates cannot act on it; the screen keeps it unchanged.
        if module in used or not is_module:
            _add_constructs(frozen, parsed, member, module, lanes)
            _add_delays(frozen, parsed, member, processes, lanes)
    _add_box_parameters(frozen, parsed, processes, lanes)
    _add_hazards(frozen, parsed, hazards_in(processes), lanes)
    frozen.misread = functools.cache(
        lambda: _add_hazards(Frozen(), parsed, read_verilog_hazards_in(processes), lanes)
    )
    if conditional:
        _add_inactive(frozen, parsed, parsed.tree.root.endOfFile, EVERY_MODULE)
    return frozen


def _add_box_parameters(frozen: Frozen, parsed: Parsed, processes: Processes, lanes: Lanes) -> None:
    """read_slang passes them on without their sign."""
    for instance in (each.symbol for module in processes.top_down for each in module.instances):
        name, attributes = instance.definition.name, instance.definition.syntax.attributes
        if name in parsed.design.blackboxes or any("blackbox" in str(a) for a in attributes):
            text = str([str(getattr(each, "value", "")) for each in instance.body.parameters])
            what, place = f"the black box {instance.name}", parsed.place(instance.location)
            frozen.add_runs(what, text, place, lanes.of_symbol(instance), droppable=True)


def _add_hazards(frozen: Frozen, parsed: Parsed, hazards: list[Hazard], lanes: Lanes) -> Frozen:
    written = set()
    for hazard in hazards:
        what, text, location = hazard.what, hazard.text, hazard.symbol.location
        place = parsed.place(location)
        if (key := (hazard, parsed.position(location))) not in written:
            written.add(key)
            frozen.add(what, text, place)
        if hazard.may_be_dropped:
            frozen.droppable.add((what, text))
        frozen.add_runs(what, text, place, lanes.of_symbol(hazard.symbol), hazard.may_be_dropped)
    return frozen


def _module_at(design: Design, path: str, offset: int) -> str:
    spans = module_spans(design).items()
    around = (name for name, span in spans if span.path == path and span.start <= offset < span.end)
    return next(around, EVERY_MODULE)


def _in_raw_text(text: str) -> Iterator[tuple[str, int, int]]:
    for start, end in lexical.translate_off_ranges(text):
        yield _UNSYNTHESISED, start, end
    for found in _PRAGMA.finditer(text):
        yield "a pragma", *found.span()
    code = lexical.without_comments(text)
    for found in re.finditer(r"`include[^\r\n]*", code):
        yield "an include", found.start(), found.start() + len(found[0].rstrip())
    for found in re.finditer(r"`define(?:\\\r?\n|[^\n])*", code):
        if "``" in found[0]:
            yield "a macro that pastes tokens", *found.span()
    for found in re.finditer(r'"[^"\n]*"', code):
        if not found[0].isascii():
            yield "a string that is not ASCII", *found.span()
    bare = lexical.COMMENT_OR_STRING.sub(lambda found: lexical.blank(found[0]), code)
    for found in _SYSTEM_NAME.finditer(bare):
        yield f"the system task {found[0]}", *found.span()
    opened: list[tuple[int, bool]] = []
    for found in _CONDITIONAL.finditer(bare):
        yield "a conditional directive", *found.span()
        start, by_tool = (found.start(), False) if "def" in found[1] or not opened else opened.pop()
        by_tool = by_tool or bool(_TOOL_MACRO.search(found[2] or ""))
        if found[1] != "endif":
            opened.append((start, by_tool))
        elif by_tool:
            yield _TOOL_DEPENDENT, start, found.end()


def _add_inactive(frozen: Frozen, parsed: Parsed, root: Any, module: str) -> None:
    def look(token: Any) -> None:
        for trivia in token.trivia if isinstance(token, parsing.Token) else ():
            if trivia.kind == parsing.TriviaKind.Directive:
                tokens = list(getattr(trivia.syntax(), "disabledTokens", ()))
                if text := " ".join(token.rawText for token in tokens):
                    place = parsed.place(tokens[0].location)
                    position = parsed.position(tokens[0].location)
                    before = position and position[0] in parsed.design.roots
                    owner = _module_at(parsed.design, *position) if position and before else module
                    frozen.add("an inactive ifdef branch", text, place, owner or None)

    if isinstance(root, parsing.Token):
        look(root)
    else:
        root.visit(look)


def _add_constructs(frozen: Frozen, parsed: Parsed, member: Any, module: str, lanes: Lanes) -> None:
    def add(what: str, node: Any, text: str, keeps: str | None = None) -> None:
        text += "" if lanes.of_syntax(node) else " in a branch that is not taken"
        frozen.add(what, text, parsed.place(node.sourceRange.start), keeps)

    for node in _nodes_of(member, *_CONSTRUCTS):
        what = _CONSTRUCTS[node.kind]
        keeps = EVERY_MODULE if node.kind == _Kind.BindDirective else module
        add(what, node, plain_text(node), None if node.kind == _Kind.InitialBlock else keeps)
    for node in _nodes_of(member, _Kind.SystemName):
        if _SYSTEM_NAME.fullmatch(name := node.systemIdentifier.valueText):
            call = node.parent if node.parent.kind == _Kind.InvocationExpression else node
            add(f"the system task {name}", node, plain_text(call), module)
    for node in _nodes_of(member, _Kind.NetDeclaration):
        if _ODD_NET.match(node.netType.valueText):
            add("a net that resolves its drivers", node, plain_text(node))
    for node in _nodes_of(member, _Kind.AttributeSpec):
        if node.name.valueText not in _HARMLESS_ATTRIBUTES:
            add("an attribute", node, plain_text(node))
        if _KEEPS.search(node.name.valueText):
            for declarator in _nodes_of(node.parent.parent, _Kind.Declarator):
                frozen.keep(declarator.name.valueText, module)
    inner = {node.name.valueText for node in _nodes_of(member, _Kind.InstanceName)}
    for node in _nodes_of(member, _Kind.ScopedName):
        text = plain_text(node)
        head = lexical.IDENTIFIER.match(text)
        if "." in text and head and head[0] in inner | module_spans(parsed.design).keys():
            frozen.keep(text, EVERY_MODULE)


def _add_delays(
    frozen: Frozen, parsed: Parsed, member: Any, processes: Processes, lanes: Lanes
) -> None:
    for node in _nodes_of(member, _Kind.DelayControl, _Kind.Delay3, _Kind.CycleDelay):
        target = plain_text(_statement_around(node)).partition("=")[0]
        bodies = (each.body for each in processes.top_down)
        units = {str(body.timeScale) for body in bodies if body.definition.syntax is member}
        names = set(lexical.IDENTIFIER.findall(amount := plain_text(node)))
        values = {str(each.value) for each in processes.parameters if names and each.name in names}
        text = f"{amount} {sorted(values)} {sorted(units)} {target}"
        place = parsed.place(node.sourceRange.start)
        frozen.add("a delay", text, place)
        frozen.add_runs("a delay", text, place, lanes.of_syntax(node), droppable=False)


def _statement_around(node: Any) -> Any:
    while node.parent and not isinstance(node, syntax.StatementSyntax | syntax.MemberSyntax):
        node = node.parent
    return node


def _nodes_of(root: Any, *kinds: Any) -> list[Any]:
    found: list[Any] = []
    root.visit(lookup_table=dict.fromkeys(kinds, found.append))
    return found
