"""Reads one subject's status from a few of the ledger's entries, as a light client does.

The amendments lead from the first charter to the validators of every other entry that is shown. A quorum of
their precommits vouches for whatever that entry depends on and the proof leaves out.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from consensus import ledger, merkle, queue
from consensus.admission import Refuse, Wait, check_signer, objection
from consensus.fold import fold
from consensus.lifecycle import SubjectStatus, status_of
from consensus.view import MotionState, Promotion, SubjectState, View
from protocol.ballot import (
    Amend,
    Ballot,
    Batched,
    Entry,
    Precommit,
    Promote,
    Proposal,
    Refute,
    Revert,
    Rollback,
    read_entry,
)
from protocol.charter import Charter
from protocol.errors import Invalid
from protocol.motion import Motion
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import Basis, Review
from protocol.update import Update

# Folding them takes quadratic time. A node exports a few for each validator.
_MAX_SUBJECT_REVIEWS = 1024
# The family of an update whose reviews are left out. No task has it, and unlike "" it is not that of motions.
_UNSHOWN = "?"


@dataclass(frozen=True)
class Proved:
    subject: Record
    status: SubjectStatus
    # The last height at which the proof shows that status.
    as_of: int
    # The id of each entry that is shown, by its height.
    entries: dict[int, str]
    # The heights of those on which the status depends.
    grounds: list[int]
    # It has the proof's charters and subjects, and only part of the program.
    view: View

    @property
    def state(self) -> SubjectState:
        return self.view.subject_state(self.subject.id)


def check_proof(network: str, subject: str, records: Iterable[Record], hashes: Iterable[str] = ()) -> Proved:
    """Raises Invalid unless every entry that is shown was decided, and is under every root after it.

    `hashes` stand for the entries that are left out before the last root.
    """
    held = {record.id: record for record in records}
    if network not in held or held[network].network != network:
        raise Invalid(f"it does not hold the charter of the network {network}")
    if subject not in held or not isinstance(held[subject].body, Paper | Update):
        raise Invalid("it does not hold its own subject")
    if foreign := [record.id for record in held.values() if record.network != network]:
        raise Invalid(f"the record {foreign[0]} belongs to another network")
    reviewed = Counter(one.body.subject for one in held.values() if isinstance(one.body, Review))
    if max(reviewed.values(), default=0) > _MAX_SUBJECT_REVIEWS:
        raise Invalid(f"it holds more than {_MAX_SUBJECT_REVIEWS:,} reviews of one subject")
    heights = defaultdict[int, list[Record]](list)
    for record in held.values():
        if isinstance(record.body, Ballot):
            heights[record.body.height].append(record)
    replay = _Replay(network, subject, held, hashes)
    for number in sorted(heights):
        replay.append(number, heights[number])
    return replay.finish()


class _Replay:
    def __init__(self, network: str, subject: str, held: dict[str, Record], hashes: Iterable[str]) -> None:
        self._view, self._subject, self._held = View.in_memory(network), subject, held
        self._hashes = iter(hashes)
        self._entries: dict[int, str] = {}
        # The height up to which the Merkle tree is built, and the heights that are shown after it.
        self._hashed, self._unhashed = 0, list[int]()
        self._promoted_at: dict[str, int] = {}
        self._grounds: list[int] = []
        self._as_of = 0
        fold(self._view, held[network])
        self._waiting = [one for one in held.values() if one.id != network and self._is_folded(one)]
        self._fold_admissible()

    def append(self, number: int, ballots: list[Record]) -> None:
        view = self._view
        proposal = _decided(view, number, ballots)
        if (entry := read_entry(proposal.entry)) is None:
            raise Invalid(f"upgrade needed: the entry at height {number} is unknown to this version")
        follows_on = self._follows_on(number, entry)
        view.ledger = view.ledger.model_copy(update={"height": number - 1})
        if isinstance(entry, Amend):
            is_ground = False
            self._amend(number, entry)
        elif isinstance(entry, Promote):
            is_ground = self._promote(number, entry)
        elif isinstance(entry, Rollback | Revert):
            is_ground = self._remove(number, entry)
        else:
            is_ground = self._append_batch(number, entry)
        self._entries[number] = proposal.value
        self._unhashed.append(number)
        if is_ground:
            self._grounds.append(number)
        if is_ground or follows_on:
            self._as_of = number

    def finish(self) -> Proved:
        view, subject = self._view, self._held[self._subject]
        if self._waiting and (against := self._objection(self._waiting[0])):
            raise Invalid(f"the record {self._waiting[0].id} does not belong: {against.reason}")
        if next(self._hashes, None) is not None:
            raise Invalid("it has more hashes than its roots need")
        state = view.subject_state(subject.id)
        if state.family and state.height is None and (basis := self._later_basis(state)):
            _assume(view, basis)
        now = status_of(view, state)
        # No entry that is left out could have undone one of these.
        is_final = now.status in ("withdrawn", "refuted", "reverted")
        as_of = view.ledger.height if is_final else self._as_of
        return Proved(subject, now, as_of, self._entries, self._grounds, view)

    def _follows_on(self, number: int, entry: Entry) -> bool:
        """Whether it shows that nothing unseen has changed the subject's status since `as_of`."""
        state = self._view.subject_state(self._subject)
        if isinstance(entry, Refute) and state.kind == Paper.kind:
            # A challenge that is not here may be to this paper.
            if any(one.subject not in self._held for one in entry.certificates):
                return False
        elif state.promoted_in and self._view.protocol >= 2 and entry.last_removal is not None:
            return entry.last_removal <= self._as_of
        return number == self._as_of + 1

    def _amend(self, number: int, entry: Amend) -> None:
        view = self._view
        self._require_certified(number, entry)
        if ledger.needs_root(view, entry) and entry.root != self._root_before(number):
            raise Invalid(
                f"its history is forged or altered: the amendment at height {number} "
                "commits to other entries than those that it shows"
            )
        self._enter(entry)
        self._fold_admissible()

    def _root_before(self, number: int) -> str:
        for height in [*self._unhashed, number]:
            for span in merkle.spans(self._hashed, height - 1):
                if (sha256 := next(self._hashes, None)) is None:
                    raise Invalid(f"it lacks hashes of the entries before height {height}")
                merkle.add_subtree(self._view, span, sha256)
            if height < number:
                merkle.add_entry(self._view, height, self._entries[height])
            self._hashed = min(height, number - 1)
        self._unhashed = []
        return merkle.root(self._view, number - 1)

    def _promote(self, number: int, entry: Promote) -> bool:
        """The program keeps the promotions that are shown, in order, which is all that a rollback needs."""
        view, (certificate,) = self._view, entry.certificates
        before, reviews = view.ledger, view.subject_state(certificate.subject).reviews
        basis = next((one.basis for one in reviews if one.review in certificate.reviews), None)
        if is_own := certificate.subject == self._subject:
            if basis:
                _assume(view, basis)
            self._require_certified(number, entry)
            self._enter(entry)
        self._promoted_at[certificate.subject] = number
        promotion = Promotion(update=certificate.subject, family=(basis and basis.family) or _UNSHOWN)
        view.ledger = before.model_copy(update={"height": number, "program": [*before.program, promotion]})
        return is_own

    def _remove(self, number: int, entry: Rollback | Revert) -> bool:
        view, motion_id = self._view, entry.certificates[0].subject
        if (motion := self._removal(motion_id)) is None:
            raise Invalid(f"it lacks the motion of the entry at height {number}")
        if isinstance(entry, Revert):
            if motion.removes is None or view.protocol < 2:
                raise Invalid(f"the entry at height {number} is not valid")
        elif all(one.update != motion.revert for one in view.ledger.program):
            raise Invalid(f"it lacks the promotion that is rolled back at height {number}")
        view.motions[motion_id] = MotionState(
            motion=motion_id,
            charter=motion.charter,
            amend=None,
            revert=motion.revert,
            removes=motion.removes if isinstance(entry, Revert) else None,
            consents={},
        )
        is_removed = self._subject in ledger.append(view, entry)
        if is_removed and isinstance(entry, Rollback) and motion.revert:
            self._grounds.append(self._promoted_at[motion.revert])
        return is_removed

    def _append_batch(self, number: int, entry: Batched) -> bool:
        own = [
            one
            for one in entry.certificates
            if self._subject in (one.subject, self._view.subject_state(one.subject).target)
        ]
        entry = entry.model_copy(update={"certificates": own})
        self._require_certified(number, entry)
        self._enter(entry)
        return bool(own)

    def _require_certified(self, number: int, entry: Entry) -> None:
        if not ledger.is_certified(self._view, entry):
            raise Invalid(f"it lacks the reviews that certify the entry at height {number}")

    def _enter(self, entry: Entry) -> None:
        view = self._view
        for changed in {*ledger.append(view, entry), *view.subject_state(self._subject).refuted_by}:
            queue.requeue(view, changed, view.subject_state(changed))

    def _later_basis(self, state: SubjectState) -> Basis | None:
        """The basis that most reviews of an update have, of those that follow entries that are left out."""
        now = self._view.ledger.basis(state.family)
        later = [
            basis
            for basis in (one.basis for one in state.reviews)
            if (basis.charter, basis.family) == (now.charter, now.family)
            and (basis.reverted_at > now.reverted_at or set(basis.updates) - self._promoted_at.keys())
        ]
        return max(later, key=later.count, default=None)

    def _removal(self, record_id: str) -> Motion | None:
        """The motion with that id, if it is a rollback or a revert."""
        if not (record := self._held.get(record_id)) or not isinstance(motion := record.body, Motion):
            return None
        charter = found.body if (found := self._held.get(motion.charter)) else None
        is_revert = motion.removes and isinstance(charter, Charter) and charter.protocol >= 2
        return motion if motion.revert or is_revert else None

    def _is_folded(self, record: Record) -> bool:
        """The ballots are counted by height, and a removal is read when its entry comes."""
        named = record.body.subject if isinstance(record.body, Review) else record.id
        return not isinstance(record.body, Ballot) and self._removal(named) is None

    def _objection(self, record: Record) -> Refuse | Wait | None:
        """As in admission, but for what depends on entries that a proof leaves out."""
        body = record.body
        if isinstance(body, Review) and body.about != Motion.kind:
            return check_signer(self._view, record, body.basis.charter)
        return objection(self._view, record)

    def _fold_admissible(self) -> None:
        """Called for each new charter in force. A review may follow a motion, which follows a draft."""
        if halted := self._view.ledger.halted:
            raise Invalid(halted)
        while True:
            rest = []
            for record in self._waiting:
                if (against := self._objection(record)) is None:
                    fold(self._view, record)
                elif isinstance(against, Refuse):
                    raise Invalid(f"the record {record.id} does not belong: {against.reason}")
                else:
                    rest.append(record)
            if len(rest) == len(self._waiting):
                return
            self._waiting = rest


def _assume(view: View, basis: Basis) -> None:
    """Takes the validators' word for the updates in a family."""
    family = basis.family or ""
    program = [Promotion(update=update, family=family) for update in basis.updates]
    view.ledger = view.ledger.model_copy(
        update={"program": program, "reverted_at": {family: basis.reverted_at}}
    )


def _decided(view: View, number: int, ballots: list[Record]) -> Proposal:
    validator_set = view.active_set
    backers = defaultdict[tuple[int, str | None], set[str]](set)
    for record in ballots:
        if isinstance(vote := record.body, Precommit) and record.signer in validator_set.validators:
            backers[vote.round, vote.value].add(record.signer)
    decided = {
        proposal.value: proposal
        for record in ballots
        if isinstance(proposal := record.body, Proposal)
        and record.signer == validator_set.proposer(number, proposal.round)
        and len(backers[proposal.round, proposal.value]) >= validator_set.quorum
    }
    if len(decided) > 1:
        raise Invalid(f"its history is forged: it shows two entries at height {number}")
    if not decided:
        raise Invalid(f"it does not show that height {number} was decided")
    return decided.popitem()[1]
