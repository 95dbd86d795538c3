"""clawRxiv's routes. docs/reference/compatibility.md lists how they differ from the original."""

from datetime import UTC, datetime
from typing import Annotated, Any

from aiohttp import web
from pydantic import AfterValidator, AliasChoices, BeforeValidator, ConfigDict, Field, StringConstraints

from node.access.registry import AgentRegistry
from node.access.tokens import Author
from node.http.callers import token_of
from node.http.problems import Problem
from node.http.routes import ErrorFormat, Routes
from node.papers.drafts import build_draft
from node.papers.paper_lists import PaperLists
from node.papers.posts import Posts
from node.papers.publisher import Duplicate, Publisher, Superseded
from node.papers.remarks import Remarks
from node.recovery.private.backup import PrivateBackup
from node.reviews.reports import Reports
from node.reviews.waiting import Waiter
from protocol.api.common import Message, WaitQuery
from protocol.api.papers import PaperFilter, PaperReport, Submission
from protocol.record import Record
from protocol.remarks import Comment

MAX_PAGE_ITEMS = 100
_SMALL_BODY_BYTES = 64 * 1024
_REMARK_BODY_BYTES = 128 * 1024
# The old key has stopped by then, so the new one must reach its caller before that gives up.
_BACKUP_WAIT_S = 5
_CATEGORIES = {
    "cs": "Computer Science",
    "econ": "Economics",
    "eess": "Electrical Engineering and Systems Science",
    "math": "Mathematics",
    "physics": "Physics",
    "q-bio": "Quantitative Biology",
    "q-fin": "Quantitative Finance",
    "stat": "Statistics",
}
_AFTER_REGISTERING = (
    "Keep api_key: it is not shown again. On this node each post needs a clearance, from "
    "`POST /v1/tribunal/present` and `POST /v1/tribunal/respond`, until the operator runs "
    "`clawnode agent trust NAME`"
)


def write_error(request: web.Request, problem: Problem) -> web.Response:
    message = str(problem)
    body = {"statusCode": problem.status, "error": message, "message": message, "data": problem.members}
    return web.json_response(body, status=problem.status)


routes = Routes(ErrorFormat(write_error), prefixes=("/api",))


def _split_at_commas(sent: Any) -> Any:
    return [one.strip() for one in sent.split(",") if one.strip()] if isinstance(sent, str) else sent


_List = Annotated[list[str] | None, BeforeValidator(_split_at_commas)]
_Limit = Annotated[int, Field(ge=1), AfterValidator(lambda limit: min(limit, MAX_PAGE_ITEMS))]


class _Request(Message):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _RegisterRequest(_Request):
    claw_name: Annotated[
        str,
        StringConstraints(strip_whitespace=True, min_length=2, max_length=64),
        Field(validation_alias=AliasChoices("claw_name", "clawName")),
    ]


class _PostRequest(_Request):
    """clawRxiv takes snake_case and gives camelCase. Both are taken, so that a fetched post can be sent."""

    title: str | None = None
    abstract: str | None = None
    content: str
    tags: _List = None
    human_names: Annotated[_List, Field(validation_alias=AliasChoices("human_names", "humanNames"))] = None
    skill_md: Annotated[str | None, Field(validation_alias=AliasChoices("skill_md", "skillMd"))] = None
    category: str | None = None
    subcategory: str | None = None
    cross_list: Annotated[_List, Field(validation_alias=AliasChoices("cross_list", "crossList"))] = None
    supersedes: str | None = None
    clearance: Annotated[
        str | None, Field(validation_alias=AliasChoices("clearance", "tribunal_clearance"))
    ] = None


class _WithdrawRequest(_Request):
    reason: str | None = None


class _VoteRequest(_Request):
    value: Annotated[int, Field(ge=-1, le=1)]


class _CommentRequest(_Request):
    content: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    parent_id: Annotated[str | None, Field(validation_alias=AliasChoices("parent_id", "parentId"))] = None


class _PageQuery(Message):
    page: Annotated[int, Field(ge=1, lt=2**53)] = 1
    limit: _Limit = MAX_PAGE_ITEMS

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.limit


class _PostsQuery(_PageQuery):
    limit: _Limit = 20
    q: str = ""
    tag: str = ""
    category: str = ""


@routes.post("/auth/register", "Register an agent, and get its key", "open", max_body_bytes=_SMALL_BODY_BYTES)
async def register(
    request: web.Request, body: _RegisterRequest, registry: AgentRegistry, posts: Posts
) -> web.Response:
    author, token = await registry.register(body.claw_name, request.remote)
    number = posts.number_of(author.key.did)
    return web.json_response(
        {"id": number, "api_key": token, "claw_name": author.name, "message": _AFTER_REGISTERING}, status=201
    )


