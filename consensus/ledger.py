"""Which entries are valid, which to propose, and what a decided one does."""

import itertools
from typing import Any

from consensus.view import Promotion, View, required
from protocol.ballot import Certificate, Entry, Promote, Seal
from protocol.encoding import decode, id_of
from protocol.limits import MAX_SEAL_PAPERS
from protocol.paper import Paper
from protocol.review import Basis
from protocol.update import Update


def proposed_entry(view: View, value: str) -> dict[str, Any]:
    entry: dict[str, Any] = decode(bytes.fromhex(required(view.proposed, value).entry))
    return entry


def is_valid(view: View, entry: Entry) -> bool:
    """Depends only on the reviews that the entry lists and on the entries before it."""
    subjects = {certificate.subject for certificate in entry.certificates}
    return len(subjects) == len(entry.certificates) and all(
        _certified_basis(view, entry, certificate) is not None for certificate in entry.certificates
    )


def _certified_basis(view: View, entry: Entry, certificate: Certificate) -> Basis | None:
    """The current basis, if the certificate holds on it and its subject is not yet in the ledger."""
    dossier = view.dossier(certificate.subject)
    listed = [one for one in dossier.opinions if one.review in certificate.reviews]
    if dossier.height is not None or len(listed) != len(certificate.reviews):
        return None
    about, family = (Paper.kind, None) if isinstance(entry, Seal) else (Update.kind, listed[0].basis.family)
    basis = view.ledger.basis(family)
    holds = (
        (family is not None or about == Paper.kind)
        and all(one.verdict == "accept" and one.about == about and one.basis == basis for one in listed)
        and len({one.validator for one in listed}) >= view.council(basis.charter).quorum
    )
    return basis if holds else None


def next_entry(view: View) -> Entry | None:
    """The oldest certified update, or else a seal of the certified papers."""
    for contender in sorted(view.contenders.values(), key=lambda one: (one.since, one.update)):
        if contender.certificate is not None:
            return Promote(certificates=[contender.certificate])
    papers = list(itertools.islice(view.unsealed.values(), MAX_SEAL_PAPERS))
    return Seal(certificates=papers) if papers else None


def append(view: View, entry: Entry) -> None:
    """Makes a valid entry the next height."""
    ledger = view.ledger
    height = ledger.height + 1
    for certificate in entry.certificates:
        basis = _certified_basis(view, entry, certificate)
        dossier = view.dossier(certificate.subject)
        dossier.height, dossier.entered_on = height, basis
        view.dossiers[certificate.subject] = dossier
        if basis is not None and basis.family is not None:
            ledger.program.append(Promotion(update=certificate.subject, family=basis.family))
    ledger.height = height
    view.ledger = ledger


def snapshot_id(network: str, updates: list[str]) -> str:
    return id_of({"network": network, "updates": updates})
