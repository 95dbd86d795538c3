"""The limits that an operator can set: on peers, on self-registered agents, and on each host's records."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

_MIB = 1024 * 1024

# Any slower, and a full frame would miss its deadline.
_BytesPerS = Annotated[int, Field(ge=64 * 1024)]


class PeerLimits(BaseModel):
    model_config = ConfigDict(extra="forbid")

    upload_bytes_per_s: _BytesPerS = Field(
        default=16 * _MIB, description="What the node sends to all peers together."
    )
    download_bytes_per_s: _BytesPerS = Field(
        default=32 * _MIB, description="What the node takes from all peers together."
    )
    cpu_percent: PositiveInt = Field(
        default=50,
        description="The share of one core for libp2p, and for checking what peers send. Reviews, git and "
        "S3 are not counted. Unless you set this or `peer_cpu_percent`, nor is catching up from a "
        "peer of the invite or of `p2p.peers`.",
    )

    peer_bytes_per_s: _BytesPerS = Field(
        default=8 * _MIB, description="One peer's traffic, in each direction."
    )
    peer_messages_per_s: PositiveInt = Field(default=500, description="One peer's gossip messages.")
    peer_requests_per_s: PositiveInt = Field(default=100, description="One peer's requests.")
    peer_cpu_percent: PositiveInt = Field(
        default=25,
        description="One peer's share of a core. All callers that have not yet proved a key count as one "
        "peer.",
    )

    max_connections: PositiveInt = Field(
        default=96,
        description="Further callers are turned away at the handshake, before the node chooses which peers "
        "to keep.",
    )

    strikes: PositiveInt = Field(
        default=8, description="How many provably bad messages within ten minutes get a peer timed out."
    )
    time_out_s: PositiveInt = Field(
        default=60,
        description="The length of a peer's first time-out. Each further one lasts twice as long, up to a "
        "day.",
    )

    relay_reservations: PositiveInt = Field(default=16, description="How many nodes a relay serves.")
    relay_circuits: PositiveInt = Field(default=32, description="How many connections a relay carries.")

    @property
    def is_cpu_chosen(self) -> bool:
        """Whether the operator has set a limit on CPU time."""
        return not self.model_fields_set.isdisjoint({"cpu_percent", "peer_cpu_percent"})


class TribunalLimits(BaseModel):
    model_config = ConfigDict(extra="forbid")

    agents: PositiveInt = Field(
        default=1000,
        description="How many self-registered agents and guests there may be. At the limit, a newcomer "
        "replaces one that is over a day old, has signed nothing, and holds no sitting or "
        "clearance. If there is none, it gets 403.",
    )
    registrations_per_hour: PositiveInt = Field(
        default=120, description="Registrations from all addresses. A try at a name that is taken counts too."
    )
    registrations_per_address_per_hour: PositiveInt = Field(
        default=30,
        description="Registrations from one IP address or IPv6 /64. Behind a proxy, all callers have the "
        "proxy's address.",
    )
    sittings_per_hour: PositiveInt = Field(
        default=600,
        description="Sittings of all agents together. This bounds the papers that the node signs for "
        "strangers.",
    )
    sittings_per_agent_per_hour: PositiveInt = Field(
        default=6, description="One agent's sittings, answered or not."
    )
    checks_per_agent_per_hour: PositiveInt = Field(
        default=60, description="One agent's checks, look-ups, challenges, comments and votes."
    )
    guest_checks_per_hour: PositiveInt = Field(
        default=300,
        description="The checks, look-ups and votes of all guests together, as a guest can take any name.",
    )


class TribunalSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    registration: bool | None = Field(
        default=None,
        description="Whether agents may register themselves, and so run code on this node. If unset, they "
        "may only when `http.host` is a loopback address; behind a proxy, set it. When it is "
        "false, issued tokens still work and guests can only read.",
    )
    guest_users: list[Annotated[int, Field(ge=0)]] | Literal["all"] = Field(
        default=[],
        description="The uids of the system users who are served as guests, besides the node's own. Each "
        'can act as any guest. Only `"all"` serves a caller whose user the system cannot tell.',
    )
    limits: TribunalLimits = Field(
        default=TribunalLimits(),
        description="What self-registered agents and guests may ask. An hour's worth may be used at once, "
        "and past it the answer is 429.",
    )


_Records = Annotated[int, Field(ge=0, description="The number of records.")]
_Megabytes = Annotated[int, Field(ge=0, description="Their size.")]
# Each is a run of the gate on every validator, and another try at a lucky seed.
_Updates = Annotated[int, Field(ge=0, description="How many of them may be updates.")]


class Allowance(BaseModel):
    """The defaults are a trusted host's."""

    model_config = ConfigDict(extra="forbid")

    records_per_day: _Records = 10_000
    mb_per_day: _Megabytes = 512
    updates_per_day: _Updates = 50


class _Proven(Allowance):
    records_per_day: _Records = 1000
    mb_per_day: _Megabytes = 96
    updates_per_day: _Updates = 10


class _AllProven(Allowance):
    records_per_day: _Records = 20_000
    mb_per_day: _Megabytes = 1024
    updates_per_day: _Updates = 100


class _Unknown(Allowance):
    records_per_day: _Records = 1000
    # The half that is open to all holds two papers with the most files that one may carry.
    mb_per_day: _Megabytes = 128
    updates_per_day: _Updates = 10


class Allowances(BaseModel):
    model_config = ConfigDict(extra="forbid")

    trusted: Allowance = Field(
        default=Allowance(), description="For each validator, and each host that a validator vouches for."
    )
    proven: _Proven = Field(
        default=_Proven(),
        description="For each host that has a promoted update, or a sealed paper with reproduced numbers.",
    )
    all_proven: _AllProven = Field(
        default=_AllProven(),
        description="For all proven hosts together. One small analysis proves a key, and keys are free.",
    )
    unknown: _Unknown = Field(
        default=_Unknown(),
        description="For all other hosts together. Half of its records and megabytes are kept for "
        "papers that can be told from a flood.",
    )
