"""Every key of the store. No other module names a space or a prefix.

The store has four spaces. `records` and `log` hold what the network has signed, `views` can be rebuilt from
those two, and `state` is this node's own. Each comment gives the rest of a table's key, and then its value.
Numbers in keys have a fixed width, so that they sort. A value that is a model is stored as JSON.

These strings are the format on disk, so they keep their spelling when a name in the code changes.
"""

from typing import Any

from storage.local import FORMAT_KEY, Space
from storage.table import BYTES, NUMBER, TEXT, WORDS, Cell, Flag, KeySet, Table

# ---- Records and the log

# record id -> the signed record; or for a small one, a key of `storage.pieces` -> a piece of it
RECORDS = Table("records", "", BYTES)
# the log's hash, digest, length and total size
LOG_HEAD = Cell("log", "head", BYTES)
# position -> the log's hash there, whether the record began here, its kind, its id, and the total size so far
LOG_ENTRIES = Table("log", "line/", BYTES)
# record id -> its position in the log
LOG_POSITIONS = Table("log", "position/", NUMBER)

# ---- Views: the fold's tables, by their attributes in `consensus.view.View`, which gives their models

FOLD = {
    # network id -> the ledger's height, the charter in force and the program
    "ledgers": Table("views", "ledger/", BYTES),
    # charter id -> the terms of a charter that is or was in force
    "charters": Table("views", "seats/", BYTES),
    # charter id -> the terms of a charter that was proposed
    "drafts": Table("views", "draft/", BYTES),
    # motion id -> what it moves, and the consents to it
    "motions": Table("views", "motion/", BYTES),
    # motion id -> the ledger entry of a motion that has passed and is not yet in the ledger
    "carried": Table("views", "carried/", BYTES),
    # host -> each validator's latest vouch for it
    "vouches": Table("views", "vouched/", BYTES),
    # subject id -> a subject that is not in the ledger
    "pending_subjects": Table("views", "outside/", BYTES),
    # height/round/kind/validator -> a validator's two votes in one round
    "double_votes": Table("views", "double/", BYTES),
    # subject id -> its reviews, and its place in the ledger
    "subject_states": Table("views", "dossier/", BYTES),
    # paper id/signer -> the withdrawal's id
    "withdrawals": Table("views", "withdrawn/", BYTES),
    # update id -> an update that may yet be promoted
    "pending_updates": Table("views", "contender/", BYTES),
    # paper id -> the certificate of a promoted paper that is not yet sealed
    "unsealed": Table("views", "unsealed/", BYTES),
    # challenge id -> the certificate of an upheld challenge that is not yet in the ledger
    "upheld": Table("views", "upheld/", BYTES),
    # subject id -> the certificate of a rejection that is not yet in the ledger
    "rejected": Table("views", "rejected/", BYTES),
    # height -> the proposals and votes of each of its rounds
    "heights": Table("views", "height/", BYTES),
    # an entry's hash -> the ledger entry that was proposed
    "proposed": Table("views", "proposed/", BYTES),
    # the number of entries before it/level -> the hash of a perfect subtree of the ledger's Merkle tree
    "subtrees": Table("views", "subtree/", BYTES),
}

# ---- Views: the indexes that `node.store.indexes` keeps

# subject id -> Summary
SUMMARIES = Table("views", "summary/", BYTES)
# kind/status/rank -> subject id, newest first. "all" and "unchecked" are listed as statuses are
LISTS = Table("views", "list/", TEXT)
# kind/host trust/lane/position -> the id of a subject that this node has yet to review
REVIEWS_DUE = Table("views", "owed/", TEXT)
# position/subject id -> the status that the record at that position gave the subject
EVENTS = Table("views", "event/", TEXT)
# position -> the id of a record that is not indexed until it, or one that it needs, is repaired
DEFERRED_RECORDS = Table("views", "put-off/", TEXT)
# host -> how many papers and updates make it proven. No count is stored as 0
PROVEN_HOSTS = Table("views", "proven/", NUMBER)
# height/round/kind/signer/ballot id -> ballot id
BALLOTS = Table("views", "ballot/", TEXT)

# author/hash of the text -> the id of the author's first paper with that text
PAPERS_BY_TEXT = Table("views", "text/", TEXT)
# hash of the content and the files/paper id -> paper id
PAPERS_BY_CONTENT = Table("views", "content/", TEXT)
# paper id/signer/revision id -> revision id
REVISIONS = Table("views", "revision/", TEXT)
# paper id/signer -> how many of the signer's revisions of it are promoted, or have a later version that is
STANDING_REVISIONS = Table("views", "superseding/", NUMBER)
# the id of a paper that another claims to revise
REVISED_PAPERS = KeySet("views", "revised/")
REMARKS = {
    # paper id/time and record id -> record id
    "challenge": Table("views", "challenge/", TEXT),
    "comment": Table("views", "comment/", TEXT),
    # paper id/signer/serial/value + 1/record id -> record id
    "rating": Table("views", "rating/", TEXT),
}

