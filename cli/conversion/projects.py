"""Recognises a folder that is one manuscript: a Manubot, Quarto or MyST project."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cli.conversion import front_matter
from cli.conversion.converted import Converted
from cli.conversion.draft import MAX_TEXT_BYTES, Draft, first_file
from cli.conversion.front_matter import mapping, texts
from cli.conversion.tree import Node
from cli.files import read_text
from cli.output import Failure
from protocol.markdown.preamble import listed

_SUFFIXES = (".md", ".qmd", ".ipynb", ".rmd")
_NOT_PARTS = ("readme", "license", "licence", "contributing", "changelog", "code_of_conduct")
_INCLUDE = re.compile(r"(?:\{\{<\s*include|\{include\})[ \t]+[\"']?([^\s\"'>]+)")
_MAX_LEVELS_UP = 3
_MAX_ENTRIES = 10_000


@dataclass(frozen=True)
class Project:
    kind: str
    # The default root.
    folder: Path
    file: Path
    # In reading order.
    parts: list[Path]
    settings: dict[str, Any] = field(default_factory=dict)
    # Why its files are not one paper, if they are not.
    objection: str | None = None

    def convert(self, root: Path) -> Converted:
        if self.objection or not self.parts:
            raise Failure(
                f"{self.folder}: {self.objection or f'its {self.file.name} names no file of text'}. "
                "Name the file of each paper that you want to publish"
            )
        if other := next((one for one in self.parts if one.suffix.lower() not in _SUFFIXES), None):
            raise Failure(
                f"{other}: a project's parts must be Markdown, Quarto or notebooks. Publish it alone"
            )
        # Here, as every command that reads a paper asks for its project, and few have one.
        from cli.conversion.convert import converted

        return converted(self.file, Draft(self.folder, root), "paper.md", self._read)

    def _read(self, draft: Draft) -> list[Node]:
        from cli.conversion.manubot import read_manubot
        from cli.conversion.manuscript import read_manuscript

        if self.kind == "Manubot":
            return read_manubot(self.file, self.parts, draft)
        # This refuses settings that are a link to somewhere outside the root.
        for file in filter(
            os.path.isfile, [self.file, self.folder / "_toc.yml", self.folder / "_config.yml"]
        ):
            draft.bytes_of(file)
        return read_manuscript(self.parts, draft, self.settings, is_myst=self.kind == "MyST")


def project_of(path: Path) -> Project | None:
    """Raises Failure for a file or a folder that is only a part of a manuscript."""
    path = Path(os.path.abspath(path))
    if os.path.isdir(path):
        if project := _project_in(path) or _manubot(path / "content", path / "content"):
            return project
        if project := _project_in(path.parent) or _manubot(path.parent, path):
            if project.kind == "Manubot" and project.folder == path:
                return project
            remedy = "" if project.objection else f"Name {project.folder} to publish it as one paper, or "
            raise Failure(
                f"{path}: it is inside a {project.kind} project, so its files are not separate papers. "
                + (f"{remedy}name" if remedy else "Name")
                + " the file of each paper that you want to publish"
            )
        return None
    if path.name in ("_quarto.yml", "_quarto.yaml", "myst.yml", "_toc.yml", "metadata.yaml"):
        return _project_in(path.parent)
    return _project_of_file(path) if path.suffix.lower() in _SUFFIXES and os.path.isfile(path) else None


def _project_of_file(path: Path) -> Project | None:
    project = next(filter(None, map(_project_in, path.parents[:_MAX_LEVELS_UP])), None)
    parts = project.parts if project and not project.objection else []
    if project and parts == [path]:
        return project
    if project and (path in parts or any(path in _included_by(one, project.folder) for one in parts)):
        raise Failure(
            f"{path}: it is only a part of a {project.kind} manuscript. Name {project.folder} to publish "
            "the whole as one paper. To publish this file alone, copy it out of the project"
        )
    for other in _quarto_files(path.parent, path.parent.stat().st_mtime_ns):
        if other != path and path in _included_by(other, path.parent):
            raise Failure(f"{path}: it is only a part of {other}. Name that file to publish the whole paper")
    return None


@lru_cache(maxsize=16)
def _quarto_files(folder: Path, _changed_ns: int) -> list[Path]:
    """A command may name thousands of files in one folder."""
    return sorted(folder.glob("*.qmd"))


def _included_by(file: Path, folder: Path) -> list[Path]:
    try:
        names = _INCLUDE.findall(read_text(file, MAX_TEXT_BYTES)) if os.path.isfile(file) else []
    except Failure:
        return []
    return [_path(folder if name.startswith("/") else file.parent, name.lstrip("/")) for name in names]


def _project_in(folder: Path) -> Project | None:
    if file := first_file([folder / "_quarto.yml", folder / "_quarto.yaml"]):
        return _quarto(file)
    if file := first_file([folder / "myst.yml", folder / "_toc.yml"]):
        return _myst(file)
    return _manubot(folder, folder)


def _manubot(folder: Path, content: Path) -> Project | None:
    file = first_file([folder / "metadata.yaml", folder / "metadata.yml"])
    parts = sorted(content.glob("[0-9]*.md")) if file else []
    return Project("Manubot", content, file, parts) if file and parts else None


def _quarto(file: Path) -> Project:
    settings, folder = _settings(file), file.parent
    stated, book = mapping(settings.get("project")), mapping(settings.get("book"))
    project = Project("Quarto", folder, file, [], settings | book)
    if book:
        entries = [book.get("chapters"), book.get("appendices")]
        return replace(project, parts=_parts(entries, folder, ("part", "href", "file", "chapters")))
    if stated.get("type") == "website" or "website" in settings:
        return replace(project, objection="it is a Quarto website, and its pages are not one paper")
    if stated.get("type") == "manuscript" or "manuscript" in settings:
        names = [*texts(mapping(settings.get("manuscript")).get("article")), "index.qmd", "index.ipynb"]
        if article := first_file(_path(folder, name) for name in names):
            return replace(project, parts=[article])
    return _of_one_document(project)


def _myst(file: Path) -> Project:
    folder = file.parent
    contents, book = (_settings(folder / name) for name in ("_toc.yml", "_config.yml"))
    settings = mapping(_settings(folder / "myst.yml").get("project")) or book
    names = settings.get("bibliography") or book.get("bibtex_bibfiles")
    settings["bibliography"] = names or sorted(one.name for one in folder.glob("*.bib"))
    keys = ("root", "file", "pattern", "glob", "parts", "chapters", "sections", "children")
    project = Project("MyST", folder, file, _parts(settings.get("toc") or contents, folder, keys), settings)
    return project if project.parts else _of_one_document(project)


def _of_one_document(project: Project) -> Project:
    found = [
        one
        for one in sorted(project.folder.iterdir())
        if one.suffix.lower() in _SUFFIXES and one.name[0] not in "._" and one.stem.lower() not in _NOT_PARTS
    ]
    included = {one for file in found for one in _included_by(file, project.folder)}
    if len(parts := [one for one in found if one not in included]) > 1:
        listing = "`toc`" if project.kind == "MyST" else "`book: chapters`"
        objection = (
            f"its {project.file.name} does not say whether its {len(parts)} documents are one paper. "
            f"If they are, list them in order under {listing}"
        )
        return replace(project, objection=objection)
    return replace(project, parts=parts)


def _settings(file: Path) -> dict[str, Any]:
    return front_matter.settings_in(read_text(file, MAX_TEXT_BYTES), file) if os.path.isfile(file) else {}


def _parts(contents: Any, folder: Path, keys: tuple[str, ...]) -> list[Path]:
    """The files that a table of contents names, under these keys."""
    parts: list[Path] = []
    waiting, count = [("", contents)], 0
    while waiting:
        if (count := count + 1) > _MAX_ENTRIES:
            raise Failure(f"{folder}: its table of contents has more than {_MAX_ENTRIES:,} entries")
        key, entry = waiting.pop()
        if isinstance(entry, dict):
            waiting += [(name, entry[name]) for name in reversed(keys) if name in entry]
        elif isinstance(entry, str):
            parts += _named(key, entry, folder)
        else:
            waiting += [(key, one) for one in reversed(listed(entry))]
    return list(dict.fromkeys(parts))


def _named(key: str, name: str, folder: Path) -> Iterator[Path]:
    if key in ("pattern", "glob"):
        # A pattern such as `/**` would search the whole disk.
        if os.path.isabs(name) or ".." in Path(name).parts or "\0" in name:
            raise Failure(f"{folder}: the pattern {name!r} is not within the project. Name each file")
        found = sorted(glob.glob(name, root_dir=folder, recursive=True))
        yield from (_path(folder, one) for one in found if one.lower().endswith(_SUFFIXES))
    # A part of a Quarto book is a file, or only a title.
    elif name.strip("-") and (key != "part" or name.lower().endswith(_SUFFIXES)):
        yield first_file(_path(folder, name + suffix) for suffix in ("", *_SUFFIXES)) or _path(folder, name)


def _path(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / name))
