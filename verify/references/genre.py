"""Which references the databases can be expected to hold. Only those can be called invented."""

import re

from verify.references.text import folded_words

# Before this, too little is indexed for absence to mean anything.
FIRST_INDEXED_YEAR = 1960

_PUBLISHERS = (
    "addison.wesley|athena scientific|birkh.user|blackwell|brooks.cole|cengage|chapman|crc|de gruyter|dover|"
    "elsevier|farrar|freeman|guilford|harcourt|harper\\w*|houghton|kluwer|knopf|macmillan|manning|mcgraw|"
    "morgan (?:kaufmann|& claypool|and claypool)|north.holland|norton|o.reilly|packt|pantheon|pearson|"
    "penguin|"
    "pergamon|prentice|random house|routledge|sage|simon (?:and|&) schuster|springer|taylor (?:and|&) "
    "francis|"
    "viking|vintage|wiley|world scientific|siam|cambridge|oxford|princeton"
)
_PERIODICAL = re.compile(
    r"\b(?:journal|j|transactions|trans|proceedings|proc|conference|conf|symposium|letters|lett|reviews?|"
    r"annals|bulletin|arxiv|[a-z]{3,4}rxiv|corr)\b|\b\d+ ?\(\d+[-–\d]*\)|\bvol\. ?\d+, no\. ?\d|"
    r"(?-i:\bIn:? [A-Z][a-z]*[A-Z]{2})",
    re.IGNORECASE,
)
# The first that fits decides. The first group outranks the marks of a periodical, and the second does not.
_SURELY = {
    "an unpublished work": r"unpublished|in press|in preparation|forthcoming|submitted|under review|"
    r"to appear|"
    r"personal communication|manuscript|letter to",
    "a thesis": r"thesis|dissertation|habilitation",
    "a standard or a patent": r"rfc ?\d+|internet.draft|iso(?:/iec)? ?\d+|ieee std|fips|nist|w3c|ietf|patent|"
    r"[be]ip.?\d+|specification",
    "a report": r"tech(?:nical|\.)? ?(?:rep|note|memo)\w*|white ?paper|yellow ?paper|working paper|memo|"
    r"eprint|"
    r"(?<!scientific )report|lecture notes(?! in)|course notes",
    "a workshop paper or a talk": r"workshops?|poster|keynote|talk|slides|presented at|tutorial",
    "a book": r"isbn|book",
    "a web page or software": r"blog|github|gitlab|wiki\w*|repository|documentation|software\]|r package|"
    r"computer software|dataset\]|data set\]|website|web page|youtube|podcast|newsletter",
}
_PROBABLY = {
    "a book": r"press|publish\w*|publications?|books|verlag|sons|media|inc|ltd|edition|edn?|eds|editors?|"
    r"chapter|"
    rf"university|handbook|encyclopa?edia|{_PUBLISHERS}",
    "a report": r"society|association|institute|foundation|laboratory|labs|zenodo|mailing list|contribution|"
    r"(?:microsoft|google|ibm|meta|facebook) (?:ai|research)|openai|deepmind|anthropic",
    "a web page or software": r"online|retrieved|accessed|available|version|v\d+\.\d+|software|manual|news|"
    r"times|post|magazine|\w+\.(?:com|org|net|io|dev|gov|edu|ai)",
}
_GENRES = [
    (genre, re.compile(rf"\b(?:{marks})(?!\w)", re.IGNORECASE), is_sure)
    for group, is_sure in ((_SURELY, True), (_PROBABLY, False))
    for genre, marks in group.items()
]
REPRINTED = {*_SURELY, *_PROBABLY} - {"a workshop paper or a talk"}
# New York: Acme, 2004
_IMPRINT = re.compile(
    r"^\W*[A-Z][A-Za-z ]{2,20}(?:, [A-Z][A-Za-z]{1,12})?: [A-Z][A-Za-z &-]{2,40}[.,;]? ?(?:\d{4}\.?)?$"
)
_FOREIGN = frozenset(
    "der das und zur zum uber eine einer einige des les une sur dans pour du della delle sulla degli "
    "los las sobre una uma het een".split()
)


def unlisted_genre(after_title: str, has_link: bool) -> str | None:
    """What it seems to be, unless that is a paper in a journal, at a conference or on a preprint server."""
    is_periodical = _PERIODICAL.search(after_title) is not None
    for genre, marks, is_sure in _GENRES:
        if (is_sure or not is_periodical) and marks.search(after_title):
            return genre
    if is_periodical:
        return None
    if _IMPRINT.match(after_title) and not after_title.lstrip(" .,").startswith("In"):
        return "a book"
    return "a web page or software" if has_link else None


def is_foreign(title: str) -> bool:
    """Not in English, where the databases' coverage is thin and titles are often translated."""
    letters = [char for char in title if char.isalpha()]
    return sum(not char.isascii() for char in letters) > len(letters) / 10 or not _FOREIGN.isdisjoint(
        folded_words(title)
    )
