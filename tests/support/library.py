"""Made-up papers on ponds, with their full texts, as arXiv, Europe PMC and PubMed would serve them."""

import json
import textwrap

from aiohttp import web

from tests.support.databases import feed

SOURCES = ("arxiv", "europe_pmc", "pubmed")

SHADE = "Shading by reeds lowered the water temperature of small ponds by 2.4 degrees in July."
NITRATE = "Algal blooms began nine days earlier in ponds with more than 3 mg of nitrate per litre."
FLEAS = "Water fleas cleared 40% of the algae within a week, but only below 22 degrees."
BARLEY = "Barley straw slowed the growth of algae in 11 of 14 garden ponds."
SNAILS = "Snails removed half of the algae from the stones of shallow ponds."


def pdf(*sentences):
    lines = [line for one in sentences for line in textwrap.wrap(one, 40)]
    drawing = "BT /F1 11 Tf 14 TL 50 780 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    font = "/Resources <</Font <</F1 <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>"
    objects = [
        "<</Type /Catalog /Pages 2 0 R>>",
        "<</Type /Pages /Kids [3 0 R] /Count 1>>",
        f"<</Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R {font}>>",
        f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, one in enumerate(objects, 1):
        table += f"{len(body):010d} 00000 n \n"
        body += f"{number} 0 obj\n{one}\nendobj\n"
    return f"{body}{table}trailer <</Size 5 /Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF".encode()


def _entry(one, title, author, abstract, doi=None):
    return (
        f"<id>http://arxiv.org/abs/{one}v1</id><title>{title}</title><published>2024-05-01</published>"
        f"<author><name>{author}</name></author><summary>{abstract}</summary>"
        + f'<doi xmlns="http://arxiv.org/schemas/atom">{doi}</doi>'
        * bool(doi)
    )


def _article(pmid, title, author, abstract, doi, kind="Journal Article"):
    return (
        f"<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID><Article><Journal><JournalIssue><PubDate>2023"
        f"</PubDate></JournalIssue><Title>Pond Studies</Title></Journal><ArticleTitle>{title}</ArticleTitle>"
        f'<ELocationID EIdType="doi">{doi}</ELocationID><Abstract><AbstractText>{abstract}</AbstractText>'
        f"</Abstract><AuthorList><Author><CollectiveName>{author}</CollectiveName></Author></AuthorList>"
        f"<PublicationTypeList><PublicationType>{kind}</PublicationType></PublicationTypeList></Article>"
        "</MedlineCitation></PubmedArticle>"
    )


ENTRIES = {
    "2405.00001": _entry(
        "2405.00001",
        "Reeds and the warmth of ponds",
        "Reed Group",
        "We measured shade in ponds.",
        "10.1234/reeds",
    ),
    "2405.00002": _entry("2405.00002", "Nitrate and early blooms", "Bloom Group", NITRATE),
}
ARTICLES = {
    # The first is arXiv's first again, under another title.
    "101": _article(101, "Reed shade cools ponds", "Reed Group", "We measured shade.", "10.1234/REEDS"),
    "102": _article(
        102, "Water fleas as grazers", "Flea Group", "We counted water fleas in ponds.", "10.1234/fleas"
    ),
    "103": _article(
        103, "Magnets cure ponds", "Magnet Group", "They do.", "10.1234/mag", "Retracted Publication"
    ),
}
PREPRINT = {
    "id": "PPR900",
    "source": "PPR",
    "doi": "10.1101/900",
    "title": "Barley straw against algae.",
    "authorString": "Straw Group.",
    "pubYear": "2025",
    "abstractText": BARLEY,
}
JATS = (
    "<article><front><article-meta><abstract><p>We counted water fleas in ponds.</p></abstract>"
    "</article-meta></front><body><sec><title>Results</title><p>Water fleas cleared <italic>40%</italic> of "
    "the algae within a week, but only below 22 degrees.</p><p>There were 10<sup>5</sup>.</p></sec></body>"
    "<back><ref-list><title>References</title></ref-list></back></article>"
)


class Library:
    """`texts` has each full text by its path: bytes, a status, or a reply."""

    def __init__(self, databases):
        self.reach = lambda _: None
        self.texts = {
            "pdf/2405.00001": pdf(SHADE, "The effect was gone by September in all of the ponds."),
            "pdf/2405.00002": b"<html>Are you a robot?</html>",
            "PMC5/fullTextXML": JATS.encode(),
        }
        databases.faults = dict.fromkeys(SOURCES, self._answer)

    def _answer(self, seen):
        is_text = seen.path.startswith("pdf/") or seen.path.endswith("fullTextXML")
        self.reach("download" if is_text else "search")
        found = self.texts.get(seen.path, 404) if is_text else getattr(self, f"_{seen.source}")(seen).encode()
        if isinstance(found, bytes):
            return web.Response(body=found)
        return web.Response(status=found) if isinstance(found, int) else found

    def _arxiv(self, seen):
        ids = seen.query["id_list"].split(",") if "id_list" in seen.query else ENTRIES
        return feed(ENTRIES[one] for one in ids if one in ENTRIES and "nothing" not in str(seen.query))

    def _pubmed(self, seen):
        if seen.path == "esearch.fcgi":
            return json.dumps(
                {"esearchresult": {"idlist": list(ARTICLES) * ("nothing" not in seen.query["term"])}}
            )
        articles = "".join(ARTICLES[one] for one in seen.query["id"].split(","))
        return f"<PubmedArticleSet>{articles}</PubmedArticleSet>"

    def _europe_pmc(self, seen):
        query, opened = seen.query["query"], {"id": "102", "pmcid": "PMC5", "isOpenAccess": "Y"}
        found = (
            [opened]
            if "EXT_ID:102" in query
            else [PREPRINT] * ("bioRxiv" in query and "nothing" not in query)
        )
        return json.dumps({"hitCount": len(found), "resultList": {"result": found}})
