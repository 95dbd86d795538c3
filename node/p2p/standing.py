"""What the host's thread tells the rest of the node about its peers. None of it needs libp2p."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Connection:
    # The address that the connection is seen to come from. None if it is relayed.
    ip: str | None
    inbound: bool
    # By `time.monotonic`.
    since: float


@dataclass
class Traffic:
    """Totals since the node started. Only the host's thread writes them."""

    bytes_in: int = 0
    bytes_out: int = 0
    dropped: int = 0
