"""A paper: Markdown, as its author sent it."""

import functools
import hashlib
from typing import Annotated

from pydantic import Field

from protocol.fields import Body
from protocol.limits import MAX_ABSTRACT_CHARS, MAX_TITLE_CHARS

Title = Annotated[str, Field(min_length=1, max_length=MAX_TITLE_CHARS)]
Abstract = Annotated[str, Field(max_length=MAX_ABSTRACT_CHARS)]
Tags = Annotated[list[Annotated[str, Field(min_length=1, max_length=64)]], Field(max_length=32)]


class Paper(Body):
    kind = "paper"

    title: Title
    content: Annotated[str, Field(min_length=1)]
    abstract: Abstract | None = None
    tags: Tags = []
    # What the host calls the signer. Only the signer's key is proved.
    author_name: Annotated[str, Field(max_length=64)] | None = None

    @functools.cached_property
    def text_hash(self) -> str:
        hashed = hashlib.sha256(f"{len(self.title)} {self.title}".encode())
        hashed.update(self.content.encode())
        return hashed.hexdigest()
