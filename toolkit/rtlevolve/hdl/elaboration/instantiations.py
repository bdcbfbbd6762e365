"""Every instance that the given files write, under the top or not.

It is read from the text, so it includes inactive `ifdef` branches and files that do not compile.
"""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rtlevolve.core.text import line_of
from rtlevolve.hdl import lexical
from rtlevolve.hdl.design import Design

NAME = rf"(?:\\\S+|{lexical.IDENTIFIER.pattern})"
_MAY_INSTANTIATE = re.compile(rf"(?<![\w$.`'])({NAME})\s*(?=#|{NAME}\s*[\[(])")
_INSTANCE = re.compile(rf"\s*({NAME})\s*(?:\[[^\]]*\]\s*)*(?=\()")
_OVERRIDES = re.compile(r"#\s*(?:(?=\()|[\w`]+)")
_BY_NAME = re.compile(rf"\.\s*(\*|{NAME})\s*(\()?")
_NO_PORT_NAME = re.compile(r"\[[^\]]*\]|=.*|`(?:ifn?def|elsif)\s+\w+|`\w+", re.DOTALL)


@dataclass(frozen=True)
class ModuleText:
    code: str
    """With comments and strings blank."""
    ports: tuple[str, ...]


@dataclass(frozen=True)
class Instantiation:
    module: str
    name: str
    owner: str
    """The module that holds it, or nothing."""
    place: str
    arguments: str

    def connected_to(self, port: str, ports: tuple[str, ...]) -> str:
        """The expression on one of the module's `ports`, or nothing if it is open."""
        named = {found[1]: found for found in _BY_NAME.finditer(self.arguments)}
        if not self.arguments.lstrip().startswith((".", "`")):
            return dict(
                zip(ports, lexical.bracketed(f"({self.arguments})", 0)[0], strict=False)
            ).get(port, "")
        if (found := named.get(port)) and found[2]:
            return ",".join(lexical.bracketed(self.arguments, found.start(2))[0])
        return port if found or "*" in named else ""


def given_texts(design: Design) -> Mapping[str, str]:
    return {file.path: file.text for file in (*design.files, *design.context)}


def module_texts(design: Design) -> Mapping[str, ModuleText]:
    return dict(each for text in given_texts(design).values() for each in _modules(text))


def instantiations(design: Design) -> list[Instantiation]:
    """Of modules, and of interfaces."""
    interfaces = (name for text in given_texts(design).values() for name in _interfaces(text))
    modules = frozenset((*module_texts(design), *interfaces))
    texts = given_texts(design).items()
    return [each for path, text in texts for each in _instantiations(path, text, modules)]


@functools.lru_cache(maxsize=512)
def _modules(text: str) -> tuple[tuple[str, ModuleText], ...]:
    ranges = lexical.module_ranges(text)
    codes = ((name, lexical.code_of(text)[start:end]) for name, start, end in ranges)
    return tuple((name, ModuleText(code, tuple(_ports(code)))) for name, code in codes)


@functools.lru_cache(maxsize=512)
def _interfaces(text: str) -> list[str]:
    return re.findall(
        rf"^\s*interface\s+(?:automatic\s+)?({NAME})", lexical.code_of(text), re.MULTILINE
    )


def _ports(code: str) -> Iterator[str]:
    header = re.compile(r"(?:[^#(;]|(?<=[*\w]);(?=\s*(?:import|#|\()))*").match(code)
    position = header.end() if header else 0
    if overrides := _OVERRIDES.match(code, position):
        position = lexical.bracketed(code, overrides.end())[1]
    if code[position:].lstrip().startswith("("):
        for port in lexical.bracketed(code, code.index("(", position))[0]:
            yield "".join(re.findall(NAME, _NO_PORT_NAME.sub(" ", port))[-1:])


@functools.lru_cache(maxsize=512)
def _instantiations(path: str, text: str, modules: frozenset[str]) -> tuple[Instantiation, ...]:
    code, ranges, found = lexical.code_of(text), lexical.module_ranges(text), []
    for head in _MAY_INSTANTIATE.finditer(code):
        if head[1] not in modules:
            continue
        position, start = head.end(), head.start()
        if overrides := _OVERRIDES.match(code, position):
            position = lexical.bracketed(code, overrides.end())[1]
        owner = next((name for name, first, last in ranges if first <= start < last), "")
        while instance := _INSTANCE.match(code, position):
            position = lexical.bracketed(code, instance.end())[1]
            arguments = code[instance.end() + 1 : position - 1]
            place = f"{path}:{line_of(text, start)}"
            found.append(Instantiation(head[1], instance[1], owner, place, arguments))
            if not (comma := re.compile(r"\s*,").match(code, position)):
                break
            position = comma.end()
    return tuple(found)
