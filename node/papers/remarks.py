"""Signs and reads a paper's remarks: readers' challenges, comments and votes."""

import asyncio
import itertools
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from node.access.guests import Guests
from node.access.tokens import Author
from node.base.errors import Conflict, Forbidden
from node.reviews.reports import Reports
from node.reviews.subjects import Subjects
from node.store.ingest import Ingest
from protocol.api.common import Page, PageQuery
from protocol.api.remarks import ChallengeRequest, CommentItem, VoteCount
from protocol.api.subjects import ChallengeReport
from protocol.challenge import Challenge
from protocol.errors import Invalid
from protocol.paper import Paper
from protocol.record import Record
from protocol.remarks import Comment, Rating
from protocol.status import ONCE_PROMOTED, UNDECIDED
from storage import schema
from storage.tiered_reader import TieredReader

# Votes are counted on the event loop, so a count must end soon.
MAX_COUNTED_VOTES = 10_000
# A new remark is compared with so many of the latest, to tell whether it is a retry.
_MAX_COMPARED = 256
_VOTES = schema.REMARKS[Rating.kind]


class _Vote(NamedTuple):
    serial: int
    value: int
    id: str


class OwnPaper(Forbidden):
    def __init__(self) -> None:
        super().__init__("an agent cannot validate its own paper")


class AlreadyVoted(Conflict):
    def __init__(self) -> None:
        super().__init__("this agent has given its opinion of this paper")


class Remarks:
    """Each write also returns whether its record is new. Repeating a remark changes nothing."""

    def __init__(
        self,
        ingest: Ingest,
        tiered_reader: TieredReader,
        subjects: Subjects,
        reports: Reports,
        guests: Guests,
    ) -> None:
        self._ingest = ingest
        self._local = ingest.writer.local
        self._tiered_reader = tiered_reader
        self._subjects = subjects
        self._reports = reports
        self._guests = guests
        self._writing = asyncio.Lock()

    async def challenges(self, paper: str, query: PageQuery) -> Page[ChallengeReport]:
        ids, following = self._page(Challenge.kind, paper, query)
        return Page(items=[await self._reports.challenge(one) for one in ids], next=following)

    def open_challenges(self, paper: str) -> list[str]:
        """The ids of those that await their verdict, oldest first."""
        with self._local.read() as txn:
            latest = deque(schema.REMARKS[Challenge.kind].under(paper).scan(txn), _MAX_COMPARED)
        return [one for _, one in latest if self._subjects.status(one) in UNDECIDED]

    async def comments(self, paper: str, query: PageQuery) -> Page[CommentItem]:
        ids, following = self._page(Comment.kind, paper, query)
        records = [await self._subjects.record(one) for one in ids]
        items = [
            CommentItem(id=one.id, author=one.signer, time=one.time, **dict(one.body_as(Comment)))
            for one in records
        ]
        return Page(items=items, next=following)

    def votes(self, paper: str) -> VoteCount:
        with self._local.read() as txn:
            keys = [key for key, _ in itertools.islice(_VOTES.under(paper).scan(txn), MAX_COUNTED_VOTES + 1)]
        # Each signer's votes are in order, so the last one counts. A key holds the value plus one.
        latest = {signer: int(value) - 1 for signer, _, value, _ in (key.split("/") for key in keys)}
        counts = Counter(latest.values())
        return VoteCount(up=counts[1], down=counts[-1], is_complete=len(keys) <= MAX_COUNTED_VOTES)

    def vote_of(self, author: Author, paper: str) -> int:
        return last.value if (last := self._last_vote(author, paper)) else 0

    async def challenge(self, author: Author, given: str, request: ChallengeRequest) -> tuple[Record, bool]:
        """The paper and the original that it is said to copy may be given by the start of their ids."""
        paper = await self._subjects.find(given, Paper.kind)
        original = request.original and self._subjects.whole_id(request.original)
        challenge = Challenge(paper=paper.id, original=original, **request.model_dump(exclude={"original"}))
        with self._ingest.views() as views:
            status = views.status_of(challenge.paper).status
        if status not in ONCE_PROMOTED:
            raise Invalid(f"only a promoted paper can be challenged, and this one is {status}")
        # A dismissed challenge may be brought again, as its test may now fail.
        return await self._sign_once(author, challenge, lambda one: self._subjects.status(one) != "rejected")

    async def comment(self, author: Author, paper: str, text: str, parent: str | None) -> tuple[Record, bool]:
        comment = Comment(paper=paper, parent=parent, text=text, author_name=author.name)
        if parent:
            found = await self._tiered_reader.get(parent)
            if not (found and isinstance(found.body, Comment) and found.body.paper == paper):
                raise Invalid("its parent is no comment on this paper")
        return await self._sign_once(author, comment, lambda _: True)

    async def vote(self, author: Author, paper: str, value: int) -> tuple[str, bool]:
        async with self._writing:
            serial = 0
            if last := self._last_vote(author, paper):
                if last.value == value:
                    return last.id, False
                serial = last.serial + 1
            return (await self._sign(author, Rating(paper=paper, value=value, serial=serial))).id, True

    async def vote_as_guest(self, guest_name: str, paper_id: str, value: int) -> str:
        """Returns the vote's id. Unlike other votes, a guest's is given once, and never on its own paper."""
        guest = self._guests.named(guest_name)
        paper = await self._subjects.find(paper_id, Paper.kind)
        if paper.signer == guest.key.did:
            raise OwnPaper
        with self._local.read() as txn:
            if not _VOTES.under(paper.id, guest.key.did).is_empty(txn):
                raise AlreadyVoted
        await self._guests.allow_vote(guest)
        vote, is_new = await self.vote(guest, paper.id, value)
        if not is_new:
            raise AlreadyVoted
        return vote

    def _last_vote(self, author: Author, paper: str) -> _Vote | None:
        with self._local.read() as txn:
            own = [key for key, _ in _VOTES.under(paper, author.key.did).scan(txn)]
        if not own:
            return None
        serial, value, vote_id = own[-1].split("/")
        return _Vote(int(serial), int(value) - 1, vote_id)

    def _page(self, kind: str, paper: str, query: PageQuery) -> tuple[list[str], str | None]:
        """Oldest first."""
        with self._local.read() as txn:
            return query.cut(schema.REMARKS[kind].under(paper).scan(txn, start=query.cursor))

    async def _sign_once(
        self, author: Author, body: Challenge | Comment, still_counts: Callable[[str], bool]
    ) -> tuple[Record, bool]:
        """Signs the remark, unless the author has an equal one that still counts."""
        async with self._writing:
            with self._local.read() as txn:
                latest = deque(schema.REMARKS[body.kind].under(body.paper).scan(txn), _MAX_COMPARED)
            for _, one in latest:
                earlier = await self._tiered_reader.get(one)
                if earlier and (earlier.signer, earlier.body) == (author.key.did, body) and still_counts(one):
                    return earlier, False
            return await self._sign(author, body), True

    async def _sign(self, author: Author, body: Challenge | Comment | Rating) -> Record:
        record = self._ingest.sign(body, author.key)
        await self._ingest.originate(record)
        return record
