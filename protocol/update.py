"""An update: a Skill, the Operators that it brings, and the evidence that it repaired something."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from protocol.fields import Body, Name, PortName, Seed, Value
from protocol.task import Task
from protocol.workflow import Operator, Workflow


class Match(Value):
    family: Name
    # Inputs that a task must supply, such as a period.
    needs: Annotated[list[PortName], Field(max_length=16)] = []


class Edit(Value):
    """Puts Operators before a step, in its place or after it. Ports are wired by name."""

    step: Name
    before: Operator | None = None
    replace: Operator | None = None
    after: Operator | None = None

    @property
    def operators(self) -> dict[str, Operator]:
        """The new Operators, by the place that each takes."""
        places = {"before": self.before, "replace": self.replace, "after": self.after}
        return {place: operator for place, operator in places.items() if operator is not None}


class Skill(Value):
    name: Name
    match: Match
    edit: Edit
    # For agents to read. No validator checks that these two are true.
    description: Annotated[str, Field(max_length=1024)]
    prose: Annotated[str, Field(max_length=64 * 1024)]


class Run(Value):
    workflow: Workflow
    # Every instance's output, in order, packed. None if the run failed.
    output: bytes | None = None


class Evidence(Value):
    task: Task
    seed: Seed
    before: Run
    after: Run


class Update(Body):
    kind = "update"

    skill: Skill
    evidence: Evidence

    @property
    def family(self) -> str:
        return self.skill.match.family

    @model_validator(mode="after")
    def _brings_an_operator(self) -> Self:
        if not self.skill.edit.operators:
            raise ValueError("the Skill's edit names no Operator")
        return self
