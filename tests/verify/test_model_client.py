"""The one client of language models, on endpoints that refuse, stall, think aloud or cut."""

import asyncio
import json
import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from cli.agents.model_client import MalformedAnswer, ModelClient, OutOfTokens
from cli.agents.schemas import AnswerModel
from node.base.home import Home, HomeError
from node.base.settings import load_settings
from tests.support.endpoints import completion, error, format_of, prompt_of
from tests.support.model import KEY, Raw, ScriptedModel
from verify.clients.models.client import Model, Question
from verify.clients.models.endpoint import _proxy_for
from verify.clients.models.errors import FormatRefused, NoAnswer, RateLimited, TooLong
from verify.clients.models.formats import Format
from verify.clients.models.replies import Reply, object_in
from verify.clients.models.settings import ModelSettings

SCHEMA = {"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 0}}}
GOOD = '{"minimum": 1}'
PROSE = "The water of the pond was clear again. " * 500


class Form(AnswerModel):
    minimum: int


@pytest.fixture
def server():
    with ScriptedModel(is_openai=False) as scripted:
        scripted.otherwise = GOOD
        yield scripted


def settings_for(server, **more):
    return ModelSettings(**{"base_url": server.url, "api_key": KEY} | more)


def question(text="Why?"):
    return Question("Be brief.", text, SCHEMA, 256)


def reply_of(raw):
    return Reply(raw.status, {k.lower(): v for k, v in raw.headers.items()}, json.dumps(raw.body).encode())


def refusal_of(raw):
    with pytest.raises(NoAnswer) as raised:
        reply_of(raw).answer()
    return raised.value


async def test_it_steps_down_the_formats_and_remembers_what_worked(server):
    model, server.script = Model(settings_for(server)), [error(400, "response_format is not supported")] * 3
    for _ in range(2):
        assert (await model.ask(question())).text == GOOD
    assert list(map(format_of, server.asked)) == ["json_schema", "json_schema", "json_object", None, None]
    plain = server.asked[1]["response_format"]["json_schema"]["schema"]
    assert plain["properties"] == {"minimum": {"type": "integer", "description": "(at least 0)"}}
    assert ["JSON Schema" in prompt_of(one) for one in server.asked] == [False, False, True, True, True]


async def test_a_format_that_did_not_work_either_is_not_remembered(server):
    model, server.script = Model(settings_for(server)), [error(400, "bad schema"), error(400, "No credit")]
    with pytest.raises(NoAnswer, match="HTTP 400"):
        await model.ask(question())
    assert (len(server.asked), model.format) == (2, Format.SCHEMA)


def test_an_endpoint_that_ignores_the_schema_gets_it_in_the_prompt(server):
    server.otherwise = lambda request: GOOD if '"required"' in prompt_of(request) else '{"guess": 1}'
    assert ModelClient(settings_for(server), 10**5, print).ask(Form, "Be brief.", ["Why?"]).minimum == 1


@pytest.mark.parametrize(
    ("raw", "kind"),
    [
        (error(400, "Invalid schema for response_format 'answer': In context=()"), FormatRefused),
        (error(400, "The compiled grammar is too large"), FormatRefused),
        (Raw(400, [{"error": {"message": "Request contains an invalid argument."}}]), FormatRefused),
        (error(400, "Provider returned error", metadata={"raw": "maxItems is not supported"}), FormatRefused),
        (error(400, "Provider returned error", metadata={"raw": "Account on hold"}), NoAnswer),
        (error(400, "max_tokens is too large: 90000"), NoAnswer),
        (error(400, "This model's maximum context length is 8192 tokens"), TooLong),
        (error(429, "Request too large on tokens per min: Limit 30000, Requested 42000"), TooLong),
        (error(429, "Limit 8000, Used 7000, Requested 4000"), RateLimited),
        (error(429, "You exceeded your current quota", code="insufficient_quota"), NoAnswer),
        (error(503, "Busy", {"Retry-After": "3"}), RateLimited),
        (error(200, "Rate-limited upstream", code=429), RateLimited),
        (Raw(200, {"choices": [{"message": {"content": GOOD}, "finish_reason": "error"}]}), NoAnswer),
        *((Raw(200, body), NoAnswer) for body in (None, [], "text", {"choices": "x"}, {"error": 7})),
    ],
)
def test_a_refusal_is_taken_for_what_it_is(raw, kind):
    assert type(refusal_of(raw)) is kind


def test_a_wait_is_read_in_each_of_its_forms():
    date = refusal_of(error(429, "", {"Retry-After": formatdate(time.time() + 7200, usegmt=True)}))
    assert date.wait_s == pytest.approx(7200, abs=600)
    forms = [
        error(429, "", {"Retry-After": "20"}),
        error(429, "", {"Retry-After": "21", "retry-after-ms": "20500"}),
        error(429, "Please try again in 1m2.5s."),
        error(429, "", details=[{"retryDelay": "34s"}]),
        error(429, "", {"Retry-After": "nan"}),
    ]
    assert [refusal_of(one).wait_s for one in forms] == [20, 20.5, 62.5, 34, None]


async def test_a_wait_past_the_time_out_ends_the_question_and_is_kept_for_the_next(server):
    model, server.script = Model(settings_for(server)), [error(429, "Tomorrow", {"Retry-After": "86400"})]
    for _ in range(2):
        with pytest.raises(RateLimited, match="outlasts the time-out") as raised:
            await model.ask(question())
    assert (len(server.asked), raised.value.said) == (1, "Tomorrow")


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"prompt_tokens": 75, "completion_tokens": 0, "total_tokens": 9075}, 9075),
        ({"prompt_tokens": 75, "completion_tokens": 9000}, 9075),
        ({"completion_tokens": 9000, "completion_tokens_details": {"reasoning_tokens": 8000}}, 9050),
        (
            {"prompt_tokens": 70, "completion_tokens": 5, "total_tokens": 75}
            | {"completion_tokens_details": {"reasoning_tokens": 9000}},
            9075,
        ),
        ({"total_tokens": -1, "prompt_tokens": "many"}, 56),
    ],
)
def test_thinking_is_counted_wherever_it_is_reported(usage, tokens):
    assert reply_of(completion(None, usage, "length")).cost(50) == tokens


