"""Refuses edits that may well be equivalent, but that a design's owner would not merge."""

import functools
from collections import Counter
from collections.abc import Mapping

from rtlevolve.core.errors import ToolError
from rtlevolve.design import lexical
from rtlevolve.design.adapt import without_unused_modules
from rtlevolve.design.design import Design
from rtlevolve.design.hierarchy import module_spans, module_uses
from rtlevolve.design.language import systemverilog_uses, uses_before_declaration
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.simulators import LintWarning, Model, verilator_lint

_LINT_SECONDS = 300
_MOST_NAMED = 6
_ABOUT_FILE_NAMES = "DECLFILENAME"


def edited_modules(parent: Design, child: Design) -> list[str]:
    before, after = _module_texts(parent), _module_texts(child)
    return [name for name in before if before[name] != after.get(name)]


def overreach(parent: Design, child: Design) -> str | None:
    """What a proof under this top cannot vouch for, since unseen files may use it too."""
    for path in _changed_files(parent, child):
        if _outside_modules(parent, path) != _outside_modules(child, path):
            return f"it changes {path} outside any module, as in a macro, package or include"
    used = {use.module for use in module_uses(parent)}
    for name in edited_modules(parent, child):
        if name not in module_spans(child):
            return f"it removes module {name}, which other designs may use"
        if name not in used:
            return f"it changes module {name}, which {parent.top} does not use"
    unused = module_spans(child).keys() - module_spans(parent).keys()
    if unused := unused - {use.module for use in module_uses(child)}:
        return f"it adds module {min(unused)}, which {parent.top} does not use"
    return None


def raised_language(parent: Design, child: Design) -> str | None:
    for path in _changed_files(parent, child):
        if path.lower().endswith((".sv", ".svh")) or path in systemverilog_uses(parent):
            continue
        if found := systemverilog_uses(child).get(path):
            return f"{found[0]}: {found[1]} is SystemVerilog, and the file is Verilog-2005"
    if early := uses_before_declaration(child):
        for name in sorted(early - uses_before_declaration(parent)):
            return f"it uses '{name}' above its declaration"
    return None


def new_lint_warning(parent: Design, child: Design) -> str | None:
    """None too where Verilator is absent, or cannot read the parent."""
    if (before := _lint(parent)) is None:
        return None
    if (after := _lint(child)) is None:
        return "Verilator cannot read the edited design"
    # Lines move and names change, so warnings are counted by kind and file.
    added = Counter((w.code, w.file) for w in after) - Counter((w.code, w.file) for w in before)
    old_lines = {_line(parent, warning) for warning in before}
    suspects = [warning for warning in after if (warning.code, warning.file) in added]
    on_new_lines = [warning for warning in suspects if _line(child, warning) not in old_lines]
    named = (on_new_lines or suspects)[:_MOST_NAMED]
    lines = (f"{w.file}:{w.line}: new lint warning {w.code}: {w.message}" for w in named)
    return "\n".join(lines) or None


def is_linted(design: Design) -> bool:
    return _lint(design) is not None


@functools.lru_cache(maxsize=32)
def _lint(design: Design) -> tuple[LintWarning, ...] | None:
    staged = without_unused_modules(design)
    has_gaps = not module_spans(design).keys() >= set(design.blackboxes)
    with scratch_folder() as folder:
        staged.write(folder)
        for systemverilog in (True, False):
            model = Model(staged.roots, design.top, dict(design.parameters), False, systemverilog)
            try:
                warnings = verilator_lint(model, folder, _LINT_SECONDS, has_gaps=has_gaps)
            except ToolError:
                return None
            if warnings is not None:
                return tuple(
                    LintWarning(w.code, staged.origins[w.file], w.line, w.message)
                    for w in warnings
                    if w.code != _ABOUT_FILE_NAMES and w.file in staged.origins
                )
    return None


def _line(design: Design, warning: LintWarning) -> str:
    return "".join(design.texts[warning.file].split("\n")[warning.line - 1 : warning.line])


def _module_texts(design: Design) -> Mapping[str, str]:
    spans = module_spans(design)
    return {name: design.texts[span.path][span.start : span.end] for name, span in spans.items()}


def _changed_files(parent: Design, child: Design) -> list[str]:
    return [path for path, text in parent.texts.items() if text != child.texts[path]]


def _outside_modules(design: Design, path: str) -> list[str]:
    """The words of a file that are neither in a module nor in a comment."""
    spans = sorted(span for span in module_spans(design).values() if span.path == path)
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), None]
    rest = (design.texts[path][start:end] for start, end in zip(starts, ends, strict=True))
    return lexical.without_comments(" ".join(rest)).split()
