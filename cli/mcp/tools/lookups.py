"""The scientific databases."""

import contextlib
from typing import Annotated

from pydantic import Field

from cli.mcp.call import Call
from cli.mcp.tool import READS, Cursor, Group, Limit, Result, brief, picked, present, refuse_unused, untrusted
from cli.output import Failure
from protocol.api.common import Page
from protocol.api.sources import LookupResult, SourceStatus

group = Group()

_MAX_ENTRY_CHARS = 10_000
_MAX_ENTRY_ITEMS = 100
_SHOWN_AUTHORS = 8
_ALL_OFF = (
    "This node's operator has turned every database off, so `look_up` finds nothing, and references cannot "
    "be checked here. That counts neither for nor against a paper"
)


async def why_no_lookups(call: Call) -> str | None:
    """None if a database is on, or if the node does not say."""
    with contextlib.suppress(Failure):
        if not any(one.enabled for one in (await call.get(Page[SourceStatus], "sources")).items):
            return _ALL_OFF
    return None


@group.tool("Look up a scientific database", READS)
async def look_up(
    call: Call,
    source: Annotated[
        str | None,
        Field(description="Such as crossref, arxiv, pubmed, uniprot or oeis. Leave it out to list them all."),
    ] = None,
    query: Annotated[
        str | None, Field(description="Words to search for. Crossref takes a whole reference.")
    ] = None,
    id: Annotated[
        str | None,
        Field(description="In place of a query: a DOI, arXiv id or the like, for that entry in full."),
    ] = None,
    limit: Limit = 5,
    cursor: Cursor = None,
) -> Result:
    """Searches an outside database of literature, compounds, proteins or sequences, or gets one entry of it.

    Use it to find works to cite, and to get their details right. `absent` means that the source answered and
    has nothing; an error means that it could not be asked. Unless you are trusted this needs a clearance from
    the tribunal, and does not spend it.
    """
    if not source and not (query or id):
        refuse_unused("without `query`", cursor=cursor)
        listed = (await call.get(Page[SourceStatus], "sources")).items
        rows = [picked(one, "name", "ids", "queries", "state", "trouble") for one in listed]
        return present({"note": await why_no_lookups(call), "sources": rows})
    if not source or bool(query) == bool(id):
        raise Failure("give a `source`, and either `query` or `id`. With no arguments it lists the sources")
    if cause := await why_no_lookups(call):
        raise Failure(cause)
    call.report(f"asking {source}")
    answer = await call.get_with_token(
        LookupResult, "sources", source, q=query, id=id, limit=limit, cursor=cursor
    )
    entries = [present(one.model_dump(mode="json")) for one in answer.items]
    shown = (
        brief(entries, _MAX_ENTRY_CHARS, _MAX_ENTRY_ITEMS)
        if id
        else [brief(one, items=_SHOWN_AUTHORS) for one in entries]
    )
    result = picked(answer, "source", "outcome", "note") | present({"next_cursor": answer.next})
    return result | untrusted(shown)
