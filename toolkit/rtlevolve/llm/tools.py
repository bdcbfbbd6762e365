"""The workbench's tools, as a model or an agent is told of them, and their arguments."""

from dataclasses import dataclass
from typing import Any, TypeVar

import pydantic
from pydantic import Field

from rtlevolve.core.edit import Json
from rtlevolve.llm.draft import ReplyError
from rtlevolve.llm.outline import RequestedChange, Section


class Arguments(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")


class Inspect(Arguments):
    modules: list[str] = Field([], description="Show only these.")


class SearchReplace(Arguments):
    file: str = Field("", description="Needed only if the lines stand in several files.")
    search: str = Field(description="Lines of the source that match in one place only.")
    replace: str = Field(description="What takes their place. Empty to delete them.")


class StepArguments(Arguments):
    title: str = Field(description="A few words, like a commit subject.")
    why: str = Field("", description="For a reviewer: why it is right, and why it pays.")
    edits: list[SearchReplace] = Field([], description="Applied in order.")
    code: str = Field("", description="Whole modules, or the whole marked block, written anew.")
    hints: str = Field("", description="For the prover, as a JSON object. Seldom needed.")

    def as_section(self) -> Section:
        if not (self.edits or self.code):
            raise ReplyError(f"the step '{self.title}' holds no edits and no code")
        changes = [
            RequestedChange(e.file or None, _lines(e.search), _lines(e.replace)) for e in self.edits
        ]
        code = [(None, _lines(self.code))] * bool(self.code)
        return Section(self.title, why=self.why, hints=self.hints, changes=changes, code=[*code])


class Try(Arguments):
    steps: list[StepArguments] = Field(
        min_length=1,
        description="One idea. Each step edits the text as the step before left it, and must be "
        "right by itself, but need not pay.",
    )


class Back(Arguments):
    to: int = Field(-1, description="A version's number. By default, the one before this.")


class Finish(Arguments):
    advice: str = Field("", description="One line that later attempts should know.")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Arguments]

    @property
    def schema(self) -> dict[str, Any]:
        """With no references, which some endpoints do not follow."""
        whole = self.arguments.model_json_schema()
        inlined: dict[str, Any] = _inlined(whole, whole.pop("$defs", {}))
        return inlined


INSPECT = Tool(
    "inspect",
    "Show the current version: its source, what is known of it, and where its cost lies.",
    Inspect,
)
TRY = Tool(
    "try",
    "Check an edit of the current version, and measure it. The answer gives figures, or the "
    "reason why it failed. An edit that passes becomes the current version, even if it is worse.",
    Try,
)
BACK = Tool("back", "Make another version the current one. No version is ever lost.", Back)
FINISH = Tool("finish", "End this line of work. Its best version is kept.", Finish)
OF_A_LINE = (INSPECT, TRY, BACK, FINISH)

_Read = TypeVar("_Read", bound=Arguments)


def read_arguments(kind: type[_Read], given: Json | str) -> _Read:
    try:
        if isinstance(given, str):
            return kind.model_validate_json(given or "{}")
        return kind.model_validate(given)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the arguments"
        raise ReplyError(f"{place}: {first['msg']}") from None


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n").removesuffix("\n") + "\n" if text else ""


def _inlined(schema: Any, definitions: Json) -> Any:
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {
        key: _inlined(value, definitions)
        for key, value in schema.items()
        if not (key == "title" and isinstance(value, str))
    }
