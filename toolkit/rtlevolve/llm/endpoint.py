"""A model behind an OpenAI-compatible endpoint, with every way in which one is known to fail."""

import ipaddress
import json
import math
import re
import urllib.request
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from rtlevolve.core.errors import InputError, RtlevolveError
from rtlevolve.core.models import Message, ModelError, ModelUnavailableError
from rtlevolve.llm.channel import NoToolsError, PromptTooLongError, Reply, redact
from rtlevolve.llm.completions import complaint_in, dig, reply_of, retry_after
from rtlevolve.llm.tools import Tool

_CONNECT_SECONDS = 10.0
_LEAST_REPLY_LIMIT = 512
_SHORTEST_KEY = 8
_TRANSIENT = (408, 409, 425, 429)
_NO_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance|insufficient (credit|balance)", re.I
)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|too many tokens", re.I)
_REPLY_LIMIT = re.compile(
    r"max_(completion_|new_)?tokens|(in|for) the completion|[1-9]\d* output tokens"
)
_FILTERED = re.compile(
    r"content[ _](filter|policy|management)|invalid_prompt|flagged|moderation", re.I
)
_NO_TOOLS = re.compile(r"\btools?\b|tool_choice|tool_call|function[ _]call", re.I)
_BAD_KEY = re.compile(r"invalid[ _]api[ _]key|incorrect api key|api key not valid", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|model\b.*(not found|does not exist)|not a valid model", re.I
)


