"""Where a piece of text runs: not at all in a generate branch that is not taken, or many times."""

import functools
import re
from collections import Counter, defaultdict
from typing import Any

from rtlevolve.equiv.screen.processes import Processes
from rtlevolve.hdl.elaboration.hierarchy import module_spans
from rtlevolve.hdl.slang import Parsed

_INDEX = re.compile(r"\[-?\d+\]")

Runs = Counter[str]
"""By the names of the instances around the text, and the indices of the generate loops.

The labels of generate blocks are left out, and so are free to change.
"""


class ElaboratedCopies:
    def __init__(self, parsed: Parsed, design: Processes) -> None:
        self._parsed = parsed
        self._design = design

    def of_symbol(self, symbol: Any) -> Runs:
        scope = symbol.parentScope
        if scope.isUninstantiated or getattr(symbol, "isUninstantiated", False):
            return Runs()
        if (body := scope.containingInstance) is None:
            return Runs([""])
        return Runs(path + _indices(symbol, body) for path in self._paths[body] or [""])

    def at(self, path: str, offset: int) -> Runs:
        around = [(start, end) for start, end in self._scopes[path] if start <= offset < end]
        if not around:
            return Runs([""])
        runs = Runs()
        for scope in self._scopes[path][max(around, key=lambda span: (span[0], -span[1]))]:
            is_body = scope in self._paths
            runs.update(self._paths[scope] if is_body else self.of_symbol(scope))
        return runs

    def of_syntax(self, node: Any) -> Runs:
        position = self._parsed.position(node.sourceRange.start)
        return self.at(*position) if position else Runs([""])

    @functools.cached_property
    def _paths(self) -> defaultdict[Any, list[str]]:
        paths = defaultdict(list, {self._design.top.body: [""]})
        for module in self._design.top_down:
            for instance in module.instances:
                symbol = instance.symbol
                step = f"{symbol.name or symbol.arrayName}{_indices(symbol, module.body)}."
                paths[instance.module.body] += [path + step for path in paths[module.body]]
        return paths

    @functools.cached_property
    def _scopes(self) -> defaultdict[str, dict[tuple[int, int], list[Any]]]:
        """What each module's and each generate block's text is elaborated into."""
        scopes: defaultdict[str, dict[tuple[int, int], list[Any]]] = defaultdict(dict)
        for span in module_spans(self._parsed.design).values():
            scopes[span.path][span.start, span.end] = []
        for module in self._design.top_down:
            for scope in (module.body, *module.generate_blocks):
                ends = scope.syntax.sourceRange.start, scope.syntax.sourceRange.end
                first, last = map(self._parsed.position, ends)
                if first and last and first[0] == last[0]:
                    # What a macro expands to has no length, but must hold its own place.
                    offsets = first[1], max(last[1], first[1] + 1)
                    scopes[first[0]].setdefault(offsets, []).append(scope)
        return scopes


def _indices(symbol: Any, body: Any) -> str:
    return "".join(_INDEX.findall(symbol.hierarchicalPath.removeprefix(body.hierarchicalPath)))
