"""A task: data, typed ports, hard constraints, a metric, a budget and a rule for drawing instances."""

from typing import Annotated, Literal

from pydantic import Field

from protocol import limits
from protocol.fields import DecimalText, Name, PortName, Sha256, Value
from protocol.workflow import Ports, Workflow

Samples = Annotated[int, Field(ge=1, le=limits.MAX_WINDOW_SAMPLES)]


class RollingOrigin(Value):
    """Cut the series at a point in its second half. The next `horizon` values are the answer."""

    rule: Literal["rolling-origin"] = "rolling-origin"
    horizon: Samples
    period: DecimalText | None = None


class Mask(Value):
    """Take `window` consecutive values. Those hidden, `hidden` in every ten, are the answer."""

    rule: Literal["mask"] = "mask"
    window: Samples
    hidden: Annotated[int, Field(ge=1, le=8)]


class Constraint(Value):
    rule: Literal["finite", "shape"]
    port: PortName


class Budget(Value):
    """What one instance may use."""

    cpu_ms: Annotated[int, Field(ge=1, le=limits.MAX_INSTANCE_CPU_MS)]
    memory_mb: Annotated[int, Field(ge=16, le=limits.MAX_INSTANCE_MEMORY_MB)]


class Task(Value):
    name: Name
    family: Name
    # The hashes of the chunks of one packed series, in order.
    data: Annotated[list[Sha256], Field(min_length=1, max_length=limits.MAX_TASK_CHUNKS)]
    inputs: Ports
    outputs: Ports
    constraints: Annotated[list[Constraint], Field(max_length=32)]
    metric: Literal["mae"]
    budget: Budget
    baseline: Workflow
    draw: Annotated[RollingOrigin | Mask, Field(discriminator="rule")]
    instances: Annotated[int, Field(ge=limits.MIN_TASK_INSTANCES, le=limits.MAX_TASK_INSTANCES)]
