import email.utils
import threading
import time

import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.core.models import Message, ModelError, ModelUnavailableError
from rtlevolve.llm.channel import PromptTooLongError, Reply
from rtlevolve.llm.endpoint import Endpoint
from support.model_server import KEY, Raw, completion, failure, serving

HELLO = [Message("user", "hello")]


def endpoint(server, seconds=60, **options):
    return Endpoint("small", server.url, KEY, "OPENAI_API_KEY", seconds, **options)


def ask(step):
    with serving(step) as server:
        try:
            return endpoint(server).send(HELLO, 1000)
        finally:
            assert len(server.requests) == 1


def test_a_reply_comes_with_its_token_counts():
    with serving("hi") as server:
        assert endpoint(server).send(HELLO, 700) == Reply("hi", 100, 20)
    assert server.requests == [
        {
            "model": "small",
            "messages": [{"role": "user", "content": "hello"}],
            "max_tokens": 700,
            "authorization": f"Bearer {KEY}",
        }
    ]


@pytest.mark.parametrize(
    ("step", "reply"),
    [
        (completion("half", finish="length"), Reply("half", 100, 20, cut_off=True)),
        (completion(None), Reply("", 100, 20)),
        (completion("hi", usage=None), Reply("hi")),
        (completion("hi", usage=("many", -1)), Reply("hi")),
        (completion([{"text": "a"}, {"text": "b"}]), Reply("ab", 100, 20)),
        (completion(f"my key is {KEY}"), Reply("my key is [hidden]", 100, 20)),
    ],
)
def test_odd_replies_are_read_for_what_they_hold(step, reply):
    assert ask(step) == reply


def test_reasoning_that_only_the_total_counts_is_paid_for():
    step = completion("hi")
    step.body["usage"]["total_tokens"] = 900
    assert ask(step).reply_tokens == 800


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (failure(500, "boom"), "status 500: boom"),
        (Raw(502, "<html><h1>Bad Gateway</h1></html>"), "status 502: Bad Gateway"),
        (Raw(200, "<html>Sign in</html>", {"Content-Type": "text/html"}), "not JSON: Sign in"),
        (failure(200, "overloaded"), "reports: overloaded"),
        (Raw(200, {"choices": []}), "reports"),
        (Raw(200, "[1]"), "reports"),
        (Raw(200, '{"choices": [{"mess'), "broke off"),
        (Raw(200, completion("hi").body, hang_up=True), "connection failed"),
        (failure(503, f"bad day for {KEY}"), r"bad day for \[hidden\]"),
    ],
)
def test_passing_faults_can_be_tried_again(step, cause):
    with pytest.raises(ModelUnavailableError, match=cause):
        ask(step)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (failure(401, "Incorrect API key: sk-te***cdef"), "the key was refused\n.*OPENAI_API_KEY"),
        (failure(404, "no such model", "model_not_found"), "'small' was not found"),
        (failure(429, "check your plan", "insufficient_quota"), "quota is used up"),
        (failure(200, "no", 401), "the key was refused"),
        (failure(403, "not in your region"), "status 403.*not in your region"),
        (Raw(307, "", {"Location": "/elsewhere"}), "redirects"),
    ],
)
def test_lasting_faults_name_their_cause_after_one_call(step, cause):
    with pytest.raises(ModelError, match=cause) as caught:
        ask(step)
    assert "sk-te" not in str(caught.value)


def test_a_prompt_past_the_context_is_told_apart():
    with pytest.raises(PromptTooLongError):
        ask(failure(400, "the request exceeds the available context size"))


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"retry_after": "7"}, 7, 7),
        ({"retry_after_ms": "1500"}, 1.5, 1.5),
        ({"retry_after": email.utils.formatdate(time.time() + 9000)}, 5000, 9000),
        ({"retry_after": "soon"}, 0, 0.1),
    ],
)
def test_retry_after_is_read_in_each_of_its_forms(headers, least, most):
    with pytest.raises(ModelUnavailableError) as caught:
        ask(failure(429, "slow down", **headers))
    assert least <= caught.value.wait <= most


def test_a_reply_that_never_comes_times_out():
    release = threading.Event()
    with serving(Raw(200, "", wait_for=release)) as server:
        with pytest.raises(ModelUnavailableError, match=r"no reply within 0\.2 s"):
            endpoint(server, seconds=0.2).send(HELLO, 10)
        release.set()


def test_what_a_reasoning_model_refuses_is_left_out_from_then_on():
    def reasoner(request):
        if "max_tokens" in request:
            return failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'")
        if "temperature" in request:
            return failure(400, "Unsupported value: 'temperature' does not support 0.7")
        if request["max_completion_tokens"] > 4096:
            return failure(400, "max_completion_tokens is too large")
        return "hi"

    with serving(reasoner) as server:
        model = endpoint(server, temperature=0.7)
        assert [model.send(HELLO, 8000).text for _ in range(2)] == ["hi", "hi"]
    assert len(server.requests) == 5
    assert server.requests[-1]["max_completion_tokens"] == 4000


def test_the_destination_holds_no_secret():
    model = Endpoint("m", "http://me:password1@127.0.0.1:9/v1/?key=abcdefgh1", "", "KEY", 1)
    assert model.destination == "m at http://127.0.0.1:9/v1 (this machine)"


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://x", "http://", "http://127.0.0.1:x"])
def test_an_address_that_is_no_url_is_refused(url):
    with pytest.raises(InputError, match="not an http or https address"):
        Endpoint("m", url, "", "KEY", 1)
