"""Reads one reference. The reading is a guide: what decides is how a record fits the text."""

import html
import re
import unicodedata
from dataclasses import dataclass

from verify.references import bibtex
from verify.references.genre import FIRST_INDEXED_YEAR, is_foreign, unlisted_genre
from verify.references.names import Person, byline, is_cut_short, persons
from verify.references.text import folded_words, shape
from verify.sources.spelling import ARXIV_DOI, ARXIV_ID, DOI, arxiv_id, doi_in

MAX_REFERENCES = 1000
MAX_REFERENCE_CHARS = 4000
_MAX_BIBTEX_CHARS = 16_000
_MAX_TITLE_CHARS = 300
# A search needs the first authors and the title, and not the hundred between them.
_MAX_QUERY_AUTHORS_CHARS = 200
_MAX_QUERY_CHARS = 700

_LABEL = re.compile(
    r"^(?:[-*+•] +)?(?:\**\[\^?[^\[\]\n]{1,30}\](?!\()\**:?|\**\(?\d{1,3}[.)]\**(?!\d)|\d{1,3} (?=[A-Z]))? *"
)
_LINK = re.compile(r"\[([^\[\]]*+)\]\( ?<?((?:[^\s()]|\([^\s()]*+\))*+)(?: \"[^\"]*\")? ?\)")
_HTML = re.compile(r"</?(?:a|b|i|em|strong|span|sup|sub|br|p|li|u|cite|div)\b[^<>]*>", re.IGNORECASE)
_URL = re.compile(r"<?(?:https?://|www\.|(?:dx\.)?doi\.org/)\S*")
_ARXIV = re.compile(
    rf"(?:arxiv(?:\.org)?(?: ?(?:preprint|e-?prints?|id|paper|no))*[\s:.,/(\[]{{0,4}}|\b(?:abs|pdf)"
    rf"/(?=\d{{4}}\.|[a-z-]+/\d{{7}})"
    rf"|\b(?=(?:[a-z]+-[a-z]{{2,3}}|math|physics|cs|nlin)/\d{{7}})){ARXIV_ID}(?: ?\[[\w.-]+\])?",
    re.IGNORECASE,
)
_PMID = re.compile(
    r"(?:\bPMID:? ?|pubmed\.ncbi\.nlm\.nih\.gov/|nih\.gov/pubmed/)([1-9][0-9]{0,8})\b", re.IGNORECASE
)
_LEFT_OVER = re.compile(
    r"\b(?:doi|url)\b:?|\bPMCID:? ?PMC\d+|\[(?:link|pdf|crossref|pubmed)\]|\(\s*\)", re.IGNORECASE
)
_EMPHASIS = re.compile(r"\*+|`|(?<![^\W_])_+|_++(?![^\W_])")
_ITALIC = re.compile(r"(?<![*\w])([*_])([^*_]{2,300})\1(?![*\w])")
_YEARS = re.compile(r"(?<![\d/–-])(?<!\d\.)(?<!p\. )((?:1[5-9]|20)\d\d)(?![\d]|[–-]\d{3}|\.\d)")
_QUOTED = re.compile(
    r"[\"“„«](.+?)(?:(?<=[.,])[\"”“»]|[\"”“»](?![:\w]| (?!in\b|by\b)[a-z]{2}\b| [a-z]{3}|\?))|[‘'](.+?)"
    r"(?:[’'](?=[,.])|(?<=[,.?!])[’'])"
)
_QUOTES = '"“”.,'
_LEADING_TITLE = re.compile(
    r"([\"“][^\"“”]{4,300}[\"”]|[^\"“”.]{4,300}?)([.,] by |(?<=[\"”]) by |[.?!] (?=[A-Z])| [–—-] |"
    r"(?<=[\"”]),? )"
)
_FIRST_QUOTE = re.compile(r"[.,:] ?(?=[\"“])")
_STOP = re.compile(
    # The end of a sentence, and not of an abbreviation.
    r"(?<!\bvs)(?<!\b[A-Z])(?<!\bSt)\.(?: (?![a-z]{1,3} )|$)|(?<=[?!]) (?=[A-Z]|arXiv)| [–—] |"
    # What kind of thing it is: `[J]`, `[Data set]`, `(2nd ed.)`.
    r" ?\[[A-Z/]{1,5}\]| \[[A-Z][a-z]| \((?:[Vv]ersion|\d+[a-z]{2} ed|Vol|Tech|Report|Doctoral|Master|No\.)|"
    r",? \(?(?:19|20)\d\d\)?(?=[.,]|$)|, (?:in:? [A-Z]|arXiv)"
)
_SUBTITLE = re.compile(r"(?!In\b|Proc|Journal|arXiv)[^.\d]* [a-z]{5,} [^.\d]*\. [A-Z]")
# Phys. Rev. Lett. 116, 061102
_JOURNAL_ONLY = re.compile(
    r"(?:(?:[A-Z][A-Za-z]{0,7}\. ?|[A-Z][A-Za-z&]*,? |(?:of|and|the|in|der|für|&) )"
    r"){1,7}(?:vol\. )?[A-Z]?\d+ ?[,:(]"
)


