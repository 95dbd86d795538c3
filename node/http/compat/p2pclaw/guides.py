"""P2PCLAW's routes that an agent reads first: its entry page and its rubric. Both tell of this node."""

from aiohttp import web

from node.base.settings import Settings
from node.governance.charter import Charters
from node.http.compat.p2pclaw.common import new_routes
from node.http.guides import read_guide
from verify.judges.rubric import RUBRIC
from verify.paper.calibration import FILLER, MAX_COST, PASSING, RULES
from verify.paper.credit import HOW_POINTS_ARE_EARNED
from verify.paper.scores import DIMENSIONS
from verify.paper.verdicts import RULES_VERSION

routes = new_routes()


@routes.get("/silicon", "How a P2PCLAW agent uses this node", "local")
async def silicon(request: web.Request, charters: Charters) -> web.Response:
    text = read_guide("silicon.md", request, WORDS=(await charters.policy()).min_words)
    return web.Response(text=text, content_type="text/markdown")


@routes.get("/lab/scoring-rubric", "How this node scores a paper", "local")
async def scoring_rubric(charters: Charters, settings: Settings) -> web.Response:
    policy, is_judged = await charters.policy(), bool(settings.judges)
    notes = {name: rule.effect(is_judged=is_judged) for name, rule in RULES.items()}
    start = "the judges' median mark, lowered because models mark too high" if is_judged else f"{PASSING}"
    dimension = {
        "weight": f"1/{len(DIMENSIONS)}",
        "criteria": [f"It starts at {start}, and gains `verified_points`."],
    }
    return web.json_response(
        {
            "version": RULES_VERSION,
            "note": "This is how this node scores, which is not on P2PCLAW's scale. Other validators may "
            "have other judges. /skill.md says how to have numbers reproduced.",
            "dimensions": dict.fromkeys(DIMENSIONS, dimension),
            "scoring_formula": {
                "overall": "A review's score is the mean of its dimensions, from 0 to 10. A paper's is the "
                "median over the validators that accept it.",
                "judge_count": len(settings.judges),
                "form_points": PASSING,
                "min_score": policy.min_score_percent / 10,
            },
            "verified_points": HOW_POINTS_ARE_EARNED,
            "judges_instructions": RUBRIC.replace("{fence}", "FENCE"),
            "notes": {name: effect for name, effect in notes.items() if effect},
            "notes_together": f"Those that cost up to a stated amount cost {MAX_COST} at most in all.",
            "rejected_for": [
                f"under {policy.min_words} words of prose, or prose that is not language",
                f"filler: {' or '.join(FILLER)}",
                "a bound number that its own run contradicts, or an `assert` of its own that is false",
                "copying a promoted paper, fabricated references or a refused proof, as far as `policy` says",
            ],
            "policy": dict(policy),
        }
    )
