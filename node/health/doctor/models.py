"""Checks of the agents' model and of the judges. Each is asked one small question."""

import asyncio

from node.health.doctor.context import CheckedNode, CheckResult, ok, warning
from verify.clients.models.budget import DailyBudget
from verify.clients.models.client import Model, Question
from verify.clients.models.errors import NoAnswer
from verify.clients.models.replies import has_fields
from verify.judges.panel import Panel

# A longer rate limit is reported, and not waited out.
_MAX_WAIT_S = 5
_PAUSES_S = (0.5, 1.5)
_SUM = Question(
    'Answer with one JSON object, such as {"sum": 7}.',
    "What is 2 + 3?",
    {
        "type": "object",
        "properties": {"sum": {"type": "integer", "minimum": 0, "maximum": 10}},
        "required": ["sum"],
        "additionalProperties": False,
    },
    answer_tokens=256,
)


def model(node: CheckedNode) -> CheckResult | None:
    if (settings := node.settings.model) is None:
        return None
    asked = Model(settings, _PAUSES_S, max_wait_s=_MAX_WAIT_S)
    try:
        answer = asyncio.run(asked.ask(_SUM))
    except NoAnswer as cause:
        return warning(cause.detail, cause.remedy or "Check the settings under `model`")
    if answer.is_cut:
        return warning("its answer was cut off", settings.remedy_for_a_cut)
    if not has_fields(answer.text, _SUM.schema):
        detail = f"its answer is not the JSON that was asked for: “{asked.shown(answer.text)}”"
        return warning(detail, "Try a more capable model")
    return ok(f"it answers when asked for {asked.format.in_words}")


def judges(node: CheckedNode) -> CheckResult | None:
    if not (named := node.settings.judges):
        return None
    panel = Panel(named, DailyBudget("", lambda _: None), _MAX_WAIT_S)
    judged = asyncio.run(panel.ask_judges("# A title\n\nAnd nothing more."))
    if failing := [one for one in judged.answers if one.error]:
        remedies = "; ".join(f"{one.name}: {one.remedy or 'Check its settings'}" for one in failing)
        detail = "; ".join(f"{one.name}: {one.detail}" for one in failing)
        return warning(detail, f"{remedies}. Until then, that judge is left out")
    return ok(f"all {len(named)} score a sample")
