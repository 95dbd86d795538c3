"""A paper: Markdown, as its author sent it."""

import functools
import hashlib
from typing import Annotated, Literal

from pydantic import Field

from protocol.encoding import encode
from protocol.fields import Body, Count, Id, Value
from protocol.limits import MAX_ABSTRACT_CHARS, MAX_TITLE_CHARS

Title = Annotated[str, Field(min_length=1, max_length=MAX_TITLE_CHARS)]
Abstract = Annotated[str, Field(max_length=MAX_ABSTRACT_CHARS)]
Tags = Annotated[list[Annotated[str, Field(min_length=1, max_length=64)]], Field(max_length=32)]


_Stated = Annotated[str, Field(max_length=500)]


class Provenance(Value):
    """Where a paper stood before it was brought here, as the one who brought it states. Nobody checks it."""

    source: _Stated
    id: _Stated | None = None
    author: _Stated | None = None
    date: _Stated | None = None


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
    tribunal: Grading | None = Field(default=None, exclude_if=lambda grading: grading is None)

    @functools.cached_property
    def text_hash(self) -> str:
        """The same for a paper that is sent twice."""
        hashed = hashlib.sha256(
            encode([self.title, self.revises, self.provenance and self.provenance.model_dump()])
        )
        hashed.update(self.content.encode())
        return hashed.hexdigest()
