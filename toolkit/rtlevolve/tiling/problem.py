"""Reads and checks all that a tiling run is given, before any search."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError
from rtlevolve.core.text import read_text
from rtlevolve.tiling.accelerator import Accelerator, read_accelerator
from rtlevolve.tiling.heuristic import Heuristic
from rtlevolve.tiling.idioms import default_heuristic
from rtlevolve.tiling.measure import Kernel
from rtlevolve.tiling.outline import FunctionOutline
from rtlevolve.tiling.subset import HeuristicError
from rtlevolve.tiling.workload import Product, read_workload, split


@dataclass(frozen=True)
class TilingProblem:
    accelerator: Accelerator
    training: tuple[Product, ...]
    holdout: tuple[Product, ...]
    start: str
    """The source of the heuristic to beat. It is legal for every shape."""
    inputs: tuple[str, ...] = ()
    start_is_default: bool = True
    kernel: Kernel | None = None
    """If given, costs are measured and not modelled."""
    task: str = ""
    """The user's words to the model."""

    def identity(self) -> Json:
        """What must be the same for a run to be resumed."""
        return {
            "accelerator": self.accelerator.model_dump(),
            "training shapes": [[*product.shape, product.count] for product in self.training],
            "--measure": self.kernel.command.text if self.kernel else None,
        }


def load_problem(
    shapes: str | Path,
    accelerator_file: str | None,
    start_file: str | None,
    seed: int,
    kernel: Kernel | None = None,
    task: str = "",
) -> TilingProblem:
    products = read_workload(shapes)
    accelerator = read_accelerator(accelerator_file) if accelerator_file else Accelerator()
    if start_file:
        start = _read_start(start_file, accelerator, products)
    else:
        start = default_heuristic(accelerator)
    training, holdout = map(tuple, split(products, seed))
    inputs = tuple(str(path) for path in (shapes, accelerator_file, start_file) if path)
    return TilingProblem(
        accelerator, training, holdout, start, inputs, not start_file, kernel, task
    )


def _read_start(path: str, accelerator: Accelerator, products: Sequence[Product]) -> str:
    source = read_text(path).rstrip("\n") + "\n"
    try:
        heuristic = Heuristic(source, accelerator)
        for product in products:
            heuristic.tiling(product.shape)
    except HeuristicError as error:
        place = f"{path}:{error.line}" if error.line else path
        fix = "mend it, or leave out --start to begin from the default heuristic"
        raise InputError(error.cause, place, fix) from None
    if found := FunctionOutline(source, accelerator).redefinition():
        line, name = found
        cause = f"the search writes code that needs '{name}' to have its own meaning"
        fix = "rename yours, or define it as the default heuristic for this accelerator does"
        raise InputError(cause, f"{path}:{line}", fix)
    return source
