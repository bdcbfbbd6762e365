"""Results kept on disk between runs. A cache that is missing, full or damaged only costs time."""

import contextlib
import functools
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from platformdirs import user_cache_dir

from rtlevolve.core.digest import digest

MOST_BYTES = 512 << 20
_FORMAT = "results-1"
_is_bypassed = ContextVar("is_bypassed", default=False)


def cache_folder() -> Path:
    return Path(os.environ.get("RTLEVOLVE_CACHE") or user_cache_dir("rtlevolve")) / _FORMAT


@contextlib.contextmanager
def bypassed() -> Iterator[None]:
    """Meanwhile nothing is found in the cache, so every tool really runs."""
    token = _is_bypassed.set(True)
    try:
        yield
    finally:
        _is_bypassed.reset(token)


@functools.cache
def code_version(*patterns: str) -> str:
    """What is stored also depends on the code that made it: these files of the package."""
    package = Path(__file__).parents[1]
    found = [sorted(package.glob(pattern)) for pattern in patterns]
    assert all(found), f"no file matches one of {patterns}"
    return digest([path.read_text("utf-8") for paths in found for path in paths])


def fetch(key: str) -> bytes | None:
    if _is_bypassed.get():
        return None
    path = cache_folder() / key
    try:
        data = zlib.decompress(path.read_bytes())
    except (OSError, zlib.error):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return data


def store(key: str, data: bytes) -> None:
    folder = cache_folder()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        handle, name = tempfile.mkstemp(dir=folder)
        try:
            with os.fdopen(handle, "wb") as stream:
                stream.write(zlib.compress(data, 1))
            Path(name).replace(folder / key)
        finally:
            Path(name).unlink(missing_ok=True)
    # Keys are hashes, so this tidies after one write in 256, whichever process makes it.
    if key.endswith("00"):
        trim()


def trim(most_bytes: int = MOST_BYTES) -> None:
    """Drop the entries that were used longest ago."""
    with contextlib.suppress(OSError):
        entries = [(path.stat(), path) for path in cache_folder().iterdir()]
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            most_bytes -= status.st_size
            if most_bytes < 0:
                path.unlink()
