"""A mutator that is a model: slow, paid for, never the same twice, and open to feedback."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self, runtime_checkable

from rtlevolve.core.candidate import Candidate, Rejected
from rtlevolve.core.errors import RtlevolveError
from rtlevolve.core.protocols import Proposal, Request
from rtlevolve.core.wording import counted

ENDPOINT = "endpoint"
"""The stage of a reply that was lost through no fault of the model's."""
MOST_TURNS = 15
PATIENCE = 4
"""A line of work ends after this many turns in a row without progress."""


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    money: float = 0.0
    estimated: bool = False
    """Some of the tokens were not reported, and were reckoned from the text."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.reply_tokens + other.reply_tokens,
            self.money + other.money,
            self.estimated or other.estimated,
        )

    def describe(self) -> str:
        calls = counted(self.calls, "call")
        tokens = f"{'about ' * self.estimated}{self.tokens:,} tokens"
        return ", ".join([calls, tokens, *[f"cost {self.money:.4f}"] * (self.money > 0)])


@dataclass(frozen=True)
class Price:
    """For a million tokens, in the user's currency."""

    prompt: float = 0.0
    reply: float = 0.0
    cached: float | None = None
    """Of a prompt's tokens that the endpoint had kept. With none, as the others."""

    def usage(
        self, prompt_tokens: int, reply_tokens: int, estimated: bool = False, cached_tokens: int = 0
    ) -> Usage:
        saving = 0 if self.cached is None else cached_tokens * (self.prompt - self.cached)
        money = (prompt_tokens * self.prompt - saving + reply_tokens * self.reply) / 1e6
        return Usage(1, prompt_tokens, reply_tokens, money, estimated)


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON, if the model wrote it well."""


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    answers: str = ""
    """The id of the call whose result it is."""
    echo: str = ""
    """As JSON: the calls and the reasoning behind them, which an endpoint wants back."""


@dataclass(frozen=True)
class Version:
    candidate: Candidate
    parent: int | None


@dataclass(frozen=True)
class Line:
    """One model's line of work: the member that it began on, and what it has made since."""

    versions: tuple[Version, ...]
    current: int = 0

    @classmethod
    def of(cls, start: Candidate) -> Self:
        return cls((Version(start, None),))

    @property
    def head(self) -> Candidate:
        return self.versions[self.current].candidate


@dataclass(frozen=True)
class Question:
    """A prompt that is ready to send, and the most that it can cost."""

    request: Request
    messages: tuple[Message, ...]
    prompt_tokens: int
    reply_tokens: int
    price: Price
    line: Line
    with_tools: bool


@dataclass(frozen=True)
class Answer:
    messages: tuple[Message, ...]
    """The conversation, ending with the reply."""
    usage: Usage
    proposals: tuple[Proposal, ...] = ()
    problem: Rejected | None = None
    """Why the reply could not be made into edits."""
    advice: str = ""
    """What the model would have later prompts say."""
    notice: str = ""
    """For the user: what the endpoint or its settings did to this call."""
    on: int = 0
    """The version of its line that the proposals edit."""
    went_back: bool = False
    inspects: tuple[str, ...] | None = None
    finished: bool = False


@dataclass(frozen=True)
class Feedback:
    """What came of one edit of a reply."""

    title: str
    rejection: Rejected | None
    version: int | None = None
    """In its line, if it was accepted."""
    objection: str = ""
    """Why the last check then refused it."""


class ModelError(RtlevolveError):
    """Asking again will not help: a bad key, an unknown model, a quota that is used up."""

    exit_code = 2


class ModelUnavailableError(RtlevolveError):
    """Asking again later may help."""

    exit_code = 4

    def __init__(self, cause: str, place: str, wait: float = 0.0, billed: bool = False) -> None:
        super().__init__(cause, place)
        self.wait = wait
        """Seconds that the endpoint asked us to hold off for."""
        self.billed = billed
        """The model may have worked on it, so its tokens count toward the caps."""


@runtime_checkable
class ModelMutator(Protocol):
    """Runs on threads beside the engine, so that its key never goes to a worker."""

    @property
    def name(self) -> str: ...

    @property
    def weight(self) -> float:
        """Its share of the calls, until results say otherwise."""

    def prepare(self, request: Request) -> Question:
        """Sends nothing."""

    def follow_up(
        self, request: Request, line: Line, answer: Answer, feedback: Sequence[Feedback]
    ) -> Question:
        """The next turn of a line of work, with what came of the last."""

    def ask(self, question: Question) -> Answer:
        """One call. Raises ModelError or ModelUnavailableError."""

    def close(self) -> None:
        """End the calls that are under way."""
