"""Asks the agents' model for a typed answer, within its context and a budget of tokens."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cli.agents.schemas import strict_schema
from cli.output import Failure
from node.config import load_settings
from node.home import Home
from protocol.errors import explain
from verify.judges.rubric import parts_of, tokens_in
from verify.models import client
from verify.models.client import Answer, NoAnswer, TooLong
from verify.models.settings import ModelSettings

F = TypeVar("F", bound=BaseModel)

MAX_ANSWERS = 3
MAX_ANSWER_TOKENS = 4096
# After a failure that cost nothing, such as a rate limit or a server that is still loading.
PAUSES_S: tuple[float, ...] = (1, 4)
_MIN_ANSWER_TOKENS = 256
_MIN_QUESTION_TOKENS = 256
_CUT = "\n[cut short]"


class CannotAsk(Failure):
    """There is no model, or it gave no answer. That says nothing of the question."""


class OutOfTokens(Failure):
    """The budget does not cover another question."""


class Garbled(Failure):
    """The model answered, and never in the form."""


def model_of(home: Home) -> ModelSettings:
    if (model := load_settings(home).model) is None:
        raise CannotAsk(
            "no model is set. Set CLAWNODE_MODEL__BASE_URL and CLAWNODE_MODEL__NAME, or "
            f"CLAWNODE_MODEL__COMMAND, or fill in [model] in {home.config}"
        )
    return model


class Asker:
    def __init__(self, model: ModelSettings, max_tokens: int, progress: Callable[[str], None]) -> None:
        self.spent = 0
        self._model = model
        self._max_tokens = max_tokens
        self._progress = progress
        self._context_tokens = model.context_tokens

    def ask(self, form: type[F], rules: str, sections: Sequence[str]) -> F:
        """The rules are sent whole. If the sections do not fit, the longest lose their ends.

        An answer that the form's validators refuse is asked for again, with their message.
        """
        schema, correction = strict_schema(form), list[str]()
        for number in range(1, MAX_ANSWERS + 1):
            answer = self._answer(rules, [*sections, *correction], schema)
            try:
                return form.model_validate_json(_object_in(answer.text))
            except ValidationError as error:
                fault = "it was cut off, so it must be shorter" if answer.is_cut else explain(error)
            self._progress(f"the model's answer {number} of {MAX_ANSWERS} is not in the form: {fault}")
            correction = [f"Answer again. Your answer {number} was refused: {fault}\n{answer.text[:1500]}"]
        raise Garbled(f"the model gave {MAX_ANSWERS} answers, and none in the form asked for: {fault}")

    def _answer(self, rules: str, sections: Sequence[str], schema: dict[str, Any]) -> Answer:
        pauses = iter(PAUSES_S)
        while True:
            answer_tokens = min(MAX_ANSWER_TOKENS, self._context_tokens // 4)
            if (room := self._context_tokens - answer_tokens - tokens_in(rules)) < _MIN_QUESTION_TOKENS:
                raise CannotAsk("could not ask the model: its context is too small for the question")
            question = fitted(sections, room)
            try:
                return self._charged(rules, question, schema, answer_tokens)
            except TooLong:
                # Its context is smaller than its setting says.
                asked = tokens_in(rules + question) + answer_tokens
                self._context_tokens = min(asked, self._context_tokens) * 3 // 4
            except NoAnswer as cause:
                if not cause.is_free or (pause_s := next(pauses, None)) is None:
                    raise CannotAsk(f"could not ask the model: {cause}") from None
                self._progress(f"no answer from the model: {cause}. Trying again in {pause_s:g} s")
                time.sleep(pause_s)

    def _charged(self, rules: str, question: str, schema: dict[str, Any], answer_tokens: int) -> Answer:
        cost = tokens_in(rules + question + json.dumps(schema))
        if (left := self._max_tokens - self.spent - cost) < _MIN_ANSWER_TOKENS:
            raise OutOfTokens(
                f"out of tokens: {self.spent:,} of {self._max_tokens:,} are spent, "
                f"and the next question needs about {cost + _MIN_ANSWER_TOKENS:,}"
            )
        messages = [{"role": "system", "content": rules}, {"role": "user", "content": question}]
        try:
            answer = asyncio.run(client.ask(self._model, messages, schema, min(answer_tokens, left)))
        except NoAnswer as cause:
            self.spent += 0 if cause.is_free else cost
            raise
        # JSON can spell half of a surrogate pair, which nothing can encode.
        text = answer.text.encode(errors="replace").decode()
        self.spent += answer.tokens or cost + tokens_in(text)
        return Answer(text, answer.tokens, answer.is_cut)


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


def _object_in(text: str) -> str:
    """Without the thoughts, the fence or the words that a model which no schema binds puts around it."""
    if not text.startswith("{"):
        text = text.split("</think>", 1)[-1]
    start, end = text.find("{"), text.rfind("}")
    return text[start : end + 1] if 0 <= start < end else text
