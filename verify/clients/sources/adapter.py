"""The base class of a source's adapter, and the functions that adapters use to read replies."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any, ClassVar, Protocol, TypeVar
from urllib.parse import quote

from protocol.api.sources import SourceEntry
from verify.clients.sources.documents import FullTextLocation
from verify.clients.sources.errors import InvalidQuery, QueryRefused
from verify.clients.sources.http import ApiCredentials, SourceReply, SourceRequest

T = TypeVar("T")

_UNREADABLE = "its record cannot be read"
MATCH_CANDIDATES = 5
# What reading a reply of the wrong shape raises. XML's errors are SyntaxErrors.
PARSE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    SyntaxError,
    RecursionError,
    ArithmeticError,
)


class EntryList(list[SourceEntry]):
    """The entries of one reply. One that cannot be read is left out, and the others are kept."""

    def __init__(self, read: Callable[[T], SourceEntry], items: Iterable[T]) -> None:
        super().__init__()
        self.is_complete = True
        for item in items:
            try:
                self.append(read(item))
            except PARSE_ERRORS:
                self.is_complete = False
        if not (self or self.is_complete):
            raise QueryRefused(_UNREADABLE)

    def by_id(self, asked: Iterable[str]) -> dict[str, SourceEntry | None]:
        """An id that is missing is absent, unless it may be that of an unreadable entry."""
        return dict.fromkeys(asked if self.is_complete else ()) | {entry.id: entry for entry in self}

    def only(self, asked: str) -> SourceEntry | None:
        if asked not in (answers := self.by_id([asked])):
            raise QueryRefused(_UNREADABLE)
        return answers[asked]


class SendRequest(Protocol):
    async def __call__(self, request: SourceRequest, read: Callable[[SourceReply], T]) -> T:
        """Any error in `read` means that the reply is not the service's own, and so no answer."""


class Adapter(ABC):
    """One service's API. Only its own error format means "absent", as a bare 404 may come from a proxy."""

    name: ClassVar[str]
    title: ClassVar[str]
    url: ClassVar[str]
    # The end of `url`, beside which the service keeps full texts.
    endpoint: ClassVar[str] = ""
    # What `get` and `search` take, in words for a caller. None if it cannot search.
    ids: ClassVar[str]
    queries: ClassVar[str | None] = "words"
    # An id that it holds, to see whether it answers.
    example: ClassVar[str]
    # The rate of each pool, which is a kind of request that the service counts separately.
    rates_per_s: ClassVar[Mapping[str, float]] = {"": 1}
    # These pools draw on a budget. When it is spent, the others are still served.
    budgeted_pools: ClassVar[tuple[str, ...]] = ()
    connections: ClassVar[int] = 4
    max_batch_ids: ClassVar[int] = 1
    needs_key: ClassVar[bool] = False

    def __init__(self, ask: SendRequest, key: str | None, contact: str | None) -> None:
        self.ask = ask
        self.key = key
        self.contact = contact

    def credentials(self) -> ApiCredentials:
        return ApiCredentials()

    def rate_per_s(self, pool: str) -> float:
        return self.rates_per_s[pool]

    def throttles_for_long(self) -> bool:
        """Whether its throttling lasts so long that a throttled request is not tried again."""
        return False

    @abstractmethod
    def canonical_id(self, typed: str) -> str | None:
        """Returns the canonical form of an id, or None if the text is not one."""

    def can_batch(self, entry_id: str) -> bool:
        return self.max_batch_ids > 1

    @abstractmethod
    async def get(self, entry_id: str) -> SourceEntry | None:
        """Returns None if the entry is absent."""

    async def get_batch(self, ids: list[str]) -> Mapping[str, SourceEntry | None]:
        """Maps each absent id to None. Ids that it leaves out are then asked for one by one."""
        return {}

    async def search(self, query: str, limit: int) -> list[SourceEntry]:
        raise InvalidQuery(f"{self.title} cannot be searched. Give an id: {self.ids}")

    async def search_since(self, query: str, limit: int, since: date) -> list[SourceEntry]:
        raise InvalidQuery(f"{self.title} takes no `since`. Ask arxiv, biorxiv, europe_pmc or pubmed")

    async def match(self, reference: str, title: str) -> list[SourceEntry]:
        """Returns candidates for the work that a reference cites."""
        return await self.search(title, MATCH_CANDIDATES)

    async def document(self, entry_id: str) -> FullTextLocation | None:
        """None if the work has no open full text here."""
        raise InvalidQuery(f"{self.title} has no full texts. Ask arxiv or europe_pmc")


def read_one(read: Callable[[T], SourceEntry], item: T) -> SourceEntry:
    """Raises QueryRefused if the record cannot be read, so that this does not count as an outage."""
    return EntryList(read, [item])[0]


def segment(text: str) -> str:
    """Percent-encodes the text as one segment of a URL's path."""
    return quote(text, safe="")


def words(text: str) -> str:
    """Keeps only the words, so that a query language takes nothing for syntax."""
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def optional(value: Any, *path: str | int) -> Any:
    """Returns the value at `path` in a reply, or None if it is missing."""
    for step in path:
        if not value:
            return None
        value = value[step] if isinstance(step, int) else value.get(step)
    return value


def distinct(*names: str | None) -> list[str]:
    """The names that are given, in order and each once."""
    return list(dict.fromkeys(filter(None, names)))


def non_empty(**fields: str | None) -> dict[str, str]:
    return {name: value for name, value in fields.items() if value}
