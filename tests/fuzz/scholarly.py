"""A paper's front matter, figures and citations. After a NUL: a bibliography's suffix, a space, its text."""

import json

from protocol.encoding import decode, encode
from protocol.limits import MAX_RECORD_BYTES
from protocol.markdown.figures import figure_addresses
from protocol.markdown.metadata import read_metadata
from protocol.markdown.shown import shown_text
from protocol.markdown.title import with_lf
from protocol.paper import Paper
from tests.fuzz.material import as_bytes, as_text, literals, words
from verify.paper.markdown.cited_works import cited_works, with_labels

LIMIT = MAX_RECORD_BYTES
MAX_BYTES = 2048

_CITING = "As @a says [see @b, p. 3; -@A], and [@doi:10.1000/182] and [it](doi:10.1000/183).\n"
_BIBTEX = r"""@string{j = "Pond" # {s}}
% @book{old, year = 1}
@inproceedings{a, author = {van Lee, K{\"o}n and {The Lab} and others}, title = "{P}onds", crossref = {b}}
@book(b, editor = {Bo Dunn}, title = j # j, year = 2019, doi = {10.1000/a--b}, eprint = {1901.00001})
"""
_ITEMS = [
    {"id": "a", "type": "chapter", "author": [{"family": "Lee", "given": "K"}, {"literal": "The Lab"}]},
    {
        "id": "b",
        "title": "Ponds",
        "editor": "Bo Dunn",
        "issued": {"date-parts": [[2019, 3]]},
        "DOI": "10.1/a",
    },
]
_YAML = (
    "references:\n- id: a\n  author: &x [{family: Lee}]\n  issued: [{year: 2019}]\n- {id: b, author: *x}\n"
)


def seeds():
    samples = literals(
        "tests/protocol/test_metadata.py",
        "tests/protocol/test_shown.py",
        "tests/verify/test_scholarly_markdown.py",
    )
    files = [f"bib {_BIBTEX}", f"json {json.dumps(_ITEMS)}", f"yaml {_YAML}"]
    texts = [one for one in samples if "\n" in one]
    # The tests give front matter without its rules.
    texts += [f"---\n{one}\n---\nText.\n" for one in texts if one.partition(":")[0].isalpha()]
    texts += [f"---\ntitle: T\n{_YAML}---\n{_CITING}", *(f"{_CITING}\0{one}" for one in files)]
    return list(map(as_bytes, texts))


def dictionary():
    escapes = ["\\ud800", "\\U0011ffff", "\\0", "\\n", "&a ", "*a", "!!", "\n---\n", "\n+++\n", "9" * 20]
    return words("protocol/markdown/*.py", "verify/references/bib*.py") + escapes


def target(data):
    text, _, file = data.partition(b"\0")
    content = with_lf(as_text(text))
    _check_metadata(content)
    shown, lines = shown_text(content), content.count("\n") + 1
    assert len(shown.text) == len(shown.prose) and shown.text.count("\n") + 1 == lines
    assert all(1 <= one.line <= lines for one in figure_addresses(content))
    suffix, _, entries = file.partition(b" ")
    cited = cited_works(shown, {f"a.{as_text(suffix)}": entries} if file else {})
    assert all(0 <= one.start < one.end <= len(shown.text) and one.line <= lines for one, _ in cited.marks)
    assert with_labels(shown, cited, lambda _: "#a").encode().count(b"\n") + 1 == lines
    encode([[work.key, work.text, work.label] for work in cited.works])


def _check_metadata(content):
    """What it states fits a paper's record."""
    stated = read_metadata(content)
    assert 0 <= stated.end <= len(content)
    last = content.count("\n", 0, stated.end) + 1
    assert all(1 <= line <= last for line in [*stated.lines.values(), stated.fault_line or 1])
    paper = Paper(
        title="T",
        content="c",
        abstract=stated.abstract,
        tags=stated.keywords,
        authors=stated.authors or None,
        license=stated.license,
        runtime=stated.runtime or None,
    )
    assert Paper.model_validate(decode(encode(paper.model_dump()))) == paper
    "".join([*stated.bibliography, *stated.files, stated.run or "", stated.fault or ""]).encode()
