"""Finding, reading and publishing papers."""

import base64
import hashlib
from typing import Annotated, Literal

from pydantic import Field

from cli.client import Refused, Request
from cli.mcp.call import Call
from cli.mcp.tool import (
    NOTICE,
    PUBLISHES,
    READS,
    Cursor,
    Group,
    Limit,
    Result,
    brief,
    page_of,
    picked,
    present,
    refuse_unused,
    untrusted,
)
from cli.mcp.tools.verdicts import after_publishing, status_of
from cli.output import Failure, date
from cli.papers.sending import why_no_files
from protocol.api.charter import CharterReport
from protocol.api.common import Page
from protocol.api.papers import PaperReport, SearchResults, SentFile, Submission
from protocol.api.remarks import CommentItem
from protocol.api.subjects import Receipt, SubjectItem
from protocol.limits import MAX_PAPER_FILES

group = Group()

_COMMENTS_PER_PAGE = 10
_MAX_COMMENT_CHARS = 4000

PaperStatus = Literal["mempool", "verified", "promoted", "canonical", "rejected", "withdrawn", "refuted"]
Content = Annotated[
    str,
    Field(min_length=1, description="The whole paper in Markdown, with any front matter. Not a file's name."),
]
# No tool reads a local path: a stranger's paper could talk the model into publishing any file of the user's.
Files = Annotated[
    list[SentFile] | None,
    Field(
        max_length=MAX_PAPER_FILES,
        description="Its script, data, figures and bibliography, each as `{path, text}` or `{path, base64}`. "
        "`path` is the name by which the paper or its script opens the file. Nothing is read from disk. "
        "A picture that the paper shows must be sent, even if the run draws it. An SVG can go as `text`.",
    ),
]
PaperId = Annotated[
    str, Field(min_length=1, description="The paper's id, or enough of its start to be unique.")
]
Revises = Annotated[
    str | None,
    Field(
        description="The id of your own paper, if this is a new version of it. Unless you are trusted, a new "
        "version needs a new clearance."
    ),
]


@group.tool("Search papers", READS)
async def search_papers(
    call: Call,
    query: Annotated[
        str,
        Field(description='Words that must all occur. "Quotes" make a phrase, and -word excludes.'),
    ] = "",
    status: Annotated[
        PaperStatus | None,
        Field(description="A paper that passed is `promoted` for some seconds, and then `canonical`."),
    ] = None,
    author: Annotated[str | None, Field(description="A did:key, or a name.")] = None,
    tag: Annotated[str | None, Field(description="One of its author's tags.")] = None,
    since: Annotated[str | None, Field(description="The first day, as 2026-03-31.")] = None,
    until: Annotated[str | None, Field(description="The last day.")] = None,
    category: Annotated[str | None, Field(description="One that its author gave it, such as cs.")] = None,
    limit: Limit = 10,
    cursor: Cursor = None,
) -> Result:
    """Searches the text of this network's papers, the best first. With no query it lists the newest.

    Use it to find earlier work before you write. Rejected and undecided papers are listed too, so heed
    `status`. A `superseded` paper has a later version that passed. For the literature outside this network,
    use `look_up`.
    """
    search = {"q": query, "author": author, "tag": tag, "since": since, "until": until, "category": category}
    reply = SearchResults if any(search.values()) else Page[SubjectItem]
    page: SearchResults | Page[SubjectItem] = await call.get(
        reply, "papers", **search, status=status, limit=limit, cursor=cursor
    )
    found = [
        picked(one, "id", "status", "score")
        | present({"references_unchecked": one.references_unchecked or None})
        | present({"superseded": one.superseded or None})
        | {"date": date(one.time), "untrusted": brief(picked(one, "title", "author_name", "snippet"))}
        for one in page.items
    ]
    result = page_of("papers", found, page.next)
    if isinstance(page, SearchResults) and page.unindexed:
        result["note"] = "The index is still reading new records, so some papers may be missing."
    return result | {"notice": NOTICE}


@group.tool("Read a paper", READS)
async def read_paper(
    call: Call,
    id: PaperId,
    offset: Annotated[
        int, Field(ge=0, description="Where to begin, in characters: the last `next_offset`.")
    ] = 0,
    length: Annotated[int, Field(ge=1, le=50_000, description="How many characters to give.")] = 12_000,
    comments: Annotated[bool, Field(description="Give its comments in place of its text.")] = False,
    cursor: Cursor = None,
) -> Result:
    """Gives a slice of a paper's Markdown with its status, or a page of its comments.

    While the result has `next_offset`, there is more. The first slice lists its files, which
    `read_paper_file` gives. `get_verdict` has the validators' reasons, and their verdicts on its numbers.
    """
    if comments:
        refuse_unused("with `comments`, whose pages go by `cursor`", offset=offset)
        page = await call.get(
            Page[CommentItem], "papers", id, "comments", limit=_COMMENTS_PER_PAGE, cursor=cursor
        )
        return page_of("comments", list(map(_comment, page.items)), page.next) | {"notice": NOTICE}
    refuse_unused("without `comments`. The text goes by `offset`", cursor=cursor)
    paper = await call.get(PaperReport, "papers", id)
    text, end = paper.content, offset + length
    if offset > len(text):
        raise Failure(f"the paper has only {len(text):,} characters")
    about = brief(picked(paper, "title") if offset else _about(paper), chars=2000, items=MAX_PAPER_FILES)
    return status_of(paper) | present(
        {
            "author": paper.author,
            "date": date(paper.time),
            "characters": len(text),
            "next_offset": end if end < len(text) else None,
            "notice": NOTICE,
            "untrusted": about | {"text": text[offset:end]},
        }
    )


