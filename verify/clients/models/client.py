"""Asks one model, for judges and agents alike, and remembers what its endpoint takes."""

import asyncio
import contextlib
import importlib
import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from protocol.text import clipped, visible
from verify.clients.models import command
from verify.clients.models.errors import FormatRefused, NoAnswer, RateLimited, TooLong
from verify.clients.models.formats import Format, spelt_out
from verify.clients.models.replies import Answer, Reply, has_fields, object_in
from verify.clients.models.settings import ModelSettings
from verify.clients.models.tokens import tokens_in
from verify.clients.models.truncation import PADDING, TruncationCheck

MAX_SAID_CHARS = 500
# The pause after a rate limit that names none doubles up to this.
_MAX_BACKOFF_S = 30
# An endpoint that asks for a longer pause is tried again after this one.
_MAX_PAUSE_S = 3600


@dataclass(frozen=True)
class Question:
    rules: str
    text: str
    schema: dict[str, Any]
    # The room for the answer. Only a command is told of it.
    answer_tokens: int
    # Called with the tokens of each request, whether or not it brings an answer.
    charge: Callable[[int], None] = lambda _: None


class Model:
    """Questions may be asked concurrently."""

    def __init__(
        self,
        settings: ModelSettings,
        pauses_s: Sequence[float] = (),
        tell: Callable[[str], None] = lambda _: None,
        max_wait_s: float = math.inf,
    ) -> None:
        """It tries again after each of `pauses_s` if a fault may pass. `tell` is for the operator alone."""
        self.settings = settings
        self.format = Format.SCHEMA
        # With its thinking. Without a cap, this is the best guess at what the next answer may cost.
        self.longest_answer_tokens = 0
        self._pauses_s = pauses_s
        self._tell = tell
        self._max_wait_s = max_wait_s
        self._key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        self._ignores_schema = False
        self._truncation = TruncationCheck()
        # Under a rate limit, questions take turns, or a long one would never get its tokens.
        self._turn = asyncio.Lock()
        self._limit: RateLimited | None = None
        self._resume_at = self._answered_at = 0.0

    def added_tokens(self, schema: dict[str, Any]) -> int:
        """What the schema takes of the context, if it has to go in the prompt."""
        return tokens_in(spelt_out(schema)) if self._spells_out(self.format) else 0

    async def ask(self, question: Question) -> Answer:
        if self.settings.command:
            return await self._run(self.settings.command, question)
        answer, prompt, count = await self._in_a_format(question)
        if self._truncation.doubts(prompt, count):
            *_, padded_count = await self._in_a_format(replace(question, rules=PADDING + question.rules))
            if not self._truncation.was_whole(prompt, count, padded_count):
                # Ollama keeps only half a context of a prompt that is too long.
                raise TooLong("it cut the question short", most_tokens=2 * max(count, padded_count))
        if answer.text and not answer.is_cut and not has_fields(answer.text, question.schema):
            self._ignores_schema = True
        return answer

    async def _run(self, words: list[str], question: Question) -> Answer:
        request = self._request(question, Format.SCHEMA)
        request = {"temperature": 0, "max_tokens": self.settings.cap or question.answer_tokens} | request
        try:
            async with asyncio.timeout(self.settings.timeout_s):
                text = await command.run(words, request)
        except (NoAnswer, TimeoutError) as error:
            raise self._charged(error, question) from None
        question.charge(_estimate(question) + tokens_in(text))
        return Answer(object_in(text))

    async def _in_a_format(self, question: Question) -> tuple[Answer, str, int]:
        """Gives also the prompt, and the endpoint's count of it. Only a format that worked is remembered."""
        tried = self.format
        while True:
            request = self._request(question, tried)
            try:
                answer, reply = await self._patiently(request, question)
            except FormatRefused:
                plainer = [one for one in Format if one > tried and self._request(question, one) != request]
                if not plainer:
                    raise
                tried = max(plainer[0], self.format)
                continue
            if tried > self.format:
                self._tell(f"the endpoint refuses {self.format.in_words}, and takes {tried.in_words}")
                self.format = tried
            return answer, "".join(one["content"] for one in request["messages"]), reply.prompt_tokens

    def _request(self, question: Question, form: Format) -> dict[str, Any]:
        rules = question.rules + (spelt_out(question.schema) if self._spells_out(form) else "")
        messages = [{"role": "system", "content": rules}, {"role": "user", "content": question.text}]
        plain = {"model": self.settings.name, "messages": messages}
        return plain | form.fields(question.schema) | self.settings.request_fields

    def _spells_out(self, form: Format) -> bool:
        return form >= Format.JSON_OBJECT or self._ignores_schema

    async def _patiently(self, request: dict[str, Any], question: Question) -> tuple[Answer, Reply]:
        """Waits out rate limits and passing faults, within the time-out."""
        endpoint = await asyncio.to_thread(importlib.import_module, "verify.clients.models.endpoint")
        deadline = time.monotonic() + self.settings.timeout_s
        pauses, backoff_s, has_turn = iter(self._pauses_s), 1, False
        async with contextlib.AsyncExitStack() as held:
            while True:
                if not has_turn and (self._turn.locked() or time.monotonic() < self._resume_at):
                    has_turn, since = True, time.monotonic()
                    await held.enter_async_context(self._turn)
                    # Time spent behind questions that were answered is not this one's.
                    deadline += max(0, self._answered_at - since)
                await self._wait_out_limit(deadline)
                try:
                    async with asyncio.timeout(deadline - time.monotonic()):
                        reply = await endpoint.post(self.settings.base_url, self._key, request)
                except (NoAnswer, TimeoutError) as error:
                    fault = self._charged(error, question)
                else:
                    try:
                        return self._read(reply, question), reply
                    except NoAnswer as error:
                        fault = self._fit_to_show(error)
                if isinstance(fault, RateLimited):
                    # The floor grows too, so that an endpoint which always names an instant is not hammered.
                    wait_s = max(fault.wait_s, backoff_s / 10) if fault.wait_s else backoff_s
                    self._resume_at = max(self._resume_at, time.monotonic() + min(wait_s, _MAX_PAUSE_S))
                    self._limit, backoff_s = fault, min(2 * backoff_s, _MAX_BACKOFF_S)
                    continue
                pause_s = next(pauses, math.inf) if fault.is_passing else math.inf
                if time.monotonic() + pause_s >= deadline:
                    raise fault
                self._tell(f"no answer from the model: {fault.detail}. Trying again in {pause_s:g} s")
                await asyncio.sleep(pause_s)

    async def _wait_out_limit(self, deadline: float) -> None:
        while self._limit and (wait_s := self._resume_at - time.monotonic()) > 0:
            if self._resume_at >= deadline or wait_s > self._max_wait_s:
                cause = f"{self._limit}, and its rate limit outlasts the time-out"
                raise RateLimited(cause, said=self._limit.said, wait_s=wait_s)
            self._tell(f"waiting {math.ceil(wait_s)} s for the model: {self._limit.detail}")
            # A timer may fire a little early.
            await asyncio.sleep(wait_s + 0.01)

    def _read(self, reply: Reply, question: Question) -> Answer:
        question.charge(cost := reply.cost(asked := _estimate(question)))
        answer = reply.answer()
        self.longest_answer_tokens = max(self.longest_answer_tokens, cost - (reply.prompt_tokens or asked))
        self._answered_at = time.monotonic()
        return answer

    def _charged(self, error: NoAnswer | TimeoutError, question: Question) -> NoAnswer:
        """The model may have worked on a question whose reply never came."""
        if isinstance(error, TimeoutError):
            remedy = "Raise `timeout_s`, or cap the answer with `max_tokens`"
            error = NoAnswer(f"it gave no answer in {self.settings.timeout_s:g} s", remedy=remedy)
        question.charge(0 if error.is_free else _estimate(question) + self.longest_answer_tokens)
        return self._fit_to_show(error)

    def _fit_to_show(self, error: NoAnswer) -> NoAnswer:
        error.said = self.shown(error.said)
        return error

    def shown(self, said: str) -> str:
        """The endpoint's words as one short, harmless line without the key."""
        for spelling in filter(None, (self._key, self._key.replace("/", "\\/"))):
            said = said.replace(spelling, "[key]")
        return visible(clipped(" ".join(said.split()), MAX_SAID_CHARS))


def _estimate(question: Question) -> int:
    return tokens_in(question.rules + question.text + json.dumps(question.schema))
