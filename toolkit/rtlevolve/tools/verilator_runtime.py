"""Most of a Verilator build is its own runtime, which is the same for every model."""

import contextlib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from rtlevolve.core.digest import digest
from rtlevolve.tools import cache
from rtlevolve.tools.process import run
from rtlevolve.tools.simulators import SIMULATORS, compiler

_packed: dict[str, bytes] = {}


@contextlib.contextmanager
def reusing_runtime(folder: Path, *options: object) -> Iterator[None]:
    """Goes round `make`, since the objects must be newer than the makefile that Verilator writes.

    `options` are whatever decides how the runtime is compiled.
    """
    tools = SIMULATORS["verilator"].version(), run([compiler(), "-v"], folder, 60).output
    key = digest("verilator runtime", tools, options)
    if runtime := _packed.get(key) or cache.fetch(key):
        zipfile.ZipFile(io.BytesIO(runtime)).extractall(folder / "obj")
    yield
    if not runtime and (objects := list(folder.glob("obj/verilated*.o"))):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for path in objects:
                archive.write(path, path.name)
        _packed[key] = packed.getvalue()
        cache.store(key, _packed[key])
