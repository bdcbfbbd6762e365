"""Reads text files as people save them, so that they can be written back byte for byte."""

import codecs
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core.errors import InputError

MOST_BYTES = 64 << 20
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True)
class TextFile:
    path: str
    text: str
    """Without the byte-order mark, and with line ends as on disk."""
    encoding: str = "utf-8"
    has_mark: bool = False

    def encode(self) -> bytes:
        try:
            return ("\ufeff" * self.has_mark + self.text).encode(self.encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise InputError(f"{self.encoding} has no {character!r}", self.path) from None


def read_text_file(path: str | Path) -> TextFile:
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except OSError as error:
        cause = (error.strerror or "cannot be read").lower()
        raise InputError(cause, str(path), "check the path") from None
    if len(data) > MOST_BYTES:
        raise InputError(f"the file is over {MOST_BYTES >> 20} MiB", str(path), "split it")
    return decode(str(path), data)


def decode(path: str, data: bytes) -> TextFile:
    for mark, encoding in _MARKS:
        if data.startswith(mark) and (text := _exactly(data[len(mark) :], encoding)) is not None:
            return TextFile(path, text, encoding, has_mark=True)
    if b"\0" in data:
        encoding = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
        text = _exactly(data, encoding)
        if text is None or "\0" in text or "\n" not in text:
            raise InputError("this is not a text file", path, "check the path")
        return TextFile(path, text, encoding)
    if (text := _exactly(data, "utf-8")) is not None:
        return TextFile(path, text)
    # Most Latin-1 text is valid Shift-JIS too, but only Japanese decodes to kana.
    text = _exactly(data, "cp932")
    if text is not None and any("\u3041" <= character <= "\u30ff" for character in text):
        return TextFile(path, text, "cp932")
    return TextFile(path, data.decode("latin-1"), "latin-1")


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _exactly(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return None
    return text if text.encode(encoding) == data else None
