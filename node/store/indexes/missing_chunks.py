"""The papers whose files this node holds only in part, so that it can ask for the rest."""

import itertools
from collections.abc import Iterator

from pydantic import BaseModel

from consensus.view import ReviewSummary
from node.store.indexes.views import Views
from protocol.data import Data
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import Review
from protocol.update import Update
from storage import schema
from storage.local import Batch, Reader
from storage.table import Rows

# Anyone can sign a paper that names a chunk.
_MAX_CONSULTED_PAPERS = 512


class IncompletePaper(BaseModel):
    """It is stored, so its fields are part of the store's format."""

    # How many distinct chunks are not held.
    lacking: int = 0
    # How many validators have given it a verdict.
    reviewers: int = 0


def incomplete_papers(reader: Reader) -> Rows[IncompletePaper]:
    return Rows(reader, schema.INCOMPLETE_PAPERS, IncompletePaper)


def chunks_of(record: Record) -> list[str]:
    """The hashes of the chunks that travel with a record: a paper's files, or an update's data."""
    if isinstance(record.body, Update):
        return list(record.body.evidence.task.data)
    return record.body.chunks if isinstance(record.body, Paper) else []


def lacking(views: Views, paper: Paper) -> list[str]:
    return [chunk for chunk in paper.chunks if not views.record_with_chunk(chunk)]


def papers_with(reader: Reader, chunk: str) -> Iterator[str]:
    """The first of the held papers that have this chunk in a file."""
    return itertools.islice(schema.PAPERS_BY_CHUNK.under(chunk).keys(reader), _MAX_CONSULTED_PAPERS)


def verdicts_on(views: Views, paper: str) -> list[ReviewSummary]:
    reviews = views.subject_state(paper).reviews
    return [one for one in reviews if one.about == Paper.kind and one.verdict != "abstain"]


def add(batch: Batch, views: Views, record: Record) -> None:
    """Call it for each record that has just been indexed and folded."""
    match body := record.body:
        case Paper() if body.files:
            _count(batch, views, record.id, len(lacking(views, body)))
        case Review() if views.lacks_chunks_of(body.subject):
            _count(batch, views, body.subject, 0)
        case Data() if views.record_with_chunk(body.sha256) == record.id:
            for paper in list(schema.PAPERS_BY_CHUNK.under(body.sha256).keys(batch)):
                _count(batch, views, paper, -1)


def remove(batch: Batch, views: Views, record: Record) -> None:
    """Call it for each record that has just left the other indexes."""
    schema.INCOMPLETE_PAPERS.delete(batch, record.id)
    if isinstance(body := record.body, Data) and not views.record_with_chunk(body.sha256):
        if other := next(schema.RECORDS_BY_CHUNK.under(body.sha256).keys(batch), None):
            schema.CHUNKS.put(batch, body.sha256, other)
            return
        for paper in list(schema.PAPERS_BY_CHUNK.under(body.sha256).keys(batch)):
            _count(batch, views, paper, 1)


def _count(batch: Batch, views: Views, paper: str, more: int) -> None:
    rows = incomplete_papers(batch)
    if (count := (rows.pop(paper) or IncompletePaper()).lacking + more) > 0:
        reviewers = len({one.validator for one in verdicts_on(views, paper)})
        rows[paper] = IncompletePaper(lacking=count, reviewers=reviewers)
