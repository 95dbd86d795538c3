"""The scripted model behind the agents' runs that a kept home holds."""

import contextlib

from tests.support.laboratory import question_of, schema_of
from tests.support.model import ScriptedModel

GOAL = "Learn from the test fixtures"
TOPIC = "Products"


def form_of(request):
    return next(iter(schema_of(request)["properties"]))


def _finding_ids(request, form):
    return schema_of(request)["$defs"][form]["properties"]["findings"]["items"]["enum"]


def _hypotheses(request):
    ids = _finding_ids(request, "Idea")[:2]
    ideas = [
        {"findings": ids, "statement": f"{one} are alike", "rationale": "Both say so."} for one in "ABCDEF"
    ]
    return {"hypotheses": ideas}


def _claims(request):
    sign, right = ("*", "42") if TOPIC in question_of(request) else ("+", "13")
    findings = [
        {
            "claim": f"6 {sign} 7 is {result}",
            "evidence": None,
            "test": {"kind": "code", "code": f"print(6 {sign} 7)", "prints": result},
        }
        for result in (right, "67")
    ]
    return {"looks": [], "findings": findings}


_FINDING = {"quotation": "Work 1 of the test fixtures.", "kind": "result", "statement": "It cites a work."}
_ANSWERS = {
    "queries": {"queries": ["test fixtures"]},
    "findings": {"findings": [_FINDING]},
    "hypotheses": _hypotheses,
    "remarks": {"remarks": "Plausible."}
    | dict.fromkeys(("novelty", "testability", "feasibility", "risk"), 5),
    "steps": {name: ["Read"] for name in ("steps", "materials", "expected_outcomes", "failure_modes")},
    "overview": {"overview": "Arithmetic.", "gaps": ["What do 6 and 7 give?"]},
    "looks": _claims,
    "reason": {"reason": "It looks right.", "vote": "confirm", "confidence": 0.9},
    "sentences": lambda request: {
        "sentences": [{"findings": _finding_ids(request, "Sentence")[:1], "text": "This matters most."}]
    },
}


@contextlib.contextmanager
def scripted(node):
    """The model of the node's commands. Its `answers` go by the first field of the form that is asked for."""

    def answer(request):
        line = model.answers[form_of(request)]
        return line(request) if callable(line) else line

    before = node.environment
    with ScriptedModel() as model:
        model.answers, model.otherwise = dict(_ANSWERS), answer
        node.environment = before | model.environment
        yield model
    node.environment = before
