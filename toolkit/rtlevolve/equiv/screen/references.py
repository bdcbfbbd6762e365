"""The names inside modules that other text reaches: by hierarchical names, binds and probes."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pyslang import syntax

from rtlevolve.core.text import line_of
from rtlevolve.equiv.screen.tokens import spelling
from rtlevolve.hdl import lexical
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.instantiations import (
    NAME,
    ModuleText,
    given_texts,
    instantiations,
    module_texts,
)
from rtlevolve.hdl.slang import parse

EVERY_MODULE = ""
_PROBER = "the testbench or SDC"

_INDEX = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
_PATH = re.compile(
    rf"(?<![\w$.`'\\])(?:`\w+(?:\([^()]*\))?|\$root|{NAME})(?:(?:\s*{_INDEX})*\s*\.\s*`?{NAME})+"
)
_SETS_AFTER = re.compile(rf"(?:\s*{_INDEX})*\s*(?:[-+|&^]?=(?!=)|<=|\+\+|--)")
_STARTS_STATEMENT = re.compile(r"(?:[;):]|#\s*[\w.]+|\b(?:begin|end|else|initial|assign))\s*$")
_SETS_BEFORE = re.compile(r"(?:\bforce|\$deposit\s*\(|\$readmem[bh]\s*\([^;()]*,)\s*$")
_DEFPARAM = re.compile(r"\bdefparam\b[^;]*$")
_BIND = re.compile(rf"bind(?<!\wbind)\s+({NAME})([^;]*);")
_ALIAS = re.compile(rf"`define\s+(\w+)[ \t]+({_PATH.pattern}|{NAME})[ \t]*\r?$", re.MULTILINE)


@dataclass(frozen=True)
class HierarchicalName:
    module: str
    name: str
    """In a probe, it may hold `*`."""
    place: str
    is_set: bool = False
    """The other text forces or assigns it."""


@functools.lru_cache(maxsize=8)
def references(design: Design) -> tuple[HierarchicalName, ...]:
    scopes, found = _Scopes(design), list[HierarchicalName]()
    for path, text in given_texts(design).items():
        for code, start in _parts(text):
            for names, offset, is_set in _paths(code):
                if reached := scopes.reached(names):
                    found += _references(reached, f"{path}:{line_of(text, start + offset)}", is_set)
        for bind in _BIND.finditer(lexical.code_of(text)):
            place = f"{path}:{line_of(text, bind.start())}"
            found += (HierarchicalName(*each, place) for each in scopes.bound(bind[1], bind[2]))
    if any("`define" in text for text in design.texts.values()):
        parsed = parse(design)
        for node in nodes(parsed.tree.root, syntax.SyntaxKind.ScopedName):
            if not parsed.span(node.sourceRange) and _PATH.fullmatch(text := spelling(node)):
                place = parsed.place(node.sourceRange.start)
                found += _references(scopes.reached(_names(text)), place, is_set=False)
    for probe in design.probes:
        reached = scopes.probed(probe.removesuffix("=").split("."))
        found += _references(reached, _PROBER, probe.endswith("="))
    return tuple(dict.fromkeys(found))


def _references(
    reached: Sequence[tuple[str, str]], place: str, is_set: bool
) -> list[HierarchicalName]:
    return [HierarchicalName(module, name, place, is_set) for module, name in reached]


class _Scopes:
    """Instances are told apart by name alone, so a path may reach more than it really does."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._texts = given_texts(design).values()
        self._aliases: defaultdict[str, list[str]] = defaultdict(list)
        for text in self._texts:
            for alias in _ALIAS.finditer(lexical.code_of(text)):
                self._aliases[f"`{alias[1]}"] += _names(alias[2])

    def reached(self, names: Sequence[str]) -> list[tuple[str, str]]:
        """Nothing for a member of a struct, or a name in one of the module's own blocks."""
        head, *rest = names
        found = self._walk([*self._aliases.get(head, [head]), *rest], set())
        if found or not (head[0] in "`$" or head not in self._plain_names):
            return found
        return self._walk(rest, {EVERY_MODULE})  # It starts in a scope that no file shows.

    def probed(self, names: Sequence[str]) -> list[tuple[str, str]]:
        """The first name is a module, or `*` for any."""
        return self._walk(names[1:], {EVERY_MODULE if names[0] == "*" else names[0]})

    def bound(self, target: str, rest: str) -> Iterator[tuple[str, str]]:
        """The connections are read in the target, and so is each name that `.*` stands for."""
        words = re.findall(NAME, rest)
        path = _names(found[0]) if (found := _PATH.match(target + rest)) else [target]
        modules = {path[-1]} & self._modules.keys() or self._instances.get(path[-1])
        names = re.findall(rf"(?<![\w$.']){NAME}|(?<=\.){NAME}(?=\s*[,)])", rest)
        for checker in (self._modules[word] for word in words if word in self._modules):
            names += checker.ports if ".*" in rest else ()
        if ".*" in rest and self._modules.keys().isdisjoint(words):
            names.append("*")
        yield from ((module, name) for module in modules or [EVERY_MODULE] for name in names)

    def _walk(self, names: Sequence[str], scopes: set[str]) -> list[tuple[str, str]]:
        found: list[tuple[str, str]] = []
        for written in names:
            name = "*" if written.startswith("`") and scopes else written
            found += ((scope, name) for scope in sorted(scopes))
            upward = set() if scopes - {EVERY_MODULE} else {name} & self._modules.keys()
            inner = self._instances.get(name, set()) | upward
            if not scopes:  # A name in an interface is a signal like any other.
                inner = inner & self._modules.keys()
            scopes = {EVERY_MODULE} if "*" in name else inner or scopes
        return found

    @functools.cached_property
    def _modules(self) -> Mapping[str, ModuleText]:
        return module_texts(self._design)

    @functools.cached_property
    def _instances(self) -> Mapping[str, set[str]]:
        """The modules that each name is an instance of."""
        found = defaultdict(set)
        for each in instantiations(self._design):
            found[each.name].add(each.module)
        return found

    @functools.cached_property
    def _plain_names(self) -> set[str]:
        """Those that stand without a dot somewhere, as they do where they are declared."""
        return set().union(*(_undotted(code) for text in self._texts for code, _ in _parts(text)))


