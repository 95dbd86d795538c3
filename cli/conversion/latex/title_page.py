"""Reads the title, authors, abstract and keywords, as the common classes and templates write them."""

import re
from dataclasses import dataclass, field

from pylatexenc.latex2text import LatexNodes2Text

from cli.conversion import front_matter
from cli.conversion.draft import Draft
from cli.conversion.latex.syntax import (
    NAME_END,
    Command,
    commands,
    environment,
    replaced,
    replaced_environments,
    split_outside_groups,
)

_BYLINE = "authors?|authorsnames|Author|AUTHORS|affiliations?|affil|address|institute|orcid"
_ASIDES = (
    "thanks|thanksref|footnote|corref|fnref|tnoteref|email|ead|url|IEEEmembership|IEEEcompsocitemizethanks"
    "|authornote|titlenote|orcidID|orcidlink|orcidicon|orcid|inst|textsuperscript|IEEEauthorrefmark"
    "|[hv]space|includegraphics|postcode|streetaddress|label"
)
_LEFT_OUT = (
    "thanks|email|emailAdd|ead|cortext|fntext|tnotetext|date|authornote|altaffiliation|homepage|curraddr|urladdr"
    "|icmltitlerunning|titlerunning|authorrunning|printAffiliationsAndNotice|subjclass|ccsdesc|pacs|preprint"
)
_MARK = re.compile(
    r"\$\s*(?:\{\})?\^\{?([^$]{0,60}?)\}?\$|\\(?:inst|textsuperscript|IEEEauthorrefmark)\s*\{([^{}]*)\}"
)
_AND = rf"\\(?:and|And|AND){NAME_END}"
_CONTACT = re.compile(r"@|^\s*(?:E-?mail|Telephone|Phone|Tel|Fax)\b", re.IGNORECASE)
_LINE_END = r"\\\\\*?(?:\[[^\]]{0,20}\])?|\\(?:newline|par)\b"
_BETWEEN_NAMES = re.compile(r",(?! ?(?:Jr|Sr|II)\b)|;|\band\b|&")


@dataclass
class _Person:
    name: str
    marks: list[str]
    orcid: str = ""
    affiliations: list[str] = field(default_factory=list)


def read_title_page(preamble: str, body: str, draft: Draft, shorthands: dict[str, str]) -> str:
    """Returns the body without them, after environments for the title, the abstract and the keywords."""
    parts = {"title": "", "subtitle": "", "abstract": "", "keywords": ""}

    def take(part: str, content: str) -> str:
        parts[part] = parts[part] or content
        return ""

    def without_parts(text: str) -> str:
        text = replaced(
            text, "title|icmltitle|Title|TITLE", "[{", lambda one: take("title", one.arguments[1])
        )
        text = replaced(text, "subtitle", "{", lambda one: take("subtitle", one.arguments[0]))
        text = replaced_environments(
            text, r"abstract\*?", lambda _, content: take("abstract", keywords(content))
        )
        text = replaced(
            text, "abstract|Abstract|ABSTRACT", "{", lambda one: take("abstract", one.arguments[0])
        )
        text = replaced(replaced(keywords(text), _BYLINE, "*[{"), _LEFT_OUT, "*[{")
        return replaced(
            text, "icmlauthor|icmlaffiliation|icmlcorrespondingauthor|icmlsetsymbol|markboth", "{{"
        )

    def keywords(text: str) -> str:
        text = replaced_environments(text, "(?:IEEE)?keywords?", lambda _, words: take("keywords", words))
        return replaced(text, "(?:icml)?keywords?", "[{", lambda one: take("keywords", one.arguments[1]))

    draft.front_matter["authors"] = _Byline(shorthands, draft).authors(preamble + body)
    without_parts(preamble)
    body = without_parts(body)
    title = replaced(": ".join(filter(None, [parts["title"], parts["subtitle"]])), _ASIDES, "*[{")
    words = re.sub(r"\\(?:MSC|PACS|JEL)\b.*", "", parts["keywords"], flags=re.DOTALL)
    words = re.sub(rf"\\(?:sep|and){NAME_END}|\$\\cdot\$| -{{2,3}} ", ",", words)
    front = {"title": re.sub(_LINE_END, " ", title), "abstract": parts["abstract"], "keywords": words}
    return "".join(environment(f"paper{name}", content) + "\n\n" for name, content in front.items()) + body