class Endpoint:
    def __init__(
        self,
        model: str,
        url: str,
        key: str,
        key_name: str,
        seconds: float,
        temperature: float | None = None,
        reasoning_effort: str | None = None,
    ) -> None:
        try:
            parts = urlsplit(url)
            host, _ = parts.hostname, parts.port
        except ValueError:
            host = None
        if not host or parts.scheme not in ("http", "https") or re.search(r"\s", url):
            fix = "give a URL such as http://127.0.0.1:8080/v1"
            raise InputError("the base URL is not an http or https address", fix=fix)
        if not re.fullmatch(r"[!-~]*", key):
            raise InputError(f"{key_name} holds characters that no key has", fix="set it again")
        self._model = model
        self._key_name = key_name
        self._has_key = bool(key)
        query = dict(parse_qsl(parts.query))
        secrets = (key, parts.password or "", *query.values())
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_KEY]
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self._url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self._is_local = _is_loopback(host)
        self._seconds = seconds
        given = {"temperature": temperature, "reasoning_effort": reasoning_effort}
        self._options = {name: value for name, value in given.items() if value is not None}
        self._limit_name = "max_tokens"
        self._limit = math.inf
        # Those headers name an account with OpenAI, which is no other endpoint's business.
        unsent = () if host == "api.openai.com" else ("OpenAI-Organization", "OpenAI-Project")
        self._client = openai.OpenAI(
            base_url=f"{parts.scheme}://{parts.netloc}{path}",
            api_key=key or "none",
            default_query=query,
            default_headers=dict.fromkeys(unsent, cast(str, openai.omit)),
            timeout=httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
            # The search makes the retries, and counts them.
            max_retries=0,
            http_client=_connection(is_local=self._is_local),
        )

    @property
    def destination(self) -> str:
        if self._is_local:
            return f"{self._model} at {self._url} (this machine)"
        return f"{self._model} at {self._url}" + " (not encrypted)" * self._url.startswith("http:")

    def send(
        self, messages: Sequence[Message], most_tokens: int, tools: Sequence[Tool] = ()
    ) -> Reply:
        earlier_limit = self._limit
        while True:
            limit = int(min(most_tokens, self._limit))
            sent: dict[str, Any] = {**self._options, self._limit_name: limit}
            sent |= {"tools": list(map(_offer, tools))} if tools else {}
            status, headers, body = self._post(messages, sent)
            if status == 200:
                return self._read(body, messages, limit)
            complaint = complaint_in(body)
            if status in (400, 403, 422, 451) and _FILTERED.search(complaint):
                return _filtered(complaint)
            if tools and status in (400, 404, 422, 500, 501) and _NO_TOOLS.search(complaint):
                raise NoToolsError(complaint, self._url)
            if status not in (400, 422) or not self._adapt(complaint, sent, limit):
                self._limit = earlier_limit
                raise self._refusal(status, complaint, retry_after(headers))

    def close(self) -> None:
        self._client.close()

    def _post(
        self, messages: Sequence[Message], options: dict[str, Any]
    ) -> tuple[int, Mapping[str, str], str]:
        listed: Any = list(map(_as_sent, messages))
        create = self._client.chat.completions.with_raw_response.create
        try:
            response = create(model=self._model, messages=listed, extra_body=options).http_response
        except openai.APIStatusError as error:
            response = error.response
        # A RuntimeError comes from a client that was closed, as a run ends.
        except (openai.APIConnectionError, httpx2.InvalidURL, UnicodeError, RuntimeError) as error:
            raise self._lost(error.__cause__ or error) from None
        return response.status_code, response.headers, redact(response.text, self._secrets)

    def _lost(self, error: BaseException) -> RtlevolveError:
        if isinstance(error, httpx2.ReadTimeout | httpx2.WriteTimeout):
            cause = f"no reply within {self._seconds:g} s"
            return ModelUnavailableError(cause, self._url, billed=True)
        cause = redact(str(error), self._secrets)
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            fix = "name your organisation's CA bundle in SSL_CERT_FILE"
            return ModelError("its certificate is not trusted", self._url, fix)
        proxies = urllib.request.getproxies().keys() & {"http", "https", "all"}
        way = " through the proxy" * bool(proxies and not self._is_local)
        return ModelUnavailableError(f"the connection{way} failed: {cause}", self._url)

    def _adapt(self, complaint: str, sent: dict[str, Any], limit: int) -> bool:
        """Reasoning models refuse `temperature` and `max_tokens`; small windows, a high limit."""
        if "temperature" in complaint and "temperature" in sent:
            self._options = {k: v for k, v in self._options.items() if k != "temperature"}
        elif "max_tokens" in sent and re.search(
            r"(?is)(unsupported|not supported).*max_|max_tokens.*(unsupported|not supported)",
            complaint,
        ):
            self._limit_name = "max_completion_tokens"
        elif _REPLY_LIMIT.search(complaint) and limit > _LEAST_REPLY_LIMIT:
            window = re.search(r"context (?:length|window) is (\d+)", complaint)
            lower = min(limit, int(window[1]) if window else limit) // 2
            self._limit = min(self._limit, max(lower, _LEAST_REPLY_LIMIT))
        else:
            return False
        return True

    def _refusal(self, status: int, complaint: str, wait: float = 0.0) -> RtlevolveError:
        if status == 401 or _BAD_KEY.search(complaint):
            # Such a complaint often quotes a part of the key.
            cause = "the key was refused" if self._has_key else "the endpoint asks for a key"
            return ModelError(cause, self._url, f"set {self._key_name} to a valid key")
        if status == 402 or _NO_QUOTA.search(complaint):
            return ModelError(f"the quota is used up: {complaint}", self._url, "add credit")
        if status in _TRANSIENT or status >= 500:
            wait = max(wait, 0.001) if status == 429 else wait
            return ModelUnavailableError(f"status {status}: {complaint}", self._url, wait)
        if status == 413 or _TOO_LONG.search(complaint):
            fix = "use a model with a longer context"
            return PromptTooLongError(f"the prompt is too long: {complaint}", self._url, fix)
        if status == 404 or _NO_MODEL.search(complaint):
            fix = "check --model, and --base-url, which often ends in /v1"
            return ModelError(f"'{self._model}' was not found: {complaint}", self._url, fix)
        if 300 <= status < 400:
            return ModelError("the endpoint redirects", self._url, "give its final address")
        if status == 200:
            return ModelUnavailableError(f"the endpoint reports: {complaint}", self._url)
        return ModelError(f"the request was refused (status {status}): {complaint}", self._url)

    def _read(self, body: str, messages: Sequence[Message], limit: int) -> Reply:
        try:
            whole = json.loads(body)
        except (ValueError, RecursionError):
            is_cut = body.lstrip().startswith("{")
            cause = (
                "the reply broke off" if is_cut else f"the reply is not JSON: {complaint_in(body)}"
            )
            raise ModelUnavailableError(cause, self._url, billed=is_cut) from None
        choice = dig(whole, "choices", 0)
        error = dig(whole, "error") or dig(choice, "error")
        if (
            error
            or dig(choice, "finish_reason") == "error"
            or not isinstance(dig(choice, "message"), dict)
        ):
            if _FILTERED.search(complaint := complaint_in(body)):
                return _filtered(complaint)
            code = dig(error, "code")
            raise self._refusal(code if isinstance(code, int) else 200, complaint)
        reply = reply_of(whole, messages, limit)
        return replace(reply, text=redact(reply.text, self._secrets))


def _filtered(complaint: str) -> Reply:
    return Reply("", fault=f"the endpoint's content filter refused a prompt: {complaint}")


def _offer(tool: Tool) -> dict[str, Any]:
    described = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": described}


def _as_sent(message: Message) -> dict[str, Any]:
    answers = {"tool_call_id": message.answers} if message.role == "tool" else {}
    echo = json.loads(message.echo or "{}")
    return {"role": message.role, "content": message.text, **answers, **echo}


def _connection(*, is_local: bool) -> httpx2.Client:
    try:
        return httpx2.Client(
            limits=httpx2.Limits(max_connections=None),
            # The prompt goes where the user was told that it goes, and nowhere else.
            follow_redirects=False,
            trust_env=not is_local,
            verify=httpx2.create_ssl_context(),
        )
    except OSError as error:
        cause = f"the CA bundle cannot be read: {error.strerror or error}"
        raise InputError(cause, "SSL_CERT_FILE", "name a PEM file, or unset it") from None
    except (ValueError, ImportError, httpx2.InvalidURL):
        fix = "give it as http://HOST:PORT; a SOCKS proxy needs: pip install socksio"
        raise InputError("the proxy cannot be used", "HTTPS_PROXY or ALL_PROXY", fix) from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
