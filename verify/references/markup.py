"""Takes the markup, the links and the identifiers out of a reference."""

import html
import re
import unicodedata
from dataclasses import dataclass

from verify.clients.sources.identifiers import ARXIV_DOI, ARXIV_ID, DOI, arxiv_id, doi_in

_LINK = re.compile(r"\[([^\[\]]*+)\]\( ?<?((?:[^\s()]|\([^\s()]*+\))*+)(?: \"[^\"]*\")? ?\)")
_HTML = re.compile(r"</?(?:a|b|i|em|strong|span|sup|sub|br|p|li|u|cite|div)\b[^<>]*>", re.IGNORECASE)
_URL = re.compile(r"<?(?:https?://|www\.|(?:dx\.)?doi\.org/)\S*")
_ARXIV = re.compile(
    rf"(?=a|\b\w)(?:arxiv(?:\.org)?(?: ?(?:preprint|e-?prints?|id|paper|no))*[\s:.,/(\[]{{0,4}}|\b(?:abs|pdf)"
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
_EMPHASIS = re.compile(r"\*\**|`|_(?<![^\W_]_)_*|__*+(?![^\W_])")
_ITALIC = re.compile(r"([*_])(?<![*\w].)([^*_]{2,300})\1(?![*\w])")
# Converters of a publisher's XML leave a space before each comma, and add a stop to a title that has one.
_CONVERTED = re.compile(r"\w\.? ,+ ")
_SECOND_STOP = re.compile(r"(?:(?<=[^.\s])\.|[?!])\.(?= [A-Z])")
_BARE_YEAR = re.compile(r"(?:(?<= ,)|(?<= al)|(?<= al \.)) ((?:1[5-9]|20)\d\d[a-z]?)(?= [^\d\s])")


@dataclass(frozen=True)
class StrippedText:
    plain: str
    italics: list[str]
    doi: str | None
    arxiv_id: str | None
    pmid: str | None
    # It links to a page other than that of a DOI, an arXiv id or a PMID.
    has_link: bool
    # It has a second DOI, arXiv id or PMID, which is not one of those above.
    has_more_ids: bool
    # Where its title ends in `plain`, if a converter has left a mark there.
    title_end: int | None


def strip(written: str) -> StrippedText:
    marked = _move_urls_to_end(written)
    doi, pmids = doi_in(marked), _PMID.findall(marked)
    preprints = _ARXIV.findall(DOI.sub(" ", marked))
    preprint = arxiv_id(doi) if doi and doi.startswith(ARXIV_DOI) else None
    if preprint:
        doi = None
    elif preprints:
        preprint = arxiv_id(preprints[0])
    rest = DOI.sub(" ", _URL.sub(" ", marked))
    rest = _LEFT_OVER.sub(" ", _PMID.sub(" ", _ARXIV.sub(" arXiv ", rest)))
    plain, title_end = " ".join(_EMPHASIS.sub("", rest).split()), None
    if _CONVERTED.search(plain) and (stop := _SECOND_STOP.search(plain)):
        head = _BARE_YEAR.sub(r" (\1)", plain[: stop.end() - 1], count=1)
        plain, title_end = head + plain[stop.end() - 1 :], len(_tidy_punctuation(head).removesuffix("."))
    return StrippedText(
        _tidy_punctuation(plain),
        [" ".join(found[2].split()) for found in _ITALIC.finditer(rest)],
        doi,
        preprint,
        pmids[0] if pmids else None,
        any(not re.search(r"doi\.org|arxiv\.org|pubmed|/10\.\d", url) for url in _URL.findall(marked)),
        _has_more_ids(marked, preprints) or len(set(pmids)) > 1,
        title_end,
    )


def _tidy_punctuation(text: str) -> str:
    """Repairs text like `Cole AB ,, Li B , ( 2019 ) Maps..`, which converters make from a publisher's XML."""
    text = re.sub(
        r" (?:(?<=\( )|(?=[,)])|(?<=[\w)] )(?=\.(?! ?\.)(?: |$))|(?<=\d )(?=[:–] \w?\d)|(?<=\d – )(?=\d))",
        "",
        text,
    )
    text = re.sub(r"(?<=[^.\s]) ?\.\.(?= |$)", ".", re.sub(",,+", ",", text))
    return re.sub(r"(?<=[?!])\.(?= )", "", text)


def _has_more_ids(marked: str, arxiv_ids: list[str]) -> bool:
    dois = {doi for found in DOI.finditer(marked) if (doi := doi_in(found[0]))}
    own = {doi for doi in dois if not doi.startswith(ARXIV_DOI)}
    preprints = {arxiv_id(one) for one in [*(dois - own), *arxiv_ids]}
    # An address may go on after the DOI that it repeats.
    shortest = min(own, key=len, default="")
    has_other_doi = any(
        not doi.startswith(shortest) or re.match("[a-z0-9]", doi[len(shortest) :]) for doi in own
    )
    return has_other_doi or len(preprints) > 1


def _move_urls_to_end(text: str) -> str:
    """The addresses of links go to the end, so that a linked title stays whole."""
    text = re.sub(r"\\([^\w\s]|_)", r"\1", " ".join(text.split()))
    # Only whole entities: `&copy=1` in an address is none.
    text = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text)
    targets = [found[2] for found in _LINK.finditer(text)] + re.findall(r'href="([^"]*)"', text)
    text = _HTML.sub("", _LINK.sub(r"\1", text))
    text = unicodedata.normalize("NFKC", text).replace("\u2010", "-").replace("``", "“").replace("''", "”")
    return " ".join([text, *(target for target in targets if not target.startswith("#"))])
