"""Checking and reproducing a paper, and checking references, proofs, code or data. Nothing is stored."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TypeVar

from aiohttp import web

from node.access.tokens import Author
from node.http.problems import problem_for
from node.http.requests import Large
from node.http.routes import JSON, Options, Routes
from node.http.v1.papers import TAKES_PAPER
from node.papers.drafts import build_draft, decoded_files
from node.papers.dry_runs import DryRuns
from node.reviews.examiners import OnProgress
from node.reviews.subjects import Subjects
from node.updates.table_reader import TableReader
from protocol.api.checks import (
    CheckQuery,
    CheckReport,
    CodeRequest,
    CodeResult,
    Measurement,
    MeasureRequest,
    ProofResult,
    ReferenceResults,
    ReferencesRequest,
    ReproductionReport,
)
from protocol.api.papers import Submission
from protocol.api.tables import TablesRequest, TidyTables
from protocol.limits import MAX_RECORD_BYTES
from protocol.paper import Paper

R = TypeVar("R", bound=ReproductionReport)

routes = Routes()

_NDJSON = "application/x-ndjson"
_PROGRESS_INTERVAL_S = 0.25
_TAKES_CODE: Options = {
    "parsers": {
        JSON: CodeRequest.model_validate_json,
        "text/plain": lambda body: CodeRequest.model_validate({"code": body}),
    },
    "max_body_bytes": MAX_RECORD_BYTES,
}
_TAKES_FILES: Options = {"max_body_bytes": TAKES_PAPER["max_body_bytes"]}
_TAKES_PAPER: Options = TAKES_PAPER | {"produces": {_NDJSON: str}}


@routes.post("/v1/references/check", "Look references up", "metered", max_body_bytes=2 * MAX_RECORD_BYTES)
async def check_references(body: ReferencesRequest, dry_runs: DryRuns) -> ReferenceResults:
    return ReferenceResults(results=await dry_runs.references(body.references))


@routes.post("/v1/proofs/check", "Compile Lean in the sandbox", "metered", **_TAKES_CODE)
async def check_proof(body: CodeRequest, dry_runs: DryRuns) -> ProofResult:
    return await dry_runs.proof(body.code)


@routes.post("/v1/code/check", "Run Python in the sandbox", "metered", **_TAKES_CODE)
async def check_code(body: CodeRequest, dry_runs: DryRuns) -> CodeResult:
    return await dry_runs.code(body.code)


@routes.post("/v1/code/measure", "Run a script on data, and rule on its numbers", "trusted", **_TAKES_FILES)
async def measure(body: Large[MeasureRequest], dry_runs: DryRuns) -> Measurement:
    async with body.read("check") as sent:
        return await dry_runs.measure(sent)


@routes.post("/v1/tables/read", "Rewrite data files as plain CSV", "trusted", **_TAKES_FILES)
async def read_tables(body: Large[TablesRequest], reader: TableReader) -> TidyTables:
    async with body.read("check") as sent:
        return await reader.read(await asyncio.to_thread(decoded_files, sent.files))


@routes.post("/v1/check", "Review a paper without publishing it", "metered", **_TAKES_PAPER)
async def check_paper(
    request: web.Request, query: CheckQuery, body: Large[Submission], author: Author, dry_runs: DryRuns
) -> CheckReport | web.StreamResponse:
    async with body.read("check") as sent:
        draft = await build_draft(sent, author, None, query.title, needs_title=False)
        return await _with_progress(request, partial(dry_runs.paper, author, draft, offline=query.offline))


@routes.post("/v1/papers/{id}/check", "Review a new version without publishing it", "metered", **_TAKES_PAPER)
async def check_revision(
    request: web.Request,
    id: str,
    query: CheckQuery,
    body: Large[Submission],
    author: Author,
    subjects: Subjects,
    dry_runs: DryRuns,
) -> CheckReport | web.StreamResponse:
    async with body.read("check") as sent:
        draft = await build_draft(sent, author, await subjects.find(id, Paper.kind), query.title)
        return await _with_progress(request, partial(dry_runs.paper, author, draft, offline=query.offline))


@routes.post(
    "/v1/papers/{id}/reproduce", "Run a paper here, and check its numbers", "metered", produces={_NDJSON: str}
)
async def reproduce(
    request: web.Request, id: str, author: Author, subjects: Subjects, dry_runs: DryRuns
) -> ReproductionReport | web.StreamResponse:
    paper = (await subjects.find(id, Paper.kind)).body_as(Paper)
    return await _with_progress(request, partial(dry_runs.reproduce, author, paper))


async def _with_progress(
    request: web.Request, work: Callable[[OnProgress], Coroutine[None, None, R]]
) -> R | web.StreamResponse:
    """A caller that accepts NDJSON gets lines of `{progress}`, and then one of `{result}` or `{problem}`."""
    if _NDJSON not in request.headers.get("Accept", ""):
        return await work(lambda _: None)
    steps = [""]
    response = web.StreamResponse(headers={"Content-Type": _NDJSON})
    await response.prepare(request)
    check = asyncio.create_task(work(steps.append))
    try:
        while not (await asyncio.wait([check], timeout=_PROGRESS_INTERVAL_S))[0]:
            await response.write(json.dumps({"progress": steps[-1]}).encode() + b"\n")
        if isinstance(error := check.exception(), Exception):
            await response.write(
                json.dumps({"problem": problem_for(request, error).document}).encode() + b"\n"
            )
        else:
            await response.write(b'{"result": %b}\n' % check.result().model_dump_json().encode())
    except ConnectionError:
        pass
    finally:
        # The check stops when the caller leaves.
        check.cancel()
    return response