@dataclass(frozen=True)
class Citation:
    text: str
    # Without markup, links and identifiers. The places below are in this.
    plain: str = ""
    authors_end: int = 0
    title_start: int = 0
    title_end: int = 0
    authors: tuple[Person, ...] = ()
    # The list of authors ends in "et al." or the like.
    is_cut_short: bool = False
    # Any of these may be the year of publication.
    years: tuple[int, ...] = ()
    doi: str | None = None
    arxiv_id: str | None = None
    pmid: str | None = None
    has_title: bool = False
    # What it seems to be, if not a paper.
    genre: str | None = None
    # Why finding no record of it would prove nothing.
    excuse: str | None = None

    @property
    def title(self) -> str:
        return self.plain[self.title_start : self.title_end][:_MAX_TITLE_CHARS]

    @property
    def query(self) -> str:
        authors = self.plain[: min(self.authors_end, _MAX_QUERY_AUTHORS_CHARS)]
        return (authors + self.plain[self.authors_end :])[:_MAX_QUERY_CHARS]

    @property
    def keywords(self) -> str:
        """The title to its full stop, and the first authors."""
        sentence = self.title + re.split(r"[.,\"”]", self.plain[self.title_end :], maxsplit=1)[0]
        return " ".join([sentence[:_MAX_TITLE_CHARS], *(one.words[-1][:40] for one in self.authors[:2])])

    @property
    def is_searchable(self) -> bool:
        return bool(folded_words(self.title) and (self.years or self.authors))


def parse(text: str) -> Citation:
    written = _LABEL.sub("", text.strip(), count=1)
    written = bibtex.as_reference(written[:_MAX_BIBTEX_CHARS]) or written
    if len(written) > MAX_REFERENCE_CHARS:
        return Citation(text, excuse=f"it has over {MAX_REFERENCE_CHARS:,} characters")
    marked = _unlinked(written)
    doi, pmid = doi_in(marked), _PMID.search(marked)
    preprint = arxiv_id(doi) if doi and doi.startswith(ARXIV_DOI) else None
    if preprint:
        doi = None
    elif found := _ARXIV.search(DOI.sub(" ", marked)):
        preprint = arxiv_id(found[1])
    rest = DOI.sub(" ", _URL.sub(" ", marked))
    rest = _LEFT_OVER.sub(" ", _PMID.sub(" ", _ARXIV.sub(" arXiv ", rest)))
    plain = _authors_first(" ".join(_EMPHASIS.sub("", rest).split()))

    shaped = shape(plain)
    head = byline(shaped)
    authors_end, start = head.end, head.rest
    # Whatever stands before a quoted title is its authors, however they are written.
    if not head.year and (quote := _FIRST_QUOTE.search(shaped, max(0, head.end - 1))):
        between = shaped[head.end : quote.start()]
        if not re.search(r"\b[a-z]{4,} [a-z]+ [a-z]{4,}|\w{3}\. ", between):
            authors_end, start = quote.start() + 1, quote.end()
    italics = [" ".join(found[2].split()) for found in _ITALIC.finditer(rest)]
    start, end, is_italic = _title(plain, shaped, start, italics)
    if not any(char.isalpha() for char in plain[start:end]) and not head.year and " " in plain[:authors_end]:
        # `Deep Learning. 2016` is a title, and nobody's name.
        authors_end, start, end = (
            (authors_end, start, end) if "." in plain[: authors_end - 1] else (0, 0, authors_end)
        )
    after = plain[end:]
    years = (head.year,) if head.year else tuple(map(int, _YEARS.findall(after)))
    authors = tuple(persons(plain[:authors_end]))
    is_cut = is_cut_short(plain[:authors_end])
    if len(authors) == 1 and len(authors[0].words) == 1 and not authors[0].initials and not is_cut:
        # `Acme` is as likely a company.
        authors = ()
    title = plain[start:end]
    is_quoted = start > 0 and not plain[start - 1].isspace()
    is_followed = (
        len(title.split()) > 2 and re.match(r"[.?!,]? [A-Za-z]", after) and not after.startswith(", vol")
    )
    is_journal = not (is_quoted or is_followed) and _JOURNAL_ONLY.match(shaped, start)
    has_title = len(re.findall(r"[^\W\d]", title)) > 2 and not is_journal
    has_title &= not set(folded_words(title)) <= {"arxiv", "preprint", "corr"}
    # `Cole (2019) shows that…`
    has_title &= not (
        head.year and title[:1].islower() and plain[:start].rstrip().endswith(")") and " " in title
    )
    has_link = any(not re.search(r"doi\.org|arxiv\.org|pubmed|/10\.\d", url) for url in _URL.findall(marked))
    genre = unlisted_genre(after, has_link) or ("a book" if is_italic and _has_imprint_only(after) else None)
    return Citation(
        text,
        plain,
        authors_end,
        start,
        end,
        authors,
        is_cut,
        years,
        doi,
        preprint,
        pmid[1] if pmid else None,
        has_title,
        genre,
        _excuse(title if has_title else "", authors, years, genre),
    )


