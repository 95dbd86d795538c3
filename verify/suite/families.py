"""The starter families: their ports, their baselines, and how a series becomes one of their tasks."""

from dataclasses import dataclass
from importlib import resources

from protocol.data import Data, in_chunks, pack
from protocol.limits import MIN_TASK_INSTANCES
from protocol.task import Budget, Constraint, Mask, RollingOrigin, Task
from protocol.workflow import TASK, Operator, Port, Step, Workflow
from verify.workflow.instances import Series

_BUDGET = Budget(cpu_ms=1000, memory_mb=512)


def shipped_code(name: str) -> str:
    return (resources.files(__package__) / "operators" / f"{name.replace('-', '_')}.py").read_text("utf-8")


@dataclass(frozen=True)
class Family:
    name: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    # The name of the baseline's one step, its Operator, and a better one for a new folder to start from.
    step: str
    baseline: str
    example: str

    def operator(self, name: str, code: str) -> Operator:
        return Operator(name=name, code=code, inputs=self.inputs, outputs=self.outputs)

    def task(
        self, name: str, series: Series, draw: RollingOrigin | Mask, instances: int = MIN_TASK_INSTANCES
    ) -> tuple[Task, list[Data]]:
        chunks = in_chunks(pack(series))
        step = Step(
            operator=self.operator(self.baseline, shipped_code(self.baseline)),
            inputs={port: f"{TASK}.{port}" for port in self.inputs},
        )
        task = Task(
            name=name,
            family=self.name,
            data=[chunk.sha256 for chunk in chunks],
            inputs=self.inputs,
            outputs=self.outputs,
            constraints=[
                Constraint(rule=rule, port=port) for port in self.outputs for rule in ("shape", "finite")
            ],
            metric="mae",
            budget=_BUDGET,
            baseline=Workflow(steps={self.step: step}, outputs={p: f"{self.step}.{p}" for p in self.outputs}),
            draw=draw,
            instances=instances,
        )
        return task, chunks


FORECAST = Family(
    name="forecast",
    inputs={
        "history": Port(type="float", shape=["n"]),
        "horizon": Port(type="int"),
        "period": Port(type="float", gaps=True),
    },
    outputs={"forecast": Port(type="float", shape=["horizon"])},
    step="forecast",
    baseline="last-value",
    example="seasonal-adjustment",
)
GAP_FILL = Family(
    name="gap-fill",
    inputs={"values": Port(type="float", shape=["n"], gaps=True)},
    outputs={"filled": Port(type="float", shape=["n"])},
    step="fill",
    baseline="carry-forward",
    example="linear-fill",
)
FAMILIES = {family.name: family for family in (FORECAST, GAP_FILL)}
MASK = Mask(window=100, hidden=3)
