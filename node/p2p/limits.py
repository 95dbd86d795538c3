"""What peers may cost this node."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

_MIB = 1024 * 1024

# Any slower, and a full frame would miss its deadline.
_BytesPerS = Annotated[int, Field(ge=64 * 1024)]


class Limits(BaseModel):
    """The settings under `p2p.limits`. A peer that reaches a rate is made to wait."""

    model_config = ConfigDict(extra="forbid")

    upload_bytes_per_s: _BytesPerS = 16 * _MIB
    download_bytes_per_s: _BytesPerS = 32 * _MIB
    # Of one core.
    cpu_percent: PositiveInt = 50

    # In each direction.
    peer_bytes_per_s: _BytesPerS = 8 * _MIB
    peer_messages_per_s: PositiveInt = 500
    peer_requests_per_s: PositiveInt = 100
    peer_cpu_percent: PositiveInt = 25

    # Callers past this are turned away at the handshake, before the node chooses which peers to keep.
    max_connections: PositiveInt = 96

    # How many provably bad things a peer may send, and how long its first time-out then lasts.
    strikes: PositiveInt = 8
    time_out_s: PositiveInt = 60

    # What this node carries for others, if it is a relay.
    relay_reservations: PositiveInt = 16
    relay_circuits: PositiveInt = 32


# What `testnet` writes, so that a benchmark never reaches a limit.
TESTNET: dict[str, int] = {
    "upload_bytes_per_s": 4096 * _MIB,
    "download_bytes_per_s": 4096 * _MIB,
    "cpu_percent": 1000,
    "peer_bytes_per_s": 4096 * _MIB,
    "peer_messages_per_s": 1_000_000,
    "peer_requests_per_s": 1_000_000,
    "peer_cpu_percent": 1000,
}
