"""Brings the views up to date within one batch."""

import statistics

from consensus.admission import objection
from consensus.fold import fold, forget
from consensus.lifecycle import SubjectStatus, status_of
from consensus.view import required
from node.store.indexes import events, missing_chunks, superseding, totals
from node.store.indexes.proven_hosts import proves_host
from node.store.indexes.rankings import Rankings
from node.store.indexes.views import UNCHECKED, Summary, Views, slot_key, stated_names, text_key
from protocol.ballot import Ballot, Precommit, Proposal
from protocol.challenge import Challenge
from protocol.charter import Charter
from protocol.data import Data
from protocol.motion import Motion
from protocol.paper import Paper
from protocol.record import Record
from protocol.remarks import Comment, Rating
from protocol.update import Update
from storage import block_list, log, schema
from storage.local import Batch
from storage.table import RememberedRows, Table

_LISTED_AUTHORS = 8


class Indexer:
    def __init__(self, batch: Batch, network: str, me: str, now_ms: int) -> None:
        self.views = Views(batch, network, RememberedRows)
        self._batch = batch
        self._me = me
        self._now_ms = now_ms
        # The log position of the record that is being added.
        self._position: int | None = None
        self._rankings = Rankings(batch, self.views)

    def add(self, record: Record, position: int) -> None:
        body, self._position = record.body, position
        for table, key in _keys_of(record):
            # If several records have the same text or chunk, the index keeps the first.
            if not table.has(self._batch, key):
                table.put(self._batch, key, record.id)
        if isinstance(body, Charter):
            tasks = [*body.all_tasks, *(collection.task for collection in body.collections)]
            hashes = sorted({sha256 for task in tasks for sha256 in task.data})
            schema.CHARTER_CHUNKS.put(self._batch, record.id, hashes)
        elif isinstance(body, Paper | Update | Motion | Challenge):
            self._add_summary(record, body, position)
        for subject in fold(self.views, record):
            if (held := self.views.summaries.get(subject)) is None:
                continue
            if isinstance(body, Paper) and self._is_untouched(subject):
                # The usual case. Its new summary is right as it is, so no status need be worked out.
                self._note_review_due(held, self.views.is_validator(self._me))
            else:
                self._refresh(held)
        missing_chunks.add(self._batch, self.views, record)
        if isinstance(body, Charter | Proposal | Precommit):
            self._follow_charter()
        self._rankings.flush()

    def remove(self, record: Record) -> None:
        for table, key in _keys_of(record):
            if table.get(self._batch, key) == record.id:
                table.delete(self._batch, key)
        missing_chunks.remove(self._batch, self.views, record)
        if summary := self.views.summaries.pop(record.id):
            for list_key in _list_keys(summary):
                schema.LISTS.delete(self._batch, list_key)
            schema.REVIEWS_DUE.delete(self._batch, summary.review_due_key)
            forget(self.views, record.id)
            self._rankings.move(summary, None)
            totals.move(self._batch, summary, None)
            superseding.move(self._batch, self.views, summary, None)
            if isinstance(record.body, Challenge):
                self._refresh_target(record.body.paper)
            self._rankings.mark_stale(summary.author)
            self._rankings.flush()

    def replay(self, record_id: str, position: int) -> bool:
        """Indexes a record of the log again. One that is damaged, or needs one that is, is deferred."""
        key = f"{position:016d}"
        record = log.intact_record(self._batch, record_id)
        if record is None or objection(self.views, record):
            schema.DEFERRED_RECORDS.put(self._batch, key, record_id)
            return False
        schema.DEFERRED_RECORDS.delete(self._batch, key)
        self.add(record, position)
        return True

    def replay_deferred(self) -> None:
        for position, record_id in list(schema.DEFERRED_RECORDS.scan(self._batch)):
            if not block_list.has(self._batch, "removed", record_id):
                self.replay(record_id, int(position))

    def refresh(self, subjects: list[str]) -> None:
        for summary in filter(None, map(self.views.summaries.get, subjects)):
            self._refresh(summary)
        self._rankings.flush()

    def _add_summary(self, record: Record, body: Paper | Update | Motion | Challenge, position: int) -> None:
        paper = body if isinstance(body, Paper) else None
        arrived_at = min(record.time, self._now_ms)
        names = stated_names(paper) if paper else []
        is_revised = schema.REVISED_PAPERS.has(self._batch, record.id)
        summary = self.views.summaries[record.id] = Summary(
            id=record.id,
            kind=record.kind,
            title=_title(body),
            author=record.signer,
            author_name=paper.author_name if paper else None,
            stated_authors=names[:_LISTED_AUTHORS],
            stated_author_count=len(names),
            host=record.host,
            host_trust=self.views.host_trust(record.host),
            time=record.time,
            listed_at=arrived_at,
            arrived_at=arrived_at,
            position=position,
            revises=paper.revises if paper else None,
            superseded=bool(paper)
            and is_revised
            and superseding.is_superseded(self._batch, record.id, record.signer),
        )
        for list_key in _list_keys(summary):
            schema.LISTS.put(self._batch, list_key, record.id)
        totals.move(self._batch, None, summary)
        self._note_event(summary)
        superseding.move(self._batch, self.views, None, summary)
        if is_revised:
            self._rankings.mark_stale(record.signer)
        if summary.revises:
            schema.REVISED_PAPERS.add(self._batch, summary.revises)

    def _follow_charter(self) -> None:
        charter = self.views.ledger.charter
        if schema.INDEXED_CHARTER.get(self._batch) == charter:
            return
        schema.INDEXED_CHARTER.put(self._batch, charter)
        for sha256 in schema.CHARTER_CHUNKS.get(self._batch, charter) or []:
            schema.NEEDED_CHUNKS.add(self._batch, sha256)
        # The fold has named every subject outside the ledger, but not sealed papers with a review still due.
        for _, subject in list(schema.REVIEWS_DUE.scan(self._batch)):
            self._refresh(required(self.views.summaries, subject))

    def _refresh(self, summary: Summary) -> None:
        state = self.views.subject_state(summary.id)
        now = status_of(self.views, state)
        facts = {
            "status": now.status,
            "score": now.score,
            "reproduced": now.reproduced,
            "height": state.height,
            "references_unchecked": now.references_unchecked,
            "proves_host": proves_host(self.views, state, now),
            "listed_at": _listed_at(summary, now),
        }
        if any(getattr(summary, fact) != value for fact, value in facts.items()):
            changed = summary.model_copy(update=facts)
            self.views.summaries[summary.id] = changed
            for list_key in _list_keys(summary) - _list_keys(changed):
                schema.LISTS.delete(self._batch, list_key)
            for list_key in _list_keys(changed) - _list_keys(summary):
                schema.LISTS.put(self._batch, list_key, summary.id)
            if changed.status != summary.status:
                self._note_event(changed)
            if summary.kind == Paper.kind:
                self._rankings.move(summary, changed)
                superseding.move(self._batch, self.views, summary, changed)
            totals.move(self._batch, summary, changed)
        self._note_review_due(summary, self._is_review_due(summary.kind, now))
        self._refresh_target(state.target)

    def _is_untouched(self, paper: str) -> bool:
        """Whether no record that bears on its status came before it."""
        state = self.views.subject_state(paper)
        return not (state.reviews or state.withdrawn or state.refuted_by)

    def _note_review_due(self, summary: Summary, is_due: bool) -> None:
        if is_due:
            schema.REVIEWS_DUE.put(self._batch, summary.review_due_key, summary.id)
        else:
            schema.REVIEWS_DUE.delete(self._batch, summary.review_due_key)

    def _note_event(self, summary: Summary) -> None:
        # A motion's state is not a status of this kind.
        if summary.kind != Motion.kind:
            events.note(self._batch, self._position or log.head(self._batch).length, summary)

    def _refresh_target(self, paper: str | None) -> None:
        if paper and (summary := self.views.summaries.get(paper)) and summary.kind == Paper.kind:
            self._refresh(summary)

    def _is_review_due(self, kind: str, now: SubjectStatus) -> bool:
        """Whether this node should review a subject.

        A late review of a paper is still evidence, but the gate costs too much to run on a decided update.
        """
        is_open = now.status != "withdrawn" if kind == Paper.kind else now.status in ("mempool", "verified")
        return (
            is_open
            # Operators review motions themselves.
            and kind != Motion.kind
            and not now.has_verdict_of(self._me)
            and self.views.is_validator(self._me)
            and now.basis.charter == self.views.ledger.charter
        )


