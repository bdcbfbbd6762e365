"""A model behind an OpenAI-compatible endpoint, with every way in which one is known to fail."""

import contextlib
import email.utils
import ipaddress
import json
import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2

from rtlevolve.core.errors import InputError, RtlevolveError
from rtlevolve.core.models import Message, ModelError, ModelUnavailableError
from rtlevolve.llm.channel import PromptTooLongError, Reply, redact

_CONNECT_SECONDS = 10.0
_LEAST_REPLY_LIMIT = 512
_SHORTEST_KEY = 8
_TRANSIENT = (408, 409, 425, 429)
_NO_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance|insufficient (credit|balance)", re.I
)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|too many tokens", re.I)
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
        self._options: dict[str, Any] = {} if temperature is None else {"temperature": temperature}
        self._limit_name = "max_tokens"
        self._limit = math.inf
        self._target = f"{parts.scheme}://{parts.netloc}{path}/chat/completions"
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {key or 'none'}", "Accept": "application/json"},
            params=query,
            timeout=httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
            limits=httpx2.Limits(max_connections=None),
            # The prompt goes where the user was told that it goes, and nowhere else.
            follow_redirects=False,
            trust_env=not self._is_local,
        )

    @property
    def destination(self) -> str:
        if self._is_local:
            return f"{self._model} at {self._url} (this machine)"
        return f"{self._model} at {self._url}" + " (not encrypted)" * self._url.startswith("http:")

    def send(self, messages: Sequence[Message], most_tokens: int) -> Reply:
        while True:
            sent = {**self._options, self._limit_name: int(min(most_tokens, self._limit))}
            status, headers, body = self._post(messages, sent)
            if status not in (400, 422) or not self._adapt(_complaint(body), sent):
                break
        if status != 200:
            raise self._refusal(status, _complaint(body), _retry_after(headers))
        return self._read(body)

    def close(self) -> None:
        self._client.close()

    def _post(
        self, messages: Sequence[Message], options: dict[str, Any]
    ) -> tuple[int, Mapping[str, str], str]:
        listed = [{"role": message.role, "content": message.text} for message in messages]
        request = {"model": self._model, "messages": listed, **options}
        try:
            response = self._client.post(self._target, json=request)
        except (httpx2.ReadTimeout, httpx2.WriteTimeout):
            cause = f"no reply within {self._seconds:g} s"
            raise ModelUnavailableError(cause, self._url, billed=True) from None
        # A RuntimeError comes from a client that was closed, as a run ends.
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, RuntimeError) as error:
            cause = redact(f"the connection failed: {error}", self._secrets)
            raise ModelUnavailableError(cause, self._url) from None
        return response.status_code, response.headers, redact(response.text, self._secrets)

    def _adapt(self, complaint: str, sent: dict[str, Any]) -> bool:
        """Reasoning models refuse `temperature` and `max_tokens`; small ones, a high limit."""
        if "temperature" in complaint and "temperature" in sent:
            self._options = {}
        elif "max_tokens" in sent and re.search(r"(?i)unsupported|not supported", complaint):
            self._limit_name = "max_completion_tokens"
        elif re.search(r"max_(completion_)?tokens|in the completion", complaint):
            limit = sent.get("max_tokens") or sent["max_completion_tokens"]
            if limit <= _LEAST_REPLY_LIMIT:
                return False
            self._limit = min(self._limit, limit // 2)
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

    def _read(self, body: str) -> Reply:
        try:
            whole = json.loads(body)
        except (ValueError, RecursionError):
            is_cut = body.lstrip().startswith("{")
            cause = (
                "the reply broke off" if is_cut else f"the reply is not JSON: {_complaint(body)}"
            )
            raise ModelUnavailableError(cause, self._url, billed=is_cut) from None
        choice = _dig(whole, "choices", 0)
        if _dig(whole, "error") or not isinstance(_dig(choice, "message"), dict):
            code = _dig(whole, "error", "code")
            raise self._refusal(code if isinstance(code, int) else 200, _complaint(body))
        content = _dig(choice, "message", "content") or _dig(choice, "message", "refusal") or ""
        if isinstance(content, list):
            content = "".join(str(_dig(part, "text") or "") for part in content)
        prompt, reply, total = (
            count
            if type(count := _dig(whole, "usage", f"{name}_tokens")) is int and count > 0
            else None
            for name in ("prompt", "completion", "total")
        )
        # Some endpoints count reasoning only in the total.
        if prompt and total and total - prompt > (reply or 0):
            reply = total - prompt
        cut_off = _dig(choice, "finish_reason") == "length"
        return Reply(redact(str(content), self._secrets), prompt, reply, cut_off)


def _dig(value: Any, *keys: str | int) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def _complaint(body: str) -> str:
    """One printable line out of an error body of any shape."""
    with contextlib.suppress(ValueError, RecursionError):
        whole = json.loads(body)
        error = _dig(whole, "error") or _dig(whole, 0, "error") or whole
        code = _dig(error, "code")
        body = str(_dig(error, "message") or _dig(error, "detail") or error)
        body += f" ({code})" if isinstance(code, str) else ""
    words = re.sub(r"<[^<>]*>", " ", body[:4000]).split()
    return "".join(filter(str.isprintable, " ".join(words)))[:400] or "no reason given"


def _retry_after(headers: Mapping[str, str]) -> float:
    with contextlib.suppress(ValueError, KeyError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with contextlib.suppress(ValueError, KeyError):
        return max(0.0, float(headers["retry-after"]))
    with contextlib.suppress(ValueError, KeyError):
        moment = email.utils.parsedate_to_datetime(headers["retry-after"])
        return max(0.0, moment.timestamp() - time.time())
    return 0.0


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
