"""Asks the agents' model for a typed answer, within its context and a budget of tokens."""

import asyncio
import json
import shlex
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cli.agents.schemas import Known, strict_schema
from cli.output import Failure, encodable
from node.base.home import Home
from node.base.settings import load_settings
from protocol.errors import explain
from verify.clients.models.client import Model, Question
from verify.clients.models.errors import NoAnswer, TooLong
from verify.clients.models.replies import Answer
from verify.clients.models.settings import ModelSettings
from verify.clients.models.tokens import parts_of, tokens_in

F = TypeVar("F", bound=BaseModel)

MAX_ANSWERS = 3
MAX_ANSWER_TOKENS = 4096
# After a fault that may pass, such as a server that is still loading.
PAUSES_S: tuple[float, ...] = (1, 4)
_MIN_ANSWER_TOKENS = 256
_MIN_QUESTION_TOKENS = 256
_CUT = "\n[cut short]"


class CannotAsk(Failure):
    """There is no model, or it gave no answer. That says nothing of the question."""


class Unanswered(CannotAsk):
    """The model gave no answer to this question, and may to another.

    A report may publish the message, so only `for_operator` has the endpoint's own words.
    """

    def __init__(self, cause: NoAnswer) -> None:
        super().__init__(f"could not ask the model: {cause}")
        self.for_operator = f"could not ask the model: {cause.for_operator}"


class OutOfTokens(Failure):
    """The budget does not cover another question."""


class MalformedAnswer(Failure):
    """None of the model's answers fitted the schema."""


def model_settings(home: Home) -> ModelSettings:
    if (model := load_settings(home).model) is None:
        raise CannotAsk(
            "no model is set. Set CLAWNODE_MODEL__BASE_URL and CLAWNODE_MODEL__NAME, or "
            f"CLAWNODE_MODEL__COMMAND, or fill in [model] in {home.config}"
        )
    return model


