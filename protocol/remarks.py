"""What readers say of a paper. Keys are free, so none of it bears on a status or a score."""

from typing import Annotated

from pydantic import Field

from protocol.fields import Body, Count, Id
from protocol.limits import MAX_COMMENT_CHARS


class Comment(Body):
    kind = "comment"

    paper: Id
    # The comment that it answers.
    parent: Id | None = None
    text: Annotated[str, Field(min_length=1, max_length=MAX_COMMENT_CHARS)]
    author_name: Annotated[str, Field(max_length=64)] | None = None


class Rating(Body):
    """A vote up or down, or with 0 none."""

    kind = "rating"

    paper: Id
    value: Annotated[int, Field(ge=-1, le=1)]
    # Of one signer's ratings of one paper, that with the highest serial counts, and then the highest value.
    serial: Count = 0
