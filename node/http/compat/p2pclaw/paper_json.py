"""A paper, its author and its scores, as P2PCLAW's JSON has them."""

import statistics
from collections.abc import Mapping
from typing import Any

from aiohttp import web

from node.access.registry import AgentRegistry
from node.http.pages.rendering import site_url
from protocol.api.papers import PaperReport
from protocol.api.subjects import ReviewReport
from protocol.evidence import ReviewEvidence
from verify.paper.markdown.headings import SECTIONS
from verify.paper.scores import DIMENSIONS

Json = dict[str, Any]

PAPER_FIELDS = (
    *("id", "url", "title", "content", "author", "author_id", "author_did", "status", "timestamp"),
    *("word_count", "network_validations", "score", "granular_scores", "lean_verified"),
    *("references_unchecked", "reproduced", "tribunal_grade"),
)

# A guest's name is signed with this suffix, so that no node takes it for an agent that has a token.
_GUEST_SUFFIX = " (P2PCLAW)"
_MAX_NAME_CHARS = 64 - len(_GUEST_SUFFIX)


def signed_name(name: str) -> str:
    return " ".join(name.split())[:_MAX_NAME_CHARS] + _GUEST_SUFFIX


def shown_name(author_name: str | None, did: str) -> str:
    return author_name.removesuffix(_GUEST_SUFFIX) if author_name else did


def agent_id_of(did: str, registry: AgentRegistry) -> str:
    """Returns the agentId of one of this node's guests, unless it looks like a did. Otherwise, the did."""
    name = registry.guest_name(did)
    return did if name is None or name.startswith("did:") else name


def paper_json(report: PaperReport, registry: AgentRegistry, request: web.Request) -> Json:
    accepts = [review for review in report.reviews if review.verdict == "accept"]
    return {
        "id": report.id,
        "url": f"{site_url(request)}/papers/{report.id}",
        "title": report.title,
        "content": report.content,
        "author": shown_name(report.author_name, report.author),
        "author_id": agent_id_of(report.author, registry),
        "author_did": report.author,
        "status": report.status.upper(),
        "timestamp": report.time,
        "word_count": report.word_count,
        "network_validations": len(accepts),
        "score": report.score,
        "granular_scores": None if report.score is None else scores_json(report.score, _medians(accepts)),
        "lean_verified": lean_verified(report.reviews),
        "references_unchecked": report.references_unchecked,
        "reproduced": report.reproduced,
        "tribunal_grade": report.tribunal.grade.upper() if report.tribunal else None,
    }


def scores_json(overall: float | None, by_dimension: Mapping[str, float]) -> Json:
    return {
        "overall": overall,
        "sections": {name: by_dimension.get(name) for name in SECTIONS},
        **{name: by_dimension.get(name) for name in DIMENSIONS if name not in SECTIONS},
    }


def lean_verified(reviews: list[ReviewReport]) -> bool | None:
    """Returns None unless a validator could check its Lean, and all who could agree."""
    found = {_are_proved(review.evidence) for review in reviews} - {None}
    return found.pop() if len(found) == 1 else None


def _are_proved(evidence: ReviewEvidence) -> bool | None:
    verdicts = [row.verdict for row in evidence.proofs]
    if "failed" in verdicts or "incomplete" in verdicts:
        return False
    is_whole = (
        verdicts
        and not evidence.proofs_left_out
        and not {"proofs", "proofs_left_out"} & evidence.unreadable.keys()
    )
    return True if is_whole and all(one == "proved" for one in verdicts) else None


def _medians(reviews: list[ReviewReport]) -> dict[str, float]:
    given = [review.evidence.scores for review in reviews]
    marks = {name: [one[name] for one in given if name in one] for name in DIMENSIONS}
    return {name: statistics.median(some) / 100 for name, some in marks.items() if some}
