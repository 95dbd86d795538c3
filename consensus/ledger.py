"""Which entries are valid, which to propose, and what a decided one does."""

import itertools
from typing import Any

from consensus.view import Promotion, View, required
from protocol.ballot import Amend, Certificate, Entry, Promote, Rollback, Seal
from protocol.encoding import decode, id_of
from protocol.limits import MAX_SEAL_PAPERS
from protocol.motion import Motion
from protocol.paper import Paper
from protocol.review import Basis
from protocol.update import Update

_ABOUT = {Seal: Paper.kind, Promote: Update.kind, Amend: Motion.kind, Rollback: Motion.kind}


def proposed_entry(view: View, value: str) -> dict[str, Any]:
    entry: dict[str, Any] = decode(bytes.fromhex(required(view.proposed, value).entry))
    return entry


def is_valid(view: View, entry: Entry) -> bool:
    """Depends only on the records that the entry lists and on the entries before it."""
    subjects = {certificate.subject for certificate in entry.certificates}
    return (
        len(subjects) == len(entry.certificates)
        and all(_certified_basis(view, entry, certificate) is not None for certificate in entry.certificates)
        and (not isinstance(entry, Amend | Rollback) or _enacts_its_motion(view, entry))
    )


def _certified_basis(view: View, entry: Entry, certificate: Certificate) -> Basis | None:
    """The current basis, if the certificate holds on it and its subject is not yet in the ledger."""
    dossier = view.dossier(certificate.subject)
    listed = [one for one in dossier.opinions if one.review in certificate.reviews]
    if dossier.height is not None or len(listed) != len(certificate.reviews):
        return None
    about = _ABOUT[type(entry)]
    basis = view.ledger.basis(listed[0].basis.family if about == Update.kind else None)
    holds = (
        (basis.family is not None or about != Update.kind)
        and all(one.verdict == "accept" and one.about == about and one.basis == basis for one in listed)
        and len({one.validator for one in listed}) >= view.council(basis.charter).quorum
    )
    return basis if holds else None


def _enacts_its_motion(view: View, entry: Amend | Rollback) -> bool:
    """A review of a motion is admitted only after the motion, and on its charter."""
    motion = required(view.motions, entry.certificates[0].subject)
    if isinstance(entry, Rollback):
        return any(promotion.update == motion.revert for promotion in view.ledger.program)
    return motion.amend is not None and all(
        set(ids) & set(entry.consents) for ids in motion.consents.values()
    )


def next_entry(view: View) -> Entry | None:
    """The oldest carried motion, or else the oldest certified update, or else a seal of certified papers."""
    for motion in sorted(
        view.carried.values(), key=lambda one: (one.since, one.entry.certificates[0].subject)
    ):
        return motion.entry
    for contender in sorted(view.contenders.values(), key=lambda one: (one.since, one.update)):
        if contender.certificate is not None:
            return Promote(certificates=[contender.certificate])
    papers = list(itertools.islice(view.unsealed.values(), MAX_SEAL_PAPERS))
    return Seal(certificates=papers) if papers else None


def append(view: View, entry: Entry) -> list[str]:
    """Makes a valid entry the next height. Returns the subjects that it entered or reverted."""
    ledger = view.ledger
    ledger = ledger.model_copy(update={"height": ledger.height + 1, "program": list(ledger.program)})
    subjects = [certificate.subject for certificate in entry.certificates]
    for certificate in entry.certificates:
        basis = _certified_basis(view, entry, certificate)
        dossier = view.dossier(certificate.subject)
        dossier.height, dossier.entered_on, dossier.listed = ledger.height, basis, certificate.reviews
        view.dossiers[certificate.subject] = dossier
        if basis is not None and basis.family is not None:
            ledger.program.append(Promotion(update=certificate.subject, family=basis.family))
    if isinstance(entry, Amend):
        ledger.charter = required(view.motions, subjects[0]).amend or ledger.charter
        view.seats[ledger.charter] = required(view.drafts, ledger.charter)
    elif isinstance(entry, Rollback):
        updates = [promotion.update for promotion in ledger.program]
        kept = updates.index(required(view.motions, subjects[0]).revert or "")
        ledger.program = ledger.program[:kept]
        for update in updates[kept:]:
            view.dossiers[update] = view.dossier(update).model_copy(update={"reverted": True})
        subjects += updates[kept:]
    view.ledger = ledger
    return subjects


def snapshot_id(network: str, updates: list[str]) -> str:
    return id_of({"network": network, "updates": updates})
