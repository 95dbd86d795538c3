"""A scripted model's part in an investigation of data."""

from tests.support.laboratory import question_of, schema_of

PROSE = {
    "title": "The Nile carried less water after the turn of the century",
    "introduction": (
        "Engineers who plan a reservoir take the average of a long record as a guide to the future. That "
        "habit is safe only if the river behaved alike throughout the years in which it was measured. The "
        "yearly volumes of the Nile at Aswan allow a direct look at this assumption, because they span a "
        "whole century without a gap. We ask whether the early part of the record differs from the rest."
    ),
    "discussion": (
        "The later years were drier than the earlier ones, by more than the scatter between years would "
        "explain. A planner who had relied on the first decades would thus have expected too much water. "
        "The comparison does not say why the flow changed. Rainfall over the highlands may have declined, or "
        "the gauging of the river may have been altered when the first dam was built. Wet years also tend "
        "to follow one another, which makes any such contrast look firmer than it is."
    ),
}


def analysis(code, **limits):
    """Each keyword names a number, and gives its limits from below and from above."""
    numbers = [
        {"name": name, "meaning": f"the {name.replace('_', ' ')}", "above": above, "below": below}
        for name, (above, below) in limits.items()
    ]
    return {"kind": "analysis", "code": code, "numbers": numbers}


def answers_for(tests, mends=None, prose=PROSE):
    """It makes the claims, and votes for each. It mends a test as `mends` says, or not at all."""
    claims = [{"claim": claim, "evidence": None, "test": test} for claim, test in tests.items()]
    gaps = {f"Gap {place}?": claims[place : place + 8] for place in range(0, len(claims), 8)}

    def subject_of(request):
        return question_of(request).partition("\n")[0].partition(": ")[2]

    def sum_up(request):
        ids = schema_of(request)["$defs"]["Sentence"]["properties"]["findings"]["items"]["enum"]
        return {"sentences": [{"findings": ids[:1], "text": "This matters most."}]}

    return {
        "overview": lambda _: {"overview": "A river.", "gaps": list(gaps)},
        "looks": lambda one: {"looks": [], "findings": gaps[subject_of(one)]},
        "reason": lambda _: {"reason": "It is likely.", "vote": "confirm", "confidence": 0.99},
        "test": lambda _: {"test": None},
        "mended": lambda one: {"mended": (mends or {}).get(subject_of(one))},
        "sentences": sum_up,
        "title": lambda _: prose,
    }
