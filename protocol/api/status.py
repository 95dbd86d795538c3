"""`/health` and `/v1/status`.

A field named `trouble` holds the cause of a fault, and is null while there is none. A stranger gets a fixed
sentence in place of a cause that could name a path, an address or a bucket.
"""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field

from protocol.api.common import Message
from protocol.api.subjects import Awaited
from protocol.status import HostTrust


class Liveness(Message):
    ok: bool


class HealthFinding(Message):
    code: str = Field(description="Names the fault, as `no-quorum` does. The manual lists the codes.")
    state: Literal["warning", "failing"]
    message: str
    remedy: str


class Health(Message):
    state: Literal["ok", "warning", "failing"] = Field(description="The worst state among the findings.")
    findings: list[HealthFinding] = Field(description="The worst come first. No code occurs twice.")

    @classmethod
    def of(cls, findings: Iterable[HealthFinding]) -> Self:
        ordered = sorted(findings, key=lambda one: (one.state != "failing", one.code))
        return cls(state=ordered[0].state if ordered else "ok", findings=ordered)


def not_answering(cause: object) -> HealthFinding:
    """The one finding that a node cannot report itself. The page's script has the same words."""
    return HealthFinding(
        code="not-answering",
        state="failing",
        message=f"the node does not answer: {cause}",
        remedy="Read the end of its log, and start it again with `clawnode run`",
    )


class DoubleVoteReport(Message):
    """A validator signed two different ballots where it may sign only one."""

    validator: str
    height: int
    round: int
    kind: str
    records: list[str] = Field(description="The ids of the ballots, which anyone can fetch and check.")


class ConflictReport(Message):
    """Retired validators decided a height a second time. The node keeps the evidence, and ignores it."""

    height: int
    signer: str
    record: str = Field(description="The ballot that would have completed the decision, in hexadecimal.")


class LedgerStatus(Message):
    height: int = 0
    halted: str | None = Field(default=None, description="Why the ledger has stopped for good, if it has.")
    holding: str | None = Field(default=None, description="Why this validator is signing no ballots.")
    waiting_for: list[Awaited] = []
    double_votes: list[DoubleVoteReport] = []
    conflicts: list[ConflictReport] = []


class TierStatus(Message):
    behind: int = Field(description="How many records it has yet to take.")
    trouble: str | None


class ScrubStatus(Message):
    checked: int
    total: int
    finished: float | None = Field(description="In seconds since 1970. Null while the scrub is under way.")
    found: int
    repaired: int
    unchecked: dict[str, str] = Field(description="The tiers that could not be read, each with the cause.")


class StorageStatus(Message):
    used_bytes: int
    quota_bytes: int | None
    trouble: str | None = Field(description="Why new work was last turned away. Null once some fits again.")
    blocked: int = Field(description="How many records the block list has removed.")
    scrub: ScrubStatus | None = Field(description="The background scrub that is under way, or the last one.")


class SyncStatus(Message):
    peer: str
    behind: int | None = Field(description="Unread entries in the peer's log. Null while that is unknown.")
    lacks: int | None = Field(
        default=None,
        description="How many of this node's records it has not read or not confirmed. Null until it says.",
    )
    waiting_for: str | None = Field(default=None, description="What holds up the unread entries.")
    passed_over: int = Field(description="How many of its records were left out as over an allowance.")
    trouble: str | None


class CatchingUp(Message):
    peer: str = Field(description="The peer whose log it is reading.")
    held: int = Field(description="How many records this node holds.")
    total: int = Field(description="How many that peer holds.")
    waiting_for: str = Field(description="What it is waiting for at this moment.")

    def as_text(self) -> str:
        share = f"{self.held:,} of {self.total:,} records ({100 * self.held // self.total}%)"
        return f"{share}, waiting for {self.waiting_for}"


class RefusedInput(Message):
    peer: str
    reason: str


class RefusalCount(Message):
    count: int
    recent: list[RefusedInput]


class OverQuotaCount(Message):
    count: int = 0
    last_reason: str | None = None


class SandboxStatus(Message):
    """Both fields are null until the sandbox has been tested."""

    backend: str | None
    trouble: str | None


class ClusterStatus(Message):
    workers: int = Field(description="Those that have passed their test, and are given runs.")
    threads: int = Field(description="Of those workers.")
    unfit: int = Field(description="Those that failed their test.")
    trouble: str | None


class PinStatus(Message):
    charter: str
    trouble: str | None


class NodeStatus(Message):
    health: Health | None = Field(default=None, description="Only a daemon of release 0.1.0 leaves it out.")
    network: str
    charter: str | None = Field(description="The id of the charter in force. Null until it has arrived.")
    pin: PinStatus
    validators: list[str]
    did: str
    role: Literal["validator", "mirror"]
    footing: HostTrust = Field(description="Which allowance other nodes give to work published here.")
    listen: list[str] = Field(description="The addresses at which it listens. A stranger gets none.")
    announce: list[str] = Field(description="The addresses in `p2p.announce`. A stranger gets none.")
    listen_trouble: str | None
    peers: int
    peers_trouble: str | None = Field(description="Why no peer is connected, if the node knows of some.")
    records: int
    catching_up: CatchingUp | None = Field(
        default=None, description="Its progress, while it reads a peer's log that is longer than its own."
    )
    digest: str = Field(description="Two nodes that hold the same records have the same digest.")
    ledger: LedgerStatus
    tiers: dict[str, TierStatus]
    storage: StorageStatus
    search: TierStatus
    troubles: dict[str, str] = Field(description="The background tasks that keep failing, with each cause.")
    sync: list[SyncStatus]
    refused: RefusalCount = Field(description="Invalid input from peers, since the node started.")
    passed_over: OverQuotaCount = Field(description="Records over an allowance, since the node started.")
    sandbox: SandboxStatus
    cluster: ClusterStatus | None = Field(default=None, description="Null unless `sandbox.cluster` is set.")
