"""Prepares sources for a simulation whose waveform is ours. Their lines stay where they are."""

import re

from rtlevolve.hdl import lexical
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.hierarchy import module_spans
from rtlevolve.hdl.elaboration.port_shapes import input_shapes

_DUMP = re.compile(r"\$dump(?:file|vars|on|off|all|limit|flush)\b(\s*\()?")


def without_dumps(design: Design) -> Design:
    """A simulation has one waveform, and these calls would move it or narrow it."""
    return design.with_texts({path: _silenced(text) for path, text in design.texts.items()})


def with_array_inputs_shown(design: Design) -> Design:
    """Icarus records no unpacked array, so each element of such an input gets a wire."""
    wires = [
        f"wire [{width - 1}:0] \\{name}{select} = {lexical.spelled(name)}{select}; "
        for name, shape in input_shapes(design).items()
        if not shape.is_packed
        for select, width in shape.vectors()
    ]
    if not wires or (span := module_spans(design).get(design.top)) is None:
        return design
    text = design.texts[span.path]
    end = lexical.without_comments(text).rindex("endmodule", span.start, span.end)
    return design.with_texts({span.path: "".join([text[:end], *wires, text[end:]])})


def _silenced(text: str) -> str:
    if "$dump" not in text:
        return text
    code = lexical.COMMENT_OR_STRING.sub(lambda found: lexical.blank(found[0]), text)
    for call in _DUMP.finditer(code):
        end = lexical.bracketed(code, call.end() - 1)[1] if call[1] else call.end()
        # A statement must stay, and so must the backslashes that continue a macro.
        rest = re.sub(r"\\(?![\r\n])|[^\\\r\n]", " ", text[call.start() : end])
        text = text[: call.start()] + "$fflush" + rest[len("$fflush") :] + text[end:]
    return text
