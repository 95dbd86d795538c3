"""Runs one workflow on a task's instances in the sandbox, and scores it outside."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from protocol.task import Constraint, Task
from protocol.workflow import Workflow
from verify.sandbox.session import CodeFailed, Sandbox
from verify.workflow.graph import Miswired, ordered
from verify.workflow.instances import Instance

# Far beyond any measurement, and small enough that sums and squares of errors stay finite.
_MAX_MAGNITUDE = 1e100


@dataclass(frozen=True)
class Trial:
    # One error for each instance, and all of the scored outputs in a row. Empty after a failure.
    errors: list[float]
    output: list[float]
    failure: str | None = None

    @property
    def error(self) -> float:
        return statistics.fmean(self.errors)


def try_workflow(sandbox: Sandbox, task: Task, workflow: Workflow, instances: Sequence[Instance]) -> Trial:
    """Stops at the first instance that fails. Raises SandboxTrouble if the failure is not the code's."""
    errors, output = [], []
    try:
        job = {"steps": _steps(task, workflow), "outputs": workflow.outputs}
        for instance in instances:
            inputs = {port: instance.inputs.get(port) for port in task.inputs}
            values = _constrained(task, instance, sandbox.run(job | {"inputs": inputs}, task.budget))
            scored = [
                abs(got - right)
                for got, right in zip(values, instance.answer, strict=True)
                if right is not None
            ]
            errors.append(statistics.fmean(scored) / instance.scale)
            output += values
    except (CodeFailed, Miswired) as failure:
        return Trial([], [], str(failure))
    return Trial(errors, output)


def _steps(task: Task, workflow: Workflow) -> list[dict[str, Any]]:
    steps = [(name, workflow.steps[name]) for name in ordered(task, workflow)]
    return [
        {
            "name": name,
            "operator": step.operator.name,
            "code": step.operator.code,
            "inputs": step.inputs,
            "outputs": sorted(step.operator.outputs),
        }
        for name, step in steps
    ]


def _constrained(task: Task, instance: Instance, outputs: dict[str, Any]) -> list[float]:
    """The scored output, if every hard constraint holds. The metric needs two, stated or not."""
    sizes = {name: value for name, value in instance.inputs.items() if isinstance(value, int)}
    for name, port in task.inputs.items():
        if port.shape and isinstance(given := instance.inputs.get(name), list):
            sizes[port.shape[0]] = len(given)
    lengths = {name: sizes.get(port.shape[0]) for name, port in task.outputs.items() if port.shape}
    lengths[instance.port] = len(instance.answer)
    implied = [Constraint(rule="shape", port=instance.port), Constraint(rule="finite", port=instance.port)]
    for constraint in (*implied, *task.constraints):
        name, value = constraint.port, outputs.get(constraint.port)
        if constraint.rule == "shape" and not _has_shape(value, name in lengths, lengths.get(name)):
            wanted = f"a list of {lengths[name] or 'some'} numbers" if name in lengths else "one number"
            raise CodeFailed(f"it breaks the constraint shape: {name} must be {wanted}")
        if constraint.rule == "finite" and not all(
            map(_is_finite, value if isinstance(value, list) else [value])
        ):
            raise CodeFailed(
                f"it breaks the constraint finite: {name} holds something other than a finite number"
            )
    return [float(value) for value in outputs[instance.port]]


def _has_shape(value: object, is_series: bool, length: int | None) -> bool:
    return (is_series and length in (None, len(value))) if isinstance(value, list) else not is_series


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _MAX_MAGNITUDE


def reproduces(trial: Trial, recorded: Sequence[float | None]) -> bool:
    """Within a tolerance, because the last digits of a float differ between machines."""
    return len(recorded) == len(trial.output) and all(
        claimed is not None and math.fabs(got - claimed) <= 1e-8 + 1e-6 * math.fabs(claimed)
        for got, claimed in zip(trial.output, recorded, strict=True)
    )
