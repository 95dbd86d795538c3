"""Reviews an update: gathers what the gate needs from the store, and runs it in a worker or a cluster."""

import hmac
import secrets
from collections.abc import Mapping

from cachetools import LRUCache

from node.base.workers import Worker
from node.cluster.cluster import Lane
from node.reviews.examiners import OnProgress, body_of
from node.store.ingest import Ingest
from node.updates.reverted import refusal
from node.updates.tasks.catalogue import Tasks
from protocol.charter import Charter
from protocol.evidence import TaskRow
from protocol.record import Record
from protocol.review import Basis, GateJudgement, Judgement
from protocol.status import HostTrust
from protocol.task import Task
from protocol.update import Evidence, Skill, Update
from storage.tiered_reader import TieredReader
from verify.gate import gate, private_tasks
from verify.gate.planning import may_match
from verify.gate.run_limits import MAX_RUN_S
from verify.sandbox.backends import BackendChoice, backend_name
from verify.sandbox.session import SandboxError

_REMEMBERED_TRIALS = 256
# The gate keeps its own time. A worker that is silent for so much longer is lost.
_MAX_CLUSTER_RUN_S = 2 * MAX_RUN_S


class UpdateExaminer:
    kind = Update.kind
    rules = gate.RULES_VERSION

    def __init__(
        self,
        ingest: Ingest,
        tiered_reader: TieredReader,
        tasks: Tasks,
        worker: Worker,
        sandbox: BackendChoice,
        lanes: Mapping[HostTrust, Lane],
    ) -> None:
        """With a cluster's `lanes`, reviews run the gate there. Whatever is private stays with `worker`."""
        self._lanes = lanes
        self._ingest = ingest
        self._tiered_reader = tiered_reader
        self._tasks = tasks
        self._worker = worker
        self._sandbox = sandbox
        # By the seed, which stands for the edit, the basis and the tasks.
        self._private_rows = LRUCache[str, list[TaskRow]](_REMEMBERED_TRIALS)
        # The back end that passed its self-test, or why none did. Both are None until one is needed.
        self.backend: str | None = None
        self.sandbox_error: str | None = None

    @property
    def max_concurrent(self) -> Mapping[HostTrust, int] | None:
        return {trust: max(1, lane.cluster.threads) for trust, lane in self._lanes.items()} or None

    async def test_sandbox(self) -> None:
        try:
            self.backend, self.sandbox_error = await self._worker.call(backend_name, self._sandbox), None
        except SandboxError as error:
            self.backend, self.sandbox_error = None, str(error)

    async def examine(self, subject: Record, basis: Basis, on_progress: OnProgress) -> Judgement:
        update = subject.body_as(Update)
        if reason := await refusal(self._ingest, self._tiered_reader, update.skill):
            return Judgement(verdict="reject", rules=self.rules, reasons=[reason])
        abstention = Judgement(verdict="abstain", rules=self.rules, reasons=[private_tasks.REASON])
        # An abstention is tried again, and this one would come out the same.
        if private_tasks.is_harmed(self._private_rows.get(self._private_trial(update, basis)[1], [])):
            return abstention
        with self._ingest.views() as views:
            lane = self._lanes.get(views.host_trust(subject.host))
        if lane:
            case = await self._gate_input(update, basis, {}, None)
            judgement = await lane.call(
                gate.judge_update, case, timeout_s=_MAX_CLUSTER_RUN_S, on_progress=on_progress
            )
        else:
            judgement = await self.run_gate(update, basis, {})
        if judgement.verdict == "accept" and private_tasks.is_harmed(
            await self.run_private_tasks(update, basis)
        ):
            return abstention.model_copy(update={"evidence": judgement.evidence})
        return judgement

    async def run_gate(
        self, update: Update, basis: Basis, unpublished: Mapping[str, bytes], seed: str | None = None
    ) -> GateJudgement:
        """A seed is given only to repeat another validator's run."""
        case = await self._gate_input(update, basis, unpublished, seed)
        judgement = await self._worker.call(gate.judge_update, case, self._sandbox)
        if backend := judgement.evidence.sandbox:
            self.backend, self.sandbox_error = backend, None
        return judgement

    async def _gate_input(
        self, update: Update, basis: Basis, unpublished: Mapping[str, bytes], seed: str | None
    ) -> gate.GateInput:
        charter = await body_of(self._tiered_reader, basis.charter, Charter)
        tasks = [task for task in charter.all_tasks if task.family == update.family]
        collections = [one for one in charter.collections if one.task.family == update.family]
        needed = [update.evidence.task, *tasks, *(one.task for one in collections)]
        chunks = {**await self._tasks.published_chunks(needed), **unpublished}
        # The seed is drawn only once the update is held, so its author cannot aim at it.
        return gate.GateInput(
            update, tasks, await self._program(basis), chunks, seed or secrets.token_hex(16), collections
        )

    async def run_private_tasks(self, update: Update, basis: Basis) -> list[TaskRow]:
        """Tries the update on the private tasks that it matches. The result is never published."""
        tasks, seed = self._private_trial(update, basis)
        if tasks and seed not in self._private_rows:
            chunks = dict[str, bytes]()
            for task in tasks:
                chunks |= await self._tasks.chunks(task)
            gate_input = gate.GateInput(update, tasks, await self._program(basis), chunks, seed)
            self._private_rows[seed] = await self._worker.call(
                private_tasks.compare_on_private_tasks, gate_input, self._sandbox
            )
        return self._private_rows.get(seed, [])

    async def record_evidence(self, skill: Skill, task: Task, chunks: Mapping[str, bytes]) -> Evidence:
        return await self._worker.call(
            gate.record_evidence, skill, task, chunks, secrets.token_hex(16), self._sandbox
        )

    def _private_trial(self, update: Update, basis: Basis) -> tuple[list[Task], str]:
        """Returns the tasks, and a seed that no author can know and no second attempt can change."""
        source_data = update.evidence.task.data
        tasks = [
            task
            for task in self._tasks.private()
            if may_match(update.skill, task) and task.data != source_data
        ]
        trial = "".join(
            one.model_dump_json() for one in (update.skill.edit, update.skill.match, basis, *tasks)
        )
        return tasks, hmac.digest(
            self._ingest.key.seed, f"clawnode/private/1{trial}".encode(), "sha256"
        ).hex()

    async def _program(self, basis: Basis) -> list[Skill]:
        return [(await body_of(self._tiered_reader, earlier, Update)).skill for earlier in basis.updates]
