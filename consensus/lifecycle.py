"""A subject's status, from its reviews and the ledger."""

import statistics
from dataclasses import dataclass
from typing import Literal

from consensus.view import Dossier, Opinion, View
from protocol.ballot import Certificate
from protocol.paper import Paper
from protocol.review import Basis, Verdict
from protocol.update import Update

Status = Literal[
    "mempool", "verified", "rejected", "promoted", "canonical", "reverted", "withdrawn", "refuted"
]

# Any verdict supersedes an abstention, and nothing cancels an accept.
_RANK: dict[Verdict, int] = {"abstain": 0, "reject": 1, "accept": 2}


@dataclass(frozen=True)
class Standing:
    status: Status
    # The basis on which the status is read, and each validator's standing opinion on it.
    basis: Basis
    opinions: dict[str, Opinion]
    # The median of the accepting validators' scores, from 0 to 10.
    score: float | None

    def has_verdict_of(self, validator: str) -> bool:
        return validator in self.opinions and self.opinions[validator].verdict != "abstain"


def opinions_on(opinions: list[Opinion], about: str | None, basis: Basis) -> dict[str, Opinion]:
    """One opinion for each validator that has given any."""
    relevant = [one for one in opinions if one.about == about and one.basis == basis]
    relevant.sort(key=lambda one: (_RANK[one.verdict], one.time, one.review))
    return {one.validator: one for one in relevant}


def having(verdict: Verdict, opinions: dict[str, Opinion]) -> list[Opinion]:
    return [one for one in opinions.values() if one.verdict == verdict]


def standing(view: View, dossier: Dossier) -> Standing:
    ledger = view.ledger
    current = ledger.basis(dossier.family)
    basis = dossier.entered_on or _basis_of_rejection(view, dossier, ledger.charter) or current
    council = view.council(basis.charter)
    opinions = scoring = opinions_on(dossier.opinions, dossier.kind, basis)
    is_paper, entered = dossier.kind == Paper.kind, dossier.height is not None
    if entered:
        # The ledger fixes the score, so that no later review can move it, by a retired key least of all.
        listed = [one for one in dossier.opinions if one.review in dossier.listed]
        scoring, seated = opinions_on(listed, dossier.kind, basis), view.council(ledger.charter).validators
        opinions = {did: one for did, one in opinions.items() if did in seated} | scoring
    accepts, rejects = len(having("accept", opinions)), len(having("reject", opinions))
    # The last row that holds is the status.
    rows: list[tuple[Status, bool]] = [
        ("mempool", True),
        ("verified", accepts >= council.to_verify),
        ("rejected", rejects >= council.to_reject),
        ("promoted", accepts >= council.quorum if is_paper or dossier.target else entered),
        ("canonical", is_paper and entered),
        ("reverted", dossier.reverted),
        ("withdrawn", is_paper and dossier.withdrawn),
        # Only on the charter in force, or a quorum of retired keys could refute anything.
        ("refuted", is_paper and any(ledger.charter in charters for charters in dossier.upheld.values())),
    ]
    scores = [one.score for one in having("accept", scoring) if one.score is not None]
    score = statistics.median(scores) / 100 if scores else None
    return Standing([status for status, holds in rows if holds][-1], basis, opinions, score)


def _basis_of_rejection(view: View, dossier: Dossier, charter: str) -> Basis | None:
    """A rejected update stays rejected when its family moves on, but not when the charter does."""
    if dossier.kind != Update.kind:
        return None
    for one in dossier.opinions:
        if one.verdict == "reject" and one.basis.charter == charter:
            rejects = having("reject", opinions_on(dossier.opinions, Update.kind, one.basis))
            if len(rejects) >= view.council(charter).to_reject:
                return one.basis
    return None


def certify(view: View, subject: str, dossier: Dossier, about: str, family: str | None) -> Certificate | None:
    """A quorum of accepts on the current basis, if they are held."""
    basis = view.ledger.basis(family)
    accepts = having("accept", opinions_on(dossier.opinions, about, basis))
    quorum = view.council(basis.charter).quorum
    if len(accepts) < quorum:
        return None
    return Certificate(subject=subject, reviews=sorted(one.review for one in accepts)[:quorum])
