"""Gets records back from a tier, in any order, and folds them again."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from consensus.admission import Refuse, Wait
from node import caution
from node.config import load_settings
from node.founding import furnish, open_store, read_network, write_network
from node.home import Home, HomeError
from node.ingest import Ingest
from protocol.ballot import Ballot, Precommit
from protocol.charter import Charter
from protocol.errors import Invalid
from protocol.record import Record, parse_as
from protocol.review import Review
from protocol.update import Update
from storage import archive, log
from storage.bucket import Bucket
from storage.memory import Memory
from storage.tier import Tier

_BATCH_RECORDS = 128


class Report(BaseModel):
    network: str
    restored: int = 0
    # Held already, and intact.
    held: int = 0
    # In the source, but not what their ids say.
    damaged: list[str] = []
    # Cited by other records, and nowhere to be found. A task's data is named by its hash.
    missing: list[str] = []
    # Intact, but not admitted without something that is damaged or missing. With the reason for each.
    unadmitted: dict[str, str] = {}

    @property
    def is_whole(self) -> bool:
        return not (self.damaged or self.missing or self.unadmitted)


class Recovery:
    def __init__(self, ingest: Ingest, source: Tier) -> None:
        self._ingest = ingest
        self._source = source
        self._report = Report(network=ingest.network)
        self._waiting: list[tuple[Record, Wait]] = []
        self._cited = {ingest.network}
        self._chunks: set[str] = set()

    async def run(self) -> Report:
        # The charter first, as everything else would wait for it.
        network = self._ingest.network
        ids = itertools.chain(
            [network], (record_id for record_id in self._source.ids() if record_id != network)
        )
        while batch := list(itertools.islice(ids, _BATCH_RECORDS)):
            await self._admit([record for record_id in batch if (record := self._read(record_id))])
        while self._waiting:
            retried, self._waiting = sorted((record for record, _ in self._waiting), key=_ledger_order), []
            for start in range(0, len(retried), _BATCH_RECORDS):
                await self._admit(retried[start : start + _BATCH_RECORDS])
            if len(self._waiting) == len(retried):
                break
        return self._conclude()

    def _read(self, record_id: str) -> Record | None:
        try:
            raw = self._source.get(record_id)
            record = None if raw is None else parse_as(record_id, raw)
        except Invalid:
            self._report.damaged.append(record_id)
            return None
        body = record.body if record else None
        if isinstance(body, Review):
            self._cited |= {body.subject, *body.basis.updates}
        elif isinstance(body, Charter | Update):
            tasks = body.tasks if isinstance(body, Charter) else [body.evidence.task]
            self._chunks |= {sha256 for task in tasks for sha256 in task.data}
        return record

    async def _admit(self, records: list[Record]) -> None:
        for record, outcome in zip(records, await self._ingest.submit(records), strict=True):
            if isinstance(outcome, Wait):
                self._waiting.append((record, outcome))
            elif isinstance(outcome, Refuse):
                self._report.unadmitted[record.id] = outcome.reason
            elif outcome == "held":
                self._report.held += 1
            else:
                self._report.restored += 1

    def _conclude(self) -> Report:
        report = self._report
        for record, wait in self._waiting:
            report.unadmitted[record.id] = wait.reason
            self._cited.update(wait.missing)
        with self._ingest.writer.local.snapshot() as snapshot:
            absent = {cited for cited in self._cited if log.position_of(snapshot, cited) is None}
        with self._ingest.views() as views:
            absent |= {sha256 for sha256 in self._chunks if not views.record_with_chunk(sha256)}
        report.missing = sorted(absent - set(report.damaged) - report.unadmitted.keys())
        report.damaged.sort()
        return report


def _ledger_order(record: Record) -> tuple[int, int, bool]:
    """Lets one pass take many heights."""
    body = record.body
    return (
        (body.height, body.round, isinstance(body, Precommit)) if isinstance(body, Ballot) else (0, 0, False)
    )


async def recover(home: Home, source: str, network: str | None) -> Report:
    """Rebuilds a stopped node's store, or fills a new home."""
    with home.locked():
        known = read_network(home)
        if known and network and known.network != network:
            raise HomeError(f"{home.path} belongs to the network {known.network}. Recover into a new --home")
        with _opened(home, source, known.network if known else network) as (tier, network):
            key = furnish(home)
            async with open_store(home) as writer:
                with writer.local.snapshot() as snapshot:
                    first = log.lines(snapshot, 0, 1)
                if first and first[0].id != network:
                    raise HomeError(
                        f"{home.store} holds the network {first[0].id}. Recover into a new --home"
                    )
                if not first:
                    await writer.write(caution.impose)
                if known is None:
                    write_network(home, network)
                report = await Recovery(Ingest(writer, Memory(0), network, key), tier).run()
                if report.restored:
                    await writer.write(caution.impose)
                return report


@contextlib.contextmanager
def _opened(home: Home, source: str, wanted: str | None) -> Iterator[tuple[Tier, str]]:
    if source == "s3":
        location = load_settings(home).storage.s3.location
        if location is None:
            raise HomeError(f"no bucket is configured. Set storage.s3.bucket in {home.config}")
        network = _choose(f"the bucket {location.bucket}", location.networks(), wanted)
        yield Bucket(location, network), network
        return
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(source).expanduser()
        if "://" in source or (not path.exists() and ":" in source):
            archive.clone(source, path := Path(scratch, "clone.git"))
        elif not path.exists():
            raise HomeError(f"{source} does not exist. A source is `s3`, or a git repository's path or URL")
        elif Home(path).archive.is_dir():
            path = Home(path).archive
        named = archive.network_of(path)
        network = _choose(source, [named] if named else [], wanted)
        yield archive.Archive(path, network), network


def _choose(source: str, networks: list[str], wanted: str | None) -> str:
    if not networks:
        raise HomeError(f"{source} holds no records")
    if wanted is None and len(networks) > 1:
        raise HomeError(f"{source} holds several networks. Choose one with --network: {', '.join(networks)}")
    if wanted is not None and wanted not in networks:
        raise HomeError(
            f"{source} holds nothing of the network {wanted}, only {', '.join(networks)}. "
            "To recover another network, use a new --home"
        )
    return wanted or networks[0]
