"""Lists the text of a design that no proof covers, and the names which that text relies on."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pyslang import parsing, syntax

from rtlevolve.core.digest import digest
from rtlevolve.core.text import line_of
from rtlevolve.equiv.screen.copies import ElaboratedCopies, Runs
from rtlevolve.equiv.screen.hazards import Hazard, hazards_in
from rtlevolve.equiv.screen.instances import bodies
from rtlevolve.equiv.screen.kept import Kept
from rtlevolve.equiv.screen.marks import (
    Weight,
    is_idle_promise,
    marks,
    module_around,
    names_declared,
    unit_around,
)
from rtlevolve.equiv.screen.processes import Processes, processes_of
from rtlevolve.equiv.screen.references import EVERY_MODULE, references
from rtlevolve.equiv.screen.tokens import names_of, spelling
from rtlevolve.hdl import lexical, macros
from rtlevolve.hdl.design import MOST_REMEMBERED, Design
from rtlevolve.hdl.elaboration.closure import expanded
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.hierarchy import module_spans, module_uses
from rtlevolve.hdl.slang import Parsed, parse

_Kind = syntax.SyntaxKind
_PURE = (
    "signed unsigned clog2 bits size left right low high increment dimensions unpacked_dimensions "
    "countones countbits onehot onehot0 rtoi itor realtobits bitstoreal pow sqrt exp ln log10 "
    "floor ceil hypot sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
)
"""Functions of their arguments alone. Those on reals are read only where they are constant."""
_SYSTEM_NAME = re.compile(rf"\$(?<![\w$\\]\$)(?!(?:{_PURE.replace(' ', '|')})\b)[\w$]+")
_CONDITIONAL = re.compile(r"`(ifn?def|elsif|else|endif)\b(?:(?<!else)(?<!endif)\s*(\w+))?")
_BRANCHING = re.compile(r"`(?:if|els|endif|include|`)")
_TOOL_MACRO = re.compile(
    r"SYNTH|(?<![A-Z])SIM(?![BDP])|YOSYS|VERILATOR|ICARUS|FORMAL", re.IGNORECASE
)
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
_DECLARATIONS = (
    _Kind.DataDeclaration,
    _Kind.NetDeclaration,
    _Kind.PortDeclaration,
    _Kind.ImplicitAnsiPort,
    _Kind.ParameterDeclarationStatement,
)
# It only stops synthesis from choosing other codes. They stay, and their logic is free.
_KEEP_CODES = 'fsm_encoding="none"'
_UNSYNTHESISED = "translate_off text"
_TOOL_DEPENDENT = "text that simulation and synthesis read differently"
_ODD_NET = re.compile(r"(?:tri[01]|trireg|triand|trior|wand|wor)\b")


@dataclass
class Frozen:
    items: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By what each is, and its text. What changes simulated values counts wherever it runs."""
    droppable: set[tuple[str, str]] = field(default_factory=set)
    places: dict[tuple[str, str], str] = field(default_factory=dict)
    addable: set[tuple[str, str]] = field(default_factory=set)
    idle: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many of each item promise what their case's labels show anyway. Those may go."""
    instances: dict[tuple[str, str], str] = field(default_factory=dict)
    """For the items that count where they run, the path of that instance."""
    kept: Kept = field(default_factory=Kept)

    def add_runs(self, what: str, text: str, place: str, runs: Runs, droppable: bool) -> None:
        for path, count in runs.items():
            self.add(what, where := f"{digest(text)} at {path}", place, copies=count)
            self.instances[what, where] = path.rstrip(".")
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
        self.kept.keep(module, lexical.IDENTIFIER.findall(text), "frozen text uses")


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def frozen_parts(design: Design) -> Frozen:
    parsed, frozen = parse(design), Frozen()
    processes = processes_of(parsed)
    copies = ElaboratedCopies(parsed, processes)
    for path, text in design.texts.items():
        for what, start, end in _in_raw_text(text):
            inside, place = " ".join(text[start:end].split()), f"{path}:{line_of(text, start)}"
            owner = _module_at(design, path, start) if what == _UNSYNTHESISED else None
            frozen.add(what, inside, place, owner)
            if what in (_UNSYNTHESISED, _TOOL_DEPENDENT):
                frozen.add_runs(what, inside, place, copies.at(path, start), droppable=True)
    used = {use.module for use in module_uses(design)}
    conditional = any("`if" in text for text in design.texts.values())
    for member in parsed.tree.root.members:
        is_module = member.kind == _Kind.ModuleDeclaration
        module = member.header.name.valueText if is_module else EVERY_MODULE
        if conditional:
            _add_inactive(frozen, parsed, member, module)
        # What the top never instantiates cannot act on it; the screen keeps it unchanged.
        if module in used or not is_module:
            _add_constructs(frozen, parsed, member, module, copies)
            _add_delays(frozen, parsed, member, processes, copies)
    _add_marks(frozen, parsed)
    _add_references(frozen, parsed)
    _add_hazards(frozen, parsed, hazards_in(processes), copies)
    if conditional:
        _add_inactive(frozen, parsed, parsed.tree.root.endOfFile, EVERY_MODULE)
    return frozen


