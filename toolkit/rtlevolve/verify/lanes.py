"""Where a piece of text runs: not at all in a generate branch that is not taken, or many times."""

import re
from collections import Counter, defaultdict
from typing import Any

from rtlevolve.verify.processes import Processes

_INDEX = re.compile(r"\[-?\d+\]")

Runs = Counter[str]
"""Instances, by the indices of the generate loops around the text. Labels are free to change."""


class Lanes:
    def __init__(self, design: Processes) -> None:
        self._copies = Counter({design.top.body: 1})
        self._by_text: defaultdict[object, Runs] = defaultdict(Counter)
        for module in design.top_down:
            for instance in module.instances:
                self._copies[instance.module.body] += self._copies[module.body]
            self._by_text[_span(module.body.syntax)][""] += self._copies[module.body]
            for block in module.generate_blocks:
                runs = Runs() if block.isUninstantiated else self.of_symbol(block)
                self._by_text[_span(block.syntax)].update(runs)

    def of_symbol(self, symbol: Any) -> Runs:
        scope = symbol.parentScope
        if scope.isUninstantiated:
            return Runs()
        if (body := scope.containingInstance) is None:
            return Runs({"": 1})
        path = symbol.hierarchicalPath.removeprefix(body.hierarchicalPath)
        return Runs({"".join(_INDEX.findall(path)): self._copies[body] or 1})

    def of_syntax(self, node: Any) -> Runs:
        while node is not None and _span(node) not in self._by_text:
            node = node.parent
        return Runs({"": 1}) if node is None else self._by_text[_span(node)]


def _span(node: Any) -> object:
    start, end = node.sourceRange.start, node.sourceRange.end
    return node.kind, start.buffer.id, start.offset, end.offset
