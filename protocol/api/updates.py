"""`/v1/updates`: publishing an update, or the seeds. `subjects` has the list and the report."""

from typing import Annotated, Literal, Self

from pydantic import Field

from protocol.api.common import ClosedMessage, Message
from protocol.api.subjects import Receipt, UpdateReport
from protocol.review import GateJudgement, Verdict


class PublishOptions(Message):
    force: bool = Field(False, description="Publish without trying the gate on this node first.")
    publish_data: bool = Field(False, description="Consent to make the source task's data public for good.")


class ProposeRequest(PublishOptions):
    files: dict[str, str] = Field(description="The text of each file of an update folder, by its name.")


class GateResult(Message):
    """What a node found before it published an update, or refused to."""

    gate: GateJudgement | None = Field(description="This node's own run of the gate. Null if it was skipped.")
    notes: list[str] = Field(
        default=[], description="What was read from a folder's table, and what was left out."
    )


class UpdateReceipt(GateResult, Receipt):
    """The reply to publishing an update."""


class PublishedUpdateReport(GateResult, UpdateReport):
    """The reply to publishing an update with `wait=verdict`."""


class RepeatRequest(ClosedMessage):
    validator: Annotated[str, Field(max_length=200)] = Field(
        "", description="The key whose review to repeat, or its start. The default is the latest review."
    )


class RepeatedGate(Message):
    """This node's run of the gate, with the seed and on the basis of one validator's review."""

    validator: str
    verdict: Verdict = Field(description="That validator's.")
    gate: GateJudgement
    agrees: bool | None = Field(
        description="Whether the verdict and the mean gain came again. Null if this node could not check."
    )


class SeedRequest(ClosedMessage):
    families: list[Annotated[str, Field(max_length=64)]] = Field(
        default=[], max_length=64, description="The families to seed. If it is empty, all are."
    )
    again: bool = Field(False, description="Propose a seed again if the validators have rejected it.")


class SeedOutcome(Message):
    """What became of one update that ships with the node."""

    family: str
    name: str
    outcome: Literal[
        "promoted", "already there", "waiting", "rejected", "reverted", "skipped", "not proposed"
    ] = Field(description="`skipped` if the charter cannot take it, and `not proposed` after a fault here.")
    update: str | None = Field(default=None, description="Its id, if any node has published it.")
    is_new: bool = Field(default=False, description="Whether this request published it.")
    reasons: list[str] = []

    @classmethod
    def of(cls, report: UpdateReport, *, is_new: bool) -> Self:
        known = {"family": report.family, "name": report.name, "update": report.id, "is_new": is_new}
        if report.status in ("promoted", "rejected"):
            verdict = "accept" if report.status == "promoted" else "reject"
            reasons = next((one.reasons for one in report.reviews if one.verdict == verdict), [])
        elif report.status == "reverted":
            reasons = ["a motion took it out of the program"]
        else:
            awaited = [f"{one.validator}: {one.reason}" for one in report.waiting_for]
            return cls.model_validate(known | {"outcome": "waiting", "reasons": awaited})
        return cls.model_validate(known | {"outcome": report.status, "reasons": reasons})


class SeedReport(Message):
    seeds: list[SeedOutcome]
