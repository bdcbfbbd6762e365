"""The instances under a top."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from pyslang import ast

from rtlevolve.hdl.slang import Parsed


@functools.lru_cache(maxsize=4)
def bodies(parsed: Parsed) -> Sequence[tuple[str, Any]]:
    """Each instance's dotted path below the top, and its body. The top comes first."""
    found, pending = [("", parsed.top.body)], [parsed.top.body]
    while pending:
        for member in members(pending.pop()):
            if member.kind == ast.SymbolKind.Instance:
                found.append((member.hierarchicalPath.partition(".")[2], member.body))
                pending.append(member.body)
    return found


def members(scope: Any) -> Iterator[Any]:
    """What a module declares, in its generate and named blocks too, but not in its instances."""
    for member in scope:
        if member.kind == ast.SymbolKind.TransparentMember:
            member = member.wrapped
        if not getattr(member, "isUninstantiated", False):
            yield member
            if member.kind in _SCOPES:
                yield from members(member)


_SCOPES = (
    ast.SymbolKind.GenerateBlock,
    ast.SymbolKind.GenerateBlockArray,
    ast.SymbolKind.InstanceArray,
    ast.SymbolKind.StatementBlock,
)