def _parts(text: str) -> Iterator[tuple[str, int]]:
    """Its code, module by module, so that only an edited one is searched anew; and each offset."""
    code = lexical.code_of(text)
    ends = (found.end() for found in re.finditer(r"endmodule(?<=\sendmodule)\s", code))
    return ((code[a:b], a) for a, b in itertools.pairwise([0, *ends, len(code)]))


@functools.lru_cache(maxsize=512)
def _undotted(code: str) -> set[str]:
    return set(re.findall(NAME, _PATH.sub(" ", code)))


@functools.lru_cache(maxsize=512)
def _paths(code: str) -> tuple[tuple[list[str], int, bool], ...]:
    found = []
    for path in _PATH.finditer(code):
        before = code[max(0, path.start() - 200) : path.start()]
        is_target = _SETS_AFTER.match(code, path.end()) and _STARTS_STATEMENT.search(before)
        if _DEFPARAM.search(before):
            # The instance then gives other values than the ones that its owner would see.
            found.append((_names(path[0])[:-1], path.start(), True))
            is_target = None
        found.append(
            (_names(path[0]), path.start(), bool(is_target or _SETS_BEFORE.search(before)))
        )
    return tuple(found)


def _names(path: str) -> list[str]:
    plain = re.sub(rf"{_INDEX}|\([^()]*\)", " ", path)
    return [name.removeprefix("\\") for name in re.findall(rf"[`$]?{NAME}", plain)]
