"""Brings the views up to date within one batch."""

from consensus.admission import objection
from consensus.fold import fold, forget
from node.views import Summary, Views, text_key
from protocol.ballot import Ballot
from protocol.charter import Charter
from protocol.data import Data
from protocol.paper import Paper
from protocol.record import Record, parse
from protocol.update import Update
from storage import blocks, log
from storage.local import Batch


class Indexer:
    def __init__(self, batch: Batch, network: str, me: str) -> None:
        self.views = Views(batch, network)
        self._batch = batch
        self._me = me

    def add(self, record: Record, position: int) -> None:
        body = record.body
        for key in _keys_of(record):
            # The first record with a text or a chunk stands for it.
            if self._batch.get("views", key) is None:
                self._batch.put("views", key, record.id.encode())
        if isinstance(body, Charter) and record.id == self.views.network:
            for sha256 in {sha256 for task in body.tasks for sha256 in task.data}:
                self._batch.put("views", f"needed/{sha256}", b"")
        elif isinstance(body, Paper | Update):
            summary = self.views.summaries[record.id] = Summary(
                id=record.id,
                kind=record.kind,
                title=body.title if isinstance(body, Paper) else body.skill.name,
                author=record.signer,
                author_name=body.author_name if isinstance(body, Paper) else None,
                time=record.time,
                position=position,
                revises=body.revises if isinstance(body, Paper) else None,
            )
            for shelf in _shelves(summary):
                self._batch.put("views", shelf, record.id.encode())
        for subject in fold(self.views, record):
            if held := self.views.summaries.get(subject):
                self._refresh(held)

    def remove(self, record: Record) -> None:
        for key in _keys_of(record):
            if self._batch.get("views", key) == record.id.encode():
                self._batch.delete("views", key)
        if summary := self.views.summaries.pop(record.id):
            for key in (*_shelves(summary), _owed_key(summary)):
                self._batch.delete("views", key)
            forget(self.views, record.id)

    def replay(self, record_id: str, position: int) -> bool:
        """Adds a record of the log again. One that is damaged, or needs one that is, is put off."""
        key = f"put-off/{position:016d}"
        raw = log.read(self._batch, record_id) if log.is_intact(self._batch, record_id) else None
        record = None if raw is None else parse(raw, checksummed=True)
        if record is None or objection(self.views, record):
            self._batch.put("views", key, record_id.encode())
            return False
        self._batch.delete("views", key)
        self.add(record, position)
        return True

    def replay_put_off(self) -> None:
        for position, record_id in list(self._batch.scan("views", "put-off/")):
            if not blocks.has(self._batch, "removed", record_id.decode()):
                self.replay(record_id.decode(), int(position))

    def refresh_all(self) -> None:
        for summary in list(self.views.summaries.values()):
            self._refresh(summary)

    def _refresh(self, summary: Summary) -> None:
        now, name = self.views.standing(summary.id), summary.id.encode()
        if (now.status, now.score) != (summary.status, summary.score):
            changed = summary.model_copy(update={"status": now.status, "score": now.score})
            self.views.summaries[summary.id] = changed
            for shelf in _shelves(summary) - _shelves(changed):
                self._batch.delete("views", shelf)
            for shelf in _shelves(changed) - _shelves(summary):
                self._batch.put("views", shelf, name)
        # A late review of a paper is still evidence. The gate costs too much to run on a settled update.
        is_open = now.status in ("mempool", "verified") or (
            summary.kind == Paper.kind and now.status != "withdrawn"
        )
        if is_open and not now.has_verdict_of(self._me) and self.views.is_validator(self._me):
            self._batch.put("views", _owed_key(summary), name)
        else:
            self._batch.delete("views", _owed_key(summary))


def _keys_of(record: Record) -> list[str]:
    """The keys under which a record's id is filed."""
    match body := record.body:
        case Data():
            return [f"chunk/{body.sha256}"]
        case Ballot():
            return [f"ballot/{body.height:016d}/{record.id}"]
        case Paper():
            revision = [f"revision/{body.revises}/{record.signer}/{record.id}"] if body.revises else []
            return [f"text/{text_key(record.signer, body)}", *revision]
    return []


def _shelves(summary: Summary) -> set[str]:
    names = [summary.status] if summary.status == "withdrawn" else [summary.status, "all"]
    return {f"list/{summary.kind}/{name}/{summary.rank}" for name in names}


def _owed_key(summary: Summary) -> str:
    return f"owed/{summary.kind}/{summary.position:016d}"
