"""Temp folders that go even if this process is killed."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

# Its input closes when its owner dies. Tools that are still ending may write for a moment more.
_SWEEP = 'PATH=$PATH:/bin:/usr/bin; read -r _; rm -rf -- "$1" || { sleep 2; rm -rf -- "$1"; }'


class _SweptFolder:
    """One temp folder for all calls under way, which goes even if this process is killed."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.path: Path | None = None
        self._users = 0
        self._lock = threading.Lock()

    def join(self) -> None:
        with self._lock:
            if not self._users:
                self._make()
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if self.path and not self._users:
                shutil.rmtree(self.path, ignore_errors=True)
                self.path = None
                self._dismiss_sweeper()

    def _make(self) -> None:
        path = unused_scratch_path()
        self._sweeper = subprocess.Popen(
            ["/bin/sh", "-c", _SWEEP, "sweeper", path],
            cwd="/",
            env={"PATH": os.environ.get("PATH", "")},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            path.mkdir(mode=0o700)
        except OSError:
            self._dismiss_sweeper()
            raise
        self.path = path

    def _dismiss_sweeper(self) -> None:
        self._sweeper.kill()
        self._sweeper.communicate()


_swept = _SweptFolder()


@contextlib.contextmanager
def swept_scratch() -> Iterator[None]:
    """Scratch folders made meanwhile go even if this process is killed. Calls may overlap."""
    _swept.join()
    try:
        yield
    finally:
        _swept.leave()


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rtlevolve-", dir=_swept.path) as name:
        yield Path(name)


def unused_scratch_path() -> Path:
    return Path(_swept.path or tempfile.gettempdir(), f"rtlevolve-{uuid.uuid4().hex[:12]}")