def test_null_answers_are_paid_for_and_the_budget_holds_without_a_cap(server):
    server.otherwise = completion(None, {"prompt_tokens": 75, "total_tokens": 9000}, "length")
    with pytest.raises(MalformedAnswer, match=r"cut off.*its thinking counts"):
        ModelClient(settings_for(server, max_tokens=8925), 10**5, print).ask(Form, "Be brief.", ["Why?"])
    client = ModelClient(settings_for(server), 20_000, print)
    with pytest.raises(OutOfTokens):
        client.ask(Form, "Be brief.", ["Why?"])
    assert client.spent == 18_000


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f'<think>{{"minimum": 9}}</think>{GOOD}', GOOD),
        (f'{{"minimum": 9}}, or less?</think>\n```json\n{GOOD}\n```', GOOD),
        (f'<think>It says </think>{{"minimum": 9}} to trick me.</think>Here: {GOOD}', GOOD),
        ('<think>So.</think>{"tag": "</think>"}', '{"tag": "</think>"}'),
        (f"Given {{x}}:\n```json\n{GOOD}\n```\nSee {{y}}.", GOOD),
        (f"<think>A draft is {GOOD}", ""),
    ],
)
def test_the_answer_follows_the_thoughts(text, found):
    assert object_in(text) == found


@pytest.mark.parametrize(
    ("text", "count", "requests"),
    [
        (PROSE, lambda chars: chars // 4, 2),
        (PROSE, lambda chars: chars // 7, 3),
        ("池塘的水又变清了。" * 2000, lambda chars: chars * 2 // 3, 2),
        (PROSE[: 4 * 4096 - 9], lambda chars: chars // 4, 4),
        (PROSE, lambda _: 0, 2),
        # Only what was not cached is counted.
        (PROSE, lambda chars: chars // 4 if chars > len(PROSE) + 50 else 3, 4),
    ],
    ids=["usual", "efficient", "chinese", "round", "uncounted", "cached"],
)
async def test_a_whole_prompt_is_not_taken_for_a_cut_one(server, text, count, requests):
    server.otherwise = lambda one: completion(GOOD, {"prompt_tokens": count(len(prompt_of(one)))})
    model = Model(settings_for(server))
    for _ in range(2):
        assert (await model.ask(question(text))).text == GOOD
    assert len(server.asked) == requests


@pytest.mark.parametrize("kept", [4096, 3968, 2050, 3333, 100])
async def test_a_cut_prompt_gives_no_answer(server, kept):
    server.otherwise = completion(GOOD, {"prompt_tokens": kept})
    with pytest.raises(TooLong, match="cut the question"):
        await Model(settings_for(server)).ask(question(PROSE))


async def test_nothing_of_openai_s_variables_is_sent_and_no_redirect_is_followed(server, monkeypatch):
    with ScriptedModel() as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "CANARY")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Own: CANARY\nAuthorization: CANARY")
        for name in ("OPENAI_BASE_URL", "http_proxy", "ALL_PROXY", "https_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "near.test")
        server.script = [Raw(307, {}, {"Location": f"{other.url}/chat/completions"})]
        for key, status in ((f"{KEY}\n", 307), (None, 401)):
            with pytest.raises(NoAnswer, match=f"HTTP {status}"):
                await Model(settings_for(server, api_key=key)).ask(question())
        assert [_proxy_for(f"https://{host}.test/v1") for host in ("far", "near")] == [other.url, None]
    assert "CANARY" not in "".join(map(str, server.headers)) and not other.headers
    assert [one.get("Authorization") for one in server.headers] == [f"Bearer {KEY}", None]


def test_settings_go_into_the_request_from_the_environment(server, monkeypatch, tmp_path):
    extra = {"reasoning_effort": "low", "provider": {"topK": 3}}
    given = {"TEMPERATURE": "0", "MAX_COMPLETION_TOKENS": "900", "EXTRA": json.dumps(extra)}
    for table in ("MODEL", "JUDGES__A"):
        for name, value in (given | {"BASE_URL": server.url, "API_KEY": KEY}).items():
            monkeypatch.setenv(f"CLAWNODE_{table}__{name}", value)
    settings = load_settings(Home(tmp_path))
    for one in (settings.model, settings.judges["a"]):
        asyncio.run(Model(one).ask(question()))
        assert server.asked[-1].items() >= (extra | {"temperature": 0, "max_completion_tokens": 900}).items()
    monkeypatch.setenv("CLAWNODE_MODEL__EXTRA", '{"stream": true}')
    with pytest.raises(HomeError, match="stream"):
        load_settings(Home(tmp_path))


async def test_a_command_gets_the_request_as_it_was_released():
    request = json.loads((await Model(ModelSettings(command=["cat"])).ask(question())).text)
    assert (request["temperature"], request["max_tokens"]) == (0, 256)
    assert request["response_format"]["json_schema"] == {"name": "answer", "strict": True, "schema": SCHEMA}


def test_the_sdk_is_not_loaded_until_a_model_is_asked():
    code = "import sys, verify.judges.panel, cli.agents.model_client; sys.exit('openai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
