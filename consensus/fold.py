"""Folds one admitted record into a view. Lists are kept sorted, so no row shows the order of arrival."""

from consensus import ledger as entries
from consensus.lifecycle import certify, standing
from consensus.view import (
    NIL,
    Contender,
    Dossier,
    Height,
    Ledger,
    Offer,
    Opinion,
    Proposed,
    Round,
    Seats,
    View,
    Withdrawn,
)
from protocol.ballot import Ballot, Precommit, Promote, Proposal, Vote, read_entry
from protocol.charter import Charter
from protocol.encoding import encode
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import Review
from protocol.update import Update
from protocol.withdrawal import Withdrawal


def fold(view: View, record: Record) -> list[str]:
    """Takes each record once, after admission. Returns the subjects whose standing may have changed."""
    body = record.body
    if isinstance(body, Charter) and record.id == view.network:
        view.seats[record.id] = Seats(
            validators=body.validators, seal_interval_ms=body.policy.seal_interval_ms
        )
        view.ledger = Ledger(charter=record.id)
    elif isinstance(body, Paper | Update):
        dossier = view.dossier(record.id)
        dossier.kind, dossier.family = record.kind, body.family if isinstance(body, Update) else None
        dossier.author = record.signer
        dossier.withdrawn = view.withdrawals.get(f"{record.id}/{record.signer}") is not None
        _file(view, record.id, dossier)
        return [record.id]
    elif isinstance(body, Withdrawal):
        return _withdraw(view, record, body.paper)
    elif isinstance(body, Review):
        dossier = view.dossier(body.subject)
        dossier.opinions = sorted([*dossier.opinions, _opinion(record, body)], key=lambda one: one.review)
        _file(view, body.subject, dossier)
        return [body.subject]
    elif isinstance(body, Ballot):
        return _count(view, record.signer, body)
    return []


def forget(view: View, subject: str) -> None:
    """Leaves the view as if a paper or an update had never arrived. Its reviews still count in the ledger."""
    bare = {"kind": None, "family": None, "author": None, "withdrawn": False}
    _file(view, subject, view.dossier(subject).model_copy(update=bare))


def _withdraw(view: View, record: Record, paper: str) -> list[str]:
    earlier = view.withdrawals.get(key := f"{paper}/{record.signer}")
    view.withdrawals[key] = Withdrawn(withdrawal=min(record.id, earlier.withdrawal if earlier else record.id))
    dossier = view.dossier(paper)
    if dossier.author != record.signer:
        return []
    dossier.withdrawn = True
    view.dossiers[paper] = dossier
    return [paper]


def _opinion(record: Record, review: Review) -> Opinion:
    return Opinion(
        review=record.id,
        validator=record.signer,
        verdict=review.verdict,
        about=review.about,
        basis=review.basis,
        score=review.score,
        time=record.time,
    )


def _file(view: View, subject: str, dossier: Dossier) -> None:
    """Stores a dossier, and puts its subject in or out of line for the ledger.

    The line is drawn from reviews alone, as an entry's validity is. So a validator that holds a valid
    proposal always has something to propose itself.
    """
    view.dossiers[subject] = dossier
    entered = dossier.height is not None
    if not entered and dossier.opinions and (paper := certify(view, subject, dossier, Paper.kind, None)):
        view.unsealed[subject] = paper
    else:
        view.unsealed.pop(subject, None)
    if not entered and (contender := _contender(view, subject, dossier)):
        view.contenders[subject] = contender
    else:
        view.contenders.pop(subject, None)


def _contender(view: View, subject: str, dossier: Dossier) -> Contender | None:
    for family in sorted({one.basis.family for one in dossier.opinions if one.basis.family}):
        if certificate := certify(view, subject, dossier, Update.kind, family):
            since = max(one.time for one in dossier.opinions if one.review in certificate.reviews)
            return Contender(update=subject, certificate=certificate, since=since)
    if dossier.kind == Update.kind and standing(view, dossier).status != "rejected":
        return Contender(update=subject, certificate=None, since=0)
    return None


def _count(view: View, signer: str, ballot: Ballot) -> list[str]:
    height = view.height(ballot.height)
    if ballot.round == len(height.rounds):
        height.rounds.append(Round())
    round = height.rounds[ballot.round]
    if isinstance(ballot, Proposal):
        offer = Offer(value=ballot.value, valid_round=ballot.valid_round)
        view.proposed[offer.value] = Proposed(entry=encode(ballot.entry).hex())
        if offer not in round.offers:
            round.offers = sorted([*round.offers, offer], key=lambda one: (one.value, one.valid_round))
    elif isinstance(ballot, Vote):
        votes = round.precommits if isinstance(ballot, Precommit) else round.prevotes
        value = ballot.value or NIL
        votes[value] = sorted({*votes.get(value, []), signer})
    changed = []
    # Algorithm 1, line 49: a proposal and a quorum of precommits for it, in any one round.
    for offer in round.offers:
        backed = len(round.precommits.get(offer.value, [])) >= view.council(height.charter).quorum
        if backed and offer.value != height.decided:
            changed += _decide(view, ballot.height, height, offer.value)
    view.heights[str(ballot.height)] = height
    return changed


def _decide(view: View, number: int, height: Height, value: str) -> list[str]:
    entry = read_entry(entries.proposed_entry(view, value))
    if view.ledger.halted:
        return []
    if height.decided is not None:
        return _halt(view, f"two entries were decided at height {number}: too many validators are faulty")
    if entry is None:
        return _halt(view, f"upgrade needed: the entry at height {number} is unknown to this version")
    if not entries.is_valid(view, entry):
        return _halt(view, f"an invalid entry was decided at height {number}: too many validators are faulty")
    height.decided = value
    entries.append(view, entry)
    changed = {certificate.subject for certificate in entry.certificates}
    if isinstance(entry, Promote):
        # The family has moved on, so its other updates stand on a new basis.
        changed |= {contender.update for contender in view.contenders.values()}
    for subject in sorted(changed):
        _file(view, subject, view.dossier(subject))
    return sorted(changed)


def _halt(view: View, reason: str) -> list[str]:
    view.ledger = view.ledger.model_copy(update={"halted": reason})
    return []
