"""The accelerator that products are tiled for, and the file that describes it."""

import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rtlevolve.core.errors import InputError, did_you_mean
from rtlevolve.core.text import read_text

M, N, K = range(3)
BUFFERS = (("input_buffer", M, K), ("weight_buffer", K, N), ("output_buffer", M, N))
"""Each buffer's key, and the two dimensions of the tile that it holds."""

_AXES = {"ws": (K, N, M), "os": (M, N, K), "is": (K, M, N)}

_Side = Annotated[int, Field(ge=1, le=1 << 16)]
_Bytes = Annotated[int, Field(ge=1, le=1 << 40)]
_Bits = Annotated[int, Field(ge=1, le=128)]


class Accelerator(BaseModel):
    """Computes C[m, n] = A[m, k] B[k, n]. The defaults are rtl/matmul_unit.v at 64 x 64."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    version: Literal[1] = 1
    rows: _Side = 64
    cols: _Side = 64
    dataflow: Literal["ws", "os", "is"] = "ws"
    stream_multiple: _Side = 1
    input_buffer: _Bytes = 256 << 10
    weight_buffer: _Bytes = 256 << 10
    output_buffer: _Bytes = 512 << 10
    bandwidth: Annotated[float, Field(ge=1e-3, le=1e9)] = 32.0
    latency: Annotated[int, Field(ge=0, le=1 << 30)] = 100
    input_bits: _Bits = 8
    weight_bits: _Bits = 8
    accumulator_bits: _Bits = 32
    output_bits: _Bits = 8
    spill: bool = False

    @property
    def axes(self) -> tuple[int, int, int]:
        """The dimensions that lie along the array's rows, along its columns, and in time."""
        return _AXES[self.dataflow]

    @cached_property
    def steps(self) -> tuple[int, int, int]:
        """What tm, tn and tk must each be a multiple of."""
        step = dict(zip(self.axes, (self.rows, self.cols, self.stream_multiple), strict=True))
        return step[M], step[N], step[K]

    @cached_property
    def rooms(self) -> tuple[int, int, int]:
        """Elements in one tile of A, B and C: half a buffer, as the other half is in transfer."""
        return (
            self.input_buffer * 4 // self.input_bits,
            self.weight_buffer * 4 // self.weight_bits,
            self.output_buffer * 4 // self.accumulator_bits,
        )

    @property
    def fold_overhead(self) -> int:
        """Cycles to load the stationary operand, if there is one, and to fill and drain."""
        preload = 0 if self.dataflow == "os" else self.rows
        return preload + self.rows + self.cols - 2

    def describe(self) -> str:
        stationary = {"ws": "weight", "os": "output", "is": "input"}[self.dataflow]
        return f"{self.rows} x {self.cols} {stationary}-stationary array"

    @model_validator(mode="after")
    def _holds_the_smallest_tile(self) -> Self:
        widths = (self.input_bits, self.weight_bits, self.accumulator_bits)
        for (key, first, second), room, bits in zip(BUFFERS, self.rooms, widths, strict=True):
            height, width = self.steps[first], self.steps[second]
            if height * width > room:
                raise ValueError(
                    f"{key} = {getattr(self, key)} is too small for any tile: two of "
                    f"{height} x {width} take {-(-height * width * bits // 4)} bytes"
                )
        return self


def read_accelerator(path: str | Path) -> Accelerator:
    text = read_text(path)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not TOML: {error}", str(path)) from None
    if not table:
        raise InputError("the file sets no key", str(path), "leave it out to use the default")
    if isinstance(dataflow := table.get("dataflow"), str):
        table["dataflow"] = dataflow.strip().lower()
    try:
        return Accelerator.model_validate(table)
    except ValidationError as error:
        problem = error.errors()[0]
    if not problem["loc"]:
        raise InputError(str(problem["ctx"]["error"]), str(path), "buffer sizes are in bytes")
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        fix = did_you_mean(key, Accelerator.model_fields)
        raise InputError(f"unknown key {key!r}", str(path), fix)
    expected = problem["msg"].replace("Input", "it", 1)
    raise InputError(f"{key} is {problem['input']!r:.60}, but {expected}", str(path))
