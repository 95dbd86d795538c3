import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protocol.markdown.figures import figure_addresses
from protocol.markdown.shown import shown_text

MYST = "(top)=\n"
CHANGED = {
    "a comment": ("a <!-- b --> c\n<!--\nd\n\ne\n--> f", "a  c\n\n\n\n\nf"),
    "a comment that is never closed": ("a\n<!-- b\n\nc", "a\n\n\n"),
    "a comment beside code": ("`a\\` <!-- b --> `c`", "`a\\`  `c`"),
    "MyST's comment": (f"{MYST}% a\nb", "\n\nb"),
    "base64": (
        f"![a](data:image/png;base64,{'Q' * 60}\n{'Q' * 60}\nQQ==) b",
        "![a](data:image/png;base64,)\n\n b",
    ),
    "a note": (
        "````{note}\n:class: wide\na\n```\n<!-- b -->\n```\n````",
        "**Note.**\n\na\n```\n<!-- b -->\n```\n",
    ),
    "a callout": ('::: {.callout-tip title="Care"}\na\n:::', "**Care**\na\n"),
    "a figure": (":::{figure} a b.png\n:alt: Moths\n\nCounts.\n:::", "![Moths](<a b.png>)\n\n\nCounts.\n"),
    "a formula": ("```{math}\n:label: a\nx^2\n```", "\n$$\nx^2\n$$"),
    "a cell": (":::{code-cell} ipython3\n:tags: [a]\n%time f()\n:::", "```python\n\n%time f()\n```"),
    "attributes": ("# A {#sec-a .b}\n![c](d.png){ width=20% } [e]{.f}", "# A \n![c](d.png) e"),
    "roles": ("{cite:p}`a,b` {math}`x` {numref}`Fig. %s <c>`", "[@a; @b] $x$ [](#c)"),
}
KEPT = [
    "`<!-- a -->`",
    "```html\n<!-- a -->\n:::\n```",
    "- a\n\n  ~~~\n  <!-- b -->\n  ~~~",
    "a\n\n    <!-- b -->",
    "An arrow <!-- in prose.\n\nAnd --> another.",
    "% of moths",
    "```python\nx = 'data:a;base64,QQ=='\n```",
    r"$\sqrt[3]{x=1}$ and $f(x){a=b}$ and $\frac{.5}{x}$ in {1, 2}",
]


@pytest.mark.parametrize(("written", "shown"), CHANGED.values(), ids=CHANGED)
def test_what_a_reader_sees(written, shown):
    assert shown_text(written).text == shown
    assert shown_text("\ufeff" + written.replace("\n", "\r\n")).text == shown


@pytest.mark.parametrize("written", KEPT)
def test_code_and_look_alikes_stay(written):
    assert shown_text(written).text == written


@pytest.mark.parametrize(
    "value", ["|\n  One two\n  three.", "\n  One two\n  three.", '\n  "One two\n  three."']
)
def test_the_front_matter_leaves_only_its_abstract_on_its_own_lines(value):
    lines = shown_text(f"---\ntitle: Moths\nabstract: {value}\nrun: a.py\n---\nText.").text.split("\n")
    assert lines[3:] == ["One two", "three.", "", "", "Text."]
    assert "".join(lines[:3]) == "## Abstract"


def test_figures_are_found_with_their_lines():
    content = (
        "![a [b] c](one%20a.png 'Title') ![](<two (b).png>)\n"
        "![d][Three] <IMG width=3 SRC='four&amp;.svg'/>\n"
        "```{image} five.png?raw=true\n```\n"
        "`![](code.png)` <!-- ![](comment.png) --> \\![](link.png) [e](link.png)\n"
        "![](https://example.org/a.png) ![](//example.org/a.png) ![](data:image/png;base64,QQ==)\n\n"
        "[three]: ../three.png\n"
    )
    assert figure_addresses(content) == [
        ("one a.png", 1),
        ("two (b).png", 1),
        ("../three.png", 2),
        ("four&.svg", 2),
        ("five.png", 3),
    ]


PIECES = [
    *"\n\n\n`[]()> %",
    "---\n",
    "abstract: ",
    "<!--",
    "-->",
    "```",
    ":::",
    "{math}",
    "![",
    "a",
    "]: ",
    ";base64,",
]


@settings(max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_lines_and_offsets_are_kept(content):
    shown = shown_text(content)
    assert shown.text.count("\n") == content.count("\n")
    assert all(theirs in (ours, " ") for ours, theirs in zip(shown.text, shown.prose, strict=True))


def test_an_alias_that_is_too_long_to_repeat_stays_text():
    shown = shown_text(f"[@a]: doi:{'1' * 496}\n[@b]: doi:{'1' * 497}\n")
    assert list(shown.aliases) == ["a"] and shown.text.startswith("\n[@b]: doi:1")
