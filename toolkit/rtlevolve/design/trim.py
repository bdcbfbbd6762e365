"""Hides from a tool the modules that the top does not use.

A project's list names far more than one unit needs. The rest would cost time for every
candidate, and one construct there that a tool lacks would stop the run.
"""

import functools
import re
from collections.abc import Mapping
from dataclasses import replace

from rtlevolve.core.errors import InputError
from rtlevolve.design import lexical
from rtlevolve.design.design import Design
from rtlevolve.design.hierarchy import module_spans, module_uses
from rtlevolve.design.stage import Stage, stage

_OUTLASTING = re.compile(r"`(?:define|undef|include|default_nettype|timescale|resetall)|\bbind\b")


@functools.lru_cache(maxsize=8)
def trimmed_stage(design: Design) -> Stage:
    """The stage for synthesis, with each unused module emptied. Lines stay where they are."""
    staged = stage(design)
    try:
        used = {use.module for use in module_uses(design)} | set(design.blackboxes)
    except InputError:
        return staged
    unused: dict[str, list[tuple[int, int, str]]] = {}
    for name, span in module_spans(design).items():
        if name not in used and lexical.IDENTIFIER.fullmatch(name):
            unused.setdefault(span.path, []).append((span.start, span.end, name))
    texts: Mapping[str, str] = {
        name: _emptied(text, unused.get(staged.origins.get(name, ""), []))
        for name, text in staged.texts.items()
    }
    return replace(staged, texts=texts)


def _emptied(text: str, modules: list[tuple[int, int, str]]) -> str:
    parts, kept_from = [], 0
    for start, end, name in sorted(modules):
        body = text[start:end]
        balanced = len(re.findall(r"`ifn?def\b", body)) == body.count("`endif")
        if balanced and not _OUTLASTING.search(body):
            lines = "\n" * body.count("\n")
            parts += [text[kept_from:start], f"module {name};{lines} endmodule"]
            kept_from = end
    return "".join([*parts, text[kept_from:]])
