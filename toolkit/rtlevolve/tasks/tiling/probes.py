"""Made-up shapes, which test a heuristic's legality and play no part in its cost."""

import functools
import itertools
import re
from collections.abc import Iterator
from random import Random

from rtlevolve.tasks.tiling.accelerator import Accelerator
from rtlevolve.tasks.tiling.legality import Shape

_HUGE = 1_000_003


def probe_shapes(source: str, accelerator: Accelerator) -> Iterator[Shape]:
    yield from _spread(accelerator)
    # A threshold that is a little too generous fails only at the sizes next to it.
    numbers = {int(digits) for digits in re.findall(r"[<>]=? *(\d{1,9})\b", source)}
    for size in sorted({number + offset for number in numbers for offset in (-1, 0, 1)} - {-1, 0}):
        for a, b in itertools.product((1, _HUGE), repeat=2):
            yield from (Shape(size, a, b), Shape(a, size, b), Shape(a, b, size))


@functools.cache
def _spread(accelerator: Accelerator) -> tuple[Shape, ...]:
    """From single elements to far beyond the buffers."""
    corners = itertools.product(*((1, 3 * step + 1, _HUGE) for step in accelerator.steps))
    random = Random(0)
    scattered = ([round(2 ** random.uniform(0, 15)) for _ in "mnk"] for _ in range(200))
    return tuple(Shape(*sizes) for sizes in (*corners, *scattered))