class _Byline:
    def __init__(self, shorthands: dict[str, str], draft: Draft) -> None:
        self.draft = draft
        self.shorthands = shorthands
        self.people: list[_Person] = []
        # Affiliations, by the mark that ties an author to them.
        self.places: dict[str, str] = {}

    def authors(self, text: str) -> list[dict[str, str]]:
        for one in commands(text, "icmlauthor|icmlaffiliation", "{{"):
            if one.name == "icmlauthor":
                self._add(one.arguments[0], _marks(one.arguments[1]))
            else:
                self.places[one.arguments[0].strip()] = self._place(one.arguments[1])
        # Those whom the next affiliation is for.
        group, is_closed = len(self.people), False
        for one in commands(text, _BYLINE, "*[{"):
            if one.name.lower().startswith("author"):
                group, is_closed = len(self.people) if is_closed else group, False
                self._author(one)
            elif one.name == "orcid" and self.people:
                self.people[-1].orcid = one.arguments[2]
            else:
                self._affiliation(one, self.people[group:])
                is_closed = True
        return [
            front_matter.author(
                one.name,
                one.affiliations + [self.draft.counted(self.places.get(mark, "")) for mark in one.marks],
                one.orcid,
            )
            for one in self.people
        ]

    def _author(self, command: Command) -> None:
        text = replaced(command.arguments[2], "thanks|footnote|IEEEcompsocitemizethanks", "[{")
        text = re.sub(r"\\(?:begin\{tabular\}(?:\[\w\])?\{[^{}]*\}|end\{tabular\})", "", text)
        text = replaced(text, "IEEEauthorblock[NA]", "{", lambda one: _as_lines(one))
        # JMLR's are `\name A \email a@b \\ \addr Somewhere`.
        text = replaced(replaced(text, "Email", "{"), "Name", "[{", "#2")
        text = re.sub(r"\\email\s+[^\s{][^\s\\]*", "", text)
        for block in split_outside_groups(text, _AND):
            first = len(self.people)
            lines: list[str] = []
            for line in filter(self._text, split_outside_groups(block, _LINE_END)):
                mark = _MARK.match(line.strip(" \n\t{"))
                if mark and self.people:
                    self._marked_places(line)
                elif len(self.people) == first or (not lines and _MARK.search(line) and "@" not in line):
                    self._add(line, _marks(command.arguments[1]))
                else:
                    lines.append(line)
            place = self._place("\\\\".join(lines))
            for person in self.people[first:] if place else []:
                person.affiliations.append(self.draft.counted(place))

    def _add(self, line: str, marks: list[str]) -> None:
        # A mark follows its name, and often the comma after the name.
        line = re.sub(rf",\s*({_MARK.pattern})", r"\1,", re.sub(r"\\[,;]", " ", line))
        line = (
            re.sub(r"^\s*\\textbf\s*\{(.*)\}\s*$", r"\1", line, flags=re.DOTALL)
            if line.count("\\textbf") == 1
            else line
        )
        line = _MARK.sub(lambda found: f"\\inst{{{found[1] or found[2] or ''}}}", line)
        for piece in split_outside_groups(
            line, r",(?! ?Jr)|\band\b|\\&|&|\\q?quad\b|\\hfill\b|\\hspace\{[^{}]*\}"
        ):
            own = [mark for found in _MARK.finditer(piece) for mark in _marks(found[2] or "")]
            for name in _BETWEEN_NAMES.split(self._text(piece)):
                if (name := name.strip(" *†‡\u2217")) and "@" not in name:
                    self.people.append(_Person(name, marks + own, piece))

    def _affiliation(self, command: Command, group: list[_Person]) -> None:
        _, mark, text = command.arguments
        if command.name == "institute":
            places = [self._place(one) for one in split_outside_groups(text, _AND)]
            self.places |= {str(number): place for number, place in enumerate(places, 1)}
            for person in group if len(places) == 1 else []:
                person.marks = ["1"]
        elif mark and any(mark.strip() in one.marks for one in self.people):
            self.places[mark.strip()] = self._place(text)
        elif _MARK.match(text.strip()):
            self._marked_places(text)
        else:
            place = self._place(text)
            for person in group:
                person.affiliations.append(self.draft.counted(place))

    def _marked_places(self, text: str) -> None:
        pieces = _MARK.split(text)
        for first, second, place in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            self.places[(first or second or "").strip()] = self._place(place)

    def _place(self, text: str) -> str:
        text = re.sub(r"\b(?:postcode|addressline)\s*=\s*\{[^{}]*\}|\b[a-z]+\s*=\s*(?=\{)", "", text)
        text = re.sub(r"\\(?:institution|department|city|state|country)\b", ", ", text)
        lines = [
            self._text(line)
            for line in re.split(_LINE_END, text)
            if not _CONTACT.search(replaced(line, "email", "{"))
        ]
        parts = [part.strip() for line in lines for part in line.split(",")]
        return ", ".join(part for part in parts if part and not front_matter.ORCID.search(part))

    def _text(self, latex: str) -> str:
        latex = re.sub(
            r"\\([a-zA-Z]+)", lambda found: self.draft.counted(self.shorthands.get(found[1], found[0])), latex
        )
        latex = replaced(_MARK.sub("", latex), _ASIDES, "*[{")
        latex = replaced(replaced(latex, "footnotemark|authornotemark|samethanks", "["), "href", "{{", "#2")
        latex = re.sub(r"\\(?:texttt|textsf|mbox|small|normalsize|maketitle|today)\b", "", latex)
        try:
            text = LatexNodes2Text().latex_to_text(latex)
        # For a command that lacks an argument, it raises errors of several kinds.
        except Exception:
            text = re.sub(r"\\[a-zA-Z]++|[{}]", "", latex)
        return " ".join(text.split())


def _marks(text: str) -> list[str]:
    return re.findall(r"\\?[\w:-]+", text)


def _as_lines(block: Command) -> str:
    """IEEEtran has a block for names, and one for their affiliation."""
    text = block.arguments[0]
    if block.name.endswith("N"):
        return (
            "\\and "
            + re.sub(_LINE_END, " ", re.sub(r"(?<!\d)\d++\\textsuperscript\{[a-z]{2}\}", "", text))
            + "\\\\"
        )
    return (
        re.sub(_LINE_END, ", ", re.split(r"E-?mail", text)[0]) if _MARK.match(text.strip()) else text
    ) + "\\\\"
