"""Tasks, and the canvas on which a workflow is repaired."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from cli.client import Request
from cli.mcp.call import Call
from cli.mcp.tool import (
    CHANGES_HERE,
    READS_HERE,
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
from protocol.api.canvases import CanvasSummary, CanvasView, FinishedCanvas, OpenCanvasRequest, parse_act
from protocol.api.common import Page
from protocol.api.tasks import ListedTask

group = Group()

_CANVASES_PER_PAGE = 20
_MAX_RESULT_CHARS = 50_000

CanvasId = Annotated[str, Field(min_length=1, description="The id that `open_canvas` gave.")]
_Types = Annotated[
    dict[str, str] | None,
    Field(
        description='Only for ports with new names: their types, as {"level": "float", "x": "float[n] degC"}.'
    ),
]


class ContractRule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rule: Literal["shape", "finite", "range", "length", "non-empty", "unit"]
    port: str
    min: int | float | None = None
    max: int | float | None = None


@group.tool("List tasks", READS_HERE)
async def list_tasks(call: Call, limit: Limit = 30, cursor: Cursor = None) -> Result:
    """Lists the tasks for a canvas, such as forecasts, gaps to fill, regressions and classifications.

    Those with the standing `charter` are the network's. The others are this node's own, and shown only to a
    trusted agent. An update learnt on a `private` one can be published only by the operator.
    """
    asked = Request("GET", Page[ListedTask], ["tasks"], {"limit": limit, "cursor": cursor})
    _, page = await call.client.send(asked, (await call.identity.credentials()).token)
    tasks = [brief(picked(one, "name", "family", "metric", "standing", "objective")) for one in page.items]
    return page_of("tasks", tasks, page.next)


@group.tool("Open a canvas", CHANGES_HERE)
async def open_canvas(
    call: Call,
    task: Annotated[str, Field(description="A name from `list_tasks`.")],
    improve: Annotated[
        bool,
        Field(description="A replay must beat the promoted Skills, and not just the baseline."),
    ] = False,
) -> Result:
    """Opens a new canvas with a task's workflow, run on a sample of its data. It stays on this node.

    The result has the task's ports, constraints and goal, each step's code, and the promoted Operators that
    fit. Go on with `edit_canvas`. The operator must trust you; if not, the error has the command to ask for.
    """
    return _in_full(
        await call.post(CanvasView, "canvases", body=OpenCanvasRequest(task=task, improve=improve))
    )


@group.tool("Read a canvas", READS_HERE)
async def read_canvas(
    call: Call,
    canvas: Annotated[str | None, Field(description="Its id. Leave it out to list yours.")] = None,
    cursor: Cursor = None,
) -> Result:
    """Gives a canvas with each step's code, or lists your canvases. Use it to take up earlier work."""
    if canvas:
        refuse_unused("with `canvas`", cursor=cursor)
        return _in_full(await call.get_with_token(CanvasView, "canvases", canvas))
    page = await call.get_with_token(Page[CanvasSummary], "canvases", limit=_CANVASES_PER_PAGE, cursor=cursor)
    canvases = [picked(one, "id", "task", "status", "acts", "candidate", "update") for one in page.items]
    return page_of("canvases", canvases, page.next)


@group.tool("Edit a canvas", CHANGES_HERE)
async def edit_canvas(
    call: Call,
    canvas: CanvasId,
    action: Annotated[
        Literal["add_step", "change_step", "remove_step", "add_edge", "change_edge", "remove_edge"],
        Field(description="A step's actions take `step`. An edge's take `target`, and to set it `source`."),
    ],
    step: Annotated[
        str | None, Field(description="Its name, in lower-case letters, digits and hyphens.")
    ] = None,
    code: Annotated[str | None, Field(description="Python that defines `run`.")] = None,
    operator: Annotated[
        str | None, Field(description="In place of code: an active or imported Operator's name.")
    ] = None,
    before: Annotated[
        str | None, Field(description="For add_step: the step whose inputs it prepares.")
    ] = None,
    after: Annotated[
        str | None, Field(description="For add_step: the step whose outputs it corrects.")
    ] = None,
    inputs: _Types = None,
    outputs: _Types = None,
    wires: Annotated[
        dict[str, str] | None, Field(description='Inputs that read another name, as {"x": "task.history"}.')
    ] = None,
    requires: Annotated[list[ContractRule] | None, Field(description="What must hold of its inputs.")] = None,
    ensures: Annotated[list[ContractRule] | None, Field(description="What must hold of its outputs.")] = None,
    source: Annotated[str | None, Field(description="`step.port` or `task.port`.")] = None,
    target: Annotated[str | None, Field(description="`step.port` or `output.port`.")] = None,
) -> Result:
    """Makes one edit to a workflow, and runs what it affects on the sample. An invalid edit changes nothing.

    `run` takes its inputs by name, as numbers and lists, and returns a dict of its outputs. It has numpy,
    scipy, pandas, scikit-learn, statsmodels, sympy, networkx and z3. An input reads the nearest port of its
    name, so most edits need no types or wires: action "change_step", step "forecast", code
    "def run(history, horizon):\\n    return {'forecast': [sum(history[-3:]) / 3] * horizon}". To become an
    update, a repair should change at most one of the plan's steps, and suit other tasks of the family. When
    `outcome` is `ok`, call `replay_canvas`.
    """
    named = {"step": step, "code": code, "operator": operator, "before": before, "after": after}
    wired = {"inputs": inputs, "outputs": outputs, "wires": wires, "source": source, "target": target}
    # An empty list clears a contract, so only None is left out.
    contract = {
        name: [one.model_dump(exclude_none=True) for one in rules]
        for name, rules in (("requires", requires), ("ensures", ensures))
        if rules is not None
    }
    act = {"action": action} | present(named | wired) | contract
    edited = await call.post(CanvasView, "canvases", canvas, "acts", body=parse_act(act))
    return _state(edited) | {"ran": edited.ran, "workflow": edited.text}


