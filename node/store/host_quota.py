"""Limits how much a node stores for each host in a day, so that nobody can fill its disk.

What statuses and the ledger need is free, in the amounts that an honest signer produces. Every other record
is charged to its host's allowance. A record over the quota is left with the peer, and fetched later. This is
each node's own policy and no part of consensus, so it may use a clock.

Keys are free, so unknown hosts share one allowance. Half of it is open to any record. The rest is kept from
a flood: one part for papers with prose, in shares by host and by origin, and one for papers with a stamp, at
a rising price.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cachetools import LRUCache
from pydantic import BaseModel

from consensus.view import NIL, Offer, ReviewSummary, required
from node.base.limits import Allowance, Allowances
from node.store.indexes import missing_chunks, missing_subjects
from node.store.indexes.views import Views, slot_key
from node.store.newcomers import Source, has_prose
from protocol.ballot import Ballot, Precommit, Proposal, Vote
from protocol.data import Data
from protocol.motion import Consent
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import Review
from protocol.status import HostTrust
from protocol.update import Update
from protocol.withdrawal import Withdrawal
from storage import log, schema
from storage.local import Batch, Reader
from storage.table import Rows

# Two are evidence of a double vote. A rebuilt validator may also repeat itself.
_MAX_SLOT_BALLOTS = 4
# Both count one validator's reviews of one subject.
_FREE_REVIEWS = 3
_MAX_REVIEWS = 256
_MAX_MISSING_SUBJECTS = 4096
# Any body can be padded with fields that are ignored.
_FREE_REVIEW_BYTES = 128 * 1024
_FREE_SMALL_BYTES = 8 * 1024
_CHUNK_ENVELOPE_BYTES = 1024
# Under these a validator gave its verdict without holding the paper's files.
_RULES_BEFORE_FILES = ("paper/1", "paper/2")
# Not an allowance: it counts what other nodes will charge to this one for its papers' files.
OWN_FILES = "this node's files"
_DAY_MS = 24 * 3600 * 1000
# The parts of the unknown hosts' allowance that are kept from a flood.
_PROSE_PART = 1 / 8
_STAMPED_PART = 3 / 8
# What one origin and one host may take of the first.
_ORIGIN_SHARE = 1 / 3
_HOST_SHARE = Allowance(records_per_day=4, mb_per_day=1, updates_per_day=0)
_STAMPED = "stamped papers"
# To fill a share s of the second takes _BASE_TRIES * (2 ** (_PRICE_DOUBLINGS * s) - 1) tries, in any steps.
_BASE_TRIES = 1024
_PRICE_DOUBLINGS = 12
_MAX_CREDITED_PAPERS = 4096


@dataclass(frozen=True)
class OverQuota:
    reason: str


@dataclass
class _Credit:
    """What a paper's best stamp is worth, and how much of that it and its files have spent."""

    work: int = 0
    spent: float = 0


class HostQuota:
    def __init__(self, allowances: Allowances, me: str) -> None:
        self._allowances = allowances
        self._me = me
        self._credits = LRUCache[str, _Credit](_MAX_CREDITED_PAPERS)

    def work_for(self, paper: str) -> int:
        return credit.work if (credit := self._credits.get(paper)) else 0

    def note_stamp(self, paper: str, work: int) -> None:
        """Lets the stamp of a held paper pay for its files."""
        credit = self._credits.setdefault(paper, _Credit())
        credit.work = max(credit.work, work)

    def objection(
        self, batch: Batch, views: Views, record: Record, source: Source, now_ms: int
    ) -> OverQuota | None:
        """Charges a new and valid record to its host. Returns an objection instead if it is over quota."""
        if record.id == views.network or record.host == self._me:
            return None
        if reason := protocol_excess(batch, views, record):
            return OverQuota(reason)
        verdicts = _verdicts_on_papers_of(batch, views, record)
        reviewers = missing_subjects.reviewers_of(batch, record.id) or sorted(
            {one.validator for one in verdicts if one.rules not in _RULES_BEFORE_FILES}
        )
        if _is_free(views, record) or len(reviewers) > views.active_set.faulty:
            return None
        trust = views.host_trust(record.host)
        if (
            spent := charge(batch, accounts_of(self._allowances, record.host, trust), record, now_ms)
        ) is None:
            return None
        # Its reviewers may all be faulty, so the record is charged to one of them.
        for validator in reviewers:
            if not charge(batch, {f"what {validator} cites": self._allowances.trusted}, record, now_ms):
                return None
        if verdicts and not charge(
            batch, {"files under earlier rules": self._allowances.proven}, record, now_ms
        ):
            return None
        if trust == "unknown" and (
            self._is_paid(batch, views, record, source.work, now_ms)
            or self._has_share(batch, record, source, now_ms)
        ):
            return None
        return OverQuota(f"the allowance of {spent} is used up")

    def _has_share(self, batch: Batch, record: Record, source: Source, now_ms: int) -> bool:
        """Charges a paper with prose to its shares. This is how a host that has no stamp gets in."""
        part = _part_of(self._allowances.unknown, _PROSE_PART)
        # Whatever a flood's peers pass on is one origin, however many they are.
        origin = source.origin if source.is_host_of(record) else "peers that pass them on"
        accounts = {
            f"papers from {origin}": _part_of(part, _ORIGIN_SHARE),
            f"papers of {record.host}": _HOST_SHARE,
            "papers with prose": part,
        }
        return has_prose(record) and not charge(batch, accounts, record, now_ms)

    def _is_paid(self, batch: Batch, views: Views, record: Record, work: int, now_ms: int) -> bool:
        """Charges a paper to the stamp that came with it, or a chunk to that of a paper which lacks it."""
        if work and record.kind == Paper.kind:
            credits = {record.id: _Credit(work)}
        else:
            papers = papers_lacking(batch, views, record)
            credits = {paper: self._credits[paper] for paper in papers if paper in self._credits}
        part = _part_of(self._allowances.unknown, _STAMPED_PART)
        if not (credits and part.records_per_day and part.mb_per_day):
            return False
        paper, credit = max(credits.items(), key=lambda pair: pair[1].work - pair[1].spent)
        records, mb = spent_of(batch, _STAMPED, part, now_ms)
        price = _price(records, 1, part.records_per_day) + _price(
            mb, len(record.raw) / 2**20, part.mb_per_day
        )
        if credit.spent + price > credit.work or charge(batch, {_STAMPED: part}, record, now_ms):
            return False
        credit.spent += price
        self._credits[paper] = credit
        return True