def _add_marks(frozen: Frozen, parsed: Parsed) -> None:
    definitions = {body.definition.name: body.definition.syntax for _, body in bodies(parsed)}
    packages = [m for m in parsed.tree.root.members if m.kind == _Kind.PackageDeclaration]
    for mark in marks(parsed, [*definitions.values(), *packages]):
        if mark.weight is Weight.LINT:
            frozen.droppable.add((mark.what, mark.text))
        if not mark.targets:
            frozen.add(mark.what, mark.text, mark.place)
            frozen.idle[mark.what, mark.text] += is_idle_promise(parsed, mark)
            frozen.keep(" ".join(re.findall(r'"[^"]*"', mark.text)), EVERY_MODULE)
        for target in mark.targets:
            names = names_declared(target)
            frozen.add(mark.what, text := f"{mark.text} on {names}", mark.place)
            frozen.idle[mark.what, text] += is_idle_promise(parsed, mark)
            if mark.text == _KEEP_CODES:
                frozen.addable.add((mark.what, text))
            if mark.weight is not Weight.FREEZES:
                continue
            why = f"is marked `{mark.text}` at {mark.place}"
            # Some name their signal, as in `// synthesis attribute keep of p is true`.
            named = lexical.IDENTIFIER.findall(mark.text)[2:] if mark.text[0] == "/" else []
            frozen.kept.keep(module_around(target), named, why, pin=True)
            if target.kind in _DECLARATIONS:
                frozen.kept.keep(module_around(target), names, why, pin=mark.text != _KEEP_CODES)
                continue
            # An instance or a module is left alone with all that lies below it.
            frozen.add(f"what is marked `{mark.text}`", spelling(target), mark.place)
            if target.kind != _Kind.ModuleDeclaration:
                frozen.kept.keep(module_around(target), names_of(target), f"{mark.place} marks")
            below = [target]
            for node in below:
                for instance in nodes(node, _Kind.HierarchyInstantiation):
                    if (inner := definitions.get(instance.type.valueText)) and inner not in below:
                        below.append(inner)
                        what = f"module {instance.type.valueText}, under `{mark.text}`"
                        frozen.add(what, spelling(inner), mark.place)


def _add_references(frozen: Frozen, parsed: Parsed) -> None:
    forced: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for each in references(parsed.design):
        frozen.kept.keep(each.module, [each.name], f"{each.place} reaches into")
        if each.is_set:
            forced[each.module][each.name] = f"{each.place} sets"
    if any(frozen.kept.names.values()):
        for name, body in {body.definition.name: body for _, body in bodies(parsed)}.items():
            frozen.kept.follow(body, forced[name] | forced[EVERY_MODULE])


def _add_hazards(
    frozen: Frozen, parsed: Parsed, hazards: list[Hazard], copies: ElaboratedCopies
) -> None:
    written = set()
    for hazard in hazards:
        what, text, location = hazard.what, hazard.text, hazard.symbol.location
        place = parsed.place(location)
        if (key := (hazard, parsed.position(location))) not in written:
            written.add(key)
            frozen.add(what, text, place)
        if hazard.may_be_dropped:
            frozen.droppable.add((what, text))
        frozen.add_runs(what, text, place, copies.of_symbol(hazard.symbol), hazard.may_be_dropped)


def _module_at(design: Design, path: str, offset: int) -> str:
    spans = module_spans(design).items()
    around = (name for name, span in spans if span.path == path and span.start <= offset < span.end)
    return next(around, EVERY_MODULE)


@functools.lru_cache(maxsize=256)
def _in_raw_text(text: str) -> tuple[tuple[str, int, int], ...]:
    return tuple(_written(text))


def _written(text: str) -> Iterator[tuple[str, int, int]]:
    for start, end in lexical.translate_off_ranges(text):
        yield _UNSYNTHESISED, start, end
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
    elif _may_hold_branches(parsed, root):
        root.visit(look)
    else:
        look(root.getFirstToken())


def _may_hold_branches(parsed: Parsed, member: Any) -> bool:
    """Whether an `ifdef` may stand within it: in its text, an included file or a macro."""
    design = parsed.design
    if (span := parsed.span(member.sourceRange)) is None:
        return True
    bodies = (each.body for text in design.texts.values() for each in macros.definitions(text))
    texts = (
        design.texts[span.path][span.start : span.end],
        *bodies,
        *dict(design.defines).values(),
    )
    return any(map(_BRANCHING.search, texts))


def _add_constructs(
    frozen: Frozen, parsed: Parsed, member: Any, module: str, copies: ElaboratedCopies
) -> None:
    def add(what: str, node: Any, text: str, keeps: str | None = None) -> None:
        text += "" if copies.of_syntax(node) else " in a branch that is not taken"
        frozen.add(what, text, parsed.place(node.sourceRange.start), keeps)

    for node in nodes(member, *_CONSTRUCTS):
        what = _CONSTRUCTS[node.kind]
        add(what, node, expanded(node), None if node.kind == _Kind.InitialBlock else module)
    for node in nodes(member, _Kind.SystemName):
        if _SYSTEM_NAME.fullmatch(name := node.systemIdentifier.valueText):
            call = node.parent if node.parent.kind == _Kind.InvocationExpression else node
            add(f"the system task {name}", node, expanded(call), module)
    for node in nodes(member, _Kind.NetDeclaration):
        if _ODD_NET.match(node.netType.valueText):
            add("a net that resolves its drivers", node, expanded(node))


def _add_delays(
    frozen: Frozen, parsed: Parsed, member: Any, processes: Processes, copies: ElaboratedCopies
) -> None:
    for node in nodes(member, _Kind.DelayControl, _Kind.Delay3, _Kind.CycleDelay):
        target = expanded(unit_around(node)).partition("=")[0]
        bodies = (each.body for each in processes.top_down)
        units = {str(body.timeScale) for body in bodies if body.definition.syntax is member}
        names = set(lexical.IDENTIFIER.findall(amount := expanded(node)))
        values = {str(each.value) for each in processes.parameters if names and each.name in names}
        text = f"{amount} {sorted(values)} {sorted(units)} {target}"
        place = parsed.place(node.sourceRange.start)
        frozen.add("a delay", text, place)
        frozen.add_runs("a delay", text, place, copies.of_syntax(node), droppable=False)
