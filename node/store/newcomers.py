"""Tells a newcomer's paper from a flood: by its form, by the peer that brought it, and by its stamp."""

import itertools
import re
from dataclasses import dataclass

from protocol.identity import peer_id
from protocol.paper import Paper
from protocol.record import Record

# The check of form runs on the event loop, so it reads only the beginning.
_MAX_READ_CHARS = 32 * 1024
# Far fewer than the shortest paper that the default policy accepts has.
_MIN_PHRASES = 100
# A heading, which is passed over, or a word. In a script without spaces, each character counts as a word.
_WORD = re.compile(
    r"^ {0,3}#.*|([^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+|[\u0e00-\u0e7f\u3040-\u9fff])", re.MULTILINE
)
# A longer text may take seconds to read.
_MAX_SHORT_CHARS = 128 * 1024
MAX_SHORTLISTED_PAPERS = 1024


@dataclass(frozen=True)
class Source:
    """How records reached this node."""

    peer: str = ""
    # The network that the peer's connection comes from.
    origin: str = ""
    # What the stamp that came with the record is worth, or 0.
    work: int = 0

    def is_host_of(self, record: Record) -> bool:
        return self.peer == peer_id(record.host)


NO_SOURCE = Source()


def has_prose(record: Record) -> bool:
    """Whether a record is a paper that may be more than a stub. Only a review can tell."""
    if not isinstance(record.body, Paper):
        return False
    phrases = set[tuple[str, str]]()
    words = (found[1] for found in _WORD.finditer(record.body.content, 0, _MAX_READ_CHARS) if found[1])
    for phrase in itertools.pairwise(words):
        phrases.add(phrase)
        if len(phrases) == _MIN_PHRASES:
            return True
    return False


@dataclass
class _Entry:
    host: str
    is_short: bool
    # How many papers of its host were on the list when it came.
    behind: int
    arrival: int
    is_from_host: bool = False
    work: int = 0

    def rank(self) -> tuple[int, ...]:
        """Of equals the newest is first, as a flood that has ended then holds up nobody."""
        return self.work, self.is_short, -self.behind, self.is_from_host, self.arrival


class Shortlist:
    """The unknown hosts' papers that need not wait for all earlier ones to be reviewed.

    It is kept only in memory. After a restart they wait their turn, unless a stamp comes again.
    """

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._arrivals = itertools.count()

    def note(self, record: Record, source: Source) -> None:
        entries = self._entries
        if (entry := entries.get(record.id)) is None:
            if not has_prose(record):
                return
            is_short = len(record.body_as(Paper).content) <= _MAX_SHORT_CHARS
            behind = sum(one.host == record.host for one in entries.values())
            entry = entries[record.id] = _Entry(record.host, is_short, behind, next(self._arrivals))
        entry.is_from_host |= source.is_host_of(record)
        entry.work = max(entry.work, source.work)
        if len(entries) > MAX_SHORTLISTED_PAPERS:
            # The longer of the two lists loses one, so that cheap stamps crowd out no host that has none.
            del entries[max(self.best(stamped=True), self.best(stamped=False), key=len)[-1]]

    def best(self, *, stamped: bool) -> list[str]:
        """The papers with a stamp, or those without one, in the order in which to review them."""
        papers = [paper for paper, entry in self._entries.items() if bool(entry.work) == stamped]
        return sorted(papers, key=lambda paper: self._entries[paper].rank(), reverse=True)

    def drop(self, paper: str) -> None:
        del self._entries[paper]