def _part_of(allowance: Allowance, share: float) -> Allowance:
    """Rounded down, and with no updates."""
    records, mb = int(allowance.records_per_day * share), int(allowance.mb_per_day * share)
    return Allowance(records_per_day=records, mb_per_day=mb, updates_per_day=0)


def _open_part(allowance: Allowance) -> Allowance:
    kept = [_part_of(allowance, share) for share in (_PROSE_PART, _STAMPED_PART)]
    return Allowance(
        records_per_day=allowance.records_per_day - sum(one.records_per_day for one in kept),
        mb_per_day=allowance.mb_per_day - sum(one.mb_per_day for one in kept),
        updates_per_day=allowance.updates_per_day,
    )


def _price(used: float, more: float, most: int) -> float:
    """In tries. Whoever drives it beyond a newcomer's reach has paid many times what that newcomer would."""
    before, after = (math.exp2(_PRICE_DOUBLINGS * min(1, amount / most)) for amount in (used, used + more))
    return _BASE_TRIES * (after - before)


def papers_lacking(reader: Reader, views: Views, record: Record) -> list[str]:
    """The held papers that lack this record's chunk."""
    if not isinstance(body := record.body, Data) or views.record_with_chunk(body.sha256):
        return []
    if len(record.raw) > len(body.chunk) + _CHUNK_ENVELOPE_BYTES:
        return []
    return list(missing_chunks.papers_with(reader, body.sha256))


def _verdicts_on_papers_of(reader: Reader, views: Views, record: Record) -> list[ReviewSummary]:
    """The validators' verdicts on the held papers that lack this record's chunk."""
    return [
        one
        for paper in papers_lacking(reader, views, record)
        for one in missing_chunks.verdicts_on(views, paper)
        # A retired validator's verdict counts only on a paper that is in the ledger.
        if views.is_validator(one.validator) or views.subject_state(paper).height is not None
    ]


def accounts_of(allowances: Allowances, host: str, host_trust: HostTrust) -> dict[str, Allowance]:
    """The allowances that a host's record is charged to, by the names that messages give them."""
    if host_trust == "unknown":
        return {"all unknown hosts": _open_part(allowances.unknown)}
    if host_trust == "proven":
        return {f"the host {host}": allowances.proven, "all proven hosts": allowances.all_proven}
    return {f"the host {host}": allowances.trusted}


class _Spent(BaseModel):
    # Records, megabytes and updates, as of a time.
    amounts: tuple[float, float, float] = (0, 0, 0)
    at_ms: int = 0

    def unrefilled(self, allowance: Allowance, now_ms: int) -> tuple[float, float, float]:
        """What is still missing from the allowance, which refills evenly over a day."""
        days, (records, mb, updates) = max(0, now_ms - self.at_ms) / _DAY_MS, self.amounts
        return (
            max(0, records - days * allowance.records_per_day),
            max(0, mb - days * allowance.mb_per_day),
            max(0, updates - days * allowance.updates_per_day),
        )


