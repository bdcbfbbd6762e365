"""Any program as the model: the prompt on its stdin, the reply on its stdout."""

import functools
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from rtlevolve.core.errors import ToolError
from rtlevolve.core.models import Message, ModelUnavailableError
from rtlevolve.core.wording import one_line
from rtlevolve.llm.channel import Reply, redact
from rtlevolve.llm.prompts import as_plain_text
from rtlevolve.llm.tools import Tool
from rtlevolve.tools.process import Finished, run
from rtlevolve.tools.user_command import UserCommand
from rtlevolve.tools.worker import Worker, pack

_PLACE = "--mutator-command"
_MEMORY = 1 << 30


class Command:
    def __init__(self, command: str, seconds: float) -> None:
        self._words = list(UserCommand.parse(_PLACE, command, seconds).words)
        self._seconds = seconds
        self._running: set[Worker] = set()
        self._closed = False
        self._changed = threading.Condition()

    @property
    def destination(self) -> str:
        return f"the program {self._words[0]}, and to wherever that sends it"

    def send(
        self, messages: Sequence[Message], most_tokens: int, tools: Sequence[Tool] = ()
    ) -> Reply:
        # A worker's keeper ends the program and all that it started, however this process ends.
        worker = Worker(pack(None), _MEMORY)
        given = (self._words, Path.cwd(), dict(os.environ), as_plain_text(messages), self._seconds)
        with self._changed:
            self._running.add(worker)
        try:
            call = functools.partial(_run, *given)
            finished = worker.call(call, self._seconds + 60, lambda: self._closed)
        except ToolError as error:
            finished = error.cause
        finally:
            worker.stop()
            with self._changed:
                self._running.remove(worker)
                self._changed.notify_all()
        if isinstance(finished, str):
            raise ModelUnavailableError(finished, _PLACE, billed=True)
        if finished.status != 0:
            last = redact(finished.stderr or finished.stdout).strip().rpartition("\n")[2]
            said = one_line(last, 300)
            cause = f"the program ended with status {finished.status}" + f": {said}" * bool(said)
            raise ModelUnavailableError(cause, _PLACE, billed=True)
        return Reply(redact(finished.stdout))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for worker in self._running:
                worker.interrupt()
            self._changed.wait_for(lambda: not self._running)
            self._closed = False


def _run(
    words: list[str],
    folder: Path,
    environment: Mapping[str, str],
    prompt: str,
    seconds: float,
    _: None,
) -> Finished | str:
    try:
        return run(words, folder, seconds, stdin=prompt, environment=environment, memory=None)
    except ToolError as error:
        return error.cause