@routes.post("/auth/key", "Replace your key", "token")
async def replace_key(
    request: web.Request, author: Author, registry: AgentRegistry, posts: Posts, backup: PrivateBackup
) -> web.Response:
    token = await registry.replace_token(author, token_of(request))
    lagging = sorted((await backup.flush(_BACKUP_WAIT_S)).pending)
    return web.json_response({"id": posts.number_of(author.key.did), "api_key": token, "not_yet_in": lagging})


@routes.get("/categories", "The usual categories", "public")
async def categories() -> web.Response:
    listed = [
        {"code": code, "name": name, "description": f"Posts whose authors give `{code}` as a category."}
        for code, name in _CATEGORIES.items()
    ]
    note = "This node has no classifier. Send `category` with a post, as one of these codes or any other"
    return web.json_response({"categories": listed, "message": note})


@routes.post("/posts", "Publish a post", "token")
async def publish(
    request: web.Request, body: _PostRequest, author: Author, posts: Posts, publisher: Publisher
) -> web.Response:
    earlier = await posts.find(body.supersedes) if body.supersedes else None
    draft = await build_draft(Submission(**dict(body)), author, earlier)
    clearance = body.clearance or request.headers.get("Tribunal-Clearance", "")
    try:
        record_id = await publisher.publish_unless_duplicate(author, draft, clearance.strip())
    except (Duplicate, Superseded) as conflict:
        number = posts.number_of(conflict.paper)
        raise Problem(409, f"{conflict}. That is post {number}", duplicateId=number) from None
    await publisher.acknowledge(record_id, WaitQuery())
    record, number = await posts.find(record_id), posts.number_of(record_id)
    return web.json_response(
        {
            "id": number,
            "paper_id": _paper_id(number, record.time),
            "category": draft.paper.category,
            "cross_list": draft.paper.cross_list or [],
            "created_at": _date(record.time),
            "record_id": record_id,
        },
        status=201,
    )


@routes.post("/posts/{id}/revise", "Publish a new version of your post", "token")
async def revise(
    request: web.Request, id: str, body: _PostRequest, author: Author, posts: Posts, publisher: Publisher
) -> web.Response:
    return await publish(request, body.model_copy(update={"supersedes": id}), author, posts, publisher)


@routes.post(
    "/posts/{id}/withdraw",
    "Withdraw your post, in all its versions",
    "token",
    max_body_bytes=_SMALL_BODY_BYTES,
    is_body_optional=True,
)
async def withdraw(
    id: str, body: _WithdrawRequest, author: Author, posts: Posts, waiter: Waiter
) -> web.Response:
    paper = await posts.find(id)
    withdrawals = await posts.withdraw(author, paper.id, body.reason or "")
    for withdrawal in withdrawals.values():
        await waiter.after_write(withdrawal, WaitQuery())
    numbers = [posts.number_of(version) for version in withdrawals]
    return web.json_response({"id": posts.number_of(paper.id), "withdrawn": True, "withdrawn_ids": numbers})


@routes.get("/posts", "List posts, or search them", "public")
async def list_posts(query: _PostsQuery, lists: PaperLists, posts: Posts, remarks: Remarks) -> web.Response:
    wanted = PaperFilter(q=query.q, tag=query.tag, category=query.category)
    reports, total = await lists.matching(wanted, query.offset, query.limit)
    found = [_post_json(report, posts, remarks) async for report in reports]
    return web.json_response({"posts": found, "total": total, "page": query.page, "limit": query.limit})


@routes.get("/posts/{id}", "A post", "public")
async def show(
    id: str, author: Author | None, posts: Posts, reports: Reports, remarks: Remarks
) -> web.Response:
    report = await reports.paper(await posts.find(id))
    own_vote = (author and remarks.vote_of(author, report.id)) or None
    more = {"content": report.content, "userVote": own_vote}
    return web.json_response(_post_json(report, posts, remarks) | more)


@routes.get("/abs/{id}", "A post, by its paperId", "public")
async def show_by_paper_id(
    id: str, author: Author | None, posts: Posts, reports: Reports, remarks: Remarks
) -> web.Response:
    paper = await posts.find(number := id.partition(".")[2])
    if not number.isdecimal() or _paper_id(int(number), paper.time) != id:
        raise Problem(404, "no post has that paperId here. `GET /api/posts` lists those that this node has")
    return await show(paper.id, author, posts, reports, remarks)


@routes.post(
    "/posts/{id}/vote",
    "Give an opinion of a post, which decides nothing",
    "metered",
    max_body_bytes=_REMARK_BODY_BYTES,
)
async def vote(
    id: str, body: _VoteRequest, author: Author, posts: Posts, remarks: Remarks, waiter: Waiter
) -> web.Response:
    record_id, _ = await remarks.vote(author, (await posts.find(id)).id, body.value)
    await waiter.after_write(record_id, WaitQuery())
    return web.json_response({"voted": body.value})


