"""`/v1/papers`, and the rankings of papers and their authors."""

import re

from aiohttp import web

from node.access.tokens import Author
from node.base.errors import BadInput
from node.http import downloads
from node.http.requests import MAX_BODY_BYTES, Large
from node.http.routes import JSON, Created, Options, Routes
from node.papers.drafts import build_draft
from node.papers.leaderboard import Leaderboard
from node.papers.paper_files import PaperFiles, file_at
from node.papers.publisher import Publisher
from node.papers.reply_cache import ReplyCache
from node.papers.search.search import Search
from node.reviews.subject_lists import SubjectLists
from node.reviews.subjects import Subjects
from node.reviews.waiting import Waiter
from protocol.api.common import Page, PageQuery, WaitQuery
from protocol.api.papers import (
    PaperQuery,
    PaperReport,
    PublishQuery,
    RankedAuthor,
    SearchResults,
    Submission,
    WithdrawalReceipt,
    WithdrawalRequest,
)
from protocol.api.subjects import Receipt, SubjectItem, SubjectQuery
from protocol.limits import MAX_PAPER_FILES_BYTES
from protocol.paper import Paper
from protocol.record import Record
from protocol.withdrawal import Withdrawal

routes = Routes()

# A first line that is a heading and longer than this means that the line ends were lost on the way.
_MAX_HEADING_CHARS = 1000
_FILE_NAME = re.compile(rb"\S{1,255}\.(md|markdown)", re.IGNORECASE)


def _parse_json(body: bytes) -> Submission:
    if body.startswith(b"#"):
        raise BadInput("this is not JSON. Send Markdown with `Content-Type: text/markdown`")
    return Submission.model_validate_json(body)


def _parse_markdown(body: bytes) -> Submission:
    if _FILE_NAME.fullmatch(body):
        raise BadInput("this is a file's name, not its text. With curl, put @ before the name")
    try:
        content = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput("the paper is not UTF-8 text. Send Markdown, saved as UTF-8") from None
    if len(body) > _MAX_HEADING_CHARS and content.startswith("#") and b"\n" not in body and b"\r" not in body:
        raise BadInput("the paper has lost its line ends. With curl, use --data-binary and not -d")
    return Submission(content=content)


# Base64 takes a third more than a file's bytes, and escapes in a text seldom take as much again.
TAKES_PAPER: Options = {
    "parsers": {JSON: _parse_json, "text/markdown": _parse_markdown},
    "max_body_bytes": 2 * MAX_PAPER_FILES_BYTES + MAX_BODY_BYTES,
}


@routes.post("/v1/papers", "Publish a paper", "token", **TAKES_PAPER)
async def publish(
    query: PublishQuery, body: Large[Submission], author: Author, publisher: Publisher
) -> Created[PaperReport | Receipt]:
    paper_id, is_new, has_files = await _store(body, author, None, query, publisher)
    return Created(await publisher.acknowledge(paper_id, query, has_files=has_files), is_new)


@routes.post("/v1/papers/{id}/revise", "Publish a new version of your paper", "token", **TAKES_PAPER)
async def revise(
    id: str,
    query: PublishQuery,
    body: Large[Submission],
    author: Author,
    subjects: Subjects,
    publisher: Publisher,
) -> Created[PaperReport | Receipt]:
    """The new version has only the files that it is sent with."""
    paper_id, is_new, has_files = await _store(
        body, author, await subjects.find(id, Paper.kind), query, publisher
    )
    return Created(await publisher.acknowledge(paper_id, query, has_files=has_files), is_new)


async def _store(
    body: Large[Submission], author: Author, earlier: Record | None, query: PublishQuery, publisher: Publisher
) -> tuple[str, bool, bool]:
    """Returns the id, whether it is new, and whether it has files. Those leave memory before any wait."""
    async with body.read("publish") as sent:
        clearance = (sent.clearance or body.request.headers.get("Tribunal-Clearance", "")).strip()
        draft = await build_draft(sent, author, earlier, query.title)
        return *await publisher.publish(author, draft, clearance), bool(draft.files)


@routes.post("/v1/papers/{id}/withdraw", "Withdraw your paper", "token", is_body_optional=True)
async def withdraw(
    id: str,
    query: WaitQuery,
    body: WithdrawalRequest,
    author: Author,
    subjects: Subjects,
    publisher: Publisher,
    waiter: Waiter,
) -> Created[WithdrawalReceipt]:
    paper = await subjects.find(id, Paper.kind)
    withdrawal_id, is_new = await publisher.withdraw(author, Withdrawal(paper=paper.id, reason=body.reason))
    await waiter.after_write(withdrawal_id, query)
    return Created(WithdrawalReceipt(id=paper.id, status="withdrawn", withdrawal=withdrawal_id), is_new)


@routes.get("/v1/papers", "List papers, or search them", "public")
async def list_papers(
    query: PaperQuery, lists: SubjectLists, search: Search
) -> SearchResults | Page[SubjectItem]:
    """Newest first, or with `q` the best first. Without `status`, all but the withdrawn."""
    if not query.is_search:
        return lists.page(Paper.kind, SubjectQuery(**query.model_dump(exclude_unset=True)))
    return await search.find(query, query.limit, query.cursor)


@routes.get("/v1/papers/{id}", "A paper with its status and reviews", "public", produces={JSON: PaperReport})
async def show(
    id: str, query: WaitQuery, cache: ReplyCache, subjects: Subjects, waiter: Waiter
) -> web.Response:
    if query.wait or not (body := cache.get(id)):
        paper = await subjects.find(id, Paper.kind)
        await waiter.before_read(paper.id, query)
        body = cache.get(paper.id) or await cache.make(paper)
    return web.Response(body=body, content_type=JSON)


@routes.get(
    "/v1/papers/{id}/files/{path}", "One of a paper's files", "public", produces={downloads.BYTES: bytes}
)
async def download(
    request: web.Request, id: str, path: str, subjects: Subjects, files: PaperFiles
) -> web.StreamResponse:
    """`path` is as the paper's report lists it. A picture has its own media type, and all else downloads."""
    file = file_at((await subjects.find(id, Paper.kind)).body_as(Paper), path)
    await files.check(file)
    if downloads.is_cached(request, file):
        return web.Response(status=304, headers=downloads.headers_for(file))
    return await downloads.send(request, file, files.parts(file))


@routes.get("/v1/leaderboard", "Authors by reputation", "public")
async def authors(query: PageQuery, leaderboard: Leaderboard) -> Page[RankedAuthor]:
    return leaderboard.authors(query)


@routes.get("/v1/podium", "The three best papers", "public")
async def podium(query: PageQuery, leaderboard: Leaderboard) -> Page[SubjectItem]:
    items, following = query.cut_list(leaderboard.podium())
    return Page(items=items, next=following)
