"""Reads the YAML of Quarto, MyST and Manubot, and keeps only what a paper's front matter states."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from cli.output import Failure, inline
from protocol.limits import MAX_FRONT_MATTER_CHARS
from protocol.markdown.front_matter import read_yaml
from protocol.markdown.preamble import encodable, listed

KEYS = ("title", "authors", "abstract", "keywords", "license", "bibliography", "run", "files", "runtime")
ORCID = re.compile(r"\d{4}-\d{4}-\d{4}-\d{3}[\dX]")
_BLOCK = re.compile(r"\s*+---[ \t]*+\n(?=\S)(.*?)^(?:---|\.\.\.)[ \t]*+$\n?", re.DOTALL | re.MULTILINE)


def settings_in(text: str, file: Path) -> dict[str, Any]:
    if len(text) > MAX_FRONT_MATTER_CHARS:
        raise Failure(f"{file}: its YAML has more than {MAX_FRONT_MATTER_CHARS:,} characters")
    try:
        return mapping(with_whole_characters(read_yaml(text)))
    except ValueError as error:
        raise Failure(f"{file}: its YAML cannot be read: {inline(error)}") from None


def split(text: str, file: Path) -> tuple[dict[str, Any], str]:
    """The front matter, and the text after it."""
    found = _BLOCK.match(text)
    settings = settings_in(found[1], file) if found else {}
    return (settings, text[found.end() :]) if found and settings else ({}, text)


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def with_whole_characters(value: Any) -> Any:
    """An escape in YAML or JSON may spell half of a character, which no file or program takes."""
    return json.loads(encodable(json.dumps(value, ensure_ascii=False)))


def texts(value: Any) -> list[str]:
    return [one.strip() for one in listed(value) if isinstance(one, str) and one.strip()]


def keywords_in(text: str) -> list[str]:
    return [word for one in re.split(r"[,;·•]", text) if (word := inline(one).strip(" ."))]


def stated(settings: dict[str, Any]) -> dict[str, Any]:
    """Addresses, output formats and whatever else the settings hold stay with the author."""
    places = {
        one["id"]: one
        for one in map(mapping, listed(settings.get("affiliations")))
        if isinstance(one.get("id"), str)
    }
    people = listed(settings.get("authors") or settings.get("author") or settings.get("author_info"))
    keywords, license = settings.get("keywords"), settings.get("license")
    found = {
        "title": ": ".join(texts(settings.get("title")) + texts(settings.get("subtitle")))
        if settings.get("title")
        else "",
        "authors": [author for one in people if (author := _author(one, places))["name"]],
        "abstract": _first(settings, "abstract") or _first(mapping(settings.get("parts")), "abstract"),
        "keywords": keywords_in(keywords) if isinstance(keywords, str) else texts(keywords),
        "license": _first(license, "content", "id", "type", "text"),
        "bibliography": texts(settings.get("bibliography")),
        "run": _first(settings, "run"),
        "files": texts(settings.get("files")),
        "runtime": {k: v for k, v in mapping(settings.get("runtime")).items() if isinstance(v, str)},
    }
    return {key: value for key, value in found.items() if value}


def author(name: str, affiliations: list[str], orcid: str = "") -> dict[str, str]:
    found = ORCID.search(orcid)
    fields = {"orcid": found[0] if found else "", "affiliation": "; ".join(filter(None, affiliations))}
    return {"name": inline(name)} | {key: inline(value) for key, value in fields.items() if value}


def written(front_matter: dict[str, Any]) -> str:
    fields = {key: front_matter[key] for key in KEYS if front_matter.get(key)}
    text = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=2**30)
    return f"---\n{text}---\n\n" if fields else ""


def _author(person: Any, places: dict[str, Any]) -> dict[str, str]:
    fields = person if isinstance(person, dict) else {"name": person}
    parts = mapping(fields.get("name")) or fields
    name = _first(fields, "name") or _first(parts, "literal")
    affiliations = []
    for one in listed(fields.get("affiliations") or fields.get("affiliation")):
        place = places.get(_first(one, "ref"), one)
        affiliations.append(_first(place, "name", "institution"))
    name = name or f"{_first(parts, 'given')} {_first(parts, 'family')}"
    return author(name, affiliations, _first(fields, "orcid"))


def _first(value: Any, *keys: str) -> str:
    """The value itself if it is text, or else the first of these fields that is."""
    candidates = [value.get(key) for key in keys] if isinstance(value, dict) else [value]
    return next((one.strip() for one in candidates if isinstance(one, str) and one.strip()), "")
