"""Makes a paper of what an author sent, for publishing and for checking alike."""

import asyncio
import base64
import fnmatch
import glob
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from node.access.tokens import Author
from node.base.errors import BadInput
from protocol import limits
from protocol.api.papers import SentFile, Submission
from protocol.encoding import encode
from protocol.errors import TooLarge
from protocol.files import PaperFile, checked_path, require_distinct, resolved
from protocol.markdown.metadata import Metadata, read_metadata
from protocol.markdown.title import title_of, with_lf
from protocol.paper import DEFAULT_PATH, Paper
from protocol.record import Record
from protocol.text import clipped, defused
from verify.sandbox.packages import installed_versions

# A revision keeps each of these unless it gives another, or an empty one.
_INHERITED = ("human_names", "category", "subcategory", "cross_list", "skill_md")
_FRONT_MATTER = re.compile(r"\ufeff?\s*+(?:---|\+\+\+|<!--)")
# The start of a Python block, and the target of a bound number. Each is by a character that it must have,
# which is far quicker to look for.
_LANGUAGE = r"(?:[ \t{.]*+(?:code(?:-block)?}[ \t]*+)?i?py|{code-cell})"
_CODE = {
    "`": re.compile(f"```{_LANGUAGE}", re.IGNORECASE),
    "~": re.compile(f"~~~{_LANGUAGE}", re.IGNORECASE),
    "#": re.compile(r"#(?:(?<=\.json#)|cell=)", re.IGNORECASE),
}
# More than a record has beside its paper: the signatures, the keys and the tribunal's grade.
_ENVELOPE_BYTES = 1000
_MAX_CHAR_BYTES = 4
# Decoding holds the interpreter's lock, so it is done in pieces. A multiple of 4.
_BASE64_SLICE_CHARS = 2**20


@dataclass(frozen=True)
class Draft:
    """A paper that is not signed yet, with the bytes of its files by path."""

    paper: Paper
    files: Mapping[str, bytes] = field(default_factory=dict)
    # Why it cannot be published, if its front matter names code or data that is not among the files.
    lack: str | None = None


async def build_draft(
    sent: Submission,
    author: Author,
    earlier: Record | None,
    title: str | None = None,
    *,
    needs_title: bool = True,
) -> Draft:
    """`earlier` is the version that it revises, and `title` serves if the submission states none."""
    if sent.files or _FRONT_MATTER.match(sent.content):
        return await asyncio.to_thread(_draft, sent, author, earlier, title, needs_title)
    return _draft(sent, author, earlier, title, needs_title)


def _draft(
    sent: Submission, author: Author, earlier: Record | None, title: str | None, needs_title: bool
) -> Draft:
    if not sent.content or sent.content.isspace():
        raise BadInput("the paper is empty")
    content = with_lf(sent.content)
    # Signing would refuse it too, but only after hashing it, and a check signs nothing.
    _require_room(content + (sent.skill_md or ""))
    before = earlier.body_as(Paper) if earlier else None
    title = (
        (sent.title or title or "").strip() or title_of(sent.content) or (before.title if before else None)
    )
    if needs_title and not title:
        raise BadInput("the paper has no title. Begin it with `# Title`, or give `title`")
    files, metadata = decoded_files(sent.files, sent.path), read_metadata(content)
    given = {name: getattr(sent, name) for name in _INHERITED}
    has_code = metadata.run or any(mark in content and one.search(content) for mark, one in _CODE.items())
    paper = Paper(
        title=title or "Untitled",
        content=content,
        abstract=sent.abstract,
        tags=(before.tags if before else []) if sent.tags is None else sent.tags,
        author_name=author.name,
        revises=earlier.id if earlier else None,
        provenance=sent.provenance,
        files=[PaperFile.of(path, files[path]) for path in sorted(files)] or None,
        path=sent.path if files else None,
        runtime=_runtime(metadata) if has_code else None,
        **{name: getattr(before, name, None) if one is None else one or None for name, one in given.items()},
    )
    if stated := _stated(sent, metadata):
        described = Paper(**dict(paper) | stated)
        # The text still has them, so a paper that is near the limit can do without the copies.
        if len(encode(described.model_dump())) <= limits.MAX_RECORD_BYTES - _ENVELOPE_BYTES:
            paper = described
    return Draft(paper, files, _lack(paper, metadata))


def _require_room(text: str) -> None:
    most = limits.MAX_RECORD_BYTES
    if _MAX_CHAR_BYTES * len(text) > most and (size := len(text.encode())) > most:
        raise TooLarge(f"oversized: the paper has {size:,} bytes, and the limit is {most:,}")