class ModelClient:
    """Questions may be asked concurrently, and share one budget of tokens."""

    def __init__(
        self, model: ModelSettings, max_tokens: int, progress: Callable[[str], None], parallel: int = 1
    ) -> None:
        self.spent = 0
        self._model = Model(model, PAUSES_S, progress)
        self._parallel = parallel
        self._max_tokens = max_tokens
        self._progress = progress
        self._context_tokens = model.context_tokens
        # What each question under way is expected to cost at most.
        self._reserved: dict[asyncio.Future[None], int] = {}

    def ask(self, form: type[F], rules: str, sections: Sequence[str]) -> F:
        try:
            return asyncio.run(self.answer(form, rules, sections))
        except Unanswered as error:
            raise CannotAsk(error.for_operator) from None

    async def answer(
        self,
        form: type[F],
        rules: str,
        sections: Sequence[str],
        known: Known | None = None,
        flaws_of: Callable[[F], Sequence[str]] = lambda _: (),
    ) -> F:
        """The rules are sent whole. If the sections do not fit, the longest lose their ends.

        An answer that the form's validators refuse is asked for again, with their message. So is one with
        flaws, but in the end the least flawed is given, for the caller to keep its sound parts.
        """
        schema, correction = strict_schema(form, known), list[str]()
        flawed: list[tuple[int, F]] = []
        remedy = ""
        for number in range(1, MAX_ANSWERS + 1):
            try:
                answer = await self._answer(rules, [*sections, *correction], schema)
                filled = form.model_validate_json(answer.text, context=known)
            except ValidationError as error:
                fault = "it was cut off, so it must be shorter" if answer.is_cut else explain(error)
                remedy = f". {self._model.settings.remedy_for_a_cut}" if answer.is_cut else ""
            except Unanswered:
                if not flawed:
                    raise
                break
            else:
                if not (flaws := flaws_of(filled)):
                    return filled
                flawed.append((len(flaws), filled))
                fault = "; ".join(flaws)
            self._progress(f"the model's answer {number} of {MAX_ANSWERS} is not in the form: {fault}")
            correction = [f"Answer again. Your answer {number} was refused: {fault}\n{answer.text[:1500]}"]
        if flawed:
            return min(flawed, key=lambda one: one[0])[1]
        raise MalformedAnswer(
            f"the model gave {MAX_ANSWERS} answers, and none in the form asked for: {fault}{remedy}"
        )

    @property
    def model_name(self) -> str:
        settings = self._model.settings
        return shlex.join(settings.command) if settings.command else settings.name

    def room(self, rules: str) -> int:
        """How many tokens the sections may have."""
        return self._context_tokens - self._answer_tokens - tokens_in(rules)

    @property
    def _answer_tokens(self) -> int:
        return min(MAX_ANSWER_TOKENS, self._context_tokens // 4)

    async def _answer(self, rules: str, sections: Sequence[str], schema: dict[str, Any]) -> Answer:
        why = ""
        while (room := self.room(rules)) >= _MIN_QUESTION_TOKENS:
            added = self._model.added_tokens(schema)
            question = fitted(sections, max(room - added, _MIN_QUESTION_TOKENS))
            asked = tokens_in(rules + question) + added + self._answer_tokens
            try:
                return await self._charged(rules, question, schema)
            except TooLong as cause:
                # Its context is smaller than its setting says.
                self._context_tokens = min(asked * 3 // 4, self._context_tokens, cause.most_tokens or asked)
                self._progress(f"asking the model a shorter question: {cause.detail}")
                why = f": {cause.for_operator}"
            except NoAnswer as cause:
                unanswered = Unanswered(cause)
                if cause.is_down:
                    raise CannotAsk(unanswered.for_operator) from None
                self._progress(unanswered.for_operator)
                raise unanswered from None
        raise CannotAsk(f"could not ask the model: its context is too small for the question{why}")

    async def _charged(self, rules: str, question: str, schema: dict[str, Any]) -> Answer:
        """An answer may have no cap, so the budget must cover one as long as the longest so far."""
        cost = tokens_in(rules + question + json.dumps(schema))
        while self._reserved and (
            len(self._reserved) >= self._parallel or self._left - cost < self._expected
        ):
            await asyncio.wait(self._reserved, return_when=asyncio.FIRST_COMPLETED)
        if self._left < (needed := cost + max(_MIN_ANSWER_TOKENS, self._model.longest_answer_tokens)):
            raise OutOfTokens(
                f"out of tokens: {self.spent:,} of {self._max_tokens:,} are spent, "
                f"and the next question needs about {needed:,}"
            )
        answer_tokens = min(self._answer_tokens, self._left - cost)
        self._reserved[done := asyncio.Future[None]()] = cost + self._expected
        try:
            answer = await self._model.ask(Question(rules, question, schema, answer_tokens, self._charge))
        finally:
            del self._reserved[done]
            done.set_result(None)
        return Answer(encodable(answer.text), answer.is_cut)

    def _charge(self, tokens: int) -> None:
        self.spent += tokens

    @property
    def _expected(self) -> int:
        return self._model.settings.cap or max(self._answer_tokens, self._model.longest_answer_tokens)

    @property
    def _left(self) -> int:
        return self._max_tokens - self.spent - sum(self._reserved.values())


def fitted(sections: Sequence[str], max_tokens: int) -> str:
    """Each section has an equal share, and the short ones leave what they do not need to the others."""
    kept = [section for section in sections if section]
    for done, place in enumerate(sorted(range(len(kept)), key=lambda place: tokens_in(kept[place]))):
        share = max_tokens // (len(kept) - done) - 1
        if tokens_in(kept[place]) > share:
            room = share - tokens_in(_CUT) - 1
            kept[place] = parts_of(kept[place], room)[0] + _CUT if room > 1 else ""
        max_tokens -= tokens_in(kept[place]) + 1
    return "\n\n".join(filter(None, kept))
