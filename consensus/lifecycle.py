"""A subject's status, from its reviews and the ledger."""

import statistics
from dataclasses import dataclass
from typing import Literal

from consensus.view import Dossier, Opinion, View
from protocol.ballot import Certificate
from protocol.paper import Paper
from protocol.review import Basis, Verdict
from protocol.update import Update

Status = Literal["mempool", "verified", "rejected", "promoted", "canonical", "withdrawn"]

# Any verdict supersedes an abstention, and nothing cancels an accept.
_RANK: dict[Verdict, int] = {"abstain": 0, "reject": 1, "accept": 2}


@dataclass(frozen=True)
class Standing:
    status: Status
    # The basis on which the status is read, and each validator's standing opinion on it.
    basis: Basis
    opinions: dict[str, Opinion]

    @property
    def score(self) -> float | None:
        """The median of the accepting validators' scores, from 0 to 10."""
        scores = [one.score for one in having("accept", self.opinions) if one.score is not None]
        return statistics.median(scores) / 100 if scores else None

    def has_verdict_of(self, validator: str) -> bool:
        return validator in self.opinions and self.opinions[validator].verdict != "abstain"


def opinions_on(dossier: Dossier, about: str | None, basis: Basis) -> dict[str, Opinion]:
    """One opinion for each validator that has given any."""
    relevant = [one for one in dossier.opinions if one.about == about and one.basis == basis]
    relevant.sort(key=lambda one: (_RANK[one.verdict], one.time, one.review))
    return {one.validator: one for one in relevant}


def having(verdict: Verdict, opinions: dict[str, Opinion]) -> list[Opinion]:
    return [one for one in opinions.values() if one.verdict == verdict]


def standing(view: View, dossier: Dossier) -> Standing:
    basis = dossier.entered_on or _basis_of_rejection(view, dossier) or view.ledger.basis(dossier.family)
    council = view.council(basis.charter)
    opinions = opinions_on(dossier, dossier.kind, basis)
    accepts, rejects = len(having("accept", opinions)), len(having("reject", opinions))
    is_paper, entered = dossier.kind == Paper.kind, dossier.height is not None
    # The last row that holds is the status.
    rows: list[tuple[Status, bool]] = [
        ("mempool", True),
        ("verified", accepts >= council.to_verify),
        ("rejected", rejects >= council.to_reject),
        ("promoted", accepts >= council.quorum if is_paper else entered),
        ("canonical", is_paper and entered),
        ("withdrawn", is_paper and dossier.withdrawn),
    ]
    return Standing([status for status, holds in rows if holds][-1], basis, opinions)


def _basis_of_rejection(view: View, dossier: Dossier) -> Basis | None:
    """A rejected update stays rejected when its family moves on."""
    if dossier.kind != Update.kind:
        return None
    for one in dossier.opinions:
        if one.verdict == "reject":
            rejects = having("reject", opinions_on(dossier, Update.kind, one.basis))
            if len(rejects) >= view.council(one.basis.charter).to_reject:
                return one.basis
    return None


def certify(view: View, subject: str, dossier: Dossier, about: str, family: str | None) -> Certificate | None:
    """A quorum of accepts on the current basis, if they are held."""
    basis = view.ledger.basis(family)
    accepts = having("accept", opinions_on(dossier, about, basis))
    quorum = view.council(basis.charter).quorum
    if len(accepts) < quorum:
        return None
    return Certificate(subject=subject, reviews=sorted(one.review for one in accepts)[:quorum])
