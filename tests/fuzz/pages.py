"""A paper's Markdown, formulas and HTML, as its page shows them."""

import re
from html.parser import HTMLParser

from node.http.pages.formatter import PaperContext
from node.http.pages.text import markdown, safe_html
from protocol.limits import MAX_RECORD_BYTES
from protocol.markdown.title import with_lf
from tests.fuzz.material import as_bytes, as_text, literals, words

LIMIT = MAX_RECORD_BYTES
MAX_BYTES = 1024

_FILES = "/v1/papers/b1/files/"
_PAPER = PaperContext(
    "The title",
    paths=frozenset({"a.png", "a.pdf", "r.json"}),
    files_url=_FILES,
    bibliographies={"a.bib": b'@book{a, author = {K. <b>Lee}, year = 2019, url = {https://a.org/"x}}'},
)
_ACTIVE = {*"script style iframe object embed svg form input button link meta base video audio".split()}
_WORDS = ["<script>", "javascript:", " onerror=a ", "<svg ", "</math>", "&#x6a;", "](r.json#/a)", "[@a]"]


def seeds():
    samples = literals("tests/node/http/test_page_text.py", "tests/protocol/test_shown.py")
    texts = [one for one in samples if len(one) > 15 and re.search(r"[<$\\\[|`]", one)]
    formulas = [f"${one}$" for one in texts if one.startswith("\\")]
    own = "![A [0.5](r.json#/a)](a.png){#fig-a}\n\nSee @fig-a, [@a] and [it](a.pdf).[^n]\n\n[^n]: A"
    return [as_bytes(one) for one in [*texts, *formulas, own]]


def dictionary():
    return words("node/http/pages/text/*.py", "protocol/markdown/shown.py") + _WORDS


class _Audit(HTMLParser):
    """Nothing in a page runs, or is loaded from elsewhere."""

    def __init__(self, html):
        super().__init__()
        self.gaps = []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        assert tag not in _ACTIVE, tag
        for name, value in attributes:
            assert name != "style" and not name.startswith("on"), name
            assert name != "src" or re.match(rf"{_FILES}|data:image/(?!svg)", value), value
            assert name != "href" or re.match(rf"{_FILES}|#|https?:|mailto:", value, re.IGNORECASE), value
            assert name != "id" or value.startswith(("line-", "note-", "text-")), value
        self.gaps += [int(value) for _, value in attributes if tag == "data"]


def target(data):
    source = with_lf(as_text(data))
    try:
        # Not `to_html`, which shows plain text whatever the fault.
        page = safe_html._to_html("markdown", source, _PAPER)
    except (markdown.TooDeep, markdown.TooIntricate, RecursionError):
        return
    # An author can neither add a number's mark nor hide one.
    assert sorted(_Audit(page.html).gaps) == list(range(len(page.numbers)))
    assert not any(_Audit(one.html).gaps for one in page.numbers)
    assert all(1 <= line <= source.count("\n") + 1 for line in page.lines)
    page.html.encode()
