"""Which valid records this node keeps. Unlike admission, each node decides that for itself."""

from collections.abc import Iterable
from dataclasses import dataclass

from node.store.indexes import copy_index
from node.store.indexes.indexer import Indexer
from node.store.indexes.views import Views
from protocol.ballot import Ballot
from protocol.challenge import Challenge
from protocol.charter import Charter
from protocol.data import Data
from protocol.motion import Consent, Motion, Vouch
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import Review
from protocol.update import Update
from protocol.withdrawal import Withdrawal
from storage import block_list, log, schema
from storage.local import Batch, Reader


@dataclass(frozen=True)
class Blocked:
    reason: str = "this node's operator has blocked it, or its author"


def is_essential(views: Views, record: Record) -> bool:
    """Whether statuses or the ledger depend on a record. It is never blocked, and may use reserved disk."""
    match body := record.body:
        case Review() | Ballot() | Charter() | Motion() | Consent() | Vouch():
            return True
        case Update():
            return views.subject_state(record.id).height is not None
        case Data():
            return views.is_charters_chunk(body.sha256) and (
                views.record_with_chunk(body.sha256) in (None, record.id)
            )
        case Challenge():
            is_in_ledger = views.subject_state(record.id).height is not None
            return is_in_ledger or record.id in views.subject_state(body.paper).refuted_by
        case Withdrawal():
            return views.subject_state(body.paper).author == record.signer
    return False


def is_blocked(reader: Reader, views: Views, record: Record) -> bool:
    if not block_list.version(reader):
        return False
    if block_list.has(reader, "removed", record.id):
        return True
    listed = block_list.has(reader, "ids", record.id) or block_list.has(reader, "authors", record.signer)
    if isinstance(body := record.body, Data) and not block_list.has(reader, "ids", record.id):
        # Whoever sent a file first has signed its chunks, and others' papers share them.
        listed = listed or block_list.has(reader, "chunks", body.sha256)
        listed = listed and not _has_paper(reader, body.sha256)
    return listed and not is_essential(views, record)


def may_return(reader: Reader, views: Views, chunk: Record) -> bool:
    """Whether the bytes of a removed chunk are needed again. They are not if it was itself named."""
    sha256 = chunk.body_as(Data).sha256
    is_needed = _has_paper(reader, sha256) or views.is_charters_chunk(sha256)
    return is_needed and not views.record_with_chunk(sha256) and not block_list.has(reader, "ids", chunk.id)


def _has_paper(reader: Reader, chunk: str) -> bool:
    return not schema.PAPERS_BY_CHUNK.under(chunk).is_empty(reader)


def was_removed(reader: Reader, author: str, paper: Paper) -> bool:
    """Whether a paper with this text was blocked. Sent again, the same text would get a new id."""
    texts = schema.BLOCKED_TEXTS.under(author)
    return not texts.is_empty(reader) and texts.has(reader, paper.blocking_hash)


def remove(batch: Batch, indexer: Indexer, record: Record) -> None:
    """Keeps nothing of a blocked record but its place in the log. A paper's chunks are left to the sweep."""
    body, is_named = record.body, block_list.has(batch, "ids", record.id)
    if isinstance(body, Paper):
        schema.BLOCKED_TEXTS.add(batch, f"{record.signer}/{body.blocking_hash}")
        queue_chunks(batch, body.chunks)
    # A blocked author's chunks are known by their signer, which keeps the list short.
    if is_named and isinstance(body, Paper | Data):
        block_list.add(batch, "chunks", body.chunks if isinstance(body, Paper) else [body.sha256])
    if block_list.has(batch, "removed", record.id):
        return
    if log.position_of(batch, record.id) is None:
        log.append_blocked(batch, record.id)
        block_list.add(batch, "removed", [record.id])
    else:
        indexer.remove(record)
        copy_index.remove(batch, record.id)
        _erase(batch, record.id)


def queue_chunks(batch: Batch, chunks: Iterable[str]) -> None:
    """Has `remove_chunks` called for those that are held."""
    for chunk in chunks:
        if schema.CHUNKS.has(batch, chunk):
            schema.CHUNKS_TO_REMOVE.add(batch, chunk)


def remove_chunks(batch: Batch, chunks: Iterable[str]) -> None:
    """Removes every record of these chunks, even a damaged one, unless a paper or a charter has the chunk."""
    in_charters = {chunk for _, hashes in schema.CHARTER_CHUNKS.scan(batch) for chunk in hashes}
    for chunk in chunks:
        schema.CHUNKS_TO_REMOVE.delete(batch, chunk)
        if chunk not in in_charters and not _has_paper(batch, chunk):
            block_list.add(batch, "chunks", [chunk])
            schema.CHUNKS.delete(batch, chunk)
            for record_id in list((records := schema.RECORDS_BY_CHUNK.under(chunk)).keys(batch)):
                records.delete(batch, record_id)
                _erase(batch, record_id)


def _erase(batch: Batch, record_id: str) -> None:
    log.erase(batch, record_id)
    schema.NEEDS_COMPACTION.set(batch)
    block_list.add(batch, "removed", [record_id])
