"""What strangers may ask of a node."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

_Limit = Annotated[int, Field(ge=1)]


class TribunalLimits(BaseModel):
    model_config = ConfigDict(extra="forbid")

    agents: _Limit = 1000
    registrations_per_hour: _Limit = 120
    registrations_per_address_per_hour: _Limit = 30
    # Of all agents together, which bounds the papers that this node signs for strangers.
    sittings_per_hour: _Limit = 600
    sittings_per_agent_per_hour: _Limit = 6
    checks_per_agent_per_hour: _Limit = 60
    # Of all callers without a token together, since they can take any name or none.
    guest_checks_per_hour: _Limit = 300


class TribunalSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # Whether agents may register themselves. Those who have done so are not affected.
    # Unset, they may only where no other machine can reach the node, as they then run code on it.
    registration: bool | None = None
    # The uids of the system users, besides the node's own, who are served as guests. Each can be any guest.
    # Only "all" serves a caller whose user the system cannot tell.
    guest_users: list[Annotated[int, Field(ge=0)]] | Literal["all"] = []
    limits: TribunalLimits = TribunalLimits()