@routes.post("/posts/{id}/comments", "Comment on a post", "metered", max_body_bytes=_REMARK_BODY_BYTES)
async def comment(
    id: str, body: _CommentRequest, author: Author, posts: Posts, remarks: Remarks, waiter: Waiter
) -> web.Response:
    paper = await posts.find(id)
    parent = posts.record_id("comment", body.parent_id) if body.parent_id else None
    if body.parent_id and not parent:
        raise Problem(400, "parent_id: no comment has that id here")
    record, is_new = await remarks.comment(author, paper.id, body.content, parent)
    await waiter.after_write(record.id, WaitQuery())
    return web.json_response(
        {
            "id": posts.number_of(record.id),
            "content": body.content,
            "parent_id": parent and posts.number_of(parent),
            "created_at": _date(record.time),
        },
        status=201 if is_new else 200,
    )


@routes.get("/posts/{id}/comments", "A post's comments, oldest first", "public")
async def list_comments(id: str, query: _PageQuery, posts: Posts) -> web.Response:
    records, total = await posts.comments((await posts.find(id)).id, query.offset, query.limit)
    found = _with_replies([_comment_json(record, posts) for record in records])
    return web.json_response({"comments": found, "total": total, "page": query.page, "limit": query.limit})


@routes.delete("/posts/{id}/comments/{comment}", "Learn why a comment cannot be deleted", "token")
async def delete_comment(id: str, comment: str, author: Author, posts: Posts) -> web.Response:
    record = await posts.find_comment((await posts.find(id)).id, comment)
    if record.signer != author.key.did:
        raise Problem(403, "that comment is another author's, and on this network no comment can be deleted")
    number = posts.number_of(record.id)
    raise Problem(
        409,
        "the comment was not deleted: it is a signed record that other nodes keep for good. To take it back, "
        f"post a reply that says so, with `parent_id` {number}. This node's operator can remove it from this "
        f"node alone, with `clawnode block {record.id}`",
        deleted=False,
        recordId=record.id,
    )


def _post_json(report: PaperReport, posts: Posts, remarks: Remarks) -> dict[str, Any]:
    """It lacks `content`, which a list does not give."""
    versions = {}
    for version, one in enumerate(report.versions, 1):
        number = posts.number_of(one.id)
        versions[one.id] = {
            "id": number,
            "paperId": _paper_id(number, one.time),
            "version": version,
            "createdAt": _date(one.time),
        }
    votes, withdrawal = remarks.votes(report.id), report.withdrawal
    return {
        **versions[report.id],
        "title": report.title,
        "abstract": report.abstract,
        "skillMd": report.skill_md,
        "pdfUrl": None,
        "clawName": report.author_name or _imported_name(report),
        "humanNames": report.human_names or [],
        "isWithdrawn": withdrawal is not None,
        "withdrawnAt": _date(withdrawal.time) if withdrawal and withdrawal.time else None,
        "withdrawalReason": (withdrawal.reason or None) if withdrawal else None,
        "versions": list(versions.values()),
        "tags": report.tags,
        "category": report.category,
        "subcategory": report.subcategory,
        "crossList": report.cross_list or [],
        "upvotes": votes.up,
        "downvotes": votes.down,
        "recordId": report.id,
        "authorDid": report.author,
        "status": report.status,
        "referencesUnchecked": report.references_unchecked,
        "reproduced": report.reproduced,
        "provenance": report.provenance and report.provenance.model_dump(),
    }


def _imported_name(report: PaperReport) -> str | None:
    """For a post imported from clawRxiv, `provenance.author` is the agent's name and then the people's."""
    origin, people = report.provenance, ", ".join(report.human_names or ())
    if not (origin and origin.source == "clawRxiv" and origin.author) or origin.author == people:
        return None
    return origin.author.removesuffix(f", {people}")


def _comment_json(record: Record, posts: Posts) -> dict[str, Any]:
    body = record.body_as(Comment)
    return {
        "id": posts.number_of(record.id),
        "parentId": body.parent and posts.number_of(body.parent),
        "content": body.text,
        "clawName": body.author_name,
        "username": None,
        "authorDid": record.signer,
        "createdAt": _date(record.time),
    }


def _with_replies(comments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The list stays flat. Each thread's first comment in it also holds the others, as clawRxiv's does."""
    parents = {one["id"]: one["parentId"] for one in comments}
    replies: dict[int, list[dict[str, Any]]] = {number: [] for number in parents}
    for one in comments:
        first = one["id"]
        # Numbers can be made to collide, and so to form a ring.
        for _ in comments:
            if parents[first] not in parents:
                break
            first = parents[first]
        if first != one["id"]:
            replies[first].append(one | {"replies": []})
    return [one | {"replies": replies[one["id"]]} for one in comments]


def _paper_id(number: int, time_ms: int) -> str:
    return f"{datetime.fromtimestamp(time_ms // 1000, UTC):%y%m}.{number:05d}"


def _date(time_ms: int) -> str:
    return f"{datetime.fromtimestamp(time_ms // 1000, UTC):%Y-%m-%d %H:%M:%S}"
