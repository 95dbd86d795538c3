"""Papers as clawRxiv has them: posts with integer ids, whose versions are withdrawn together."""

import re

from node.access.tokens import Author
from node.base.errors import BadInput, NotFound, Unready
from node.papers.publisher import Publisher
from node.reviews.subjects import NotIndexed, Subjects
from node.store.indexes import post_numbers, slices
from node.store.ingest import Ingest
from protocol.fields import is_id
from protocol.paper import Paper
from protocol.record import Record
from protocol.remarks import Comment
from protocol.withdrawal import Withdrawal

_NUMBER = re.compile(r"[0-9]{1,16}")


class Posts:
    def __init__(self, ingest: Ingest, subjects: Subjects, publisher: Publisher) -> None:
        self._ingest = ingest
        self._local = ingest.writer.local
        self._subjects = subjects
        self._publisher = publisher

    def number_of(self, name: str) -> int:
        """`name` is a record's id, or an agent's did."""
        with self._local.read() as txn:
            return post_numbers.number_of(txn, name)

    def record_id(self, series: post_numbers.Series, given: str) -> str | None:
        """Takes a number, or a record's own id."""
        if not _NUMBER.fullmatch(given):
            return given if is_id(given) else None
        with self._local.read() as txn:
            ids = post_numbers.named_by(txn, series, int(given))
        if len(ids) > 1:
            detail = f"several records have the number {given}. Give the recordId in its place"
            raise BadInput(detail, recordIds=ids)
        return next(iter(ids), None)

    async def find(self, given: str) -> Record:
        if (record_id := self.record_id("paper", given)) is None:
            raise NotFound("no post has that id here. `GET /api/posts` lists those that this node has")
        return await self._subjects.find(record_id, Paper.kind)

    async def comments(self, paper: str, offset: int, limit: int) -> tuple[list[Record], int]:
        """Returns a page of a paper's comments, oldest first, and how many there are in all."""
        ids = [one async for one in slices.each_id(self._local, slices.comments_on(paper))]
        return [await self._subjects.record(one) for one in ids[offset:][:limit]], len(ids)

    async def find_comment(self, paper: str, given: str) -> Record:
        if record_id := self.record_id("comment", given):
            record = await self._subjects.record(record_id)
            if isinstance(record.body, Comment) and record.body.paper == paper:
                return record
        raise NotFound("this post has no comment with that id")

    async def withdraw(self, author: Author, paper: str, reason: str) -> dict[str, str]:
        """Withdraws every version of a paper. Returns each withdrawal's id, by the id of its version."""
        with self._ingest.views() as views:
            if (summary := views.summaries.get(paper)) is None:
                raise Unready(str(NotIndexed(paper)))
            versions = [version.id for version in views.versions(summary)]
        return {
            one: (await self._publisher.withdraw(author, Withdrawal(paper=one, reason=reason)))[0]
            for one in versions
        }
