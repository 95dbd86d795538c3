"""The fold's rows in LMDB, and the indexes that a node keeps beside them. All follow from the records."""

import itertools
from collections.abc import Iterator

from pydantic import BaseModel

from consensus.fold import fold
from consensus.lifecycle import Standing, Status, standing
from consensus.view import View
from protocol.data import Data
from protocol.paper import Paper
from protocol.record import Record
from protocol.update import Update
from storage.local import Batch, Reader, Snapshot
from storage.rows import Rows

_LAST = 10**16 - 1


class Summary(BaseModel):
    id: str
    kind: str
    # A paper's title, or the name of an update's Skill.
    title: str
    author: str
    author_name: str | None = None
    time: int
    position: int
    status: Status = "mempool"
    score: float | None = None

    @property
    def rank(self) -> str:
        """Sorts the newest first."""
        return f"{_LAST - self.time:016d}{_LAST - self.position:016d}"


def text_key(author: str, paper: Paper) -> str:
    return f"{author}/{paper.text_hash}"


class Views(View):
    def __init__(self, reader: Reader, network: str) -> None:
        super().__init__(network, lambda name, model: Rows(reader, "views", name, model))
        self._reader = reader
        self.summaries = Rows(reader, "views", "summary", Summary)

    def standing(self, subject: str) -> Standing:
        return standing(self, self.dossier(subject))

    def is_validator(self, did: str) -> bool:
        return self.founded and did in self.council(self.ledger.charter).validators

    def paper_with(self, key: str) -> str | None:
        return self._id(f"text/{key}")

    def record_with_chunk(self, sha256: str) -> str | None:
        return self._id(f"chunk/{sha256}")

    def subjects_starting(self, prefix: str, limit: int) -> list[str]:
        rows = self._reader.scan("views", f"summary/{prefix}")
        return [prefix + rest for rest, _ in itertools.islice(rows, limit)]

    def owed(self, kind: str) -> Iterator[str]:
        """The subjects on which this node's verdict is due, oldest first."""
        return (subject.decode() for _, subject in self._reader.scan("views", f"owed/{kind}/"))

    def _id(self, key: str) -> str | None:
        stored = self._reader.get("views", key)
        return stored.decode() if stored else None


def listing(snapshot: Snapshot, kind: str, status: Status | None, start: str) -> Iterator[tuple[str, str]]:
    """Ranks and ids, newest first, from a rank on."""
    rows = snapshot.scan("views", f"list/{kind}/{status or 'all'}/", start=start)
    return ((rank, subject.decode()) for rank, subject in rows)


class Indexer:
    """Brings the views up to date within one batch."""

    def __init__(self, batch: Batch, network: str, me: str) -> None:
        self.views = Views(batch, network)
        self._batch = batch
        self._me = me

    def add(self, record: Record, position: int) -> None:
        body, name = record.body, record.id.encode()
        if isinstance(body, Data):
            self._batch.put("views", f"chunk/{body.sha256}", name)
        elif isinstance(body, Paper | Update):
            summary = self.views.summaries[record.id] = Summary(
                id=record.id,
                kind=record.kind,
                title=body.title if isinstance(body, Paper) else body.skill.name,
                author=record.signer,
                author_name=body.author_name if isinstance(body, Paper) else None,
                time=record.time,
                position=position,
            )
            for shelf in ("all", summary.status):
                self._batch.put("views", f"list/{record.kind}/{shelf}/{summary.rank}", name)
            if isinstance(body, Paper) and not self.views.paper_with(key := text_key(record.signer, body)):
                self._batch.put("views", f"text/{key}", name)
        for subject in fold(self.views, record):
            if held := self.views.summaries.get(subject):
                self._refresh(held)

    def refresh_all(self) -> None:
        for summary in list(self.views.summaries.values()):
            self._refresh(summary)

    def _refresh(self, summary: Summary) -> None:
        now, name = self.views.standing(summary.id), summary.id.encode()
        if now.status != summary.status:
            self._batch.delete("views", f"list/{summary.kind}/{summary.status}/{summary.rank}")
            self._batch.put("views", f"list/{summary.kind}/{now.status}/{summary.rank}", name)
        if (now.status, now.score) != (summary.status, summary.score):
            self.views.summaries[summary.id] = summary.model_copy(
                update={"status": now.status, "score": now.score}
            )
        # A late review of a paper is still evidence. The gate costs too much to run on a settled update.
        is_open = summary.kind == Paper.kind or now.status in ("mempool", "verified")
        owed = f"owed/{summary.kind}/{summary.position:016d}"
        if is_open and not now.has_verdict_of(self._me) and self.views.is_validator(self._me):
            self._batch.put("views", owed, name)
        else:
            self._batch.delete("views", owed)
