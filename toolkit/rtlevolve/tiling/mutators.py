"""The mutators that need no key."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from rtlevolve.core.edit import Edit
from rtlevolve.core.protocols import Proposal, Request
from rtlevolve.tiling.accelerator import Accelerator
from rtlevolve.tiling.legality import Shape
from rtlevolve.tiling.moves import MOVES, Alteration, Draw, name_the_tiles
from rtlevolve.tiling.outline import FILE, FunctionOutline

DRAWS = 16
"""Moves tried for one request."""

_outline = functools.lru_cache(maxsize=64)(FunctionOutline)


@dataclass(frozen=True)
class HeuristicMutator:
    name: str
    """A kind of move: "numeric" or "structural"."""
    accelerator: Accelerator
    shapes: tuple[Shape, ...]
    """The training half."""

    def propose(self, request: Request) -> Sequence[Proposal]:
        code = _outline(request.parent.texts[FILE], self.accelerator)
        first: Proposal = ()
        if not code.tiles_are_named and (naming := name_the_tiles(code)):
            first = (self._edit(code, naming),)
            code = _outline(first[0].apply(request.parent.texts)[FILE], self.accelerator)
        relatives = [_outline(other.texts[FILE], self.accelerator) for other in request.relatives]
        random = Random(f"{request.seed} {request.round} {request.parent.key}")
        draw = Draw(code, random, self.shapes, relatives)
        moves, weights = zip(*MOVES[self.name], strict=True)
        changes = (move(draw) for move in random.choices(moves, weights, k=DRAWS))
        edits = dict.fromkeys(self._edit(code, change) for change in changes if change)
        return [(*first, edit) for edit in edits]

    def _edit(self, code: FunctionOutline, change: Alteration) -> Edit:
        written = " ".join(replacement.text for replacement in change.replacements)
        replacements = (*code.definitions_for(written), *change.replacements)
        return Edit(replacements, change.title, origin=self.name)