def charge(batch: Batch, accounts: dict[str, Allowance], record: Record, now_ms: int) -> str | None:
    """Charges all the accounts, or none. Returns the name of one that is used up, if any is."""
    rows, charged, is_update = Rows(batch, schema.ALLOWANCES, _Spent), {}, record.kind == Update.kind
    for name, allowance in accounts.items():
        records, mb, updates = (rows.get(name) or _Spent()).unrefilled(allowance, now_ms)
        records, mb, updates = records + 1, mb + len(record.raw) / 2**20, updates + is_update
        if records > allowance.records_per_day or mb > allowance.mb_per_day:
            return name
        if is_update and updates > allowance.updates_per_day:
            return name
        charged[name] = _Spent(amounts=(records, mb, updates), at_ms=now_ms)
    for name, spent in charged.items():
        rows[name] = spent
    return None


def spent_of(reader: Reader, account: str, allowance: Allowance, now_ms: int) -> tuple[float, float]:
    """The records and the megabytes of an allowance that have yet to refill."""
    spent = Rows(reader, schema.ALLOWANCES, _Spent).get(account) or _Spent()
    return spent.unrefilled(allowance, now_ms)[:2]


def note_own_files(batch: Batch, views: Views, me: str, chunks: Sequence[Record], now_ms: int) -> None:
    allowance = next(iter(accounts_of(Allowances(), me, views.host_trust(me)).values()))
    records, mb = spent_of(batch, OWN_FILES, allowance, now_ms)
    amounts = (records + len(chunks), mb + sum(len(one.raw) for one in chunks) / 2**20, 0)
    Rows(batch, schema.ALLOWANCES, _Spent)[OWN_FILES] = _Spent(amounts=amounts, at_ms=now_ms)


def protocol_excess(reader: Reader, views: Views, record: Record) -> str | None:
    """Says why a record is more than an honest validator would sign, if it is. No allowance covers it."""
    body = record.body
    if isinstance(body, Ballot):
        held = views.ballots_in(slot_key(body.height, body.round, body.kind, record.signer))
        if len(held) >= _MAX_SLOT_BALLOTS and not _is_backed(views, record.signer, body):
            return f"{record.signer} has signed {len(held)} {body.kind}s in one round"
    elif isinstance(body, Review):
        if _reviews_by(views, record.signer, body.subject) >= _MAX_REVIEWS:
            return f"{record.signer} has signed {_MAX_REVIEWS} reviews of one subject"
        is_missing = log.position_of(reader, body.subject) is None
        if is_missing and missing_subjects.count_reviewed_by(reader, record.signer) >= _MAX_MISSING_SUBJECTS:
            return f"{record.signer} has reviewed {_MAX_MISSING_SUBJECTS:,} subjects that cannot be had"
    return None


def _is_backed(views: Views, signer: str, ballot: Ballot) -> bool:
    """Whether a ballot is new and for a value that an honest validator backs. It may complete a quorum."""
    height = views.height(ballot.height)
    if ballot.round >= len(height.rounds):
        return False
    round = height.rounds[ballot.round]
    if isinstance(ballot, Proposal):
        value = ballot.value
        is_new = Offer(value=value, valid_round=ballot.valid_round) not in round.offers
    else:
        assert isinstance(ballot, Vote)
        value = ballot.value or NIL
        votes = round.precommits if isinstance(ballot, Precommit) else round.prevotes
        is_new = signer not in votes.get(value, [])
    backers = {*round.prevotes.get(value, []), *round.precommits.get(value, [])}
    return is_new and len(backers) > views.validator_set(height.charter).faulty


def _is_free(views: Views, record: Record) -> bool:
    size = len(record.raw)
    match body := record.body:
        case Ballot():
            # A quorum of retired keys could go on opening rounds for ever.
            if views.height(body.height).charter != views.ledger.charter:
                return False
            is_first = not views.ballots_in(slot_key(body.height, body.round, body.kind, record.signer))
            is_usual = size <= _FREE_SMALL_BYTES or (is_first and isinstance(body, Proposal))
            return is_usual or _is_backed(views, record.signer, body)
        case Review():
            return (
                size <= _FREE_REVIEW_BYTES
                and body.basis.charter == views.ledger.charter
                and _reviews_by(views, record.signer, body.subject) < _FREE_REVIEWS
            )
        case Data():
            return views.is_charters_chunk(body.sha256) and views.record_with_chunk(body.sha256) is None
        case Withdrawal():
            is_authors = views.subject_state(body.paper).author == record.signer
            return size <= _FREE_SMALL_BYTES and is_authors and views.withdrawal_of(body.paper) is None
        case Consent():
            is_first = not required(views.motions, body.motion).consents[record.signer]
            return size <= _FREE_SMALL_BYTES and is_first and views.counts(body)
    return False


def _reviews_by(views: Views, validator: str, subject: str) -> int:
    return sum(one.validator == validator for one in views.subject_state(subject).reviews)
