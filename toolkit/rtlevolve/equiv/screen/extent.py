"""What an edit touches, and what no edit may: the text that other designs share or rely on."""

import re
from collections import Counter
from collections.abc import Mapping

from rtlevolve.core.rebase import difference
from rtlevolve.hdl import lexical, macros
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.hierarchy import module_spans, module_uses
from rtlevolve.hdl.elaboration.symbols import NUMBER, STRING

_MACRO_DIRECTIVE = re.compile(r"`(?:define\b(?:\\\r?\n|[^\n])*|undef\s+\w+|undefineall|resetall)")
_VALUE = re.compile("|".join(each.pattern for each in (NUMBER, STRING, macros.USE)))


def edited_modules(parent: Design, child: Design) -> list[str]:
    before, after = _module_texts(parent), _module_texts(child)
    return [name for name in before if before[name] != after.get(name)]


def changed_files(parent: Design, child: Design) -> list[str]:
    return [path for path, text in parent.texts.items() if text != child.texts[path]]


def overreach(parent: Design, child: Design) -> str | None:
    """What a proof under this top cannot vouch for, since unseen files may use it too."""
    for path in changed_files(parent, child):
        if _outside_modules(parent, path) != _outside_modules(child, path):
            return f"it changes {path} outside any module, as in a macro, package or include"
        if _macro_directives(parent, path) != _macro_directives(child, path):
            return f"it changes the macros that {path} defines, which later files may use"
    used = {use.module for use in module_uses(parent)}
    for name in edited_modules(parent, child):
        if name not in module_spans(child):
            return f"it removes module {name}, which other designs may use"
        if name not in used:
            return f"it changes module {name}, which {parent.top} does not use"
        if macro := _inlined_macro(parent, child, name):
            return f"it spells out the macro {macro}, which may be defined another way"
    unused = module_spans(child).keys() - module_spans(parent).keys()
    if unused := unused - {use.module for use in module_uses(child)}:
        return f"it adds module {min(unused)}, which {parent.top} does not use"
    return None


def _module_texts(design: Design) -> Mapping[str, str]:
    spans = module_spans(design)
    return {name: design.texts[span.path][span.start : span.end] for name, span in spans.items()}


def _inlined_macro(parent: Design, child: Design, module: str) -> str | None:
    """One that stands for code, and that other text replaces. Dead code may simply go."""
    code = _code_macros(parent)
    old, new = (lexical.without_comments(_module_texts(each)[module]) for each in (parent, child))
    lost = code.intersection(_tokens(old) - _tokens(new))
    for change in difference({module: old}, {module: new}) if lost else ():
        before, after = _tokens(old[change.start : change.end]), _tokens(change.text)
        if after - before and (replaced := lost.intersection(before - after)):
            return min(replaced)
    return None


def _code_macros(design: Design) -> set[str]:
    """With the backtick. Those that stand for values can be given others, and are."""
    bodies = [(f"`{name}", False, body) for name, body in design.defines]
    for text in design.texts.values():
        bodies += ((f"`{d.name}", d.takes_arguments, d.body) for d in macros.definitions(text))
    code = {name for name, has_arguments, body in bodies if has_arguments or not _is_value(body)}
    while more := {name for name, _, body in bodies if code.intersection(_tokens(body))} - code:
        code |= more
    return code


def _tokens(code: str) -> Counter[str]:
    return Counter(re.findall(r"`?[\w$]+|\S", code))


def _is_value(body: str) -> bool:
    rest, values = _VALUE.subn("", body)
    return values > 0 and not lexical.IDENTIFIER.search(rest.replace("$clog2", ""))


def _macro_directives(design: Design, path: str) -> list[list[str]]:
    code = lexical.without_comments(design.texts[path])
    return [found.split() for found in _MACRO_DIRECTIVE.findall(code)]


def _outside_modules(design: Design, path: str) -> list[str]:
    """The words of a file that are neither in a module nor in a comment."""
    spans = sorted(span for span in module_spans(design).values() if span.path == path)
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), None]
    rest = (design.texts[path][start:end] for start, end in zip(starts, ends, strict=True))
    return lexical.without_comments(" ".join(rest)).split()
