"""Turns an update folder into records: it records the evidence, tries the gate, and publishes."""

from collections.abc import Mapping
from dataclasses import dataclass

from node.agents import Author
from node.examiners import Lacking, UpdateExaminer
from node.ingest import Ingest
from node.workers import Worker
from protocol.review import Judgement
from protocol.update import Update
from verify.suite.folder import read_folder

_MAX_WAITING_PROPOSALS = 8


class Busy(Exception):
    """Too many proposals are waiting for the sandbox."""


@dataclass(frozen=True)
class Proposed:
    # None if the update was not published.
    id: str | None
    # This node's own run of the gate. None if it was not asked for.
    gate: Judgement | None


class Proposer:
    def __init__(self, ingest: Ingest, examiner: UpdateExaminer, worker: Worker) -> None:
        self._ingest = ingest
        self._examiner = examiner
        self._worker = worker
        self._waiting = 0

    async def propose(self, author: Author, files: Mapping[str, str], *, force: bool) -> Proposed:
        if self._waiting >= _MAX_WAITING_PROPOSALS:
            raise Busy(f"{self._waiting} proposals are waiting for the sandbox. Try again shortly")
        self._waiting += 1
        try:
            return await self._propose(author, files, force)
        finally:
            self._waiting -= 1

    async def _propose(self, author: Author, files: Mapping[str, str], force: bool) -> Proposed:
        folder = await self._worker.call(read_folder, files)
        with self._ingest.views() as views:
            if not views.founded:
                raise Lacking("the network's charter has not arrived yet")
            basis = views.ledger.basis(folder.skill.match.family)
            new_data = [data for data in folder.data if not views.record_with_chunk(data.sha256)]
        chunks = {data.sha256: data.chunk for data in folder.data}
        evidence = await self._examiner.record_evidence(folder.skill, folder.task, chunks)
        update = Update(skill=folder.skill, evidence=evidence)
        # Data goes first, so that a validator has it by the time that it sees the update.
        records = [self._ingest.sign(body, author.key) for body in (*new_data, update)]
        # Forced, the local verdict would change nothing, and the validators will give theirs.
        judgement = None if force else await self._examiner.gate(update, basis, chunks)
        if judgement is not None and judgement.verdict != "accept":
            return Proposed(None, judgement)
        await self._ingest.originate(*records)
        return Proposed(records[-1].id, judgement)
