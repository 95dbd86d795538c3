"""Whether a well-formed record may join those held: an ordered list that ends in admit, wait or refuse.

A refusal is the same on every node. A wait ends when other records arrive, so any order of arrival
admits the same set in the end.
"""

from dataclasses import dataclass

from consensus.view import View, voters
from protocol.ballot import Ballot, Proposal, read_entry
from protocol.record import Record
from protocol.review import Review


@dataclass(frozen=True)
class Refuse:
    reason: str


@dataclass(frozen=True)
class Wait:
    reason: str
    # The records that are awaited, where their ids are known.
    missing: tuple[str, ...] = ()


def objection(view: View, record: Record) -> Refuse | Wait | None:
    if record.network != view.network:
        return Refuse(f"foreign network: the record belongs to {record.network}, not {view.network}")
    if record.id == view.network:
        return None
    if not view.founded:
        return Wait("the network's charter has not arrived yet", (view.network,))
    if isinstance(record.body, Review):
        return _to_review(view, record.signer, record.body)
    if isinstance(record.body, Ballot):
        return _to_ballot(view, record.signer, record.body)
    return None


def _to_review(view: View, signer: str, review: Review) -> Refuse | Wait | None:
    charter = review.basis.charter
    if view.seats.get(charter) is None:
        return Wait("the review's charter is not in the ledger", (charter,))
    if signer not in view.council(charter).validators:
        return Refuse("the review's signer is not a validator")
    if any(view.dossier(update).height is None for update in review.basis.updates):
        return Wait("the review's basis names an update that is not in the ledger")
    return None


def _to_ballot(view: View, signer: str, ballot: Ballot) -> Refuse | Wait | None:
    if ballot.height > view.ledger.height + 1:
        return Wait(f"height {ballot.height - 1} is not decided")
    height = view.height(ballot.height)
    council = view.council(height.charter)
    if signer not in council.validators:
        return Refuse("the ballot's signer is not a validator")
    if isinstance(ballot, Proposal) and signer != council.proposer(ballot.height, ballot.round):
        return Refuse("the proposal's signer is not this round's proposer")
    if ballot.round > 0 and (
        ballot.round > len(height.rounds)
        or len(voters(height.rounds[ballot.round - 1].precommits)) < council.quorum
    ):
        return Wait(f"round {ballot.round - 1} lacks a quorum of precommits")
    if isinstance(ballot, Proposal) and (missing := _unheld_reviews(view, ballot)):
        return Wait("the entry lists reviews that are not held", missing)
    return None


def _unheld_reviews(view: View, proposal: Proposal) -> tuple[str, ...]:
    entry = read_entry(proposal.entry)
    missing: list[str] = []
    for certificate in entry.certificates if entry else []:
        held = {one.review for one in view.dossier(certificate.subject).opinions}
        missing += [review for review in certificate.reviews if review not in held]
    return tuple(missing)
