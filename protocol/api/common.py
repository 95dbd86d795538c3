"""What the requests and replies of all resources share: their base class, paging, waiting and errors."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from protocol.errors import Invalid

MAX_PAGE_ITEMS = 1000

T = TypeVar("T")


class Message(BaseModel):
    """Its validator is built on first use, so that a command pays only for the messages that it handles."""

    model_config = ConfigDict(defer_build=True)


class ClosedMessage(Message):
    """A message that refuses an unknown field, so that a misspelt option is not silently ignored."""

    model_config = ConfigDict(extra="forbid")


class ProblemDocument(Message):
    """An error, as in RFC 9457. `detail` says what to change."""

    model_config = ConfigDict(extra="allow")

    type: str
    title: str
    status: int
    detail: str


class PageQuery(ClosedMessage):
    limit: Annotated[int, Field(ge=1)] = 50
    cursor: Annotated[str, Field(pattern=r"^[0-9A-Za-z:]{0,96}$")] = ""

    def cut(self, rows: Iterable[tuple[str, T]]) -> tuple[list[T], str | None]:
        """Takes each item with its own cursor. Gives one page of them, and the next page's cursor."""
        limit = min(self.limit, MAX_PAGE_ITEMS)
        found = list(itertools.islice(rows, limit + 1))
        return [item for _, item in found[:limit]], found[limit][0] if len(found) > limit else None

    def cut_list(self, items: Sequence[T]) -> tuple[list[T], str | None]:
        """For a short list that is at hand as a whole, whose cursor is a place in it."""
        if not (start := self.cursor or "0").isdecimal():
            raise Invalid("that cursor is not of this list. Give the `next` of the page before")
        return self.cut((str(place), items[place]) for place in range(int(start), len(items)))


class Page(Message, Generic[T]):
    """One page of a list. `next` is the cursor of the following one, and null on the last."""

    items: list[T]
    next: str | None

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        return f"{params[0].__name__}Page"


class WaitQuery(Message):
    wait: Literal["local", "tiers", "verdict"] | None = None
    timeout_s: Annotated[float, Field(gt=0, le=600)] = 30


class StorageWaitQuery(WaitQuery):
    """For a record that gets no verdict of its own."""

    wait: Literal["local", "tiers"] | None = None