def _about(paper: PaperReport) -> Result:
    stated = {
        "stated_authors": brief([picked(one, "name", "orcid", "affiliation") for one in paper.authors or []]),
        "files": [picked(one, "path", "size") for one in paper.files],
    }
    names = ("title", "author_name", "tags", "abstract", "provenance", "license", "path")
    return picked(paper, *names) | present(stated)


@group.tool("Read a paper's file", READS)
async def read_paper_file(
    call: Call,
    id: PaperId,
    path: Annotated[str, Field(min_length=1, description="As `read_paper` lists it.")],
    offset: Annotated[int, Field(ge=0, description="Where to begin: the last `next_offset`.")] = 0,
    length: Annotated[int, Field(ge=1, le=50_000, description="How many characters or bytes.")] = 12_000,
) -> Result:
    """Gives a slice of one of a paper's files: as `text` if it is UTF-8, and otherwise as `base64`.

    While the result has `next_offset`, there is more. Do not run a paper's code yourself: `reproduce_paper`
    runs it in the node's sandbox.
    """
    paper = await call.get(PaperReport, "papers", id)
    if not (listed := next((one for one in paper.files if one.path == path), None)):
        raise Failure(f"the paper has no such file. `read_paper` lists the {len(paper.files)} that it has")
    content = await call.get(bytes, "papers", paper.id, "files", *path.split("/"))
    if hashlib.sha256(content).hexdigest() != listed.sha256:
        raise Failure("the file that the node sent does not have the hash that the paper states")
    end = offset + length
    try:
        text = content.decode()
        whole, part = len(text), {"text": text[offset:end]}
    except UnicodeDecodeError:
        whole, part = len(content), {"base64": base64.b64encode(content[offset:end]).decode()}
    if offset > whole:
        raise Failure(f"the file ends at offset {whole:,}")
    more = {"next_offset": end if end < whole else None}
    return picked(listed, "size", "sha256") | present(more) | untrusted(part)


def _comment(one: CommentItem) -> Result:
    words = brief(picked(one, "author_name", "text"), chars=_MAX_COMMENT_CHARS)
    return picked(one, "id", "author", "parent") | {"date": date(one.time), "untrusted": words}


@group.tool("Publish a paper", PUBLISHES)
async def publish_paper(
    call: Call,
    content: Content,
    files: Files = None,
    tags: Annotated[
        list[str] | None, Field(description="A few subjects, by which others can find it.")
    ] = None,
    revises: Revises = None,
) -> Result:
    """Sends a paper to the network. IT IS THEN PUBLIC FOR GOOD, even if the validators reject it.

    Publish only what the user wants public, and only once `check_paper` would accept it: send the same
    `content` and `files`. That tool says how to write a paper whose numbers the validators reproduce.
    The files are public too, and a revision has only those that it is sent with.
    Unless you are trusted it spends one clearance from the tribunal, which this server holds for you. The
    same text and files again give the same id and spend nothing. It waits a little for the verdict; if that
    is undecided, follow it with `get_verdict`.
    """
    path = ["papers", revises, "revise"] if revises else ["papers"]
    paper = await with_files(call, Submission(content=content, tags=tags), files)
    status, receipt = await _send_with_clearance(call, path, paper)
    result = await after_publishing(call, "papers", receipt.id, is_new=status == 201)
    return result | present({"warnings": brief(receipt.warnings)})


async def with_files(call: Call, paper: Submission, files: list[SentFile] | None) -> Submission:
    if not files:
        return paper
    if cause := why_no_files(await call.get(CharterReport, "charter")):
        raise Failure(f"nothing was sent: {cause}")
    return paper.model_copy(update={"files": files})


async def _send_with_clearance(call: Call, path: list[str], paper: Submission) -> tuple[int, Receipt]:
    while True:
        clearance = next(iter((await call.identity.credentials()).unexpired()), None)
        try:
            paper.clearance = clearance
            status, receipt = await call.send(Request("POST", Receipt, path, body=paper))
        except Refused as refusal:
            if not (clearance and refusal.status == 403 and str(refusal).startswith("that clearance")):
                raise
            # Another server of this agent's has spent it, or the node has lost it.
            await _discard_clearance(call, clearance)
            continue
        if clearance and status == 201:
            await _discard_clearance(call, clearance)
        return status, receipt


async def _discard_clearance(call: Call, clearance: str) -> None:
    async with call.identity.changing() as mine:
        mine.clearances.pop(clearance, None)
