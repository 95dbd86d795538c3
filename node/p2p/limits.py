"""What peers may cost this node."""

from pydantic import BaseModel, ConfigDict


class Limits(BaseModel):
    """The settings under `p2p.limits`."""

    model_config = ConfigDict(extra="forbid")


# What `testnet` writes, so that a benchmark never reaches a limit.
TESTNET: dict[str, int] = {}