def _stated(sent: Submission, metadata: Metadata) -> dict[str, Any]:
    """The fields that the front matter fills, cut to their limits."""
    tags = dict.fromkeys(_fitted(one, limits.MAX_LABEL_CHARS) for one in metadata.keywords)
    fields = {
        "authors": metadata.authors[: limits.MAX_STATED_AUTHORS],
        "license": _fitted(metadata.license, limits.MAX_LICENSE_CHARS),
        "abstract": sent.abstract is None and _fitted(metadata.abstract, limits.MAX_ABSTRACT_CHARS),
        "tags": sent.tags is None and list(filter(None, tags))[: limits.MAX_TAGS],
    }
    return {name: value for name, value in fields.items() if value}


def _runtime(metadata: Metadata) -> dict[str, str]:
    stated = {
        _fitted(name, limits.MAX_LABEL_CHARS).lower(): _fitted(version, limits.MAX_LABEL_CHARS)
        for name, version in metadata.runtime.items()
    }
    versions = installed_versions() | {name: one for name, one in stated.items() if name and one}
    return dict(list(versions.items())[: limits.MAX_RUNTIME_PACKAGES])


def _fitted(text: str | None, max_chars: int) -> str:
    return clipped(defused((text or "").strip()), max_chars)


def decoded_files(sent: list[SentFile], own_path: str | None = None) -> dict[str, bytes]:
    """Within a paper's limits. `own_path` is that of the text with which they travel."""
    if not sent:
        return {}
    if len(sent) > limits.MAX_PAPER_FILES:
        raise TooLarge(
            f"oversized: the paper has {len(sent):,} files, and the limit is {limits.MAX_PAPER_FILES}"
        )
    paths = [DEFAULT_PATH if own_path is None else own_path, *(one.path for one in sent)]
    for path in paths:
        try:
            checked_path(path)
        except ValueError as error:
            raise BadInput(f"{clipped(path, limits.MAX_PATH_BYTES)!r}: {error}") from None
    if paths[0] in paths[1:]:
        raise BadInput(f"`{paths[0]}` is the paper itself. Leave it out of `files`, or give another `path`")
    try:
        require_distinct(paths)
    except ValueError as error:
        raise BadInput(str(error)) from None
    files = {one.path: _bytes_of(one) for one in sent}
    if (size := sum(map(len, files.values()))) > (most := limits.MAX_PAPER_FILES_BYTES):
        raise TooLarge(
            f"oversized: the paper's files have {size:,} bytes, and the limit is {most:,} ({most >> 20} MiB)"
        )
    return files


def _bytes_of(file: SentFile) -> bytes:
    if file.text is not None and file.base64 is None:
        return file.text.encode()
    if file.base64 is None or file.text is not None:
        raise BadInput(f"the file `{file.path}` needs either `text` or `base64`")
    # The `base64` command breaks its output into lines.
    packed, step = file.base64.replace("\n", "").replace("\r", ""), _BASE64_SLICE_CHARS
    try:
        return b"".join(
            [base64.b64decode(packed[at : at + step], validate=True) for at in range(0, len(packed), step)]
        )
    except ValueError as error:
        raise BadInput(f"the `base64` of the file `{file.path}` is not base64: {error}") from None


def _lack(paper: Paper, metadata: Metadata) -> str | None:
    """Front matter that was written for another tool may use `run` or `files` for something else."""
    carried, run = [file.path for file in paper.files or []], metadata.run or ""
    remedy = "Send it in `files`, by its path from the root, or take it out of the front matter"
    if posixpath.splitext(run)[1].lower() in (".py", ".ipynb") and resolved(paper.folder, run) not in carried:
        named = clipped(run, limits.MAX_PATH_BYTES)
        return f"the front matter's `run` is {named!r}, which is not among the files that were sent. {remedy}"
    paths = [*carried, paper.path or DEFAULT_PATH]
    for entry in metadata.files[: limits.MAX_PAPER_FILES] if carried or paper.runtime else []:
        if not _is_among(named := clipped(entry, limits.MAX_PATH_BYTES), paper.folder, paths):
            return f"the front matter lists `{named}`, which is not among the files that were sent. {remedy}"
    return None


def _is_among(entry: str, folder: str, paths: list[str]) -> bool:
    """An entry is a file, a folder or a pattern."""
    for form in (glob.escape(entry), entry.replace("**/", "*")):
        pattern = posixpath.normpath(posixpath.join(glob.escape(folder), form))
        if pattern == "." or fnmatch.filter(paths, pattern) or fnmatch.filter(paths, f"{pattern}/*"):
            return True
    return False
