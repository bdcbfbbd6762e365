"""The workbench's tools over the Model Context Protocol."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import Field

from rtlevolve.api import Observer, Settings, job_of
from rtlevolve.cli.apply import applied
from rtlevolve.cli.workbench import reopened, started
from rtlevolve.core.errors import InputError, RtlevolveError, did_you_mean
from rtlevolve.llm import tools
from rtlevolve.llm.draft import ReplyError
from rtlevolve.optimize.workbench.answers import history
from rtlevolve.optimize.workbench.edits import read_given
from rtlevolve.optimize.workbench.opening import settings_of
from rtlevolve.optimize.workbench.session import Workbench
from rtlevolve.optimize.workbench.state import read_state
from rtlevolve.report import summary

_INSTRUCTIONS = (
    "Makes Verilog smaller, faster or lower in power, by edits that are proved equivalent. "
    "Call inspect, then try ideas, then finish. Leave the sources alone: apply writes them."
)


class _Start(tools.Arguments):
    """Nothing here names a program to run."""

    files: list[str] = Field([], description="The sources.")
    file_lists: list[str] = Field([], description="Simulators' file lists.")
    top: str = ""
    include_dirs: list[str] = Field([])
    defines: list[str] = Field([], description="NAME or NAME=VALUE.")
    parameters: list[str] = Field([], description="NAME=VALUE, for the top.")
    objective: str = Field("", description="area, power, both or delay.")
    flow: str = Field("", description="librelane, open or portfolio.")
    liberty: list[str] = Field([])
    max_delay: str = Field("", description="As in +5%, 2ns or none.")
    clock_period: str = ""


class _TryCopies(tools.Arguments):
    files: list[str] = Field(min_length=1, description="Several versions of one file are a chain.")
    title: str = Field(description="A few words, like a commit subject.")
    why: str = Field("", description="For a reviewer: why it is right, and why it pays.")


class _Finish(tools.Arguments):
    version: int = Field(-1, description="By default, the best.")


class _Notes(Observer):
    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, text: str) -> None:
        self.lines.append(text)


class _Session:
    def __init__(self, flags: dict[str, Any]) -> None:
        self._flags = flags
        self._notes = _Notes()
        self._has_told_rules = self._has_begun = False
        # Each call takes the run folder for itself, and changes the working folder.
        self._lock = threading.Lock()
        starting = "Begin anew, on these sources. What is left out comes from rtlevolve.toml."
        finishing = "Write the best version as patches and a report. The sources do not change."
        applying = "Prove the patches of finish again, and write them into the user's sources."
        copies = "As try, for edited copies of the source files."
        self.tools: list[tuple[tools.Tool, Callable[[Any], str]]] = [
            (tools.Tool("start", starting, _Start), self._start),
            (tools.INSPECT, self._inspect),
            (tools.TRY, self._try),
            (tools.Tool("try_copies", copies, _TryCopies), self._try_copies),
            (tools.BACK, self._back),
            (replace(tools.FINISH, description=finishing, arguments=_Finish), self._finish),
            (tools.Tool("apply", applying, tools.Arguments), self._apply),
        ]

    def call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        by_name = {tool.name: (tool, perform) for tool, perform in self.tools}
        with self._lock:
            self._notes, failed = _Notes(), False
            try:
                if name not in by_name:
                    raise InputError(f"there is no tool '{name}'", fix=did_you_mean(name, by_name))
                tool, perform = by_name[name]
                text = perform(tools.read_arguments(tool.arguments, arguments))
            except (RtlevolveError, ReplyError, OSError) as error:
                text, failed = f"error: {error}", True
            content = types.TextContent(type="text", text="\n".join([*self._notes.lines, text]))
        return types.CallToolResult(content=[content], is_error=failed)

    @property
    def _folder(self) -> Path:
        return Path(Settings.load(**self._flags).out)

    def _opened(self) -> contextlib.AbstractContextManager[Workbench]:
        state, is_first, self._has_begun = read_state(self._folder), not self._has_begun, True
        # The folder may hold earlier work on another design than the one that the flags name.
        if state and is_first and (self._flags["files"] or self._flags["file_lists"]):
            is_other = settings_of(job_of(Settings.load(**self._flags))) != state.settings
            state = None if is_other else state
        if state is None:
            return started(self._flags, self._notes, resume=False)
        return reopened(self._folder, self._notes)

    def _start(self, given: _Start) -> str:
        flags = self._flags | {key: value for key, value in given if value}
        with started(flags, self._notes, resume=False) as workbench:
            self._has_told_rules, self._has_begun = False, True
            return "\n".join(history(workbench.state))

    def _inspect(self, given: tools.Inspect) -> str:
        with self._opened() as workbench:
            parts = [
                *([] if self._has_told_rules else [workbench.rules()]),
                workbench.inspect(given.modules),
            ]
        self._has_told_rules = True
        return "\n".join(parts)

    def _try(self, given: tools.Try) -> str:
        with self._opened() as workbench:
            return workbench.attempt([workbench.reader().from_steps(given.steps)]).text

    def _try_copies(self, given: _TryCopies) -> str:
        # Absolute, so that none is `-`: the standard input carries the protocol.
        files = read_given([str(Path(name).absolute()) for name in given.files])
        with self._opened() as workbench:
            return workbench.attempt(
                workbench.reader().from_files(files, given.title, given.why)
            ).text

    def _back(self, given: tools.Back) -> str:
        with self._opened() as workbench:
            return workbench.back(None if given.to == -1 else given.to)

    def _finish(self, given: _Finish) -> str:
        with self._opened() as workbench:
            result = workbench.finish(None if given.version == -1 else given.version)
        patches = (f"{self._folder / patch.file}: {patch.title}" for patch in result.patches)
        lines = [summary.headline(result), *patches, *summary.findings(result), *result.notes]
        return "\n".join([*lines, f"Report: {self._folder / 'report.html'}"])

    def _apply(self, _: tools.Arguments) -> str:
        done = applied(self._folder, note=self._notes.say)
        if done.failed:
            raise InputError(f"nothing was written: {done.failed.describe()}")
        return done.text


def serve(flags: dict[str, Any]) -> None:
    session = _Session(flags)

    async def list_tools(_: Any, __: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool, _ in session.tools])

    async def call_tool(_: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        return await anyio.to_thread.run_sync(session.call, call.name, call.arguments or {})

    server = Server(
        "rtlevolve",
        version=metadata.version("rtlevolve"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (received, sent):
            await server.run(received, sent, server.create_initialization_options())

    anyio.run(run)


def _described(tool: tools.Tool) -> types.Tool:
    hints = types.ToolAnnotations(destructive_hint=tool.name == "apply", open_world_hint=False)
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints
    )
