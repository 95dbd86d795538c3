"""Checks a workflow's wiring, edits it, and plans a task with a program's Skills."""

import graphlib
from collections.abc import Iterable

from protocol.task import RollingOrigin, Task
from protocol.update import Edit, Skill
from protocol.workflow import TASK, Operator, Port, Step, Workflow


class Miswired(Exception):
    """A workflow is not a well-typed graph, or an edit does not fit it."""


def ordered(task: Task, workflow: Workflow) -> list[str]:
    """The steps that feed the output, each after those that it reads. Checks every edge."""
    if TASK in workflow.steps:
        raise Miswired(f"no step may be called {TASK}")
    ports = _ports(task, workflow.steps)
    for name, step in workflow.steps.items():
        _check_edges(ports, step.inputs, step.operator.inputs, name)
    _check_edges(ports, workflow.outputs, task.outputs, "output")

    graph: dict[str, list[str]] = {}
    needed = _steps_of(workflow.outputs)
    while needed:
        if (name := needed.pop()) not in graph:
            graph[name] = _steps_of(workflow.steps[name].inputs)
            needed += graph[name]
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError:
        raise Miswired("the steps form a cycle") from None


def _ports(task: Task, steps: dict[str, Step]) -> dict[str, Port]:
    ports = {f"{TASK}.{name}": port for name, port in task.inputs.items()}
    for name, step in steps.items():
        ports |= {f"{name}.{output}": port for output, port in step.operator.outputs.items()}
    return ports


def _steps_of(edges: dict[str, str]) -> list[str]:
    return sorted({source.partition(".")[0] for source in edges.values()} - {TASK})


def _check_edges(ports: dict[str, Port], edges: dict[str, str], wanted: dict[str, Port], owner: str) -> None:
    if unmatched := sorted(edges.keys() ^ wanted.keys()):
        raise Miswired(f"{owner}.{unmatched[0]} is not wired, or is not a port")
    for name, source in edges.items():
        if source not in ports:
            raise Miswired(f"{owner}.{name} reads {source}, which nothing gives")
        if clash := _clash(ports[source], wanted[name]):
            raise Miswired(f"{source} does not fit {owner}.{name}: {clash}")


def _clash(given: Port, wanted: Port) -> str | None:
    if given.type != wanted.type:
        return f"it gives {given.type}, not {wanted.type}"
    if len(given.shape) != len(wanted.shape):
        return "one is a series and the other a single value"
    if given.gaps and not wanted.gaps:
        return "it may have gaps"
    if given.unit and wanted.unit and given.unit != wanted.unit:
        return f"it gives {given.unit}, not {wanted.unit}"
    return None


def edited(task: Task, workflow: Workflow, edit: Edit, spare: Operator | None = None) -> Workflow:
    """Each new input reads the nearest port of its name: the edit's own, the step's, then the task's.

    An input that none of them fits reads the output of its name from `spare`, which takes no inputs.
    """
    target = workflow.steps.get(edit.step)
    if target is None:
        raise Miswired(f"the workflow has no step called {edit.step}")
    steps, outputs = dict(workflow.steps), workflow.outputs
    nearest = {name: f"{TASK}.{name}" for name in task.inputs} | target.inputs
    spare_step = _unused_name(steps)
    if spare is not None:
        steps[spare_step] = Step(operator=spare, inputs={})

    def source_of(operator: Operator, port: str) -> str:
        if spare is not None and port in spare.outputs:
            given = _ports(task, steps).get(nearest.get(port, ""))
            if given is None or _clash(given, operator.inputs[port]):
                return f"{spare_step}.{port}"
        if port not in nearest:
            raise Miswired(f"nothing gives {operator.name} its input {port}")
        return nearest[port]

    def place(name: str, operator: Operator) -> dict[str, str]:
        inputs = {port: source_of(operator, port) for port in operator.inputs}
        steps[name] = Step(operator=operator, inputs=inputs)
        given = {port: f"{name}.{port}" for port in operator.outputs}
        nearest.update(given)
        return given

    if edit.before is not None:
        place(_unused_name(steps), edit.before)
    place(edit.step, edit.replace or target.operator)
    if edit.after is not None:
        name = _unused_name(steps)
        moved = {f"{edit.step}.{port}": source for port, source in place(name, edit.after).items()}
        for other in steps.keys() - {name}:
            steps[other] = steps[other].model_copy(update={"inputs": _rewired(steps[other].inputs, moved)})
        outputs = _rewired(outputs, moved)
    try:
        result = Workflow(steps=steps, outputs=outputs)
    except ValueError:
        raise Miswired("the workflow would have too many steps") from None
    ordered(task, result)
    return result


def _unused_name(steps: dict[str, Step]) -> str:
    return next(name for number in range(1, len(steps) + 2) if (name := f"added-{number}") not in steps)


def _rewired(edges: dict[str, str], moved: dict[str, str]) -> dict[str, str]:
    return {port: moved.get(source, source) for port, source in edges.items()}


def matches(skill: Skill, task: Task) -> bool:
    supplied = set(task.inputs)
    if isinstance(task.draw, RollingOrigin) and task.draw.period is None:
        supplied.discard("period")
    return skill.match.family == task.family and supplied.issuperset(skill.match.needs)


def plan(task: Task, skills: Iterable[Skill]) -> Workflow:
    """The baseline, with each matching Skill's edit in order. An edit that does not fit is left out."""
    workflow = task.baseline
    for skill in skills:
        if matches(skill, task):
            try:
                workflow = edited(task, workflow, skill.edit)
            except Miswired:
                continue
    return workflow
