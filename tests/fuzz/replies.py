"""A model endpoint's reply: its status, a header's value, and its body. Or a few words that someone typed."""

import contextlib
import json
from datetime import date

from pydantic import ValidationError

from cli.agents.research.since import parse_since
from node.papers.search.dates import time_range
from protocol.api.papers import PaperFilter
from protocol.bounds import format_bounds, parse_bounds
from protocol.errors import Invalid
from protocol.notation import parse_port_patterns
from tests.fuzz.material import as_bytes, as_text, literals, words
from verify.clients.models.errors import NoAnswer, RateLimited
from verify.clients.models.replies import MAX_REPLY_BYTES, Reply, has_fields, object_in
from verify.judges.rubric import PartScores, schema_of

LIMIT = MAX_REPLY_BYTES
MAX_BYTES = 1024

_SCHEMA = schema_of(in_parts=True, has_code=True)
_TYPED = [
    *("2023", "17th of Sept 2023", "2023-05-17T12:00+02:00", "20230517", "05/2023", "1700000000000"),
    *("rows>=1000;rows<=2000.5", "history:float[n,d]?,int"),
]


def seeds():
    marks = json.dumps(dict.fromkeys(_SCHEMA["required"], 5))
    usage = {"prompt_tokens": 9, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 20}}
    contents = [marks, f"<think>{{}}</think>```json\n{marks}\n```", f"Well: {marks}.", [{"text": marks}]]
    answers = [{"choices": [{"message": {"content": one}, "finish_reason": "length"}]} for one in contents]
    said = [one for one in literals("tests/support/endpoints.py") if " " in one]
    errors = [
        *({"message": one, "param": "a", "metadata": {"raw": "b"}} for one in said),
        {"code": "json_validate_failed", "failed_generation": marks},
    ]
    replies = [
        *((200, one | {"usage": usage}) for one in answers),
        *((400, {"error": one}) for one in errors),
        (200, {"choices": [{"error": {"code": 502}, "finish_reason": "error"}]}),
        (429, [{"error": {"message": "Limit 5, Requested 4. Try again in 1m2.5s"}}]),
    ]
    texts = [f"{status}\n\n{json.dumps(body)}" for status, body in replies]
    texts += ["503\nWed, 21 Oct 2099 07:28:00 GMT\n<html>", "429\n1.5\n"]
    return list(map(as_bytes, texts + _TYPED))


def dictionary():
    values = ["\\ud800", "NaN", "1e999", "null", "[]", "9" * 20, "0001", "9999"]
    return words("verify/clients/models/replies.py", "cli/agents/research/since.py") + values


def target(data):
    match data.split(b"\n", 2):
        case [status, wait, body] if status.isdigit() and len(status) == 3:
            names = ("retry-after", "retry-after-ms")
            _reply(Reply(int(status), {names[len(body) % 2]: wait.decode("latin-1")}, body))
        case _:
            _typed(as_text(data))


def _reply(reply):
    assert reply.cost(1) >= 0 and reply.prompt_tokens >= 0
    try:
        answer = reply.answer()
    except NoAnswer as error:
        # A review publishes it, so it has none of the endpoint's words.
        assert len(str(error)) < 50 and isinstance(error.for_operator, str)
        assert not isinstance(error, RateLimited) or error.wait_s is None or 0 <= error.wait_s < float("inf")
        return
    if has_fields(answer.text, _SCHEMA):
        assert object_in(answer.text) == answer.text
    with contextlib.suppress(ValidationError):
        PartScores.model_validate_json(answer.text)


def _typed(text):
    try:
        day = parse_since(text)
    except ValueError as error:
        assert str(error).startswith(("give", "it could")) or str(error).endswith("future"), error
    else:
        assert day <= date.today() and parse_since(day.isoformat()) == day
    with contextlib.suppress(Invalid, ValidationError):
        first, last = time_range(PaperFilter(since=text, until=text))
        assert first <= last
    with contextlib.suppress(Invalid):
        parse_port_patterns(text)
    try:
        bounds = parse_bounds(text.split(";"))
    except Invalid:
        return
    assert parse_bounds(format_bounds(bounds)) == bounds
