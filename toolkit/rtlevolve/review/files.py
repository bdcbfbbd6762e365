"""Writes files so that a reader sees the old bytes or the new, and never a part."""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

PARTIAL_SUFFIX = ".rtlevolve-partial"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def prepare(path: Path, data: bytes) -> Path:
    """Write `data` beside `path`, with its owner and mode, ready to be renamed over it."""
    partial = path.with_name(f".{sha256(os.fsencode(path.name))[:16]}{PARTIAL_SUFFIX}")
    partial.unlink(missing_ok=True)
    try:
        with partial.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            with contextlib.suppress(PermissionError):
                os.chown(partial, path.stat().st_uid, path.stat().st_gid)
            shutil.copymode(path, partial)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    return partial


def write_whole(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    prepare(path, data).replace(path)


def cause_of(error: OSError) -> str:
    return (error.strerror or "cannot be written").lower()
