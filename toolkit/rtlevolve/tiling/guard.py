"""Clamps a winner's answer, so that its tiles fit for shapes that nobody has tried."""

import ast
from collections.abc import Iterable

from rtlevolve.core.edit import Edit
from rtlevolve.tiling.accelerator import Accelerator
from rtlevolve.tiling.heuristic import Heuristic
from rtlevolve.tiling.legality import Shape
from rtlevolve.tiling.moves import name_the_tiles
from rtlevolve.tiling.outline import FILE, FunctionOutline, returned_names
from rtlevolve.tiling.subset import HeuristicError

_COMMENT = "# Whatever the shape, the tiles are aligned and fit."


def guarded(source: str, accelerator: Accelerator, shapes: Iterable[Shape]) -> str | None:
    """With the same answers for `shapes`; None if the function's form does not allow that."""
    code = FunctionOutline(source.replace(f"    {_COMMENT}\n", ""), accelerator)
    if code.redefinition():
        return None
    if not code.tiles_are_named and (naming := name_the_tiles(code)):
        named = Edit(tuple(naming.replacements), "").apply({FILE: code.source})[FILE]
        code = FunctionOutline(named, accelerator)
    returns = [place.statement for place in code.returns]
    if len(returns) != sum(isinstance(node, ast.Return) for node in ast.walk(code.entry)):
        return None
    if any(returned_names(statement) != code.idioms.tiles for statement in returns):
        return None
    clamp = code.idioms.clamp()
    changes = [code.insert(statement, [_COMMENT, *clamp]) for statement in returns]
    edit = Edit((*code.definitions_for(" ".join(clamp)), *changes), "")
    clamped = edit.apply({FILE: code.source})[FILE]
    try:
        before, after = Heuristic(source, accelerator), Heuristic(clamped, accelerator)
        return clamped if all(before.tiling(s) == after.tiling(s) for s in shapes) else None
    except HeuristicError:
        return None
