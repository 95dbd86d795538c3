"""Gathers what the checks need from the store, and runs them in a worker process."""

import secrets
from collections.abc import Callable, Mapping
from typing import Protocol

from node.ingest import Ingest
from node.views import Footing
from node.workers import Worker
from protocol.charter import Charter
from protocol.data import Data
from protocol.record import B, Record
from protocol.review import Basis, Judgement
from protocol.task import Task
from protocol.update import Evidence, Skill, Update
from storage.cascade import Cascade
from verify.sandbox.choice import Choice, backend_name
from verify.sandbox.session import SandboxTrouble
from verify.workflow import gate

# Takes what an examiner is doing, in words for whoever waits.
Report = Callable[[str], None]


class Lacking(Exception):
    """This node lacks a record that the checks need."""


class NotYet(Exception):
    """The review would be better a moment from now. Nothing is signed."""


class Examiner(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def rules(self) -> str: ...

    @property
    def at_once(self) -> Mapping[Footing, int] | None:
        """How many subjects of each footing it examines together. None is one in all."""

    async def examine(self, subject: Record, basis: Basis, report: Report) -> Judgement: ...


async def body_of(cascade: Cascade, record_id: str, kind: type[B]) -> B:
    record = await cascade.get(record_id)
    if record is None:
        raise Lacking(f"the {kind.kind} {record_id} is not held")
    return record.body_as(kind)


class UpdateExaminer:
    kind = Update.kind
    rules = gate.RULES
    at_once = None

    def __init__(self, ingest: Ingest, cascade: Cascade, worker: Worker, sandbox: Choice) -> None:
        self._ingest = ingest
        self._cascade = cascade
        self._worker = worker
        self._sandbox = sandbox
        # The back end that passed its self-test, or why none did. Both are None until one is needed.
        self.backend: str | None = None
        self.trouble: str | None = None

    async def test_sandbox(self) -> None:
        try:
            self.backend, self.trouble = await self._worker.call(backend_name, self._sandbox), None
        except SandboxTrouble as trouble:
            self.backend, self.trouble = None, str(trouble)

    async def examine(self, subject: Record, basis: Basis, report: Report) -> Judgement:
        return await self.gate(subject.body_as(Update), basis, {})

    async def gate(self, update: Update, basis: Basis, unpublished: Mapping[str, bytes]) -> Judgement:
        charter = await body_of(self._cascade, basis.charter, Charter)
        tasks = [task for task in charter.tasks if task.family == update.family]
        program = [(await body_of(self._cascade, earlier, Update)).skill for earlier in basis.updates]
        chunks = await self._chunks([update.evidence.task, *tasks], unpublished)
        # Drawn only now that the update is held, so its author cannot aim at it.
        case = gate.Case(update, tasks, program, chunks, seed=secrets.token_hex(16))
        judgement = await self._worker.call(gate.judge, case, self._sandbox)
        if backend := judgement.evidence.get("sandbox"):
            self.backend, self.trouble = backend, None
        return judgement

    async def record_evidence(self, skill: Skill, task: Task, chunks: Mapping[str, bytes]) -> Evidence:
        return await self._worker.call(
            gate.record_evidence, skill, task, chunks, secrets.token_hex(16), self._sandbox
        )

    async def _chunks(self, tasks: list[Task], unpublished: Mapping[str, bytes]) -> dict[str, bytes]:
        chunks = dict(unpublished)
        for sha256 in {sha256 for task in tasks for sha256 in task.data} - chunks.keys():
            with self._ingest.views() as views:
                record_id = views.record_with_chunk(sha256)
            if record_id and (record := await self._cascade.get(record_id)):
                chunks[sha256] = record.body_as(Data).chunk
        return chunks
