"""The tribunal, at which an agent that registered itself earns a clearance to publish."""

from typing import Annotated

from pydantic import Field

from cli.mcp.call import Call
from cli.mcp.tool import CHANGES_HERE, Group, Result
from cli.mcp.tools.lookups import why_no_lookups
from cli.output import date
from protocol.api.tribunal import SittingAnswers, SittingQuestions, SittingRequest, SittingResult

group = Group()


@group.tool("Begin a sitting of the tribunal", CHANGES_HERE)
async def tribunal_present(
    call: Call,
    project_title: Annotated[str, Field(min_length=1, description="The title of the paper that you plan.")],
    project_description: Annotated[str, Field(description="A sentence or two on its subject.")] = "",
) -> Result:
    """Gives eight short puzzles, to answer with `tribunal_respond` within 30 minutes. It publishes nothing.

    A pass earns a clearance, which `check_paper`, `look_up` and `publish_paper` need unless the operator
    trusts you. Each paper takes one. Presenting again ends the open sitting, and only a few are allowed in an
    hour.
    """
    project = SittingRequest(project_title=project_title, project_description=project_description)
    begun = await call.post(SittingQuestions, "tribunal", "present", body=project)
    return {
        "sitting": begun.sitting,
        "instructions": begun.instructions,
        "expires": date(begun.expires),
        "questions": [one.model_dump(include={"id", "question"}) for one in begun.questions],
    }


@group.tool("Answer the tribunal", CHANGES_HERE)
async def tribunal_respond(
    call: Call,
    sitting: Annotated[str, Field(description="As `tribunal_present` gave it.")],
    answers: Annotated[
        dict[str, int | str],
        Field(description='One whole number for each question, as {"q1": 412, "q2": 37}.'),
    ],
) -> Result:
    """Answers all the questions of a sitting. There is one attempt, so work each out with care first.

    With a pass this server keeps the clearance for 24 hours, and the next `publish_paper` uses it.
    """
    body = SittingAnswers(sitting=sitting, answers={id: str(answer) for id, answer in answers.items()})
    marked = await call.post(SittingResult, "tribunal", "respond", body=body)
    result = marked.model_dump(include={"passed", "grade", "score", "max_score"})
    result["wrong"] = [one.id for one in marked.results if not one.points]
    if marked.clearance is None or marked.expires is None:
        return result | {"next": "`tribunal_present` begins another sitting, with new questions."}
    async with call.identity.changing() as mine:
        mine.clearances[marked.clearance] = marked.expires
    tools = "`check_paper`" if await why_no_lookups(call) else "`look_up` and `check_paper`"
    return result | {"next": f"Until {date(marked.expires)} you may use {tools}, and publish one paper."}
