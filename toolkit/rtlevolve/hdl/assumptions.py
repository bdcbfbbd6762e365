"""Writes what `--assume` promises of the top's inputs into a copy of the top."""

import re
from dataclasses import replace

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.hierarchy import module_spans
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.slang import parse

FLAG = "--assume"
SIGNAL = "rtlevolve_assumed"
_EDGES = {"rising": "posedge", "falling": "negedge"}
_NAME = re.compile(r"(?<![\w$.'`])(?<!::)[A-Za-z_][\w$]*")
_NO_EXPRESSION = re.compile(r'[;"\\\n\r]|//|/\*|[^ -~\t]')


def assuming(design: Design, expressions: tuple[str, ...]) -> Design:
    return replace(design, assumptions=tuple((design.top, each.strip()) for each in expressions))


def with_signal(design: Design) -> Design:
    """With a wire that is 1 while the promises are kept."""
    return _with_items(design, [f"wire {SIGNAL} = ({_all(design)}) != 0;"])


def asserting(design: Design, clocking: Clocking) -> Design:
    """With a check that ends a simulation in which they are broken. An x breaks none."""
    edges = (f"{_EDGES[edge]} {clock.name}" for clock in clocking.clocks for edge in clock.edges)
    event = f"@({' or '.join(edges)})" if clocking.clocks else "@*"
    promised = _all(design)
    message = f"%m: the inputs break {promised.replace('%', '%%')}"
    check = f'always {event} if ((!({promised})) === 1\'b1) $fatal(1, "{message}");'
    return _with_items(design, ["`ifndef SYNTHESIS", f"    {check}", "`endif"])


def _all(design: Design) -> str:
    each, body = design.assumed, parse(design).top.body
    outer = {port.name for port in body.portList}
    outer |= {parameter.name for parameter in body.parameters if not parameter.isLocalParam}
    for text in each:
        if not text or _NO_EXPRESSION.search(text):
            raise InputError(f"{text!r} is not one expression")
        # An edit may give any other name a new meaning.
        if inner := [n for n in _NAME.findall(text) if n not in outer and body.find(n)]:
            raise InputError(f"'{inner[0]}' is neither an input nor a parameter")
    return each[0] if len(each) == 1 else " && ".join(f"({text})" for text in each)


def _with_items(design: Design, lines: list[str]) -> Design:
    if (span := module_spans(design).get(design.top)) is None:
        raise InputError("the top does not stand whole in one file")
    text = design.texts[span.path]
    end = text.rindex("endmodule", span.start, span.end)
    newline = "\r\n" if "\r\n" in text else "\n"
    items = newline * (text[end - 1] != "\n") + "".join(line + newline for line in lines)
    edited = design.with_texts({span.path: text[:end] + items + text[end:]})
    return replace(edited, assumptions=())
