"""What peers may cost this node."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt


class Limits(BaseModel):
    """The settings under `p2p.limits`."""

    model_config = ConfigDict(extra="forbid")

    # How many provably bad things a peer may send, and how long its first time-out then lasts.
    strikes: PositiveInt = 8
    time_out_s: PositiveFloat = 60


# What `testnet` writes, so that a benchmark never reaches a limit.
TESTNET: dict[str, int] = {}
