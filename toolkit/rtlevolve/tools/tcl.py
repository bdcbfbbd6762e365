"""Runs a user's Tcl script in a safe interpreter, whose other commands Python supplies."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from rtlevolve.core.errors import InputError, ToolError
from rtlevolve.core.text import read_text
from rtlevolve.tools import process
from rtlevolve.tools.scratch import scratch_folder

Handler = Callable[[str, str, list[str]], str | list[str]]
"""Given the place, name and arguments of a command. An InputError becomes a Tcl error."""

_DRIVER = Path(__file__).with_name("safe.tcl")
_TKINTER = "import sys, tkinter; tkinter.Tcl().evalfile(sys.argv[1])"
_MEMORY = 1 << 30
_WORD_END, _LINE_END = "\x1f", "\x1e"
_UNSAFE = ("cd", "exec", "glob", "load", "open", "pwd", "socket", "after", "vwait", "file")


def run_tcl(
    path: str, handle: Handler, environment: Mapping[str, str], seconds: float
) -> list[str]:
    """Returns the files that were read. `$::env` has `environment`, and then our own."""
    with scratch_folder() as folder:
        script = _Script(path, folder, {**os.environ, **environment})
        shell = ["tclsh"] if shutil.which("tclsh") else [sys.executable, "-I", "-c", _TKINTER]
        command = process.limited([*shell, str(_DRIVER)], folder, process.limits(seconds, _MEMORY))
        pipes = subprocess.PIPE, subprocess.PIPE, subprocess.DEVNULL
        with process.start(command, folder, {}, pipes) as child, process.supervised(child.pid):
            assert child.stdin is not None
            assert child.stdout is not None
            for kind, *words in _messages(child.stdout, path, seconds):
                if kind == "error":
                    raise script.failure(*words[:2])
                if kind == "done" or words[2] == "exit":
                    return list(dict.fromkeys(script.files))
                answer = _WORD_END.join(script.answer(words, handle)).replace("\n", _LINE_END)
                child.stdin.write(answer.encode(errors="replace") + b"\n")
    if script.files:
        raise InputError("Tcl ran out of memory on it", path, "look for a loop that does not end")
    raise ToolError(
        "reading it takes Tcl, and there is neither a tclsh on PATH nor a tkinter in this Python",
        path,
        "install one, as with 'apt-get install tcl'; or give just the clock with --clock-period",
    )


def _messages(stream: IO[bytes], path: str, seconds: float) -> Iterator[list[str]]:
    deadline, pending = time.monotonic() + seconds, b""
    while (left := deadline - time.monotonic()) > 0 and process.is_readable(stream.fileno(), left):
        if not (chunk := os.read(stream.fileno(), 1 << 20)):
            return
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            yield line.decode(errors="replace").replace(_LINE_END, "\n").split(_WORD_END)
    raise InputError(f"it ran past {seconds:g} s", path, "look for a loop that does not end")


class _Script:
    """Tcl reads copies, which are named by their number in `files`."""

    def __init__(self, path: str, folder: Path, environment: Mapping[str, str]) -> None:
        self.files: list[str] = []
        self._path = path
        self._folder = folder
        self._environment = environment
        self._raised: InputError | None = None

    def answer(self, words: Sequence[str], handle: Handler) -> list[str]:
        number, line, name, *arguments = words
        if not self.files:
            return self._copy(self._path)
        file = self.files[int(number)] if number.isdigit() else self._path
        place = f"{file}:{line}"
        try:
            match name, arguments:
                case "source" | "read_sdc", [*_, other]:
                    if (found := _beside(file, other)) is None:
                        raise InputError(f"there is no file '{other}'", place, "check the path")
                    return self._copy(found)
                case "file", ["exists" | "isfile" | "readable", other]:
                    return ["text", str(int(_beside(file, other) is not None))]
                case "file", ["normalize", other]:
                    return ["text", other]
            if name in _UNSAFE:
                fix = "the script is read in a safe interpreter: write the values themselves"
                raise InputError(f"'{name}' is not available", place, fix)
            result = handle(place, name, arguments)
        except InputError as error:
            self._raised = InputError(error.cause, error.place or place, error.fix)
            return ["error", error.cause]
        return ["text", result] if isinstance(result, str) else ["list", *result]

    def failure(self, message: str, trace: str) -> InputError:
        if self._raised and self._raised.cause == message:
            return self._raised
        found = re.search(r'\(file "(\d+)" line (\d+)\)', trace)
        place = f"{self.files[int(found[1])]}:{found[2]}" if found else self._path
        if unset := re.match(r"can't read \"(?:::)?env\((\w+)\)", message):
            return InputError(
                f"the variable {unset[1]} is not set", place, f"export {unset[1]}=..."
            )
        return InputError(
            f"Tcl error: {message.splitlines()[0] if message else ''}", place, "correct the script"
        )

    def _copy(self, path: str) -> list[str]:
        text = read_text(path)
        name = str(len(self.files))
        (self._folder / name).write_text(text, encoding="utf-8")
        self.files.append(path)
        read = set(re.findall(r"env\((\w+)\)", text)) & self._environment.keys()
        return ["script", name, *(word for key in read for word in (key, self._environment[key]))]


def _beside(file: str, name: str) -> str | None:
    places = (os.path.normpath(folder / name) for folder in (Path(file).parent, Path()))
    return next(filter(os.path.isfile, places), None)