def _listed_at(summary: Summary, now: SubjectStatus) -> int:
    """The time by which a subject is listed: its own if its reviews are later, else when it arrived."""
    if not now.reviews:
        return summary.arrived_at
    reviewed_at = statistics.median_high(one.time for one in now.reviews.values())
    return summary.time if summary.time <= reviewed_at else min(summary.arrived_at, reviewed_at)


def _title(body: Paper | Update | Motion | Challenge) -> str:
    if isinstance(body, Update):
        return body.skill.name
    return body.title if isinstance(body, Paper) else body.note


def _keys_of(record: Record) -> list[tuple[Table[str], str]]:
    """The tables and keys under which a record's id is indexed."""
    match body := record.body:
        case Data():
            return [(schema.CHUNKS, body.sha256), (schema.RECORDS_BY_CHUNK, f"{body.sha256}/{record.id}")]
        case Ballot():
            slot = slot_key(body.height, body.round, body.kind, record.signer)
            return [(schema.BALLOTS, f"{slot}/{record.id}")]
        case Challenge() | Comment():
            return [(schema.REMARKS[body.kind], f"{body.paper}/{record.time:016d}{record.id}")]
        case Rating():
            key = f"{body.paper}/{record.signer}/{body.serial:016d}/{body.value + 1}/{record.id}"
            return [(schema.REMARKS[body.kind], key)]
        case Paper():
            keys = [
                (schema.PAPERS_BY_TEXT, text_key(record.signer, body)),
                (schema.PAPERS_BY_CONTENT, f"{body.content_hash}/{record.id}"),
            ]
            keys += [(schema.PAPERS_BY_CHUNK, f"{chunk}/{record.id}") for chunk in body.chunks]
            if body.revises:
                keys.append((schema.REVISIONS, f"{body.revises}/{record.signer}/{record.id}"))
            return keys
    return []


def _list_keys(summary: Summary) -> set[str]:
    names: list[str] = [summary.status] if summary.status == "withdrawn" else [summary.status, "all"]
    if summary.references_unchecked and summary.height:
        names.append(UNCHECKED)
    return {f"{summary.kind}/{name}/{summary.rank}" for name in names}