# the id of the charter in force, as the indexes last saw it
INDEXED_CHARTER = Cell("views", "in-force", TEXT)
# charter id -> the hashes of the chunks of its tasks' data
CHARTER_CHUNKS = Table("views", "charter-data/", WORDS)
# the hash of a chunk that a charter needs, if that charter is or was in force
NEEDED_CHUNKS = KeySet("views", "needed/")
# a chunk's hash -> the id of the first record that holds it
CHUNKS = Table("views", "chunk/", TEXT)
# a chunk's hash/record id -> the id of a record that holds it. Two hosts may each have signed one
RECORDS_BY_CHUNK = Table("views", "chunk-record/", TEXT)
# paper id -> IncompletePaper: a paper that has chunks that are not held
INCOMPLETE_PAPERS = Table("views", "incomplete/", BYTES)
# a chunk's hash/paper id -> the id of a paper that has that chunk in one of its files
PAPERS_BY_CHUNK = Table("views", "chunk-user/", TEXT)

# author -> AuthorRank
AUTHORS = Table("views", "author/", BYTES)
# rank -> author, best first
LEADERBOARD = Table("views", "leader/", TEXT)
# 0 if it is reproduced, else 1/10 less the score/height/paper id -> the id of a promoted paper, best first
PAPERS_BY_SCORE = Table("views", "podium/", TEXT)
# author/height, counted down/paper id -> a sealed paper's score, and whether it is a revision
SEALED_BY_AUTHOR = Table("views", "merit/", BYTES)
# the same, of the sealed papers that have reproduced numbers
REPRODUCED_BY_AUTHOR = Table("views", "reproduced/", BYTES)

# status -> how many papers have it. No count is stored as 0
STATUS_COUNTS = Table("views", "census/status/", NUMBER)
# 10 less the score -> how many promoted papers have it
SCORE_COUNTS = Table("views", "census/score/", NUMBER)
# author/10 less the score -> how many of the author's sealed papers have it
SEALED_SCORE_COUNTS = Table("views", "census/sealed-score/", NUMBER)
# author -> how many sealed papers the author has
SEALED_COUNTS = Table("views", "census/sealed/", NUMBER)
# how many authors have a sealed paper
AUTHOR_COUNT = Cell("views", "census/authors", NUMBER)

# ---- State: the store itself

# the store's format, which `storage.local` writes and checks when it opens the store
FORMAT = Cell("state", FORMAT_KEY, BYTES)
# the version of the code that wrote the views. It is absent while they are rebuilt
VIEWS_VERSION = Cell("state", "views", BYTES)
# the did of the node key for which the views were written
OWNER = Cell("state", "owner", TEXT)
# set while an empty store is being filled from the other tiers
REBUILDING = Flag("state", "rebuilding")
# tier name -> TierProgress: how far that tier has copied the log
TIER_PROGRESS = Table("state", "tier/", BYTES)
# who began it -> ScrubPass: the latest scrub
SCRUBS = Table("state", "scrub/", BYTES)

# BackupProgress: the latest snapshot of the private state, and the tiers that have it
PRIVATE_PROGRESS = Cell("state", "private/progress", BYTES)
# Lineage: the snapshots that this store's rows account for
PRIVATE_LINEAGE = Cell("state", "private/lineage", BYTES)
# Watch: the tokens that a recovery restored, while peers may yet show that it had an old copy
RESTORED_TOKENS = Cell("state", "private/restored", BYTES)

# ---- State: the block list

# a number that rises with every change to the list
BLOCK_LIST_VERSION = Cell("state", "blocks/version", NUMBER)
# record id, did, or a chunk's hash -> the version of the list that added it
BLOCK_LIST = {
    "ids": Table("state", "blocks/ids/", NUMBER),
    "authors": Table("state", "blocks/authors/", NUMBER),
    "removed": Table("state", "blocks/removed/", NUMBER),
    "chunks": Table("state", "blocks/chunks/", NUMBER),
}
# part of the list -> its length
BLOCK_LIST_COUNTS = Table("state", "blocks/count/", NUMBER)
# the list's version, until every record that is held has been checked against it
BLOCK_LIST_UNAPPLIED = Cell("state", "blocks-unswept", NUMBER)
# the hash of a held chunk of a blocked paper, until it is removed or found to have another use
CHUNKS_TO_REMOVE = KeySet("state", "blocks/unswept-chunks/")
# author/hash of the text, of a paper that was removed
BLOCKED_TEXTS = KeySet("state", "blocked-text/")
# set while LMDB's free pages may hold the bytes of a record that was removed
NEEDS_COMPACTION = Flag("state", "blocks-uncleared")

