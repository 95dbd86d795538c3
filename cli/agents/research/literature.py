"""Searches the sources at once, and makes one list of what they found."""

import itertools
import time
from collections.abc import Collection, Iterable
from datetime import date
from functools import partial
from typing import Literal

from pydantic import BaseModel

from cli.agents.research.own_papers import FILE
from cli.agents.research.passages import keywords
from cli.agents.runs.node import NodeCaller, promoted_papers, works_in
from cli.agents.runs.runner import RunContext
from protocol.api.common import Page
from protocol.api.sources import SourceStatus, Work
from verify.clients.sources.folding import folded_words, squashed
from verify.clients.sources.identifiers import ARXIV_DOI

OUTSIDE = ("arxiv", "biorxiv", "pubmed")
OWN = "node"
SOURCE_TITLES = {
    "arxiv": "arXiv",
    "biorxiv": "bioRxiv",
    "pubmed": "PubMed",
    OWN: "this network's promoted papers",
    FILE: "the user's files",
}


class LiteratureSearch(BaseModel):
    source: str
    query: str
    outcome: Literal["answered", "off", "could_not_ask", "withheld"]
    found: int = 0


Result = tuple[LiteratureSearch, list[Work]]


class _Found(BaseModel):
    works: list[Work]


class _Sources(BaseModel):
    on: list[str]


def key_of(work: Work) -> str:
    """The same whichever source found it, as far as they give the same ids."""
    if work.source == OWN:
        return f"clawnode:{work.id}"
    if work.source == FILE:
        return f"file:{work.id}"
    if work.arxiv_id:
        return f"arXiv:{work.arxiv_id}"
    return f"doi:{work.doi}" if work.doi else f"PMID:{work.pmid}" if work.pmid else f"EuropePMC:{work.id}"


async def search(
    ctx: RunContext,
    phase: str,
    queries: list[str],
    limit: int,
    *,
    since: date | None = None,
    withheld: Collection[str] = (),
    is_required: bool = False,
) -> list[Result]:
    """Sends each query to each source that is on, unless it is `withheld` from that source."""
    on = (await ctx.journal.step("sources", _Sources, partial(_enabled, ctx.node))).on
    asked = {
        f"{source} for “{query}”": (source, query)
        for query in (" ".join(keywords(one)) for one in queries)
        for source in (*OUTSIDE, OWN)
    }
    jobs = {
        item: partial(_search, ctx.node, source, query, limit, since)
        for item, (source, query) in asked.items()
        if source in on and source not in withheld
    }
    found = await ctx.journal.each(phase, _Found, jobs, is_required=is_required)
    results = []
    for item, (source, query) in asked.items():
        works = found[item].works if item in found else []
        search = LiteratureSearch(source=source, query=query, outcome="answered", found=len(works))
        if item not in found:
            search.outcome = "could_not_ask" if item in jobs else "withheld" if source in on else "off"
        results.append((search, works))
    return results


def merged(results: list[Result]) -> list[Work]:
    """The works come by their rank in each search, so that no source or query crowds the others out."""
    ranks = itertools.zip_longest(*(works for _, works in results))
    return distinct(work for rank in ranks for work in rank if work)


async def _enabled(node: NodeCaller) -> _Sources:
    sources = await node.get_with_token(Page[SourceStatus], "sources")
    return _Sources(on=[OWN, *(one.name for one in sources.items if one.enabled)])


async def _search(node: NodeCaller, source: str, query: str, limit: int, since: date | None) -> _Found:
    if source != OWN:
        return _Found(works=await works_in(node, source, query, limit, since))
    return _Found(
        works=[
            Work(
                source=OWN,
                id=one.id,
                title=one.title,
                authors=[one.author_name or one.author],
                published=time.strftime("%Y-%m-%d", time.gmtime(min(one.time / 1000, time.time()))),
                abstract=one.snippet,
            )
            for one in await promoted_papers(node, query, limit, since)
        ]
    )


def distinct(works: Iterable[Work]) -> list[Work]:
    """Works are one if they share an id, or their title and first author. The first keeps its place."""
    groups: list[tuple[set[str], Work]] = []
    for work in works:
        names = _names(work)
        same = [place for place, (others, _) in enumerate(groups) if names & others]
        if not same:
            groups.append((names, work))
            continue
        for place in reversed(same):
            others, earlier = groups.pop(place)
            names, work = names | others, _merged(earlier, work)
        groups.insert(same[0], (names, work))
    return [work for _, work in groups]


def _names(work: Work) -> set[str]:
    doi = work.doi or ""
    names = {
        key_of(work),
        f"arXiv:{doi.removeprefix(ARXIV_DOI)}" if doi.startswith(ARXIV_DOI) else f"doi:{doi}",
    }
    surname = folded_words(work.authors[0])[-1:] if work.authors else []
    return (names | {f"PMID:{work.pmid or ''}", f"title:{squashed(work.title)}{surname}"}) - {"doi:", "PMID:"}


def _merged(first: Work, second: Work) -> Work:
    """Anyone can publish a paper under another's title, so a node's paper lends a database's nothing."""
    if OWN in (first.source, second.source):
        return second if first.source == OWN != second.source else first
    lacking: tuple[str, ...] = ("doi", "arxiv_id", "pmid", "abstract", "year", "retracted")
    lacking += ("published",) * (not first.dated)
    return first.model_copy(update={name: getattr(first, name) or getattr(second, name) for name in lacking})
