"""Searches for work that already states each hypothesis, and says what may then be claimed."""

from cli.agents.research import literature
from cli.agents.research.answers import Critique
from cli.agents.research.literature import OUTSIDE, OWN, SOURCE_TITLES, LiteratureSearch, key_of
from cli.agents.research.own_papers import FILE, OwnPaper
from cli.agents.research.passages import excerpt, keywords, matches, passages_of
from cli.agents.research.report import Hypothesis, Novelty, PriorWork
from cli.agents.runs.runner import RunContext
from protocol.api.sources import Work

HITS_PER_SOURCE = 5
_PHASE = "checking novelty"
# A paper must have every word, so a long query would find nothing and make anything look new.
_QUERY_WORDS = 4
_BROAD_QUERY_WORDS = 2
_EXCERPT_TOKENS = 500


async def with_prior_work(
    ctx: RunContext, hypotheses: list[Hypothesis], own: list[OwnPaper], *, is_private: bool
) -> list[Hypothesis]:
    """Prior work counts whatever its date.

    One answer of the model has all the hypotheses, so a private paper may have shaped any of them, cited or
    not. If `is_private`, no query goes to a public database.
    """
    withheld = OUTSIDE if is_private else ()
    words = {one.id: _query_words(one) for one in hypotheses}
    queries = {name: [" ".join(one)] for name, one in words.items()}

    async def search() -> list[literature.Result]:
        asked = [query for several in queries.values() for query in several]
        return await literature.search(ctx, _PHASE, asked, HITS_PER_SOURCE, withheld=withheld)

    results = await search()
    for name, several in queries.items():
        outside = [one for one, _ in results if one.query in several and one.source != OWN]
        if any(one.outcome == "answered" for one in outside) and not any(one.found for one in outside):
            several.append(" ".join(words[name][:_BROAD_QUERY_WORDS]))
    if any(len(several) > 1 for several in queries.values()):
        results = await search()

    searched = []
    for hypothesis, files in zip(hypotheses, _own_hits(own, hypotheses), strict=True):
        its = [result for result in results if result[0].query in queries[hypothesis.id]]
        searches = [one for one, _ in its]
        if own:
            query = queries[hypothesis.id][0]
            searches.append(LiteratureSearch(source=FILE, query=query, outcome="answered", found=len(files)))
        works = [_prior_work(work, hypothesis) for work in (*literature.merged(its), *files)]
        novelty = Novelty(verdict="unchecked", cause=_gap_in(searches), searches=searches, prior_work=works)
        searched.append(hypothesis.model_copy(update={"novelty": novelty}))
    return searched


def judged(novelty: Novelty, critique: Critique | None) -> Novelty:
    """Only a whole search, whose hits the critic has compared with it, makes a hypothesis novel.

    arXiv often throttles for hours, so what the other databases found must still count.
    """
    if critique is None or critique.is_known is None:
        return novelty.model_copy(update={"cause": novelty.cause or "the model did not judge what was found"})
    nearest = next((one.id for one in novelty.prior_work if one.id == critique.nearest), None)
    incomplete = "partly_checked" if novelty.has_public_hits else "unchecked"
    verdict = "known" if critique.is_known else incomplete if novelty.cause else "novel"
    return novelty.model_copy(update={"verdict": verdict, "nearest": nearest})


def _query_words(hypothesis: Hypothesis) -> list[str]:
    words = keywords(hypothesis.query) or sorted(keywords(hypothesis.statement), key=len, reverse=True)
    return list(dict.fromkeys(words))[:_QUERY_WORDS]


def _gap_in(searches: list[LiteratureSearch]) -> str | None:
    if any(one.outcome == "withheld" for one in searches):
        return (
            "no public database was asked, as a query could tell of the user's files. --share-pdfs allows it"
        )
    if failed := dict.fromkeys(one.source for one in searches if one.outcome == "could_not_ask"):
        return f"{' and '.join(SOURCE_TITLES[source] for source in failed)} could not be asked"
    if not any(one.outcome == "answered" and one.source in OUTSIDE for one in searches):
        return "the public databases are turned off"
    return None


def _own_hits(own: list[OwnPaper], hypotheses: list[Hypothesis]) -> list[list[Work]]:
    """For each hypothesis, the user's papers that come closest, with that passage as their abstract."""
    passages = [(paper.work, text) for paper in own for text in passages_of(paper.text)]
    hits = []
    for places in matches(
        [text for _, text in passages], [f"{one.query} {one.statement}" for one in hypotheses]
    ):
        best: dict[str, Work] = {}
        for work, text in map(passages.__getitem__, places):
            if work.id not in best and len(best) < HITS_PER_SOURCE:
                best[work.id] = work.model_copy(update={"abstract": text})
        hits.append(list(best.values()))
    return hits


def _prior_work(work: Work, hypothesis: Hypothesis) -> PriorWork:
    shown, _ = excerpt(work.abstract or "", hypothesis.statement, _EXCERPT_TOKENS)
    return PriorWork(
        id=key_of(work),
        excerpt=" ".join(shown.split()),
        **work.model_dump(include={"title", "year", "retracted"}),
    )
