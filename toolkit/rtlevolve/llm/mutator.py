"""A model on a line of work: it inspects, tries, goes back and finishes, by tools or in text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rtlevolve.core.candidate import Rejected
from rtlevolve.core.errors import InputError
from rtlevolve.core.models import (
    ENDPOINT,
    Answer,
    Feedback,
    Line,
    Message,
    ModelUnavailableError,
    Price,
    Question,
    Usage,
)
from rtlevolve.core.protocols import Request
from rtlevolve.core.wording import one_line
from rtlevolve.llm import tools
from rtlevolve.llm.briefing import Briefing
from rtlevolve.llm.channel import Channel, NoToolsError, PromptTooLongError, Reply, most_tokens_in
from rtlevolve.llm.draft import ReplyError
from rtlevolve.llm.outline import outline
from rtlevolve.llm.prompts import Prompter
from rtlevolve.llm.replies import ParsedReply, ReplyReader
from rtlevolve.llm.spec import ModelSpec

MOST_SOURCE_CHARS = 48_000
"""Characters of source in one prompt, until the model says that this is too much."""
_LEAST_CHARS = 1_500
_AT_ONCE = 0.001


@dataclass
class LanguageModel:
    name: str
    channel: Channel
    briefing: Briefing
    prompter: Prompter
    weight: float = 1.0
    price: Price = field(default_factory=Price)
    reply_tokens: int = ModelSpec.reply_tokens
    offers_tools: bool = False
    """Until the endpoint refuses them, or the model's first reply ignores them."""
    _has_called: bool = field(default=False, init=False)
    _most_chars: int = field(default=MOST_SOURCE_CHARS, init=False)

    def prepare(self, request: Request) -> Question:
        with_tools = self.offers_tools
        messages = self.prompter.first_turn(request, self._most_chars, with_tools=with_tools)
        return self._question(request, Line.of(request.parent), messages, with_tools=with_tools)

    def follow_up(
        self, request: Request, line: Line, answer: Answer, feedback: Sequence[Feedback]
    ) -> Question:
        earlier = answer.messages
        with_tools = self.offers_tools and any(message.calls for message in earlier)
        outcome = self.prompter.outcome(line, feedback, with_tools=with_tools)
        if with_tools:
            results = self._results(request, earlier[-1], outcome)
            return self._question(request, line, (*earlier, *results), with_tools=True)
        # With no tools, the source that a prompt shows is always the one that edits apply to.
        try:
            prompter = self.prompter.showing(answer.inspects or ())
            system, user = prompter.first_turn(request, self._most_chars, outcome=outcome)
        except InputError as error:
            outcome += f"\n{error}\n"
            system, user = self.prompter.first_turn(request, self._most_chars, outcome=outcome)
        has_moved = answer.inspects is not None or any(f.version is not None for f in feedback)
        if has_moved or answer.went_back or system != earlier[0]:
            return self._question(request, line, (system, user), with_tools=False)
        return self._question(request, line, (*earlier, Message("user", outcome)), with_tools=False)

    def ask(self, question: Question) -> Answer:
        most_chars, is_first = self._most_chars, len(question.messages) == 2
        unmoved = Answer(question.messages, Usage(calls=1), on=question.line.current)
        try:
            offered = tools.OF_A_LINE if question.with_tools else ()
            reply = self.channel.send(question.messages, question.reply_tokens, offered)
        except NoToolsError as error:
            self.offers_tools = False
            cause = "its endpoint takes no tools, so edits are asked for as text"
            raise ModelUnavailableError(cause, error.place, _AT_ONCE) from None
        except PromptTooLongError as error:
            if not is_first:
                return replace(unmoved, finished=True)
            focus = self.prompter.brief(question.request, most_chars).focus
            if (
                shown := min(most_chars, sum(part.end - part.start for part in focus))
            ) <= _LEAST_CHARS:
                raise
            self._most_chars = shown // 2
            cause = "the prompt was too long, so it will show less of the source"
            raise ModelUnavailableError(cause, error.place, _AT_ONCE) from None
        written = reply.text + "".join(call.arguments for call in reply.calls)
        usage = self.price.usage(
            reply.prompt_tokens or question.prompt_tokens,
            reply.reply_tokens or most_tokens_in(written),
            estimated=not reply.prompt_tokens or (not reply.reply_tokens and bool(written)),
            cached_tokens=reply.cached_tokens,
        )
        notice = reply.fault
        if reply.prompt_was_cut:
            self._most_chars = max(most_chars // 2, _LEAST_CHARS)
            notice = (
                f"the endpoint read only {reply.prompt_tokens:,} tokens of the prompt: raise its "
                "context length, which for Ollama is OLLAMA_CONTEXT_LENGTH"
            )
        self._has_called |= bool(reply.calls)
        if written and not (self._has_called or reply.cut_off):
            self.offers_tools = False
        # Some endpoints refuse an empty turn, or half of a surrogate pair, in the next turn.
        said = reply.text.encode(errors="replace").decode() or "(nothing)" * (not reply.calls)
        messages = (*question.messages, Message("assistant", said, reply.calls, echo=reply.echo))
        read = self._read_calls if reply.calls else self._read_text
        answer = read(replace(unmoved, messages=messages, usage=usage), question, reply, most_chars)
        problem = Rejected(ENDPOINT, notice) if notice and not answer.proposals else answer.problem
        return replace(answer, problem=problem, notice=notice)

    def close(self) -> None:
        self.channel.close()

    def _read_text(
        self, answer: Answer, question: Question, reply: Reply, most_chars: int
    ) -> Answer:
        parts = outline(reply.text)
        try:
            answer = answer if parts.back is None else _gone_back(answer, question.line, parts.back)
        except ReplyError as error:
            return replace(answer, problem=Rejected("reply", str(error)))
        reading = self._reader(question, answer.on, most_chars).read(reply.text, reply.cut_off)
        # Among tools, plain words are a model's way to say that it has done.
        is_summary = question.with_tools and self._has_called and reading.holds_nothing
        finished = parts.finished or is_summary
        if reading.holds_nothing and (finished or answer.went_back or parts.inspects is not None):
            reading = ParsedReply((), None, reading.advice)
        return replace(
            answer,
            proposals=reading.proposals,
            problem=reading.problem,
            advice=reading.advice,
            inspects=parts.inspects,
            finished=finished,
        )

    def _read_calls(
        self, answer: Answer, question: Question, reply: Reply, most_chars: int
    ) -> Answer:
        problems = []
        for call in reply.calls:
            try:
                match call.name:
                    case tools.TRY.name:
                        steps = tools.read_arguments(tools.Try, call.arguments).steps
                        reader = self._reader(question, answer.on, most_chars)
                        proposal = reader.chain([step.as_section() for step in steps])
                        answer = replace(answer, proposals=(*answer.proposals, proposal))
                    case tools.BACK.name if answer.proposals:
                        raise ReplyError("it cannot follow a try in one reply")
                    case tools.BACK.name:
                        to = tools.read_arguments(tools.Back, call.arguments).to
                        answer = _gone_back(answer, question.line, to)
                    case tools.INSPECT.name:
                        modules = tools.read_arguments(tools.Inspect, call.arguments).modules
                        answer = replace(answer, inspects=tuple(modules))
                    case tools.FINISH.name:
                        advice = tools.read_arguments(tools.Finish, call.arguments).advice
                        answer = replace(answer, finished=True, advice=one_line(advice, 300))
                    case _:
                        raise ReplyError("there is no such tool")
            except ReplyError as error:
                cause = "the reply was cut off at its length limit" if reply.cut_off else error
                problems.append(f"in the call of {call.name[:40]}, {cause}")
        return replace(answer, problem=Rejected("reply", "; ".join(problems)) if problems else None)

    def _results(self, request: Request, last: Message, outcome: str) -> list[Message]:
        """Each call must have one. The last tells what came of them all."""
        texts = [
            self._inspected(request, call.arguments) if call.name == tools.INSPECT.name else ""
            for call in last.calls
        ]
        if not texts:
            return [Message("user", outcome)]
        texts[-1] = f"{texts[-1]}\n{outcome}".lstrip()
        return [
            Message("tool", text or "See the last result.", answers=call.id)
            for call, text in zip(last.calls, texts, strict=True)
        ]

    def _inspected(self, request: Request, arguments: str) -> str:
        try:
            prompter = self.prompter.showing(tools.read_arguments(tools.Inspect, arguments).modules)
            return prompter.render("inspect.md", request, self._most_chars)
        except (ReplyError, InputError) as error:
            return str(error)

    def _reader(self, question: Question, on: int, most_chars: int) -> ReplyReader:
        request = replace(question.request, parent=question.line.versions[on].candidate)
        focus = self.prompter.brief(request, most_chars).focus
        return ReplyReader(self.briefing, request.parent.texts, focus, self.name)

    def _question(
        self, request: Request, line: Line, messages: tuple[Message, ...], *, with_tools: bool
    ) -> Question:
        sent = [message.text + message.echo for message in messages]
        sent += [f"{tool.description}{tool.schema}" for tool in tools.OF_A_LINE if with_tools]
        limits = most_tokens_in(*sent), self.reply_tokens, self.price
        return Question(request, messages, *limits, line, with_tools)


def _gone_back(answer: Answer, line: Line, to: int) -> Answer:
    number = line.versions[answer.on].parent if to == -1 else to
    if number is None or not 0 <= number < len(line.versions):
        raise ReplyError(f"the versions to go back to are 0 to {len(line.versions) - 1}")
    return replace(answer, on=number, went_back=True)
