"""Reads text files as people save them, so that they can be written back byte for byte."""

import contextlib
import io
from dataclasses import dataclass
from pathlib import Path

import chardet

from rtlevolve.core.errors import InputError

MOST_BYTES = 64 << 20
# Without "utf-8-sig" and "utf-16", a byte-order mark stays in the text and its order is known.
_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "cp932", "iso8859-1")
_MARK = "\ufeff"


@dataclass(frozen=True)
class TextFile:
    path: str
    text: str
    """Without the byte-order mark, and with line ends as on disk."""
    encoding: str = "utf-8"
    has_mark: bool = False

    def encode(self) -> bytes:
        try:
            return (_MARK * self.has_mark + self.text).encode(self.encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise InputError(f"{self.encoding} has no {character!r}", self.path) from None


def read_bytes(path: str | Path, most: int = MOST_BYTES) -> bytes:
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(most + 1)
    except OSError as error:
        cause = (error.strerror or "cannot be read").lower()
        raise InputError(cause, str(path), "check the path") from None
    if len(data) > most:
        raise InputError(f"the file is over {most >> 20} MiB", str(path), "split it")
    return data


def read_text_file(path: str | Path) -> TextFile:
    return decode(str(path), read_bytes(path))


def read_text(path: str | Path) -> str:
    """With plain line ends, for a file that is never written back."""
    return io.StringIO(read_text_file(path).text, newline=None).read()


def decode(path: str, data: bytes) -> TextFile:
    encoding = chardet.detect(
        data,
        max_bytes=MOST_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding="iso8859-1",
        compat_names=False,
    )["encoding"]
    with contextlib.suppress(UnicodeError):
        if (
            encoding
            and (text := data.decode(encoding)).encode(encoding) == data
            and "\0" not in text
        ):
            return TextFile(path, text.removeprefix(_MARK), encoding, text.startswith(_MARK))
    raise InputError("this is not a text file", path, "check the path, or save the file as UTF-8")


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
