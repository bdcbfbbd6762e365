"""Reads what OpenAI-compatible endpoints send back, in the shapes that they are known to use."""

import contextlib
import email.utils
import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from rtlevolve.core.models import Message, ToolCall
from rtlevolve.core.wording import one_line
from rtlevolve.llm.channel import Reply

_THINKING = re.compile(r"(?s)<think>.*?(</think>|$)")
_WORD = re.compile(r"[A-Za-z]+|\d+")
_SMALLEST_WINDOW = 1024


def reply_of(completion: Any, messages: Sequence[Message], limit: int) -> Reply:
    choice, usage = dig(completion, "choices", 0), dig(completion, "usage")
    content = dig(choice, "message", "content") or dig(choice, "message", "refusal") or ""
    if isinstance(content, list):
        content = "".join(str(dig(part, "text") or "") for part in content)
    prompt, reply, total = (_count(usage, f"{n}_tokens") for n in ("prompt", "completion", "total"))
    # Some endpoints count reasoning only in the total.
    if prompt and total and total - prompt > (reply or 0):
        reply = total - prompt
    cached = _count(usage, "prompt_tokens_details", "cached_tokens")
    cached = cached or _count(usage, "prompt_cache_hit_tokens") or 0
    ended, fault = dig(choice, "finish_reason"), ""
    calls, echo = _calls_in(dig(choice, "message"))
    if ended == "content_filter":
        fault = "the endpoint's content filter withheld a reply"
    elif ended == "length" and not (calls or _THINKING.sub("", str(content)).strip()):
        fault = (
            f"reasoning used all {limit:,} tokens of a reply: raise the model's reply-tokens=, "
            "or lower its reasoning-effort="
        )
    is_cut = prompt is not None and _was_cut(prompt, "\n".join(each.text for each in messages))
    counts = prompt, reply, ended == "length", min(cached, prompt or 0)
    return Reply(str(content), *counts, fault, is_cut, calls, echo)


def _calls_in(message: Any) -> tuple[tuple[ToolCall, ...], str]:
    """With what to send back, since some endpoints sign their reasoning and need it again."""
    calls, echoed, listed = list[ToolCall](), [], dig(message, "tool_calls")
    for each in listed if isinstance(listed, list) else ():
        if not isinstance(each, dict):
            continue
        arguments = dig(each, "function", "arguments") or "{}"
        arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
        name, key = str(dig(each, "function", "name")), str(each.get("id") or f"call_{len(calls)}")
        calls.append(ToolCall(key, name, arguments))
        try:
            json.loads(arguments)
        except (ValueError, RecursionError):
            arguments = "{}"  # Some endpoints refuse a conversation that holds broken JSON.
        function = {"name": name, "arguments": arguments}
        signed = {k: v for k, v in each.items() if k == "extra_content"}
        echoed.append({"id": key, "type": "function", "function": function, **signed})
    if not calls:
        return (), ""
    reasoning = {k: v for k in ("reasoning_content", "reasoning_details") if (v := message.get(k))}
    return tuple(calls), json.dumps({"tool_calls": echoed, **reasoning})


def _was_cut(tokens: int, prompt: str) -> bool:
    """Ollama drops what does not fit its window, and only the count of tokens shows that."""
    if tokens < _SMALLEST_WINDOW - 8:
        return False
    fills_a_window = abs(tokens - round(tokens / _SMALLEST_WINDOW) * _SMALLEST_WINDOW) <= 8
    # A word takes a token at least; with its punctuation, code takes about two.
    return tokens < len(_WORD.findall(prompt)) * (1.3 if fills_a_window else 0.9)


def _count(usage: Any, *keys: str) -> int | None:
    return count if type(count := dig(usage, *keys)) is int and count > 0 else None


def dig(value: Any, *keys: str | int) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def complaint_in(body: str) -> str:
    """One printable line out of an error body of any shape."""
    with contextlib.suppress(ValueError, RecursionError):
        whole = json.loads(body)
        error = (
            dig(whole, "error")
            or dig(whole, 0, "error")
            or dig(whole, "choices", 0, "error")
            or whole
        )
        code = dig(error, "code")
        body = str(dig(error, "message") or dig(error, "detail") or error)
        body += f": {raw}" if (raw := dig(error, "metadata", "raw")) else ""
        body += f" ({code})" if isinstance(code, str) else ""
    return one_line(re.sub(r"<[^<>]*>", " ", body[:4000]), 400) or "no reason given"


def retry_after(headers: Mapping[str, str]) -> float:
    with contextlib.suppress(ValueError, KeyError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with contextlib.suppress(ValueError, KeyError):
        return max(0.0, float(headers["retry-after"]))
    with contextlib.suppress(ValueError, KeyError):
        moment = email.utils.parsedate_to_datetime(headers["retry-after"])
        return max(0.0, moment.timestamp() - time.time())
    return 0.0