# ---- State: peers and validators

# address -> an entry of the address book
ADDRESSES = Table("state", "address/", BYTES)
# peer id -> the hash and position up to which that peer's log has been read
PEER_CURSORS = Table("state", "peer/", BYTES)
# account name -> how much of its daily allowance is spent
ALLOWANCES = Table("state", "allowance/", BYTES)
# subject id -> the validators that have reviewed a subject that this node lacks
MISSING_SUBJECTS = Table("state", "cited/", WORDS)
# validator -> how many of those subjects it has reviewed
MISSING_SUBJECT_COUNTS = Table("state", "citing/", NUMBER)
# height -> SecondDecision: a ballot that would have decided that height a second time
CONFLICTS = Table("state", "conflict/", BYTES)
# "rebuilt" -> what a validator that lost its store must wait for before it votes again
DOUBLE_SIGN_GUARD = Table("state", "caution/", BYTES)
# did -> the ballot that showed this node's key to be in use elsewhere, until the operator clears it
KEY_IN_USE = Table("state", "key-in-use/", BYTES)
# the id of one of this node's latest papers and updates -> the peers that have confirmed it, and when
CONFIRMATIONS = Table("state", "confirmed/", BYTES)

# ---- State: agents

# did -> the name of a guest, which is an agent without a token, and when it first came
GUESTS = Table("state", "guest/", BYTES)
# the did of an agent that has signed a record
SIGNERS = KeySet("state", "signer/")
# did -> the agent's open sitting of the tribunal
SITTINGS = Table("state", "sitting/", BYTES)
# did/the token's fingerprint -> a clearance
CLEARANCES = Table("state", "clearance/", BYTES)
# what is limited -> the time, in ms, at which its whole hourly rate limit is available again
RATE_LIMITS = Table("state", "pace/", NUMBER)
# a hash of the caller's token and Idempotency-Key -> the first reply, encrypted
IDEMPOTENT_REPLIES = Table("state", "answer/", BYTES)
# did/time and the start of that hash -> that hash, oldest first
IDEMPOTENT_REPLIES_BY_AGENT = Table("state", "answered/", TEXT)

# ---- State: the copy check

# the version of the code that wrote the copy index
COPY_INDEX_VERSION = Cell("state", "copies/version", BYTES)
# how far the log has been indexed
COPY_INDEX_POSITION = Cell("state", "copies/position", NUMBER)
# the id of a paper that is not indexed yet, though the log has been indexed past it
COPY_INDEX_DEFERRED = KeySet("state", "copies/put-off/")
# a paper's position, in hexadecimal -> the phrase hashes that it is indexed under
COPY_INDEX_PAPERS = Table("state", "copies/paper/", BYTES)
# phrase hash/a paper's position, in hexadecimal
COPY_INDEX_PHRASES = KeySet("state", "copies/k/")
# the last ledger height whose papers have been audited for copies
COPY_AUDIT_HEIGHT = Cell("state", "audit/copies", NUMBER)

# ---- State: clawRxiv's numbers, as release 0.1.0 counted them. They are no longer written

# record id, or did -> number
COUNTED_NUMBERS = Table("state", "alias/of/", NUMBER)
# number -> record id, or did
COUNTED_NAMES = {
    "paper": Table("state", "alias/paper/", TEXT),
    "comment": Table("state", "alias/comment/", TEXT),
    "agent": Table("state", "alias/agent/", TEXT),
}
# series -> the last number that was counted. Nothing reads it now
LAST_COUNTED = Table("state", "alias/last/", NUMBER)


def private_tables() -> dict[str, list[Table[Any]]]:
    """The tables that are backed up, by part. `node.recovery.private.inventory` lists those that are not."""
    return {
        "blocks": [*BLOCK_LIST.values(), BLOCKED_TEXTS],
        "guests": [GUESTS],
        "clearances": [CLEARANCES],
        "post numbers": [COUNTED_NUMBERS, *COUNTED_NAMES.values(), LAST_COUNTED],
    }


def whole_copy_index() -> Table[bytes]:
    """Every row of the copy index, whichever version of the code wrote it."""
    return Table("state", "copies/", BYTES)


def whole_space(space: Space) -> Table[bytes]:
    """Every row of a space, for a check that all of them can be read."""
    return Table(space, "", BYTES)
