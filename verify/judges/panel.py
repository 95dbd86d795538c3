"""Asks all the judges at once, each for the whole paper and within its daily budget."""

import asyncio
import hashlib
import logging
import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from cachetools import LRUCache
from pydantic import BaseModel, ValidationError

from protocol.evidence import CodeMatch
from verify.clients.models.budget import DailyBudget
from verify.clients.models.client import Model, Question
from verify.clients.models.errors import NoAnswer, TooLong
from verify.clients.models.settings import ModelSettings
from verify.judges import rubric
from verify.judges.answers import JudgeAnswer, PanelResult
from verify.judges.briefing import Briefing
from verify.paper.scores import DIMENSIONS, Scores

logger = logging.getLogger(__name__)

_MAX_RECENT = 4096
# After a fault that may pass. They are short, because a review waits for its slowest judge.
_PAUSES_S = (0.5, 1.5)
_NOTHING_RUN = Briefing()
_UNSEEN = "A judge could not be shown all of the code, and so cannot vouch for it"
_STEERED = "The paper tells its judges what to answer, so no yes counts"


class Panel:
    def __init__(
        self, judges: Mapping[str, ModelSettings], budget: DailyBudget, max_wait_s: float = math.inf
    ) -> None:
        self.judges = {
            name: Model(settings, _PAUSES_S, partial(logger.info, "judge %s: %s", name), max_wait_s)
            for name, settings in sorted(judges.items())
        }
        self.budget = budget
        # So that a dry run and then a review, or a review that is tried again, pay for one answer.
        self._recent = LRUCache[tuple[str, bytes], JudgeAnswer](_MAX_RECENT)

    async def ask_judges(
        self,
        content: str,
        briefing: Briefing = _NOTHING_RUN,
        progress: Callable[[int, int], None] | None = None,
    ) -> PanelResult:
        if not self.judges:
            return PanelResult()
        done, digest = 0, hashlib.sha256(repr((content, briefing)).encode()).digest()

        async def counted(name: str) -> JudgeAnswer:
            nonlocal done
            answer = self._recent.get((name, digest)) or await self._ask_judge(name, content, briefing)
            if answer.scores:
                self._recent[name, digest] = answer
            else:
                logger.warning("judge %s, %s, is left out: %s", answer.judge, name, answer.private_error)
            done += 1
            if progress:
                progress(done, len(self.judges))
            return answer

        try:
            answers = tuple(await asyncio.gather(*map(counted, self.judges)))
        finally:
            self.budget.save()
        return PanelResult(answers, briefing.code.addresses_judge)

    async def _ask_judge(self, name: str, content: str, briefing: Briefing) -> JudgeAnswer:
        model = self.judges[name]
        answer = partial(JudgeAnswer, str(list(self.judges).index(name) + 1), name=name)
        largest_schema = rubric.schema_of(in_parts=True, has_code=bool(briefing.code.text))
        room = model.settings.context_tokens - rubric.ANSWER_TOKENS - model.added_tokens(largest_schema)
        unfit = f"the paper does not fit its context in {rubric.MAX_PARTS} parts"
        fault = NoAnswer(unfit, remedy="Raise `context_tokens`, if the model has more")
        while reading := rubric.reading_of(content, briefing, room):
            try:
                parts = await self._read(name, reading)
                scores = _combined(parts, reading)
            except TooLong as cause:
                # Its context is smaller than its setting says.
                room = max(one.tokens for one in reading.prompts) * 2 // 3
                room = min(room, (cause.most_tokens or 2 * room) * 3 // 4)
                fault = NoAnswer(f"{unfit}: {cause}", said=cause.said, remedy=cause.remedy)
            except NoAnswer as cause:
                fault = cause
                break
            else:
                scored = answer(scores, parts=len(parts))
                if not briefing.code.text:
                    return scored
                gap = _STEERED if briefing.code.steers_judge else "" if reading.has_whole_code else _UNSEEN
                match, reason = _on_code(parts, reading, may_vouch=not gap)
                gap = "" if match == "no" else gap
                return replace(scored, code_matches=match, code_gap=gap, code_reason=model.shown(reason))
        return answer(error=str(fault), detail=fault.detail, remedy=fault.remedy)

    async def _read(self, name: str, reading: rubric.Reading) -> list[dict[str, Any]]:
        model, parts = self.judges[name], list[dict[str, Any]]()
        form = rubric.PartScores if reading.prompts[1:] else rubric.WholeScores
        for place, prompt in enumerate(reading.prompts):
            schema, unscored = (
                reading.schema,
                [one for one in DIMENSIONS if all(p[one] is None for p in parts)],
            )
            if parts and unscored and place == len(reading.prompts) - 1:
                prompt, schema = rubric.insisting(prompt, schema, unscored)
            # An answer may have no cap, so what is left is weighed again before each part.
            answer_tokens = model.settings.cap or max(rubric.ANSWER_TOKENS, model.longest_answer_tokens)
            if not self.budget.spent(name):
                # Or one very long answer would keep it out on every later day too.
                answer_tokens = min(answer_tokens, rubric.ANSWER_TOKENS)
            later = sum(one.tokens + rubric.ANSWER_TOKENS for one in reading.prompts[place + 1 :])
            needed = prompt.tokens + answer_tokens + later
            if self.budget.spent(name) + needed > model.settings.tokens_per_day:
                raise NoAnswer("its tokens for today do not suffice", remedy="Raise `tokens_per_day`")
            # Set aside first, as other papers are being judged meanwhile.
            with self.budget.set_aside(name, needed):
                parts.append(await self._score(name, prompt, schema, form))
        return parts

    async def _score(
        self, name: str, prompt: rubric.Prompt, schema: dict[str, Any], form: type[BaseModel]
    ) -> dict[str, Any]:
        model, charge = self.judges[name], partial(self.budget.charge, name)
        answer = await model.ask(Question(prompt.rules, prompt.text, schema, rubric.ANSWER_TOKENS, charge))
        if answer.is_cut:
            raise NoAnswer("its answer was cut off", remedy=model.settings.remedy_for_a_cut)
        try:
            return form.model_validate_json(answer.text.encode(errors="replace")).model_dump()
        except ValidationError:
            cause, remedy = "its answer is not ten whole marks from 0 to 10", "Try a more capable model"
            raise NoAnswer(cause, said=model.shown(answer.text), remedy=remedy) from None


def _combined(parts: list[dict[str, Any]], reading: rubric.Reading) -> Scores:
    """A dimension's score is the mean of the parts that give one, each weighed by its length."""
    scores = {}
    for dimension in DIMENSIONS:
        given = [
            (score, prompt.paper_chars)
            for one, prompt in zip(parts, reading.prompts, strict=True)
            if (score := one[dimension]) is not None
        ]
        if not given:
            raise NoAnswer(f"it gave no score for {dimension} in any part")
        scores[dimension] = statistics.fmean([score for score, _ in given], [weight for _, weight in given])
    return scores


def _on_code(
    parts: list[dict[str, Any]], reading: rubric.Reading, *, may_vouch: bool
) -> tuple[CodeMatch, str]:
    """One part that the code belies is enough."""
    telling: tuple[CodeMatch, ...] = ("no", "yes") if may_vouch else ("no",)
    for match in telling if "code_reason" in reading.schema["properties"] else ():
        for one in parts:
            if str(one["code_matches_text"]).lower() == match:
                return match, str(one["code_reason"] or "")
    return "unclear", ""
