"""Settles which network a home belongs to, and makes its store ready to serve."""

import logging

from node import caution
from node.founding import first_records, read_network, write_network
from node.home import Home, HomeError
from node.ingest import Ingest
from node.recovery import Recovery
from node.views import Indexer
from protocol.identity import Key
from protocol.invite import Invite
from storage import archive, log
from storage.local import Batch
from storage.memory import Memory
from storage.tier import TierError
from storage.writer import Writer

logger = logging.getLogger(__name__)


async def settle(home: Home, writer: Writer, key: Key) -> Invite:
    with writer.local.snapshot() as snapshot:
        # A log begins with its network's charter.
        stored = next((line.id for line in log.lines(snapshot, 0, 1)), None)
        interrupted = snapshot.get("state", "rebuilding") is not None
        owner = snapshot.get("state", "owner")
    known = read_network(home)
    archived = _archived_network(home, is_needed=not (stored or known))
    found = {home.network: known and known.network, home.store: stored, home.archive: archived}
    networks = {network for network in found.values() if network}
    if len(networks) > 1:
        places = ", ".join(f"{path.name} to {network}" for path, network in found.items() if network)
        raise HomeError(
            f"the parts of {home.path} belong to different networks: {places}. Move the stray one away"
        )

    if networks:
        network = networks.pop()
        if interrupted or not stored:
            await _rebuild(home, Ingest(writer, Memory(0), network, key), archived is not None)
    else:
        records = first_records(key, [key.did])
        network = records[0].id
        await Ingest(writer, Memory(0), network, key).submit(records)
        logger.info("founded the network %s, with this node as its only validator", network)
    if owner != key.did.encode():
        await writer.write(lambda batch: _adopt(batch, network, key, was_anothers=owner is not None))
    return known or write_network(home, network)


def _archived_network(home: Home, *, is_needed: bool) -> str | None:
    try:
        return archive.network_of(home.archive) if (home.archive / "HEAD").exists() else None
    except TierError:
        # A damaged archive need not keep the node down, but it must not be taken for a new home.
        if is_needed:
            raise
        return None


async def _rebuild(home: Home, ingest: Ingest, has_archive: bool) -> None:
    def begin(batch: Batch) -> None:
        caution.impose(batch)
        batch.put("state", "rebuilding", b"")

    await ingest.writer.write(begin)
    if has_archive:
        logger.warning("the store is empty, so it is being rebuilt from %s", home.archive)
        report = await Recovery(ingest, archive.Archive(home.archive, ingest.network)).run()
        logger.warning(
            "restored %d records from the archive; %d are damaged, %d missing and %d not admitted",
            *(report.restored, len(report.damaged), len(report.missing), len(report.unadmitted)),
        )
    await ingest.writer.write(lambda batch: batch.delete("state", "rebuilding"))


def _adopt(batch: Batch, network: str, key: Key, *, was_anothers: bool) -> None:
    """The key may have been put back after the records were, and what this node owes depends on it."""
    Indexer(batch, network, key.did).refresh_all()
    batch.put("state", "owner", key.did.encode())
    if was_anothers:
        caution.impose(batch)
