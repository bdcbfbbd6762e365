"""Reads shape files, as spreadsheets and SCALE-Sim write them, and splits them in half."""

import csv
import io
import math
import random
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import read_text
from rtlevolve.tiling.legality import Shape

LARGEST = 2**31 - 1
FEWEST_SHAPES = 4

_PRODUCT = ("m", "n", "k")
_CONVOLUTION = (
    "ifmap height",
    "ifmap width",
    "filter height",
    "filter width",
    "channels",
    "num filter",
    "strides",
)
_SYNONYMS = {
    "layer": "name",
    "layer name": "name",
    "counts": "count",
    "num filters": "num filter",
    "stride": "strides",
}
_READ = {*_PRODUCT, *_CONVOLUTION, "name", "count"}
_NUMBER = re.compile(r"[-+]?\d{1,30}([.,]\d{0,30})?(e[-+]?\d{1,2})?", re.IGNORECASE)


@dataclass(frozen=True)
class Product:
    shape: Shape
    name: str = ""
    count: int = 1


def read_workload(path: str | Path) -> list[Product]:
    """Distinct shapes. Rows with one shape are merged, and their counts added."""
    text = read_text(path)
    for separator in ",;\t| ":
        rows = _rows(text, separator)
        header = next((cells for _, cells in rows if _is_header(_titles(cells))), None)
        if header is not None:
            break
    else:
        fix = "add a header such as: name,m,n,k,count"
        raise InputError("no row names the columns m, n and k", str(path), fix)
    titles = _titles(header)
    if repeated := sorted(title for title in _READ if titles.count(title) > 1):
        raise InputError(f"two columns are called {repeated[0]}", str(path), "rename one")

    merged: dict[Shape, Product] = {}
    for line, cells in rows:
        place = f"{path}:{line}"
        if cells is _UNREADABLE:
            raise InputError(
                "a quoted cell does not end where it should", place, "check the quotes"
            )
        if product := _product(titles, cells, separator, place):
            earlier = merged.get(product.shape, Product(product.shape, count=0))
            name, count = earlier.name or product.name, earlier.count + product.count
            merged[product.shape] = Product(product.shape, name, count)
    if len(merged) < FEWEST_SHAPES:
        raise InputError(
            f"too few distinct shapes to split: it has {len(merged)}, and needs {FEWEST_SHAPES}",
            str(path),
            "add rows: half of the shapes are held out, to judge the heuristic",
        )
    return list(merged.values())


def split(products: Sequence[Product], seed: int) -> tuple[list[Product], list[Product]]:
    """The training half and the held-out half. The order of the rows plays no part."""
    ordered = sorted(products, key=lambda product: product.shape)
    held_out = set(random.Random(seed).sample(ordered, len(ordered) // 2))
    return [p for p in ordered if p not in held_out], [p for p in ordered if p in held_out]


def geometric_mean(values: Sequence[float], products: Sequence[Product]) -> float:
    """A shape weighs as much as its count."""
    logs = (math.log(value) * p.count for value, p in zip(values, products, strict=True))
    return math.exp(math.fsum(logs) / sum(product.count for product in products))


_UNREADABLE: list[str] = []


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Blanking the comments keeps the numbers of the other lines.
    lines = io.StringIO(re.sub(r"(?m)^[ \t]*#(?![,;\t|]).*|[ ]+$", "", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # A quote that is never closed would take in the rest of the file as one cell.
            swallowed = any(
                re.search(rf"\n.*\d{re.escape(separator)}\s*\d", cell) for cell in cells
            )
            yield (
                line,
                _UNREADABLE
                if swallowed
                else [cell.strip().strip("\ufeff\u200b") for cell in cells],
            )
            line = reader.line_num + 1
    except csv.Error:
        yield line, _UNREADABLE


def _titles(cells: list[str]) -> list[str]:
    words = (" ".join(re.findall(r"[^\W_]+", re.sub(r"\(.*\)", "", cell))) for cell in cells)
    return [_SYNONYMS.get(title, title) for title in map(str.lower, words)]


def _is_header(titles: list[str]) -> bool:
    return set(_PRODUCT) <= set(titles) or set(_CONVOLUTION) <= set(titles)


def _product(titles: list[str], cells: list[str], separator: str, place: str) -> Product | None:
    row = dict(zip(titles, cells, strict=False))
    keys = _PRODUCT if set(_PRODUCT) <= set(titles) else _CONVOLUTION
    filled = [cell for cell in cells if cell]
    is_note = len(filled) == 1 and not _NUMBER.fullmatch(filled[0]) and not _holds_sizes(filled[0])
    if not filled or is_note or _titles(cells) == titles:
        return None
    if re.fullmatch(r"(?i)(grand |sub)?(total|sum):?", filled[0]):
        return None
    titled = max(index for index, title in enumerate(titles) if title) + 1
    if any(cell.isdigit() for cell in cells[titled:]):
        fix = "remove any thousands separator, or give the last column a title"
        raise InputError("this row has more numbers than the header has columns", place, fix)
    sizes = {key: _whole(key, row.get(key, ""), separator, place) for key in keys}
    count = _whole("count", row.get("count") or "1", separator, place)
    shape = Shape(**sizes) if keys is _PRODUCT else _lowered(sizes, place)
    return Product(shape, row.get("name", ""), count)


def _holds_sizes(cell: str) -> bool:
    """As a row does that was typed with another separator."""
    return re.search(r"\d+[,;\s|x]+\d+[,;\s|x]+\d+", cell) is not None


def _whole(key: str, cell: str, separator: str, place: str) -> int:
    def refuse(why: str) -> InputError:
        return InputError(f"{key} is {cell[:40]!r}, which {why}", place, "give a whole number")

    if not cell:
        raise InputError(f"{key} is missing", place, "give a whole number, or delete the row")
    digits = re.sub(r"^[='\"]+|['\"]+$", "", unicodedata.normalize("NFKC", cell))
    if grouped := re.fullmatch(r"[1-9]\d{0,2}(([.,' _\u2019])\d{3})(\2\d{3})*", digits):
        # Where commas separate cells, a comma in a number is no decimal sign; so for semicolons.
        if not grouped[3] and grouped[2] in (".," if separator == ";" else "."):
            raise refuse("is a fraction, or has a thousands separator that reads as one")
        digits = digits.replace(grouped[2], "")
    if not _NUMBER.fullmatch(digits):
        raise refuse("is not a number")
    value = Decimal(digits.replace(",", "."))
    if value != value.to_integral_value():
        raise refuse("is a fraction")
    if not 1 <= value <= LARGEST:
        raise refuse("is not positive" if value < 1 else f"is over {LARGEST}")
    return int(value)


def _lowered(layer: Mapping[str, int], place: str) -> Shape:
    """A convolution as a product, with as many output pixels as SCALE-Sim gives it."""
    height, width, filter_height, filter_width, channels, filters, stride = layer.values()
    if filter_height > height or filter_width > width:
        raise InputError("the filter is larger than the feature map", place)
    down, across = (
        -(-room // stride) + 1 for room in (height - filter_height, width - filter_width)
    )
    shape = Shape(down * across, filters, filter_height * filter_width * channels)
    if max(shape) > LARGEST:
        raise InputError(f"this layer has {shape}, and a size may be at most {LARGEST}", place)
    return shape
