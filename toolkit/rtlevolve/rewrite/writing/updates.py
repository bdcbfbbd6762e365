"""Writes a register's updates under one enable, which is the form that synthesis can gate."""

import re
from dataclasses import replace

from rtlevolve.rewrite.view.dataflow import Assignment, Case, Guard, If
from rtlevolve.rewrite.view.updates import Fork, Steps, always_sets
from rtlevolve.rewrite.writing.phrases import any_of, condition
from rtlevolve.rewrite.writing.statements import span_of
from rtlevolve.rewrite.writing.terms import Term, choose
from rtlevolve.rewrite.writing.writer import Writer


def enable_of(writer: Writer, steps: Steps) -> Term:
    """Whether any step is taken. It is not for steps of which one always is."""
    return any_of([_taken(writer, each) for each in steps if isinstance(each, Fork)])


def enabled_lines(writer: Writer, steps: Steps) -> list[str]:
    """The steps, less the tests that they need no more once their enable holds."""
    return _lines(writer, steps, True)


def _as_written(writer: Writer, assignment: Assignment) -> list[str]:
    """With the comment at the end of its line."""
    span, layout = span_of(assignment), writer.layout
    rest = layout.text[span.end : layout.line_end(span.end)].rstrip()
    text = writer.module.text_of(span) + (rest if rest.lstrip().startswith("//") else "")
    first, *others = text.splitlines()
    return [first, *(f"\t{line.strip()}" for line in others)]


def headed(head: str, lines: list[str]) -> list[str]:
    if len(lines) == 1 and not lines[0].startswith("if ("):
        return [f"{head} {lines[0]}"]
    return [f"{head} begin", *(f"\t{line}" for line in lines), "end"]


def _taken(writer: Writer, fork: Fork) -> Term:
    def arm(number: int) -> Term:
        test, steps = condition(writer, Guard(fork.decision, number)), fork.arms[number]
        return test if always_sets(steps) else test.binary("&&", enable_of(writer, steps))

    if isinstance(fork.decision, Case) or not all(fork.arms):
        return any_of([arm(number) for number, steps in enumerate(fork.arms) if steps])
    for number, steps in enumerate(fork.arms):
        if always_sets(steps):
            other = enable_of(writer, fork.arms[1 - number])
            return _either(arm(number), other)
    test = condition(writer, Guard(fork.decision, 0))
    return choose(test, *(enable_of(writer, steps) for steps in fork.arms))


def _either(first: Term, second: Term) -> Term:
    """A run of `||` needs no brackets."""
    joined = first.binary("||", second)
    if second.precedence != joined.precedence:
        return joined
    return replace(joined, text=joined.text.removesuffix(f"({second})") + second.text)


def _lines(writer: Writer, steps: Steps, enabled: bool) -> list[str]:
    lines: list[str] = []
    for step in steps:
        if isinstance(step, Assignment):
            lines += _as_written(writer, step)
            continue
        # Later steps override the first, so it alone may be taken when it was not before.
        sure = enabled and step is steps[0] and not always_sets(steps)
        arms = {n: _lines(writer, arm, sure) for n, arm in enumerate(step.arms) if arm}
        if sure and len(arms) == 1:
            lines += arms.popitem()[1]
        elif isinstance(step.decision, If):
            lines += _if_lines(writer, step.decision, arms)
        else:
            lines += _case_lines(writer, step.decision, arms, sure)
    return lines


def _if_lines(writer: Writer, test: If, arms: dict[int, list[str]]) -> list[str]:
    first = min(arms)
    lines = headed(f"if ({condition(writer, Guard(test, first))})", arms[first])
    if len(arms) == 1:
        return lines
    rest = arms[1]
    chains = rest[0].startswith("if (") and all(
        re.match(r"\t|(end|else)\b", line) for line in rest[1:]
    )
    tail = [f"else {rest[0]}", *rest[1:]] if chains else headed("else", rest)
    return [*lines[:-1], f"end {tail[0]}", *tail[1:]] if lines[-1] == "end" else lines + tail


def _case_lines(writer: Writer, case: Case, arms: dict[int, list[str]], sure: bool) -> list[str]:
    default = len(case.arms)
    if default not in arms:
        arms[default] = arms.pop(max(arms)) if sure else [";"]
    elif not sure:
        arms = {number: arms.get(number, [";"]) for number in range(default + 1)}
    lines = []
    for number, body in arms.items():
        labels = case.arms[number].labels if number < default else ()
        head = ", ".join(each.written.text or str(writer.term(each)) for each in labels)
        lines += headed(f"{head or 'default'}:", body)
    selector = case.condition.written.text
    return [f"{case.keyword} ({selector})", *(f"\t{line}" for line in lines), "endcase"]
