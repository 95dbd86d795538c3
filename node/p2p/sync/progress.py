"""How far this node has read one peer's log, to where it must go back, and when the peer answered."""

import asyncio
import math
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from protocol import wire
from protocol.rates import Backoff

_SILENT_S = 3.0
# Each peer is asked every two seconds, so word of a validator can pass through five nodes in this time.
_HEARD_FOR_S = 12.0
# So many stored records earn a second of `Lead`.
LEAD_RECORDS_PER_S = 128
MAX_LEAD_S = 2.0


class Unstored(NamedTuple):
    """The records of one page that are not held here after it was read."""

    # They could not be fetched, or wait for other records. This node's own ballots may be among them.
    stuck: int = 0
    # These two count the records that are over the host quota or the disk quota.
    ballots: int = 0
    others: int = 0

    def plus(self, other: "Unstored") -> "Unstored":
        return Unstored(self.stuck + other.stuck, self.ballots + other.ballots, self.others + other.others)


@dataclass
class _Revisit:
    backoff: Backoff
    # The start of the first page that left something, and what the pages before it left.
    cursor: wire.Cursor | None = None
    unstored_before: Unstored = field(default_factory=Unstored)
    at: float = 0.0
    tries: int = 0

    def mark(self, cursor: wire.Cursor, unstored_before: Unstored) -> None:
        if self.cursor is None:
            self.cursor, self.unstored_before = cursor, unstored_before
            self.at = time.monotonic() + self.backoff.delay_s(self.tries)

    def hasten(self) -> None:
        self.at, self.tries = min(self.at, time.monotonic() + self.backoff.first_s), 0


@dataclass
class PeerProgress:
    cursor: wire.Cursor
    # How many entries of the peer's log are unread. None until it has answered.
    behind: int | None = None
    # How many entries it has in all.
    length: int | None = None
    # Whether its records are not being fetched just now, because another peer's are.
    is_giving_way: bool = False
    # The latest protocol that its software follows. None until it has answered.
    protocol: int | None = None
    error: str | None = None
    # When the request for a page that is still unanswered was made.
    asked_at: float | None = None
    answered_at: float = -math.inf
    # When it last had word of each validator. None if it has not said, as a node of 0.1.0 does not.
    heard_at: dict[str, float] | None = None
    prompted: asyncio.Event = field(default_factory=asyncio.Event)
    # What the ledger may need is tried again soon. The rest would cost a full node its bandwidth.
    _soon: _Revisit = field(default_factory=lambda: _Revisit(Backoff(2, 600)))
    _later: _Revisit = field(default_factory=lambda: _Revisit(Backoff(60, 6 * 3600)))
    _unstored: Unstored = field(default_factory=Unstored)
    _furthest: int = 0

    @property
    def unstored_count(self) -> int:
        """How many records the peer listed that could not be fetched or admitted when last tried."""
        return sum(self._unstored)

    @property
    def has_new_entries(self) -> bool:
        """Whether some of the unread entries have never been read, and are not only gone back to."""
        return bool(self.behind) and (self.length or 0) > self._furthest

    @property
    def is_caught_up(self) -> bool:
        return self.behind == 0 and not self._unstored.stuck

    @property
    def is_silent(self) -> bool:
        return self.asked_at is not None and time.monotonic() - self.asked_at > _SILENT_S

    @property
    def trouble(self) -> str | None:
        if self.asked_at is not None and self.is_silent:
            return f"it has not answered for {time.monotonic() - self.asked_at:.0f} s"
        return self.error

    @property
    def known_behind(self) -> int | None:
        """As `behind`, but None in place of a 0 that the peer has not just confirmed."""
        return self.behind or (None if self.trouble else self.behind)

    @property
    def may_hear_more(self) -> bool:
        """Whether it may hear validators unbeknown to us: it does not say, or a long fetch is under way."""
        if self.trouble:
            return False
        return self.heard_at is None or time.monotonic() - self.answered_at > _HEARD_FOR_S / 2

    def note_answer(self, page: wire.LogPage, asked_at: float) -> None:
        self.answered_at, self.length, self.protocol = time.monotonic(), page.length, page.protocol
        self.note_unread(page, len(page.ids))
        if page.heard is not None:
            # Counted from the request, so that word only grows older as it goes round.
            self.heard_at = {peer: asked_at - ms / 1000 for peer, ms in page.heard.items()}

    def note_unread(self, page: wire.LogPage, count: int) -> None:
        """`count` of this page's records have yet to be taken."""
        self.behind = max(0, page.length - page.end.position) + count

    def note(self, page: wire.LogPage, unstored: Unstored) -> None:
        """Moves past a page."""
        is_new = page.end.position > self._furthest
        for revisit, count in (
            (self._soon, unstored.stuck + unstored.ballots),
            (self._later, unstored.others),
        ):
            if count:
                revisit.mark(self.cursor, self._unstored)
        if unstored.stuck and is_new:
            self._soon.hasten()
        self._unstored = self._unstored.plus(unstored)
        self._furthest = max(self._furthest, page.end.position)
        self.cursor = page.end
        self.note_unread(page, 0)
        for revisit in (self._soon, self._later):
            if not self.behind and revisit.cursor is None:
                revisit.tries = 0

    def reconsider(self) -> None:
        """Retries the records that were over quota at once, because an allowance has grown."""
        self._later.at, self._later.tries = 0, 0

    def go_back_if_due(self) -> None:
        """Moves the cursor back to unstored records. It waits for the log's end, so no pass is cut short."""
        marked = [(one.cursor, one) for one in (self._soon, self._later) if one.cursor is not None]
        due = [(cursor, one) for cursor, one in marked if one.at <= time.monotonic()]
        if self.behind or not due:
            return
        self.cursor, first = min(due, key=lambda pair: pair[0].position)
        self._unstored = first.unstored_before
        for cursor, revisit in marked:
            if cursor.position >= self.cursor.position:
                revisit.tries += (cursor, revisit) in due
                revisit.cursor = None


class Lead:
    """The time for which other peers' backlogs wait, as given peers are bringing the same records faster.

    Only stored records earn it, so no peer can keep it for longer than a real backlog lasts.
    """

    def __init__(self) -> None:
        self._until = -math.inf

    @property
    def lasts(self) -> bool:
        return time.monotonic() < self._until

    def extend(self, stored: int) -> None:
        now = time.monotonic()
        self._until = min(max(now, self._until) + stored / LEAD_RECORDS_PER_S, now + MAX_LEAD_S)


def lately_heard(progress: Mapping[str, PeerProgress], wanted: Collection[str]) -> dict[str, int]:
    """Those of the wanted peers that lately answered this node or another, and how many milliseconds ago."""
    now, latest = time.monotonic(), dict[str, float]()
    for peer, one in progress.items():
        for heard, at in (*(one.heard_at or {}).items(), (peer, one.answered_at)):
            if heard in wanted and at > latest.get(heard, now - _HEARD_FOR_S):
                latest[heard] = at
    return {peer: math.ceil(1000 * (now - at)) for peer, at in latest.items()}
