"""The text changes of one edit, and where new declarations go."""

import itertools
import re
from dataclasses import dataclass, field

from rtlevolve.core.edit import Replacement
from rtlevolve.design.lexical import names_in, translate_off_ranges
from rtlevolve.design.slang import Span
from rtlevolve.rewrite.view.dataflow import Expr, Item, Module, Statement
from rtlevolve.rewrite.view.memo import memoised
from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.writing.cleanup import stale_comments, without_dead_signals
from rtlevolve.rewrite.writing.layout import Layout
from rtlevolve.rewrite.writing.temporaries import placed
from rtlevolve.rewrite.writing.terms import Term, UnwritableError, constant

_KEYWORDS = frozenset({"bit", "int", "rand", "cross", "bins", "large", "small", "final", "within"})


@dataclass(frozen=True)
class Wire:
    name: str
    size: Size
    text: str
    signed: bool = False

    @property
    def type(self) -> str:
        vector = "" if self.size.same(1) else f"[{self.size - 1}:0] "
        return ("signed " if self.signed else "") + vector


@dataclass
class Site:
    """What one rewrite has asked for."""

    comment: str = ""
    members: list[Wire | list[str]] = field(default_factory=list)
    """New wires, and other module items as lines, in the order of their use."""
    replaced: list[tuple[Expr, str]] = field(default_factory=list)
    texts: list[tuple[Span, str]] = field(default_factory=list)
    anchors: list[Item] = field(default_factory=list)


@memoised
def layout_of(module: Module) -> Layout:
    if module.span is None:
        raise UnwritableError("the module comes from a macro")
    return Layout(module.design.texts[module.span.path], module.span)


