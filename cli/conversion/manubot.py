"""Reads a Manubot manuscript: numbered Markdown files, with `metadata.yaml` beside them."""

import re
from pathlib import Path

from cli.conversion import front_matter
from cli.conversion.draft import Draft, first_file
from cli.conversion.manuscript import read_manuscript
from cli.conversion.tree import Node, node, rewritten

_ALIAS = re.compile(r"^\[@([^\]\s]+)\]:[ \t]*+(\S+)[ \t]*$", re.MULTILINE)
_JINJA = re.compile(r"\{\{[^{}\n]*\}\}|\{%[^%\n]*%\}")
# The front page lists the authors, and says when and from what commit it was built.
_FRONT_PAGE = re.compile(r"\{[{%][^{}\n]*\b(?:manubot\.authors|in authors|ci_source)\b")


def read_manubot(metadata: Path, files: list[Path], draft: Draft) -> list[Node]:
    settings = front_matter.settings_in(draft.text_of(metadata), metadata)
    manual = sorted(draft.name_of(one) for one in draft.folder.glob("manual-references*.*"))
    settings["bibliography"] = front_matter.texts(settings.get("bibliography")) + manual
    aliases: dict[str, str] = {}
    if tags := first_file([draft.folder / "citation-tags.tsv"]):
        rows = [line.split("\t") for line in draft.text_of(tags).split("\n")]
        aliases = {f"tag:{row[0].strip()}": row[1].strip() for row in rows if len(row) > 1}

    def rewrite(text: str) -> str:
        text = re.sub(r"\{##.*?(?:##\}|\Z)", "", text, flags=re.DOTALL)
        if _FRONT_PAGE.search(text):
            text = _without_front_page(text)
        aliases.update(_ALIAS.findall(text))
        text = re.sub(r"\{%-? *(?:end)?raw *-?%\}", "", _ALIAS.sub("", text))
        if templates := _JINJA.findall(text):
            draft.note(
                "Templates are not filled in here, so these stay as they are. Write their values", *templates
            )
        return text

    def resolved(element: Node) -> list[Node] | None:
        if element["t"] != "Cite":
            return None
        citations = [
            one | {"citationId": draft.counted(aliases.get(one["citationId"], one["citationId"]))}
            for one in element["c"][0]
        ]
        return [node("Cite", [citations, []])]

    return list(rewritten(read_manuscript(files, draft, settings, rewrite=rewrite), resolved))


def _without_front_page(text: str) -> str:
    """Keeps any section of the file that has no template in it, such as an abstract."""
    sections = re.split(r"(?m)^(?=#+ )", text)[1:]
    return "".join(
        one
        for one in sections
        if not _JINJA.search(one) and not re.match(r"#+ (?:Authors|Affiliations)", one)
    )
