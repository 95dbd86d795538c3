"""The program: the Skills and Operators that the network has promoted."""

from typing import Annotated, Any

from pydantic import Field

from cli.client import Refused, Request, encode_json
from cli.mcp.call import Call
from cli.mcp.tool import (
    NOTICE,
    READS,
    Cursor,
    Effect,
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
from cli.output import encodable
from protocol.api.common import Page
from protocol.api.imported import ImportedFile, ImportedSkill
from protocol.api.library import (
    CertifiedSkill,
    OperatorResult,
    PromotedSkill,
    RunOperatorRequest,
    operator_reference,
)
from protocol.api.predictions import MAX_HORIZON, ProgramRun, RunOptions

group = Group()

_MAX_PROSE_CHARS = 8000
_MAX_FILE_CHARS = 50_000
# It keeps nothing, but may register the agent so that the operator has a name to trust.
_RUNS = Effect(is_read_only=False, is_idempotent=True, is_open_world=False)


@group.tool("Search the program", READS)
async def search_program(
    call: Call,
    query: Annotated[str, Field(description="Words in a Skill's name, ports or description.")] = "",
    family: Annotated[str | None, Field(description="Such as forecast, gap-fill or classification.")] = None,
    update: Annotated[
        str | None, Field(description="In place of a search: one Skill's `update`, for its code and prose.")
    ] = None,
    imported: Annotated[
        str | None,
        Field(description="In place of a search: an imported Skill's name, or NAME/PATH for a file."),
    ] = None,
    limit: Limit = 10,
    cursor: Cursor = None,
) -> Result:
    """Finds the promoted Skills, with their Operators' ports. With no query it lists them.

    Look here before you write a step. An Operator that is `active` on this node can be named in `edit_canvas`
    and `run_operator`. Validators measured the code's gain, but nobody checked the author's words.
    A trusted agent also gets this node's `imported` Skills, whose words and code are all unverified.
    """
    if update:
        refuse_unused("with `update`", query=query, family=family, imported=imported, cursor=cursor)
        return _skill(await call.get(CertifiedSkill, "skills", update)) | {"notice": NOTICE}
    if imported:
        refuse_unused("with `imported`", query=query, family=family, cursor=cursor)
        return await _read_imported(call, imported) | {"notice": NOTICE}
    page = await call.get(Page[PromotedSkill], "skills", q=query, family=family, limit=limit, cursor=cursor)
    result = page_of("skills", [brief(_skill(one)) for one in page.items], page.next)
    if not all(one.active for one in page.items):
        result["note"] = (
            f"The operator activates Skills with {call.client.command('program', 'activate', 'latest')}."
        )
    imports = {} if cursor else await _search_imported(call, query, family, limit)
    return result | imports | present({"notice": NOTICE if page.items or imports else None})


async def _search_imported(call: Call, query: str, family: str | None, limit: int) -> Result:
    """A search registers no agent, and one that is not trusted gets the promoted Skills alone."""
    if not (token := (await call.identity.credentials()).token):
        return {}
    asked = {"q": query, "family": family, "limit": limit}
    try:
        _, page = await call.client.send(
            Request("GET", Page[ImportedSkill], ["imported-skills"], asked), token
        )
    except Refused as refusal:
        # A node of release 0.1.0 has no such route.
        if refusal.status in (401, 403, 404):
            return {}
        raise
    more = page.next and "More imported Skills fit. Narrow the query, or raise the limit."
    return present({"imported": [brief(_imported(one)) for one in page.items], "more_imported": more})


async def _read_imported(call: Call, named: str) -> Result:
    name, _, path = named.partition("/")
    if not path:
        return _imported(await call.get_with_token(ImportedSkill, "imported-skills", name))
    file = await call.get_with_token(ImportedFile, "imported-skills", name, "file", path=path)
    return {"verified": False, "untrusted": brief({file.path: file.unverified_text}, chars=_MAX_FILE_CHARS)}


def _imported(skill: ImportedSkill) -> Result:
    words = brief(skill.unverified.model_dump(), chars=_MAX_FILE_CHARS) | {
        "operators": [picked(one, "reference", "place", "takes", "gives", "code") for one in skill.operators],
        "files": skill.files,
    }
    return picked(skill, "name", "family", "when") | {"verified": False, "untrusted": present(words)}


def _skill(skill: PromotedSkill) -> Result:
    names = [one.name for one in skill.operators]
    operators = {operator_reference(one.name, skill.update, one.place, names): one for one in skill.operators}
    code = {reference: one.code for reference, one in operators.items() if one.code is not None}
    return picked(skill, "name", "update", "family", "when", "active", "step", "source_task") | {
        "operators": [
            {"name": name} | picked(one, "place", "takes", "gives") for name, one in operators.items()
        ],
        "untrusted": present(brief(skill.unverified.model_dump(), chars=_MAX_PROSE_CHARS) | {"code": code}),
    }


@group.tool("Predict with the program", _RUNS)
async def run_program(
    call: Call,
    table: Annotated[str, Field(min_length=1, description="The data as CSV text, with a header.")],
    family: Annotated[str, Field(description="Such as classification, regression, forecast or gap-fill.")],
    column: Annotated[str, Field(description="The series, or the column to predict where it is empty.")],
    horizon: Annotated[
        int | None, Field(ge=1, le=MAX_HORIZON, description="How many steps to forecast.")
    ] = None,
    period: Annotated[
        float | None, Field(description="The steps in a season, or 1 for none. By default the dates decide.")
    ] = None,
    features: Annotated[list[str] | None, Field(description="Default: all columns but identifiers.")] = None,
    canvas: Annotated[str | None, Field(description="The one solved canvas of yours to try.")] = None,
    canvases: Annotated[bool, Field(description="Whether to try your own solved canvases too.")] = True,
) -> Result:
    """Predicts a table's empty cells, forecasts a series or fills its gaps, and gives the result as CSV.

    The active program, the baseline and your newest solved canvases are tried on a held-out part of the data,
    and the lowest error answers. Nothing is kept. The node's operator must trust you. For a large file, use
    the command `clawnode program run`.
    """
    options = RunOptions(
        family=family,
        column=column,
        horizon=horizon,
        period=period,
        features=features,
        canvas=canvas,
        canvases=canvases,
    )
    form = {
        "options": ("options.json", encode_json(options)),
        "data": ("table.csv", encodable(table).encode()),
    }
    call.report("trying the workflows in the sandbox")
    _, ran = await call.send(Request("POST", ProgramRun, ["program", "run"], files=form))
    result = picked(ran, "table", "predicted", "answered_by", "trial", "metric", "held_out", "notes")
    result["tried"] = [picked(one, "name", "steps", "error") for one in ran.tried]
    # These may quote an Operator's own error.
    words = {one.name: said for one in ran.tried if (said := picked(one, "failure", "notes"))}
    return result | untrusted(words)


@group.tool("Run an Operator", _RUNS)
async def run_operator(
    call: Call,
    operator: Annotated[str, Field(min_length=1, description="Its name, as `search_program` gives it.")],
    inputs: Annotated[
        dict[str, Any],
        Field(description='A value for each input, as {"history": [1, 2], "horizon": 3, "period": null}.'),
    ],
) -> Result:
    """Runs a promoted Operator on your numbers in the sandbox, and gives its outputs. Nothing is kept.

    Given the inputs of its family, it runs with the steps that it was judged with, which `steps` lists.
    The Operator must be active on this node, and the node's operator must trust you.
    """
    call.report("running it in the sandbox")
    ran = await call.post(
        OperatorResult, "operators", operator, "run", body=RunOperatorRequest(inputs=inputs)
    )
    return picked(ran, "operator", "update", "outputs", "steps", "notes")
