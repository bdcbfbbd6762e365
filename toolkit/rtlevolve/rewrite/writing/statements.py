"""Edits to procedural statements, in the layout that they already have."""

from collections.abc import Iterator, Sequence

from rtlevolve.design.slang import Span
from rtlevolve.rewrite.view.dataflow import (
    Assignment,
    Block,
    Case,
    Guard,
    If,
    Loop,
    Process,
    Statement,
)
from rtlevolve.rewrite.writing.phrases import all_of, condition
from rtlevolve.rewrite.writing.terms import Term, UnwritableError
from rtlevolve.rewrite.writing.writer import Writer


def span_of(statement: Statement | None) -> Span:
    if statement is None or statement.span is None:
        raise UnwritableError("the statement comes from a macro")
    return statement.span


def members(statement: Statement | None) -> list[Statement]:
    """What stands directly in a block, or the statement itself."""
    if isinstance(statement, Block):
        return [inner for each in statement.statements for inner in members(each)]
    return [statement] if statement else []


def leaves(statement: Statement | None) -> Iterator[Statement]:
    """The assignments at any depth, and whatever the view does not model."""
    for each in members(statement):
        if isinstance(each, If):
            inner = [each.then, each.otherwise]
        elif isinstance(each, Case):
            inner = [*(arm.body for arm in each.arms), each.default]
        elif isinstance(each, Loop):
            inner = [*each.start, each.body, *each.step]
        else:
            inner = []
            yield each
        for part in inner:
            yield from leaves(part)


def single_assignments(case: Case) -> list[Assignment]:
    """One for each arm and the default, if that is all they hold and all set the same target."""
    bodies = [members(each) for each in (*(arm.body for arm in case.arms), case.default)]
    arms = [body[0] for body in bodies if len(body) == 1 and isinstance(body[0], Assignment)]
    alike = len({(arm.target.key, arm.kind) for arm in arms}) == 1
    return arms if alike and len(arms) == len(bodies) else []


def assigning(like: Assignment, value: Term | str, target: str | None = None) -> str:
    return f"{target or like.target.text} {'<=' if like.kind == 'nonblocking' else '='} {value};"


def replace_by_lines(writer: Writer, statement: Statement, lines: Sequence[str]) -> None:
    """Put statements in one's place. A leading tab stands for one level of indentation."""
    span = span_of(statement)
    if not statement.in_block and sum(not line.startswith(("\t", "end")) for line in lines) != 1:
        lines = ["begin", *(f"\t{line}" for line in lines), "end"]
    writer.replace_text(span, writer.layout.laid_out(lines, span.start))


def keep_branch(writer: Writer, test: If, branch: Statement | None) -> None:
    """Replace an `if` by one of its branches."""
    span, layout = span_of(test), writer.layout
    if branch is None or not members(branch):
        replace_by_lines(writer, test, [])
        return
    kept = span_of(branch)
    text = layout.text[kept.start : kept.end]
    if test.in_block and isinstance(branch, Block) and not text[5:].lstrip().startswith(":"):
        text = text.removeprefix("begin").removesuffix("end")
        kept = Span(kept.path, kept.start + len("begin") + len(text) - len(text.lstrip()), kept.end)
    margin, indent = layout.indent_at(kept.start), layout.indent_at(span.start)
    writer.replace_text(span, text.strip().replace(f"\n{margin}", f"\n{indent}"))


def remove(writer: Writer, statements: Sequence[Statement]) -> None:
    """Remove statements, with every `if`, block and process that is left empty."""

    def emptied(statement: Statement | None) -> bool:
        return all(each in statements or each.counts_loop for each in leaves(statement))

    def prune(statement: Statement | None) -> None:
        if statement is None or not any(each in statements for each in leaves(statement)):
            return
        if emptied(statement):
            replace_by_lines(writer, statement, [])
        elif isinstance(statement, If) and statement.otherwise and emptied(statement.otherwise):
            prune(statement.then)
            end = span_of(statement.then)
            writer.replace_text(Span(end.path, end.end, span_of(statement).end), "")
        elif isinstance(statement, If) and members(statement.then) and emptied(statement.then):
            whole, other = span_of(statement), span_of(statement.otherwise)
            opposite = f"if ({condition(writer, Guard(statement, 1))}) "
            writer.replace_text(Span(whole.path, whole.start, other.start), opposite)
            prune(statement.otherwise)
        elif isinstance(statement, If):
            prune(statement.then)
            prune(statement.otherwise)
        elif isinstance(statement, Block):
            for each in members(statement):
                prune(each)
        elif isinstance(statement, Case):
            for body in (*(arm.body for arm in statement.arms), statement.default):
                if members(body) and emptied(body):
                    writer.replace_text(span_of(body), ";")
                else:
                    prune(body)
        elif isinstance(statement, Loop):
            prune(statement.body)

    for process in dict.fromkeys(each.process for each in statements if each.process):
        if emptied(process.body) and not process.item.alone:
            writer.replace_text(process.item.span, "")
        else:
            prune(process.body)


def clocked_process(
    writer: Writer, like: Process, guards: Sequence[Guard], lines: Sequence[str]
) -> list[str]:
    """A new block on the clock of another, with no reset."""
    tested = {signal for each in members(like.body) for signal in _tested_first(each)}
    edges = [(edge, event) for edge, event in like.events if event.signal not in tested]
    if len(edges) != 1:
        raise UnwritableError("the block has no one clock")
    if guards:
        enable = all_of([condition(writer, guard) for guard in guards])
        lines = [f"if ({enable}) begin", *(f"\t{line}" for line in lines), "end"]
    keyword = "always_ff" if "always_ff" in writer.layout.mentions else "always"
    opening = f"{keyword} @({edges[0][0]} {edges[0][1].text}) begin"
    return [opening, *(f"\t{line}" for line in lines), "end"]


def add_after(writer: Writer, process: Process, lines: list[str]) -> None:
    """Add module items below a process."""
    if process.item.span is None or process.item.alone:
        raise UnwritableError("there is no place for a new block")
    added = writer.layout.insert_after(process.item.span, ["", *lines])
    writer.replace_text(Span(added.path, added.start, added.end), added.text)


def _tested_first(statement: Statement) -> list[object]:
    return list(statement.condition.signals()) if isinstance(statement, If) else []
