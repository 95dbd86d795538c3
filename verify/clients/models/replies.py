"""Reads what an endpoint sent: its answer, its count of tokens, or the kind of its refusal."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from verify.clients.models.errors import FormatRefused, NoAnswer, RateLimited, TooLong
from verify.clients.models.tokens import tokens_in
from verify.clients.sources.request_queue import read_rate_limits

MAX_REPLY_BYTES = 2**20
_MAX_SEARCHED_CHARS = 4000
_MAX_ENDS_TRIED = 8

_KEY = "Check `api_key`, and that it may use this model"
_CREDIT = "Add credit to the account"
_REMEDIES = {
    401: _KEY,
    402: _CREDIT,
    403: _KEY,
    404: "Check `name`, and that `base_url` is all that comes before /chat/completions, often with /v1",
}
_MALFORMED = (400, 422)


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_BAD_KEY = _pattern(r"api.?key")
_NO_CREDIT = _pattern(r"insufficient.(?:quota|balance|credit)|credit balance")
_PAST_CONTEXT = _pattern(r"context.(?:length|size|window|limit)|(?:prompt|input) is too long")
_TOO_LONG = _pattern(r"context|too (?:long|large)|maximum.{0,40}tokens")
_PER_MINUTE = _pattern(r"limit:? (\d{1,9}), requested:? ~?(\d{1,9})")
_OF_FORMAT = _pattern(
    r"response.?format|schema|grammar|structured.output|json.(?:mode|object)|m(?:in|ax)(?:Items|Length)"
    r"|m(?:in|ax)imum\b.{0,40}(?:not |un)(?:supported|permitted|allowed)|unsupported.{0,30}m(?:in|ax)imum"
)
# Gemini and gateways may refuse a schema without saying what they refuse.
_VAGUE = _pattern(r"(?:bad request|.*invalid argument|provider returned error)?\W*(?:\(\w+\))?")
_OF_SETTING = _pattern(r"temperature|max_(?:completion_)?tokens")
_STATED_WAIT = _pattern(
    r'(?:(?:try again|retry) in |"retryDelay": ?")(?:(\d{1,4})m)?(\d{1,6}(?:\.\d+)?)(m?s)'
)
_THOUGHTS = "(?:think|thinking|thought|reasoning)>"
_FENCED = re.compile(r"```(?:json)?\s*(\{.*\})\s*```", re.DOTALL)


@dataclass(frozen=True)
class Answer:
    # The JSON object alone, if there is one.
    text: str
    is_cut: bool = False


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def answer(self) -> Answer:
        """Raises the refusal, if it is one."""
        choice = _at(self._json, "choices", 0)
        error = _at(self._json, "error") or _at(choice, "error")
        if _at(error, "code") == "json_validate_failed":
            # Groq checks the answer once the model has given it.
            return Answer(object_in(str(error.get("failed_generation") or "")))
        if self.status != 200:
            raise self._refusal(self.status, f"it answers HTTP {self.status}", error)
        if error or _at(choice, "finish_reason") == "error":
            code = _at(error, "code")
            status = int(code) if re.fullmatch("[45][0-9][0-9]", str(code)) else 500
            raise self._refusal(status, "its reply holds an error", error)
        if not isinstance(message := _at(choice, "message"), dict):
            raise NoAnswer("its reply is no chat completion", said=self._text, remedy=_REMEDIES[404])
        if message.get("refusal") or choice.get("finish_reason") == "content_filter":
            raise NoAnswer("it declines to answer", said=str(message.get("refusal") or ""))
        content = message.get("content")
        # Mistral gives its thoughts and its answer as a list of parts.
        parts = [_at(one, "text") for one in content] if isinstance(content, list) else [content]
        text = "".join(one for one in parts if isinstance(one, str))
        return Answer(object_in(text), choice.get("finish_reason") == "length")

    @property
    def prompt_tokens(self) -> int:
        """How much it says that it read, or 0. Some count what they had cached apart."""
        read, cached = self._count("prompt_tokens"), self._count("prompt_tokens_details", "cached_tokens")
        cached = max(
            cached, self._count("cache_read_input_tokens") + self._count("cache_creation_input_tokens")
        )
        return read + cached if cached > read else read

    def cost(self, asked_tokens: int) -> int:
        """With the model's thinking. What the endpoint does not count is estimated."""
        written = self._count("completion_tokens")
        thought = self._count("completion_tokens_details", "reasoning_tokens") or self._count(
            "reasoning_tokens"
        )
        # Most count thinking as part of the completion, some beside it, and Gemini only in the total.
        written += thought if thought > written else 0
        if total := self._count("total_tokens"):
            return max(total, self._count("prompt_tokens") + written)
        made = _at(self._json, "choices", 0, "message") or _at(self._json, "error", "failed_generation")
        if not (written or made):
            return self.prompt_tokens
        return (self.prompt_tokens or asked_tokens) + (written or tokens_in(repr(made)))

    def _count(self, *path: str) -> int:
        count = _at(self._json, "usage", *path)
        return count if type(count) is int and 0 < count < 2**31 else 0

    @cached_property
    def _json(self) -> Any:
        parsed = _parsed(self.body)
        # Gemini sends an error in a list.
        return _at(parsed, 0) if isinstance(parsed, list) else parsed

    @property
    def _text(self) -> str:
        return self.body.decode(errors="replace").strip()

    def _refusal(self, status: int, cause: str, error: Any) -> NoAnswer:
        said = self._message(error)
        words = said[:_MAX_SEARCHED_CHARS]
        if _NO_CREDIT.search(words):
            return NoAnswer(cause, said=said, remedy=_CREDIT, is_free=True, is_down=True)
        # No wait helps a question that is larger than a whole minute's tokens.
        limit, wanted = map(int, found.groups()) if (found := _PER_MINUTE.search(words)) else (0, 0)
        if status == 413 or wanted > limit or (status in (*_MALFORMED, 500) and _PAST_CONTEXT.search(words)):
            return TooLong("the question is too long for it", said=said, most_tokens=limit or None)
        wait_s = self._wait_s()
        if status == 429 or (wait_s and (status >= 500 or status == 408)):
            return RateLimited(cause, said=said, wait_s=wait_s)
        is_vague = status in _MALFORMED and _VAGUE.fullmatch(words)
        if is_vague or (status in (*_MALFORMED, 404, 500, 501) and _OF_FORMAT.search(words)):
            return FormatRefused(cause, said=said, is_free=True)
        remedy = _REMEDIES.get(status)
        if 300 <= status < 400:
            remedy = "Set `base_url` to the final address, as redirects are not followed"
        elif status in _MALFORMED and _BAD_KEY.search(words):
            remedy = _KEY
        elif status in _MALFORMED and _OF_SETTING.search(words):
            remedy = "Change or remove the setting that it names"
        elif status in _MALFORMED and _TOO_LONG.search(words):
            return TooLong("the question is too long for it", said=said)
        is_passing = status >= 500 or status == 408
        return NoAnswer(
            cause,
            said=said,
            remedy=remedy or ("Try again later" if is_passing else "Check `name` and `extra`"),
            is_free=True,
            is_down=bool(remedy) or status in (502, 503, 529),
            is_passing=is_passing,
        )

    def _message(self, error: Any) -> str:
        message = _at(error, "message") or (error if isinstance(error, str) else _at(self._json, "message"))
        if not isinstance(message, str):
            return "" if _at(error, "message") == "" else self._text
        # OpenRouter passes on the provider's own error.
        more = (_at(error, "param"), _at(error, "code"), _at(error, "metadata", "raw"))
        return message + "".join(f" ({one})" for one in more if isinstance(one, str) and one not in message)

    def _wait_s(self) -> float | None:
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", exact := self.headers.get("retry-after-ms", "")):
            return float(exact) / 1000
        if stated := read_rate_limits({"retry-after": self.headers.get("retry-after", "")}).pause_s:
            return stated
        if found := _STATED_WAIT.search(self._text[:_MAX_SEARCHED_CHARS]):
            return 60 * int(found[1] or 0) + float(found[2]) / (1000 if found[3] == "ms" else 1)
        return None


def object_in(text: str) -> str:
    """Without the thoughts, the fence or the words that a model which no schema binds puts around it.

    Thoughts may hold drafts and may lack their opening tag, and an answer may itself quote a closing tag.
    """
    ends = [0, *(found.end() for found in re.finditer(f"</{_THOUGHTS}", text))]
    for end in ends[:_MAX_ENDS_TRIED]:
        rest = text[end:].strip().removeprefix("```json").strip("`").strip()
        if isinstance(_parsed(rest), dict):
            return rest
    if re.match(f"<{_THOUGHTS}", rest := text[ends[-1] :].strip()):
        return ""
    if rest.count("```") == 2 and (fenced := _FENCED.search(rest)):
        return fenced[1]
    start, end = rest.find("{"), rest.rfind("}")
    return rest[start : end + 1] if 0 <= start < end else rest


def has_fields(text: str, schema: dict[str, Any]) -> bool:
    return isinstance(found := _parsed(text), dict) and found.keys() == schema["properties"].keys()


def _parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _at(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value