class Draft:
    """Gathers sites in one module. A site that cannot be placed leaves the draft as it was."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.layout = layout_of(module)
        self.names: set[str] = set()
        self.functions: dict[str, str] = {}
        self.guards = 0
        self.others: list[Draft] = []
        self._changes: list[Replacement] = []
        self._commented: set[str] = set()

    def beside(self, module: Module) -> "Draft":
        self.others.append(Draft(module))
        return self.others[-1]

    def fresh(self, wanted: str) -> str:
        """`wanted`, or a numbered variant if the module already has that name."""
        wanted = re.sub(r"\W+", "_", wanted).strip("_")
        wanted = re.sub(r"(^|_)([a-z]+)_\2$", r"\1\2_full", wanted)
        wanted = wanted if wanted[:1].isalpha() else f"value_{wanted}"
        taken = self.names | self.layout.mentions.keys() | _KEYWORDS
        variants = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
        name = next(name for name in variants if name not in taken)
        self.names.add(name)
        return name

    def add(self, site: Site) -> None:
        changes = self._declarations(site)
        for span, text in (*site.texts, *((_span(expr), text) for expr, text in site.replaced)):
            if re.search(r"`(if|el|endif)", self.layout.code[span.start : span.end]):
                raise UnwritableError("the text holds a conditional directive")
            if text:
                text = self.layout.fitted(text, span.start)
                changes.append(Replacement(span.path, span.start, span.end, text))
            else:
                changes.append(self.layout.removal(span))
        changes += self._event_lists(site)
        changes = _joined_removals(self._changes + changes, self.layout)
        self._check(changes)
        self._changes = changes
        self._commented.add(site.comment)

    def finish(self) -> tuple[tuple[Replacement, ...], list[str]]:
        """The replacements, and a note on each comment that they outdate."""
        changes, removed = without_dead_signals(self.module, self.layout, self._changes)
        changes = _joined_removals(changes, self.layout)
        self._check(changes)
        notes = stale_comments(self.layout, changes, removed)
        for more, more_notes in (other.finish() for other in self.others):
            changes, notes = [*changes, *more], notes + more_notes
        return tuple(changes), notes

    def declare(self, wire: Wire) -> list[str]:
        if self.layout.uses_logic:
            return [self.announce(wire), f"assign {wire.name} = {wire.text};"]
        return [f"wire {wire.type}{wire.name} = {wire.text};"]

    def announce(self, wire: Wire) -> str:
        return f"{'logic' if self.layout.uses_logic else 'wire'} {wire.type}{wire.name};"

    def unsettled(self, site: Site) -> set[str]:
        """Names that have their value only inside the statements that the site rewrites."""
        processes = {
            expr.owner.process for expr, _ in site.replaced if isinstance(expr.owner, Statement)
        }
        return {
            signal.name
            for signal in self.module.signals
            if signal.is_local
            or any(each.kind == "blocking" and each.process in processes for each in signal.drivers)
        }

    def anchor(self, site: Site) -> tuple[Item, Span]:
        """The item before which the site's declarations go."""
        items = site.anchors + [expr.owner.item for expr, _ in site.replaced if expr.owner]
        placed = [(item, item.span) for item in items if item.span]
        if not placed or len(placed) < len(items):
            raise UnwritableError("there is no place for a declaration")
        first, span = min(placed, key=lambda each: each[1].start)
        if first.alone or not all(item.sees(first) for item in items):
            raise UnwritableError("no one scope holds all the places")
        return first, span

    def _declarations(self, site: Site) -> list[Replacement]:
        fresh_comment = site.comment and site.comment not in self._commented
        comment = [f"// {site.comment}"] if fresh_comment else []
        if not site.members:
            return self._comment_only(site, comment)
        item, anchor = self.anchor(site)
        unsettled = self.unsettled(site)
        early, late, steps = [*comment], [], []
        last: Span | None = None
        for member in site.members:
            text = member.text if isinstance(member, Wire) else "\n".join(member)
            used = {name for name, _ in names_in(text)}
            if isinstance(member, Wire) and used & unsettled:
                unsettled.add(member.name)
                kind = "logic" if self.layout.uses_logic else "reg"
                early.append(f"{kind} {member.type}{member.name};")
                steps.append(member)
            elif (after := self._declared_after(used, item, anchor)) and "function" not in used:
                last = max(last or after, after)
                if isinstance(member, Wire):
                    early.append(self.announce(member))
                    late.append(f"assign {member.name} = {member.text};")
                else:
                    late += member
            else:
                early += self.declare(member) if isinstance(member, Wire) else member
        changes = [self.layout.insert_before(anchor.start, early)]
        if last:
            changes.append(self.layout.insert_after(last, late))
        return changes + (self._temporaries(site, steps) if steps else [])

    def _comment_only(self, site: Site, comment: list[str]) -> list[Replacement]:
        spans = [span for span, _ in site.texts]
        spans += [expr.owner.span for expr, _ in site.replaced if expr.owner and expr.owner.span]
        if not comment or not spans:
            return []
        start = self.layout.line_start(min(spans).start)
        while self.layout.text[start] in " \t":
            start += 1
        inside_comment = self.layout.code[start] != self.layout.text[start]
        return [] if inside_comment else [self.layout.insert_before(start, comment)]

    def _declared_after(self, names: set[str], item: Item, anchor: Span) -> Span | None:
        """The last declaration of any of the names that is not yet in force at the anchor."""
        spans = [
            declared.span
            for signal in self.module.signals
            if signal.name in names
            and (declared := signal.declaration)
            and item.sees(declared)
            and declared.span
            and declared.span.end > anchor.start
        ]
        return max(spans, default=None)

    def _temporaries(self, site: Site, wires: list[Wire]) -> list[Replacement]:
        """Values that depend on a block's own variables are computed inside it."""
        names = {name for wire in wires for name, _ in names_in(wire.text)}
        read = [each for each in self.module.signals if (each.array or each).name in names]
        steps = [f"{wire.name} = {wire.text};" for wire in wires]
        defaults = [f"{wire.name} = {constant(0, wire.size)};" for wire in wires]
        return placed(self.layout, [expr for expr, _ in site.replaced], read, steps, defaults)

    def _event_lists(self, site: Site) -> list[Replacement]:
        """A block that lists its inputs must list the new ones too; `@*` does."""
        changes = []
        for process in self.module.processes:
            span = process.item.span
            if process.kind != "combinational" or not process.events or span is None:
                continue
            edits = (*site.texts, *((_span(expr), text) for expr, text in site.replaced))
            texts = [text for at, text in edits if span.start < at.start < span.end]
            listed = {each.name for _, event in process.events for each in event.signals()}
            known = self.names | {signal.name for signal in self.module.signals}
            used = {name for name, _ in names_in(" ".join(texts))} & known
            events = re.compile(r"@\s*\([^)]*\)").search(self.layout.code, span.start, span.end)
            own = [each for each in self.module.assignments if each.process is process]
            used -= {signal.name for each in own for signal in each.signals}
            if events and (missing := sorted(used - listed - self.unsettled(site))):
                text = "@*"
                if any(each.kind == "nonblocking" for each in own):  # lint allows none under @*
                    joint = ", " if "," in events[0] else " or "
                    text = joint.join([events[0].removesuffix(")"), *missing]) + ")"
                changes.append(Replacement(span.path, events.start(), events.end(), text))
        return [each for each in dict.fromkeys(changes) if each not in self._changes]

    def _check(self, changes: list[Replacement]) -> None:
        ordered = sorted((change.start, change.end) for change in changes)
        if any(end > start for (_, end), (start, _) in itertools.pairwise(ordered)):
            raise UnwritableError("two changes overlap")
        for start, end in translate_off_ranges(self.layout.text):
            if any(start < change.end and change.start < end for change in changes):
                raise UnwritableError("synthesis skips this text")


def _joined_removals(changes: list[Replacement], layout: Layout) -> list[Replacement]:
    """Two removals on one line may both take the space between them, or leave the line blank."""
    joined: list[Replacement] = []
    for each in sorted((each for each in changes if not each.text), key=lambda each: each.start):
        last = joined[-1] if joined else None
        if last and each.start < last.end and not layout.text[each.start : last.end].strip(" \t"):
            joined[-1] = layout.removal(Span(each.path, last.start, each.end))
        else:
            joined.append(each)
    return [each for each in changes if each.text] + joined


def _span(expr: Expr) -> Span:
    if expr.span is None:
        raise UnwritableError("the expression comes from a macro")
    return expr.span


def named(name: str, size: Size, signed: bool = False) -> Term:
    return Term(name, size, signed=signed, vector=None if size.same(1) else name)
