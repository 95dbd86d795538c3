"""Operators, and the typed graphs that are made of them."""

from typing import Annotated, Literal

from pydantic import Field

from protocol.fields import Name, PortName, Value
from protocol.limits import MAX_CODE_CHARS, MAX_WORKFLOW_STEPS

# The name under which a workflow's steps see the task's inputs.
TASK = "task"

# "step.port", or "task.port" for one of the task's inputs.
Source = Annotated[str, Field(pattern=r"^[a-z0-9-]{1,64}\.[a-z][a-z0-9_]{0,63}$")]


class Port(Value):
    type: Literal["float", "int"]
    # One name per dimension: an integer input, or a length that ports of the same name share.
    shape: Annotated[list[PortName], Field(max_length=1)] = []
    # None is whatever unit comes in.
    unit: Annotated[str, Field(max_length=64)] | None = None
    # Whether the value, or any element of it, may be None.
    gaps: bool = False


Ports = Annotated[dict[PortName, Port], Field(max_length=16)]


class Operator(Value):
    """Python that defines `run`, which takes the inputs by name and returns a dict of the outputs."""

    name: Name
    code: Annotated[str, Field(max_length=MAX_CODE_CHARS)]
    inputs: Ports
    outputs: Ports


class Step(Value):
    operator: Operator
    inputs: dict[PortName, Source]


class Workflow(Value):
    steps: Annotated[dict[Name, Step], Field(max_length=MAX_WORKFLOW_STEPS)]
    outputs: dict[PortName, Source]