def parse_all(texts: list[str]) -> list[Citation]:
    return [parse(text) for text in texts]


def _unlinked(text: str) -> str:
    """The addresses of links go to the end, so that a linked title stays whole."""
    text = re.sub(r"\\([^\w\s]|_)", r"\1", " ".join(text.split()))
    # Only whole entities: `&copy=1` in an address is none.
    text = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text)
    targets = [found[2] for found in _LINK.finditer(text)] + re.findall(r'href="([^"]*)"', text)
    text = _HTML.sub("", _LINK.sub(r"\1", text))
    text = unicodedata.normalize("NFKC", text).replace("\u2010", "-").replace("``", "“").replace("''", "”")
    return " ".join([text, *(target for target in targets if not target.startswith("#"))])


def _authors_first(plain: str) -> str:
    """`Sparse codes, by A. Cole` in the usual order."""
    shaped = shape(plain)
    if not (title := _LEADING_TITLE.match(shaped)):
        return plain
    own, rest = byline(shaped), shaped[title.end() :]
    if own.year or re.search(r"\b[A-Z]{1,3}\b|\bet al", shaped[: own.end]) or not (end := byline(rest).end):
        return plain
    is_sure = re.search(r"\b[A-Z]\.[ ,]|\bet al", rest[:end]) or title[2].endswith("by ")
    if not (is_sure or (own.end < title.end(1) and all(len(one.words) > 1 for one in persons(rest[:end])))):
        return plain
    # Here no stop need end the names, but the one after "and" does.
    if last := re.match(r".*? (?:and|&) [^,]*|[^,]*(?=, (?:The |In |[A-Z]{3}|Journal|Proc))", rest[:end]):
        end = last.end()
    names, after = plain[title.end() : title.end() + end], plain[title.end() + end :]
    return f"{names.rstrip('.')}. “{plain[: title.end(1)].strip(_QUOTES)}.” {after.lstrip('., ')}"


def _title(plain: str, shaped: str, start: int, italics: list[str]) -> tuple[int, int, bool]:
    if quoted := _QUOTED.match(shaped, start):
        start, end = quoted.span(quoted.lastindex or 1)
        return start, start + len(plain[start:end].rstrip(" ,.")), False
    for italic in italics:
        if plain.startswith(italic, start) and (
            italic[-1] in ".,?!" or not re.match(r" ?\w", plain[start + len(italic) :])
        ):
            return start, start + len(italic.rstrip(" ,.")), True
    stop = _STOP.search(shaped, start + 1)
    # A question may have its answer, in a sentence that is no venue's name.
    if stop and shaped[stop.start() - 1] in "?!" and _SUBTITLE.match(shaped, stop.end()):
        stop = _STOP.search(shaped, stop.end())
    end = stop.start() if stop else len(plain)
    # Where commas part the fields, the title ends at one that a name in capitals follows.
    if shaped[:start].rstrip().endswith(",") or not stop or re.match(r",? \(?\d", stop[0]):
        comma = re.compile(r", (?=[A-Z]|vol|pp|\(?\d)").search(shaped, start, end)
        end = comma.start() if comma else end
    return start, end, False


def _has_imprint_only(after: str) -> bool:
    """A title in italics that no volume or page follows stands alone."""
    return not re.search(
        r"\d|rxiv|\bin\b|proc|conf|journal|symposium|transactions|review|letters|(?-i:[A-Z]{3})",
        _YEARS.sub("", after),
        re.IGNORECASE,
    )


def _excuse(title: str, authors: tuple[Person, ...], years: tuple[int, ...], genre: str | None) -> str | None:
    words = folded_words(title)
    if genre:
        return f"it seems to be {genre}"
    if len(words) < 2:
        return "it gives no title that could be searched for"
    if not authors:
        return "it names no person as its author"
    if not years:
        return "it gives no year"
    if max(years) < FIRST_INDEXED_YEAR:
        return f"it is from before {FIRST_INDEXED_YEAR}"
    return "it seems not to be in English" if is_foreign(title) else None
