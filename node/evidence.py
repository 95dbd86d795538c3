"""Chooses the records that show one subject's status to someone who knows only the network's id."""

from consensus.ledger import proposed_entry
from node.examiners import Lacking
from node.ingest import Ingest
from protocol.ballot import Precommit, Promote, Proposal, read_entry
from protocol.paper import Paper
from storage.cascade import Cascade


async def evidence_for(ingest: Ingest, cascade: Cascade, subject: str) -> list[str]:
    with ingest.views() as views:
        dossier, withdrawal = views.dossier(subject), views.withdrawal_of(subject)
        # Nothing later in the ledger changes a sealed paper's status.
        through = (dossier.kind == Paper.kind and dossier.height) or views.ledger.height
    ids = [ingest.network, subject, *filter(None, [withdrawal]), *(one.review for one in dossier.opinions)]
    for height in range(1, through + 1):
        ids += await _decision(ingest, cascade, height)
    return list(dict.fromkeys(ids))


async def _decision(ingest: Ingest, cascade: Cascade, height: int) -> list[str]:
    """The proposals and precommits for the entry at one height, and a promotion's reviews."""
    with ingest.views() as views:
        ballots, decided = views.ballots(height), views.height(height).decided
        entry = read_entry(proposed_entry(views, decided or ""))
    ids = list(entry.certificates[0].reviews) if isinstance(entry, Promote) else []
    for ballot in ballots:
        if (record := await cascade.get(ballot)) is None:
            raise Lacking(f"the ballot {ballot} is damaged, and no tier or peer gave another copy")
        if isinstance(record.body, Proposal | Precommit) and record.body.value == decided:
            ids.append(ballot)
    return ids