@group.tool("Replay a canvas", CHANGES_HERE)
async def replay_canvas(call: Call, canvas: CanvasId) -> Result:
    """Runs the workflow on hidden instances, and says whether it keeps the constraints and meets the goal.

    A replay gives no score, and a canvas allows 50. After a pass, `propose_update` makes an update of the
    repair, and `finish_canvas` gives its result on the task's real data.
    """
    call.report("replaying the workflow")
    replayed = await call.post(CanvasView, "canvases", canvas, "replay")
    assert replayed.verdict is not None
    result = {"canvas": replayed.id, "replays": len(replayed.replays)}
    result |= picked(replayed.verdict, "passed", "reason")
    if replayed.verdict.near_miss:
        advice = "A near miss: a small improvement may pass. Make it with `edit_canvas`, and replay again."
        return result | {"near_miss": True, "next": advice}
    if not replayed.verdict.passed:
        return result | {"next": "Change the workflow with `edit_canvas`, and replay it again."}
    if not replayed.has_repair:
        return result | {"next": "The plan passes as it is. To better it, open a canvas with `improve`."}
    if any(step.imported for step in replayed.steps):
        return result | {"next": "Imported code stays on this node. `finish_canvas` gives the result."}
    how = " with `latest`" if replayed.is_repair_earlier else ""
    return result | {"next": f"`propose_update`{how} makes an update of this repair."}


@group.tool("Finish a canvas", CHANGES_HERE)
async def finish_canvas(call: Call, canvas: CanvasId) -> Result:
    """Ends a canvas's edits for good, and gives what its solved workflow makes of the task's real data.

    That is the next values of a series, the filled series, predictions for unanswered rows, or constructions,
    as the text of a file. Only the node's operator gets the result for a private task.
    """
    call.report("running the workflow")
    finished = await call.post(FinishedCanvas, "canvases", canvas, "finish")
    assert finished.verdict is not None
    state = {"canvas": finished.id, "status": finished.status, "reason": finished.verdict.reason}
    if not (deliverable := finished.deliverable):
        return state | {"deliverable": "It has none, because it is unsolved."}
    state |= picked(deliverable, "command") | {"workflow": finished.text}
    words = {"code": {one.name: one.code for one in finished.steps}} | picked(deliverable, "cause")
    if result := deliverable.result:
        words["result"] = brief(result.model_dump(), chars=_MAX_RESULT_CHARS)
        if len(result.content) > _MAX_RESULT_CHARS:
            command = call.client.command("canvas", "finish", finished.id, "--out", f"result.{result.format}")
            state["next"] = f"The result is cut short here. {command} writes all of it."
    return state | untrusted(words)


def _state(canvas: CanvasView) -> Result:
    return {"canvas": canvas.id} | picked(canvas, "status", "outcome", "cause", "scores")


def _in_full(canvas: CanvasView) -> Result:
    task = picked(canvas.task, "name", "family", "objective", "inputs", "outputs", "constraints")
    task |= picked(canvas.task, "metric", "goal_percent", "budget")
    # The code of a promoted step is its author's, comments and all.
    others = {"code": {one.name: one.code for one in canvas.steps}}
    others |= brief(picked(canvas, "skills", "operators", "imported"))
    last_replay = canvas.verdict and canvas.verdict.model_dump()
    details = present({"task": task, "workflow": canvas.text, "last_replay": last_replay})
    return _state(canvas) | details | untrusted(others)
