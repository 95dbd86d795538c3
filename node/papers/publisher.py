"""Signs and stores an author's papers, revisions and withdrawals. Sending one twice changes nothing."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from consensus.view import required
from node.access.clearances import Clearances
from node.access.tokens import Author
from node.base.errors import BadInput, Conflict, Forbidden
from node.papers.drafts import Draft
from node.reviews.reports import Reports
from node.reviews.subjects import Subjects
from node.reviews.waiting import Waiter
from node.store import retention
from node.store.indexes.views import Summary, Views, text_key
from node.store.ingest import Ingest, NotAdmitted
from protocol.api.common import WaitQuery
from protocol.api.papers import PaperReport
from protocol.api.subjects import Receipt
from protocol.data import in_chunks
from protocol.paper import Paper
from protocol.record import Record
from protocol.withdrawal import Withdrawal
from storage import block_list
from storage.local import Reader


class Superseded(Conflict):
    """The paper has a revision already, and its versions must not branch."""

    def __init__(self, latest: str) -> None:
        super().__init__(f"it has been revised. Revise the latest version, {latest}")
        self.paper = latest


class Duplicate(Exception):
    """The text is here already."""

    def __init__(self, paper: str) -> None:
        super().__init__("a paper with this very text has been published already")
        self.paper = paper


class Publisher:
    def __init__(
        self, ingest: Ingest, clearances: Clearances, subjects: Subjects, waiter: Waiter, reports: Reports
    ) -> None:
        self._ingest = ingest
        self._clearances = clearances
        self._subjects = subjects
        self._waiter = waiter
        self._reports = reports
        self._in_flight: dict[str, asyncio.Event] = {}

    async def publish(self, author: Author, draft: Draft, clearance: str = "") -> tuple[str, bool]:
        """Returns the paper's id, and whether it is new. The same author, text and files give the same id."""
        paper = draft.paper
        key = text_key(author.key.did, paper)
        # An agent that needs clearances publishes one paper at a time, so that no clearance is used twice.
        async with self._exclusively((paper.revises or key) if author.trusted else author.key.did):
            with self._ingest.writer.local.read() as txn:
                views = Views(txn, self._ingest.network)
                if not (known := views.paper_with(key)):
                    _require_publishable(txn, views, author, paper)
                # Sending a paper again restores the chunks that were lost, but none that was blocked.
                is_incomplete = (
                    known
                    and views.lacks_chunks_of(known)
                    and not any(block_list.has(txn, "chunks", chunk) for chunk in paper.chunks)
                )
            if known:
                if is_incomplete:
                    await self._ingest.originate_with_chunks(await self._chunks(author, draft))
                return known, False
            if draft.lack:
                raise BadInput(draft.lack)
            grading = None if author.trusted else self._clearances.grading_of(author, clearance)
            graded = paper.model_copy(update={"tribunal": grading}) if grading else paper
            record = self._ingest.sign(graded, author.key)
            if grading:
                await self._clearances.reserve(author, clearance, record.id)
            await self._ingest.originate_with_chunks(await self._chunks(author, draft), record)
            return record.id, True

    async def _chunks(self, author: Author, draft: Draft) -> list[Record]:
        def signed() -> list[Record]:
            chunks = {one.sha256: one for content in draft.files.values() for one in in_chunks(content)}
            return [self._ingest.sign(one, author.key) for one in chunks.values()]

        return await asyncio.to_thread(signed) if draft.files else []

    async def publish_unless_duplicate(self, author: Author, draft: Draft, clearance: str) -> str:
        """Like `publish`, but raises Duplicate if anyone has published this text."""
        paper = draft.paper
        with self._ingest.views() as views:
            if other := views.paper_with(text_key(author.key.did, paper)) or views.duplicate_of(paper):
                raise Duplicate(other)
        paper_id, is_new = await self.publish(author, draft, clearance)
        if not is_new:
            raise Duplicate(paper_id)
        return paper_id

    async def acknowledge(
        self, paper: str, query: WaitQuery, *, has_files: bool = False
    ) -> PaperReport | Receipt:
        """Waits as the publisher asked. Only one who waits for the verdict gets the whole report."""
        await self._waiter.after_write(paper, query)
        if query.wait == "verdict":
            return await self._reports.paper(await self._subjects.record(paper))
        receipt = await self._subjects.receipt(paper)
        if has_files:
            receipt.warnings = self._reports.warnings(await self._subjects.record(paper), receipt.status)
        return receipt

    async def publish_signed(self, record: Record) -> bool:
        """Publishes a record of any kind that the caller has signed, and returns whether it is new."""
        return await self._ingest.originate(record) == ["stored"]

    async def withdraw(self, author: Author, withdrawal: Withdrawal) -> tuple[str, bool]:
        """Returns the withdrawal's id, and whether it is new."""
        async with self._exclusively(withdrawal.paper):
            with self._ingest.views() as views:
                _require_author(views, author, withdrawal.paper)
                if known := views.withdrawal_of(withdrawal.paper):
                    return known, False
            record = self._ingest.sign(withdrawal, author.key)
            await self._ingest.originate(record)
            return record.id, True

    @contextlib.asynccontextmanager
    async def _exclusively(self, key: str) -> AsyncIterator[None]:
        while other := self._in_flight.get(key):
            await other.wait()
        self._in_flight[key] = asyncio.Event()
        try:
            yield
        finally:
            self._in_flight.pop(key).set()


def _require_publishable(reader: Reader, views: Views, author: Author, paper: Paper) -> None:
    if retention.was_removed(reader, author.key.did, paper):
        raise NotAdmitted(retention.Blocked())
    if paper.revises and views.revisions_of(earlier := _require_author(views, author, paper.revises)):
        raise Superseded(views.versions(earlier)[-1].id)


def _require_author(views: Views, author: Author, paper: str) -> Summary:
    summary = required(views.summaries, paper)
    if summary.author != author.key.did:
        who = summary.author + (f" ({summary.author_name})" if summary.author_name else "")
        raise Forbidden(f"only its author, {who}, can change it. Use that author's token")
    return summary
