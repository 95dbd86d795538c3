"""`/v1/sources`, and the entries of the scientific databases in one shape for each kind of thing."""

import html
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from protocol.api.common import Message

MAX_RESULTS = 100
MAX_AUTHORS = 100
_MAX_TEXT_CHARS = 1000
_MAX_ABSTRACT_CHARS = 10_000
_TAG = re.compile(r"</?[a-zA-Z][\w:.-]*(?:\s+[\w:-]+=[^<>]*|\s*/)?>")


def _plain(text: str, max_chars: int = _MAX_TEXT_CHARS) -> str:
    """Publishers deposit markup and entities, some of them escaped twice."""
    text = html.unescape(html.unescape(text[: 4 * max_chars])).replace("><jats:p", "> <jats:p")
    return " ".join(_TAG.sub("", text).split())[:max_chars].encode(errors="replace").decode()


def _day_or_month(text: str | None) -> str | None:
    found = re.match(r"[0-9]{4}-[0-9]{2}(?:-[0-9]{2})?", text or "")
    return found[0] if found else None


Text = Annotated[str, AfterValidator(_plain)]
Names = Annotated[list[Text], AfterValidator(lambda names: [name for name in names if name][:MAX_AUTHORS])]
# Not `Text`: an old DOI may have angle brackets.
Identifier = Annotated[str, Field(min_length=1, max_length=300)]


class _Entry(Message):
    model_config = ConfigDict(frozen=True)

    source: str
    id: Identifier = Field(description="What `?id=` takes at that source.")


class Work(_Entry):
    kind: Literal["work"] = "work"
    title: Text
    authors: Names = Field(default=[], description="Each with the given names first.")
    year: Annotated[int, Field(ge=0, le=9999)] | None = None
    published: Annotated[str | None, AfterValidator(_day_or_month)] = Field(
        default=None, description="As 2024-05-17 or 2024-05, from arXiv, Europe PMC and PubMed."
    )
    venues: Names = Field(default=[], description="The names of where it appeared, the fullest first.")
    volume: Text | None = None
    pages: Text | None = None
    doi: Annotated[Identifier, AfterValidator(str.lower)] | None = None
    arxiv_id: Identifier | None = None
    pmid: Identifier | None = None
    is_preprint: bool = False
    is_revised: bool = Field(
        default=False, description="It has earlier versions, whose title and authors may differ."
    )
    retracted: bool = False
    abstract: Annotated[str, AfterValidator(lambda text: _plain(text, _MAX_ABSTRACT_CHARS))] | None = None

    @property
    def dated(self) -> str:
        """Its day, month or year, as exactly as is known. Empty if it is undated."""
        return self.published or (f"{self.year:04}" if self.year else "")

    def is_before(self, day: str) -> bool:
        """The day is as 2024-05-17. False if its own date is too vague to tell."""
        return self.dated < day[: len(self.dated)]


class Registration(_Entry):
    kind: Literal["registration"] = "registration"
    agency: Text


class Compound(_Entry):
    kind: Literal["compound"] = "compound"
    name: Text | None = None
    formula: Text | None = None
    weight: Text | None = Field(default=None, description="In g/mol, as decimal text.")
    smiles: Annotated[str, Field(max_length=_MAX_ABSTRACT_CHARS)] | None = None
    inchikey: Text | None = None


class Protein(_Entry):
    kind: Literal["protein"] = "protein"
    name: Text | None = None
    genes: Names = []
    organism: Text | None = None
    length: int | None = None


class Sequence(_Entry):
    kind: Literal["sequence"] = "sequence"
    name: Text
    terms: Names = Field(default=[], description="As text, because they outgrow JSON's numbers.")


class Material(_Entry):
    kind: Literal["material"] = "material"
    name: Text | None = Field(default=None, description="Its formula.")
    space_group: Text | None = None
    band_gap_ev: float | None = None
    is_stable: bool | None = None


class Retired(_Entry):
    """The source no longer holds it, but once did."""

    kind: Literal["retired"] = "retired"
    reason: Text


SourceEntry = Annotated[
    Work | Registration | Compound | Protein | Sequence | Material | Retired, Field(discriminator="kind")
]


class SourceStatus(Message):
    name: str
    title: str
    ids: str = Field(description="The kinds of id that the source takes.")
    queries: str | None = Field(description="What a search takes, or null if it cannot be searched.")
    enabled: bool
    state: Literal["off", "ready", "resting"] = Field(
        description="`ready` does not mean that it has answered yet."
    )
    trouble: str | None
    rate_per_s: float
    requests: int = Field(description="How many requests it was sent since the node started.")
    waiting: int = Field(description="How many requests are waiting now.")


class LookupQuery(Message):
    q: str | None = None
    id: str | None = None
    since: str | None = Field(
        default=None,
        description="Leaves out works from before this day, such as 2023-05-17. An undated one is kept. "
        "Only for a search of arxiv, biorxiv, europe_pmc or pubmed.",
    )
    limit: Annotated[int, Field(ge=1, le=MAX_RESULTS)] = 10
    cursor: Annotated[int, Field(ge=0, lt=MAX_RESULTS)] = 0


class LookupResult(Message):
    source: str
    outcome: Literal["found", "absent"]
    items: list[SourceEntry]
    next: str | None = None
    note: str | None = None


class FullTextQuery(Message):
    id: str


class FullText(Message):
    source: str
    outcome: Literal["found", "absent"]
    text: str = ""
    is_cut: bool = False
