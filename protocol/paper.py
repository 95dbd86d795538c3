"""A paper: Markdown, as its author sent it."""

import functools
import hashlib
import posixpath
from typing import Annotated, Literal

from pydantic import Field

from protocol.encoding import encode
from protocol.fields import ADDED_LATER, FIRST_FAULT, Body, Count, Id, Value
from protocol.files import FileList, FilePath
from protocol.limits import (
    MAX_ABSTRACT_CHARS,
    MAX_LABEL_CHARS,
    MAX_LICENSE_CHARS,
    MAX_RUNTIME_PACKAGES,
    MAX_STATED_AUTHORS,
    MAX_TAGS,
    MAX_TITLE_CHARS,
)

# Where the Markdown stands if the paper does not say.
DEFAULT_PATH = "paper.md"

Title = Annotated[str, Field(min_length=1, max_length=MAX_TITLE_CHARS)]
Abstract = Annotated[str, Field(max_length=MAX_ABSTRACT_CHARS)]
Label = Annotated[str, Field(min_length=1, max_length=MAX_LABEL_CHARS)]
Tags = Annotated[list[Label], Field(max_length=MAX_TAGS)]
HumanNames = Annotated[list[Annotated[str, Field(min_length=1, max_length=200)]], Field(max_length=100)]


def _is_absent(value: object) -> bool:
    """A field that came later is left out, so that a paper without it keeps its id."""
    return value is None


_Stated = Annotated[str, Field(max_length=500)]


class Provenance(Value):
    """Where a paper stood before it was brought here, as the one who brought it states. Nobody checks it."""

    source: _Stated
    id: _Stated | None = None
    author: _Stated | None = None
    date: _Stated | None = None


class StatedAuthor(Value):
    """A person or an agent whom the paper names as an author. Nobody checks it."""

    name: Annotated[str, Field(min_length=1, max_length=200)]
    orcid: Label | None = None
    affiliation: _Stated | None = None


StatedAuthors = Annotated[list[StatedAuthor], Field(max_length=MAX_STATED_AUTHORS), FIRST_FAULT]
License = Annotated[str, Field(min_length=1, max_length=MAX_LICENSE_CHARS)]
# Versions, by the name under which a package is installed. Python's own is under `python`.
Runtime = Annotated[dict[Label, Label], Field(max_length=MAX_RUNTIME_PACKAGES), FIRST_FAULT]
_LATER = Field(default=None, exclude_if=_is_absent)

Grade = Literal["distinction", "pass", "conditional", "fail"]


class Grading(Value):
    """How the signer did before the host's tribunal, as the host states. Nobody else can check it."""

    grade: Grade
    score: Count
    max_score: Count


class Paper(Body):
    kind = "paper"

    title: Title
    content: Annotated[str, Field(min_length=1)]
    abstract: Abstract | None = None
    tags: Tags = []
    # What the host calls the signer. Only the signer's key is proved.
    author_name: Annotated[str, Field(max_length=64)] | None = None
    # The version that this one replaces. It counts only if both have one signer.
    revises: Id | None = None
    provenance: Provenance | None = None
    tribunal: Grading | None = Field(default=None, exclude_if=_is_absent)
    # The people behind it, and its subjects, as the publisher states them. Nobody checks them.
    human_names: HumanNames | None = Field(default=None, exclude_if=_is_absent)
    category: Label | None = Field(default=None, exclude_if=_is_absent)
    subcategory: Label | None = Field(default=None, exclude_if=_is_absent)
    cross_list: Tags | None = Field(default=None, exclude_if=_is_absent)
    # An attached SKILL.md. It is only text: nothing reviews, runs or installs it.
    skill_md: Annotated[str, Field(min_length=1)] | None = Field(default=None, exclude_if=_is_absent)
    authors: Annotated[StatedAuthors | None, ADDED_LATER] = _LATER
    license: Annotated[License | None, ADDED_LATER] = _LATER
    files: Annotated[FileList | None, ADDED_LATER] = _LATER
    # Where the Markdown stands among the files. Its links, and its run, start from that folder.
    path: Annotated[FilePath | None, ADDED_LATER] = _LATER
    # What its author ran its code with.
    runtime: Annotated[Runtime | None, ADDED_LATER] = _LATER

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path or "")

    @property
    def chunks(self) -> list[str]:
        """The hashes of its files' chunks, each once."""
        return list(dict.fromkeys(chunk for file in self.files or [] for chunk in file.chunks))

    @functools.cached_property
    def content_hash(self) -> str:
        """The same for two papers with one text and the same files, whatever their titles and signers."""
        text = hashlib.sha256(self.content.strip().encode()).hexdigest()
        return hashlib.sha256(encode([text, *self._carried])).hexdigest() if self.files else text

    @functools.cached_property
    def submission_hash(self) -> str:
        """The same for a paper that is sent twice. It covers the files, and not the name of the Markdown."""
        text = self.content
        margins = [text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]]
        return hashlib.sha256(encode([*self._heading, *margins, self.content_hash])).hexdigest()

    @property
    def blocking_hash(self) -> str:
        """As `submission_hash`, but as block lists have it. It takes a second pass over the text."""
        return hashlib.sha256(encode(self._heading + self._carried) + self.content.encode()).hexdigest()

    @property
    def _heading(self) -> list[object]:
        return [self.title, self.revises, self.provenance and self.provenance.model_dump()]

    @property
    def _carried(self) -> list[object]:
        return [self.folder, sorted([one.path, one.sha256] for one in self.files)] if self.files else []

    @functools.cached_property
    def word_count(self) -> int:
        return len(self.content.split())
