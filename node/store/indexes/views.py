"""The fold's rows in LMDB, and the indexes that a node keeps beside them. All follow from the records."""

import itertools
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from consensus.lifecycle import SubjectStatus, status_of
from consensus.view import MotionState, View, required
from node.base.errors import MissingRecord
from protocol.paper import Paper
from protocol.status import HostTrust, Status
from protocol.update import Update
from storage import schema
from storage.local import Reader
from storage.table import Rows

_MAX_VERSIONS = 256
_MAX_DUPLICATES = 512
_LAST = 10**16 - 1
_PENDING_OR_ACCEPTED = ("mempool", "verified", "promoted", "canonical")
# Listed as a status is: the sealed papers whose references are unchecked.
UNCHECKED = "unchecked"


class Summary(BaseModel):
    """What the lists show of a subject. It is stored, so its fields are part of the store's format."""

    # An alias is the name under which a field is stored.
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    id: str
    kind: str
    # A paper's title, the name of an update's Skill, or a motion's note.
    title: str
    author: str
    author_name: str | None = None
    # The first few, so that a row stays small.
    stated_authors: list[str] = Field(default_factory=list)
    stated_author_count: int = 0
    host: str
    # The host's trust when the subject arrived here, which decides its lane in the review queue.
    host_trust: HostTrust = Field(alias="footing")
    # As its signer claims. The lists go by `listed_at`, which is no later than it was seen to exist.
    time: int
    listed_at: int
    # The earlier of `time` and this node's clock when it was indexed.
    arrived_at: int
    position: int
    status: Status = "mempool"
    score: float | None = None
    reproduced: int = 0
    height: int | None = None
    revises: str | None = None
    superseded: bool = False
    references_unchecked: bool = False
    proves_host: bool = False

    @property
    def review_due_key(self) -> str:
        lane = "shared" if self.host_trust == "unknown" else self.host
        return f"{self.kind}/{self.host_trust}/{lane}/{self.position:016d}"

    @property
    def rank(self) -> str:
        """The subject's key in a list, which sorts the newest first."""
        return f"{_LAST - self.listed_at:016d}{_LAST - self.position:016d}"


def text_key(author: str, paper: Paper) -> str:
    return f"{author}/{paper.submission_hash}"


def stated_names(paper: Paper) -> list[str]:
    """Everyone whom a paper or its publisher names as an author, once each."""
    names = [one.name for one in paper.authors or ()]
    known = set(names)
    return names + [name for name in paper.human_names or () if name not in known]


def slot_key(height: int, round: int, kind: str, signer: str) -> str:
    """The key of a slot, for which an honest validator signs exactly one ballot."""
    return f"{height:016d}/{round}/{kind}/{signer}"


class Views(View):
    """The fold's state and the node's indexes, as one transaction or batch sees them."""

    def __init__(self, reader: Reader, network: str, rows: type[Rows[Any]] = Rows) -> None:
        super().__init__(network, lambda name, model: rows(reader, schema.FOLD[name], model))
        self._reader = reader
        self.summaries: Rows[Summary] = rows(reader, schema.SUMMARIES, Summary)

    def status_of(self, subject: str) -> SubjectStatus:
        return status_of(self, self.subject_state(subject))

    def charter_in_force(self) -> str:
        if not self.founded:
            raise MissingRecord("the network's charter has not arrived yet")
        return self.ledger.charter

    def is_validator(self, did: str) -> bool:
        return self.founded and did in self.active_set.validators

    def host_trust(self, host: str) -> HostTrust:
        if self.is_validator(host) or self.vouchers_of(host):
            return "trusted"
        return "proven" if schema.PROVEN_HOSTS.has(self._reader, host) else "unknown"

    def paper_with(self, key: str) -> str | None:
        return schema.PAPERS_BY_TEXT.get(self._reader, key)

    def duplicate_of(self, paper: Paper) -> str | None:
        """A paper with the same text and files that is pending or accepted, and no version of this one."""
        earlier = self.summaries.get(paper.revises) if paper.revises else None
        own = {version.id for version in self.versions(earlier)} if earlier else set()
        same_content = schema.PAPERS_BY_CONTENT.under(paper.content_hash).keys(self._reader)
        for duplicate in itertools.islice(same_content, _MAX_DUPLICATES):
            if duplicate not in own and required(self.summaries, duplicate).status in _PENDING_OR_ACCEPTED:
                return duplicate
        return None

    def record_with_chunk(self, sha256: str) -> str | None:
        return schema.CHUNKS.get(self._reader, sha256)

    def lacks_chunks_of(self, paper: str) -> bool:
        return schema.INCOMPLETE_PAPERS.has(self._reader, paper)

    def records_with_chunk(self, sha256: str) -> list[str]:
        return list(
            itertools.islice(schema.RECORDS_BY_CHUNK.under(sha256).keys(self._reader), _MAX_DUPLICATES)
        )

    def is_charters_chunk(self, sha256: str) -> bool:
        return schema.NEEDED_CHUNKS.has(self._reader, sha256)

    def ballots_in(self, slot: str) -> list[str]:
        return list(schema.BALLOTS.under(slot).keys(self._reader))

    def revisions_of(self, paper: Summary) -> list[Summary]:
        """A paper's revisions by its own author. Anyone can sign a paper that claims to revise another."""
        ids = schema.REVISIONS.under(paper.id, paper.author).keys(self._reader)
        found = [required(self.summaries, revision) for revision in itertools.islice(ids, _MAX_VERSIONS)]
        return sorted(found, key=lambda one: (one.time, one.id))

    def lineage(self, paper: Summary) -> list[Summary]:
        """The versions that lead to a paper, and itself: oldest first."""
        chain = [paper]
        while len(chain) < _MAX_VERSIONS and (revised := chain[0].revises):
            if (earlier := self.summaries.get(revised)) is None or earlier.author != paper.author:
                break
            chain.insert(0, earlier)
        return chain

    def versions(self, paper: Summary) -> list[Summary]:
        """Its lineage, and the versions that follow from it."""
        later = self.revisions_of(paper)
        for one in later:
            if len(later) < _MAX_VERSIONS:
                later += self.revisions_of(one)
        return self.lineage(paper) + later

    def subjects_starting(self, prefix: str, limit: int) -> list[str]:
        return list(itertools.islice(schema.SUMMARIES.keys(self._reader, starting_with=prefix), limit))

    def subjects(self) -> Iterator[str]:
        """The id of every subject that is held or has been reviewed."""
        return schema.FOLD["subject_states"].keys(self._reader)

    def vouched_hosts(self, *, start: str = "") -> Iterator[str]:
        """Every host that has ever had a vouch, in order, from `start` on."""
        return (host for host, _ in schema.FOLD["vouches"].scan(self._reader, start=start))

    def reverted(self) -> list[str]:
        """The updates that motions removed, as far as this node holds them."""
        return [update for _, update in listing(self._reader, Update.kind, "reverted", "")]

    def carried_removals(self) -> list[MotionState]:
        """The reverts and rollbacks that are in the ledger."""
        return [one for one in self.motions.values() if one.revert and self.subject_state(one.motion).height]

    def is_review_due(self, subject: str) -> bool:
        """Whether this node's verdict on it is due."""
        summary = self.summaries.get(subject)
        return summary is not None and schema.REVIEWS_DUE.has(self._reader, summary.review_due_key)


def listing(reader: Reader, kind: str, status: str | None, start: str) -> Iterator[tuple[str, str]]:
    """Ranks and ids, newest first, from a rank on."""
    return schema.LISTS.under(kind, status or "all").scan(reader, start=start)
