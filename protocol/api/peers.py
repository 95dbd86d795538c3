"""`/v1/peers`."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from protocol.api.common import MAX_PAGE_ITEMS, Message, PageQuery

PeerState = Literal["connected", "timed out", "known"]


class PeerQuery(PageQuery):
    limit: Annotated[int, Field(ge=1)] = MAX_PAGE_ITEMS
    cursor: Annotated[str, Field(pattern=r"^[0-2][0-9A-Za-z]{1,128}$")] = ""


class PeerAddress(Message):
    address: str
    reached: bool = Field(description="Whether this node has ever found the peer there.")
    trouble: str | None = Field(description="Why the last attempt failed.")


class PeerReport(Message):
    peer: str
    state: PeerState = "known"
    validator: bool
    given: bool = Field(description="Whether the invite or `p2p.peers` names it.")
    direction: Literal["inbound", "outbound"] | None = None
    relayed: bool = False
    connected_s: int | None = None
    behind: int | None = Field(default=None, description="How many entries in its log are unread.")
    lacks: int | None = Field(
        default=None,
        description="How many of this node's records it has not read or not confirmed. Null until it says.",
    )
    waiting_for: str | None = Field(default=None, description="What holds up the unread entries.")
    passed_over: int = Field(default=0, description="How many of its records were over an allowance.")
    trouble: str | None = Field(
        default=None, description="Why sync fails, why it is timed out, or why it could not be reached."
    )
    time_out_s: int | None = Field(default=None, description="How much of its time-out is left.")
    ip: str | None = Field(default=None, description="Only the operator gets it.")
    addresses: list[PeerAddress] | None = Field(default=None, description="Only the operator gets them.")

    @property
    def cursor(self) -> str:
        """Its place in the list, which has connected peers first."""
        return f"{get_args(PeerState).index(self.state)}{self.peer}"
