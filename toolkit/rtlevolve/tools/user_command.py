"""A command line that the user gave, to be run with arguments of ours and with no shell."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rtlevolve.core.errors import InputError
from rtlevolve.tools.process import Finished, run

_SHELL_OPERATORS = {"&&", "||", "|", ";", ">", ">>", "<", "2>&1", "2>/dev/null", "&"}


@dataclass(frozen=True)
class UserCommand:
    text: str
    words: tuple[str, ...]
    seconds: float
    memory: int | None = None

    @classmethod
    def parse(cls, flag: str, text: str, seconds: float, memory: int | None = None) -> Self:
        try:
            words = [os.path.expanduser(word) for word in shlex.split(text)]  # noqa: PTH111
        except ValueError as error:
            raise InputError(f"cannot read the command: {str(error).lower()}", flag) from None
        if not words:
            raise InputError("the command is empty", flag)
        # A leading assignment may hold a key, so it is not repeated.
        if _SHELL_OPERATORS.intersection(words) or "=" in words[0].partition("/")[0]:
            fix = "put it in a script, or write it as: sh -c '...'"
            raise InputError("the command is not run by a shell", flag, fix)
        if (program := shutil.which(words[0])) is None:
            is_there = os.path.lexists(words[0])
            fix = (
                "name its interpreter, or chmod +x it and write ./"
                if is_there
                else "check its name"
            )
            raise InputError(f"cannot run {words[0]!r}", flag, fix)
        return cls(text, (str(Path(program).absolute()), *words[1:]), seconds, memory)

    def from_anywhere(self) -> Self:
        """With the words that name files here made absolute, so that it runs in another folder."""

        def located(word: str) -> str:
            option, equals, name = word.rpartition("=")
            # A bare word may be a subcommand that happens to share its name with a folder.
            is_path = os.path.isfile(name) or ("/" in name and os.path.isdir(name))  # noqa: PTH112, PTH113
            return f"{option}{equals}{Path(name).absolute()}" if is_path else word

        return type(self)(self.text, tuple(map(located, self.words)), self.seconds, self.memory)

    def run(
        self, arguments: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None
    ) -> Finished:
        command = [*self.words, *arguments]
        return run(command, folder, self.seconds, environment=environment, memory=self.memory)


def last_words(finished: Finished, most: int = 1500) -> str:
    """Why a command failed, as far as its output says."""
    said = (finished.stderr.strip() or finished.stdout.strip())[-most:]
    how = f"status {finished.status}" if finished.status >= 0 else f"signal {-finished.status}"
    return f"ended with {how}: {said}" if said else f"ended with {how}"
