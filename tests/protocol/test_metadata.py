import pytest

from protocol.limits import MAX_FRONT_MATTER_CHARS, MAX_STATED_AUTHORS
from protocol.markdown.front_matter import read_yaml
from protocol.markdown.metadata import Metadata, read_metadata
from protocol.markdown.shown import shown_text
from protocol.markdown.title import title_of
from protocol.paper import Paper

ORCID = "0000-0001-0002-000X"
BOTH = [("A. Name", None, None), ("B. Other", None, None)]


def stated(front):
    return read_metadata(f"---\n{front}\n---\nText.\n")


AUTHORS = {
    "a list": ("authors: [A. Name, B. Other]", BOTH),
    "commas": ("Author: A. Name, B. Other", BOTH),
    "and": ("author: A. Name^1^ and B. Other <b@example.org>", BOTH),
    "inverted": ("author: Name, Ann", [("Name, Ann", None, None)]),
    "initials last": ("author: Name, A., Other, B.", [("Name, A.", None, None), ("Other, B.", None, None)]),
    "JOSS": (
        f"authors:\n - given-names: A.\n   surname: Name\n   orcid: {ORCID}\n   affiliation: '2, 1'\n"
        "affiliations:\n - {name: North, index: 1}\n - {name: South, index: 2}",
        [("A. Name", ORCID, "South; North")],
    ),
    "MyST": (
        f"authors:\n - name: A. Name\n   orcid: https://orcid.org/{ORCID.lower()}\n"
        "   affiliations: [n, 'East, West']\n"
        "affiliations:\n - {id: n, institution: North}",
        [("A. Name", ORCID, "North; East, West")],
    ),
    "Quarto": (
        "author:\n  name: {given: A., family: Name}\n  affiliations: [{ref: n}, {name: South}]\n"
        "affiliations: [{id: n, name: North}]",
        [("A. Name", None, "North; South")],
    ),
    "an anchor": (
        "home: &home North\nauthors: [{name: A. Name, affiliation: *home}]",
        [("A. Name", None, "North")],
    ),
    "tabs and a colon": (
        "authors:\n\t- name: A. Name\n\t  affiliation: North: the annex",
        [("A. Name", None, "North: the annex")],
    ),
}


@pytest.mark.parametrize(("front", "authors"), AUTHORS.values(), ids=AUTHORS)
def test_authors_are_read_in_each_spelling(front, authors):
    metadata = stated(front)
    assert [(one.name, one.orcid, one.affiliation) for one in metadata.authors] == authors
    assert metadata.fault is None


@pytest.mark.parametrize(
    ("front", "name", "value"),
    [
        ("parts:\n  abstract: We count.", "abstract", "We count."),
        ("ABSTRACT: Aim: to count\n  the moths.", "abstract", "Aim: to count the moths."),
        ("abstract: [12](r.json#/n) moths came.", "abstract", "[12](r.json#/n) moths came."),
        ('abstract: "About $\\sigma$ moths."', "abstract", "About $\\sigma$ moths."),
        ("abstract: |\nWe count.\ntitle: Moths", "abstract", "We count."),
        ("abstract: null", "abstract", None),
        ("keywords: moths, light; moths\ntags: [night]", "keywords", ["moths", "light", "night"]),
        ("Licence: MIT", "license", "MIT"),
        ("license: {code: MIT, content: {id: CC0-1.0}}", "license", "CC0-1.0"),
        ("title: Caches: a study\nfiles: [data/*.csv, *.py]  # all", "files", ["data/*.csv", "*.py"]),
        ("files:\n  - *.py\n  - 'a, b.csv'", "files", ["*.py", "a, b.csv"]),
        ("title: Moths\nbibliography:a.bib, b.bib", "bibliography", ["a.bib", "b.bib"]),
    ],
)
def test_a_value_is_read_as_it_was_meant(front, name, value):
    metadata = stated(front)
    assert (getattr(metadata, name), metadata.fault) == (value, None)


def test_a_byte_order_mark_and_toml():
    content = '\ufeff+++\ntitle = "Moths"\nauthors = ["A. Name"]\nabstract = """\nWe count.\n"""\n+++\nText.'
    metadata = read_metadata(content)
    assert (title_of(content), metadata.authors[0].name, metadata.abstract) == (
        "Moths",
        "A. Name",
        "We count.",
    )
    assert shown_text(content).text.split() == ["##", "Abstract", "We", "count.", "Text."]


def test_a_fault_names_its_line_and_costs_no_other_key():
    metadata = stated("run: a.py\nauthors:\n  - name: A. Name\n  - {name: B. Other\nlicense: MIT")
    assert metadata.fault == "the value of `authors` is not valid YAML, at line 5"
    assert (metadata.run, metadata.license, metadata.lines["license"]) == ("a.py", "MIT", 6)


@pytest.mark.parametrize(
    "content",
    [
        "---\n# Moths\n\nNote: they fly.\n\n---\nMore.",
        "---\n\n# Moths\n\nThey fly.\n",
        "---\n# Moths\nDate: May\n\nThey fly.\n---\n",
    ],
)
def test_a_paper_that_opens_with_a_rule_keeps_its_text(content):
    assert read_metadata(content) == Metadata()
    assert (shown_text(content).text, title_of(content)) == (content, "Moths")


def test_whatever_is_stated_fits_a_paper():
    long = '"' + "x" * 11_000 + '"'
    metadata = stated(
        f'abstract: {long}\nlicense: "\\ud800"\nkeywords: [{long}, {", ".join(map(str, range(40)))}]\n'
        f"runtime: {{numpy: {long}}}\n"
        f"authors: [{{name: {long}, affiliation: {long}}}, {'a, ' * MAX_STATED_AUTHORS}]"
    )
    paper = Paper(
        title="T",
        content="C",
        abstract=metadata.abstract,
        tags=metadata.keywords,
        authors=metadata.authors,
        license=metadata.license,
        runtime=metadata.runtime,
    )
    assert len(paper.authors) == MAX_STATED_AUTHORS
    assert "\ufffd" in paper.model_dump_json()


def test_limits_are_named():
    doubled = "".join(f"\n  - &a{n + 1} [*a{n}, *a{n}]" for n in range(40))
    with pytest.raises(ValueError, match="aliases stand for more than"):
        read_yaml(f"authors:\n  - &a0 [A. Name]{doubled}")
    assert "more than 262,144 characters" in stated("title: " + "x" * MAX_FRONT_MATTER_CHARS).fault


@pytest.mark.parametrize(
    "heading", ["Flow ", "*Flow*", "Flow {#a}", "Flow #", "C# \t", "\xa0", "a\0b", "`a`\n==="]
)
def test_a_title_on_the_first_line_reads_as_it_does_further_down(heading):
    assert title_of(f"# {heading}\nText\n") == title_of(f"\n# {heading}\nText\n")
